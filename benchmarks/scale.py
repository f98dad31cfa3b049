"""Peak memory against the budget, and the largest networks."""

import time

import numpy as np
import scipy.sparse

import simcore
from benchmarks.measuring import THREADS, in_child, megabytes, publish, seconds, table
from benchmarks.networks import SCRATCH, saved
from simcore.options.checks import parse_size

OUTPUT = SCRATCH / "scale.h5"


def allowance(matrix, measures, memory):
    """The bound of docs/performance.md."""
    per_link, per_object = (112, 400) if measures == "all" else (24, 200)
    return (
        350e6
        + parse_size(memory, "memory")
        + per_link * matrix.nnz
        + 48 * matrix.shape[0]
        + per_object * matrix.shape[1]
    )


def _matrix(name):
    if not name.startswith("One "):
        return scipy.sparse.load_npz(saved(name))
    rng, shape = np.random.default_rng(0), (1_000_000, 100_000)
    users, objects = (rng.integers(0, count, 2_000_000) for count in shape)
    hub = (
        (np.zeros(shape[1], int), np.arange(shape[1]))
        if "One user" in name
        else (np.arange(shape[0]), np.zeros(shape[0], int))
    )
    users, objects = np.append(users, hub[0]), np.append(objects, hub[1])
    return scipy.sparse.csr_matrix((rng.integers(1, 6, len(users)).astype(np.float32), (users, objects)), shape)


def _job(name, measures, top_k, memory):
    matrix = _matrix(name)
    simcore.compute(np.ones((3, 3)), OUTPUT, measures, top_k=top_k, force=True)
    started = time.perf_counter()
    simcore.compute(matrix, OUTPUT, measures, top_k=top_k, memory=memory, threads=THREADS, force=True)
    return time.perf_counter() - started, allowance(matrix, measures, memory)


def _verified(name):
    return simcore.verify(OUTPUT, _matrix(name), sample=3).ok


def _rows(cases):
    for name, measures, top_k, memory in cases:
        if not name.startswith("One "):
            saved(name)
        in_child(_job, "Last.fm", measures, top_k, memory)  # compiling takes memory too
        (spent, allowed), peak = in_child(_job, name, measures, top_k, memory)
        size = OUTPUT.stat().st_size
        assert in_child(_verified, name)[0]
        OUTPUT.unlink()
        job = f"`{measures}`, " + (f"top-{top_k}" if top_k else "full")
        yield [name, job, memory, seconds(spent), megabytes(size), megabytes(peak), megabytes(allowed)]


_HEADER = ["Network", "Job", "`--memory`", "Time", "File", "Peak", "Bound"]


def budget():
    cases = [
        ("Epinions", "cn", None, "256MB"),
        ("Amazon shape", "all", 100, "256MB"),
        ("One user with 100,000 objects", "sal,md", 100, "256MB"),
        ("One object with a million users", "all", 100, "256MB"),
    ]
    publish("budget", table(_HEADER, _rows(cases)))


def largest():
    publish("largest", table(_HEADER, _rows([(name, "sal", 100, "1GB") for name in ("10M links", "100M links")])))
