"""Adds to a job what --trust, --rank-by and --fdr need, and says what was found."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from simcore.errors import InputError
from simcore.log import log
from simcore.matrices.job import Job, Output
from simcore.matrices.strip_maker import StripMaker
from simcore.options.records import Resources
from simcore.trust.calibration import Calibration, SelfCheck, calibrated, rankers_for, recurrences, whole_of
from simcore.trust.chance_model import chance_model_of
from simcore.trust.false_discoveries import discoveries_in, least_overlaps


def fitted(job: Job, output: Output, resources: Resources, *, trust: bool = False, resamples: int = 0) -> Job:
    """Fits come from the whole network, so a row is the same whichever others are computed with it."""
    ranked, given, rate = output.rank_by == "expected", job.score_spec, output.fdr
    if (trust or ranked or rate) and (solved := [spec.key for spec in given.specs if spec.measure.solved]):
        raise InputError(
            f"--trust, --rank-by=expected and --fdr judge a pair by its shared users, but {solved[0]} depends on all "
            "other objects too. Compute it in a run without them."
        )

    model = chance_model_of(job.network) if trust or rate else None
    if model and rate:
        found = discoveries_in(job.network, model, rate, resources)
        score_spec = replace(given, least_overlaps=least_overlaps(model, found.level, resources))
        job = replace(job, score_spec=score_spec, discoveries=found)
        say = log.info if found.pairs else log.warning
        say("%s pairs beat chance at a false discovery rate of %g.", f"{found.pairs:,}" if found.pairs else "No", rate)
    if job.top_k is None or not (trust or ranked):
        return job
    level = job.discoveries.level if job.discoveries else None
    whole = whole_of(job.network, given, job.top_k, resources, output.seed, level)
    calibration = calibrated(whole, resamples, ranked=ranked) if trust else Calibration(rankers_for(whole))
    return replace(job, calibration=calibration, chance=model if trust else None)


def trust_record(maker: StripMaker) -> dict[str, str]:
    """For the provenance: what share of each measure's neighbors would come back, and how the self-check went."""
    job, record = maker.job, dict[str, Any]()
    if job.chance is None:
        return {}
    calibration = job.calibration
    shares = recurrences(maker.lister, job.rows, calibration)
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
