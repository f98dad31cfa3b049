"""Rows in any order, with repeats, as the sorted and distinct links of a network.

Parts of a network that are made from its rows, as they were before repeated pairs were merged.

A split by time needs them: it cuts the rows, and merges the repeats within each side afterwards. Each part keeps its
own repeats, so that it can be cut again.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import search_sorted_keys
from simcore.data.filters import filter_by_rating
from simcore.data.ids import Ids
from simcore.data.network import LARGEST_COUNT, RANGE, DuplicateEvents, Duplicates, Network, is_out_of_range
from simcore.errors import InputError, short_repr
from simcore.log import log


def check_count(count: int, what: str) -> None:
    if count > LARGEST_COUNT:
        raise InputError(f"The input has more than {LARGEST_COUNT:,} {what}, the limit. Take a sample of it.")


Values = NDArray[np.float64] | None
_STEP = 2**20


@dataclass
class Events:
    """Merging takes the arrays out one by one, so that each is freed as soon as it has served."""

    users: Ids
    objects: Ids
    link_users: NDArray[np.int32]
    link_objects: NDArray[np.int32]
    ratings: Values = None
    times: Values = None
    dated: bool = False
    """The times were written as dates."""
    absent_count: int = 0
    """How many rows are rated 0, if such rows stand for no link."""

    @classmethod
    def of(cls, network: Network) -> "Events":
        """The rows that it was merged from, as far as it has them. A one-mode link comes in one direction."""
        ratings = None if network.ratings is None else network.ratings.astype(np.float64)
        rows = cls(network.users, network.objects, network.link_users(), network.link_objects, ratings, network.times)
        rows.dated = network.source.get("times") == "dates"
        if network.one_mode:
            rows.keep(rows.link_users < rows.link_objects)
        if (repeats := network.repeats) and rows.times is not None:
            keys, repeated = rows.link_users.astype(np.int64) << 32 | rows.link_objects, repeats.keys()
            places = np.searchsorted(keys, repeated).clip(max=len(keys) - 1)
            single = np.ones(len(keys), np.bool_)
            single[places[keys[places] == repeated]] = False
            rows.keep(single)
            rows.link_users = np.concatenate([rows.link_users, repeats.users])
            rows.link_objects = np.concatenate([rows.link_objects, repeats.objects])
            rows.times = np.concatenate([rows.times, repeats.times])
            if rows.ratings is not None and repeats.ratings is not None:
                rows.ratings = np.concatenate([rows.ratings, repeats.ratings])
        return rows

    def keep(self, kept: NDArray[np.bool_] | NDArray[np.int64]) -> None:
        self.link_users, self.link_objects = self.link_users[kept], self.link_objects[kept]
        self.keep_values(kept)

    def keep_values(self, kept: NDArray[np.bool_] | NDArray[np.int64]) -> None:
        self.ratings = None if self.ratings is None else self.ratings[kept]
        self.times = None if self.times is None else self.times[kept]

    def swap_sides(self) -> None:
        self.users, self.objects = self.objects, self.users
        self.link_users, self.link_objects = self.link_objects, self.link_users


def merge_events(rows: Events, duplicates: Duplicates = "merge") -> Network:
    count = len(rows.link_users)
    check_count(count, "links")
    if duplicates == "sum" and rows.ratings is None:
        rows.ratings = np.ones(count)
    user_starts, repeats = _starts_if_in_order(rows), None
    if user_starts is None:
        user_starts, repeats = _sorted_and_distinct(rows, duplicates)
    source = {"merged_repeats": count - len(rows.link_objects)}
    return Network.unchecked(
        rows.users,
        rows.objects,
        user_starts,
        rows.link_objects,
        rows.ratings,
        rows.times,
        source=source,
        repeats=repeats,
    )


def _starts_if_in_order(rows: Events) -> NDArray[np.int64] | None:
    """Many files come sorted and without repeats."""
    for first in range(0, len(rows.link_users), _STEP):
        users, objects = (each[first : first + _STEP + 1] for each in (rows.link_users, rows.link_objects))
        if np.any(users[1:] < users[:-1]) or np.any((users[1:] == users[:-1]) & (objects[1:] <= objects[:-1])):
            return None
    return np.searchsorted(rows.link_users, np.arange(len(rows.users) + 1, dtype=rows.link_users.dtype))


def _sorted_and_distinct(rows: Events, duplicates: Duplicates) -> tuple[NDArray[np.int64], DuplicateEvents | None]:
    """Makes them so. Returns where each user's links start, and the timed rows that were merged."""
    count, object_bits = len(rows.link_users), (len(rows.objects) - 1).bit_length()
    keys = rows.link_users.astype(np.int64)
    keys <<= object_bits
    keys |= rows.link_objects
    rows.link_users = rows.link_objects = np.empty(0, np.int32)
    if np.any(keys[1:] < keys[:-1]):
        _sort(keys, (len(rows.users) - 1).bit_length() + object_bits, rows)
    firsts = np.ones(count, np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=firsts[1:])
    repeats = None
    if not firsts.all():
        if duplicates == "error":
            user, target = divmod(int(keys[firsts.argmin()]), 2**object_bits)
            raise InputError(
                f"The pair {short_repr(rows.users[user])}, {short_repr(rows.objects[target])} is repeated; "
                f"repeats in all: {count - firsts.sum():,}. Remove them, or give "
                "--duplicates=merge, --duplicates=sum or --duplicates=max."
            )
        repeats = _merge_values(rows, keys, object_bits, firsts, duplicates)
        keys = keys[firsts]
    user_starts = np.searchsorted(keys, np.arange(len(rows.users) + 1, dtype=np.int64) << object_bits)
    keys &= 2**object_bits - 1
    rows.link_objects = keys.astype(np.int32)
    return user_starts, repeats


