"""Events, the rows of an input, and how they are merged into the sorted and distinct links of a network.

Events come in any order and may repeat a pair. A network keeps the timed events of its repeated pairs, so that it can
be taken apart again. A split by time needs that: it cuts the events, and then merges the repeats on each side.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import pair_keys, search_sorted_keys
from simcore.data.filters import filter_by_rating
from simcore.data.ids import Ids
from simcore.data.network import LARGEST_COUNT, RANGE, DuplicateEvents, Duplicates, Network, is_out_of_range
from simcore.errors import InputError, short_repr
from simcore.log import log

_STEP = 2**20  # events that are handled at once, where a temporary array for all would cost too much memory

Values = NDArray[np.float64] | None


@dataclass
class Events:
    """The rows of an input, as parallel arrays. Merging takes these out one by one, to free each as soon as it can."""

    users: Ids
    objects: Ids
    link_users: NDArray[np.int32]
    """Each event's position among the users."""
    link_objects: NDArray[np.int32]
    """Each event's position among the objects."""
    ratings: Values = None
    times: Values = None
    dated: bool = False
    """The times were written as dates."""
    absent_count: int = 0
    """How many rows are rated 0, if such rows stand for no link."""

    @classmethod
    def of(cls, network: Network) -> "Events":
        """Return the events of a network, as far as it has kept them. A one-mode link comes in one direction."""
        ratings = None if network.ratings is None else network.ratings.astype(np.float64)
        events = cls(network.users, network.objects, network.link_users(), network.link_objects, ratings, network.times)
        events.dated = network.source.get("times") == "dates"
        if network.one_mode:
            events.keep(events.link_users < events.link_objects)
        repeats = network.repeats
        if repeats and events.times is not None:
            # Each merged link gives way to the events that it came from.
            keys = pair_keys(events.link_users, events.link_objects)
            repeated = repeats.keys()
            positions = np.searchsorted(keys, repeated).clip(max=len(keys) - 1)
            single = np.ones(len(keys), np.bool_)
            single[positions[keys[positions] == repeated]] = False
            events.keep(single)
            events.link_users = np.concatenate([events.link_users, repeats.users])
            events.link_objects = np.concatenate([events.link_objects, repeats.objects])
            events.times = np.concatenate([events.times, repeats.times])
            if events.ratings is not None and repeats.ratings is not None:
                events.ratings = np.concatenate([events.ratings, repeats.ratings])
        return events

    def keep(self, kept: NDArray[np.bool_] | NDArray[np.int64]) -> None:
        """Keep only the events that a mask or an array of positions selects."""
        self.link_users, self.link_objects = self.link_users[kept], self.link_objects[kept]
        self.keep_values(kept)

    def keep_values(self, kept: NDArray[np.bool_] | NDArray[np.int64]) -> None:
        """Select from the ratings and the times only."""
        self.ratings = None if self.ratings is None else self.ratings[kept]
        self.times = None if self.times is None else self.times[kept]

    def swap_sides(self) -> None:
        """Make the users the objects, and the objects the users."""
        self.users, self.objects = self.objects, self.users
        self.link_users, self.link_objects = self.link_objects, self.link_users

    def orient_edges(self) -> None:
        """Make each event of a one-mode network run from the earlier node to the later."""
        ends = self.link_users, self.link_objects
        self.link_users, self.link_objects = np.minimum(*ends), np.maximum(*ends)


def merge_events(events: Events, duplicates: Duplicates = "merge") -> Network:
    """Return the network of the events, which are used up. `duplicates` chooses the rating of a repeated pair."""
    count = len(events.link_users)
    check_count(count, "links")
    if duplicates == "sum" and events.ratings is None:
        events.ratings = np.ones(count)
    user_starts = _find_indptr_if_sorted(events)
    repeats = None
    if user_starts is None:
        user_starts, repeats = _sort_and_merge(events, duplicates)
    source = {"merged_repeats": count - len(events.link_objects)}
    return Network.unchecked(
        events.users,
        events.objects,
        user_starts,
        events.link_objects,
        events.ratings,
        events.times,
        source=source,
        repeats=repeats,
    )


def check_count(count: int, what: str) -> None:
    """Raise InputError if there are too many rows or links for 32-bit positions."""
    if count > LARGEST_COUNT:
        raise InputError(f"The input has more than {LARGEST_COUNT:,} {what}, the limit. Take a sample of it.")


