"""Users' scores, one user at a time. Rows are given as (starts, stops, columns, values)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .formulas import Values
from .ranking import rounded
from .strips import best as best_positions

Rows = tuple[Values, Values, Values, Values]


class Product(NamedTuple):
    """(carried + left x right) x further, without what each user has seen."""

    left: Rows
    row_of: Values
    """Column a of `left` meets row `row_of[a]` of `right`, or none if that is -1."""
    right: Rows
    seen: Rows
    width: int
    carried: Rows | None = None
    further: Rows | None = None


def _row(rows: Rows, index: int) -> tuple[Values, Values]:
    part = slice(rows[0][index], rows[1][index])
    return rows[2][part], rows[3][part]


def _terms(left: Rows, index: int, row_of: Values, right: Rows) -> Iterator[tuple[int, Values, Values]]:
    for source, weight in zip(*_row(left, index), strict=True):
        if row_of[source] >= 0:
            columns, values = _row(right, row_of[source])
            yield source, columns, weight * values


def _sums(product: Product, user: int) -> Values:
    sums = np.zeros(len(product.further[0]) if product.further else product.width)
    if product.carried:
        columns, values = _row(product.carried, user)
        sums[columns] = values
    for _, columns, values in _terms(product.left, user, product.row_of, product.right):
        sums[columns] += values
    if not product.further:
        return sums
    spread = np.zeros(product.width)
    for row in np.flatnonzero(sums).tolist():
        columns, values = _row(product.further, row)
        spread[columns] += sums[row] * values
    return spread


def carried(product: Product) -> Rows:
    """The sums, as yet with what was seen and unrounded, for a later product to carry on."""
    all_columns, all_values = [np.empty(0, np.int32)], [np.empty(0)]
    for user in range(len(product.left[0])):
        sums = _sums(product, user)
        all_columns.append(np.flatnonzero(sums).astype(np.int32))
        all_values.append(sums[all_columns[-1]])
    starts = np.cumsum([len(columns) for columns in all_columns])
    return starts[:-1], starts[1:], np.concatenate(all_columns), np.concatenate(all_values)


def standings(product: Product, length: int, targets: Rows) -> tuple[Values, Values, Values]:
    """Each user's best columns and scores, best first, padded with -1 and 0; and the targets' mid-ranks."""
    shape, ranks = (len(product.left[0]), length), np.empty(len(targets[2]))
    listed, scores = np.full(shape, -1, np.int32), np.zeros(shape)
    for user in range(len(listed)):
        sums, seen, wanted = _sums(product, user), _row(product.seen, user)[0], _row(targets, user)[0]
        sums[seen] = 0
        columns = np.flatnonzero(sums)
        sums[columns] = values = rounded(sums[columns])
        kept = best_positions(values, length)
        kept = kept[np.argsort(-values[kept], kind="stable")]
        listed[user, : len(kept)], scores[user, : len(kept)] = columns[kept], values[kept]
        if len(wanted):
            falling = np.sort(-np.delete(sums, seen))
            above, reaching = falling.searchsorted(-sums[wanted]), falling.searchsorted(-sums[wanted], "right")
            ranks[targets[0][user] : targets[1][user]] = (above + 1 + reaching) / 2
    return listed, scores, ranks


def strongest(left: Rows, row_of: Values, right: Rows, listed: Values, sources: Values, terms: Values) -> None:
    """Merges this part's terms into the largest so far, which `sources` and `terms` hold for each listed column."""
    for index, wanted in enumerate(listed):
        origins, found = [sources[index]], [terms[index]]
        for source, columns, values in _terms(left, index, row_of, right):
            value = np.append(values, 0)[np.searchsorted(columns, wanted)] * np.isin(wanted, columns)
            origins.append(np.full((len(wanted), 1), source))
            found.append(value[:, None])
        order = np.argsort(-np.hstack(found), axis=1, kind="stable")[:, : terms.shape[2]]
        sources[index], terms[index] = (np.take_along_axis(np.hstack(each), order, 1) for each in (origins, found))
