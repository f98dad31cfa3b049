"""Reads the groups of --groups: from a column of the input, from a file of users and groups, or from a dict or Series.

It also spots a column that looks as if it held groups, so that a run can name the option.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.groups import NO_GROUP, assign_groups
from simcore.data.id_entries import id_text
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, short_repr
from simcore.options.read_options import ReadOptions
from simcore.readers.cells import NULL_TEXTS, is_date, is_fraction, is_mostly, unwrap_formula
from simcore.readers.files import open_grid
from simcore.readers.headers import Preview

# What the first rows must show of a column, for it to be taken for one of groups.
_MIN_GROUPS = 5
_MIN_AGREEING_ROWS = 5
_MAX_SEARCHED_COLUMNS = 30


def add_listed_groups(network: Network, listing: Any, encoding: str | None) -> Network:
    """Return the network with the groups of a file, a dict or a Series."""
    if isinstance(listing, str | os.PathLike):
        pairs: Iterable[tuple[str, str]] = _read_pairs(os.fspath(listing), encoding)
    elif isinstance(listing, Mapping) or (getattr(listing, "ndim", 0) == 1 and hasattr(listing, "items")):
        if not isinstance(listing, Mapping) and len(network.users) < len(listing) == network.source.get("rows"):
            raise InputError(
                "--groups is a Series with a value for each row. Give the name of its column, or a Series with one "
                "label for each user."
            )
        pairs = ((id_text(user), id_text(group)) for user, group in listing.items())
    else:
        raise InputError(
            f"--groups is {short_repr(listing)}. Give a column of the input, a file with a user and a group a line, "
            "or a dict or Series from users to groups."
        )
    positions = network.users.positions
    codes: dict[str, int] = {}
    known = []
    for user, group in pairs:
        if group and group not in NULL_TEXTS and user in positions:
            known.append((positions[user], codes.setdefault(group, len(codes))))
    if not known:
        raise InputError(
            f"--groups gives a group to none of the users, such as {short_repr(network.users[0])}. "
            "It needs the ids of users, and then their groups."
        )
    users, groups = np.array(known).T
    return assign_groups(network, network.users, find_group_of_users(network.users, users, Ids.of(codes), groups))


def find_group_of_users(
    user_ids: Ids, users: NDArray[np.integer], group_ids: Ids, groups: NDArray[np.integer]
) -> NDArray[np.int32]:
    """Return each user's group, from rows that pair the two by position. Raise InputError if a user has two."""
    codes = np.full(len(user_ids), NO_GROUP, np.int32)
    codes[users] = groups
    for row in np.flatnonzero(codes[users] != groups)[:1]:
        user, one, other = user_ids[users[row]], group_ids[groups[row]], group_ids[codes[users[row]]]
        raise InputError(
            f"The user {short_repr(user)} is in two groups, {short_repr(one)} and {short_repr(other)}. "
            "Give --groups a column or a file that has one group for each user."
        )
    return codes


def find_grouping_column(preview: Preview, user_column: int, used: Iterable[int]) -> int | None:
    """Return the unused column of ids that puts the first rows' users in the most groups, if there is one."""
    users = preview.cells(user_column)
    unused = sorted(set(range(min(preview.width - preview.optional_cells, _MAX_SEARCHED_COLUMNS))) - set(used))
    counts = {column: _count_groups_in(users, preview.cells(column)) for column in unused}
    return max(filter(counts.get, unused), key=counts.__getitem__, default=None)


def _count_groups_in(users: list[str], cells: list[str]) -> int:
    """Return the number of groups that these cells put the users in, or 0 if they do not look like groups."""
    rows = [(user, cell) for user, cell in zip(users, cells, strict=True) if user and cell and cell not in NULL_TEXTS]
    group_of = dict(rows)
    if len(rows) - len(group_of) < _MIN_AGREEING_ROWS or any(group_of[user] != cell for user, cell in rows):
        return 0
    sizes = Counter(group_of.values())
    # A country or a sex divides the users too, but into a few large classes.
    if not _MIN_GROUPS <= len(sizes) < len(group_of) or 2 * max(sizes.values()) > len(group_of):
        return 0
    return 0 if is_mostly(is_date, cells) or is_mostly(is_fraction, cells) else len(sizes)


def _read_pairs(path: str, encoding: str | None) -> Iterator[tuple[str, str]]:
    """Yield each line's user and group. A header does no harm, as it names no user."""
    with open_grid(path, ReadOptions(encoding=encoding)) as grid:
        for line, cells in grid.rows(1):
            user, group, *rest = *cells, ""
            if any(rest) and not user.startswith(("#", "%")):
                raise InputError(
                    f"{grid.locate(line)}: {short_repr(', '.join(cells))} has more than two cells. "
                    "The file of --groups needs a user and a group a line."
                )
            yield unwrap_formula(user), group
