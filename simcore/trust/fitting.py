"""Trains a forecaster on labelled pairs, and extrapolates it to the whole network.

The examples come from samples with a quarter and with half of the data. During training, each output is

    base(features) + size · slope(features)

where the size is -1/2 for quarters and +1/2 for halves. `base` is the neural network, and `slope` is linear. The
forecaster that is returned has the size set to 3/2, one doubling further, which is the whole.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.sampling.splits import draw_sequence
from simcore_fallback.forecasts import (
    CONFIDENCE,
    FEATURES,
    HIGH,
    HIGHEST_OVER_MEAN,
    LOW,
    MEAN,
    OUTPUTS,
    PRESENCE,
    RARITY,
    UNITS,
    Forecaster,
    compute_noise,
    inverse_link,
)

Floats = NDArray[np.float32]
# Products this small stay on one thread in every BLAS, so its thread count changes no bit.
_BATCH = 448
_STEPS = 300
_LEARNING_RATE = 0.04
_WEIGHT_DECAY = 6e-3
# A slope is carried beyond the sizes that were seen, and its noise with it.
_SLOPE_DECAY = 0.3
# The share of fresh scores to leave on each side. Under 5%, as the fit errs too, and even halves differ less than
# fresh samples do.
_TAIL = 0.027
_NEWTON_STEPS, _CURVATURE_BATCHES, _DAMPING = 2, 20, 1e-3
_CONSTANT = -1
"""The last column of every matrix of weights."""


class Examples(NamedTuple):
    """Listed pairs, along the last axis, and how they fared in a fresh sample of the same size."""

    features: Floats
    counts: Floats
    """How many independent users each pair's score rests on."""
    scores: NDArray[Any]
    weights: Floats
    """How many listed pairs each stands for."""
    halvings: NDArray[np.int8]
    """How often the data was halved to make the sample that listed it."""
    recurs: NDArray[np.bool_]
    """Whether the fresh sample lists it too."""
    fresh_scores: NDArray[Any]


class FitSettings(NamedTuple):
    """What differs between the fits of one network."""

    growth: float
    """What `estimate_rare_growth` gives."""
    drift: float
    """As in `Forecaster`."""
    unused_features: list[int]


class _Targets(NamedTuple):
    """What the losses need of each example."""

    noise: Floats
    recurs: Floats
    is_present: Floats
    ratios: Floats
    """Of the fresh score to the score."""
    zero_ratios: Floats
    highest_ratios: Floats
    """The ratios that a score of 0 and the highest possible score would have."""
    weights: Floats


class _Weights(NamedTuple):
    """The weights in training, as views of one array."""

    hidden: Floats
    """A row for each unit, and a column for each feature and the constant."""
    base: Floats
    """A row for each output, and a column for each unit, each feature and the constant."""
    slope: Floats
    """A row for each output, and a column for each feature and the constant."""


def estimate_rare_growth(degrees: NDArray[np.int64]) -> float:
    """Return the log of how much likelier a pair of one-user objects is to recur with all users than with half.

    Such pairs belong to a few very active users, so their own trend is mostly noise. But a pair can come back only if
    both of its objects do, and with the same user; Good and Turing's 2 N2 / N1 says how often one object does.
    That gives a square. The further half power, for the same user, was chosen on real networks.
    """
    k = np.arange(64)
    counts = np.bincount(degrees, minlength=len(k))[: len(k)]
    in_half = k * counts * 0.5**k
    growth = (2 * counts[2] + 1) / (counts[1] + 1) * (in_half.sum() + 1) / ((in_half * (k - 1)).sum() + 1)
    return float(np.log(np.clip(growth**2.5, 1, 3)))


