"""What all plots share: colours that every reader can tell apart, sizes, and labels that keep clear of each other."""

import io
import itertools
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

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
# Where a label is tried: right, left, above and below first.
_ANGLES = np.pi * np.array([0, 8, 4, 12, 2, 6, 10, 14, 1, 3, 5, 7, 9, 11, 13, 15]) / 8
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_WITHOUT_DATE: dict[str, Any] = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


def use_style() -> Any:
    """Return a context in which Matplotlib uses simcore's style, whatever the user's own settings."""
    return matplotlib.rc_context(_STYLE)


class Plot(Figure):
    """A figure that shows in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        with use_style():
            return render(self, "png", dpi=100)


def new_figure(width: float, height: float) -> Figure:
    """Return a figure of this size in inches, which lays itself out."""
    figure = Plot((width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def fixed_figure(width: float, height: float, *, left: float, right: float, bottom: float, top: float) -> Figure:
    """Return a figure with these margins in inches. For many panels, a layout costs more than the drawing."""
    figure = new_figure(width, height)
    figure.set_layout_engine(None)
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)
    return figure


def new_grid(count: int, columns: int, width: float, height: float) -> tuple[Figure, list[Any]]:
    """Return a figure with `count` panels of this size, and the panels."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = new_figure(width * columns + 0.6, height * rows + 0.6)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def series_style(number: int) -> dict[str, Any]:
    """Return the colour and the marker of a series."""
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def use_plain_ticks(axis: Any) -> None:
    """Label an axis with plain numbers, also on a log scale."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def use_log_scale(axes: Any, name: str, values: Sequence[float]) -> None:
    """Put the x or y axis on a log scale, if all values allow it and they span enough to need it."""
    if len(values) and min(values) > 0 and (span := max(values) / min(values)) > 4:
        getattr(axes, f"set_{name}scale")("log")
        axis = getattr(axes, f"{name}axis")
        axis.set_major_locator(LogLocator(subs=(1,) if span > 100 else (1, 2, 5)))
        use_plain_ticks(axis)


def label_points(
    axes: Any,
    points: Sequence[tuple[float, float, str]],
    other_points: ArrayLike | None = None,
    styles: Sequence[dict[str, Any]] = (),
) -> None:
    """Put each label at the nearest place that is free of labels and points, with a line to its point. Call it last."""
    figure = axes.figure
    figure.draw_without_rendering()
    figure.set_layout_engine(None)
    scale = figure.dpi / 72  # pixels in a point
    frame = axes.get_window_extent()
    centres = axes.transData.transform([point[:2] for point in points])
    taken = [Bbox([centre - 4 * scale, centre + 4 * scale]) for centre in centres]
    others = np.empty((0, 2)) if other_points is None else axes.transData.transform(other_points)
    if axes.get_legend():
        taken.append(axes.get_legend().get_window_extent())
    lines: list[Any] = []
    for (x, y, text), centre, style in zip(points, centres, styles or [{}] * len(points), strict=True):
        label = axes.annotate(text, (x, y), (0, 0), textcoords="offset points", ha="center", va="center", **style)
        half_size = label.get_window_extent().size / 2 + scale
        best_cost = np.inf
        for gap, direction in itertools.product(range(6, 120, 6), _DIRECTIONS):
            reach = (half_size / np.maximum(np.abs(direction), 1e-9)).min()
            middle = centre + direction * (gap * scale + reach)
            box = Bbox([middle - half_size, middle + half_size])
            line = centre + direction * scale * np.arange(4, gap + 1, 2)[:, None]
            is_outside = not (frame.contains(*box.min) and frame.contains(*box.max))
            crossings = sum(other.count_contains(line) > 0 for other in taken)
            crossings += sum(box.count_contains(other) > 0 for other in lines)
            covered = box.padded(4 * scale).count_contains(others)
            # A line that ends at another point would seem to be that point's.
            covered += int((np.hypot(*(others - line[-1]).T) < 6 * scale).sum()) if gap > 6 else 0
            cost = gap + 40 * (crossings + covered) + 1000 * (is_outside + box.count_overlaps(taken))
            if cost < best_cost:
                best_cost, best = cost, (middle, box, line)
            if best_cost <= gap:
                break
        middle, box, line = best
        label.set_position((middle - centre) / scale)
        ends = axes.transData.inverted().transform([centre, line[-1]])
        axes.plot(*ends.T, color="#777777", linewidth=0.6, zorder=1, scalex=False, scaley=False)
        taken.append(box)
        lines.append(line)


def render(figure: Figure, kind: str, dpi: int = 150) -> bytes:
    """Return the figure as the bytes of a png, pdf or svg file, without a date."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, metadata=_WITHOUT_DATE[kind])
    figure.set_layout_engine(None)  # the next format gets the same layout, at half the cost
    return buffer.getvalue()
