"""The kernels that read lists and ranks off users' scores.

The kernels that find which of a user's objects gave each recommendation most.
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
    pad,
    round_score,
    score_user,
)
from simcore_fallback.links import Csr
from simcore_fallback.user_scoring import ColumnBlock, RankState, ReasonState, ScoreTerms


@device_function
def _sink(values: Pointer, places: Pointer, parent: int, size: int) -> None:
    """In a heap whose root has the lowest value, and of those the latest place."""
    value, place, child = values[parent], places[parent], 2 * parent + 1
    while child < size:
        other = min(child + 1, size - 1)
        child += (values[other] < values[child]) | ((values[other] == values[child]) & (places[other] > places[child]))
        if (value < values[child]) | ((value == values[child]) & (place > places[child])):
            break
        values[parent], places[parent] = values[child], places[child]
        parent, child = child, 2 * child + 1
    values[parent], places[parent] = value, place


@device_function
def _sort_falling(values: Pointer, places: Pointer, size: int) -> None:
    """Heapsort. Of equal values, the earlier place comes first."""
    for step in range(size + size // 2 - 1, 0, -1):
        if step < size:
            values[0], values[step], places[0], places[step] = values[step], values[0], places[step], places[0]
        _sink(values, places, max(step - size, 0), min(step, size))


@device_function
def _list_best(
    work: UserWorkspace, scores: UserScores, first: int, length: int, listed: Pointer, best: Pointer
) -> None:
    """Merges a panel's best scores into a list."""
    keys, size = as_integers(scores.values), scores.size
    cut = max(lower_bound_of_kth(keys, size, length, as_integers(work.kept)), as_integers(best)[length - 1])
    found = positions_reaching(keys, size, cut, length if scores.swept else size, work.places)
    for i in range(found):
        place = work.places[i]
        work.kept[i], work.places[i] = scores.values[place], first + (place if scores.swept else work.listed[place])
    for i in range(length):
        work.kept[found], work.places[found] = best[i], listed[i]
        found += listed[i] >= 0
    _sort_falling(work.kept, work.places, found)
    for i in range(min(found, length)):
        best[i], listed[i] = work.kept[i], work.places[i]


@device_function
def _count_halves(work: UserWorkspace, scores: UserScores, targets: int) -> None:
    """Replaces each of the first `targets` scores in `kept`, which are falling, by its count of halves.

    The lowest comes first. Scores below it matter to no other, and are dropped once that pays.
    """
    rivals, size, zeros, last, halves = scores.values, scores.size, scores.unseen - scores.size, math.nan, 0
    for i in range(targets - 1, -1, -1):
        score = work.kept[i]
        if score != last:
            above = reaching = 0
            for j in range(size):
                above += rivals[j] > score
                reaching += rivals[j] >= score
            last, halves = score, above + reaching + zeros * (int(score < 0) + int(score <= 0))
            if score > 0 and i * (size - reaching) > 2 * size + 16 * reaching:
                spare = at(work.places, targets)
                size = positions_reaching(as_integers(rivals), size, as_integers(work.kept)[i], size, spare)
                for j in range(size):
                    work.scores[j] = rivals[spare[j]]
                rivals = work.scores
                pad(rivals, size)
        work.kept[i] = halves


def rank_users(worker: int, queue: WorkQueue, workspace: UserWorkspace, product: ScoreTerms, found: RankState) -> None:
    work, panel, targets, length = get_worker_rows(workspace, worker), product.block, found.targets, found.length
    for position in claim_rows(queue):
        user = queue.rows[position]
        scores = score_user(work, product, user, position)
        if length:
            listed, best = part(found.listed, user * length, length), part(found.scores, user * length, length)
            _list_best(work, scores, panel.first, length, listed, best)
        first, count = targets.indptr[user], targets.indptr[user + 1] - targets.indptr[user]
        for i in range(count):
            column = targets.indices[first + i] - panel.first
            if 0 <= column < panel.width:
                targets.data[first + i] = scores.by_column[column]
            work.kept[i], work.places[i] = targets.data[first + i], i
        if found.counting:
            _sort_falling(work.kept, work.places, count)
            _count_halves(work, scores, count)
            for i in range(count):
                found.twice_midranks[first + work.places[i]] += work.kept[i]
        clear_scores(work, scores)


@device_function
def _place_list(work: UserWorkspace, product: ScoreTerms, user: int, scores: UserScores, other: RankState) -> None:
    """Notes the halves of each object on the other side's list, but for those that the user has seen here."""
    seen, count, first = product.excluded, 0, user * other.length
    for place in range(seen.indptr[user], seen.indptr[user + 1]):
        scores.by_column[seen.indices[place]] = math.nan
    for i in range(other.length):
        if other.listed[first + i] >= 0:
            work.kept[count], work.places[count] = scores.by_column[other.listed[first + i]], i
            count += not math.isnan(work.kept[count])
    for place in range(seen.indptr[user], seen.indptr[user + 1]):
        scores.by_column[seen.indices[place]] = 0.0
    _sort_falling(work.kept, work.places, count)
    _count_halves(work, scores, count)
    for i in range(count):
        other.twice_midranks[first + work.places[i]] = work.kept[i]
    clear_scores(work, scores)


