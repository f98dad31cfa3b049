"""The plots of a study. Each `plot_` function returns a figure, or the reason that there is none.

First come the paper's plots on the stability of scores, then those on recommendations, and last the three that go with
the answers.
"""

import math
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from simcore.data.table import Row, group_rows
from simcore.report.plot_style import (
    COLOURS,
    GREY,
    fixed_figure,
    label_points,
    new_figure,
    new_grid,
    series_style,
    use_log_scale,
    use_plain_ticks,
)
from simcore.report.wording import format_degree_range, format_measure, format_percent
from simcore.study.design import INPUT, NULL_MODELS
from simcore.study.findings import Findings, has_enough_users
from simcore.study.verdict import MIN_RELIABLE_RECURRENCE

_SERIES_PER_PANEL = 5
_SYMBOLS = {"mu": "μ", "sigma": "σ", "rho": "ρ"}


def _explain_missing_plot(findings: Findings) -> str:
    """Return why no measure has the values that a plot needs."""
    return next((row["reason"] for row in findings.ranked if row["reason"]), "no measure has the figures for it")


def _wrap_label(key: str) -> str:
    """Break a long key of a measure before its parameters."""
    return key.replace(":", "\n", 1) if len(key) > 18 else key


def _panel_rows(ranked: list[Row]) -> list[list[Row]]:
    """Split the measures into rows of panels, few enough to tell apart. Clusters stay together where they fit."""
    rows: list[list[Row]] = []
    for cluster in group_rows((row for row in ranked if row["comparable"]), ["cluster"]):
        if rows and len(rows[-1]) + len(cluster) <= _SERIES_PER_PANEL:
            rows[-1] += cluster
        else:
            row_count = math.ceil(len(cluster) / _SERIES_PER_PANEL)
            size = math.ceil(len(cluster) / row_count)
            rows += [cluster[first : first + size] for first in range(0, len(cluster), size)]
    return rows + [[row] for row in ranked if not row["comparable"]]


def plot_curves(findings: Findings) -> Figure | str:
    """Plot μ, σ and ρ against the size of the samples."""
    summary = [row for row in findings.summary if row["network"] == INPUT]
    if all(row["mu"] is None for row in summary):
        return _explain_missing_plot(findings)
    series = {group[0]["measure"]: group for group in group_rows(summary, ["measure"])}
    rows = _panel_rows(findings.ranked)
    figure = fixed_figure(10.5, 1.8 * len(rows) + 0.6, left=0.7, right=1.7, bottom=0.5, top=0.1)
    panels = figure.subplots(len(rows), 3, sharex=True, squeeze=False, gridspec_kw={"wspace": 0.3, "hspace": 0.12})
    for column, (name, symbol) in enumerate(_SYMBOLS.items()):
        lines = {
            key: np.array([[row["eta"], row[name], row[f"{name}_sd"] or 0] for row in group], float).T
            for key, group in series.items()
        }
        for shown, axes in zip(rows, panels[:, column], strict=True):
            for number, row in enumerate(shown):
                eta, mean, spread = lines[row["measure"]]
                # Markers nest, so that series which coincide all stay visible.
                style = {"markersize": 8 - number * 1.2, "markerfacecolor": "none", **series_style(number)}
                label = _wrap_label(row["measure"]) + ("" if row["comparable"] else "\n(μ and σ not\ncomparable)")
                axes.plot(eta, mean, label=label, linewidth=1.2, **style)
                axes.fill_between(eta, mean - spread, mean + spread, color=style["color"], alpha=0.15, lw=0)
            axes.set_ylim(axes.get_ylim())
            others = np.hstack([np.pad(line[:2], ((0, 0), (0, 1)), constant_values=np.nan) for line in lines.values()])
            axes.plot(*others, color=GREY, linewidth=0.5, zorder=1)
            axes.locator_params(nbins=5)
            axes.set_ylabel(symbol)
            if name == "rho":
                axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        panels[-1, column].set_xlabel(f"η, each sample's share of the {findings.split_unit}")
    return figure


def _draw_clusters(
    rows: list[Row], positions: list[tuple[float, float]], labels: tuple[str, str]
) -> tuple[Figure, list[tuple[float, float, str]]]:
    """Plot the measures as points, marked by cluster. Also return the labels to place; equal points share one."""
    figure = new_figure(8, 5.5)
    axes = figure.add_subplot(xlabel=labels[0], ylabel=labels[1])
    names: dict[tuple[float, float], list[str]] = {}
    for cluster in sorted({row["cluster"] for row in rows}):
        own = [position for row, position in zip(rows, positions, strict=True) if row["cluster"] == cluster]
        axes.plot(
            *np.transpose(own),
            linestyle="none",
            markersize=6,
            label=f"cluster {cluster}",
            zorder=3,
            **series_style(cluster - 1),
        )
    for row, (x, y) in zip(rows, positions, strict=True):
        names.setdefault((float(f"{x:.8g}"), float(f"{y:.8g}")), []).append(row["measure"])
    for name, values in zip("xy", np.transpose(positions), strict=True):
        use_log_scale(axes, name, values.tolist())
    axes.margins(0.12)
    return figure, [
        (*position, " = ".join(keys) if len(keys) < 4 else f"{keys[0]} and {len(keys) - 1} more")
        for position, keys in names.items()
    ]


