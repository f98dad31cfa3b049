"""Lists, ⟨R⟩, accuracy and the filters against the dense reference."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import simcore
from simcore.catalog.specs import parse_measures
from simcore.data.csr import Csr
from simcore.engine.sample_comparison import SampleComparison
from simcore.engine.score_spec import ScoreSpec
from simcore.options.records import Resources
from simcore.recommender.histories import Histories
from simcore.recommender.mean_rank import RankComparison
from simcore.recommender.model import Model, Neighborhood
from simcore.recommender.row_sources import MatrixRows
from simcore.recommender.sum_scorers import RowScorer
from simcore.recommender.top_n import (
    FilteredRows,
    HeldLevels,
    LiteralEq6Order,
    RandomOrder,
    SampleDifferences,
    SimilarityOrder,
    StabilityOrder,
    find_thresholds,
)
from simcore.sampling.splits import RandomStream, Splitter
from simcore_fallback import dense, ranking
from tests.networks import EVERY_MEASURE, SHAPES, computed, near, networks, random_network, resources, tables_of
from tests.recommender.tunings import NEVER_DENSE, assert_strongest, tuned, tunings

small = networks(ratings=["stars", "real"], shapes=[*SHAPES[2:6], (70, 12), (6, 200)])
engines = st.sampled_from(["numba", "numba", "numpy"])
lengths = st.sampled_from([1, 5, 50, 1000])
# Where terms of either sign cancel, rounding decides what counts as positive.
unsigned = st.sampled_from(
    [key for key in EVERY_MEASURE if not parse_measures([key]).specs[0].measure.signed] + ["cos", "pa"]
)
controls = st.sampled_from([{}, {}, {"shrinkage": 4}, {"min_overlap": 2}])
powers = st.sampled_from([{"power": 0.5}, {"power": 0.3, "shrinkage": 2}])


def scores_of(network, measure, power=1, **options):
    matrix = computed(network, measure, dtype="float64", **options)
    matrix = np.sign(matrix) * np.abs(matrix) ** power
    return ranking.user_scores(tables_of(network)[0], matrix), matrix


def splittable(network):
    splitter = Splitter(network, 0)
    held_out = splitter.draw_for_links(network, 0, RandomStream.TEST) > 0.7
    return all(sample.link_count for sample in splitter.split_links(network, 0)) and 0 < held_out.mean() < 1


@settings(max_examples=80)
@given(small, unsigned, controls | powers, st.sampled_from([None, None, 3]), lengths, engines, resources(), tunings())
def test_lists(network, measure, controls, k, length, engine, resources, tuning):
    with tuned(tuning):
        lists = simcore.recommend(network, measure, length=length, top_k=k, engine=engine, **controls, **resources)
    scores, matrix = scores_of(network, measure, top_k=k, engine=engine, **controls)
    for user, had in enumerate(tables_of(network)[0]):
        listed = lists.positions[user][lists.positions[user] >= 0]
        assert listed.tolist() == ranking.top_list(scores[user], length)
        np.testing.assert_allclose(lists.scores[user, : len(listed)], scores[user, listed], rtol=1e-9)
        for place, item in enumerate(listed[:3]):
            assert_strongest(lists.reasons[user, place], matrix[:, item] * had)


@settings(max_examples=80)
@given(small.filter(splittable), unsigned | st.just("pc"), controls, lengths, engines, resources(), tunings())
def test_mean_rank(network, measure, controls, length, engine, resources, tuning):
    samples = Splitter(network, 0).split_links(network, 0)
    with tuned(tuning):
        (row,) = simcore.compare(*samples, measure, ranking=True, length=length, engine=engine, **controls, **resources)
    links = [tables_of(sample)[0] for sample in samples]
    scores = [scores_of(sample, measure, engine=engine, **controls)[0] for sample in samples]
    assert [row["mean_rank"]] == near([ranking.mean_rank(links, scores, length)], 1e-9)
    users = np.flatnonzero(links[0].any(axis=1) & links[1].any(axis=1))
    common = [len(set.intersection(*(set(ranking.top_list(each[user], length)) for each in scores))) for user in users]
    assert row["users"] == len(users)
    assert row["overlap"] == (pytest.approx(np.mean(common) / length) if common else None)


@settings(max_examples=80)
@given(small.filter(splittable), unsigned, controls | powers, lengths, engines, resources(), tunings())
def test_accuracy(network, measure, controls, length, engine, resources, tuning):
    options = {"length": length, "repeats": 1, "test_share": 0.3, "engine": engine}
    with tuned(tuning):
        rows = simcore.evaluate(network, measure, **options, **controls, **resources)
    held_out = Splitter(network, 0).draw_for_links(network, 0, RandomStream.TEST) > 0.7
    training = network.filter_links(~held_out)
    for row in rows:
        if row["measure"] == "popularity":
            scores = np.where(tables_of(training)[0], np.nan, training.object_degrees)
        else:
            scores = scores_of(training, measure, engine=engine, **controls)[0]
        expected = ranking.accuracy(
            tables_of(training)[0], tables_of(network.filter_links(held_out))[0], scores, length
        )
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def top_n(order, counts, resources):
    """A source for each n, and then one for all candidates. Held together, they must be the same."""
    (limits,), count, levels = (
        find_thresholds([order], counts, resources),
        len(order.max_row_lengths),
        range(len(counts) + 1),
    )
    sources = [FilteredRows(order, limits, range(level, level + 1), resources) for level in levels]
    together = HeldLevels(FilteredRows(order, limits, levels, resources), count * count)
    for some in np.array_split(np.arange(1, count), min(2, count - 1)) if count > 1 else ():
        together.add(some)
    for source, panel in zip(sources, together.blocks(), strict=True):
        held = as_matrix(MatrixRows(Csr(*panel.rows)), count, np.unique(panel.row_of))[panel.row_of]
        np.testing.assert_array_equal(held, as_matrix(source, count) * (np.arange(count) > 0)[:, None])
    return sources


def as_matrix(source, count, some=None):
    matrix = np.zeros((len(source.max_row_lengths), count))
    for rows, block in source.strips(np.arange(count) if some is None else some):
        matrix[np.repeat(rows, np.diff(block.starts)), block.columns] = block.values
    return matrix


@settings(max_examples=60)
@given(
    small,
    st.sampled_from(["cn", "sal", "md", "hc", "ihc", "pc", "pa", "tversky:alpha=0.2"]),
    engines,
    resources(),
)
def test_filters_work_on_columns(network, measure, engine, resources):
    resources, score_spec, count = (
        Resources(engine=engine, **resources),
        ScoreSpec(parse_measures(measure).specs),
        len(network.objects),
    )
    samples = Splitter(network, 0).split_links(network, 0)
    whole, first, second = (computed(each, measure, dtype="float64", engine=engine) for each in (network, *samples))
    normalisers, shift = SampleComparison(samples, score_spec, "shared", resources).normalisers[0], measure == "pc"
    delta = (
        np.abs((first + shift) / normalisers[0] - (second + shift) / normalisers[1]) if normalisers.all() else 0 * first
    )
    twice, counts = (first != 0) & (second != 0), [1, 4, 10**6]
    differences = SampleDifferences(samples, score_spec, "shared", resources)
    for own, scores in ((network, whole), (samples[1], second)):
        order = StabilityOrder(own, differences)
        for n, source in zip([*counts, 10**6], top_n(order, counts, resources), strict=True):
            np.testing.assert_array_equal(as_matrix(source, count), ranking.top_n(scores, delta, twice, n))
    at_random = as_matrix(top_n(RandomOrder(order, np.uint64(1), resources), [4], resources)[0], count) != 0
    assert np.all(at_random <= twice)
    assert np.array_equal(at_random.sum(axis=0), np.minimum(twice.sum(axis=0), 4))
    for n, source in zip(
        counts, top_n(SimilarityOrder(network, score_spec, resources), counts, resources), strict=False
    ):
        np.testing.assert_array_equal(as_matrix(source, count), dense.keep_top_k(whole.T, n).T)

    # Eq. 6 as written: whichever way ties fall, the pairs below the n-th δ are in, and those above it are out.
    counts, delta = sorted({1, 1 + count // 2, count - 1}), delta + np.diag(np.full(count, np.inf))
    for n, source in zip(
        counts, top_n(LiteralEq6Order(samples[1], differences, np.uint64(1)), counts, resources), strict=False
    ):
        kept, last = as_matrix(source, count), np.sort(delta, axis=0)[n - 1]
        np.testing.assert_array_equal(kept * (delta != last), second * (delta < last))
        assert np.all((kept != 0).sum(axis=0) <= n)


def test_a_hash_breaks_the_ties_of_equation_6():
    """With two equal samples every δ is 0, so each pair is kept with the chance n / (M - 1), early or late."""
    network, resources = random_network(0, 60, 401, 0.03), Resources()
    differences = SampleDifferences((network, network), ScoreSpec(parse_measures("cn").specs), "shared", resources)
    kept = as_matrix(top_n(LiteralEq6Order(network, differences, np.uint64(1)), [100], resources)[0], 401) != 0
    scored = computed(network, "cn") != 0
    for sources in (slice(200), slice(200, None)):
        assert kept[sources].sum() / scored[sources].sum() == pytest.approx(0.25, abs=0.03)


@given(small, engines)
def test_diffusion_conserves_each_users_resource(network, engine):
    links, count = tables_of(network)[0], len(network.objects)
    lists = simcore.recommend(network, "md", length=count, reasons=0, engine=engine)
    matrix = computed(network, "md", dtype="float64", engine=engine)
    kept = (links / np.maximum(network.user_degrees, 1)[:, None]).sum(axis=0) / np.maximum(network.object_degrees, 1)
    on_own_objects = ((links @ (matrix + np.diag(kept))) * links).sum(axis=1)
    np.testing.assert_allclose(lists.scores.sum(axis=1) + on_own_objects, network.user_degrees, rtol=1e-9)


@settings(max_examples=30)
@given(
    small,
    st.sampled_from(["jac", "pc", "aa"]),
    st.sampled_from(["none", "stability"]),
    resources(),
    tunings(),
)
def test_threads_and_budget_change_no_bit(network, measure, filter, resources, tuning):
    plain = simcore.recommend(network, measure, filter=filter, threads=1)
    with tuned(tuning):
        found = simcore.recommend(network, measure, filter=filter, **resources)
    for name in ("positions", "scores", "reasons"):
        np.testing.assert_array_equal(getattr(found, name), getattr(plain, name))


@settings(max_examples=25)
@given(small.filter(splittable), st.sampled_from([4, 70]), controls | powers, engines, tunings())
def test_ease_on_some_of_the_objects(network, objects, controls, engine, tuning):
    measure, options = f"ease:lambda=3:objects={objects}", {"length": 4, "engine": engine, **controls}
    with tuned(tuning | {"MIN_BLOCK_BYTES": 9000, "BUDGET_SHARE": 0}):
        lists = simcore.recommend(network, measure, **options)
    whole = simcore.recommend(network, measure, **options)
    np.testing.assert_array_equal([lists.scores, lists.positions], [whole.scores, whole.positions])
    np.testing.assert_array_equal(lists.reasons, whole.reasons)
    scores = np.nan_to_num(scores_of(network, measure, engine=engine, **controls)[0])
    np.testing.assert_allclose(lists.scores, -np.sort(-scores.clip(0))[:, :4], atol=1e-9)
    np.testing.assert_allclose(
        lists.scores, np.take_along_axis(scores, lists.positions, 1) * (lists.positions >= 0), atol=1e-9
    )


@pytest.mark.parametrize("dense_speed", [NEVER_DENSE, 1e9])
@pytest.mark.parametrize("options", [{}, {"top_k": 40}])
def test_blocks_of_columns_change_no_bit(dense_speed, options):
    """`pc` has scores of either sign, and 257 columns end just past a block and a tile."""
    network, found = random_network(4, 60, 257, 0.2), []
    samples = Splitter(network, 0).split_links(network, 0)
    model = Model(parse_measures("pc").specs[0], neighborhood=Neighborhood(**options))
    for room in (10**9, 40_000):
        with tuned({"DENSE_SPEED": dense_speed, "MIN_BLOCK_BYTES": room, "BUDGET_SHARE": 0}):
            ranker = model.make_scorer(network, Histories.of(network, np.arange(60)), 0, Resources())
            assert ranker.recomputes == (room < 10**9)
            lists = simcore.recommend(network, "pc", **options)
            accuracy = simcore.evaluate(network, "pc", repeats=1, **options)
            found.append([list(lists), accuracy, RankComparison(samples, 9, Resources()).compare_model(model, 0)])
    assert found[0] == found[1]


@pytest.mark.parametrize("dense_share", [0.0, 1.0])
@pytest.mark.parametrize("width", [63, 64, 65, 700])
def test_mid_ranks_among_scores_of_either_sign(width, dense_share):
    """Whole numbers, so that many scores tie and some sums come back to 0."""
    rng = np.random.default_rng(width)
    matrix = rng.integers(-3, 6, (width, width)) * (rng.random((width, width)) < 0.1)
    network = random_network(1, 30, width, 4 / width)
    links, histories = tables_of(network)[0], Histories.of(network, np.arange(30))
    targets = scipy.sparse.csr_array(~links & (rng.random(links.shape) < 0.5))
    with tuned({"DENSE_SHARE": dense_share, "DENSE_SPEED": NEVER_DENSE}):
        ranker = RowScorer(MatrixRows(scipy.sparse.csr_array(matrix)), histories, Resources())
    top, ranks = ranker.rank(histories, 7, Csr(targets.indptr.astype(np.int64), targets.indices))
    scores = ranking.user_scores(links, matrix * 1.0)
    assert ranks.tolist() == [ranking.mid_rank(scores[user], b) for user, b in np.argwhere(targets.toarray())]
    assert [row[row >= 0].tolist() for row in top.objects] == [ranking.top_list(row, 7) for row in scores]
