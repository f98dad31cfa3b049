"""How well the figures of --trust hold: computed on half of a network's users, and judged on the other half."""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.stats

import simcore
from benchmarks.measuring import ROOT, publish, table
from benchmarks.networks import path_of
from simcore.report.plot_style import COLOURS, GREY, MARKERS, fixed_figure, render, use_style
from simcore.sampling.splits import Splitter
from simcore.trust.calibration import calibration_error

NETWORKS = ["FilmTrust", "Last.fm", "MovieLens small", "anime", "Gowalla"]
MEASURES = ["jac", "sal", "md"]
# Networks, measures and lengths beyond those on which the method was chosen.
OTHER_CASES = [
    ("Epinions", "jac", 20, {}),
    ("groceries", "jac", 5, {}),
    ("groceries", "lift", 20, {}),
    ("Delicious", "aa", 10, {}),
    ("anime", "cos", 100, {}),
    ("anime", "adjusted-cosine", 10, {}),
    ("MovieLens small", "llr", 50, {}),
    ("Last.fm", "cn", 5, {}),
    ("anime", "jac", 20, {"rank_by": "expected"}),
    ("anime", "jac", 20, {"fdr": 0.05}),
]
_SPLITS, _FEW_SPLITS, _ROWS, _BOOTSTRAPS = range(1, 21), range(1, 4), 1500, 100
_BANDS = {"1 to 2": (1, 2), "3 to 9": (3, 9), "10 to 29": (10, 29), "30 up": (30, np.inf)}
_READING = {"Delicious": {"one_mode": True}, "groceries": {"format": "baskets"}}


class Outcome(NamedTuple):
    """For each pair that one half lists."""

    sources: np.ndarray
    targets: np.ndarray
    degree: np.ndarray
    score: np.ndarray
    overlap: np.ndarray
    confidence: np.ndarray
    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray
    recurs: np.ndarray
    fresh: np.ndarray


@cache
def network_of(name):
    return simcore.read(path_of(name), **_READING.get(name, {}))


