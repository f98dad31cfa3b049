"""Rows and columns of totals, known by their sums.

A margin is the first or last user or object, and each of its values is the sum of the values beside it. A real user can
meet that test by chance, so a margin is never dropped: it stops the run, and --missing=none keeps it.
"""

import re
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from simcore.errors import InputError, shortened
from simcore.options.read_options import ReadOptions
from simcore.readers.values.links import Rows

_TOTAL_LABEL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_ROUNDING = 0.02  # published totals are often sums of values that were rounded afterwards
_TOP_OF_SCALES = 10  # in a short list, one rating may well be the sum of the others


class Margins(NamedTuple):
    """Positions among the users and the objects."""

    user: int | None = None
    object: int | None = None


class _Sums(NamedTuple):
    """For each position on the other side: a candidate's own value, and the sum and count of all other values."""

    own: NDArray[np.float64]
    others: NDArray[np.float64]
    terms: NDArray[np.int64]

    @classmethod
    def of(cls, is_own: NDArray[np.bool_], across: NDArray[np.int32], values: NDArray[np.float64]) -> "_Sums":
        size = int(across.max(initial=0)) + 1
        own = np.bincount(across[is_own], values[is_own], size)
        is_term = ~is_own & (values != 0)
        others = np.bincount(across[is_term], values[is_term], size)
        return cls(own.astype(np.float64), others.astype(np.float64), np.bincount(across[is_term], minlength=size))

    def without(self, position: int | None) -> "_Sums":
        kept = np.arange(len(self.own)) != position
        return _Sums(self.own[kept], self.others[kept], self.terms[kept])

    def add_up(self) -> bool:
        return bool(self.own.any() and np.allclose(self.own, self.others, rtol=_ROUNDING, atol=1e-12))

    def are_means(self) -> bool:
        """As in the margins of a pandas pivot table. A table of equal values does not count."""
        means = self.others / np.maximum(self.terms, 1)
        varied = len(set(self.own[self.terms > 1].tolist())) > 1
        return varied and bool(np.allclose(self.own, means, rtol=1e-3))

    def count_true_sums(self) -> int:
        """Return how many of the sums have several terms. One that repeats a single value may well be chance."""
        return int(np.count_nonzero(self.terms > 1))

    def are_totals(self) -> bool:
        return self.add_up() and self.count_true_sums() > 1


def find_margins(rows: Rows, users: Sequence[int], objects: Sequence[int]) -> Margins:
    """Return the user and the object, among these candidates, that hold the totals of the others."""
    assert rows.ratings is not None
    values = np.nan_to_num(rows.ratings)
    by_user = {user: _Sums.of(rows.link_users == user, rows.link_objects, values) for user in users}
    by_object = {target: _Sums.of(rows.link_objects == target, rows.link_users, values) for target in objects}
    for user, target in product(by_user, by_object):
        # The corner is often left empty, so it is not compared.
        both = by_user[user].without(target), by_object[target].without(user)
        has_true_sum = any(sums.add_up() and sums.count_true_sums() for sums in (*both, by_user[user]))
        is_large = min(np.count_nonzero(sums.own) for sums in both) > 1
        are_totals = has_true_sum and is_large and all(sums.add_up() for sums in both)
        if are_totals or all(sums.are_means() for sums in both):
            return Margins(user, target)
    for user, sums in by_user.items():
        if sums.are_totals():
            return Margins(user=user)
    for target, sums in by_object.items():
        if sums.are_totals():
            return Margins(object=target)
    return Margins()


def refuse_margin(place: str, label: str, options: ReadOptions) -> NoReturn:
    """Stop for what looks like totals. The label is empty where there is none."""
    otherwise = "give --missing=none" if options.missing is None else "move it between the others"
    what = shortened(label) if label else "this"
    raise InputError(f"{place}: {what} seems to hold the totals of the others. If so, remove it. If not, {otherwise}.")


def refuse_totals_in_list(rows: Rows, place: Callable[[int], str], options: ReadOptions) -> None:
    """Stop where a list of links begins or ends with a row of totals, or is a table with margins, cell by cell."""
    if options.missing == "none":
        return
    for row in (-1, 0):
        user, target = rows.users[rows.link_users[row]], rows.objects[rows.link_objects[row]]
        if _is_total_row(rows, row, is_labelled=bool(_TOTAL_LABEL.fullmatch(user)) and options.user is None):
            refuse_margin(place(row), user, options)
        margins = _find_margins_of_row(rows, row)
        if margins != Margins():
            refuse_margin(place(row), target if margins.user is None else user, options)


def _is_total_row(rows: Rows, row: int, is_labelled: bool) -> bool:
    """Return whether a row has a user of its own, and either the label or the sum of a total."""
    if np.count_nonzero(rows.link_users == rows.link_users[row]) > 1:
        return False
    if is_labelled:
        return True
    if rows.ratings is None or np.count_nonzero(rows.link_objects == rows.link_objects[row]) > 1:
        return False
    own = rows.ratings[row]
    return bool(own > _TOP_OF_SCALES and len(rows.ratings) > 3 and np.isclose(2 * own, np.nansum(rows.ratings)))


def _find_margins_of_row(rows: Rows, row: int) -> Margins:
    """A margin has a row for everything on the other side, which is quick to rule out."""
    if rows.ratings is None or min(len(rows.users), len(rows.objects)) < 3:
        return Margins()
    user, target = int(rows.link_users[row]), int(rows.link_objects[row])
    users = [user] if np.count_nonzero(rows.link_users == user) == len(rows.objects) else []
    objects = [target] if np.count_nonzero(rows.link_objects == target) == len(rows.users) else []
    return find_margins(rows, users, objects) if users or objects else Margins()
