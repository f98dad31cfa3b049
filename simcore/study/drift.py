"""The agreement of two inputs, beside what noise alone would leave of it.

Finds the objects whose neighbors differ between two inputs by more than dealing the users out again makes them.

An object's profile is how its shared users spread over its nearest neighbors in both inputs together. The χ² of its two
profiles is set against its own χ² in each deal. The deals, scored in the same way, say how many objects would pass any
threshold by luck, and so fix the threshold.
"""

from collections.abc import Callable, Sequence
from statistics import median

import numpy as np
from numpy.typing import NDArray

from simcore.catalog.specs import parse_measures
from simcore.data.csr import Csr, Positions, entry_rows, slice_rows
from simcore.data.network import Network
from simcore.data.table import Row, average_rows
from simcore.engine.sample_comparison import SampleComparison
from simcore.engine.score_spec import ScoreSpec
from simcore.engine.similarity import Engine
from simcore.errors import InputError
from simcore.options.records import Controls, Resources
from simcore.runtime.tasks import split_by_cost
from simcore.sampling.permutations import Permuter
from simcore.study.recurrence import DegreeBins, SampleLister, recurrence_share, sort_neighbors, tally_recurrence
from simcore.study.verdict import object_label

Samples = tuple[Network, Network]
_FIGURES = ("mu", "sigma", "rho", "recurrence")
_UPDATES_IN_ALL, _MOST_DEALS = 4e7, 10
_UPDATES_PER_LINK = 50
_LEAST_SHORTFALL, _SPREADS = 0.1, 4


def compare_similarities(samples: Samples, score_spec: ScoreSpec, rule: str, resources: Resources) -> list[Row]:
    agreement = SampleComparison(samples, score_spec, rule, resources)
    compared = {"compared_objects": int(agreement.compared.sum())}
    return [{"measure": key} | figures._asdict() | compared for key, figures in agreement.compute_stats()[0].items()]


