"""The plots on the stability of recommendations. Each function gives a plot, or the reason for none."""

import numpy as np
from matplotlib.figure import Figure

from simcore.data.averages import grouped
from simcore.report.plot_style import COLOURS, grid, label_points, logarithmic
from simcore.report.stability_plots import cluster_plot, reason_for, wrapped
from simcore.study.findings import Findings, serves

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


def mean_rank(findings: Findings) -> Figure | str:
    if not findings.options["ranking"]:
        return "it takes --ranking"
    rows = [row for row in findings.ranked if row["mean_rank"] and (row["rho"] or 0) > 0]
    if not rows:
        return reason_for(findings)
    figure, labels = cluster_plot(rows, [(row["rho"], row["mean_rank"]) for row in rows], ("ρ", "mean rank ⟨R⟩"))
    axes, fit = figure.axes[0], findings.fit
    if fit and fit["A"]:
        rho = np.geomspace(min(row["rho"] for row in rows), max(row["rho"] for row in rows))
        text = f"{fit['A']:.3g} ρ^{-fit['B']:.2f}\nR² = {fit['r_squared']:.2f}"
        axes.plot(rho, fit["A"] * rho ** -fit["B"], color="#777777", linestyle="--", linewidth=1, label=text)
    figure.legend(loc="outside right upper")
    label_points(axes, labels)
    return figure


def filters(findings: Findings) -> Figure | str:
    unfiltered = {row["measure"]: row["unfiltered"] for row in findings.filter_gains}
    if not unfiltered:
        return "no filter leaves any user a list" if findings.filter_repeats else "it takes --ranking, with filters"
    figure, panels = grid(len(unfiltered), 4, 2.6, 2.1)
    legend = {}
    for (key, plain), axes in zip(unfiltered.items(), panels, strict=True):
        own = [row for row in findings.filter_summary if row["measure"] == key]
        rows = [row for row in own if serves(row)]
        if empty := [row["n"] for row in own if row["protocol"] == "literal" and not serves(row)]:
            marks = {"color": _PROTOCOLS["literal"][0], "markersize": 4, "transform": axes.get_xaxis_transform()}
            legend["literal: most users get no list"] = axes.plot(empty, [0.97] * len(empty), "x", **marks)[0]
        legend["no filter"] = axes.axhline(plain, color="black", linewidth=1)
        for curve in grouped(rows, ("protocol", "filter")):
            protocol, name = curve[0]["protocol"], curve[0]["filter"]
            (colour, marker), (title, line) = _PROTOCOLS[protocol], _FILTERS[name]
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
        logarithmic(axes, "x", [row["n"] for row in rows if row["n"]])
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        axes.set_title(wrapped(key))
    figure.set_figwidth(max(figure.get_figwidth(), 9))
    figure.set_figheight(figure.get_figheight() + 0.6)
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=4, handlelength=3)
    figure.supxlabel("n, the sources kept for each object")
    figure.supylabel("mean rank ⟨R⟩")
    return figure
