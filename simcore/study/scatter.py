"""Random pairs that are non-zero in either sample, with their normalised scores in both."""

import numpy as np

from simcore.catalog.specs import parse_measures
from simcore.data.csr import Arrays, Positions, indptr_from_lengths, pattern_from_keys
from simcore.engine.sample_comparison import SampleComparison
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import Engine
from simcore.engine.user_scoring import make_scoring_backend
from simcore.options.records import Resources
from simcore.runtime.tasks import split_by_cost
from simcore.sampling.splits import RandomStream
from simcore_fallback.sampling import make_key, mix

POINTS = 10_000
_ENTRIES_AT_ONCE = 2e6


def sample_scatter_points(agreement: SampleComparison, seed: int, resources: Resources) -> Arrays:
    """For each measure: `points <key>`, in two rows; `share <key>`, of the compared pairs that they are drawn from;
    and `zero <key>`, the share of the points that score 0 in one sample."""
    score_spec, compared = agreement.score_spec, np.flatnonzero(agreement.compared)
    all_pairs, sizes = len(compared) * (len(compared) - 1), agreement.compute_stats()[1]
    resources = resources.share(3)
    anywhere = _draw(all_pairs, seed)
    source, step = np.divmod(anywhere, max(1, len(compared) - 1))
    drawn = {
        False: _overlapping_pairs(agreement, sizes, seed, resources),
        True: compared[source] << 32 | compared[step + (step >= source)],
    }
    rows = np.unique(np.concatenate(list(drawn.values())) >> 32)
    patterns = {wide: pattern_from_keys(np.sort(keys), rows) for wide, keys in drawn.items()}
    given = {spec.key: patterns[score_spec.is_dense(spec)] for spec in score_spec.specs}
    probes = [Engine(sample, score_spec, resources).score_pairs(rows, given) for sample in agreement.samples]
    arrays = {}
    for spec, normalisers in zip(score_spec.specs, agreement.normalisers, strict=True):
        scores = np.array([probe[spec.key].values for probe in probes])
        shown = scores.any(axis=0)
        if shown.any() and normalisers.all():
            drawn_from = 1 if score_spec.is_dense(spec) else 2 * sizes.sum() / all_pairs
            arrays[f"points {spec.key}"] = (scores[:, shown] + spec.measure.shift) / normalisers[:, None]
            arrays[f"zero {spec.key}"] = np.array(1 - scores[:, shown].all(axis=0).mean())
            arrays[f"share {spec.key}"] = np.array(drawn_from * shown.mean())
    return arrays


def _draw(count: int, seed: int) -> Positions:
    """Distinct numbers below `count`, ascending: all of them, or one from each of POINTS equal stretches."""
    if count <= POINTS:
        return np.arange(count)
    edges = np.array([place * count // POINTS for place in range(POINTS + 1)])
    noise = mix(np.arange(POINTS, dtype=np.uint64) + make_key(seed, 0, RandomStream.SCATTER))
    return edges[:-1] + (noise >> np.uint64(1)).astype(np.int64) % np.diff(edges)


def _overlapping_pairs(agreement: SampleComparison, sizes: Positions, seed: int, resources: Resources) -> Positions:
    """Pairs as a << 32 | b. `sizes` counts each object's earlier partners, so it numbers all such pairs."""
    picks, flipped = np.divmod(_draw(2 * int(sizes.sum()), seed), 2)
    starts = indptr_from_lengths(sizes)
    later = np.searchsorted(starts, picks, side="right") - 1
    earlier, rows = np.empty(len(picks), np.int64), np.unique(later)
    counting = ScoreSpec(parse_measures("cn").specs, candidates=agreement.compared)
    engines = [Engine(sample, counting, resources) for sample in agreement.samples]
    lengths = engines[0].max_row_lengths[rows] + engines[1].max_row_lengths[rows]
    products = make_scoring_backend(len(sizes), resources)
    for first, stop in split_by_cost(
        (lengths, min(resources.budget / 64, _ENTRIES_AT_ONCE)), (engines[0].estimate_seconds(rows), 0.5)
    ):
        blocks = (engine.sparse_rows(rows[first:stop])["cn"] for engine in engines)
        either = products.join_rows(next(blocks), next(blocks), True)[0]
        here = slice(*np.searchsorted(later, [rows[first], rows[stop - 1] + 1]))
        firsts = either.indptr[np.searchsorted(rows[first:stop], later[here])]
        earlier[here] = either.indices[firsts + picks[here] - starts[later[here]]]
    return np.where(flipped, earlier << 32 | later, later << 32 | earlier)
