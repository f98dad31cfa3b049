"""A network's rows as they were before repeats were merged, for a split by time."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import Network
from simcore.errors import InputError
from simcore.readers.values.links import Rows, in_both_directions, merged


class EventLog:
    """Cut `times` as you like, and make a network of each side. A one-mode link is here in one direction only."""

    def __init__(self, network: Network, flag: str) -> None:
        self._whole, self._rows = network, Rows.of(network)
        if self._rows.times is None or np.isnan(self._rows.times).any():
            raise InputError(f"{flag} needs a time on every link. Name the column of times with --time.")
        self.times: NDArray[np.float64] = self._rows.times
        """One for each row, in no particular order."""

    def network(self, kept: NDArray[np.bool_], with_low_ratings: bool = False) -> Network:
        """A sample of the marked rows, on all users and objects: repeats merged, and then --min-rating applied.

        `with_low_ratings` keeps the repeated pairs that fall below --min-rating within these rows.
        """
        whole, repeats = self._whole, self._whole.repeats
        rows = replace(self._rows)
        rows.keep(kept)
        part = merged(rows, repeats.duplicates if repeats else "merge")
        if repeats and repeats.min_rating is not None and part.ratings is not None and not with_low_ratings:
            part = part.keeping(part.ratings >= repeats.min_rating)
        if whole.one_mode:
            part = in_both_directions(part)
        return replace(part, names=whole.names, source=whole.source, is_sample=True, repeats=None)
