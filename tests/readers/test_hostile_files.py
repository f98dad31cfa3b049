"""Files and arrays that once crashed a parser or a kernel, stalled, or were misread."""

import gzip
import io
import json
import sys
import zipfile
from dataclasses import replace

import anndata
import numpy as np
import openpyxl
import pytest
import scipy.sparse

from simcore import InputError, Network, read
from simcore.readers.inputs import list_input_files
from tests.processes import python
from tests.readers.fuzzing import zipped
from tests.readers.links import links_of

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and a cap on memory")


def market(kind, *lines):
    return "\n".join([f"%%MatrixMarket matrix {kind}", "% a comment", *lines, ""])


@pytest.mark.parametrize("field", ["real", "integer"])
def test_matrix_market_values_are_read_whole(read_text, field):
    text = market(f"coordinate {field} general", "", " 2 2 3", "1 1 3.5", "", "1\t2  1e+05 ", "2 1 -.5")
    for content in (text, text.replace("\n", "\r\n")):
        assert links_of(read_text(content)) == {("0", "0"): 3.5, ("0", "1"): 1e5, ("1", "0"): -0.5}


@pytest.mark.parametrize("entry", ["2 2 1.5D+02", "2 2 0,5", "2 2 1\0", "2 2 1 7", "2 2", "2 1.5 1", "2 2 1e-400"])
@pytest.mark.parametrize("at_once", [1, 2**22])
def test_a_bad_matrix_market_entry_is_named(read_text, monkeypatch, entry, at_once):
    monkeypatch.setattr("simcore.readers.matrix_files._CHECKED_BYTES", at_once)
    with pytest.raises(InputError, match="line 5"):
        read_text(market("coordinate real general", "2 2 3", "1 1 1.25", entry, "1 2 1.25"))


def test_a_large_matrix_of_ones_is_no_bomb(tmp_path, monkeypatch):
    monkeypatch.setattr("simcore.readers.streams._PACKING", (0, 500))
    links = np.random.default_rng(0).random((500, 1000)) < 0.5
    scipy.sparse.save_npz(tmp_path / "ones.npz", scipy.sparse.csr_array(links, dtype=float))
    assert read(tmp_path / "ones.npz").link_count == links.sum()


def test_a_10x_folder(tmp_path, caplog):
    features = "g1\tCD3\tGene Expression\ng2\tCD4\tGene Expression\na1\tCD3\tAntibody Capture\n"
    matrix = market("coordinate integer general", "3 1 2", "1 1 5", "3 1 9")
    for name, text in {"matrix.mtx": matrix, "features.tsv": features, "barcodes.tsv": "AAC-1\n"}.items():
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.encode()))
    for source in (tmp_path, tmp_path / "matrix.mtx.gz"):
        caplog.clear()
        assert read(source, transpose=True).names == ["CD3", "CD4", "CD3"]
        assert "2 Gene Expression, 1 Antibody Capture" in caplog.text
        assert sorted(list_input_files(source)) == sorted(map(str, tmp_path.iterdir()))


def workbook(old, new):
    book = openpyxl.Workbook()
    for row in [("user", "item"), (1, 7), (2, 8)]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    assert old in members[sheet]
    return zipped(members | {sheet: members[sheet].replace(old, new)})


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


