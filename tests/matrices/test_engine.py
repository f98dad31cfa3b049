"""What jobs ask of an engine beyond plain rows."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simcore.catalog.specs import parse_measures
from simcore.data.csr import entry_rows, to_dense
from simcore.engine.score_spec import MinOverlaps, ScoreSpec
from simcore.engine.similarity import Engine
from simcore.options.records import Resources
from simcore_fallback import dense
from tests.networks import ENGINES, SHAPES, computed, networks, random_network, tuned, tunings


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=20)
@given(networks(shapes=SHAPES[:9]), st.sampled_from(["jac", "md,pa", "cos,hc,cn"]), st.integers(1, 9), tunings())
def test_least_overlaps_act_before_the_cut_and_overlaps_come_with_it(engine, network, measures, k, tuning):
    degrees, classes = np.unique(network.object_degrees, return_inverse=True)
    table = np.random.default_rng(k).integers(1, 4, (len(degrees),) * 2, np.int32)
    least = MinOverlaps(classes.astype(np.int32), np.minimum(table, table.T))
    rows, shared = np.arange(len(classes)), computed(network, "cn")
    with tuned(tuning):
        made = Engine(network, ScoreSpec(parse_measures(measures).specs, min_overlaps=least), Resources(engine=engine))
        full, top = made.compute_rows(rows), made.compute_rows(rows, k, overlaps=True)
    for key in measures.split(","):
        expected = computed(network, key, dtype="float64", engine=engine) * (shared >= least.table[classes][:, classes])
        assert full[key].data.all()
        np.testing.assert_array_equal(to_dense(full[key], len(rows)), expected)
        np.testing.assert_array_equal(to_dense(top[key], len(rows)), dense.keep_top_k(expected, k))
        np.testing.assert_array_equal(top[f"{key}@overlap"].data, shared[entry_rows(top[key]), top[key].indices])


@pytest.mark.parametrize(("engine", "objects"), [("numba", 1500), ("numpy", 150)])
def test_threads_share_an_engine(engine, objects):
    network, rows = random_network(1, 400, objects, 0.05), np.arange(objects)
    shared = Engine(network, ScoreSpec(parse_measures("jac,cos").specs), Resources(engine=engine, threads=1))

    def answer(k):
        return [block.data.tobytes() + block.indices.tobytes() for block in shared.compute_rows(rows, k).values()]

    asked = [5, None, 50] * 4
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(answer, asked)) == [answer(k) for k in asked[:3]] * 4
