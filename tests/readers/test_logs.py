"""Logs: rows with times and repeats, windows of time, and users who are robots."""

import datetime
import random

import numpy as np
import pytest

import simcore
from simcore import read
from simcore.cli.main import run
from simcore.data.events import EventLog
from simcore.errors import InputError
from tests.processes import arguments_of
from tests.readers.links import links_of


def log_rows(seed):
    draw = random.Random(seed)
    return [(draw.randrange(12), draw.randrange(9), draw.randrange(1, 6), draw.randrange(20)) for _ in range(90)]


def as_text(rows):
    return "user,item,rating,time\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("duplicates", ["merge", "sum", "max"])
@pytest.mark.parametrize("shape", [{}, {"transpose": True}, {"one_mode": True}])
@pytest.mark.parametrize(
    "pruning", [{}, {"min_rating": 4}, {"min_rating": 3, "min_user_degree": 3, "max_user_degree": 8}]
)
def test_each_side_of_a_cut_is_the_network_of_its_own_rows(read_text, duplicates, shape, pruning):
    rows = log_rows(len(pruning))
    at_once = read_text(as_text(rows), duplicates=duplicates, **shape, **pruning)
    in_steps = read(read(read_text(as_text(rows), duplicates=duplicates), **shape), **pruning)
    for network in (at_once, in_steps):
        log = EventLog(network, "--split=time")
        for early in (True, False):
            side = as_text(row for row in rows if (row[3] < 12) == early)
            alone = links_of(read_text(side, duplicates=duplicates, min_rating=pruning.get("min_rating"), **shape))
            part = log.network((log.times < 12) == early)
            assert links_of(part) == {(u, o): r for (u, o), r in alone.items() if u in part.users and o in part.objects}
            assert (part.users, part.objects, part.is_sample) == (network.users, network.objects, True)


def test_only_timed_repeats_are_kept(read_text):
    assert read_text("user,item,rating\na,x,1\na,x,2\n").repeats is None
    assert read_text("user,item,time\na,x,1\na,y,2\n").repeats is None
    network = read_text("user,item,time\na,x,1\na,y,2\na,x,3\n")
    assert sorted(network.repeats.times) == [1, 3]
    assert network.times_fingerprint != read_text("user,item,time\na,x,2\na,y,2\na,x,3\n").times_fingerprint
    assert network.times_fingerprint == read_text("user,item,time\na,x,3\na,y,2\na,x,1\n").times_fingerprint


def test_a_pair_dropped_for_its_rating_stays_out_once_the_ratings_are_gone(read_text):
    liked = read_text("user,item,rating,time\na,x,5,1\na,x,1,2\na,y,4,1\na,y,5,3\n", min_rating=4)
    log = EventLog(read(liked, rating="none"), "--split=time")
    assert links_of(log.network(log.times < 2)) == {("a", "y"): None}


def test_a_later_view_does_not_erase_a_purchase(read_text):
    text = "user,item,rating,time\na,x,5,1\na,x,1,2\na,y,,1\na,y,2,2\nb,x,-3,1\nb,x,-1,1\n"
    assert links_of(read_text(text, duplicates="max")) == {("a", "x"): 5, ("a", "y"): 2, ("b", "x"): -1}
    assert read_text("a,x\na,x\nb,x\n", duplicates="max", header=False).ratings is None


@pytest.mark.parametrize("style", ["%Y-%m-%d", "%d.%m.%Y %H:%M", "%Y%m%d", "%Y%m%d%H%M%S", 1, 10**3, 10**9])
@pytest.mark.parametrize(
    "since", ["2024-02-01", "2024-02", "1 Feb 2024", 20240201, 1706745600, datetime.date(2024, 2, 1)]
)
def test_a_window_holds_its_start_and_not_its_end(read_text, style, since):
    days = [datetime.datetime(2024, *day, tzinfo=datetime.UTC) for day in [(1, 31), (2, 1), (2, 29), (3, 1)]]
    times = [day.strftime(style) if isinstance(style, str) else int(day.timestamp()) * style for day in days]
    rows = list(zip(["old", "10", "9", "9"], "abcb", [1, 2, 3, 4], times, strict=True))
    alone = read_text(as_text(rows[1:3]))
    window = {"since": since, "until": "2024-03-01"}
    assert read_text(as_text(rows), **window).fingerprint == alone.fingerprint
    assert read(read_text(as_text(rows)), **window).fingerprint == alone.fingerprint


