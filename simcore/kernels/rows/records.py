"""Adds up several sums in one walk. A rank's sums lie side by side in a record, which is one line of the cache."""

from simcore.kernels.jit import lanes
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.lanes import Lanes, four, store
from simcore.kernels.jit.pointers import Pointer, at
from simcore.kernels.rows.arguments import OTHER, PLAIN_RECORD, RECORD, SUM_FIELDS, Graph, Scoring, Workspace
from simcore.kernels.rows.sums import weight_at
from simcore.kernels.rows.walks import fetch_coming, span

_load = lanes.loader(4)
# So many records stay in the nearest cache while each of their sums is read.
_AT_ONCE = 128


@inner
def _weight(graph: Graph, scoring: Scoring, index: int, place: int) -> float:
    return weight_at(graph, scoring, at(scoring.sums, index * SUM_FIELDS), place) if index >= 0 else 0.0


@inner
def _weights(graph: Graph, scoring: Scoring, indices: Pointer, place: int) -> Lanes:
    a, b = _weight(graph, scoring, indices[0], place), _weight(graph, scoring, indices[1], place)
    return four(a, b, _weight(graph, scoring, indices[2], place), _weight(graph, scoring, indices[3], place))


@inner
def _values(graph: Graph, scoring: Scoring, values: Pointer, lane: int) -> Pointer:
    """A place without a sum reads the values of the one that is always in use."""
    index = scoring.record_sums[lane] if scoring.record_sums[lane] >= 0 else scoring.record_sums[PLAIN_RECORD + 1]
    return at(values, scoring.sums[index * SUM_FIELDS + OTHER] * graph.link_count)


@inner
def add_records(
    graph: Graph,
    scoring: Scoring,
    work: Workspace,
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
        fetch_coming(graph, place, ranks, stops)
        plain, (first, stop) = _weights(graph, scoring, scoring.record_sums, place), span(graph, stops, place)
        if not valued:
            for link in range(first, stop):
                rank = ranks[link]
                record = at(records, rank * PLAIN_RECORD)
                store(record, 0, _load(record, 0) + plain)
                if count:
                    counts[rank] += 1
            continue
        fetch_coming(graph, place, xs, stops)
        fetch_coming(graph, place, ys, stops)
        weights = _weights(graph, scoring, at(scoring.record_sums, PLAIN_RECORD), place)
        for link in range(first, stop):
            rank, y = ranks[link], ys[link]
            record, terms = at(records, rank * RECORD), weights * four(xs[link], y, zs[link], y * y)
            store(record, 0, _load(record, 0) + plain)
            store(record, PLAIN_RECORD, _load(record, PLAIN_RECORD) + terms)
            if count:
                counts[rank] += 1


@inner
def clear_record(scoring: Scoring, work: Workspace, rank: int) -> None:
    for first in range(0, scoring.record_size, PLAIN_RECORD):
        store(work.records, rank * scoring.record_size + first, four(0.0, 0.0, 0.0, 0.0))


@inner
def take_records(scoring: Scoring, work: Workspace, ranks: Pointer, size: int, keep: bool) -> None:
    """Moves these ranks' sums to `listed_sums` or, with `keep`, copies them."""
    for first in range(0, size, _AT_ONCE):
        stop = min(first + _AT_ONCE, size)
        for lane in range(scoring.record_size):
            if scoring.record_sums[lane] >= 0:
                listed = at(work.listed_sums, scoring.record_sums[lane] * scoring.stride)
                for i in range(first, stop):
                    listed[i] = work.records[ranks[i] * scoring.record_size + lane]
        for i in range(first, first if keep else stop):
            clear_record(scoring, work, ranks[i])


@inner
def unpack_records(scoring: Scoring, work: Workspace, start: int, end: int) -> None:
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
