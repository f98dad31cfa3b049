"""The default study estimates from samples what --exact computes, and its errors say how well."""

import json

import numpy as np
import pytest

import simcore
from simcore.cli.main import run
from simcore.sampling.splits import Splitter
from simcore.study import design, row_sampling
from simcore.study.row_sampling import RowSampler
from tests.processes import SAMPLE, skip_plots

FIGURES = ("mu", "sigma", "rho")


@pytest.fixture
def few_rows(monkeypatch):
    """Treat the sample as a large network."""
    monkeypatch.setattr(row_sampling, "MIN_UPDATES", 0)
    monkeypatch.setattr(row_sampling, "MIN_ROWS", 80)
    monkeypatch.setattr(design, "_LINKS_IN_ALL", 0)


def study(measures="cn,jac,lhn,ra,md,pa", **options):
    return simcore.stability(SAMPLE, measures=measures, **{"eta": 0.5, "null_models": "none"} | options)


def figures(rows, names=FIGURES):
    return np.array([[row[name] for name in names] for row in sorted(rows, key=lambda row: row["measure"])])


def test_each_row_stands_for_itself_on_average(few_rows):
    network = simcore.read(SAMPLE)
    sampler = RowSampler(network, Splitter(network, 0), by_user=False)
    weights = np.array([sampler.split(0.5, repeat)[1] for repeat in range(400)])
    assert (weights > 0).mean() < 0.6
    means = weights.mean(axis=0)[:-1]
    assert np.abs(means - 1).mean() < 0.1
    assert means.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("options", [{}, {"split": "users"}, {"objects": "paper"}, {"objects": "all"}], ids=str)
def test_sampled_figures_lie_within_their_errors_of_the_exact_ones(few_rows, options):
    sampled, exact = study(**options), study(exact=True, **options)
    gaps = np.abs(figures(sampled) - figures(exact))
    errors = figures(sampled, [f"{name}_error" for name in FIGURES])
    assert gaps.max() > 1e-4
    assert np.mean(gaps <= 2 * errors) >= 0.85
    assert gaps[:, -1].max() < 0.03


def test_a_small_input_is_not_sampled_and_repeats_are_exact(monkeypatch):
    exact = study(exact=True)
    assert figures(study()) == pytest.approx(figures(exact), rel=1e-9)
    monkeypatch.setattr(row_sampling, "MIN_UPDATES", 0)
    monkeypatch.setattr(row_sampling, "MIN_ROWS", 80)
    assert list(study(repeats=20)) == list(exact)
    assert exact[0]["rho_error"] == pytest.approx(exact[0]["rho_sd"] / 20**0.5)


def test_repeats_are_added_only_while_the_error_is_large(few_rows, monkeypatch):
    assert study()[0]["repeats"] == 20
    monkeypatch.setattr("simcore.study.schedule.TARGET_ERROR", 1)
    rows = study(eta="0.2,0.5", ranking=True, filter_repeats=0, measures="jac")
    assert {row["eta"]: row["repeats"] for row in rows.findings.summary} == {0.2: 3, 0.5: 8}
    assert 0 < rows[0]["mean_rank"] < 0.5


@pytest.mark.parametrize("options", [{}, {"one_mode": True}], ids=str)
def test_neither_threads_nor_the_engine_change_a_sampled_study(few_rows, monkeypatch, options):
    monkeypatch.setattr("simcore.study.schedule.TARGET_ERROR", 1)
    one = study("jac,md,pa", threads=1, **options)
    assert list(study("jac,md,pa", threads=3, **options)) == list(one)
    assert figures(study("jac,md,pa", engine="numpy", **options)) == pytest.approx(figures(one), rel=1e-9)


def test_the_points_of_the_scatter_plot_stand_for_all_pairs(few_rows):
    sampled, exact = (study("jac", **options).findings.scatter for options in ({}, {"exact": True}))
    for name in ("share jac", "zero jac"):
        assert sampled[name] == pytest.approx(exact[name], rel=0.2)


def test_top_k_sets_the_lists_the_words_and_the_command(tmp_path, monkeypatch, capsys):
    skip_plots(monkeypatch)
    monkeypatch.setattr("simcore.study.schedule._PAIRS_AT_ONCE", 100)
    words = ["stability", str(SAMPLE), str(tmp_path), "--eta=0.5", "--repeats=2", "--measures=pa,cn,jac", "--top-k=3"]
    assert run(words) == 0
    printed = capsys.readouterr().out
    assert "--top-k=3" in printed
    assert "3 nearest neighbors" in (tmp_path / "report.html").read_text()
    examples = json.loads((tmp_path / "study.json").read_text())["examples"]
    assert max(len(half) for example in examples for half in example["halves"]) == 3
    table = printed.partition("All measures\n")[2].partition("\n\n")[0]
    assert table.splitlines()[-1].split()[0] == "pa"
    assert printed.splitlines()[-1].startswith("Verdict: ")
