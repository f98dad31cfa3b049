"""The task that makes users' lists, and the loop that runs it."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Arrays, Positions
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.engines.time_estimates import wall_seconds
from simcore.log import log, progress
from simcore.options.records import Resources
from simcore.ranking.model import Model
from simcore.ranking.rankers import TERMS_PER_SECOND, Histories, blocks_for
from simcore.ranking.recommendations import Recommendations
from simcore.ranking.row_sources import RowSource
from simcore.ranking.sum_rankers import RowRanker
from simcore.runtime.runner import Runner
from simcore.runtime.tasks import Task
from simcore.serving.fill import by_popularity, most_popular

# What a list costs however short the history is.
_TERMS_PER_LIST = 5000


@dataclass(frozen=True, eq=False)
class Request:
    """Who gets lists, and from what: a model on a network, or rows that are already there."""

    histories: Histories
    length: int
    reasons: int
    seed: int
    source: tuple[Model, Network] | RowSource
    fill_from: Positions | None = None
    """The objects' degrees, if short lists are to be filled."""


class ListMaker:
    def __init__(self, request: Request, resources: Resources) -> None:
        self.request = request
        if isinstance(request.source, tuple):
            model, network = request.source
            self.ranker = model.ranker(network, request.histories, request.seed, resources)
        else:
            self.ranker = RowRanker(request.source, request.histories, resources)
        self.length = min(request.length, self.ranker.width)

    def lists(self, first: int, stop: int) -> Arrays:
        histories, count = self.request.histories.between(first, stop), self.request.reasons
        positions, scores = self.ranker.best(histories, self.length)
        reasons = self.ranker.reasons(histories, positions, count) if count else np.empty((*scores.shape, 0), np.int32)
        if self.request.fill_from is not None:
            self._fill(positions, histories)
        return {"positions": positions, "scores": scores, "reasons": reasons}

    @cached_property
    def _popular(self) -> Positions:
        factors = self.request.histories.factors
        return by_popularity(np.asarray(self.request.fill_from) * (1 if factors is None else factors))

    def _fill(self, positions: NDArray[np.int32], histories: Histories) -> None:
        seen, lengths = histories.seen, (positions >= 0).sum(axis=1)
        for user in np.flatnonzero(lengths < self.length).tolist():
            listed, length = positions[user], lengths[user]
            barred = {*listed[:length].tolist(), *seen.columns[seen.starts[user] : seen.starts[user + 1]].tolist()}
            added = most_popular(self._popular, self.length - length, barred, None)
            listed[length : length + len(added)] = added


def list_blocks(
    runner: Runner[ListMaker], users: Ids, network: Network, resources: Resources
) -> Generator[Recommendations, None, None]:
    maker, request = runner.worker, runner.worker.request
    terms, empty = maker.ranker.terms(request.histories) + _TERMS_PER_LIST, 0
    bytes_per_user = maker.length * (28 + 12 * request.reasons)
    cuts = list(blocks_for([(maker.ranker, request.histories)], bytes_per_user, resources, seconds=10))
    seconds = wall_seconds(terms.sum() / TERMS_PER_SECOND, resources)
    with (
        progress("Recommending", terms.sum(), seconds=seconds, cheaper="Use --top-k=100, or fewer --users.") as advance,
        closing(runner.results([Task(ListMaker.lists, *each) for each in cuts])) as results,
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