def fit_forecaster(examples: Examples, seed_key: np.uint64, settings: FitSettings) -> Forecaster:
    """Train on examples from quarters and from halves, and return the forecaster for the whole."""
    order = np.argsort(draw_sequence(seed_key, len(examples.scores)), kind="stable")
    features, counts, scores, weights, halvings, recurs, fresh = (array[..., order] for array in examples)

    # Mean ratios must be positive, so they get as much room below a score of 0 as the negative scores call for.
    negative_share = min(-fresh.clip(max=0).sum(dtype=float) / max(fresh.clip(0).sum(dtype=float), 1e-300), 1) ** 2
    stretch = 1 + negative_share
    pad = negative_share * float(np.median(scores))
    is_bounded = max(scores.max(), np.abs(fresh).max()) <= 1 + 1e-6
    highest = 1.0 if is_bounded else float(np.finfo(str(scores.dtype)).max)
    lowest = -highest if (fresh < 0).any() else 0.0
    with np.errstate(over="ignore"):
        ratios = [(1 + (target - scores) / (stretch * scores + pad)).clip(-20, 20) for target in (fresh, 0, highest)]
    # Popular rows were drawn more often. They keep some of that weight, as they are the ones that people look at.
    weights = np.sqrt(weights)
    targets = compute_noise(counts, settings.drift), recurs, fresh != 0, *ratios, weights / weights.mean()

    # Features are standardised. One that is constant or unused gets a gain of 0.
    centre, spread = features.mean(axis=1), features.std(axis=1)
    gain = np.where(spread > 1e-4, 1 / spread.clip(1e-4), 0)
    gain[settings.unused_features] = 0
    inputs = np.vstack([(features - centre[:, None]) * gain[:, None], np.ones(len(order))], dtype=np.float32)
    sizes = (1.5 - halvings).astype(np.float32)
    trained = _train(inputs, sizes, np.array(targets, np.float32))
    for layer in trained:  # undo the standardising, so that it reads features as they are
        of_features = layer[:, _CONSTANT - len(gain) : _CONSTANT]
        of_features *= gain
        layer[:, _CONSTANT] -= (of_features * centre).sum(axis=1)

    # A mean does not grow with the chance of being listed, where it may as well come back negative.
    rare_outputs = [CONFIDENCE, MEAN] if negative_share < 0.01 else [CONFIDENCE]
    output_weights = _extrapolate(trained, centre, settings.growth, rare_outputs)
    limits = features.min(axis=1), features.max(axis=1)
    scale = np.array([stretch, pad, lowest, highest], scores.dtype)
    return Forecaster(*limits, trained.hidden.copy(), output_weights, np.array([settings.drift], np.float32), scale)


def _extrapolate(trained: _Weights, centre: Floats, growth: float, rare_outputs: list[int]) -> Floats:
    """Return the output weights for the whole network. `centre` holds the mean features.

    The slope of rare pairs is mostly noise. So the last doubling takes the slope as if no pair were rare, and moves
    `rare_outputs` from the typical slope to Good and Turing's `growth`, as far as a pair is rare.
    """
    weights = trained.base.copy()
    weights[:, UNITS:] += 0.5 * trained.slope  # now the model is that of the halves
    slope = trained.slope.copy()
    slope[:, RARITY] = 0
    typical = (slope[:, :_CONSTANT] * centre).sum(axis=1) + slope[:, _CONSTANT]
    slope[rare_outputs, RARITY] = growth - typical[rare_outputs]
    weights[:, UNITS:] += slope
    return weights


def _train(inputs: Floats, sizes: Floats, targets: Floats) -> _Weights:
    """Return the weights that Adam finds. The rows of `targets` are the fields of `_Targets`."""
    width, count = inputs.shape
    state = np.zeros((6, UNITS * width + OUTPUTS * (UNITS + 2 * width)), np.float32)
    parameters, gradient, first_moment, second_moment, decay, is_trained = state
    weights, gradients, decays, trained = (
        _view_weights(flat, width) for flat in (parameters, gradient, decay, is_trained)
    )

    everything = _Targets(*targets)
    draws = draw_sequence(np.uint64(0), weights.hidden.size).reshape(weights.hidden.shape)
    weights.hidden[:] = (draws - 0.5) * np.sqrt(12 / FEATURES)
    base_rate = (everything.recurs.sum() + 0.5) / (count + 1)
    weights.base[CONFIDENCE, _CONSTANT] = np.log(base_rate / (1 - base_rate))
    weights.base[MEAN, _CONSTANT] = np.log(max(everything.ratios.mean(), 1e-4)) / everything.noise.mean()
    decay[:] = usual_decay = max(_WEIGHT_DECAY, 10 / count)  # few examples must not be learned by heart
    decays.base[:, _CONSTANT] = 0
    decays.slope[:] = max(_SLOPE_DECAY, usual_decay)
    decays.slope[:, [RARITY, _CONSTANT]] = usual_decay, 1 / count
    # Only the probabilities have a slope for every feature. The mean has two, and the quantiles follow the mean.
    is_trained[:] = 1
    trained.slope[[MEAN, LOW, HIGH]] = 0
    trained.slope[MEAN, [RARITY, _CONSTANT]] = 1

    size = min(_BATCH, count)
    activations = np.empty((UNITS + width, size), np.float32)
    hidden, batch_inputs = activations[:UNITS], activations[UNITS:]
    for step in range(_STEPS):
        first = step * size % (count - size + 1)
        batch = slice(first, first + size)
        batch_targets = _Targets(*targets[:, batch])
        batch_inputs[:] = inputs[:, batch]
        np.maximum(weights.hidden @ batch_inputs, 0, out=hidden)
        outputs = weights.base @ activations + weights.slope @ batch_inputs * sizes[batch]
        errors = _compute_errors(inverse_link(outputs, batch_targets.noise), batch_targets)

        gradients.base[:] = errors @ activations.T
        gradients.slope[:] = errors * sizes[batch] @ batch_inputs.T
        gradients.hidden[:] = ((weights.base[:, :UNITS].T @ errors) * (hidden > 0)) @ batch_inputs.T
        gradient *= is_trained
        gradient += decay * parameters
        first_moment += 0.1 * (gradient - first_moment)
        second_moment += 0.02 * (gradient * gradient - second_moment)
        rate = _LEARNING_RATE * (1 - step / _STEPS) * (1 - 0.98 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))
        parameters -= rate * first_moment / (np.sqrt(second_moment) + 1e-8)
    _refine_confidence(weights, decays, inputs, sizes, everything)
    return weights


