"""What `communities` says: its answer in words, the table that it returns, and its report.html."""

from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from simcore.catalog.pair_statistics import FRESH_SAMPLES
from simcore.clustering.findings import MIN_SIZE, MIN_STABILITY, Clustering
from simcore.clustering.folder import COMMUNITY_COLUMNS
from simcore.clustering.layout import place_objects
from simcore.clustering.partitions import Floats
from simcore.data.table import Row, Table
from simcore.errors import InputError, short_repr
from simcore.report.wording import format_measure, format_percent, join_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAP_CAPTION = (
    "Each dot is an object, larger the more users it has, and coloured by its community. Faded dots are unlikely to be "
    "in the same community again. Distances on the map are only a rough guide."
)
_MAP_DPI = 220


class CommunityTable(Table):
    """A row for each object, with its `community` and its `stability`.

    Attributes:
        answer: Which communities hold, in plain words.
        communities: A table with a row for each community, the most stable first.
        resolution: The resolution that was given or chosen.
    """

    def __init__(self, clustering: Clustering, record: Row) -> None:
        fresh_sample = FRESH_SAMPLES[record["options"]["fresh_sample"]][0]
        caption = f"Stability is a forecast of what would be seen {fresh_sample}."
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
    count = int((clustering.sizes >= MIN_SIZE).sum())
    found = f"{count:,} {'community' if count == 1 else 'communities'} of {MIN_SIZE} or more objects"
    if clustering.reason:
        return f"There is no telling whether any community holds: {clustering.reason}. The search found {found}."
    row = clustering.agreements
    beside = (
        f"The communities of two halves of the data agree by {row['agreement']:.2f}, and those of a reshuffled copy, "
        f"which has no structure, by {row['agreement_reshuffled']:.2f}."
    )
    if not clustering.holds.any():
        return f"No community holds. The search found {found}, but expect different ones {fresh_sample}. {beside}"
    holding, held = int(clustering.holds.sum()), int(clustering.sizes[clustering.holds].sum())
    return (
        f"Of {found}, {holding:,} {'holds' if holding == 1 else 'hold'}: expect much the same {fresh_sample}. "
        f"That is {held:,} of the {len(clustering.labels):,} objects. {beside}"
    )


def format_communities(rows: Table) -> list[dict[str, str]]:
    """Return rows of the table of communities as text."""
    return [
        {"community": str(row["community"]), "size": f"{row['size']:,}", "stability": format_percent(row["stability"])}
        | {"holds": "yes" if row["holds"] else "no", "most typical members": row["examples"]}
        for row in rows
    ]


def write_report(found: CommunityTable, record: Row, folder: Path) -> None:
    """Write report.html, and the map as PNG and PDF, to the folder."""
    from simcore.report.elements import embed_plot, make_box, make_element, make_table, write_page

    legend = (
        "A community's stability is the overlap (the Jaccard index) to expect between it and its best match in a fresh "
        f"sample. It holds from {MIN_STABILITY:.0%} and {MIN_SIZE} objects, if halves of the data agree clearly more "
        "than those of the reshuffled copy. objects.csv gives each object the probability that it is in that match."
    )
    tried = [
        {"resolution": f"{row['resolution']:g}" + (" (used)" if row["resolution"] == found.resolution else "")}
        | {"halves agree by": f"{row['agreement']:.2f}", "reshuffled": f"{row['agreement_reshuffled']:.2f}"}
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
        make_element("p", _describe_methods(record)),
        make_table(tried),
    ]
    network = record["network"]
    write_page(folder, f"Which communities in {network['file'] or 'this network'} are real?", network, body)


def _describe_methods(record: Row) -> str:
    """Return a paragraph of methods, to paste into a paper."""
    options = record["options"]
    fresh_sample, half, other_half = FRESH_SAMPLES[options["fresh_sample"]]
    measure = format_measure(options["measure"])
    if controls := [f"{name.replace('_', ' ')} {value}" for name, value in options["controls"].items()]:
        measure += f", with {join_words(controls)}"
    text = (
        f"With simcore {options['version']} (seed {options['seed']}), we joined each object to its {options['top_k']} "
        f"nearest neighbors by {measure}, and weighted each edge by the square root of its score. Communities were "
        f"found by the Leiden algorithm (Traag, Waltman and van Eck, 2019) in igraph {options['igraph']}, for "
        f"modularity at resolution {record['resolution']:g}."
    )
    if len(record["resolutions"]) > 1:
        text += (
            f" Of {len(record['resolutions'])} resolutions, we took the one at which the communities of two halves "
            "agreed most beyond those of a copy randomised by degree-preserving link swaps, or 1 if none clearly did."
        )
    if record["reason"] is None:
        text += (
            f" A community's stability is the expected Jaccard index with its best match {fresh_sample}. It was "
            f"forecast by logistic regression from the community's matches in {half} and in {other_half}, over "
            f"{record['splits']} runs. The regression was fitted to the communities of one half, with the other as the "
            "fresh sample. An object's stability, the probability that it is in that match, was forecast likewise."
        )
    return text
