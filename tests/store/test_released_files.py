"""Files that an earlier release wrote open whole. Each is named after its format version, and is never remade."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest

import simcore

FOLDER = Path(__file__).parent / "released"
MADE_WITH = {
    "1-full.h5": {"measures": "all"},
    "1-top.h5": {"measures": "jac,md", "top_k": 2, "shrinkage": 1, "compression": "gzip"},
    "1-dense.h5": {"measures": "pc,pa", "layout": "dense", "dtype": "float64", "rows": "a,c"},
    "2-full.h5": {"measures": "all"},
    "2-top.h5": {"measures": "jac,md", "top_k": 2, "trust": True, "compression": "gzip"},
    "2-dense.h5": {"measures": "pc,pa", "layout": "dense", "dtype": "float64", "rows": "a,c"},
}


@pytest.mark.parametrize("name", MADE_WITH)
def test_it_reads_as_a_new_file_does(name, tmp_path):
    simcore.compute(FOLDER / "links.csv", tmp_path / name, **MADE_WITH[name])
    assert simcore.verify(FOLDER / name, FOLDER / "links.csv")
    with simcore.open(FOLDER / name) as old, simcore.open(tmp_path / name) as new:
        assert (old.measures, old.objects, old.damaged()) == (new.measures, new.objects, [])
        rows = ["a", "c"] if "rows" in MADE_WITH[name] else list(new.objects)
        for key in old.measures:
            np.testing.assert_allclose(old.block(rows, measure=key), new.block(rows, measure=key), rtol=1e-6)
            listed = ([(row["object"], row["score"]) for row in each.neighbors("a", key)] for each in (old, new))
            assert next(listed) == next(listed)


def test_the_old_confidence_is_kept_whole_under_another_name(tmp_path):
    simcore.open(FOLDER / "1-top.h5").load().save(tmp_path / "copy.h5")
    for path in (FOLDER / "1-top.h5", tmp_path / "copy.h5"):
        with simcore.open(path) as result, h5py.File(FOLDER / "1-top.h5") as file:
            for stored, figure in (("overlap", "overlap"), ("confidence", "resample_share"), ("spread", "spread")):
                assert np.array_equal(result.matrix(f"md@{figure}").data, file[f"obsp/md@{stored}/data"])
            assert list(result.neighbors("a")[0]) == ["object", "score", "overlap", "resample_share", "spread"]
            with pytest.raises(simcore.InputError, match="md@resample_share"):
                result.matrix("md@confidence")
        with pytest.raises(simcore.InputError, match="earlier simcore"):
            simcore.export(path, tmp_path / "pairs.csv", min_confidence=0.5)
        assert simcore.verify(path, FOLDER / "links.csv")


@pytest.mark.parametrize(
    ("text", "chosen_then"),
    [
        ("user,item,price\nu,a,2\nu,b,3\nv,a,5\n", {"rating": "price"}),
        ("drug,source,target\nu,x,a\nu,y,b\nv,x,a\n", {"user": "source", "object": "target"}),
        ("user,item,rating,day\nu,a,2,1\nu,a,3,2\nu,b,1,1\n", {"time": "day"}),
        ("user,item,rating\nu,a,1\nu,b,0\nv,a,1\n", {"min_rating": 0}),
    ],
)
def test_verify_follows_the_choices_that_an_earlier_reader_made_unasked(tmp_path, text, chosen_then):
    (links := tmp_path / "links.csv").write_text(text)
    result = simcore.compute(links, measures="all", **chosen_then)
    result.provenance["read_options"] = "{}"
    assert simcore.verify(result, links)
    links.write_text(text.replace(",b", ",c"))
    assert not simcore.verify(result, links, **chosen_then)


def test_a_result_records_a_version_that_can_open_it(tmp_path):
    simcore.compute(FOLDER / "links.csv", tmp_path / "new.h5")
    assert simcore.info(tmp_path / "new.h5")["provenance"]["version"] == simcore.__version__
    assert simcore.__version__ != simcore.info(FOLDER / "1-full.h5")["provenance"]["version"]


def test_a_result_on_a_file_pickles_once_it_is_loaded():
    with simcore.open(FOLDER / "2-top.h5") as result:
        with pytest.raises(simcore.InputError, match=r"load\(\)"):
            pickle.dumps(result)
        assert pickle.loads(pickle.dumps(result.load())).neighbors("a") == result.neighbors("a")
