"""Interruptions, the cost of saving work, and a cluster."""

import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import simcore
from benchmarks.faults import fill_disk, kill_runs
from benchmarks.measuring import THREADS, publish, seconds, table, timed, times
from benchmarks.networks import SCRATCH, matrix_of, path_of
from simcore.runtime import runner
from tests.runtime.local_cluster import LocalCluster
from tests.store.files import stored_values


def faults():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        jobs = {
            "compute": (
                70,
                [
                    "Gowalla",
                    folder / "out.h5",
                    "--top-k=3",
                    "--measures=jac,md,npmi",
                    "--memory=8MB",
                    "--force",
                ],
            ),
            "stability": (
                20,
                ["FilmTrust", folder / "study", "--measures=cn,pc,hc", "--repeats=10", "--force"],
            ),
            "advise": (10, ["FilmTrust", "--measures=sal,hc,cn"]),
        }
        for command, (kills, (name, *words)) in jobs.items():
            tally = kill_runs(
                [command, path_of(name), *words],
                folder / ("out.h5" if command == "compute" else "study"),
                kills,
            )
            resumed = f"{tally['finished from saved work']} of {tally['finished']}"
            rows.append(
                [
                    f"`{command}`, stopped by a signal",
                    tally["stopped"],
                    resumed,
                    seconds(tally["slowest answer, ms"] / 1000),
                    tally["wrong or lost"],
                ]
            )
        tally = fill_disk(path_of("Last.fm"), folder, 20)
        rows.append(
            [
                "`compute`, disk filled",
                f"20, {tally['one clear error']} with one clear error",
                "",
                "",
                tally["wrong or lost"],
            ]
        )
    publish(
        "faults",
        table(["Fault", "Runs", "Reruns that used saved work", "Slowest exit", "Wrong or lost"], rows),
    )


def cluster():
    path = SCRATCH / "cluster.h5"
    options = {"measures": "all,npmi,llr,rp3beta,adjusted-cosine", "top_k": 100, "force": True}
    warm, run = (
        partial(simcore.compute, each, path, **options) for each in (matrix_of("anime"), matrix_of("10M links"))
    )
    warm()
    spent, offer = [], runner.Checkpoints.save_if_worthwhile

    def watched(*arguments):
        started = time.perf_counter()
        offer(*arguments)
        spent.append(time.perf_counter() - started)

    with mock.patch.object(runner.Checkpoints, "save_if_worthwhile", watched):
        local = timed(partial(run, threads=THREADS))[0]
    expected, size = stored_values(path), path.stat().st_size
    with tempfile.TemporaryDirectory() as folder, LocalCluster(Path(folder)) as started:
        started.keep_workers(2)
        warm(scheduler=started.address)
        remote = timed(partial(run, scheduler=started.address))[0]
    assert stored_values(path) == expected
    path.unlink()
    header = ["Local, two threads", "Two one-thread workers", "Cost", "File", "Local time spent saving work"]
    publish(
        "cluster",
        table(
            header,
            [
                [
                    seconds(local),
                    seconds(remote),
                    times(remote / local),
                    f"{size / 1e6:.0f} MB",
                    f"{sum(spent) / local:.1%}",
                ]
            ],
        ),
    )
