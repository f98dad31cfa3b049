"""What a result file says about the job that made it."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from simcore.matrices.job import Job, Output
from simcore.matrices.size_estimate import Sizing
from simcore.matrices.strip_maker import REQUESTED
from simcore.store.header import Header, MatrixSpec
from simcore.version import VERSION


def provenance_of(job: Job, output: Output, engine: str, reading: dict[str, Any]) -> dict[str, Any]:
    network, found = job.network, job.discoveries
    controls = {name: value for name, value in asdict(job.score_spec.controls).items() if value is not None}
    return {
        "version": VERSION,
        "engine": engine,
        "layout": output.layout,
        "dtype": job.score_spec.dtype,
        "top_k": job.top_k or 0,
        **controls,
        **(
            {"fdr": float(output.fdr), "fdr_pairs": found.pairs, "fdr_level": found.level}
            if output.fdr and found
            else {}
        ),
        **({"rank_by": output.rank_by} if job.calibration.rankers else {}),
        **({"seed": int(output.seed), "trust_model": job.calibration.as_text()} if job.chance else {}),
        **({"pairs": len(job.pairs.columns)} if job.pairs else {}),
        "users": len(network.users),
        "objects": len(network.objects),
        "links": network.link_count,
        "one_mode": int(network.one_mode),
        "network_sha256": network.fingerprint,
        "read_options": json.dumps(reading, sort_keys=True, default=str),
        **{f"input_{name}": value for name, value in network.source.items()},
    }


def header_of(job: Job, sizing: Sizing, measures: list[str], provenance: dict[str, Any]) -> Header:
    network, dtype, matrices = job.network, job.score_spec.dtype, []
    for key in job.score_spec.keys:
        kinds = {key: np.dtype(dtype)} | {f"{key}@{each.name}": each.dtype(dtype) for each in job.figures(key)}
        matrices += [MatrixSpec(name, key in job.dense, kind, sizing.most_entries(key)) for name, kind in kinds.items()]
    if job.pairs:
        matrices.append(MatrixSpec(REQUESTED, False, np.dtype(np.int8), len(job.pairs.columns)))
    computed = None
    if len(job.rows) < len(network.objects):
        computed = np.zeros(len(network.objects), np.bool_)
        computed[job.rows] = True
    degrees, candidates = sizing.degrees, job.score_spec.candidates
    return Header(network.objects, degrees, network.names, computed, matrices, measures, provenance, candidates)
