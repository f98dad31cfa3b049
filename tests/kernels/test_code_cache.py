"""Whatever state the cache of compiled kernels is in, a run gives the right answer."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.processes import ROOT

# A small kernel, through the parallel loop.
PROGRAM = """
import numpy as np
from simcore.kernels.jit.launcher import launch
from simcore.kernels.rows.indexing import tally_objects
tallies = np.zeros((2, 3), np.int32)
launch(tally_objects, 2, np.arange(3), np.array([0, 2, 3]), np.array([0, 2, 2], np.int32), 3, tallies, np.zeros(2, int))
print(tallies.sum(axis=0))
"""
FULL_DISK = "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_IGN); resource.setrlimit(1, (99, 99))\n"


def run(program, **variables):
    done = subprocess.run(
        [sys.executable, "-B", "-c", program], cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout.strip()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_damaged_file_is_compiled_again_and_replaced(tmp_path):
    assert run(FULL_DISK + PROGRAM, NUMBA_CACHE_DIR=str(tmp_path)) == "[1 0 2]"
    assert not list(tmp_path.glob("simcore/kernels/*"))
    assert run(PROGRAM, NUMBA_CACHE_DIR=str(tmp_path)) == "[1 0 2]"
    files = sorted(tmp_path.glob("simcore/kernels/*"))
    assert len(files) == 2
    for path, damage in zip(
        files, (lambda data: data[:500], lambda data: data[:99] + bytes(500) + data[599:]), strict=True
    ):
        path.write_bytes(damage(path.read_bytes()))
    damaged = [path.read_bytes() for path in files]
    assert run(PROGRAM, NUMBA_CACHE_DIR=str(tmp_path)) == "[1 0 2]"
    assert all(path.read_bytes() != before for path, before in zip(files, damaged, strict=True))


@pytest.mark.parametrize("content", [b"", b"\0" * 64, None])
def test_only_a_whole_file_of_the_right_name_is_read(tmp_path, monkeypatch, content):
    from simcore.kernels.jit import compiler

    monkeypatch.setattr(compiler, "_cache_folder", lambda: tmp_path)
    compiler.write_cached_code("other", b"code")
    (tmp_path / "kernel").write_bytes((tmp_path / "other").read_bytes() if content is None else content)
    assert (compiler.read_cached_code("other"), compiler.read_cached_code("kernel")) == (b"code", None)


def test_each_kind_of_processor_has_files_of_its_own(tmp_path):
    small = PROGRAM.replace("tally_objects, 2", "tally_objects, 1")
    run(small, NUMBA_CACHE_DIR=str(tmp_path))
    run(small, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_CPU_NAME="generic")
    assert len(list(tmp_path.glob("simcore/kernels/*"))) == 2


def test_with_the_compiler_switched_off_numpy_takes_over():
    program = "import simcore; print(simcore.compute('data/imports.csv', measures='jac', top_k=2).provenance['engine'])"
    assert run(program, NUMBA_DISABLE_JIT="1") == "numpy"


def test_a_scorer_is_named_by_the_formulas_too(monkeypatch):
    from simcore.kernels.jit import compiler

    read_bytes, module = Path.read_bytes, "simcore.kernels.rows.formula_loops"
    before = compiler._source_hash(module)
    compiler._source_hash.cache_clear()
    monkeypatch.setattr(Path, "read_bytes", lambda path: read_bytes(path) + b"#" * (path.name == "measures.py"))
    try:
        assert compiler._source_hash(module) != before
    finally:
        compiler._source_hash.cache_clear()


def test_each_python_has_files_of_its_own(monkeypatch):
    from numba.core.registry import cpu_target

    from simcore.kernels.jit import compiler

    before = compiler.make_cache_key(compiler.read_cached_code, cpu_target.target_context, None)
    monkeypatch.setattr(sys, "version", "3.99.0")
    assert compiler.make_cache_key(compiler.read_cached_code, cpu_target.target_context, None) != before
