"""The p-value of an overlap under the configuration model, and Benjamini and Hochberg's test over all pairs.

An overlap is taken to be binomial, with the mean and the variance that the model gives it. The test works from a
histogram of the p-values, and not from a list of them. A pair passes once at least `needed` = p * per_p pairs do. Each
value of `needed` up to 2**17 has a bin to itself. Beyond, a bin is at most 1 part in 65,536 wide, and counts as its
largest value. A second histogram, by the logarithm of p, gives the rank of each p-value, and so its q-value.
"""

import math
from typing import NamedTuple

import numpy as np

from .links import Values
from .strips import StripEngine

NEVER = 2**31 - 1
"""An overlap that no pair reaches."""
MIN_MEAN_SHARE = 1e-3
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


class ConfigurationModel(NamedTuple):
    """The fitted null model. Objects of one degree form a class, and a few quadrature nodes stand for all users."""

    classes: Values
    """Each object's class. Classes ascend by degree."""
    degrees: Values
    """The degree of each class."""
    class_count: int
    node_count: int
    users: Values
    """How many users each node stands for."""
    probabilities: Values
    """Of a link, by class and then by node."""
    variances: Values
    """Σ p (1 - p) over all users, by class."""
    corrections: Values
    """For each node, its users over Σ p (1 - p) over all objects. It says what knowing a user's degree takes away."""


def fit_binomials(model: ConfigurationModel, a: Values, b: Values) -> tuple[Values, Values]:
    """Return the mean and the success probability θ of the overlap, for each of these pairs of classes."""
    a, b = np.minimum(a, b), np.maximum(a, b)
    mean, squares, vq, wp, excess = np.zeros((5, len(a)))
    for users, correction, of_node in zip(model.users, model.corrections, model.probabilities.T, strict=True):
        p, q = of_node[a], of_node[b]
        both = users * p * q
        mean += both
        squares += both * p * q
        vq += both * (1 - p)
        wp += both * (1 - q)
        excess += correction * p * (1 - p) * q * (1 - q)
    # This is the mean less the variance given both objects' degrees, in a form where nothing cancels.
    fixed = squares + vq**2 / model.variances[a].clip(1e-300) + wp**2 / model.variances[b].clip(1e-300)
    # A user's degree is known too, so having one object makes every other a little less likely. θ stays the same.
    return np.maximum(mean - excess, MIN_MEAN_SHARE * mean), (fixed / mean.clip(1e-300)).clip(1e-9, 1 - 1e-9)


def compute_log_tails(overlaps: Values, mean: Values, theta: Values) -> Values:
    """Return ln of the probability that a binomial count reaches each overlap c.

    That is the incomplete beta function I_θ(c, b). Its terms are summed from c upwards or, where c is no more than the
    mean, downwards for the complement.
    """
    c = overlaps.astype(float)
    b = np.maximum(mean / theta - c + 1, 1)
    logs = c * np.log(theta)  # the whole answer where b = 1 or c = 0
    pending = np.flatnonzero((b > 1) & (c > 0))
    above = c[pending] > mean[pending] + theta[pending]
    c, b, theta = c[pending], b[pending], theta[pending]
    at_c = logs[pending] + b * np.log1p(-theta) + _log_gamma(b + c) - _log_gamma(b) - _log_gamma(c + 1)
    term = np.ones(len(c))  # in units of the term at c
    total = above.astype(float)
    active = np.arange(len(c))
    step = 0
    while len(active):
        j = np.where(above[active], c[active] + step, c[active] - step - 1)
        rise = theta[active] * (b[active] + j) / (j + 1)
        term[active] *= np.where(above[active], rise, 1 / rise)
        total[active] += term[active]
        active = active[(term[active] > 1e-14 * total[active]) & (j > 0)]
        step += 1
    side = at_c + np.log(total)
    side[~above] = np.log1p(-np.exp(side[~above]))
    logs[pending] = side
    return np.minimum(logs, 0)


def compute_p_values(
    model: ConfigurationModel, sources: Values, targets: Values, overlaps: Values
) -> tuple[Values, Values]:
    """Return `chance` and `log10_p` of these pairs of objects."""
    mean, theta = fit_binomials(model, model.classes[sources], model.classes[targets])
    return mean, compute_log_tails(overlaps, mean, theta) / math.log(10)


BIN_BITS = 16
# The bins for q-values cover -log10 p from 2**-10 to 2**30, each doubling in 2**14 steps.
Q_SHIFT = 23 - 14
FIRST_Q_BIN = (127 - 10) << 14
Q_BINS = 40 << 14
_PAIRS_AT_ONCE = 2**15


