"""A study's answers to four questions, in plain words. The terminal and the report both open with them."""

from collections.abc import Mapping
from typing import NamedTuple

from simcore.data.table import Row
from simcore.options.command_lines import format_command
from simcore.report.wording import format_degree_range, format_measure, format_percent, format_rounded, join_words
from simcore.study.drift import measure_drift
from simcore.study.findings import Findings
from simcore.study.recurrence import EXPECTED
from simcore.study.verdict import MIN_RELIABLE_GAIN, MIN_RELIABLE_RECURRENCE


class Answer(NamedTuple):
    """One question with its answer, and the command and the table that go with it."""

    question: str
    short: str
    """The answer itself, in a sentence or two."""
    detail: str = ""
    command: str = ""
    table: tuple[dict[str, str], ...] = ()


class InputDescription(NamedTuple):
    """The input, as a command would name it."""

    path: str
    reading: Row
    typed: Mapping[str, str]
    """How each measure is written there."""

    def command(self, name: str, output: str, **options: object) -> str:
        """Return a command that reads this input."""
        return format_command(name, [self.path, output], options | self.reading)


def answer_questions(findings: Findings, source: InputDescription) -> list[Answer]:
    """Return the four answers: which measure, for which objects, whether the data is enough, and what changed."""
    return [
        _answer_which_measure(findings, source),
        _answer_which_objects(findings),
        _answer_enough_data(findings),
        _answer_what_changed(findings),
    ]


def _get_recurrence_row(findings: Findings, key: str) -> Row:
    return next(row for row in findings.verdict.recurrence if row["measure"] == key)


def _answer_which_measure(findings: Findings, source: InputDescription) -> Answer:
    question = "Which measure should I use?"
    verdict = findings.verdict
    rows = [row for row in verdict.recurrence if row["beyond_popularity"] is not None]
    if not rows:
        return Answer(question, "There is no telling: the input is too small to list neighbors from half of it.")
    table = tuple(
        {
            "measure": format_measure(row["measure"]),
            "come back": format_percent(row["recurrence"]),
            "popularity alone": format_percent(row["recurrence_reshuffled"]),
            "beyond it": format_percent(row["beyond_popularity"]),
        }
        for row in rows
    )
    detail = (
        f"The {findings.options['fresh_sample']} were split into two halves, and each object's "
        f"{findings.options['top_k']} nearest neighbors listed from both. The same was done on a reshuffled "
        "copy, which keeps every degree and nothing else: what comes back there is only popularity."
    )
    if verdict.pick is None:
        short = "None, on this data. No measure's neighbors come back clearly more often than popularity explains."
        return Answer(question, short, detail, table=table)
    pick = _get_recurrence_row(findings, verdict.pick)
    short = (
        f"Use {format_measure(verdict.pick)}. Of the neighbors that it lists, "
        f"{format_percent(pick['recurrence'])} come back in the "
        f"other half of the data, where popularity alone brings back {format_percent(pick['recurrence_reshuffled'])}. "
    )
    if ties := verdict.ties:
        short += f"It ties with {join_words(map(format_measure, ties))}: its lead is within the noise between splits."
    else:
        short += "No other measure gains as much."
    if verdict.subject != verdict.pick:
        short += (
            f" Of those that you named the best is {format_measure(verdict.subject)}, and the "
            "next answers are about it."
        )
    if verdict.pick.endswith(EXPECTED):
        detail += (
            " llr is the log-likelihood ratio. Ranking by expected score picks the neighbors that should score best "
            "in a fresh sample, and so passes over lucky pairs."
        )
    key = verdict.pick.removesuffix(EXPECTED)
    command = source.command(
        "compute",
        "neighbors.h5",
        measures=source.typed.get(key, key),
        top_k=findings.options["top_k"],
        rank_by="expected" if verdict.pick != key else None,
        trust=None if key.startswith("ease") else True,
        **findings.controls,
    )
    return Answer(question, short, detail, command, table)


