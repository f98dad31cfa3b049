"""What `communities` says: its answer in words, the table that it returns, and its report.html."""

from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from simcore.catalog.pair_statistics import FRESH_SAMPLES
from simcore.clustering.findings import MIN_RATIO, MIN_SIZE, MIN_STABILITY, Clustering
from simcore.clustering.folder import COMMUNITY_COLUMNS
from simcore.clustering.layout import place_objects
from simcore.clustering.partitions import Floats
from simcore.clustering.search import choose_resolution
from simcore.data.table import Row, Table
from simcore.errors import InputError, short_repr
from simcore.report.wording import format_measure, format_percent, join_words, list_counts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAP_CAPTION = (
    "Each dot is an object, larger the more users it has, and coloured by its community. Faded dots are unlikely to be "
    "in the same community again, or are in one that does not hold. Distances on the map are only a rough guide."
)
_MAP_DPI = 220
_RULE = (
    f"A community holds if it has at least {MIN_SIZE} objects, and a stability of at least {MIN_STABILITY:.0%} that "
    f"is at least {MIN_RATIO} times its Jaccard index with its best match in a reshuffled copy."
)
# The input options that change the network, and not only how it is read.
_FILTERS = ("since", "until", "min_rating", "max_user_degree", "min_user_degree", "min_object_degree")


class CommunityTable(Table):
    """A row for each object, with its `community` and its `stability`.

    Attributes:
        answer: Which communities hold, in plain words.
        communities: A table with a row for each community, the most stable first.
        resolution: The resolution that was given or chosen.
    """

    def __init__(self, clustering: Clustering, record: Row) -> None:
        fresh_sample = FRESH_SAMPLES[record["options"]["fresh_sample"]][0]
        caption = "" if clustering.reason else f"Stability is a forecast of what would be seen {fresh_sample}."
        super().__init__(clustering.tabulate_objects(), {"object": clustering.network.objects}, caption=caption)
        self._clustering, self._record = clustering, record
        self.communities = Table(clustering.tabulate_communities(), columns=COMMUNITY_COLUMNS, caption=caption)
        self.resolution: float = clustering.resolution
        self.answer: str = _answer(clustering, fresh_sample)

    @cached_property
    def positions(self) -> Floats:
        """Each object's x and y on the map, or NaN."""
        return place_objects(self._clustering, self._record["options"]["seed"])

    def plot(self, name: str = "map") -> "Figure":
        """The map, as a Matplotlib figure."""
        from simcore.report.community_map import plot_map
        from simcore.report.plot_style import use_style

        if name != "map":
            raise InputError(f"There is no plot {short_repr(name)}. The only one is map.")
        with use_style():
            return plot_map(self._clustering, self.positions)

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.answer)}</p>{self.communities._repr_html_()}"


def _answer(clustering: Clustering, fresh_sample: str) -> str:
    is_large = clustering.sizes >= MIN_SIZE
    count = int(is_large.sum())
    found = f"{count:,} {'community' if count == 1 else 'communities'} of {MIN_SIZE} or more objects"
    if clustering.reason:
        return f"There is no telling whether any community holds: {clustering.reason}. The search found {found}."
    if not count:
        return f"No community holds, as none has {MIN_SIZE} objects. Try a lower resolution, or keep more neighbors."
    if holding := int(clustering.holds.sum()):
        held = int(clustering.sizes[clustering.holds].sum())
        verdict = (
            f"Of {found}, {holding:,} {'holds' if holding == 1 else 'hold'}, and should be found again {fresh_sample}. "
            f"That covers {held:,} of the {len(clustering.labels):,} objects."
        )
    elif (clustering.community_stability[is_large] >= MIN_STABILITY).any():
        verdict = (
            f"No community holds. The search found {found}, but what is stable is largely also in a reshuffled copy."
        )
    else:
        verdict = f"No community holds. The search found {found}, but expect different ones {fresh_sample}."
    row = clustering.agreements
    return (
        f"{verdict} The communities of two halves of the data have a mean Jaccard index of {row['agreement']:.2f}, "
        f"against {row['agreement_reshuffled']:.2f} in a reshuffled copy, which keeps only the degrees."
    )


