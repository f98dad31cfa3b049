"""Works stored rows out again with the NumPy reference."""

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
from simcore.matrices.strips import REQUESTED
from simcore.options.records import Controls, Resources
from simcore.result import Result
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
_FIGURE_PRECISION = 1e-3
_NUMPY = Resources(engine="numpy")


class _ReferenceRow:
    """A row by the reference, and which columns must and which may be listed, given the stated precision."""

    def __init__(self, scores: NDArray[Any], errors: NDArray[Any], overlaps: NDArray[Any]) -> None:
        self.scores, self.errors, self.overlaps = scores, errors, overlaps.astype(np.int32)
        self._low, self._high = scores - errors, scores + errors
        self.must, self.may = np.abs(scores) > errors, (scores != 0) | (errors > 0)

    def keep_from(self, least: float) -> None:
        self.must, self.may = self.must & (self._low >= least), self.may & (self._high >= least)

    def keep_positive(self) -> None:
        self.must, self.may = self.must & (self.scores > 0), self.may & (self._high > 0)

    def keep_best(self, k: int) -> None:
        rivals, sure = np.sort(self._high[self.may]), np.sort(self._low[self.must])
        self.may &= self._high >= (sure[-k] if len(sure) >= k else -np.inf)
        self.must &= self._low > (rivals[-k - 1] if len(rivals) > k else -np.inf)


