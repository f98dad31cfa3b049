"""A strip: some whole rows of one or more matrices."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def starts_of(lengths: ArrayLike) -> NDArray[np.int64]:
    """Where each row starts, and then where the last one stops."""
    starts = np.zeros(np.size(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


@dataclass(frozen=True, eq=False)
class Pattern:
    """The places of a CSR matrix's entries, with columns ascending. `starts` counts from 0."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class SparseRows(Pattern):
    values: NDArray[Any]


Block = SparseRows | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Strip:
    """Blocks by matrix key. Blocks with one pattern may share their `starts` and `columns` arrays."""

    rows: NDArray[np.int64]
    """The objects whose rows these are, ascending. They need not be consecutive."""
    blocks: Mapping[str, Block]
