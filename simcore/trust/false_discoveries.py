"""Turns a false discovery rate into the least overlap that two objects of given degrees need."""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import select
from simcore.data.csr import Positions
from simcore.data.network import Network
from simcore.engines.backends import uses_numba
from simcore.engines.numpy_backend import reference_for
from simcore.engines.score_spec import LeastOverlaps, ScoreSpec
from simcore.log import progress
from simcore.options.records import Controls, Resources
from simcore.runtime.plan import UPDATES_PER_ROW, cut
from simcore.trust.pair_figures import by_class
from simcore_fallback import discoveries
from simcore_fallback.chance import NEVER, ChanceModel
from simcore_fallback.discoveries import Scale


class Discoveries(NamedTuple):
    pairs: int
    """How many pass, each counted once."""
    level: float
    """The largest p-value that passes; 0 if none does."""


def discoveries_in(network: Network, model: ChanceModel, rate: float, resources: Resources) -> Discoveries:
    """Benjamini and Hochberg's test among all unordered pairs of objects with a link."""
    linked = np.flatnonzero(network.object_degrees)
    tests = len(linked) * (len(linked) - 1) // 2
    most = min(tests, int((network.user_degrees * (network.user_degrees - 1) // 2).sum()))
    if not most:
        return Discoveries(0, 0.0)
    scale = Scale(tests / rate, rate * most / tests, int(discoveries.bins_of(np.array(most + 1.0))) + 1)
    rows = linked[by_class(model, linked)[::-1]]
    tally = _in_kernel if uses_numba(resources) else _in_numpy
    count, needed = discoveries.passing(tally(network, rows, model, scale, resources))
    return Discoveries(count, needed / scale.per_p)


def least_overlaps(model: ChanceModel, level: float, resources: Resources) -> LeastOverlaps:
    """The table has under two entries a link, as distinct degrees d add up to at least d (d - 1) / 2 links."""
    size = model.class_count
    if level == 0:
        return LeastOverlaps(np.zeros_like(model.classes), np.full((1, 1), NEVER, np.int32))
    if not uses_numba(resources):
        return LeastOverlaps(model.classes, discoveries.least_overlaps(model, math.log(level)))
    from simcore.kernels.jit.batches import queue_of
    from simcore.kernels.jit.launcher import aligned_zeros, launch
    from simcore.kernels.trust import least_overlaps as searches
    from simcore.kernels.trust.tails import BATCH_SIZE

    workers, table = resources.thread_count, np.empty((size, size), np.int32)
    queue = queue_of(np.arange(size), size - np.arange(size), 16 * workers)
    scratch = aligned_zeros(workers * BATCH_SIZE, np.float64), np.zeros(workers * 3 * size)
    launch(searches.least_overlaps, workers, queue, model, math.log(level), *scratch, table)
    return LeastOverlaps(model.classes, table)


def _in_steps(work: Positions, per_second: float, add: Callable[[slice], object]) -> None:
    """A second or so at a time, so that Ctrl-C is heard."""
    seconds = (work + UPDATES_PER_ROW) / per_second
    cheaper = "--fdr tests every pair, whatever --rows says. Drop the most active users with --max-user-degree."
    with progress("Testing pairs", seconds.sum(), seconds=seconds.sum(), cheaper=cheaper) as advance:
        for first, stop in cut((seconds, 1)):
            add(slice(first, stop))
            advance(seconds[first:stop].sum())


def _in_numpy(
    network: Network, rows: Positions, model: ChanceModel, scale: Scale, resources: Resources
) -> NDArray[np.int64]:
    engine, bins = reference_for(network, Controls(), resources.budget), np.zeros(scale.bin_count, np.int64)
    _in_steps(
        engine.work[rows], 1e7, lambda part: np.add(bins, discoveries.tallied(engine, rows[part], model, scale), bins)
    )
    return bins


def _in_kernel(
    network: Network, rows: Positions, model: ChanceModel, scale: Scale, resources: Resources
) -> NDArray[np.int64]:
    from simcore.engines.numba_rows import NumbaRows
    from simcore.kernels.jit.launcher import aligned_zeros
    from simcore.kernels.trust.pair_tally import SLOTS, Tally, tally_pairs
    from simcore.kernels.trust.tails import BATCH, BATCH_SIZE

    workers = max(1, min(resources.thread_count, resources.budget // 2 // (8 * scale.bin_count)))
    engine = NumbaRows(network, ScoreSpec(select("cn").specs), replace(resources, threads=workers), False)
    class_at, size = model.classes[engine.object_at], workers * model.class_count
    tally = Tally(
        model,
        scale,
        -NormalDist().inv_cdf(scale.level),
        class_at,
        np.minimum.accumulate(class_at),
        np.zeros(2 * size),
        np.zeros(size, np.int32),
        np.zeros(2 * SLOTS * size, np.int64),
        np.zeros(SLOTS * size + 2 * workers, np.int64),
        aligned_zeros(workers * BATCH_SIZE, np.float64),
        np.zeros(workers * BATCH, np.int64),
        np.zeros((workers, scale.bin_count), np.int64),
    )
    per_second = engine.updates_per_second * workers
    _in_steps(engine.work[rows], per_second, lambda part: engine.run(tally_pairs, rows[part], tally))
    return tally.bins.sum(axis=0)
