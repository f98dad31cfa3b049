"""The points of the scatter plot: random pairs that are non-zero in either sample, with their scores in both.

Most pairs of a sparse network are 0 twice, so pairs are drawn among those that share a user. No list of those is made.
They are numbered through each object's count of earlier partners, and only the rows with a drawn number are computed.
"""

import numpy as np

from simcore.catalog.specs import parse_spec
from simcore.data.csr import Arrays, Positions, indptr_from_lengths, pair_keys, pattern_from_keys, split_pair_keys
from simcore.engine.backends import make_user_scoring
from simcore.engine.sample_comparison import SampleComparison
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import Engine
from simcore.options.records import Resources
from simcore.recommender.row_sources import to_kernel_types
from simcore.runtime.tasks import split_by_cost
from simcore.sampling.splits import RandomStream
from simcore_fallback.sampling import make_key, mix

POINTS = 10_000
_ENTRIES_AT_ONCE = 2e6
_BYTES_PER_ENTRY = 64


def sample_scatter_points(comparison: SampleComparison, seed: int, resources: Resources) -> Arrays:
    """Return three arrays for each measure that has points.

    `points <key>` has a row of normalised scores for each sample. `share <key>` is the share of the compared pairs that
    the points are drawn from, and `zero <key>` the share of the points that score 0 in one sample.
    """
    score_spec = comparison.score_spec.in_float32()  # enough for a plot, and recurrence has compiled these kernels
    resources = resources.share(3)
    compared = np.flatnonzero(comparison.compared)
    pair_count = len(compared) * (len(compared) - 1)
    partner_counts = comparison.compute_stats()[1]
    slot_counts = np.rint(partner_counts * comparison.row_weights).astype(np.int64)
    sources, others = np.divmod(_draw_numbers(pair_count, seed), max(1, len(compared) - 1))
    any_pairs = pair_keys(compared[sources], compared[others + (others >= sources)])  # skips the diagonal
    overlapping_pairs = _draw_overlapping_pairs(comparison, partner_counts, slot_counts, seed, resources)
    rows = np.unique(split_pair_keys(np.append(any_pairs, overlapping_pairs))[0])
    dense, sparse = (pattern_from_keys(np.unique(keys), rows) for keys in (any_pairs, overlapping_pairs))
    patterns = {spec.key: dense if score_spec.is_dense(spec) else sparse for spec in score_spec.specs}
    by_sample = [Engine(sample, score_spec, resources).score_pairs(rows, patterns) for sample in comparison.samples]
    arrays = {}
    for spec, normalisers in zip(score_spec.specs, comparison.normalisers, strict=True):
        scores = np.array([pair_scores[spec.key].values for pair_scores in by_sample], np.float64)
        is_shown = scores.any(axis=0)
        if is_shown.any() and normalisers.all():
            drawn_from = 1 if score_spec.is_dense(spec) else 2 * slot_counts.sum() / pair_count
            arrays[f"points {spec.key}"] = (scores[:, is_shown] + spec.measure.shift) / normalisers[:, None]
            arrays[f"zero {spec.key}"] = np.array(1 - scores[:, is_shown].all(axis=0).mean())
            arrays[f"share {spec.key}"] = np.array(drawn_from * is_shown.mean())
    return arrays


def _draw_numbers(count: int, seed: int) -> Positions:
    """Return distinct numbers below `count`, ascending: all of them, or one from each of POINTS equal stretches."""
    if count <= POINTS:
        return np.arange(count)
    edges = np.array([number * count // POINTS for number in range(POINTS + 1)])
    hashes = mix(np.arange(POINTS, dtype=np.uint64) + make_key(seed, 0, RandomStream.SCATTER))
    return edges[:-1] + (hashes >> np.uint64(1)).astype(np.int64) % np.diff(edges)


def _draw_overlapping_pairs(
    comparison: SampleComparison, partner_counts: Positions, slot_counts: Positions, seed: int, resources: Resources
) -> Positions:
    """Return the keys of random ordered pairs that share a user in either sample.

    A row's slots are its partners times its weight, so a row that stands for several is drawn as often as they all.
    """
    numbers, is_reversed = np.divmod(_draw_numbers(2 * int(slot_counts.sum()), seed), 2)
    first_numbers = indptr_from_lengths(slot_counts)
    later = np.searchsorted(first_numbers, numbers, side="right") - 1
    offsets = (numbers - first_numbers[later]) * partner_counts[later] // slot_counts[later]
    earlier = np.empty(len(numbers), np.int64)
    rows = np.unique(later)
    counting = ScoreSpec((parse_spec("cn"),), dtype="float32", candidates=comparison.compared)
    one, other = (Engine(sample, counting, resources) for sample in comparison.samples)
    scoring = make_user_scoring(len(partner_counts), resources)
    max_entries = min(resources.budget / _BYTES_PER_ENTRY, _ENTRIES_AT_ONCE)
    size_limit = one.max_row_lengths[rows] + other.max_row_lengths[rows], max_entries
    for first, stop in split_by_cost(size_limit, (one.estimate_seconds(rows), 0.5)):
        strip = rows[first:stop]
        # Whole rows are asked for as top-k rows, whose kernel recurrence has compiled already.
        left, right = (to_kernel_types(engine.sparse_rows(strip, len(partner_counts))["cn"]) for engine in (one, other))
        partners, _ = scoring.join_rows(left, right, outer=True)
        drawn = slice(*np.searchsorted(later, [strip[0], strip[-1] + 1]))
        row_starts = partners.indptr[np.searchsorted(strip, later[drawn])]
        earlier[drawn] = partners.indices[row_starts + offsets[drawn]]
    return np.where(is_reversed, pair_keys(earlier, later), pair_keys(later, earlier))
