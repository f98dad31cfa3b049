import json
import sqlite3
import uuid
from collections import namedtuple

import anndata
import h5py
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse

import simcore
from simcore import InputError, read
from simcore.readers.inputs import is_result, list_input_files
from tests.readers.links import links_of

ROWS = [(1, "a", 4.5), (1, "007", 2.0), (2, "a", 1.0)]
LINKS = {(str(user), item): rating for user, item, rating in ROWS}
LABELS = ("user", "item", "rating")
RECORDS = [dict(zip(LABELS, row, strict=True)) for row in ROWS]


@pytest.mark.parametrize("block", [40, 2**22])
@pytest.mark.parametrize(
    "write",
    [
        lambda lines: "\n".join(lines),
        lambda lines: "\ufeff" + "\r\n\r\n".join(lines) + "\r\n",
        lambda lines: "\n".join(lines).encode("utf-16"),
        lambda lines: "\n".join([*lines[:2], '{"rating": 1, "item": "a", "user": "2", "x": {"y": []}}']),
        lambda lines: "\n".join(line[:-1] + f', "x": {x}}}' for line, x in zip(lines, ('"?"', 1, [2]), strict=True)),
    ],
)
def test_json_lines(read_text, monkeypatch, write, block):
    monkeypatch.setattr("simcore.readers.streams.BLOCK_BYTES", block)
    assert links_of(read_text(write(list(map(json.dumps, RECORDS))))) == LINKS


def test_json_ids_stay_as_written(read_text):
    assert read_text('{"user": "a", "item": "2024-01-31"}\n', user="user", object="item").objects == ["2024-01-31"]
    assert read_text(f'{{"user": "a", "item": {2**64 + 1}}}\n').objects == [str(2**64 + 1)]


@pytest.mark.parametrize("line", ['{"user": 1, "item"', "[1, 2]", '{"user": 1, "item": 2}{"user": 1, "item": 3}'])
def test_a_bad_json_line_is_named(read_text, line):
    with pytest.raises(InputError, match=r"line 3: .* JSON"):
        read_text('{"user": 1, "item": 2}\n' * 2 + line + "\n")


@pytest.mark.parametrize(("key", "role"), [("stars", "rating"), ("timestamp", "time")])
def test_a_key_that_comes_too_late_is_not_passed_over(read_text, monkeypatch, key, role):
    monkeypatch.setattr("simcore.readers.streams.BLOCK_BYTES", 50)
    text = '{"user": 1, "item": 2}\n' * 9 + f'{{"{key}": 4, "user": 1, "item": 3}}\n'
    with pytest.raises(InputError, match=f"{key}.* too late"):
        read_text(text)
    assert read_text(text, **{role: "none"}).objects == ["2", "3"]


def test_an_index_that_no_longer_fits_its_table_is_left_out():
    table = pa.Table.from_pandas(BINDING[["drug", "protein"]].rename_axis("user"))
    assert read(table.slice(1)).users == read(pa.concat_tables([table, table])).users == ["d1", "d2"]


def test_list_columns_from_every_typed_source(tmp_path, read_text):
    columns = {"user": [1, 2, 3], "items": [["a", "b"], None, ["a"]]}
    pq.write_table(pa.table(columns), tmp_path / "lists")
    lines = pd.DataFrame(columns).to_json(orient="records", lines=True)
    frames = pd.DataFrame(columns), pl.DataFrame(columns), pd.DataFrame({**columns, "items": [{"a", "b"}, (), ("a",)]})
    for network in (*map(read, frames), read(tmp_path / "lists"), read_text(lines)):
        assert set(links_of(network)) == {("1", "a"), ("1", "b"), ("3", "a")}


BINDING = pd.DataFrame({"drug": ["d1", "d1", "d2"], "protein": ["p", "q", "p"], "rating": [3, 4, 5]})


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (BINDING.set_index("drug"), {}),
        (BINDING.set_index(["drug", "protein"]), {}),
        (BINDING.drop(columns="drug").set_axis(pd.RangeIndex(5, 11, 2, name="drug")), {}),
        (BINDING[["drug", "protein"]].set_axis([9, 2, 4]), {}),
        (BINDING.pivot(index="drug", columns="protein", values="rating"), {"format": "table"}),
        (pd.DataFrame(np.eye(2), ["y", "x"], ["b", "a"]), {"format": "table"}),
        (pd.DataFrame(np.eye(2), columns=["b", "a"]), {"format": "table"}),
        (pd.DataFrame(np.eye(2), ["y", "x"], ["b", "a"]), {"format": "matrix"}),
    ],
)
def test_a_saved_frame_is_read_as_the_frame_itself(tmp_path, frame, options):
    frame.to_parquet(tmp_path / "saved")
    for source in (tmp_path / "saved", pa.Table.from_pandas(frame)):
        assert links_of(read(source, **options)) == links_of(read(frame, **options))


