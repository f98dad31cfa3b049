"""All that is known of a result before its first strip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.ids import Ids

# What may be stored about a measure's pairs, each under the key `<measure>@<figure>`.
FIGURES = ("overlap", "confidence", "spread")


@dataclass(frozen=True)
class MatrixSpec:
    key: str
    dense: bool
    dtype: np.dtype[Any]
    most_entries: int
    """An upper bound, which picks the width of the offsets."""

    @property
    def index_dtype(self) -> np.dtype[Any]:
        return index_dtype(self.most_entries)


@dataclass(frozen=True, eq=False)
class Header:
    objects: Ids
    degrees: NDArray[np.int64]
    names: Ids | None
    computed: NDArray[np.bool_] | None
    """Which rows were computed; None for all."""
    matrices: Sequence[MatrixSpec]
    measures: Sequence[str]
    """Keys in order. `pa` without a matrix is held as its factor, the degrees."""
    provenance: Mapping[str, str | int | float]
    candidates: NDArray[np.bool_] | None = None
    """Which columns were scored; None for all."""


def index_dtype(entries: int) -> np.dtype[Any]:
    return np.dtype(np.int32 if entries < 2**31 else np.int64)