def format_communities(rows: Table) -> list[dict[str, str]]:
    """Return rows of the table of communities as text."""
    return [
        {
            "community": str(row["community"]),
            "size": f"{row['size']:,}",
            "stability": format_percent(row["stability"]),
            "reshuffled": format_percent(row["stability_reshuffled"]),
            "holds": {True: "yes", False: "no", None: "-"}[row["holds"]],
            "most typical members": row["examples"],
        }
        for row in rows
    ]


def write_report(found: CommunityTable, record: Row, folder: Path) -> None:
    """Write report.html, and the map as PNG and PDF, to the folder."""
    from simcore.report.elements import embed_plot, make_box, make_element, make_table, write_page

    legend = (
        "A community's stability is the Jaccard index to expect between it and its best match in a fresh sample, and "
        "objects.csv gives each object the probability that it is in that match. The next column is its Jaccard index "
        f"with its best match in a reshuffled copy. {_RULE} Typical members are stable, popular, and strongly tied to "
        "the others."
    )
    tried = [
        {"resolution": f"{row['resolution']:g}" + (" (used)" if row["resolution"] == found.resolution else "")}
        | {
            "Jaccard index between halves": f"{row['agreement']:.2f}",
            "reshuffled": f"{row['agreement_reshuffled']:.2f}",
        }
        for row in record["resolutions"]
    ]
    body = [
        make_box("answers", make_element("p", found.answer)),
        embed_plot(found.plot(), folder / "map", "A map of the communities", _MAP_DPI),
        make_element("p", _MAP_CAPTION, "note"),
        make_element("h2", "The communities"),
        make_element("p", f"{legend} {found.caption}"),
        make_box("words", make_table(format_communities(found.communities))),
        make_element("h2", "Methods"),
        make_element("p", " ".join([_describe_input(record), _describe_search(record), _describe_forecast(record)])),
        make_table(tried),
    ]
    network = record["network"]
    write_page(folder, f"Which communities in {network['file'] or 'this network'} are real?", network, body)


def _list_settings(settings: Row) -> str:
    named = [f"{name.replace('_', ' ')} {value}" for name, value in settings.items()]
    return f" ({join_words(named)})" if named else ""


def _describe_input(record: Row) -> str:
    network, reading = record["network"], record["options"]["input"]
    filters = _list_settings({name: reading[name] for name in _FILTERS if name in reading})
    text = f"The network had {join_words(list_counts(network))}{filters}."
    if network["groups"]:
        column = "" if reading["groups"] == "GROUPS" else f" by {reading['groups']}"
        text += f" Its users formed {network['groups']:,} groups{column}, and no split divided a group."
    return text


def _describe_search(record: Row) -> str:
    options, tried = record["options"], record["resolutions"]
    measure = format_measure(options["measure"]) + _list_settings(options["controls"])
    text = (
        f"With simcore {options['version']} (seed {options['seed']}), we joined each object to its {options['top_k']} "
        f"nearest neighbors by {measure}, and weighted each edge by the square root of its score. Communities were "
        f"found by the Leiden algorithm (Traag, Waltman and van Eck, 2019) in igraph {options['igraph']}, for "
        f"modularity at resolution {record['resolution']:g}."
    )
    if len(tried) < 2:
        return text
    criterion = "the communities of two halves agreed {} beyond those of a degree-preserving reshuffle"
    if choose_resolution(tried) is None:
        return f"{text} That is the default, as at none of {len(tried)} resolutions {criterion.format('clearly')}."
    return (
        f"{text} Of {len(tried)} resolutions, it was the one at which {criterion.format('most')}. Near ties went to "
        "the lower value, and values at which the reshuffle had a few huge communities were skipped."
    )


def _describe_forecast(record: Row) -> str:
    if record["reason"]:
        return ""
    fresh_sample, half, other_half = FRESH_SAMPLES[record["options"]["fresh_sample"]]
    return (
        f"A community's stability is the expected Jaccard index with its best match {fresh_sample}, at the same "
        f"resolution. It was forecast by logistic regression from the community's matches in {half} and in "
        f"{other_half}, over {record['splits']} runs. The regression had a prior from public networks, and was fitted "
        "to the communities of one half, with the other as the fresh sample. An object's stability, the probability "
        f"that it is in that match, was forecast likewise. {_RULE}"
    )
