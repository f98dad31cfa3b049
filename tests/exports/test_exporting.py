import csv
import gzip
import io
import os
import re
import subprocess
import sys
import tracemalloc

import h5py
import igraph
import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import simcore
from simcore import export
from simcore.catalog.pair_statistics import PAIR_STATISTICS
from simcore.errors import InputError
from simcore.exports import pairs, text
from simcore.store import stored_matrices as reader
from tests.store.files import overwrite, scores, write

TABLES = ["csv", "tsv", "csv.gz", "parquet", "graphml", "graphml.gz"]
MATRICES = ["mtx", "mtx.gz", "npz"]
AWKWARD = ["007", "NA", 'say "hi"', "a,b;c", "tab\there", "two\nlines", "<b>&amp;", "é漢😀", "-5"]


def read_table(path):
    """Rows as {(source, target): {column: value}}, without the empty cells."""
    if ".graphml" in path.name:
        graph = nx.read_graphml(path)
        ids, edges = dict(graph.nodes(data="object")), graph.edges(data=True)
        return {(ids[a], ids[b]): {key: data[key] for key in data if key != "weight"} for a, b, data in edges}
    if path.suffix == ".parquet":
        rows = pq.read_table(path).to_pylist()
    else:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        lines = io.StringIO(data.decode(), newline="")
        rows = list(csv.DictReader(lines, delimiter="\t" if ".tsv" in path.name else ","))
    table = {
        (row.pop("source"), row.pop("target")): {key: row[key] for key in row if row[key] not in ("", None)}
        for row in rows
    }
    assert len(table) == len(rows)
    return table


def read_matrix(path):
    return (scipy.sparse.load_npz(path) if path.suffix == ".npz" else scipy.io.mmread(path)).toarray()


def cut(values, top_k, min_score):
    kept = np.zeros_like(values)
    for a, row in enumerate(values):
        columns = [b for b in range(len(row)) if min_score is None or row[b] >= min_score]
        if top_k:
            columns = sorted((b for b in columns if row[b] > 0), key=lambda b: -row[b])[:top_k]
        kept[a, columns] = row[columns]
    return kept


@pytest.mark.parametrize("extension", TABLES + MATRICES)
@given(
    seed=st.integers(0, 99),
    top_k=st.none() | st.integers(1, 10),
    min_score=st.sampled_from([None, None, -0.3, 0.7, 9]),
    dtype=st.sampled_from([np.float32, np.float64]),
    dense=st.sampled_from([[], ["pc"]]),
    small=st.booleans(),
)
def test_an_export_is_the_cut_of_the_result(tmp_path_factory, extension, seed, top_k, min_score, dtype, dense, small):
    folder = tmp_path_factory.mktemp("drawn")
    tied = (scores(9, 0.8, seed, np.float64) - scores(9, 0.3, seed + 1, np.float64)).round(1).astype(dtype)
    matrices = {"pc": tied, "hybrid:lambda=0.2": scores(9, 0.4, seed + 2, dtype)}
    file, output = write(folder / "a.h5", matrices, ids=AWKWARD, dense=dense), folder / f"out.{extension}"
    with pytest.MonkeyPatch.context() as patch:
        if small:
            patch.setattr(reader, "STRIP_ENTRIES", 60)
            patch.setattr(text, "BATCH_BYTES", 1500)
        measures = "pc" if extension in MATRICES else None
        export(file, output, measures=measures, top_k=top_k, min_score=min_score, threads=2)
    kept = {key: cut(values, top_k, min_score) for key, values in matrices.items()}
    if extension in MATRICES:
        assert np.array_equal(read_matrix(output).astype(dtype), kept["pc"])
        return
    uncut = top_k is None and min_score is None
    expected = {
        (AWKWARD[a], AWKWARD[b]): {key: values[a, b] for key, values in kept.items() if uncut or values[a, b]}
        for a, b in np.argwhere(np.any(list(kept.values()), axis=0))
    }
    found = {pair: {key: dtype(row[key]) for key in row} for pair, row in read_table(output).items()}
    assert found == expected


@pytest.fixture
def confident(tmp_path):
    matrices = {
        "jac": np.float32([[0, 0.5, 0.25], [0.5, 0, 0], [0, 0, 0]]),
        "jac@overlap": np.int32([[0, 1, 7], [1, 0, 0], [0, 0, 0]]),
        "jac@confidence": np.float32([[0, 0, 0.7], [0.1, 0, 0], [0, 0, 0]]),
        "md": np.float32([[0, 0, 0.125], [0, 0, 2], [0, 0, 0]]),
    }
    return write(tmp_path / "a.h5", matrices, ids="abc", names=["Ann", "=B1", ""], computed=[1, 1, 0], top_k=2)


