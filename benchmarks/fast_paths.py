"""Each fast path of the row kernels, on against off."""

from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np

import simcore
from benchmarks.measuring import THREADS, in_turns, once, publish, table, times
from benchmarks.networks import matrix_of
from benchmarks.top_k import WITHOUT_RATINGS
from simcore.engine import bipartite_index

SOME_ROWS = {"rows": range(0, 10_000, 50)}
PATHS = [
    ("The Gram cache, counts", {"gram_cache_gain": 0}, "sal", {}, ["ML-1M shape", "ML-10M shape"]),
    ("The Gram cache, users' weights", {"gram_cache_gain": 0}, "md", {}, ["anime", "ML-1M shape"]),
    ("The Gram cache, star ratings", {"gram_cache_gain": 0}, "cos", {}, ["anime", "ML-1M shape"]),
    ("The Gram cache, any values", {"gram_cache_gain": 0}, "cos", {"weighting": "bm25"}, ["ML-1M shape"]),
    ("Star ratings as bytes", {"max_doubled_rating": 0}, "cos", {}, ["anime", "ML-1M shape"]),
    ("Bit rows, for 200 rows alone", {"head_updates": 1e9}, "sal", SOME_ROWS, ["ML-10M shape"]),
    ("Bit rows and the Gram cache", {"head_updates": 1e9, "gram_cache_gain": 0}, "sal", {}, ["anime"]),
    ("Interleaved sums, in `compare`", {"interleaved_sums": 99}, "all", None, ["ML-1M shape", "Gowalla"]),
    ("Interleaved sums, in dense rows", {"interleaved_updates": 1e9}, "all", {}, ["ML-10M shape"]),
    ("Sparse accumulators", {"dense_share": 0}, "sal", {}, ["Last.fm", "Gowalla"]),
    ("Ordering a row once", {"in_order_measures": 99}, WITHOUT_RATINGS, {}, ["anime", "Gowalla"]),
    ("One row for identical objects", {"identical_share": 2}, "sal", {}, ["Last.fm", "Epinions"]),
]


def _run(tuning, name, measures, options):
    with mock.patch.object(bipartite_index, "TUNING", tuning):
        if options is None:
            rows = simcore.compare(matrix_of(name), matrix_of(name)[::2], measures, deals=0, threads=THREADS)
            return [np.array([row["rho"] for row in rows])]
        matrices = simcore.similarity(matrix_of(name), measures.split(","), top_k=100, threads=THREADS, **options)
        return [part for each in matrices.values() for part in (each.indices, each.data)]


def fast_paths():
    rows = []
    for title, off, measures, options, names in PATHS:
        gains = []
        for name in names:
            tunings = bipartite_index.TUNING, replace(bipartite_index.TUNING, **off)
            runs = [partial(_run, tuning, name, measures, options) for tuning in tunings]
            assert all(map(np.array_equal, *(run() for run in runs)))
            on, without = in_turns(*(partial(once, run) for run in runs), at_least_seconds=1)
            gains.append(f"{name} {times(np.median(without / on))}")
        rows.append([title, "thirteen" if measures == WITHOUT_RATINGS else f"`{measures}`", ", ".join(gains)])
    publish("fast-paths", table(["Path", "Measures", "Time without it, over time with it"], rows))
