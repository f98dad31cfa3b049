"""Objects' ten nearest neighbors in a sample, and what two samples' lists have in common.

Objects in bands of degree, and a bounded sample of them that stands for every band.

Recurrence: the share of the neighbors listed from one sample that an independent sample lists too.

How recurrence will grow with more users, from samples of those that there are.

More users help in two ways. Listed pairs come to share more users, and such pairs recur more often: this is known up
to the whole input, whose own lists show their overlaps. And at a given overlap, recurrence drifts with the size: this
is seen from a quarter to a half of the users, and carried on. The two make the step of each doubling, on the probit
scale, where recurrence grows nearly in a line.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import parse_measures
from simcore.data.csr import (
    Arrays,
    Csr,
    Positions,
    entry_keys,
    entry_rows,
    pattern_from_keys,
    search_sorted_keys,
    stack_rows,
)
from simcore.data.network import Network
from simcore.data.table import Row, average_rows
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import Engine
from simcore.errors import InputError
from simcore.options.records import Resources
from simcore.sampling.splits import RandomStream, Splitter
from simcore.trust.calibration import fit_rankers, make_root_sample
from simcore.trust.neighbor_lists import NeighborLister
from simcore_fallback.forecasts import Forecaster
from simcore_fallback.sampling import make_key, mix

LENGTH = 10
EXPECTED = "@expected"
"""After a measure's key: its lists are ranked by the score to expect in a fresh sample."""