@linux_only
def test_crashes_and_bombs_are_refused_under_the_caps(tmp_path):
    def bomb(start, filling):
        return gzip.compress(start.encode()) + gzip.compress(filling * (2**24 // len(filling))) * 256

    far_cells = b"".join(b'<row r="%d"><c r="XFD%d"><v>1</v></c></row>' % (n, n) for n in range(4, 5000))
    nothing = np.empty(0, np.int32)
    files = {
        "nul": market("coordinate real general", "1 1 1", "1 1 1\0").encode(),
        "oblong": market("array real symmetric", "2 40", *"1" * 80).encode(),
        "long": market("array real skew-symmetric", "2 2", *"1" * 80).encode(),
        "side": market("coordinate real general", f"{2**28} 2 1", "1 1 1").encode(),
        "indptr": npz(format="csc", shape=[3, 3], data=nothing, indices=nothing, indptr=[0, 10**8, 0, 0]),
        "npz-side": npz(format="coo", shape=[2, 2**28], data=[1], row=[0], col=[0]),
        "row": workbook(b'<row r="3"', b'<row r="2000000000"'),
        "rows-out-of-order": workbook(b'<row r="3"', b'<row r="1"'),
        "cell": workbook(b"<v>8</v>", b"<v>8" + b" " * 2**24 + b"</v>"),
        "columns": workbook(b"</sheetData>", far_cells + b"</sheetData>"),
        "spaces": bomb("", b" "),
        "matrix-spaces": bomb(market("coordinate real general", "1 1 1"), b" "),
        "blank-lines": bomb("user,item\n1,2\n", b"\n"),
        "json-blank-lines": bomb('{"user": 1, "item": 2}', b"\n"),
        "parquet": bomb("PAR1\x15", b"\0"),
    }
    anndata.AnnData(np.eye(2)).write_h5ad(tmp_path / "heap.h5ad")
    before, mark, heap = (tmp_path / "heap.h5ad").read_bytes().partition(b"GCOL")
    files["heap.h5ad"] = before + mark + heap[:12] + bytes(64) + heap[76:]
    files["diagonal"] = npz(format="dia", shape=[2, 2], data=[[1, 1]], offsets=[2**40])
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    code = (
        "import pathlib, sys, simcore, simcore.readers.edge_lists, simcore.readers.parts\n"
        "from tests.readers.fuzzing import capped\n"
        "for path in pathlib.Path(sys.argv[1]).iterdir(): print(path.name, capped(lambda: simcore.read(path)))"
    )
    outcomes = dict(line.split(" ", 1) for line in python(code, tmp_path).stdout.splitlines())
    assert outcomes == dict.fromkeys(files, "refused")


@linux_only
def test_damaged_files_give_the_right_answer_or_are_refused():
    code = "import json; from tests.readers.fuzzing import KINDS, trials\n"
    code += "print(json.dumps(trials(dict.fromkeys(KINDS, 40), 0)))"
    counts, faults = json.loads(python(code).stdout.splitlines()[-1])
    assert faults == []
    assert all(found["right"] and found["refused"] for found in counts.values())


@pytest.mark.parametrize(
    ("form", "part", "value"),
    [("csc", "indptr", 10**8), ("csc", "indices", 10**8), ("bsr", "indices", -1), ("coo", "row", 10**8)],
)
def test_a_bad_scipy_matrix_is_refused(form, part, value):
    matrix = scipy.sparse.csr_array(np.eye(3, dtype=int)).asformat(form)
    getattr(matrix, part)[1] = value
    with pytest.raises(InputError, match="damaged"):
        read(matrix)


SOUND = {"users": ["u", "v"], "objects": ["a", "b", "c"], "user_starts": [0, 2, 4], "link_objects": [0, 1, 1, 2]}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("link_objects", each) for each in ([1, 2, 2, 3], [-1, 0, 1, 2], [1, 0, 1, 2], [1, 1, 1, 2])),
        *(("link_objects", each) for each in ([0, 1, 1, 2**32 + 2], [0, 1.5, 1, 2], [[0, 1], [1]], None)),
        *(("user_starts", each) for each in ([0, 4], [0, 2, 5], [1, 2, 4], [0, 9, 4])),
        *(("ratings", each) for each in ([1, 2, 3], [1, 2, 3, np.inf], list("abcd"))),
        ("times", [1.0]),
        ("names", ["A"]),
        ("users", ["u", "u"]),
        ("one_mode", True),
    ],
)
def test_a_network_checks_its_arrays(field, value):
    with pytest.raises(InputError, match=field):
        Network(**SOUND | {field: value})
    with pytest.raises(InputError, match=field):
        replace(Network(**SOUND), **{field: value})


def test_a_network_cannot_be_changed_and_leaves_the_callers_arrays_alone():
    targets, ratings = np.array(SOUND["link_objects"], np.int32), np.ones(4)
    network = Network(**SOUND | {"link_objects": targets, "ratings": ratings})
    targets[0] = ratings[0] = 99
    assert links_of(network) == {("u", "a"): 1, ("u", "b"): 1, ("v", "b"): 1, ("v", "c"): 1}
    assert replace(network, is_sample=True).link_objects is network.link_objects
    matrix = scipy.sparse.csr_array(np.eye(2))
    for each in (network, network.filter_links(ratings == 1), read(matrix)):
        assert not any(a.flags.writeable for a in (each.user_starts, each.link_objects, each.ratings))
    assert matrix.data.flags.writeable
    assert matrix.indices.flags.writeable
