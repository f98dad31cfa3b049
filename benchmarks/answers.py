"""How good a study's answers are on real networks: the forecast, and the objects that `compare` calls changed."""

import numpy as np

import simcore
from benchmarks.measuring import publish, table
from benchmarks.networks import path_of
from simcore.catalog.specs import parse_measures
from simcore.data.alignment import sample_links, sample_users
from simcore.engine.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.sampling.splits import RandomStream, Splitter
from simcore.study.design import INPUT, ComparisonOptions, Study, StudyDesign
from simcore.study.recurrence import forecast_recurrence, summarise_repeats
from simcore.study.schedule import StudyTasks, repeats_by_share
from tests.study.communities import swapped

MEASURES = ["cn", "sal", "jac", "hdi", "md", "llr"]
# Not the seed on which the constants of the forecast and of `compare` were chosen.
SEED = 11


def _stacks(network, shares):
    trials = StudyTasks(
        Study(network, ScoreSpec(parse_measures(MEASURES).specs), ComparisonOptions(seed=SEED)), Resources()
    )
    repeats = repeats_by_share(StudyDesign(exact=True).plan(network))
    found = [
        [trials.recurrence(INPUT, share, repeat, MEASURES, len(shares) > 1) for repeat in range(repeats[share])]
        for share in shares
    ]
    return {key: [np.stack([each[key] for each in size]) for size in found] for key in MEASURES}


def _forecast_errors(name):
    """By part of the users and by measure: the forecast's error, that of no change, and whether the band held."""
    network = simcore.read(path_of(name), rating="none")
    truth = {key: summarise_repeats(stacks[0])["recurrence"] for key, stacks in _stacks(network, [0.5]).items()}
    p, errors = Splitter(network, SEED).draw_for_users(0, RandomStream.TEST), []
    for place, kept in enumerate((p < 0.5, p >= 0.75)):
        for key, stacks in _stacks(sample_users(network, kept), [1, 0.5, 0.25]).items():
            row, now = forecast_recurrence(*stacks)[place], summarise_repeats(stacks[1])["recurrence"]
            held = row["low"] <= truth[key] <= row["high"]
            errors.append([abs(row["recurrence"] - truth[key]), abs(now - truth[key]), held])
    return np.reshape(errors, (2, len(MEASURES), 3))


def forecasts():
    names = ("Last.fm", "MovieLens small", "FilmTrust", "anime", "Gowalla", "Epinions", "Delicious")
    errors = {name: _forecast_errors(name) for name in names}
    errors["**All**"] = np.concatenate(list(errors.values()), axis=1)
    rows = [
        [
            name,
            *(f"{ours:.3f} against {plain:.3f}" for ours, plain, _ in each.mean(axis=1)),
            f"{each[..., 0].sum() / each[..., 1].sum():.2f}",
            f"{each[..., 2].mean():.0%}",
        ]
        for name, each in errors.items()
    ]
    header = ["Network", "Error from a half", "Error from a quarter", "Ratio", "Truth in the band"]
    publish("forecasts", table(header, rows))


def changes():
    rows = []
    for name in ("Last.fm", "MovieLens small", "anime"):
        network = simcore.read(path_of(name), rating="none", time="none")
        splitter = Splitter(network, SEED)
        objects = np.random.default_rng(SEED).choice(np.flatnonzero(network.object_degrees >= 50), 20, replace=False)
        ids = {network.objects[each] for each in objects}
        pairs = (
            splitter.split_users(network, 0),
            (sample_links(network, splitter.draw_for_links(network, 0) <= 0.8), network),
        )
        cells = []
        for first, second in pairs:
            plain, planted = (
                {row["object"] for row in simcore.compare(first, each, "cn", deals=0, changes=True).changes}
                for each in (second, swapped(second, objects))
            )
            cells += [len(plain), f"{len(planted & ids)}, and {len(planted - ids)} others"]
        rows.append([name, *cells])
    header = [
        "Objects listed",
        "Two halves of the users",
        "With 20 swapped",
        "A log, before and after",
        "With 20 swapped",
    ]
    publish("changes", table(header, rows))
