"""Fits each measure's forecasts to a network, and checks the method on users that it did not fit on."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Positions
from simcore.data.network import Network
from simcore.engine.score_spec import ScoreSpec
from simcore.errors import InputError
from simcore.options.records import Resources
from simcore.sampling.splits import Splitter
from simcore.trust.examples import Sample, SplitContext, label_examples, limit_row_count, make_training_examples
from simcore.trust.fitting import Examples, fit_forecaster, rare_growth
from simcore.trust.neighbor_lists import NeighborLister, compute_forecasts
from simcore_fallback.forecasts import FEATURES, PAIR_FEATURES, Forecaster, predict

_FEWEST_USERS, _FEWEST_EXAMPLES = 40, 20
_TOO_FEW_PAIRS = "a quarter of the network lists too few neighbors to learn from"
_ROWS, _CHECK_ROWS = 2400, 800
# One way of halving a small network is a noisy guide, and more ways cost little there.
_LINKS_IN_ALL, _MOST_REPEATS = 800_000, 6


class SelfCheck(NamedTuple):
    """The whole method run on half of the users, and judged on the other half."""

    forecast: float
    """The share of neighbors that it said would come back."""
    observed: float
    calibration_error: float
    coverage: float
    """The share of fresh scores from `low` to `high`."""


@dataclass(frozen=True)
class Calibration:
    """Each field is by measure."""

    rankers: dict[str, Forecaster] = field(default_factory=dict)
    """Empty where neighbors are ranked by score."""
    forecasters: dict[str, Forecaster] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    """Why a measure has no forecaster."""
    checks: dict[str, SelfCheck] = field(default_factory=dict)

    def as_text(self) -> str:
        """The fitted formulas, from which `verify` works the figures out again."""
        return json.dumps([_encoded(self.rankers), _encoded(self.forecasters)], separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str, dtype: str) -> "Calibration":
        rankers, forecasters = (
            {
                key: Forecaster._make([*(np.array(each, np.float32) for each in weights), np.array(scale, dtype)])
                for key, (*weights, scale) in part.items()
            }
            for part in json.loads(text)
        )
        return cls(rankers, forecasters)


def _encoded(forecasters: dict[str, Forecaster]) -> dict[str, list[Any]]:
    # Through text, for the fewest digits that give the same number.
    return {key: [array.astype(str).astype(float).tolist() for array in each] for key, each in forecasters.items()}


def calibrate(whole: Sample, repeats: int, *, ranked: bool) -> Calibration:
    """With 0 for `repeats`, their number follows from the size of the network."""
    rankers, keys = fit_rankers(whole, repeats) if ranked else {}, whole.stage.score_spec.keys
    if reason := _too_few_users(whole.network):
        return Calibration(missing=dict.fromkeys(keys, reason))
    repeats = repeats or _usual_repeats(whole.network)
    forecasters = _fitted(whole, repeats, _ROWS, rankers)
    missing = dict.fromkeys((key for key in keys if key not in forecasters), _TOO_FEW_PAIRS)
    return Calibration(rankers, forecasters, missing, _checks(whole, -(-repeats // 2), ranked) if forecasters else {})


def fit_rankers(whole: Sample, repeats: int = 0) -> dict[str, Forecaster]:
    reason = _too_few_users(whole.network)
    rankers = {} if reason else _fitted(whole, repeats or _usual_repeats(whole.network), _ROWS, None)
    for key in whole.stage.score_spec.keys:
        if key not in rankers:
            raise InputError(f"--rank-by=expected cannot rank {key}: {reason or _TOO_FEW_PAIRS}. Leave the option out.")
    return rankers


def make_root_sample(
    network: Network, score_spec: ScoreSpec, k: int, resources: Resources, seed: int, level: float | None = None
) -> Sample:
    splitter, k = Splitter(network, seed, resources), min(k, len(network.objects))
    # Several samples' engines live at once.
    stage = SplitContext(splitter, score_spec, level, k, resources.share(4))
    rated = any(spec.needs_ratings for spec in score_spec.specs)
    return Sample(replace(network, ratings=network.ratings if rated else None, times=None), stage)


def estimate_recurrence(lister: NeighborLister, rows: Positions, calibration: Calibration) -> dict[str, float]:
    """The mean confidence of these rows' neighbors, from rows that are spread evenly over the degrees."""
    by_degree = rows[np.argsort(lister.engine.degrees[rows], kind="stable")]
    step, shares = -(-len(rows) // limit_row_count(_CHECK_ROWS, lister.k)), {}
    for key, lists in lister.lists(np.sort(by_degree[step // 2 :: step]), calibration.rankers).items():
        if key in calibration.forecasters and len(lists.indices):
            confidence = compute_forecasts(lists, calibration.forecasters[key], lister.resources)[0]
            shares[key] = float(confidence.mean(dtype=np.float64))
    return shares


def calibration_error(confidence: NDArray[Any], recurs: NDArray[Any], weights: NDArray[Any]) -> float:
    bins = np.minimum(confidence * 10, 9).astype(np.int64)
    return float(np.abs(np.bincount(bins, weights * (confidence - recurs))).sum() / weights.sum())


def _too_few_users(network: Network) -> str | None:
    users = int(np.count_nonzero(network.user_degrees > 1))
    enough = users >= _FEWEST_USERS
    return None if enough else f"it takes {_FEWEST_USERS} users with two or more links, and the network has {users}"


def _usual_repeats(network: Network) -> int:
    return min(max(_LINKS_IN_ALL // network.link_count, 1), _MOST_REPEATS)


def _fitted(whole: Sample, repeats: int, rows: int, rankers: dict[str, Forecaster] | None) -> dict[str, Forecaster]:
    """With None for rankers, it is they that are fitted."""
    key, growth = whole.stage.key(whole.number), rare_growth(whole.network.object_degrees)
    return {
        measure: fit_forecaster(examples, key, growth, PAIR_FEATURES if rankers is None else FEATURES)
        for measure, examples in make_training_examples(whole, repeats, rows, rankers).items()
        if np.bincount(examples.halvings, minlength=3)[1:].min() >= _FEWEST_EXAMPLES * repeats
    }


def _checks(whole: Sample, repeats: int, ranked: bool) -> dict[str, SelfCheck]:
    half, unseen = whole.halves(0)
    rankers = _fitted(half, repeats, _CHECK_ROWS, None) if ranked else {}
    if ranked and len(rankers) < len(whole.stage.score_spec.keys):
        return {}
    forecasters = _fitted(half, repeats, _CHECK_ROWS, rankers)
    examples = label_examples(half, unseen, _CHECK_ROWS, rankers)
    return {key: _judged(each, examples[key]) for key, each in forecasters.items() if len(examples[key].scores)}


def _judged(forecaster: Forecaster, examples: Examples) -> SelfCheck:
    confidence, _, low, high = predict(forecaster, examples.features, examples.scores)
    within = (low <= examples.fresh_scores) & (examples.fresh_scores <= high)
    forecast, observed, coverage = (
        float(np.average(each, weights=examples.weights)) for each in (confidence, examples.recurs, within)
    )
    return SelfCheck(forecast, observed, calibration_error(confidence, examples.recurs, examples.weights), coverage)
