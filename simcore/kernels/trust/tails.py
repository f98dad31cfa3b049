"""The kernels for overlaps by chance. simcore_fallback.chance is their reference."""

import math

from simcore.kernels.jit import lanes
from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.lanes import LANES, load
from simcore.kernels.jit.pointers import Pointer, at, part
from simcore_fallback.chance import NEVER, ChanceModel
from simcore_fallback.forecasts import Lists

SLOTS = 8
"""For each class of column, this many overlaps are remembered while the rows stay in one class."""
MEMO_FIELDS = 3 + 2 * SLOTS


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
    return t * (1 / 12 - t * t * (1 / 360 - t * t * (1 / 1260 - t * t * (1 / 1680 - t * t / 1188))))


@inner
def _log_mass(c: int, b: float, theta: float) -> float:
    """ln P(c) of the negative binomial. The C library's lgamma is slower, and writes a variable that threads share."""
    if c <= 12:
        rising, factorial = 1.0, 1.0
        for j in range(c):
            rising, factorial = rising * (theta * (b + j)), factorial * (j + 1)
        return math.log(rising / factorial) + b * math.log1p(-theta)
    # Stirling's series needs a large b, and P(c | b) = P(c | b + 1) b / ((b + c) (1 - θ)).
    larger, factor = b, 1.0
    while larger < 12:
        larger, factor = larger + 1, factor * larger / (larger + c)
    n = larger + c
    rest = _stirling_rest(n) - _stirling_rest(larger) - _stirling_rest(float(c))
    powers = c * math.log(theta * n / c) + larger * math.log((1 - theta) * n / larger)
    scale = math.log(factor * math.sqrt(larger / (2 * math.pi * n * c)))
    return powers + scale + rest - ((larger - b) * math.log1p(-theta) if larger > b else 0.0)


@inner
def log_tail(c: int, mean: float, theta: float) -> float:
    """ln of the probability of an overlap of c or more."""
    b = mean / theta - c + 1
    if b <= 1 or c == 0:
        return c * math.log(theta)
    term, j = 1.0, float(c)
    if c > mean + theta:
        total = 1.0
        while term > 1e-10 * total:
            term *= theta * (b + j) / (j + 1)
            total, j = total + term, j + 1
        return min(_log_mass(c, b, theta) + math.log(total), 0.0)
    total = 0.0
    while term > 1e-10 * total and j > 0:
        term *= j / (theta * (b + j - 1))
        total, j = total + term, j - 1
    return math.log1p(-math.exp(_log_mass(c, b, theta)) * total)


@inner
def _passes(c: int, mean: float, theta: float, log_level: float) -> bool:
    """Whether `log_tail` is at most the level. The terms fall ever faster, so the first few usually tell."""
    b = mean / theta - c + 1
    if b <= 1 or c <= mean + 1:
        return log_tail(c, mean, theta) <= log_level
    room, term, j = math.exp(log_level - _log_mass(c, b, theta)) - 1, 1.0, float(c)
    while room > 0:
        ratio = theta * (b + j) / (j + 1)
        term *= ratio
        if term <= room * (1 - ratio):
            return True
        room, j = room - term, j + 1
    return False


def surprise_rows(
    worker: int, queue: Queue, lists: Lists, model: ChanceModel, memos: Pointer, chances: Pointer, logs: Pointer
) -> None:
    """The queue holds positions among the rows, by class. Pairs of equal degrees and overlap then share their work."""
    memo = part(memos, worker * model.class_count * MEMO_FIELDS, model.class_count * MEMO_FIELDS)
    for position in claimed(queue):
        row = queue.rows[position]
        a = model.classes[lists.rows[row]]
        for entry in range(lists.starts[row], lists.starts[row + 1]):
            b, c = model.classes[lists.columns[entry]], lists.overlaps[entry]
            known, slot = at(memo, b * MEMO_FIELDS), 3 + 2 * (c & (SLOTS - 1))
            if known[0] != a:
                known[0] = a
                known[1], known[2] = binomial(model, a, b)
            if known[slot] != c * model.class_count + a:
                known[slot] = c * model.class_count + a
                known[slot + 1] = log_tail(c, known[1], known[2]) / math.log(10)
            chances[entry], logs[entry] = known[1], known[slot + 1]


def least_overlaps(worker: int, queue: Queue, model: ChanceModel, log_level: float, table: Pointer) -> None:
    """For the queue's classes and all later ones, the least overlap whose p-value is at most the level."""
    size = model.class_count
    for position in claimed(queue):
        a, gap = queue.rows[position], 0.0
        for b in range(a, size):
            mean, theta = binomial(model, a, b)
            deviation = math.sqrt(mean * (1 - theta)) + 0.1
            # Steps from the last class's answer, in standard deviations, until failing and passing overlaps meet.
            fails, passes = 0, model.degrees[a] + 1
            c, step = min(max(int(mean + gap * deviation + 0.5), 1), passes - 1), 1
            while passes - fails > 1:
                c = c if fails < c < passes else (fails + passes) // 2
                if _passes(c, mean, theta, log_level):
                    passes, c = c, c - step
                else:
                    fails, c = c, c + step
                step *= 2
            # The answer is a rounded one, so the guess moves only as far as it must.
            gap = min(max(gap, (passes - 0.49 - mean) / deviation), (passes + 0.49 - mean) / deviation)
            table[a * size + b] = table[b * size + a] = passes if passes <= model.degrees[a] else NEVER
