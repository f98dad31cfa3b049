"""Users' scores and the top-n filters, in NumPy, one user at a time.

The score of object b for a user is the sum of s(a, b) over the user's objects a. This module also defines the records
that the Numba kernels in `simcore/kernels/users` take, and each function here says what its kernel must compute.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .links import Csr, Values
from .ranking import round_scores
from .sampling import mix

has_tiles = False
"""Only the kernels score from dense tiles."""
TIE_SHIFT = 33
"""A hash that breaks ties is shifted by this many bits, so that it fits an int32."""


class ColumnBlock(NamedTuple):
    """Consecutive columns of the similarity matrix, for the objects that some users have.

    It has one of three forms: sparse `rows`, two steps through the network's users, or dense `tiles`.
    """

    first: int
    """The first column."""
    width: int
    """The number of columns."""
    row_of: Values
    """For each object, its row in `rows` or in `tiles`."""
    rows: Csr
    """The similarities, with columns counted from `first`. For two-step scoring: each object's users."""
    user_objects: Csr = Csr(np.zeros(1, np.int64), np.empty(0, np.int32))
    """For two-step scoring: each user's objects. A user's total is added to all of them."""
    user_count: int = 0
    """For two-step scoring: the number of users. Otherwise 0."""
    tiles: Values = np.empty(0)
    """For the kernels only: the similarities as a dense array of shape (tile, row, column within the tile)."""
    tiled_columns: Values = np.empty(0, np.int32)
    """The columns that the tiles hold, ascending, unless they hold all."""
    tiled_count: int = 0
    """The length of `tiled_columns`."""


class ScoreTerms(NamedTuple):
    """All that a score is made of: factor(b) (bonus(u, b) + Σ weight(u, a) s(a, b)), over u's objects a but b."""

    history: Csr
    """Each user's objects, with their weights."""
    excluded: Csr
    """The objects that are not in each user's ranking. They score 0."""
    block: ColumnBlock
    factors: Values
    """A factor for each object."""
    bonuses: Csr
    """What each user's sum for some objects starts from. Mostly there is none."""


class RankState(NamedTuple):
    """What is known so far of some users' rankings. Each block of columns adds to it."""

    length: int
    """The length of a list."""
    listed: Values
    """users x length: the best objects so far, best first, padded with -1."""
    scores: Values
    """Their scores."""
    targets: Csr
    """For each user, the objects whose rank is wanted. A block fills in the scores of those that it holds."""
    counts_ranks: bool
    """Whether to add to `twice_midranks`. That needs the scores of all targets, also those outside the block."""
    twice_midranks: Values
    """For each target: 2 for each object in the ranking with a higher score, and 1 for each with the same."""
    finds_largest: bool
    largest: Values
    """If `finds_largest`, the largest size of any score of each user so far."""


class ReasonState(NamedTuple):
    """For each listed object, the largest positive terms of its score so far, and the objects that gave them."""

    length: int
    """The length of a list."""
    listed: Values
    """users x length: the listed objects."""
    reason_count: int
    sources: Values
    """users x length x reason_count: the user's objects that gave the terms, padded with -1."""
    terms: Values
    """The terms, largest first."""


class TopNThresholds(NamedTuple):
    """Where a top-n filter cuts each column, for several ascending n. A level is the position of an n among them."""

    level_count: int
    priorities: Values
    """objects x level_count: the priority of the last source that is kept."""
    ties: Values
    """The tie-breaker of that source."""
    hashes_ties: bool
    """Whether a tie-breaker is a hash of the pair. Otherwise it is the source itself."""
    key: Values
    """One element: the key of that hash."""


