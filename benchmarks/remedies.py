"""What steadies an unstable measure, and at what price in precision."""

import simcore
from benchmarks.measuring import publish, table
from benchmarks.networks import path_of
from simcore.catalog.specs import parse_spec
from simcore.options.records import Controls, Resources
from simcore.recommender.accuracy import HoldoutEvaluator
from simcore.recommender.mean_rank import RankComparison
from simcore.recommender.model import Model, Neighborhood
from simcore.recommender.recency import TimeOptions
from simcore.recommender.row_sources import MatrixRows
from simcore.recommender.sum_scorers import RowScorer
from simcore.sampling.holdouts import HoldoutSplitter
from simcore.sampling.splits import RandomStream, Splitter


def _mean_of_minima(network, measure, splitter, splits=4):
    total = 0
    for repeat in range(splits):
        halves = splitter.split_links(network, repeat, stream=RandomStream.FILTER)
        first, second = (simcore.similarity(half, measure, dtype="float64") for half in halves)
        total = total + first.minimum(second)
    return MatrixRows(total / splits)


def other_filters():
    """Remedies for an unstable measure, among them one that simcore does not ship: the mean of min(s¹, s²)."""
    rows, resources = [], Resources()
    for name in ("Last.fm", "FilmTrust"):
        network = simcore.read(path_of(name))
        splitter = Splitter(network, 0)
        holdout = HoldoutSplitter(network, 0.1).holdout(splitter)
        training, evaluator = holdout.training, HoldoutEvaluator(holdout, 20, resources)
        splitter = Splitter(training, 0)
        samples = splitter.split_links(training, 0)
        comparison = RankComparison(samples, 50, resources)
        for measure in ("hc", "sal"):
            spec = parse_spec(measure)
            models = [
                Model(spec),
                Model(spec, neighborhood=Neighborhood(filter="stability")),
                Model(spec, Controls(shrinkage=25)),
                Model(spec, neighborhood=Neighborhood(power=0.5)),
            ]
            found = [
                (comparison.compare_model(model, 0), evaluator.evaluate_model(model, TimeOptions(), False, 0)[0])
                for model in models
            ]
            served = zip((*samples, training), (*comparison.histories, evaluator.histories), strict=True)
            *halves, whole = (
                RowScorer(_mean_of_minima(each, measure, splitter), users, resources) for each, users in served
            )
            found.insert(
                2, (comparison.compare_scorers(halves), evaluator.evaluate_scorer(whole, evaluator.histories)[0])
            )
            rows.append(
                [
                    name,
                    f"`{measure}`",
                    *(f"{ranks['mean_rank']:.3f} / {hits['precision']:.4f}" for ranks, hits in found),
                ]
            )
    publish(
        "other-filters",
        table(
            [
                "⟨R⟩ / precision at 20",
                "Measure",
                "Plain",
                "Top-n-stability",
                "Mean of min(s¹, s²)",
                "Shrinkage 25",
                "Power 0.5",
            ],
            rows,
        ),
    )
