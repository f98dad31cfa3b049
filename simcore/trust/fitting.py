"""Trains a forecaster on labelled pairs, and extrapolates it to the whole network.

The forecaster is a small neural network with four outputs: the probability that a pair recurs, and the mean and two
quantiles of its fresh score, as ratios to its present score. The examples come from samples with 25% and 50% of the
users. The size of the sample is an input during training, so the trend with size can be carried on to 100%.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore_fallback.forecasts import FEATURES, HIGHEST_OVER_MEAN, PER_OVERLAP, RARITY, UNITS, Forecaster, inverse_link
from simcore_fallback.sampling import mix

Floats = NDArray[np.float32]
# Products this small stay on one thread in every BLAS, so its thread count changes no bit.
_BATCH = 448
_STEPS = 300
_LEARNING_RATE = 0.04
_WEIGHT_DECAY = 2e-3
# A trend is carried beyond the sizes that were seen, and its noise with it.
_TREND_DECAY = 0.05
# Under the 5% that `low` and `high` promise: balanced halves differ less than fresh samples do.
_TAIL = 0.035

# During training an output has a weight for each hidden unit, each feature and a constant; and then, for the trend,
# for each feature and the constant times the sample's size.
_CONSTANT = -FEATURES - 2
_TRENDS = slice(-FEATURES - 1, None)


class Examples(NamedTuple):
    """Listed pairs, along the last axis, and how they fared with as many other users."""

    features: Floats
    scores: NDArray[Any]
    weights: NDArray[np.float64]
    """How many listed pairs each stands for."""
    halvings: NDArray[np.int64]
    """How often the users were halved to make the sample that listed it."""
    recurs: NDArray[np.bool_]
    """Whether the other users list it too."""
    fresh_scores: NDArray[Any]
    """Its score with the other users."""


def draw_uniform(key: np.uint64, count: int) -> NDArray[np.float64]:
    """Return draws from [0, 1) that no library version changes."""
    return (mix(mix(np.arange(count, dtype=np.uint64)) + key) >> np.uint64(11)) / 2.0**53


def estimate_rare_growth(degrees: NDArray[np.int64]) -> float:
    """Return the log of how much likelier a pair of one-user objects is to recur with all users than with half.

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
    """Train on samples with 25% and 50% of the users, and extrapolate to 100%.

    For pairs of very rare objects, the Good-Turing estimate `growth` takes the place of the fitted trend. Only the
    first `feature_count` features are used, and `key` seeds the training.
    """
    order = np.argsort(draw_uniform(key, len(examples.scores)), kind="stable")
    features, scores, weights, halvings, recurs, fresh = (array[..., order] for array in examples)

    # Mean ratios must be positive, so they get as much room below a score of 0 as the negative scores call for.
    negative_share = min(-fresh.clip(max=0).sum(dtype=float) / max(fresh.clip(0).sum(dtype=float), 1e-300), 1) ** 2
    stretch = 1 + negative_share
    pad = negative_share * float(np.median(scores))
    is_bounded = max(scores.max(), np.abs(fresh).max()) <= 1 + 1e-6
    highest = 1.0 if is_bounded else float(np.finfo(str(scores.dtype)).max)
    lowest = -highest if (fresh < 0).any() else 0.0
    with np.errstate(over="ignore"):
        ratios = np.array([1 + (target - scores) / (stretch * scores + pad) for target in (fresh, lowest, highest)])

    # Features are standardised. One that is constant or unused gets a gain of 0.
    centre, spread = features.mean(axis=1), features.std(axis=1)
    gain = np.where((spread > 1e-4) & (np.arange(FEATURES) < feature_count), 1 / spread.clip(1e-4), 0)
    standardised = np.vstack([(features - centre[:, None]) * gain[:, None], np.ones(len(order))], dtype=np.float32)
    sizes = (1.5 - halvings).astype(np.float32)  # -0.5 for quarters, 0.5 for halves, and so 1.5 for the whole
    inputs = np.vstack([standardised, sizes * standardised])
    # Popular rows were drawn more often. They keep some of that weight, as they are the ones that people look at.
    weights = np.sqrt(weights)
    arrays = inputs, np.sqrt(features[PER_OVERLAP]), recurs, ratios.clip(-20, 20), weights / weights.mean()
    hidden_weights, trained = _train_adam(key, *(np.ascontiguousarray(array, np.float32) for array in arrays))

    output_weights = trained[:, : _TRENDS.start].copy()
    trends = trained[:, _TRENDS]
    output_weights[:, UNITS:] += 0.5 * trends  # now the model is that of the halves
    trends[:, -1] -= trends[:, RARITY] * centre[RARITY] * gain[RARITY]
    trends[:, RARITY] = 0
    output_weights[:, UNITS:] += trends  # and now that of the whole, as if no pair were rare
    for layer in (hidden_weights, output_weights):  # undo the standardising, so that it reads features as they are
        layer[:, -1 - FEATURES : -1] *= gain
        layer[:, -1] -= (layer[:, -1 - FEATURES : -1] * centre).sum(axis=1)
    # Rare pairs get `growth` in the confidence, and in the mean unless it may as well come back negative.
    output_weights[:2, UNITS + RARITY] += (growth - trends[:2, -1]) * [1, negative_share < 0.01]
    scale = np.array([stretch, pad, lowest, highest], scores.dtype)
    return Forecaster(features.min(axis=1), features.max(axis=1), hidden_weights, output_weights, scale)


