import datetime
import subprocess
import sys

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse

from simcore import read
from simcore.errors import InputError
from tests.readers.links import links_of

COLUMNS = {"item": ["a", "007", "a", "b"], "user": [1, 1, 2, None], "rating": [4.5, None, 1.0, 2.0]}
LINKS = {("1", "a"): 4.5, ("1", "007"): None, ("2", "a"): 1}
MATRIX = np.array([[0, 2.5, 0], [1, 0, 0]])
MATRIX_LINKS = {("0", "1"): 2.5, ("1", "0"): 1}


@pytest.mark.parametrize(
    "frame",
    [
        pa.table(COLUMNS),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).astype({"item": "category"}),
        pd.DataFrame(COLUMNS).set_index(["user", "item"]),
        pd.DataFrame({**COLUMNS, "user": [1, "1", 2, None], "tags": [[1], [], {}, 2]}),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"item": pl.Categorical}),
    ],
)
def test_frames(frame):
    network = read(frame)
    assert links_of(network) == LINKS
    assert network.source["missing_ids"] == 1


def test_frames_that_are_not_edge_lists():
    frame = pd.DataFrame(MATRIX, index=["y", "x"], columns=["c", "b", "a"])
    with pytest.raises(InputError, match="format='table'"):
        read(frame)
    assert links_of(read(frame, format="table")) == {("y", "b"): 2.5, ("x", "c"): 1}
    with pytest.raises(InputError, match="too large to be exact"):
        read(pd.DataFrame({"user": [2.0**53], "item": [1]}))
    with pytest.raises(InputError, match="one number or text a cell"):
        read(pa.table({"user": [1], "item": [{"a": 1}]}))


def test_parquet(tmp_path):
    when = [datetime.datetime(1970, 1, day) for day in (2, 3, 4, 5)]
    pyarrow.parquet.write_table(pa.table({**COLUMNS, "seen": when}), tmp_path / "links", row_group_size=2)
    network = read(tmp_path / "links")
    assert links_of(network) == LINKS
    assert network.times.tolist() == [2 * 86400, 86400, 3 * 86400]


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Our ratings"], [], list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]:
        book.active.append([None, *row])
    book.create_sheet("Notes", 0).append(["Collected in May"])
    book.save(tmp_path / "one.xlsx")
    assert links_of(read(tmp_path / "one.xlsx")) == LINKS
    book.create_sheet("More").append(["u1", "z"])
    book.save(tmp_path / "two.xlsx")
    with pytest.raises(InputError, match="`sheet`"):
        read(tmp_path / "two.xlsx")
    assert links_of(read(tmp_path / "two.xlsx", sheet="More")) == {("u1", "z"): None}


def test_matrix_files(tmp_path, saved):
    scipy.io.mmwrite(tmp_path / "m.mtx", scipy.sparse.coo_array(MATRIX))
    scipy.sparse.save_npz(tmp_path / "m.npz", scipy.sparse.csc_array(MATRIX))
    for name in ("m.mtx", "m.npz"):
        network = read(tmp_path / name)
        assert (links_of(network), len(network.objects)) == (MATRIX_LINKS, 3)
        with pytest.raises(InputError, match="cut"):
            read(saved((tmp_path / name).read_bytes()[:-8], "cut"))
    pattern = saved("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1")
    assert links_of(read(pattern, one_mode=True)) == {("0", "1"): None, ("1", "0"): None}
    with pytest.raises(InputError, match="limits"):
        read(saved("%%MatrixMarket matrix coordinate real general\n2000000000 2 1\n1 1 1\n"))


def test_matrices_in_memory():
    rows = scipy.sparse.csr_array(MATRIX)
    assert np.shares_memory(read(rows).ratings, rows.data)
    assert links_of(read(rows, transpose=True)) == {("1", "0"): 2.5, ("0", "1"): 1}
    assert read(rows, rating="none").ratings is None
    for options in ({"one_mode": True}, {"user": 1}):
        with pytest.raises(InputError, match="Leave"):
            read(rows, **options)
    with pytest.raises(InputError, match="type dict"):
        read({"a": [1, 2], "b": [1, 3]})  # columns, or users?


