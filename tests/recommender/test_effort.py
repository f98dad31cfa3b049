"""The default `evaluate` scores as many users and hold-outs as its budget allows, and --exact scores all."""

import pytest

import simcore
from simcore.recommender import effort
from tests.processes import SAMPLE


def evaluate(**options):
    return list(simcore.evaluate(SAMPLE, "jac,md", **options))


def count_users(row):
    return row["returning_users"] + row["new_users"]


@pytest.fixture
def no_budget(monkeypatch):
    monkeypatch.setattr(effort, "BUDGET_TERMS", 0)
    monkeypatch.setattr(effort, "BUDGET_TERMS_PER_LINK", 0)
    monkeypatch.setattr(effort, "MIN_USERS", 40)


def test_a_small_input_gets_the_exact_figures():
    assert evaluate() == evaluate(exact=True) == evaluate(repeats=5)


def test_past_the_budget_users_are_sampled_and_the_error_says_so(no_budget):
    sampled, exact = evaluate(), {row["measure"]: row for row in evaluate(exact=True)}
    assert evaluate(threads=1) == sampled
    for row in sampled:
        whole = exact[row["measure"]]
        assert (count_users(row), row["repeats"], whole["repeats"]) == (40, 1, 5)
        assert count_users(whole) > 60
        assert row["ndcg_error"] > whole["ndcg_error"]
        assert abs(row["ndcg"] - whole["ndcg"]) < 2.5 * row["ndcg_error"]
    assert count_users(evaluate(repeats=1)[0]) > 60


def test_no_holdout_is_added_once_the_error_is_small(monkeypatch):
    monkeypatch.setattr("simcore.recommender.accuracy.TARGET_ERROR", 1)
    assert evaluate() == evaluate(repeats=1)


def test_exact_refuses_a_sample():
    with pytest.raises(simcore.InputError, match="Leave one of them out"):
        evaluate(exact=True, sample_users=10)