def rank_users(terms: ScoreTerms, state: RankState) -> None:
    """Score each user on one block of columns, and add what that shows to the lists and the targets' ranks."""
    first, width = terms.block.first, terms.block.width
    for user, (listed, best_scores) in enumerate(zip(state.listed, state.scores, strict=True)):
        sums = _sum_rows(terms.history, user, terms.block)
        objects, bonuses = _get_row(terms.bonuses, user)
        inside = (objects >= first) & (objects < first + width)
        sums[objects[inside] - first] += bonuses[inside]
        scores = round_scores(sums * terms.factors[first : first + width])
        excluded = _get_row(terms.excluded, user)[0] - first
        excluded = excluded[(excluded >= 0) & (excluded < width)]
        scores[excluded] = 0
        if state.finds_largest:
            state.largest[user] = max(state.largest[user], np.abs(scores).max())

        positive = np.flatnonzero(scores > 0)
        candidates = np.append(listed, positive + first)
        candidate_scores = np.append(best_scores, scores[positive])
        order = np.lexsort((candidates, -candidate_scores))[: state.length]
        listed[: state.length] = candidates[order]
        best_scores[: state.length] = candidate_scores[order]

        targets, target_scores = _get_row(state.targets, user)
        inside = (targets >= first) & (targets < first + width)
        target_scores[inside] = scores[targets[inside] - first]
        if state.counts_ranks and len(targets):
            negated = np.sort(-np.delete(scores, excluded))
            counts = negated.searchsorted(-target_scores) + negated.searchsorted(-target_scores, "right")
            state.twice_midranks[state.targets.indptr[user] : state.targets.indptr[user + 1]] += counts


def explain_by_rows(history: Csr, block: ColumnBlock, state: ReasonState) -> None:
    """Find the reasons for the listed objects that lie in a sparse block, from the rows of each user's objects."""
    for user, listed in enumerate(state.listed):
        rows = _weighted_rows(history, user, block)
        terms = np.array([_look_up(columns, values, listed - block.first) for _, columns, values in rows])
        for rank in np.flatnonzero(terms.any(axis=0)).tolist():
            _keep_largest(state, user, rank, _get_row(history, user)[0], terms[:, rank])


def explain_by_columns(history: Csr, columns: ColumnBlock, targets: Values, listings: Csr, state: ReasonState) -> None:
    """Find the reasons for these target objects, from their columns.

    The rows of `columns` are the targets' columns of the matrix. A target's row of `listings` says where in the
    flattened `state.listed` it stands. A two-step term is itself a sum, so it is rounded as scores are.
    """
    for target in targets.tolist():
        column = _sum_rows(Csr(np.array([0, 1]), np.array([target]), np.ones(1)), 0, columns)
        for listing in _get_row(listings, target)[0].tolist():
            user, rank = divmod(listing, state.length)
            sources, weights = _get_row(history, user)
            terms = weights * column[sources]
            _keep_largest(state, user, rank, sources, round_scores(terms) if columns.user_count else terms)


def join_rows(left: Csr, right: Csr, outer: bool) -> tuple[Csr, Values]:
    """Join two matrices on their entries: those that both have or, if `outer`, that either has.

    Return the joined entries with the left values, and the right values. A missing value is 0.
    """
    rows = np.arange(len(left.indptr))
    left_keys, right_keys = (np.repeat(rows[:-1], np.diff(side.indptr)) << 32 | side.indices for side in (left, right))
    keys = np.union1d(left_keys, right_keys) if outer else np.intersect1d(left_keys, right_keys, assume_unique=True)
    joined = Csr(np.searchsorted(keys, rows << 32), keys.astype(np.int32), _look_up(left_keys, left.data, keys))
    return joined, _look_up(right_keys, right.data, keys)


def find_nth_smallest(rows: Csr, counts: Values) -> tuple[Values, Values]:
    """Return the n-th smallest value of each row and its column, for each n in that row of `counts`.

    Equal values are ordered by column. The value is -inf where n is 0, and inf past the row's end.
    """
    lengths = np.diff(rows.indptr)
    order = np.lexsort((rows.indices, rows.data, np.repeat(np.arange(len(lengths)), lengths)))
    inside = (counts > 0) & (counts <= lengths[:, None])
    entries = order[(rows.indptr[:-1, None] + counts - 1)[inside]]
    values = np.where(counts > 0, np.inf, -np.inf)
    values[inside] = rows.data[entries]
    columns = np.zeros(counts.shape, np.int32)
    columns[inside] = rows.indices[entries]
    return values, columns