@cache
def _halves(name, split):
    """The two halves, and rows that are spread evenly over the objects of the first."""
    one, other = Splitter(network_of(name), split).split_independently(network_of(name), 0)
    rows = np.flatnonzero(one.object_degrees)
    return one, other, rows[:: -(-len(rows) // _ROWS)]


def _fresh_scores(name, split, measure, **options):
    _, other, rows = _halves(name, split)
    return simcore.similarity(other, measure, rows=[other.objects[row] for row in rows], **options)


@cache
def _outcome(name, split, measure, k=20, **options):
    one, _, rows = _halves(name, split)
    ids = [one.objects[row] for row in rows]
    result = simcore.compute(one, measures=measure, top_k=k, trust=True, rows=ids, **options)
    sources, targets = result.matrix(measure).nonzero()
    pairs = np.searchsorted(rows, sources), targets
    figures = (result.matrix(measure + each).data for each in ("", *(f"@{name}" for name in Outcome._fields[4:9])))
    recurs = _fresh_scores(name, split, measure, top_k=k, **options)[pairs] > 0
    fresh = _fresh_scores(name, split, measure, fdr=options.get("fdr"))[pairs]
    return Outcome(sources, targets, one.object_degrees[sources], *figures, recurs, fresh)


def _auc(values, recurs):
    return scipy.stats.mannwhitneyu(values[recurs], values[~recurs]).statistic / recurs.sum() / (~recurs).sum()


def _within(found):
    return (found.low <= found.fresh) & (found.fresh <= found.high)


def _interval_score(low, high, fresh):
    """Gneiting and Raftery's, for a 90% interval: the width, and 20 times the distance of a miss."""
    return np.mean(high - low + 20 * ((low - fresh).clip(0) + (fresh - high).clip(0)))


def _summary(outcomes):
    rows = [
        (
            each.recurs.mean(),
            each.confidence.mean(),
            calibration_error(each.confidence, each.recurs, np.ones(len(each.recurs))),
            _auc(each.confidence, each.recurs),
            max(_auc(each.score, each.recurs), _auc(each.overlap, each.recurs)),
            each.score.mean(),
            each.expected.mean(),
            each.fresh.mean(),
            _within(each).mean(),
        )
        for each in outcomes
    ]
    recurs, confidence, error, auc, rival, *scores, within = np.mean(rows, axis=0)
    means = "; ".join(f"{each:.3g}" for each in scores)
    near = sum(abs(each.expected.mean() / each.fresh.mean() - 1) <= 0.25 for each in outcomes)
    return [
        f"{confidence:.3f}; {recurs:.3f}",
        f"{error:.3f}; {max(row[2] for row in rows):.3f}",
        f"{auc:.3f}; {rival:.3f}",
        means,
        f"{near} of {len(outcomes)}",
        f"{within:.0%}",
    ]


def calibration():
    header = ["Confidence; came back", "Error; worst", "AUC; rival", "Score; `expected`; fresh", "Near", "Within"]
    cases = {(name, each): [_outcome(name, split, each) for split in _SPLITS] for name in NETWORKS for each in MEASURES}
    rows = [[name, f"`{measure}`", *_summary(outcomes)] for (name, measure), outcomes in cases.items()]
    publish("calibration", table(["Network", "Measure", *header], rows))
    _plot(cases)
    rows = [
        [
            name,
            " ".join([f"`{measure}`, top {k}", *(f"`{key}={value}`" for key, value in options.items())]),
            *_summary([_outcome(name, split, measure, k, **options) for split in _FEW_SPLITS]),
        ]
        for name, measure, k, options in OTHER_CASES
    ]
    publish("calibration-elsewhere", table(["Network", "Lists", *header], rows))


def _plot(cases):
    with use_style():
        plot = fixed_figure(8.4, 3.1, left=0.55, right=0.15, bottom=0.5, top=0.3)
        panels = plot.subplots(1, len(MEASURES), sharey=True)
        for axes, measure in zip(panels, MEASURES, strict=True):
            axes.plot([0, 1], [0, 1], color=GREY, lw=1)
            for name, colour, marker in zip(NETWORKS, COLOURS, MARKERS, strict=False):
                confidence, recurs = np.hstack([(each.confidence, each.recurs) for each in cases[name, measure]])
                bins = np.minimum(confidence * 10, 9).astype(int)
                shown = [bins == each for each in range(10) if np.count_nonzero(bins == each) >= 50]
                points = [[values[each].mean() for each in shown] for values in (confidence, recurs)]
                axes.plot(*points, color=colour, marker=marker, ms=3.5, lw=1, label=name)
            axes.set(title=measure, xlabel="confidence", xlim=(0, 1), ylim=(0, 1))
        panels[0].set_ylabel("share that came back")
        panels[0].legend(loc="upper left", fontsize=8)
        (ROOT / "docs" / "calibration.png").write_bytes(render(plot, "png", dpi=110))


def _bootstrapped(network, measure, found):
    """The 5% and 95% points of each pair's score, over samples of the users drawn with replacement."""
    active = np.flatnonzero(network.user_degrees)
    links = scipy.sparse.csr_array((np.ones(network.link_count), network.link_objects, network.user_starts))
    users = links[active].T.tocsr()
    times = np.random.default_rng(0).multinomial(len(active), np.full(len(active), 1 / len(active)), _BOOTSTRAPS).T
    shared, degrees = users[found.sources] * users[found.targets], (users @ times).clip(1)
    c, ka, kb = shared @ times, degrees[found.sources], degrees[found.targets]
    if measure == "md":
        scores = shared @ (times / network.user_degrees[active, None]) / ka
    else:
        scores = c / (ka + kb - c if measure == "jac" else np.sqrt(ka * kb))
    return np.quantile(scores, [0.05, 0.95], axis=1)


def intervals():
    rows = []
    for name in NETWORKS:
        cases = [(split, each, _outcome(name, split, each)) for split in _SPLITS for each in MEASURES]
        ratios, theirs = [], []
        for split, measure, found in cases:
            low, high = _bootstrapped(_halves(name, split)[0], measure, found)
            ratios.append(_interval_score(found.low, found.high, found.fresh) / _interval_score(low, high, found.fresh))
            theirs.append(np.mean((low <= found.fresh) & (found.fresh <= high)))
        degree, within = np.hstack([(found.degree, _within(found)) for *_, found in cases])
        bands = [f"{within[(degree >= least) & (degree <= most)].mean():.0%}" for least, most in _BANDS.values()]
        means = np.reshape(ratios, (-1, len(MEASURES))).mean(axis=0)
        scores = f"{means.min():.2f} to {means.max():.2f}; {max(ratios):.2f}"
        rows.append([name, *bands, f"{np.mean(theirs):.0%}", scores])
    publish("intervals", table(["Network", *_BANDS, "Bootstrap", "Interval score, over the bootstrap's; worst"], rows))


def ranking():
    ways = [{"shrinkage": each} for each in (0, 5, 25, 100)] + [{"rank_by": "expected"}]
    rows = []
    for name in NETWORKS:
        means = np.zeros(len(ways))
        for split in _FEW_SPLITS:
            one, _, sources = _halves(name, split)
            fresh, ids = _fresh_scores(name, split, "sal"), [one.objects[row] for row in sources]
            lists = (simcore.similarity(one, "sal", top_k=10, rows=ids, **way) for way in ways)
            means += [fresh[each.nonzero()].mean() / len(_FEW_SPLITS) for each in lists]
        rows.append([name, *(f"{each:.4f}" for each in means), f"{means[-1] / means[:-1].max():.3f}"])
    header = ["Network", "By score", "Shrinkage 5", "25", "100", "By expected", "Over the best other"]
    publish("rank-by-expected", table(header, rows))