def default_permutation_count(samples: Samples) -> int:
    """Each costs as much as the comparison itself. Large inputs vary little from one to the next."""
    work = sum(int((each.user_degrees * (each.user_degrees + _UPDATES_PER_LINK)).sum()) for each in samples)
    return int(np.clip(_UPDATES_IN_ALL // max(work, 1), 1, _MOST_DEALS))


def compare_with_noise(
    samples: Samples,
    dealer: Permuter,
    deals: int,
    score_spec: ScoreSpec,
    rule: str,
    resources: Resources,
    advance: Callable[[float], object] = lambda done: None,
) -> list[Row]:
    bands, maker = DegreeBins.of(dealer.pooled), SampleLister(score_spec, resources)
    objects = bands.sample(dealer.splitter, 0)

    def rows_of(pair: Samples) -> list[Row]:
        rows = compare_similarities(pair, score_spec, rule, resources)
        found = tally_recurrence(pair, score_spec.keys, bands, objects, maker, by_overlap=False)
        advance(1)
        return [row | {"recurrence": recurrence_share(found[row["measure"]])} for row in rows]

    rows, dealt = rows_of(samples), [rows_of(dealer.permute(number)) for number in range(deals)]
    for place, row in enumerate(rows):
        noises = [{f"{name}_noise": each[place][name] for name in _FIGURES} for each in dealt]
        row |= average_rows(noises, noises[0])
    return rows


def measure_drift(rows: Sequence[Row]) -> tuple[float | None, bool]:
    """The median measure's ρ as a share of its ρ under noise, and whether that is clearly less than all of it."""
    rows = [row for row in rows if row["rho"] is not None and (row["rho_noise"] or 0) > 0]
    if not rows:
        return None, False
    kept = median(row["rho"] / row["rho_noise"] for row in rows)
    spread = median((row["rho_noise_sd"] or 0) / row["rho_noise"] for row in rows)
    return kept, 1 - kept > max(_LEAST_SHORTFALL, _SPREADS * spread)


DEALS = 24
COLUMNS = ("object", "name", "degree_a", "degree_b", "change", "change_noise", "z", "lost", "gained")
_PROFILE_LENGTH, _FEWEST_USERS, _MANY_USERS = 100, 6, 30
_FALSE_SHARE, _LEAST_CHANGE = 0.05, 0.05
_MOST_CLUSTERING = 0.05
_PAIRS_AT_ONCE = 1 << 20
Floats = NDArray[np.float64]


def find_changed_objects(
    samples: Samples, dealer: Permuter, shown: ScoreSpec, resources: Resources, advance: Callable[[float], object]
) -> list[Row]:
    """The most changed first. `shown` is the measure whose lost and gained neighbors are named."""
    first, second = (each.object_degrees for each in samples)
    rows = np.flatnonzero((first > 0) & (second > 0) & (dealer.pooled.object_degrees >= _FEWEST_USERS))
    if not len(rows):
        return []
    nearest = ScoreSpec(parse_measures("sal").specs, Controls(shrinkage=10), "float32")
    profiles = Engine(dealer.pooled, nearest, resources, top_only=True).top_rows(rows, _PROFILE_LENGTH)["sal"]
    found = np.empty((3, DEALS + 1, len(rows)))
    for number in range(DEALS + 1):
        found[:, number] = _differences(dealer.permute(number - 1) if number else samples, rows, profiles, resources)
        advance(1)
    degrees, change, noise = dealer.pooled.object_degrees[rows], found[1, 0], found[1, 1:].mean(axis=0)
    z, passed = _standardised(found[0], degrees), np.zeros(len(rows), np.bool_)
    # Rare objects are many and erratic, and would raise the threshold for the rest.
    for group in (degrees < _MANY_USERS, degrees >= _MANY_USERS):
        passed[group] = z[0, group] >= _threshold(z[:, group])
    places = np.flatnonzero(passed & (change - noise >= _LEAST_CHANGE))
    if not len(places):
        return []
    if dealer.lopsided and _is_clustered(found[2]):
        raise InputError(
            "--changes cannot tell change from noise here. One input has far more of the common users' links, and "
            "those links come in related groups, such as baskets, that the times do not show. Name each basket's time "
            "with --time, or take the baskets as the users with --user, or compare two periods of equal length."
        )
    network, maker = samples[0], SampleLister(shown, resources)
    lists = [maker.lists(each, shown.keys, rows[places])[shown.keys[0]] for each in samples]
    changes = []
    for i, place in enumerate(places):
        row, (before, after) = int(rows[place]), (sort_neighbors(each, i) for each in lists)
        changes.append(
            {"object": network.objects[row], "name": object_label(network, row)}
            | {"degree_a": int(first[row]), "degree_b": int(second[row])}
            | {"change": float(change[place]), "change_noise": float(noise[place]), "z": float(z[0, place])}
            | {"lost": "; ".join(object_label(network, each) for each in before if each not in after)}
            | {"gained": "; ".join(object_label(network, each) for each in after if each not in before)}
        )
    changes = [row for row in changes if row["lost"] or row["gained"]]
    return sorted(changes, key=lambda row: row["change_noise"] - row["change"])


def _differences(samples: Samples, rows: Positions, profiles: Csr, resources: Resources) -> Floats:
    """Return three figures for each row.

    They are the χ² of its two profiles; the share of one profile that would have to move to make the other; and its
    shared users in the smaller input, weighted by how near each neighbor is.
    """
    smaller = int(samples[1].link_count < samples[0].link_count)
    engines = [Engine(each, ScoreSpec(parse_measures("cn").specs), resources.share(2)) for each in samples]
    found = np.zeros((3, len(rows)))
    for first, stop in split_by_cost((np.diff(profiles.indptr), _PAIRS_AT_ONCE)):
        part = slice_rows(profiles, first, stop)
        places, count = entry_rows(part), stop - first
        a, b = (engine.score_pairs(rows[first:stop], {"cn": part})["cn"].values for engine in engines)
        total_a, total_b = np.bincount(places, a, count), np.bincount(places, b, count)
        gaps, product = a * total_b[places] - b * total_a[places], np.maximum(total_a * total_b, 1)
        found[0, first:stop] = np.bincount(places, gaps**2 / np.maximum(a + b, 1), count) / product
        found[1, first:stop] = np.bincount(places, np.abs(gaps), count) / product / 2
        nearness = profiles.data[profiles.indptr[first] : profiles.indptr[stop]]
        found[2, first:stop] = np.bincount(places, (a, b)[smaller] * nearness, count)
    return found


def _is_clustered(near_users: Floats) -> bool:
    """Tell whether the typical object shares clearly more users with its near neighbors than in the deals.

    Then the deals have broken up links that belong together. `near_users` has a line for the input, and one for each
    deal. The median ignores a few objects that did change.
    """
    usual = near_users[1:].mean(axis=0)
    common = usual >= max(np.median(usual), np.finfo(float).tiny)
    if not common.any():
        return False
    ratios = np.median(near_users[:, common] / usual[common], axis=1)
    return bool(ratios[0] - ratios[1:].mean() > max(_MOST_CLUSTERING, 4 * ratios[1:].std()))


def _standardised(chi_squares: Floats, degrees: Positions) -> Floats:
    """Each line against all the others, so that the inputs and the deals are treated alike."""
    values, others = np.cbrt(chi_squares), len(chi_squares) - 1  # the cube root of a χ² is nearly normal
    means = (values.sum(axis=0) - values) / others
    variances = np.maximum(((values**2).sum(axis=0) - values**2) / others - means**2, 0)
    # So few deals give a rough variance, so it leans on that of objects of like degree.
    classes = np.frexp(degrees)[1]
    for alike in (classes == each for each in np.unique(classes)):
        variances[:, alike] = 0.6 * variances[:, alike] + 0.4 * np.median(variances[:, alike], axis=1, keepdims=True)
    return (values - means) / np.sqrt(variances + (0.02 * means) ** 2 + 1e-6)


def _threshold(z: Floats) -> float:
    """The lowest at which the deals pass at most _FALSE_SHARE as many objects as the inputs do."""
    seen, dealt = np.sort(z[0])[::-1], np.sort(z[1:].ravel())
    by_luck = (len(dealt) - np.searchsorted(dealt, seen) + 1) / (len(z) - 1)
    return float(seen[by_luck <= _FALSE_SHARE * np.arange(1, len(seen) + 1)].min(initial=np.inf))
