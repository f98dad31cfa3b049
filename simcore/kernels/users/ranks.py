"""Reads results off users' scores: the lists, the mid-ranks of given objects, and the reasons for each listed object.

A reason is one of the user's objects, and the best reasons are those that gave the largest terms of the score.
"""

import math

import numpy as np

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.launcher import WorkQueue, claim_rows
from simcore.kernels.jit.pointers import Pointer, as_integers, at, part
from simcore.kernels.rows.top_k import lower_bound_of_kth, positions_reaching
from simcore.kernels.users.user_scores import (
    UserScores,
    UserWorkspace,
    clear_scores,
    get_worker_rows,
    pad_with_zeros,
    round_score,
    score_user,
    sort_descending,
)
from simcore_fallback.links import Csr
from simcore_fallback.user_scoring import ColumnBlock, RankState, ReasonState, ScoreTerms


def rank_users(worker: int, queue: WorkQueue, workspace: UserWorkspace, terms: ScoreTerms, state: RankState) -> None:
    """Kernel: score the queue's users on one block of columns, and add to their lists and their targets' ranks."""
    work = get_worker_rows(workspace, worker)
    block, targets, length = terms.block, state.targets, state.length
    for queue_position in claim_rows(queue):
        user = queue.rows[queue_position]
        scores = score_user(work, terms, user, queue_position)
        for i in range(scores.size if state.finds_largest else 0):
            state.largest[user] = max(state.largest[user], abs(scores.values[i]))
        if length:
            listed = part(state.listed, user * length, length)
            _merge_into_list(work, scores, block.first, length, listed, part(state.scores, user * length, length))
        first = targets.indptr[user]
        count = targets.indptr[user + 1] - first
        for i in range(count):
            column = targets.indices[first + i] - block.first
            if 0 <= column < block.width:
                targets.data[first + i] = scores.by_column[column]
            work.spare_values[i], work.spare_positions[i] = targets.data[first + i], i
        if state.counts_ranks:
            sort_descending(work.spare_values, work.spare_positions, count)
            _count_twice_midranks(work, scores, count)
            for i in range(count):
                state.twice_midranks[first + work.spare_positions[i]] += work.spare_values[i]
        clear_scores(work, scores)


@device_function
def _merge_into_list(
    work: UserWorkspace, scores: UserScores, first_column: int, length: int, listed: Pointer, best_scores: Pointer
) -> None:
    """Merge a block's best scores into a list. Positive floats are compared as integers, which keeps their order."""
    keys = as_integers(scores.values)
    values, objects = work.spare_values, work.spare_positions
    threshold = lower_bound_of_kth(keys, scores.size, length, as_integers(values))
    threshold = max(threshold, as_integers(best_scores)[length - 1])
    # Only where the columns ascend are the first of several tied scores sure to win.
    count = positions_reaching(keys, scores.size, threshold, length if scores.is_dense else scores.size, objects)
    for i in range(count):
        position = objects[i]
        values[i] = scores.values[position]
        objects[i] = first_column + (position if scores.is_dense else work.listed[position])
    for i in range(length):
        values[count], objects[count] = best_scores[i], listed[i]
        count += listed[i] >= 0
    sort_descending(values, objects, count)
    for i in range(min(count, length)):
        best_scores[i], listed[i] = values[i], objects[i]


@device_function
def _count_twice_midranks(work: UserWorkspace, scores: UserScores, target_count: int) -> None:
    """Replace the targets' scores, which fall in `spare_values`, by 2 for each higher score and 1 for each equal one.

    The lowest target comes first. The scores below it matter to no other target, and are dropped once that pays.
    """
    rivals, size = scores.values, scores.size
    unlisted_zeros = scores.ranked_count - scores.size
    last_score = math.nan
    twice_midrank = 0
    for i in range(target_count - 1, -1, -1):
        score = work.spare_values[i]
        if score != last_score:
            above = reaching = 0
            for j in range(size):
                above += rivals[j] > score
                reaching += rivals[j] >= score
            last_score = score
            twice_midrank = above + reaching + unlisted_zeros * (int(score < 0) + int(score <= 0))
            dropping_pays = i * (size - reaching) > 2 * size + 16 * reaching
            if score > 0 and dropping_pays:
                kept = at(work.spare_positions, target_count)
                size = positions_reaching(as_integers(rivals), size, as_integers(work.spare_values)[i], size, kept)
                for j in range(size):
                    work.scores[j] = rivals[kept[j]]
                rivals = work.scores
                pad_with_zeros(rivals, size)
        work.spare_values[i] = twice_midrank


