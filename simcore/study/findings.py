"""All that a study found, and the paper's part of it: rankings, clusters, the power law and each filter's best n."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass
from statistics import fmean, variance

import numpy as np

from simcore.data.csr import Arrays
from simcore.data.network import Network
from simcore.data.table import Row, average_rows, descending_key, group_rows
from simcore.options.records import Controls
from simcore.study.tasks import INPUT, NULL_MODELS, RESHUFFLED
from simcore.study.verdict import Verdict

CLUSTER_DISTANCE = 0.35
_RANKING_FIGURES = ("mean_rank", "overlap")
_RANKING_COUNTS = ("mean_rank_error", "users", "users_listed_first", "users_listed_second")


@dataclass(frozen=True)
class Findings:
    options: Row
    network: Row
    ranked: list[Row]
    """One row a measure, at the largest η."""
    summary: list[Row]
    repeats: list[Row]
    fit: Row | None
    filter_gains: list[Row]
    filter_summary: list[Row]
    filter_repeats: list[Row]
    verdict: Verdict
    scatter: Arrays

    @property
    def controls(self) -> Row:
        """Those that differ from their defaults."""
        return {name: self.options[name] for name, plain in asdict(Controls()).items() if self.options[name] != plain}

    @property
    def dealt(self) -> str:
        """What the split for μ, σ and ρ deals out."""
        return "users" if self.options["split"] == "users" else "links"


def summarise_network(network: Network) -> Row:
    users, objects, links = len(network.users), len(network.objects), network.link_count
    return {
        "file": network.source.get("file"),
        "users": users,
        "objects": objects,
        "links": links // 2 if network.one_mode else links,
        "one_mode": network.one_mode,
        "mean_user_degree": links / users,
        "mean_object_degree": links / objects,
        "density": links / users / objects,
        "ratings": network.ratings is not None,
        "sha256": network.fingerprint,
    }


def collect_findings(
    options: Row,
    network: Network,
    shifted: Collection[str],
    repeats: list[Row],
    filters: list[Row],
    verdict: Verdict,
    scatter: Arrays,
) -> Findings:
    summary = [_summary_row(group) for group in group_rows(repeats, ("network", "eta", "measure"))]
    largest = [row for row in summary if row["eta"] == max(options["eta"])]
    rows = {row["measure"]: dict(row) for row in largest if row["network"] == INPUT}
    for row in largest:
        if row["network"] in NULL_MODELS:
            rows[row["measure"]][f"rho_{row['network']}"] = row["rho"]
    recurrences = {row["measure"]: row for row in verdict.recurrence}
    for group in group_rows((row for row in repeats if row["eta"] == max(options["eta"])), ["measure"]):
        key = group[0]["measure"]
        rows[key] |= _popularity_share(group, options["halvings"]) | recurrences[key]
    ranked = rank_and_cluster(list(rows.values()), shifted)
    names = ("measure", "protocol", "filter", "n")
    filter_summary = [
        {name: group[0][name] for name in names} | average_rows(group, _RANKING_FIGURES) | {"listed": _listed(group)}
        for group in group_rows(filters, names)
    ]
    gains = _filter_gains(filters, filter_summary, repeats)
    fit = fit_power_law(ranked) if options["ranking"] else None
    return Findings(
        options,
        summarise_network(network),
        ranked,
        summary,
        repeats,
        fit,
        gains,
        filter_summary,
        filters,
        verdict,
        scatter,
    )


def _listed(rows: list[Row]) -> float:
    """The share of users who have a list."""
    return fmean((row["users_listed_first"] + row["users_listed_second"]) / max(2 * row["users"], 1) for row in rows)


def has_enough_users(point: Row) -> bool:
    """Eq. 6 as written can leave nearly all users without a list. The ⟨R⟩ of the few others then says nothing."""
    return point["mean_rank"] is not None and (point["protocol"] != "literal" or point["listed"] >= 0.5)


def _summary_row(repeats: list[Row]) -> Row:
    row = {name: repeats[0][name] for name in ("measure", "network", "eta")} | average_rows(
        repeats, ("mu", "sigma", "rho")
    )
    row |= {
        "repeats": len(repeats),
        "compared_objects": average_rows(repeats, ["compared_objects"])["compared_objects"],
    }
    if "mean_rank" in repeats[0]:
        row |= average_rows(repeats, _RANKING_FIGURES) | {
            name: average_rows(repeats, [name])[name] for name in _RANKING_COUNTS
        }
    reasons = [each["reason"] for each in repeats if each["reason"]]
    some = "" if len(reasons) == len(repeats) else f"in {len(reasons)} of {len(repeats)} repeats: "
    return row | {"reason": some + "; ".join(dict.fromkeys(reasons)) if reasons else None}


def _popularity_share(repeats: list[Row], draws: int) -> Row:
    """The reshuffle's ρ over the input's, with its standard error. Repeats on one reshuffle count as one."""
    own = [row["rho"] for row in repeats if row["network"] == INPUT and row["rho"] is not None]
    shuffled = [row | {"draw": row["repeat"] % draws} for row in repeats if row["network"] == RESHUFFLED]
    if not shuffled:
        return {}
    means = [average_rows(group, ["rho"])["rho"] for group in group_rows(shuffled, ["draw"])]
    means = [mean for mean in means if mean is not None]
    if not own or not means or fmean(own) <= 0:
        return {"popularity_share": None, "popularity_share_error": None}
    share, error = fmean(means) / fmean(own), None
    if min(len(own), len(means)) > 1:
        error = math.sqrt(variance(means) / len(means) + share**2 * variance(own) / len(own)) / fmean(own)
    return {"popularity_share": share, "popularity_share_error": error}


def add_ranking(row: Row, ranking: Row) -> Row:
    reasons = [
        row["reason"],
        None if ranking["mean_rank"] is not None else "no user of both samples has a list",
    ]
    return row | ranking | {"reason": "; ".join(filter(None, reasons)) or None}


def rank_and_cluster(rows: list[Row], shifted: Collection[str]) -> list[Row]:
    """By falling ρ. Clusters are numbered in that order, by average linkage on (ln μ, ln σ/μ, ρ).

    A measure that is normalised with a shift has a μ and σ of its own scale, and so a cluster of its own.
    """
    ranked: list[Row] = [
        row | {"cluster": None, "comparable": row["measure"] not in shifted}
        for row in sorted(rows, key=descending_key("rho"))
    ]
    defined = [row for row in ranked if row["rho"] is not None]
    placed = [row for row in defined if row["comparable"]]
    labels = {row["measure"]: -place for place, row in enumerate(defined)}
    if len(placed) > 1:
        from scipy.cluster.hierarchy import fcluster, linkage

        logs = np.log(np.maximum([[row["mu"], row["sigma"]] for row in placed], 1e-9))
        points = np.column_stack([logs[:, 0], logs[:, 1] - logs[:, 0], [row["rho"] for row in placed]])
        found = fcluster(linkage(points, "average"), CLUSTER_DISTANCE, "distance")
        labels |= {row["measure"]: label for row, label in zip(placed, found, strict=True)}
    numbers: dict[int, int] = {}
    for row in defined:
        row["cluster"] = numbers.setdefault(labels[row["measure"]], len(numbers) + 1)
    return ranked


def fit_power_law(rows: list[Row]) -> Row:
    """⟨R⟩ = A ρ^-B, as a line through the logarithms."""
    used = [row for row in rows if row.get("mean_rank") and (row["rho"] or 0) > 0]
    x, y = (np.log([row[name] for row in used]) for name in ("rho", "mean_rank"))
    if len(used) < 3 or np.ptp(x) < 1e-9 or np.ptp(y) < 1e-9:
        reason = "the fit needs three measures with a positive ρ, whose ρ and ⟨R⟩ differ"
        return {"A": None, "B": None, "r_squared": None, "measures": len(used), "reason": reason}
    slope, intercept = np.polyfit(x, y, 1)
    quality = float(np.corrcoef(x, y)[0, 1] ** 2)
    return {
        "A": math.exp(min(intercept, 700)),
        "B": -float(slope),
        "r_squared": quality,
        "measures": len(used),
        "reason": None,
    }


def _filter_gains(filters: list[Row], summary: list[Row], repeats: list[Row]) -> list[Row]:
    """Each filter at its best n, beside no filter and the controls on the same splits."""
    splits = {(INPUT, row["eta"], row["repeat"]) for row in filters}
    same_splits = [row for row in repeats if (row["network"], row["eta"], row["repeat"]) in splits]
    plain = {
        group[0]["measure"]: average_rows(group, ["mean_rank"])["mean_rank"]
        for group in group_rows(same_splits, ["measure"])
    }
    gains = []
    for group in group_rows(filter(has_enough_users, summary), ("measure", "protocol")):
        curve = [row for row in group if row["filter"] in ("similarity", "stability")]
        if curve and (unfiltered := plain[group[0]["measure"]]):
            best = min(curve, key=lambda row: row["mean_rank"])
            controls = {row["filter"]: row["mean_rank"] for row in group if row["n"] in (None, best["n"])}
            gains.append(
                {name: best[name] for name in ("measure", "filter", "protocol")}
                | {"best_n": best["n"], "mean_rank": best["mean_rank"], "unfiltered": unfiltered}
                | {"gain": 1 - best["mean_rank"] / unfiltered}
                | {"all_candidates": controls.get("candidates"), "random_n": controls.get("random")}
            )
    return gains