def test_a_pair_outside_a_stored_top_k_is_empty(confident, tmp_path, caplog):
    export(confident, tmp_path / "out.csv", with_names=True)
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "source,target,source_name,target_name,jac,jac@overlap,jac@confidence,md",
        "a,b,Ann,'=B1,0.5,1,0,",
        "a,c,Ann,,0.25,7,0.7,0.125",
        "b,a,'=B1,Ann,0.5,1,0.1,",
        "b,c,'=B1,,,,,2",
    ]
    assert "2 of 3 rows were computed" in caplog.text


@pytest.mark.parametrize("extension", TABLES)
def test_confidence_cuts_before_top_k(confident, tmp_path, extension):
    export(confident, tmp_path / f"out.{extension}", measures="jaccard", min_confidence=0.7, top_k=1)
    assert list(read_table(tmp_path / f"out.{extension}")) == [("a", "c")]


def test_matrices_and_graphs_keep_ids_names_and_missing_rows(confident, tmp_path):
    for extension in ("npz", "mtx", "graphml", "parquet"):
        export(confident, tmp_path / f"out.{extension}", measures=["jac"], with_names=True)
    with np.load(tmp_path / "out.npz") as archive:
        assert archive["ids"].tolist() == ["a", "b", "c"]
        assert archive["names"].tolist() == ["Ann", "=B1", ""]
        assert archive["computed"].tolist() == [True, True, False]
    assert '% 2 "b" "=B1"\n% 3 "c" "" (row not computed)\n' in (tmp_path / "out.mtx").read_text()
    graph = nx.read_graphml(tmp_path / "out.graphml")
    assert graph.nodes["a"] == {"object": "a", "label": "Ann", "users": 1, "computed": True}
    assert graph.nodes["c"] == {"object": "c", "label": "c", "users": 3, "computed": False}
    assert graph.edges["a", "c"]["weight"] == 0.25
    assert read_table(tmp_path / "out.parquet")["a", "b"]["target_name"] == "=B1"


def test_a_figure_can_be_the_one_matrix(confident, tmp_path):
    export(confident, tmp_path / "out.npz", measures="jac@overlap", min_score=0.5)
    assert read_matrix(tmp_path / "out.npz").tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


