"""Tells real change between two inputs from noise, by a permutation test.

`compare_with_noise` gives each measure's agreement beside the agreement that permutations of the users leave.
`find_changed_objects` names the objects whose neighbors changed. An object's profile is how its shared users spread
over its nearest neighbors in both inputs together. The χ² of its two profiles is set against its own χ² under each
permutation. The permutations, scored in the same way, say how many objects would pass any threshold by luck, and so fix
the threshold for a false discovery rate.
"""

from collections.abc import Callable, Sequence
from statistics import median

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import parse_spec
from simcore.data.csr import Csr, Positions, entry_rows, slice_rows
from simcore.data.table import Row, average_rows
from simcore.engine.sample_comparison import SampleComparison
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import Engine
from simcore.errors import InputError
from simcore.options.records import Controls, Resources
from simcore.runtime.tasks import split_by_cost
from simcore.sampling.permutations import Permuter
from simcore.sampling.splits import Samples
from simcore.study.recurrence import DegreeBands, SampleLister, recurrence_share, sort_neighbors, tally_recurrence
from simcore.study.verdict import object_label

Floats = NDArray[np.float64]
CHANGE_PERMUTATIONS = 24
CHANGE_COLUMNS = ("object", "name", "degree_a", "degree_b", "change", "change_noise", "z", "lost", "gained")

_STATISTICS = ("mu", "sigma", "rho", "recurrence")
# The default number of permutations is what this many pair updates pay for.
_UPDATES_IN_ALL, _UPDATES_PER_LINK, _MAX_PERMUTATIONS = 4e7, 50, 10
# It is drift when ρ falls short of its noise by this share, and by this many standard deviations.
_MIN_SHORTFALL, _MIN_DEVIATIONS = 0.1, 4
_PROFILE_LENGTH, _PROFILE_SHRINKAGE = 100, 10
_MIN_USERS, _MANY_USERS = 6, 30
_FALSE_DISCOVERY_RATE, _MIN_CHANGE = 0.05, 0.05
_MAX_CLUSTERING = 0.05
_PAIRS_AT_ONCE = 2**20


def compare_similarities(samples: Samples, score_spec: ScoreSpec, rule: str, resources: Resources) -> list[Row]:
    """Return μ, σ and ρ of two samples for each measure. `rule` is --objects."""
    return tabulate_stats(SampleComparison(samples, score_spec, rule, resources))


def tabulate_stats(comparison: SampleComparison) -> list[Row]:
    """Return a row with μ, σ and ρ for each measure."""
    count = int(comparison.compared.sum())
    stats = comparison.compute_stats()[0]
    return [{"measure": key, **stats[key]._asdict(), "compared_objects": count} for key in stats]


