"""The binomial of an overlap by chance, and its tail. simcore_fallback.chance is the reference.

Tails are found a batch at a time, a field to a row, so that every loop is one of whole vectors. No tail's bits depend
on the others in its batch.
"""

import math

from simcore.kernels.jit import lanes
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.lanes import LANES, load
from simcore.kernels.jit.pointers import Pointer, at
from simcore.kernels.rows.logarithm import log_of
from simcore_fallback.chance import ChanceModel

BATCH = 32
# Where each row of a batch starts. The caller fills the first three, and has four more for its own notes.
OVERLAP, MEAN, THETA, NOTE_1, NOTE_2, NOTE_3, NOTE_4, LOG_TAIL = range(0, 8 * BATCH, BATCH)
_B, _TERM, _TOTAL, _OVER, _UNDER, _OVER_STEP, _UNDER_STEP, BATCH_SIZE = range(8 * BATCH, 16 * BATCH, BATCH)
# Stirling's series needs large arguments, so both are raised by this much.
_SHIFT = 8


@inner
def binomial(model: ChanceModel, one: int, other: int) -> tuple[float, float]:
    """The mean and the θ of the overlap between two classes."""
    a, b = min(one, other), max(one, other)
    of_a, of_b = at(model.probabilities, a * model.kind_count), at(model.probabilities, b * model.kind_count)
    means = of_squares = of_vq = of_wp = lanes.filled(of_a, 0.0)
    for kind in range(0, model.kind_count, LANES):
        p, q = load(of_a, kind), load(of_b, kind)
        both = load(model.users, kind) * p * q
        means, of_squares = means + both, of_squares + both * p * q
        of_vq, of_wp = of_vq + (both - both * p), of_wp + (both - both * q)
    mean, squares, vq, wp = lanes.total(means), lanes.total(of_squares), lanes.total(of_vq), lanes.total(of_wp)
    fixed = squares + vq * vq / max(model.variances[a], 1e-300) + wp * wp / max(model.variances[b], 1e-300)
    return mean, min(max(fixed / max(mean, 1e-300), 1e-9), 1 - 1e-9)


@inner
def _stirling_rest(x: float) -> float:
    t = 1 / x
    return t * (1 / 12 - t * t * (1 / 360 - t * t * (1 / 1260 - t * t * (1 / 1680 - t * t * (1 / 1188)))))


@inner
def _log_mass(c: float, b: float, theta: float, factor: float) -> float:
    """ln of `factor` times P(c) of the negative binomial."""
    over, under = factor, 1.0
    for j in range(_SHIFT):
        over *= (b + j) * (c + 1 + j)
        under *= (b + c + 2 * j) * (b + c + 2 * j + 1) * (theta * (1 - theta))
    c, b = c + _SHIFT, b + _SHIFT
    n = b + c
    excess, scale = theta * n - c, over / under * math.sqrt(b / (2 * math.pi * n * c))
    powers = c * log_of(theta * n / c, excess / c) + b * log_of((1 - theta) * n / b, -excess / b)
    return powers + log_of(scale, scale - 1) + _stirling_rest(n) - _stirling_rest(b) - _stirling_rest(c)


@inner
def _sum_outwards(batch: Pointer) -> None:
    """The masses from c up or, where c is no more than the mean, those below it; each over the mass at c."""
    for i in range(BATCH):
        c, mean, theta = batch[OVERLAP + i], batch[MEAN + i], batch[THETA + i]
        batch[_B + i] = b = max(mean / theta - c + 1, 1.0)
        up = c > mean + theta
        batch[_TERM + i], batch[_TOTAL + i] = 1.0 if (b > 1) & (c > 0) else 0.0, 1.0 if up else 0.0
        batch[_OVER + i], batch[_OVER_STEP + i] = theta * (b + c) if up else c, theta if up else -1.0
        batch[_UNDER + i], batch[_UNDER_STEP + i] = c + 1 if up else theta * (b + c - 1), 1.0 if up else -theta
    going = 1
    while going:
        going = 0
        for i in range(BATCH):
            term, total, over, under = batch[_TERM + i], batch[_TOTAL + i], batch[_OVER + i], batch[_UNDER + i]
            for _ in range(4):
                term = term * (over / under) if term > 1e-10 * total else 0.0
                total, over, under = total + term, over + batch[_OVER_STEP + i], under + batch[_UNDER_STEP + i]
            batch[_TERM + i], batch[_TOTAL + i], batch[_OVER + i], batch[_UNDER + i] = term, total, over, under
            going += term > 1e-10 * total


@inner
def find_tails(batch: Pointer, size: int) -> None:
    """Sets LOG_TAIL to ln of the probability of OVERLAP or more, for the first `size` places."""
    for i in range(size, BATCH):
        batch[OVERLAP + i], batch[MEAN + i], batch[THETA + i] = 0, 1, 0.5
    _sum_outwards(batch)
    for i in range(BATCH):
        batch[LOG_TAIL + i] = min(_log_mass(batch[OVERLAP + i], batch[_B + i], batch[THETA + i], batch[_TOTAL + i]), 0)
    for i in range(size):
        c = batch[OVERLAP + i]
        if batch[_B + i] == 1 or c == 0:
            batch[LOG_TAIL + i] = c * math.log(batch[THETA + i])
        elif c <= batch[MEAN + i] + batch[THETA + i]:
            batch[LOG_TAIL + i] = math.log1p(-math.exp(batch[LOG_TAIL + i]))


@inner
def ask(batch: Pointer, place: int, c: float, mean: float, theta: float) -> None:
    batch[OVERLAP + place], batch[MEAN + place], batch[THETA + place] = c, mean, theta
