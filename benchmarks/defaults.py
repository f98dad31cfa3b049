"""What the defaults of `stability`, `evaluate` and `recommend` cost, and how near they come to --exact."""

from functools import partial

import numpy as np

import simcore
from benchmarks.measuring import THREADS, once, publish, seconds, table, timed
from benchmarks.networks import matrix_of, path_of
from benchmarks.peers import peer_runs

LARGE = ("ML-1M shape", "Gowalla", "grocery shape", "Amazon shape", "ML-10M shape", "10M links")
# The budgets and the sampling of rows were chosen without the last two.
CHECKED = ("ML-1M shape", "anime", "Gowalla", "Last.fm", "MovieLens small", "Online Retail")
SEEDS = (1, 2)


def costs():
    """P is one top-100 cosine by similaripy, at its better setting."""
    commands = simcore.stability, simcore.evaluate, simcore.recommend
    for command in commands:
        command(matrix_of("Last.fm"), threads=THREADS)  # compiles
    rows = []
    for name in LARGE:
        network = simcore.read(matrix_of(name))
        peer = min(timed(run)[0] for run in peer_runs(matrix_of(name), "cos", THREADS)["similaripy"])
        # The table of commands has `recommend` at ten million links.
        timed_commands = commands if network.link_count < 5e6 else commands[:2]
        spent = [once(partial(command, network, threads=THREADS)) for command in timed_commands]
        cells = [f"{seconds(each)}, {each / peer:.0f} P" for each in spent]
        rows.append([name, seconds(peer), *cells, *[""] * (len(commands) - len(cells))])
    publish("defaults", table(["Network", "P", "`stability`", "`evaluate`", "`recommend`"], rows))


def _by_measure(rows):
    return {row["measure"]: row for row in rows}


def against_exact():
    rows = []
    for name in CHECKED:
        if name in ("MovieLens small", "Online Retail"):
            network = simcore.read(path_of(name), **{"user": "InvoiceNo"} if name == "Online Retail" else {})
        else:
            network = simcore.read(matrix_of(name))
        study = partial(simcore.stability, network, eta=0.5, null_models="none")
        gaps, errors = [], []
        for seed in SEEDS:
            exact = _by_measure(study(seed=seed, exact=True))
            for row in study(seed=seed):
                gaps.append(abs(row["rho"] - exact[row["measure"]]["rho"]))
                errors.append(row["rho_error"])
        is_covered = np.array(gaps) <= 2 * np.array(errors)
        evaluate = partial(simcore.evaluate, network, split="random", seed=SEEDS[0])
        best, exact_rows = evaluate()[0], evaluate(exact=True)
        lag = exact_rows[0]["ndcg"] - _by_measure(exact_rows)[best["measure"]]["ndcg"]
        winners = f"`{best['measure']}`; `{exact_rows[0]['measure']}`"
        rows.append([name, f"{max(gaps):.4f}", f"{is_covered.mean():.0%}", winners, f"{lag / best['ndcg_error']:z.1f}"])
    header = ["Network", "Largest gap in ρ", "Within two errors", "Best of `evaluate`; with `--exact`", "Gap in errors"]
    publish("against-exact", table(header, rows))
