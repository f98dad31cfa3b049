"""The network: who has what."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, starts_of
from simcore.data.ids import Ids
from simcore.data.network_checks import check_length, checked_ids, checked_links, checked_values
from simcore.data.repeats import Repeats
from simcore.options.checks import check_switch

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
    repeats: Repeats | None = None
    """The rows of repeated pairs, if they have times. Whatever changes the links must renew or drop these."""
    padding: tuple[int, int] = field(default=(0, 0), kw_only=True)
    """How many of the last users and objects were only added to be ranked, and count in no formula."""
    _sound: tuple[object, ...] | None = field(default=(), kw_only=True)
    """The fields that have been checked, so that `replace` checks only what it changes. None vouches for all."""

    def __post_init__(self) -> None:
        own = vars(self)
        if self._sound is not None:
            self._check({name for name, old in zip_longest(_CHECKED, self._sound) if own[name] is not old})
        for name, dtype in _ARRAYS.items():
            if own[name] is not None:
                own[name] = _read_only(np.ascontiguousarray(own[name], dtype))
        own["_sound"] = tuple(own[name] for name in _CHECKED)

    def _check(self, new: set[str]) -> None:
        own = vars(self)
        check_switch("--one-mode", self.one_mode)
        own.update(users=checked_ids(self.users, "users"), objects=checked_ids(self.objects, "objects"))
        if not self._sound or new - {"ratings", "times"}:
            sides = len(self.users), len(self.objects)
            links = checked_links(self.user_starts, self.link_objects, *sides, self.one_mode)
            own["user_starts"], own["link_objects"] = links
        for name in ("ratings", "times"):
            if own[name] is not None and (name in new or len(own[name]) != self.link_count):
                own[name] = checked_values(own[name], name, self.link_count)
        if self.names is not None:
            own["names"] = checked_ids(self.names, "names", distinct=False)
            check_length("names", len(self.names), len(self.objects))

    @classmethod
    def unchecked(cls, *fields: Any, **named: Any) -> "Network":
        """From arrays that simcore has built itself, which are neither checked nor copied."""
        return cls(*fields, **named, _sound=None)  # type: ignore[misc]

    def changed(self, **fields: Any) -> "Network":
        """As `dataclasses.replace`, but unchecked."""
        return replace(self, **fields, _sound=None)

    @property
    def link_count(self) -> int:
        return len(self.link_objects)

    @cached_property
    def user_degrees(self) -> NDArray[np.int64]:
        return _read_only(np.diff(self.user_starts))

    @cached_property
    def object_degrees(self) -> NDArray[np.int64]:
        degrees = np.zeros(len(self.objects), np.int64)
        np.add.at(degrees, self.link_objects, 1)  # bincount would copy the links to 64 bits
        return _read_only(degrees)

    @property
    def population(self) -> tuple[int, int]:
        """The n and M of the formulas."""
        if self.is_sample:
            return int(np.count_nonzero(self.user_degrees)), int(np.count_nonzero(self.object_degrees))
        return len(self.users) - self.padding[0], len(self.objects) - self.padding[1]

    def link_users(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self.users), dtype=np.int32), self.user_degrees)

    def by_object(self) -> CsrPattern:
        """Each object's users, ascending."""
        keys = np.sort(self.link_objects.astype(np.int64) << 32 | self.link_users())
        return CsrPattern(starts_of(self.object_degrees), (keys & 0xFFFFFFFF).astype(np.int32))

    def keeping(self, kept: NDArray[np.bool_]) -> "Network":
        """The same users and objects, with only the marked links."""
        links = np.flatnonzero(kept)
        return self.changed(
            user_starts=np.searchsorted(links, self.user_starts).astype(np.int64, copy=False),
            link_objects=self.link_objects[links],
            ratings=None if self.ratings is None else self.ratings[links],
            times=None if self.times is None else self.times[links],
            repeats=None,
        )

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
        if self.times is None:
            return ""
        digest = hashlib.sha256(np.ascontiguousarray(self.times).data)
        if self.repeats:
            digest.update(self.repeats.digest())
        return digest.hexdigest()

    def __repr__(self) -> str:
        return f"Network({len(self.users):,} users, {len(self.objects):,} objects, {self.link_count:,} links)"


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view, which leaves the array itself as it was."""
    if array.flags.writeable:
        array = array.view()
        array.flags.writeable = False
    return array
