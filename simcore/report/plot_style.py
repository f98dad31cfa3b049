"""What the figures share: colours that all readers can tell apart, and labels that keep clear of each other."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import Bbox

# From Okabe and Ito's palette. Every series also has a marker of its own.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "*", "h")
GREY = "#B8B8B8"
_STYLE: Any = {
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.titley": 1.0,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.usetex": False,
    "text.parse_math": False,
    "svg.hashsalt": "simcore",
}
_WITHOUT_DATE: dict[str, Any] = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


def use_style() -> Any:
    return matplotlib.rc_context(_STYLE)


class Plot(Figure):
    """A figure that shows in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        with use_style():
            return render(self, "png", dpi=100)


def new_figure(width: float, height: float) -> Figure:
    figure = Plot((width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def fixed_figure(width: float, height: float, *, left: float, right: float, bottom: float, top: float) -> Figure:
    """With margins in inches. For many panels, a layout that is worked out costs more than the drawing."""
    figure = new_figure(width, height)
    figure.set_layout_engine(None)
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)
    return figure


def new_grid(count: int, columns: int, width: float, height: float) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = new_figure(width * columns + 0.6, height * rows + 0.6)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def series_style(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def use_plain_ticks(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def use_log_scale(axes: Any, name: str, values: Sequence[float]) -> None:
    """A log scale on the x or y axis, if all values allow it and they span enough to need it."""
    if len(values) and min(values) > 0 and (span := max(values) / min(values)) > 4:
        getattr(axes, f"set_{name}scale")("log")
        axis = getattr(axes, f"{name}axis")
        axis.set_major_locator(LogLocator(subs=(1,) if span > 100 else (1, 2, 5)))
        use_plain_ticks(axis)


def label_points(axes: Any, points: Sequence[tuple[float, float, str]]) -> None:
    """Puts each label at the nearest place that is free of labels and points. Call it last."""
    figure = axes.figure
    figure.draw_without_rendering()
    figure.set_layout_engine(None)
    scale, frame = figure.dpi / 72, axes.get_window_extent()
    centres = axes.transData.transform([point[:2] for point in points])
    taken = [Bbox([centre - 4 * scale, centre + 4 * scale]) for centre in centres]
    taken += [axes.get_legend().get_window_extent()] if axes.get_legend() else []
    leaders: list[Any] = []
    turns = np.pi * np.array([0, 8, 4, 12, 2, 6, 10, 14, 1, 3, 5, 7, 9, 11, 13, 15]) / 8
    directions = np.column_stack([np.cos(turns), np.sin(turns)])
    for (x, y, text), centre in zip(points, centres, strict=True):
        label = axes.annotate(text, (x, y), (0, 0), textcoords="offset points", ha="center", va="center")
        half = label.get_window_extent().size / 2 + scale
        best: Any = (np.inf,)
        for gap, direction in ((gap, direction) for gap in range(6, 120, 6) for direction in directions):
            reach = (half / np.maximum(np.abs(direction), 1e-9)).min()
            middle = centre + direction * (gap * scale + reach)
            box = Bbox([middle - half, middle + half])
            leader = centre + direction * scale * np.arange(4, gap + 1, 2)[:, None]
            outside = not (frame.contains(*box.min) and frame.contains(*box.max))
            crossings = sum(other.count_contains(leader) > 0 for other in taken) + sum(
                box.count_contains(each) > 0 for each in leaders
            )
            cost = gap + 40 * crossings + 1000 * (outside + box.count_overlaps(taken))
            best = min(best, (cost, gap, middle, box, leader), key=lambda each: each[0])
            if best[0] <= gap:
                break
        _, gap, middle, box, leader = best
        label.set_position((middle - centre) / scale)
        ends = axes.transData.inverted().transform([centre, leader[-1]])
        axes.plot(*ends.T, color="#777777", linewidth=0.6, zorder=1, scalex=False, scaley=False)
        taken.append(box)
        leaders.append(leader)


def render(figure: Figure, kind: str, dpi: int = 150) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, metadata=_WITHOUT_DATE[kind])
    figure.set_layout_engine(None)  # the next format gets the same layout, at half the cost
    return buffer.getvalue()
