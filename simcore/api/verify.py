"""Checks a result file against its checksums, its input, and the NumPy implementation."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureList, MeasureSpec, from_catalogue, select
from simcore.data.csr import CsrRows
from simcore.data.network import Network
from simcore.engines.numpy_backend import reference_for, setting_for
from simcore.errors import InputError
from simcore.log import log
from simcore.matrices.strip_maker import REQUESTED
from simcore.options.checks import check_whole
from simcore.options.read_options import ReadOptions
from simcore.options.records import Controls, Resources
from simcore.options.signatures import with_options
from simcore.readers.inputs import read_input, reading_options
from simcore.runtime.atomic_writes import PathLike
from simcore.store.result import Result, opened
from simcore_fallback.strips import StripEngine

_PRECISION = {"float32": 2e-6, "float64": 1e-9}
_NUMPY = Resources(engine="numpy")


@dataclass(frozen=True)
class Verification:
    """True if every check passed."""

    checks: list[dict[str, Any]]

    @property
    def ok(self) -> bool:
        return all(check["ok"] for check in self.checks)

    def __bool__(self) -> bool:
        return self.ok


@with_options(ReadOptions)
def verify(
    file: PathLike | Result,
    input: Any,
    *,
    sample: int = 100,
    seed: int = 0,
    measures: MeasureList | None = None,
    **options: Any,
) -> Verification:
    """Check a result: every checksum, and sampled rows against the NumPy reference. Exit 1 on a mismatch.

    The input is read with the options that the file records, unless others are given.

    Args:
        file: A result file.
        input: The input that it was computed from.
        sample: How many rows to recompute.
        seed: The seed that picks them.
        measures: Check only these. A measure of your own must be given here again.

    Example:
        simcore verify similar.h5 ratings.csv
    """
    check_whole("--sample", sample)
    check_whole("--seed", seed, 0)
    with opened(file) as result:
        if damaged := result.damaged():
            return Verification([_check("checksums", None, f"damaged: {', '.join(damaged)}")])
        specs, checks = _specs(result, measures), [_check("checksums", None, None)]
        recorded = {} if isinstance(input, Network) else json.loads(result.provenance["read_options"])
        network = read_input(input, recorded | reading_options(options))
        same = network.fingerprint == result.provenance["network_sha256"]
        checks.append(_check("network", None, None if same else "the file was made from another network"))
        if same:
            checker = _Checker(result, network, _sampled_rows(result, sample, seed))
            checks += [_check("rows", spec.key, next(checker.faults(spec), None)) for spec in specs]
        return Verification(checks)


def _check(name: str, measure: str | None, fault: str | None) -> dict[str, Any]:
    return {"check": name, "measure": measure, "ok": fault is None, "fault": fault}


def _specs(result: Result, measures: MeasureList | None) -> list[MeasureSpec]:
    if measures is not None:
        selection = select(measures)
        named = [spec for spec in selection.specs if spec.key not in selection.implied]
        wanted = {result.key(spec.key) for spec in named} | selection.implied.intersection(result.measures)
        return [spec for spec in selection.specs if spec.key in wanted]
    specs = []
    for key in result.measures:
        try:
            specs.append(from_catalogue(key))
        except InputError:
            log.warning("%s is your own measure. To recompute it, give --measures=FILE.py:%s.", key, key)
    return specs


def _sampled_rows(result: Result, count: int, seed: int) -> NDArray[np.int64]:
    """The most popular object, where sums are longest, and others at random."""
    rows = np.arange(len(result.degrees)) if result.computed is None else np.flatnonzero(result.computed)
    if count >= len(rows):
        return rows
    drawn = np.random.default_rng(seed).choice(rows, count - 1, replace=False)
    return np.union1d(drawn, rows[[np.argmax(result.degrees[rows])]])


class _Standing:
    """A row by the reference, and which columns must and which may be listed, given the stated precision."""

    def __init__(self, scores: NDArray[Any], errors: NDArray[Any], min_score: float | None, top_k: int) -> None:
        self.scores, self.errors = scores, errors
        low, high = scores - errors, scores + errors
        self.must, self.may = np.abs(scores) > errors, (scores != 0) | (errors > 0)
        if min_score is not None:
            self.must, self.may = self.must & (low >= min_score), self.may & (high >= min_score)
        if top_k:
            self.must, self.may = self.must & (scores > 0), self.may & (high > 0)
            self.least = min(top_k, int(self.must.sum()))
            rivals, sure = np.sort(high[self.may]), np.sort(low[self.must])
            self.may &= high >= (sure[-top_k] if len(sure) >= top_k else -np.inf)
            self.must &= low > (rivals[-top_k - 1] if len(rivals) > top_k else -np.inf)


class _Checker:
    def __init__(self, result: Result, network: Network, rows: NDArray[np.int64]) -> None:
        self._result, self._network, self._rows = result, network, rows
        recorded = result.provenance
        self._controls = Controls(
            **{each.name: recorded[each.name] for each in fields(Controls) if each.name in recorded}
        )
        self._top_k, self._precision = int(recorded["top_k"]), _PRECISION[recorded["dtype"]]
        self._reference = reference_for(network, self._controls, _NUMPY.budget)

    def _stored(self, key: str, row: int) -> CsrRows:
        return next(self._result.sparse_strips([key], [row]))[1][key]

    def _standing(self, reference: StripEngine, spec: MeasureSpec, position: int) -> tuple[_Standing, NDArray[Any]]:
        setting, allowed = (
            setting_for(spec, self._controls)._replace(min_score=None),
            self._result.candidates,
        )
        if "pairs" in self._result.provenance:
            allowed = np.zeros(len(self._network.objects), np.bool_)
            allowed[self._stored(REQUESTED, position).columns] = True
        row = reference.row(position, allowed, setting.everywhere)
        scores, errors, overlaps = np.zeros((3, len(self._network.objects)))
        scores[row.columns], overlaps[row.columns] = row.scores(setting), row.c
        # Terms of either sign can cancel, so their sum is only as exact as their sizes.
        floor = 1.0 if spec.needs_ratings else 0.0
        scale = row.norms("rating") if spec.name == "dot" else floor
        errors[row.columns] = self._precision * np.maximum(np.abs(scores[row.columns]), scale)
        errors[row.columns] += _PRECISION["float64"] * spec.measure.solved
        return _Standing(scores, errors, self._controls.min_score, self._top_k), overlaps

    def faults(self, spec: MeasureSpec) -> Iterator[str]:
        ids, figures = self._network.objects, self._result.figures(spec.key)
        for row in self._rows:
            stored, (standing, overlaps) = (
                self._stored(spec.key, row),
                self._standing(self._reference, spec, row),
            )
            found = np.zeros(len(ids))
            found[stored.columns] = stored.values
            off = ~standing.may | ~(np.abs(found - standing.scores) <= standing.errors)
            for column in np.flatnonzero(np.where(found != 0, off, standing.must)).tolist():
                yield f"{ids[row]} to {ids[column]}: {found[column]:.9g} stored, {standing.scores[column]:.9g} expected"
            if self._top_k and not standing.least <= len(stored.columns) <= self._top_k:
                yield f"{ids[row]}: {len(stored.columns)} neighbors stored, {standing.least} expected"
            if figures and np.any(self._stored(f"{spec.key}@overlap", row).values != overlaps[stored.columns]):
                yield f"{ids[row]}: wrong numbers of shared users"
