"""A permutation test for two inputs: what the two would look like if nothing had changed between them.

Users who are in one input only, or identical in both, exchange their inputs with users of similar degree. For a user
whose links differ between the inputs, the two sets of links are swapped with probability ½. So the inputs keep their
sizes, and stay as much alike as their common users make them.

If one input has clearly more of the common users' links, as a year has against a month, such swaps would even out the
sizes. Each of those users' sessions are permuted instead. A session is what a user did without a pause, such as one
basket. Its links are related, and moved one by one they would make ordinary differences pass for change.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.data.alignment import link_keys, sample_links
from simcore.data.csr import Positions, pattern_from_keys, search_sorted_keys, split_pair_keys, sum_by_row
from simcore.data.network import Network
from simcore.data.timeline import units_per_second
from simcore.options.records import Resources
from simcore.sampling.null_models import link_ends
from simcore.sampling.splits import RandomStream, Splitter
from simcore_fallback.sampling import draw_uniforms, make_key, mix

FIRST, SECOND, BOTH = 1, 2, 3
Sides = NDArray[np.uint8]
"""For each link, user or session: which of the two inputs hold it, as FIRST, SECOND or BOTH."""

_PAUSE_SECONDS = 1800
# If more sessions than this lie in both inputs in part, then links were sampled, and not sessions.
_MAX_DIVIDED_SHARE = 0.25
# The inputs are unbalanced if the common users' degrees differ by this many standard errors.
_UNBALANCED_ERRORS = 4


class _Sessions(NamedTuple):
    """Sessions in the order of their users, and the rows that make them up."""

    users: Positions
    sides: Sides
    row_sessions: Positions
    row_links: Positions
    """Each row's position among the pooled links. A repeated link has a row in several sessions."""


class Permuter:
    """Draws permutations of two inputs that are aligned on the same users and objects."""

    def __init__(self, samples: tuple[Network, Network], seed: int, resources: Resources) -> None:
        sample_keys = [link_keys(sample) for sample in samples]
        keys = np.sort(np.concatenate(sample_keys), kind="stable")
        keys = keys[np.diff(keys, prepend=-1) > 0]
        indptr, objects, _ = pattern_from_keys(keys, np.arange(len(samples[0].users)))
        self.pooled = samples[0].changed(
            user_starts=indptr, link_objects=objects, ratings=None, times=None, repeats=None
        )
        """Every link of either input, without ratings."""
        self.splitter = Splitter(self.pooled, seed)

        in_first, in_second = (np.searchsorted(keys, own_keys) for own_keys in sample_keys)
        self._link_sides: Sides = np.zeros(len(keys), np.uint8)
        self._link_sides[in_first] |= FIRST
        self._link_sides[in_second] |= SECOND
        link_differs = self._link_sides != BOTH
        self._ratings = None
        first_ratings, second_ratings = samples[0].ratings, samples[1].ratings
        if first_ratings is not None and second_ratings is not None:
            # A row for each input. A link of one input alone has its rating in both rows, and so keeps it.
            self._ratings = np.empty((2, len(keys)), np.result_type(first_ratings, second_ratings))
            first, second = self._ratings
            first[in_second], second[in_first] = second_ratings, first_ratings
            first[in_first], second[in_second] = first_ratings, second_ratings
            link_differs |= (first != second) & ~(np.isnan(first) & np.isnan(second))

        first_degrees, second_degrees = samples[0].user_degrees, samples[1].user_degrees
        self._user_sides: Sides = (FIRST * (first_degrees > 0) + SECOND * (second_degrees > 0)).astype(np.uint8)
        self._user_differs = (sum_by_row(indptr, link_differs) > 0) & (self._user_sides == BOTH)
        growth = (second_degrees - first_degrees)[self._user_differs].astype(np.float64)
        has_grown = abs(growth.sum()) > _UNBALANCED_ERRORS * np.sqrt((growth**2).sum())
        self.is_unbalanced = has_grown and not self.pooled.one_mode
        """Whether one input has clearly more of the common users' links."""
        self._sessions = _find_sessions(samples, keys, self._user_differs) if self.is_unbalanced else None

    def permute(self, number: int) -> tuple[Network, Network]:
        """Return the two inputs under the permutation with this number."""
        pooled = self.pooled
        is_swapped = np.zeros(pooled.link_count, np.bool_)
        if pooled.one_mode:
            links, reverse_links = link_ends(pooled)
            order = np.argsort(self._draw_for_links(number, links), kind="stable")
            sides = self._link_sides.copy()
            sides[links] = sides[reverse_links] = self._link_sides[links][order]
        else:
            user_draws = self.splitter.draw_for_users(number, RandomStream.PERMUTATION)
            of_differing_user = np.repeat(self._user_differs, pooled.user_degrees)
            is_swapped = of_differing_user & np.repeat(user_draws < 0.5, pooled.user_degrees)
            exchanged = np.repeat(self._exchange_users(user_draws), pooled.user_degrees)
            sides = np.where(of_differing_user, self._link_sides, exchanged)
            if self.is_unbalanced:
                self._permute_within_users(number, sides, of_differing_user)
            else:
                sides[is_swapped & (sides != BOTH)] ^= BOTH
        first = second = pooled
        if self._ratings is not None:
            ratings = np.where(is_swapped, self._ratings[::-1], self._ratings)
            first, second = pooled.changed(ratings=ratings[0]), pooled.changed(ratings=ratings[1])
        return sample_links(first, sides & FIRST > 0), sample_links(second, sides & SECOND > 0)

    def _exchange_users(self, user_draws: NDArray[np.float64]) -> Sides:
        """Return the users' sides, permuted among users whose degrees lie between the same powers of two."""
        groups = np.where(self._user_differs, -1, np.frexp(self.pooled.user_degrees)[1])
        sides = np.empty_like(self._user_sides)
        sides[np.argsort(groups, kind="stable")] = self._user_sides[_shuffle_within(groups, user_draws)]
        return sides

    def _permute_within_users(self, number: int, sides: Sides, marked: NDArray[np.bool_]) -> None:
        """Permute the sides of the marked links among each user's sessions or, without times, links."""
        if (sessions := self._sessions) is None:
            links = np.flatnonzero(marked)
            order = _shuffle_within(self.pooled.link_users()[links], self._draw_for_links(number, links))
            sides[links] = sides[links][order]
            return
        key = make_key(self.splitter.seed, number, RandomStream.PERMUTATION)
        session_hashes = mix(np.arange(len(sessions.users), dtype=np.uint64))
        draws = draw_uniforms(key, self.splitter.user_hashes[sessions.users], session_hashes)
        session_sides = sessions.sides[_shuffle_within(sessions.users, draws)]
        sides[marked] = 0
        np.bitwise_or.at(sides, sessions.row_links, session_sides[sessions.row_sessions])

    def _draw_for_links(self, number: int, links: NDArray[np.integer]) -> NDArray[np.float64]:
        splitter, pooled = self.splitter, self.pooled
        hashes = splitter.user_hashes[pooled.link_users()[links]], splitter.object_hashes[pooled.link_objects[links]]
        return draw_uniforms(make_key(splitter.seed, number, RandomStream.PERMUTATION), *hashes, pooled.one_mode)


