"""How many users two objects share by chance, and how surprising more would be.

Benjamini and Hochberg's test over all pairs, from a tally of their p-values and not from a list of them.

A pair passes once at least `needed` = p * per_p pairs do. Each value of `needed` up to 2**17 has a bin to itself;
beyond, a bin is at most 1 part in 65,536 wide, and counts as its largest value.
"""

import math
from typing import NamedTuple

import numpy as np

from .links import Values
from .strips import StripEngine

NEVER = 2**31 - 1
"""An overlap that no pair reaches."""
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


class ConfigurationModel(NamedTuple):
    """The configuration model. Objects of one degree form a class, and a few kinds of user stand for all users."""

    classes: Values
    """Each object's class. Classes ascend by degree."""
    degrees: Values
    class_count: int
    node_count: int
    users: Values
    """How many users each kind stands for."""
    probabilities: Values
    """Of a link, by class and then by kind."""
    variances: Values
    """Σ p (1 - p) over all users, by class."""


def fit_binomials(model: ConfigurationModel, a: Values, b: Values) -> tuple[Values, Values]:
    """The mean and the θ of the overlap, for each of these pairs of classes."""
    a, b = np.minimum(a, b), np.maximum(a, b)
    mean, squares, vq, wp = np.zeros((4, len(a)))
    for users, of_kind in zip(model.users, model.probabilities.T, strict=True):
        p, q = of_kind[a], of_kind[b]
        both = users * p * q
        mean += both
        squares += both * p * q
        vq += both * (1 - p)
        wp += both * (1 - q)
    # This is m - V, in a form where nothing cancels.
    fixed = squares + vq**2 / model.variances[a].clip(1e-300) + wp**2 / model.variances[b].clip(1e-300)
    return mean, (fixed / mean.clip(1e-300)).clip(1e-9, 1 - 1e-9)


def compute_log_tails(overlaps: Values, mean: Values, theta: Values) -> Values:
    """ln I_θ(c, b): the probability that a negative binomial count reaches c, summed outwards from c."""
    c = overlaps.astype(float)
    b = np.maximum(mean / theta - c + 1, 1)
    logs = c * np.log(theta)  # the whole answer where b = 1 or c = 0
    due = np.flatnonzero((b > 1) & (c > 0))
    c, b, theta, above = c[due], b[due], theta[due], c[due] > mean[due] + theta[due]
    at_c = logs[due] + b * np.log1p(-theta) + _log_gamma(b + c) - _log_gamma(b) - _log_gamma(c + 1)
    term, total, going, step = np.ones(len(c)), above.astype(float), np.arange(len(c)), 0
    while len(going):
        j = np.where(above[going], c[going] + step, c[going] - step - 1)
        rise = theta[going] * (b[going] + j) / (j + 1)
        term[going] *= np.where(above[going], rise, 1 / rise)
        total[going] += term[going]
        going, step = going[(term[going] > 1e-14 * total[going]) & (j > 0)], step + 1
    side = at_c + np.log(total)
    side[~above] = np.log1p(-np.exp(side[~above]))
    logs[due] = side
    return np.minimum(logs, 0)


def compute_p_values(
    model: ConfigurationModel, sources: Values, targets: Values, overlaps: Values
) -> tuple[Values, Values]:
    """`chance` and `log10_p` of these pairs of objects."""
    mean, theta = fit_binomials(model, model.classes[sources], model.classes[targets])
    return mean, compute_log_tails(overlaps, mean, theta) / math.log(10)


BIN_BITS = 16
_PAIRS_AT_ONCE = 2**15


class HistogramScale(NamedTuple):
    per_p: float
    """The number of tests over the false discovery rate."""
    level: float
    """No larger p-value can pass."""
    bin_count: int


def find_bins(needed: Values) -> Values:
    needed = np.ceil(needed).clip(1).astype(np.int64)
    shift = (np.frexp(needed - 1)[1].astype(np.int64) - BIN_BITS - 1).clip(0)
    return (shift << BIN_BITS) + ((needed - 1) >> shift) + 1


def count_discoveries(bins: Values) -> tuple[int, int]:
    """How many pairs pass, and the largest `needed` that does."""
    used = np.arange(1, len(bins))
    shift = (((used - 1) >> BIN_BITS) - 1).clip(0)
    needed, reached = (used - (shift << BIN_BITS)) << shift, np.cumsum(bins[1:])
    enough = np.flatnonzero(reached >= needed)
    return (int(reached[enough[-1]]), int(needed[enough[-1]])) if len(enough) else (0, 0)


def tally_p_values(engine: StripEngine, rows: Values, model: ConfigurationModel, scale: HistogramScale) -> Values:
    """The bins of these rows' pairs with earlier objects."""
    bins, waiting, size = np.zeros(scale.bin_count, np.int64), [], 0
    for position in rows:
        row = engine.row(position)
        earlier = row.columns < position
        classes = int(model.classes[position]) * model.class_count + model.classes[row.columns[earlier]].astype(
            np.int64
        )
        waiting.append(classes << 31 | row.c[earlier].astype(np.int64))
        size += len(classes)
        if size >= _PAIRS_AT_ONCE or position == rows[-1]:
            kinds, counts = np.unique(np.concatenate(waiting), return_counts=True)
            p = np.exp(
                compute_log_tails(kinds & NEVER, *fit_binomials(model, *np.divmod(kinds >> 31, model.class_count)))
            )
            np.add.at(bins, find_bins(p[p <= scale.level] * scale.per_p), counts[p <= scale.level])
            waiting, size = [], 0
    return bins


def find_min_overlaps(model: ConfigurationModel, log_level: float) -> Values:
    """For each two classes, the least overlap whose p-value is at most the level."""
    table = np.empty((model.class_count, model.class_count), np.int32)
    rows_at_once = max(1, _PAIRS_AT_ONCE // model.class_count)
    for first in range(0, model.class_count, rows_at_once):
        a, b = (first + each for each in np.triu_indices(rows_at_once, 0, model.class_count - first))
        mean, theta = fit_binomials(model, a, b)
        fails, passes = np.zeros(len(a), np.int64), model.degrees[a] + 1
        while len(due := np.flatnonzero(passes - fails > 1)):
            c = (fails[due] + passes[due]) // 2
            enough = compute_log_tails(c, mean[due], theta[due]) <= log_level
            passes[due[enough]], fails[due[~enough]] = c[enough], c[~enough]
        table[a, b] = table[b, a] = np.where(passes <= model.degrees[a], passes, NEVER)
    return table
