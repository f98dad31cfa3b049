"""Makes the lists of `recommend`, a block of users at a time.

`ListWorker` makes one block, here or on a cluster's worker, and `generate_lists` runs it over all users. Each block is
a `Recommendations`, which a caller may print, write to a file, or join with the others.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, overload

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Arrays, indptr_from_lengths
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.data.table import Row, Table, arrow_to_pandas, format_html
from simcore.engine.backends import wall_seconds
from simcore.log import log, progress
from simcore.options.records import Resources
from simcore.recommender.histories import Histories
from simcore.recommender.scorer import TERMS_PER_SECOND, Scorer, split_users
from simcore.recommender.serving import round_to_ten_digits
from simcore.runtime.runner import Runner
from simcore.runtime.tasks import Task

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

# What a list costs however short the history is.
_TERMS_PER_LIST = 5000
_BYTES_PER_ROW, _BYTES_PER_REASON = 28, 12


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
    """users x length x reasons: the positions of the user's objects that gave most, padded with -1."""
    with_fill: bool = False
    """Whether short lists were filled from popularity. Those rows have the score 0."""
    user_type: str | None = None
    """The Arrow type of the users' ids, if they were integers."""

    @cached_property
    def entries(self) -> tuple[NDArray[np.intp], ...]:
        """For each row, its user and its position in that user's list."""
        return np.nonzero(self.positions >= 0)

    @property
    def empty_users(self) -> list[str]:
        """The users with nothing to recommend."""
        return [self.users[user] for user in np.flatnonzero(self.positions[:, 0] < 0).tolist()]

    @cached_property
    def _row_scores(self) -> NDArray[np.float64]:
        return round_to_ten_digits(self.scores[self.entries])

    def __len__(self) -> int:
        return len(self.entries[0])

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Table: ...
    def __getitem__(self, index: int | slice) -> Row | Table:
        if isinstance(index, slice):
            id_types = {"user": self.user_type, "object": self.objects, "because": self.objects}
            return Table(map(self.__getitem__, range(len(self))[index]), id_types)
        user, rank = int(self.entries[0][index]), int(self.entries[1][index])
        position = int(self.positions[user, rank])
        row: Row = {"user": self.users[user], "rank": rank + 1, "object": self.objects[position]}
        if self.names:
            row["name"] = self.names[position]
        row["score"] = float(self._row_scores[index])
        if self.with_fill:
            row["filled"] = not row["score"]
        if self.reasons.shape[2]:
            reasons = [reason for reason in self.reasons[user, rank].tolist() if reason >= 0]
            row["because"] = [self.objects[reason] for reason in reasons]
            if self.names:
                row["because_names"] = [self.names[reason] for reason in reasons]
        return row

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def to_arrow(self) -> "pa.Table":
        """Return the rows as a `pyarrow.Table`. Ids that came from a column of integers are integers again."""
        import pyarrow as pa

        row_users, ranks = self.entries
        users = pa.array(list(self.users), pa.large_string()).cast(self.user_type or pa.large_string())
        objects = self.objects.to_arrow()
        names = pa.array(list(self.names), pa.large_string()) if self.names else None
        positions = self.positions[self.entries]
        columns = {"user": users.take(row_users), "rank": ranks + 1, "object": objects.take(positions)}
        if names is not None:
            columns["name"] = names.take(positions)
        columns["score"] = self._row_scores
        if self.with_fill:
            columns["filled"] = self._row_scores == 0
        if self.reasons.shape[2]:
            reasons = self.reasons[self.entries]
            indptr = indptr_from_lengths((reasons >= 0).sum(axis=1))
            columns["because"] = pa.LargeListArray.from_arrays(indptr, objects.take(reasons[reasons >= 0]))
            if names is not None:
                columns["because_names"] = pa.LargeListArray.from_arrays(indptr, names.take(reasons[reasons >= 0]))
        return pa.table(columns)

    def to_pandas(self) -> "pd.DataFrame":
        """Return the rows as a `pandas.DataFrame`."""
        return arrow_to_pandas(self.to_arrow())

    def _repr_html_(self) -> str:
        return format_html(self)

    def __repr__(self) -> str:
        return f"Recommendations({len(self.users):,} users, {len(self):,} rows)"


def concatenate_lists(stream: Iterable[Recommendations]) -> Recommendations:
    """Return the lists of all blocks as one."""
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


@dataclass(frozen=True, eq=False)
class ListJob:
    """Who gets lists, and from which similarities."""

    histories: Histories
    length: int
    reason_count: int
    make_scorer: Callable[..., Scorer]
    """Fits a model, or wraps stored rows. Each machine that works on the job calls it with `users` and `resources`."""


class ListWorker:
    """Makes the lists of a job, for any range of its users."""

    def __init__(self, job: ListJob, resources: Resources) -> None:
        self.job = job
        self.scorer = job.make_scorer(users=job.histories, resources=resources)
        self.length = min(job.length, self.scorer.width)

    def make_lists(self, first: int, stop: int) -> Arrays:
        """Return the arrays of `Recommendations` for the users from `first` up to `stop`."""
        histories = self.job.histories.slice_users(first, stop)
        positions, scores = self.scorer.top_n(histories, self.length)
        if self.job.reason_count:
            reasons = self.scorer.explain(histories, positions, self.job.reason_count)
        else:
            reasons = np.empty((*scores.shape, 0), np.int32)
        histories.fill_short_lists(positions)
        return {"positions": positions, "scores": scores, "reasons": reasons}


def generate_lists(
    runner: Runner[ListWorker], users: Ids, network: Network, resources: Resources
) -> Generator[Recommendations, None, None]:
    """Yield the lists of the runner's job, block by block. `users` are the ids of its histories."""
    worker = runner.worker
    job = worker.job
    terms = worker.scorer.count_terms(job.histories) + _TERMS_PER_LIST
    bytes_per_user = worker.length * (_BYTES_PER_ROW + _BYTES_PER_REASON * job.reason_count)
    ranges = list(split_users([(worker.scorer, job.histories)], bytes_per_user, resources, seconds=10))
    seconds = wall_seconds(terms.sum() / TERMS_PER_SECOND, resources)
    empty_count = 0
    with (
        progress("Recommending", terms.sum(), seconds=seconds, cheaper="Use --top-k=100, or fewer --users.") as advance,
        closing(runner.results([Task(ListWorker.make_lists, first, stop) for first, stop in ranges])) as results,
    ):
        for (first, stop), arrays in zip(ranges, results, strict=True):
            empty_count += int(np.count_nonzero(arrays["positions"][:, 0] < 0))
            yield Recommendations(
                users[first:stop],
                network.objects,
                network.names,
                with_fill=job.histories.fill_counts is not None,
                user_type=users.integer_type,
                **arrays,
            )
            advance(terms[first:stop].sum())
    log.info(f"Users: {len(terms):,}. With nothing to recommend: {empty_count:,}.")
