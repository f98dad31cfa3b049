"""The scorers that add up w(u, b) = Σ s(a, b) over u's objects a.

`SumScorer` does so from one block of similarities that is already held. `RowScorer` makes its blocks from a source of
rows. `TwoStepScorer` needs no similarities at all: like a random walk, it goes from a user's objects to their users,
and on to those users' objects.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import MeasureSpec
from simcore.data.csr import Csr, empty_pattern, entry_rows, filter_entries, pair_keys, pattern_from_keys, sum_by_row
from simcore.data.network import Network
from simcore.engine.backends import make_user_scoring
from simcore.options.records import Resources
from simcore.recommender.column_blocks import ColumnBlocks, estimate_dense_cost
from simcore.recommender.histories import Histories
from simcore.recommender.row_sources import RowSource, Strips
from simcore.recommender.scorer import Scorer, TopN
from simcore_fallback.user_scoring import ColumnBlock, RankState, ReasonState, ScoreTerms

# Under the default budget, a dense matrix of more objects is computed again for each block of this many users.
_MAX_HELD_OBJECTS, _USERS_PER_BLOCK = 9000, 30_000
_MAX_HELD_ENTRIES = 6e7
# Rows must win clearly, as two steps need no matrix, and so are the quicker way for a few users.
_SPARSE_MARGIN = 1.5
TERMS_PER_ENTRY = 20
"""Computing a similarity, and holding it, costs as much as adding this many terms."""


class SumScorer(Scorer):
    """Adds up the rows of a block that holds every column."""

    def __init__(self, block: ColumnBlock, resources: Resources) -> None:
        self._block = block
        self.width = block.width
        self._scoring = make_user_scoring(max(block.width, block.user_count), resources)

    def rank(self, histories: Histories, length: int, targets: Csr) -> tuple[TopN, NDArray[np.float64]]:
        """Return the lists and the targets' mid-ranks."""
        shape = len(histories), length
        state = RankState(
            length,
            listed=np.full(shape, -1, np.int32),
            scores=np.zeros(shape),
            targets=targets._replace(data=np.zeros(len(targets.indices))),
            counts_ranks=True,
            twice_midranks=np.zeros(len(targets.indices)),
            finds_largest=False,
            largest=np.zeros(len(histories)),
        )
        history, factors = self._get_history(histories), self._get_factors(histories)
        bonuses = empty_pattern(len(histories))

        def score_all_blocks(state: RankState) -> None:
            terms = partial(ScoreTerms, history, histories.excluded, factors=factors, bonuses=bonuses)
            self._for_each_block(lambda block: self._scoring.rank_users(terms(block), state))

        if histories.repeats is not None:
            score_all_blocks(state._replace(length=0, counts_ranks=False, finds_largest=True))
            history, bonuses = _blend(history, state.largest, histories.repeats, histories.repeat_weight, factors)
        if self.recomputes:  # a target can be compared with the other blocks' objects only once its score is known
            score_all_blocks(state._replace(counts_ranks=False))
            if len(targets.indices):
                score_all_blocks(state._replace(length=0))
        else:
            score_all_blocks(state)
        return TopN(state.listed, state.scores), (state.twice_midranks + 1) / 2

    def explain(self, histories: Histories, listed: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        """Return the reasons for each listed object."""
        shape = (*listed.shape, count)
        state = ReasonState(listed.shape[1], listed, count, np.full(shape, -1, np.int32), np.zeros(shape))
        self._find_reasons(self._get_history(histories), state)
        return state.sources

    def count_terms(self, histories: Histories) -> NDArray[Any]:
        """Return the total length of the rows of each user's objects."""
        row_lengths = np.diff(self._block.rows.indptr)[self._block.row_of]
        return sum_by_row(histories.history.indptr, row_lengths[histories.history.indices])

    def _for_each_block(self, work: Callable[[ColumnBlock], None]) -> None:
        work(self._block)

    def _get_history(self, histories: Histories) -> Csr:
        """Return the users' objects, with the weight of each one's row."""
        return histories.history._replace(data=histories.weights)

    def _get_factors(self, histories: Histories) -> NDArray[np.float64]:
        """Return the factor of each column."""
        return np.ones(self.width) if histories.factors is None else histories.factors

    def _find_reasons(self, history: Csr, state: ReasonState) -> None:
        self._for_each_block(lambda block: self._scoring.explain_by_rows(history, block, state))

    def _invert_lists(self, state: ReasonState) -> Csr:
        """Return, for each object, its positions in the flattened lists."""
        keys = np.sort(pair_keys(state.listed.ravel(), np.arange(state.listed.size)))
        return pattern_from_keys(keys, np.arange(self.width))


class RowScorer(SumScorer):
    """Adds up the rows of a source, for any of the given users."""

    def __init__(self, source: RowSource, users: Histories, resources: Resources) -> None:
        self._blocks = ColumnBlocks(source, users, resources)
        self._scoring = self._blocks.scoring
        self.width = self._blocks.width
        self.recomputes = len(self._blocks) > 1

    def count_terms(self, histories: Histories) -> NDArray[Any]:
        """Estimate the work from the mean length of a row."""
        lengths = np.diff(histories.history.indptr)
        if self._blocks.is_dense:
            return np.asarray(estimate_dense_cost(lengths, 0, 1, self.width))
        return lengths * self._blocks.mean_row_length

    def _for_each_block(self, work: Callable[[ColumnBlock], None]) -> None:
        self._blocks.for_each(work)

    def _find_reasons(self, history: Csr, state: ReasonState) -> None:
        blocks = self._blocks
        computes_columns = self.recomputes if blocks.is_dense else blocks.has_long_busy_rows
        uncut = blocks.uncut if computes_columns else None
        if not (uncut or blocks.is_dense):
            super()._find_reasons(history, state)
            return
        listings = self._invert_lists(state)
        listed_objects = np.flatnonzero(np.diff(listings.indptr))

        def explain_from(column_strips: Strips) -> None:
            row_of = np.zeros(self.width, np.int32)
            for objects, columns in column_strips:
                row_of[objects] = np.arange(len(objects))
                block = ColumnBlock(0, self.width, row_of, columns)
                self._scoring.explain_by_columns(history, block, objects, listings, state)

        if uncut:
            explain_from(uncut.transposed.strips(listed_objects))
        else:
            blocks.for_each(lambda block: explain_from(blocks.read_columns(block, listed_objects)))


class TwoStepScorer(SumScorer):
    """Scores by a measure of the form s(a, b) = f(a) g(b) Σ h(k_u), where the sum is over the shared users."""

    def __init__(self, network: Network, spec: MeasureSpec, resources: Resources, power: float = 1) -> None:
        """Only `pa` may have a `power`. It is the case of a single user who has everything."""
        width = len(network.objects)
        degrees = network.object_degrees.astype(np.float64)
        objects = np.arange(width, dtype=np.int32)
        if spec.measure.is_dense:
            self._source_factors = self._target_factors = degrees**power
            object_users = Csr(np.arange(width + 1), np.zeros_like(objects), np.ones(width))
            user_objects = Csr(np.array([0, width]), objects)
        else:
            source_power, target_power = spec.measure.powers(*spec.parameters) if spec.measure.powers else (0, 0)
            self._source_factors = np.maximum(degrees, 1) ** -source_power
            self._target_factors = np.maximum(degrees, 1) ** -target_power
            user_degrees = np.maximum(network.user_degrees, 1.0)
            user_weights = np.ones(len(network.users))
            for term in spec.sums:
                user_weights = (np.log(np.maximum(user_degrees, 2)) if term.of_log else user_degrees) ** -term.power
            object_users = network.by_object()
            object_users = object_users._replace(data=user_weights[object_users.indices])
            user_objects = Csr(network.user_starts, network.link_objects)
        user_count = len(user_objects.indptr) - 1
        super().__init__(ColumnBlock(0, width, objects, object_users, user_objects, user_count), resources)
        self._terms_of_object = sum_by_row(object_users.indptr, np.diff(user_objects.indptr)[object_users.indices])

    def count_terms(self, histories: Histories) -> NDArray[Any]:
        """Estimate the work by the links of the users who are reached, each of whom is passed once at most."""
        terms = sum_by_row(histories.history.indptr, self._terms_of_object[histories.history.indices])
        return np.minimum(terms, len(self._block.user_objects.indices))

    def _get_history(self, histories: Histories) -> Csr:
        return histories.history._replace(data=histories.weights * self._source_factors[histories.history.indices])

    def _get_factors(self, histories: Histories) -> NDArray[np.float64]:
        return super()._get_factors(histories) * self._target_factors

    def _find_reasons(self, history: Csr, state: ReasonState) -> None:
        # The block's rows serve as columns, as Σ h(k_u) is symmetric and g(b) is the same in all the terms of b.
        listings = self._invert_lists(state)
        self._scoring.explain_by_columns(
            history, self._block, np.flatnonzero(np.diff(listings.indptr)), listings, state
        )


def _blend(
    history: Csr, largest: NDArray[np.float64], repeats: Csr, share: float, factors: NDArray[np.float64]
) -> tuple[Csr, Csr]:
    """Return the weights and the bonuses that make each user's score (1 - R) w / max |w| + R own / max own.

    `largest` is max |w|, `repeats` has own, and `share` is R. The kernel multiplies both by `factors` afterwards.
    """
    scales = np.divide(1 - share, largest, out=np.zeros_like(largest), where=largest > 0)
    repeats = filter_entries(repeats, (factors[repeats.indices] > 0) & (repeats.data > 0))
    users = entry_rows(repeats)
    most = np.zeros_like(largest)
    np.maximum.at(most, users, repeats.data)
    bonuses = share * (repeats.data / most[users]) / factors[repeats.indices]
    return history._replace(data=history.data * scales[entry_rows(history)]), repeats._replace(data=bonuses)


class ScoringCosts(NamedTuple):
    """The work of scoring all users with uncut similarities, counted in terms added, for each way to do it."""

    two_steps: float
    dense_rows: float
    sparse_rows: float
    """Infinite if the rows are too many to hold."""


def estimate_row_lengths(network: Network) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each row's updates, and its length if they fell on the columns at random."""
    width = len(network.objects)
    updates = np.bincount(network.link_objects, np.repeat(network.user_degrees, network.user_degrees), width)
    return updates.astype(np.float64), -width * np.expm1(-updates / width)


def estimate_scoring_costs(network: Network) -> ScoringCosts:
    """Estimate the work of each way to score the users."""
    width = len(network.objects)
    updates, lengths = estimate_row_lengths(network)
    terms_of_user = np.bincount(network.link_users(), updates[network.link_objects])
    two_step_cost = np.minimum(terms_of_user, network.link_count).sum()
    dense_cost = estimate_dense_cost(network.link_count, width, len(network.users), width)
    if width > _MAX_HELD_OBJECTS:
        dense_cost += (updates.sum() + 8.0 * width**2) * (1 + len(network.users) / _USERS_PER_BLOCK)
    sparse_cost = np.inf
    if lengths.sum() <= _MAX_HELD_ENTRIES:
        sparse_cost = _SPARSE_MARGIN * (lengths * (network.object_degrees + TERMS_PER_ENTRY)).sum()
    return ScoringCosts(float(two_step_cost), float(dense_cost), float(sparse_cost))


def two_step_is_cheaper(network: Network) -> bool:
    """Return whether to score in two steps. Only the network decides, so that no user or budget changes a bit."""
    costs = estimate_scoring_costs(network)
    return costs.two_steps == min(costs)
