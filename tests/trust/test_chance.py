"""`chance`, `log10_p` and --fdr against the definitions, written out with dense matrices and SciPy."""

import csv

import numpy as np
import pytest
import scipy.sparse
from scipy.special import betainc, gammaln, logsumexp
from scipy.stats import false_discovery_control

import simcore
from simcore.options.records import Resources
from simcore.sampling.null_models import reshuffle
from simcore.trust.significance import fit_configuration_model
from simcore_fallback import significance
from tests.networks import ENGINES
from tests.trust.populations import figure, tastes


def by_definition(links):
    """The overlap, its mean by chance and its p-value, for all pairs."""
    X = (links.toarray() != 0).astype(float)
    x, y = np.ones(len(X)), X.mean(axis=0)
    for _ in range(400):
        x = X.sum(axis=1) / (y / (1 + np.outer(x, y))).sum(axis=1)
        y = X.sum(axis=0) / (x[:, None] / (1 + np.outer(x, y))).sum(axis=0)
    P = np.outer(x, y) / (1 + np.outer(x, y))
    V, mean, c = P * (1 - P), P.T @ P, X.T @ X
    with np.errstate(all="ignore"):
        side = V.T @ P**2 - (V.T @ P) ** 2 / V.sum(axis=0)[:, None]
        theta = (1 - (V.T @ V + side + side.T) / mean).clip(1e-9, 1 - 1e-9)
        mean = np.maximum(mean - (V.T / V.sum(axis=1).clip(1e-300)) @ V, mean / 1000)
        return c, mean, np.where(c > 0, betainc(c, np.maximum(mean / theta - c + 1, 1), theta), 1)


