"""Makes the training examples for a forecaster, from the network itself.

The users are split into two halves. Neighbors are listed with one half, and each listed pair is labelled with what the
other half says: whether it is listed there too, and its score there. The same is done with quarters, so that the fit
can learn how the labels change as the data doubles.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simcore.data.alignment import sample_users
from simcore.data.csr import Csr, Positions, entry_keys, entry_rows, search_sorted_keys
from simcore.data.network import Network
from simcore.engine.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.sampling.splits import RandomStream, Splitter
from simcore.trust.fitting import Examples, draw_uniform
from simcore.trust.neighbor_lists import NeighborLister
from simcore.trust.significance import find_min_overlaps, fit_configuration_model
from simcore_fallback.forecasts import Forecaster, NeighborLists, compute_features
from simcore_fallback.sampling import make_key

Rankers = Mapping[str, Forecaster] | None
"""How examples are listed: by these rankers; by score if there are none; with None, as whole pools of candidates."""

_EXAMPLES_PER_ROW = 16
_MAX_LISTED_PAIRS = 200_000
_MIN_ROWS = 20
# Cached examples serve again if they come from at least this share of the rows that are wanted.
_REUSED_SHARE = 0.7


@dataclass(frozen=True)
class SplitContext:
    """What all samples of one network have in common."""

    splitter: Splitter
    score_spec: ScoreSpec
    level: float | None
    """The largest p-value that --fdr lets pass in the whole network, and so, near enough, in a fresh one."""
    k: int
    """The length of a list."""
    resources: Resources


class Sample:
    """A network, or half of a sample. It caches what the self-check can use again. `number` seeds its draws."""

    def __init__(self, network: Network, context: SplitContext, number: int = 0) -> None:
        self.network = network
        self.context = context
        self.random_key = make_key(context.splitter.seed, number, RandomStream.TRUST)
        self.cached_row_count = 0.0
        self.cached_examples: dict[str, Examples] = {}
        """The last examples that were listed by score, and labelled by the other half."""
        self._number = number

    @cached_property
    def lister(self) -> NeighborLister:
        """What lists neighbors in this sample."""
        context = self.context
        score_spec = context.score_spec
        if context.level is not None:
            min_overlaps = find_min_overlaps(fit_configuration_model(self.network), context.level, context.resources)
            score_spec = replace(score_spec, min_overlaps=min_overlaps)
        return NeighborLister(self.network, score_spec, context.k, context.resources)

    def split(self, repeat: int) -> tuple["Sample", "Sample"]:
        """Return two halves, which differ for each repeat. Those of repeat 0 are cached."""
        return self._make_halves(repeat) if repeat else self._first_halves

    @cached_property
    def _first_halves(self) -> tuple["Sample", "Sample"]:
        return self._make_halves(0)

    def _make_halves(self, repeat: int) -> tuple["Sample", "Sample"]:
        network, splitter = self.network, self.context.splitter
        number = (self._number * 1021 + 2 * repeat + 1) % 2**31  # differs for every path of splits
        if network.one_mode:
            first, second = splitter.split_links(network, number, stream=RandomStream.TRUST)
        else:
            # Users are matched in pairs of like degree, and a coin parts each pair. So no half is the more active.
            order = np.argsort(
                splitter.draw_for_users(number, RandomStream.TRUST) - network.user_degrees, kind="stable"
            )
            coins = draw_uniform(make_key(splitter.seed, number, RandomStream.TRUST), len(order))[::2] < 0.5
            in_first = np.empty(len(order), np.bool_)
            in_first[order] = np.column_stack([coins, ~coins]).ravel()[: len(order)]
            first, second = sample_users(network, in_first), sample_users(network, ~in_first)
        return Sample(first, self.context, number), Sample(second, self.context, number + 1)


def make_training_examples(sample: Sample, repeats: int, row_count: int, rankers: Rankers) -> dict[str, Examples]:
    """Return each measure's examples from halves and from quarters of the sample, of about `row_count` rows in all."""
    parts = []
    for halvings, share, (first, second) in _split_twice(sample, repeats):
        count = row_count * share / repeats
        parts.append(label_examples(first, second, count, rankers, halvings))
        parts.append(label_examples(second, first, count, rankers, halvings))
    examples = {}
    for key in parts[0]:
        fields = zip(*(part[key] for part in parts), strict=True)
        examples[key] = Examples(*(np.concatenate(arrays, axis=-1) for arrays in fields))
    return examples


