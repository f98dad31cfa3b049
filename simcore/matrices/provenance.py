"""What a result file says about the job that made it."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from simcore.log import log
from simcore.matrices.job import OutputOptions, SimilarityJob
from simcore.matrices.strips import REQUESTED, SizeEstimator, StripMaker
from simcore.store.schema import Header, MatrixSpec
from simcore.trust.calibration import SelfCheck, estimate_recurrence
from simcore.version import VERSION


def make_provenance(job: SimilarityJob, output: OutputOptions, engine: str, reading: dict[str, Any]) -> dict[str, Any]:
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
        **({"pairs": len(job.pairs.indices)} if job.pairs else {}),
        "users": len(network.users),
        "objects": len(network.objects),
        "links": network.link_count,
        "one_mode": int(network.one_mode),
        "network_sha256": network.fingerprint,
        "read_options": json.dumps(reading, sort_keys=True, default=str),
        **{f"input_{name}": value for name, value in network.source.items()},
    }


def make_header(job: SimilarityJob, sizing: SizeEstimator, measures: list[str], provenance: dict[str, Any]) -> Header:
    network, dtype, matrices = job.network, job.score_spec.dtype, []
    for key in job.score_spec.keys:
        kinds = {key: np.dtype(dtype)} | {f"{key}@{each.name}": each.dtype(dtype) for each in job.figures(key)}
        matrices += [MatrixSpec(name, key in job.dense, kind, sizing.max_entries(key)) for name, kind in kinds.items()]
    if job.pairs:
        matrices.append(MatrixSpec(REQUESTED, False, np.dtype(np.int8), len(job.pairs.indices)))
    computed = None
    if len(job.rows) < len(network.objects):
        computed = np.zeros(len(network.objects), np.bool_)
        computed[job.rows] = True
    degrees, candidates = sizing.degrees, job.score_spec.candidates
    return Header(network.objects, degrees, network.names, computed, matrices, measures, provenance, candidates)


def summarise_trust(maker: StripMaker) -> dict[str, str]:
    """For the provenance: what share of each measure's neighbors would come back, and how the self-check went."""
    job, record = maker.job, dict[str, Any]()
    if job.chance is None:
        return {}
    calibration = job.calibration
    shares = estimate_recurrence(maker.lister, job.rows, calibration)
    for key in job.score_spec.keys:
        check, reason = calibration.checks.get(key), calibration.missing.get(key)
        rounded = check and {name: round(value, 4) for name, value in check._asdict().items()}
        share = None if key not in shares else round(shares[key], 4)
        record[key] = {"recurrence": share, "check": rounded, "missing": reason}
        if share is not None:
            log.info("%s: %s of these neighbors would come back with new users. %s", key, _percent(share), _held(check))
    for reason in dict.fromkeys(calibration.missing.values()):
        keys = ", ".join(key for key, each in calibration.missing.items() if each == reason)
        log.warning("No confidence, expected, low or high for %s: %s.", keys, reason)
    return {"trust": json.dumps(record)}


def _held(check: SelfCheck | None) -> str:
    if check is None:
        return "The network is too small to check that forecast."
    forecast, observed = _percent(check.forecast), _percent(check.observed)
    return f"Self-check: from half of the users it forecast {forecast}, and the other half showed {observed}."


def _percent(share: float) -> str:
    return f"{np.round(100 * share, 0 if share >= 0.095 else 1):g}%"
