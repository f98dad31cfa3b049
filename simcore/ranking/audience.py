"""Who gets recommendations: what each has, and what each must not be offered."""

from dataclasses import replace
from typing import Any

import numpy as np

from simcore.data.csr import CsrPattern
from simcore.data.id_index import By, IdIndex
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, shortened
from simcore.log import log
from simcore.ranking.rankers import Histories, no_entries
from simcore.readers.inputs import listed_ids, required_ids
from simcore.runtime.atomic_writes import PathLike
from simcore.sampling.alignment import onto

NEW_USER = Ids.of(["new"])


def chosen_users(
    network: Network, seen: Network, users: Any, users_file: PathLike | None, include_seen: bool, fill: bool
) -> tuple[Ids, Histories]:
    """Return the ids and the histories of the users who get lists: those that are named, or else all.

    `seen` is the network before its filters. With `fill`, a user who is not in the network has an empty history.
    """
    index = IdIndex(network.users, kind="user")
    chosen = required_ids(index, "--users", users, users_file)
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
    log.warning(f"New users, who get the most popular objects: {len(unknown):,}, such as {shortened(unknown[0])}.")
    return labels, Histories.of(onto(network, labels, network.objects), np.arange(len(labels)), include_seen, seen)


def new_history(network: Network, history: Any, by: By, include_seen: bool) -> Histories:
    """Return the history of someone who is not in the network. An unknown or ambiguous object is an error."""
    found = IdIndex(network.objects, network.names).history(history, by, strict=True)
    had = CsrPattern(np.array([0, len(found.positions)]), np.array(found.positions, np.int32))
    weights = None if found.weights is None else np.array(found.weights)
    return Histories(had, no_entries(1) if include_seen else had, include_seen).weighted(weights)


def restricted(
    histories: Histories, network: Network, exclude: Any, only: Any, only_file: PathLike | None, by: By
) -> Histories:
    """Bar the objects that `exclude` names, and those that neither `only` nor its file does."""
    if exclude is None and only is None and only_file is None:
        return histories
    index = IdIndex(network.objects, network.names)
    in_stock = listed_ids(index, "--only", only, only_file, by)
    allowed = np.full(len(network.objects), in_stock is None)
    if in_stock is not None:
        allowed[_known_positions(index, in_stock, "--only", by)] = True
    if exclude is not None:
        allowed[_known_positions(index, exclude, "--exclude", by)] = False
    return replace(histories, factors=allowed.astype(np.float64))


def _known_positions(index: IdIndex, given: Any, option: str, by: By) -> list[int]:
    """A list of stock holds objects that nobody has yet, so unknown ids are counted and passed over."""
    positions, unknown = index.select(given, option, by)
    if unknown:
        log.warning(f"{option} names {len(unknown):,} objects that are not known, such as {shortened(unknown[0])}.")
    return positions
