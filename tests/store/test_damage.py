"""Whatever is read from a result is checked, and no more is read than must be."""

import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

import simcore
from simcore import InputError, Result
from simcore.store import checksums
from simcore.store.checksums import CheckedArray
from tests.processes import ROOT
from tests.store.files import overwrite, scores, write

MD = scores(120)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(checksums, "BLOCK_BYTES", 1000)


def as_format_1(path):
    with h5py.File(path, "r+") as file:
        file.attrs["simcore-format-version"] = 1
        for name in file.attrs["simcore-contents"].split("\n"):
            file[name].attrs.pop("adler32-blocks", None)


def flip_last_bit(path, name, place):
    with h5py.File(path, "r+") as file:
        value = np.array(file[name][place])
        value.reshape(1).view(np.uint8)[0] ^= 1
        file[name][place] = value


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("gzip", [False, True])
@pytest.mark.parametrize("part", ["md/data", "md/indices", "md/indptr", "md@overlap/data", "pa"])
def test_a_flipped_bit_fails_every_question_that_reads_it(tmp_path, version, gzip, part):
    matrices = {"md": MD, "md@overlap": np.int32(MD * 9), "pa": MD}
    path = write(tmp_path / "a.h5", matrices, dense=["pa"], gzip=gzip, computed=np.arange(120) != 3)
    if version == 1:
        as_format_1(path)
    key = part.split("/")[0]
    with Result(path) as result:
        assert result.damaged() == []
        assert np.array_equal(result.row(60, key) != 0, matrices[key][60] != 0)
    entry = np.count_nonzero(MD[:60]) - np.count_nonzero(MD[3]) + 2
    flip_last_bit(path, f"obsp/{part}", (60, 7) if part == "pa" else 60 if "indptr" in part else entry)
    for ask in (
        lambda result: result.neighbors(60, key.partition("@")[0]),
        lambda result: result.pair(60, 1, key),
        lambda result: result.block([2, 60], measure=key),
        lambda result: list(result.strips([key])),
        lambda result: result.recommend([60], key),
        lambda result: simcore.recommend(result, key, history="60", engine="numpy"),
        lambda result: result.save(tmp_path / "b.h5"),
        Result.load,
    ):
        with Result(path) as result, pytest.raises(InputError, match=f"damaged in /obsp/{part}"):
            ask(result)
    assert not (tmp_path / "b.h5").exists()


@pytest.mark.parametrize("dense", [[], ["md"]])
def test_one_row_reads_only_its_blocks(tmp_path, monkeypatch, dense):
    read, unchecked = [], CheckedArray._read_unchecked

    def counted(*arguments):
        read.append(unchecked(*arguments))
        return read[-1]

    monkeypatch.setattr(CheckedArray, "_read_unchecked", counted)
    assert len(simcore.neighbors(write(tmp_path / "a.h5", {"md": MD}, dense=dense), "60")) == 10
    assert 0 < sum(each.nbytes for each in read) < 6000 < MD.nbytes / 9


def test_columns_outside_the_matrix_never_reach_a_kernel(tmp_path):
    path = write(tmp_path / "a.h5", {"md": scores(5, 1)})
    for column in (5, -1):
        with h5py.File(path, "r+") as file:
            indices, running = file["obsp/md/indices"], checksums.RunningChecksum()
            indices[0] = column
            running.extend(indices[:])
            running.record(indices)
        with Result(path) as result, pytest.raises(InputError, match="is damaged"):
            result.load()


@pytest.mark.parametrize("sign", [b"\0", b"X", b"\xff"])
def test_a_damaged_list_of_contents_hides_nothing(tmp_path, sign):
    path = write(tmp_path / "a.h5", {"md": scores(5), "md@overlap": np.int32(scores(5) * 9)}, names="abcde")
    data = path.read_bytes()
    for line in (b"\nobs/name", b"\nobsp/md@overlap/data", b"\nuns/simcore/top_k"):
        for step in (0, 1, len(line) - 1):
            path.write_bytes(data)
            overwrite(path, data.index(line) + step, sign)
            with pytest.raises(InputError, match="is damaged"), Result(path) as result:
                assert result.damaged()
                raise InputError("is damaged")


def test_texts_come_back_from_many_heaps_and_from_other_layouts(tmp_path, monkeypatch):
    random, size = np.random.default_rng(0), 3000
    ids = [f"{number}é" + "x" * random.integers(30) for number in range(size)]
    names = ["n" * random.choice([0, 8, 50, 70_000], p=[0.3, 0.3, 0.398, 0.002]) for _ in range(size)]
    nothing = np.broadcast_to(np.float32(0), (size, size))
    path = write(tmp_path / "a.h5", {"md": nothing}, ids=ids, names=names, computed=np.arange(size) == 0)
    monkeypatch.setattr("simcore.runtime.hdf5.PIECE_TEXTS", 700)
    with Result(path) as result:
        assert (result.objects, result.names) == (ids, names)
    with h5py.File(path, "r+") as file:
        old = file["obs"].pop("id")
        file["obs"].create_dataset("id", data=old[:], dtype=old.dtype, chunks=(100,)).attrs.update(old.attrs)
    with Result(path) as result:
        assert result.objects == ids


HEAPS = """
import re, sys
from pathlib import Path
import simcore

path = Path(sys.argv[1])
data, whole = path.read_bytes(), list(simcore.neighbors(path, "a"))
for heap in re.finditer(b"GCOL", data):
    for place in range(heap.start(), heap.start() + 1500, 48):
        for damage in (bytes(16), bytes([255]) * 8):
            path.write_bytes(data[: place + 8] + damage + data[place + 8 + len(damage) :])
            try:
                assert simcore.neighbors(path, "a") == whole
            except simcore.InputError:
                pass
"""


def test_a_damaged_heap_of_texts_never_hangs(tmp_path):
    shutil.copy(ROOT / "tests/store/released/1-top.h5", tmp_path)
    run = subprocess.run(
        [sys.executable, "-c", HEAPS, tmp_path / "1-top.h5"], cwd=ROOT, capture_output=True, timeout=300
    )
    assert run.returncode == 0, run.stderr