def test_a_window_of_a_network_sees_its_merged_rows_and_keeps_its_names(read_text):
    network = read_text("user,item,rating,time\na,x,5,1\na,y,2,9\na,z,3,2\na,z,1,8\n", names={"y": "Y", "z": "Z"})
    early = read(network, until=5)
    assert links_of(early) == {("a", "x"): 5, ("a", "z"): 3}
    assert list(early.names) == ["", "Z"]


def test_dates_before_1973_and_plain_numbers(read_text):
    assert links_of(read_text("user,item,date\na,x,1950-01-01\nb,y,1971-01-01\n", since=1960)) == {("b", "y"): None}
    assert links_of(read_text("user,item,time\na,x,1950\nb,y,1971\nc,z,\n", since=1960)) == {("b", "y"): None}


@pytest.mark.parametrize(
    ("source", "since", "message"),
    [
        ("user,item\na,x\n", "2024-01-01", "no times"),
        (np.eye(2), "2024-01-01", "no times"),
        ("user,item,time\na,x,3\n", "2024-01-01", "plain numbers"),
        ("user,item,time\na,x,2024-01-05\n", "01/02/2024", "no clear date"),
        ("user,item,time\na,x,2024-01-05\n", "last week", "no clear date"),
        ("user,item,time\na,x,2024-01-05\n", 30, "no clear date"),
        ("user,item,time\na,x,2024-01-05\n", "2025", "run from 2024-01-05"),
        ("user,item,time\na,x,01/02/2024\n", "2024", "day or the month"),
    ],
)
def test_a_window_that_cannot_apply_is_refused(saved, source, since, message):
    with pytest.raises(InputError, match=message):
        read(saved(source) if isinstance(source, str) else source, since=since)


@pytest.mark.parametrize("robots", [1, 3])
def test_robots_are_named_and_the_advice_removes_them(read_text, caplog, robots):
    people = [(f"u{user}", item) for user in range(60) for item in range(user % 7, user % 7 + 2 + user % 4)]
    text = "user,item\n" + "".join(f"{user},{item}\n" for user, item in people)
    clean = links_of(read_text(text))
    assert not caplog.messages or "work" not in caplog.text
    text += "".join(f"bot{robot},{item}\n" for robot in range(robots) for item in range(300))
    read_text(text)
    assert all(f"'bot{robot}' (300 links)" in caplog.text for robot in range(robots))
    assert "max_user_degree=5 " in caplog.text
    assert links_of(read_text(text, max_user_degree=5)) == clean
    with pytest.raises(InputError, match="No link is left"):
        read_text(text, max_user_degree=1)


def test_a_result_and_the_advised_command_repeat_the_reading(saved, tmp_path, capsys):
    draw = random.Random(0)
    rows = [
        (user, f'"{draw.randrange(15)}|NA|{draw.randrange(15)}"', draw.randrange(1, 6), f"2024-0{month}-15")
        for user in range(40)
        for month in range(1, 7)
    ]
    path, result = saved(as_text(rows)), tmp_path / "result.h5"
    options = {"since": datetime.date(2024, 2, 1), "until": datetime.datetime(2024, 6, 1, 8), "max_user_degree": 7}
    options |= {"duplicates": "max", "list_separator": "|", "missing": "NA"}
    simcore.compute(path, result, measures="cos", names={3: "Three"}, engine="numpy", **options)
    assert simcore.verify(result, path).ok
    assert not simcore.verify(result, path, until="2024-07").ok
    (command,) = [
        row["command"] for row in simcore.advise(path, measures="sal", engine="numpy", **options) if row["pick"]
    ]
    assert run([*arguments_of(command), "--engine=numpy"]) == 0
    network = read(path, **options)
    assert f"{len(network.users)} users, 15 objects, {network.link_count} links" in capsys.readouterr().err
