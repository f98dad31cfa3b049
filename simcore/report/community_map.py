"""The map of the communities: a dot for each object, coloured by its community and faded where it is unstable."""

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from simcore.clustering.findings import MIN_SIZE, Clustering
from simcore.clustering.layout import MAX_OBJECTS_AT_ONCE
from simcore.clustering.partitions import Floats
from simcore.data.table import escape_controls
from simcore.report.plot_style import COLOURS, label_points, new_figure
from simcore.study.verdict import object_label

_INCHES, _LEGEND_SHARE = 7.2, 0.14
_PALETTE = [to_rgb(colour) for colour in COLOURS if colour != "#000000"] + [
    colormaps["tab20b"](number)[:3] for number in (1, 5, 13, 17, 8, 4)
]
_FAINTEST, _FADE_UNLESS_HOLDS = 0.2, 0.5
_LABELS, _LABELS_EACH, _LABEL_WIDTH = 16, 3, 24
# Beyond these, edges would only be a haze, and dots would make a huge PDF.
_MAX_DRAWN_EDGES, _MAX_VECTOR_DOTS = 3000, 5000
# With more dots, there is no free place for a label.
_MAX_AVOIDED_DOTS = 300


def plot_map(clustering: Clustering, positions: Floats) -> Figure:
    """Return the map, with names for the typical members of the most stable communities."""
    shown = np.flatnonzero(clustering.labels >= 0)
    width, height = np.ptp(positions[shown], axis=0) if len(shown) else (1, 0)
    figure = new_figure(_INCHES, _INCHES * np.clip(height / width + _LEGEND_SHARE, 0.6, 1))
    axes = figure.add_subplot(aspect="equal", adjustable="datalim")
    axes.set_axis_off()
    if not len(shown):
        axes.text(0.5, 0.5, "There are no communities.", ha="center")
        return figure
    graph = clustering.graph
    if len(graph.weights) <= _MAX_DRAWN_EDGES:
        lines = np.stack([positions[graph.sources], positions[graph.targets]], axis=1)
        axes.add_collection(LineCollection(list(lines), colors="#00000018", linewidths=0.4, zorder=0))

    labels = clustering.labels[shown]
    # An object is only as well placed as its community is real.
    stability = np.nan_to_num(
        np.sqrt(clustering.object_stability[shown] * clustering.community_stability[labels]), nan=1
    )
    if clustering.reason is None:
        stability *= np.where(clustering.holds[labels], 1, _FADE_UNLESS_HOLDS)
    degrees = clustering.network.object_degrees[shown] ** 0.5
    areas = min(60_000 / len(shown), 70) * (degrees / degrees.mean()).clip(0.4, 5)
    order = np.argsort(stability, kind="stable")
    colours = _fade(_choose_colours(clustering, positions)[labels], stability)
    is_large = len(shown) > _MAX_VECTOR_DOTS
    x, y = positions[shown[order]].T
    axes.scatter(x, y, areas[order], colours[order], linewidths=0, rasterized=is_large, zorder=0.5)
    axes.margins(0.1 if len(shown) <= _MAX_AVOIDED_DOTS else 0.03)
    if clustering.reason is None:
        levels = np.array([0.1, 0.5, 0.9])
        keys = [Line2D([], [], marker="o", linestyle="", color=grey) for grey in _fade(np.zeros((3, 3)), levels)]
        legend = figure.legend(keys, ["unstable", "in between", "stable"], loc="outside lower center", ncols=3)
        legend.set_title(_describe_map(clustering, len(shown)), FontProperties(size=8))
        legend.get_title().set_multialignment("center")
    if labelled := _choose_labels(clustering):
        points = [(positions[member, 0], positions[member, 1], text) for member, text, _ in labelled]
        dots = positions[shown] if len(shown) <= _MAX_AVOIDED_DOTS else None
        style = {"fontsize": 8, "path_effects": [withStroke(linewidth=2.5, foreground="white")]}
        label_points(axes, points, dots, [style | {"weight": weight} for _, _, weight in labelled])
    return figure


def _describe_map(clustering: Clustering, object_count: int) -> str:
    """Return the lines above the legend. The map is often shown without its report."""
    verdict = "A bold label marks a community that holds." if clustering.holds.any() else "No community holds."
    text = f"{verdict} In brackets: a community's number and its stability."
    if object_count > MAX_OBJECTS_AT_ONCE:
        text += "\nEach community is given its own disc, so gaps are no evidence of structure."
    return text


def _fade(colours: Floats, stability: Floats) -> Floats:
    """Mix colours with white. Unlike transparency, that does not darken where dots overlap."""
    strengths = (_FAINTEST + (1 - _FAINTEST) * stability)[:, None]
    return np.asarray(strengths * colours + 1 - strengths)


def _choose_colours(clustering: Clustering, positions: Floats) -> Floats:
    """Return a colour for each community. When all are in use, it gets that of the one furthest away."""
    centres = positions[[members[0] for members in clustering.typical_members]]
    choices = np.zeros(len(centres), np.int64)
    nearest = np.full((len(_PALETTE), len(centres)), np.inf)
    for community in np.argsort(-clustering.sizes, kind="stable")[:1000]:
        choices[community] = choice = nearest[:, community].argmax()
        nearest[choice] = np.minimum(nearest[choice], np.hypot(*(centres - centres[community]).T))
    return np.array(_PALETTE)[choices]


def _choose_labels(clustering: Clustering) -> list[tuple[int, str, str]]:
    """Return typical members of the large and stable communities, each with its text and the weight of its font."""
    prominence = np.sqrt(clustering.sizes) * np.nan_to_num(clustering.community_stability, nan=1)
    order = np.lexsort((-prominence, ~clustering.holds))
    chosen = order[clustering.sizes[order] >= min(MIN_SIZE, clustering.sizes.max())][:_LABELS]
    drawable = get_font(findfont(FontProperties())).get_charmap()
    labelled = []
    for community in chosen:
        members = clustering.typical_members[community]
        names = [(member, _shorten(object_label(clustering.network, member))) for member in members]
        # The font lacks some scripts. If it can draw no member's name, the number stands alone.
        (first, name), *others = [pair for pair in names if set(map(ord, pair[1])) <= drawable.keys()] or [
            (members[0], "")
        ]
        stability = "" if clustering.reason else f", {clustering.community_stability[community]:.0%}"
        weight = "bold" if clustering.holds[community] else "normal"
        labelled.append((first, f"{name}\n(#{community + 1}{stability})".strip(), weight))
        labelled += [
            (member, name, "normal") for member, name in others[: min(_LABELS // len(chosen), _LABELS_EACH) - 1]
        ]
    return labelled


def _shorten(name: str) -> str:
    name = escape_controls(name)
    return name if len(name) <= _LABEL_WIDTH else name[: _LABEL_WIDTH - 1].rstrip() + "…"
