"""Fits each measure's forecaster to a network, and validates the method on held-out data.

With --rank-by=expected there are two models. A first one, the ranker, chooses the neighbors from a pool of candidates.
The forecaster is then trained on the lists that the ranker makes. Both are of the type `Forecaster`.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.pair_statistics import FRESH_SAMPLES
from simcore.data.csr import Arrays, Positions
from simcore.data.groups import merge_groups
from simcore.errors import InputError
from simcore.options.records import Resources
from simcore.runtime.runner import Runner
from simcore.runtime.tasks import Task, decode_json, encode_json
from simcore.trust.examples import Labeller, label_candidates, label_neighbors, limit_row_count, make_training_examples
from simcore.trust.fitting import Examples, FitSettings, estimate_rare_growth, fit_forecaster
from simcore.trust.neighbor_lists import NeighborLister, compute_forecasts
from simcore.trust.samples import Sample, describe_copied_users
from simcore_fallback.forecasts import FEATURES, PAIR_FEATURES, SIZE_FEATURES, Forecaster, predict

_MIN_USERS = 40
_MIN_EXAMPLES = 20
_TOO_FEW_PAIRS = "a quarter of the network lists too few neighbors to learn from"
# How many objects' lists are used: for training, in all and at least for each repeat; and for the self-check.
_TRAINING_ROWS, _ROWS_PER_REPEAT = 2400, 750
_CHECK_ROWS = 800
# One split of a small network is a noisy guide, and more cost little there. From this size on, one split is enough.
_LINKS_OF_ONE_REPEAT = 1_200_000
_MAX_REPEATS = 128
# Lists that a ranker makes cost several times as much.
_MAX_RANKED_REPEATS = 24
# For rankers and for the self-check, whose last digits matter less.
_FEW_REPEATS = 6
_REPEATS_PER_CHECK, _MAX_CHECKS = 16, 3
# From one period to the next, even a score that rests on many users changes by about this share.
_TIME_DRIFT = 0.15
# A self-check fails if it is off by the first, or by the second and by a factor of the third.
_FAILING_GAP, _FAILING_SMALL_GAP, _FAILING_FACTOR = 0.25, 0.1, 3


class SelfCheck(NamedTuple):
    """The whole method run on one half of the network, and validated on the other half."""

    forecast: float
    """The share of neighbors that it said would come back."""
    observed: float
    """The share that did."""
    calibration_error: float
    coverage: float
    """The share of fresh scores from `low` to `high`."""

    @property
    def failed(self) -> bool:
        """Whether the forecast is off by a wide margin."""
        smaller, larger = sorted((self.forecast, self.observed))
        gap = larger - smaller
        return gap > _FAILING_GAP or (gap > _FAILING_SMALL_GAP and larger > _FAILING_FACTOR * smaller)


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


class Calibrator:
    """The worker that fits the models of one network. Its tasks `fit` and `check` each take some measures."""

    def __init__(self, make_root: Callable[..., Sample], resources: Resources) -> None:
        """`make_root` returns the whole network as a sample, given `resources`."""
        self.root = make_root(resources=resources)

    def fit(self, keys: list[str], repeats: int, ranked: bool) -> Arrays:
        """Return the forecasters and, if `ranked`, the rankers, as JSON."""
        root = self.root.select_measures(keys)
        rankers = fit_rankers(root, repeats) if ranked else {}
        repeats = _count_repeats(root, repeats, ranked)
        forecasters = _train(root, repeats, max(_TRAINING_ROWS, _ROWS_PER_REPEAT * repeats), label_neighbors(rankers))
        return encode_json(Calibration(rankers, forecasters).as_text())

    def check(self, keys: list[str], repeats: int, ranked: bool) -> Arrays:
        """Return the self-checks, as JSON."""
        root = self.root.select_measures(keys)
        return encode_json(_run_self_checks(root, _count_repeats(root, repeats, ranked), ranked))


def calibrate(runner: Runner[Calibrator], repeats: int, *, ranked: bool) -> Calibration:
    """Fit and validate a forecaster for each measure, and first a ranker if `ranked`.

    With 0 for `repeats`, the number of splits follows from the size of the network. A forecaster whose self-check fails
    is withheld, and lists cannot be ranked by it.
    """
    root = runner.worker.root
    keys = root.context.score_spec.keys
    if reason := describe_obstacle(root):
        if ranked:
            raise _ranking_error(keys[0], reason)
        return Calibration(missing=dict.fromkeys(keys, reason))
    # On one machine the measures share their passes. On a cluster, each pair of workers takes some of them.
    part_count = min(max(runner.worker_count // 2, 1), len(keys))
    rankers: dict[str, Forecaster] = {}
    forecasters: dict[str, Forecaster] = {}
    checks: dict[str, SelfCheck] = {}
    parts = [keys[first::part_count] for first in range(part_count)]
    tasks = [Task(method, part, repeats, ranked) for part in parts for method in (Calibrator.fit, Calibrator.check)]
    results = [decode_json(arrays) for arrays in runner.results(tasks)]
    for text, checked in zip(results[::2], results[1::2], strict=True):
        fitted = Calibration.from_text(text, root.context.score_spec.dtype)
        rankers |= fitted.rankers
        forecasters |= fitted.forecasters
        checks |= {key: SelfCheck(*values) for key, values in checked.items()}
    rankers, forecasters = _in_order(rankers, keys), _in_order(forecasters, keys)
    checks = _in_order(checks, keys) if forecasters else {}
    missing = {key: _TOO_FEW_PAIRS for key in keys if key not in forecasters}
    for key, check in checks.items():
        if check.failed and key in forecasters:
            del forecasters[key]
            missing[key] = f"the self-check failed, as {describe_check(check, root.context.kind)}"
            if ranked:
                raise _ranking_error(key, missing[key])
    return Calibration(rankers, forecasters, missing, checks)


def fit_rankers(root: Sample, repeats: int = 0) -> dict[str, Forecaster]:
    """Return each measure's ranker. Raise InputError if the network is too small to fit one."""
    reason = describe_obstacle(root)
    rankers = {} if reason else _train_rankers(root, repeats or _default_repeats(root, _FEW_REPEATS), _TRAINING_ROWS)
    for key in root.context.score_spec.keys:
        if key not in rankers:
            raise _ranking_error(key, reason or _TOO_FEW_PAIRS)
    return rankers


