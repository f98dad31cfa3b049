"""What shops, spreadsheets and lab software add to the files that they export."""

import pandas as pd
import pytest

from simcore import InputError, read
from tests.readers.links import links_of
from tests.readers.tables import KINDS, source_of


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("labels", [("Shipped at", "Ordered at"), ("timestamp", "date"), ("shipped_at", "Datum")])
@pytest.mark.parametrize("step", [1, -1])
def test_a_full_time_goes_before_a_mostly_empty_one(tmp_path, kind, labels, step):
    rows = [("user", "item", *labels), ("a", "x", "2023-05-09", "2023-05-01")]
    rows += [(user, "y", None, "2023-05-02") for user in "abc"]
    network = read(source_of(kind, [row[::step] for row in rows], tmp_path), since="2023-01-01")
    assert (network.source["time_column"], network.link_count) == (labels[1], 4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("step", [1, -1])
def test_a_mostly_empty_column_is_no_rival(tmp_path, caplog, kind, step):
    rows = [("client", "sku", "invoice"), ("a", "x", "i1"), ("a", "y", None), ("b", "x", None), ("c", "y", None)]
    network = read(source_of(kind, [row[::step] for row in rows], tmp_path))
    assert (network.source["user_column"], network.link_count) == ("client", 4)
    assert "passed over 'invoice' as mostly empty" in caplog.text


def test_a_surer_label_wins_though_it_is_mostly_empty(read_text):
    network = read_text("user,item,rating,count\na,x,,3\nb,x,,2\nc,y,5,1\n")
    assert links_of(network) == {("a", "x"): None, ("b", "x"): None, ("c", "y"): 5}


def test_a_mostly_empty_guess_for_an_id_stops_the_run(read_text):
    with pytest.raises(InputError, match="'invoice' is mostly empty"):
        read_text("kunde,item,invoice\na,x,i1\na,y,\nb,x,\nc,y,\n")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("label", ["Quantity", "qty_sold", "Menge"])
def test_returns_stop_the_run(tmp_path, kind, label):
    source = source_of(kind, [("user", "item", label), ("a", "x", 10), ("a", "x", -1), ("b", "x", 2)], tmp_path)
    with pytest.raises(InputError, match="count with negative entries"):
        read(source, rating=label)
    assert links_of(read(source, rating=label, duplicates="sum")) == {("a", "x"): 9, ("b", "x"): 2}


def test_returns_in_a_later_file(saved):
    files = [saved("user,item,qty\na,x,10\nb,x,2\n", "1.csv"), saved("user,item,qty\na,x,-1\n", "2.csv")]
    with pytest.raises(InputError, match="count with negative entries"):
        read(files)


@pytest.mark.parametrize(
    ("text", "rating"),
    [
        ("user,item,rating\na,x,5\na,x,-1\nb,x,1\n", 2),
        ("a,x,1\na,x,-1\nb,x,1\n", 0),
        ("a,x,3.5\na,x,-1.5\nb,x,1\n", 1),
        ("a,x,4\na,x,2\nb,x,-3\nb,y,-5\nc,y,-1\n", 3),
        ("user,item,quantity\na,x,-1\nb,x,2\n", -1),
    ],
)
def test_other_negative_ratings_are_merged_as_usual(read_text, text, rating):
    assert links_of(read_text(text))["a", "x"] == rating


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("header", "objects"),
    [
        ([("Town", "Sales", None, None), (None, "tea", "jam", "rye")], ["tea", "jam", "rye"]),
        ([("Town", "Sales", "Sales", "Sales"), (None, 2020, 2021, 2022)], ["2020", "2021", "2022"]),
        ([(None, "In", None, "Out"), ("Town", "tea", "jam", "tea")], ["In tea", "In jam", "Out tea"]),
    ],
)
def test_a_header_of_several_rows(tmp_path, kind, header, objects):
    source = source_of(kind, [*header, ("Ayr", 11, 0, 35), ("Ely", 7, 20, 4), ("Rye", 0, 9, 6)], tmp_path)
    with pytest.raises(InputError, match="format='table'"):
        read(source)
    network = read(source, format="table")
    assert (network.users, network.objects, network.link_count) == (["Ayr", "Ely", "Rye"], objects, 7)


