"""How well the figures of --trust hold: computed on one half of a network, and judged on the other half."""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.stats

import simcore
from benchmarks.measuring import ROOT, publish, table
from benchmarks.networks import path_of, retail_log
from simcore.data.events import EventLog
from simcore.readers.inputs import read_grouped_input
from simcore.report.plot_style import COLOURS, GREY, MARKERS, fixed_figure, render, use_style
from simcore.sampling.splits import Splitter
from simcore.trust.calibration import calibration_error

NETWORKS = ["FilmTrust", "Last.fm", "MovieLens small", "anime", "Gowalla", "drug targets", "Senate"]
MEASURES = "jac,md"
# Networks, measures and lengths beyond those on which the method was chosen.
OTHER_CASES = [
    ("Epinions", "jac", 10, {}),
    ("Delicious", "aa", 10, {}),
    ("groceries", "lift", 20, {}),
    ("anime", "cos", 100, {}),
    ("anime", "adjusted-cosine", 10, {}),
    ("MovieLens small", "llr", 50, {}),
    ("anime", "jac", 20, {"rank_by": "expected"}),
    ("anime", "jac", 20, {"fdr": 0.05}),
]
# A split by time is its network's rows between two quantiles.
_PERIODS = [(0, 1), (0, 0.5), (0.25, 0.75), (0.5, 1)]
_SPLITS, _FEW_SPLITS, _ROWS, _BOOTSTRAPS = range(1, 11), range(1, 4), 1500, 100
_BASKETS = {"user": "InvoiceNo", "object": "StockCode", "rating": "none"}
_READING = {
    "Delicious": {"one_mode": True},
    "groceries": {"format": "baskets"},
    "drug targets": {"user": "gene", "object": "drug"},
    "drug targets by family": {"user": "gene", "object": "drug", "groups": "family"},
    "Online Retail baskets": _BASKETS,
    "Online Retail baskets by customer": _BASKETS | {"groups": "CustomerID"},
    "Online Retail customers": _BASKETS | {"user": "CustomerID"},
}


class Outcome(NamedTuple):
    """For each pair that one half lists."""

    sources: np.ndarray
    targets: np.ndarray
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
    source = retail_log() if name.startswith("Online Retail") else path_of(name.partition(" by ")[0])
    return read_grouped_input(source, _READING.get(name, {}))


