"""Parts of a network that are made from its rows, as they were before repeated pairs were merged.

A split by time needs them: it cuts the rows, and merges the repeats within each side afterwards. Each part keeps its
own repeats, so that it can be cut again.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import places_in
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.readers.link_filters import rated_at_least
from simcore.readers.values.id_order import ids_in_use
from simcore.readers.values.links import Rows, in_both_directions, merged


class EventLog:
    """Cut `times` as you like, and make a network of each side. A one-mode link is here in one direction only."""

    def __init__(self, network: Network, flag: str) -> None:
        self._whole, self._rows = network, Rows.of(network)
        if self._rows.times is None or np.isnan(self._rows.times).any():
            raise InputError(f"{flag} needs a time on every link. Name the column of times with --time.")
        self.times: NDArray[np.float64] = self._rows.times
        """One for each row, in no particular order."""

    def network(self, kept: NDArray[np.bool_]) -> Network:
        """Return a sample of the marked rows, on all users and objects."""
        rows = replace(self._rows)
        rows.keep(kept)
        return replace(_merge_like(self._whole, rows), names=self._whole.names)


def without_pairs(network: Network, pairs: Network) -> Network:
    """Return a sample without any row of these pairs, which are on the same users and objects."""
    rows = Rows.of(network)
    unwanted = pairs.link_users().astype(np.int64) << 32 | pairs.link_objects
    rows.keep(~places_in(unwanted, rows.link_users.astype(np.int64) << 32 | rows.link_objects)[1])
    return _merge_like(network, rows)


def with_only_ids(network: Network, users: NDArray[np.bool_], objects: NDArray[np.bool_]) -> Network:
    """Return a sample on the marked users and objects, sorted anew. All that have a link must be marked."""
    rows = Rows.of(network)
    rows.users, rows.link_users = _renumber(rows.users, users, rows.link_users)
    rows.objects, rows.link_objects = _renumber(rows.objects, objects, rows.link_objects)
    if network.one_mode:  # a row runs from the earlier node to the later
        ends = rows.link_users, rows.link_objects
        rows.link_users, rows.link_objects = np.minimum(*ends), np.maximum(*ends)
    return _merge_like(network, rows)


def _renumber(ids: Ids, kept: NDArray[np.bool_], positions: NDArray[np.int32]) -> tuple[Ids, NDArray[np.int32]]:
    if kept.all():
        return ids, positions
    new_positions = np.zeros(len(ids), np.int32)
    ids, new_positions[kept] = ids_in_use(ids, np.flatnonzero(kept).astype(np.int32))
    return ids, new_positions[positions]


def _merge_like(whole: Network, rows: Rows) -> Network:
    """Merge rows of `whole` by its rule for repeats, and then apply the --min-rating that it was read with."""
    repeats = whole.repeats
    part = merged(rows, repeats.duplicates if repeats else "merge")
    if repeats and repeats.min_rating is not None and part.ratings is not None:
        part = rated_at_least(part, repeats.min_rating)
    if whole.one_mode:
        part = replace(in_both_directions(part), repeats=part.repeats)
    return replace(part, source=whole.source, is_sample=True)
