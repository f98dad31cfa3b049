"""Chooses the pairs of a result that go into an export, and streams them as batches of columns.

Each measure is cut by itself (`PairFilter`), and a pair is exported if any measure keeps it. With --undirected, the two
directions of a pair are merged into one, from its earlier object to its later.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.pair_statistics import FORECASTS, PAIR_STATISTICS, describe_forecasts
from simcore.catalog.specs import parse_spec
from simcore.data.csr import Csr, pair_keys, split_pair_keys, top_k_mask
from simcore.errors import InputError, format_flag
from simcore.log import log, progress
from simcore.options.checks import check_number, check_whole
from simcore.result import Result
from simcore.runtime.tasks import split_by_cost

Index = slice | NDArray[Any]


@dataclass(frozen=True)
class PairColumn:
    """One matrix's values for a batch of pairs. `unlisted` marks the pairs for which it has none."""

    values: NDArray[Any]
    unlisted: NDArray[np.bool_] | None = None

    def __getitem__(self, index: Index) -> "PairColumn":
        return PairColumn(self.values[index], None if self.unlisted is None else self.unlisted[index])

    @property
    def gaps(self) -> NDArray[np.bool_]:
        """`unlisted`, as an array even where every pair is listed."""
        return np.zeros(len(self.values), np.bool_) if self.unlisted is None else self.unlisted


@dataclass(frozen=True)
class PairBatch:
    """Positions of objects, ordered by source and then by target, with a column for each stored key."""

    sources: NDArray[np.int64]
    targets: NDArray[np.integer[Any]]
    columns: dict[str, PairColumn]

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Index) -> "PairBatch":
        columns = {key: column[index] for key, column in self.columns.items()}
        return PairBatch(self.sources[index], self.targets[index], columns)


@dataclass(frozen=True)
class PairFilter:
    """The cuts of `export`. They act on each measure by itself: first the limits, then the top k."""

    top_k: int | None = None
    min_score: float | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    """By the name of the statistic."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "PairFilter":
        """Return the cuts among the options of `export`, after checking them."""
        top_k, min_score = options["top_k"], options["min_score"]
        limits = {}
        if top_k is not None:
            check_whole("--top-k", top_k)
        if min_score is not None:
            check_number("--min-score", min_score, -1e38, 1e38)
        for statistic in PAIR_STATISTICS.values():
            if statistic.option and options[statistic.option] is not None:
                check_number(format_flag(statistic.option), options[statistic.option], *statistic.bounds)
                limits[statistic.name] = float(options[statistic.option])
        return cls(top_k, None if min_score is None else float(min_score), limits)

    def keep_mask(self, blocks: Mapping[str, Csr], measure: str, order_key: str) -> NDArray[np.bool_]:
        """Mark the entries of a measure that are kept. The top k are chosen by the matrix `order_key`."""
        scores = blocks[measure]
        kept = np.ones(len(scores.data), bool)
        # A Python float takes the type of the array, so 0.7 is met by a stored float32 0.7.
        if self.min_score is not None:
            kept &= scores.data >= self.min_score
        for statistic, limit in self.limits.items():
            values = blocks[f"{measure}@{statistic}"].data
            kept &= values >= limit if PAIR_STATISTICS[statistic].keeps == "min" else values <= limit
        if self.top_k is not None:
            kept &= scores.data > 0
            kept &= top_k_mask(scores.indptr, np.where(kept, blocks[order_key].data, -np.inf), self.top_k)
        return kept


# Pairs that take more than this to sort are collected in several passes over the result.
SORTED_BYTES = 256 << 20


def is_symmetric(measure: str) -> bool | None:
    """Tell whether a stored measure is symmetric; None for a user's own, which only its values can tell."""
    try:
        return parse_spec(measure).symmetric
    except InputError:
        return None


def asymmetry_error(measure: str) -> InputError:
    """Return the error for --undirected with this measure."""
    return InputError(
        f"{measure} gives a pair two scores, one in each direction, so it cannot be written once. "
        "Drop --undirected, or choose a symmetric measure, such as jac or sal."
    )


