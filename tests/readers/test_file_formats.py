"""Valid but unusual files are read, or refused for the true reason."""

import bz2
import datetime
import io
import json
import lzma
import struct
import zipfile

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from simcore import InputError, read
from tests.readers.fuzzing import zipped
from tests.readers.links import links_of

FIRST, SECOND = b"user,item\n1,2\n", b"3,4\n"
BOTH = {("1", "2"), ("3", "4")}


def make_workbook(rows, old=b"", new=b""):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    assert old in members[sheet]
    return zipped(members | {sheet: members[sheet].replace(old, new)})


@pytest.mark.parametrize(
    "value",
    [
        *(datetime.timedelta(hours=hours) for hours in (0.5, 24, 30, 1440, -2)),
        datetime.time(6),
        datetime.datetime(2024, 1, 31, 6),
    ],
)
def test_excel_durations_and_times_are_what_openpyxl_gives(read_text, value):
    data = make_workbook([("user", "item"), ("ann", value), ("bob", "tea")])
    expected = openpyxl.load_workbook(io.BytesIO(data)).active["B2"].value
    assert set(read_text(data, list_separator="none").objects) == {str(expected), "tea"}


TABLE = [("user", "item", "rating"), (1, 2, 5), (3, 4, 1)]


@pytest.mark.parametrize("dimension", [b"A1", b"A1:B2", b"B2:C3", b"A1:C2", b"A1:XFD1048576"])
def test_a_wrong_dimension_loses_no_cells(read_text, dimension):
    assert links_of(read_text(make_workbook(TABLE, b"A1:C3", dimension))) == {("1", "2"): 5, ("3", "4"): 1}


@pytest.mark.parametrize("piece", [7, 2**20])
@pytest.mark.parametrize(
    ("old", "new"), [(b'<row r="3"', b'<row r="2"'), (b'<row r="1"', b"<row ht='9' r='0'"), (b'r="A2"', b'r="D2"')]
)
def test_rows_or_cells_out_of_order_are_refused(read_text, monkeypatch, old, new, piece):
    monkeypatch.setattr("simcore.readers.workbooks._SCANNED_BYTES", piece)
    assert read_text(make_workbook(TABLE)).link_count == 2
    with pytest.raises(InputError, match=r"damaged workbook .*(follows row|out of order)"):
        read_text(make_workbook(TABLE, old, new))


def test_empty_rows_and_cells_far_from_the_table_do_no_harm(read_text):
    far = b'<c r="XFD3"/></row><row r="1048576"><c r="A1048576"/></row></sheetData>'
    assert read_text(make_workbook(TABLE, b"</row></sheetData>", far)).link_count == 2


@pytest.mark.parametrize("at_once", [1, 2**16])
@pytest.mark.parametrize("padding", [b"", bytes(4), bytes(512)])
@pytest.mark.parametrize("pack", [lzma.compress, bz2.compress])
def test_padding_between_and_after_streams(read_text, monkeypatch, pack, padding, at_once):
    monkeypatch.setattr("simcore.readers.streams._PACKED_BYTES", at_once)
    start = pack(FIRST) + padding
    assert set(links_of(read_text(start + pack(SECOND) + padding))) == BOTH
    for rest in (SECOND, pack(SECOND)[:1], pack(SECOND)[:-1], b"\0" + pack(SECOND)[1:]):
        with pytest.raises(InputError, match="damaged"):
            read_text(start + rest)


@pytest.mark.parametrize("magic", [0x184D2A50, 0x184D2A5F])
def test_skippable_zstandard_frames(read_text, magic):
    frames = [pa.compress(part, "zstd", asbytes=True) for part in (FIRST, SECOND)]
    data = b"".join(struct.pack("<III", magic, 4, len(frame)) + frame for frame in frames)
    assert set(links_of(read_text(data))) == BOTH
    with pytest.raises(InputError, match="damaged"):
        read_text(data[:-2])


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (pa.compress(FIRST, "lz4", asbytes=True), "LZ4"),
        (lzma.compress(FIRST, lzma.FORMAT_ALONE), "LZMA"),
        (b"\x28\xb5\x2f\xfd\x00\xa8\x71\0\0" + FIRST, "--long=31"),
    ],
    ids=["lz4", "lzma", "long window"],
)
def test_other_packing_is_named(read_text, data, reason):
    with pytest.raises(InputError, match=reason):
        read_text(data)


