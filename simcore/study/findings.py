"""All that a study found, and the paper's part of it.

That part is the measures ranked by ρ, their clusters, the power law between ρ and the mean rank ⟨R⟩, and each top-n
filter at its best n. The tasks' results arrive here as plain rows, and are averaged over their repeats.
"""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass
from statistics import fmean, variance

import numpy as np

from simcore.data.alignment import count_distinct_links
from simcore.data.csr import Arrays
from simcore.data.network import Network
from simcore.data.table import Row, average_rows, average_with_errors, descending_key, group_rows
from simcore.options.records import Controls
from simcore.sampling.precision import widen_error
from simcore.study.design import INPUT, NULL_MODELS, RESHUFFLED
from simcore.study.verdict import Verdict

CLUSTER_DISTANCE = 0.35
_RANKING_MEANS = ("mean_rank", "overlap")
_RANKING_COUNTS = ("mean_rank_error", "users", "users_listed_first", "users_listed_second")
_MAX_EXPONENT = 700  # beyond it, math.exp overflows


@dataclass(frozen=True)
class Findings:
    """A whole study. study.json holds these fields under the same names, but for the last two."""

    options: Row
    network: Row
    ranked: list[Row]
    """A row for each measure at the largest η, by falling ρ."""
    summary: list[Row]
    """A row for each network, η and measure."""
    repeats: list[Row]
    """The same for each repeat."""
    fit: Row | None
    """The power law, with --ranking."""
    filter_gains: list[Row]
    filter_summary: list[Row]
    filter_repeats: list[Row]
    verdict: Verdict
    scatter: Arrays

    @property
    def controls(self) -> Row:
        """The controls, such as shrinkage, that differ from their defaults."""
        return Controls(**{name: self.options[name] for name in asdict(Controls())}).non_defaults

    @property
    def split_unit(self) -> str:
        """What the split for μ, σ and ρ assigns to the samples: "users" or "links"."""
        return "users" if self.options["split"] == "users" else "links"


def collect_findings(
    options: Row,
    network: Network,
    shifted: Collection[str],
    repeats: list[Row],
    filters: list[Row],
    verdict: Verdict,
    scatter: Arrays,
) -> Findings:
    """Return the findings, from a row for each repeat and point of a filter. See `rank_and_cluster` for `shifted`."""
    largest_eta = max(options["eta"])
    summary = [
        _summarise_repeats(group, options["exact"]) for group in group_rows(repeats, ("network", "eta", "measure"))
    ]
    at_largest = [row for row in summary if row["eta"] == largest_eta]
    rows = {row["measure"]: dict(row) for row in at_largest if row["network"] == INPUT}
    for row in at_largest:
        if row["network"] in NULL_MODELS:
            rows[row["measure"]][f"rho_{row['network']}"] = row["rho"]
    recurrence = {row["measure"]: row for row in verdict.recurrence}
    for group in group_rows((row for row in repeats if row["eta"] == largest_eta), ["measure"]):
        key = group[0]["measure"]
        rows[key] |= _compute_popularity_share(group, options["halvings"]) | recurrence[key]
    ranked = rank_and_cluster(list(rows.values()), shifted)

    point_names = ("measure", "protocol", "filter", "n")
    filter_summary = []
    for group in group_rows(filters, point_names):
        shares = [(row["users_listed_first"] + row["users_listed_second"]) / max(2 * row["users"], 1) for row in group]
        point = {name: group[0][name] for name in point_names}
        filter_summary.append(point | average_rows(group, _RANKING_MEANS) | {"listed": fmean(shares)})
    fit = fit_power_law(ranked) if options["ranking"] else None
    gains = _find_filter_gains(filters, filter_summary, repeats)
    description = summarise_network(network)
    return Findings(
        options, description, ranked, summary, repeats, fit, gains, filter_summary, filters, verdict, scatter
    )


def add_ranking(row: Row, ranking: Row) -> Row:
    """Return a measure's row with its mean rank added, or with the reason why there is none."""
    reasons = [row["reason"]] if row["reason"] else []
    if ranking["mean_rank"] is None:
        reasons.append("no user of both samples has a list")
    return row | ranking | {"reason": "; ".join(reasons) or None}


def rank_and_cluster(rows: list[Row], shifted: Collection[str]) -> list[Row]:
    """Return the rows by falling ρ, with clusters by average linkage on (ln μ, ln σ/μ, ρ), numbered in that order.

    The `shifted` measures, such as `pc`, have a μ and σ on a scale of their own, and so each has its own cluster.
    """
    ranked: list[Row] = [
        row | {"cluster": None, "comparable": row["measure"] not in shifted}
        for row in sorted(rows, key=descending_key("rho"))
    ]
    defined = [row for row in ranked if row["rho"] is not None]
    labels = {row["measure"]: -rank for rank, row in enumerate(defined)}  # SciPy's labels are positive
    comparable = [row for row in defined if row["comparable"]]
    if len(comparable) > 1:
        from scipy.cluster.hierarchy import fcluster, linkage

        log_mu, log_sigma = np.log(np.maximum([[row["mu"], row["sigma"]] for row in comparable], 1e-9)).T
        points = np.column_stack([log_mu, log_sigma - log_mu, [row["rho"] for row in comparable]])
        clusters = fcluster(linkage(points, "average"), CLUSTER_DISTANCE, "distance")
        labels |= {row["measure"]: label for row, label in zip(comparable, clusters, strict=True)}
    numbers: dict[int, int] = {}
    for row in defined:
        row["cluster"] = numbers.setdefault(labels[row["measure"]], len(numbers) + 1)
    return ranked