def merge_directions(directed: Callable[[], Iterator[PairBatch]], size: int, column_count: int) -> Iterator[PairBatch]:
    """Yield each pair once, in order. `directed` starts a new pass over the pairs each time that it is called."""

    def oriented() -> Iterator[PairBatch]:
        for pairs in directed():
            ends = pairs.sources, pairs.targets
            yield PairBatch(np.minimum(*ends), np.maximum(*ends), pairs.columns)

    max_pairs = SORTED_BYTES // (64 + 24 * column_count)
    counts = np.zeros(size, np.int64)
    parts: list[PairBatch] = []
    total = 0
    for pairs in oriented():
        np.add.at(counts, pairs.sources, 1)
        total += len(pairs)
        parts.append(pairs)
        if total > max_pairs:
            parts.clear()
    if parts:
        yield _deduplicate(parts)
    elif total:
        for first, stop in split_by_cost((counts, max_pairs)):
            if counts[first:stop].any():
                yield _deduplicate([pairs[(first <= pairs.sources) & (pairs.sources < stop)] for pairs in oriented()])


def _deduplicate(parts: list[PairBatch]) -> PairBatch:
    """Return each pair once. Where both directions list it, the one with more confidence wins, or else the first."""
    keys = np.concatenate([pair_keys(part.sources, part.targets) for part in parts])
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    one, other = order[firsts], order[np.append(firsts[1:], len(order)) - 1]  # the same where only one row lists it
    columns = {
        key: PairColumn(
            np.concatenate([part.columns[key].values for part in parts]),
            np.concatenate([part.columns[key].gaps for part in parts]),
        )
        for key in parts[0].columns
    }
    chosen = {}
    for measure in (key for key in columns if "@" not in key):
        here, there = columns[measure][one], columns[measure][other]
        both = ~(here.gaps | there.gaps)
        if is_symmetric(measure) is None and not np.allclose(here.values[both], there.values[both], 1e-5, 0):
            raise asymmetry_error(measure)
        takes_other = here.gaps
        if (confidence := columns.get(f"{measure}@confidence")) is not None:
            takes_other = takes_other | both & (confidence.values[other] > confidence.values[one])
        chosen[measure] = np.where(takes_other, other, one)
    kept = {key: column[chosen[key.partition("@")[0]]] for key, column in columns.items()}
    return PairBatch(*split_pair_keys(keys[firsts]), kept)


@dataclass(frozen=True)
class SelectedPairs:
    """The pairs that at least one of the measures lists after the cut. They can be walked many times."""

    result: Result
    measures: list[str]
    keys: list[str]
    """The matrices that become columns: measures, and their statistics."""
    cut: PairFilter
    undirected: bool

    @property
    def dtypes(self) -> dict[str, np.dtype[Any]]:
        """The type of each column."""
        return {key: self.result.dtype(key) for key in self.keys}

    @property
    def caption(self) -> str:
        """What kind of fresh sample the forecasts are about, if any is written or cut by."""
        names = {key.partition("@")[2] for key in self.keys} | self.cut.limits.keys()
        return "" if names.isdisjoint(FORECASTS) else describe_forecasts(self.result.provenance)

    def __iter__(self) -> Iterator[PairBatch]:
        if not self.undirected:
            return self._read_directed(self.keys)
        if self._lists_both_ways:
            return filter(len, (pairs[pairs.sources < pairs.targets] for pairs in self._read_directed(self.keys)))
        confidences = [f"{key}@confidence" for key in self.measures if "confidence" in self.result.figures(key)]
        keys = list(dict.fromkeys([*self.measures, *self.keys, *confidences]))
        return (
            PairBatch(pairs.sources, pairs.targets, {key: pairs.columns[key] for key in self.keys})
            for pairs in merge_directions(partial(self._read_directed, keys), len(self.result.degrees), len(keys))
        )

    @property
    def _lists_both_ways(self) -> bool:
        """Whether every pair is sure to be stored in both directions, with the same values."""
        result = self.result
        is_whole = result.computed is None and result.candidates is None and "pairs" not in result.provenance
        is_cut = result.provenance.get("top_k") or self.cut.top_k or self.cut.limits
        return is_whole and not is_cut and self.keys == self.measures and all(map(is_symmetric, self.measures))

    def _read_directed(self, keys: list[str]) -> Iterator[PairBatch]:
        to_cut = [f"{key}@{statistic}" for key in self.measures for statistic in self.cut.limits]
        to_cut += map(self.result.order_key, self.measures if self.cut.top_k else ())
        strips = self.result.sparse_strips(list(dict.fromkeys([*self.measures, *keys, *to_cut])))
        computed = self.result.computed
        total = len(self.result.degrees) if computed is None else int(computed.sum())
        with progress("Exporting", total, cheaper="Use --top-k, or fewer --measures.") as advance:
            for rows, blocks in strips:
                yield from filter(len, [self._make_batch(rows, blocks, keys)])
                advance(len(rows))

    def _make_batch(self, rows: NDArray[np.int64], blocks: dict[str, Csr], keys: list[str]) -> PairBatch:
        """Return the kept pairs of a strip, with a column for each key."""
        uncut = self.cut == PairFilter()
        kept: dict[str, slice | NDArray[np.int64]] = {}
        pairs_of: dict[str, NDArray[np.int64]] = {}  # by measure
        patterns: dict[int, NDArray[np.int64]] = {}
        for key in self.measures:
            block = blocks[key]
            if uncut:
                if id(block.indices) not in patterns:
                    patterns[id(block.indices)] = pair_keys(np.repeat(rows, np.diff(block.indptr)), block.indices)
                kept[key], pairs_of[key] = slice(None), patterns[id(block.indices)]
            else:
                kept[key] = entries = np.flatnonzero(self.cut.keep_mask(blocks, key, self.result.order_key(key)))
                lengths = np.diff(np.searchsorted(entries, block.indptr))
                pairs_of[key] = pair_keys(np.repeat(rows, lengths), block.indices[entries])
        distinct = {id(array): array for array in pairs_of.values()}
        union = _union(list(distinct.values()))

        columns = {}
        for key in keys:
            measure = key.partition("@")[0]
            values = blocks[key].data[kept[measure]]
            if len(values) == len(union):
                columns[key] = PairColumn(values)
                continue
            filled, unlisted = np.zeros(len(union), values.dtype), np.ones(len(union), bool)
            listed = np.searchsorted(union, pairs_of[measure])
            filled[listed], unlisted[listed] = values, False
            truly_zero = uncut and self.result.complete and key == measure
            columns[key] = PairColumn(filled, None if truly_zero else unlisted)
        return PairBatch(*split_pair_keys(union), columns)


