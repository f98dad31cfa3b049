"""Users' lists: the commands with their defaults, in runs of a peer, and each fast path on against off."""

from functools import partial
from unittest import mock

import numpy as np

import simcore
from benchmarks.measuring import THREADS, publish, seconds, table, timed, times
from benchmarks.networks import matrix_of
from benchmarks.peers import peer_runs
from simcore.engine import numba_user_scoring
from simcore.recommender import column_blocks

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


def _lists(network, measure, **options):
    lists = simcore.recommend(network, measure, threads=THREADS, **options)
    return lists.scores, lists.reasons


def fast_paths(dense="ML-1M shape", sparse="Gowalla"):
    bare = partial(_lists, reasons=0)
    paths = [
        (
            "Dense tiles",
            dense,
            "`jac`",
            partial(bare, measure="jac"),
            mock.patch.object(column_blocks, "DENSE_SPEED", 1e-3),
        ),
        (
            "Dense tiles, not two steps",
            dense,
            "`md`",
            partial(bare, measure="md"),
            mock.patch.object(column_blocks, "DENSE_SPEED", 1e-3),
        ),
        (
            "Two steps, not rows",
            sparse,
            "`md`",
            partial(bare, measure="md"),
            mock.patch("simcore.recommender.model.two_step_is_cheaper", lambda _: False),
        ),
        (
            "Dense accumulators",
            sparse,
            "`jac`, top-1000",
            partial(bare, measure="jac", top_k=1000),
            mock.patch.object(numba_user_scoring, "DENSE_SHARE", 1.0),
        ),
        (
            "Sparse accumulators",
            sparse,
            "`jac`, top-100",
            partial(bare, measure="jac", top_k=100),
            mock.patch.object(numba_user_scoring, "DENSE_SHARE", 0.0),
        ),
        (
            "Reasons from columns",
            sparse,
            "`jac`",
            partial(_lists, measure="jac"),
            mock.patch.object(column_blocks, "LONG_ROW", np.inf),
        ),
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
