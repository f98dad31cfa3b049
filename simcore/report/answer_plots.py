"""The plots that go with the answers. Each function gives a plot, or the reason that there is none."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from simcore.report.plot_style import COLOURS, GREY, look, new_figure
from simcore.report.wording import called, degree_range, percent
from simcore.study.findings import Findings
from simcore.study.verdict import HOLDING

_NO_LISTS = "no object has a neighbor in a half of the input"
_WIDTH = 5.8


def recurrence(findings: Findings) -> Figure | str:
    rows = [row for row in findings.verdict.recurrence if row["beyond_popularity"] is not None]
    if not rows:
        return _NO_LISTS
    figure = new_figure(_WIDTH, 0.24 * len(rows) + 1.1)
    axes = figure.add_subplot(xlabel="neighbors that come back")
    own, shuffled = (np.array([row[name] for row in rows]) for name in ("recurrence", "recurrence_reshuffled"))
    places = np.arange(len(rows))
    axes.barh(places, np.minimum(own, shuffled), 0.7, color=GREY, label="as with popularity alone")
    axes.barh(places, np.maximum(own - shuffled, 0), 0.7, shuffled, color=COLOURS[0], label="beyond popularity")
    for place, share in enumerate(own):
        axes.annotate(percent(share), (share, place), (3, 0), textcoords="offset points", va="center", fontsize=8)
    axes.set_yticks(places, [called(row["measure"]) for row in rows])
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlim=(0, 1.12 * own.max() or 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0 if own.max() > 0.1 else 1))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def degrees(findings: Findings) -> Figure | str:
    verdict = findings.verdict
    rows = [row for row in verdict.degrees if row["measure"] == verdict.subject and row["recurrence"] is not None]
    if not rows:
        return _NO_LISTS
    figure = new_figure(_WIDTH, 3.5)
    axes = figure.add_subplot(xlabel="the object's degree", ylabel="neighbors that come back", ylim=(-0.02, 1.02))
    for name, label, style in (
        ("recurrence", called(verdict.subject), look(0)),
        ("recurrence_reshuffled", "the same, with popularity alone", look(1) | {"color": "#888888"}),
    ):
        mean, spread = np.array([[row[name], row[f"{name}_sd"] or 0] for row in rows], float).T
        axes.plot(mean, label=label, **style)
        axes.fill_between(range(len(rows)), mean - spread, mean + spread, color=style["color"], alpha=0.15, lw=0)
    axes.axhline(HOLDING, color="#555555", linestyle=":", linewidth=1)
    axes.set_xticks(range(len(rows)), [degree_range(row) for row in rows], rotation=35, ha="right")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left")
    return figure


def forecast(findings: Findings) -> Figure | str:
    verdict = findings.verdict
    measured, coming = (
        [row for row in rows if row["measure"] == verdict.subject and row["recurrence"] is not None]
        for rows in (verdict.growth, verdict.forecast)
    )
    if not coming:
        return "there is no forecast"
    figure = new_figure(_WIDTH, 3.3)
    axes = figure.add_subplot(xlabel="users in each sample", ylabel="neighbors that come back")
    rows = measured + coming
    shares, last = [row["recurrence"] for row in rows], len(measured) - 1
    places = np.log2([row["users_factor"] for row in rows])
    low, high = ([shares[last], *(row[end] for row in coming)] for end in ("low", "high"))
    axes.fill_between(places[last:], low, high, color=COLOURS[0], alpha=0.15, lw=0)
    axes.plot(places[last:], shares[last:], linestyle="--", markerfacecolor="white", label="forecast", **look(0))
    axes.plot(places[: last + 1], shares[: last + 1], label="measured", **look(0))
    users, notes = coming[0]["users"], {1: "\n(your input)", 2: "\n(twice)", 4: "\n(four times)"}
    axes.set_xticks(places, [f"{users * row['users_factor']:,.0f}{notes.get(row['users_factor'], '')}" for row in rows])
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if max(high) > 0.2 else 1))
    axes.legend(loc="upper left", reverse=True, title=called(verdict.subject), alignment="left")
    return figure