def _answer_which_objects(findings: Findings) -> Answer:
    question = "For which objects?"
    verdict = findings.verdict
    rows = [row for row in verdict.degrees if row["measure"] == verdict.subject]
    known = [row for row in rows if row["recurrence"] is not None]
    if not known:
        return Answer(question, "For none: no object has a neighbor in a half of the input.")
    unit = "links" if findings.network["one_mode"] else "users"
    count, total = verdict.reliable_objects
    if verdict.holds_from is not None:
        bands = [row for row in known if row["least_degree"] >= verdict.holds_from]
        share = sum(row["objects"] * row["recurrence"] for row in bands) / count
        short = (
            f"Lists hold up for objects with {verdict.holds_from:,} or more {unit}: {format_percent(share)} of their "
            f"neighbors come back. That is {count:,} of your {total:,} objects."
        )
    else:
        best = max(known, key=lambda row: row["beyond_popularity"] or 0)
        short = (
            f"At no degree do the lists hold up. They do best for objects with "
            f"{format_degree_range(best)} {unit}, where "
            f"{format_percent(best['recurrence'])} of the neighbors come back, against "
            f"{format_percent(best['recurrence_reshuffled'])} with popularity alone."
        )
    table = tuple(
        {
            unit: format_degree_range(row),
            "objects": f"{row['objects']:,}",
            "come back": format_percent(row["recurrence"]),
            "popularity alone": format_percent(row["recurrence_reshuffled"]),
            "rho": format_rounded(row["rho"]),
            "rho from here up": format_rounded(row["rho_from_here"]),
        }
        for row in rows
    )
    detail = (
        f"This is for {format_measure(verdict.subject)}. Lists hold up where at least half of the neighbors come back, "
        f"and {100 * MIN_RELIABLE_GAIN:.0f} in 100 more than with popularity alone. It is measured on halves, so lists "
        "from the whole input do somewhat better."
    )
    return Answer(question, short, detail, table=table)


def _answer_enough_data(findings: Findings) -> Answer:
    question = "Is my data enough?"
    verdict = findings.verdict
    rows = [row for row in verdict.forecast if row["measure"] == verdict.subject]
    if findings.network["one_mode"]:
        return Answer(question, "There is no forecast for a one-mode network, as it cannot gain users alone.")
    if not rows:
        return Answer(question, "No. A quarter of the users lists no neighbor, so there is no trend to carry on.")
    now, with_more = rows[0]["recurrence"], rows[-1]["recurrence"]
    half = _get_recurrence_row(findings, verdict.subject)["recurrence"]
    reliable, total = verdict.reliable_objects
    kind = findings.options["fresh_sample"]
    if verdict.pick is None:
        conclusion = "Not to see past popularity."
    elif not reliable:
        conclusion = "Not yet."
    elif 2 * reliable > total and now >= MIN_RELIABLE_RECURRENCE:
        conclusion = "For most lists, yes."
    else:
        conclusion = "Only for some objects."
    short = (
        f"{conclusion} Of the neighbors listed from all {rows[0]['users']:,} users, about {format_percent(now)} would "
        f"come back with as many new {kind}. With four times the {kind}, about {format_percent(with_more)} would."
    )
    table = (
        {"users": f"{rows[0]['users'] // 2:,}", "come back": format_percent(half), "likely range": "measured"},
        *(
            {
                "users": f"{row['users']:,}",
                "come back": format_percent(row["recurrence"]),
                "likely range": f"{format_percent(row['low'])} to {format_percent(row['high'])}",
            }
            for row in rows
        ),
    )
    detail = "This counts the lists of all objects. New users also bring new, rare objects, which hold the share down."
    return Answer(question, short, detail, table=table)


def _answer_what_changed(findings: Findings) -> Answer:
    question = "What really changed?"
    command = "simcore compare OLD NEW --changes=changes.csv"
    detail = "To list the objects whose neighbors changed by more than noise, compare two periods:"
    if "rho_noise" in findings.ranked[0]:
        return Answer(question, describe_drift(findings.ranked, "the earliest and the latest links"), detail, command)
    short = "That takes two inputs, such as two months. Any two samples differ, so a difference alone is no news."
    return Answer(question, short, detail, command)


def describe_drift(rows: list[Row], compared: str = "the two inputs") -> str:
    """Return two sentences on whether the compared inputs differ by more than noise."""
    kept, is_drift = measure_drift(rows)
    if kept is None:
        return f"There is no telling drift from noise: {compared} have too little in common."
    conclusion = (
        f"There is drift between {compared}." if is_drift else f"On the whole, {compared} differ by little but noise."
    )
    return f"{conclusion} The typical measure has {kept:.0%} of the rho that it has with the users dealt out at random."