def explain_by_rows(
    worker: int, queue: WorkQueue, workspace: UserWorkspace, history: Csr, block: ColumnBlock, state: ReasonState
) -> None:
    """Kernel: find reasons by walking the sparse rows of each user's objects once more.

    A listing is a position in the flattened `state.listed`. `marks` holds each listed column's listing, plus 1.
    """
    marks, rows = get_worker_rows(workspace, worker).sums, block.rows
    for user in claim_rows(queue):
        for listing in range(user * state.length, (user + 1) * state.length):
            if 0 <= state.listed[listing] - block.first < block.width:
                marks[state.listed[listing] - block.first] = listing + 1.0
        for link in range(history.indptr[user], history.indptr[user + 1]):
            row = block.row_of[history.indices[link]]
            for entry in range(rows.indptr[row], rows.indptr[row + 1]):
                mark = np.int64(marks[rows.indices[entry]])
                term = history.data[link] * rows.data[entry]
                if mark and term > state.terms[mark * state.reason_count - 1]:
                    _insert_reason(state, mark - 1, history.indices[link], term)
        for listing in range(user * state.length, (user + 1) * state.length):
            if 0 <= state.listed[listing] - block.first < block.width:
                marks[state.listed[listing] - block.first] = 0.0


def explain_by_columns(
    worker: int,
    queue: WorkQueue,
    workspace: UserWorkspace,
    history: Csr,
    columns: ColumnBlock,
    listings: Csr,
    state: ReasonState,
) -> None:
    """Kernel: find reasons by writing out the column of each object in the queue, and looking histories up in it.

    The rows of `columns` are columns of the matrix. An object's row of `listings` says where in `state.listed` it is.
    """
    column = get_worker_rows(workspace, worker).sums
    for queue_position in claim_rows(queue):
        target = queue.rows[queue_position]
        term_count = _scatter_row(column, columns, columns.row_of[target], 1.0)
        column[target] = 0.0
        for entry in range(listings.indptr[target], listings.indptr[target + 1]):
            listing = listings.indices[entry]
            user = listing // state.length
            smallest_kept = 0.0
            for link in range(history.indptr[user], history.indptr[user + 1]):
                term = history.data[link] * column[history.indices[link]]
                if term > smallest_kept:
                    term = round_score(term) if columns.user_count else term
                    if term > smallest_kept:
                        smallest_kept = _insert_reason(state, listing, history.indices[link], term)
        if 8 * term_count < columns.width:  # clear the column in whichever way is quicker
            _scatter_row(column, columns, columns.row_of[target], 0.0)
        else:
            for source in range(columns.width):
                column[source] = 0.0


@device_function
def _insert_reason(state: ReasonState, listing: int, source: int, term: float) -> float:
    """Insert a term that beats the smallest one kept, and return the smallest one now."""
    count = state.reason_count
    terms = part(state.terms, listing * count, count)
    sources = part(state.sources, listing * count, count)
    slot = count - 1
    while slot > 0 and term > terms[slot - 1]:
        terms[slot], sources[slot] = terms[slot - 1], sources[slot - 1]
        slot -= 1
    terms[slot], sources[slot] = term, source
    smallest: float = terms[count - 1]
    return smallest


@device_function
def _scatter_row(dense: Pointer, block: ColumnBlock, row: int, scale: float) -> int:
    """Write a row of the block into a dense array or, with a scale of 0, erase it. Return the number of its terms."""
    rows, user_objects = block.rows, block.user_objects
    term_count = 0
    for entry in range(rows.indptr[row], rows.indptr[row + 1]):
        index, value = rows.indices[entry], rows.data[entry]
        if not block.user_count:
            dense[index] = value if scale else 0.0
            continue
        term_count += user_objects.indptr[index + 1] - user_objects.indptr[index]
        for link in range(user_objects.indptr[index], user_objects.indptr[index + 1]):
            dense[user_objects.indices[link]] = (dense[user_objects.indices[link]] + value) * scale
    return term_count if block.user_count else rows.indptr[row + 1] - rows.indptr[row]
