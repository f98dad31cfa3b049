import json

import h5py
import numpy as np
import pytest

from simcore.errors import InputError
from simcore.result import Result
from simcore.store import stored_matrices as reader
from tests.store.files import overwrite, scores, write

IDS = ["007", "7", "311", "x", "y"]
NAMES = ["Toy Story (1995)", "311", "Blur", "Twin", "Twin"]
MD = np.float32([[0, 0.4, -1, 0.4, 0.9], [0.1, 0, 0, 0, 0], [0, 0, 0, 0.2, 0], [0] * 5, [0.3, 0, 0, 0, 0]])


@pytest.fixture(params=["sparse", "dense"])
def result(request, tmp_path):
    matrices = {"md": MD, "md@overlap": np.int32(MD * 10), "md@confidence": np.float32(MD > 0.5)}
    dense = list(matrices) if request.param == "dense" else []
    path = write(tmp_path / "a.h5", matrices, ids=IDS, names=NAMES, dense=dense, measures=["md", "pa"])
    with Result(path) as opened:
        yield opened


def test_neighbors_are_positive_best_first_and_tied_by_order(result):
    assert result.neighbors("007") == [
        {"object": "y", "name": "Twin", "score": 0.9, "overlap": 9, "confidence": 1.0},
        {"object": "7", "name": "311", "score": 0.4, "overlap": 4, "confidence": 0.0},
        {"object": "x", "name": "Twin", "score": 0.4, "overlap": 4, "confidence": 0.0},
    ]
    assert [each["object"] for each in result.neighbors("Toy Story (1995)", top_k=2)] == ["y", "7"]
    assert result.neighbors("x") == []
    assert result.neighbors(7)[0]["object"] == "007"


def test_an_id_that_is_another_name_must_be_told_apart(result):
    with pytest.raises(InputError, match="by='id' or by='name'"):
        result.neighbors("311")
    assert (result.position("311", by="id"), result.position("311", by="name")) == (2, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"object": "Twin"}, r"2 objects are named 'Twin'.*id x.*id y"),
        ({"object": "toy story"}, r"Did you mean 'Toy Story \(1995\)' \(id 007\)"),
        ({"object": "Blurr"}, "Did you mean 'Blur'"),
        ({"object": "Blur", "by": "id"}, "no object with the id 'Blur'"),
        ({"object": "7", "by": "title"}, "by is 'title'"),
        ({"object": "7", "top_k": 0}, "top_k is 0"),
        ({"object": "7", "measure": "jaccard"}, "It holds md, pa"),
        ({"object": "7", "measure": "mdd"}, "Did you mean 'md'"),
        ({"object": "7", "measure": "md@spread"}, "no spread"),
    ],
)
def test_bad_questions(result, call, message):
    with pytest.raises(InputError, match=message):
        result.neighbors(**call)


def test_rows_pairs_and_blocks_keep_their_direction(result):
    assert np.array_equal(result.row("007"), MD[0])
    assert (result.pair("007", "7"), result.pair("7", "007"), result.pair("7", "x")) == (0.4, 0.1, 0)
    assert np.array_equal(result.block(["y", "007", "y"], ["7", "007"]), MD[np.ix_([4, 0, 4], [1, 0])])


def test_a_matrix_or_block_is_guarded(result):
    for measure in ("md", "pa"):
        matrix = result.matrix(measure)
        size = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes
        assert result.matrix(measure, max_size=size).nnz == matrix.nnz
        with pytest.raises(InputError, match="max_size"):
            result.matrix(measure, max_size=size - 1)
    with pytest.raises(InputError, match="max_size"):
        result.block(["7", "x"], max_size=39)


def test_strips_are_bounded_and_whole(result, monkeypatch):
    monkeypatch.setattr(reader, "STRIP_ENTRIES", 12)
    strips = list(result.strips(["md", "pa"], rows=[4, 0, 2]))
    assert len(strips) > 1
    assert np.concatenate([strip.rows for strip in strips]).tolist() == [0, 2, 4]
    for strip in strips:
        block = strip.blocks["md"]
        assert np.array_equal(block.columns, np.nonzero(MD[strip.rows])[1])
        assert np.array_equal(np.diff(block.starts), np.count_nonzero(MD[strip.rows], axis=1))
    with pytest.raises(InputError, match="no row 5"):
        list(result.strips(["md"], rows=[5]))


def test_info_is_plain(result):
    info = json.loads(json.dumps(result.info()))
    assert (info["objects"], info["computed_rows"], info["provenance"]["top_k"]) == (5, 5, 0)
    assert info["measures"][0]["figures"] == ["overlap", "confidence"]
    assert info["measures"][1] == {
        "measure": "pa",
        "layout": "factor",
        "dtype": "float32",
        "entries": 0,
        "figures": [],
    }


def test_a_closed_result_says_so(result):
    result.close()
    with pytest.raises(InputError, match="closed"):
        result.neighbors("7")


def test_pa_is_rebuilt_within_the_chosen_rows_and_columns(tmp_path, caplog):
    options = {"degrees": [70_000, 70_000, 0, 3], "computed": [1, 0, 1, 1], "candidates": [0, 1, 1, 1]}
    with Result(write(tmp_path / "a.h5", {"cn": scores(4)}, measures=["cn", "pa"], **options)) as result:
        expected = np.float32([[0, 4.9e9, 0, 210_000], [0] * 4, [0] * 4, [0, 210_000, 0, 0]])
        assert np.array_equal(result.matrix("pa").toarray(), expected)
        assert "3 of 4 rows" in caplog.text
        assert result.pair(3, 0, "pa") is None
        for ask in (result.neighbors, result.row, lambda row: result.pair(row, 0)):
            with pytest.raises(InputError, match="'1' was not computed"):
                ask(1)


