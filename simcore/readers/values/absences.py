"""Whether the rows that are rated 0 in a list of links are links.

Usually they are, since 0 is a point on many scales. But a list of yes-or-no outcomes, or a table that was written out
with a row for each cell, uses 0 to say that there is no link.
"""

import numpy as np
from numpy.typing import NDArray

from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.values.links import Rows


def count_absent_rows(rows: Rows, name: str, options: ReadOptions) -> int:
    """Return the number of rows rated 0 if they stand for no link, and say so. Otherwise return 0."""
    if rows.ratings is None or (options.min_rating is not None and options.min_rating <= 0):
        return 0
    zeros = int(np.count_nonzero(rows.ratings == 0))
    if zeros == len(rows.ratings):
        raise InputError(f"{name}: every row is rated 0, which marks no link. If they are links, give --min-rating=0.")
    if not zeros or zeros + np.count_nonzero(np.isnan(rows.ratings)) == len(rows.ratings):
        return 0
    if are_zeros_and_ones(rows.ratings):
        reason = "the ratings are only 0 and 1"
    elif has_every_pair(rows, options.one_mode):
        reason = "there is a row for every pair"
    else:
        return 0
    log.warning(f"{name}: rows rated 0 are no links, because {reason}: {zeros:,}. --min-rating=0 keeps them.")
    return zeros


def are_zeros_and_ones(ratings: NDArray[np.float64]) -> bool:
    """Return whether both occur, and no other rating does."""
    zeros, ones = ratings == 0, ratings == 1
    return bool(zeros.any() and ones.any() and np.all(zeros | ones | np.isnan(ratings)))


def has_every_pair(rows: Rows, one_mode: bool) -> bool:
    """Return whether each user has a row with each object. Two nodes need one row, in either direction."""
    user_count, object_count = len(rows.users), len(rows.objects)
    pair_count = user_count * (user_count - 1) // 2 if one_mode else user_count * object_count
    if len(rows.link_users) < pair_count:
        return False
    listed = np.zeros((user_count, object_count), np.bool_)
    listed[rows.link_users, rows.link_objects] = True
    if one_mode:
        listed = listed | listed.T
        np.fill_diagonal(listed, True)
    return bool(listed.all())
