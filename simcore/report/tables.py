"""What `stability` and `compare` return: tables with a row for each measure, and the rest as attributes."""

from html import escape
from typing import TYPE_CHECKING

from simcore.data.ids import Ids
from simcore.data.table import Row, Table
from simcore.errors import InputError, short_repr, suggest_nearest
from simcore.report.answers import Answer, InputDescription, answer_questions
from simcore.study.findings import Findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class StabilityTable(Table):
    """A row for each measure, by falling ρ.

    Attributes:
        answers: The four questions, with their answers in plain words.
        pick: The measure that recurs most beyond popularity; with `@expected` after it if it is to be ranked so.
        command: The command that computes the pick.
        holds_from: The degree from which lists hold up.
        recurrence: A table of each measure's recurrence, on the input and on its reshuffle.
        degrees: The same for each band of degree.
        objects: A table of each object's recurrence.
        forecast: A table of the recurrence to expect with more users.
    """

    def __init__(self, findings: Findings, objects: Ids, source: InputDescription) -> None:
        super().__init__(findings.ranked)
        verdict = findings.verdict
        self.findings = findings
        self.answers: list[Answer] = answer_questions(findings, source)
        self.pick: str | None = verdict.pick
        self.command: str = self.answers[0].command
        self.holds_from: int | None = verdict.holds_from
        self.recurrence = Table(verdict.recurrence)
        self.degrees = Table(verdict.degrees)
        self.objects = Table(verdict.objects, ids={"object": objects})
        self.forecast = Table(verdict.forecast, columns=["measure", "users_factor", "recurrence"])

    def plot(self, name: str = "recurrence") -> "Figure":
        """One of the report's plots, as a Matplotlib figure.

        The names are recurrence, degrees, forecast, scatter, curves, map, null_models, mean_rank and filters.
        """
        from simcore.report.page import PLOTS
        from simcore.report.plot_style import use_style

        if name not in PLOTS:
            raise InputError(
                f"There is no plot {short_repr(name)}.{suggest_nearest(name, PLOTS)} Name one of {', '.join(PLOTS)}."
            )
        with use_style():
            drawn = PLOTS[name](self.findings)
        if isinstance(drawn, str):
            raise InputError(f"There is no plot: {drawn}.")
        return drawn

    def _repr_html_(self) -> str:
        paragraphs = (f"<p><b>{each.question}</b> {escape(each.short)}</p>" for each in self.answers[:3])
        return "".join(paragraphs) + super()._repr_html_()


class ComparisonTable(Table):
    """A row for each measure, by falling ρ.

    Attributes:
        changes: The objects whose neighbors changed by more than noise, if they were asked for.
    """

    def __init__(self, rows: list[Row], changes: Table | None) -> None:
        super().__init__(rows)
        self.changes = changes