def _sort(keys: NDArray[np.int64], key_bits: int, rows: Events) -> None:
    """Sorting numbers is several times faster than argsort, so each key carries its row where that fits."""
    row_bits = (len(keys) - 1).bit_length()
    if rows.ratings is None and rows.times is None:
        keys.sort()
    elif key_bits + row_bits <= 64:
        packed = keys.view(np.uint64)
        packed <<= np.uint64(row_bits)
        for start in range(0, len(keys), _STEP):
            packed[start : start + _STEP] |= np.arange(start, min(start + _STEP, len(keys)), dtype=np.uint64)
        packed.sort()
        rows.keep_values(keys & (2**row_bits - 1))
        packed >>= np.uint64(row_bits)
    else:
        rows.keep_values(np.argsort(keys))
        keys.sort()


def _merge_values(
    rows: Events, keys: NDArray[np.int64], object_bits: int, firsts: NDArray[np.bool_], duplicates: Duplicates
) -> DuplicateEvents | None:
    if rows.ratings is None and rows.times is None:
        return None
    repeated = ~firsts
    repeated[:-1] |= ~firsts[1:]
    starts = np.flatnonzero(firsts[repeated])
    sizes = np.diff(starts, append=np.count_nonzero(repeated))
    ratings = None if rows.ratings is None else rows.ratings[repeated]
    times = None if rows.times is None else rows.times[repeated]
    rows.keep_values(firsts)
    links = repeated[firsts]
    repeats = None
    if times is not None and rows.times is not None:
        pairs = keys[repeated]
        users, objects = (pairs >> object_bits).astype(np.int32), (pairs & 2**object_bits - 1).astype(np.int32)
        repeats = DuplicateEvents(users, objects, times, ratings, duplicates)
        rows.times[links] = latest = np.fmax.reduceat(times, starts)
        if ratings is not None and duplicates == "merge":
            latest = np.repeat(latest, sizes)
            ratings = np.where((times != latest) & ~np.isnan(latest), np.nan, ratings)
    if ratings is not None and rows.ratings is not None:
        rows.ratings[links] = _combined(ratings, starts, sizes, duplicates)
    return repeats


def _combined(
    ratings: NDArray[np.float64], starts: NDArray[np.int64], sizes: NDArray[np.int64], duplicates: Duplicates
) -> NDArray[np.float64]:
    """Each group is added up in ascending order, so that the order of the rows changes no bit."""
    result: NDArray[np.float64] = np.fmax.reduceat(ratings, starts)
    if duplicates == "max":
        return result
    # Mostly one rating is left, or all are equal, and that is their mean.
    todo = np.arange(len(starts)) if duplicates == "sum" else np.flatnonzero(np.fmin.reduceat(ratings, starts) < result)
    by_size = todo[np.argsort(sizes[todo], kind="stable")]
    for groups in filter(len, np.split(by_size, np.flatnonzero(np.diff(sizes[by_size])) + 1)):
        table = np.sort(ratings[starts[groups, None] + np.arange(sizes[groups[0]])], axis=1)
        counts = np.count_nonzero(~np.isnan(table), axis=1)
        totals = np.where(counts > 0, np.nansum(table, axis=1), np.nan)
        if duplicates == "merge":  # rounding must not take a mean past its ratings
            totals = np.clip(totals / counts, table[:, 0], result[groups])
        result[groups] = totals
    if (bad := result[is_out_of_range(result)]).size:
        raise InputError(f"The ratings of a repeated pair come to {bad[0]:g}. {RANGE}; rescale them.")
    return result


