"""The speed of stability and of recommendation."""

import warnings
from functools import partial

import numpy as np
import scipy.sparse

import simcore
from benchmarks import scripts
from benchmarks.measuring import THREADS, publish, seconds, table, timed, times
from benchmarks.networks import matrix_of
from benchmarks.peers import peer_runs
from simcore.options.records import Resources
from simcore.sampling.null_models import make_random_network, reshuffle
from simcore.sampling.splits import Splitter


def _split(name):
    network = simcore.read(matrix_of(name))
    return Splitter(network, 0).split_links(network, 0)


def _as_scipy(samples):
    shape = len(samples[0].users), len(samples[0].objects)
    return [scipy.sparse.csr_matrix((each.ratings, each.link_objects, each.user_starts), shape) for each in samples]


def one_split():
    from threadpoolctl import threadpool_limits

    name = "ML-1M shape"
    simcore.compare(*_split("Last.fm"), deals=0)
    own, rows = timed(lambda: simcore.compare(*_split(name), deals=0, threads=THREADS))
    with threadpool_limits(THREADS):
        script, expected = timed(partial(scripts.stability, _as_scipy(_split(name))))
    for row in rows:
        np.testing.assert_allclose(
            [row["mu"], row["sigma"], row["rho"]], expected[row["measure"]], rtol=1e-6, atol=1e-9
        )
    cosine = min(timed(run)[0] for run in peer_runs(matrix_of(name), "cos", THREADS)["similaripy"])
    cells = [seconds(own), seconds(script), times(script / own), seconds(cosine), times(own / cosine)]
    publish(
        "one-split",
        table(
            ["simcore", "NumPy and SciPy script", "Lead", "similaripy top-100 cosine", "Cost in such runs"],
            [cells],
        ),
    )


def null_models():
    rows, resources = [], Resources(threads=THREADS)
    for name in ("Last.fm", "ML-1M shape", "Amazon shape", "10M links"):
        network = simcore.read(matrix_of(name))
        splitter = Splitter(network, 0)
        split = timed(lambda: simcore.compare(*splitter.split_links(network, 0), deals=0, threads=THREADS))[0]  # noqa: B023
        drawn = [timed(partial(draw, network, 0, 0, resources))[0] for draw in (reshuffle, make_random_network)]
        rows.append([name, seconds(split), *map(seconds, drawn), times(sum(drawn) / split)])
    publish("null-models", table(["Network", "One split", "Reshuffle", "Random network", "Both, in splits"], rows[1:]))


def recommending():
    from implicit.nearest_neighbours import CosineRecommender

    rows = []
    for name in ("anime", "Gowalla"):
        links = (matrix_of(name) > 0).astype(np.float64)

        def with_implicit(links=links):
            model = CosineRecommender(K=101, num_threads=THREADS)  # one of its neighbors is the object itself
            with warnings.catch_warnings(action="ignore"):
                model.fit(links, show_progress=False)
            return model, model.recommend(np.arange(links.shape[0]), links, N=50)[1]

        ours = partial(simcore.recommend, measure="sal", top_k=100, threads=THREADS)
        ours(links[:200])
        (own, lists), (explained, _) = timed(partial(ours, links, reasons=0)), timed(partial(ours, links))
        peer, (model, scores) = timed(with_implicit)
        # Ties at the hundredth neighbor fall differently, so implicit's scorer is checked on our neighbors too.
        agreeing = np.isclose(lists.scores, np.maximum(scores, 0), rtol=0.05).mean()
        neighbors = scipy.sparse.csr_matrix(simcore.similarity(links, "sal", top_k=100, dtype="float64"))
        model.similarity, model.scorer = neighbors, type(model.scorer)(neighbors)
        theirs = model.recommend(np.arange(500), links[:500], N=50)[1]
        np.testing.assert_allclose(lists.scores[:500], np.maximum(theirs, 0), rtol=1e-6)
        assert agreeing > 0.9
        rows.append([name, seconds(own), seconds(peer), times(peer / own), seconds(explained)])
    publish(
        "recommending",
        table(["Network", "simcore", "implicit", "Lead", "simcore with three reasons each"], rows),
    )


def mean_rank():
    samples = _split("Last.fm")
    simcore.compare(*(each.filter_links(each.link_objects < 50) for each in samples), ranking=True)
    own, rows = timed(partial(simcore.compare, *samples, ranking=True, deals=0, threads=THREADS))
    script, expected = timed(partial(scripts.mean_ranks, _as_scipy(samples)))
    for row in rows:
        assert abs(row["mean_rank"] - expected[row["measure"]]) <= min(0.002, 0.02 * row["mean_rank"]), row
    publish(
        "mean-rank",
        table(
            ["simcore", "NumPy and SciPy script", "Lead"],
            [[seconds(own), seconds(script), times(script / own)]],
        ),
    )
