"""The Numba backend: each function allocates what a kernel needs, and launches it.

The NumPy backend has the same functions, and documents their arguments. Rows of scores take more preparation, which
is in `numba_rows`.
"""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import parse_spec
from simcore.data.csr import Positions, indptr_from_lengths
from simcore.data.network import Network
from simcore.engine.attachment import attachment_moments, attachment_totals
from simcore.engine.bipartite_index import apply_weighting, build_index, split_evenly
from simcore.engine.kernel_tables import make_scoring_tables, make_workspace, workspace_bytes
from simcore.engine.numba_rows import NumbaRows
from simcore.engine.numba_user_scoring import RequestKernel, UserScoring
from simcore.engine.score_spec import PairSummer, RowSplitter, ScoreSpec
from simcore.kernels import forecasts, sampling, significance
from simcore.kernels.jit.launcher import aligned_zeros, launch, make_queue
from simcore.kernels.rows.two_samples import SUMS, compare_rows
from simcore.options.records import Resources
from simcore.runtime.tasks import UPDATES_PER_ROW, split_by_cost
from simcore_fallback.forecasts import Forecaster, NeighborLists
from simcore_fallback.links import Values
from simcore_fallback.significance import (
    Q_BINS,
    ConfigurationModel,
    HistogramScale,
    linked_by_falling_degree,
    order_by_class,
)

# Two samples' rows are summed in batches that the work alone fixes, and those pairwise. So threads change no bit,
# and rounding errors do not pile up.
_MIN_BATCHES = 512
_UPDATES_PER_BATCH = 2_000_000
# Ctrl-C waits for a kernel, so a worker gets this many updates in one call.
_UPDATES_PER_CALL = 5e7
# One sample's workspaces, and the histograms of p-values, get one part in this many of the memory budget.
_WORKSPACE_BUDGET_PARTS = 3
_HISTOGRAM_BUDGET_PARTS = 2
# Few batches, because rows of one degree class share their p-values within a worker.
_P_VALUE_BATCHES_PER_WORKER = 16


def make_rows(network: Network, score_spec: ScoreSpec, resources: Resources, top_only: bool = False) -> NumbaRows:
    """Return what computes the rows of measures that need a shared user."""
    return NumbaRows(network, score_spec, resources, top_only)


