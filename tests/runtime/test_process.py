"""Threads, forks, the kernel cache, other processors, and a machine without Numba."""

import platform
import shutil

import pytest

import simcore
from tests.processes import ROOT, SAMPLE, python

AT_ONCE = """
import multiprocessing, numpy as np, simcore
from concurrent.futures import ThreadPoolExecutor
X = np.random.default_rng(0).random((300, 200)) < 0.2
def job(_):
    return simcore.similarity(X, "jac", top_k=5, threads=2).toarray().tobytes()
first = job(0)
with ThreadPoolExecutor(4) as threads:
    assert set(threads.map(job, range(40))) == {first}
if "fork" in multiprocessing.get_all_start_methods():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert set(pool.map_async(job, range(4)).get(100)) == {first}
"""
COMMAND = "import sys; from simcore.cli.main import run; status = run(sys.argv[1:]); "


@pytest.mark.parametrize("layer", ["default", "workqueue"])
def test_threads_and_forked_processes_get_the_same_values(layer):
    assert python(AT_ONCE, NUMBA_THREADING_LAYER=layer).returncode == 0


def test_a_second_run_compiles_nothing(tmp_path):
    arguments = ["compute", SAMPLE, tmp_path / "out.h5", "--top-k=3", "--force"]
    python(COMMAND + "assert status == 0", *arguments)
    without_the_compiler = "assert status == 0 and 'numba.np.linalg' not in sys.modules"
    assert "Compiling" not in python(COMMAND + without_the_compiler, *arguments).stderr


RESHUFFLE = """
import logging, numpy as np, simcore
from simcore.options.records import Resources
from simcore.sampling.null_models import reshuffle
logging.basicConfig(level="INFO")
network = simcore.read(np.eye(20))
print(reshuffle(network, 0, 0, Resources(threads=1)).link_objects.tolist())
"""


def test_an_edit_to_a_kernel_or_its_helpers_is_never_hidden_by_the_cache(tmp_path):
    shutil.copytree(ROOT / "simcore", tmp_path / "simcore", ignore=shutil.ignore_patterns("__pycache__"))
    code = RESHUFFLE + "print(simcore.__file__)"
    options = {"cwd": tmp_path, "NUMBA_CACHE_DIR": tmp_path / "cache", "PYTHONDONTWRITEBYTECODE": 1}
    before = set((tmp_path / "simcore").rglob("*"))
    first, second = python(code, **options), python(code, **options)
    assert str(tmp_path) in first.stdout
    assert "Compiling" in first.stderr
    assert "Compiling" not in second.stderr
    # Nothing is written beside the source, so a read-only install works.
    assert set((tmp_path / "simcore").rglob("*")) == before
    for name in ("kernels/jit/pointers.py", "kernels/jit/compiler.py", "kernels/sampling.py"):
        with (tmp_path / "simcore" / name).open("a") as file:
            file.write("# edited\n")
        assert "Compiling" in python(code, **options).stderr


def test_kernels_run_without_any_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    done = python(RESHUFFLE, NUMBA_CACHE_DIR=tmp_path / "file" / "cache")
    assert done.stdout == python(RESHUFFLE).stdout
    assert "NUMBA_CACHE_DIR" in done.stderr


BITS = """
import hashlib, simcore
from tests.networks import random_network
matrices = simcore.similarity(random_network(0, 700, 600, 0.3), ["md", "cos"], top_k=30, shrinkage=1)
print(hashlib.sha256(b"".join(each.toarray().tobytes() for each in matrices.values())).hexdigest())
"""


@pytest.mark.parametrize("features", ["", "+avx,+avx2"])
def test_the_vector_path_is_portable(features):
    if features:
        import llvmlite.binding

        if platform.machine() not in ("x86_64", "AMD64") or not llvmlite.binding.get_host_cpu_features()["avx2"]:
            pytest.skip("this processor has no AVX2")
    there = python(BITS, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=features)
    assert there.stdout == python(BITS).stdout


def test_numpy_takes_over_where_numba_cannot_be_imported(tmp_path):
    without = "import sys; sys.modules['numba'] = sys.modules['llvmlite'] = None; " + COMMAND + "assert status == 0"
    done = python(without, "compute", SAMPLE, tmp_path / "out.h5", "--top-k=3", "--resamples=2", "--measures=jac,pc")
    assert "NumPy engine takes over" in done.stderr
    assert simcore.info(tmp_path / "out.h5")["provenance"]["engine"] == "numpy"
    assert simcore.verify(tmp_path / "out.h5", SAMPLE)
    assert "mean_rank" in python(without, "compare", SAMPLE, SAMPLE, "--measures=md", "--ranking").stdout


def test_the_fallback_stands_alone():
    python(
        "import sys, pkgutil, importlib, simcore_fallback as package\n"
        "for each in pkgutil.iter_modules(package.__path__): importlib.import_module('simcore_fallback.' + each.name)\n"
        "assert 'simcore_fallback.strips' in sys.modules and not {'simcore', 'numba', 'scipy'} & set(sys.modules)"
    )


def test_the_overview_needs_not_even_numpy():
    assert python(COMMAND + "assert status == 0 and 'numpy' not in sys.modules", "--help").returncode == 0


def test_light_commands_import_nothing_heavy(tmp_path):
    simcore.compute(SAMPLE, tmp_path / "out.h5", "jac", top_k=3)
    check = COMMAND + "assert status == 0 and not {'numba', 'scipy', 'pyarrow', 'matplotlib'} & set(sys.modules)"
    for words in (
        ["--help"],
        ["compute", "--help"],
        ["stability", "-h"],
        ["info", tmp_path / "out.h5"],
        ["neighbors", tmp_path / "out.h5", "os"],
    ):
        assert python(check, *words).stdout
