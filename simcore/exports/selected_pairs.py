"""Which pairs of a result go into an export."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrRows
from simcore.errors import InputError
from simcore.exports.cut import Cut
from simcore.exports.pairs import Column, Pairs
from simcore.exports.undirected import is_symmetric, merged, not_symmetric
from simcore.log import log, progress
from simcore.store.result import Result


@dataclass(frozen=True)
class SelectedPairs:
    """The pairs that at least one of the measures lists after the cut. They can be walked many times."""

    result: Result
    measures: list[str]
    keys: list[str]
    """The matrices that become columns: measures, and figures of them."""
    cut: Cut
    undirected: bool

    @property
    def dtypes(self) -> dict[str, np.dtype[Any]]:
        return {key: self.result.dtype(key) for key in self.keys}

    def __iter__(self) -> Iterator[Pairs]:
        if not self.undirected:
            return self._directed(self.keys)
        if self._lists_both_ways:
            return filter(len, (pairs[pairs.sources < pairs.targets] for pairs in self._directed(self.keys)))
        confidences = [f"{key}@confidence" for key in self.measures if "confidence" in self.result.figures(key)]
        keys = list(dict.fromkeys([*self.measures, *self.keys, *confidences]))
        return (
            Pairs(pairs.sources, pairs.targets, {key: pairs.columns[key] for key in self.keys})
            for pairs in merged(partial(self._directed, keys), len(self.result.degrees), len(keys))
        )

    @property
    def _lists_both_ways(self) -> bool:
        result = self.result
        is_whole = result.computed is None and result.candidates is None and "pairs" not in result.provenance
        is_cut = result.provenance.get("top_k") or self.cut.top_k or self.cut.limits
        return is_whole and not is_cut and self.keys == self.measures and all(map(is_symmetric, self.measures))

    def _directed(self, keys: list[str]) -> Iterator[Pairs]:
        to_cut = [f"{key}@{figure}" for key in self.measures for figure in self.cut.limits]
        to_cut += map(self.result.order_key, self.measures if self.cut.top_k else ())
        strips = self.result.sparse_strips(list(dict.fromkeys([*self.measures, *keys, *to_cut])))
        computed = self.result.computed
        total = len(self.result.degrees) if computed is None else int(computed.sum())
        with progress("Exporting", total, cheaper="Use --top-k, or fewer --measures.") as advance:
            for rows, blocks in strips:
                yield from filter(len, [self._pairs(rows, blocks, keys)])
                advance(len(rows))

    def _pairs(self, rows: NDArray[np.int64], blocks: dict[str, CsrRows], keys: list[str]) -> Pairs:
        uncut = self.cut == Cut()
        kept: dict[str, slice | NDArray[np.int64]] = {}
        places: dict[str, NDArray[np.int64]] = {}  # the source in the high half, the target in the low
        patterns: dict[int, NDArray[np.int64]] = {}
        for key in self.measures:
            block = blocks[key]
            if uncut:
                if id(block.columns) not in patterns:
                    patterns[id(block.columns)] = np.repeat(rows << 32, np.diff(block.starts)) | block.columns
                kept[key], places[key] = slice(None), patterns[id(block.columns)]
            else:
                kept[key] = entries = np.flatnonzero(self.cut.kept(blocks, key, self.result.order_key(key)))
                lengths = np.diff(np.searchsorted(entries, block.starts))
                places[key] = np.repeat(rows << 32, lengths) | block.columns[entries]
        union = _union(list({id(each): each for each in places.values()}.values()))

        columns = {}
        for key in keys:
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


@dataclass(frozen=True)
class ExportJob:
    """What the writer of a format is given."""

    selection: SelectedPairs
    exact_ids: bool
    with_names: bool
    gzip: bool
    threads: int


def selected_pairs(
    result: Result, typed: str | Sequence[str] | None, cut: Cut, undirected: bool, one_matrix: bool
) -> SelectedPairs:
    names = ["all"] if typed is None else typed.split(",") if isinstance(typed, str) else list(typed)
    if names == ["all"]:
        names = _all_that_fit(result, cut, undirected)
    keys = list(dict.fromkeys(result.key(name.strip()) for name in names))
    if "@requested" in keys:
        raise InputError(f"@requested is not a measure. Choose from {', '.join(result.measures)}.")
    if not keys:
        raise InputError(f"--measures is empty. {result.label} holds {', '.join(result.measures)}.")
    if one_matrix and len(keys) > 1:
        raise InputError(f"This format holds one matrix. Choose one of {', '.join(keys)} with --measures.")
    measures = list(dict.fromkeys(key.partition("@")[0] for key in keys))
    if not one_matrix:
        keys = [key + tail for key in measures for tail in ("", *(f"@{each}" for each in result.figures(key)))]
    for key in measures:
        if undirected and is_symmetric(key) is False:
            raise not_symmetric(key)
        for figure in cut.limits:
            result.key(f"{key}@{figure}")  # says why, if it is not stored
    if result.computed is not None and not result.computed.all():
        counts = result.computed.sum(), len(result.computed)
        log.warning("Only %d of %d rows were computed; the neighbors of the others are unknown.", *counts)
    if cut.top_k and 0 < result.provenance.get("top_k", 0) < cut.top_k:
        log.warning("%s keeps only the top %d of each row.", result.label, result.provenance["top_k"])
    return SelectedPairs(result, measures, keys, cut, undirected)


def _all_that_fit(result: Result, cut: Cut, undirected: bool) -> list[str]:
    names = result.measures
    if "pa" in names and len(names) > 1 and result.layout("pa") == "factor" and cut.top_k is None:
        names = [name for name in names if name != "pa"]
        log.warning("pa is left out, as it scores every pair. Name it in --measures to have it.")
    directed = [name for name in names if undirected and is_symmetric(name) is False]
    if 0 < len(directed) < len(names):
        log.warning("Left out, as a pair has a different score in each direction: %s.", ", ".join(directed))
        names = [name for name in names if name not in directed]
    return names


def _union(ascending: list[NDArray[np.int64]]) -> NDArray[np.int64]:
    if len(ascending) == 1:
        return ascending[0]
    merged = np.sort(np.concatenate(ascending), kind="stable")  # merges the runs; np.unique would not
    return merged[np.diff(merged, prepend=-1) != 0]
