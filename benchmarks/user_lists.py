"""Users' lists: the commands with their defaults, in runs of a peer, and each fast path on against off."""

from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np

import simcore
from benchmarks.measuring import THREADS, publish, seconds, table, timed, times
from benchmarks.networks import matrix_of
from benchmarks.peers import peer_runs
from simcore.engine import user_scoring
from simcore.options.records import Resources
from simcore.recommender import scorer, sum_scorers
from simcore.sampling.splits import Splitter

_CHECKED_USERS = 200


def _links(name):
    return simcore.read((matrix_of(name) > 0).astype(np.float32), rating="none")


def _check_diffusion(lists, name):
    """The first users' scores against SciPy's."""
    links = (matrix_of(name) > 0).astype(np.float64)
    by_user, by_object = (1 / np.maximum(np.asarray(links.sum(axis=axis)).ravel(), 1) for axis in (1, 0))
    some = links[:_CHECKED_USERS]
    scores = ((some.multiply(by_object) @ links.T).multiply(by_user) @ links).toarray() * (some.toarray() == 0)
    np.testing.assert_allclose(lists.scores[:_CHECKED_USERS], -np.sort(-scores)[:, :50], rtol=1e-9)


def targets(names=("ML-1M shape", "Gowalla")):
    """P is one top-100 cosine by similaripy, at its better setting."""
    commands = {
        "`recommend`, all users, with reasons": simcore.recommend,
        "`evaluate --measures=jac --repeats=1`": partial(simcore.evaluate, measures="jac", repeats=1),
        "`stability --ranking`, `jac`, one split": partial(
            simcore.stability, measures="jac", ranking=True, eta=0.5, repeats=1, null_models="none"
        ),
    }
    rows = [["P"], *([title] for title in commands)]
    for name in names:
        network = _links(name)
        peer = min(timed(run)[0] for run in peer_runs(matrix_of(name), "cos", THREADS)["similaripy"])
        rows[0].append(seconds(peer))
        for row, command in zip(rows[1:], commands.values(), strict=True):
            command(network.filter_links(network.link_users() % 8 == 0), threads=THREADS)  # compiles
            own, found = timed(partial(command, network, threads=THREADS))
            if command is simcore.recommend:
                _check_diffusion(found, name)
            row.append(f"{seconds(own)}, {own / peer:.1f} P")
    publish("ranking-targets", table(["", *names], rows))


def _without(**thresholds):
    return mock.patch.object(user_scoring, "SCORING_TUNING", replace(user_scoring.SCORING_TUNING, **thresholds))


def _lists(network, measure, **options):
    lists = simcore.recommend(network, measure, threads=THREADS, **options)
    return lists.scores, lists.reasons


def _mean_rank(network, measure):
    samples = Splitter(network, 0, Resources()).both(network, 0)
    return [[simcore.compare(*samples, measure, ranking=True, threads=THREADS)[0]["mean_rank"]]]


def fast_paths(dense="ML-1M shape", sparse="Gowalla"):
    bare = partial(_lists, reasons=0)
    crossing = mock.patch.object(sum_scorers.RowScorer, "cross_ranks", scorer.Scorer.cross_ranks)
    paths = [
        ("Dense tiles", dense, "`jac`", partial(bare, measure="jac"), _without(dense_speed=0)),
        ("Dense tiles, not spreading", dense, "`md`", partial(bare, measure="md"), _without(dense_speed=0)),
        (
            "Spreading, not rows",
            sparse,
            "`md`",
            partial(bare, measure="md"),
            mock.patch("simcore.recommender.model.two_step_is_cheaper", lambda _: False),
        ),
        (
            "Reading the sums whole",
            sparse,
            "`jac`, top-1000",
            partial(bare, measure="jac", top_k=1000),
            _without(sweep_share=1),
        ),
        (
            "Listing the columns met",
            sparse,
            "`jac`, top-100",
            partial(bare, measure="jac", top_k=100),
            _without(sweep_share=0),
        ),
        ("16-bit columns", sparse, "`jac`", partial(bare, measure="jac"), _without(narrow_width=0)),
        ("Reasons from columns", sparse, "`jac`", partial(_lists, measure="jac"), _without(long_row=np.inf)),
        ("Both rankings at once", sparse, "⟨R⟩ of `jac`", partial(_mean_rank, measure="jac"), crossing),
    ]
    rows = []
    for title, name, job, run, switched_off in paths:
        network = _links(name)
        run(network.filter_links(network.link_users() < _CHECKED_USERS))  # compiles
        on, expected = timed(partial(run, network))
        with switched_off:
            run(network.filter_links(network.link_users() < _CHECKED_USERS))
            off, found = timed(partial(run, network))
        for one, other in zip(found, expected, strict=True):
            np.testing.assert_allclose(one, other, rtol=1e-9)
        rows.append([title, f"{job} on {name}", seconds(on), seconds(off), times(off / on)])
    publish("ranking-paths", table(["Path", "Job", "On", "Off", "Gain"], rows))
