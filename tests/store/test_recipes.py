"""The code blocks of docs/recipes.md, run as they stand."""

import shutil
import subprocess

import numpy as np
import pytest

from tests.store.files import write
from tests.store.pages import code_blocks, run_python

PAGE = "recipes.md"
IDS = ["os", "re", "json", "sys", "io", "abc", "ssl", "socket", "http", "email", "select", "uuid"]
JSON = IDS.index("json")


def mass_diffusion():
    """Two groups of six objects, which share no users."""
    links = np.kron(np.eye(2), np.random.default_rng(0).random((40, 6)) < np.linspace(0.3, 0.9, 6))
    values = (links.T / np.maximum(links.sum(axis=1), 1)) @ links / links.sum(axis=0)[:, None]
    np.fill_diagonal(values, 0)
    return values.astype(np.float32)


MD = mass_diffusion()
NEAREST = [IDS[column] for column in np.argsort(-MD[JSON])[:3]]


@pytest.fixture(params=["sparse", "dense", "sparse, gzip, 64-bit"])
def layout(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {
        "dense": ["jac", "md"] if request.param == "dense" else [],
        "gzip": "gzip" in request.param,
        "most_entries": 2**31 if "64-bit" in request.param else None,
    }
    write("result.h5", {"jac": MD + MD.T, "md": MD}, ids=IDS, names=[each.upper() for each in IDS], **options)
    return request.param


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_h5py(layout):
    names = run_python(PAGE, "h5py and SciPy")
    assert np.array_equal(names["row"], MD[JSON])
    assert not np.allclose(names["row"], MD[:, JSON])


def test_scanpy(layout):
    names = run_python(PAGE, "anndata and scanpy")
    assert np.array_equal(names["S"].toarray(), MD)
    groups = names["clusters"].groupby(names["clusters"], observed=True).groups.values()
    assert {frozenset(group) for group in groups} == {frozenset(IDS[:6]), frozenset(IDS[6:])}


def test_scikit_learn(layout):
    names = run_python(PAGE, "scikit-learn")
    assert names["nearest"] == NEAREST
    assert np.allclose(1 - names["distances"][0], np.sort(MD[JSON])[:-4:-1])


def test_networkx(layout):
    names = run_python(PAGE, "NetworkX and Gephi")
    assert names["nearest"][:3] == NEAREST
    assert np.float32(names["graph"]["json"]["os"]["weight"]) == MD[JSON, 0]


@pytest.mark.skipif(not shutil.which("h5dump"), reason="h5dump is not installed (Debian: hdf5-tools)")
def test_h5dump(layout):
    overview, row = code_blocks(PAGE, "h5dump", "sh")
    listing = output_of("sh", "-ec", overview)
    assert "/obsp/md" in listing
    assert '"json"' in listing
    output_of("h5dump", "result.h5")
    if layout != "dense":
        columns, scores = (line.split() for line in output_of("sh", "-ec", row).splitlines())
        assert list(map(int, columns)) == np.flatnonzero(MD[2]).tolist()
        assert np.allclose(np.float32(scores), MD[2][MD[2] != 0], rtol=1e-5)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r(layout, tmp_path):
    (code,) = code_blocks(PAGE, "R", "r")
    guard = 'if (!all(c("hdf5r", "Matrix") %in% .packages(TRUE))) quit()\n'
    (tmp_path / "recipe.R").write_text(guard + code + 'cat(names(nearest), S["json", ])')
    words = output_of("Rscript", "recipe.R").split()
    if not words:
        pytest.skip("R lacks hdf5r or Matrix")
    assert words[:3] == NEAREST
    assert np.allclose(np.float32(words[3:]), MD[JSON])