def _refine_confidence(weights: _Weights, decays: _Weights, inputs: Floats, sizes: Floats, targets: _Targets) -> None:
    """Fit the weights of the confidence to all examples at once, by Newton's method, with the hidden layer held fixed.

    Adam leaves the noise of its last batches in them, and the extrapolation would make that three times as large.
    """
    size = min(_BATCH, len(sizes))

    def stack_batches(rows: Floats) -> Floats:
        return rows[..., : len(sizes) // size * size].reshape(-1, len(sizes) // size, size).swapaxes(0, 1)

    inputs, sizes, recurs, importance = map(stack_batches, (inputs, sizes, targets.recurs, targets.weights))
    design = np.concatenate([np.maximum(weights.hidden @ inputs, 0), inputs, inputs * sizes], axis=1)
    transposed = design.swapaxes(1, 2)
    coefficients = np.append(weights.base[CONFIDENCE], weights.slope[CONFIDENCE])
    ridge = np.append(decays.base[CONFIDENCE], decays.slope[CONFIDENCE])
    for _ in range(_NEWTON_STEPS):
        confidence = 1 / (1 + np.exp(-(coefficients[None] @ design).clip(-30, 30)))
        gradient = (importance * (confidence - recurs) @ transposed).mean(axis=(0, 1)) / size + ridge * coefficients
        curvatures = (importance * confidence * (1 - confidence))[:_CURVATURE_BATCHES]
        hessian = (design[:_CURVATURE_BATCHES] * curvatures @ transposed[:_CURVATURE_BATCHES]).mean(axis=0) / size
        coefficients -= np.linalg.solve(hessian + np.diag(ridge + _DAMPING), gradient)
    weights.base[CONFIDENCE], weights.slope[CONFIDENCE] = np.split(coefficients, [weights.base.shape[1]])


def _compute_errors(forecasts: Floats, targets: _Targets) -> Floats:
    """Return each output's gradient: of two logistic losses, a Poisson loss for the mean, and two pinball losses."""
    confidence, mean, low, high, presence = forecasts
    noise, recurs, is_present, ratios, zero_ratios, highest_ratios, weights = targets
    errors = np.empty_like(forecasts)
    errors[CONFIDENCE] = confidence - recurs
    errors[PRESENCE] = (1 - recurs) * (1 - (1 - presence) / (1 - confidence + 1e-7) - is_present)
    errors[MEAN] = 2 * (mean - ratios) / np.sqrt(noise)
    # Fresh scores of 0 are left to the presence. A `low` above 0 has what they leave of the tail.
    is_above_zero = low > zero_ratios
    low_tail = np.maximum(_TAIL - (1 - presence) * is_above_zero, _TAIL / 3)
    errors[LOW] = (low_tail - (ratios < low) * is_present) * np.where(presence > 0.8, 1, 0.1)
    # A pair with one shared user scores 0 or a lot, and the odds of that are the least sure of all.
    high_tail = _TAIL * (1 - 0.6 * np.minimum(noise, 1) ** 2)
    # A `high` beyond the limit is shown at the limit, where many scores lie. Just short of it, it would miss them.
    errors[HIGH] = (high_tail - (ratios > high)) * np.where(high < highest_ratios, 1, 0.1)
    errors[HIGH] = np.where(high < HIGHEST_OVER_MEAN * mean, errors[HIGH], high_tail)
    errors *= weights / len(weights)
    return errors


def _view_weights(flat: Floats, width: int) -> _Weights:
    """Return the layers that lie one after the other in an array. `width` counts the features and the constant."""
    hidden, base, slope = np.split(flat, [UNITS * width, len(flat) - OUTPUTS * width])
    return _Weights(hidden.reshape(UNITS, -1), base.reshape(OUTPUTS, -1), slope.reshape(OUTPUTS, -1))
