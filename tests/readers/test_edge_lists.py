import gzip
import io
import sys

import pytest

from simcore import read
from simcore.errors import InputError
from simcore.readers import delimited, streams
from tests.readers.links import links_of

RATED = {("u1", "a"): 4.5, ("u1", "b"): 3, ("u2", "a"): 1}
UNRATED = dict.fromkeys(RATED)
BODY = "u1,a,4.5\nu1,b,3\nu2,a,1\n"
CLEAN = "user,item,rating\n" + BODY


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        BODY,
        BODY.replace(",", "::"),
        BODY.replace(",", " | "),
        "  u1   a  4.5 \r\n u1\tb 3\r\nu2 a 1",
        "u1 a 4,5\nu1 b 3\nu2 a 1\n",
        "u1;a;4,5\nu1;b;3,0\nu2;a;1,0\n",
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        "user,item,rating\n" + BODY.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n \n,,\n"),
        '"u1", "a", "4.5"\n"u1", "b", 3\nu2, a, 1\n',
        "Ratings of May\n\n" + CLEAN,
        "Ratings of May\n" + BODY,
        "Ratings of May,,\n,,\n" + BODY,
        "Export,,\nMade by,Ann,\n,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "% a network\n# 3 links, 2 users\n" + BODY,
        "# item user rating\na u1 4.5\nb u1 3\na u2 1\n",
        "RATING,Movie_ID,userId\n4.5,a,u1\n3,b,u1\n1,a,u2\n",
        "item_id:token\tuser_id:token\trating:float\na\tu1\t4.5\nb\tu1\t3\na\tu2\t1\n",
        ",user,item,rating\n0,u1,a,4.5\n1,u1,b,3\n2,u2,a,1\n",
        "#,user,item,rating\n0,u1,a,4.5\n1,u1,b,3\n2,u2,a,1\n",
        "plant,insect,visits\n" + BODY,
        "u1,a,1700000000,4.5\nu1,b,1700000001,3\nu2,a,1700000002,1\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_spellings_of_one_rated_network(read_text, content):
    assert links_of(read_text(content)) == RATED


@pytest.mark.parametrize(
    "content",
    [
        "u1 a\nu1 b\nu2 a\n",
        "plant,insect,Notes\nu1,a,rare\nu1,b,\nu2,a,\n",
        "plant,insect\nu1,a\nu1,b\nu2,a\n",
        "u1,a,1700000000\nu1,b,1700000001\nu2,a,1700000002\n",
        "u1,a,2024-01-31\nu1,b,2024-01-31\nu2,a,2024-02-01\n",
        "user,item,time\nu1,a,1\nu1,b,2\nu2,a,3\n",
        "user,item,year\nu1,a,1999\nu1,b,2000\nu2,a,2001\n",
        "user,item,value\nu1,a,1700000000\nu1,b,1700000001\nu2,a,1700000002\n",
        "user,item,rating\nu1,a,\nu1,b,\nu2,a,\n",
    ],
)
def test_times_and_blanks_are_not_ratings(read_text, content):
    network = read_text(content)
    assert links_of(network) == UNRATED
    assert network.ratings is None


