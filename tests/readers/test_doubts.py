"""Files that could be read in two ways are read rightly, or stop with advice that gives the right network."""

import re
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from bs4 import dammit

from simcore import read
from simcore.errors import InputError
from simcore.readers import streams
from tests.readers.links import links_of

BASKETS = {"1": "tea jam milk", "2": "tea", "3": "jam milk", "4": "tea milk"}
ONE_HOT = "tea,jam,milk\n1,1,1\n1,0,0\n0,1,1\n1,0,1\n"


def pairs(lists):
    return {(user, target) for user, objects in lists.items() for target in objects.split()}


def advised(source, **options):
    """The network after following the first sentence of advice that gives values, as often as it takes."""
    for _ in range(3):
        try:
            return read(source, **options)
        except InputError as error:
            flags = re.search(r"[Gg]ive ((?:--[a-z-]+(?:=[^\s,]*[^\s,.])? ?)+)", error.message)[1]
            for name, _, value in (flag[2:].partition("=") for flag in flags.split()):
                value = {"": True, "true": True, "false": False}.get(value, int(value) if value.isdigit() else value)
                options[name.replace("-", "_")] = str(value) if name == "missing" else value
    raise AssertionError(f"Still refused with {options}")


@pytest.mark.parametrize(
    "header", ["drug,target,source", "drug,source,target", "source,drug,target", "gene,to,from", "user,source,target"]
)
def test_source_and_target_are_ids_only_as_the_leading_pair(read_text, header):
    text = f"{header}\naspirin,COX1,ChEMBL\naspirin,COX2,DrugBank\ncaffeine,COX1,DrugBank\n"
    with pytest.raises(InputError, match="`user` and `object`"):
        read_text(text)
    assert read_text(text, user=1, object=2).users == ["aspirin", "caffeine"]


@pytest.mark.parametrize(
    "text",
    [
        "source,target,type\nu,a,x\n",
        "target,source,type\na,u,x\n",
        "id,date,from,to,type\n1,2024-01-31,u,a,x\n",
        "drug,target\nu,a\n",
        "drug,target,score,source\nu,a,1,x\n",
        "source,user,item,target\nx,u,a,y\n",
    ],
)
def test_source_and_target_where_there_is_no_doubt(read_text, text):
    assert set(links_of(read_text(text, header=True))) == {("u", "a")}


@pytest.mark.parametrize(
    ("labels", "early", "late"),
    [
        ("year,month,day", "2019,1,28", "2024,6,2"),
        ("year,month,date", "2019,1,28", "2024,6,2"),
        ("order_dow,order_hour_of_day", "6,23", "0,8"),
        ("day,time", "1,2330", "2,800"),
        ("watch_time,kind", "300,x", "20,x"),
    ],
)
def test_a_part_of_a_date_is_no_time(read_text, labels, early, late):
    network = read_text(f"user,item,rating,{labels}\nann,tea,1,{early}\nann,tea,5,{late}\n")
    assert network.times is None
    assert links_of(network) == {("ann", "tea"): 3}


@pytest.mark.parametrize(
    ("labels", "early", "late"),
    [
        ("date,time", "2019-01-28,23:30", "2024-06-02,08:00"),
        ("time,day", "2330,2019-01-28", "800,2024-06-02"),
        ("year,timestamp,release_date", "2019,1,2001-01-01", "2019,2,2000-01-01"),
    ],
)
def test_the_whole_date_is_the_time(read_text, labels, early, late):
    assert links_of(read_text(f"user,item,rating,{labels}\nann,tea,1,{early}\nann,tea,5,{late}\n")) == {
        ("ann", "tea"): 5
    }


@pytest.mark.parametrize("label", ["price", "sales_value", "amount", "Value ($)", "age"])
def test_only_a_rating_or_a_count_is_taken_for_one(read_text, caplog, label):
    text = f"t_dat,customer_id,article_id,{label},channel_id\n2024-01-02,ann,0101,0.05,2\n2024-01-03,bob,0101,3,1\n"
    assert read_text(text).ratings is None
    assert f"'{label}', give `rating`" in caplog.text
    assert read_text(text, rating=label).ratings.tolist() == [0.05, 3]
    assert read(pd.DataFrame({"drug": ["a", "b"], "gene": ["x", "x"], label: [2, 3]})).ratings is None


@pytest.mark.parametrize("label", ["weight", "value", "rating_value", "play_count", "Quantity", "num_visits", "V3"])
def test_ratings_and_counts_by_name(read_text, label):
    assert read_text(f"user,item,{label}\nann,tea,2\nbob,tea,3\n").ratings.tolist() == [2, 3]


