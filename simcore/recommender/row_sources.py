"""Where the rows of a similarity matrix come from."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, indptr_from_lengths
from simcore.data.network import Network
from simcore.engine.ease import Ease
from simcore.engine.ease_solution import check_ease_memory
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import Engine
from simcore.options.records import Resources
from simcore.recommender import serving
from simcore.runtime.tasks import split_by_cost

Strips = Iterator[tuple[Positions, Csr]]
# Larger strips gain nothing, and their arrays would be fresh pages from the system each time.
_MOST_STRIP_ENTRIES = 3e6


class RowSource(Protocol):
    @property
    def max_row_lengths(self) -> Positions:
        """A bound on the length of each row."""

    def strips(self, objects: Positions) -> Strips:
        """These rows, which are ascending, in strips that fit the budget."""


def in_strips(objects: Positions, lengths: Positions, entries: float = _MOST_STRIP_ENTRIES) -> list[Positions]:
    """Runs of these objects, whose rows hold at most this many entries."""
    return [objects[first:stop] for first, stop in split_by_cost((lengths, min(entries, _MOST_STRIP_ENTRIES)))]


class MeasureRows:
    """The one measure of a score spec, computed on demand."""

    def __init__(self, network: Network, score_spec: ScoreSpec, resources: Resources, top_k: int | None = None) -> None:
        self.engine = Engine(network, score_spec, resources, top_only=top_k is not None)
        self._top_k, self._resources, count = top_k, resources, len(network.objects)
        most = np.full(count, count) if score_spec.is_dense(score_spec.specs[0]) else self.engine.max_row_lengths
        self.max_row_lengths = np.minimum(most, min(top_k or count, count))

    def rows(self, objects: Positions) -> Csr:
        return self.engine.top_rows(objects, self._top_k)[self.engine.score_spec.keys[0]]

    def strips(self, objects: Positions) -> Strips:
        sizes = self.max_row_lengths[objects], min(self._resources.budget / 48, _MOST_STRIP_ENTRIES)
        for first, stop in split_by_cost(sizes, (self.engine.estimate_seconds(objects), self._resources.thread_count)):
            yield objects[first:stop], self.rows(objects[first:stop])


class SolvedRows:
    """`ease`, which is dense among the objects that it covers, and can give columns as cheaply as rows."""

    def __init__(self, network: Network, score_spec: ScoreSpec, resources: Resources, power: float) -> None:
        self._by_source, self._by_target = (
            Ease(network, score_spec.specs[0], replace(score_spec, transposed=turned), resources, Engine)
            for turned in (False, True)
        )
        solution, self._power, self._entries = self._by_source.solution, power, resources.budget / 48
        check_ease_memory([solution], resources)
        self.covered, self.held_bytes = solution.objects, solution.held_bytes
        self.max_row_lengths = solution.covered * len(self.covered)

    def strips(self, objects: Positions) -> Strips:
        for some in in_strips(objects, self.max_row_lengths[objects], self._entries):
            block = self._by_source.sparse(some, None)
            yield some, block._replace(data=serving.signed_power(block.data, self._power))

    def fill_tiles(self, tiles: NDArray[Any], sources: Positions, targets: Positions) -> None:
        places, width = self.covered.searchsorted(sources), tiles.shape[2]

        def fill(part: slice) -> None:
            scores = serving.signed_power(self._by_target.scores(targets[part]).take(places, axis=1), self._power)
            for column in range(0, len(scores), width):  # a part is a whole number of tiles
                some = scores[column : column + width]
                tiles[(part.start + column) // width, : len(places), : len(some)] = some.T

        self._by_target.in_parts(len(targets), fill)


class MatrixRows:
    """A matrix that is already in memory: SciPy's CSR, or our own."""

    def __init__(self, matrix: Any) -> None:
        parts = (matrix.indptr, matrix.indices, matrix.data) if isinstance(matrix, Csr) else None
        starts, columns, values = parts or (matrix.indptr, matrix.indices, matrix.data)
        self.matrix = Csr(np.asarray(starts, np.int64), np.asarray(columns, np.int32), np.asarray(values, float))
        self.max_row_lengths = np.diff(self.matrix.indptr)

    def strips(self, objects: Positions) -> Strips:
        for some in in_strips(objects, self.max_row_lengths[objects]):
            starts = indptr_from_lengths(self.max_row_lengths[some])
            places: Any = slice(self.matrix.indptr[some[0]], self.matrix.indptr[some[-1] + 1])
            if places.stop - places.start > starts[-1]:
                places = np.repeat(self.matrix.indptr[some] - starts[:-1], self.max_row_lengths[some]) + np.arange(
                    starts[-1]
                )
            yield some, Csr(starts, self.matrix.indices[places], self.matrix.data[places])


class _RaisedRows:
    def __init__(self, source: RowSource, power: float) -> None:
        self._source, self._power, self.max_row_lengths = source, power, source.max_row_lengths

    def strips(self, objects: Positions) -> Strips:
        for rows, block in self._source.strips(objects):
            yield rows, block._replace(data=serving.signed_power(block.data, self._power))


def with_power(source: RowSource, power: float) -> RowSource:
    """Each value's size to this power, with its sign."""
    return source if power == 1 else _RaisedRows(source, power)


class UncutMeasure:
    """A measure whose rows are not cut, so that its columns can be computed apart from the others."""

    def __init__(self, network: Network, score_spec: ScoreSpec, resources: Resources, power: float) -> None:
        self._network, self._score_spec, self._resources, self._power = network, score_spec, resources, power

    def _rows(self, score_spec: ScoreSpec) -> RowSource:
        return with_power(MeasureRows(self._network, score_spec, self._resources), self._power)

    @cached_property
    def columns(self) -> RowSource:
        """Row b holds s(a,b)."""
        return self._rows(replace(self._score_spec, transposed=True))

    def between(self, first: int, stop: int) -> RowSource:
        """The rows, with only these columns."""
        places = np.arange(len(self._network.objects))
        return self._rows(replace(self._score_spec, candidates=(places >= first) & (places < stop)))
