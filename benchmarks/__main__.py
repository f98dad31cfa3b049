"""python -m benchmarks [PART ...]: runs the named parts, or all, and writes their tables into the docs."""

import sys
import time

from benchmarks import (
    advising,
    answers,
    commands,
    fast_paths,
    files,
    fresh_users,
    fuzzing,
    long_jobs,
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

PARTS = {
    "top-k": top_k.against_peers,
    "top-k-memory": top_k.memory,
    "thirteen": top_k.thirteen,
    "threads": threads.threads,
    "portable": top_k.portable,
    "weights-and-mkl": top_k.weights_and_mkl,
    "fast-paths": fast_paths.fast_paths,
    "commands": commands.commands,
    "full": files.full,
    "full-in-memory": files.full_in_memory,
    "process": files.process,
    "reading": files.reading,
    "serving": serving.requests,
    "result-files": serving.result_files,
    "start-up": files.start_up,
    "budget": scale.budget,
    "largest": scale.largest,
    "one-split": studies.one_split,
    "whole-studies": studies.whole_studies,
    "recommending": studies.recommending,
    "mean-rank": studies.mean_rank,
    "ranking-targets": user_lists.targets,
    "ranking-paths": user_lists.fast_paths,
    "calibration": fresh_users.calibration,
    "intervals": fresh_users.intervals,
    "rank-by-expected": fresh_users.ranking,
    "fdr-counts": trust_costs.discoveries,
    "trust-cost": trust_costs.costs,
    "fdr-beside-bicm": trust_costs.beside_bicm,
    "paper": paper.similarity,
    "paper-filters": paper.filters,
    "forecasts": answers.forecasts,
    "changes": answers.changes,
    "null-models": studies.null_models,
    "advice": advising.accuracy,
    "advice-gowalla": advising.gowalla,
    "advice-cost": advising.cost,
    "other-filters": remedies.other_filters,
    "fuzz": fuzzing.fuzz,
    "faults": long_jobs.faults,
    "cluster": long_jobs.cluster,
}


def main(*parts: str) -> None:
    if not set(parts) <= PARTS.keys():
        sys.exit(f"The parts are {', '.join(PARTS)}.")
    SCRATCH.mkdir(parents=True, exist_ok=True)
    for part in parts or PARTS:
        started = time.monotonic()
        PARTS[part]()
        print(f"({part} took {time.monotonic() - started:.0f} s)", flush=True)


if __name__ == "__main__":
    import fire

    fire.Fire(main)