@pytest.mark.parametrize("mark", ["\t", ",", " ", "|"])
@pytest.mark.parametrize("block_bytes", [16, 2**20])
def test_a_point_beside_whole_numbers_may_mark_thousands(read_text, monkeypatch, mark, block_bytes):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    text = "user,item,plays\nann,jam,700\nann,tea,3.503\nbob,jam,1.400\n".replace(",", mark)
    with pytest.raises(InputError, match=r"line 3: '3\.503' may have a decimal mark or a thousands mark"):
        read_text(text)
    assert read_text(text, decimal="comma").ratings.tolist() == [700, 3503, 1400]
    assert read_text(text, decimal="point").ratings.tolist() == [700, 3.503, 1.4]
    assert read_text(text.replace("1.400", "0.400")).ratings.tolist() == [700, 3.503, 0.4]
    assert read_text(text.replace("700", "7.000")).ratings.tolist() == [7, 3.503, 1.4]


def test_thousands_points_in_tables_and_frames(read_text):
    with pytest.raises(InputError, match="thousands mark"):
        read_text(",tea,jam\nann,3.503,700\n", format="table")
    with pytest.raises(InputError, match="thousands mark"):
        read(pd.DataFrame({"user": [1, 2], "item": [1, 1], "plays": ["3.503", "700"]}))
    assert read(pd.DataFrame({"user": [1, 2], "item": [1, 1], "plays": [3.503, 700]})).ratings.tolist() == [3.503, 700]


@pytest.mark.parametrize(
    "spell",
    [
        ",".join,
        ", ".join,
        ";".join,
        "|".join,
        " ".join,
        repr,
        lambda ids: repr(ids).replace("'", '""'),
        lambda ids: repr(ids).replace(",", ""),
    ],
)
@pytest.mark.parametrize("lists_first", [False, True])
def test_objects_in_one_cell(saved, spell, lists_first):
    rows = [("order_id", "items"), *((user, f'"{spell(objects.split())}"') for user, objects in BASKETS.items())]
    path = saved("".join(",".join(row[::-1] if lists_first else row) + "\n" for row in rows))
    with pytest.raises(InputError, match="several ids in one cell"):
        read(path)
    assert set(links_of(advised(path))) == pairs(BASKETS)
    assert len(read(path, list_separator="none").objects) == 4


@pytest.mark.parametrize(
    ("text", "links"),
    [("order,items\n1,tea|jam\n2,egg\n", 3), ('session,pages\n1,"10,11"\n2,"11,12"\n3,"12,10,13"\n', 7)],
)
def test_lists_that_share_nothing_or_look_like_fractions(saved, text, links):
    assert advised(saved(text)).link_count == links


@pytest.mark.parametrize("text", ["item,rating,source\na,1,web\n", "gene,source,score\nMYC,Reactome,1\n"])
def test_a_later_source_is_no_id_for_want_of_another(read_text, text):
    with pytest.raises(InputError, match="where each row came from"):
        read_text(text)


def test_lists_of_users_and_of_repeat_customers(saved):
    authors = saved("authors,paper\nann;bob,p1\nbob;cy;dee,p2\ncy;ann,p3\n")
    assert set(links_of(advised(authors, header=True))) == pairs(
        {"ann": "p1 p3", "bob": "p1 p2", "cy": "p2 p3", "dee": "p2"}
    )
    orders = saved("user,items,rating\nann,tea|jam,1\nann,milk|tea|,1\nbob,jam|milk,2\nbob,,3\n")
    network = advised(orders)
    assert links_of(network) == dict.fromkeys(pairs({"ann": "tea jam milk"}), 1) | {
        ("bob", "jam"): 2,
        ("bob", "milk"): 2,
    }
    assert network.source["missing_ids"] == 1


@pytest.mark.parametrize(
    "ids",
    [
        ["Smith, Ann", "Smith, Bob", "Jones, Ann", "Jones, Bob"],
        ["Matrix, The (1999)", "Good, the Bad and the Ugly, The", "Heat", "The Heat"],
        ["Books|Crime", "Books|Crime|Noir", "Books", "Music|Jazz"],
        ["whole milk", "milk chocolate", "chocolate", "chocolate milk"],
    ],
)
def test_ids_with_marks_in_them_are_no_lists(read_text, ids):
    text = "user,item\n" + "".join(f'{user},"{each}"\n' for user in "ab" for each in ids)
    assert read_text(text).objects == sorted(ids)


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "parquet", "jsonl"])
@pytest.mark.parametrize("layout", ["auto", "adjacency", "no users"])
def test_columns_of_lists(tmp_path, kind, layout):
    columns = {"order": [1, 2, 3, 4], "things": [objects.split() for objects in BASKETS.values()]}
    if layout == "no users":
        layout = "auto"
        del columns["order"]
    source = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}.get(kind, lambda _: tmp_path / kind)(
        columns
    )
    if kind == "parquet":
        pq.write_table(pa.table(columns), source)
    elif kind == "jsonl":
        pl.DataFrame(columns).write_ndjson(source)
    assert set(links_of(read(source, format=layout))) == pairs(BASKETS)


