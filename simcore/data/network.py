"""`Network`: who has what, as each user's objects in CSR form.

The kernels read a network's arrays through raw pointers, and check no bounds. So a network that a caller builds is
validated and copied, by the functions at the end of this file.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simcore.data.csr import Csr, indptr_from_lengths, pair_keys, split_pair_keys
from simcore.data.ids import Ids
from simcore.errors import InputError, short_repr
from simcore.options.checks import check_switch

# Within this range the sums of squares in `cos` and `pc`, and their products, fit a float64.
SMALLEST_RATING = 1e-50
LARGEST_RATING = 1e50
RANGE = f"A rating must be 0, or from {SMALLEST_RATING:g} to {LARGEST_RATING:g} in size"


def is_out_of_range(values: NDArray[np.floating[Any]]) -> NDArray[np.bool_]:
    """Mark the ratings that are too large or too small. NaN, a missing rating, is in range."""
    sizes = np.abs(values, dtype=np.float64)
    return (sizes > LARGEST_RATING) | ((sizes < SMALLEST_RATING) & (sizes > 0))


Duplicates = Literal["merge", "sum", "max", "error"]


@dataclass(frozen=True, eq=False)
class DuplicateEvents:
    """The timed rows of the pairs that have several, and the rules that merged them. A split by time needs them.

    Every other link is its own single row, so a log with few repeats pays little. In a one-mode network a row runs from
    the earlier node to the later.
    """

    users: NDArray[np.int32]
    objects: NDArray[np.int32]
    times: NDArray[np.float64]
    ratings: NDArray[np.float64] | None
    duplicates: Duplicates
    min_rating: float | None = None

    def keys(self) -> NDArray[np.int64]:
        """Return the `pair_keys` of the rows."""
        return pair_keys(self.users, self.objects)

    def filter_rows(self, kept: NDArray[np.bool_]) -> "DuplicateEvents":
        """Return only the marked rows."""
        return replace(
            self,
            users=self.users[kept],
            objects=self.objects[kept],
            times=self.times[kept],
            ratings=None if self.ratings is None else self.ratings[kept],
        )

    def digest(self) -> bytes:
        """Return a hash that is the same for any order of the rows."""
        columns = [self.keys(), self.times, *([] if self.ratings is None else [self.ratings])]
        order = np.lexsort(columns)
        rules = f"{self.duplicates} {self.min_rating}".encode()
        return hashlib.sha256(b"".join([rules, *(column[order].tobytes() for column in columns)])).digest()


# Positions of users, objects and links are 32-bit in the kernels.
LARGEST_COUNT = 2**31 - 1
_ARRAYS = {"user_starts": np.int64, "link_objects": np.int32, "ratings": None, "times": np.float64}
_CHECKED = ("users", "objects", "one_mode", *_ARRAYS)


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Distinct links, sorted by user and then by object.

    The constructor checks its arrays and keeps read-only copies. `simcore.read` is the usual way to make one.
    """

    users: Ids
    objects: Ids
    user_starts: NDArray[np.int64]
    """User u's links are those from user_starts[u] up to user_starts[u + 1]."""
    link_objects: NDArray[np.int32]
    ratings: NDArray[np.floating[Any]] | None = None
    """One for each link, float32 or float64. NaN marks a link without a rating."""
    times: NDArray[np.float64] | None = None
    """One for each link; larger is later. Dates are seconds since 1970."""
    names: Ids | None = None
    """A display name for each object; empty where it has none."""
    one_mode: bool = False
    """Users and objects are the same nodes, and every link is held in both directions."""
    is_sample: bool = False
    """Users and objects without a link are only there to keep positions aligned with another network."""
    source: Mapping[str, str | int] = field(default_factory=dict)
    """How the input was read: its file name, layout, columns, merged repeats."""
    repeats: DuplicateEvents | None = None
    """The rows of repeated pairs, if they have times. Whatever changes the links must renew or drop these."""
    padding: tuple[int, int] = field(default=(0, 0), kw_only=True)
    """How many of the last users and objects were only added to be ranked, and count in no formula."""
    user_groups: NDArray[np.int32] | None = field(default=None, kw_only=True)
    """Under --groups, the position of the first user of each user's group. See data/groups.py."""
    _checked_values: tuple[object, ...] | None = field(default=(), kw_only=True)
    """The fields that have been checked, so that `replace` checks only what it changes. None vouches for all."""

    def __post_init__(self) -> None:
        values_of = vars(self)
        if self._checked_values is not None:
            self._check(
                {name for name, old in zip_longest(_CHECKED, self._checked_values) if values_of[name] is not old}
            )
        for name, dtype in _ARRAYS.items():
            if values_of[name] is not None:
                values_of[name] = _read_only(np.ascontiguousarray(values_of[name], dtype))
        values_of["_checked_values"] = tuple(values_of[name] for name in _CHECKED)

    def _check(self, new: set[str]) -> None:
        values_of = vars(self)
        check_switch("--one-mode", self.one_mode)
        values_of.update(users=validate_ids(self.users, "users"), objects=validate_ids(self.objects, "objects"))
        if not self._checked_values or new - {"ratings", "times"}:
            sides = len(self.users), len(self.objects)
            links = validate_links(self.user_starts, self.link_objects, *sides, self.one_mode)
            values_of["user_starts"], values_of["link_objects"] = links
        for name in ("ratings", "times"):
            if values_of[name] is not None and (name in new or len(values_of[name]) != self.link_count):
                values_of[name] = validate_values(values_of[name], name, self.link_count)
        if self.names is not None:
            values_of["names"] = validate_ids(self.names, "names", distinct=False)
            check_length("names", len(self.names), len(self.objects))

    @classmethod
    def unchecked(cls, *fields: Any, **named: Any) -> "Network":
        """Return a network of arrays that simcore has built itself, which are neither checked nor copied."""
        return cls(*fields, **named, _checked_values=None)  # type: ignore[misc]

    def changed(self, **fields: Any) -> "Network":
        """Do as `dataclasses.replace`, without any check."""
        return replace(self, **fields, _checked_values=None)

    @property
    def link_count(self) -> int:
        """The number of links. A one-mode network counts each twice."""
        return len(self.link_objects)

    @cached_property
    def user_degrees(self) -> NDArray[np.int64]:
        """How many objects each user has."""
        return _read_only(np.diff(self.user_starts))

    @cached_property
    def object_degrees(self) -> NDArray[np.int64]:
        """How many users each object has."""
        degrees = np.zeros(len(self.objects), np.int64)
        np.add.at(degrees, self.link_objects, 1)  # bincount would copy the links to 64 bits
        return _read_only(degrees)

    @cached_property
    def population(self) -> tuple[int, int]:
        """The n and M of the formulas."""
        if self.is_sample:
            return int(np.count_nonzero(self.user_degrees)), int(np.count_nonzero(self.object_degrees))
        return len(self.users) - self.padding[0], len(self.objects) - self.padding[1]

    def link_users(self) -> NDArray[np.int32]:
        """Return the user of each link."""
        return np.repeat(np.arange(len(self.users), dtype=np.int32), self.user_degrees)

    def by_object(self) -> Csr:
        """Return each object's users, ascending."""
        keys = np.sort(pair_keys(self.link_objects, self.link_users()))
        return Csr(indptr_from_lengths(self.object_degrees), split_pair_keys(keys)[1])

    def filter_links(self, kept: NDArray[np.bool_]) -> "Network":
        """Return the same users and objects, with only the marked links."""
        links = np.flatnonzero(kept)
        kept_before = np.zeros(len(kept) + 1, np.int32)
        np.cumsum(kept, out=kept_before[1:])
        return self.changed(
            user_starts=kept_before[self.user_starts].astype(np.int64),
            link_objects=self.link_objects[links],
            ratings=None if self.ratings is None else self.ratings[links],
            times=None if self.times is None else self.times[links],
            repeats=None,
        )

    keeping = filter_links  # an earlier name, which the manual has listed

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of all that a similarity depends on: ids, links and ratings."""
        digest = hashlib.sha256()
        parts: list[Any] = [*self.users.packed, *self.objects.packed, self.user_starts, self.link_objects]
        if self.ratings is not None:
            parts.append(self.ratings.astype(np.float64, copy=False))
        for part in parts:
            digest.update(len(part).to_bytes(8, "little"))
            digest.update(np.ascontiguousarray(part, part.dtype.newbyteorder("<")).data)
        return digest.hexdigest()

    @property
    def times_fingerprint(self) -> str:
        """SHA-256 of the times, or nothing if there are none."""
        if self.times is None:
            return ""
        digest = hashlib.sha256(np.ascontiguousarray(self.times).data)
        if self.repeats:
            digest.update(self.repeats.digest())
        return digest.hexdigest()

    def __repr__(self) -> str:
        return f"Network({len(self.users):,} users, {len(self.objects):,} objects, {self.link_count:,} links)"


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a read-only view, which leaves the array itself as it was."""
    if array.flags.writeable:
        array = array.view()
        array.flags.writeable = False
    return array


