"""Lists of recommendations."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, overload

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import starts_of
from simcore.data.ids import Ids
from simcore.data.table import Row, Table, frame_of, html_of
from simcore.serving.terms import to_ten_digits

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


@dataclass(frozen=True, eq=False, repr=False)
class Recommendations(Sequence[Row]):
    """A sequence of rows (user, rank, object, name, score, filled, because), held as a few arrays."""

    users: Sequence[str]
    objects: Ids
    names: Ids | None
    positions: NDArray[np.int32]
    """users x length: positions in `objects`, best first, and -1 where a list is short."""
    scores: NDArray[np.float64]
    reasons: NDArray[np.int32]
    """users x length x reasons: the user's objects that gave most, likewise."""
    with_fill: bool = False
    """Whether short lists were filled from popularity. Those rows have the score 0."""
    user_type: str | None = None
    """The Arrow type of the users' ids, if they were integers."""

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
    def __getitem__(self, index: slice) -> Table: ...
    def __getitem__(self, index: int | slice) -> Row | Table:
        if isinstance(index, slice):
            ids = {"user": self.user_type, "object": self.objects, "because": self.objects}
            return Table((self[each] for each in range(len(self))[index]), ids)
        user, place = (int(each[index]) for each in self.entries)
        position, reasons = int(self.positions[user, place]), self.reasons[user, place].tolist()
        row = {"user": self.users[user], "rank": place + 1, "object": self.objects[position]}
        row |= {"name": self.names[position]} if self.names else {}
        row["score"] = to_ten_digits([self.scores[user, place]])[0]
        row |= {"filled": not row["score"]} if self.with_fill else {}
        for key, texts in (("because", self.objects), ("because_names", self.names)):
            if texts and reasons:
                row[key] = [texts[each] for each in reasons if each >= 0]
        return row

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def to_arrow(self) -> "pa.Table":
        """The rows as a `pyarrow.Table`. Ids that came from a column of integers are integers again."""
        import pyarrow as pa

        entries, objects = self.entries, self.objects.to_arrow()
        users = pa.array(list(self.users), pa.large_string()).cast(self.user_type or pa.large_string())
        names = pa.array(list(self.names), pa.large_string()) if self.names else None
        positions, scores, reasons = self.positions[entries], self.scores[entries], self.reasons[entries]
        columns = {"user": users.take(entries[0]), "rank": entries[1] + 1, "object": objects.take(positions)}
        columns |= {} if names is None else {"name": names.take(positions)}
        columns |= {"score": _shortened(scores)} | ({"filled": scores == 0} if self.with_fill else {})
        starts, given = starts_of((reasons >= 0).sum(axis=1)), reasons[reasons >= 0]
        for key, labels in (("because", objects), ("because_names", names)):
            if labels is not None and reasons.shape[1]:
                columns[key] = pa.LargeListArray.from_arrays(starts, labels.take(given))
        return pa.table(columns)

    def to_pandas(self) -> "pd.DataFrame":
        """The rows as a `pandas.DataFrame`."""
        return frame_of(self.to_arrow())

    def _repr_html_(self) -> str:
        return html_of(self)

    def __repr__(self) -> str:
        return f"Recommendations({len(self.users):,} users, {len(self):,} rows)"


def _shortened(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """As the rows have them, but for millions at once."""
    digits = 9 - np.floor(np.log10(scores, out=np.zeros_like(scores), where=scores > 0))
    up, down = 10 ** digits.clip(0, 300), 10 ** (-digits).clip(0)
    shortened: NDArray[np.float64] = np.rint(scores * up / down) * down / up
    return shortened


def joined(stream: Iterable[Recommendations]) -> Recommendations:
    blocks = list(stream)
    if len(blocks) == 1:
        return blocks[0]
    return replace(
        blocks[0],
        users=[user for block in blocks for user in block.users],
        positions=np.concatenate([block.positions for block in blocks]),
        scores=np.concatenate([block.scores for block in blocks]),
        reasons=np.concatenate([block.reasons for block in blocks]),
    )