def test_lists_with_gaps_and_with_ratings_beside_them():
    frame = pl.DataFrame(
        {"user": ["1", "2", "3", "4"], "item": [[7, 8], [], None, [None, 8]], "rating": [[1, 2], [], None, [3, 4]]}
    )
    network = read(frame)
    assert links_of(network) == {("1", "7"): 1, ("1", "8"): 2, ("4", "8"): 4}
    assert (network.source["missing_ids"], network.users.integer_type, network.objects.integer_type) == (
        3,
        None,
        "int64",
    )
    with pytest.raises(InputError, match="row 1: 2 ids, but a list of 1"):
        read(pl.DataFrame({"user": [1], "item": [[7, 8]], "rating": [[1]]}))
    with pytest.raises(InputError, match="either the users or the objects"):
        read(pl.DataFrame({"user": [[1]], "item": [[7, 8]]}))


@pytest.mark.parametrize(("tag", "mark"), [("#tag", ","), ("%20", "\t"), ("#😀", " ")])
@pytest.mark.parametrize("tagged", [1, 100])
@pytest.mark.parametrize("comment", ["", "# made today\n"])
def test_ids_that_look_like_comments_are_not_dropped(saved, tag, mark, tagged, comment):
    rows = [(f"{tag if n < tagged else 'word'}{n % 5}", str(n)) for n in range(200)]
    path = saved(comment + "".join(mark.join(row) + "\n" for row in rows))
    with pytest.raises(InputError, match="may be a comment or data"):
        read(path)
    assert set(links_of(advised(path))) == set(rows)


def test_tags_in_baskets_and_among_other_rows(saved):
    assert advised(saved("#a,#b\n#a\nc,#a\n"), format="baskets").link_count == 5
    assert read(saved("#a,1\nb,1\n#c,2\n")).users == ["#a", "#c", "b"]
    assert read(saved("#made,today\nuser,item\nb,1\n")).users == ["b"]
    assert list(read(saved("user,item\nu,#a\n"), names=saved("#a,Tag\nb,Bee\n", "names.csv")).names) == ["Tag"]


@pytest.mark.parametrize("start", ["#", "# ", "%", "## version 2\n#"])
@pytest.mark.parametrize(
    "options",
    [
        {"user": "node1", "object": "node2"},
        {"user": "#node1", "object": 2},
        {"user": 1, "object": 2, "header": True},
        {},
    ],
)
def test_a_header_behind_a_comment_mark(read_text, start, options):
    text = f"{start}node1\tnode2\tcoexpression\tcombined_score\nA1\tB2\t0.1\t0.9\nA1\tC3\t0.2\t0.8\n"
    assert links_of(read_text(text, **options)) == {("A1", "B2"): 0.9, ("A1", "C3"): 0.8}
    assert read_text(text, rating="coexpression", **options).ratings.tolist() == [0.1, 0.2]


@pytest.mark.parametrize("layout", ["auto", "baskets", "adjacency"])
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("sets.gmt", "{user}\tabout {user}\t{objects}"),
        ("sets.txt", "{user}\thttp://example.org/{user}\t{objects}"),
        ("count-first.dat", "{count}\t{objects}"),
        ("count-second.dat", "{user}\t{count}\t{objects}"),
    ],
)
def test_cells_before_each_list(saved, layout, name, line):
    lines = [
        line.format(user=user, count=len(ids.split()), objects="\t".join(ids.split())) for user, ids in BASKETS.items()
    ]
    path = saved("\n".join(lines), name)
    with pytest.raises(InputError, match="skip_cells=1"):
        read(path, format=layout)
    assert set(links_of(advised(path, format=layout))) == pairs(BASKETS)


