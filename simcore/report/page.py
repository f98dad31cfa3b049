"""Writes a study's plots as files, and report.html, a page that needs nothing beside it.

The page opens with the four answers. Then come the evidence for them, the paper's analysis of scores and of
recommendations, and the methods.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from simcore.catalog.measures import CATALOGUE
from simcore.data.table import Row, format_cell
from simcore.report import study_plots, wording
from simcore.report.answers import Answer, InputDescription, answer_questions
from simcore.report.elements import embed_plot, make_box, make_element, make_paragraphs, make_table, write_page
from simcore.report.plot_style import use_style
from simcore.report.wording import format_measure, format_percent, format_rounded, make_measure_table
from simcore.study.findings import Findings

PLOTS: dict[str, Callable[[Findings], Figure | str]] = {
    "recurrence": study_plots.plot_recurrence,
    "degrees": study_plots.plot_degrees,
    "forecast": study_plots.plot_forecast,
    "scatter": study_plots.plot_scatter,
    "curves": study_plots.plot_curves,
    "map": study_plots.plot_stability_map,
    "null_models": study_plots.plot_null_models,
    "mean_rank": study_plots.plot_mean_rank,
    "filters": study_plots.plot_filters,
}

_LEGEND = (
    "ρ is the correlation of the two samples' scores. μ and σ are the mean and the standard deviation of their "
    "absolute difference, once each is divided by its mean. ± is the standard error."
)
_RANKING_LEGEND = (
    "⟨R⟩, the mean rank, is where the objects recommended from one sample stand in the other's ranking, as a share "
    "of all objects. Overlap is the share of a list that both samples recommend."
)


def _example_table(row: Row) -> str:
    caption = f"<caption>{make_element('b', row['name'])}, degree {row['degree']:,}</caption>"
    lines = ["<th>Neighbors in one half</th><th>In the other</th>"]
    for rank in range(max(1, *map(len, row["halves"]))):
        entries: list[Row] = [half[rank] if rank < len(half) else {"name": "-"} for half in row["halves"]]
        lines.append(
            "".join(make_element("td", each["name"], "recurs" if each.get("recurs") else "") for each in entries)
        )
    return f"<table>{caption}" + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _summary_box(answers: Sequence[Answer]) -> str:
    parts = (
        f"<p>{make_element('b', f'{number}. {each.question} ')}{make_element('span', each.short)}</p>"
        + make_element("pre", each.command if number == 1 else "")
        for number, each in enumerate(answers, 1)
    )
    return make_box("answers", *parts)


class _Page:
    """The sections of the page, each as a list of HTML parts. A plot is also written to the folder."""

    def __init__(self, findings: Findings, folder: Path) -> None:
        self._findings, self._folder = findings, folder
        self._eta = f"η = {max(findings.options['eta']):g}"

    def _plot(self, name: str, description: str) -> str:
        with use_style():
            figure = PLOTS[name](self._findings)
        if isinstance(figure, str):
            return make_element("p", f"There is no plot: {figure}.", "note")
        return embed_plot(figure, self._folder / name, description)

    def _section(self, name: str, title: str, caption: str) -> list[str]:
        return [make_element("h3", title), make_element("p", caption), self._plot(name, title)]

    def answers(self, answers: Sequence[Answer]) -> list[str]:
        verdict = self._findings.verdict
        body = []
        for number, (answer, name) in enumerate(
            zip(answers, ("recurrence", "degrees", "forecast", ""), strict=True), 1
        ):
            body += [
                make_element("h2", f"{number}. {answer.question}"),
                make_element("p", answer.detail or answer.short),
            ]
            if answer.table:
                body.append(make_box("beside", self._plot(name, answer.question), make_table(answer.table)))
            if name == "degrees" and answer.table:
                notes = (
                    "ρ is the correlation of the two samples' scores, within a band or from it up. "
                    "objects.csv has the share that comes back for every object.",
                    "Here are the most popular object and a few less so. Neighbors in bold are in both lists.",
                )
                body += [*make_paragraphs(notes), make_box("examples", *map(_example_table, verdict.examples))]
        return [*body, make_element("pre", answers[-1].command)]

    def scores(self) -> list[str]:
        findings, eta = self._findings, self._eta
        shown, notes = make_measure_table(findings.ranked)
        for row in shown:
            row["measure"] = format_measure(row["measure"])
            for name in ("recurrence", "recurrence_reshuffled", "rho_reshuffled", "rho_random"):
                row.pop(name, None)
        body = [
            make_element("h2", "How stable the scores are"),
            make_element("p", f"This part follows {wording.PAPER}. Each measure is computed on two samples, each "
                  f"with a share η of the {findings.split_unit}, and the scores of the pairs are compared. "
                  f"The table is at {eta}."),
            make_table(shown),
            *make_paragraphs([_LEGEND, *([_RANKING_LEGEND] if findings.options["ranking"] else []), *notes], "note"),
            make_element("p", " ".join(wording.describe_scores(findings))),
        ]  # fmt: skip
        if findings.options["null_models"] != "none":
            body += self._section(
                "null_models", "How much of ρ is popularity",
                "The same study on reshuffled copies that keep every degree, and on a random network of the same "
                "size. Popularity's share is the reshuffles' ρ over the input's, with its standard error.",
            )  # fmt: skip
            body.append(make_table([_popularity_row(row) for row in findings.ranked]))
        body += self._section(
            "scatter", "One sample against the other",
            f"Up to 10,000 random pairs that score in either sample, from the first split at {eta}. A stable measure "
            "lies along the diagonal. The strips along the axes hold the pairs that one sample scores 0.",
        )  # fmt: skip
        body += self._section(
            "curves", "As the samples grow",
            "Means over the repeats, with a band of one standard deviation. Each row shows a few measures in colour, "
            "on a scale of its own, and the rest in grey.",
        )  # fmt: skip
        return body + self._section("map", "The map of the measures", wording.describe_clusters(findings))

    def recommendations(self) -> list[str]:
        findings = self._findings
        if not findings.options["ranking"]:
            return []
        body = [make_element("h2", "How stable the recommendations are")]
        caption = [
            f"At {self._eta}, for lists of {findings.options['length']}.",
            *wording.describe_recommendations(findings),
        ]
        body += self._section("mean_rank", "Mean rank against ρ", " ".join(caption))
        if not findings.filter_repeats:
            return body
        body += self._section(
            "filters", "What the top-n filters gain",
            "A filter keeps n sources for each object: the most similar, or the most stable. The literal protocol is "
            "the paper's Eq. 6 as written, where pairs that score 0 twice count as the most stable. The paper protocol "
            "admits only pairs that score in both samples, and stands beside two controls: all such pairs, and n of "
            "them at random. Both choose on the samples that they are judged on; the nested protocol does not.",
        )  # fmt: skip
        gains = [row for row in findings.filter_gains if not wording.equals_its_controls(row)]
        return [
            *body,
            *make_paragraphs(wording.describe_filters(findings)),
            make_table([_gain_row(row) for row in gains]),
        ]

    def methods(self) -> list[str]:
        options = self._findings.options
        settings = {name: value for name, value in options.items() if name != "input"} | options["input"]
        listed = "; ".join(f"{name}: {format_cell(value)}" for name, value in settings.items() if value is not None)
        return [
            make_element("h2", "Methods"),
            make_element("p", wording.describe_methods(self._findings)),
            make_element("p", listed, "note"),
        ]


def _popularity_row(row: Row) -> dict[str, str]:
    share, error = row["popularity_share"], row["popularity_share_error"]
    figures = {name: format_rounded(row[name]) for name in ("rho", "rho_reshuffled", "rho_random")}
    spread = "" if error is None else f" ±{format_percent(error)}"
    return (
        {"measure": format_measure(row["measure"])} | figures | {"popularity's share": format_percent(share) + spread}
    )


def _gain_row(row: Row) -> dict[str, str]:
    named = {name: row[name] for name in ("measure", "filter", "protocol")}
    figures = {
        name: format_rounded(row[name]) for name in ("best_n", "mean_rank", "unfiltered", "all_candidates", "random_n")
    }
    return named | figures | {"gain": format_percent(row["gain"])}


def write_report(findings: Findings, folder: Path) -> None:
    """Write report.html, and each plot as PNG and PDF, to the folder."""
    network = findings.network
    page = _Page(findings, folder)
    # The page may be passed on, so it names no folder.
    typed = {key: f"FILE.py:{key}" for key in findings.options["measures"] if key.partition(":")[0] not in CATALOGUE}
    answers = answer_questions(findings, InputDescription(network["file"] or "INPUT", findings.options["input"], typed))
    title = f"Can the similarities in {network['file'] or 'this network'} be trusted?"
    body = [_summary_box(answers), *page.answers(answers), *page.scores(), *page.recommendations(), *page.methods()]
    write_page(folder, title, network, body)
