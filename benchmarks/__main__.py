"""python -m benchmarks [PART ...]: runs the named parts, or the headline ones, and writes their tables."""

import logging
import sys
import time

from benchmarks import (
    advising,
    answers,
    commands,
    communities,
    defaults,
    fast_paths,
    files,
    fresh_users,
    fuzzing,
    long_jobs,
    next_month,
    paper,
    remedies,
    scale,
    serving,
    studies,
    threads,
    top_k,
    trust_costs,
    user_lists,
)
from benchmarks.networks import SCRATCH

HEADLINE = {
    "top-k": top_k.against_peers,
    "commands": commands.commands,
    "defaults": defaults.costs,
    "trust-cost": trust_costs.costs,
    "serving": serving.requests,
    "start-up": files.start_up,
}
PARTS = HEADLINE | {
    "weights-and-mkl": top_k.weights_and_mkl,
    "thirteen": top_k.thirteen,
    "ranking-targets": user_lists.targets,
    "advice-cost": advising.cost,
    "null-models": studies.null_models,
    "top-k-memory": top_k.memory,
    "threads": threads.threads,
    "serial-shares": threads.serial_shares,
    "against-exact": defaults.against_exact,
    "portable": top_k.portable,
    "fast-paths": fast_paths.fast_paths,
    "full": files.full,
    "full-in-memory": files.full_in_memory,
    "process": files.process,
    "reading": files.reading,
    "result-files": serving.result_files,
    "budget": scale.budget,
    "largest": scale.largest,
    "one-split": studies.one_split,
    "recommending": studies.recommending,
    "mean-rank": studies.mean_rank,
    "ranking-paths": user_lists.fast_paths,
    "calibration": fresh_users.calibration,
    "calibration-elsewhere": fresh_users.elsewhere,
    "trust-seeds": fresh_users.seeds,
    "intervals": fresh_users.intervals,
    "rank-by-expected": fresh_users.ranking,
    "fdr-counts": trust_costs.discoveries,
    "fdr-beside-bicm": trust_costs.beside_bicm,
    "paper": paper.similarity,
    "paper-filters": paper.filters,
    "forecasts": answers.forecasts,
    "communities": communities.stability,
    "communities-cost": communities.cost,
    "changes": answers.changes,
    "advice": advising.accuracy,
    "advice-gowalla": advising.gowalla,
    "next-month": next_month.next_month,
    "other-filters": remedies.other_filters,
    "fuzz": fuzzing.fuzz,
    "faults": long_jobs.faults,
    "cluster": long_jobs.cluster,
}


def main(*parts: str) -> None:
    if not set(parts) <= PARTS.keys():
        sys.exit(f"The parts are {', '.join(PARTS)}.")
    SCRATCH.mkdir(parents=True, exist_ok=True)
    logging.getLogger("simcore").setLevel(logging.ERROR)
    for part in parts or HEADLINE:
        started = time.monotonic()
        PARTS[part]()
        print(f"({part} took {time.monotonic() - started:.0f} s)", flush=True)


if __name__ == "__main__":
    import fire

    fire.Fire(main)
