"""A row rated 0 is a link, except among zeros and ones or in a list of every pair."""

import networkx as nx
import pytest

from simcore import InputError, compute, evaluate, read, verify
from simcore.data.events import EventLog
from simcore.readers.cells import OUTCOME_WORDS
from simcore.readers.inputs import read_filtered_and_unfiltered
from tests.readers.links import links_of
from tests.readers.tables import KINDS, source_of

OUTCOMES = [("ann", "tea", 1), ("ann", "jam", 0), ("bob", "tea", 1), ("bob", "rye", 1), ("cy", "oil", 0)]
EVERY_PAIR = [("ann", "tea", 3), ("ann", "jam", 0), ("bob", "tea", 0), ("bob", "jam", 2)]


def as_text(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows])


def above_zero(rows):
    return {(user, target): rating for user, target, rating in rows if rating}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [OUTCOMES, EVERY_PAIR])
def test_absent_rows_go_and_their_ids_stay(tmp_path, caplog, kind, rows):
    source = source_of(kind, [("user", "item", "value"), *rows], tmp_path)
    network = read(source)
    assert links_of(network) == above_zero(rows)
    assert network.users == sorted({row[0] for row in rows})
    assert network.objects == sorted({row[1] for row in rows})
    assert network.source["absent_rows"] == 2
    assert "min_rating=0 keeps them" in caplog.text
    assert read(source, min_rating=0).link_count == len(rows)


@pytest.mark.parametrize("rows", [EVERY_PAIR[:3], [*EVERY_PAIR[:3], EVERY_PAIR[0]], [*OUTCOMES, ("cy", "tea", 0.5)]])
def test_any_other_zero_is_a_link(read_text, rows):
    network = read_text(as_text("user,item,rating", rows))
    assert links_of(network) == {(user, target): rating for user, target, rating in rows}
    assert "absent_rows" not in network.source


@pytest.mark.parametrize("spelling", [("0", "1"), ("0.0", "1.0"), ("False", "TRUE"), ("no", "Yes")])
@pytest.mark.parametrize("header", ["user,item,rating", "user,item,label", "drug,gene,is_present"])
def test_spellings_of_zero_and_one(read_text, header, spelling):
    rows = [(user, target, spelling[rating]) for user, target, rating in OUTCOMES]
    assert links_of(read_text(as_text(header, rows))) == above_zero(OUTCOMES)


def test_absent_rows_go_before_repeats_are_merged(read_text):
    network = read_text("user,item,rating,time\na,x,1,1\na,x,0,2\nb,y,0,3\nb,x,1,4\n")
    assert links_of(network) == {("a", "x"): 1, ("b", "x"): 1}
    assert sorted(EventLog(network, "--split=time").times) == [1, 4]


def test_the_rule_is_judged_before_the_window(read_text):
    scale = "user,item,rating,time\na,x,5,1\na,y,0,2\nb,y,1,3\n"
    assert read_text(scale, since=2).link_count == 2
    every_pair = "user,item,rating,time\na,x,5,1\na,y,0,2\nb,x,3,3\nb,y,2,1\n"
    assert links_of(read_text(every_pair, since=2)) == {("b", "x"): 3}
    assert read_text(every_pair, since=2).users == ["a", "b"]
    with pytest.raises(InputError, match="Every row in the window"):
        read_text(every_pair, since=2, until=3)


@pytest.mark.parametrize("options", [{"transpose": True}, {"one_mode": True}, {"min_user_degree": 1}])
def test_a_network_keeps_the_zeros_that_it_has(read_text, options):
    network = read_text(as_text("user,item,rating", OUTCOMES), min_rating=0)
    assert read(network, **options).source["links"] == len(OUTCOMES)


@pytest.mark.parametrize("more", ["", "b,a,2\nc,a,0\nc,b,3\n", "a,a,0\n"])
def test_every_pair_of_nodes(read_text, more):
    assert read_text("from,to,weight\na,b,2\na,c,0\nb,c,3\n" + more, one_mode=True).source["links"] == 2


def test_a_graph_follows_the_rule():
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(OUTCOMES)
    assert links_of(read(graph)) == above_zero(OUTCOMES)


@pytest.mark.parametrize("label", [*OUTCOME_WORDS.split(), "isClick", "y_true", "Ground truth"])
def test_an_outcome_is_the_rating_among_other_columns(read_text, label):
    rows = [(rating, user, target, 7) for user, target, rating in OUTCOMES]
    assert links_of(read_text(as_text(f"{label},user,item,position", rows))) == above_zero(OUTCOMES)


