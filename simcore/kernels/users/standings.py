"""The kernels that read lists and ranks off users' scores."""

import math

from simcore.kernels.jit.batches import Queue, claimed
from simcore.kernels.jit.compiler import inner
from simcore.kernels.jit.pointers import Pointer, as_integers, at, part
from simcore.kernels.rows.top_k import positions_reaching, safe_cut
from simcore.kernels.users.user_scores import UserScores, Workspace, clear, own_part, pad, score_user
from simcore_fallback.products import Product, Standings


@inner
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


@inner
def _sort_falling(values: Pointer, places: Pointer, size: int) -> None:
    """Heapsort. Of equal values, the earlier place comes first."""
    for step in range(size + size // 2 - 1, 0, -1):
        if step < size:
            values[0], values[step], places[0], places[step] = values[step], values[0], places[step], places[0]
        _sink(values, places, max(step - size, 0), min(step, size))


@inner
def _list_best(work: Workspace, scores: UserScores, first: int, length: int, listed: Pointer, best: Pointer) -> None:
    """Merges a panel's best scores into a list."""
    keys, size = as_integers(scores.values), scores.size
    cut = max(safe_cut(keys, size, length, as_integers(work.kept)), as_integers(best)[length - 1])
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


@inner
def _count_halves(work: Workspace, scores: UserScores, targets: int) -> None:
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


def rank_users(worker: int, queue: Queue, workspace: Workspace, product: Product, found: Standings) -> None:
    work, panel, targets, length = own_part(workspace, worker), product.panel, found.targets, found.length
    for position in claimed(queue):
        user = queue.rows[position]
        scores = score_user(work, product, user, position)
        if length:
            listed, best = part(found.listed, user * length, length), part(found.scores, user * length, length)
            _list_best(work, scores, panel.first, length, listed, best)
        first, count = targets.starts[user], targets.starts[user + 1] - targets.starts[user]
        for i in range(count):
            column = targets.columns[first + i] - panel.first
            if 0 <= column < panel.width:
                targets.values[first + i] = scores.by_column[column]
            work.kept[i], work.places[i] = targets.values[first + i], i
        if found.counting:
            _sort_falling(work.kept, work.places, count)
            _count_halves(work, scores, count)
            for i in range(count):
                found.halves[first + work.places[i]] += work.kept[i]
        clear(work, scores)


@inner
def _place_list(work: Workspace, product: Product, user: int, scores: UserScores, other: Standings) -> None:
    """Notes the halves of each object on the other side's list, but for those that the user has seen here."""
    seen, count, first = product.seen, 0, user * other.length
    for place in range(seen.starts[user], seen.starts[user + 1]):
        scores.by_column[seen.columns[place]] = math.nan
    for i in range(other.length):
        if other.listed[first + i] >= 0:
            work.kept[count], work.places[count] = scores.by_column[other.listed[first + i]], i
            count += not math.isnan(work.kept[count])
    for place in range(seen.starts[user], seen.starts[user + 1]):
        scores.by_column[seen.columns[place]] = 0.0
    _sort_falling(work.kept, work.places, count)
    _count_halves(work, scores, count)
    for i in range(count):
        other.halves[first + work.places[i]] = work.kept[i]
    clear(work, scores)


@inner
def _listed(work: Workspace, product: Product, user: int, position: int, found: Standings) -> UserScores:
    scores, first, length = score_user(work, product, user, position), user * found.length, found.length
    listed, best = part(found.listed, first, length), part(found.scores, first, length)
    _list_best(work, scores, product.panel.first, length, listed, best)
    return scores


def cross_users(
    worker: int,
    queue: Queue,
    workspace: Workspace,
    product: Product,
    found: Standings,
    other_workspace: Workspace,
    other_product: Product,
    other_found: Standings,
) -> None:
    """Each user's two lists, with the `halves` of each listed object in the other ranking. The panels are whole."""
    one, two = own_part(workspace, worker), own_part(other_workspace, worker)
    for position in claimed(queue):
        user = queue.rows[position]
        scores = _listed(one, product, user, position, found)
        other_scores = _listed(two, other_product, user, position, other_found)
        _place_list(one, product, user, scores, other_found)
        _place_list(two, other_product, user, other_scores, found)
