"""What fresh users would say of a listed pair, by a fitted formula."""

from typing import NamedTuple

import numpy as np

from .formulas import Values

PAIR_FEATURES, FEATURES = 9, 15
"""The first features describe the pair alone, and the others its place in its row."""
UNITS = 16
LARGEST_RATIO = 4.0


class Lists(NamedTuple):
    """Rows of neighbors in CSR form, with all that a forecast reads."""

    rows: Values
    starts: Values
    columns: Values
    scores: Values
    overlaps: Values
    merits: Values
    """What the neighbors were chosen by: their scores, or what a ranker expects of them."""
    k: int
    degrees: Values
    activities: Values
    """For each object, the mean degree of its users."""


class Forecaster(NamedTuple):
    """A layer of rectified units, and four outputs that read both the units and the features. All is float32."""

    least: Values
    most: Values
    """Features are held within what the fit has seen."""
    units: Values
    """A row for each unit: the weights of the features, then a constant."""
    outputs: Values
    """A row for each output: the weights of the units, of the features, then a constant."""
    scale: Values
    """(pad, shift, lowest, highest). Outputs are ratios to score + pad, raised by shift; scores have these limits."""


def features(lists: Lists, entries: Values) -> Values:
    """A row for each feature, and a column for each of these entries."""
    lengths = np.diff(lists.starts)
    row_of, filled = np.repeat(np.arange(len(lengths)), lengths), lengths > 0
    row = row_of[entries]

    def row_means(values: Values) -> Values:
        return np.bincount(row_of, values, len(lengths))[row] / lengths[row]

    cuts = np.zeros(len(lengths))
    cuts[filled] = np.minimum.reduceat(lists.merits, lists.starts[:-1][filled])
    cut, mean, merit = np.where(lengths < lists.k, 0, cuts)[row], row_means(lists.merits), lists.merits[entries]
    a, b = lists.rows[row], lists.columns[entries]
    c, ka, kb = np.maximum(lists.overlaps[entries], 0.5), lists.degrees[a], lists.degrees[b]
    margin = 1 - cut / merit
    of_pair = np.log(c), 1 / c, np.log(ka), 1 / ka, np.log(kb), 1 / kb, np.log(lists.activities[a])
    beyond_counts = np.log(lists.scores[entries].clip(1e-25, 1e25) * np.sqrt(ka * kb.astype(float)) / c)
    in_row = margin, np.log1p(margin * np.sqrt(c)), np.log((merit / mean).clip(1e-25)), 1 - cut / mean
    of_row = np.log(row_means(np.maximum(lists.overlaps, 0.5))), np.log(row_means(lists.degrees[lists.columns]))
    return np.array([*of_pair, np.log(lists.activities[b]), beyond_counts, *in_row, *of_row], np.float32)


def linked(outputs: Values, noise: Values) -> Values:
    """From the four outputs to a probability, a positive mean, and a point on each side of the mean."""
    odds, mean, below, above = np.exp(outputs.clip(-30, 15))
    mean = np.minimum(mean, LARGEST_RATIO)
    width = np.sqrt(mean * noise)
    return np.array([odds / (1 + odds), mean, mean - below * width, mean + above * width])


def forecasts(forecaster: Forecaster, described: Values, scores: Values) -> Values:
    """`confidence`, `expected`, `low` and `high` of the pairs with these features and scores."""
    held = described.clip(forecaster.least[:, None], forecaster.most[:, None])
    units = np.maximum(_weighed(forecaster.units, held), 0)
    figures = linked(_weighed(forecaster.outputs, np.concatenate([units, held])), described[1]).astype(scores.dtype)
    pad, shift, lowest, highest = forecaster.scale
    figures[1:] = ((figures[1:] - shift) * (scores + pad)).clip(lowest, np.maximum(highest, scores))
    return figures


def _weighed(weights: Values, inputs: Values) -> Values:
    """No matrix product, whose rounding would depend on how many pairs come at once."""
    sums = np.repeat(weights[:, -1:], inputs.shape[1], axis=1)
    for weight, values in zip(weights.T, inputs, strict=False):
        sums += weight[:, None] * values
    return sums
