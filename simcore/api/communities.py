"""`communities`: groups of similar objects, and whether each would be found again with new data."""

from contextlib import ExitStack
from typing import Any, Literal

from simcore.catalog.specs import MeasureList, parse_one_measure
from simcore.clustering.folder import COMMUNITIES_FOLDER, write_files
from simcore.clustering.partitions import import_igraph
from simcore.clustering.search import find_clustering
from simcore.data.groups import count_groups
from simcore.data.table import Row
from simcore.engine.backends import engine_name
from simcore.engine.similarity import make_score_spec
from simcore.log import log
from simcore.options.checks import check_typed, check_whole
from simcore.options.read_options import Groups, ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import make_records, with_options
from simcore.readers.inputs import get_recorded_options, list_protected_paths, read_grouped_input
from simcore.report.communities import CommunityTable, write_report
from simcore.runtime.folders import atomic_folder
from simcore.runtime.outputs import PathLike
from simcore.study.findings import summarise_network
from simcore.trust.samples import check_split, choose_fresh_sample, describe_dependent_users, make_root_sample
from simcore.version import VERSION

_MIN_RESOLUTION, _MAX_RESOLUTION = 0.001, 1000


@with_options(Controls, Resources, ReadOptions)
def communities(
    input: Any,
    folder: PathLike | None = None,
    measure: MeasureList = "llr",
    *,
    top_k: int = 10,
    resolution: float | None = None,
    split: Literal["auto", "users", "time"] = "auto",
    groups: Groups | None = None,
    seed: int = 0,
    force: bool = False,
    **options: Any,
) -> CommunityTable:
    """Find communities of similar objects, and how stable each one is.

    Args:
        input: Who has what: an edge list or another file of docs/input.md, or - for standard input.
        folder: Where the tables, the graph, the map and report.html go. In Python, leave it out to write nothing.
        measure: The measure by which objects are joined to their neighbors.
        top_k: How many neighbors each object is joined to.
        resolution: Higher values give smaller communities; by default, the one that is most stable beyond chance.
        split: Whether stability is about new users or the next period; by default the latter, if there are times.
        groups: Keep each group of users in one half: a column of the input, or a file with a user and a group a line;
            in Python also a dict or a Series.
        seed: The seed of the splits, the clustering and the map.
        force: Replace earlier communities in the folder. Other content is never replaced.

    Returns:
        A row for each object, with its `community` and its `stability`. The table also has the `answer`, the
        `resolution`, the table `communities`, and `plot("map")`.

    Example:
        simcore communities baskets.csv communities/
        >>> found = simcore.communities("data/imports.csv")
        >>> real = [row["examples"] for row in found.communities if row["holds"]]
    """
    selection = parse_one_measure(measure)
    controls, resources = make_records(options, Controls, Resources)
    check_whole("--top-k", top_k)
    check_whole("--seed", seed, 0)
    check_typed("--resolution", resolution, float | None, _MIN_RESOLUTION, _MAX_RESOLUTION)
    check_split(split, groups)
    igraph = import_igraph()
    with ExitStack() as stack:
        inputs = list_protected_paths(locals())
        target = (
            None if folder is None else stack.enter_context(atomic_folder(folder, COMMUNITIES_FOLDER, force, inputs))
        )
        network = read_grouped_input(input, options | {"groups": groups})
        kind = choose_fresh_sample(network, split)
        if sign := describe_dependent_users(network):
            log.warning("%s", sign)
        score_spec = make_score_spec([network], selection, controls).in_float32()
        root = make_root_sample(network, kind, score_spec, int(top_k), resources, int(seed))
        clustering = find_clustering(root, resolution and float(resolution))

        settings: Row = {"measure": score_spec.keys[0], "top_k": int(top_k), "fresh_sample": kind, "seed": int(seed)}
        settings["controls"] = controls.non_defaults
        settings |= {"input": get_recorded_options(options, groups), "engine": engine_name(resources)}
        settings |= {"version": VERSION, "igraph": igraph.__version__}
        record: Row = {"options": settings, "network": summarise_network(network)}
        record |= {name: getattr(clustering, name) for name in ("resolution", "resolutions", "splits", "reason")}
        record["network"]["groups"] = count_groups(network) if kind == "groups" else None
        found = CommunityTable(clustering, record)
        if target:
            write_files(clustering, {"answer": found.answer} | record, found.positions, target.draft)
            write_report(found, record, target.draft)
            target.publish()
            log.info("Wrote %s.", target.target / "report.html")
    return found
