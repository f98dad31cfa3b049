"""Recurrence: the share of the neighbors listed from one sample that an independent sample lists too.

Each list holds an object's k nearest neighbors. On a large network only some objects are listed, drawn from every
band of degree and weighted back (stratified sampling). The counts are kept by band, and by the overlap of the listed
pair, from which `forecast_recurrence` extrapolates to more users.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import parse_spec
from simcore.data.csr import (
    Arrays,
    Csr,
    Positions,
    empty_pattern,
    entry_keys,
    entry_rows,
    pattern_from_keys,
    search_sorted_keys,
    slice_rows,
    stack_rows,
    sum_by_row,
)
from simcore.data.network import Network
from simcore.data.table import Row, average_with_errors
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import Engine
from simcore.errors import InputError
from simcore.options.records import Resources
from simcore.sampling.splits import RandomStream, Splitter
from simcore.trust.calibration import fit_rankers
from simcore.trust.neighbor_lists import NeighborLister, pool_size
from simcore.trust.samples import get_random_kind, make_root_sample
from simcore_fallback.forecasts import Forecaster
from simcore_fallback.sampling import make_key, mix

TOP_K = 10
"""The neighbors in a list, by default."""
EXPECTED = "@expected"
"""After a measure's key, this says that its lists are ranked by the score to expect in a fresh sample."""
MAX_LISTED_OBJECTS = 2000
FACTORS = (1, 2, 4)
"""The forecast is for these multiples of the input's users."""

Tally = NDArray[np.float64]
"""Counts of listed neighbors, with three axes: recurring and all; the band; the class of overlap.

A stack of tallies has the repeats as a further, first axis.
"""

_BAND_MINIMUMS = np.outer(10 ** np.arange(10), (1, 2, 5)).ravel()
_OVERLAP_MINIMUMS = np.array([1, 2, 3, 4, 6, 9, 14, 22, 40, 80, 200])
_PAIRS_PER_BAND, _MIN_DRAWN_PER_BAND = 1e6, 40
# Listing a pair under all measures costs as much as this many updates.
_FRUGAL_PAIRS_PER_BAND, _UPDATES_PER_PAIR = 5e5, 8
_MAX_SUBSAMPLE_UPDATES, _MIN_SUBSAMPLE = 5e7, 500
_CANDIDATES_AT_ONCE = 600_000
# The constants of the forecast were chosen on public networks; docs/stability.md gives their record.
_SIZE_EFFECT_KEPT = 0.75
_PRIOR_PAIRS = 3
_MARGIN_PER_DOUBLING, _MARGIN_OF_STEP = 0.03, 0.3
_NORMAL = NormalDist()


