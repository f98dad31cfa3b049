"""The names and marks of the result file, as docs/file-format.md specifies them.

All that is known of a result before its first strip.

From what a user typed to a measure or a figure of a result.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from simcore.catalog.pair_statistics import PAIR_STATISTICS
from simcore.data.ids import Ids
from simcore.errors import InputError, suggest_nearest
from simcore.options.checks import format_size

FORMAT_NAME = "simcore-result"
FORMAT_VERSION = 2

NAME_ATTRIBUTE = "simcore-format"
VERSION_ATTRIBUTE = "simcore-format-version"
CONTENTS_ATTRIBUTE = "simcore-contents"
CHECKSUM_ATTRIBUTE = "adler32"
BLOCKS_ATTRIBUTE = "adler32-blocks"
TEXT_ATTRIBUTE = "simcore-text"

ENCODING_VERSIONS = {
    "anndata": "0.1.0",
    "dataframe": "0.2.0",
    "dict": "0.1.0",
    "csr_matrix": "0.1.0",
    "array": "0.2.0",
    "string-array": "0.2.0",
    "string": "0.2.0",
    "numeric-scalar": "0.2.0",
}


def current_key(stored: str, version: int) -> str:
    """Format 1 gave the name `confidence` to the share of half-samples that listed a pair, which is no probability."""
    return stored.replace("@confidence", "@resample_share") if version == 1 else stored


def mark_encoding(node: h5py.HLObject, encoding: str) -> None:
    """Tell AnnData what a group or dataset holds."""
    node.attrs["encoding-type"] = encoding
    node.attrs["encoding-version"] = ENCODING_VERSIONS[encoding]


Provenance = dict[str, Any]


@dataclass(frozen=True)
class MatrixSpec:
    key: str
    dense: bool
    dtype: np.dtype[Any]
    max_entries: int
    """An upper bound, which picks the width of the offsets."""

    @property
    def index_dtype(self) -> np.dtype[Any]:
        return index_dtype(self.max_entries)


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


def to_storable(value: object) -> str | int | float:
    """A value of the provenance as it reads back from a file."""
    if np.asarray(value).dtype.kind in "biuf":
        return np.asarray(value).item()
    # File names need not be valid Unicode, and a seed may pass 64 bits.
    return str(value).replace("\0", "\\0").encode(errors="backslashreplace").decode()


def index_dtype(entries: int) -> np.dtype[Any]:
    return np.dtype(np.int32 if entries < 2**31 else np.int64)


def find_measure(path: str, typed: str, measures: Sequence[str]) -> str:
    """The stored key that a typed name means."""
    if typed in measures:
        return typed
    from simcore.catalog.specs import canonical_key

    held = f"It holds {', '.join(measures)}."
    try:
        key = canonical_key(typed)
    except InputError as error:
        if ":" in typed:  # the fault may lie in a parameter
            raise InputError(f"{error.message} {path} holds {', '.join(measures)}.") from None
        key = typed
    if key in measures:
        return key
    name = key.partition(":")[0]
    settings = [] if ":" in typed else [stored for stored in measures if stored.partition(":")[0] == name]
    if len(settings) > 1:
        raise InputError(f"{path} holds several settings of {name}: {', '.join(settings)}. Name one in full.")
    if not settings:
        raise InputError(f"{path} has no measure {typed!r}. {held}{suggest_nearest(typed, measures)}")
    return settings[0]


def missing_statistic_error(
    path: str, key: str, figure: str, held: Sequence[str], provenance: Mapping[str, Any]
) -> InputError:
    """Says why a figure is not stored, and how to get it."""
    if figure not in PAIR_STATISTICS:
        remedy = f"The figures are {', '.join(PAIR_STATISTICS)}.{suggest_nearest(figure, PAIR_STATISTICS)}"
    elif reason := json.loads(provenance.get("trust", "{}")).get(key, {}).get("missing"):
        remedy = f"It is missing: {reason.removesuffix('.')}."
    elif "resample_share" in held:
        remedy = (
            "An earlier simcore wrote it, and what that called confidence is no probability: "
            f"it is read as {key}@resample_share. Compute again with --top-k and --trust."
        )
    else:
        remedy = "Compute it with --top-k and --trust."
    return InputError(f"{path} holds no {figure} for {key}. {remedy}")
