"""Computes stored rows again with the NumPy reference, and says where a result differs.

Scores are compared within the precision that the manual states. So a pair near a cut, such as the k-th neighbor, may be
listed or not: the reference says which pairs must be listed, and which may.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec
from simcore.data.csr import Csr, Positions
from simcore.data.network import Network
from simcore.engine.numpy_backend import make_settings, make_strip_engine
from simcore.options.records import Controls, Resources
from simcore.result import Result
from simcore.store.schema import REQUESTED
from simcore.trust.calibration import Calibration
from simcore.trust.neighbor_lists import (
    compute_pair_statistics,
    compute_sort_keys,
    mean_user_degrees,
    pool_controls,
    pool_size,
)
from simcore.trust.significance import fit_configuration_model
from simcore_fallback.forecasts import NeighborLists
from simcore_fallback.significance import ConfigurationModel, compute_p_values
from simcore_fallback.strips import RowPairs

_PRECISION = {"float32": 2e-6, "float64": 1e-9}
# Forecasts are made in float32 from rounded scores.
_STATISTIC_PRECISION = 1e-3
_NUMPY = Resources(engine="numpy")


class _ReferenceRow:
    """A row by the reference, each score's allowed error, and the columns that `must` and `may` be listed."""

    def __init__(self, scores: NDArray[Any], errors: NDArray[Any], overlaps: NDArray[Any]) -> None:
        self.scores = scores
        self.errors = errors
        self.overlaps = overlaps.astype(np.int32)
        self._low, self._high = scores - errors, scores + errors
        self.must = np.abs(scores) > errors
        self.may = (scores != 0) | (errors > 0)

    def keep_from(self, minimum: float) -> None:
        self.must &= self._low >= minimum
        self.may &= self._high >= minimum

    def keep_positive(self) -> None:
        self.must &= self.scores > 0
        self.may &= self._high > 0

    def keep_best(self, k: int) -> None:
        rivals, sure = np.sort(self._high[self.may]), np.sort(self._low[self.must])
        self.may &= self._high >= (sure[-k] if len(sure) >= k else -np.inf)
        self.must &= self._low > (rivals[-k - 1] if len(rivals) > k else -np.inf)