@pytest.mark.parametrize("layout", ["auto", "baskets", "adjacency"])
def test_graph_files_are_named(saved, layout):
    pajek = saved('% two modes\n*Vertices 4 2\n1 "ann"\n2 "bob"\n3 "tea"\n4 "jam"\n*Edges\n1 3 1\n1 4 1\n2 3 1\n')
    with pytest.raises(InputError, match=r"Pajek file. Save its links as a file with one link a line\.$"):
        read(pajek, format=layout)
    assert set(links_of(read(pajek, skip_lines=7))) == pairs({"1": "3 4", "2": "3"})
    with pytest.raises(InputError, match="GML"):
        read(saved("graph\n[\n node [\n id 0\n ]\n]\n"), format=layout)


@pytest.mark.parametrize(
    "header", ["", "Item1,Item2,Item3\n", "V1,V2,V3\n", "0,1,2\n", "first,second,third\n", "items\n"]
)
@pytest.mark.parametrize("gap", ["", "NA", "nan", "#N/A"])
def test_baskets_with_a_header_or_padding(saved, header, gap):
    rows = [[*objects.split(), gap, gap][:3] for objects in BASKETS.values()]
    path = saved(header + "".join(",".join(row) + "\n" for row in rows))
    assert set(links_of(advised(path, format="baskets"))) == pairs(BASKETS)


@pytest.mark.parametrize(
    ("above", "before"),
    [
        ("Sales of May\n\n", ""),
        ("Sales of May,,\nShop 7,,\nItem 1,Item 2,Item 3\n", ""),
        ("till,Item1,Item2,Item3\n", "A,"),
        ("order,date,Item1,Item2,Item3\n", "7,2024-01-31,"),
    ],
)
def test_baskets_below_a_title_or_beside_other_columns(saved, above, before):
    path = saved(above + "".join(before + ids.replace(" ", ",") + "\n" for ids in BASKETS.values()))
    assert set(links_of(advised(path, format="baskets"))) == pairs(BASKETS)


def test_a_column_after_the_baskets_is_refused(read_text):
    with pytest.raises(InputError, match="'Notes' seems to hold no objects"):
        read_text("Item1,Item2,Notes\ntea,jam,paid\n", format="baskets")


def test_baskets_that_only_look_headed_or_padded(saved):
    assert read(saved("0 1 2\n3 4\n5\n"), format="baskets").link_count == 6
    assert read(saved("i1,i2,i3\ni2,i4\n"), format="baskets").link_count == 5
    assert read(saved("1 7\n2 7 8\n"), format="adjacency").link_count == 3
    assert read(saved("u,http://a.org,5,1700000000\nv,http://b.org,,1700000001\n")).link_count == 2
    assert "NA" in read(saved("NA,EU\nAS,NA\n"), format="baskets").objects
    assert "NA" in read(saved("EU,NA\nAS,NA\n"), format="baskets", missing="none").objects
    assert advised(saved("7,8,9\n7,0,0\n8,0,0\n"), format="baskets").objects == ["7", "8", "9"]
    with_users = saved("order_id,item1,item2\n7,tea,jam\n8,tea,\n")
    assert set(links_of(advised(with_users, format="baskets"))) == pairs({"7": "tea jam", "8": "tea"})


@pytest.mark.parametrize("layout", ["auto", "table", "matrix"])
@pytest.mark.parametrize("spelling", [("1", "0", "jam"), ("True", "False", "jam"), ("1", "0", "book")])
def test_one_hot_columns_keep_their_names(saved, layout, spelling):
    yes, no, jam = spelling
    path = saved(ONE_HOT.replace("1", yes).replace("0", no).replace("jam", jam))
    expected = {(str(int(user) - 1), target.replace("jam", jam)) for user, target in pairs(BASKETS)}
    assert set(links_of(advised(path, format=layout))) == expected
    assert set(links_of(advised(pd.read_csv(path), format=layout))) == expected


def test_missing_cells(read_text, caplog):
    text = "user,item,rating\nann,tea,NA\nann,NA,2\nbob,#N/A,3\nbob,tea,4\n#REF!,tea,5\n"
    network = read_text(text, missing="NA")
    assert (links_of(network), network.source["missing_ids"]) == ({("ann", "tea"): None, ("bob", "tea"): 4}, 3)
    assert read_text(text, rating="none").objects == ["NA", "tea"]
    assert "'NA' is among the objects" in caplog.text
    assert read_text(text, rating="none", missing="none").link_count == 5
    assert read_text("ann,jam,NA\nbob,tea,2\ncy,tea,3\n", missing="NA").link_count == 3
    assert links_of(read_text("1,7,3\n2,-1,4\n", missing="-1")) == {("1", "7"): 3}
    assert links_of(read_text(",a,b\nu,NA,2\n", format="table", missing="NA")) == {("u", "b"): 2}
    assert list(read_text("user,item\nann,POST\nann,tea\nbob,DOT\n", missing="POST,DOT").objects) == ["tea"]


