"""A strip: some whole rows of one or more matrices."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Rows in CSR form, with columns ascending. `starts` counts from 0."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: NDArray[Any]


Block = SparseRows | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Strip:
    """Blocks by matrix key. Blocks with one pattern may share their `starts` and `columns` arrays."""

    rows: NDArray[np.int64]
    """The objects whose rows these are, ascending. They need not be consecutive."""
    blocks: Mapping[str, Block]
