"""Fits a forecaster to what one set of users said of another's neighbors."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore_fallback.forecasts import FEATURES, HIGHEST_OVER_MEAN, PER_OVERLAP, RARITY, UNITS, Forecaster, inverse_link
from simcore_fallback.sampling import mix

Floats = NDArray[np.float32]
# Products this small stay on one thread in every BLAS, so its thread count changes no bit.
_BATCH = 448
_STEPS, _RATE, _DECAY = 300, 0.04, 2e-3
# A trend is carried beyond the sizes that were seen, and its noise with it.
_TREND_DECAY = 0.05
# Under the 5% that `low` and `high` promise: balanced halves differ less than fresh samples do.
_TAIL = 0.035
# The inputs are the features and a constant, and then each of those times the size, for its trend.
_CONSTANT, _TRENDS = -FEATURES - 2, slice(-FEATURES - 1, None)


class Examples(NamedTuple):
    """Listed pairs, along the last axis, and how they fared with as many other users."""

    features: Floats
    scores: NDArray[Any]
    weights: NDArray[np.float64]
    """How many listed pairs each stands for."""
    halvings: NDArray[np.int64]
    """How often the users were halved to make the sample that listed it."""
    recurs: NDArray[np.bool_]
    fresh_scores: NDArray[Any]


def draw_uniform(key: np.uint64, count: int) -> NDArray[np.float64]:
    """Draws from [0, 1) that no library version changes."""
    return (mix(mix(np.arange(count, dtype=np.uint64)) + key) >> np.uint64(11)) / 2.0**53


def rare_growth(degrees: NDArray[np.int64]) -> float:
    """The log of how much likelier a pair of one-user objects is to come back with all users than with half.

    Such pairs belong to a few very active users, so their own trend is mostly noise. But a pair can come back only if
    both of its objects do, and with the same user; Good and Turing's 2 N2 / N1 says how often one object does.
    That gives a square. The further powers, for the same user, were chosen on real networks.
    """
    k = np.arange(64)
    counts = np.bincount(degrees, minlength=len(k))[: len(k)]
    in_half = k * counts * 0.5**k
    growth = (2 * counts[2] + 1) / (counts[1] + 1) * (in_half.sum() + 1) / ((in_half * (k - 1)).sum() + 1)
    return float(np.log(np.clip(growth**4, 1, 6)))


def fit_forecaster(examples: Examples, key: np.uint64, growth: float, feature_count: int = FEATURES) -> Forecaster:
    """The forecaster for the whole: the trend from quarters to halves goes one step on, or `growth` for rare pairs."""
    order = np.argsort(draw_uniform(key, len(examples.scores)), kind="stable")
    features, scores, weights, halvings, recurs, fresh = (each[..., order] for each in examples)
    signed = bool((fresh < 0).any())
    # Mean ratios must be positive, so they get as much room below a score of 0 as the negative scores call for.
    room = min(-fresh.clip(max=0).sum(dtype=float) / max(fresh.clip(0).sum(dtype=float), 1e-300), 1) ** 2
    stretch, pad = 1 + room, room * float(np.median(scores))
    highest = 1.0 if max(scores.max(), np.abs(fresh).max()) <= 1 + 1e-6 else float(np.finfo(str(scores.dtype)).max)
    lowest = -highest if signed else 0.0
    with np.errstate(over="ignore"):
        ratios = np.array([1 + (each - scores) / (stretch * scores + pad) for each in (fresh, lowest, highest)])

    centre, spread = features.mean(axis=1), features.std(axis=1)
    gain = np.where((spread > 1e-4) & (np.arange(FEATURES) < feature_count), 1 / spread.clip(1e-4), 0)
    standard = np.vstack([(features - centre[:, None]) * gain[:, None], np.ones(len(order))], dtype=np.float32)
    inputs = np.vstack([standard, (1.5 - halvings).astype(np.float32) * standard])
    # Popular rows were drawn more often. They keep some of that weight, as they are the ones that people look at.
    weights = np.sqrt(weights)
    given = (inputs, np.sqrt(features[PER_OVERLAP]), recurs, ratios.clip(-20, 20), weights / weights.mean())
    units, outputs = _train_adam(key, *(np.ascontiguousarray(each, np.float32) for each in given))

    outputs, trends = outputs[:, : _TRENDS.start].copy(), outputs[:, _TRENDS]
    outputs[:, UNITS:] += 0.5 * trends  # now for the halves
    trends[:, -1] -= trends[:, RARITY] * centre[RARITY] * gain[RARITY]
    trends[:, RARITY] = 0
    outputs[:, UNITS:] += trends  # and for the whole, as if no pair were rare
    for layer in (units, outputs):  # to read the features as they are
        layer[:, -1 - FEATURES : -1] *= gain
        layer[:, -1] -= (layer[:, -1 - FEATURES : -1] * centre).sum(axis=1)
    # A signed score that comes back more often may as well come back negative.
    outputs[:2, UNITS + RARITY] += (growth - trends[:2, -1]) * [1, room < 0.01]
    scale = np.array([stretch, pad, lowest, highest], scores.dtype)
    return Forecaster(features.min(axis=1), features.max(axis=1), units, outputs, scale)


def _train_adam(
    key: np.uint64, inputs: Floats, noise: Floats, recurs: Floats, ratios: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Adam on four losses at once: logistic, Poisson, and one for each quantile.

    The rows of `ratios` are those of the fresh score, and of the lowest and the highest score there can be.
    """

    def layers(flat: Floats) -> tuple[Floats, Floats]:
        return flat[: UNITS * (FEATURES + 1)].reshape(UNITS, -1), flat[UNITS * (FEATURES + 1) :].reshape(4, -1)

    state = np.zeros((5, UNITS * (FEATURES + 1) + 4 * (UNITS + len(inputs))), np.float32)
    parameters, gradient, momentum, power, decay = state
    (units, outputs), (of_units, of_outputs) = layers(parameters), layers(gradient)
    units[:] = (draw_uniform(~key, units.size).reshape(units.shape) - 0.5) * np.sqrt(12 / FEATURES)
    share = (recurs.sum() + 0.5) / (len(recurs) + 1)
    outputs[:2, _CONSTANT] = np.log(share / (1 - share)), np.log(max(ratios[0].mean(), 1e-4)) / noise.mean()
    decay[:] = max(_DECAY, 10 / len(recurs))  # few examples must not be learned by heart
    layers(decay)[1][:, _TRENDS] = max(_TREND_DECAY, decay[0])
    layers(decay)[1][:, [_CONSTANT, _TRENDS.start + RARITY, -1]] = 0, decay[0], 1 / len(recurs)
    # Only the confidence has a trend for every feature. The mean has two, and the quantiles follow the mean.
    trending = np.zeros((4, FEATURES + 1), np.float32)
    trending[0] = trending[1, [RARITY, -1]] = 1
    # A pair with one shared user scores 0 or a lot, and the odds of that are the least sure of all.
    high_tails = _TAIL * (1 - 0.6 * np.minimum(noise, 1) ** 2)
    size = min(_BATCH, len(recurs))
    read, errors = np.empty((UNITS + len(inputs), size), np.float32), np.empty((4, size), np.float32)
    for step in range(_STEPS):
        first = step * size % (len(recurs) - size + 1)
        batch = slice(first, first + size)
        read[UNITS:], (ratio, lowest, highest) = inputs[:, batch], ratios[:, batch]
        np.maximum(units @ read[UNITS : _TRENDS.start], 0, out=read[:UNITS])
        confidence, mean, low, high = inverse_link(outputs @ read, noise[batch])
        errors[0], errors[1] = confidence - recurs[batch], 2 * (mean - ratio) / np.sqrt(noise[batch])
        errors[2], errors[3] = _TAIL - (ratio < low), high_tails[batch] - (ratio > high)
        # A point beyond a limit is shown at the limit, where many scores lie. Just short of it, it would miss them all.
        errors[2, low <= lowest] *= 0.1
        errors[3, high >= highest] *= 0.1
        errors[3] = np.where(high < HIGHEST_OVER_MEAN * mean, errors[3], high_tails[batch])
        errors *= weights[batch] / size
        of_outputs[:] = errors @ read.T
        of_outputs[:, _TRENDS] *= trending
        of_units[:] = ((outputs[:, :UNITS].T @ errors) * (read[:UNITS] > 0)) @ read[UNITS : _TRENDS.start].T
        gradient += decay * parameters
        momentum += 0.1 * (gradient - momentum)
        power += 0.02 * (gradient * gradient - power)
        rate = _RATE * (1 - step / _STEPS) * (1 - 0.98 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))
        parameters -= rate * momentum / (np.sqrt(power) + 1e-8)
    return units.copy(), outputs
