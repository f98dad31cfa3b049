"""Users' scores, one user at a time. Rows are given as (starts, stops, columns, values)."""

from collections.abc import Iterator

import numpy as np

from .formulas import Values
from .ranking import rounded
from .strips import best as best_positions

Rows = tuple[Values, Values, Values, Values]


def _row(rows: Rows, index: int) -> tuple[Values, Values]:
    part = slice(rows[0][index], rows[1][index])
    return rows[2][part], rows[3][part]


def _terms(left: Rows, index: int, row_of: Values, right: Rows) -> Iterator[tuple[int, Values, Values]]:
    for source, weight in zip(*_row(left, index), strict=True):
        if row_of[source] >= 0:
            columns, values = _row(right, row_of[source])
            yield source, columns, weight * values


def multiply(left: Rows, row_of: Values, right: Rows, width: int, carried: Rows | None, seen: Rows | None) -> Rows:
    """carried + left x right. Given `seen`, this is the last product: those columns go, and values are rounded."""
    all_columns, all_values = [np.empty(0, np.int32)], [np.empty(0)]
    for index in range(len(left[0])):
        sums = np.zeros(width)
        if carried:
            columns, values = _row(carried, index)
            sums[columns] = values
        for _, columns, values in _terms(left, index, row_of, right):
            sums[columns] += values
        if seen:
            sums[_row(seen, index)[0]] = 0
        columns = np.flatnonzero(sums).astype(np.int32)
        all_columns.append(columns)
        all_values.append(rounded(sums[columns]) if seen else sums[columns])
    starts = np.cumsum([len(columns) for columns in all_columns])
    return starts[:-1], starts[1:], np.concatenate(all_columns), np.concatenate(all_values)


def best(rows: Rows, width: int, length: int) -> tuple[Values, Values]:
    """Each row's best columns and scores, best first, padded with -1 and 0."""
    listed, scores = np.full((len(rows[0]), length), -1, np.int32), np.zeros((len(rows[0]), length))
    for index in range(len(listed)):
        columns, values = _row(rows, index)
        kept = best_positions(values, length)
        kept = kept[np.argsort(-values[kept], kind="stable")]
        listed[index, : len(kept)], scores[index, : len(kept)] = columns[kept], values[kept]
    return listed, scores


def mid_ranks(rows: Rows, candidates: Values, targets: Rows) -> Values:
    ranks = np.empty(len(targets[2]))
    for index, count in enumerate(candidates):
        (columns, values), wanted = _row(rows, index), _row(targets, index)[0]
        scores = np.where(np.isin(wanted, columns), np.append(values, 0)[np.searchsorted(columns, wanted)], 0)
        falling = np.sort(-np.append(values, np.zeros(count - len(values))))
        first, last = np.searchsorted(falling, -scores) + 1, np.searchsorted(falling, -scores, side="right")
        ranks[targets[0][index] : targets[1][index]] = (first + last) / 2
    return ranks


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