def plot_stability_map(findings: Findings) -> Figure | str:
    """Plot each measure's σ / μ against its μ."""
    rows = [row for row in findings.ranked if row["cluster"] and row["comparable"] and row["mu"]]
    if not rows:
        return _explain_missing_plot(findings)
    figure, labels = _draw_clusters(rows, [(row["mu"], row["sigma"] / row["mu"]) for row in rows], ("μ", "σ / μ"))
    figure.legend(loc="outside right upper")
    label_points(figure.axes[0], labels)
    return figure


def plot_null_models(findings: Findings) -> Figure | str:
    """Plot each measure's ρ beside that on a reshuffled and on a random network."""
    if findings.options["null_models"] == "none":
        return "it takes --null-models and a random split"
    rows = [row for row in findings.ranked if row["rho"] is not None]
    if not rows:
        return _explain_missing_plot(findings)
    figure = new_figure(5.8, 0.25 * len(rows) + 1.1)
    axes = figure.add_subplot(xlabel="ρ")
    legends = {"rho": "the input", "rho_reshuffled": "reshuffled, degrees kept", "rho_random": "random"}
    for number, name in enumerate(["rho", *(f"rho_{each}" for each in NULL_MODELS)]):
        values = np.array([row[name] for row in rows], float)
        axes.plot(
            values,
            range(len(rows)),
            linestyle="none",
            label=legends[name],
            fillstyle="none" if number else "full",
            **series_style(number),
        )
    axes.set_yticks(range(len(rows)), [format_measure(row["measure"]) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(axis="y", color="#E4E4E4")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


# The side of a scatter panel, in cells: for the scores, for the strip of zeros, and between them.
_CELLS, _ZERO_CELLS, _GAP = 28, 3, 1
_SIDE = _ZERO_CELLS + _GAP + _CELLS
_SHADES = LinearSegmentedColormap.from_list("density", ["#E6F0F8", "#7FB8DE", COLOURS[0], "#001A33"])


def plot_scatter(findings: Findings) -> Figure | str:
    """Plot the density of pairs' scores in one sample against the other, with a panel for each measure."""
    rows = [row for row in findings.ranked if f"points {row['measure']}" in findings.scatter]
    if not rows:
        return _explain_missing_plot(findings)
    columns = min(len(rows), 5)
    lines = -(-len(rows) // columns)
    figure = fixed_figure(1.95 * columns + 1.6, 2.35 * lines + 0.6, left=0.8, right=1.1, bottom=0.65, top=0.6)
    figure.subplots_adjust(wspace=0.3, hspace=0.5)
    for position, row in enumerate(rows):
        key = row["measure"]
        axes = figure.add_subplot(lines, columns, position + 1)
        points = findings.scatter[f"points {key}"]
        image = _draw_density(axes, points, logarithmic=row["comparable"] and points.min() >= 0)
        rho = "no ρ" if row["rho"] is None else f"ρ = {row['rho']:.2f}"
        zero = format_percent(float(findings.scatter[f"zero {key}"]))
        axes.set_title(f"{_wrap_label(key)}, {rho}\n{zero} are 0 in one sample", fontsize=8.5)
    width = figure.get_figwidth()
    bar = figure.colorbar(image, figure.add_axes((1 - 0.85 / width, 0.3, 0.12 / width, 0.4)), label="% of the pairs")
    use_plain_ticks(bar.ax.yaxis)
    figure.supxlabel("normalised similarity in sample 1", fontsize=10)
    figure.supylabel("in sample 2", fontsize=10, x=0.1 / width)
    return figure


def _draw_density(axes: Any, points: NDArray[np.float64], logarithmic: bool) -> Any:
    """Draw one panel of density. On a log scale, the pairs that one sample scores 0 get a strip along each axis."""
    scale = np.log10 if logarithmic else np.asarray
    shown = points > 0 if logarithmic else np.isfinite(points)
    first = _ZERO_CELLS + _GAP if logarithmic else 0
    values = scale(points[shown])
    low, span = values.min(), np.ptp(values) or 1.0
    cells = np.zeros(points.shape, np.int64)
    cells[shown] = np.minimum(first + (values - low) / span * (_SIDE - first), _SIDE - 1)
    shares = np.bincount(cells[1] * _SIDE + cells[0], minlength=_SIDE**2).reshape(_SIDE, _SIDE) * 100 / points.shape[1]
    if logarithmic:
        shares[:_ZERO_CELLS], shares[:, :_ZERO_CELLS] = shares[:1].copy(), shares[:, :1].copy()
    shading = {"cmap": _SHADES, "norm": LogNorm(0.01, 30), "interpolation": "none"}
    image = axes.imshow(np.ma.masked_equal(shares, 0), origin="lower", extent=(0, _SIDE) * 2, **shading)
    axes.plot([first, _SIDE], [first, _SIDE], color=COLOURS[1], linewidth=0.6)
    marks = 10 ** (low + span * np.array([0.3, 0.9])) if logarithmic else low + span * np.array([0.1, 0.5, 0.9])
    digits = 1 if logarithmic and span > 1 else 2
    rounded = np.unique([float(f"{mark:.{digits}g}") for mark in marks])
    positions = first + (scale(rounded) - low) / span * (_SIDE - first)
    ticks = {
        position: f"{value:g}" for position, value in zip(positions, rounded, strict=True) if first <= position <= _SIDE
    }
    if logarithmic:
        ticks[_ZERO_CELLS / 2] = "0"
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(list(ticks), list(ticks.values()), fontsize=7.5)
    return image


# Colour and marker say the protocol; the line says the filter.
_PROTOCOLS = {
    "plain": (COLOURS[2], "^"),
    "paper": (COLOURS[0], "o"),
    "nested": (COLOURS[1], "s"),
    "literal": (COLOURS[3], "D"),
}
_FILTERS = {
    "similarity": ("top-n-similarity", "-"),
    "stability": ("top-n-stability", "-"),
    "random": ("n random candidates", ":"),
    "candidates": ("all candidates", "--"),
}


def plot_mean_rank(findings: Findings) -> Figure | str:
    """Plot each measure's mean rank against its ρ, with the fitted power law."""
    if not findings.options["ranking"]:
        return "it takes --ranking"
    rows = [row for row in findings.ranked if row["mean_rank"] and (row["rho"] or 0) > 0]
    if not rows:
        return _explain_missing_plot(findings)
    figure, labels = _draw_clusters(rows, [(row["rho"], row["mean_rank"]) for row in rows], ("ρ", "mean rank ⟨R⟩"))
    axes, fit = figure.axes[0], findings.fit
    if fit and fit["A"]:
        rho = np.geomspace(min(row["rho"] for row in rows), max(row["rho"] for row in rows))
        text = f"{fit['A']:.3g} ρ^{-fit['B']:.2f}\nR² = {fit['r_squared']:.2f}"
        axes.plot(rho, fit["A"] * rho ** -fit["B"], color="#777777", linestyle="--", linewidth=1, label=text)
    figure.legend(loc="outside right upper")
    label_points(axes, labels)
    return figure


def plot_filters(findings: Findings) -> Figure | str:
    """Plot the mean rank against the n of each top-n filter, with a panel for each measure."""
    unfiltered = {row["measure"]: row["unfiltered"] for row in findings.filter_gains}
    if not unfiltered:
        return "no filter leaves any user a list" if findings.filter_repeats else "it takes --ranking, with filters"
    figure, panels = new_grid(len(unfiltered), 4, 2.6, 2.1)
    legend = {}
    for (key, plain), axes in zip(unfiltered.items(), panels, strict=True):
        own = [row for row in findings.filter_summary if row["measure"] == key]
        rows = [row for row in own if has_enough_users(row)]
        if empty := [row["n"] for row in own if row["protocol"] == "literal" and not has_enough_users(row)]:
            marks = {"color": _PROTOCOLS["literal"][0], "markersize": 4, "transform": axes.get_xaxis_transform()}
            legend["literal: most users get no list"] = axes.plot(empty, [0.97] * len(empty), "x", **marks)[0]
        legend["no filter"] = axes.axhline(plain, color="black", linewidth=1)
        for curve in group_rows(rows, ("protocol", "filter")):
            protocol, name = curve[0]["protocol"], curve[0]["filter"]
            colour, marker = _PROTOCOLS[protocol]
            title, line = _FILTERS[name]
            title += "" if protocol == "plain" else f", {protocol}"
            style = {"color": colour, "linestyle": line, "linewidth": 1.1}
            if name == "candidates":
                legend[title] = axes.axhline(
                    curve[0]["mean_rank"], **style | {"linestyle": "--" if protocol == "paper" else "-."}
                )
            else:
                points = [row["n"] for row in curve], [row["mean_rank"] for row in curve]
                legend[title] = axes.plot(
                    *points,
                    marker=marker,
                    markersize=3.5,
                    fillstyle="none" if name == "random" else "full",
                    **style,
                )[0]
        use_log_scale(axes, "x", [row["n"] for row in rows if row["n"]])
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        axes.set_title(_wrap_label(key))
    figure.set_figwidth(max(figure.get_figwidth(), 9))
    figure.set_figheight(figure.get_figheight() + 0.6)
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=4, handlelength=3)
    figure.supxlabel("n, the sources kept for each object")
    figure.supylabel("mean rank ⟨R⟩")
    return figure


_NO_LISTS = "no object has a neighbor in a half of the input"
_WIDTH = 5.8


def plot_recurrence(findings: Findings) -> Figure | str:
    """Plot the share of each measure's neighbors that come back, and the part that popularity explains."""
    rows = [row for row in findings.verdict.recurrence if row["beyond_popularity"] is not None]
    if not rows:
        return _NO_LISTS
    figure = new_figure(_WIDTH, 0.24 * len(rows) + 1.1)
    axes = figure.add_subplot(xlabel="neighbors that come back")
    own, shuffled = (np.array([row[name] for row in rows]) for name in ("recurrence", "recurrence_reshuffled"))
    positions = np.arange(len(rows))
    axes.barh(positions, np.minimum(own, shuffled), 0.7, color=GREY, label="as with popularity alone")
    axes.barh(positions, np.maximum(own - shuffled, 0), 0.7, shuffled, color=COLOURS[0], label="beyond popularity")
    for position, share in enumerate(own):
        axes.annotate(
            format_percent(share), (share, position), (3, 0), textcoords="offset points", va="center", fontsize=8
        )
    axes.set_yticks(positions, [format_measure(row["measure"]) for row in rows])
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlim=(0, 1.12 * own.max() or 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0 if own.max() > 0.1 else 1))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def plot_degrees(findings: Findings) -> Figure | str:
    """Plot the share of neighbors that come back against the object's degree."""
    verdict = findings.verdict
    rows = [row for row in verdict.degrees if row["measure"] == verdict.subject and row["recurrence"] is not None]
    if not rows:
        return _NO_LISTS
    figure = new_figure(_WIDTH, 3.5)
    axes = figure.add_subplot(xlabel="the object's degree", ylabel="neighbors that come back", ylim=(-0.02, 1.02))
    for name, label, style in (
        ("recurrence", format_measure(verdict.subject), series_style(0)),
        ("recurrence_reshuffled", "the same, with popularity alone", series_style(1) | {"color": "#888888"}),
    ):
        mean, spread = np.array([[row[name], row[f"{name}_sd"] or 0] for row in rows], float).T
        axes.plot(mean, label=label, **style)
        axes.fill_between(range(len(rows)), mean - spread, mean + spread, color=style["color"], alpha=0.15, lw=0)
    axes.axhline(MIN_RELIABLE_RECURRENCE, color="#555555", linestyle=":", linewidth=1)
    axes.set_xticks(range(len(rows)), [format_degree_range(row) for row in rows], rotation=35, ha="right")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left")
    return figure


def plot_forecast(findings: Findings) -> Figure | str:
    """Plot the share of neighbors that come back against the number of users, measured and forecast."""
    verdict = findings.verdict
    measured, forecast = (
        [row for row in rows if row["measure"] == verdict.subject and row["recurrence"] is not None]
        for rows in (verdict.growth, verdict.forecast)
    )
    if not forecast:
        return "there is no forecast"
    figure = new_figure(_WIDTH, 3.3)
    axes = figure.add_subplot(xlabel="users in each sample", ylabel="neighbors that come back")
    rows = measured + forecast
    shares = [row["recurrence"] for row in rows]
    last = len(measured) - 1
    positions = np.log2([row["users_factor"] for row in rows])
    low, high = ([shares[last], *(row[end] for row in forecast)] for end in ("low", "high"))
    axes.fill_between(positions[last:], low, high, color=COLOURS[0], alpha=0.15, lw=0)
    axes.plot(
        positions[last:], shares[last:], linestyle="--", markerfacecolor="white", label="forecast", **series_style(0)
    )
    axes.plot(positions[: last + 1], shares[: last + 1], label="measured", **series_style(0))
    users = forecast[0]["users"]
    notes = {1: "\n(your input)", 2: "\n(twice)", 4: "\n(four times)"}
    axes.set_xticks(
        positions, [f"{users * row['users_factor']:,.0f}{notes.get(row['users_factor'], '')}" for row in rows]
    )
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if max(high) > 0.2 else 1))
    axes.legend(loc="upper left", reverse=True, title=format_measure(verdict.subject), alignment="left")
    return figure
