"""Counts with negative entries, such as the quantities in a shop's log of sales and returns.

The latest row of a pair is then not its rating: the return of one piece would erase a purchase of ten.
"""

import numpy as np

from simcore.errors import InputError, shortened
from simcore.readers.layouts.labels import names_count, names_opinion
from simcore.readers.values.links import Rows


def refuse_returns(rows: Rows, repeat_count: int, name: str, label: str) -> None:
    """Stop if the ratings of these unmerged rows, of which some are negative, are counts."""
    assert rows.ratings is not None
    if not repeat_count or names_opinion(label) or not (names_count(label) or _offset_purchases(rows, repeat_count)):
        return
    row = int(np.argmax(rows.ratings < 0))
    pair = f"{shortened(rows.users[rows.link_users[row]])}, {shortened(rows.objects[rows.link_objects[row]])}"
    raise InputError(
        f"{name}: pairs are repeated, and {shortened(label)} seems to be a count with negative entries, such as "
        f"{rows.ratings[row]:g} for {pair}. Give --duplicates=sum for each pair's net count, or --duplicates=merge "
        "for its latest row (without times, the mean)."
    )


def _offset_purchases(rows: Rows, repeat_count: int) -> bool:
    """Return whether these are whole numbers, and most negative rows only take back what the same pair has."""
    assert rows.ratings is not None
    negative = rows.ratings < 0
    are_counts = np.nanmax(rows.ratings) > 1 and not np.any(rows.ratings % 1 > 0)
    if not are_counts or 2 * repeat_count <= np.count_nonzero(negative):
        return False
    pairs = np.unique(rows.link_users.astype(np.int64) << 32 | rows.link_objects, return_inverse=True)[1]
    net = np.bincount(pairs, np.nan_to_num(rows.ratings))
    return bool(np.mean(net[pairs[negative]] >= 0) > 0.5)