@pytest.mark.parametrize(
    ("content", "links"),
    [
        ("u1,a,5", {("u1", "a"): 5}),
        ("ann,043935806X\nbob,12\n", {("ann", "043935806X"): None, ("bob", "12"): None}),
        ("u1 a", {("u1", "a"): None}),
        ("1,2,3\n2,3,4\n", {("1", "2"): 3, ("2", "3"): 4}),
        ("ann,pear\nbob,plum\n", {("ann", "pear"): None, ("bob", "plum"): None}),
        ("#a,x\n#b,x\n", {("#a", "x"): None, ("#b", "x"): None}),
        ('u1,12" pizza\nu2,"Al" Y\n', {("u1", '12" pizza'): None, ("u2", '"Al" Y'): None}),
        ('u1,"a\nu2,b\n', {("u1", '"a'): None, ("u2", "b"): None}),
        ('u1,"a,""b"""\nu1,"c\nd"\n', {("u1", 'a,"b"'): None, ("u1", "c\nd"): None}),
        ("u1,a|b,5\nu2,c|d,4\n", {("u1", "a|b"): 5, ("u2", "c|d"): 4}),
        ("u1,café €\n".encode("cp1252"), {("u1", "café €"): None}),
        ('u1,a,"1,234.5"\nu1,b,"2,000"\n', {("u1", "a"): 1234.5, ("u1", "b"): 2000}),
        ("u1;a;1.234\nu1;b;2,5\n", {("u1", "a"): 1234, ("u1", "b"): 2.5}),
        ("u1,a,0\nu1,b,\n", {("u1", "a"): 0, ("u1", "b"): None}),
    ],
)
def test_small_files(read_text, content, links):
    assert links_of(read_text(content)) == links


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("user,item\n", "no rows below"),
        (b"\x00\x01\x02\xff" * 9, "binary"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        ('[{"user": 1, "item": 2}]', "JSON"),
        ("a\nb\nc\n", "one column"),
        (CLEAN + "u3,c\n", "line 5: 'u3,c' has 2 cells"),
        (CLEAN + "\nu3,c,good\n", "line 6: 'good' is not a rating"),
        ("u1,a,five\n" + BODY, "line 1: 'five'"),
        (CLEAN + "u3,c,nan\n", "line 5: 'nan'"),
        (CLEAN + "u3,c,inf\n", "line 5: 'inf'"),
        (CLEAN + "u3,c,1e60\n", "line 5: '1e60' is out of range"),
        (CLEAN + "u3,c,1e-400\n", "line 5: '1e-400' is out of range"),
        (CLEAN + CLEAN, "line 5: the header"),
        (CLEAN + "Total,all,8.5\n", "line 5: 'Total'"),
        ('u1,a,"1,234"\nu2,a,5\n', "decimal="),
        ("u1;a;1.234\nu2;a;5\n", "decimal="),
        ("u1;a;1.5\nu2;a;2,5\n", "decimal="),
        ("u1 a 4,5\nu2 a 3,5\n", "delimiter="),
        ("milk,tea\njam\nmilk,jam,tea\n", "format='baskets'"),
        ("milk,tea,egg\nmilk,jam,tea\n", "format='baskets'"),
        (",a,b\nu1,1,0\nu2,0,1\n", "format='table'"),
        ("user,a,b,c\nu1,1,0,2\nu2,0,1,0\n", "format='table'"),
        ("user,10,20\nu1,5,3\nu2,4,1\n", "format='table'"),
        ("a,b,c\n1,0,1\n0,1,1\n", "zeros and ones"),
        ("whole milk\ntea,jam\ntea,egg\n", "format='baskets'"),
        ("0,1,1,0\n1,0,0,1\n", "format='matrix'"),
        ("shop,town,buyer_ref,thing\ns,t,u1,a\ns,t,u1,b\nr,t,u2,c\n", "`user` and `object`"),
        ("user,rating\nu1,4\nu2,5\n", "`user` and `object`"),
        ("user,item,score,weight\nu1,a,1,2\n", "`rating`"),
        ("plant,insect\n" + "rose,bee\nlily,fly\n" * 6, "header="),
        (f"u1,a\nu1,{'x' * 5000}\n", "line 2: the id .* limit"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_refusals_name_place_and_remedy(read_text, content, message):
    with pytest.raises(InputError, match=message):
        read_text(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ratings": 3}, "Did you mean 'rating'"),
        ({"user": "usr"}, "Did you mean 'user'"),
        ({"user": 0}, "from 1 to 3"),
        ({"user": 1, "object": "user"}, "both name"),
        ({"format": "basket"}, "Did you mean 'baskets'"),
        ({"transpose": "no"}, "true or false"),
        ({"min_user_degree": -1}, "0 or more"),
        ({"min_rating": float("nan")}, "finite"),
        ({"encoding": "klingon"}, "encoding="),
        ({"sheet": "a"}, "does not apply"),
    ],
)
def test_bad_options(read_text, options, message):
    with pytest.raises(InputError, match=message):
        read_text(CLEAN, **options)


def test_options_override_the_rules(read_text):
    assert links_of(read_text(CLEAN, rating="none")) == UNRATED
    assert links_of(read_text("x,a,u1\ny,b,u1\nz,a,u2\n", user="3", object=2)) == UNRATED
    assert links_of(read_text("1,2,3\n" + BODY, header=True)) == RATED
    assert links_of(read_text("1,2,3\n" + BODY, skip_lines=1)) == RATED
    assert links_of(read_text(BODY.replace(",", "→"), delimiter="→")) == RATED
    assert links_of(read_text("u1;a;1.234", decimal="comma")) == {("u1", "a"): 1234}
    assert read_text("u1,чай".encode("cp1251"), encoding="cp1251").objects == ["чай"]


def test_ids_are_kept_exactly(read_text):
    numbers = ["007", "7", "10", str(2**53), str(2**53 + 1), str(2**70)]
    assert read_text("".join(f"1,{text}\n" for text in reversed(numbers))).objects == numbers
    texts = sorted([*numbers, "NA", "1e3", "0x10", "-5"])
    assert read_text("".join(f"1,{text}\n" for text in texts)).objects == texts


def test_missing_ids_are_counted_and_leave_no_trace(read_text, caplog):
    network = read_text(CLEAN + "u9,,2\n,z,3\n,,\n")
    assert (network.users, network.objects, network.source["missing_ids"]) == (["u1", "u2"], ["a", "b"], 2)
    assert "the first is links.csv, line 5" in caplog.text


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("fault", "message"), [("u,a", "has 2 cells"), ("u,a,x", "is not a rating")])
def test_line_numbers_hold_across_blocks(read_text, monkeypatch, end, fault, message):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 998)
    lines = [f"{n},{n % 7},1" if n % 50 else "" for n in range(1, 2000)]
    with pytest.raises(InputError, match=f"line 2000: .* {message}"):
        read_text(end.join([*lines, fault, "u,b,1"]))


