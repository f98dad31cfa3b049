"""Forecasts are claims about fresh users, so they are tested on fresh users."""

import json
import logging
from functools import partial

import numpy as np
import pytest
import scipy.sparse

import simcore
from simcore.catalog.pair_statistics import PAIR_STATISTICS
from simcore.cli.output import format_neighbors
from simcore.matrices import job
from simcore.trust import neighbor_lists
from simcore.trust.calibration import calibration_error
from tests.networks import ENGINES
from tests.trust.populations import figure, tastes

LINKS, FRESH = simcore.read(tastes(0)), [simcore.read(tastes(seed)) for seed in (1, 2, 3)]
SMALL = simcore.read(tastes(0, 200, 60))


def own(c, ka, kb):
    return 1e-4 * c * c / (ka + kb)


def stored(result):
    keys = [key + name for key in result.measures for name in ("", *(f"@{each}" for each in result.figures(key)))]
    return {key: (result.matrix(key).indices.tobytes(), result.matrix(key).data.tobytes()) for key in keys}


@pytest.mark.parametrize(
    ("measure", "options"),
    [
        *((each, {}) for each in ("jac", "md", "cn", "cos", "pc", "llr", "lhn", "pa", own)),
        ("sal", {"rank_by": "expected"}),
        ("sal", {"fdr": 0.5}),
        ("sal", {"shrinkage": 5, "min_overlap": 2, "columns": list(range(0, 300, 2))}),
    ],
)
def test_forecasts_hold_with_fresh_users(measure, options):
    # With 900 users so few pairs pass an fdr that a forecast is no better than their mean, on half of the seeds.
    links, *others = [tastes(seed, 3000) for seed in range(4)] if "fdr" in options else [LINKS, *FRESH]
    result = simcore.compute(links, measures=measure, top_k=10, trust=True, **options)
    key = result.measures[0]
    pairs, whole = result.matrix(key).nonzero(), {name: value for name, value in options.items() if name != "rank_by"}
    recurs = np.mean([simcore.similarity(each, measure, top_k=10, **options)[pairs] > 0 for each in others], axis=0)
    fresh = np.array([simcore.similarity(each, measure, layout="dense", **whole)[pairs] for each in others])
    confidence, expected, low, high = (figure(result, key, name) for name in ("confidence", "expected", "low", "high"))
    # Under pa all rows list the same few objects, so luck plays a larger part.
    assert calibration_error(confidence, recurs, np.ones(len(recurs))) < (0.2 if key == "pa" else 0.05)
    assert np.mean((confidence - recurs) ** 2) < recurs.var()
    assert expected.mean() == pytest.approx(fresh.mean(), rel=0.2)
    # The degrees that pa multiplies are steady, so its score is already as good a forecast as there is.
    allowed = 1.5 if key == "pa" else 1
    assert np.mean((expected - fresh) ** 2) < allowed * np.mean((figure(result, key) - fresh) ** 2)
    assert 0.88 < np.mean((low <= fresh) & (fresh <= high)) < 0.99
    assert key == "pc" or np.all(low[confidence >= 0.95] > 0)
    assert np.all((low <= expected) & (expected <= high))
    assert simcore.verify(result, links, sample=20, measures=measure)


@pytest.mark.parametrize("engine", ENGINES)
def test_high_stays_within_reach_of_expected_where_hardly_a_pair_comes_back(engine):
    result = simcore.compute(tastes(0, 300, 6000), measures="md", top_k=5, resamples=1, engine=engine)
    expected, high = figure(result, "md", "expected"), figure(result, "md", "high")
    fresh = simcore.similarity(tastes(1, 300, 6000), "md")[result.matrix("md").nonzero()]
    assert np.mean(fresh == 0) > 0.8
    assert np.mean(fresh <= high) > 0.94
    assert np.max(high / expected) < 51


