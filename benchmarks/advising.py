"""How good the pick of `advise` is, beside tuned EASE and ALS, and what the search costs."""

import json
from functools import cache, partial
from itertools import product

import numpy as np
import scipy.linalg
import scipy.sparse
from threadpoolctl import threadpool_limits

import simcore
from benchmarks.measuring import THREADS, geometric_mean, once, publish, seconds, table, timed
from benchmarks.networks import SCRATCH, matrix_of, path_of
from benchmarks.peers import peer_runs
from simcore.sampling.holdouts import HoldoutSplitter
from simcore.sampling.splits import Splitter

NETWORKS, SEEDS, LENGTH = ("MovieLens small", "anime", "Last.fm"), range(3), 10


def _matrices(holdout):
    return [
        scipy.sparse.csr_matrix(
            (np.ones(each.link_count, np.float32), each.link_objects.copy(), each.user_starts.copy()),
            (len(each.users), len(each.objects)),
        )
        for each in (holdout.training, holdout.held_out)
    ]


def _ndcg(scores, training, held_out):
    scores[training.nonzero()] = -np.inf
    best = np.argpartition(-scores, LENGTH, axis=1)[:, :LENGTH]
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), axis=1), 1)
    discounts, wanted = 1 / np.log2(np.arange(LENGTH) + 2), np.diff(held_out.indptr)
    gains = np.take_along_axis(held_out.toarray(), best, 1) @ discounts * (np.diff(training.indptr) > 0)
    return float((gains[wanted > 0] / np.cumsum(discounts)[np.minimum(wanted[wanted > 0], LENGTH) - 1]).mean())


def _ease_scores(links, penalty):
    """X B over every object, through the users: X P = (X Xᵀ + λI)⁻¹ X."""
    dense = links.toarray()
    gram = (links @ dense.T) + penalty * np.eye(len(dense), dtype=np.float32)
    solved = (links.T @ scipy.linalg.inv(gram, overwrite_a=True)).T
    return dense - solved * penalty / (1 - (dense * solved).sum(axis=0))


def als_scores(links, factors, regularization, alpha):
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):  # as implicit asks
        model = AlternatingLeastSquares(
            factors, regularization, alpha, iterations=15, random_state=0, num_threads=THREADS
        )
        model.fit(links, show_progress=False)
    return model.user_factors @ model.item_factors.T


def _tuned(scores_of, ladders, training, held_out):
    """From the middle of each ladder, a step at a time for as long as one gains."""
    ndcg = cache(lambda at: _ndcg(scores_of(training, *map(list.__getitem__, ladders, at)), training, held_out))
    at, before = tuple(len(each) // 2 for each in ladders), None
    while at != before:
        before = at
        for axis, ladder in enumerate(ladders):
            rungs = range(max(0, at[axis] - 1), min(len(ladder), at[axis] + 2))
            at = max(((*at[:axis], rung, *at[axis + 1 :]) for rung in rungs), key=ndcg)
    return list(map(list.__getitem__, ladders, at))


_RIVALS = {
    "EASE": (_ease_scores, [[25, 50, 100, 200, 400, 800, 1600]]),
    "ALS": (als_scores, [[16, 32, 64, 128, 256], [3, 10, 30, 100, 300], [1, 2, 4, 8, 16]]),
}


def rivals(name):
    """Each one's test NDCG for each seed, with the settings that did best on the first seed's validation links."""
    path = SCRATCH / f"rivals {name}.json"
    if not path.exists():
        network = simcore.read(path_of(name))
        holdouts, splitters = HoldoutSplitter(network, 0.1), [Splitter(network, seed) for seed in SEEDS]
        tests, found = [_matrices(holdouts.holdout(each)) for each in splitters], {}
        inner = holdouts.for_validation(splitters[0])
        validation = inner.holdout(Splitter(inner.network, SEEDS[0]))
        for rival, (scores_of, ladders) in _RIVALS.items():
            settings = _tuned(scores_of, ladders, *_matrices(validation))
            found[rival] = [_ndcg(scores_of(test[0], *settings), *test) for test in tests]
            print(name, rival, settings, found[rival], flush=True)
        path.write_text(json.dumps(found))
    return json.loads(path.read_text())


def _advised(name, **options):
    rows = simcore.advise(path_of(name), split="random", threads=THREADS, **options)
    plain = next(row for row in rows if row["recommender"] == "sal")
    return rows[0], [f"`{rows[0]['recommender']}`", f"{rows[0]['mean_rank']:.3f}", f"{plain['mean_rank']:.3f}"]


def accuracy():
    rows, ratios = [], []
    for name, seed in product(NETWORKS, SEEDS):
        (pick, described), others = _advised(name, seed=seed, length=LENGTH), rivals(name)
        found = [pick["ndcg"], *(each[seed] for each in others.values())]
        ratios.append(found[0] / max(found[1:]))
        rows.append([name, seed, *(f"{each:.4f}" for each in found), f"{ratios[-1]:.3f}", *described])
        print(*rows[-1], flush=True)
    header = ["Network", "Seed", "The pick's NDCG@10", *_RIVALS, "Ratio", "Pick", "Its mean rank", "That of `sal`"]
    mean = f"The geometric mean of the ratio to the better rival is {geometric_mean(ratios):.3f}."
    publish("advice", f"{table(header, rows)}\n\n{mean}")


def gowalla():
    pick, described = _advised("Gowalla", test=path_of("Gowalla").with_name("test.tsv.gz"), length=20)
    row = [f"{pick['user_recall']:.4f}", f"{pick['ndcg']:.4f}", *described]
    publish("advice-gowalla", table(["Recall@20", "NDCG@20", "Pick", "Its mean rank", "That of `sal`"], [row]))


def cost():
    simcore.advise(matrix_of("FilmTrust"), threads=THREADS)  # so that nothing is compiled on the clock
    rows = []
    for name in ("ML-1M shape", "Gowalla"):
        matrix = matrix_of(name)
        peer = min(timed(run)[0] for run in peer_runs(matrix, "sal", THREADS)["similaripy"])
        ours = once(partial(simcore.advise, matrix, threads=THREADS))
        rows.append([name, seconds(ours), seconds(peer), f"{ours / peer:.0f}"])
    publish("advice-cost", table(["Network", "Default `advise`", "similaripy's top-100 cosine", "Ratio"], rows))
