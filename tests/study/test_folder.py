"""What a study leaves in its folder."""

import csv
import itertools
import json
import re
import sys

import numpy as np
import pandas
import pytest

import simcore
from simcore.catalog.specs import parse_measures
from simcore.engine.sample_comparison import SampleComparison
from simcore.engine.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.report.plot_style import label_points, new_figure
from simcore.sampling.splits import Splitter
from simcore.study import scatter
from simcore.study.design import StudyDesign
from simcore.study.findings import fit_power_law
from tests.networks import computed, random_network, written

NETWORK = random_network(2, 120, 50, 0.15)
QUICK = {"measures": "cn,jac", "eta": 0.5, "repeats": 1, "null_models": "none"}


@pytest.fixture
def without_figures(monkeypatch):
    monkeypatch.setattr("simcore.report.elements.render", lambda *arguments: b"")


def record(folder):
    return json.loads((folder / "study.json").read_text(), parse_constant=pytest.fail)


def test_a_whole_study(tmp_path):
    folder = tmp_path / "study"
    rows = simcore.stability(
        NETWORK, folder, "pa,cn,pc,hc", eta="0.2,0.5", repeats=3, ranking=True, length=5, filter_repeats=1
    )
    assert [row["rho"] for row in rows] == sorted((row["rho"] for row in rows), reverse=True)
    with open(folder / "repeats.csv") as file:
        repeats = list(csv.DictReader(file))
    assert len(repeats) == 4 * 3 * (2 + 2)
    own = [row for row in repeats if (row["network"], row["eta"], row["measure"]) == ("input", "0.5", "hc")]
    (hc,) = (row for row in rows if row["measure"] == "hc")
    for name in ("rho", "mean_rank"):
        values = [float(row[name]) for row in own]
        assert [hc[name], hc[f"{name}_sd"]] == pytest.approx([np.mean(values), np.std(values, ddof=1)])
    (direct,) = simcore.compare(*Splitter(NETWORK, 0).split_links(NETWORK, 1), "hc", ranking=True, length=5)
    assert [direct["mu"], direct["mean_rank"]] == pytest.approx([float(own[1]["mu"]), float(own[1]["mean_rank"])])
    study = record(folder)
    assert study["ranked"] == rows
    assert study["options"]["seed"] == 0
    assert study["fit"]["measures"] >= 3
    assert {(row["filter"], row["protocol"]) for row in study["filter_repeats"]} == {
        ("similarity", "plain"),
        ("stability", "literal"),
        *itertools.product(["stability", "random", "candidates"], ["paper", "nested"]),
    }
    for gain in study["filter_gains"]:
        same = [
            row
            for row in study["filter_summary"]
            if all(row[key] == gain[key] for key in ("measure", "filter", "protocol"))
        ]
        assert gain["mean_rank"] == min(row["mean_rank"] for row in same if row["mean_rank"])
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert (
        len(re.findall(r'src="data:image/png', page))
        == len(list(folder.glob("*.png")))
        == len(list(folder.glob("*.pdf")))
        == 9
    )
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert [path.name for path in tmp_path.iterdir()] == ["study"]


@pytest.mark.usefixtures("without_figures")
def test_a_seed_fixes_the_study_at_any_thread_count(tmp_path):
    options = {"measures": "pc,aa,hc", "eta": [0.3], "repeats": 2, "ranking": True, "filter_repeats": 1}
    for name, more in {"a": {"threads": 1}, "b": {"threads": 3, "memory": "300kB"}, "c": {"seed": 1}}.items():
        simcore.stability(NETWORK, tmp_path / name, **options, **more)
    assert record(tmp_path / "a") == record(tmp_path / "b")
    assert record(tmp_path / "a")["repeats"] != record(tmp_path / "c")["repeats"]


@pytest.mark.parametrize("text", ["u: a", "u: a=1 b=2 c=3 d=4. v: a=2 b=2 c=3 d=1. w: a=1 b=5 c=2 d=1"])
def test_a_tiny_network_gets_reasons_and_no_nan(tmp_path, text):
    name = "links.csv" if sys.platform == "win32" else "<img src=x> $a_{$ & =1.csv"
    rows = simcore.stability(
        written(tmp_path, text, name), tmp_path / "s", "cn,pa,hc", eta="0.05,0.5", repeats=2, ranking=True
    )
    assert all(row["reason"] for row in rows if row["rho"] is None or row["mean_rank"] is None)
    page = re.sub(r'src="data[^"]*"', "", (tmp_path / "s" / "report.html").read_text(encoding="utf-8"))
    assert "<img src=x>" not in page
    assert "There is no" in page
    assert not re.search(r"\bnan\b", page + (tmp_path / "s" / "summary.csv").read_text(), re.I)
    assert record(tmp_path / "s")


