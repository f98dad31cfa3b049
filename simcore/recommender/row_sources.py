"""Where a recommender's similarities come from: computed on demand, solved by EASE, or already in memory.

Each source gives strips of one matrix, with every value raised to the model's power. A stored result and the top-n
filters are two further sources.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, take_rows
from simcore.data.network import Network
from simcore.engine.ease import Ease
from simcore.engine.ease_solution import check_ease_memory
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import Engine
from simcore.options.records import Resources
from simcore.recommender.serving import signed_power
from simcore.runtime.tasks import split_by_cost

Strips = Iterator[tuple[Positions, Csr]]
"""Each strip's objects, and their rows."""
# Larger strips gain nothing, and their arrays would be fresh pages from the system each time.
_MAX_STRIP_ENTRIES = 3e6
# A strip's entry takes 12 bytes, and a strip may take a quarter of the memory budget.
_BUDGET_BYTES_PER_ENTRY = 48


class RowSource(Protocol):
    """The rows of one similarity matrix."""

    @property
    def max_row_lengths(self) -> Positions:
        """A bound on the length of each row."""

    def strips(self, objects: Positions) -> Strips:
        """Yield the rows of these objects, which ascend, in strips that fit the memory budget."""


def split_objects(objects: Positions, lengths: Positions, max_entries: float = _MAX_STRIP_ENTRIES) -> list[Positions]:
    """Split objects, whose rows have these lengths, into runs of at most `max_entries` entries."""
    return [objects[first:stop] for first, stop in split_by_cost((lengths, min(max_entries, _MAX_STRIP_ENTRIES)))]


def apply_power(block: Csr, power: float) -> Csr:
    """Return the rows with the size of each value raised to this power."""
    return block._replace(data=signed_power(block.data, power))


class ComputedRows:
    """The one measure of a score spec, computed on demand."""

    def __init__(
        self, network: Network, score_spec: ScoreSpec, resources: Resources, top_k: int | None = None, power: float = 1
    ) -> None:
        self._network, self._score_spec, self._resources, self._power = network, score_spec, resources, power
        self._engine = Engine(network, score_spec, resources, top_only=top_k is not None)
        self.top_k = top_k
        count = len(network.objects)
        is_dense = score_spec.is_dense(score_spec.specs[0])
        uncut_lengths = np.full(count, count) if is_dense else self._engine.max_row_lengths
        self.max_row_lengths = np.minimum(uncut_lengths, min(top_k or count, count))

    def rows(self, objects: Positions) -> Csr:
        """Return the rows of these objects, all at once."""
        return apply_power(self._engine.compute_rows(objects, self.top_k)[self._score_spec.keys[0]], self._power)

    def strips(self, objects: Positions) -> Strips:
        """Yield the rows in strips that fit the budget, and take about a second each."""
        max_entries = min(self._resources.budget / _BUDGET_BYTES_PER_ENTRY, _MAX_STRIP_ENTRIES)
        size_limit = self.max_row_lengths[objects], max_entries
        time_limit = self._engine.estimate_seconds(objects), self._engine.workers
        for first, stop in split_by_cost(size_limit, time_limit):
            yield objects[first:stop], self.rows(objects[first:stop])

    @cached_property
    def transposed(self) -> "ComputedRows":
        """The columns of the uncut matrix: row b holds s(a, b)."""
        return self._with_spec(replace(self._score_spec, transposed=True))

    def slice_columns(self, first: int, stop: int) -> "ComputedRows":
        """Return the rows of the uncut matrix, with only the columns from `first` up to `stop`."""
        objects = np.arange(len(self._network.objects))
        return self._with_spec(replace(self._score_spec, candidates=(objects >= first) & (objects < stop)))

    def _with_spec(self, score_spec: ScoreSpec) -> "ComputedRows":
        return ComputedRows(self._network, score_spec, self._resources, power=self._power)


class EaseRows:
    """`ease`, which is dense among the objects that it covers, and gives columns as cheaply as rows."""

    def __init__(self, network: Network, score_spec: ScoreSpec, resources: Resources, power: float) -> None:
        spec = score_spec.specs[0]
        self._rows = Ease(network, spec, score_spec, resources)
        self._columns = Ease(network, spec, replace(score_spec, transposed=True), resources)
        self._power = power
        self._max_entries = resources.budget / _BUDGET_BYTES_PER_ENTRY
        solution = self._rows.solution
        check_ease_memory([solution], resources)
        self.covered_objects = solution.objects
        self.held_bytes = solution.held_bytes
        self.max_row_lengths = solution.covered * len(solution.objects)

    def strips(self, objects: Positions) -> Strips:
        """Yield the rows in sparse form."""
        for strip in split_objects(objects, self.max_row_lengths[objects], self._max_entries):
            yield strip, apply_power(self._rows.sparse(strip, None), self._power)

    def fill_tiles(self, tiles: NDArray[Any], sources: Positions, targets: Positions) -> None:
        """Write the similarities of these sources to these targets straight into a block's dense tiles."""
        source_positions = self.covered_objects.searchsorted(sources)
        tile_width = tiles.shape[2]

        def fill(part: slice) -> None:  # a part is a whole number of tiles
            columns = signed_power(self._columns.scores(targets[part]).take(source_positions, axis=1), self._power)
            for first in range(0, len(columns), tile_width):
                tile_columns = columns[first : first + tile_width]
                tiles[(part.start + first) // tile_width, : len(sources), : len(tile_columns)] = tile_columns.T

        self._columns.in_parts(len(targets), fill)


class MatrixRows:
    """A matrix that is already in memory."""

    def __init__(self, matrix: Any, power: float = 1) -> None:
        """`matrix` is a `Csr`, or SciPy's CSR array."""
        self.matrix = apply_power(to_kernel_types(matrix), power)
        self.max_row_lengths = np.diff(self.matrix.indptr)

    def strips(self, objects: Positions) -> Strips:
        """Yield copies of the rows."""
        for strip in split_objects(objects, self.max_row_lengths[objects]):
            yield strip, take_rows(self.matrix, strip)


def to_kernel_types(matrix: Any) -> Csr:
    """Return CSR rows with the element types that the kernels for users' scores are compiled for."""
    indptr = np.asarray(matrix.indptr, np.int64)
    return Csr(indptr, np.asarray(matrix.indices, np.int32), np.asarray(matrix.data, np.float64))