def test_formulas_stay_text_and_stay_distinct(tmp_path, caplog):
    ids = ["=1+1", "'=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "-5", "'tis"]
    file = write(tmp_path / "a.h5", {"cn": scores(8, 1)}, ids=ids)
    export(file, tmp_path / "safe.csv")
    export(file, tmp_path / "exact.csv", exact_ids=True)
    assert {a for a, _ in read_table(tmp_path / "safe.csv")} == {*(f"'{each}" for each in ids[:6]), *ids[6:]}
    assert {a for a, _ in read_table(tmp_path / "exact.csv")} == set(ids)
    assert "6 of the ids" in caplog.text


def test_characters_that_xml_forbids(tmp_path):
    file = write(tmp_path / "a.h5", {"cn": scores(2, 1)}, ids=["a\x01", "a\\x01"])
    export(file, tmp_path / "out.graphml")
    assert [label for _, label in nx.read_graphml(tmp_path / "out.graphml").nodes(data="label")] == ["a\\x01"] * 2
    with pytest.raises(InputError, match="exact_ids"):
        export(file, tmp_path / "exact.graphml", exact_ids=True)


def test_graphml_nodes_are_distinct_tokens_and_igraph_gets_the_true_ids(tmp_path):
    plain = ["json", "007", "a_x.b:c-d", "café", "漢"]
    ids = [*plain, "AT&T", "AT_x0026_T", "Toy Story (1995)", "<b>", "😀", "½", "_x0041 ", "_x_"]
    export(write(tmp_path / "a.h5", {"cn": scores(len(ids), 1)}, ids=ids), tmp_path / "out.graphml")
    graph = igraph.Graph.Read_GraphML(str(tmp_path / "out.graphml"))
    assert graph.vs["object"] == graph.vs["label"] == ids
    assert graph.vs["id"][: len(plain)] == plain
    assert all(re.fullmatch(r"[A-Za-z0-9_.:é漢-]+", token) for token in graph.vs["id"])
    assert [
        re.sub("_x([0-9A-F]{4,})_", lambda found: chr(int(found[1], 16)), each) for each in graph.vs["id"][:-1]
    ] == ids[:-1]


@pytest.fixture
def trusted():
    """Top-3 lists of a symmetric measure, with figures that differ by direction."""
    random, full = np.random.default_rng(0), scores(9, 1) + scores(9, 1).T
    listed = cut(full, 3, None)
    figures = {name: random.random((9, 9)).astype(np.float32) for name in PAIR_STATISTICS}
    figures |= {"overlap": np.int32(full * 5), "log10_p": -full}
    return {"sal": listed} | {f"sal@{name}": values * (listed > 0) for name, values in figures.items()}


@pytest.mark.parametrize(
    "figure", [figure for figure in PAIR_STATISTICS.values() if figure.option], ids=lambda each: each.name
)
def test_each_figure_cuts(trusted, tmp_path, figure):
    values, listed = trusted[f"sal@{figure.name}"], trusted["sal"] > 0
    limit = np.sort(values[listed])[12].item()
    export(write(tmp_path / "a.h5", trusted, top_k=3), tmp_path / "out.csv", **{figure.option: limit})
    table = read_table(tmp_path / "out.csv")
    wanted = listed & (values <= limit if figure.name == "log10_p" else values >= limit)
    assert [[int(a), int(b)] for a, b in table] == np.argwhere(wanted).tolist()
    assert all(list(row) == list(trusted) for row in table.values())


def test_lists_chosen_by_expected_are_cut_by_expected(trusted, tmp_path):
    export(write(tmp_path / "a.h5", trusted, top_k=3, rank_by="expected"), tmp_path / "out.csv", top_k=1)
    assert [int(b) for _, b in read_table(tmp_path / "out.csv")] == trusted["sal@expected"].argmax(axis=1).tolist()


@pytest.mark.parametrize("room", [1 << 20, 900])
@pytest.mark.parametrize("least", [None, 0.5])
def test_undirected_keeps_a_pair_that_either_row_lists(trusted, tmp_path, monkeypatch, room, least):
    monkeypatch.setattr(pairs, "SORTED_BYTES", room)
    monkeypatch.setattr(reader, "STRIP_ENTRIES", 60)
    other = cut(scores(9, 1, 1) + scores(9, 1, 1).T, 2, None)
    matrices = trusted | {"jac": other, "jac@confidence": trusted["sal@high"].T * (other > 0)}
    export(write(tmp_path / "a.h5", matrices, top_k=3), tmp_path / "out.parquet", undirected=True, min_confidence=least)
    expected = {}
    for a, b in zip(*np.triu_indices(9, 1), strict=True):
        for measure in ("sal", "jac"):
            confidence = matrices[f"{measure}@confidence"]
            ways = [way for way in ((a, b), (b, a)) if matrices[measure][way] and confidence[way] >= (least or 0)]
            for way in sorted(ways, key=lambda way: -confidence[way])[:1]:
                row = {key: values[way] for key, values in matrices.items() if key.startswith(measure)}
                expected.setdefault((str(a), str(b)), {}).update(row)
    assert list(read_table(tmp_path / "out.parquet").items()) == list(expected.items())


@pytest.mark.parametrize("extension", ["csv", "graphml", *MATRICES])
@pytest.mark.parametrize("options", [{}, {"computed": np.arange(9) > 4}, {"measures": ["mine"]}], ids=str)
def test_undirected_in_each_format(tmp_path, extension, options):
    full, key = scores(9, 0.3) + scores(9, 0.3).T, options.get("measures", ["cn"])[0]
    output = tmp_path / f"out.{extension}"
    export(write(tmp_path / "a.h5", {key: full}, **options), output, undirected=True)
    if "computed" in options:
        full[:5, :5] = 0
    if extension in MATRICES:
        assert np.array_equal(read_matrix(output).astype(np.float32), np.triu(full) if extension == "npz" else full)
    else:
        assert [[int(a), int(b)] for a, b in read_table(output)] == np.argwhere(np.triu(full)).tolist()
        assert extension == "csv" or not nx.read_graphml(output).is_directed()


def test_undirected_never_picks_one_of_two_scores(tmp_path, caplog):
    file = write(tmp_path / "a.h5", dict.fromkeys(["md", "mine", "hybrid:lambda=0.2"], scores(9)))
    for measure in ("md", "mine", "hybrid"):
        with pytest.raises(InputError, match="two scores"):
            export(file, tmp_path / "out.csv", measures=measure, undirected=True)
    both = scores(9) + scores(9).T
    file = write(tmp_path / "b.h5", {"md": scores(9), "hybrid:lambda=0.5": both})
    export(file, tmp_path / "out.csv", undirected=True)
    assert (tmp_path / "out.csv").read_text().startswith("source,target,hybrid:lambda=0.5\n")
    assert "each direction: md" in caplog.text


def test_pa_as_a_factor_is_written_only_when_named_or_cut(tmp_path, caplog):
    file = write(tmp_path / "a.h5", {"cn": np.float32([[0, 1, 0], [1, 0, 0], [0, 0, 0]])}, measures=["cn", "pa"])
    export(file, tmp_path / "all.csv")
    assert read_table(tmp_path / "all.csv") == {("0", "1"): {"cn": "1"}, ("1", "0"): {"cn": "1"}}
    assert "pa is left out" in caplog.text
    export(file, tmp_path / "named.csv", measures="cn,pa")
    assert read_table(tmp_path / "named.csv")["2", "1"] == {"cn": "0", "pa": "6"}
    export(file, tmp_path / "cut.csv", top_k=1)
    assert read_table(tmp_path / "cut.csv")["2", "1"] == {"pa": "6"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.parqet", {}, "Did you mean '.parquet'"),
        ("out.npz.gz", {}, "only text formats"),
        ("out.mtx", {}, "one of jac, md with `measures`"),
        ("out.csv", {"measures": "sal"}, "no measure 'sal'"),
        ("out.csv", {"measures": []}, "measures is empty"),
        ("out.csv", {"min_confidence": 0.5}, "no confidence for md"),
        ("out.csv", {"min_confidence": 50}, "from 0 to 1"),
        ("out.csv", {"min_score": float("nan")}, "min_score"),
        ("out.csv", {"top_k": 0}, "top_k"),
        ("out.csv", {"threads": 0}, "threads is"),
    ],
)
def test_bad_requests_write_nothing(confident, tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        export(confident, tmp_path / name, **options)
    assert os.listdir(tmp_path) == ["a.h5"]


def test_an_existing_output_needs_force(confident, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(InputError, match="force=True"):
        export(confident, tmp_path / "out.csv")
    export(confident, tmp_path / "out.csv", force=True)
    assert (tmp_path / "out.csv").read_text().startswith("source")


def test_a_damaged_result_is_not_exported(confident, tmp_path):
    with h5py.File(confident) as file:
        offset = file["obsp/md/data"].id.get_offset()
    overwrite(confident, offset, b"\x01")
    with pytest.raises(InputError, match="damaged in /obsp/md/data"):
        export(confident, tmp_path / "out.csv")


@pytest.mark.parametrize("extension", ["csv", "npz"])
def test_memory_does_not_grow_with_the_result(tmp_path, monkeypatch, extension):
    monkeypatch.setattr(reader, "STRIP_ENTRIES", 10_000)
    file = write(tmp_path / "a.h5", {"cn": np.zeros((1000, 1000), np.float32)}, measures=["cn", "pa"])
    export(file, tmp_path / f"warm.{extension}", measures="cn")
    tracemalloc.start()
    export(file, tmp_path / f"out.{extension}", measures="pa", threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / f"out.{extension}").stat().st_size / 4


FULL_DISK = """
import resource, sys
from simcore.catalog.pair_statistics import PAIR_STATISTICS as FIGURES
from simcore.errors import SimcoreError
from simcore import export

resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for output in sys.argv[2:]:
    try:
        export(sys.argv[1], output)
    except SimcoreError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_leaves_nothing(tmp_path):
    outputs = [tmp_path / f"out.{extension}" for extension in TABLES + MATRICES]
    file = write(tmp_path / "a.h5", {"md": scores(200)})
    run = subprocess.run([sys.executable, "-c", FULL_DISK, file, *outputs], capture_output=True, text=True)
    assert (run.stdout.count("File too large"), run.stderr) == (len(outputs), "")
    assert os.listdir(tmp_path) == ["a.h5"]


@pytest.mark.parametrize(
    "measure",
    [row["measure"] for row in simcore.measures() if not row["measure"].startswith("ease")]
    + ["tversky:alpha=0.3:beta=0.3", "tversky:alpha=0.3", "hybrid:lambda=0.2", "rp3beta:alpha=0.5", "p3alpha:alpha=0"],
)
def test_undirected_takes_just_the_measures_whose_matrix_is_symmetric(tmp_path, measure):
    result = simcore.compute("data/imports.csv", measures=measure, engine="numpy")
    matrix = result.matrix().toarray()
    if np.allclose(matrix, matrix.T, 1e-5, 1e-7):
        export(result, tmp_path / "out.mtx", undirected=True)
        np.testing.assert_allclose(scipy.io.mmread(tmp_path / "out.mtx").toarray(), matrix, 1e-5, 1e-7)
    else:
        with pytest.raises(InputError, match="two scores"):
            export(result, tmp_path / "out.mtx", undirected=True)
