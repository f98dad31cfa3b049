"""Fits each measure's forecaster to a network, and validates the method on held-out users.

With --rank-by=expected there are two models. A first one, the ranker, chooses the neighbors from a pool of candidates.
The forecaster is then trained on the lists that the ranker makes. Both are of the type `Forecaster`.
"""

import json
from collections.abc import Mapping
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
from simcore.trust.fitting import Examples, estimate_rare_growth, fit_forecaster
from simcore.trust.neighbor_lists import NeighborLister, compute_forecasts
from simcore_fallback.forecasts import FEATURES, PAIR_FEATURES, Forecaster, predict

_MIN_USERS = 40
_MIN_EXAMPLES = 20
_TOO_FEW_PAIRS = "a quarter of the network lists too few neighbors to learn from"
# How many objects' lists are used for training, and for validation.
_TRAINING_ROWS = 2400
_CHECK_ROWS = 800
# One split of a small network is a noisy guide, and more cost little there. All repeats together have this many links.
_LINKS_IN_ALL_REPEATS = 800_000
_MAX_REPEATS = 6
# The engines of this many samples live at once, and share the memory budget.
_LIVE_SAMPLES = 4


class SelfCheck(NamedTuple):
    """The whole method run on half of the users, and validated on the other half."""

    forecast: float
    """The share of neighbors that it said would come back."""
    observed: float
    """The share that did."""
    calibration_error: float
    coverage: float
    """The share of fresh scores from `low` to `high`."""


@dataclass(frozen=True)
class Calibration:
    """The models fitted to one network. Each field is by the measure's key."""

    rankers: dict[str, Forecaster] = field(default_factory=dict)
    """Empty where neighbors are ranked by score."""
    forecasters: dict[str, Forecaster] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    """Why a measure has no forecaster."""
    checks: dict[str, SelfCheck] = field(default_factory=dict)

    def as_text(self) -> str:
        """Return the models' weights as JSON, from which `verify` computes the forecasts again."""
        return json.dumps([_encode(self.rankers), _encode(self.forecasters)], separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str, dtype: str) -> "Calibration":
        """Return the models that `as_text` wrote, for scores of this type."""
        rankers, forecasters = json.loads(text)
        return cls(_decode(rankers, dtype), _decode(forecasters, dtype))


def make_root_sample(
    network: Network, score_spec: ScoreSpec, k: int, resources: Resources, seed: int, level: float | None = None
) -> Sample:
    """Return the whole network as a sample that can be halved. `level` is as in `SplitContext`."""
    splitter = Splitter(network, seed)
    context = SplitContext(splitter, score_spec, level, min(k, len(network.objects)), resources.share(_LIVE_SAMPLES))
    ratings = network.ratings if score_spec.needs_ratings else None
    return Sample(replace(network, ratings=ratings, times=None), context)


