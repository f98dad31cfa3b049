"""A result in memory, a loaded one and its file are interchangeable."""

import os
import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import simcore
from simcore import InputError
from simcore.data.id_index import IdIndex

LINKS = "data/imports.csv"
JOBS = {
    "all pairs": {"measures": "all"},
    "figures": {"measures": "jac,md", "top_k": 4, "trust": True},
    "some dense rows": {"measures": "sal,pa", "layout": "dense", "dtype": "float64", "rows": "os,json,re"},
    "some pairs": {"measures": "cn", "pairs": [("json", "re"), ("json", "ssl"), ("os", "re")]},
    "some columns": {"measures": "md", "columns": "os,re,sys", "names": {"json": "JSON"}},
}


def answers(result, folder):
    keys = [key + tail for key in result.measures for tail in ("", *(f"@{each}" for each in result.figures(key)))]
    simcore.export(result, folder / "pairs.csv", force=True)
    info = {name: value for name, value in simcore.info(result).items() if name not in ("file", "bytes")}
    return [
        [simcore.neighbors(result, "json", key) for key in result.measures],
        [(result.matrix(key).toarray().tobytes(), result.block(["os", "json"], measure=key).tolist()) for key in keys],
        [result.pair("json", other) for other in ("re", "ssl", "abc")],
        (info, result.provenance, result.objects, result.names, result.degrees.tolist(), result.damaged()),
        (folder / "pairs.csv").read_bytes(),
        simcore.verify(result, LINKS, sample=3).checks,
    ]


@pytest.mark.parametrize("job", JOBS)
def test_they_answer_alike(job, tmp_path):
    assert simcore.compute(LINKS, tmp_path / "a.h5", **JOBS[job]) is None
    computed, loaded = simcore.compute(LINKS, **JOBS[job]), simcore.open(tmp_path / "a.h5").load()
    computed.save(tmp_path / "b.h5", compression="gzip")
    with simcore.open(tmp_path / "a.h5") as file, simcore.open(tmp_path / "b.h5") as saved:
        expected = answers(file, tmp_path)
        assert all(check["ok"] for check in expected[-1])
        os.remove(tmp_path / "a.h5")
        for result in (computed, loaded, saved):
            assert answers(result, tmp_path) == expected


def test_no_caller_can_change_what_others_get(tmp_path):
    with simcore.compute(LINKS, measures="jac", top_k=3) as result:
        before = result.neighbors("json", top_k=3)
    result.matrix().data[:] = 0
    result.row("json")[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        next(result.strips(["jac"])).blocks["jac"].data[0] = 0
    assert result.neighbors("json", top_k=3) == before
    result.save(tmp_path / "a.h5")
    with pytest.raises(InputError, match="force"):
        result.save(tmp_path / "a.h5")


@pytest.mark.parametrize(("objects", "kind"), [([7, 10, -3], "i"), (["7", "10", "3"], "O"), (["007", "7", "1"], "O")])
def test_ids_keep_their_type_through_a_file(tmp_path, objects, kind):
    simcore.compute(pd.DataFrame({"user": [1, 1, 1], "item": objects}), measures="cn").save(tmp_path / "a.h5")
    with simcore.open(tmp_path / "a.h5") as result:
        for rows in (result.neighbors(objects[0]), result.recommend(objects[:1])):
            column = rows.to_pandas()["object"]
            assert (column.to_numpy().dtype.kind, set(column)) == (kind, set(objects[1:]))


def test_a_miss_looks_for_suggestions_only_when_they_are_read(monkeypatch):
    result, sought, hint = simcore.compute(LINKS, measures="cn"), [], IdIndex._hint
    monkeypatch.setattr(IdIndex, "_hint", lambda *arguments: sought.append(1) or hint(*arguments))
    with pytest.raises(InputError) as caught:
        result.neighbors("jsno")
    assert not sought
    assert "Did you mean 'json'" in str(caught.value) == str(pickle.loads(pickle.dumps(caught.value)))


@pytest.mark.parametrize("to_file", [False, True])
@pytest.mark.parametrize("measures", ["cn", "jac,md"])
def test_max_size_holds_where_the_estimate_is_low(tmp_path, monkeypatch, to_file, measures):
    links = scipy.sparse.block_diag([np.ones((2, 10))] * 30 + [np.ones((1, 400))], "csr")
    monkeypatch.setattr(
        "simcore.matrices.sizes.SizeEstimator._measure_rows", lambda self, rows, *rest: np.ones(len(rows))
    )
    with pytest.raises(InputError, match="grew past max_size"):
        simcore.compute(links, tmp_path / "a.h5" if to_file else None, measures, max_size="1.1MB")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("options", [{}, {"layout": "dense"}])
def test_anndata_joins_results_on_disk(tmp_path, options):
    for name in ("a", "b"):
        simcore.compute([(1, name + "1"), (1, name + "2")], tmp_path / f"{name}.h5ad", "cn", **options)
    anndata.experimental.concat_on_disk([tmp_path / "a.h5ad", tmp_path / "b.h5ad"], tmp_path / "c.h5ad")
    assert list(anndata.read_h5ad(tmp_path / "c.h5ad").obs_names) == ["a1", "a2", "b1", "b2"]
    with pytest.raises(InputError, match="is a simcore result"):
        simcore.read(tmp_path / "a.h5ad")