@pytest.mark.usefixtures("without_figures")
def test_a_folder_with_other_content_is_never_overwritten(tmp_path):
    simcore.stability(NETWORK, tmp_path, **QUICK | {"null_models": "all"})
    with pytest.raises(simcore.InputError, match="force=True"):
        simcore.stability(NETWORK, tmp_path, **QUICK)
    simcore.stability(NETWORK, tmp_path, force=True, **QUICK)
    assert not (tmp_path / "null_models.png").exists()
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "report.html").write_text("mine")
    for target in (tmp_path, tmp_path / "other", tmp_path / "notes.txt"):
        with pytest.raises(simcore.InputError, match="new or empty folder"):
            simcore.stability(NETWORK, target, force=True, **QUICK)
    assert (tmp_path / "notes.txt").read_text() == (tmp_path / "other" / "report.html").read_text() == "mine"


@pytest.mark.usefixtures("without_figures")
def test_a_split_by_time_compares_early_with_late(tmp_path):
    lines = ["user,item,timestamp"]
    for start, text in ((1_600_000_000, "u1:a u1:b u2:b u2:c"), (1_700_000_000, "u3:a u3:b u4:a u4:b u4:c")):
        lines += [f"{link.replace(':', ',')},{start}" for link in text.split()]
    (tmp_path / "timed.csv").write_text("\n".join(lines))
    (row,) = simcore.stability(tmp_path / "timed.csv", tmp_path / "s", "cn", eta=0.5, split="time")
    assert [row["mu"], row["rho"], row["repeats"]] == pytest.approx([0.5, 0.5, 1])
    with pytest.raises(simcore.InputError, match="`time`"):
        simcore.stability(NETWORK, tmp_path / "t", split="time")


@pytest.mark.parametrize("points", [10_000, 50])
def test_scatter_points_are_pairs_that_are_not_zero_twice(monkeypatch, points):
    monkeypatch.setattr(scatter, "POINTS", points)
    samples = Splitter(NETWORK, 0).split_links(NETWORK, 0, 0.3)
    agreement = SampleComparison(samples, ScoreSpec(parse_measures("hc,pa").specs), "shared", Resources())
    arrays = scatter.sample_scatter_points(agreement, 0, Resources())
    compared = np.outer(agreement.compared, agreement.compared) & ~np.eye(50, dtype=bool)
    for key in ("hc", "pa"):
        pairs = np.array([computed(sample, key, dtype="float64")[compared] for sample in samples])
        shown = (pairs / pairs.mean(axis=1, keepdims=True))[:, pairs.any(axis=0)]
        drawn = arrays[f"points {key}"]
        assert drawn.shape[1] == min(points, shown.shape[1])
        assert np.abs(drawn[:, :, None] - shown[:, None, :]).sum(axis=0).min(axis=1).max() < 2e-6  # float32
        assert arrays[f"share {key}"] == pytest.approx(pairs.any(axis=0).mean())


def test_crowded_labels_do_not_overlap():
    axes = new_figure(8, 5.5).add_subplot(xlim=(0, 1), ylim=(0, 1))
    places = np.random.default_rng(0).normal(0.8, 0.01, (20, 2))
    label_points(axes, [(x, y, f"measure {number}") for number, (x, y) in enumerate(places)])
    boxes = [label.get_window_extent() for label in axes.texts]
    assert len(boxes) == 20
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_the_power_law_is_a_line_through_the_logarithms():
    rows = [{"rho": rho, "mean_rank": 0.02 * abs(rho) ** -1.5} for rho in (0.1, 0.3, 0.9, -0.2)]
    assert fit_power_law(rows) == pytest.approx({"A": 0.02, "B": 1.5, "r_squared": 1, "measures": 3, "reason": None})


def test_etas():
    assert StudyDesign().etas == [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5]
    assert StudyDesign(eta="0.5, .1").etas == StudyDesign(eta=np.array([0.1, 0.5])).etas == [0.1, 0.5]
    for bad in ("0.6", "0", "0,5", "", "nan", "0.1,...", [], "0.0001,0.0002,...,0.5"):
        with pytest.raises(simcore.InputError, match="eta"):
            StudyDesign(eta=bad)


def test_a_split_by_time_cuts_rows_before_it_merges_them():
    early, late = [("u", "a"), ("u", "b"), ("v", "b"), ("v", "c")], [("u", "a"), ("u", "b"), ("w", "b"), ("w", "c")]
    rows = [(*link, time) for time, links in ((16e8, early), (17e8, late)) for link in links]
    log = pandas.DataFrame(rows, columns=["user", "item", "timestamp"])
    (row,) = simcore.stability(log, measures="cn", eta=0.5, split="time")
    assert [row["compared_objects"], row["mu"], row["rho"]] == pytest.approx([3, 0, 1])
    assert "rho_noise" in row