def default_permutation_count(samples: Samples) -> int:
    """Return fewer for large inputs, which vary little. Each permutation costs as much as the comparison itself."""
    work = sum(int((sample.user_degrees * (sample.user_degrees + _UPDATES_PER_LINK)).sum()) for sample in samples)
    return int(np.clip(_UPDATES_IN_ALL // max(work, 1), 1, _MAX_PERMUTATIONS))


def compare_with_noise(
    samples: Samples,
    permuter: Permuter,
    permutation_count: int,
    score_spec: ScoreSpec,
    rule: str,
    resources: Resources,
    advance: Callable[[float], object] = lambda done: None,
) -> list[Row]:
    """Return μ, σ, ρ and recurrence for each measure, and as `rho_noise` and so on their means under permutation."""
    bands = DegreeBands(permuter.pooled)
    objects = bands.sample(permuter.splitter, 0)
    lister = SampleLister(score_spec, resources)

    def compare(pair: Samples) -> list[Row]:
        rows = compare_similarities(pair, score_spec, rule, resources)
        tallies = tally_recurrence(pair, score_spec.keys, bands, objects, lister, by_overlap=False)
        advance(1)
        return [row | {"recurrence": recurrence_share(tallies[row["measure"]])} for row in rows]

    rows = compare(samples)
    permuted = [compare(permuter.permute(number)) for number in range(permutation_count)]
    for row, *noise_rows in zip(rows, *permuted, strict=True):
        noise = [{f"{name}_noise": noise_row[name] for name in _STATISTICS} for noise_row in noise_rows]
        row |= average_rows(noise, noise[0])
    return rows


def measure_drift(rows: Sequence[Row]) -> tuple[float | None, bool]:
    """Return the median measure's ρ as a share of its ρ under noise, and whether that is clearly under 1."""
    rows = [row for row in rows if row["rho"] is not None and (row["rho_noise"] or 0) > 0]
    if not rows:
        return None, False
    share = median(row["rho"] / row["rho_noise"] for row in rows)
    deviation = median((row["rho_noise_sd"] or 0) / row["rho_noise"] for row in rows)
    return share, 1 - share > max(_MIN_SHORTFALL, _MIN_DEVIATIONS * deviation)


def find_changed_objects(
    samples: Samples, permuter: Permuter, shown: ScoreSpec, resources: Resources, advance: Callable[[float], object]
) -> list[Row]:
    """Return the objects that changed, the most changed first. `shown` names their lost and gained neighbors."""
    first_degrees, second_degrees = samples[0].object_degrees, samples[1].object_degrees
    objects = np.flatnonzero(
        (first_degrees > 0) & (second_degrees > 0) & (permuter.pooled.object_degrees >= _MIN_USERS)
    )
    if not len(objects):
        return []
    nearness = ScoreSpec((parse_spec("sal"),), Controls(shrinkage=_PROFILE_SHRINKAGE), "float32")
    engine = Engine(permuter.pooled, nearness, resources, top_only=True)
    neighbors = engine.compute_rows(objects, _PROFILE_LENGTH)["sal"]
    # Each statistic has a row for the inputs, and then one for each permutation.
    statistics = np.empty((3, CHANGE_PERMUTATIONS + 1, len(objects)))
    for number in range(CHANGE_PERMUTATIONS + 1):
        pair = permuter.permute(number - 1) if number else samples
        statistics[:, number] = _compare_profiles(pair, objects, neighbors, resources)
        advance(1)
    chi_squares, moved_shares, near_users = statistics
    change, noise = moved_shares[0], moved_shares[1:].mean(axis=0)

    degrees = permuter.pooled.object_degrees[objects]
    z = _standardise(chi_squares, degrees)
    is_significant = np.zeros(len(objects), np.bool_)
    # Rare objects are many and erratic, and would raise the threshold for the rest.
    for group in (degrees < _MANY_USERS, degrees >= _MANY_USERS):
        is_significant[group] = z[0, group] >= _find_threshold(z[:, group])
    changed = np.flatnonzero(is_significant & (change - noise >= _MIN_CHANGE))
    if not len(changed):
        return []
    if permuter.is_unbalanced and _is_clustered(near_users):
        raise InputError(
            "--changes cannot tell change from noise here. One input has far more of the common users' links, and "
            "those links come in related groups, such as baskets, that the times do not show. Name each basket's time "
            "with --time, or take the baskets as the users with --user, or compare two periods of equal length."
        )

    network, lister = samples[0], SampleLister(shown, resources)
    lists = [lister.lists(sample, shown.keys, objects[changed])[shown.keys[0]] for sample in samples]
    rows: list[Row] = []
    for list_row, index in enumerate(changed):
        position = int(objects[index])
        before, after = sort_neighbors(lists[0], list_row), sort_neighbors(lists[1], list_row)
        if set(before) == set(after):
            continue
        rows.append(
            {
                "object": network.objects[position],
                "name": object_label(network, position),
                "degree_a": int(first_degrees[position]),
                "degree_b": int(second_degrees[position]),
                "change": float(change[index]),
                "change_noise": float(noise[index]),
                "z": float(z[0, index]),
                "lost": "; ".join(object_label(network, other) for other in before if other not in after),
                "gained": "; ".join(object_label(network, other) for other in after if other not in before),
            }
        )
    return sorted(rows, key=lambda row: row["change_noise"] - row["change"])


def _compare_profiles(samples: Samples, objects: Positions, neighbors: Csr, resources: Resources) -> Floats:
    """Return three statistics for each object.

    They are the χ² of its two profiles; the share of one profile that would have to move to make the other (the total
    variation distance); and its shared users in the smaller input, weighted by how near each neighbor is.
    """
    smaller = int(samples[1].link_count < samples[0].link_count)
    engines = [Engine(sample, ScoreSpec((parse_spec("cn"),)), resources.share(2)) for sample in samples]
    statistics = np.zeros((3, len(objects)))
    for first, stop in split_by_cost((np.diff(neighbors.indptr), _PAIRS_AT_ONCE)):
        pairs = slice_rows(neighbors, first, stop)
        rows, count = entry_rows(pairs), stop - first
        a, b = (engine.score_pairs(objects[first:stop], {"cn": pairs})["cn"].values for engine in engines)
        total_a, total_b = np.bincount(rows, a, count), np.bincount(rows, b, count)
        gaps = a * total_b[rows] - b * total_a[rows]
        scale = np.maximum(total_a * total_b, 1)
        statistics[0, first:stop] = np.bincount(rows, gaps**2 / np.maximum(a + b, 1), count) / scale
        statistics[1, first:stop] = np.bincount(rows, np.abs(gaps), count) / scale / 2
        statistics[2, first:stop] = np.bincount(rows, (a, b)[smaller] * pairs.data, count)
    return statistics


def _is_clustered(near_users: Floats) -> bool:
    """Return whether the typical object shares clearly more users with its near neighbors than under permutation.

    Then the permutations have broken up links that belong together. The median ignores a few objects that did change.
    """
    usual = near_users[1:].mean(axis=0)
    is_common = usual >= max(np.median(usual), np.finfo(float).tiny)
    if not is_common.any():
        return False
    ratios = np.median(near_users[:, is_common] / usual[is_common], axis=1)
    return bool(ratios[0] - ratios[1:].mean() > max(_MAX_CLUSTERING, _MIN_DEVIATIONS * ratios[1:].std()))


def _standardise(chi_squares: Floats, degrees: Positions) -> Floats:
    """Return z-scores of each row against all the other rows, so that inputs and permutations are treated alike."""
    values = np.cbrt(chi_squares)  # the cube root of a χ² is nearly normal (Wilson and Hilferty)
    other_count = len(chi_squares) - 1
    means = (values.sum(axis=0) - values) / other_count
    variances = np.maximum(((values**2).sum(axis=0) - values**2) / other_count - means**2, 0)
    # So few permutations give a rough variance, so it is shrunk towards that of objects of similar degree.
    groups = np.frexp(degrees)[1]
    for group in np.unique(groups):
        similar = variances[:, groups == group]
        variances[:, groups == group] = 0.6 * similar + 0.4 * np.median(similar, axis=1, keepdims=True)
    return (values - means) / np.sqrt(variances + (0.02 * means) ** 2 + 1e-6)


def _find_threshold(z: Floats) -> float:
    """Return the lowest z at which a permutation passes at most the false discovery rate of what the inputs pass."""
    observed, permuted = np.sort(z[0])[::-1], np.sort(z[1:].ravel())
    by_luck = (len(permuted) - np.searchsorted(permuted, observed) + 1) / (len(z) - 1)
    return float(observed[by_luck <= _FALSE_DISCOVERY_RATE * np.arange(1, len(observed) + 1)].min(initial=np.inf))