def describe_check(check: SelfCheck, kind: str) -> str:
    """Return what a self-check forecast and what it saw, as a clause."""
    _, one_half, other_half = FRESH_SAMPLES[kind]
    forecast, observed = format_share(check.forecast), format_share(check.observed)
    return f"from {one_half} it forecast {forecast}, and {other_half} showed {observed}"


def format_share(share: float) -> str:
    """Return a share in percent, with a decimal if it is under 10."""
    return f"{np.round(100 * share, 0 if share >= 0.095 else 1):g}%"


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


def describe_obstacle(root: Sample) -> str | None:
    """Return why nothing can be learned from this network's halves, or None."""
    count = int(np.count_nonzero(merge_groups(root.network).user_degrees > 1))
    if count < _MIN_USERS:
        units = "groups" if root.context.kind == "groups" else "users"
        return f"it takes {_MIN_USERS} {units} with two or more links, and the network has {count}"
    if root.context.kind == "users" and (proof := describe_copied_users(root.network)):
        return f"the self-check failed, as {proof}. If users are listed twice, remove the copies, or give --groups"
    return None


def _ranking_error(key: str, reason: str) -> InputError:
    return InputError(f"--rank-by=expected cannot rank {key}: {reason}. Leave the option out.")


def _in_order(by_key: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    return {key: by_key[key] for key in keys if key in by_key}


def _count_repeats(root: Sample, given: int, ranked: bool) -> int:
    return given or _default_repeats(root, _MAX_RANKED_REPEATS if ranked else _MAX_REPEATS)


def _default_repeats(root: Sample, maximum: int) -> int:
    return min(max(int((_LINKS_OF_ONE_REPEAT / root.network.link_count) ** 1.5), 1), maximum)


def _train_rankers(sample: Sample, repeats: int, row_count: int) -> dict[str, Forecaster]:
    """Train on pools of candidates. A candidate has no place in a list yet, so the features of that are left out."""
    return _train(sample, repeats, row_count, label_candidates, range(PAIR_FEATURES, FEATURES))


def _train(
    sample: Sample, repeats: int, row_count: int, label: Labeller, unused_features: Iterable[int] = ()
) -> dict[str, Forecaster]:
    """Return a model for each measure that has enough examples, from halves and from quarters."""
    by_time = sample.context.kind == "time"
    growth = estimate_rare_growth(merge_groups(sample.network).object_degrees)
    # Under --fdr, a pair's lead over its test says what the sizes would, and means the same in a larger sample.
    unused = [*unused_features, *(() if sample.context.level is None else SIZE_FEATURES)]
    settings = FitSettings(growth, _TIME_DRIFT if by_time else 0.0, unused)
    models = {}
    for key, examples in make_training_examples(sample, repeats, row_count, label).items():
        _, from_halves, from_quarters = np.bincount(examples.halvings, minlength=3)
        if min(from_halves, from_quarters) >= _MIN_EXAMPLES * (1 if by_time else min(repeats, _FEW_REPEATS)):
            models[key] = fit_forecaster(examples, sample.seed_key, settings)
    return models


def _run_self_checks(root: Sample, repeats: int, ranked: bool) -> dict[str, SelfCheck]:
    """Return each measure's self-check. On a small network it is the mean of several, as one would be too noisy."""
    count = 1 if root.context.kind == "time" else min(max(repeats // _REPEATS_PER_CHECK, 1), _MAX_CHECKS)
    inner_repeats = min((repeats + 1) // 2, _FEW_REPEATS)
    rounds = [_run_self_check(*root.split(repeat), inner_repeats, ranked) for repeat in range(count)]
    keys = dict.fromkeys(key for checks in rounds for key in checks)
    return {key: SelfCheck(*np.mean([each[key] for each in rounds if key in each], axis=0).tolist()) for key in keys}


def _run_self_check(half: Sample, held_out: Sample, repeats: int, ranked: bool) -> dict[str, SelfCheck]:
    """Fit all models again on one half, and validate them on the other."""
    rankers = _train_rankers(half, repeats, _CHECK_ROWS) if ranked else {}
    if ranked:
        if not rankers:
            return {}
        half, held_out = half.select_measures(list(rankers)), held_out.select_measures(list(rankers))
    label = label_neighbors(rankers)
    forecasters = _train(half, repeats, _CHECK_ROWS, label)
    examples = label(half, held_out, _CHECK_ROWS)
    return {key: _validate(model, examples[key]) for key, model in forecasters.items() if len(examples[key].scores)}


def _validate(forecaster: Forecaster, examples: Examples) -> SelfCheck:
    confidence, _, low, high = predict(forecaster, examples.features, examples.counts, examples.scores)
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