class SampleLister:
    """Makes the lists that `compute --top-k=10` would store."""

    def __init__(
        self,
        score_spec: ScoreSpec,
        resources: Resources,
        seed: int = 0,
        to_learn_on: Callable[[], Network] | None = None,
    ) -> None:
        """Ranking by `expected` is learnt once, on what `to_learn_on` gives, and then serves as a formula."""
        # float32 is what `compute` stores, and it decides which scores tie.
        wide = any(spec.measure.wide_range for spec in score_spec.specs)
        self._score_spec = replace(score_spec, dtype="float64" if wide else "float32")
        self.resources, self._seed, self._to_learn_on = resources, seed, to_learn_on
        self._rankers: dict[str, dict[str, Forecaster]] = {}

    def lists(self, sample: Network, keys: Sequence[str], rows: Positions) -> dict[str, Csr]:
        plain = self._only(keys)
        found = Engine(sample, plain, self.resources, top_only=True).top_rows(rows, LENGTH) if plain.specs else {}
        return {key: found[key] if key in found else self._by_expected(sample, key, rows) for key in keys}

    def _only(self, keys: Sequence[str]) -> ScoreSpec:
        return replace(self._score_spec, specs=tuple(spec for spec in self._score_spec.specs if spec.key in keys))

    def _by_expected(self, sample: Network, key: str, rows: Positions) -> Csr:
        """The lists are empty if the network is too small to learn on."""
        key = key.removesuffix(EXPECTED)
        score_spec = self._only([key])
        if key not in self._rankers and self._to_learn_on:
            try:
                whole = make_root_sample(self._to_learn_on(), score_spec, LENGTH, self.resources, self._seed)
                self._rankers[key] = fit_rankers(whole, 1)
            except InputError:
                self._rankers[key] = {}
        if not self._rankers.get(key):
            return Csr(np.zeros(len(rows) + 1, np.int64), np.empty(0, np.int32), np.empty(0))
        lister = NeighborLister(sample, score_spec, LENGTH, self.resources)
        parts = (lister.lists(some, self._rankers[key])[key] for some in np.array_split(rows, 1 + len(rows) // 10_000))
        return stack_rows([Csr(part.indptr, part.indices, part.sort_keys) for part in parts])


def recurs_mask(lists: Csr, others: Csr) -> NDArray[np.bool_]:
    """Marks the neighbors that the same row of `others` lists too."""
    return search_sorted_keys(entry_keys(others), entry_keys(lists))[1]


def count_recurring(first: Csr, second: Csr) -> NDArray[np.int64]:
    """For each row, how many entries of the two lists recur; and how many they have."""
    common = np.bincount(entry_rows(first)[recurs_mask(first, second)], minlength=len(first.indptr) - 1)
    return np.array([2 * common, np.diff(first.indptr) + np.diff(second.indptr)])


def count_overlaps(
    sample: Network, rows: Positions, lists: Sequence[Csr], resources: Resources
) -> list[NDArray[np.int32]]:
    """The shared users of each listed pair."""
    keys = [entry_keys(each) for each in lists]
    pairs = np.sort(np.concatenate(keys))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    counting = Engine(sample, ScoreSpec(parse_measures("cn").specs), resources)
    counts = counting.score_pairs(rows, {"cn": pattern_from_keys(pairs, np.arange(len(rows)))})["cn"].overlaps
    return [counts[np.searchsorted(pairs, each)] for each in keys]


def sort_neighbors(lists: Csr, row: int) -> list[int]:
    part = slice(*lists.indptr[row : row + 2])
    return [int(column) for column in lists.indices[part][np.argsort(-lists.data[part], kind="stable")]]


MOST_ROWS = 2000
_MOST_UPDATES, _FEWEST_OBJECTS = 5e7, 500
_PAIRS_PER_BAND, _FEWEST_ROWS = 1e6, 40
_LEAST_DEGREES = np.outer(10 ** np.arange(10), (1, 2, 5)).ravel()


@dataclass(frozen=True, eq=False)
class DegreeBins:
    """Degrees 1, 2 to 4, 5 to 9, 10 to 19 and so on. Only bands with an object are held."""

    least: Positions
    most: Positions
    sizes: Positions
    of_objects: Positions
    """Each object's band; -1 if it has no link."""
    drawn: Positions
    """How many objects of each band a sample has."""

    @classmethod
    def of(cls, network: Network) -> "DegreeBins":
        degrees = network.object_degrees
        places = np.searchsorted(_LEAST_DEGREES, degrees, side="right") - 1
        held, sizes = np.unique(places[places >= 0], return_counts=True)
        least, most = _LEAST_DEGREES[held], np.minimum(_LEAST_DEGREES[held + 1] - 1, degrees.max(initial=0))
        drawn = sizes
        if sizes.sum() > MOST_ROWS:
            # The rows of hubs are long, and hubs weigh little in a figure for all objects.
            pairs = np.minimum(least * _activity(network), len(degrees))
            drawn = np.minimum(sizes, np.maximum(_PAIRS_PER_BAND / pairs, _FEWEST_ROWS).astype(np.int64))
            # Small bands stay whole, and the others share what is left.
            rising = np.sort(drawn)
            drawn = drawn.clip(max=((MOST_ROWS - np.cumsum(rising) + rising) // np.arange(len(rising), 0, -1)).max())
        return cls(least, most, sizes, np.where(places < 0, -1, np.searchsorted(held, places)), drawn)

    def sample(self, splitter: Splitter, repeat: int) -> Positions:
        """At most MOST_ROWS objects, ascending."""
        noise = mix(splitter.object_hashes ^ make_key(splitter.seed, repeat, RandomStream.ROWS))
        members = (np.flatnonzero(self.of_objects == band) for band in range(len(self.sizes)))
        drawn = [each[np.argsort(noise[each])[:count]] for each, count in zip(members, self.drawn, strict=True)]
        return np.sort(np.concatenate([np.empty(0, np.int64), *drawn]))

    def weights(self, rows: Positions) -> NDArray[np.float64]:
        """For how many objects of its band each of these stands."""
        bands = self.of_objects[rows]
        return self.sizes[bands] / np.bincount(bands)[bands]


def subsample(objects: NDArray[np.bool_], network: Network, splitter: Splitter) -> NDArray[np.bool_]:
    """All the marked objects, or a random part of them if their rows would be much work."""
    work = network.object_degrees[objects].sum() * _activity(network)
    share = max(_MOST_UPDATES / work, _FEWEST_OBJECTS / np.count_nonzero(objects))
    kept: NDArray[np.bool_] = (
        mix(splitter.object_hashes ^ make_key(splitter.seed, 0, RandomStream.ROWS)) <= share * 2.0**64
    )
    return objects & kept


def _activity(network: Network) -> float:
    """The degree of the average link's user."""
    return float((network.user_degrees**2).sum() / network.link_count)


Tally = NDArray[np.float64]
"""Listed neighbors of all objects, estimated from some. Its axes are: recurring or listed, band of degree, and
class of overlap. A stack of tallies has the repeats as its first axis."""

_LEAST_OVERLAPS = np.array([1, 2, 3, 4, 6, 9, 14, 22, 40, 80, 200])
_NONE = np.zeros(1, np.int32)


def tally_recurrence(
    samples: Sequence[Network],
    keys: Sequence[str],
    bands: DegreeBins,
    rows: Positions,
    maker: SampleLister,
    by_overlap: bool,
) -> Arrays:
    """For each key. With one sample only, nothing recurs. Without `by_overlap` there is one class."""
    lists = [maker.lists(sample, keys, rows) for sample in samples]
    shape = len(bands.sizes), len(_LEAST_OVERLAPS) + 1 if by_overlap else 1
    found, weights = {key: np.zeros((2, shape[0] * shape[1])) for key in keys}, bands.weights(rows)
    for sample, own, other in zip(samples, lists, lists[::-1], strict=True):
        shared = (
            count_overlaps(sample, rows, list(own.values()), maker.resources) if by_overlap else [_NONE] * len(keys)
        )
        for key, counts in zip(keys, shared, strict=True):
            places = entry_rows(own[key])
            cells = bands.of_objects[rows][places] * shape[1] + np.searchsorted(_LEAST_OVERLAPS, counts, "right")
            recurs = own is not other and recurs_mask(own[key], other[key])
            for total, counted in zip(found[key], (weights[places] * recurs, weights[places]), strict=True):
                total += np.bincount(cells, counted, len(total))
    return {key: tally.reshape(2, *shape) for key, tally in found.items()}


def recurrence_share(tally: Tally) -> float | None:
    listed = tally[1].sum()
    return float(tally[0].sum() / listed) if listed else None


def summarise_repeats(stack: Tally, name: str = "recurrence") -> Row:
    return average_rows([{name: recurrence_share(tally)} for tally in stack], [name])


def compare_with_reshuffle(stack: Tally, reshuffled: Tally) -> Row:
    row = summarise_repeats(stack) | summarise_repeats(reshuffled, "recurrence_reshuffled")
    own, popularity = row["recurrence"], row["recurrence_reshuffled"]
    return row | {"beyond_popularity": None if own is None or popularity is None else own - popularity}


def tabulate_degree_bins(
    bands: DegreeBins,
    stacks: Mapping[str, Tally],
    reshuffled: Mapping[str, Tally],
    correlations: Sequence[Mapping[str, Row]],
) -> list[Row]:
    """`correlations` has, for each band, each measure's ρ. That is of the scores, whatever ranks the lists."""
    return [
        {"measure": key, "least_degree": int(least), "most_degree": int(most), "objects": int(size)}
        | compare_with_reshuffle(stack[:, :, band], reshuffled[key][:, :, band])
        | correlations[band].get(key.removesuffix(EXPECTED), {"rho": None, "rho_from_here": None})
        for key, stack in stacks.items()
        for band, (least, most, size) in enumerate(zip(bands.least, bands.most, bands.sizes, strict=True))
    ]


FACTORS = (1, 2, 4)
# The constants were chosen on public networks; docs/stability.md gives their record.
_DRIFT_KEPT = 0.75
_PRIOR_PAIRS = 3
_DOUBT_PER_DOUBLING, _DOUBT_OF_STEP, _DOUBT_OF_SPREAD = 0.03, 0.3, 1.0
_NORMAL = NormalDist()


def forecast_recurrence(whole: Tally, halves: Tally, quarters: Tally) -> list[Row]:
    """A row for each factor, from stacks of tallies. None if a quarter of the users is too few to list anything."""
    spread = np.std([_probit(recurrence_share(tally) or 0) for tally in halves])
    whole, halves, quarters = (stack.sum(axis=(0, 2)) for stack in (whole, halves, quarters))
    if not all(tally[1].any() for tally in (whole, halves, quarters)):
        return []
    now = _probit(recurrence_share(halves) or 0)
    by_overlap, drift = _probit(_carried(halves, whole)) - now, now - _probit(_carried(quarters, halves))
    step = max(0.0, by_overlap + _DRIFT_KEPT * drift)
    rows = []
    for doublings, factor in enumerate(FACTORS, 1):
        middle = now + doublings * step
        doubt = doublings * (_DOUBT_PER_DOUBLING + _DOUBT_OF_STEP * step + _DOUBT_OF_SPREAD * spread)
        shares = {"recurrence": middle, "low": middle - doubt, "high": middle + doubt}
        rows.append({"users_factor": factor} | {name: _NORMAL.cdf(float(z)) for name, z in shares.items()})
    return rows


def _carried(smaller: Tally, larger: Tally) -> float:
    """The recurrence of the larger sample's lists, if each class of overlap recurred as in the smaller one."""
    rates = (smaller[0] + _PRIOR_PAIRS * (recurrence_share(smaller) or 0)) / (smaller[1] + _PRIOR_PAIRS)
    return float((rates * larger[1]).sum() / larger[1].sum())


def _probit(share: float) -> float:
    return _NORMAL.inv_cdf(min(max(share, 1e-4), 1 - 1e-4))
