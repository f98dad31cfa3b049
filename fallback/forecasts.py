"""What fresh users would say of a listed pair, by a fitted formula."""

from typing import NamedTuple

import numpy as np

from .links import Values

PAIR_FEATURES, FEATURES = 8, 15
"""The first features describe the pair alone, and the others its users and its place in its row."""
PER_OVERLAP, RARITY = 1, 6
"""The features 1 / c and 1 / (k_a k_b)."""
UNITS = 16
LARGEST_RATIO = 4.0
HIGHEST_OVER_MEAN = 50.0
"""At most one score in 50 can be 50 times the mean (Markov), so `high` need not lie further out."""


class NeighborLists(NamedTuple):
    """Rows of neighbors in CSR form, with all that a forecast reads."""

    rows: Values
    indptr: Values
    indices: Values
    scores: Values
    overlaps: Values
    sort_keys: Values
    """What the neighbors were chosen by: their scores, or what a ranker expects of them."""
    k: int
    degrees: Values
    activities: Values
    """For each object, the mean degree of its users."""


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
    """(stretch, pad, lowest, highest). A ratio of 0 lies stretch * score + pad below the score; then its limits.

    These have the type of the scores, and all other fields are float32.
    """


def compute_features(lists: NeighborLists, entries: Values) -> Values:
    """A row for each feature, and a column for each of these entries."""
    lengths = np.diff(lists.indptr)
    row_of, filled = np.repeat(np.arange(len(lengths)), lengths), lengths > 0
    row = row_of[entries]

    def row_means(values: Values) -> Values:
        return np.bincount(row_of, values, len(lengths))[row] / lengths[row]

    cuts = np.zeros(len(lengths))
    cuts[filled] = np.minimum.reduceat(lists.sort_keys, lists.indptr[:-1][filled])
    cut, mean, merit = np.where(lengths < lists.k, 0, cuts)[row], row_means(lists.sort_keys), lists.sort_keys[entries]
    a, b = lists.rows[row], lists.indices[entries]
    c, ka, kb = np.maximum(lists.overlaps[entries], 0.5), lists.degrees[a], lists.degrees[b]
    margin = 1 - cut / merit
    of_counts = np.log(c), 1 / c, np.log(ka), 1 / ka, np.log(kb), 1 / kb, 1 / ka / kb
    of_users = np.log(lists.activities[a]), np.log(lists.activities[b])
    beyond_counts = np.log(lists.scores[entries].clip(1e-25, 1e25) * np.sqrt(ka * kb.astype(float)) / c)
    in_row = margin, np.log1p(margin * np.sqrt(c)), np.log((merit / mean).clip(1e-25))
    of_row = 1 - cut / mean, np.log(row_means(np.maximum(lists.overlaps, 0.5)))
    return np.array([*of_counts, beyond_counts, *of_users, *in_row, *of_row], np.float32)


def inverse_link(outputs: Values, noise: Values) -> Values:
    """From the four outputs to a probability, the mean ratio of a fresh score to the score, and a point on each side.

    `noise` is 1 / sqrt(c). As it falls the three ratios close in on 1, also at overlaps that the fit never saw.
    """
    odds, below, above = np.exp(outputs[[0, 2, 3]].clip(-30, 15))
    mean = np.minimum(np.exp((outputs[1] * noise).clip(-30, 15)), LARGEST_RATIO)
    high = np.minimum(mean + above * noise * np.sqrt(mean), HIGHEST_OVER_MEAN * mean)
    return np.array([odds / (1 + odds), mean, mean * (1 - below * noise), high])


def predict(forecaster: Forecaster, described: Values, scores: Values) -> Values:
    """`confidence`, `expected`, `low` and `high` of the pairs with these features and scores."""
    held = described.clip(forecaster.feature_min[:, None], forecaster.feature_max[:, None])
    units = np.maximum(_weighed(forecaster.hidden_weights, held), 0)
    outputs = _weighed(forecaster.output_weights, np.concatenate([units, held]))
    figures = inverse_link(outputs, np.sqrt(described[PER_OVERLAP])).astype(scores.dtype)
    stretch, pad, lowest, highest = forecaster.scale
    unit = stretch * scores + pad
    figures[1:] = (figures[1:] * unit - (unit - scores)).clip(lowest, np.maximum(highest, scores))
    # A pair without shared users scores exactly 0. Unless that is the lowest score, `low` could just miss it.
    figures[2, (lowest < 0) & (figures[2] > 0) & (figures[2] < figures[3] / 4)] = 0
    return figures


def _weighed(weights: Values, inputs: Values) -> Values:
    """No matrix product, whose rounding would depend on how many pairs come at once."""
    sums = np.repeat(weights[:, -1:], inputs.shape[1], axis=1)
    for weight, values in zip(weights.T, inputs, strict=False):
        sums += weight[:, None] * values
    return sums