def _train_adam(
    key: np.uint64, inputs: Floats, noise: Floats, recurs: Floats, ratios: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return the hidden and the output weights, by Adam on four losses: logistic, Poisson, and two pinball losses.

    `noise` is 1 / sqrt(c). The rows of `ratios` are those of the fresh score, and of the lowest and the highest score
    there can be.
    """
    state = np.zeros((5, UNITS * (FEATURES + 1) + 4 * (UNITS + len(inputs))), np.float32)
    parameters, gradient, first_moment, second_moment, decay = state
    hidden_weights, output_weights = _split_layers(parameters)
    hidden_gradient, output_gradient = _split_layers(gradient)
    _, output_decay = _split_layers(decay)

    draws = draw_uniform(~key, hidden_weights.size).reshape(hidden_weights.shape)
    hidden_weights[:] = (draws - 0.5) * np.sqrt(12 / FEATURES)
    base_rate = (recurs.sum() + 0.5) / (len(recurs) + 1)
    output_weights[0, _CONSTANT] = np.log(base_rate / (1 - base_rate))
    output_weights[1, _CONSTANT] = np.log(max(ratios[0].mean(), 1e-4)) / noise.mean()
    decay[:] = max(_WEIGHT_DECAY, 10 / len(recurs))  # few examples must not be learned by heart
    output_decay[:, _TRENDS] = max(_TREND_DECAY, decay[0])
    output_decay[:, [_CONSTANT, _TRENDS.start + RARITY, -1]] = 0, decay[0], 1 / len(recurs)

    # Only the confidence has a trend for every feature. The mean has two, and the quantiles follow the mean.
    has_trend = np.zeros((4, FEATURES + 1), np.float32)
    has_trend[0] = has_trend[1, [RARITY, -1]] = 1
    # A pair with one shared user scores 0 or a lot, and the odds of that are the least sure of all.
    high_tails = _TAIL * (1 - 0.6 * np.minimum(noise, 1) ** 2)

    size = min(_BATCH, len(recurs))
    activations = np.empty((UNITS + len(inputs), size), np.float32)  # the hidden units, and then the inputs
    hidden, plain_inputs = activations[:UNITS], activations[UNITS : _TRENDS.start]
    errors = np.empty((4, size), np.float32)
    for step in range(_STEPS):
        first = step * size % (len(recurs) - size + 1)
        batch = slice(first, first + size)
        activations[UNITS:] = inputs[:, batch]
        ratio, lowest, highest = ratios[:, batch]
        np.maximum(hidden_weights @ plain_inputs, 0, out=hidden)
        confidence, mean, low, high = inverse_link(output_weights @ activations, noise[batch])

        errors[0] = confidence - recurs[batch]
        errors[1] = 2 * (mean - ratio) / np.sqrt(noise[batch])
        errors[2] = _TAIL - (ratio < low)
        errors[3] = high_tails[batch] - (ratio > high)
        # A quantile beyond a limit is shown at the limit, where many scores lie. Just short of it, it would miss them.
        errors[2, low <= lowest] *= 0.1
        errors[3, high >= highest] *= 0.1
        errors[3] = np.where(high < HIGHEST_OVER_MEAN * mean, errors[3], high_tails[batch])
        errors *= weights[batch] / size

        output_gradient[:] = errors @ activations.T
        output_gradient[:, _TRENDS] *= has_trend
        hidden_gradient[:] = ((output_weights[:, :UNITS].T @ errors) * (hidden > 0)) @ plain_inputs.T
        gradient += decay * parameters
        first_moment += 0.1 * (gradient - first_moment)
        second_moment += 0.02 * (gradient * gradient - second_moment)
        rate = _LEARNING_RATE * (1 - step / _STEPS) * (1 - 0.98 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))
        parameters -= rate * first_moment / (np.sqrt(second_moment) + 1e-8)
    return hidden_weights.copy(), output_weights


def _split_layers(flat: Floats) -> tuple[Floats, Floats]:
    """Return views of the hidden layer's and the output layer's part of all parameters."""
    hidden_size = UNITS * (FEATURES + 1)
    return flat[:hidden_size].reshape(UNITS, -1), flat[hidden_size:].reshape(4, -1)
