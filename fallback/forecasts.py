"""Forecasts of what a fresh sample would say of a listed pair: its features, and the model that reads them.

The model is a neural network with one hidden layer, which simcore/trust/fitting.py trains. It forecasts the probability
that the pair is listed again, and the ratio of its fresh score to its present one.

A pair (a, b) with overlap c and score s has these features. Its key is what it was listed by, mostly its score, and the
cut is the lowest key of a full list.

     0  ln c            4  ln k_b                         8  ln(mean degree of a's users)   12  ln(key / mean key)
     1  1 / c           5  1 / k_b                        9  the same for b                 13  1 - cut / mean key
     2  ln k_a          6  1 / (k_a k_b)                 10  margin = 1 - cut / key         14  ln(mean c of the list)
     3  1 / k_a         7  ln(s sqrt(k_a k_b) / c)       11  ln(1 + margin sqrt(c))

After them come the extra features of time, groups and --fdr, which simcore/trust/neighbor_lists.py computes:
first those of the pair, and then those of its two objects.
"""

from typing import NamedTuple

import numpy as np

from .links import Values

PAIR_FEATURES, FEATURES = 8, 15
"""The first features describe the pair alone, and the others its users and its place in its row."""
SIZE_FEATURES = (0, 1, 2, 3, 4, 5, 8, 9, 14)
"""Those that say how many users and links there are."""
MAX_EXTRA_FEATURES = 8
RARITY = 6
"""The feature 1 / (k_a k_b)."""
UNITS = 16
"""The size of the hidden layer."""
CONFIDENCE, MEAN, LOW, HIGH, PRESENCE, OUTPUTS = range(6)
"""The outputs. Presence is the probability that the fresh score is not 0."""
LARGEST_RATIO = 4.0
HIGHEST_OVER_MEAN = 50.0
"""At most one score in 50 can be 50 times the mean (Markov), so `high` need not lie further out."""
LOWEST_OVER_MEAN = 0.02
ABSENT_UNTIL, PRESENT_FROM = 0.945, 0.96
"""`low` cannot be above 0 while one fresh score in 20 is 0. Between these two presences it rises from 0."""


class NeighborLists(NamedTuple):
    """Rows of neighbors in CSR form, with all that a forecast reads."""

    rows: Values
    """The object of each list."""
    indptr: Values
    indices: Values
    scores: Values
    overlaps: Values
    group_overlaps: Values
    """How many groups have both objects. Without groups, the same as `overlaps`."""
    sort_keys: Values
    """What the neighbors were chosen by: their scores, or what a ranker expects of them."""
    pair_extras: Values
    """Extra features of the pairs: `pair_extra_count` rows, each with a float32 for every entry."""
    pair_extra_count: int
    object_extras: Values
    """For every object, `object_extra_count` float32. Each gives two features: that of a, and that of b."""
    object_extra_count: int
    k: int
    """The length of a full list."""
    degrees: Values
    """The degree of every object."""
    activities: Values
    """For each object, the mean degree of its users."""

    def take(self, entries: slice | Values, indptr: Values) -> "NeighborLists":
        """Return only these entries, which `indptr` divides into lists."""
        names = "indices", "scores", "overlaps", "group_overlaps", "sort_keys"
        extras = np.ascontiguousarray(self.pair_extras[:, entries])
        return self._replace(
            indptr=indptr, pair_extras=extras, **{name: getattr(self, name)[entries] for name in names}
        )


class Forecaster(NamedTuple):
    """A layer of rectified units, and five outputs that read both the units and the features."""

    feature_min: Values
    feature_max: Values
    """Features are held within what the fit has seen."""
    hidden_weights: Values
    """A row for each unit: the weights of the features, then a constant."""
    output_weights: Values
    """A row for each output: the weights of the units, of the features, then a constant."""
    drift: Values
    """One number: how far a score changes however many users it rests on. See `compute_noise`."""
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
    extras = [*lists.pair_extras[:, entries], *(values[end] for values in lists.object_extras.T for end in (a, b))]
    return np.array([*of_counts, beyond_counts, *of_users, *in_row, *of_row, *extras], np.float32)


def count_independent(lists: NeighborLists) -> Values:
    """Return how many independent users or groups each pair's score rests on, and a half where it has none."""
    return np.maximum(np.minimum(lists.overlaps, lists.group_overlaps), 0.5, dtype=np.float32)


def compute_noise(counts: Values, drift: float | Values) -> Values:
    """Return the relative error to expect of scores that rest on so many independent users."""
    return np.sqrt(1 / counts + np.float32(drift) ** 2)


def inverse_link(outputs: Values, noise: Values) -> Values:
    """Turn the outputs into two probabilities, and the mean and two quantiles of a fresh score's ratio to the score.

    As the noise falls, the three ratios close in on 1, also at overlaps that the fit never saw. A pair that is listed
    again is present, so presence is never below confidence.
    """
    odds, _, below, above, presence_odds = np.exp(outputs.clip(-30, 15))
    confidence = odds / (1 + odds)
    mean = np.minimum(np.exp((outputs[MEAN] * noise).clip(-30, 15)), LARGEST_RATIO)
    high = np.minimum(mean + above * noise * np.sqrt(mean), HIGHEST_OVER_MEAN * mean)
    presence = 1 - (1 - confidence) / (1 + presence_odds)
    return np.array([confidence, mean, mean * (1 - below * noise), high, presence])


def predict(forecaster: Forecaster, features: Values, counts: Values, scores: Values) -> Values:
    """Return the rows `confidence`, `expected`, `low` and `high`. `counts` are those of `count_independent`."""
    clipped = features.clip(forecaster.feature_min[:, None], forecaster.feature_max[:, None])
    hidden = np.maximum(_apply_layer(forecaster.hidden_weights, clipped), 0)
    outputs = _apply_layer(forecaster.output_weights, np.concatenate([hidden, clipped]))
    forecasts = inverse_link(outputs, compute_noise(counts, forecaster.drift)).astype(scores.dtype)
    stretch, pad, lowest, highest = forecaster.scale
    unit = stretch * scores + pad
    forecasts[MEAN:PRESENCE] = (forecasts[MEAN:PRESENCE] * unit - (unit - scores)).clip(
        lowest, np.maximum(highest, scores)
    )
    _, expected, low, _, presence = forecasts
    if lowest == 0:
        np.maximum(low, LOWEST_OVER_MEAN * expected, out=low)
    np.minimum(low, low * ((presence - ABSENT_UNTIL) / (PRESENT_FROM - ABSENT_UNTIL)).clip(0, 1), out=low)
    return forecasts[:PRESENCE]


def _apply_layer(weights: Values, inputs: Values) -> Values:
    """Return the weighted sums. A matrix product's rounding would depend on how many pairs come at once."""
    sums = np.repeat(weights[:, -1:], inputs.shape[1], axis=1)
    for weight, values in zip(weights.T, inputs, strict=False):
        sums += weight[:, None] * values
    return sums