class HistogramScale(NamedTuple):
    """What turns a p-value into a bin."""

    per_p: float
    """The number of tests over the false discovery rate."""
    level: float
    """No larger p-value can pass."""
    bin_count: int
    """The bins for the test itself. After them come Q_BINS for the q-values."""


def find_bins(needed: Values) -> Values:
    """Return the bin of each value of `needed`."""
    needed = np.ceil(needed).clip(1).astype(np.int64)
    shift = (np.frexp(needed - 1)[1].astype(np.int64) - BIN_BITS - 1).clip(0)
    return (shift << BIN_BITS) + ((needed - 1) >> shift) + 1


def find_q_bins(log10_p: Values) -> Values:
    """Return each p-value's bin for the q-values: the leading bits of -log10 p as a float32. Smaller p come later."""
    return ((-log10_p).astype(np.float32).view(np.int32) >> Q_SHIFT).clip(
        FIRST_Q_BIN, FIRST_Q_BIN + Q_BINS - 1
    ) - FIRST_Q_BIN


def count_discoveries(bins: Values) -> tuple[int, int]:
    """Return how many pairs pass, and the largest `needed` that does."""
    used = np.arange(1, len(bins))
    shift = (((used - 1) >> BIN_BITS) - 1).clip(0)
    needed = (used - (shift << BIN_BITS)) << shift
    reached = np.cumsum(bins[1:])
    enough = np.flatnonzero(reached >= needed)
    return (int(reached[enough[-1]]), int(needed[enough[-1]])) if len(enough) else (0, 0)


def order_by_class(model: ConfigurationModel, rows: Values) -> Values:
    """Return the order that sorts these objects by degree. Keys of 16 bits suffice, and get NumPy's radix sort."""
    return np.argsort(model.classes[rows].astype(np.uint16), kind="stable")


def linked_by_falling_degree(model: ConfigurationModel) -> Values:
    """Return the objects that have a link, the most popular first."""
    linked = np.flatnonzero(model.degrees[model.classes])
    return linked[order_by_class(model, linked)[::-1]]


def tally_p_values(engine: StripEngine, rows: Values, model: ConfigurationModel, scale: HistogramScale) -> Values:
    """Return the histogram of the p-values of these rows' pairs with earlier objects."""
    bins = np.zeros(scale.bin_count + Q_BINS, np.int64)
    keys: list[Values] = []  # each holds a pair's two classes and its overlap, which fix its p-value
    size = 0
    for position in rows:
        row = engine.row(position)
        is_earlier = row.columns < position
        column_classes = model.classes[row.columns[is_earlier]].astype(np.int64)
        class_pairs = int(model.classes[position]) * model.class_count + column_classes
        keys.append(class_pairs << 31 | row.c[is_earlier].astype(np.int64))
        size += len(class_pairs)
        if size >= _PAIRS_AT_ONCE or position == rows[-1]:
            distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
            mean, theta = fit_binomials(model, *np.divmod(distinct >> 31, model.class_count))
            logs = compute_log_tails(distinct & NEVER, mean, theta)
            may_pass = np.exp(logs) <= scale.level
            logs, counts = logs[may_pass], counts[may_pass]
            np.add.at(bins, find_bins(np.exp(logs) * scale.per_p), counts)
            np.add.at(bins, scale.bin_count + find_q_bins(logs / math.log(10)), counts)
            keys, size = [], 0
    return bins


def find_min_overlaps(model: ConfigurationModel, log_level: float) -> Values:
    """Return, for each two classes, the smallest overlap whose ln p is at most `log_level`. It bisects."""
    table = np.empty((model.class_count, model.class_count), np.int32)
    rows_at_once = max(1, _PAIRS_AT_ONCE // model.class_count)
    for first in range(0, model.class_count, rows_at_once):
        a, b = (first + offsets for offsets in np.triu_indices(rows_at_once, 0, model.class_count - first))
        mean, theta = fit_binomials(model, a, b)
        fails, passes = np.zeros(len(a), np.int64), model.degrees[a] + 1
        while len(pending := np.flatnonzero(passes - fails > 1)):
            c = (fails[pending] + passes[pending]) // 2
            enough = compute_log_tails(c, mean[pending], theta[pending]) <= log_level
            passes[pending[enough]], fails[pending[~enough]] = c[enough], c[~enough]
        table[a, b] = table[b, a] = np.where(passes <= model.degrees[a], passes, NEVER)
    return table