def test_a_first_link_is_no_second_header(read_text):
    text = "bill,part,\n1,A85,gift\n" + "".join(f"{n},{n + 70},\n" for n in range(2, 8))
    assert ("1", "A85") in links_of(read_text(text, user="bill", object="part"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("position", [1, 3])
def test_a_table_passes_over_a_column_of_text(tmp_path, caplog, kind, position):
    rows = [["otu", "gut", "soil"], ["o1", 2, 0], ["o2", 3, 8]]
    for row, text in zip(rows, ["lineage", "Fungi; Mucor", "Archaea"], strict=True):
        row.insert(position, text)
    network = read(source_of(kind, rows, tmp_path), format="table")
    assert links_of(network) == {("o1", "gut"): 2, ("o2", "gut"): 3, ("o2", "soil"): 8}
    assert "'lineage'" in caplog.text


def test_one_word_among_numbers_is_an_error(read_text):
    with pytest.raises(InputError, match="'many' is not a rating") as error:
        read_text("otu,gut,soil\no1,2,many\no2,3,8\n", format="table")
    assert "rating=" not in str(error.value)


def test_a_word_does_not_make_the_first_row_a_header(read_text):
    text = "#OTU ID\tgut\tsoil\tlineage\no1\t{}\t1\tFungi\no2\t3\t8\tArchaea\n"
    assert read_text(text.format(2), format="table").objects == ["gut", "soil"]
    with pytest.raises(InputError, match="'many' is not a rating"):
        read_text(text.format("many"), format="table")


GUARDED = [("user", "item"), ("a", '="007"'), ("a", '=""'), ("b", '="08"'), ("c", "007")]


@pytest.mark.parametrize("kind", ["csv", "parquet", "frame", "unquoted"])
def test_guarded_ids(tmp_path, saved, kind):
    source = saved("\n".join(map(";".join, GUARDED))) if kind == "unquoted" else source_of(kind, GUARDED, tmp_path)
    assert set(links_of(read(source))) == {("a", "007"), ("b", "08"), ("c", "007")}


def test_guarded_ids_in_baskets_and_names(read_text):
    names = pd.DataFrame({"id": ['="01"'], "name": ["tea"]})
    network = read_text('="01",="02"\n="",="01"\n', format="baskets", names=names)
    assert (network.objects, network.names[0], network.link_count) == (["01", "02"], "tea", 3)


@pytest.mark.parametrize("mark", ["!", "//"])
@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
def test_comments_above_rows_that_lack_their_last_cells(read_text, mark, delimiter):
    rows = [["db", f"g{n}", f"t{n % 2}", "ref", "note"][: 3 if n == 2 else 5] for n in range(5)]
    text = f"{mark}version: 2\n" + f"{mark} made by a, b and c\n" * 40 + "\n".join(map(delimiter.join, rows))
    assert set(links_of(read_text(text, user=2, object=3))) == {(f"g{n}", f"t{n % 2}") for n in range(5)}


def test_an_id_may_begin_like_a_comment(read_text):
    assert read_text("!!!,rock\nabba,pop\n!!!,pop\n").link_count == 3


def test_only_tabs_allow_longer_rows(read_text):
    text = "a,x\nb,y\nc,y,extra\nd,x\n"
    assert read_text(text.replace(",", "\t"), user=1, object=2).link_count == 4
    with pytest.raises(InputError, match="has 3 cells"):
        read_text(text, user=1, object=2)


@pytest.mark.parametrize("count", [5, 1500])
def test_a_short_row_needs_named_columns(read_text, count):
    text = "user,item,rating,note\n" + "".join(f"u{n},o{n % 3},4,ok\n" for n in range(count))
    with pytest.raises(InputError, match="has 3 cells"):
        read_text(text + "v,o1,5\n")
    assert read_text(text + "v,o1,5\n", user="user", object="item").link_count == count + 1
    with pytest.raises(InputError, match="has 2 cells"):
        read_text(text + "v,o1\n", user="user", object="item")
