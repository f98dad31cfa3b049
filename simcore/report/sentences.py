"""What a study's figures say, in plain words. Every sentence is made from the figures themselves."""

from collections.abc import Iterable

from simcore.data.averages import Row, grouped
from simcore.study.findings import Findings

STEADY, SHAKY = 0.7, 0.3


def _names(rows: Iterable[Row]) -> str:
    *others, last = (row["measure"] for row in rows)
    return f"{', '.join(others)} and {last}" if others else last


def sentences(findings: Findings) -> list[str]:
    rows = [row for row in findings.ranked if row["rho"] is not None]
    said = _on_stability(rows) + _on_popularity(rows) if rows else []
    for group in grouped((row for row in findings.ranked if row["rho"] is None), ["reason"]):
        said.append(f"There is no ρ for {_names(group)}: {group[0]['reason']}.")
    said += _on_recommendations(findings)
    return [*said, "Stable does not mean accurate: pa knows only popularity. simcore advise weighs the two."]


def _on_stability(rows: list[Row]) -> list[str]:
    first, last = rows[0], rows[-1]
    said = [f"At η = {first['eta']:g}, {first['measure']} has ρ = {first['rho']:.2f} between the two samples."]
    if len(rows) > 1:
        said[0] += f" That is the highest; the lowest is {last['measure']}, with ρ = {last['rho']:.2f}."
    if steady := [row for row in rows if row["rho"] >= STEADY]:
        said.append(f"Much the same in both samples (ρ of {STEADY} or more): {_names(steady)}.")
    if shaky := [row for row in rows if row["rho"] < SHAKY]:
        said.append(f"Mostly a matter of which links were sampled (ρ below {SHAKY}): {_names(shaky)}.")
    if clusters := [_names(group) for group in grouped(rows, ["cluster"]) if len(group) > 1]:
        said.append(f"These behave alike: {'; '.join(clusters)}.")
    return said


def _on_popularity(rows: list[Row]) -> list[str]:
    rows = [row for row in rows if row.get("rho_reshuffled") is not None and row["rho"] > 0]
    said = []
    if kept := [row for row in rows if row["rho_reshuffled"] >= 0.9 * row["rho"]]:
        said.append(
            f"A reshuffle that keeps only the degrees has at least 90% of the ρ of {_names(kept)}: "
            "popularity alone gives that much stability."
        )
    if lost := [row for row in rows if row["rho_reshuffled"] < 0.5 * row["rho"] and row["rho"] > 0.05]:
        said.append(
            f"The reshuffle has less than half of the ρ of {_names(lost)}: "
            "most of that stability comes from who has what."
        )
    return said


def _on_recommendations(findings: Findings) -> list[str]:
    said, fit = [], findings.fit
    if rows := sorted((row for row in findings.ranked if row.get("mean_rank")), key=lambda row: row["mean_rank"]):
        ends = [f"{row['mean_rank']:.3f} for {row['measure']}" for row in (rows[0], *rows[1:][-1:])]
        said.append(f"The mean rank of recommendations is {', and rises to '.join(ends)}; chance gives 0.5.")
    if fit and fit["A"]:
        said.append(
            f"Across measures, ⟨R⟩ ≈ {fit['A']:.3g} ρ^{-fit['B']:.2f}, "
            f"which explains {fit['r_squared']:.0%} of the variance of ln ⟨R⟩."
        )
    elif fit:
        said.append(f"There is no power law: {fit['reason']}.")
    for group in grouped((row for row in findings.filter_gains if row["filter"] == "stability"), ["protocol"]):
        helped = [row for row in group if row["gain"] > 0.1]
        beyond = [
            row for row in helped if row["mean_rank"] < 0.9 * min(row["all_candidates"] or 1, row["random_n"] or 1)
        ]
        said.append(
            f"Under the {group[0]['protocol']} protocol, top-n-stability at its best n lowers ⟨R⟩ by more than "
            f"a tenth for {len(helped)} of {len(group)} measures. For {len(beyond)} of those it also beats "
            "both controls by a tenth."
        )
    return said
