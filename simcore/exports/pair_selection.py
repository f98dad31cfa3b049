"""Which pairs of a result go into an export."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrRows
from simcore.store.result import Result


@dataclass(frozen=True)
class Cut:
    """Acts on each measure by itself: first the thresholds, then the top k."""

    top_k: int | None = None
    min_score: float | None = None
    min_confidence: float | None = None

    def kept(self, scores: CsrRows, confidence: CsrRows | None) -> NDArray[np.bool_]:
        kept = np.ones(len(scores.values), bool)
        # A Python float takes the type of the array, so 0.7 is met by a stored float32 0.7.
        if self.min_score is not None:
            kept &= scores.values >= self.min_score
        if self.min_confidence is not None and confidence is not None:
            kept &= confidence.values >= self.min_confidence
        if self.top_k is not None:
            kept &= scores.values > 0
            kept &= _best(np.where(kept, scores.values, 0), scores.starts, self.top_k)
        return kept


@dataclass(frozen=True)
class Column:
    values: NDArray[Any]
    unlisted: NDArray[np.bool_] | None = None

    def __getitem__(self, span: slice) -> "Column":
        return Column(self.values[span], None if self.unlisted is None else self.unlisted[span])


@dataclass(frozen=True)
class Pairs:
    """Positions of objects, ordered by source and then by target, with their scores and figures."""

    sources: NDArray[np.int64]
    targets: NDArray[np.integer[Any]]
    columns: dict[str, Column]

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, span: slice) -> "Pairs":
        columns = {key: column[span] for key, column in self.columns.items()}
        return Pairs(self.sources[span], self.targets[span], columns)


@dataclass(frozen=True)
class Selection:
    """The pairs that at least one of the measures lists after the cut. It can be walked many times."""

    result: Result
    measures: list[str]
    keys: list[str]
    """The matrices that become columns: measures, and figures of them."""
    cut: Cut

    @property
    def dtypes(self) -> dict[str, np.dtype[Any]]:
        return {key: self.result.dtype(key) for key in self.keys}

    @property
    def keys_to_read(self) -> list[str]:
        confidences = [f"{key}@confidence" for key in self.measures if self.cut.min_confidence is not None]
        return list(dict.fromkeys([*self.measures, *self.keys, *confidences]))

    def __iter__(self) -> Iterator[Pairs]:
        for rows, blocks in self.result.sparse_strips(self.keys_to_read):
            pairs = self._pairs(rows, blocks)
            if len(pairs):
                yield pairs

    def _pairs(self, rows: NDArray[np.int64], blocks: dict[str, CsrRows]) -> Pairs:
        uncut = self.cut == Cut()
        kept: dict[str, slice | NDArray[np.bool_]] = {}
        places: dict[str, NDArray[np.int64]] = {}  # the source in the high half, the target in the low
        patterns: dict[int, NDArray[np.int64]] = {}
        for key in self.measures:
            block = blocks[key]
            if id(block.columns) not in patterns:
                patterns[id(block.columns)] = np.repeat(rows << 32, np.diff(block.starts)) | block.columns
            places[key] = patterns[id(block.columns)]
            kept[key] = slice(None) if uncut else self.cut.kept(block, blocks.get(f"{key}@confidence"))
            if not uncut:
                places[key] = places[key][kept[key]]
        union = _union(list({id(each): each for each in places.values()}.values()))

        columns = {}
        for key in self.keys:
            measure = key.partition("@")[0]
            values = blocks[key].values[kept[measure]]
            if len(values) == len(union):
                columns[key] = Column(values)
                continue
            filled, unlisted = np.zeros(len(union), values.dtype), np.ones(len(union), bool)
            listed = np.searchsorted(union, places[measure])
            filled[listed], unlisted[listed] = values, False
            truly_zero = uncut and self.result.complete and key == measure
            columns[key] = Column(filled, None if truly_zero else unlisted)
        return Pairs(union >> 32, union & 0xFFFFFFFF, columns)


def _best(values: NDArray[Any], starts: NDArray[np.int64], count: int) -> NDArray[np.bool_]:
    """Marks the `count` largest of each row's values, none of which is negative. Ties go to the earlier.

    Rows within a factor of two in length are padded into one rectangle and cut together.
    """
    best = np.ones(len(values), bool)
    lengths = np.diff(starts)
    long_rows = np.flatnonzero(lengths > count)
    classes = np.frexp(lengths[long_rows])[1]
    for each in np.unique(classes):
        rows = long_rows[classes == each]
        steps = np.arange(lengths[rows].max())
        real = steps < lengths[rows, None]
        entries = (starts[rows, None] + steps)[real]
        padded = np.full(real.shape, -1, values.dtype)
        padded[real] = values[entries]
        last = np.partition(padded, -count)[:, -count, None]
        above, tied = padded > last, padded == last
        room = count - above.sum(axis=1, keepdims=True)
        best[entries] = (above | tied & (tied.cumsum(axis=1) <= room))[real]
    return best


def _union(ascending: list[NDArray[np.int64]]) -> NDArray[np.int64]:
    if len(ascending) == 1:
        return ascending[0]
    merged = np.sort(np.concatenate(ascending), kind="stable")  # merges the runs; np.unique would not
    return merged[np.diff(merged, prepend=-1) != 0]