def validate_ids(given: Iterable[Any], name: str, distinct: bool = True) -> Ids:
    """Return the values as `Ids`. Raise InputError for an empty or repeated one, if they must be `distinct`."""
    if isinstance(given, Ids):
        return given
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise _network_error(f"{name} is {short_repr(given)}", "Give a list")
    values = list(given)
    ids = Ids.of(map(str, values), as_text=any(isinstance(value, str) for value in values))
    if distinct and ("" in ids or len(ids.positions) < len(ids)):
        bad = next(text for position, text in enumerate(ids) if not text or ids.positions[text] != position)
        fault = f"the id {short_repr(bad)} twice" if bad else "an empty id"
        raise _network_error(f"{name} has {fault}", "Give each its own")
    return ids


def validate_links(
    user_starts: ArrayLike, link_objects: ArrayLike, users: int, objects: int, one_mode: bool
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Return checked copies of the two arrays, so that nothing can change them afterwards."""
    targets = _to_vector(link_objects, "link_objects", "iu")
    starts = _to_vector(user_starts, "user_starts", "iu", users + 1).astype(np.int64)
    if starts[0] != 0 or starts[-1] != len(targets) or np.any(starts[1:] < starts[:-1]):
        raise _network_error(
            f"user_starts is {short_repr(starts)}", f"It must rise from 0 to {len(targets):,}, the link count"
        )
    if len(targets) and not 0 <= targets.min() <= targets.max() < objects:
        link = np.argmax((targets < 0) | (targets >= objects))
        raise _network_error(
            f"link_objects[{link}] is {targets[link]}", f"With {objects:,} objects it is 0 to {objects - 1:,}"
        )
    targets = targets.astype(np.int32)
    ascending = np.ones(len(targets) + 1, np.bool_)
    np.greater(targets[1:], targets[:-1], out=ascending[1:-1])
    ascending[starts] = True
    if not ascending.all():
        raise _network_error(f"link_objects[{ascending.argmin()}] is out of order", "Each user's objects must ascend")
    if one_mode:
        sources = np.repeat(np.arange(users), np.diff(starts))
        mirrored = np.sort(pair_keys(targets, sources))
        if users != objects or np.any(sources == targets) or not np.array_equal(pair_keys(sources, targets), mirrored):
            raise _network_error(
                "one_mode is set", "Then give each link in both directions, and none from a node to itself"
            )
    return starts, targets


def validate_values(given: ArrayLike, name: str, links: int) -> NDArray[np.floating[Any]]:
    """Return a checked copy of the ratings or the times."""
    values = _to_vector(given, name, "biuf", links)
    rated = name == "ratings"
    values = values.astype(np.float32 if rated and values.dtype == np.float32 else np.float64)
    if (bad := is_out_of_range(values) if rated else np.isinf(values)).any():
        raise _network_error(
            f"{name}[{bad.argmax()}] is {values[bad.argmax()]}", RANGE if rated else "A time must be finite"
        )
    return values


def check_length(name: str, found: int, needed: int) -> None:
    """Raise InputError unless a field has as many values as it needs."""
    if found != needed:
        raise _network_error(f"{name} has {found:,} values", f"It needs {needed:,}")


def _to_vector(given: ArrayLike, name: str, kinds: str, length: int | None = None) -> NDArray[Any]:
    try:
        values = np.asarray(given)
    except ValueError:  # ragged
        values = np.empty(())
    if values.ndim != 1 or (len(values) and values.dtype.kind not in kinds):
        wanted = "numbers" if "f" in kinds else "whole numbers"
        raise _network_error(f"{name} is {short_repr(given)}", f"Give a flat array of {wanted}")
    check_length(name, len(values), len(values) if length is None else length)
    return values


def _network_error(what: str, remedy: str) -> InputError:
    return InputError(f"In the Network, {what}. {remedy}. simcore.read builds one from a table or a matrix.")
