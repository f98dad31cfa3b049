"""Forecasts of what fresh users would say of a listed pair: its features, and the model that reads them.

The model is a neural network with one hidden layer, which simcore/trust/fitting.py trains. It forecasts the probability
that the pair is listed again, and the ratio of its fresh score to its present one.
"""

from typing import NamedTuple

import numpy as np

from .links import Values

PAIR_FEATURES, FEATURES = 8, 15
"""The first features describe the pair alone, and the others its users and its place in its row."""
PER_OVERLAP, RARITY = 1, 6
"""The features 1 / c and 1 / (k_a k_b)."""
UNITS = 16
"""The size of the hidden layer."""
LARGEST_RATIO = 4.0
HIGHEST_OVER_MEAN = 50.0
"""At most one score in 50 can be 50 times the mean (Markov), so `high` need not lie further out."""


class NeighborLists(NamedTuple):
    """Rows of neighbors in CSR form, with all that a forecast reads."""

    rows: Values
    """The object of each list."""
    indptr: Values
    indices: Values
    scores: Values
    overlaps: Values
    sort_keys: Values
    """What the neighbors were chosen by: their scores, or what a ranker expects of them."""
    k: int
    """The length of a full list."""
    degrees: Values
    """The degree of every object."""
    activities: Values
    """For each object, the mean degree of its users."""

    def take(self, entries: slice | Values, indptr: Values) -> "NeighborLists":
        """Return only these entries, which `indptr` divides into lists."""
        return self._replace(
            indptr=indptr,
            indices=self.indices[entries],
            scores=self.scores[entries],
            overlaps=self.overlaps[entries],
            sort_keys=self.sort_keys[entries],
        )


class Forecaster(NamedTuple):
    """A layer of rectified units, and four outputs that read both the units and the features."""

    feature_min: Values
    feature_max: Values
    """Features are held within what the fit has seen."""
    hidden_weights: Values
    """A row for each unit: the weights of the features, then a constant."""
    output_weights: Values
    """A row for each output: the weights of the units, of the features, then a constant."""
    scale: Values
    """(stretch, pad, lowest, highest). Ratio r means the score s + (r - 1) (stretch s + pad), within the limits.

    These have the type of the scores, and all other fields are float32.
    """


def compute_features(lists: NeighborLists, entries: Values) -> Values:
    """Return a row for each feature, and a column for each of these entries."""
    lengths = np.diff(lists.indptr)
    row_of = np.repeat(np.arange(len(lengths)), lengths)
    row = row_of[entries]

    def mean_of_row(values: Values) -> Values:
        return np.bincount(row_of, values, len(lengths))[row] / lengths[row]

    # A list's cut is what a pair must beat to get in: its smallest sort key, or 0 if it is not full.
    cuts = np.zeros(len(lengths))
    cuts[lengths > 0] = np.minimum.reduceat(lists.sort_keys, lists.indptr[:-1][lengths > 0])
    cut = np.where(lengths < lists.k, 0, cuts)[row]
    sort_key = lists.sort_keys[entries]
    mean_key = mean_of_row(lists.sort_keys)
    margin = 1 - cut / sort_key

    a, b = lists.rows[row], lists.indices[entries]
    c = np.maximum(lists.overlaps[entries], 0.5)
    ka, kb = lists.degrees[a], lists.degrees[b]
    of_counts = np.log(c), 1 / c, np.log(ka), 1 / ka, np.log(kb), 1 / kb, 1 / ka / kb
    # The score over the cosine of the counts shows what ratings or users' weights add.
    beyond_counts = np.log(lists.scores[entries].clip(1e-25, 1e25) * np.sqrt(ka * kb.astype(float)) / c)
    of_users = np.log(lists.activities[a]), np.log(lists.activities[b])
    in_row = margin, np.log1p(margin * np.sqrt(c)), np.log((sort_key / mean_key).clip(1e-25))
    of_row = 1 - cut / mean_key, np.log(mean_of_row(np.maximum(lists.overlaps, 0.5)))
    return np.array([*of_counts, beyond_counts, *of_users, *in_row, *of_row], np.float32)


def inverse_link(outputs: Values, noise: Values) -> Values:
    """Turn the four outputs into a probability, the mean ratio of a fresh score to the score, and two quantiles.

    `noise` is 1 / sqrt(c). As it falls the three ratios close in on 1, also at overlaps that the fit never saw.
    """
    odds, below, above = np.exp(outputs[[0, 2, 3]].clip(-30, 15))
    mean = np.minimum(np.exp((outputs[1] * noise).clip(-30, 15)), LARGEST_RATIO)
    high = np.minimum(mean + above * noise * np.sqrt(mean), HIGHEST_OVER_MEAN * mean)
    return np.array([odds / (1 + odds), mean, mean * (1 - below * noise), high])


def predict(forecaster: Forecaster, features: Values, scores: Values) -> Values:
    """Return the rows `confidence`, `expected`, `low` and `high`, for the pairs with these features and scores."""
    clipped = features.clip(forecaster.feature_min[:, None], forecaster.feature_max[:, None])
    hidden = np.maximum(_apply_layer(forecaster.hidden_weights, clipped), 0)
    outputs = _apply_layer(forecaster.output_weights, np.concatenate([hidden, clipped]))
    forecasts = inverse_link(outputs, np.sqrt(features[PER_OVERLAP])).astype(scores.dtype)
    stretch, pad, lowest, highest = forecaster.scale
    unit = stretch * scores + pad
    forecasts[1:] = (forecasts[1:] * unit - (unit - scores)).clip(lowest, np.maximum(highest, scores))
    # A pair without shared users scores exactly 0. Unless that is the lowest score, `low` could just miss it.
    _, _, low, high = forecasts
    low[(lowest < 0) & (low > 0) & (low < high / 4)] = 0
    return forecasts


def _apply_layer(weights: Values, inputs: Values) -> Values:
    """Return the weighted sums. A matrix product's rounding would depend on how many pairs come at once."""
    sums = np.repeat(weights[:, -1:], inputs.shape[1], axis=1)
    for weight, values in zip(weights.T, inputs, strict=False):
        sums += weight[:, None] * values
    return sums
