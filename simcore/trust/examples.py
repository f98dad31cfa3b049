"""Makes the training examples for a forecaster, from the network itself.

Neighbors are listed with one half of the network, and each listed pair is labelled with what the other half says:
whether it is listed there too, and its score there. The same is done with quarters, so that the fit can learn how the
labels change as the data doubles. By time, the labels always come from the period that follows.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Csr, Positions, entry_keys, entry_rows, search_sorted_keys
from simcore.sampling.splits import draw_sequence
from simcore.trust.fitting import Examples
from simcore.trust.samples import Sample
from simcore_fallback.forecasts import Forecaster, NeighborLists, compute_features, count_independent
from simcore_fallback.sampling import mix

Labeller = Callable[[Sample, Sample, float], dict[str, Examples]]
"""From the sample that lists, the one that labels, and a number of rows, to each measure's examples."""

_EXAMPLES_PER_ROW = 16
_MAX_LISTED_PAIRS = 200_000
_MIN_ROWS = 20
_MAX_EXAMPLES = 160_000
_MAX_IMPORTANCE = 8


def make_training_examples(sample: Sample, repeats: int, row_count: int, label: Labeller) -> dict[str, Examples]:
    """Return each measure's examples from halves and from quarters of the sample, of about `row_count` rows in all."""
    parts = []
    for halvings, share, listing, labelling in _pair_samples(sample, repeats):
        examples = label(listing, labelling, row_count * share)
        examples = {key: _thin(found, _MAX_EXAMPLES * share, listing.seed_key) for key, found in examples.items()}
        parts.append({key: found._replace(halvings=found.halvings + halvings) for key, found in examples.items()})
    examples = {}
    for key in list(parts[0]):
        fields = zip(*(part.pop(key) for part in parts), strict=True)
        examples[key] = Examples(*(np.concatenate(arrays, axis=-1) for arrays in fields))
    return examples


def label_candidates(listing: Sample, labelling: Sample, row_count: float) -> dict[str, Examples]:
    """Return examples for a ranker: candidates, with their fresh scores. None counts as listed again."""
    rows, row_weights = _draw_rows(listing, row_count)
    return _label(listing.lister.list_candidates(rows), row_weights, listing, labelling, 0)[0]


def label_neighbors(rankers: Mapping[str, Forecaster]) -> Labeller:
    """Return what makes examples for a forecaster, from the lists of these rankers or, without any, of the scores."""
    return partial(_label_neighbors, rankers)


def limit_row_count(count: float, k: int) -> int:
    """Return how many lists of length k to make. Long lists come in smaller numbers, so that fitting stays cheap."""
    return max(int(min(count, _MAX_LISTED_PAIRS / k)), _MIN_ROWS)


def _pair_samples(sample: Sample, repeats: int) -> Iterator[tuple[int, float, Sample, Sample]]:
    """Yield how often the sample was halved, a share of the rows, a part that lists, and a part that labels."""
    if sample.context.kind == "time":
        yield 1, 1 / 2, *sample.split(0)
        quarters = [quarter for half in sample.split(0) for quarter in half.split(0)]
        for earlier, later in pairwise(quarters):
            yield 2, 1 / 6, earlier, later
        return
    for repeat in range(repeats):
        halves = sample.split(repeat)
        # The halves get more of the rows, as the extrapolation leans on them twice as much.
        for halvings, share, (one, other) in ((1, 0.3, halves), (2, 0.2, halves[0].split(0))):
            yield halvings, share / repeats, one, other
            yield halvings, share / repeats, other, one


def _label_neighbors(
    rankers: Mapping[str, Forecaster], listing: Sample, labelling: Sample, row_count: float
) -> dict[str, Examples]:
    rows, row_weights = _draw_rows(listing, row_count)
    all_lists = listing.lister.list_neighbors(rows, rankers)
    examples, patterns = _label(all_lists, row_weights, listing, labelling, 0 if rankers else listing.context.k)
    for key, fresh in (labelling.lister.list_neighbors(rows, rankers) if rankers else {}).items():
        _, recurs = search_sorted_keys(entry_keys(Csr(fresh.indptr, fresh.indices)), entry_keys(patterns[key]))
        examples[key] = examples[key]._replace(recurs=recurs)
    return examples


def _label(
    all_lists: dict[str, NeighborLists], row_weights: NDArray[np.float64], listing: Sample, labelling: Sample, k: int
) -> tuple[dict[str, Examples], dict[str, Csr]]:
    """Return examples from some entries of the lists, and those pairs. A pair recurs if it is in the top k."""
    drawn = {key: _draw_entries(lists, listing.seed_key) for key, lists in all_lists.items()}
    patterns = {
        key: Csr(np.searchsorted(drawn[key], lists.indptr), lists.indices[drawn[key]])
        for key, lists in all_lists.items()
    }
    rows = next(iter(all_lists.values())).rows
    fresh = labelling.lister.engine.score_pairs(rows, patterns, k, with_totals=k > 0)
    examples = {}
    for key, lists in all_lists.items():
        entries = drawn[key]
        weights = row_weights * np.maximum(np.diff(lists.indptr) / _EXAMPLES_PER_ROW, 1)
        examples[key] = Examples(
            features=compute_features(lists, entries),
            counts=count_independent(lists)[entries],
            scores=lists.scores[entries],
            weights=weights[entry_rows(patterns[key])].astype(np.float32),
            halvings=np.zeros(len(entries), np.int8),
            recurs=fresh[key].in_top_k,
            fresh_scores=fresh[key].values,
        )
    return examples, patterns


def _thin(examples: Examples, count: float, seed_key: np.uint64) -> Examples:
    """Return at most about this many examples. Pairs with few shared users are many and alike, so more of them go."""
    if len(examples.scores) <= count:
        return examples
    importance = examples.counts.clip(max=_MAX_IMPORTANCE)
    probabilities = (count * importance / importance.sum()).clip(max=1).astype(np.float32)
    kept = np.flatnonzero(draw_sequence(mix(np.array([seed_key]))[0], len(importance)) < probabilities)
    return Examples._make(array[..., kept] for array in examples._replace(weights=examples.weights / probabilities))


def _draw_rows(sample: Sample, row_count: float) -> tuple[Positions, NDArray[np.float64]]:
    """Return about this many rows, half drawn evenly and half by degree; and how many rows each stands for."""
    # By this sample's degrees alone: those of the whole would give away the other half's.
    degrees = sample.lister.engine.degrees
    count = limit_row_count(row_count, sample.context.k)
    linked = np.flatnonzero(degrees)
    probabilities = np.ones(len(linked))
    if count < len(linked):
        probabilities = (count / 2 * (1 / len(linked) + degrees[linked] / degrees.sum())).clip(max=1)
    is_drawn = draw_sequence(~sample.seed_key, len(linked)) < probabilities
    return linked[is_drawn], 1 / probabilities[is_drawn]


def _draw_entries(lists: NeighborLists, seed_key: np.uint64) -> Positions:
    """Return about _EXAMPLES_PER_ROW entries of each list."""
    lengths = np.diff(lists.indptr)
    return np.flatnonzero(draw_sequence(seed_key, len(lists.indices)) * np.repeat(lengths, lengths) < _EXAMPLES_PER_ROW)