def calibrate(root: Sample, repeats: int, *, ranked: bool) -> Calibration:
    """Fit and validate a forecaster for each measure, and first a ranker if `ranked`.

    With 0 for `repeats`, the number of splits follows from the size of the network.
    """
    keys = root.context.score_spec.keys
    rankers = fit_rankers(root, repeats) if ranked else {}
    if reason := _describe_lack_of_users(root.network):
        return Calibration(missing=dict.fromkeys(keys, reason))
    repeats = repeats or _default_repeats(root.network)
    forecasters = _train_forecasters(root, repeats, _TRAINING_ROWS, rankers)
    missing = {key: _TOO_FEW_PAIRS for key in keys if key not in forecasters}
    checks = _run_self_check(root, (repeats + 1) // 2, ranked) if forecasters else {}
    return Calibration(rankers, forecasters, missing, checks)


def fit_rankers(root: Sample, repeats: int = 0) -> dict[str, Forecaster]:
    """Return each measure's ranker. Raise InputError if the network is too small to fit one."""
    reason = _describe_lack_of_users(root.network)
    rankers = {} if reason else _train_rankers(root, repeats or _default_repeats(root.network), _TRAINING_ROWS)
    for key in root.context.score_spec.keys:
        if key not in rankers:
            raise InputError(f"--rank-by=expected cannot rank {key}: {reason or _TOO_FEW_PAIRS}. Leave the option out.")
    return rankers


def estimate_recurrence(lister: NeighborLister, rows: Positions, calibration: Calibration) -> dict[str, float]:
    """Return the mean confidence of these rows' neighbors, from some rows that are spread evenly over the degrees."""
    by_degree = rows[np.argsort(lister.engine.degrees[rows], kind="stable")]
    step = -(-len(rows) // limit_row_count(_CHECK_ROWS, lister.k))
    chosen = np.sort(by_degree[step // 2 :: step])
    shares = {}
    for key, lists in lister.list_neighbors(chosen, calibration.rankers).items():
        if key in calibration.forecasters and len(lists.indices):
            confidence = compute_forecasts(lists, calibration.forecasters[key], lister.resources)[0]
            shares[key] = float(confidence.mean(dtype=np.float64))
    return shares


def calibration_error(confidence: NDArray[Any], recurs: NDArray[Any], weights: NDArray[Any]) -> float:
    """Return the expected calibration error, over ten equal bins of confidence."""
    bins = np.minimum(confidence * 10, 9).astype(np.int64)
    return float(np.abs(np.bincount(bins, weights * (confidence - recurs))).sum() / weights.sum())


def _describe_lack_of_users(network: Network) -> str | None:
    users = int(np.count_nonzero(network.user_degrees > 1))
    if users >= _MIN_USERS:
        return None
    return f"it takes {_MIN_USERS} users with two or more links, and the network has {users}"


def _default_repeats(network: Network) -> int:
    return min(max(_LINKS_IN_ALL_REPEATS // network.link_count, 1), _MAX_REPEATS)


def _train_rankers(sample: Sample, repeats: int, row_count: int) -> dict[str, Forecaster]:
    """Train on pools of candidates. A candidate has no place in a list yet, so only the pair's features are used."""
    examples = make_training_examples(sample, repeats, row_count, None)
    return _train(sample, examples, repeats, PAIR_FEATURES)


def _train_forecasters(
    sample: Sample, repeats: int, row_count: int, rankers: Mapping[str, Forecaster]
) -> dict[str, Forecaster]:
    """Train on the lists that these rankers make or, without any, on the lists by score."""
    examples = make_training_examples(sample, repeats, row_count, rankers)
    return _train(sample, examples, repeats, FEATURES)


def _train(sample: Sample, examples: Mapping[str, Examples], repeats: int, feature_count: int) -> dict[str, Forecaster]:
    """Return a model for each measure that has enough examples, from halves and from quarters."""
    growth = estimate_rare_growth(sample.network.object_degrees)
    models = {}
    for key, measure_examples in examples.items():
        _, from_halves, from_quarters = np.bincount(measure_examples.halvings, minlength=3)
        if min(from_halves, from_quarters) >= _MIN_EXAMPLES * repeats:
            models[key] = fit_forecaster(measure_examples, sample.random_key, growth, feature_count)
    return models


def _run_self_check(root: Sample, repeats: int, ranked: bool) -> dict[str, SelfCheck]:
    """Fit all models again on half of the users, and validate them on the other half."""
    half, held_out = root.split(0)
    rankers = _train_rankers(half, repeats, _CHECK_ROWS) if ranked else {}
    if ranked and len(rankers) < len(root.context.score_spec.keys):
        return {}
    forecasters = _train_forecasters(half, repeats, _CHECK_ROWS, rankers)
    examples = label_examples(half, held_out, _CHECK_ROWS, rankers)
    return {key: _validate(model, examples[key]) for key, model in forecasters.items() if len(examples[key].scores)}


def _validate(forecaster: Forecaster, examples: Examples) -> SelfCheck:
    confidence, _, low, high = predict(forecaster, examples.features, examples.scores)
    is_covered = (low <= examples.fresh_scores) & (examples.fresh_scores <= high)
    return SelfCheck(
        forecast=float(np.average(confidence, weights=examples.weights)),
        observed=float(np.average(examples.recurs, weights=examples.weights)),
        calibration_error=calibration_error(confidence, examples.recurs, examples.weights),
        coverage=float(np.average(is_covered, weights=examples.weights)),
    )


def _encode(models: dict[str, Forecaster]) -> dict[str, list[Any]]:
    # Through text, for the fewest digits that give the same number.
    return {key: [array.astype(str).astype(float).tolist() for array in model] for key, model in models.items()}


def _decode(encoded: dict[str, list[Any]], dtype: str) -> dict[str, Forecaster]:
    models = {}
    for key, (*weights, scale) in encoded.items():
        models[key] = Forecaster._make([*(np.array(array, np.float32) for array in weights), np.array(scale, dtype)])
    return models