class RowChecker:
    """Checks rows of a result. It accepts what the run found over all rows: the forecasters, and the level of --fdr."""

    def __init__(self, result: Result, network: Network) -> None:
        self._result, self._network = result, network
        self._get_pairs = lru_cache(2)(self._compute_pairs)
        recorded = result.provenance
        self._controls = Controls(
            **{field.name: recorded[field.name] for field in fields(Controls) if field.name in recorded}
        )
        if "fdr" in recorded:  # even pa then needs a shared user
            self._controls = replace(self._controls, min_overlap=max(self._controls.min_overlap, 1))
        self._top_k = int(recorded["top_k"])
        self._precision = _PRECISION[recorded["dtype"]]
        self._engine = make_strip_engine(network, self._controls, _NUMPY.budget)
        self._calibration = Calibration.from_text(recorded.get("trust_model", "[{},{}]"), recorded["dtype"])

    def find_faults(self, specs: Sequence[MeasureSpec], rows: Positions) -> dict[tuple[str, str], str | None]:
        """Return the first fault of each check and measure, or None. A row is computed once for all of them."""
        checks = {}
        for spec in specs:
            checks["rows", spec.key] = partial(self._score_faults, spec)
            if self._result.figures(spec.key):
                checks["figures", spec.key] = partial(self._statistic_faults, spec)
        found: dict[tuple[str, str], str | None] = dict.fromkeys(checks)
        for row in rows.tolist():
            for name, faults in checks.items():
                found[name] = found[name] or next(faults(row), None)
        return found

    def _score_faults(self, spec: MeasureSpec, row: int) -> Iterator[str]:
        ids, k = self._network.objects, self._top_k
        stored = self._read_row(spec.key, row)
        reference = self._compute_reference(spec, row, self._controls)
        if k:
            reference.keep_positive()
            minimum = min(k, int(reference.must.sum()))
            if not minimum <= len(stored.indices) <= k:
                yield f"{ids[row]}: {len(stored.indices)} neighbors stored, {minimum} expected"
            if spec.key in self._calibration.rankers:
                reference.must = self._find_surely_chosen(spec, row, stored, reference)
            else:
                reference.keep_best(k)
        found = np.zeros(len(ids))
        found[stored.indices] = stored.data
        off = ~reference.may | ~(np.abs(found - reference.scores) <= reference.errors)
        for column in np.flatnonzero(np.where(found != 0, off, reference.must)).tolist():
            yield f"{ids[row]} to {ids[column]}: {found[column]:.9g} stored, {reference.scores[column]:.9g} expected"

    def _statistic_faults(self, spec: MeasureSpec, row: int) -> Iterator[str]:
        key = spec.key
        stored = self._read_row(key, row)
        reference = self._compute_reference(spec, row, self._controls)
        lists = self._make_lists(key, row, stored.indices, stored.data, reference)
        if not len(stored.indices) or not lists.degrees[[row, *stored.indices]].all():
            return
        statistics = compute_pair_statistics(lists, self._calibration.forecasters.get(key), self._null_model, _NUMPY)
        for name, right_values in statistics.items():
            if name not in self._result.figures(key):
                continue
            values = self._read_row(f"{key}@{name}", row).data
            gaps = np.abs(values - right_values)
            if name == "low":  # a signed measure's drops to 0 at a quarter of `high`, and rounding may decide
                high = self._read_row(f"{key}@high", row).data
                gaps[np.isclose(4 * np.maximum(values, right_values), high, _STATISTIC_PRECISION, 0)] = 0
            sizes = np.abs(right_values) + (stored.data if name in ("expected", "low", "high") else 0.01)
            tolerance = 0 if name == "overlap" else _STATISTIC_PRECISION
            if np.any(gaps > tolerance * sizes):
                yield f"{self._network.objects[row]}: wrong {name}"

    def _read_row(self, key: str, row: int) -> Csr:
        return next(self._result.sparse_strips([key], [row]))[1][key]

    @cached_property
    def _null_model(self) -> ConfigurationModel:
        return fit_configuration_model(self._network)

    @cached_property
    def _activities(self) -> NDArray[np.float64]:
        return mean_user_degrees(self._engine.row_updates, self._network.object_degrees)

    def _compute_pairs(self, position: int, is_dense: bool) -> RowPairs:
        allowed = self._result.candidates
        if "pairs" in self._result.provenance:
            allowed = np.zeros(len(self._network.objects), np.bool_)
            allowed[self._read_row(REQUESTED, position).indices] = True
        return self._engine.row(position, allowed, is_dense)

    def _compute_reference(self, spec: MeasureSpec, position: int, controls: Controls) -> _ReferenceRow:
        """Return one row by the reference, after the controls and --fdr but before the top-k cut."""
        setting = make_settings(spec, controls)._replace(min_score=None)
        row = self._get_pairs(position, setting.is_dense)
        scores, errors, overlaps = np.zeros((3, len(self._network.objects)))
        scores[row.columns], overlaps[row.columns] = row.scores(setting), row.c
        # Terms of either sign can cancel, so their sum is only as exact as their sizes.
        floor = 1.0 if spec.needs_ratings else 0.0
        scale = row.norms("rating") if spec.name == "dot" else floor
        errors[row.columns] = self._precision * np.maximum(np.abs(scores[row.columns]), scale)
        errors[row.columns] += _PRECISION["float64"] * spec.measure.is_ease
        reference = _ReferenceRow(scores, errors, overlaps)
        if controls.min_score is not None:
            reference.keep_from(controls.min_score)
        if (level := self._result.provenance.get("fdr_level")) is not None:
            log10_p = compute_p_values(self._null_model, np.full(len(row.columns), position), row.columns, row.c)[1]
            excess = log10_p - (math.log10(level) if level else -math.inf)
            reference.must[row.columns] &= excess < -1e-6
            reference.may[row.columns] &= excess < 1e-6
        return reference

    def _make_lists(
        self, key: str, row: int, columns: NDArray[Any], scores: NDArray[Any], reference: _ReferenceRow
    ) -> NeighborLists:
        degrees = self._network.object_degrees
        scores = scores.clip(np.finfo(scores.dtype).tiny)
        entries = np.array([0, len(columns)]), columns, scores, reference.overlaps[columns], scores
        lists = NeighborLists(np.array([row]), *entries, min(self._top_k, len(degrees)), degrees, self._activities)
        ranker = self._calibration.rankers.get(key)
        return lists if ranker is None else lists._replace(sort_keys=compute_sort_keys(lists, ranker, _NUMPY))

    def _find_surely_chosen(
        self, spec: MeasureSpec, row: int, stored: Csr, reference: _ReferenceRow
    ) -> NDArray[np.bool_]:
        """Mark the pairs that the ranker certainly saw, and that it rates above one that is listed."""
        pool = self._compute_reference(spec, row, pool_controls(self._controls))
        pool.keep_positive()
        pool.keep_best(pool_size(self._top_k))
        seen = np.flatnonzero(pool.must & reference.must)
        chosen = np.zeros_like(pool.must)
        listed = self._make_lists(spec.key, row, stored.indices, stored.data, reference).sort_keys
        sort_keys = self._make_lists(spec.key, row, seen, reference.scores[seen], reference).sort_keys
        chosen[seen] = sort_keys > listed.min(initial=np.inf) * (1 + _STATISTIC_PRECISION)
        return chosen