def merge_undirected_events(rows: Events, duplicates: Duplicates) -> Network:
    apart = rows.link_users != rows.link_objects
    if not apart.any():
        raise InputError("The input has no link between two different nodes. Leave out --one-mode.")
    if self_links := int(len(apart) - np.count_nonzero(apart)):
        log.warning(f"Self-links dropped: {self_links:,}.")
        rows.keep(apart)
    if duplicates == "error":  # a link that is listed once from each end is no fault
        merge_events(replace(rows), "error")
        duplicates = "merge"
    ends = rows.link_users, rows.link_objects
    rows.link_users, rows.link_objects = np.minimum(*ends), np.maximum(*ends)
    del ends
    half = merge_events(rows, duplicates)
    return replace(symmetrise(half), source={**half.source, "self_links": self_links}, repeats=half.repeats)


def symmetrise(half: Network) -> Network:
    both = Events(
        half.users,
        half.users,
        np.concatenate([half.link_users(), half.link_objects]),
        np.concatenate([half.link_objects, half.link_users()]),
        None if half.ratings is None else np.tile(half.ratings, 2),
        None if half.times is None else np.tile(half.times, 2),
    )
    return merge_events(both).changed(one_mode=True)


class EventLog:
    """Cut `times` as you like, and make a network of each side. A one-mode link is here in one direction only."""

    def __init__(self, network: Network, flag: str) -> None:
        self._whole, self._rows = network, Events.of(network)
        if self._rows.times is None or np.isnan(self._rows.times).any():
            raise InputError(f"{flag} needs a time on every link. Name the column of times with --time.")
        self.times: NDArray[np.float64] = self._rows.times
        """One for each row, in no particular order."""

    def network(self, kept: NDArray[np.bool_]) -> Network:
        """Return a sample of the marked rows, on all users and objects."""
        rows = replace(self._rows)
        rows.keep(kept)
        return replace(_merge_like(self._whole, rows), names=self._whole.names)


def drop_pairs(network: Network, pairs: Network) -> Network:
    """Return a sample without any row of these pairs, which are on the same users and objects."""
    rows = Events.of(network)
    unwanted = pairs.link_users().astype(np.int64) << 32 | pairs.link_objects
    rows.keep(~search_sorted_keys(unwanted, rows.link_users.astype(np.int64) << 32 | rows.link_objects)[1])
    return _merge_like(network, rows)


def keep_ids(network: Network, users: NDArray[np.bool_], objects: NDArray[np.bool_]) -> Network:
    """Return a sample on the marked users and objects, sorted anew. All that have a link must be marked."""
    rows = Events.of(network)
    rows.users, rows.link_users = _renumber(rows.users, users, rows.link_users)
    rows.objects, rows.link_objects = _renumber(rows.objects, objects, rows.link_objects)
    if network.one_mode:  # a row runs from the earlier node to the later
        ends = rows.link_users, rows.link_objects
        rows.link_users, rows.link_objects = np.minimum(*ends), np.maximum(*ends)
    return _merge_like(network, rows)


def _renumber(ids: Ids, kept: NDArray[np.bool_], positions: NDArray[np.int32]) -> tuple[Ids, NDArray[np.int32]]:
    from simcore.data.id_order import drop_unused_ids  # it needs pyarrow, which is slow to import

    if kept.all():
        return ids, positions
    new_positions = np.zeros(len(ids), np.int32)
    ids, new_positions[kept] = drop_unused_ids(ids, np.flatnonzero(kept).astype(np.int32))
    return ids, new_positions[positions]


def _merge_like(whole: Network, rows: Events) -> Network:
    """Merge rows of `whole` by its rule for repeats, and then apply the --min-rating that it was read with."""
    repeats = whole.repeats
    part = merge_events(rows, repeats.duplicates if repeats else "merge")
    if repeats and repeats.min_rating is not None and part.ratings is not None:
        part = filter_by_rating(part, repeats.min_rating)
    if whole.one_mode:
        part = replace(symmetrise(part), repeats=part.repeats)
    return replace(part, source=whole.source, is_sample=True)