def make_pair_summer(samples: tuple[Network, Network], score_spec: ScoreSpec, resources: Resources) -> PairSummer:
    """Return the function that sums over the pairs of two samples. `pa` needs no kernel."""
    threads = resources.thread_count
    is_dense = np.array([score_spec.is_dense(spec) for spec in score_spec.specs], np.bool_)
    kernel_spec = replace(score_spec, specs=tuple(spec for spec in score_spec.specs if not score_spec.is_dense(spec)))
    # The kernel meets each pair once, and scores it twice only if the measure is asymmetric.
    multiplicities = np.array([2 if spec.measure.symmetric else 1 for spec in kernel_spec.specs])
    sample_arguments: list[object] = []
    row_updates = np.zeros(len(samples[0].objects), np.int64)
    for sample in samples:
        weighted = apply_weighting(sample, kernel_spec, threads)
        graph = build_index(weighted, threads, with_links=True, lower_only=True)
        scoring = make_scoring_tables(weighted, graph, kernel_spec, threads, with_counts=True, mirrored=True)
        workers = resources.count_workers(
            resources.budget / _WORKSPACE_BUDGET_PARTS / workspace_bytes(scoring, "float64")
        )
        sample_arguments += [graph, scoring, make_workspace(scoring, workers, "float64")]
        row_updates += graph.row_updates

    def sum_over_pairs(included: NDArray[np.bool_], weights: Values, scales: Values | None) -> tuple[Values, Positions]:
        rows = np.flatnonzero(included & (weights > 0) & (row_updates > 0))
        costs = row_updates[rows] + UPDATES_PER_ROW
        queue = make_queue(rows, costs, max(_MIN_BATCHES, int(costs.sum()) // _UPDATES_PER_BATCH))
        batch_costs = np.diff(indptr_from_lengths(costs)[queue.cuts])
        kernel_scales = np.empty((0, 0)) if scales is None else scales[~is_dense]
        batch_sums = np.zeros((queue.batch_count, len(kernel_spec.specs), SUMS))
        row_sizes = np.zeros(len(rows), np.int64)
        for first, stop in split_by_cost((batch_costs, _UPDATES_PER_CALL * workers)):
            part = queue._replace(cuts=queue.cuts[first:], batch_count=stop - first, cursor=np.zeros(1, np.int64))
            request = part, included, weights, scales is not None, kernel_scales
            launch(compare_rows, workers, *sample_arguments, *request, batch_sums[first:stop], row_sizes)

        sums = np.zeros((len(score_spec.specs), SUMS))
        # NumPy sums pairwise only along a contiguous last axis.
        sums[~is_dense] = np.ascontiguousarray(np.moveaxis(batch_sums, 0, -1)).sum(axis=-1) * multiplicities[:, None]
        for index in np.flatnonzero(is_dense):
            degrees = [sample.object_degrees[included] for sample in samples]
            if scales is None:
                sums[index, :4] = attachment_totals(degrees, score_spec.controls.min_score)
            else:
                sums[index] = attachment_moments(degrees, score_spec.controls.min_score, scales[index])
        sizes = np.zeros(len(included), np.int64)
        sizes[rows] = row_sizes
        return sums, sizes

    return sum_over_pairs


def make_user_scoring(width: int, resources: Resources) -> UserScoring:
    """Return what sums and ranks users' scores."""
    return UserScoring(width, resources)


def get_request_kernel() -> type[RequestKernel]:
    """Return the class that answers single requests."""
    return RequestKernel


def compute_forecasts(lists: NeighborLists, forecaster: Forecaster, resources: Resources) -> Values:
    """Return the rows `confidence`, `expected`, `low` and `high`."""
    workers = resources.thread_count
    result = np.empty((4, len(lists.indices)), lists.scores.dtype)
    blocks = aligned_zeros(workers * forecasts.BLOCK_ROWS * forecasts.BLOCK, np.float32)
    cuts = split_evenly(lists.indptr, workers)
    launch(forecasts.forecast_rows, workers, cuts, lists, forecaster, blocks, result, len(lists.indices))
    return result


def compute_p_values(lists: NeighborLists, model: ConfigurationModel, resources: Resources) -> Values:
    """Return the rows `chance` and `log10_p`."""
    workers = resources.thread_count
    result = np.empty((2, len(lists.indices)), lists.scores.dtype)
    order = order_by_class(model, lists.rows)
    queue = make_queue(order, np.diff(lists.indptr)[order] + 1, _P_VALUE_BATCHES_PER_WORKER * workers)
    memos = np.full(workers * model.class_count * significance.MEMO_FIELDS, -1.0)
    launch(significance.compute_p_values, workers, queue, lists, model, memos, _make_tail_batches(workers), *result)
    return result


def tally_p_values(
    network: Network, model: ConfigurationModel, scale: HistogramScale, resources: Resources, split_rows: RowSplitter
) -> NDArray[np.int64]:
    """Return the histogram of the p-values of all pairs."""
    workers = resources.count_workers(resources.budget / _HISTOGRAM_BUDGET_PARTS / (8 * (scale.bin_count + Q_BINS)))
    counter = make_rows(
        network, ScoreSpec((parse_spec("cn"),)), replace(resources, threads=workers, memory=resources.budget)
    )
    class_at = model.classes[counter.object_at]
    size = workers * model.class_count
    tally = significance.PValueTally(
        model=model,
        scale=scale,
        z=-NormalDist().inv_cdf(scale.level),
        class_at=class_at,
        lowest_class=np.minimum.accumulate(class_at),
        binomials=np.zeros(2 * size),
        floors=np.zeros(size, np.int32),
        slots=np.zeros(2 * significance.SLOTS * size, np.int64),
        used=np.zeros(significance.SLOTS * size + 2 * workers, np.int64),
        batches=_make_tail_batches(workers),
        pending=np.zeros(workers * significance.BATCH, np.int64),
        bins=np.zeros((workers, scale.bin_count + Q_BINS), np.int64),
    )
    rows = linked_by_falling_degree(model)
    for part in split_rows(counter.row_updates[rows], counter.updates_per_second * counter.workers):
        counter.run_kernel(significance.tally_p_values, rows[part], tally)
    return tally.bins.sum(axis=0)


def find_min_overlaps(model: ConfigurationModel, log_level: float, resources: Resources) -> NDArray[np.int32]:
    """Return, for each two degree classes, the smallest overlap whose ln p is at most `log_level`."""
    workers = resources.thread_count
    size = model.class_count
    table = np.empty((size, size), np.int32)
    queue = make_queue(np.arange(size), size - np.arange(size), _P_VALUE_BATCHES_PER_WORKER * workers)
    gaps = np.zeros(workers * 3 * size)
    launch(significance.find_min_overlaps, workers, queue, model, log_level, _make_tail_batches(workers), gaps, table)
    return table


def pair_links(count: int, mirrors: Values, workers: int) -> NDArray[np.int32]:
    """Return each link's partner for a round of swaps."""
    partners = np.empty(count, np.int32)
    launch(sampling.pair_links, workers, _split_range(count, workers), count, len(mirrors), mirrors, partners)
    return partners


def take_offers(objects: Values, partners: Values, workers: int) -> NDArray[np.int32]:
    """Return the object of each link's partner."""
    offers = np.empty_like(objects)
    launch(sampling.take_values, workers, _split_range(len(objects), workers), objects, partners, offers)
    return offers


def find_free_links(network: Network, objects: Values, offers: Values, workers: int) -> NDArray[np.bool_]:
    """Mark the links that can take their offer."""
    indptr = network.user_starts
    width = len(network.objects)
    free = np.empty(len(objects), np.bool_)
    tallies = np.zeros(workers * width, np.uint8)
    launch(sampling.mark_free, workers, split_evenly(indptr, workers), indptr, objects, offers, width, tallies, free)
    return free


def swap_links(objects: Values, offers: Values, partners: Values, free: Values, workers: int) -> None:
    """Replace `objects` by their offers, where both a link and its partner are free."""
    launch(sampling.swap_free, workers, _split_range(len(free), workers), partners, free, offers, objects)


def _make_tail_batches(workers: int) -> Values:
    return aligned_zeros(workers * significance.BATCH_SIZE, np.float64)


def _split_range(count: int, workers: int) -> Positions:
    return np.arange(workers + 1) * count // workers