def test_neighbors_ranked_by_expected_score_better_with_fresh_users():
    fresh = sum(simcore.similarity(each, "sal", layout="dense") for each in FRESH)
    plain = simcore.similarity(LINKS, "sal", top_k=5)
    result = simcore.compute(LINKS, measures="sal", top_k=5, rank_by="expected")
    ranked = result.matrix("sal")
    assert fresh[ranked.nonzero()].sum() > 1.08 * fresh[plain.nonzero()].sum()
    np.testing.assert_array_equal(ranked.indptr, plain.indptr)
    np.testing.assert_array_equal(ranked.data, simcore.similarity(LINKS, "sal")[ranked.nonzero()])
    assert (simcore.similarity(LINKS, "sal", top_k=5, rank_by="expected") != ranked).nnz == 0


@pytest.mark.parametrize("options", [{"trust": True}, {"rank_by": "expected"}, {"fdr": 0.5, "min_score": 0.01}])
def test_no_bit_depends_on_threads_memory_or_the_other_rows_and_measures(options):
    def run(**more):
        return simcore.compute(LINKS, **{"measures": "jac,pc,pa", "top_k": 7, "resamples": 1} | options | more)

    whole = run(threads=1)
    assert stored(run(threads=3, memory="1MB")) == stored(whole) != stored(run(seed=1))
    assert run(rows=[5, 200], measures="pc").neighbors("200", "pc") == whole.neighbors("200", "pc")


@pytest.mark.parametrize("options", [{}, {"rank_by": "expected"}])
def test_the_engines_agree(options):
    one, other = (
        simcore.compute(SMALL, measures="jac", top_k=5, resamples=1, engine=engine, **options) for engine in ENGINES
    )
    for name in one.figures():
        np.testing.assert_allclose(figure(one, "jac", name), figure(other, "jac", name), atol=0.02)


def test_the_run_says_and_records_how_its_forecast_held_on_unseen_users(caplog):
    with caplog.at_level(logging.INFO, "simcore"):
        result = simcore.compute(LINKS, measures="jac", top_k=10, trust=True)
    record = json.loads(result.provenance["trust"])["jac"]
    assert record["recurrence"] == pytest.approx(figure(result, "jac", "confidence").mean(), abs=1e-3)
    assert record["check"]["forecast"] == pytest.approx(record["check"]["observed"], abs=0.05)
    assert f"jac: {record['recurrence']:.0%} of these neighbors would come back" in caplog.text
    assert f"showed {record['check']['observed']:.0%}" in caplog.text


def test_the_self_check_learns_nothing_from_the_users_that_judge_it():
    from simcore.catalog.specs import parse_measures
    from simcore.engine.score_spec import ScoreSpec
    from simcore.options.records import Resources
    from simcore.runtime.runner import Runner
    from simcore.trust.calibration import Calibrator, calibrate
    from simcore.trust.samples import make_root_sample

    checks = []
    for spoilt in (False, True):
        make_root = partial(make_root_sample, LINKS, "users", ScoreSpec(parse_measures("jac").specs), 10, seed=0)
        runner = Runner(partial(Calibrator, make_root), Resources())
        if spoilt:
            runner.worker.root.split(0)[1].network = simcore.read(tastes(5, groups=7))
        checks.append(calibrate(runner, 1, ranked=False).checks["jac"])
    assert checks[0].forecast == checks[1].forecast
    assert checks[1].observed < 0.7 * checks[0].observed


def test_a_one_mode_network_is_forecast_by_its_links():
    def friends(seed):
        alike = np.equal.outer(np.arange(400) % 10, np.arange(400) % 10)
        drawn = np.triu(np.random.default_rng(seed).random(alike.shape) < np.where(alike, 0.3, 0.01), 1)
        return simcore.read(np.argwhere(drawn), format="edges", one_mode=True)

    result = simcore.compute(friends(0), measures="cn", top_k=20, trust=True)
    recurs = simcore.similarity(friends(1), "cn", top_k=20)[result.matrix("cn").nonzero()] > 0
    assert figure(result, "cn", "confidence").mean() == pytest.approx(recurs.mean(), abs=0.1)