def _shuffle_within(groups: NDArray[np.integer], draws: NDArray[np.float64]) -> Positions:
    """Return the order by group, and within a group by these draws from [0, 1)."""
    return np.argsort(groups + draws / 2, kind="stable")


def _find_sessions(
    samples: tuple[Network, Network], pooled_keys: NDArray[np.int64], users: NDArray[np.bool_]
) -> _Sessions | None:
    """Return the sessions of the marked users, or None if the times do not show whole sessions."""
    if any(sample.times is None or np.isnan(sample.times).any() for sample in samples):
        return None
    keys, times, sides = _pool_rows(samples, users)
    row_users = split_pair_keys(keys)[0]
    # Times of no known unit give 0 here. Then only rows of the same moment share a session.
    unit = 1 if samples[0].source.get("times") == "dates" else units_per_second(float(np.median(times)))
    starts_session = (np.diff(row_users, prepend=-1) != 0) | (np.diff(times, prepend=-np.inf) > _PAUSE_SECONDS * unit)
    # A session that lies across the end of an input counts as one for each side.
    session_keys = (np.cumsum(starts_session) - 1) * 4 + sides
    _, first_rows, row_sessions = np.unique(session_keys, return_index=True, return_inverse=True)
    if len(first_rows) > (1 + _MAX_DIVIDED_SHARE) * np.count_nonzero(starts_session):
        return None
    return _Sessions(row_users[first_rows], sides[first_rows], row_sessions, np.searchsorted(pooled_keys, keys))


def _pool_rows(
    samples: tuple[Network, Network], users: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], NDArray[np.float64], Sides]:
    """Return the link key, the time and the sides of each distinct row of the marked users, by user and time."""
    parts = []
    for side, network in zip((FIRST, SECOND), samples, strict=True):
        keys, times = link_keys(network), np.asarray(network.times)
        if repeats := network.repeats:
            is_link = search_sorted_keys(keys, repeats.keys())[1] & ~np.isnan(repeats.times)
            keys, times = np.append(keys, repeats.keys()[is_link]), np.append(times, repeats.times[is_link])
        kept = users[split_pair_keys(keys)[0]]
        parts.append((keys[kept], times[kept], np.full(np.count_nonzero(kept), side, np.uint8)))
    keys, times, sides = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((keys, times, split_pair_keys(keys)[0]))
    keys, times = keys[order], times[order]
    distinct = np.flatnonzero((np.diff(keys, prepend=-1) != 0) | (np.diff(times, prepend=-np.inf) != 0))
    return keys[distinct], times[distinct], np.bitwise_or.reduceat(sides[order], distinct)