def dense_links(seed=0):
    """Over 48 distinct degrees on each side, and overlaps in the hundreds."""
    rng = np.random.default_rng(seed)
    odds = np.outer(rng.lognormal(0, 1, 400), rng.lognormal(-0.5, 1, 80))
    odds[:100, :30] *= 30
    return scipy.sparse.csr_array((rng.random(odds.shape) < odds / (1 + odds)).astype(float))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "links", [tastes(0, 30, 60), tastes(0, 300, 80), dense_links()], ids=["few", "sparse", "dense"]
)
def test_the_figures_of_chance_follow_the_definition(links, engine):
    c, mean, p = by_definition(links)
    # pa also lists pairs that share no user, and 200 neighbors are all there are.
    result = simcore.compute(links, measures="pa", top_k=200, resamples=1, dtype="float64", engine=engine)
    pairs = result.matrix("pa").nonzero()
    np.testing.assert_array_equal(figure(result, "pa", "overlap"), c[pairs])
    np.testing.assert_allclose(figure(result, "pa", "chance"), mean[pairs], rtol=1e-6)
    np.testing.assert_allclose(figure(result, "pa", "log10_p"), np.log10(p[pairs]), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_tail_far_below_the_smallest_float_is_still_right(engine):
    users = np.arange(100_000)
    objects = np.column_stack([users // 1000, 100 + (users // 1000 + users % 4) % 100])
    X = np.ones(objects.size), objects.ravel(), np.arange(0, objects.size + 1, 2)
    result = simcore.compute(scipy.sparse.csr_array(X), measures="cn", top_k=1, resamples=1, engine=engine)
    # Every p is 0.01, so m₀ = 10 and V₀ = m₀ 0.99². Each of 200 objects has a share 1/200 of T. The overlap is 250.
    theta, j = 1 - 0.99**2, np.arange(250, 350)
    b = (10 - 100_000 * 0.0099 / 200) / theta - 250 + 1
    masses = gammaln(b + j) - gammaln(b) - gammaln(j + 1) + j * np.log(theta) + b * np.log1p(-theta)
    assert result.neighbors("0")[0]["log10_p"] == pytest.approx(logsumexp(masses) / np.log(10))
    assert logsumexp(masses) < -900


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("rate", [0.05, 0.7])
@pytest.mark.parametrize("links", [tastes(1, 600, 100), dense_links(1)], ids=["sparse", "dense"])
def test_fdr_keeps_the_pairs_that_benjamini_and_hochberg_keep(links, rate, engine):
    linked = np.flatnonzero(links.sum(axis=0))
    pairs = tuple(linked[each] for each in np.triu_indices(len(linked), 1))
    passes = np.zeros((links.shape[1],) * 2, bool)
    passes[pairs] = false_discovery_control(by_definition(links)[2][pairs]) <= rate
    assert 0 < passes.sum() < len(pairs[0])
    options = {"fdr": rate, "engine": engine, "dtype": "float64"}
    for key, whole in simcore.similarity(links, ["md", "pa", "pc"], dtype="float64", layout="dense").items():
        due = whole * (passes | passes.T)
        np.testing.assert_allclose(simcore.similarity(links, key, **options).toarray(), due, atol=1e-9)
    best = simcore.similarity(links, "pc", top_k=2, rows=[0, 1, 2, 3], memory="50kB", **options).toarray()
    np.testing.assert_allclose(np.sort(best)[:, -2:], np.sort(due[:4].clip(0))[:, -2:], atol=1e-9)
    result = simcore.compute(links, measures="md,pa", **options)
    assert result.provenance["fdr_pairs"] == passes.sum()
    assert simcore.verify(result, links, sample=10)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("shape", [{}, {"top_k": 3}, {"layout": "dense"}, {"pairs": list(np.ndindex(30, 30))}])
@pytest.mark.parametrize("links", [tastes(1, 600, 100), dense_links(1)], ids=["sparse", "dense"])
def test_fdr_stores_the_figures_of_every_pair_that_it_keeps(links, shape, engine):
    c, mean, p = by_definition(links)
    linked = np.flatnonzero(links.sum(axis=0))
    upper, q = tuple(linked[each] for each in np.triu_indices(len(linked), 1)), np.zeros_like(p)
    q[upper] = false_discovery_control(p[upper])
    result = simcore.compute(links, measures="jac,md", fdr=0.3, engine=engine, **shape)
    for key in result.measures:
        assert result.figures(key) == ["overlap", "chance", "log10_p", "log10_q"]
        pairs = result.matrix(key).nonzero()
        assert len(pairs[0]) > 5
        for name, due in (("overlap", c), ("chance", mean), ("log10_p", p), ("log10_q", q + q.T)):
            due = np.log10(due[pairs]) if name.startswith("log") else due[pairs]
            # A q-value is right to one part in 16,000 of its log10 p.
            allowed = 1e-5 + (2**-14 * -np.log10(p[pairs]) if name == "log10_q" else 1e-5 * np.abs(due))
            assert np.all(np.abs(result.matrix(f"{key}@{name}").toarray()[pairs] - due) <= allowed)
    assert simcore.verify(result, links, sample=10)


def test_the_backbone_is_exported_with_its_figures(tmp_path):
    result = simcore.compute(dense_links(), measures="jac", fdr=0.05)
    simcore.export(result, tmp_path / "pairs.csv", undirected=True)
    with (tmp_path / "pairs.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == result.provenance["fdr_pairs"]
    assert list(rows[0])[2:] == ["jac", "jac@overlap", "jac@chance", "jac@log10_p", "jac@log10_q"]
    assert max(float(row["jac@log10_q"]) for row in rows) <= np.log10(0.05) + 1e-6


def test_wide_bins_only_ever_make_the_test_a_little_stricter():
    needed = np.sort(np.random.default_rng(0).random(2_000_000) ** 2 * 5e6)
    exact = np.flatnonzero(needed <= np.arange(1, len(needed) + 1))[-1] + 1
    count, largest = significance.count_discoveries(np.bincount(significance.find_bins(needed)))
    assert exact > 2**19
    assert exact * (1 - 1e-4) <= count == np.count_nonzero(needed <= largest) <= exact


def test_nothing_beats_chance_once_the_links_are_shuffled(caplog):
    network = simcore.read(tastes(2))
    assert simcore.similarity(network, "cn", fdr=0.05).nnz > 20
    found = [simcore.similarity(reshuffle(network, seed, 0, Resources()), "cn", fdr=0.05).nnz for seed in range(10)]
    assert found.count(0) >= 9
    assert "No pairs beat chance" in caplog.text


@pytest.mark.parametrize("engine", ENGINES)
def test_links_that_the_degrees_force_are_no_surprise(engine):
    X = (tastes(3, 200, 40).toarray() != 0).astype(float)
    X[:, 0], X[0] = 1, 1
    result = simcore.compute(scipy.sparse.csr_array(X), measures="cn", top_k=40, resamples=1, engine=engine)
    for row in result.neighbors("0", top_k=40):
        assert row["chance"] == pytest.approx(row["overlap"], rel=1e-6)
        assert row["log10_p"] > -1e-3
    # The user who has everything adds just 1 to every mean.
    inner = by_definition(scipy.sparse.csr_array(X[1:, 1:]))[1]
    assert result.pair("1", "2", "cn@chance") == pytest.approx(1 + inner[0, 1], rel=1e-6)
    for certain in (np.ones((6, 5)), np.tri(70), np.ones((1, 4)), np.eye(3)):
        assert simcore.similarity(scipy.sparse.csr_array(certain), "cn", fdr=0.5, engine=engine).nnz == 0


@pytest.mark.parametrize("seed", range(30))
def test_the_model_gives_every_degree_however_tight_the_network(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 9, 2)
    X = np.add.outer(rng.random(shape[0]), rng.random(shape[1])) + rng.normal(0, 0.15, shape) > 1
    X[0, 0] = True
    model = fit_configuration_model(simcore.read(scipy.sparse.csr_array(X.astype(float))))
    np.testing.assert_allclose(model.probabilities @ model.users, model.degrees, rtol=1e-8)
    rows = (model.probabilities[model.classes].sum(axis=0) ** 2) @ model.users
    assert rows == pytest.approx((X.sum(axis=1) ** 2).sum(), rel=1e-7)


@pytest.mark.parametrize("rate", [0, 1, -0.1, 5, True, "yes"])
def test_a_rate_lies_between_0_and_1(rate):
    with pytest.raises(simcore.InputError, match="fdr"):
        simcore.similarity(tastes(0, 30, 20), "cn", fdr=rate)


def test_the_counts_agree_with_an_independent_implementation(real_data):
    files = {"filmtrust": "ratings.txt", "lastfm": "user_artists.dat", "ml-latest-small": "ratings.csv"}
    files |= {"senate": "sponsors.tsv", "drug-targets": "links.tsv"}
    with (real_data.parent / "expected" / "chance-given-user-degrees.csv").open() as file:
        for row in csv.DictReader(file):
            columns = {"user": "gene", "object": "drug"} if row["dataset"] == "drug-targets" else {}
            found = simcore.similarity(real_data / row["dataset"] / files[row["dataset"]], "jac", fdr=0.05, **columns)
            assert found.nnz == 2 * int(row["pass_at_fdr_0.05"])