def _find_indptr_if_sorted(events: Events) -> NDArray[np.int64] | None:
    """Return where each user's links start if the events are sorted and distinct, as in many files, or else None."""
    for first in range(0, len(events.link_users), _STEP):
        part = slice(first, first + _STEP + 1)
        users, objects = events.link_users[part], events.link_objects[part]
        if np.any(users[1:] < users[:-1]) or np.any((users[1:] == users[:-1]) & (objects[1:] <= objects[:-1])):
            return None
    return np.searchsorted(events.link_users, np.arange(len(events.users) + 1, dtype=events.link_users.dtype))


def _sort_and_merge(events: Events, duplicates: Duplicates) -> tuple[NDArray[np.int64], DuplicateEvents | None]:
    """Sort and merge the events in place. Return where each user's links start, and the timed events that merged."""
    count = len(events.link_users)
    # Unlike `pair_keys`, these keys are as short as can be, which leaves bits for `_sort_keys` to use.
    object_bits = (len(events.objects) - 1).bit_length()
    keys = events.link_users.astype(np.int64)
    keys <<= object_bits
    keys |= events.link_objects
    events.link_users = events.link_objects = np.empty(0, np.int32)
    if np.any(keys[1:] < keys[:-1]):
        _sort_keys(keys, (len(events.users) - 1).bit_length() + object_bits, events)
    is_first = np.ones(count, np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    repeats = None
    if not is_first.all():
        if duplicates == "error":
            user, target = divmod(int(keys[is_first.argmin()]), 2**object_bits)
            raise InputError(
                f"The pair {short_repr(events.users[user])}, {short_repr(events.objects[target])} is repeated; "
                f"repeats in all: {count - is_first.sum():,}. Remove them, or give "
                "--duplicates=merge, --duplicates=sum or --duplicates=max."
            )
        repeats = _merge_values(events, keys, object_bits, is_first, duplicates)
        keys = keys[is_first]
    user_starts = np.searchsorted(keys, np.arange(len(events.users) + 1, dtype=np.int64) << object_bits)
    keys &= 2**object_bits - 1
    events.link_objects = keys.astype(np.int32)
    return user_starts, repeats


def _sort_keys(keys: NDArray[np.int64], key_bits: int, events: Events) -> None:
    """Sort the keys in place, and the ratings and times with them.

    Sorting numbers is several times faster than argsort, so each key carries its row where that fits.
    """
    row_bits = (len(keys) - 1).bit_length()
    if events.ratings is None and events.times is None:
        keys.sort()
    elif key_bits + row_bits <= 64:
        packed = keys.view(np.uint64)
        packed <<= np.uint64(row_bits)
        for start in range(0, len(keys), _STEP):
            packed[start : start + _STEP] |= np.arange(start, min(start + _STEP, len(keys)), dtype=np.uint64)
        packed.sort()
        events.keep_values(keys & (2**row_bits - 1))
        packed >>= np.uint64(row_bits)
    else:
        events.keep_values(np.argsort(keys))
        keys.sort()


def _merge_values(
    events: Events, keys: NDArray[np.int64], object_bits: int, is_first: NDArray[np.bool_], duplicates: Duplicates
) -> DuplicateEvents | None:
    """Merge the ratings and times of the sorted events. Return the events of repeated pairs, if they have times.

    `is_first` marks the first event of each pair.
    """
    if events.ratings is None and events.times is None:
        return None
    repeated = ~is_first
    repeated[:-1] |= ~is_first[1:]
    starts = np.flatnonzero(is_first[repeated])
    sizes = np.diff(starts, append=np.count_nonzero(repeated))
    ratings = None if events.ratings is None else events.ratings[repeated]
    times = None if events.times is None else events.times[repeated]
    events.keep_values(is_first)
    merged_links = repeated[is_first]
    repeats = None
    if times is not None and events.times is not None:
        pairs = keys[repeated]
        users, objects = (pairs >> object_bits).astype(np.int32), (pairs & 2**object_bits - 1).astype(np.int32)
        repeats = DuplicateEvents(users, objects, times, ratings, duplicates)
        events.times[merged_links] = latest = np.fmax.reduceat(times, starts)
        if ratings is not None and duplicates == "merge":
            latest = np.repeat(latest, sizes)
            ratings = np.where((times != latest) & ~np.isnan(latest), np.nan, ratings)
    if ratings is not None and events.ratings is not None:
        events.ratings[merged_links] = _combine_ratings(ratings, starts, sizes, duplicates)
    return repeats


def _combine_ratings(
    ratings: NDArray[np.float64], starts: NDArray[np.int64], sizes: NDArray[np.int64], duplicates: Duplicates
) -> NDArray[np.float64]:
    """Return the maximum, sum or mean of each group of ratings. Group i has `sizes[i]` of them from `starts[i]` on.

    Each group is added up in ascending order, so that the order of the rows changes no bit.
    """
    result: NDArray[np.float64] = np.fmax.reduceat(ratings, starts)
    if duplicates == "max":
        return result
    # Mostly one rating is left, or all are equal, and that is their mean.
    is_mixed = np.fmin.reduceat(ratings, starts) < result
    pending = np.arange(len(starts)) if duplicates == "sum" else np.flatnonzero(is_mixed)
    # Groups of one size are handled together, as the rows of a table.
    by_size = pending[np.argsort(sizes[pending], kind="stable")]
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


def merge_undirected_events(events: Events, duplicates: Duplicates) -> Network:
    """Return the one-mode network of events whose users and objects are the same nodes. Self-links are dropped."""
    apart = events.link_users != events.link_objects
    if not apart.any():
        raise InputError("The input has no link between two different nodes. Leave out --one-mode.")
    self_links = int(len(apart) - np.count_nonzero(apart))
    if self_links:
        log.warning(f"Self-links dropped: {self_links:,}.")
        events.keep(apart)
    if duplicates == "error":  # a link that is listed once from each end is no fault
        merge_events(replace(events), "error")
        duplicates = "merge"
    events.orient_edges()
    half = merge_events(events, duplicates)
    return replace(_symmetrize(half), source={**half.source, "self_links": self_links}, repeats=half.repeats)


def _symmetrize(half: Network) -> Network:
    """Return the one-mode network that has each of these links in both directions."""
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
    """The timed events of a network, to be split by time. A one-mode link is here in one direction only.

    `flag` is the option that needs the times, for the error if some are missing.
    """

    def __init__(self, network: Network, flag: str) -> None:
        self._whole = network
        self._events = Events.of(network)
        if self._events.times is None or np.isnan(self._events.times).any():
            raise InputError(f"{flag} needs a time on every link. Name the column of times with --time.")
        self.times: NDArray[np.float64] = self._events.times
        """The time of each event, in no particular order."""

    def network(self, kept: NDArray[np.bool_]) -> Network:
        """Return a sample of the marked events, on all users and objects."""
        if not (self._whole.repeats or self._whole.one_mode):  # then the events are the links
            return replace(self._whole.filter_links(kept), is_sample=True)
        events = replace(self._events)
        events.keep(kept)
        return replace(_merge_like(self._whole, events), names=self._whole.names)


def drop_pairs(network: Network, pairs: Network) -> Network:
    """Return a sample without any row of these pairs, which are on the same users and objects."""
    events = Events.of(network)
    unwanted = pair_keys(pairs.link_users(), pairs.link_objects)
    _, is_unwanted = search_sorted_keys(unwanted, pair_keys(events.link_users, events.link_objects))
    events.keep(~is_unwanted)
    return _merge_like(network, events)


def keep_ids(network: Network, users: NDArray[np.bool_], objects: NDArray[np.bool_]) -> Network:
    """Return a sample on the marked users and objects, sorted anew. All that have a link must be marked."""
    events = Events.of(network)
    events.users, events.link_users = _renumber(events.users, users, events.link_users)
    events.objects, events.link_objects = _renumber(events.objects, objects, events.link_objects)
    if network.one_mode:
        events.orient_edges()
    return _merge_like(network, events)


def _renumber(ids: Ids, kept: NDArray[np.bool_], positions: NDArray[np.int32]) -> tuple[Ids, NDArray[np.int32]]:
    from simcore.data.id_order import drop_unused_ids  # it needs pyarrow, which is slow to import

    if kept.all():
        return ids, positions
    new_positions = np.zeros(len(ids), np.int32)
    ids, new_positions[kept] = drop_unused_ids(ids, np.flatnonzero(kept).astype(np.int32))
    return ids, new_positions[positions]


def _merge_like(whole: Network, events: Events) -> Network:
    """Merge events of `whole` by its rule for repeats, and then apply the --min-rating that it was read with."""
    repeats = whole.repeats
    part = merge_events(events, repeats.duplicates if repeats else "merge")
    if repeats and repeats.min_rating is not None and part.ratings is not None:
        part = filter_by_rating(part, repeats.min_rating)
    if whole.one_mode:
        part = replace(_symmetrize(part), repeats=part.repeats)
    return replace(part, source=whole.source, is_sample=True)