@cache
def halves_of(name, split):
    """The two halves, and rows that are spread evenly over the objects of the first."""
    network = network_of(name)
    if split in _PERIODS:
        start, stop = split
        events = EventLog(network, "--split=time")
        since, until = np.quantile(events.times, [start, stop])
        one, other = Splitter.split_by_time(events.network((since <= events.times) & (events.times <= until)))
    else:
        one, other = Splitter(network, split).split_independently(network, 0)
    rows = np.flatnonzero(one.object_degrees)
    return one, other, rows[:: -(-len(rows) // _ROWS)]


def _fresh_scores(name, split, measure, **options):
    _, other, rows = halves_of(name, split)
    return simcore.similarity(other, measure, rows=[other.objects[row] for row in rows], **options)


@cache
def _result(name, split, measures, k, ignore_kind, **options):
    one, _, rows = halves_of(name, split)
    ids = [one.objects[row] for row in rows]
    one = one.changed(user_groups=None) if ignore_kind else one
    options["split"] = "time" if split in _PERIODS and not ignore_kind else "users"
    return simcore.compute(one, measures=measures, top_k=k, trust=True, rows=ids, **options)


def _outcomes(name, splits, measure, k=10, ignore_kind=False, **options):
    """`ignore_kind` gives the baseline: forecasts for random users, judged on new groups or the next period."""
    outcomes = []
    for split in splits:
        _, _, rows = halves_of(name, split)
        result = _result(
            name, split, MEASURES if measure in MEASURES.split(",") else measure, k, ignore_kind, **options
        )
        if "confidence" in result.figures(measure):
            sources, targets = result.matrix(measure).nonzero()
            pairs = np.searchsorted(rows, sources), targets
            keys = [measure, *(f"{measure}@{figure}" for figure in Outcome._fields[3:8])]
            recurs = _fresh_scores(name, split, measure, top_k=k, **options)[pairs] > 0
            fresh = _fresh_scores(name, split, measure, fdr=options.get("fdr"))[pairs]
            outcomes.append(Outcome(sources, targets, *(result.matrix(key).data for key in keys), recurs, fresh))
    return outcomes


def _auc(values, recurs):
    return scipy.stats.mannwhitneyu(values[recurs], values[~recurs]).statistic / recurs.sum() / (~recurs).sum()


def _within(found):
    return (found.low <= found.fresh) & (found.fresh <= found.high)


def _interval_score(low, high, fresh):
    """Gneiting and Raftery's, for a 90% interval: the width, and 20 times the distance of a miss."""
    return np.mean(high - low + 20 * ((low - fresh).clip(0) + (fresh - high).clip(0)))


def _error(found):
    return calibration_error(found.confidence, found.recurs, np.ones(len(found.recurs)))


def _summary(outcomes):
    def mean(function):
        return np.mean([function(each) for each in outcomes])

    rival = mean(lambda each: max(_auc(each.score, each.recurs), _auc(each.overlap, each.recurs)))
    return [
        f"{mean(lambda each: each.confidence.mean()):.2f}; {mean(lambda each: each.recurs.mean()):.2f}",
        f"{mean(_error):.3f}; {max(map(_error, outcomes)):.3f}",
        f"{mean(lambda each: _auc(each.confidence, each.recurs)):.2f}; {rival:.2f}",
        f"{mean(lambda each: each.expected.mean()) / mean(lambda each: each.fresh.mean()):.2f}",
        f"{mean(lambda each: _within(each).mean()):.0%}",
    ]


_HEADER = ["Confidence; came back", "Error; worst", "AUC; rival", "`expected` over fresh", "Within"]
_KINDS = {
    "New users": [(name, _SPLITS) for name in NETWORKS],
    "New groups": [("drug targets by family", _SPLITS), ("Online Retail baskets by customer", _SPLITS)],
    "The next period": [
        (name, _PERIODS) for name in ("Online Retail baskets", "Online Retail customers", "MovieLens small")
    ],
}


def calibration():
    pooled = {}
    for (kind, cases), marker in zip(_KINDS.items(), ("users", "groups", "time"), strict=True):
        rows = []
        for (name, splits), measure in itertools.product(cases, MEASURES.split(",")):
            outcomes = _outcomes(name, splits, measure)
            assert len(outcomes) == len(splits), f"a self-check failed on {name}"
            pooled.setdefault(kind, {}).setdefault(name, []).extend(outcomes)
            rows.append([name, f"`{measure}`", *_summary(outcomes)])
            if marker != "users":
                rows[-1].append(f"{np.mean([*map(_error, _outcomes(name, splits, measure, ignore_kind=True))]):.3f}")
        baseline = [] if marker == "users" else ["Error as new users"]
        publish(f"calibration-{marker}", table(["Network", "Measure", *_HEADER, *baseline], rows))
    _plot(pooled)
    _coverage(pooled)


def elsewhere():
    rows = []
    for name, measure, k, options in [*OTHER_CASES, *(("Senate", each, 10, {"fdr": 0.05}) for each in ("jac", "md"))]:
        lists = " ".join([f"`{measure}`, top {k}", *(f"`{key}={value}`" for key, value in options.items())])
        splits = _SPLITS if name == "Senate" else _FEW_SPLITS
        rows.append([name, lists, *_summary(_outcomes(name, splits, measure, k, **options))])
    publish("calibration-elsewhere", table(["Network", "Lists", *_HEADER], rows))


def seeds():
    """How many pairs have a confidence of a half or more, with five seeds."""
    rows = []
    for name in ("drug targets", "drug targets by family", "Senate", "FilmTrust", "Last.fm"):
        results = (simcore.compute(network_of(name), None, "jac", top_k=10, trust=True, seed=seed) for seed in range(5))
        counts = [np.count_nonzero(result.matrix("jac@confidence").data >= 0.5) for result in results]
        rows.append([name, f"{min(counts):,} to {max(counts):,}", f"{max(counts) / min(counts):.2f}"])
    publish("trust-seeds", table(["Network", "Pairs", "Most over fewest"], rows))


def _coverage(pooled):
    """For each band of confidence, the share of fresh scores within the interval, on the worst network."""
    edges, rows = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1], []
    for kind, networks in pooled.items():
        shares = []
        for outcomes in networks.values():
            confidence, within = np.hstack([(each.confidence, _within(each)) for each in outcomes])
            bands = [np.digitize(confidence, edges[1:-1]) == band for band in range(len(edges) - 1)]
            shares.append([within[band].mean() if band.sum() >= 200 else np.nan for band in bands])
        rows.append([kind, *(f"{share:.0%}" for share in np.nanmin(shares, axis=0))])
    header = [f"{start:.0%} to {stop:.0%}" for start, stop in itertools.pairwise(edges)]
    publish("coverage", table(["Confidence", *header], rows))


def _plot(pooled):
    with use_style():
        plot = fixed_figure(9.6, 3.5, left=0.55, right=0.15, bottom=0.5, top=0.3)
        panels = plot.subplots(1, len(pooled), sharey=True)
        for axes, (kind, networks) in zip(panels, pooled.items(), strict=True):
            axes.plot([0, 1], [0, 1], color=GREY, lw=1)
            for (name, outcomes), colour, marker in zip(
                networks.items(), itertools.cycle(COLOURS), itertools.cycle(MARKERS), strict=False
            ):
                confidence, recurs = np.hstack([(each.confidence, each.recurs) for each in outcomes])
                bins = np.minimum(confidence * 10, 9).astype(int)
                shown = [bins == each for each in range(10) if np.count_nonzero(bins == each) >= 50]
                points = [[values[each].mean() for each in shown] for values in (confidence, recurs)]
                axes.plot(*points, color=colour, marker=marker, ms=3.5, lw=1, label=name)
            axes.set(title=kind, xlabel="confidence", xlim=(0, 1), ylim=(0, 1))
            axes.legend(loc="upper left", fontsize=7)
        panels[0].set_ylabel("share that came back")
        (ROOT / "docs" / "calibration.png").write_bytes(render(plot, "png", dpi=110))


def _bootstrapped(network, measure, found):
    """The 5% and 95% points of each pair's score, over samples of the users drawn with replacement."""
    active = np.flatnonzero(network.user_degrees)
    links = scipy.sparse.csr_array((np.ones(network.link_count), network.link_objects, network.user_starts))
    users = links[active].T.tocsr()
    times = np.random.default_rng(0).multinomial(len(active), np.full(len(active), 1 / len(active)), _BOOTSTRAPS).T
    shared, degrees = users[found.sources] * users[found.targets], (users @ times).clip(1)
    c, ka, kb = shared @ times, degrees[found.sources], degrees[found.targets]
    scores = shared @ (times / network.user_degrees[active, None]) / ka if measure == "md" else c / (ka + kb - c)
    return np.quantile(scores, [0.05, 0.95], axis=1)


def intervals():
    rows = []
    for name in NETWORKS:
        ratios, ours, theirs = [], [], []
        for split, measure in itertools.product(_FEW_SPLITS, MEASURES.split(",")):
            (found,) = _outcomes(name, [split], measure)
            low, high = _bootstrapped(halves_of(name, split)[0], measure, found)
            ratios.append(_interval_score(found.low, found.high, found.fresh) / _interval_score(low, high, found.fresh))
            ours.append(_within(found).mean())
            theirs.append(np.mean((low <= found.fresh) & (found.fresh <= high)))
        rows.append([name, f"{np.mean(ours):.0%}", f"{np.mean(theirs):.0%}", f"{np.mean(ratios):.2f}"])
    publish("intervals", table(["Network", "Within", "Within the bootstrap's", "Interval score, over its"], rows))


def ranking():
    ways = [{"shrinkage": each} for each in (0, 5, 25, 100)] + [{"rank_by": "expected", "split": "users"}]
    rows = []
    for name in NETWORKS[:5]:
        means = np.zeros(len(ways))
        for split in _FEW_SPLITS:
            one, _, sources = halves_of(name, split)
            fresh, ids = _fresh_scores(name, split, "sal"), [one.objects[row] for row in sources]
            lists = (simcore.similarity(one, "sal", top_k=10, rows=ids, **way) for way in ways)
            means += [fresh[each.nonzero()].mean() / len(_FEW_SPLITS) for each in lists]
        rows.append([name, *(f"{each:.4f}" for each in means), f"{means[-1] / means[:-1].max():.3f}"])
    header = ["Network", "By score", "Shrinkage 5", "25", "100", "By expected", "Over the best other"]
    publish("rank-by-expected", table(header, rows))
