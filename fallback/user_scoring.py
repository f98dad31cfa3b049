"""Users' scores, one user at a time. The Numba kernels take the same records."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .links import Csr, Values
from .ranking import round_scores
from .sampling import mix


class ColumnBlock(NamedTuple):
    """Some columns of the similarity matrix, for the objects that the users have."""

    first: int
    width: int
    row_of: Values
    """Each object's row."""
    rows: Csr
    """Its columns count from `first`."""
    user_objects: Csr
    """With `relays`, the columns of `rows` are relays, and each passes all that it gets to each of these objects."""
    user_count: int = 0
    tiles: Values = np.empty(0)
    """In place of `rows`, for the kernels: runs of dense columns, as tile x row x column."""
    tiled: Values = np.empty(0, np.int32)
    """The columns that the tiles hold, ascending, unless they hold all."""
    tiled_count: int = 0


class ScoreTerms(NamedTuple):
    """score(u, b) = factor(b) Σ weight(u, a) s(a, b) over u's objects a other than b, and 0 if u has seen b."""

    history: Csr
    excluded: Csr
    block: ColumnBlock
    factors: Values


class RankState(NamedTuple):
    """What is known of some users' rankings. Each panel adds to it."""

    length: int
    listed: Values
    """users x length, best first, padded with -1."""
    scores: Values
    targets: Csr
    """Unseen objects to rank. A panel fills in the scores of those that it holds."""
    counting: bool
    """Whether the targets outside the panel have their scores, so that `halves` can be counted."""
    twice_midranks: Values
    """For each target, two for each unseen object with a higher score, and one for each with the same."""


class ReasonState(NamedTuple):
    """For each listed object, the largest positive terms of its score so far, and the objects they came from."""

    length: int
    listed: Values
    most: int
    sources: Values
    terms: Values


class TopNThresholds(NamedTuple):
    """For each target and each n of a filter, ascending: the priority and the tie of the last source that is kept."""

    size: int
    """How many n there are."""
    priorities: Values
    ties: Values
    drawn: bool
    key: Values
    """If ties are `drawn`, the one key of their hash. If not, they are the sources."""


def _row(rows: Csr, index: int) -> tuple[Values, Values]:
    part = slice(rows.indptr[index], rows.indptr[index + 1])
    return rows.indices[part], rows.data[part]


def _terms(had: Csr, user: int, panel: ColumnBlock) -> Iterator[tuple[int, Values, Values]]:
    for source, weight in zip(*_row(had, user), strict=True):
        columns, values = _row(panel.rows, panel.row_of[source])
        yield source, columns, weight * values


def _sums(had: Csr, user: int, panel: ColumnBlock) -> Values:
    sums = np.zeros(panel.user_count or panel.width)
    for _, columns, values in _terms(had, user, panel):
        sums[columns] += values
    if not panel.user_count:
        return sums
    spread = np.zeros(panel.width)
    for relay in np.flatnonzero(sums).tolist():
        spread[_row(panel.user_objects, relay)[0]] += sums[relay]
    for source, relays, values in _terms(had, user, panel):
        spread[source] = (sums[relays] - values).sum()
    return spread


def rank_users(product: ScoreTerms, found: RankState) -> None:
    first, width = product.block.first, product.block.width
    for user, (listed, best) in enumerate(zip(found.listed, found.scores, strict=True)):
        scores = round_scores(_sums(product.history, user, product.block) * product.factors[first : first + width])
        seen = _row(product.excluded, user)[0] - first
        scores[seen := seen[(seen >= 0) & (seen < width)]] = 0
        new = np.flatnonzero(scores > 0)
        columns, values = np.append(listed, new + first), np.append(best, scores[new])
        order = np.lexsort((columns, -values))[: found.length]
        listed[: found.length], best[: found.length] = columns[order], values[order]
        targets, their_scores = _row(found.targets, user)
        inside = (targets >= first) & (targets < first + width)
        their_scores[inside] = scores[targets[inside] - first]
        if found.counting and len(targets):
            falling = np.sort(-np.delete(scores, seen))
            halves = falling.searchsorted(-their_scores) + falling.searchsorted(-their_scores, "right")
            found.twice_midranks[found.targets.indptr[user] : found.targets.indptr[user + 1]] += halves


def _values_at(columns: Values, values: Values, wanted: Values) -> Values:
    return np.append(values, 0)[np.searchsorted(columns, wanted)] * np.isin(wanted, columns)


