"""Rehearses the question on the data at hand: list neighbors with some users, and look them up with as many others."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simcore.data import csr
from simcore.data.alignment import sample_users
from simcore.data.csr import Csr, Positions
from simcore.data.network import Network
from simcore.engine.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.sampling.splits import RandomStream, Splitter
from simcore.trust.fitting import Examples, draw_uniform
from simcore.trust.neighbor_lists import NeighborLister
from simcore.trust.significance import find_min_overlaps, fit_configuration_model
from simcore_fallback.forecasts import Forecaster, NeighborLists, compute_features
from simcore_fallback.sampling import make_key

_PAIRS_PER_ROW, _PAIRS_AT_ONCE = 16, 200_000


@dataclass(frozen=True)
class SplitContext:
    """What all samples of one network have in common."""

    splitter: Splitter
    score_spec: ScoreSpec
    level: float | None
    """The largest p-value that --fdr lets pass in the whole network, and so, near enough, in a fresh one."""
    k: int
    resources: Resources

    def key(self, number: int) -> np.uint64:
        return make_key(self.splitter.seed, number, RandomStream.TRUST)


class Sample:
    """A network, or a half of a sample. What the self-check can use again is kept."""

    def __init__(self, network: Network, stage: SplitContext, number: int = 0) -> None:
        self.network, self.stage, self.number = network, stage, number
        self.by_score: tuple[float, dict[str, Examples]] = 0.0, {}
        """How many rows by score were last tried on the other half, and the outcome."""

    @cached_property
    def lister(self) -> NeighborLister:
        stage, score_spec = self.stage, self.stage.score_spec
        if stage.level is not None:
            least = find_min_overlaps(fit_configuration_model(self.network), stage.level, stage.resources)
            score_spec = replace(score_spec, min_overlaps=least)
        return NeighborLister(self.network, score_spec, stage.k, stage.resources)

    def halves(self, repeat: int) -> tuple["Sample", "Sample"]:
        return self._halved(repeat) if repeat else self._first_halves

    @cached_property
    def _first_halves(self) -> tuple["Sample", "Sample"]:
        return self._halved(0)

    def _halved(self, repeat: int) -> tuple["Sample", "Sample"]:
        number, network = (self.number * 1021 + 2 * repeat + 1) % 2**31, self.network
        if network.one_mode:
            first, second = self.stage.splitter.both(network, number, stream=RandomStream.TRUST)
        else:
            # Users of like degree are dealt in pairs, so that no half is the more active by luck.
            draws = self.stage.splitter.user_draws(number, RandomStream.TRUST)
            order = np.argsort(draws - network.user_degrees, kind="stable")
            leads = np.repeat(draw_uniform(self.stage.key(number), len(order))[::2] < 0.5, 2)[: len(order)]
            side = np.empty(len(order), np.bool_)
            side[order] = leads ^ (np.arange(len(order)) % 2 == 1)
            first, second = sample_users(network, side), sample_users(network, ~side)
        return Sample(first, self.stage, number), Sample(second, self.stage, number + 1)


def make_training_examples(
    whole: Sample, repeats: int, row_count: int, rankers: Mapping[str, Forecaster] | None
) -> dict[str, Examples]:
    """Examples from halves and from quarters, about `row_count` rows in all. With None for rankers, from pools."""
    parts = []
    for halvings, share, (one, other) in _split_pairs(whole, repeats):
        count = row_count * share / repeats
        parts += [label_examples(*pair, count, rankers, halvings) for pair in ((one, other), (other, one))]
    return {
        key: Examples(*(np.concatenate(each, axis=-1) for each in zip(*(part[key] for part in parts), strict=True)))
        for key in parts[0]
    }


def _split_pairs(whole: Sample, repeats: int) -> Iterator[tuple[int, float, tuple[Sample, Sample]]]:
    for repeat in range(repeats):
        halves = whole.halves(repeat)
        yield 1, 1 / 4, halves
        parted = halves if repeats > 1 else halves[:1]
        for half in parted:
            yield 2, 1 / 4 / len(parted), half.halves(0)


def label_examples(
    one: Sample, other: Sample, row_count: float, rankers: Mapping[str, Forecaster] | None, halvings: int = 0
) -> dict[str, Examples]:
    """Some of the pairs that one sample lists, and what the other says of them."""
    if rankers != {}:
        examples = _tried(one, other, row_count, rankers)
    else:
        if one.by_score[0] < 0.7 * row_count:
            one.by_score = row_count, _tried(one, other, row_count, rankers)
        examples = one.by_score[1]
    return {key: each._replace(halvings=each.halvings + halvings) for key, each in examples.items()}


def _tried(
    one: Sample, other: Sample, row_count: float, rankers: Mapping[str, Forecaster] | None
) -> dict[str, Examples]:
    key = one.stage.key(one.number)
    # Rows are drawn by this sample's degrees alone: those of the whole would give away the other's.
    rows, weights = _drawn_rows(one.lister.engine.degrees, limit_row_count(row_count, one.stage.k), ~key)
    lists = one.lister.candidates(rows) if rankers is None else one.lister.lists(rows, rankers)
    picks = {measure: _picked(each, key) for measure, each in lists.items()}
    patterns = {
        measure: Csr(np.searchsorted(picks[measure], each.indptr), each.indices[picks[measure]])
        for measure, each in lists.items()
    }
    by_score = rankers == {}
    fresh = other.lister.engine.score_pairs(rows, patterns, one.stage.k * by_score, with_totals=by_score)
    ranked = other.lister.lists(rows, rankers) if rankers else {}
    examples = {}
    for measure, each in lists.items():
        picked, pattern, recurs = picks[measure], patterns[measure], fresh[measure].inside
        if rankers:
            again = Csr(ranked[measure].indptr, ranked[measure].indices)
            recurs = csr.search_sorted_keys(csr.entry_keys(again), csr.entry_keys(pattern))[1]
        stands_for = (weights * np.maximum(np.diff(each.indptr) / _PAIRS_PER_ROW, 1))[csr.entry_rows(pattern)]
        listed = compute_features(each, picked), each.scores[picked], stands_for, np.zeros_like(picked)
        examples[measure] = Examples(*listed, recurs, fresh[measure].values)
    return examples


def limit_row_count(count: float, k: int) -> int:
    """Long lists come in smaller numbers, so that a rehearsal stays cheap."""
    return max(int(min(count, _PAIRS_AT_ONCE / k)), 20)


def _drawn_rows(degrees: Positions, count: float, key: np.uint64) -> tuple[Positions, NDArray[np.float64]]:
    """About this many rows, half of them evenly and half by degree; and how many rows each stands for."""
    linked = np.flatnonzero(degrees)
    odds = count / 2 * (1 / max(len(linked), 1) + degrees[linked] / max(degrees.sum(), 1))
    odds = odds.clip(max=1) if count < len(linked) else np.ones(len(linked))
    drawn = draw_uniform(key, len(linked)) < odds
    return linked[drawn], 1 / odds[drawn]


def _picked(lists: NeighborLists, key: np.uint64) -> Positions:
    lengths = np.diff(lists.indptr)
    return np.flatnonzero(draw_uniform(key, len(lists.indices)) * np.repeat(lengths, lengths) < _PAIRS_PER_ROW)