def test_uuid_columns(tmp_path):
    ids = [uuid.UUID(int=n * 2**100 + 255) for n in (1, 2)]
    stored = pa.array([each.bytes for each in ids], pa.binary(16))
    table = pa.table({"user": ["a", "b"], "item": pa.ExtensionArray.from_storage(pa.uuid(), stored)})
    pq.write_table(table, tmp_path / "uuids")
    columns = {"user": ["a", "b"], "item": ids}
    for source in (
        table,
        tmp_path / "uuids",
        pd.DataFrame(columns),
        pl.DataFrame(columns),
        [*zip("ab", ids, strict=True)],
    ):
        assert read(source).objects == list(map(str, ids))


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (ROWS, {}),
        (set(ROWS), {}),
        (iter(ROWS), {}),
        ([LABELS, *ROWS], {}),
        (list(map(list, ROWS)), {}),
        (RECORDS, {}),
        ([namedtuple("Link", "rating item user")(*row[::-1]) for row in ROWS], {}),
        (np.array(ROWS, object), {"format": "edges"}),
        (np.array(ROWS, str), {"format": "edges"}),
        (np.array(ROWS, [("user", int), ("item", "U3"), ("rating", float)]), {}),
        (pl.DataFrame(RECORDS).lazy(), {}),
        (pd.DataFrame(RECORDS).groupby(["user", "item"])["rating"].sum(), {}),
    ],
)
def test_rows_in_memory(source, options):
    assert links_of(read(source, **options)) == LINKS


@pytest.mark.parametrize("dtype", [np.int64, np.float32, ">i4"])
def test_an_array_of_links_needs_its_format(dtype):
    array = np.array([[7, 10, 5], [7, 11, 3], [8, 10, 4]], dtype)
    assert links_of(read(array, format="edges")) == {("7", "10"): 5, ("7", "11"): 3, ("8", "10"): 4}
    assert len(read(array).objects) == 3
    for source, options in ((array, {"user": 1}), (array.tolist(), {}), (scipy.sparse.eye(3), {"format": "edges"})):
        with pytest.raises(InputError, match="format"):
            read(source, **options)


def test_baskets_in_memory():
    baskets = [["#tea", "jam"], ["item", 7, "jam"], ["jam"]]
    links = {("1", "#tea"), ("1", "jam"), ("2", "item"), ("2", "7"), ("2", "jam"), ("3", "jam")}
    assert set(links_of(read(baskets, format="baskets"))) == set(links_of(read(list(map(set, baskets))))) == links
    for source in (baskets, np.array(baskets, object), pd.Series([*baskets, None])):
        assert set(links_of(read(source, format="baskets"))) == links
    assert read([["a"], [], ["b"]], format="baskets").user_degrees.tolist() == [1, 0, 1]
    assert read(baskets, format="adjacency").users == ["#tea", "item", "jam"]
    for source, message in ((baskets, "row 2: .*baskets"), ([], "empty"), ([1, 2], "no tuple"), ([()], "columns")):
        with pytest.raises(InputError, match=message):
            read(source)


def test_ids_are_integers_where_the_source_typed_them_so(read_text):
    graph = nx.DiGraph([(1, "2")])
    for network in (read([(1, "2")]), read_text('{"user": 1, "item": "2"}'), read(graph)):
        assert (network.users.integer_type, network.objects.integer_type) == ("int64", None)


@pytest.mark.parametrize("error", ["#N/A", "#REF!"])
def test_excel_errors_are_missing_ids(tmp_path, error):
    book = openpyxl.Workbook()
    for row in [LABELS, (error, "a", 1), *ROWS, (3, error, 2), (4, error, 2)]:
        book.active.append(row)
    book.save(tmp_path / "book")
    network = read(tmp_path / "book")
    assert (links_of(network), network.source["missing_ids"]) == (LINKS, 3)


