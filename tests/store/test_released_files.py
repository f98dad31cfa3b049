"""Files that an earlier release wrote open whole. Each is named after its format version, and is never remade."""

from pathlib import Path

import numpy as np
import pytest

import simcore

FOLDER = Path(__file__).parent / "released"
MADE_WITH = {
    "1-full.h5": {"measures": "all"},
    "1-top.h5": {"measures": "jac,md", "top_k": 2, "shrinkage": 1, "compression": "gzip"},
    "1-dense.h5": {"measures": "pc,pa", "layout": "dense", "dtype": "float64", "rows": "a,c"},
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
