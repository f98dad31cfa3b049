"""All that is known of a result before its first strip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.errors import InputError
from simcore.options.sizes import format_size

Provenance = dict[str, Any]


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


@dataclass(frozen=True)
class SizeLimit:
    """The size of a result is only estimated beforehand, so the limit is held while it grows."""

    bytes: int

    def error(self) -> InputError:
        return InputError(
            f"The result grew past --max-size={format_size(self.bytes)}, and was given up. "
            "Keep fewer neighbors with --top-k, name fewer --measures, or raise the limit."
        )


def storable(value: object) -> str | int | float:
    """A value of the provenance as it reads back from a file."""
    if np.asarray(value).dtype.kind in "biuf":
        return np.asarray(value).item()
    # File names need not be valid Unicode, and a seed may pass 64 bits.
    return str(value).replace("\0", "\\0").encode(errors="backslashreplace").decode()


def index_dtype(entries: int) -> np.dtype[Any]:
    return np.dtype(np.int32 if entries < 2**31 else np.int64)