def test_a_change_of_encoding_is_refused(read_text, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 64)
    with pytest.raises(InputError, match=r"line 42: .*`encoding`"):
        read_text("u1,é\n".encode() + b"u1,a\n" * 40 + "u2,é\n".encode("cp1252"))


def test_an_endless_line_is_refused(read_text):
    with pytest.raises(InputError, match="line 2: longer than the limit"):
        read_text(b"u1,a\n" + b"x" * (2**24 + 9))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode(), mtime=0))))
    assert links_of(read("-")) == RATED


def test_missing_file_suggests_its_neighbour(saved):
    with pytest.raises(InputError, match=r"Did you mean 'links\.csv'"):
        read(saved(CLEAN).with_name("link.csv"))


def test_the_run_says_what_it_read(read_text, caplog):
    caplog.set_level("INFO", "simcore")
    network = read_text(CLEAN + "u2,a,3\nu2,b,\n")
    assert network.source["file"] == "links.csv"
    assert "user = user, object = item, rating = rating" in caplog.text
    assert "2 users, 2 objects, 4 links, 1 repeats merged" in caplog.text
    assert "Links without a rating: 1" in caplog.text


@pytest.mark.parametrize("pair", [("7", "7.0"), ("caf\u00e9", "cafe\u0301")])
def test_ids_that_look_alike_stay_apart_with_a_note(read_text, caplog, pair):
    assert len(read_text("user,item\nu1,{}\nu2,{}\n".format(*pair)).objects) == 2
    assert "look alike" in caplog.text


def test_quotes_that_swallow_a_line_are_noted(read_text, caplog):
    assert read_text('user,item\nu1,"a\nu2,b"\n').link_count == 1
    assert "holds a line break" in caplog.text


@pytest.mark.parametrize("odd", ["007", "00", "-0", "-7", "+7", "0x7", "7.0", "7e0", "9" * 19, "9" * 25, "٧"])
@pytest.mark.parametrize(("mark", "end"), [(",", "\n"), ("\t", "\r\n"), ("::", "\r"), (" ", "\n")])
def test_an_odd_id_far_into_a_file_of_numbers_keeps_its_spelling(read_text, monkeypatch, odd, mark, end):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(delimited, "CACHED_BYTES", 101)
    plain = [(str(n // 9), str(n % 9), "3") for n in range(1200)]
    for row in ((odd, "7", "2.5"), ("7000", odd, "-1")):
        for place in (1100, 1101, 1102, 1200):
            rows = [*plain[:place], row, *plain[place:]]
            found = read_text(end.join(mark.join(each) for each in [("user", "item", "rating"), *rows]))
            assert links_of(found) == {(user, item): float(rating) for user, item, rating in rows}


@pytest.mark.parametrize("data", ["01,2\n", "1,02\n", "1,2\n03,4", "1,2\r03,4", "1,2\n3,0x4"])
def test_a_padded_number_is_seen_wherever_a_piece_ends(monkeypatch, data):
    for size in range(1, 10):
        monkeypatch.setattr(delimited, "CACHED_BYTES", size)
        assert not delimited._holds_only_plain_numbers(data.encode(), b",")
        assert delimited._holds_only_plain_numbers(b"0,10,1.05\r\n100,0,0.5", b",")
