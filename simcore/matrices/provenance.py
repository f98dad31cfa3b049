"""What a result file says about the job that made it."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from simcore.matrices.job import Job
from simcore.matrices.size_estimate import Sizing
from simcore.matrices.strip_maker import REQUESTED
from simcore.store.header import Header, MatrixSpec
from simcore.version import VERSION


def provenance_of(job: Job, layout: str, engine: str, reading: dict[str, Any]) -> dict[str, Any]:
    network = job.network
    controls = {name: value for name, value in asdict(job.score_spec.controls).items() if value is not None}
    return {
        "version": VERSION,
        "engine": engine,
        "layout": layout,
        "dtype": job.score_spec.dtype,
        "top_k": job.top_k or 0,
        **controls,
        **({"resamples": job.resamples, "seed": job.seed} if job.resamples else {}),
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
    network, dtype = job.network, np.dtype(job.score_spec.dtype)
    figures = {"@overlap": np.dtype(np.int32), "@confidence": dtype, "@spread": dtype} if job.resamples else {}
    matrices = [
        MatrixSpec(key + figure, key in job.dense, kind, sizing.most_entries(key))
        for key in job.score_spec.keys
        for figure, kind in ({"": dtype} | figures).items()
    ]
    if job.pairs:
        matrices.append(MatrixSpec(REQUESTED, False, np.dtype(np.int8), len(job.pairs.columns)))
    computed = None
    if len(job.rows) < len(network.objects):
        computed = np.zeros(len(network.objects), np.bool_)
        computed[job.rows] = True
    degrees, candidates = sizing.degrees, job.score_spec.candidates
    return Header(network.objects, degrees, network.names, computed, matrices, measures, provenance, candidates)