@pytest.mark.parametrize(
    ("links", "reason"), [(tastes(0, 20, 30), "40 users"), (scipy.sparse.kron(np.eye(50), [[1, 1]]), "")]
)
def test_too_small_a_network_gets_no_forecasts_but_the_reason(links, reason, caplog):
    options = {"measures": "jac", "top_k": 3, "min_overlap": 0 if reason else 2}
    result = simcore.compute(links, trust=True, **options)
    assert result.figures("jac") == ["overlap", "chance", "log10_p"]
    reason = reason or "too few neighbors"
    assert reason in caplog.text
    assert simcore.verify(result, links)
    with pytest.raises(simcore.InputError, match=reason):
        result.matrix("jac@confidence")
    with pytest.raises(simcore.InputError, match=reason):
        simcore.compute(links, rank_by="expected", **options)


@pytest.mark.parametrize("asked", [{"trust": True}, {"resamples": 2}, {"rank_by": "expected"}])
@pytest.mark.parametrize("options", [{}, {"top_k": 3, "layout": "dense"}, {"top_k": 3, "pairs": [(0, 1)]}])
def test_figures_need_lists_of_neighbors(asked, options):
    with pytest.raises(simcore.InputError, match="top_k"):
        simcore.compute(SMALL, measures="jac", **asked, **options)


@pytest.mark.parametrize("asked", [{"trust": True}, {"fdr": 0.1}, {"rank_by": "expected"}])
def test_ease_is_refused_with_the_reason(asked):
    with pytest.raises(simcore.InputError, match=r"ease.*all other objects"):
        simcore.compute(SMALL, measures="jac,ease", top_k=3, **asked)


@pytest.mark.parametrize("name", PAIR_STATISTICS)
def test_verify_catches_a_wrong_figure(name, monkeypatch):
    links, groups = tastes(0, 3000, 100), {user: user // 2 for user in range(3000)}
    error = 1 if name == "log10_q" else 0.02  # only the bounds of a q-value can be checked
    right = job.compute_pair_statistics

    def wrong(*arguments):
        figures = right(*arguments)
        return figures | {name: figures[name] + (1 if PAIR_STATISTICS[name].is_count else np.float32(error))}

    monkeypatch.setattr(job, "compute_pair_statistics", wrong)
    result = simcore.compute(links, measures="jac", top_k=5, resamples=2, fdr=0.5, groups=groups)
    verdict = simcore.verify(result, links, sample=20, groups=groups)
    assert verdict.checks[-1]["fault"].endswith(f"wrong {name}")


def test_verify_catches_neighbors_that_are_not_the_best_by_expected(monkeypatch):
    monkeypatch.setattr(neighbor_lists, "compute_sort_keys", lambda lists, *_: lists.scores)
    result = simcore.compute(SMALL, measures="jac", top_k=5, resamples=1, rank_by="expected")
    assert not simcore.verify(result, SMALL).checks[-2]["ok"]


def test_the_terminal_rounds_the_figures_and_explains_them():
    row = {"object": "a", "score": 0.26471, "overlap": 9, "confidence": 0.996, "expected": 0.1107, "low": 0.0}
    text = format_neighbors(
        simcore.Table([row | {"high": 0.2781, "chance": 1.3716, "log10_p": -3.5}], caption="new users")
    )
    assert " ".join(text.splitlines()[1].split()) == "a 0.265 >99% 0.11 0 0.28 9 1.4 1 in 3,000"
    assert "new users" in text


@pytest.mark.parametrize("scale", [1e-40, 1e40])
def test_scores_far_beyond_float32_get_forecasts_of_their_own_size(scale):
    links = tastes(0, 200, 60)
    links.data = (links.data - 2.2) * scale
    result = simcore.compute(links, measures="dot", top_k=5, dtype="float64", rank_by="expected")
    assert 0.2 < figure(result, "dot", "expected").mean() / figure(result, "dot").mean() < 1
    assert simcore.verify(result, links, sample=10)