def _keep_strongest(sources: Values, terms: Values, new_sources: Values, new_terms: Values) -> None:
    order = np.argsort(-np.append(terms, new_terms), kind="stable")[: len(terms)]
    sources[:], terms[:] = np.append(sources, new_sources)[order], np.append(terms, new_terms)[order]


def explain_by_rows(had: Csr, panel: ColumnBlock, found: ReasonState) -> None:
    for user, listed in enumerate(found.listed):
        terms = np.array([_values_at(at, values, listed - panel.first) for _, at, values in _terms(had, user, panel)])
        for place in np.flatnonzero(terms.any(axis=0)):
            _keep_strongest(found.sources[user, place], found.terms[user, place], _row(had, user)[0], terms[:, place])


def explain_by_columns(had: Csr, columns: ColumnBlock, targets: Values, listings: Csr, found: ReasonState) -> None:
    """The panel's rows are the targets' columns, and each target's row of `listings` says where in `listed` it is.

    Terms that came through relays are sums, and are rounded as scores are.
    """
    for target in targets.tolist():
        column = _sums(Csr(np.array([0, 1]), np.array([target]), np.ones(1)), 0, columns)
        for listing in _row(listings, target)[0].tolist():
            user, place = divmod(listing, found.length)
            sources, weights = _row(had, user)
            terms = round_scores(weights * column[sources]) if columns.user_count else weights * column[sources]
            _keep_strongest(found.sources[user, place], found.terms[user, place], sources, terms)


def join_rows(one: Csr, other: Csr, either: bool) -> tuple[Csr, Values]:
    """The entries that both have, or `either`, with the values of the one; and the values of the other."""
    rows = np.arange(len(one.indptr))
    keys = [np.repeat(rows[:-1], np.diff(each.indptr)) << 32 | each.indices for each in (one, other)]
    kept = np.union1d(*keys) if either else np.intersect1d(keys[0], keys[1], assume_unique=True)
    values, others = _values_at(keys[0], one.data, kept), _values_at(keys[1], other.data, kept)
    return Csr(np.searchsorted(kept, rows << 32), kept.astype(np.int32), values), others


def find_nth_smallest(rows: Csr, counts: Values) -> tuple[Values, Values]:
    """Entries are ordered by value and then by column. For each count n of each row, the n-th value and its column.

    `counts` has a line for each row, ascending. The value is -inf where n is 0, and inf past the row's end.
    """
    lengths = np.diff(rows.indptr)
    order = np.lexsort((rows.indices, rows.data, np.repeat(np.arange(len(lengths)), lengths)))
    inside = (counts > 0) & (counts <= lengths[:, None])
    values, columns = np.where(counts > 0, np.inf, -np.inf), np.zeros(counts.shape, np.int32)
    places = order[(rows.indptr[:-1, None] + counts - 1)[inside]]
    values[inside], columns[inside] = rows.data[places], rows.indices[places]
    return values, columns


def hash_pairs(key: Values, objects: Values, block: Csr, by_target: bool, as_ties: bool) -> Values:
    """A hash of each entry's source and target, as a priority or a tie. The rows are those of these objects."""
    pairs = np.repeat(objects, np.diff(block.indptr)).astype(np.uint64), block.indices.astype(np.uint64)
    draws = mix(mix(key ^ pairs[by_target]) + pairs[not by_target])
    return (draws >> np.uint64(33)).astype(np.int32) if as_ties else draws.astype(np.float64)


def split_by_level(sources: Values, block: Csr, priorities: Values, limits: TopNThresholds, grades: int) -> Csr:
    """Parts each row into `grades` rows: what the first n keeps, what the second adds, and so on. Zeros are dropped."""
    rows = np.repeat(np.arange(len(sources)), np.diff(block.indptr))
    ties = hash_pairs(limits.key, sources, block, False, True) if limits.drawn else sources[rows]
    last, last_ties = limits.priorities[block.indices].T, limits.ties[block.indices].T
    grade = ((priorities > last) | ((priorities == last) & (ties > last_ties))).sum(axis=0)
    kept = np.flatnonzero((grade < grades) & (block.data != 0))
    parts = rows[kept] * grades + grade[kept]
    order = np.argsort(parts, kind="stable")
    starts = np.searchsorted(parts[order], np.arange(len(sources) * grades + 1))
    return Csr(starts, block.indices[kept[order]], block.data[kept[order]])
