"""Deals the users of two inputs out again at random: what the two would look like if nothing had changed.

A user with one record, be it in one input or the same in both, trades places with another such user of like degree.
A user with two different records has them swapped or not, by a toss. So the inputs keep their sizes, and stay as
much alike as their common users make them.
"""

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import CsrPattern, entry_keys
from simcore.data.network import Network
from simcore.options.records import Resources
from simcore.sampling.sessions import BOTH, FIRST, SECOND, Sessions, find_sessions
from simcore.sampling.splits import Splitter, Stream, sample_of
from simcore.sampling.swaps import link_ends
from simcore_fallback.splitting import draws, key_of, mix

Sides = NDArray[np.uint8]


class Dealer:
    def __init__(self, samples: tuple[Network, Network], seed: int, resources: Resources) -> None:
        """The samples are aligned."""
        keys = [entry_keys(CsrPattern(each.user_starts, each.link_objects)) for each in samples]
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

    def deal(self, number: int) -> tuple[Network, Network]:
        """Where one input has clearly more of the common users' links, as a year has against a month, tosses would
        even that out. Then each such user's sessions are dealt out instead or, without times, the user's links."""
        pooled, sides = self.pooled, self._sides.copy()
        p, turned = self.splitter.user_draws(number, Stream.DEAL), np.zeros(len(sides), np.bool_)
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
        return sample_of(first, sides & FIRST > 0), sample_of(second, sides & SECOND > 0)

    def _session_draws(self, number: int, sessions: Sessions) -> NDArray[np.float64]:
        hashes = self.splitter.user_hashes[sessions.users], mix(np.arange(len(sessions.users), dtype=np.uint64))
        return draws(key_of(self.splitter.seed, number, Stream.DEAL), *hashes)

    def _draws(self, number: int, links: NDArray[np.integer]) -> NDArray[np.float64]:
        splitter, pooled = self.splitter, self.pooled
        hashes = splitter.user_hashes[pooled.link_users()[links]], splitter.object_hashes[pooled.link_objects[links]]
        return draws(key_of(splitter.seed, number, Stream.DEAL), *hashes, pooled.one_mode)