class RowChecker:
    """Takes on trust what the run found over all rows: the fitted forecasts, and the largest p-value that passed."""

    def __init__(self, result: Result, network: Network) -> None:
        self._result, self._network = result, network
        self._row = lru_cache(2)(self._reference_row)
        recorded = result.provenance
        self._controls = Controls(
            **{each.name: recorded[each.name] for each in fields(Controls) if each.name in recorded}
        )
        if "fdr" in recorded:  # even pa then needs a shared user
            self._controls = replace(self._controls, min_overlap=max(self._controls.min_overlap, 1))
        self._top_k, self._precision = int(recorded["top_k"]), _PRECISION[recorded["dtype"]]
        self._reference = make_strip_engine(network, self._controls, _NUMPY.budget)
        self._calibration = Calibration.from_text(recorded.get("trust_model", "[{},{}]"), recorded["dtype"])

    def first_faults(self, specs: Sequence[MeasureSpec], rows: Positions) -> dict[tuple[str, str], str | None]:
        """By check and measure. A row is gathered once for all of them."""
        checks = {}
        for spec in specs:
            checks["rows", spec.key] = partial(self._score_faults, spec)
            if self._result.figures(spec.key):
                checks["figures", spec.key] = partial(self._figure_faults, spec)
        found: dict[tuple[str, str], str | None] = dict.fromkeys(checks)
        for row in rows.tolist():
            for name, faults in checks.items():
                found[name] = found[name] or next(faults(row), None)
        return found

    def _score_faults(self, spec: MeasureSpec, row: int) -> Iterator[str]:
        ids, k = self._network.objects, self._top_k
        stored, standing = self._stored(spec.key, row), self._standing(spec, row, self._controls)
        if k:
            standing.keep_positive()
            least = min(k, int(standing.must.sum()))
            if not least <= len(stored.indices) <= k:
                yield f"{ids[row]}: {len(stored.indices)} neighbors stored, {least} expected"
            if spec.key in self._calibration.rankers:
                standing.must = self._surely_chosen(spec, row, stored, standing)
            else:
                standing.keep_best(k)
        found = np.zeros(len(ids))
        found[stored.indices] = stored.data
        off = ~standing.may | ~(np.abs(found - standing.scores) <= standing.errors)
        for column in np.flatnonzero(np.where(found != 0, off, standing.must)).tolist():
            yield f"{ids[row]} to {ids[column]}: {found[column]:.9g} stored, {standing.scores[column]:.9g} expected"

    def _figure_faults(self, spec: MeasureSpec, row: int) -> Iterator[str]:
        key, stored_names = spec.key, self._result.figures(spec.key)
        stored, standing = self._stored(key, row), self._standing(spec, row, self._controls)
        lists = self._lists(key, row, stored.indices, stored.data, standing)
        if not len(stored.indices) or not lists.degrees[[row, *stored.indices]].all():
            return
        for name, due in compute_pair_statistics(
            lists, self._calibration.forecasters.get(key), self._chance, _NUMPY
        ).items():
            if name in stored_names:
                size = np.abs(due) + (stored.data if name in ("expected", "low", "high") else 0.01)
                gaps = np.abs(self._stored(f"{key}@{name}", row).data - due)
                if name == "low":  # a signed measure's drops to 0 at a quarter of `high`, and rounding may decide
                    low = np.maximum(self._stored(f"{key}@low", row).data, due)
                    gaps[np.isclose(4 * low, self._stored(f"{key}@high", row).data, _FIGURE_PRECISION, 0)] = 0
                if np.any(gaps > _FIGURE_PRECISION * size * (name != "overlap")):
                    yield f"{self._network.objects[row]}: wrong {name}"

    def _stored(self, key: str, row: int) -> Csr:
        return next(self._result.sparse_strips([key], [row]))[1][key]

    @cached_property
    def _chance(self) -> ConfigurationModel:
        return fit_configuration_model(self._network)

    @cached_property
    def _activities(self) -> NDArray[np.float64]:
        return mean_user_degrees(self._reference.row_updates, self._network.object_degrees)

    def _reference_row(self, position: int, everywhere: bool) -> RowPairs:
        allowed = self._result.candidates
        if "pairs" in self._result.provenance:
            allowed = np.zeros(len(self._network.objects), np.bool_)
            allowed[self._stored(REQUESTED, position).indices] = True
        return self._reference.row(position, allowed, everywhere)

    def _standing(self, spec: MeasureSpec, position: int, controls: Controls) -> _ReferenceRow:
        setting = make_settings(spec, controls)._replace(min_score=None)
        row = self._row(position, setting.is_dense)
        scores, errors, overlaps = np.zeros((3, len(self._network.objects)))
        scores[row.columns], overlaps[row.columns] = row.scores(setting), row.c
        # Terms of either sign can cancel, so their sum is only as exact as their sizes.
        floor = 1.0 if spec.needs_ratings else 0.0
        scale = row.norms("rating") if spec.name == "dot" else floor
        errors[row.columns] = self._precision * np.maximum(np.abs(scores[row.columns]), scale)
        errors[row.columns] += _PRECISION["float64"] * spec.measure.is_ease
        standing = _ReferenceRow(scores, errors, overlaps)
        if controls.min_score is not None:
            standing.keep_from(controls.min_score)
        if (level := self._result.provenance.get("fdr_level")) is not None:
            log10_p = compute_p_values(self._chance, np.full(len(row.columns), position), row.columns, row.c)[1]
            excess = log10_p - (math.log10(level) if level else -math.inf)
            standing.must[row.columns] &= excess < -1e-6
            standing.may[row.columns] &= excess < 1e-6
        return standing

    def _lists(
        self, key: str, row: int, columns: NDArray[Any], scores: NDArray[Any], standing: _ReferenceRow
    ) -> NeighborLists:
        degrees, scores = self._network.object_degrees, scores.clip(np.finfo(scores.dtype).tiny)
        entries = np.array([0, len(columns)]), columns, scores, standing.overlaps[columns], scores
        lists = NeighborLists(np.array([row]), *entries, min(self._top_k, len(degrees)), degrees, self._activities)
        ranker = self._calibration.rankers.get(key)
        return lists if ranker is None else lists._replace(sort_keys=compute_sort_keys(lists, ranker, _NUMPY))

    def _surely_chosen(self, spec: MeasureSpec, row: int, stored: Csr, standing: _ReferenceRow) -> NDArray[np.bool_]:
        """The pairs that the ranker certainly saw, and that it rates above one that is listed."""
        pool = self._standing(spec, row, pool_controls(self._controls))
        pool.keep_positive()
        pool.keep_best(pool_size(self._top_k))
        seen, chosen = np.flatnonzero(pool.must & standing.must), np.zeros_like(pool.must)
        listed = self._lists(spec.key, row, stored.indices, stored.data, standing).sort_keys
        merits = self._lists(spec.key, row, seen, standing.scores[seen], standing).sort_keys
        chosen[seen] = merits > listed.min(initial=np.inf) * (1 + _FIGURE_PRECISION)
        return chosen
