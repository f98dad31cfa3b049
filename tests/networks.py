"""Networks that the tests share, and the dense reference's view of them."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
import scipy.sparse
from hypothesis import strategies as st

import simcore
from simcore.catalog.measures import CATALOGUE, FIFTEEN
from simcore.catalog.specs import parse_measures
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.engine import bipartite_index
from simcore.engine.numpy_backend import make_settings
from simcore.options.records import Controls
from simcore_fallback import dense

THE_FIFTEEN = [measure.name for measure in FIFTEEN]
EVERY_MEASURE = [
    *(name for name, measure in CATALOGUE.items() if not measure.is_ease),
    "diffusion:alpha=0.6:beta=0.3:gamma=0.8",
    "hybrid:lambda=0.2",
    "p3alpha:alpha=0",
    "rp3beta:alpha=0.8:beta=0.4",
    "asymmetric-cosine:alpha=1",
    "tversky:alpha=0.3:beta=0",
]
PRECISION = {"float32": 2e-6, "float64": 1e-9}
ENGINES = ["numba", "numpy"]

T = "u1: a=5 b=3 c=4. u2: a=4 b=1. u3: a=1 c=2 d=5. u4: b=5 c=1. u5: a=2. u6: e=3"


def written(folder, text, name="links.csv"):
    """A CSV file from `u1: a=5 b=3. u2: a`."""
    rows = []
    for part in text.split(". "):
        user, _, links = part.partition(": ")
        rows += [f"{user},{link.replace('=', ',')}" for link in links.split()]
    path = folder / name
    path.write_text("\n".join(["user,item,rating" if "=" in text else "user,item", *rows, ""]))
    return path


def network_of(links, ratings=None):
    rows = scipy.sparse.csr_array(links)
    values = None if ratings is None else ratings[links].astype(float)
    return Network(Ids(links.shape[0]), Ids(links.shape[1]), rows.indptr, rows.indices, values)


def tables_of(network):
    links = np.zeros((len(network.users), len(network.objects)), bool)
    links[network.link_users(), network.link_objects] = True
    if network.ratings is None:
        return links, None
    ratings = np.zeros(links.shape)
    ratings[links] = network.ratings
    return links, ratings


def random_network(seed, users=60, objects=40, density=0.3, ratings="stars"):
    """Popularity and activity are skewed, so that rows of every weight occur."""
    rng = np.random.default_rng(seed)
    chance = np.outer(rng.random(users) ** 0.7, rng.random(objects) ** 2)
    links = rng.random((users, objects)) < density * chance / chance.mean()
    links[0, 0] = True
    values = {
        "stars": rng.integers(1, 6, links.shape),
        "signed": rng.integers(-2, 3, links.shape),
        "real": rng.lognormal(0, 2, links.shape),
        "gaps": np.where(rng.random(links.shape) < 0.2, np.nan, rng.integers(0, 6, links.shape)),
        None: None,
    }
    return network_of(links, values[ratings])


SHAPES = [(1, 1), (1, 6), (3, 2), (5, 5), (12, 9), (40, 30), (300, 12), (600, 70), (15, 300), (90, 600)]


def near_blocks():
    """Shapes around the sizes at which vectors, bit rows and batches of users end."""
    sizes = [size + step for size in (8, 32, 64, 128, 248, 256, 512) for step in (-1, 0, 1)]
    return st.tuples(st.sampled_from([5, 30, *sizes[12:18]]), st.sampled_from(sizes))


def networks(ratings=("stars", "signed", "real", "gaps"), shapes=SHAPES):
    return st.builds(
        lambda seed, shape, density, kind: random_network(seed, *shape, density, kind),
        st.integers(0, 10**6),
        st.sampled_from(shapes) | near_blocks() if shapes is SHAPES else st.sampled_from(shapes),
        st.sampled_from([0.02, 0.1, 0.4, 3.0]),
        st.sampled_from(ratings),
    )


def resources():
    sizes = st.sampled_from(["1GB", "1GB", "2MB", "100kB", "5kB"])
    return st.fixed_dictionaries({"memory": sizes, "threads": st.integers(1, 5)})


def tunings():
    """Each path's threshold as shipped, and forced both ways."""
    return st.builds(
        bipartite_index.RowTuning,
        dense_share=st.sampled_from([0, bipartite_index.TUNING.dense_share, 1e6]),
        head_updates=st.sampled_from([0, bipartite_index.TUNING.head_updates, 20, 1e9]),
        gram_cache_gain=st.sampled_from([0, 1, 3, 1e9]),
        tile_bytes=st.sampled_from([1, 1000, bipartite_index.TUNING.tile_bytes]),
        max_doubled_rating=st.sampled_from([0, bipartite_index.TUNING.max_doubled_rating]),
        interleaved_sums=st.sampled_from([2, 99]),
        interleaved_updates=st.sampled_from([0.0, 2.0, 1e9]),
        in_order_measures=st.sampled_from([0, 99]),
        in_order_updates=st.just(0),
        identical_share=st.sampled_from([0, 2]),
    )


@contextmanager
def tuned(tuning):
    with mock.patch.object(bipartite_index, "TUNING", tuning):
        yield


def reference(network, measure, **controls):
    settings = Controls(**controls)
    pairs = dense.DensePairs(*tables_of(network), settings.weighting)
    return dense.compute_similarity(pairs, make_settings(parse_measures([measure]).specs[0], settings))


def computed(network, measure, **options):
    matrix = simcore.similarity(network, measure, **options)
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


def near(values, tolerance):
    """For figures that may be missing."""
    return [None if value is None else pytest.approx(value, rel=tolerance, abs=tolerance) for value in values]


def assert_close(found, expected, measure, dtype="float64"):
    """Within the stated precision: relative, but absolute where terms of either sign can cancel."""
    spec = parse_measures([measure]).specs[0]
    scale = max(1, np.abs(expected).max(initial=0)) if spec.needs_ratings else 0
    np.testing.assert_allclose(found, expected, PRECISION[dtype], PRECISION[dtype] * scale, err_msg=str(measure))