@pytest.mark.parametrize("block_bytes", [16, 2**20])
@pytest.mark.parametrize(
    "data",
    [
        "user,item\nann,Müsli\nbob,café\n".encode("cp850"),
        "user,item\nann,café\nbob,tea\n".encode() + b"cy,caf\xe9\n",
        b"user,item\ncy,caf\xe9\nbob,tea\n" + "ann,café\n".encode(),
        "user,item\nann,чай\nbob,tea\n".encode() + b"cy,\x81\n",
    ],
)
def test_text_in_no_known_encoding_stops_whatever_detector_is_installed(read_text, monkeypatch, block_bytes, data):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(dammit, "_chardet_dammit", lambda _: "cp1256")
    with pytest.raises(InputError, match=r"line \d: the bytes .*`encoding`"):
        read_text(data)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_known_encodings_ask_no_detector(read_text, monkeypatch, encoding):
    monkeypatch.setattr(dammit, "_chardet_dammit", lambda _: sys.exit("asked"))
    assert read_text("user,item\nann,café €\nbob,„Gruß“\n".encode(encoding)).objects == ["café €", "„Gruß“"]


@pytest.mark.parametrize(
    ("text", "options", "note"),
    [
        ("user,isbn\nann,9.78044E+12\nbob,12\n", {}, "rounded"),
        ("user;isbn\n9,78044E+12;a\nbob;b\n", {}, "rounded"),
        ("4e+15 7\n7\n", {"format": "baskets"}, "rounded"),
        ("% sym unweighted\n% 2 3 3\n1 2\n1 3\n", {}, "one_mode=True"),
        ("# Undirected graph: a.txt\n# FromNodeId\tToNodeId\n1\t2\n", {}, "one_mode=True"),
    ],
)
def test_notes(read_text, caplog, text, options, note):
    read_text(text, **options)
    assert note in caplog.text


def test_no_note_where_all_is_well(read_text, caplog):
    read_text("% sym unweighted\n1 2\n1 3\n", one_mode=True)
    read_text("% bip unweighted\n1 2\n1 3\n")
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


PRODUCTS = {"product_id": [7, 8], "maker": [69, 2], "what": ["Tea", "Jam"]}
BOUGHT = "user,item\nann,7\nann,8\n"


@pytest.mark.parametrize("kind", ["frame", "parquet", "csv", "bare"])
def test_numbers_are_not_taken_for_names(read_text, tmp_path, kind):
    frame = pd.DataFrame(PRODUCTS)
    names = frame if kind == "frame" else tmp_path / "names"
    if kind == "parquet":
        frame.to_parquet(names)
    elif kind != "frame":
        frame.to_csv(names, index=False, header=kind == "csv")
    with pytest.raises(InputError, match="name_column"):
        read_text(BOUGHT, names=names)
    assert read_text(BOUGHT, names=names, name_column=3 if kind == "bare" else "what").names == ["Tea", "Jam"]
    assert read_text(BOUGHT, names=names, name_column=2).names == ["69", "2"]


@pytest.mark.parametrize(
    "names",
    [
        {7: "Tea", "8": "Jam", 9: None},
        pd.Series(["Tea", "Jam", None], [7.0, 8.0, 9.0]),
        pd.DataFrame({"brand_name": ["a", "b"], "title": ["Tea", "Jam"], "id": [7, 8]}),
        pd.DataFrame({"id": [7, 8], "name": ["Tea", "Jam"]}).set_index("id"),
        pl.DataFrame({"row": [8, 7], "item": [7, 8], "maker_name": ["a", "b"], "product_name": ["Tea", "Jam"]}),
    ],
)
def test_names_from_python_objects(read_text, names):
    assert read_text(BOUGHT, names=names).names == ["Tea", "Jam"]
    assert read(read_text(BOUGHT), names=names).names == ["Tea", "Jam"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": list(range(10**5))}, "a dict from ids"),
        ({"names": pd.DataFrame({"id": [7], "first_name": ["a"], "last_name": ["b"]})}, "each of"),
        ({"name_column": 2, "format": "adjacency"}, "does not apply"),
        ({"skip_cells": 1}, "does not apply"),
    ],
)
def test_names_and_cells_that_cannot_serve(read_text, options, message):
    with pytest.raises(InputError, match=message) as refusal:
        read_text(BOUGHT, **options)
    assert len(str(refusal.value)) < 300
