"""The layout of a result file, as docs/file-format.md specifies it, and the keys of its matrices.

A result file is an AnnData file. `Header` is all that is known of one before its first strip.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from simcore.catalog.pair_statistics import FORECASTS, PAIR_STATISTICS
from simcore.data.ids import Ids
from simcore.data.timeline import Trend
from simcore.errors import InputError, suggest_nearest
from simcore.options.checks import format_size

FORMAT_NAME = "simcore-result"
FORMAT_VERSION = 2
TRUST_VERSION = 2
"""Of the formula for `chance` and of the recorded forecasters. A result that does not give one has version 1."""

NAME_ATTRIBUTE = "simcore-format"
VERSION_ATTRIBUTE = "simcore-format-version"
CONTENTS_ATTRIBUTE = "simcore-contents"
CHECKSUM_ATTRIBUTE = "adler32"
BLOCKS_ATTRIBUTE = "adler32-blocks"
TEXT_ATTRIBUTE = "simcore-text"

REQUESTED = "@requested"
"""The key of the matrix that records the pairs of --pairs."""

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
    """Return the key that a stored matrix has today.

    Format 1 gave the name `confidence` to the share of half-samples that listed a pair, which is no probability.
    """
    return stored.replace("@confidence", "@resample_share") if version == 1 else stored


def mark_encoding(node: h5py.HLObject, encoding: str) -> None:
    """Tell AnnData what a group or dataset holds."""
    node.attrs["encoding-type"] = encoding
    node.attrs["encoding-version"] = ENCODING_VERSIONS[encoding]


@dataclass(frozen=True)
class MatrixSpec:
    """One matrix that a result will have."""

    key: str
    dense: bool
    dtype: np.dtype[Any]
    max_entries: int
    """An upper bound, which picks the width of the offsets."""

    @property
    def index_dtype(self) -> np.dtype[Any]:
        """The type of its `indptr` and `indices`."""
        return index_dtype(self.max_entries)


@dataclass(frozen=True, eq=False)
class Header:
    """All of a result but the values of its matrices."""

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
    trend: Trend | None = None


def size_limit_error(max_bytes: int) -> InputError:
    """Return the error for a result that grew too large. Beforehand, its size is only estimated."""
    return InputError(
        f"The result grew past --max-size={format_size(max_bytes)}, and was given up. "
        "Keep fewer neighbors with --top-k, name fewer --measures, or raise the limit."
    )


def to_storable(value: object) -> str | int | float:
    """Return a value of the provenance as it would read back from a file."""
    if np.asarray(value).dtype.kind in "biuf":
        return np.asarray(value).item()
    # File names need not be valid Unicode, and a seed may pass 64 bits.
    return str(value).replace("\0", "\\0").encode(errors="backslashreplace").decode()


def index_dtype(entries: int) -> np.dtype[Any]:
    """Return the narrowest type of SciPy's that can count this many entries."""
    return np.dtype(np.int32 if entries < 2**31 else np.int64)


def find_measure(path: str, typed: str, measures: Sequence[str]) -> str:
    """Return the stored key that a typed name means. Raise InputError if there is none, or several."""
    if typed in measures:
        return typed
    from simcore.catalog.specs import canonical_key

    held = ", ".join(measures)
    try:
        key = canonical_key(typed)
    except InputError as error:
        if ":" in typed:  # the fault may lie in a parameter
            raise InputError(f"{error.message} {path} holds {held}.") from None
        key = typed
    if key in measures:
        return key
    name = key.partition(":")[0]
    settings = [] if ":" in typed else [stored for stored in measures if stored.partition(":")[0] == name]
    if len(settings) > 1:
        raise InputError(f"{path} holds several settings of {name}: {', '.join(settings)}. Name one in full.")
    if not settings:
        raise InputError(f"{path} has no measure {typed!r}. It holds {held}.{suggest_nearest(typed, measures)}")
    return settings[0]


def missing_statistic_error(
    path: str, key: str, name: str, held: Sequence[str], provenance: Mapping[str, Any]
) -> InputError:
    """Return the error that says why a statistic of pairs is not stored, and how to get it."""
    if name not in PAIR_STATISTICS:
        remedy = f"The figures are {', '.join(PAIR_STATISTICS)}.{suggest_nearest(name, PAIR_STATISTICS)}"
    elif name in FORECASTS and (reason := json.loads(provenance.get("trust", "{}")).get(key, {}).get("missing")):
        remedy = f"It is missing: {reason.removesuffix('.')}."
    elif "resample_share" in held:
        remedy = (
            "An earlier simcore wrote it, and what that called confidence is no probability: "
            f"it is read as {key}@resample_share. Compute again with --top-k and --trust."
        )
    else:
        needed = {"log10_q": "--fdr", "group_overlap": "--groups"}.get(name, "--top-k and --trust")
        remedy = f"Compute it with {needed}."
    return InputError(f"{path} holds no {name} for {key}. {remedy}")
