"""How many users two objects share by chance, and how surprising more would be."""

import math
from typing import NamedTuple

import numpy as np

from .formulas import Values

NEVER = 2**31 - 1
"""An overlap that no pair reaches."""
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


class ChanceModel(NamedTuple):
    """The configuration model. Objects of one degree form a class, and a few kinds of user stand for all users."""

    classes: Values
    """Each object's class. Classes ascend by degree."""
    degrees: Values
    class_count: int
    kind_count: int
    users: Values
    """How many users each kind stands for."""
    probabilities: Values
    """Of a link, by class and then by kind."""
    variances: Values
    """Σ p (1 - p) over all users, by class."""


def binomials(model: ChanceModel, a: Values, b: Values) -> tuple[Values, Values]:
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


def log_tails(overlaps: Values, mean: Values, theta: Values) -> Values:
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


def surprises(model: ChanceModel, sources: Values, targets: Values, overlaps: Values) -> tuple[Values, Values]:
    """`chance` and `log10_p` of these pairs of objects."""
    mean, theta = binomials(model, model.classes[sources], model.classes[targets])
    return mean, log_tails(overlaps, mean, theta) / math.log(10)