@pytest.mark.parametrize("corner", ["user,", ",", ""])
def test_table_keeps_order_and_empty_objects(read_text, corner):
    network = read_text(f"{corner}c,b,a\ny,0,2.5,\nx,1,0.00,0\n", format="table")
    assert (network.users, network.objects) == (["y", "x"], ["c", "b", "a"])
    assert links_of(network) == {("y", "b"): 2.5, ("x", "c"): 1}


def test_bad_tables(read_text):
    with pytest.raises(InputError, match="line 3, column 2: 'x'"):
        read_text(",a,b\nu1,1,0\nu2,x,1\n", format="table")
    with pytest.raises(InputError, match="line 3: the label 'u1' is repeated"):
        read_text(",a,b\nu1,1,0\nu1,0,1\n", format="table")


def test_bare_matrix(read_text):
    assert links_of(read_text("0 2.5 0\n1 0 0\n", format="matrix")) == MATRIX_LINKS


def test_lists(read_text):
    baskets = read_text("whole milk\ntea,jam,tea,\n\nwhole milk\n", format="baskets")
    assert set(links_of(baskets)) == {("1", "whole milk"), ("2", "tea"), ("2", "jam"), ("3", "whole milk")}
    adjacency = read_text("user items\nu1 a b\nu2\nu3 a\n", format="adjacency")
    assert set(links_of(adjacency)) == {("u1", "a"), ("u1", "b"), ("u3", "a")}
    assert adjacency.users == ["u1", "u2", "u3"]


def test_graphs():
    graph = nx.Graph([("a", 1, {"weight": 4.5}), (1, "007"), (2, "a", {"weight": 1})])
    with pytest.raises(InputError, match="bipartite"):
        read(graph)
    assert read(graph, one_mode=True).link_count == 6
    graph.add_node("lonely")
    nx.set_node_attributes(graph, {node: int(isinstance(node, str)) for node in graph}, "bipartite")
    assert links_of(read(graph)) == LINKS
    assert read(graph).objects == ["007", "a", "lonely"]
    with pytest.raises(InputError, match="repeated"):
        read(nx.Graph([(1, "1")]), one_mode=True)


@pytest.mark.parametrize(
    ("source", "unwanted"),
    [("sys.argv[1]", "scipy pandas numba bs4"), ("__import__('numpy').eye(2), transpose=True", "pyarrow")],
)
def test_start_up_imports_only_what_it_needs(saved, source, unwanted):
    path = saved('user,item,rating,time\n"u1",1,4.5,2024-01-31\nu1,1,,2024-01-30\nu2,,1,\n')
    code = f"import sys; from simcore import read; read({source}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True)
    assert not set(unwanted.split()) & set(loaded.stdout.split())


@pytest.mark.parametrize("at_once", [1, 3, 100])
@pytest.mark.parametrize("place", range(7))
def test_a_fault_in_any_part_of_a_matrix_is_found(monkeypatch, at_once, place):
    monkeypatch.setattr("simcore.readers.matrices._ENTRIES_AT_ONCE", at_once)

    def changed(column=None, value=None):
        matrix = scipy.sparse.csr_array((np.arange(1.0, 8), [0, 1, 2, 1, 2, 0, 2], [0, 0, 3, 3, 5, 7, 7]), (6, 3))
        matrix.indices[place] = matrix.indices[place] if column is None else column
        matrix.data[place] = matrix.data[place] if value is None else value
        return matrix

    assert np.shares_memory(read(clean := changed()).ratings, clean.data)
    for matrix in (changed(column=0), changed(column=2), changed(value=0), changed(value=-1)):
        assert links_of(read(matrix)) == links_of(read(matrix.toarray()))
    for matrix in (changed(column=3), changed(column=-1)):
        with pytest.raises(InputError, match="damaged"):
            read(matrix)
    with pytest.raises(InputError, match="holds nan"):
        read(changed(value=np.nan))


@pytest.mark.parametrize("at_once", [1, 100])
@pytest.mark.parametrize(("place", "start"), [(1, -1), (1, 5), (2, 9), (2, 1)])
def test_row_starts_that_do_not_fit_are_refused(monkeypatch, at_once, place, start):
    monkeypatch.setattr("simcore.readers.matrices._ENTRIES_AT_ONCE", at_once)
    matrix = scipy.sparse.csr_array(np.ones((3, 2)))
    matrix.indptr[place] = start
    with pytest.raises(InputError, match="damaged"):
        read(matrix)
