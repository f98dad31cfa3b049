"""Groups the timed rows of two inputs into sessions: what one user did without a pause, such as one basket.

The links of a session are related, so a permutation test must move them together. Moved one by one, they would make
two inputs look more alike than they can be, and ordinary differences would pass for change.

Deals the users of two inputs out again at random: what the two would look like if nothing had changed.

A user with one record, be it in one input or the same in both, trades places with another such user of like degree.
A user with two different records has them swapped or not, by a toss. So the inputs keep their sizes, and stay as
much alike as their common users make them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.alignment import link_keys, sample_links
from simcore.data.csr import Csr, entry_keys, search_sorted_keys
from simcore.data.network import Network
from simcore.options.records import Resources
from simcore.sampling.null_models import link_ends
from simcore.sampling.splits import RandomStream, Splitter
from simcore_fallback.sampling import draw_uniforms, make_key, mix

FIRST, SECOND, BOTH = 1, 2, 3
"""Which of two inputs hold something, as bits."""

_PAUSE_SECONDS = 1800
# If more sessions than this are parted between the inputs, then links were sampled, and not sessions.
_MOST_PARTED_SHARE = 0.25


class Sessions(NamedTuple):
    """Sessions in the order of their users, and the rows that make them up."""

    users: NDArray[np.int64]
    sides: NDArray[np.uint8]
    row_sessions: NDArray[np.int64]
    row_links: NDArray[np.int64]
    """Each row's position among the links of both inputs. A repeated link has a row in several sessions."""


def find_sessions(
    samples: tuple[Network, Network], links: NDArray[np.int64], users: NDArray[np.bool_]
) -> Sessions | None:
    """Return the sessions of the marked users, or None if the times do not show whole sessions.

    The samples are aligned, and `links` are the ascending keys of the links that either has.
    """
    if any(each.times is None or np.isnan(each.times).any() for each in samples):
        return None
    keys, times, sides = _pooled_rows(samples, users)
    row_users = keys >> 32
    pause = _PAUSE_SECONDS * _units_per_second(samples[0], times)
    starts = (np.diff(row_users, prepend=-1) != 0) | (np.diff(times, prepend=-np.inf) > pause)
    whole_sessions = np.cumsum(starts) - 1
    # A session that lies across the end of an input counts as one for each side.
    _, firsts, row_sessions = np.unique(whole_sessions * 4 + sides, return_index=True, return_inverse=True)
    if len(firsts) > (1 + _MOST_PARTED_SHARE) * np.count_nonzero(starts):
        return None
    return Sessions(row_users[firsts], sides[firsts], row_sessions, np.searchsorted(links, keys))


def _pooled_rows(
    samples: tuple[Network, Network], users: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.uint8]]:
    """Return the link key, the time and the sides of each distinct row of the marked users, by user and time."""
    parts = []
    for side, network in zip((FIRST, SECOND), samples, strict=True):
        keys, times = link_keys(network), np.asarray(network.times)
        if repeats := network.repeats:
            is_link = search_sorted_keys(keys, repeats.keys())[1] & ~np.isnan(repeats.times)
            keys, times = np.append(keys, repeats.keys()[is_link]), np.append(times, repeats.times[is_link])
        kept = users[keys >> 32]
        parts.append((keys[kept], times[kept], np.full(np.count_nonzero(kept), side, np.uint8)))
    keys, times, sides = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((keys, times, keys >> 32))
    keys, times = keys[order], times[order]
    firsts = np.flatnonzero((np.diff(keys, prepend=-1) != 0) | (np.diff(times, prepend=-np.inf) != 0))
    return keys[firsts], times[firsts], np.bitwise_or.reduceat(sides[order], firsts)


def _units_per_second(network: Network, times: NDArray[np.float64]) -> float:
    """Return 0 for times of no known unit. Then only rows of the same moment share a session."""
    from simcore.readers.cells import units_per_second

    return 1 if network.source.get("times") == "dates" else units_per_second(float(np.median(times)))


Sides = NDArray[np.uint8]