@pytest.mark.parametrize(("cut", "note"), [({"top_k": 3}, "only the top 3"), ({"pairs": 8}, "list of pairs")])
def test_a_cut_file_says_what_it_does_not_know(tmp_path, caplog, cut, note):
    with Result(write(tmp_path / "a.h5", {"md": MD}, **cut)) as result:
        result.neighbors(0)
        assert result.pair(1, 2) is None
    assert note in caplog.text


def test_the_list_of_requested_pairs_is_readable_but_no_measure(tmp_path):
    with Result(write(tmp_path / "a.h5", {"md": MD, "@requested": np.int8(MD > 0)})) as result:
        assert np.array_equal(result.matrix("@requested").toarray(), MD > 0)
        assert result.measures == ["md"]


def test_measure_names(tmp_path):
    keys = ["cn", "jac", "rp3beta:alpha=1:beta=0.5", "rp3beta:alpha=2:beta=0.5", "hybrid:lambda=0.2", "mine"]
    keys += ["p3alpha:alpha=2", "p3alpha:alpha=3"]
    with Result(write(tmp_path / "a.h5", dict.fromkeys(keys, MD))) as result:
        assert result.measures == keys
        typed = [None, "jaccard", "rp3beta", "rp3beta:alpha=2", "hybrid", "mine"]
        assert [result.key(each) for each in typed] == ["jac", *keys[1:6]]
        with pytest.raises(InputError, match="several settings"):
            result.key("p3alpha")
        with pytest.raises(InputError, match="no measure"):
            result.key("hybrid:lambda=0.5")


def test_provenance_keeps_its_types(tmp_path):
    given = {"count": 2**40, "share": 0.1, "text": "é", "empty": "", "seed": 2**70, "file": "a\udcff"}
    with Result(write(tmp_path / "a.h5", {"md": MD}, **given)) as result:
        assert {key: result.provenance[key] for key in given} == given | {
            "seed": str(2**70),
            "file": "a\\udcff",
        }


def test_files_that_are_not_results(tmp_path):
    (tmp_path / "text").write_text("user,object\n")
    (tmp_path / "empty").touch()
    h5py.File(tmp_path / "foreign", "w").close()
    (tmp_path / "short").write_bytes(write(tmp_path / "newer", {"md": MD}).read_bytes()[:-10])
    with h5py.File(tmp_path / "newer", "r+") as file:
        file.attrs["simcore-format-version"] = 3
    messages = {
        "missing": "no file",
        "": "not a file",
        "text": "not an HDF5 file",
        "empty": "not an HDF5 file",
        "foreign": "not a simcore result",
        "short": "truncated",
        "newer": "version 3.*Upgrade",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            Result(tmp_path / name)


@pytest.mark.parametrize("gzip", [False, True])
@pytest.mark.parametrize("part", ["obsp/md/data", "obsp/md/indices", "obsp/md/indptr", "obsp/pa"])
def test_one_changed_byte_is_found(tmp_path, part, gzip):
    path = write(tmp_path / "a.h5", {"md": scores(300), "pa": scores(300)}, dense=["pa"], gzip=gzip)
    with h5py.File(path) as file:
        stored = file[part].id
        offset = (stored.get_offset() or stored.get_chunk_info(stored.get_num_chunks() - 1).byte_offset) + 40
    overwrite(path, offset, bytes([path.read_bytes()[offset] ^ 1]))
    with Result(path) as result:
        assert result.damaged() == [f"/{part}"]
        with pytest.raises(InputError, match="is damaged"):
            result.matrix(part.split("/")[1])


@pytest.mark.parametrize(
    ("text", "part"),
    [(b"first-id", "obs/id"), (b"Blur", "obs/name"), (b"input.csv", "uns/simcore/input")],
)
def test_changed_text_is_found(tmp_path, text, part):
    path = write(tmp_path / "a.h5", {"md": MD}, ids=["first-id", *"bcde"], names=NAMES, input="input.csv")
    overwrite(path, path.read_bytes().index(text), b"X")
    with pytest.raises(InputError, match=f"damaged in /{part}"), Result(path) as result:
        assert result.damaged() == [f"/{part}"]
        result.neighbors("b")


def test_additions_are_ignored_and_losses_are_not(tmp_path):
    path = write(tmp_path / "a.h5", {"md": MD, "md@confidence": MD})
    with h5py.File(path, "r+") as file:
        file["obsp/theirs"], file["uns/simcore/theirs"] = MD, [1, 2]
        del file["obsp/md@confidence/data"]
    with Result(path) as result:
        assert result.damaged() == ["/obsp/md@confidence/data"]
        with pytest.raises(InputError, match="is damaged"):
            result.neighbors(0)


def test_neighbors_chosen_by_expected_come_in_that_order(tmp_path):
    matrices = {"md": MD, "md@expected": (1 - MD) * (MD != 0)}
    with Result(write(tmp_path / "a.h5", matrices, rank_by="expected")) as result:
        assert [(row["object"], row["score"]) for row in result.neighbors(0)] == [("1", 0.4), ("3", 0.4), ("4", 0.9)]
