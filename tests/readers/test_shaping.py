"""Repeats, times, sides, minimums and names."""

import numpy as np
import pytest

from simcore import read
from simcore.data.events import Events, merge_events
from simcore.data.ids import Ids
from simcore.errors import InputError
from simcore.readers.files import read_id_rows
from tests.readers.links import links_of

REPEATED = "u1,a,5\nu1,b,1\nu1,a,2\n"


def test_repeats(read_text):
    assert links_of(read_text(REPEATED)) == {("u1", "a"): 3.5, ("u1", "b"): 1}
    assert links_of(read_text(REPEATED, duplicates="sum")) == {("u1", "a"): 7, ("u1", "b"): 1}
    assert links_of(read_text("u1,a\nu1,a\nu1,b", duplicates="sum")) == {("u1", "a"): 2, ("u1", "b"): 1}
    assert links_of(read_text("u1,a,0.1\n" * 3)) == {("u1", "a"): 0.1}
    with pytest.raises(InputError, match="'u1', 'a' is repeated"):
        read_text(REPEATED, duplicates="error")


@pytest.mark.parametrize(
    "time",
    [
        "1706725800",
        "2024-01-31 18:30",
        "2024-01-31T19:30:00+01:00",
        "2024/01/31 18:30",
        "31.01.2024 18:30:00",
        "1/31/2024 6:30 PM",
        "31 Jan 2024 18:30",
    ],
)
def test_the_latest_repeat_wins(read_text, time):
    network = read_text(f"user,item,rating,time\nu1,a,2,{time}\nu1,a,5,2020-01-01\nu1,a,4,\n")
    assert (network.ratings.tolist(), network.times.tolist()) == ([2], [1706725800])


def test_unclear_dates_stop_a_run_only_where_they_matter(read_text):
    text = "user,item,rating,date\nu1,a,1,01/02/2024\nu1,a,2,02/01/2024\n"
    with pytest.raises(InputError, match=r"line 2: .*date_order"):
        read_text(text)
    assert read_text(text, date_order="day-first").ratings.tolist() == [1]
    assert read_text(text, date_order="month-first").ratings.tolist() == [2]
    assert read_text(text, time="none").ratings.tolist() == [1.5]
    assert read_text(text.replace("a,2", "b,2")).times is None


def test_transpose(read_text):
    turned = {("a", "u1"): 3.5, ("b", "u1"): 1}
    assert links_of(read_text(REPEATED, transpose=True)) == turned
    assert links_of(read(read_text(REPEATED), transpose=True)) == turned


def test_one_mode(read_text):
    text = "2,10,1\n10,2,3\n3,3,9\n10,1,4\n"
    for network in (read_text(text, one_mode=True), read(read_text(text), one_mode=True)):
        assert network.one_mode
        assert network.users is network.objects
        assert network.users == ["1", "2", "3", "10"]
        assert links_of(network) == {("2", "10"): 2, ("10", "2"): 2, ("1", "10"): 4, ("10", "1"): 4}
        assert (network.source["self_links"], network.source["links"]) == (1, 2)
    assert read_text(text, one_mode=True, duplicates="error").link_count == 4


def test_min_rating_comes_after_merging_and_keeps_ids(read_text):
    network = read_text(REPEATED + "u2,c,4\nu3,c,\n", min_rating=4)
    assert links_of(network) == {("u2", "c"): 4}
    assert network.object_degrees.tolist() == [0, 0, 1]
    assert network.user_degrees.tolist() == [0, 1, 0]


def test_minimum_degrees_hold_together(read_text):
    text = "u0,a,1\nu0,A,1\nu1,b,2\nu1,c,3\nu2,b,4\nu2,c,5\nu2,a,6\n"
    network = read_text(text, min_user_degree=2, min_object_degree=2)
    assert links_of(network) == {("u1", "b"): 2, ("u1", "c"): 3, ("u2", "b"): 4, ("u2", "c"): 5}
    assert (network.users, network.objects) == (["u1", "u2"], ["b", "c"])
    with pytest.raises(InputError, match="No link is left"):
        read_text(text, min_object_degree=3)


def test_a_network_without_options_is_returned_as_it_is():
    network = read(np.eye(2))
    assert read(network) is network


@pytest.mark.parametrize(
    "names",
    [
        'movieId,title,genres\n1,"Up, Up",a|b\n9,Other,c\n2,311,d\n',
        "title\tid\nUp, Up\t1\n311\t2\n",
        "1::Up, Up::a|b\n2::311::c\n",
    ],
)
def test_names(read_text, saved, names):
    network = read_text("u1,1\nu1,2\nu1,3\n", names=saved(names, "names"))
    assert network.names == ["Up, Up", "311", ""]


@pytest.mark.parametrize(
    ("names", "message"),
    [("7,x\n", "names none"), ("1,x\n1,y\n", "line 2: .* both"), ("1,x\n2,y, z\n", "line 2: .*quotes")],
)
def test_bad_names(read_text, saved, names, message):
    with pytest.raises(InputError, match=message):
        read_text("u1,1\nu1,2\n", names=saved(names, "names"))


def test_id_rows(saved):
    assert read_id_rows(saved('id\r\n007\r\n\r\nUp, Up\r\n"a b"\r\n'), 1) == [
        ("id",),
        ("007",),
        ("Up, Up",),
        ("a b",),
    ]
    assert read_id_rows(saved("a;b\n1;2\n".encode("utf-16")), 2) == [("a", "b"), ("1", "2")]
    with pytest.raises(InputError, match="line 2"):
        read_id_rows(saved("a,b\nc\n"), 2)


def test_ratings_follow_their_links_where_keys_fill_all_64_bits():
    positions = np.arange(2**15, dtype=np.int32)[::-1]
    network = merge_events(Events(Ids(2**20), Ids(2**31 - 1), positions * 32, positions * 2**16, positions / 2))
    assert np.array_equal(network.link_users(), positions[::-1] * 32)
    assert np.array_equal(network.ratings, network.link_objects / 2**17)
