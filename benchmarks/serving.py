"""One request on a loaded result, beside NumPy on the same matrix; and reading a large result."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import simcore
from benchmarks.measuring import THREADS, megabytes, publish, seconds, table, timed, times
from benchmarks.networks import SCRATCH, matrix_of

HISTORY, LENGTH, REQUESTS, ROUNDS = 20, 10, 1000, 5
Request = Callable[[list[str]], list]


def numpy_versions(result: simcore.Result, mask: np.ndarray) -> list[Request]:
    """One adds into a row as wide as the catalogue, one sorts the entries. Which is faster depends on the width."""
    matrix, ids = result.matrix(), list(result.objects)
    place = {text: at for at, text in enumerate(ids)}
    starts, columns, values = matrix.indptr.tolist(), matrix.indices.astype(np.intp), matrix.data.astype(np.float64)

    def entries(history: list[str]) -> tuple[list[int], np.ndarray, np.ndarray]:
        had = [place[text] for text in history]
        spans = [slice(starts[at], starts[at + 1]) for at in had]
        return had, np.concatenate([columns[span] for span in spans]), np.concatenate([values[span] for span in spans])

    def best(objects: np.ndarray, scores: np.ndarray) -> list:
        top = np.argpartition(scores, -LENGTH)[-LENGTH:] if len(scores) > LENGTH else np.arange(len(scores))
        top = top[np.argsort(-scores[top])]
        return [
            {"object": ids[at], "score": s} for at, s in zip(objects[top].tolist(), scores[top].tolist(), strict=True)
        ]

    def wide(history: list[str]) -> list:
        had, met, terms = entries(history)
        sums = np.bincount(met, terms, len(ids))
        sums[had] = 0
        objects = np.flatnonzero((sums > 0) & mask)
        return best(objects, sums[objects])

    def sorting(history: list[str]) -> list:
        had, met, terms = entries(history)
        objects, slots = np.unique(np.concatenate([met, had]), return_inverse=True)
        sums = np.bincount(slots[: len(met)], terms, len(objects))
        sums[slots[len(met) :]] = 0
        kept = (sums > 0) & mask[objects]
        return best(objects[kept], sums[kept])

    return [wide, sorting]


def latencies(request: Request, histories: list[list[str]]) -> list[float]:
    taken = []
    for history in histories:
        started = time.perf_counter()
        request(history)
        taken.append(time.perf_counter() - started)
    return taken


def requests(names: tuple[str, ...] = ("ML-1M shape", "Gowalla", "Amazon shape"), top_ks: tuple = (100, 1000)) -> None:
    rows = []
    for name, top_k in ((name, top_k) for name in names for top_k in top_ks):
        links, random = matrix_of(name), np.random.default_rng(0)
        result = simcore.compute(links, measures="md", top_k=top_k, threads=THREADS)
        mask = random.random(links.shape[1]) < 0.8
        users = random.choice(np.flatnonzero(np.diff(links.indptr) >= HISTORY), REQUESTS)
        histories = [[str(at) for at in random.choice(links[user].indices, HISTORY, replace=False)] for user in users]
        versions = [partial(result.recommend, length=LENGTH, only=mask), *numpy_versions(result, mask)]
        for history in histories[:200]:
            ours, *theirs = ([row["score"] for row in version(history)] for version in versions)
            assert all(np.allclose(ours, each, rtol=1e-9) for each in theirs)
        for threads in (1, 4):
            taken: list[list[float]] = [[] for _ in versions]
            walls = np.zeros(len(versions))
            with ThreadPoolExecutor(threads) as pool:
                for at, version in list(enumerate(versions)) * ROUNDS:  # in turns
                    started = time.perf_counter()
                    for part in list(
                        pool.map(partial(latencies, version), [histories[i::threads] for i in range(threads)])
                    ):
                        taken[at] += part
                    walls[at] += time.perf_counter() - started
            (median, *medians), (worst, *worsts) = 1e6 * np.percentile(taken, [50, 99], axis=1)
            peer = int(np.argmin(walls[1:]))
            cells = [f"{each:,.0f} µs" for each in (median, worst, medians[peer], worsts[peer])]
            rate = f"{REQUESTS * ROUNDS / walls[0]:,.0f}"
            rows.append([name, top_k, threads, *cells, rate, times(walls[1 + peer] / walls[0])])
    header = ["Network", "Top-k", "Threads", "Median", "99th percentile", "NumPy's median", "NumPy's 99th"]
    header += ["Requests a second", "Lead"]
    publish("serving-threads", table(header, rows))
    publish("serving", table(header[:2] + header[3:], [row[:2] + row[3:] for row in rows if row[2] == 1]))


def result_files(name: str = "Gowalla") -> None:
    """From Python, with the file in the system's cache."""
    rows, file = [], SCRATCH / "result.h5"
    logging.getLogger("simcore").setLevel(logging.ERROR)
    for title, options in (("top-100", {"top_k": 100}), ("all pairs", {})):
        simcore.compute(matrix_of(name), file, "sal", force=True, threads=THREADS, **options)
        export = partial(simcore.export, file, force=True, threads=THREADS)
        jobs = [
            partial(simcore.info, file),
            partial(simcore.neighbors, file, "7"),
            lambda: simcore.open(file).load(),
            partial(export, SCRATCH / "pairs.parquet"),
            partial(export, SCRATCH / "pairs.csv", top_k=10),
        ]
        rows.append([f"{name}, {title}", megabytes(file.stat().st_size), *(seconds(timed(job)[0]) for job in jobs)])
    for path in (file, *SCRATCH.glob("pairs.*")):
        path.unlink()
    publish("result-files", table(["Result", "Size", "info", "neighbors", "load", "To Parquet", "Top 10 to CSV"], rows))
