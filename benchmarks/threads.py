"""What a second thread gains, beside what the machine allows."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from unittest import mock

import numpy as np
import scipy.sparse

import simcore
from benchmarks.measuring import in_turns, once, publish, seconds, table, times
from benchmarks.networks import SCRATCH, matrix_of
from benchmarks.top_k import ours

NETWORKS = ("ML-10M shape", "10M links", "Gowalla", "Epinions", "Amazon shape", "20 hubs")


def _with_hubs():
    """Twenty neighboring objects that every user has hold nine tenths of the work."""
    users, rng = 400_000, np.random.default_rng(0)
    objects = np.column_stack([np.tile(np.arange(20), (users, 1)), rng.integers(20, 50_000, (users, 2))])
    return scipy.sparse.csr_matrix((np.ones(objects.size), objects.ravel(), np.arange(users + 1) * 22)).tocoo().tocsr()


@cache
def _run(name, measure, threads):
    return ours(_with_hubs() if name == "20 hubs" else matrix_of(name), measure, threads)


def _alone(name, measure):
    return once(_run(name, measure, 1))


def _side_by_side(pool, name, measure):
    """What two threads would take if they shared nothing, and each ran as fast as one of two processes."""
    return 1 / sum(1 / spent for spent in pool.map(_alone, [name] * 2, [measure] * 2))


def _serial_share(run):
    """Of a one-thread run, the share of the CPU time that is outside the kernels that take any number of workers."""
    from simcore.kernels.jit.launcher import PreparedKernel
    from simcore.kernels.rows.similarity import close_gaps

    def watched(call, *arguments, run=PreparedKernel.run):
        started = time.thread_time()
        run(call, *arguments)
        shared.append(0 if call.kernel is close_gaps else time.thread_time() - started)

    shared = []
    with mock.patch.object(PreparedKernel, "run", watched):
        started = time.process_time()
        run()
    return 1 - sum(shared) / (time.process_time() - started)


def threads():
    rows = []
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for name in NETWORKS:
            for measure in ("sal", "md"):
                runs = [_run(name, measure, count) for count in (1, 2)]
                assert (runs[0]() != runs[1]()).nnz == 0
                control = partial(_side_by_side, pool, name, measure)
                control()
                one, two, apart = in_turns(*(partial(once, run) for run in runs), control, at_least_seconds=3)
                gains = [times(np.median(one / other)) for other in (two, apart)]
                share = np.median([_serial_share(runs[0]) for _ in range(3)])
                rows.append([name, f"`{measure}`", *map(seconds, np.median([one, two], 1)), *gains, f"{share:.1%}"])
    header = ["Network", "Measure", "One thread", "Two", "Gain", "Two processes", "Serial share"]
    publish("threads", table(header, rows))


def serial_shares():
    """Amdahl's law turns each share into the gain that 16 cores could give at best."""
    rows = []
    for name in ("ML-1M shape", "Gowalla", "ML-10M shape", "10M links"):
        rows.append([name])
        for trust in (False, True):
            options = {"top_k": 100, "trust": trust, "threads": 1, "force": True}
            run = partial(simcore.compute, matrix_of(name), SCRATCH / "serial.h5", "sal", **options)
            share = np.median([_serial_share(run) for _ in range(3)])
            rows[-1] += [f"{share:.0%}", times(1 / (share + (1 - share) / 16))]
    publish("serial-shares", table(["Network", "Plain", "On 16 cores", "`--trust`", "On 16 cores"], rows))
