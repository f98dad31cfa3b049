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

from simcore.catalog.pair_statistics import PAIR_STATISTICS
from simcore.catalog.specs import MeasureSpec, parse_spec
from simcore.data.csr import Csr, Positions
from simcore.data.groups import hash_groups, merge_groups
from simcore.data.network import Network
from simcore.engine.numpy_backend import make_settings, make_strip_engine
from simcore.engine.score_spec import ScoreSpec
from simcore.log import log
from simcore.options.records import Controls, Resources
from simcore.result import Result
from simcore.store.schema import REQUESTED, TRUST_VERSION
from simcore.trust.calibration import Calibration
from simcore.trust.neighbor_lists import (
    NeighborLister,
    compute_pair_statistics,
    compute_sort_keys,
    pool_controls,
    pool_size,
)
from simcore.trust.significance import find_min_overlaps, fit_configuration_model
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
        self._has_groups = hash_groups(network) == recorded.get("groups_sha256", "")
        self._is_current = recorded.get("trust_version") == TRUST_VERSION
        has_times = recorded.get("times_sha256") in (None, network.times_fingerprint)
        self._calibration = Calibration()
        if self._is_current and self._has_groups and has_times and "trust_model" in recorded:
            self._calibration = Calibration.from_text(recorded["trust_model"], recorded["dtype"])
        if not self._has_groups:
            log.warning("Give the result's --groups to check its forecasts and its tests against chance too.")
        elif "trust_model" in recorded and not (self._is_current and has_times):
            cause = "the input has other times" if self._is_current else "an earlier simcore made them"
            log.warning(f"The forecasts are checked only against their checksums, as {cause}.")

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
            elif "rank_by" in self._result.provenance:
                reference.must[:] = False  # without its ranker, there is no telling which it should have chosen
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
        if not len(stored.indices) or not self._network.object_degrees[[row, *stored.indices]].all():
            return
        reference = self._compute_reference(spec, row, self._controls)
        lists = self._make_lists(key, row, stored.indices, stored.data, reference)
        right = compute_pair_statistics(lists, self._calibration.forecasters.get(key), self._null_model, None, _NUMPY)
        found = {name: self._read_row(f"{key}@{name}", row).data for name in self._result.figures(key)}
        if "log10_q" in found:  # it depends on all other pairs, so only its bounds are known
            right["log10_q"] = found["log10_q"].clip(found["log10_p"], math.log10(self._result.provenance["fdr"]))
        for name in sorted(found.keys() & (right if self._has_groups else ["overlap"])):
            sizes = np.abs(right[name]) + (np.abs(stored.data) if name in ("expected", "low", "high") else 0.01)
            tolerance = 0 if PAIR_STATISTICS[name].is_count else _STATISTIC_PRECISION
            if np.any(np.abs(found[name] - right[name]) > tolerance * sizes):
                yield f"{self._network.objects[row]}: wrong {name}"

    def _read_row(self, key: str, row: int) -> Csr:
        return next(self._result.sparse_strips([key], [row]))[1][key]

    @cached_property
    def _null_model(self) -> ConfigurationModel:
        model = fit_configuration_model(merge_groups(self._network))
        # The first formula took no account of the users' degrees being known.
        return model if self._is_current else model._replace(corrections=np.zeros_like(model.corrections))

    @cached_property
    def _lister(self) -> NeighborLister:
        """What gives a list its features. It is asked for no score."""
        recorded = self._result.provenance
        score_spec = ScoreSpec((parse_spec("cn"),))
        has_models = bool(self._calibration.rankers or self._calibration.forecasters)
        if "fdr_level" in recorded and has_models:
            score_spec = replace(
                score_spec, min_overlaps=find_min_overlaps(self._null_model, recorded["fdr_level"], _NUMPY)
            )
        k = min(self._top_k, len(self._network.objects)) if has_models else 0
        by_time = has_models and recorded.get("fresh_sample") == "time"
        return NeighborLister(self._network, score_spec, k, _NUMPY, by_time=by_time)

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
        if (level := self._result.provenance.get("fdr_level")) is None:
            return reference
        if not self._has_groups:
            reference.must[:] = False
            return reference
        pairs = Csr(np.array([0, len(row.columns)]), row.columns.astype(np.int32))
        shared = self._lister.count_group_overlaps(np.array([position]), pairs, row.c)
        log10_p = compute_p_values(self._null_model, np.full(len(shared), position), row.columns, shared)[1]
        excess = log10_p - (math.log10(level) if level else -math.inf)
        reference.must[row.columns] &= excess < -1e-6
        reference.may[row.columns] &= excess < 1e-6
        return reference

    def _make_lists(
        self, key: str, row: int, columns: NDArray[Any], scores: NDArray[Any], reference: _ReferenceRow
    ) -> NeighborLists:
        block = Csr(np.array([0, len(columns)]), columns, scores.clip(np.finfo(scores.dtype).tiny))
        lists = self._lister.make_lists(np.array([row]), block, reference.overlaps[columns])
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
