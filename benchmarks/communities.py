"""How well the stabilities of `communities` hold: computed on one half of a network, and judged on the other half."""

import tempfile

import numpy as np
import scipy.sparse

import simcore
from benchmarks.fresh_users import halves_of
from benchmarks.measuring import once, publish, python, seconds, table
from benchmarks.networks import path_of
from simcore.clustering.findings import MIN_SIZE
from simcore.clustering.forecast import measure_stability
from simcore.clustering.partitions import Labels, import_igraph, seed_igraph
from simcore.options.records import Resources
from simcore.sampling.null_models import reshuffle
from simcore.trust.calibration import calibration_error

# The method was chosen on the first five. A split is a seed, or a period.
CASES = {
    **dict.fromkeys(["Senate", "drug targets"], range(1, 21)),  # each split has few communities
    **dict.fromkeys(["Last.fm", "anime"], (1, 2, 3)),
    "Gowalla": (1, 2),
    **dict.fromkeys(["MovieLens small", "FilmTrust", "drug targets by family"], (1, 2, 3)),
    "Online Retail baskets by customer": (1, 2, 3),
    "Online Retail baskets": ((0, 1), (0, 0.5), (0.5, 1)),
}
TIMED = {"Senate": [], "drug targets": ["--user=gene", "--object=drug"], "Last.fm": [], "Gowalla": []}


def _labels(found) -> Labels:
    return np.array([(row["community"] or 0) - 1 for row in found])


def _plain_leiden(network, seed) -> Labels:
    """What a user would write by hand: the top 10 by `llr`, weighted by score, at resolution 1."""
    lists = simcore.similarity(network, "llr", top_k=10)
    edges = scipy.sparse.triu(lists.maximum(lists.T)).tocoo()
    graph = import_igraph().Graph(edges.shape[0], np.column_stack(edges.coords).tolist())
    with seed_igraph(seed):
        labels = np.array(graph.community_leiden("modularity", edges.data.tolist()).membership)
    is_kept = np.bincount(labels) > 1
    return np.where(is_kept[labels], np.cumsum(is_kept)[labels] - 1, -1)


def _judge(name, split):
    one, other, _ = halves_of(name, split)
    kind = "time" if isinstance(split, tuple) else "users"
    found = simcore.communities(one, split=kind)
    labels = _labels(found)
    fresh = _labels(simcore.communities(other, split=kind, resolution=found.resolution, seed=1))
    truth = measure_stability(labels, fresh)
    promised = np.array([row["stability"] for row in found.communities])
    is_large = np.array([row["size"] >= MIN_SIZE for row in found.communities])
    of_objects = np.array([row["stability"] for row in found if row["community"]])
    plain = _plain_leiden(one, 0)
    plain_truth = measure_stability(plain, _plain_leiden(other, 1)).communities
    # The usual check: the same clustering of a random half of the same users.
    half = one.filter_links((np.random.default_rng(0).random(len(one.users)) < 0.5)[one.link_users()])
    usual = measure_stability(labels, _labels(simcore.communities(half, split="users", resolution=found.resolution)))
    return [
        promised[is_large].mean(),
        truth.communities[is_large].mean(),
        np.abs(promised - truth.communities)[is_large].mean(),
        np.abs(usual.communities - truth.communities)[is_large].mean(),
        calibration_error(of_objects, truth.objects, np.ones(len(of_objects))),
        truth.communities[labels[labels >= 0]].mean(),
        plain_truth[plain[plain >= 0]].mean(),
    ]


def stability():
    rows = []
    for name, splits in CASES.items():
        promised, true, error, usual_error, object_error, ours, plain = np.mean(
            [_judge(name, each) for each in splits], 0
        )
        shuffled = reshuffle(halves_of(name, splits[0])[0], 1, 0, Resources())
        by_chance = max(row["stability"] for row in simcore.communities(shuffled, split="users").communities)
        cells = [f"{promised:.2f}; {true:.2f}", f"{error:.3f}; {usual_error:.3f}", f"{object_error:.3f}"]
        label = name + (", by time" if isinstance(splits[0], tuple) else "")
        rows.append([label, *cells, f"{by_chance:.2f}", f"{ours / plain:.2f}"])
        print(rows[-1], flush=True)
    header = [
        "Network",
        "Promised; true",
        "Error; the usual check's",
        "Objects' error",
        "Shuffled",
        "Over plain Leiden",
    ]
    publish("communities", table(header, rows))


def cost():
    def run(name):
        with tempfile.TemporaryDirectory() as folder:
            return once(lambda: python("-m", "simcore", "communities", path_of(name), folder, *TIMED[name]))

    run("Last.fm")  # compiles
    publish("communities-cost", table(list(TIMED), [[seconds(run(name)) for name in TIMED]]))
