"""Who gets recommendations: the objects that each user has, and those that each must not be offered.

`Histories.of` holds the one rule for what is kept off a list. The functions below it turn the options of `recommend`,
such as --users, --history and --only, into histories.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.alignment import append_ids, reindex
from simcore.data.csr import Csr, Positions, empty_pattern, entry_keys, pair_keys, slice_rows, sum_by_row, take_rows
from simcore.data.id_index import By, IdIndex
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.readers.inputs import read_id_option, read_required_ids
from simcore.recommender.serving import LEFT_OUT, sort_by_popularity, take_most_popular
from simcore.runtime.outputs import PathLike

NEW_USER = Ids.of(["new"])
"""The label of the list for --history."""


@dataclass(frozen=True, eq=False)
class Histories:
    """What some users have, and what must not be recommended to them. Both have a row for each user."""

    history: Csr
    """Each user's objects, with their weights. Without `data`, every weight is 1."""
    excluded: Csr
    """The objects that are not in each user's ranking."""
    include_seen: bool = False
    """Whether a user may be offered an object of the history."""
    factors: NDArray[np.float64] | None = None
    """Multiplies every user's score of each object. 0 keeps it off all lists."""
    repeats: Csr | None = None
    """Under --repeat-weight, how much each user has had of each object of the history."""
    repeat_weight: float = 0.0
    """The share of a score that comes from `repeats`."""
    fill_counts: NDArray[Any] | None = None
    """Under --fill, each object's popularity, by which short lists are completed."""

    @classmethod
    def of(
        cls, network: Network, users: Positions, include_seen: bool = False, seen: Network | None = None
    ) -> "Histories":
        """Return the histories of these users. `seen` is the network before its filters, if it had any.

        A user is not offered anything that the user has seen, unless `include_seen`. In a one-mode network, a node is
        never offered to itself.
        """
        history = take_rows(Csr(network.user_starts, network.link_objects), users)
        seen = seen or network
        if seen is network and not (include_seen or seen.one_mode):
            return cls(history, history)
        count = len(seen.users)
        excluded = empty_pattern(count) if include_seen else Csr(seen.user_starts, seen.link_objects)
        if seen.one_mode:
            nodes = np.arange(count)
            diagonal = np.searchsorted(entry_keys(excluded), pair_keys(nodes, nodes))
            excluded = Csr(excluded.indptr + np.arange(count + 1), np.insert(excluded.indices, diagonal, nodes))
        pairs = Network.unchecked(seen.users, seen.objects, excluded.indptr, excluded.indices)
        pairs = reindex(pairs, network.users, network.objects)
        return cls(history, take_rows(Csr(pairs.user_starts, pairs.link_objects), users), include_seen)

    def __len__(self) -> int:
        return len(self.history.indptr) - 1

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """The weight of each entry of `history`."""
        return self.history.data if len(self.history.data) else np.ones(len(self.history.indices))

    def scale_weights(self, weights: NDArray[np.float64] | None) -> "Histories":
        """Return these histories with each entry's weight multiplied. None changes nothing."""
        return self if weights is None else replace(self, history=self.history._replace(data=self.weights * weights))

    def scale_objects(self, factors: NDArray[Any] | None) -> "Histories":
        """Return these histories with each object's factor multiplied. None changes nothing."""
        if factors is None:
            return self
        return replace(self, factors=factors * (1.0 if self.factors is None else self.factors))

    def slice_users(self, first: int, stop: int) -> "Histories":
        """Return the histories of the users from `first` up to `stop`."""
        history = slice_rows(self.history, first, stop)
        repeats = self.repeats and slice_rows(self.repeats, first, stop)
        return replace(self, history=history, excluded=slice_rows(self.excluded, first, stop), repeats=repeats)

    def fill_short_lists(self, lists: NDArray[np.int32]) -> None:
        """Under --fill, complete these users' lists with the most popular objects that each may be offered."""
        if self.fill_counts is None:
            return
        popular = sort_by_popularity(self.fill_counts * (1 if self.factors is None else self.factors > 0))
        lengths = (lists >= 0).sum(axis=1)
        for user in np.flatnonzero(lengths < lists.shape[1]).tolist():
            listed, length = lists[user], lengths[user]
            not_allowed = {*listed[:length].tolist(), *slice_rows(self.excluded, user, user + 1).indices.tolist()}
            added = take_most_popular(popular, len(listed) - length, not_allowed, None)
            listed[length : length + len(added)] = added


def choose_users(
    network: Network, users: Any, users_file: PathLike | None, fill: bool
) -> tuple[Ids, Network, Positions]:
    """Return the ids of the users who get lists, a network that has them all, and their positions in it.

    They are those that are named, or else all. With `fill`, one who is not in the network is added without a link.
    """
    index = IdIndex(network.users, kind="user")
    chosen = read_required_ids(index, "--users", users, users_file)
    if chosen is None:
        return network.users, network, np.arange(len(network.users))
    labels = network.users.some(dict.fromkeys(chosen))
    unknown = [user for user in labels if user not in network.users]
    if unknown and not fill:
        try:
            index.positions(unknown, "--users")
        except InputError as error:
            raise InputError(f"{error.message} With --fill, a new user gets the most popular objects.") from None
    if unknown:
        message = f"New users, who get the bestsellers: {len(unknown):,}, such as {short_repr(unknown[0])}."
        if (as_float := f"{unknown[0]}.0") in network.users:
            message += f" Did you mean {short_repr(as_float)}?"
        log.warning(message)
        user_starts = np.pad(network.user_starts, (0, len(unknown)), "edge")
        network = network.changed(users=append_ids(network.users, labels), user_starts=user_starts)
    return labels, network, np.array([network.users.positions[user] for user in labels])


def make_new_history(network: Network, history: Any, by: By, include_seen: bool) -> Histories:
    """Return the history of someone who is not in the network. An unknown or ambiguous object is an error."""
    positions, weights, _ = IdIndex(network.objects, network.names).history(history, by, strict=True)
    objects = Csr(np.array([0, len(positions)]), np.array(positions, np.int32))
    histories = Histories(objects, empty_pattern(1) if include_seen else objects, include_seen)
    return histories.scale_weights(None if weights is None else np.array(weights))


def restrict_objects(
    histories: Histories, network: Network, exclude: Any, only: Any, only_file: PathLike | None, by: By
) -> Histories:
    """Keep off all lists the objects that `exclude` names, and those that neither `only` nor its file does."""
    if exclude is None and only is None and only_file is None:
        return histories
    index = IdIndex(network.objects, network.names)
    in_stock = read_id_option(index, "--only", only, only_file, by)
    allowed = np.full(len(network.objects), in_stock is None)
    if in_stock is not None:
        allowed[index.select_known(in_stock, "--only", by)] = True
    if exclude is not None:
        allowed[index.select_known(exclude, "--exclude", by)] = False
    return histories.scale_objects(allowed)


def warn_of_left_out(histories: Histories, has_row: NDArray[np.bool_]) -> None:
    """Warn if some histories hold only objects for which the measure has no neighbor, as `has_row` marks them."""
    history = histories.history
    is_left_out = (np.diff(history.indptr) > 0) & (sum_by_row(history.indptr, has_row[history.indices]) == 0)
    if count := np.count_nonzero(is_left_out):
        log.warning(LEFT_OUT.format("The history holds" if len(histories) == 1 else f"{count:,} histories hold"))
