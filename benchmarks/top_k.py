"""Top-100 neighbors, from a SciPy matrix to a SciPy matrix."""

from functools import partial

import numpy as np

import simcore
from benchmarks.measuring import (
    ROOT,
    THREADS,
    geometric_mean,
    in_child,
    in_turns,
    megabytes,
    once,
    publish,
    seconds,
    table,
    timed,
    times,
)
from benchmarks.networks import DENSE, SCRATCH, SPARSE, matrix_of
from benchmarks.peers import K, check_same_neighbors, mkl_runs, peer_runs

MEASURES = ("sal", "jac", "cos", "md", "rp3beta")
PEERS = ("similaripy", "implicit", "sparse_dot_topn", "sp_matmul_rs")
WITHOUT_RATINGS = "cn,sal,jac,sor,hpi,hdi,lhn,aa,ra,pa,md,hc,ihc"


def ours(matrix, measure, threads=THREADS):
    """The run to time, with its kernels loaded."""
    options = {"measure": "cos", "weighting": "bm25"} if measure == "bm25" else {"measure": measure}
    run = partial(simcore.similarity, matrix, top_k=K, threads=threads, **options)
    run()
    return run


def against_peers():
    rows, ratios = [], {}
    for measure in MEASURES:
        for name in DENSE + SPARSE:
            own, found = timed(ours(matrix_of(name), measure))
            peers = {}
            for peer, runs in peer_runs(matrix_of(name), measure, THREADS).items():
                peers[peer], theirs = min(map(timed, runs), key=lambda each: each[0])
                check_same_neighbors(found, theirs)
            ratios[measure, name] = min(peers.values()) / own
            cells = [seconds(peers[peer]) if peer in peers else "" for peer in PEERS]
            rows.append([f"`{measure}`", name, seconds(own), *cells, times(ratios[measure, name])])
    header = ["Network", "simcore", *PEERS, "Lead"]
    publish("top-k", table(["Measure", *header], rows))
    publish("top-k-cos", table(header, [cells for measure, *cells in rows if measure == "`cos`"]))
    groups = {"Dense networks": DENSE, "Sparse networks": SPARSE, "All seven": DENSE + SPARSE}
    summary = [
        [f"`{measure}`"]
        + [times(geometric_mean(ratios[measure, name] for name in names)) for names in groups.values()]
        + [times(min(ratios[measure, name] for name in DENSE + SPARSE))]
        for measure in MEASURES
    ]
    publish("top-k-summary", table(["Lead over the fastest peer", *groups, "Smallest"], summary))
    _chart(ratios)


def weights_and_mkl():
    rows = []
    for name in DENSE:
        row = [name]
        libraries = [run for runs in peer_runs(matrix_of(name), "bm25", THREADS).values() for run in runs]
        for measure, runs in (("bm25", libraries), ("cos", mkl_runs(matrix_of(name), THREADS))):
            own, found = timed(ours(matrix_of(name), measure))
            peer, theirs = min(map(timed, runs), key=lambda each: each[0], default=(np.nan, found))
            check_same_neighbors(found, theirs)
            row += [own, peer, peer / own]
        rows.append(row)
    means = [times(geometric_mean(row[column] for row in rows)) for column in (3, 6)]
    rows = [
        [name, *(show(cell) for show, cell in zip([seconds, seconds, times] * 2, cells, strict=True))]
        for name, *cells in rows
    ]
    header = ["Network", "`cos` with BM25", "Fastest library", "Lead", "`cos`", "MKL and NumPy", "Lead"]
    publish("weights-and-mkl", table(header, [*rows, ["Geometric mean", "", "", means[0], "", "", means[1]]]))


def _chart(ratios):
    from simcore.report.plot_style import new_figure, render, series_style, use_plain_ticks, use_style

    names = DENSE + SPARSE
    with use_style():
        figure = new_figure(7, 3.4)
        axes = figure.add_subplot(xscale="log", xlabel="the fastest peer's time over simcore's (top-100, two threads)")
        for number, measure in enumerate(MEASURES):
            places = np.arange(len(names)) + 0.12 * (number - 2)
            axes.plot(
                [ratios[measure, name] for name in names],
                places,
                linestyle="none",
                label=measure,
                **series_style(number),
            )
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_yticks(range(len(names)), names)
        axes.set_xticks([1, 2, 3, 5, 10, 20])
        axes.invert_yaxis()
        axes.grid(axis="x", color="#E4E4E4")
        use_plain_ticks(axes.xaxis)
        figure.legend(loc="outside right upper")
        (ROOT / "docs" / "top-k.png").write_bytes(render(figure, "png"))


def thirteen():
    rows, path = [], SCRATCH / "thirteen.h5"
    for name in DENSE + SPARSE:
        matrix, both = matrix_of(name), ("sal", WITHOUT_RATINGS)
        in_memory = in_turns(*(partial(once, ours(matrix, measures)) for measures in both))
        write = partial(simcore.compute, matrix, path, top_k=K, threads=THREADS, force=True)
        to_file = in_turns(*(partial(once, partial(write, measures)) for measures in both))
        rows.append([name, *np.median(in_memory, 1), *(np.median(many / one) for one, many in (in_memory, to_file))])
    path.unlink()
    means = [times(geometric_mean(row[column] for row in rows)) for column in (3, 4)]
    rows = [[name, seconds(one), seconds(many), *map(times, ratios)] for name, one, many, *ratios in rows]
    publish(
        "thirteen",
        table(
            ["Network", "`sal`", "All 13", "Cost", "Cost, to a file"],
            [*rows, ["Geometric mean", "", "", *means]],
        ),
    )


def _dense_times():
    return [timed(ours(matrix_of(name), "sal"))[0] for name in DENSE]


def portable():
    targets = {
        "this processor": {},
        "`generic` with AVX2 alone": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "+avx,+avx2"},
        "`generic` (SSE2)": {"NUMBA_CPU_NAME": "generic"},
    }
    rows = [[name, *map(seconds, in_child(_dense_times, **variables)[0])] for name, variables in targets.items()]
    publish("portable", table(["Compiled for", *DENSE], rows))


def _one_run(name, library):
    matrix = matrix_of(name)
    (ours(matrix, "sal") if library == "simcore" else peer_runs(matrix, "sal", THREADS)[library][0])()


def memory():
    libraries = ("simcore", "similaripy", "implicit", "sparse_dot_topn")
    rows = [
        [name, *(megabytes(in_child(_one_run, name, each)[1]) for each in libraries)]
        for name in ("anime", "Gowalla", "Epinions")
    ]
    publish("top-k-memory", table(["Peak of the process, `sal`", *libraries], rows))