@device_function
def _listed(work: UserWorkspace, product: ScoreTerms, user: int, position: int, found: RankState) -> UserScores:
    scores, first, length = score_user(work, product, user, position), user * found.length, found.length
    listed, best = part(found.listed, first, length), part(found.scores, first, length)
    _list_best(work, scores, product.block.first, length, listed, best)
    return scores


def cross_users(
    worker: int,
    queue: WorkQueue,
    workspace: UserWorkspace,
    product: ScoreTerms,
    found: RankState,
    other_workspace: UserWorkspace,
    other_product: ScoreTerms,
    other_found: RankState,
) -> None:
    """Each user's two lists, with the `halves` of each listed object in the other ranking. The panels are whole."""
    one, two = get_worker_rows(workspace, worker), get_worker_rows(other_workspace, worker)
    for position in claim_rows(queue):
        user = queue.rows[position]
        scores = _listed(one, product, user, position, found)
        other_scores = _listed(two, other_product, user, position, other_found)
        _place_list(one, product, user, scores, other_found)
        _place_list(two, other_product, user, other_scores, found)


@device_function
def _keep(found: ReasonState, listing: int, source: int, term: float) -> float:
    """Takes a term that beats the least one kept, and returns the least one now."""
    slot = found.most - 1
    terms = part(found.terms, listing * found.most, found.most)
    sources = part(found.sources, listing * found.most, found.most)
    while slot > 0 and term > terms[slot - 1]:
        terms[slot], sources[slot] = terms[slot - 1], sources[slot - 1]
        slot -= 1
    terms[slot], sources[slot] = term, source
    least: float = terms[found.most - 1]
    return least


def explain_by_rows(
    worker: int, queue: WorkQueue, workspace: UserWorkspace, had: Csr, panel: ColumnBlock, found: ReasonState
) -> None:
    """Walks the rows of each user's objects, which suits short rows."""
    marks, rows = get_worker_rows(workspace, worker).sums, panel.rows
    for user in claim_rows(queue):
        for listing in range(user * found.length, (user + 1) * found.length):
            if 0 <= found.listed[listing] - panel.first < panel.width:
                marks[found.listed[listing] - panel.first] = listing + 1.0
        for place in range(had.indptr[user], had.indptr[user + 1]):
            row = panel.row_of[had.indices[place]]
            for entry in range(rows.indptr[row], rows.indptr[row + 1]):
                mark, term = np.int64(marks[rows.indices[entry]]), had.data[place] * rows.data[entry]
                if mark and term > found.terms[mark * found.most - 1]:
                    _keep(found, mark - 1, had.indices[place], term)
        for listing in range(user * found.length, (user + 1) * found.length):
            if 0 <= found.listed[listing] - panel.first < panel.width:
                marks[found.listed[listing] - panel.first] = 0.0


@device_function
def _lay_out(column: Pointer, panel: ColumnBlock, row: int, scale: float) -> int:
    """Adds a row to `column`, or with a scale of 0 takes it away. Returns the number of its terms."""
    rows, onward, terms = panel.rows, panel.user_objects, 0
    for entry in range(rows.indptr[row], rows.indptr[row + 1]):
        place, value = rows.indices[entry], rows.data[entry]
        if not panel.user_count:
            column[place] = value if scale else 0.0
            continue
        terms += onward.indptr[place + 1] - onward.indptr[place]
        for further in range(onward.indptr[place], onward.indptr[place + 1]):
            column[onward.indices[further]] = (column[onward.indices[further]] + value) * scale
    return terms if panel.user_count else rows.indptr[row + 1] - rows.indptr[row]


def explain_by_columns(
    worker: int,
    queue: WorkQueue,
    workspace: UserWorkspace,
    had: Csr,
    columns: ColumnBlock,
    listings: Csr,
    found: ReasonState,
) -> None:
    """Lays out a listed object's column once, and looks up in it the objects of every user who was offered it."""
    column = get_worker_rows(workspace, worker).sums
    for position in claim_rows(queue):
        target = queue.rows[position]
        terms = _lay_out(column, columns, columns.row_of[target], 1.0)
        column[target] = 0.0
        for entry in range(listings.indptr[target], listings.indptr[target + 1]):
            listing, least = listings.indices[entry], 0.0
            user = listing // found.length
            for place in range(had.indptr[user], had.indptr[user + 1]):
                term = had.data[place] * column[had.indices[place]]
                if term > least:
                    term = round_score(term) if columns.user_count else term
                    if term > least:
                        least = _keep(found, listing, had.indices[place], term)
        if 8 * terms < columns.width:
            _lay_out(column, columns, columns.row_of[target], 0.0)
        else:
            for source in range(columns.width):
                column[source] = 0.0
