"""Rows in CSR form, strips of them, and their changes of form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Positions = NDArray[np.int64]


def starts_of(lengths: ArrayLike) -> NDArray[np.int64]:
    """Where each row starts, and then where the last one stops."""
    starts = np.zeros(np.size(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


@dataclass(frozen=True, eq=False)
class CsrPattern:
    """The places of a CSR matrix's entries, with columns ascending. `starts` counts from 0."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class CsrRows(CsrPattern):
    values: NDArray[Any]


Block = CsrRows | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Strip:
    """Blocks by matrix key. Blocks with one pattern may share their `starts` and `columns` arrays."""

    rows: NDArray[np.int64]
    """The objects whose rows these are, ascending. They need not be consecutive."""
    blocks: Mapping[str, Block]


Arrays = dict[str, NDArray[Any]]


def entry_rows(pattern: CsrPattern) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(pattern.starts) - 1), np.diff(pattern.starts))


def some_rows(pattern: CsrPattern, first: int, stop: int) -> CsrPattern:
    starts = pattern.starts[first : stop + 1]
    return CsrPattern(starts - starts[0], pattern.columns[starts[0] : starts[-1]])


def as_dense(block: CsrRows, width: int) -> NDArray[Any]:
    dense = np.zeros((len(block.starts) - 1, width), block.values.dtype)
    dense.ravel()[entry_rows(block) * width + block.columns] = block.values
    return dense


def keeping(block: CsrRows, kept: NDArray[np.bool_]) -> CsrRows:
    places = np.flatnonzero(kept)
    return CsrRows(np.searchsorted(places, block.starts), block.columns[places], block.values[places])


def among_best(block: CsrRows, k: int) -> NDArray[np.bool_]:
    """Marks each row's k largest positive values; ties go to the earlier column."""
    rows = entry_rows(block)
    places = np.empty(len(rows), np.int64)
    places[np.lexsort((-block.values, rows))] = np.arange(len(rows)) - block.starts[rows]
    return (places < k) & (block.values > 0)


def flattened(blocks: Mapping[str, Block]) -> Arrays:
    """As named arrays, to save or send. A pattern that blocks share is held once."""
    arrays: Arrays = {}
    owners: dict[int, str] = {}
    for key, block in blocks.items():
        if not isinstance(block, CsrRows):
            arrays[f"values {key}"] = block
            continue
        owner = owners.setdefault(id(block.columns), key)
        arrays |= {f"values {key}": block.values, f"pattern {key}": np.array(owner)}
        arrays |= {f"starts {owner}": block.starts, f"columns {owner}": block.columns}
    return arrays


def unflattened(arrays: Arrays) -> dict[str, Block]:
    blocks: dict[str, Block] = {}
    for key in (name.removeprefix("values ") for name in arrays if name.startswith("values ")):
        values, owner = arrays[f"values {key}"], arrays.get(f"pattern {key}")
        blocks[key] = (
            values if owner is None else CsrRows(arrays[f"starts {owner}"], arrays[f"columns {owner}"], values)
        )
    return blocks


def picked_rows(pattern: CsrPattern, rows: NDArray[np.int64]) -> CsrPattern:
    lengths = pattern.starts[rows + 1] - pattern.starts[rows]
    starts = starts_of(lengths)
    return CsrPattern(
        starts,
        pattern.columns[np.repeat(pattern.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])],
    )


def entry_keys(pattern: CsrPattern) -> NDArray[np.int64]:
    """One ascending number for each entry."""
    return entry_rows(pattern) << 32 | pattern.columns


def places_in(keys: NDArray[np.int64], wanted: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Where each wanted key is among ascending `keys`, and whether it is there at all."""
    places = np.searchsorted(keys, wanted)
    return places, np.append(keys, -1)[places] == wanted


def stacked(blocks: list[CsrRows]) -> CsrRows:
    if len(blocks) == 1:
        return blocks[0]
    return CsrRows(
        starts_of(np.concatenate([np.diff(block.starts) for block in blocks])),
        np.concatenate([block.columns for block in blocks]),
        np.concatenate([block.values for block in blocks]),
    )
