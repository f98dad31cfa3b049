"""Adds up several sums in one walk. A rank's sums lie side by side in a record, which is one line of the cache."""

from simcore.kernels.jit import simd
from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer, at
from simcore.kernels.jit.simd import Lanes, store, vector_of_four
from simcore.kernels.rows.arguments import (
    OTHER,
    PLAIN_RECORD,
    RECORD,
    SUM_FIELDS,
    BipartiteIndex,
    RowWorkspace,
    ScoringTables,
)
from simcore.kernels.rows.walks import link_range, prefetch_next_user, weight_at

_load = simd.make_loader(4)
# So many records stay in the nearest cache while each of their sums is read.
_AT_ONCE = 128


@device_function
def _weight(graph: BipartiteIndex, scoring: ScoringTables, index: int, place: int) -> float:
    return weight_at(graph, scoring, at(scoring.sums, index * SUM_FIELDS), place) if index >= 0 else 0.0


@device_function
def _weights(graph: BipartiteIndex, scoring: ScoringTables, indices: Pointer, place: int) -> Lanes:
    a, b = _weight(graph, scoring, indices[0], place), _weight(graph, scoring, indices[1], place)
    return vector_of_four(a, b, _weight(graph, scoring, indices[2], place), _weight(graph, scoring, indices[3], place))


@device_function
def _values(graph: BipartiteIndex, scoring: ScoringTables, values: Pointer, lane: int) -> Pointer:
    """A place without a sum reads the values of the one that is always in use."""
    index = scoring.record_sums[lane] if scoring.record_sums[lane] >= 0 else scoring.record_sums[PLAIN_RECORD + 1]
    return at(values, scoring.sums[index * SUM_FIELDS + OTHER] * graph.link_count)


@device_function
def add_interleaved(
    graph: BipartiteIndex,
    scoring: ScoringTables,
    work: RowWorkspace,
    row: int,
    ranks: Pointer,
    stops: Pointer,
    values: Pointer,
    count: bool,
) -> None:
    """With `count`, the same walk counts the shared users."""
    records, counts, valued = work.records, work.counts, scoring.record_size == RECORD
    xs = ys = zs = values
    if valued:
        xs, ys, zs = (
            _values(graph, scoring, values, 4),
            _values(graph, scoring, values, 5),
            _values(graph, scoring, values, 6),
        )
    for place in range(graph.object_starts[row], graph.object_starts[row + 1]):
        prefetch_next_user(graph, place, ranks, stops)
        plain, (first, stop) = _weights(graph, scoring, scoring.record_sums, place), link_range(graph, stops, place)
        if not valued:
            for link in range(first, stop):
                rank = ranks[link]
                record = at(records, rank * PLAIN_RECORD)
                store(record, 0, _load(record, 0) + plain)
                if count:
                    counts[rank] += 1
            continue
        prefetch_next_user(graph, place, xs, stops)
        prefetch_next_user(graph, place, ys, stops)
        weights = _weights(graph, scoring, at(scoring.record_sums, PLAIN_RECORD), place)
        for link in range(first, stop):
            rank, y = ranks[link], ys[link]
            record, terms = at(records, rank * RECORD), weights * vector_of_four(xs[link], y, zs[link], y * y)
            store(record, 0, _load(record, 0) + plain)
            store(record, PLAIN_RECORD, _load(record, PLAIN_RECORD) + terms)
            if count:
                counts[rank] += 1


@device_function
def clear_interleaved(scoring: ScoringTables, work: RowWorkspace, rank: int) -> None:
    for first in range(0, scoring.record_size, PLAIN_RECORD):
        store(work.records, rank * scoring.record_size + first, vector_of_four(0.0, 0.0, 0.0, 0.0))


@device_function
def take_interleaved(scoring: ScoringTables, work: RowWorkspace, ranks: Pointer, size: int, keep: bool) -> None:
    """Moves these ranks' sums to `listed_sums` or, with `keep`, copies them."""
    for first in range(0, size, _AT_ONCE):
        stop = min(first + _AT_ONCE, size)
        for lane in range(scoring.record_size):
            if scoring.record_sums[lane] >= 0:
                listed = at(work.listed_sums, scoring.record_sums[lane] * scoring.stride)
                for i in range(first, stop):
                    listed[i] = work.records[ranks[i] * scoring.record_size + lane]
        for i in range(first, first if keep else stop):
            clear_interleaved(scoring, work, ranks[i])


@device_function
def unpack_interleaved(scoring: ScoringTables, work: RowWorkspace, start: int, end: int) -> None:
    """Moves the sums of these ranks to `sums`."""
    for first in range(start, end, _AT_ONCE):
        stop = min(first + _AT_ONCE, end)
        for lane in range(scoring.record_size):
            if scoring.record_sums[lane] >= 0:
                sums = at(work.sums, scoring.record_sums[lane] * scoring.stride)
                for rank in range(first, stop):
                    sums[rank] = work.records[rank * scoring.record_size + lane]
        for i in range(first * scoring.record_size, stop * scoring.record_size):
            work.records[i] = 0.0
