"""Benjamini and Hochberg's test over all pairs, from a tally of their p-values and not from a list of them.

A pair passes once at least `needed` = p * per_p pairs do. Each value of `needed` up to 2**17 has a bin to itself;
beyond, a bin is at most 1 part in 65,536 wide, and counts as its largest value.
"""

from typing import NamedTuple

import numpy as np

from .chance import NEVER, ChanceModel, binomials, log_tails
from .formulas import Values
from .strips import StripEngine

BIN_BITS = 16
_PAIRS_AT_ONCE = 2**15


class Scale(NamedTuple):
    per_p: float
    """The number of tests over the false discovery rate."""
    level: float
    """No larger p-value can pass."""
    bin_count: int


def bins_of(needed: Values) -> Values:
    needed = np.ceil(needed).clip(1).astype(np.int64)
    shift = (np.frexp(needed - 1)[1].astype(np.int64) - BIN_BITS - 1).clip(0)
    return (shift << BIN_BITS) + ((needed - 1) >> shift) + 1


def passing(bins: Values) -> tuple[int, int]:
    """How many pairs pass, and the largest `needed` that does."""
    used = np.arange(1, len(bins))
    shift = (((used - 1) >> BIN_BITS) - 1).clip(0)
    needed, reached = (used - (shift << BIN_BITS)) << shift, np.cumsum(bins[1:])
    enough = np.flatnonzero(reached >= needed)
    return (int(reached[enough[-1]]), int(needed[enough[-1]])) if len(enough) else (0, 0)


def tallied(engine: StripEngine, rows: Values, model: ChanceModel, scale: Scale) -> Values:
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
            p = np.exp(log_tails(kinds & NEVER, *binomials(model, *np.divmod(kinds >> 31, model.class_count))))
            np.add.at(bins, bins_of(p[p <= scale.level] * scale.per_p), counts[p <= scale.level])
            waiting, size = [], 0
    return bins


def least_overlaps(model: ChanceModel, log_level: float) -> Values:
    """For each two classes, the least overlap whose p-value is at most the level."""
    table = np.empty((model.class_count, model.class_count), np.int32)
    rows_at_once = max(1, _PAIRS_AT_ONCE // model.class_count)
    for first in range(0, model.class_count, rows_at_once):
        a, b = (first + each for each in np.triu_indices(rows_at_once, 0, model.class_count - first))
        mean, theta = binomials(model, a, b)
        fails, passes = np.zeros(len(a), np.int64), model.degrees[a] + 1
        while len(due := np.flatnonzero(passes - fails > 1)):
            c = (fails[due] + passes[due]) // 2
            enough = log_tails(c, mean[due], theta[due]) <= log_level
            passes[due[enough]], fails[due[~enough]] = c[enough], c[~enough]
        table[a, b] = table[b, a] = np.where(passes <= model.degrees[a], passes, NEVER)
    return table