def test_an_outcome_is_no_id(read_text):
    assert links_of(read_text("label,drug,gene\n1,7,8\n0,7,9\n1,6,9\n")) == {("7", "8"): 1, ("6", "9"): 1}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("label", ["is_weekend", "reordered", "geklickt"])
def test_an_unfamiliar_flag_stops_the_run(tmp_path, kind, label):
    rows = [(user, target, bool(rating), "2024-01-31") for user, target, rating in OUTCOMES]
    source = source_of(kind, [("user", "item", label, "date"), *rows], tmp_path)
    with pytest.raises(InputError, match=f"rating='{label}'.*rating='none'"):
        read(source)
    assert links_of(read(source, rating=label)) == above_zero(OUTCOMES)
    assert read(source, rating="none").link_count == len(OUTCOMES)


def test_zeros_far_down_a_file_count(read_text):
    rows = [(n // 3, n, int(n < 1500)) for n in range(1600)]
    assert read_text(as_text("user,item,label", rows)).link_count == 1500
    with pytest.raises(InputError, match="holds only 0 and 1"):
        read_text(as_text("user,item,etiqueta", rows))


def test_an_unfamiliar_flag_is_the_rating_in_a_list_of_every_pair(read_text):
    rows = [(user, target, min(rating, 1)) for user, target, rating in EVERY_PAIR]
    assert links_of(read_text(as_text("site,species,vorhanden", rows))) == above_zero(rows)


@pytest.mark.parametrize(
    "text",
    [
        "order_id,product_id,add_to_cart_order,reordered\n1,7,1,0\n1,8,2,1\n2,7,3,0\n",
        "user,item,is_deleted\n1,7,0\n1,8,0\n2,7,0\n",
        "user,item,rating,liked\n1,7,2,0\n1,8,5,1\n2,7,3,0\n",
    ],
)
def test_a_flag_that_is_no_outcome_drops_nothing(read_text, text):
    assert read_text(text).link_count == 3


@pytest.mark.parametrize("labels", ["clicked,purchased", "score,label"])
def test_rival_outcomes_stop_the_run(read_text, labels):
    with pytest.raises(InputError, match="could hold the rating"):
        read_text(f"user,item,{labels}\na,x,1,0\nb,y,1,1\n")


CHANGED_MIND = "user,item,rating\na,x,1\na,x,0\na,y,1\nb,x,1\nb,y,1\nb,z,0\n"


@pytest.mark.parametrize(("minimum", "rating", "count"), [(1, 1, 4), (0.5, 1, 4), (0, 0.5, 5), (-1, 0.5, 5)])
def test_only_a_minimum_of_zero_or_less_keeps_the_zeros(saved, minimum, rating, count):
    network, seen = read_filtered_and_unfiltered(saved(CHANGED_MIND), {"min_rating": minimum})
    assert (links_of(network)["a", "x"], network.link_count, seen.link_count) == (rating, count, count)


@pytest.mark.parametrize("options", [{}, {"min_rating": 4}])
@pytest.mark.parametrize(("label", "precision"), [(1, 1), (0, 0.5)])
def test_a_test_row_labelled_zero_is_no_hit(saved, options, label, precision):
    training = saved("user,item,rating\na,x,5\nb,x,5\nb,y,5\nc,x,5\nd,z,5\n")
    test = saved(f"user,item,label\na,y,1\nc,y,{label}\nc,z,1\nd,x,0\n", "test.csv")
    accuracy = evaluate(training, test=test, measures="cn", length=1, **options)
    assert [row["precision"] for row in accuracy if row["measure"] == "cn"] == [precision]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CHANGED_MIND + "c,x,\n", {}),
        (CHANGED_MIND, {"min_rating": 1}),
        ("user,item,qty\na,x,9\na,x,-1\na,y,2\n", {"min_rating": 1}),
        ("plot,x,y\na,1,2\nb,3,5\nAll,4,7\n", {"format": "table"}),
    ],
)
def test_a_result_from_before_these_rules_is_verified(saved, monkeypatch, text, options):
    path = saved(text)
    with monkeypatch.context() as patch:
        for rule in ("edge_lists.count_absent_rows", "edge_lists.refuse_returns", "tables._refuse_margins"):
            patch.setattr(f"simcore.readers.{rule}", lambda *_: 0)
        result = compute(path, measures="cn", **options)
    assert verify(result, path)
    assert not verify(result, saved("user,item,rating\na,x,2\nb,y,3\n" if "format" not in options else "p,x\na,1\n"))
