"""The network: who has what."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, starts_of
from simcore.data.ids import Ids
from simcore.data.repeats import Repeats

# Within this range the sums of squares in `cos` and `pc`, and their products, fit a float64.
SMALLEST_RATING = 1e-50
LARGEST_RATING = 1e50
# Positions of users, objects and links are 32-bit in the kernels.
LARGEST_COUNT = 2**31 - 1


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Distinct links, sorted by user and then by object. The arrays are never written to."""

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

    def __post_init__(self) -> None:
        # Kernels read these two through raw pointers.
        object.__setattr__(self, "user_starts", np.ascontiguousarray(self.user_starts, np.int64))
        object.__setattr__(self, "link_objects", np.ascontiguousarray(self.link_objects, np.int32))

    @property
    def link_count(self) -> int:
        return len(self.link_objects)

    @cached_property
    def user_degrees(self) -> NDArray[np.int64]:
        return np.diff(self.user_starts)

    @cached_property
    def object_degrees(self) -> NDArray[np.int64]:
        degrees = np.zeros(len(self.objects), np.int64)
        np.add.at(degrees, self.link_objects, 1)  # bincount would copy the links to 64 bits
        return degrees

    @property
    def population(self) -> tuple[int, int]:
        """The n and M of the formulas."""
        if self.is_sample:
            return int(np.count_nonzero(self.user_degrees)), int(np.count_nonzero(self.object_degrees))
        return len(self.users), len(self.objects)

    def link_users(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self.users), dtype=np.int32), self.user_degrees)

    def by_object(self) -> CsrPattern:
        """Each object's users, ascending."""
        keys = np.sort(self.link_objects.astype(np.int64) << 32 | self.link_users())
        return CsrPattern(starts_of(self.object_degrees), (keys & 0xFFFFFFFF).astype(np.int32))

    def keeping(self, kept: NDArray[np.bool_]) -> "Network":
        """The same users and objects, with only the marked links."""
        links = np.flatnonzero(kept)
        return replace(
            self,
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