def annotated(form):
    return anndata.AnnData(
        form(np.array([[0, 2.5, 0], [1, 0, 0]], np.float32)),
        pd.DataFrame(index=["y", "x"]),
        pd.DataFrame({"feature_types": ["Gene", "Gene", "Antibody"]}, ["3", "2", "1"]),
        layers={"counts": form(np.array([[0, 0, 7], [0, 0, 0]]))},
    )


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix])
def test_anndata(tmp_path, caplog, form):
    annotated(form).write_h5ad(path := tmp_path / "cells.h5ad", compression="gzip")
    backed = anndata.read_h5ad(path, backed="r")
    for source in (annotated(form), path, backed):
        caplog.clear()
        network = read(source)
        assert links_of(network) == {("y", "2"): 2.5, ("x", "3"): 1}
        assert network.objects == ["3", "2", "1"]
        assert network.objects.integer_type is None
        assert "2 Gene, 1 Antibody" in caplog.text
        assert links_of(read(source, member="counts", transpose=True)) == {("1", "y"): 7}
        with pytest.raises(InputError, match="counts"):
            read(source, member="count")
    assert list_input_files(backed) == [str(path)]
    assert not is_result(path)


def test_a_bad_h5ad_file_is_refused(tmp_path):
    annotated(scipy.sparse.csc_matrix).write_h5ad(path := tmp_path / "cells.h5ad")
    with h5py.File(path, "r+") as file:
        file["X/indptr"][:] = [0, 10**8, 0, 0]
    (tmp_path / "cut").write_bytes(path.read_bytes()[:3000])
    for source in (path, tmp_path / "cut"):
        with pytest.raises(InputError, match="damaged"):
            read(source)


def test_other_files_are_named_for_what_they_are(tmp_path):
    with sqlite3.connect(tmp_path / "SQLite") as database:
        database.execute("create table links (user, item)")
    scipy.io.savemat(tmp_path / "MATLAB.mat", {"links": np.eye(2)})
    h5py.File(tmp_path / "HDF5", "w").close()
    pd.DataFrame(RECORDS).to_feather(tmp_path / "Feather")
    pd.DataFrame(RECORDS).to_pickle(tmp_path / "pickle")
    simcore.compute(ROWS, tmp_path / "result.h5ad", engine="numpy")
    assert is_result(tmp_path / "result.h5ad")
    np.save(tmp_path / "NumPy.npy", np.eye(2))
    (tmp_path / "old.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504))
    (tmp_path / "7z").write_bytes(b"7z\xbc\xaf\x27\x1c" + bytes(26))
    for name in ("SQLite", "MATLAB.mat", "HDF5", "Feather", "pickle", "result.h5ad", "NumPy.npy", "old.xls", "7z"):
        with pytest.raises(InputError, match=f"is an? (Python |simcore )?{name.split('.')[0]}"):
            read(tmp_path / name)


def test_parquet_keeps_to_the_threads(tmp_path, monkeypatch):
    pd.DataFrame(RECORDS).to_parquet(tmp_path / "links")
    asked, original = [], pq.ParquetFile.iter_batches
    monkeypatch.setattr(pq.ParquetFile, "iter_batches", lambda *a, **k: asked.append(k) or original(*a, **k))
    monkeypatch.setattr(pa, "cpu_count", lambda: 64)
    simcore.similarity(tmp_path / "links", threads=2, engine="numpy")
    assert asked
    assert not any(each["use_threads"] for each in asked)


@pytest.mark.parametrize("top", ["#a,b,c", "# a,b,c", "a,b,c", "A title\n\na,b,c", "#note\n#a,b,c", "%a,b,c"])
@pytest.mark.parametrize("rows", ["u1,x,3\nu2,y", "u1,x\nu2,y,3", "u1,x,3\nu2\nu3,z,1", "u1,x,3\nu2,y,1,9"])
def test_rows_of_unequal_length_under_any_header_give_a_network_or_a_message(tmp_path, top, rows):
    (tmp_path / "links.csv").write_text(f"{top}\n{rows}\n")
    try:
        assert "x" in list(read(tmp_path / "links.csv").objects)
    except InputError as error:
        message = str(error)
    else:
        return
    assert "links.csv" in message
