"""Drawn networks, written in drawn dialects, come back whole."""

import csv
import gzip
import io
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simcore import read
from simcore.data.id_order import sort_ids
from simcore.errors import InputError
from simcore.readers import edge_lists, streams
from tests.readers.links import links_of

numbers = st.integers(0, 12).map(str) | st.integers(0, 10**18).map(str)
words = st.text("ab07é€ ,;|\"'\n", min_size=1, max_size=5).map(str.strip).filter(bool)
ratings = st.none() | st.integers(-99, 99).map(lambda tenths: tenths / 10)


@st.composite
def row_lists(draw):
    users, objects = (
        draw(st.lists(draw(st.sampled_from([numbers, words, numbers | words])), min_size=1, max_size=6))
        for _ in range(2)
    )
    row = st.tuples(st.sampled_from(users), st.sampled_from(objects), ratings, st.integers(1, 2))
    return draw(st.lists(row, min_size=1, max_size=40).filter(lambda rows: any(row[2] != 0 for row in rows)))


@st.composite
def files_of(draw, rows):
    delimiter = draw(st.sampled_from(",;\t|"))
    mark = draw(st.sampled_from(".,"))
    order = draw(st.permutations(range(4)))
    end = draw(st.sampled_from(["\n", "\r\n"]))
    text = io.StringIO()
    text.write(draw(st.sampled_from(["", f"# a note{end}", f"The ratings{end}{end}"])))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer = csv.writer(text, delimiter=delimiter, lineterminator=end, quoting=quoting)
    spelled = [(u, o, "" if r is None else str(r).replace(".", mark), t) for u, o, r, t in rows]
    for row in [("userId", "Item", "rating", "timestamp"), *draw(st.permutations(spelled))]:
        writer.writerow([row[column] for column in order])
    data = text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    return gzip.compress(data) if draw(st.booleans()) else data


def read_bytes(data, block_bytes, **options):
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(streams, "BLOCK_BYTES", block_bytes):
        Path(folder, "links").write_bytes(data)
        return read(Path(folder, "links"), **options)


def in_object_order(ids):
    numeric = all(text.isascii() and text.isdigit() for text in ids)
    return sorted(ids, key=lambda text: (int(text) if numeric else 0, text))


def without_absences(rows):
    rated = {rating for _, _, rating, _ in rows} - {None}
    users, objects, pairs = ({row[part] for row in rows} for part in (0, 1, slice(2)))
    absent = rated == {0, 1} or (len(rated) > 1 and len(pairs) == len(users) * len(objects))
    return [row for row in rows if not absent or row[2] != 0]


def expected_links(rows):
    repeats = defaultdict(list)
    for user, target, rating, time in rows:
        repeats[user, target].append((time, rating))
    latest = {
        pair: [r for time, r in found if r is not None and time == max(each for each, _ in found)]
        for pair, found in repeats.items()
    }
    return {pair: fmean(found) if found else None for pair, found in latest.items()}


@settings(max_examples=150)
@given(st.data(), row_lists())
def test_any_dialect_and_row_order_give_the_same_bits(data, rows):
    one, other = (read_bytes(data.draw(files_of(rows)), size) for size in (64, 2**16))
    assert links_of(one) == pytest.approx(expected_links(without_absences(rows)))
    assert one.users == in_object_order({row[0] for row in rows})
    assert one.objects == in_object_order({row[1] for row in rows})
    assert one.fingerprint == other.fingerprint
    assert one.times.tolist() == other.times.tolist()


@given(st.lists(numbers | numbers.map("0{}".format)) | st.lists(st.text()))
def test_sorted_ids(texts):
    assert sort_ids(texts) == in_object_order(texts)


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*'a10,,;\t "\n\n\r#.é', "user", "item", "::", "2024-01-31"]), max_size=30),
    st.sampled_from(["edges", "edges", "table", "matrix", "baskets", "adjacency"]),
    st.booleans(),
)
def test_any_text_is_read_or_refused_in_words(pieces, layout, one_mode):
    try:
        network = read_bytes("".join(pieces).encode(), 8, format=layout, one_mode=one_mode)
    except InputError:
        return
    assert "" not in network.users
    assert "" not in network.objects
    assert len(links_of(network)) == network.link_count


def test_many_blocks_of_ids_that_rarely_repeat(monkeypatch):
    monkeypatch.setattr(edge_lists, "LOOSE_TEXT_BYTES", 50_000)
    pairs = [(f"{'u' * (n > 9000)}{n * 7 % 5003}", f"o{n * 11 % 3001}") for n in range(20_000)]
    text = "user,item\n" + "".join(f"{user}, {target}\n" for user, target in pairs) + "gone,\n"
    network = read_bytes(text.encode(), 2**14)
    assert set(links_of(network)) == set(pairs)
    assert network.users == sorted({user for user, _ in pairs})