class SampleLister:
    """Makes, for any sample, the lists that `compute --top-k` would store."""

    def __init__(
        self,
        score_spec: ScoreSpec,
        resources: Resources,
        seed: int = 0,
        get_training_sample: Callable[[], Network] | None = None,
        k: int = TOP_K,
    ) -> None:
        """Ranking by `expected` is fitted once, to the training sample, and then serves for every sample."""
        # float32 is what `compute` stores, and it decides which scores tie.
        self._score_spec = score_spec.in_float32()
        self.resources, self._seed, self._get_training_sample = resources, seed, get_training_sample
        self._k = k
        self._rankers: dict[str, dict[str, Forecaster]] = {}

    def lists(self, sample: Network, keys: Sequence[str], rows: Positions) -> dict[str, Csr]:
        """Return these objects' lists for each key, which may end in EXPECTED."""
        score_spec = self._select(keys)
        by_score = {}
        if score_spec.specs:
            by_score = Engine(sample, score_spec, self.resources, top_only=True).compute_rows(rows, self._k)
        return {key: by_score[key] if key in by_score else self._list_by_expected(sample, key, rows) for key in keys}

    def _select(self, keys: Sequence[str]) -> ScoreSpec:
        return replace(self._score_spec, specs=tuple(spec for spec in self._score_spec.specs if spec.key in keys))

    def _list_by_expected(self, sample: Network, key: str, rows: Positions) -> Csr:
        """Return the lists by expected score. They are empty if the network is too small to fit that."""
        key = key.removesuffix(EXPECTED)
        score_spec = self._select([key])
        if key not in self._rankers and self._get_training_sample:
            try:
                training = self._get_training_sample()
                root = make_root_sample(
                    training, get_random_kind(training), score_spec, self._k, self.resources, self._seed
                )
                self._rankers[key] = fit_rankers(root, 1)
            except InputError:
                self._rankers[key] = {}
        if not self._rankers.get(key):
            return empty_pattern(len(rows))
        lister = NeighborLister(sample, score_spec, self._k, self.resources)
        strips = np.array_split(rows, 1 + len(rows) * pool_size(self._k) // _CANDIDATES_AT_ONCE)
        parts = (lister.list_neighbors(strip, self._rankers[key])[key] for strip in strips)
        return stack_rows([Csr(part.indptr, part.indices, part.sort_keys) for part in parts])


class DegreeBands:
    """The objects in bands of degree: 1, 2 to 4, 5 to 9, 10 to 19 and so on. Only bands with an object count."""

    def __init__(self, network: Network, *, frugal: bool = False) -> None:
        """With `frugal`, samples hold fewer of the objects with long rows."""
        degrees = network.object_degrees
        all_bands = np.searchsorted(_BAND_MINIMUMS, degrees, side="right") - 1
        used, self.sizes = np.unique(all_bands[all_bands >= 0], return_counts=True)
        self.min_degrees = _BAND_MINIMUMS[used]
        self.max_degrees = np.minimum(_BAND_MINIMUMS[used + 1] - 1, degrees.max(initial=0))
        self.of_objects = np.where(all_bands < 0, -1, np.searchsorted(used, all_bands))
        """Each object's band, or -1 if it has no link."""
        self._sample_sizes = self.sizes
        if self.sizes.sum() > MAX_LISTED_OBJECTS:
            # The rows of hubs are long, and hubs weigh little in a figure for all objects.
            updates = self.min_degrees * _mean_link_degree(network)
            costs = np.minimum(updates, len(degrees))
            affordable = np.maximum(_PAIRS_PER_BAND / costs, _MIN_DRAWN_PER_BAND)
            if frugal:
                costs += updates / _UPDATES_PER_PAIR
                affordable = np.maximum(_FRUGAL_PAIRS_PER_BAND / costs, _MIN_DRAWN_PER_BAND / 2)
            wanted = np.minimum(self.sizes, affordable.astype(np.int64))
            # Small bands stay whole, and the others share equally what is left.
            ascending = np.sort(wanted)
            left = MAX_LISTED_OBJECTS - np.cumsum(ascending) + ascending
            self._sample_sizes = wanted.clip(max=(left // np.arange(len(ascending), 0, -1)).max())

    def sample(self, splitter: Splitter, repeat: int) -> Positions:
        """Return at most MAX_LISTED_OBJECTS objects from all bands, ascending."""
        hashes = mix(splitter.object_hashes ^ make_key(splitter.seed, repeat, RandomStream.ROWS))
        drawn = [np.empty(0, np.int64)]
        for band, size in enumerate(self._sample_sizes):
            members = np.flatnonzero(self.of_objects == band)
            drawn.append(members[np.argsort(hashes[members])[:size]])
        return np.sort(np.concatenate(drawn))

    def weights(self, sample: Positions) -> NDArray[np.float64]:
        """Return, for each object of a sample, for how many objects of its band it stands."""
        bands = self.of_objects[sample]
        weights: NDArray[np.float64] = self.sizes[bands] / np.bincount(bands)[bands]
        return weights


def subsample(objects: NDArray[np.bool_], network: Network, splitter: Splitter) -> NDArray[np.bool_]:
    """Mark all of the marked objects, or a random part of them if their rows would be much work."""
    updates = network.object_degrees[objects].sum() * _mean_link_degree(network)
    share = max(_MAX_SUBSAMPLE_UPDATES / updates, _MIN_SUBSAMPLE / np.count_nonzero(objects))
    hashes = mix(splitter.object_hashes ^ make_key(splitter.seed, 0, RandomStream.ROWS))
    return np.logical_and(objects, hashes <= share * 2.0**64)


def sort_neighbors(lists: Csr, row: int) -> list[int]:
    """Return one row's neighbors, best first."""
    _, neighbors, scores = slice_rows(lists, row, row + 1)
    return list(neighbors[np.argsort(-scores, kind="stable")].tolist())


def count_recurring(first: Csr, second: Csr) -> NDArray[np.int64]:
    """Return two counts for each row: the entries of both lists that recur, and all their entries."""
    common = sum_by_row(first.indptr, _mark_recurring(first, second))
    return np.array([2 * common, np.diff(first.indptr) + np.diff(second.indptr)])


def tally_recurrence(
    samples: Sequence[Network],
    keys: Sequence[str],
    bands: DegreeBands,
    rows: Positions,
    lister: SampleLister,
    by_overlap: bool,
) -> Arrays:
    """Return each measure's `Tally`, from the lists of these objects in both samples.

    With one sample only, nothing recurs. Without `by_overlap`, there is one class of overlap.
    """
    class_count = len(_OVERLAP_MINIMUMS) + 1 if by_overlap else 1
    tallies = {key: np.zeros((2, len(bands.sizes) * class_count)) for key in keys}
    row_weights = bands.weights(rows)
    all_lists = [lister.lists(sample, keys, rows) for sample in samples]
    for sample, lists, other_lists in zip(samples, all_lists, all_lists[::-1], strict=True):
        overlaps = _count_overlaps(sample, rows, lists, lister.resources) if by_overlap else {}
        for key, (recurring, listed) in tallies.items():
            owners = entry_rows(lists[key])
            cells = bands.of_objects[rows][owners] * class_count
            if by_overlap:
                cells += np.searchsorted(_OVERLAP_MINIMUMS, overlaps[key], "right")
            listed += np.bincount(cells, row_weights[owners], len(listed))
            if len(samples) > 1:
                recurs = _mark_recurring(lists[key], other_lists[key])
                recurring += np.bincount(cells, row_weights[owners] * recurs, len(listed))
    return {key: tally.reshape(2, len(bands.sizes), class_count) for key, tally in tallies.items()}


def recurrence_share(tally: Tally) -> float | None:
    """Return the share of a tally's listed neighbors that recur, or None if there are none."""
    listed = tally[1].sum()
    return float(tally[0].sum() / listed) if listed else None


def summarise_repeats(stack: Tally, name: str = "recurrence") -> Row:
    """Return the mean, standard deviation and standard error of recurrence over a stack of tallies, under this name."""
    return average_with_errors([{name: recurrence_share(tally)} for tally in stack], [name])


def compare_with_reshuffle(stack: Tally, reshuffled: Tally) -> Row:
    """Return the recurrence of the input and of its reshuffles, and the difference, `beyond_popularity`."""
    row = summarise_repeats(stack) | summarise_repeats(reshuffled, "recurrence_reshuffled")
    observed, by_popularity = row["recurrence"], row["recurrence_reshuffled"]
    row["beyond_popularity"] = None if observed is None or by_popularity is None else observed - by_popularity
    return row


def forecast_recurrence(whole: Tally, halves: Tally, quarters: Tally) -> list[Row]:
    """Return a forecast for each of the FACTORS, from stacks of tallies on all, half and a quarter of the users.

    More users help in two ways. Listed pairs come to share more users, and such pairs recur more often: this is known
    up to the whole input, whose own lists show their overlaps. And at a given overlap, recurrence changes with size:
    this is seen from a quarter to a half, and carried on. The two make the step of each doubling, on the probit scale,
    where recurrence grows nearly in a line. There is no forecast if a quarter of the users lists nothing.
    """
    spread = np.std([_probit(recurrence_share(tally) or 0) for tally in halves])
    whole, halves, quarters = (stack.sum(axis=(0, 2)) for stack in (whole, halves, quarters))
    if not all(tally[1].any() for tally in (whole, halves, quarters)):
        return []
    of_halves = _probit(recurrence_share(halves) or 0)
    gain_by_overlap = _probit(_apply_rates(halves, whole)) - of_halves
    size_effect = of_halves - _probit(_apply_rates(quarters, halves))
    step = max(0.0, gain_by_overlap + _SIZE_EFFECT_KEPT * size_effect)
    rows = []
    for doublings, factor in enumerate(FACTORS, 1):
        middle = of_halves + doublings * step
        margin = doublings * (_MARGIN_PER_DOUBLING + _MARGIN_OF_STEP * step + spread)
        probits = {"recurrence": middle, "low": middle - margin, "high": middle + margin}
        rows.append({"users_factor": factor} | {name: _NORMAL.cdf(float(z)) for name, z in probits.items()})
    return rows


def _apply_rates(smaller: Tally, larger: Tally) -> float:
    """Return the recurrence of the larger sample's lists, if each class of overlap recurred as in the smaller one."""
    rates = (smaller[0] + _PRIOR_PAIRS * (recurrence_share(smaller) or 0)) / (smaller[1] + _PRIOR_PAIRS)
    return float((rates * larger[1]).sum() / larger[1].sum())


def _probit(share: float) -> float:
    return _NORMAL.inv_cdf(min(max(share, 1e-4), 1 - 1e-4))


def _mean_link_degree(network: Network) -> float:
    """Return the degree of the average link's user."""
    return float((network.user_degrees**2).sum() / network.link_count)


def _mark_recurring(lists: Csr, others: Csr) -> NDArray[np.bool_]:
    return search_sorted_keys(entry_keys(others), entry_keys(lists))[1]


def _count_overlaps(sample: Network, rows: Positions, lists: Mapping[str, Csr], resources: Resources) -> Arrays:
    """Return the shared users of each measure's listed pairs. A pair that several measures list is counted once."""
    keys = {measure: entry_keys(pattern) for measure, pattern in lists.items()}
    pairs = np.sort(np.concatenate(list(keys.values())))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    engine = Engine(sample, ScoreSpec((parse_spec("cn"),), dtype="float32"), resources)
    overlaps = engine.score_pairs(rows, {"cn": pattern_from_keys(pairs, np.arange(len(rows)))})["cn"].overlaps
    return {measure: overlaps[np.searchsorted(pairs, own_keys)] for measure, own_keys in keys.items()}
