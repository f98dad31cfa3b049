"""What a result says about the job that made it: its header, its provenance, and a summary of its trust."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from simcore.catalog.pair_statistics import FRESH_SAMPLES
from simcore.data.groups import count_groups, hash_groups
from simcore.log import log
from simcore.matrices.job import OutputOptions, SimilarityJob, StripMaker
from simcore.matrices.sizes import SizeEstimator
from simcore.readers.inputs import is_group_column
from simcore.store.schema import REQUESTED, TRUST_VERSION, Header, MatrixSpec
from simcore.trust.calibration import describe_check, estimate_recurrence, format_share
from simcore.version import VERSION

_UNCHECKED = "The network is too small to check that forecast"
_LIKELY_CAUSES = {
    "users": "A self-check fails where users are listed twice or come in groups, or a few have most of the links. "
    "Remove the copies, give --groups, or give --max-user-degree.",
    "groups": "A self-check fails where groups are copies or relatives of each other, or a few have most of the links. "
    "Give wider --groups, or leave out the largest.",
    "time": "A self-check by time fails where the log changed its nature part-way, or is too short for its seasons. "
    "Keep to a steady period with --since, or give --split=users for figures about new users of the same period.",
    "links": "A self-check fails where links come in clusters, or a few nodes have most of them. "
    "Leave those nodes out with --max-user-degree.",
}


def make_provenance(job: SimilarityJob, output: OutputOptions, engine: str, reading: dict[str, Any]) -> dict[str, Any]:
    """Return the job's options, and the facts about its input. `reading` has the input options."""
    network = job.network
    facts: dict[str, Any] = {"version": VERSION, "engine": engine, "layout": output.layout}
    facts |= {"dtype": job.score_spec.dtype, "top_k": job.top_k or 0}
    facts |= {name: value for name, value in asdict(job.score_spec.controls).items() if value is not None}
    if output.fdr and job.discoveries:
        facts |= {"fdr": float(output.fdr), "fdr_pairs": job.discoveries.pairs, "fdr_level": job.discoveries.level}
    if job.calibration.rankers:
        facts["rank_by"] = output.rank_by
    if job.null_model:
        facts["trust_version"] = TRUST_VERSION
    if job.fresh_sample:
        facts |= {"fresh_sample": job.fresh_sample, "seed": int(output.seed), "trust_model": job.calibration.as_text()}
    if job.fresh_sample == "time":
        facts["times_sha256"] = network.times_fingerprint
    if network.user_groups is not None:
        facts |= {"groups": count_groups(network), "groups_sha256": hash_groups(network)}
        if is_group_column(output.groups):
            facts["groups_column"] = output.groups
    if output.exclude is not None and output.columns is None and output.columns_file is None:
        facts["excluded"] = int(np.count_nonzero(~np.asarray(job.score_spec.candidates)))
    if job.pairs:
        facts["pairs"] = len(job.pairs.indices)
    facts |= {
        "users": len(network.users),
        "objects": len(network.objects),
        "links": network.link_count,
        "one_mode": int(network.one_mode),
        "network_sha256": network.fingerprint,
        "read_options": json.dumps(reading, sort_keys=True, default=str),
    }
    return facts | {f"input_{name}": value for name, value in network.source.items()}


def make_header(maker: StripMaker, sizes: SizeEstimator, measures: list[str], provenance: dict[str, Any]) -> Header:
    """Return the header, with a matrix for each measure and for each statistic of its pairs."""
    job = maker.job
    network, dtype = job.network, job.score_spec.dtype
    matrices = []
    for key in job.score_spec.keys:
        is_dense, max_entries = key in job.dense, sizes.max_entries(key)
        matrices.append(MatrixSpec(key, is_dense, np.dtype(dtype), max_entries))
        for statistic in job.statistics(key):
            matrices.append(MatrixSpec(f"{key}@{statistic.name}", is_dense, statistic.dtype(dtype), max_entries))
    if job.pairs:
        matrices.append(MatrixSpec(REQUESTED, False, np.dtype(np.int8), len(job.pairs.indices)))
    computed = None
    if len(job.rows) < len(network.objects):
        computed = np.zeros(len(network.objects), np.bool_)
        computed[job.rows] = True
    degrees, candidates = maker.engine.degrees, job.score_spec.candidates
    return Header(
        network.objects, degrees, network.names, computed, matrices, measures, provenance, candidates, job.trend
    )


def summarise_trust(maker: StripMaker) -> dict[str, str]:
    """Log what share of each measure's neighbors would come back, and its self-check. Return that as provenance."""
    job = maker.job
    kind, calibration = job.fresh_sample, job.calibration
    if kind is None:
        return {}
    shares = estimate_recurrence(maker.lister, job.rows, calibration)
    summary = {}
    for key in job.score_spec.keys:
        check = calibration.checks.get(key)
        share = round(shares[key], 4) if key in shares else None
        rounded_check = check and {name: round(value, 4) for name, value in check._asdict().items()}
        summary[key] = {"recurrence": share, "check": rounded_check, "missing": calibration.missing.get(key)}
        if share is not None:
            forecast = f"{format_share(share)} of these neighbors would come back {FRESH_SAMPLES[kind][0]}"
            checked = f"Self-check: {describe_check(check, kind)}" if check else _UNCHECKED
            log.info("%s: %s. %s.", key, forecast, checked)
    for reason in dict.fromkeys(calibration.missing.values()):
        keys = ", ".join(key for key, its_reason in calibration.missing.items() if its_reason == reason)
        log.warning("No confidence, expected, low or high for %s: %s.", keys, reason)
    if any(check.failed for check in calibration.checks.values()):
        log.warning(_LIKELY_CAUSES[kind])
    return {"trust": json.dumps(summary)}
