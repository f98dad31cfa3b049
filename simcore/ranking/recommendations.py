"""Lists of recommendations, and the task that makes them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Arrays
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.options.records import Resources
from simcore.ranking.model import Model
from simcore.ranking.rankers import Histories
from simcore.ranking.row_sources import RowSource
from simcore.ranking.sum_rankers import RowRanker

Row = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Recommendations(Sequence[Row]):
    """A sequence of rows (user, rank, object, name, score, because), held as a few arrays."""

    users: Sequence[str]
    objects: Ids
    names: Ids | None
    positions: NDArray[np.int32]
    """users x length: positions in `objects`, best first, and -1 where a list is short."""
    scores: NDArray[np.float64]
    reasons: NDArray[np.int32]
    """users x length x reasons: the user's objects that gave most, likewise."""

    @cached_property
    def entries(self) -> tuple[NDArray[np.intp], ...]:
        """The user and the place of each row."""
        return np.nonzero(self.positions >= 0)

    @property
    def empty_users(self) -> list[str]:
        """Those with nothing to recommend."""
        return [self.users[user] for user in np.flatnonzero(self.positions[:, 0] < 0).tolist()]

    def __len__(self) -> int:
        return len(self.entries[0])

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        user, place = (int(each[index]) for each in self.entries)
        position, reasons = int(self.positions[user, place]), self.reasons[user, place].tolist()
        row = {"user": self.users[user], "rank": place + 1, "object": self.objects[position]}
        row |= {"name": self.names[position]} if self.names else {}
        row["score"] = float(f"{self.scores[user, place]:.10g}")  # the digits that 36 bits hold
        for key, texts in (("because", self.objects), ("because_names", self.names)):
            if texts and reasons:
                row[key] = [texts[each] for each in reasons if each >= 0]
        return row

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"Lists({len(self.users):,} users, {len(self):,} rows)"


@dataclass(frozen=True, eq=False)
class Request:
    """Who gets lists, and from what: a model on a network, or rows that are already there."""

    histories: Histories
    length: int
    reasons: int
    seed: int
    source: tuple[Model, Network] | RowSource


class ListMaker:
    def __init__(self, request: Request, resources: Resources) -> None:
        self._request, self._resources = request, resources.share(2)
        if isinstance(request.source, tuple):
            model, network = request.source
            self.ranker = model.ranker(network, request.histories, request.seed, resources)
        else:
            self.ranker = RowRanker(request.source, request.histories, resources)
        self.length = min(request.length, self.ranker.width)
        self.bytes_per_user = self.length * (40 + 12 * request.reasons)

    def lists(self, first: int, stop: int) -> Arrays:
        histories, count = self._request.histories.between(first, stop), self._request.reasons
        positions, scores = self.ranker.best(histories, self.length)
        reasons = self.ranker.reasons(histories, positions, count) if count else np.empty((*scores.shape, 0), np.int32)
        return {"positions": positions, "scores": scores, "reasons": reasons}