def fit_power_law(rows: list[Row]) -> Row:
    """Fit ⟨R⟩ = A ρ^-B across the measures, as a line through the logarithms."""
    used = [row for row in rows if row.get("mean_rank") and (row["rho"] or 0) > 0]
    fit: Row = {"A": None, "B": None, "r_squared": None, "measures": len(used), "reason": None}
    x, y = (np.log([row[name] for row in used]) for name in ("rho", "mean_rank"))
    if len(used) < 3 or np.ptp(x) < 1e-9 or np.ptp(y) < 1e-9:
        return fit | {"reason": "the fit needs three measures with a positive ρ, whose ρ and ⟨R⟩ differ"}
    slope, intercept = np.polyfit(x, y, 1)
    r_squared = float(np.corrcoef(x, y)[0, 1] ** 2)
    return fit | {"A": math.exp(min(intercept, _MAX_EXPONENT)), "B": -float(slope), "r_squared": r_squared}


def has_enough_users(point: Row) -> bool:
    """Return whether a point of a filter's curve counts. Eq. 6 as written can leave nearly all users without a list."""
    return point["mean_rank"] is not None and (point["protocol"] != "literal" or point["listed"] >= 0.5)


def summarise_network(network: Network) -> Row:
    """Return the counts and the hash by which a folder records its input."""
    users, objects, links = len(network.users), len(network.objects), network.link_count
    return {
        "file": network.source.get("file"),
        "users": users,
        "objects": objects,
        "links": count_distinct_links(network),
        "one_mode": network.one_mode,
        "mean_user_degree": links / users,
        "mean_object_degree": links / objects,
        "density": links / users / objects,
        "ratings": network.ratings is not None,
        "sha256": network.fingerprint,
    }


def _mean(rows: list[Row], name: str) -> float | None:
    mean: float | None = average_rows(rows, [name])[name]
    return mean


def _summarise_repeats(repeats: list[Row], is_exact: bool) -> Row:
    row = {name: repeats[0][name] for name in ("measure", "network", "eta")}
    row |= average_with_errors(repeats, ("mu", "sigma", "rho"))
    for name in ("mu_error", "sigma_error", "rho_error"):
        if row[name] and not is_exact:
            row[name] = widen_error(row[name], len(repeats))
    row |= {"repeats": len(repeats), "compared_objects": _mean(repeats, "compared_objects")}
    if "mean_rank" in repeats[0]:
        row |= average_rows(repeats, _RANKING_MEANS) | {name: _mean(repeats, name) for name in _RANKING_COUNTS}
    reasons = [repeat["reason"] for repeat in repeats if repeat["reason"]]
    row["reason"] = "; ".join(dict.fromkeys(reasons)) or None
    if 0 < len(reasons) < len(repeats):
        row["reason"] = f"in {len(reasons)} of {len(repeats)} repeats: {row['reason']}"
    return row


def _compute_popularity_share(repeats: list[Row], draw_count: int) -> Row:
    """Return the reshuffle's ρ over the input's, with its standard error. Repeats on one reshuffle count as one."""
    reshuffled = [row | {"draw": row["repeat"] % draw_count} for row in repeats if row["network"] == RESHUFFLED]
    if not reshuffled:
        return {}
    of_input = [row["rho"] for row in repeats if row["network"] == INPUT and row["rho"] is not None]
    of_draws = [mean for group in group_rows(reshuffled, ["draw"]) if (mean := _mean(group, "rho")) is not None]
    share = error = None
    if of_input and of_draws and fmean(of_input) > 0:
        share = fmean(of_draws) / fmean(of_input)
        if min(len(of_input), len(of_draws)) > 1:
            spread = variance(of_draws) / len(of_draws) + share**2 * variance(of_input) / len(of_input)
            error = math.sqrt(spread) / fmean(of_input)
    return {"popularity_share": share, "popularity_share_error": error}


def _find_filter_gains(filters: list[Row], summary: list[Row], repeats: list[Row]) -> list[Row]:
    """Return each filter at its best n, beside no filter and the controls on the same splits."""
    splits = {(INPUT, row["eta"], row["repeat"]) for row in filters}
    same_splits = [row for row in repeats if (row["network"], row["eta"], row["repeat"]) in splits]
    unfiltered_of = {group[0]["measure"]: _mean(group, "mean_rank") for group in group_rows(same_splits, ["measure"])}
    gains = []
    for group in group_rows(filter(has_enough_users, summary), ("measure", "protocol")):
        curve = [row for row in group if row["filter"] in ("similarity", "stability")]
        unfiltered = unfiltered_of[group[0]["measure"]]
        if not (curve and unfiltered):
            continue
        best = min(curve, key=lambda row: row["mean_rank"])
        controls = {row["filter"]: row["mean_rank"] for row in group if row["n"] in (None, best["n"])}
        gain = {name: best[name] for name in ("measure", "filter", "protocol")}
        gain |= {"best_n": best["n"], "mean_rank": best["mean_rank"], "unfiltered": unfiltered}
        gain["gain"] = 1 - best["mean_rank"] / unfiltered
        gains.append(gain | {"all_candidates": controls.get("candidates"), "random_n": controls.get("random")})
    return gains