def label_examples(
    listing: Sample, labelling: Sample, row_count: float, rankers: Rankers, halvings: int = 0
) -> dict[str, Examples]:
    """Return some of the pairs that one sample lists, labelled by its other half."""
    if rankers is None or rankers:
        examples = _list_and_label(listing, labelling, row_count, rankers)
    else:
        if listing.cached_row_count < _REUSED_SHARE * row_count:
            listing.cached_row_count = row_count
            listing.cached_examples = _list_and_label(listing, labelling, row_count, rankers)
        examples = listing.cached_examples
    return {key: found._replace(halvings=found.halvings + halvings) for key, found in examples.items()}


def limit_row_count(count: float, k: int) -> int:
    """Return how many lists of length k to make. Long lists come in smaller numbers, so that fitting stays cheap."""
    return max(int(min(count, _MAX_LISTED_PAIRS / k)), _MIN_ROWS)


def _split_twice(sample: Sample, repeats: int) -> Iterator[tuple[int, float, tuple[Sample, Sample]]]:
    """Yield pairs of halves and of quarters, each after its number of halvings and each side's share of the rows."""
    for repeat in range(repeats):
        halves = sample.split(repeat)
        yield 1, 1 / 4, halves
        split_again = halves if repeats > 1 else halves[:1]
        for half in split_again:
            yield 2, 1 / 4 / len(split_again), half.split(0)


def _list_and_label(listing: Sample, labelling: Sample, row_count: float, rankers: Rankers) -> dict[str, Examples]:
    k, lister = listing.context.k, listing.lister
    # Rows are drawn by this sample's degrees alone: those of the whole would give away the other's.
    rows, row_weights = _draw_rows(lister.engine.degrees, limit_row_count(row_count, k), ~listing.random_key)
    all_lists = lister.list_candidates(rows) if rankers is None else lister.list_neighbors(rows, rankers)
    drawn = {key: _draw_entries(lists, listing.random_key) for key, lists in all_lists.items()}
    patterns = {
        key: Csr(np.searchsorted(drawn[key], lists.indptr), lists.indices[drawn[key]])
        for key, lists in all_lists.items()
    }

    by_score = rankers is not None and not rankers
    fresh = labelling.lister.engine.score_pairs(rows, patterns, k if by_score else 0, with_totals=by_score)
    fresh_lists = labelling.lister.list_neighbors(rows, rankers) if rankers else {}

    examples = {}
    for key, lists in all_lists.items():
        entries, pattern = drawn[key], patterns[key]
        recurs = fresh[key].in_top_k
        if rankers:
            fresh_pattern = Csr(fresh_lists[key].indptr, fresh_lists[key].indices)
            _, recurs = search_sorted_keys(entry_keys(fresh_pattern), entry_keys(pattern))
        weights = row_weights * np.maximum(np.diff(lists.indptr) / _EXAMPLES_PER_ROW, 1)
        examples[key] = Examples(
            features=compute_features(lists, entries),
            scores=lists.scores[entries],
            weights=weights[entry_rows(pattern)],
            halvings=np.zeros_like(entries),
            recurs=recurs,
            fresh_scores=fresh[key].values,
        )
    return examples


def _draw_rows(degrees: Positions, count: float, key: np.uint64) -> tuple[Positions, NDArray[np.float64]]:
    """Return about this many rows, half drawn evenly and half by degree; and how many rows each stands for."""
    linked = np.flatnonzero(degrees)
    probabilities = np.ones(len(linked))
    if count < len(linked):
        probabilities = (count / 2 * (1 / len(linked) + degrees[linked] / degrees.sum())).clip(max=1)
    is_drawn = draw_uniform(key, len(linked)) < probabilities
    return linked[is_drawn], 1 / probabilities[is_drawn]


def _draw_entries(lists: NeighborLists, key: np.uint64) -> Positions:
    """Return about _EXAMPLES_PER_ROW entries of each list."""
    lengths = np.diff(lists.indptr)
    return np.flatnonzero(draw_uniform(key, len(lists.indices)) * np.repeat(lengths, lengths) < _EXAMPLES_PER_ROW)
