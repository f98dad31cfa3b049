"""Whole matrices, whole processes, and reading."""

import os
import tempfile
from functools import partial

import h5py
import numpy as np
import scipy.sparse

import simcore
from benchmarks import scripts
from benchmarks.measuring import (
    THREADS,
    in_child,
    in_turns,
    megabytes,
    once,
    publish,
    python,
    seconds,
    table,
    timed,
    times,
)
from benchmarks.networks import SCRATCH, matrix_of
from benchmarks.peers import check_same_neighbors

OURS, THEIRS = SCRATCH / "ours.h5", SCRATCH / "theirs.h5"


def _bare_write(size):
    block = np.random.default_rng(0).bytes(1 << 24)
    with OURS.open("wb") as file:
        for _ in range(size // len(block)):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())


def full():
    rows = []
    for name in ("anime", "Gowalla"):
        matrix = matrix_of(name)
        simcore.compute(matrix[:200], OURS, force=True)
        OURS.unlink()
        own = once(partial(simcore.compute, matrix, OURS, threads=THREADS))
        script = once(partial(scripts.fifteen_to_file, matrix, THEIRS))
        with simcore.open(OURS) as result, h5py.File(THEIRS) as file:
            for key, group in file["obsp"].items():
                starts = group["indptr"][:201]
                theirs = scipy.sparse.csr_array(
                    (group["data"][: starts[-1]], group["indices"][: starts[-1]], starts),
                    (200, matrix.shape[1]),
                )
                np.testing.assert_allclose(
                    result.block(range(200), measure=key), theirs.toarray(), rtol=1e-5, atol=1e-6
                )
        size = OURS.stat().st_size
        for path in (OURS, THEIRS):
            path.unlink()
        disk = once(partial(_bare_write, size))
        OURS.unlink()
        rows.append(
            [
                name,
                megabytes(size),
                seconds(own),
                seconds(script),
                times(script / own),
                f"{size / own / 1e6:.0f} MB/s",
                f"{size / disk / 1e6:.0f} MB/s",
            ]
        )
    publish(
        "full",
        table(["Network", "File", "simcore", "Script", "Lead", "simcore writes", "A bare write"], rows),
    )


def _with_blas(name):
    from threadpoolctl import threadpool_limits

    links = (matrix_of(name) > 0).astype(np.float32).toarray()
    with threadpool_limits(THREADS):
        spent, counts = timed(lambda: links.T @ links)
    return spent, float(counts.sum(dtype=float) - counts.trace(dtype=float))


def full_in_memory():
    rows = []
    for name in ("anime", "ML-1M shape", "Last.fm", "Gowalla"):
        links = (matrix_of(name) > 0).astype(np.float32)
        simcore.similarity(links[:200], "cn")
        own, found = timed(partial(simcore.similarity, links, "cn", threads=THREADS))
        sparse, theirs = timed(partial(links.T.tocsr().dot, links))
        theirs.setdiag(0)
        assert (found != theirs).nnz == 0
        # OpenBLAS can crash on a large product, so it runs in a child, and only where dense arrays make sense.
        blas, total = in_child(_with_blas, name)[0] if name in ("anime", "ML-1M shape") else (None, None)
        assert total in (None, found.data.sum(dtype=float))
        rows.append(
            [
                name,
                seconds(own),
                seconds(sparse),
                seconds(blas) if blas else "",
                times(min(sparse, blas or sparse) / own),
            ]
        )
    publish("full-in-memory", table(["Network", "simcore", "SciPy (one thread)", "Dense BLAS", "Lead"], rows))


def csv_of(name):
    import pyarrow.csv

    path = SCRATCH / f"{name}.csv"
    if not path.exists():
        links = matrix_of(name).tocoo()
        options = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(
            pyarrow.table({"user": links.row, "item": links.col, "rating": links.data}), path, options
        )
    return path


def process():
    rows = []
    for name in ("ML-10M shape", "10M links"):
        words = [
            "-m",
            "simcore",
            "compute",
            csv_of(name),
            OURS,
            "--measures=sal",
            "--top-k=100",
            f"--threads={THREADS}",
            "--force",
        ]
        python(*words)
        runs = partial(python, *words), partial(in_child, scripts.csv_to_top_k, csv_of(name), THEIRS, THREADS)
        own, script = in_turns(*(partial(once, run) for run in runs))
        with simcore.open(OURS) as result, h5py.File(THEIRS) as file:
            found = result.matrix()
            check_same_neighbors(
                found,
                scipy.sparse.csr_array((file["data"][:], file["indices"][:], file["indptr"][:]), found.shape),
            )
        rows.append([name, seconds(np.median(own)), seconds(np.median(script)), times(np.median(script / own))])
    publish("process", table(["Network", "simcore", "pandas + similaripy + h5py", "Lead"], rows))


def _bare_read(path):
    import pyarrow.csv

    def read():
        kinds = pyarrow.csv.ConvertOptions(column_types={"user": pyarrow.string(), "item": pyarrow.string()})
        links = pyarrow.csv.read_csv(path, convert_options=kinds)
        return [len(links[name].combine_chunks().dictionary_encode().dictionary) for name in ("user", "item")]

    return timed(read)


def _our_read(path):
    spent, network = timed(partial(simcore.read, path))
    return spent, [len(network.users), len(network.objects)]


def _seconds_in_child(read, path):
    return in_child(read, path)[0][0]


def reading():
    import pyarrow.compute
    import pyarrow.csv

    links = pyarrow.csv.read_csv(csv_of("10M links"))
    order = np.random.default_rng(0).permutation(len(links))
    columns = {
        name: pyarrow.compute.binary_join_element_wise(name[0], links[name].cast("string"), "")
        for name in ("user", "item")
    }
    pyarrow.csv.write_csv(pyarrow.table(columns | {"rating": links["rating"]}).take(order), SCRATCH / "text.csv")
    rows = []
    for ids, path in (("numbers, sorted", csv_of("10M links")), ("text, shuffled", SCRATCH / "text.csv")):
        (_, counts), peak = in_child(_our_read, path)
        assert counts == in_child(_bare_read, path)[0][1]
        own, bare = in_turns(*(partial(_seconds_in_child, read, path) for read in (_our_read, _bare_read)))
        rows.append([ids, *map(seconds, np.median([own, bare], 1)), times(np.median(own / bare)), megabytes(peak)])
    publish("reading", table(["Ids", "`simcore.read`", "pyarrow and id encoding", "Cost", "Peak memory"], rows))


def start_up():
    words = ["-m", "simcore", "compute", "data/imports.csv", OURS, "--force"]
    with tempfile.TemporaryDirectory() as cache:
        runs = {
            "first run: compiles, then computes all fifteen": partial(python, *words, NUMBA_CACHE_DIR=cache),
            "later runs": partial(python, *words, NUMBA_CACHE_DIR=cache),
            "`neighbors`": partial(python, "-m", "simcore", "neighbors", OURS, "socket"),
            "`--help`": partial(python, "-m", "simcore", "--help"),
        }
        spent = {name: [once(run) for _ in range(1 if "first" in name else 7)] for name, run in runs.items()}
    rows = [[name, seconds(np.median(each)), seconds(max(each))] for name, each in spent.items()]
    publish("start-up", table(["The sample, as a whole process", "Median", "Slowest"], rows))
