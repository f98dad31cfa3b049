"""The files of a folder of communities: two tables, the graph for Gephi and Cytoscape, and a record of the run."""

from pathlib import Path

from simcore.clustering.findings import Clustering
from simcore.clustering.partitions import Floats
from simcore.data.table import Row
from simcore.runtime.folders import FolderKind
from simcore.study.folder import write_csv

COMMUNITY_COLUMNS = ("community", "size", "stability", "stability_reshuffled", "holds", "examples")
_FILES = frozenset(["objects.csv", "communities.csv", "communities.graphml", "report.html", "map.png", "map.pdf"])
COMMUNITIES_FOLDER = FolderKind("search for communities", "communities.json", "simcore-communities", 1, _FILES)
# Gephi shows nodes of its default size well when they are about this far apart.
_UNITS_PER_STEP = 20


def write_files(clustering: Clustering, record: Row, positions: Floats, folder: Path) -> None:
    """Write all but the report and the map."""
    objects = clustering.tabulate_objects()
    write_csv(objects, folder / "objects.csv")
    write_csv(clustering.tabulate_communities(), folder / "communities.csv", COMMUNITY_COLUMNS)
    COMMUNITIES_FOLDER.write_record(folder, record)
    _write_graph(clustering, objects, positions, folder / "communities.graphml")


def _write_graph(clustering: Clustering, objects: list[Row], positions: Floats, path: Path) -> None:
    from simcore.exports.formats import spell_out_controls  # pyarrow is slow to import

    graph = clustering.graph.graph.copy()
    graph.vs["object"] = [spell_out_controls(row["object"]) for row in objects]
    graph.vs["label"] = [spell_out_controls(row.get("name") or row["object"]) for row in objects]
    graph.vs["community"] = [str(row["community"] or "") for row in objects]  # as text, so that it is a category
    graph.vs["stability"] = clustering.object_stability.round(4).tolist()
    graph.vs["community_holds"] = [bool(row["community_holds"]) for row in objects]
    graph.vs["users"] = clustering.network.object_degrees.tolist()
    graph.vs["x"], graph.vs["y"] = (_UNITS_PER_STEP * positions).round(1).T.tolist()
    graph.es["weight"] = clustering.graph.weights.tolist()
    graph.es["score"] = clustering.graph.scores.tolist()
    with path.open("wb") as file:
        graph.write_graphml(file, prefixattr=False)
