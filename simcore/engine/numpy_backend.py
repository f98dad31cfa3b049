"""The NumPy backend, which runs simcore_fallback in parts that fit the memory budget.

It serves --engine=numpy, machines without Numba, and `verify`. Its functions up to `swap_links` are the interface of
a backend: `numba_backend` has the same, with the same results within rounding.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec
from simcore.data.csr import Csr, Positions
from simcore.data.network import Network
from simcore.engine.score_spec import MinOverlaps, PairScores, PairSummer, RowSplitter, ScoreSpec, make_empty_scores
from simcore.options.records import Controls, Resources
from simcore.runtime.tasks import split_by_cost
from simcore_fallback import forecasts, sampling, significance, user_scoring
from simcore_fallback.forecasts import Forecaster, NeighborLists
from simcore_fallback.formulas import MeasureSettings
from simcore_fallback.links import Links, Values
from simcore_fallback.significance import ConfigurationModel, HistogramScale
from simcore_fallback.strips import StripEngine, select_top_k, sum_over_pairs

# The working arrays of a forecast or a p-value take about 400 bytes a pair.
_PAIRS_AT_ONCE = 2**13
_LINKS_AT_ONCE = 2**18
# A row's working arrays get one part in this many of the memory budget.
_BUDGET_PARTS = 4


def make_rows(network: Network, score_spec: ScoreSpec, resources: Resources, top_only: bool = False) -> "NumpyRows":
    """Return what computes the rows of measures that need a shared user. `top_only` is as in `Engine`."""
    return NumpyRows(network, score_spec, resources.budget)


def make_pair_summer(samples: tuple[Network, Network], score_spec: ScoreSpec, resources: Resources) -> PairSummer:
    """Return the function that sums over the pairs of two samples, for any measures but `ease`."""
    engines = [make_strip_engine(sample, score_spec.controls, resources.budget // 2) for sample in samples]
    return partial(sum_over_pairs, engines, [make_settings(spec, score_spec.controls) for spec in score_spec.specs])


def make_user_scoring(width: int, resources: Resources) -> ModuleType:
    """Return what sums and ranks users' scores."""
    return user_scoring


def get_request_kernel() -> None:
    """Return the class that answers single requests. NumPy has none, so a `ListServer` does the sums itself."""


def compute_forecasts(lists: NeighborLists, forecaster: Forecaster, resources: Resources) -> Values:
    """Return four rows, with a column for each listed pair: `confidence`, `expected`, `low` and `high`."""
    result = np.empty((4, len(lists.indices)), lists.scores.dtype)
    for entries, part in _split_lists(lists):
        features = forecasts.compute_features(part, np.arange(len(part.indices)))
        result[:, entries] = forecasts.predict(forecaster, features, forecasts.count_independent(part), part.scores)
    return result


def compute_p_values(lists: NeighborLists, model: ConfigurationModel, resources: Resources) -> Values:
    """Return two rows, with a column for each listed pair: `chance` and `log10_p`."""
    result = np.empty((2, len(lists.indices)), lists.scores.dtype)
    for entries, part in _split_lists(lists):
        sources = np.repeat(part.rows, np.diff(part.indptr))
        result[:, entries] = significance.compute_p_values(model, sources, part.indices, part.group_overlaps)
    return result


def tally_p_values(
    network: Network, model: ConfigurationModel, scale: HistogramScale, resources: Resources, split_rows: RowSplitter
) -> NDArray[np.int64]:
    """Return the histogram of the p-values of all pairs. It takes the rows in the parts that `split_rows` yields."""
    engine = make_strip_engine(network, Controls(), resources.budget)
    rows = significance.linked_by_falling_degree(model)
    bins = np.zeros(scale.bin_count + significance.Q_BINS, np.int64)
    for part in split_rows(engine.row_updates[rows], NumpyRows.updates_per_second):
        bins += significance.tally_p_values(engine, rows[part], model, scale)
    return bins


def find_min_overlaps(model: ConfigurationModel, log_level: float, resources: Resources) -> NDArray[np.int32]:
    """Return, for each two degree classes, the smallest overlap whose ln p is at most `log_level`."""
    return significance.find_min_overlaps(model, log_level)


def pair_links(count: int, mirrors: Values, workers: int) -> NDArray[np.int32]:
    """Return each link's partner for a round of swaps, which simcore_fallback.sampling explains."""
    return sampling.pair_links(count, mirrors)


def take_offers(objects: Values, partners: Values, workers: int) -> NDArray[np.int32]:
    """Return the object of each link's partner."""
    return objects[partners]


def find_free_links(network: Network, objects: Values, offers: Values, workers: int) -> NDArray[np.bool_]:
    """Mark the links that can take their offer. `objects` stands in for the network's own `link_objects`."""
    indptr = network.user_starts
    free = np.empty(len(objects), np.bool_)
    for first, stop in split_by_cost((network.user_degrees, _LINKS_AT_ONCE)):
        links = slice(indptr[first], indptr[stop])
        free[links] = sampling.find_free_links(indptr[first : stop + 1], objects[links], offers[links])
    return free


