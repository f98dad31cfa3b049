"""What jobs ask of an engine beyond plain rows."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simcore.catalog.specs import select
from simcore.data.csr import as_dense, entry_rows
from simcore.engines.engine import Engine
from simcore.engines.score_spec import LeastOverlaps, ScoreSpec
from simcore.options.records import Resources
from simcore_fallback import dense
from tests.networks import ENGINES, SHAPES, computed, networks, random_network, tuned, tunings


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=20)
@given(networks(shapes=SHAPES[:9]), st.sampled_from(["jac", "md,pa", "cos,hc,cn"]), st.integers(1, 9), tunings())
def test_least_overlaps_act_before_the_cut_and_overlaps_come_with_it(engine, network, measures, k, tuning):
    degrees, classes = np.unique(network.object_degrees, return_inverse=True)
    table = np.random.default_rng(k).integers(1, 4, (len(degrees),) * 2, np.int32)
    least = LeastOverlaps(classes.astype(np.int32), np.minimum(table, table.T))
    rows, shared = np.arange(len(classes)), computed(network, "cn")
    with tuned(tuning):
        made = Engine(network, ScoreSpec(select(measures).specs, least_overlaps=least), Resources(engine=engine))
        full, top = made.sparse(rows), made.sparse(rows, k, overlaps=True)
    for key in measures.split(","):
        expected = computed(network, key, dtype="float64", engine=engine) * (shared >= least.table[classes][:, classes])
        assert full[key].values.all()
        np.testing.assert_array_equal(as_dense(full[key], len(rows)), expected)
        np.testing.assert_array_equal(as_dense(top[key], len(rows)), dense.top_k(expected, k))
        np.testing.assert_array_equal(top[f"{key}@overlap"].values, shared[entry_rows(top[key]), top[key].columns])


@pytest.mark.parametrize(("engine", "objects"), [("numba", 1500), ("numpy", 150)])
def test_threads_share_an_engine(engine, objects):
    network, rows = random_network(1, 400, objects, 0.05), np.arange(objects)
    shared = Engine(network, ScoreSpec(select("jac,cos").specs), Resources(engine=engine, threads=1))

    def answer(k):
        return [block.values.tobytes() + block.columns.tobytes() for block in shared.sparse(rows, k).values()]

    asked = [5, None, 50] * 4
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(answer, asked)) == [answer(k) for k in asked[:3]] * 4
