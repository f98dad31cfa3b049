import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simcore.data.csr import Csr, Strip
from simcore.errors import InputError, SimcoreError
from simcore.result import Result
from simcore.store import checksums, datasets
from simcore.store.in_memory import MemoryStore, collect_strips
from simcore.store.writer import write_result
from tests.store.files import header_of, scores, strips_of, write

ROOT = Path(__file__).parents[2]


def stored_checksums(path):
    with h5py.File(path) as file:
        return {name: file[name].attrs["adler32"] for name in file.attrs["simcore-contents"].split("\n")}


@given(
    size=st.integers(1, 24),
    seed=st.integers(0, 99),
    density=st.sampled_from([0, 0.1, 0.9]),
    strip_rows=st.integers(1, 25),
    chunk=st.sampled_from([16, 200, 1 << 16]),
    block=st.sampled_from([8, 52, 1000]),
    gzip=st.booleans(),
    some_rows=st.booleans(),
    wide=st.booleans(),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_a_file_reads_back_as_written(
    tmp_path_factory, size, seed, density, strip_rows, chunk, block, gzip, some_rows, wide, dtype
):
    folder, random = tmp_path_factory.mktemp("drawn"), np.random.default_rng(seed)
    first = scores(size, density, seed, dtype)
    forked = -first
    forked[random.integers(size)] = 0
    overlap = (first * 3).astype(np.int32)
    matrices = {"jac": first, "jac@overlap": overlap, "pc": forked, "hybrid:lambda=0.2": first.T.copy()}
    computed = random.random(size) < 0.5 if some_rows else np.ones(size, bool)
    options = {
        "dense": ["hybrid:lambda=0.2"],
        "computed": computed if some_rows else None,
        "most_entries": 2**31 if wide else None,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SMALLEST_CHUNK", "LARGEST_CHUNK", "LARGEST_GZIP_CHUNK"):
            patch.setattr(datasets, name, chunk)
        patch.setattr(checksums, "PIECE_BYTES", 3 * chunk)
        patch.setattr(checksums, "BLOCK_BYTES", block)
        write(folder / "a.h5", matrices, strip_rows=strip_rows, gzip=gzip, threads=2, **options)
        header = header_of(matrices, **options)
        in_memory = Result(MemoryStore(header, collect_strips(header, strips_of(header, matrices, strip_rows))))
        in_memory.save(folder / "saved.h5")
        for result in (Result(folder / "a.h5"), Result(folder / "a.h5").load(), in_memory):
            assert result.damaged() == []
            for key, values in matrices.items():
                matrix, rows = result.matrix(key), random.permutation(np.flatnonzero(computed))[:4]
                assert matrix.dtype == values.dtype
                assert np.array_equal(matrix.toarray(), values * computed[:, None])
                assert np.array_equal(result.block(rows, measure=key), values[rows])
            result.close()
    if not wide:
        assert stored_checksums(folder / "a.h5") == stored_checksums(folder / "saved.h5")
    with h5py.File(folder / "a.h5") as file:
        assert np.array_equal(file["obsp/hybrid:lambda=0.2"], first.T * computed[:, None])
        for part in ("indices", "indptr"):
            assert file[f"obsp/jac/{part}"].dtype == (np.int64 if wide else np.int32)
            assert file[f"obsp/jac/{part}"] == file[f"obsp/jac@overlap/{part}"]
            shared = file[f"obsp/jac/{part}"] == file[f"obsp/pc/{part}"]
            assert shared == np.array_equal(first[computed], -forked[computed])
    assert stored_checksums(folder / "a.h5") == stored_checksums(write(folder / "b.h5", matrices, **options))


def test_a_loose_bound_still_gives_a_small_file(tmp_path):
    matrices = {f"m{number}": scores(5, seed=number) for number in range(15)}
    assert write(tmp_path / "a.h5", matrices, most_entries=10**12).stat().st_size < 100_000


def test_rows_that_were_not_computed_take_no_room(tmp_path):
    path = write(tmp_path / "a.h5", {"md": scores(1000)}, dense=["md"], computed=np.arange(1000) % 400 == 7)
    assert path.stat().st_size < 150_000


def test_gzip_shrinks_the_file(tmp_path):
    matrices = {"cn": np.ceil(scores(400) * 3)}
    plain, packed = write(tmp_path / "a.h5", matrices), write(tmp_path / "b.h5", matrices, gzip=True)
    assert packed.stat().st_size < plain.stat().st_size / 2


def test_a_strip_is_not_copied(tmp_path):
    values = np.ones((2500, 2500), np.float32)
    header = header_of({"pa": values}, dense=["pa"])
    tracemalloc.start()
    write_result(tmp_path / "a.h5", header, [Strip(np.arange(2500), {"pa": values})])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 10


@pytest.mark.parametrize("gzip", [False, True])
def test_the_maker_of_strips_may_reuse_its_arrays(tmp_path, gzip):
    values = scores(600)

    def strips():
        buffer = np.empty((100, 600), np.float32)
        for start in range(0, 600, 100):
            buffer[:] = values[start : start + 100]
            yield Strip(np.arange(start, start + 100), {"md": buffer})
        buffer[:] = -1

    write_result(tmp_path / "a.h5", header_of({"md": values}, dense=["md"]), strips(), gzip=gzip, threads=2)
    with Result(tmp_path / "a.h5") as result:
        assert np.array_equal(result.matrix().toarray(), values)


@pytest.fixture
def after_many_entries(monkeypatch):
    """Every sparse matrix starts behind a hole of nearly 2**31 entries."""
    start = datasets.GrowingArray.__init__

    def start_late(array, storage, path, *arguments, **options):
        start(array, storage, path, *arguments, **options)
        if not path.endswith("indptr"):
            array.skip_to(2**31 - 2**20)

    monkeypatch.setattr(datasets.GrowingArray, "__init__", start_late)


def test_offsets_pass_two_to_the_31(tmp_path, after_many_entries):
    values = scores(1100, density=1)
    path = write(tmp_path / "a.h5", {"md": values}, most_entries=2**32, strip_rows=300)
    with h5py.File(path) as file:
        indptr = file["obsp/md/indptr"][:]
        assert indptr[0] < 2**31 < indptr[-1]
        for row in (*range(950, 958), 1099):
            span = slice(indptr[row], indptr[row + 1])
            assert np.array_equal(file["obsp/md/data"][span], values[row, file["obsp/md/indices"][span]])


def test_narrow_offsets_never_wrap(tmp_path, after_many_entries):
    with pytest.raises(SimcoreError, match="more entries than"):
        write(tmp_path / "a.h5", {"md": scores(1100, density=1)})


@pytest.mark.parametrize(
    ("order", "message"), [([0, 1], "2 rows short"), ([0, 2], "due next"), ([0, 1, 2, 2], "due next")]
)
def test_a_stream_must_hold_each_computed_row_once(tmp_path, order, message):
    matrices = {"md": scores(6)}
    header = header_of(matrices)
    strips = list(strips_of(header, matrices, 2))
    with pytest.raises(SimcoreError, match=message):
        write_result(tmp_path / "a.h5", header, [strips[each] for each in order])


def test_a_ragged_block_is_refused(tmp_path):
    block = Csr(np.array([0, 1, 2]), np.array([1, 0], np.int32), np.ones(1, np.float32))
    with pytest.raises(SimcoreError, match="whole sparse rows"):
        write_result(tmp_path / "a.h5", header_of({"md": scores(2)}), [Strip(np.arange(2), {"md": block})])


@pytest.mark.parametrize("column", ["ids", "names"])
def test_a_text_with_a_zero_byte_is_refused_before_any_work(tmp_path, column):
    strips = iter(["untouched"])
    with pytest.raises(InputError, match="zero byte"):
        write_result(tmp_path / "a.h5", header_of({"md": scores(2)}, **{column: ["a\0b", "c"]}), strips)
    assert list(strips) == ["untouched"]


def test_an_error_of_the_stream_is_not_blamed_on_the_disk(tmp_path):
    def strips():
        raise ConnectionError("lost")
        yield

    with pytest.raises(ConnectionError):
        write_result(tmp_path / "a.h5", header_of({"md": scores(2)}), strips())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_during_a_write_is_not_swallowed(tmp_path, monkeypatch):
    sent = []

    def interrupt(checksum, values):
        if values.dtype == np.float32 and not sent:
            sent.append(True)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(checksums.RunningChecksum, "extend", interrupt)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            write(tmp_path / "a.h5", {"md": scores(200)}, strip_rows=1)
    finally:
        signal.signal(signal.SIGINT, previous)


FULL_DISK = """
import resource, sys
from pathlib import Path
from simcore.errors import SimcoreError
from tests.store.files import scores, write

path, first = Path(sys.argv[1]), scores(250)
matrices = {"md": first, "pc": first.copy(), "pa": first}
matrices["pc"][200] = 0
for gzip in (False, True):
    def run():
        return write(path, matrices, dense=["pa"], gzip=gzip, threads=2, strip_rows=50)
    _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (hard, hard))
    size = run().stat().st_size
    for limit in [*range(0, size, size // 12), size - 1]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, hard))
        try:
            run()
            print("no error")
        except SimcoreError as error:
            print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_gives_one_clear_error(tmp_path):
    command = [sys.executable, "-c", FULL_DISK, tmp_path / "a.h5"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    (message,) = set(run.stdout.splitlines())
    assert "File too large" in message
    assert "top_k" in message


def test_writing_and_reading_import_nothing_heavy(tmp_path):
    script = (
        "import sys; from tests.store.files import *; from simcore.result import Result\n"
        "result = Result(write(sys.argv[1], {'jac': scores(5)}))\n"
        "result.info(), result.neighbors(1, 'jaccard')\n"
        "print({'scipy', 'pyarrow', 'numba'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "a.h5"], cwd=ROOT, capture_output=True)
    assert run.stdout.strip() == b"set()", run.stderr
