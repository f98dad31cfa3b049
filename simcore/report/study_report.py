"""A study's figures as files, and one page that needs nothing beside it."""

import base64
from collections.abc import Callable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from simcore.data.table_text import cell, printable, study_table, with_spreads
from simcore.report import ranking_plots, stability_plots
from simcore.report.plot_style import rendered, styled
from simcore.report.sentences import sentences
from simcore.study.findings import CLUSTER_DISTANCE, Findings

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 68rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ddd }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 0.82rem }
th, td { padding: 0.2rem 0.8rem 0.2rem 0; text-align: left; border-bottom: 1px solid #e4e4e4; white-space: nowrap }
img { max-width: 100%; height: auto }
.note { color: #555; font-size: 0.9rem }
"""
_LEGEND = (
    "rho (ρ) is the correlation of the two samples' similarities. mu (μ) and sigma (σ) are the mean and the "
    "standard deviation of their absolute difference, once each is divided by its mean. ± is the standard "
    "deviation over repeats."
)
_RANKING_LEGEND = (
    "mean_rank (⟨R⟩) is where the objects recommended from one sample stand in the other's ranking, as a share "
    "of all objects; overlap is the share of a list that both samples recommend."
)


def _text(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{escape(printable(text))}</{tag}>"


def _note(text: str) -> str:
    return _text("p", text, ' class="note"')


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    lines = ["".join(_text("th", name) for name in rows[0])]
    lines += ["".join(_text("td", cell(row.get(name), 4)) for name in rows[0]) for row in rows]
    return '<div class="table"><table>' + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def write_report(findings: Findings, folder: Path) -> None:
    def section(name: str, title: str, draw: Callable[[Findings], Figure | str], caption: str) -> list[str]:
        with styled():
            figure = draw(findings)
            if isinstance(figure, str):
                return [_text("h2", title), _text("p", f"There is no figure: {figure}.")]
            files = {kind: rendered(figure, kind) for kind in ("png", "pdf")}
        for kind, content in files.items():
            (folder / f"{name}.{kind}").write_bytes(content)
        width, data = figure.get_figwidth() * 96, base64.b64encode(files["png"]).decode()
        image = f'<img alt="{escape(title)}" width="{width:.0f}" src="data:image/png;base64,{data}">'
        return [_text("h2", title), _note(caption), image]

    options, network = findings.options, findings.network
    eta, title = (
        f"η = {max(options['eta']):g}",
        f"Stability of similarity in {network['file'] or 'the network'}",
    )
    shown, notes = study_table(findings.ranked)
    body = [
        _text("h1", title),
        "<ul>" + "\n".join(_text("li", sentence) for sentence in sentences(findings)) + "</ul>",
        _text("h2", "The network"),
        _table([{name.replace("_", " "): value for name, value in network.items() if name not in ("file", "sha256")}]),
        _text("h2", f"The measures at {eta}"),
        _table(shown),
        *map(_note, [_LEGEND, *([_RANKING_LEGEND] if options["ranking"] else []), *notes]),
    ]
    body += section(
        "scatter", "One sample against the other", stability_plots.scatter,
        f"Up to 10,000 random pairs that are non-zero in either sample, from the first split at {eta}. Each title "
        "gives such pairs' share of all compared pairs. A stable measure lies along the diagonal.",
    )  # fmt: skip
    body += section(
        "curves", "Stability as the samples grow", stability_plots.curves,
        "Means over the repeats, with a band of one standard deviation. Each row shows a few measures in colour, "
        "on a scale of its own, and the rest in grey.",
    )  # fmt: skip
    body += section(
        "map", "The map of the measures", stability_plots.stability_map,
        f"At {eta}. Clusters are found by average linkage on ln μ, ln(σ/μ) and ρ, cut at a distance of "
        f"{CLUSTER_DISTANCE}. Pearson, whose μ has another scale, has no place here.",
    )  # fmt: skip
    if options["null_models"] != "none":
        body += section(
            "null_models", "How much is popularity", stability_plots.null_models,
            f"ρ at {eta}, beside the same study on a reshuffle that keeps every degree, and on a random network "
            "with the same counts. What the reshuffle keeps, degrees alone explain.",
        )  # fmt: skip
    if options["ranking"]:
        body += section(
            "mean_rank", "Stability of recommendations", ranking_plots.mean_rank,
            f"At {eta}, for lists of {options['length']}. The line is fitted to the logarithms.",
        )  # fmt: skip
    if findings.filter_repeats:
        body += section(
            "filters", "What the top-n filters gain", ranking_plots.filters,
            "The paper protocol picks pairs from the two samples on which ⟨R⟩ is then measured, which flatters it; "
            "the nested one splits each sample again. Only pairs that are non-zero twice are candidates, so "
            "top-n-stability stands beside two controls: all candidates, and n of them at random.",
        )  # fmt: skip
        if gains := findings.filter_gains:
            body += [
                _note("Each filter at its best n. The gain is the share of ⟨R⟩ that it removes."),
                _table(with_spreads(gains, list(gains[0]))),
            ]
    settings = {name: value for name, value in options.items() if name != "input"} | options["input"]
    body += [
        _text("h2", "How it was made"),
        _table([{"option": name, "value": cell(value)} for name, value in settings.items()]),
    ]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">' + _text("title", title)
    page = f'<!DOCTYPE html>\n<html lang="en"><head>{head}<style>{_STYLE}</style></head>\n<body>\n' + "\n".join(body)
    (folder / "report.html").write_text(page + "\n</body></html>\n", encoding="utf-8")