class Permuter:
    def __init__(self, samples: tuple[Network, Network], seed: int, resources: Resources) -> None:
        """The samples are aligned."""
        keys = [entry_keys(Csr(each.user_starts, each.link_objects)) for each in samples]
        links = np.sort(np.concatenate(keys), kind="stable")
        links = links[np.diff(links, prepend=-1) > 0]
        starts = np.searchsorted(links, np.arange(len(samples[0].users) + 1) << 32)
        emptied = {"ratings": None, "times": None, "repeats": None}
        self.pooled = samples[0].changed(user_starts=starts, link_objects=links.astype(np.int32), **emptied)
        """Every link of either input, without ratings."""
        self.splitter = Splitter(self.pooled, seed, resources)
        self._sides: Sides = np.zeros(len(links), np.uint8)
        places = [np.searchsorted(links, each) for each in keys]
        self._sides[places[0]] |= FIRST
        self._sides[places[1]] |= SECOND
        differing = self._sides != BOTH
        self._ratings = None
        if (one := samples[0].ratings) is not None and (other := samples[1].ratings) is not None:
            # A link of one input alone takes its rating wherever it is dealt.
            self._ratings = np.empty((2, len(links)), np.result_type(one, other))
            first, second = self._ratings
            first[places[1]], second[places[0]] = other, one
            first[places[0]], second[places[1]] = one, other
            differing |= (first != second) & ~(np.isnan(first) & np.isnan(second))
        degrees = [each.user_degrees for each in samples]
        self._user_sides: Sides = (FIRST * (degrees[0] > 0) + SECOND * (degrees[1] > 0)).astype(np.uint8)
        differs = np.diff(np.searchsorted(np.flatnonzero(differing), starts)) > 0
        self._twofold = differs & (self._user_sides == BOTH)
        growth = (degrees[1] - degrees[0])[self._twofold].astype(np.float64)
        self.lopsided = not self.pooled.one_mode and abs(growth.sum()) > 4 * np.sqrt((growth**2).sum())
        """Whether one input has clearly more of the common users' links."""
        self._sessions = find_sessions(samples, links, self._twofold) if self.lopsided else None

    def permute(self, number: int) -> tuple[Network, Network]:
        """Where one input has clearly more of the common users' links, as a year has against a month, tosses would
        even that out. Then each such user's sessions are dealt out instead or, without times, the user's links."""
        pooled, sides = self.pooled, self._sides.copy()
        p, turned = self.splitter.user_draws(number, RandomStream.DEAL), np.zeros(len(sides), np.bool_)
        if pooled.one_mode:
            heads, tails = link_ends(pooled)
            sides[heads] = sides[tails] = self._sides[heads][np.argsort(self._draws(number, heads), kind="stable")]
        else:
            twofold = np.repeat(self._twofold, pooled.user_degrees)
            turned = twofold & np.repeat(p < 0.5, pooled.user_degrees)
            classes = np.where(self._twofold, -1, np.frexp(pooled.user_degrees)[1])
            traded = np.empty_like(self._user_sides)
            traded[np.argsort(classes, kind="stable")] = self._user_sides[np.argsort(classes + p / 2, kind="stable")]
            sides = np.where(twofold, sides, np.repeat(traded, pooled.user_degrees))
            if (sessions := self._sessions) is not None:
                order = np.argsort(sessions.users + self._session_draws(number, sessions) / 2, kind="stable")
                sides[twofold] = 0
                np.bitwise_or.at(sides, sessions.row_links, sessions.sides[order][sessions.row_sessions])
            elif self.lopsided:
                links = np.flatnonzero(twofold)
                order = np.argsort(pooled.link_users()[links] + self._draws(number, links) / 2, kind="stable")
                sides[links] = sides[links][order]
            else:
                sides[turned & (sides != BOTH)] ^= BOTH
        ratings = [None] * 2 if self._ratings is None else np.where(turned, self._ratings[::-1], self._ratings)
        first, second = (pooled.changed(ratings=each) for each in ratings)
        return sample_links(first, sides & FIRST > 0), sample_links(second, sides & SECOND > 0)

    def _session_draws(self, number: int, sessions: Sessions) -> NDArray[np.float64]:
        hashes = self.splitter.user_hashes[sessions.users], mix(np.arange(len(sessions.users), dtype=np.uint64))
        return draw_uniforms(make_key(self.splitter.seed, number, RandomStream.DEAL), *hashes)

    def _draws(self, number: int, links: NDArray[np.integer]) -> NDArray[np.float64]:
        splitter, pooled = self.splitter, self.pooled
        hashes = splitter.user_hashes[pooled.link_users()[links]], splitter.object_hashes[pooled.link_objects[links]]
        return draw_uniforms(make_key(splitter.seed, number, RandomStream.DEAL), *hashes, pooled.one_mode)