def swap_links(objects: Values, offers: Values, partners: Values, free: Values, workers: int) -> None:
    """Replace `objects` by their offers, where both a link and its partner are free."""
    np.copyto(objects, offers, where=free & free[partners])


class NumpyRows:
    """Rows of the measures that need a shared user, computed one at a time."""

    updates_per_second = 1e7
    workers = 1

    def __init__(self, network: Network, score_spec: ScoreSpec, budget: int) -> None:
        self._score_spec = score_spec
        self._engine = make_strip_engine(network, score_spec.controls, budget)
        self.row_updates: Positions = self._engine.row_updates
        self.degrees: Positions = network.object_degrees
        lookup = _make_overlap_lookup(score_spec.min_overlaps, self.degrees) if score_spec.min_overlaps else None
        self._settings = {}
        for spec in score_spec.specs:
            settings = make_settings(spec, score_spec.controls)
            self._settings[spec.key] = settings._replace(transposed=score_spec.transposed, min_overlap_of=lookup)

    def full_rows(self, rows: Positions) -> dict[str, Csr]:
        """Return all scores of these rows that are not 0, by measure."""
        return self._compute_rows(rows, None)

    def top_rows(self, rows: Positions, k: int, max_lengths: Positions, overlaps: bool) -> dict[str, Csr]:
        """Return each row's top k by measure and, with `overlaps`, their c under `<key>@overlap`."""
        blocks = self._compute_rows(rows, k)
        if overlaps:
            for key, pairs in self.score_pairs(rows, blocks, 0, False).items():
                blocks[f"{key}@overlap"] = blocks[key]._replace(data=pairs.overlaps)
        return blocks

    def score_pairs(
        self, rows: Positions, patterns: Mapping[str, Csr], k: int, with_totals: bool
    ) -> dict[str, PairScores]:
        """Return the scores of the pairs in each measure's pattern, as `Engine.score_pairs` does."""
        dtype = self._score_spec.dtype
        results = {key: make_empty_scores(patterns[key], dtype) for key in self._settings}
        for i, position in enumerate(rows):
            row = self._engine.row(position, self._score_spec.candidates)
            for key, settings in self._settings.items():
                result = results[key]
                entries = slice(*patterns[key].indptr[i : i + 2])
                wanted = patterns[key].indices[entries]
                scores = row.scores(settings, dtype)
                present: Any = np.flatnonzero(np.isin(wanted, row.columns))
                positions = np.searchsorted(row.columns, wanted[present])
                result.values[entries][present] = scores[positions]
                result.overlaps[entries][present] = row.c[positions]
                if k:
                    result.in_top_k[entries] = np.isin(wanted, row.columns[select_top_k(scores, k)])
                result.totals[i] = scores.sum(dtype=np.float64), np.abs(scores).sum(dtype=np.float64)
        return results

    def _compute_rows(self, rows: Positions, k: int | None) -> dict[str, Csr]:
        score_spec = self._score_spec
        blocks = self._engine.strip(rows, list(self._settings.values()), score_spec.dtype, k, score_spec.candidates)
        return dict(zip(self._settings, blocks, strict=True))


def make_strip_engine(network: Network, controls: Controls, budget: int) -> StripEngine:
    """Return the reference's engine for this network."""
    arrays = network.user_starts, network.link_objects, network.ratings
    links = Links(*arrays, len(network.objects), controls.weighting, network.population)
    return StripEngine(links, budget // _BUDGET_PARTS, _invert_in_place)


def make_settings(spec: MeasureSpec, controls: Controls) -> MeasureSettings:
    """Return a measure and its controls in the reference's terms."""
    measure = spec.function or spec.name
    return MeasureSettings(measure, spec.parameters, controls.shrinkage, controls.min_overlap, controls.min_score)


def _invert_in_place(symmetric: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the inverse by SciPy, because NumPy would hold the matrix four times."""
    from scipy.linalg import inv

    return np.asarray(inv(symmetric.T, overwrite_a=True, check_finite=False).T)


def _make_overlap_lookup(min_overlaps: MinOverlaps, degrees: Positions) -> Callable[[Values, Values], Values]:
    """Return the function from k_a and k_b to the c that a pair needs."""
    class_of_degree = np.zeros(degrees.max() + 1, np.int64)
    class_of_degree[degrees] = min_overlaps.classes
    return lambda ka, kb: min_overlaps.table[class_of_degree[ka.astype(int)], class_of_degree[kb.astype(int)]]


def _split_lists(lists: NeighborLists) -> Iterator[tuple[slice, NeighborLists]]:
    """Yield a few lists at a time, each after the slice of its entries."""
    for first, stop in split_by_cost((np.diff(lists.indptr), _PAIRS_AT_ONCE)):
        indptr = lists.indptr[first : stop + 1]
        entries = slice(indptr[0], indptr[-1])
        yield entries, lists.take(entries, indptr - indptr[0])._replace(rows=lists.rows[first:stop])
