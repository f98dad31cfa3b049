"""Stability of similarity: the textbook version on dense matrices, and its sums row by row."""

from collections.abc import Sequence

import numpy as np

from .formulas import Setting, Values
from .strips import StripEngine


def dense_figures(
    matrices: Sequence[Values], linked: Sequence[Values], rule: str = "shared", pearson: bool = False
) -> tuple[float | None, float | None, float | None]:
    """μ, σ and ρ of two samples' matrices. `linked` marks the objects that have a link in each."""
    compared = np.ones_like(linked[0]) if rule == "all" else linked[0] & linked[1]
    if compared.sum() < 2:
        return None, None, None
    normalised = []
    for matrix, own in zip(matrices, linked, strict=True):
        base = _pairs(matrix, own if rule == "paper" else compared)
        mean = base.mean() + 1 if pearson else np.abs(base).mean()
        if mean <= (1e-12 if pearson else 0):
            return None, None, None
        normalised.append((_pairs(matrix, compared) + pearson) / mean)
    x, y = normalised
    varies = all(np.std(_pairs(each, compared)) > 1e-6 * np.abs(_pairs(each, compared)).mean() for each in matrices)
    return np.abs(x - y).mean(), np.abs(x - y).std(), np.corrcoef(x, y)[0, 1] if varies else None


def _pairs(matrix: Values, objects: Values) -> Values:
    return matrix[np.outer(objects, objects) & ~np.eye(len(matrix), dtype=bool)]


def pair_sums(
    engines: Sequence[StripEngine], settings: Sequence[Setting], included: Values, scales: Values | None
) -> tuple[Values, Values]:
    """Seven sums for each setting, and for each object how many earlier ones share a user with it.

    Without scales the sums are Σ s and Σ |s| of each sample. With (a, b, gap) for each setting, and x = a s¹,
    y = b s², e = |x - y + gap| - |gap|, they are Σe, Σe², Σx, Σy, Σx², Σy² and Σxy.
    """
    sums, sizes = np.zeros((len(settings), 7), np.longdouble), np.zeros(len(included), np.int64)
    for position in np.flatnonzero(included).tolist():
        for wide in {False, *(setting.everywhere for setting in settings)}:
            rows = [engine.row(position, included, wide) for engine in engines]
            either = rows[0].columns if wide else np.union1d(rows[0].columns, rows[1].columns)
            places = [np.searchsorted(either, row.columns) for row in rows]
            if not wide:
                sizes[position] = np.searchsorted(either, position)
            for index, setting in enumerate(settings):
                if setting.everywhere != wide or not len(either):
                    continue
                x, y = np.zeros((2, len(either)))
                x[places[0]], y[places[1]] = rows[0].scores(setting), rows[1].scores(setting)
                if scales is None:
                    sums[index, :4] += x.sum(), np.abs(x).sum(), y.sum(), np.abs(y).sum()
                else:
                    x, y, gap = x * scales[index, 0], y * scales[index, 1], scales[index, 2]
                    e = np.abs(x - y + gap) - abs(gap)
                    sums[index] += [term.sum() for term in (e, e * e, x, y, x * x, y * y, x * y)]
    return sums.astype(np.float64), sizes
