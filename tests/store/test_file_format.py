"""docs/file-format.md, held against a real file."""

import zlib

import h5py
import numpy as np
import pytest

from simcore.data.timeline import Trend
from tests.store.files import scores, write
from tests.store.pages import run_python, table

PAGE = "file-format.md"
COMPUTED = np.arange(400) % 70 > 0
EMPTY = {"X", "var", "layers", "obsm", "varm", "varp"}


@pytest.fixture(params=[False, True], ids=["plain", "gzip"])
def nodes(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    md = scores(400)
    matrices = {"md": md, "md@overlap": np.int32(md * 5), "pa": md}
    names = [f"é{number}" for number in range(400)]
    options = {"names": names, "computed": COMPUTED, "candidates": ~COMPUTED, "dense": ["pa"], "as_text": True}
    options["trend"] = Trend(np.arange(400.0), np.ones(400))
    with h5py.File(write("result.h5", matrices, gzip=request.param, **options)) as file:
        paths = ["/"]
        file.visit_links(lambda path: paths.append(f"/{path}"))
        assert set(file) > EMPTY
        assert file["X"].attrs["shape"].tolist() == [400, 0]
        yield {path: file[path] for path in paths if path.split("/")[1] not in EMPTY}


def kind(node):
    if isinstance(node, h5py.Group):
        return "group"
    return "text" if h5py.check_string_dtype(node.dtype) == ("utf-8", None) else node.dtype.name


def generic(path, node):
    parts = path.split("/")
    if parts[1] == "obsp" and len(parts) > 2:
        parts[2] = "<dense>" if len(parts) == 3 and kind(node) != "group" else "<sparse>"
    if parts[1] == "uns" and len(parts) > 3:
        parts[3] = "<text>" if kind(node) == "text" else "<number>"
    return "/".join(parts)


def test_the_page_lists_exactly_the_nodes_of_a_file(nodes):
    stated = {path: rest for path, *rest in table(PAGE, "Groups and datasets")}
    assert {generic(path, node) for path, node in nodes.items()} == set(stated)
    for path, node in nodes.items():
        types, _, encoding, version = stated[generic(path, node)]
        assert kind(node) in types.split(", ")
        assert (node.attrs.get("encoding-type", ""), node.attrs.get("encoding-version", "")) == (
            encoding,
            version,
        )
    assert nodes["/obsp/pa"].chunks[1] == 400


def test_the_page_lists_exactly_the_attributes_of_a_file(nodes):
    stated = {name: rest for name, *rest in table(PAGE, "Other attributes")}
    for path, node in nodes.items():
        owners = [generic(path, node), *([] if kind(node) == "group" else ["every dataset"])]
        owners += ["large datasets"] if kind(node) not in ("group", "text") and node.nbytes > 262_144 else []
        found = {name for name in node.attrs if not name.startswith("encoding-")}
        assert found == {name for name in stated if stated[name][0] in owners}
    for name in ("simcore-format", "simcore-format-version", "_index"):
        assert str(nodes[stated[name][0]].attrs[name]) == stated[name][1]
    datasets = {path[1:] for path, node in nodes.items() if kind(node) != "group"}
    assert set(nodes["/"].attrs["simcore-contents"].splitlines()) == datasets
    assert {name for name, _ in table(PAGE, "Provenance")} <= set(nodes["/uns/simcore"])


def test_checksums_are_as_stated(nodes):
    for node in nodes.values():
        if kind(node) == "text":
            assert node.attrs["adler32"] == zlib.adler32(b"".join(each + b"\0" for each in np.ravel(node[()])))
        elif kind(node) != "group":
            values = node[()][COMPUTED] if node.ndim == 2 else node[()]
            assert node.attrs["adler32"] == zlib.adler32(values.tobytes())
    run_python(PAGE, "Checksums")
