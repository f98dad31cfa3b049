"""The paper's plots on the stability of similarity. Each function gives a plot, or the reason that there is none."""

import numpy as np
from matplotlib.figure import Figure

from simcore.data.averages import Row, grouped
from simcore.report.plot_style import (
    GREY,
    fixed_figure,
    label_points,
    logarithmic,
    look,
    new_figure,
)
from simcore.report.wording import called
from simcore.study.findings import Findings
from simcore.study.trials import INPUT, NULL_MODELS

_SERIES_PER_PANEL = 5
_SYMBOLS = {"mu": "μ", "sigma": "σ", "rho": "ρ"}


def reason_for(findings: Findings) -> str:
    return next((row["reason"] for row in findings.ranked if row["reason"]), "no measure has the figures for it")


def wrapped(key: str) -> str:
    return key.replace(":", "\n", 1) if len(key) > 18 else key


def _panel_rows(ranked: list[Row]) -> list[list[Row]]:
    """Few enough series to tell apart in each row of panels. Clusters stay together where they fit."""
    rows: list[list[Row]] = []
    for cluster in grouped((row for row in ranked if row["comparable"]), ["cluster"]):
        if rows and len(rows[-1]) + len(cluster) <= _SERIES_PER_PANEL:
            rows[-1] += cluster
        else:
            size = -(-len(cluster) // -(-len(cluster) // _SERIES_PER_PANEL))
            rows += [cluster[first : first + size] for first in range(0, len(cluster), size)]
    return rows + [[row] for row in ranked if not row["comparable"]]


def curves(findings: Findings) -> Figure | str:
    summary = [row for row in findings.summary if row["network"] == INPUT]
    if all(row["mu"] is None for row in summary):
        return reason_for(findings)
    series = {group[0]["measure"]: group for group in grouped(summary, ["measure"])}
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
                style = {"markersize": 8 - number * 1.2, "markerfacecolor": "none", **look(number)}
                label = wrapped(row["measure"]) + ("" if row["comparable"] else "\n(μ and σ not\ncomparable)")
                axes.plot(eta, mean, label=label, linewidth=1.2, **style)
                axes.fill_between(eta, mean - spread, mean + spread, color=style["color"], alpha=0.15, lw=0)
            axes.set_ylim(axes.get_ylim())
            others = np.hstack([np.pad(line[:2], ((0, 0), (0, 1)), constant_values=np.nan) for line in lines.values()])
            axes.plot(*others, color=GREY, linewidth=0.5, zorder=1)
            axes.locator_params(nbins=5)
            axes.set_ylabel(symbol)
            if name == "rho":
                axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        panels[-1, column].set_xlabel(f"η, each sample's share of the {findings.dealt}")
    return figure


def cluster_plot(
    rows: list[Row], places: list[tuple[float, float]], labels: tuple[str, str]
) -> tuple[Figure, list[tuple[float, float, str]]]:
    """The measures as points, marked by cluster; and the labels still to place. Equal points share one."""
    figure = new_figure(8, 5.5)
    axes = figure.add_subplot(xlabel=labels[0], ylabel=labels[1])
    names: dict[tuple[float, float], list[str]] = {}
    for cluster in sorted({row["cluster"] for row in rows}):
        own = [place for row, place in zip(rows, places, strict=True) if row["cluster"] == cluster]
        axes.plot(
            *np.transpose(own),
            linestyle="none",
            markersize=6,
            label=f"cluster {cluster}",
            zorder=3,
            **look(cluster - 1),
        )
    for row, (x, y) in zip(rows, places, strict=True):
        names.setdefault((float(f"{x:.8g}"), float(f"{y:.8g}")), []).append(row["measure"])
    for name, values in zip("xy", np.transpose(places), strict=True):
        logarithmic(axes, name, values.tolist())
    axes.margins(0.12)
    return figure, [
        (*place, " = ".join(keys) if len(keys) < 4 else f"{keys[0]} and {len(keys) - 1} more")
        for place, keys in names.items()
    ]


def stability_map(findings: Findings) -> Figure | str:
    rows = [row for row in findings.ranked if row["cluster"] and row["comparable"] and row["mu"]]
    if not rows:
        return reason_for(findings)
    figure, labels = cluster_plot(rows, [(row["mu"], row["sigma"] / row["mu"]) for row in rows], ("μ", "σ / μ"))
    figure.legend(loc="outside right upper")
    label_points(figure.axes[0], labels)
    return figure


def null_models(findings: Findings) -> Figure | str:
    if findings.options["null_models"] == "none":
        return "it takes --null-models and a random split"
    rows = [row for row in findings.ranked if row["rho"] is not None]
    if not rows:
        return reason_for(findings)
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
            **look(number),
        )
    axes.set_yticks(range(len(rows)), [called(row["measure"]) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(axis="y", color="#E4E4E4")
    figure.legend(loc="outside upper center", ncols=3)
    return figure
