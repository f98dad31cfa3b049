"""Who gets recommendations: the objects that each user has, and those that each must not be offered.

`Histories.of` holds the one rule for what is kept off a list. The functions below it turn the options of `recommend`,
such as --users, --history and --only, into histories.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.alignment import reindex
from simcore.data.csr import Csr, Positions, empty_pattern, entry_keys, pair_keys, slice_rows, take_rows
from simcore.data.id_index import By, IdIndex
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.readers.inputs import read_id_option, read_required_ids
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

    def with_weights(self, weights: NDArray[np.float64] | None) -> "Histories":
        """Return these histories with a weight for each entry. None changes nothing."""
        if weights is None:
            return self
        return replace(self, history=self.history._replace(data=np.ascontiguousarray(weights, np.float64)))

    def slice_users(self, first: int, stop: int) -> "Histories":
        """Return the histories of the users from `first` up to `stop`."""
        history = slice_rows(self.history, first, stop)
        return replace(self, history=history, excluded=slice_rows(self.excluded, first, stop))


def choose_users(
    network: Network, seen: Network, users: Any, users_file: PathLike | None, include_seen: bool, fill: bool
) -> tuple[Ids, Histories]:
    """Return the ids and the histories of the users who get lists: those that are named, or else all.

    `seen` is the network before its filters. With `fill`, a user who is not in the network has an empty history.
    """
    index = IdIndex(network.users, kind="user")
    chosen = read_required_ids(index, "--users", users, users_file)
    if chosen is None:
        return network.users, Histories.of(network, np.arange(len(network.users)), include_seen, seen)
    labels = network.users.some(dict.fromkeys(chosen))
    unknown = [user for user in labels if user not in network.users]
    if not unknown:
        return labels, Histories.of(network, index.positions(list(labels), "--users"), include_seen, seen)
    if not fill:
        try:
            index.positions(unknown, "--users")
        except InputError as error:
            raise InputError(f"{error.message} With --fill, a new user gets the most popular objects.") from None
    log.warning(f"New users, who get the most popular objects: {len(unknown):,}, such as {short_repr(unknown[0])}.")
    return labels, Histories.of(reindex(network, labels, network.objects), np.arange(len(labels)), include_seen, seen)


def make_new_history(network: Network, history: Any, by: By, include_seen: bool) -> Histories:
    """Return the history of someone who is not in the network. An unknown or ambiguous object is an error."""
    positions, weights, _ = IdIndex(network.objects, network.names).history(history, by, strict=True)
    objects = Csr(np.array([0, len(positions)]), np.array(positions, np.int32))
    histories = Histories(objects, empty_pattern(1) if include_seen else objects, include_seen)
    return histories.with_weights(None if weights is None else np.array(weights))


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
        allowed[_known_positions(index, in_stock, "--only", by)] = True
    if exclude is not None:
        allowed[_known_positions(index, exclude, "--exclude", by)] = False
    return replace(histories, factors=allowed.astype(np.float64))


def _known_positions(index: IdIndex, given: Any, option: str, by: By) -> list[int]:
    """Return the positions of the known ids. A list of stock holds objects that nobody has yet, so others only warn."""
    positions, unknown = index.select(given, option, by)
    if unknown:
        log.warning(f"{option} names {len(unknown):,} objects that are not known, such as {short_repr(unknown[0])}.")
    return positions