def write_h5ad(path, sparse, unreadable=None):
    """Write the 2 x 2 identity matrix. One dataset may have a filter from the range that HDF5 keeps for tests."""
    arrays = {"X/data": [1.0, 1.0], "X/indices": [0, 1], "X/indptr": [0, 1, 2]} if sparse else {"X": np.eye(2)}
    arrays |= {"obs/ids": [b"a", b"b"], "var/ids": [b"x", b"y"]}
    with h5py.File(path, "w") as file:
        for key, values in arrays.items():
            array = np.array(values)
            if key == unreadable:
                layout = {"chunks": array.shape, "compression": 300, "allow_unknown_filter": True}
                dataset = file.create_dataset(key, array.shape, array.dtype, **layout)
                dataset.id.write_direct_chunk((0,) * array.ndim, b"packed")
            else:
                file.create_dataset(key, data=array, compression="gzip")
        file["X"].attrs.update({"shape": (2, 2), "encoding-type": "csr_matrix"})
        file["obs"].attrs["_index"] = file["var"].attrs["_index"] = "ids"
    return path


@pytest.mark.parametrize("key", ["X", "X/data", "X/indptr", "var/ids"])
def test_a_missing_hdf5_filter_is_named(tmp_path, key):
    with pytest.raises(InputError, match=r"filter 300.*hdf5plugin.*gzip"):
        read(write_h5ad(tmp_path / "plugin.h5ad", key != "X", key))
    assert read(write_h5ad(tmp_path / "gzip.h5ad", key != "X")).link_count == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "body",
    [
        "coordinate real general\n1 2 2\n1 1 +1.5\n+1 +2 +.2e+01\n",
        "coordinate integer general\n1 2 2\n1 1 +15e-1\n1 2 +2\n",
        "array real general\n1 2\n+1.5\n+2.\n",
    ],
)
def test_plus_signs_in_matrix_market_without_a_warning_from_scipy(read_text, body):
    assert links_of(read_text(f"%%MatrixMarket matrix {body}")) == {("0", "0"): 1.5, ("0", "1"): 2}


@pytest.mark.parametrize("value", ["+", "++1", "+-1", "1+1", "+ 1"])
def test_a_stray_plus_sign_is_refused(read_text, value):
    with pytest.raises(InputError, match="line 3"):
        read_text(f"%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 {value}\n")


BIOM = {
    "id": None,
    "format": "Biological Observation Matrix 1.0.0",
    "matrix_type": "sparse",
    "shape": [2, 2],
    "data": [[0, 0, 5.0]] * 2000,
    "rows": [{"id": "otu1", "metadata": None}, {"id": "otu2", "metadata": None}],
    "columns": [{"id": "gut", "metadata": None}, {"id": "skin", "metadata": None}],
}


@pytest.mark.parametrize("layout", [{}, {"indent": 1}, {"sort_keys": True}])
def test_a_biom_table_in_json_is_named(read_text, layout):
    with pytest.raises(InputError, match=r"BIOM table.*biom convert --to-tsv"):
        read_text(json.dumps(BIOM, **layout))


def test_a_biom_table_in_hdf5_is_named_and_read_once_converted(tmp_path, read_text):
    with h5py.File(tmp_path / "table.biom", "w") as file:
        file["observation/ids"], file["sample/ids"] = [b"otu1", b"otu2"], [b"gut", b"skin"]
    with pytest.raises(InputError, match=r"BIOM table.*format='table'"):
        read(tmp_path / "table.biom")
    converted = "# Constructed from biom file\n#OTU ID\tgut\tskin\notu1\t5.0\t0.0\notu2\t0.0\t1.0\n"
    assert links_of(read_text(converted, format="table")) == {("otu1", "gut"): 5, ("otu2", "skin"): 1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("position", [0, 1, 1500])
@pytest.mark.parametrize("comment", ["# exported", "// a, b\n// c", "/* one\ntwo */", "  # " + "long " * 200])
def test_a_comment_in_json_lines_is_named(read_text, comment, position, encoding):
    lines = [json.dumps({"user": number, "item": 2}) for number in range(1500)]
    commented = [*lines[:position], comment, *lines[position:]]
    with pytest.raises(InputError, match=f"line {position + 1}: .* is a comment, which JSON Lines"):
        read_text("\n".join(commented).encode(encoding))
    assert read_text("\n".join(lines).encode(encoding)).link_count == 1500
