"""What --fdr finds, and what it and --trust cost."""

import contextlib
import io
from functools import partial

import numpy as np

import simcore
from benchmarks.fresh_users import NETWORKS, network_of
from benchmarks.measuring import THREADS, in_turns, once, publish, seconds, table, timed, times
from benchmarks.networks import matrix_of
from simcore.options.records import Resources
from simcore.sampling.null_models import reshuffle


def _passing(network):
    """One row is enough: the test covers all pairs anyway."""
    return simcore.compute(network, measures="cn", fdr=0.05, rows=[network.objects[0]]).provenance["fdr_pairs"]


def discoveries():
    rows = []
    for name in (*NETWORKS[:4], *NETWORKS[5:], "Delicious"):
        shuffled = [_passing(reshuffle(network_of(name), seed, 0, Resources())) for seed in range(10)]
        rows.append([name, f"{_passing(network_of(name)):,}", shuffled.count(0), max(shuffled)])
    publish("fdr-counts", table(["Network", "Pairs that pass", "Shuffled copies with none", "Most in a copy"], rows))


def costs(names=("anime", "Gowalla", "ML-10M shape")):
    rows = []
    for name in names:
        network = simcore.read(matrix_of(name))
        timed_network = network.changed(times=np.random.default_rng(0).random(network.link_count))
        grouped = network.changed(user_groups=(np.arange(len(network.users)) // 3 * 3).astype(np.int32))
        ways = [(network, {}), *((each, {"trust": True}) for each in (network, timed_network, grouped))]
        ways += [(network, {"rank_by": "expected"}), (network, {"fdr": 0.05})]
        run = partial(simcore.compute, measures="sal", top_k=100, threads=THREADS)
        timers = [partial(once, partial(run, links, **options)) for links, options in ways]
        plain, *others = in_turns(*timers, at_least_seconds=0).min(axis=1)
        rows.append([name, seconds(plain), *(times(each / plain) for each in others)])
    header = ["Network", "Plain", "`--trust`", "By time", "By group", "`--rank-by=expected`", "`--fdr=0.05`"]
    publish("trust-cost", table(header, rows))


def _bicm_pairs(links):
    from bicm import BipartiteGraph

    with contextlib.redirect_stdout(io.StringIO()):
        graph = BipartiteGraph(biadjacency=(links.T.tocsr() != 0).astype(int))
        found = graph.get_rows_projection(alpha=0.05, threads_num=THREADS, progress_bar=False, fmt="edgelist")
    return len(found)


def beside_bicm(names=("FilmTrust", "Last.fm")):
    """The counts differ by design: bicm's Poisson tail ignores that both degrees are known."""
    _bicm_pairs(matrix_of("FilmTrust")[:30, :30])  # it compiles
    rows = []
    for name in names:
        run = partial(simcore.similarity, matrix_of(name), "cn", fdr=0.05, threads=THREADS)
        run()  # compiles
        (own, found), (theirs, count) = timed(run), timed(partial(_bicm_pairs, matrix_of(name)))
        rows.append([name, seconds(own), seconds(theirs), f"{theirs / own:,.0f}x", f"{found.nnz // 2:,}; {count:,}"])
    publish("fdr-beside-bicm", table(["Network", "simcore", "bicm", "Lead", "Pairs that pass"], rows))