@dataclass(frozen=True)
class ExportJob:
    """What the writer of a format is given."""

    pairs: SelectedPairs
    """Iterate over it for the batches of pairs."""
    exact_ids: bool
    """Whether texts are written as they are, even where a spreadsheet would run them."""
    with_names: bool
    gzip: bool
    threads: int


def select_pairs(
    result: Result, typed: str | Sequence[str] | None, cut: PairFilter, undirected: bool, one_matrix: bool
) -> SelectedPairs:
    """Return the pairs of the measures that the user typed. Raise InputError where the options do not fit them."""
    typed = "all" if typed is None else typed
    names = typed.split(",") if isinstance(typed, str) else list(typed)
    if names == ["all"]:
        names = _expand_all(result, cut, undirected)
    keys = list(dict.fromkeys(result.key(name.strip()) for name in names))
    if "@requested" in keys:
        raise InputError(f"@requested is not a measure. Choose from {', '.join(result.measures)}.")
    if not keys:
        raise InputError(f"--measures is empty. {result.label} holds {', '.join(result.measures)}.")
    if one_matrix and len(keys) > 1:
        raise InputError(f"This format holds one matrix. Choose one of {', '.join(keys)} with --measures.")
    measures = list(dict.fromkeys(key.partition("@")[0] for key in keys))
    if not one_matrix:
        keys = []
        for key in measures:
            keys += [key, *(f"{key}@{statistic}" for statistic in result.figures(key))]
    for key in measures:
        if undirected and is_symmetric(key) is False:
            raise asymmetry_error(key)
        for statistic in cut.limits:
            result.key(f"{key}@{statistic}")  # says why, if it is not stored
    if result.computed is not None and not result.computed.all():
        counts = result.computed.sum(), len(result.computed)
        log.warning("Only %d of %d rows were computed; the neighbors of the others are unknown.", *counts)
    if cut.top_k and 0 < result.provenance.get("top_k", 0) < cut.top_k:
        log.warning("%s keeps only the top %d of each row.", result.label, result.provenance["top_k"])
    return SelectedPairs(result, measures, keys, cut, undirected)


def _expand_all(result: Result, cut: PairFilter, undirected: bool) -> list[str]:
    """Return the measures that `all` stands for, and warn of those that it leaves out."""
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
