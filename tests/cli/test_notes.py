"""Notes and errors that keep a reader from drawing a wrong conclusion."""

import logging

import numpy as np
import pytest

import simcore
from simcore.cli.commands import SUMMARIES, find_command
from simcore.cli.main import run
from simcore.data.timeline import Clock


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "simcore")
    rng = np.random.default_rng(0)
    return [
        {"user": f"{user}.0", "item": f"o{rng.integers(20)}", "time": f"2024-01-{day:02}", "home": f"h{user // 2}"}
        for day in range(1, 21)
        for user in range(120)
    ]


@pytest.mark.parametrize("name", [name for name in SUMMARIES if len(find_command(name).arguments) > 1])
def test_a_missing_argument_is_named(name, capsys):
    assert run([name, "first"]) == 2
    assert f"{list(find_command(name).arguments)[-1].upper()} is missing" in capsys.readouterr().err


def test_a_split_by_time_gives_its_dates(log, caplog):
    simcore.evaluate(log, "cn", include_seen=True, split="time")
    assert "from 2024-01-19 to 2024-01-20" in caplog.text


@pytest.mark.parametrize("time", [1706659200, 1706659200_000, 1706659200e9, 20240131, 20240131120000])
def test_times_of_any_known_unit_are_shown_as_dates(time):
    assert Clock(time, dated=False).describe(time) == "2024-01-31"
    assert Clock(37, dated=False).describe(37) == "37"


@pytest.mark.parametrize("command", [simcore.compute, simcore.communities])
def test_groups_say_that_they_ignore_the_times(log, caplog, command):
    pytest.importorskip("igraph")
    options = {"measures": "jac", "trust": True, "resamples": 2} if command is simcore.compute else {"resolution": 1}
    command(log, top_k=3, groups="home", **options)
    assert "the times are ignored" in caplog.text


def test_a_new_user_who_is_known_as_a_float_is_pointed_out(log, caplog):
    simcore.recommend(log, users="7", fill=True)
    assert "Did you mean '7.0'?" in caplog.text
