"""Agreement with implementations that are not ours."""

import csv
import warnings
from decimal import Decimal, localcontext

import networkx
import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import cosine_similarity

import simcore
from tests.networks import ENGINES, computed, random_network, tables_of

NETWORK = random_network(5, users=80, objects=25)
LINKS, RATINGS = tables_of(NETWORK)
OFF_DIAGONAL = ~np.eye(25, dtype=bool)
MATRIX = scipy.sparse.csr_matrix(RATINGS, dtype=np.float32)
BINARY = scipy.sparse.csr_matrix(LINKS, dtype=np.float32)


def assert_agrees(measure, theirs, tolerance=1e-9, **options):
    theirs = theirs.toarray() if scipy.sparse.issparse(theirs) else theirs
    ours = computed(NETWORK, measure, dtype="float64", **options)
    assert ours.any()
    np.testing.assert_allclose(ours[OFF_DIAGONAL], theirs[OFF_DIAGONAL], rtol=tolerance, atol=tolerance / 10)


@pytest.mark.parametrize(
    ("measure", "index"),
    [
        ("jac", networkx.jaccard_coefficient),
        ("aa", networkx.adamic_adar_index),
        ("ra", networkx.resource_allocation_index),
        ("pa", networkx.preferential_attachment),
    ],
)
def test_networkx(measure, index):
    graph = networkx.bipartite.from_biadjacency_matrix(BINARY.T)
    theirs = np.zeros((25, 25))
    for a, b, value in index(graph, np.argwhere(OFF_DIAGONAL).tolist()):
        theirs[a, b] = value
    assert_agrees(measure, theirs)


def test_scikit_learn():
    assert_agrees("cos", cosine_similarity(RATINGS.T))
    assert_agrees("sal", cosine_similarity(LINKS.T))
    shared = (LINKS.T @ LINKS).astype(bool)
    assert_agrees("jac", (1 - pairwise_distances(LINKS.T, metric="jaccard")) * shared)
    assert_agrees("sor", np.nan_to_num(1 - pairwise_distances(LINKS.T, metric="dice")))


def test_scipy_on_the_log_likelihood_ratio():
    ours = computed(NETWORK, "llr", dtype="float64")
    for a, b in np.argwhere(ours)[::7]:
        table = scipy.stats.contingency.crosstab(LINKS[:, a], LINKS[:, b]).count
        theirs = scipy.stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
        assert abs(ours[a, b]) == pytest.approx(theirs)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("cells", [(2500, 2501, 2499, 2500), (90_001, 90_000, 90_002, 90_001), (1, 999, 999, 1)])
def test_the_log_likelihood_ratio_is_precise_near_independence(engine, cells):
    links = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], cells, axis=0)
    n, ka, kb = sum(cells), cells[0] + cells[1], cells[0] + cells[2]
    margins = ka * kb, ka * (n - kb), (n - ka) * kb, (n - ka) * (n - kb)
    with localcontext(prec=60):
        exact = 2 * sum(o * (Decimal(o * n) / m).ln() for o, m in zip(cells, margins, strict=True))
    found = computed(links, "llr", dtype="float64", engine=engine)[0, 1]
    assert abs(found) == pytest.approx(float(exact), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("measure", "function", "matrix", "settings"),
    [
        ("cos", "cosine", MATRIX, {}),
        ("dot", "dot_product", MATRIX, {}),
        ("cn", "dot_product", BINARY, {}),
        ("sal", "cosine", BINARY, {}),
        ("jac", "jaccard", BINARY, {}),
        ("sor", "dice", BINARY, {}),
        ("asymmetric-cosine:alpha=0.3", "asymmetric_cosine", BINARY, {"alpha": 0.3}),
        ("tversky:alpha=0.3:beta=0.9", "tversky", BINARY, {"alpha": 0.3, "beta": 0.9}),
        ("md", "p3alpha", BINARY, {"alpha": 1}),
        ("p3alpha:alpha=0.8", "p3alpha", BINARY, {"alpha": 0.8}),
        ("rp3beta:alpha=0.8:beta=0.4", "rp3beta", BINARY, {"alpha": 0.8, "beta": 0.4}),
    ],
)
def test_similaripy(measure, function, matrix, settings):
    similaripy = pytest.importorskip("similaripy")
    assert_agrees(measure, getattr(similaripy, function)(matrix.T, k=25, verbose=False, **settings), 1e-5)


@pytest.mark.parametrize(
    ("measure", "function", "settings"),
    [
        ("sal", "cosine", {}),
        ("jac", "jaccard", {}),
        ("sor", "dice", {}),
        ("asymmetric-cosine:alpha=0.3", "asymmetric_cosine", {"alpha": 0.3}),
        ("tversky:alpha=0.3:beta=0.6", "tversky", {"alpha": 0.3, "beta": 0.6}),
        *((None, function, {}) for function in ("dot_product", "p3alpha", "rp3beta")),
    ],
)
def test_similaripy_on_shrinkage(measure, function, settings):
    theirs = getattr(pytest.importorskip("similaripy"), function)
    shrunk = theirs(BINARY.T, k=25, shrink=3, shrink_type="bayesian", verbose=False, **settings)
    if measure is None:
        assert shrunk.sum() < theirs(BINARY.T, k=25, verbose=False).sum() / 10  # c / (c + 3) is at least a quarter
    else:
        assert_agrees(measure, shrunk, 1e-5, shrinkage=3)


@pytest.mark.parametrize(
    ("measure", "weighting", "model", "settings"),
    [
        ("dot", "none", "ItemItemRecommender", {}),
        ("cos", "none", "CosineRecommender", {}),
        ("cos", "tfidf", "TFIDFRecommender", {}),
        ("dot", "bm25", "BM25Recommender", {"K1": 1.2, "B": 0.75}),
    ],
)
def test_implicit(measure, weighting, model, settings):
    fitted = getattr(pytest.importorskip("implicit.nearest_neighbours"), model)(K=25, **settings)
    with warnings.catch_warnings(action="ignore"):
        fitted.fit(MATRIX.astype(float), show_progress=False)
    assert_agrees(measure, fitted.similarity, 1e-6, weighting=weighting)


@pytest.mark.parametrize(
    ("name", "file"), [("filmtrust", "filmtrust/ratings.txt"), ("lastfm", "lastfm/user_artists.dat")]
)
def test_an_independent_implementation_on_real_networks(real_data, name, file):
    network = simcore.read(real_data / file)
    with open(real_data.parent / "expected" / "similarity.csv") as table:
        expected = [row for row in csv.DictReader(table) if row["dataset"] == name]
    assert len(expected) >= 13
    count = len(network.objects)
    for row in expected:
        total = squares = 0.0
        parts = np.array_split(np.arange(count), count // 1000) if row["measure"] == "pa" else [None]
        for part in parts:
            options = {} if part is None else {"rows": [network.objects[i] for i in part], "layout": "dense"}
            matrix = simcore.similarity(network, row["measure"], dtype="float64", **options)
            total, squares = total + matrix.sum(), squares + (matrix * matrix).sum()
        ends = [row["source"], row["target"]]
        pair = computed(network, row["measure"], dtype="float64", rows=ends)[:, [*map(network.objects.index, ends)]]
        wanted = [float(row[key]) for key in ("sum", "sum_of_squares", "value", "reverse_value")]
        np.testing.assert_allclose([total, squares, pair[0, 1], pair[1, 0]], wanted, rtol=2e-9, err_msg=row["measure"])
