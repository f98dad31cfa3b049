"""Pairs of objects with their scores and figures, as columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Index = slice | NDArray[Any]


@dataclass(frozen=True)
class Column:
    values: NDArray[Any]
    unlisted: NDArray[np.bool_] | None = None

    def __getitem__(self, index: Index) -> "Column":
        return Column(self.values[index], None if self.unlisted is None else self.unlisted[index])

    @property
    def gaps(self) -> NDArray[np.bool_]:
        return np.zeros(len(self.values), np.bool_) if self.unlisted is None else self.unlisted


@dataclass(frozen=True)
class Pairs:
    """Positions of objects, ordered by source and then by target, with a column for each stored key."""

    sources: NDArray[np.int64]
    targets: NDArray[np.integer[Any]]
    columns: dict[str, Column]

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Index) -> "Pairs":
        columns = {key: column[index] for key, column in self.columns.items()}
        return Pairs(self.sources[index], self.targets[index], columns)
