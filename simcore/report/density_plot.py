"""Pairs' scores in one sample against the other. Most lie on top of each other at 0, so the plot shows density."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

from simcore.report.plot_style import COLOURS, fixed_figure, plain_ticks
from simcore.report.stability_plots import reason_for, wrapped
from simcore.report.wording import percent
from simcore.study.findings import Findings

_CELLS, _ZERO_CELLS, _GAP = 28, 3, 1
_SIDE = _ZERO_CELLS + _GAP + _CELLS
_SHADES = LinearSegmentedColormap.from_list("density", ["#E6F0F8", "#7FB8DE", COLOURS[0], "#001A33"])


def scatter(findings: Findings) -> Figure | str:
    rows = [row for row in findings.ranked if f"points {row['measure']}" in findings.scatter]
    if not rows:
        return reason_for(findings)
    columns = min(len(rows), 5)
    lines = -(-len(rows) // columns)
    figure = fixed_figure(1.95 * columns + 1.6, 2.35 * lines + 0.6, left=0.8, right=1.1, bottom=0.65, top=0.6)
    figure.subplots_adjust(wspace=0.3, hspace=0.5)
    for place, row in enumerate(rows):
        key, axes = row["measure"], figure.add_subplot(lines, columns, place + 1)
        points = findings.scatter[f"points {key}"]
        image = _draw(axes, points, logarithmic=row["comparable"] and points.min() >= 0)
        rho = "no ρ" if row["rho"] is None else f"ρ = {row['rho']:.2f}"
        zero = percent(float(findings.scatter[f"zero {key}"]))
        axes.set_title(f"{wrapped(key)}, {rho}\n{zero} are 0 in one sample", fontsize=8.5)
    width = figure.get_figwidth()
    bar = figure.colorbar(image, figure.add_axes((1 - 0.85 / width, 0.3, 0.12 / width, 0.4)), label="% of the pairs")
    plain_ticks(bar.ax.yaxis)
    figure.supxlabel("normalised similarity in sample 1", fontsize=10)
    figure.supylabel("in sample 2", fontsize=10, x=0.1 / width)
    return figure


def _draw(axes: Any, points: NDArray[np.float64], logarithmic: bool) -> Any:
    """On a log scale, the pairs that one sample misses get a strip of their own along each axis."""
    scale = np.log10 if logarithmic else np.asarray
    shown, first = (points > 0, _ZERO_CELLS + _GAP) if logarithmic else (np.isfinite(points), 0)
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
    marks = low + span * np.array([0.3, 0.9] if logarithmic else [0.1, 0.5, 0.9])
    rounded = np.unique(
        [float(f"{mark:.{1 if logarithmic and span > 1 else 2}g}") for mark in (10**marks if logarithmic else marks)]
    )
    places = first + (scale(rounded) - low) / span * (_SIDE - first)
    ticks = {place: f"{value:g}" for place, value in zip(places, rounded, strict=True) if first <= place <= _SIDE}
    ticks |= {_ZERO_CELLS / 2: "0"} if logarithmic else {}
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(list(ticks), list(ticks.values()), fontsize=7.5)
    return image
