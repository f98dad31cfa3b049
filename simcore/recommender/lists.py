"""Lists of recommendations.

The task that makes users' lists, and the loop that runs it.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, overload

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Arrays, Positions, indptr_from_lengths
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.data.table import Row, Table, arrow_to_pandas, format_html
from simcore.engine.backends import wall_seconds
from simcore.log import log, progress
from simcore.options.records import Resources
from simcore.recommender.histories import Histories
from simcore.recommender.model import Model
from simcore.recommender.row_sources import RowSource
from simcore.recommender.scorer import TERMS_PER_SECOND, split_users
from simcore.recommender.serving import round_to_ten_digits, sort_by_popularity, take_most_popular
from simcore.recommender.sum_scorers import RowScorer
from simcore.runtime.runner import Runner
from simcore.runtime.tasks import Task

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
        row["score"] = round_to_ten_digits([self.scores[user, place]])[0]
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
        starts, given = indptr_from_lengths((reasons >= 0).sum(axis=1)), reasons[reasons >= 0]
        for key, labels in (("because", objects), ("because_names", names)):
            if labels is not None and reasons.shape[1]:
                columns[key] = pa.LargeListArray.from_arrays(starts, labels.take(given))
        return pa.table(columns)

    def to_pandas(self) -> "pd.DataFrame":
        """The rows as a `pandas.DataFrame`."""
        return arrow_to_pandas(self.to_arrow())

    def _repr_html_(self) -> str:
        return format_html(self)

    def __repr__(self) -> str:
        return f"Recommendations({len(self.users):,} users, {len(self):,} rows)"


def _shortened(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """As the rows have them, but for millions at once."""
    digits = 9 - np.floor(np.log10(scores, out=np.zeros_like(scores), where=scores > 0))
    up, down = 10 ** digits.clip(0, 300), 10 ** (-digits).clip(0)
    shortened: NDArray[np.float64] = np.rint(scores * up / down) * down / up
    return shortened


def concatenate_lists(stream: Iterable[Recommendations]) -> Recommendations:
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


# What a list costs however short the history is.
_TERMS_PER_LIST = 5000


@dataclass(frozen=True, eq=False)
class ListJob:
    """Who gets lists, and from what: a model on a network, or rows that are already there."""

    histories: Histories
    length: int
    reasons: int
    seed: int
    source: tuple[Model, Network] | RowSource
    fill_from: Positions | None = None
    """The objects' degrees, if short lists are to be filled."""


class ListWorker:
    def __init__(self, request: ListJob, resources: Resources) -> None:
        self.request = request
        if isinstance(request.source, tuple):
            model, network = request.source
            self.ranker = model.make_scorer(network, request.histories, request.seed, resources)
        else:
            self.ranker = RowScorer(request.source, request.histories, resources)
        self.length = min(request.length, self.ranker.width)

    def lists(self, first: int, stop: int) -> Arrays:
        histories, count = self.request.histories.between(first, stop), self.request.reasons
        positions, scores = self.ranker.top_n(histories, self.length)
        reasons = self.ranker.explain(histories, positions, count) if count else np.empty((*scores.shape, 0), np.int32)
        if self.request.fill_from is not None:
            self._fill(positions, histories)
        return {"positions": positions, "scores": scores, "reasons": reasons}

    @cached_property
    def _popular(self) -> Positions:
        factors = self.request.histories.factors
        return sort_by_popularity(np.asarray(self.request.fill_from) * (1 if factors is None else factors))

    def _fill(self, positions: NDArray[np.int32], histories: Histories) -> None:
        seen, lengths = histories.excluded, (positions >= 0).sum(axis=1)
        for user in np.flatnonzero(lengths < self.length).tolist():
            listed, length = positions[user], lengths[user]
            barred = {*listed[:length].tolist(), *seen.indices[seen.indptr[user] : seen.indptr[user + 1]].tolist()}
            added = take_most_popular(self._popular, self.length - length, barred, None)
            listed[length : length + len(added)] = added


def generate_lists(
    runner: Runner[ListWorker], users: Ids, network: Network, resources: Resources
) -> Generator[Recommendations, None, None]:
    maker, request = runner.worker, runner.worker.request
    terms, empty = maker.ranker.count_terms(request.histories) + _TERMS_PER_LIST, 0
    bytes_per_user = maker.length * (28 + 12 * request.reasons)
    cuts = list(split_users([(maker.ranker, request.histories)], bytes_per_user, resources, seconds=10))
    seconds = wall_seconds(terms.sum() / TERMS_PER_SECOND, resources)
    with (
        progress("Recommending", terms.sum(), seconds=seconds, cheaper="Use --top-k=100, or fewer --users.") as advance,
        closing(runner.results([Task(ListWorker.lists, *each) for each in cuts])) as results,
    ):
        for (first, stop), arrays in zip(cuts, results, strict=True):
            empty += int(np.count_nonzero(arrays["positions"][:, 0] < 0))
            yield Recommendations(
                users[first:stop],
                network.objects,
                network.names,
                arrays["positions"],
                arrays["scores"],
                arrays["reasons"],
                request.fill_from is not None,
                users.integer_type,
            )
            advance(terms[first:stop].sum())
    log.info("Lists for %s users; %s of them had nothing to recommend.", f"{len(terms):,}", f"{empty:,}")