def hash_pairs(key: Values, objects: Values, block: Csr, by_target: bool, as_ties: bool) -> Values:
    """Return a hash of each entry's source and target, as a priority or as a tie-breaker.

    The block's rows are those of `objects`, which are the targets if `by_target`, and else the sources.
    """
    sources = np.repeat(objects, np.diff(block.indptr)).astype(np.uint64)
    targets = block.indices.astype(np.uint64)
    if by_target:
        sources, targets = targets, sources
    hashes = mix(mix(key ^ sources) + targets)
    return (hashes >> np.uint64(TIE_SHIFT)).astype(np.int32) if as_ties else hashes.astype(np.float64)


def split_by_level(sources: Values, block: Csr, priorities: Values, thresholds: TopNThresholds, levels: int) -> Csr:
    """Split each row into `levels` rows: the entries that the first n keeps, those that the second adds, and so on.

    Zeros are dropped, and so are the entries that none of these levels keeps.
    """
    rows = np.repeat(np.arange(len(sources)), np.diff(block.indptr))
    ties = hash_pairs(thresholds.key, sources, block, False, True) if thresholds.hashes_ties else sources[rows]
    last_priorities = thresholds.priorities[block.indices].T
    last_ties = thresholds.ties[block.indices].T
    is_cut = (priorities > last_priorities) | ((priorities == last_priorities) & (ties > last_ties))
    first_level = is_cut.sum(axis=0)
    kept = np.flatnonzero((first_level < levels) & (block.data != 0))
    new_rows = rows[kept] * levels + first_level[kept]
    order = np.argsort(new_rows, kind="stable")
    indptr = np.searchsorted(new_rows[order], np.arange(len(sources) * levels + 1))
    return Csr(indptr, block.indices[kept[order]], block.data[kept[order]])


def _get_row(matrix: Csr, row: int) -> tuple[Values, Values]:
    entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[entries], matrix.data[entries]


def _weighted_rows(history: Csr, user: int, block: ColumnBlock) -> Iterator[tuple[int, Values, Values]]:
    """Yield each of the user's objects, with the columns and the weighted values of its row."""
    for source, weight in zip(*_get_row(history, user), strict=True):
        columns, values = _get_row(block.rows, block.row_of[source])
        yield source, columns, weight * values


def _sum_rows(history: Csr, user: int, block: ColumnBlock) -> Values:
    """Return the user's sum for each column of the block."""
    sums = np.zeros(block.user_count or block.width)
    for _, columns, values in _weighted_rows(history, user, block):
        sums[columns] += values
    if not block.user_count:
        return sums
    object_sums = np.zeros(block.width)
    for other_user in np.flatnonzero(sums).tolist():
        object_sums[_get_row(block.user_objects, other_user)[0]] += sums[other_user]
    for source, users, values in _weighted_rows(history, user, block):
        object_sums[source] = (sums[users] - values).sum()  # an object gives itself nothing
    return object_sums


def _look_up(keys: Values, values: Values, wanted: Values) -> Values:
    """Return the value of each wanted key, or 0. The keys ascend."""
    return np.append(values, 0)[np.searchsorted(keys, wanted)] * np.isin(wanted, keys)


def _keep_largest(state: ReasonState, user: int, rank: int, new_sources: Values, new_terms: Values) -> None:
    sources = np.append(state.sources[user, rank], new_sources)
    terms = np.append(state.terms[user, rank], new_terms)
    order = np.argsort(-terms, kind="stable")[: state.reason_count]
    state.sources[user, rank] = sources[order]
    state.terms[user, rank] = terms[order]
