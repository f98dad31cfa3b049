"""What the paper's figures say about a network, and how they were made. Every sentence comes from the figures."""

from simcore.data.averages import grouped
from simcore.data.table import Row
from simcore.report.wording import called, keys_of, listed
from simcore.study.bands import MOST_ROWS
from simcore.study.findings import Findings, serves
from simcore.study.neighbor_lists import LENGTH

PAPER = "Liu, Hou, Pan, Guo and Zhou, “Stability of similarity measurements for bipartite networks”, arXiv:1512.01432"
STEADY, SHAKY = 0.7, 0.3
_SAME = 0.02
_COMPARED = {
    "shared": "objects that were linked in both samples",
    "paper": "objects that were linked in both samples (each sample's mean being over all its linked objects)",
    "all": "objects",
}


def on_scores(findings: Findings) -> list[str]:
    rows, said = [row for row in findings.ranked if row["rho"] is not None], []
    if steady := [row for row in rows if row["rho"] >= STEADY]:
        said.append(f"Scores are much the same in both samples (ρ of {STEADY} or more) for {keys_of(steady)}.")
    if shaky := [row for row in rows if row["rho"] < SHAKY]:
        said.append(
            f"They depend mostly on which {findings.dealt} were sampled (ρ below {SHAKY}) for {keys_of(shaky)}."
        )
    for group in grouped((row for row in findings.ranked if row["rho"] is None), ["reason"]):
        said.append(f"There is no ρ for {keys_of(group)}: {group[0]['reason']}.")
    return [*said, "A high ρ is no proof of worth: popularity is stable too."]


def on_clusters(findings: Findings) -> str:
    groups = grouped((row for row in findings.ranked if row["cluster"]), ["cluster"])
    clusters = "; ".join(keys_of(group) for group in groups if len(group) > 1)
    return (
        "Measures share a cluster when their scores move by about as much between samples: their μ, σ and ρ are "
        "close. That says nothing about which neighbors they list. Jaccard and Sørensen always list the same ones, "
        "and can still fall into different clusters."
    ) + (f" Here these go together: {clusters}." if clusters else "")


def on_recommendations(findings: Findings) -> list[str]:
    said, fit = [], findings.fit
    if rows := sorted((row for row in findings.ranked if row.get("mean_rank")), key=lambda row: row["mean_rank"]):
        ends = [f"{row['mean_rank']:.3f} for {called(row['measure'])}" for row in (rows[0], *rows[1:][-1:])]
        said.append(f"The mean rank of recommendations is {', and rises to '.join(ends)}. Chance gives 0.5.")
    if fit and fit["A"]:
        said.append(
            f"Across measures, ⟨R⟩ ≈ {fit['A']:.3g} ρ^{-fit['B']:.2f}, "
            f"which explains {fit['r_squared']:.0%} of the variance of ln ⟨R⟩."
        )
    elif fit:
        said.append(f"There is no power law: {fit['reason']}.")
    return said


def equals_its_controls(gain: Row) -> bool:
    controls = gain["all_candidates"], gain["random_n"]
    return all(each is not None and abs(each - gain["mean_rank"]) <= _SAME * gain["mean_rank"] for each in controls)


def on_filters(findings: Findings) -> list[str]:
    said = [f"The curves rest on {findings.filter_repeats[0]['users']:,} users."]
    literal = [row for row in findings.filter_summary if row["protocol"] == "literal"]
    if empty := [row["n"] for row in literal if not serves(row)]:
        said.append(
            f"Eq. 6 as written leaves most users without a list at {len(empty)} of its {len(literal)} points, "
            f"with n up to {max(empty):,}: pairs that score 0 twice take the places."
        )
    for group in grouped((row for row in findings.filter_gains if row["filter"] == "stability"), ["protocol"]):
        helped = [row for row in group if row["gain"] > 0.1]
        sentence = (
            f"Under the {group[0]['protocol']} protocol, top-n-stability at its best n lowers ⟨R⟩ by more than "
            f"a tenth for {len(helped)} of {len(group)} measures."
        )
        if same := [row for row in group if equals_its_controls(row)]:
            gains = sorted(row["gain"] for row in same)
            span = " to ".join(dict.fromkeys(f"{gain:z.0%}" for gain in (gains[0], gains[-1])))
            sentence += (
                f" For {keys_of(same)} it equals both controls within {_SAME:.0%}, so the gain ({span}) owes nothing "
                "to choosing stable pairs; the table leaves these out."
            )
        said.append(sentence)
    return said


def methods(findings: Findings) -> str:
    """A paragraph for a paper."""
    options, network = findings.options, findings.network
    etas, repeats, one_mode = options["eta"], options["repeats"], network["one_mode"]
    sides = [("objects", "nodes")] if one_mode else [("users", "users"), ("objects", "objects")]
    size = listed(f"{network[key]:,} {word}" for key, word in [*sides, ("links", "links")])
    share = f"η = {etas[0]:g}" if len(etas) == 1 else f"η ({len(etas)} values from {etas[0]:g} to {etas[-1]:g})"
    samples = f"two disjoint random samples, each with a share {share} of the {findings.dealt}"
    samples += f", in {repeats} repeats" if repeats > 1 else ""
    if options["split"] == "time":
        samples = f"the earliest and on the latest share {share} of the rows"
    controls = [f"{name.replace('_', ' ')} {value}" for name, value in findings.controls.items()]
    parts = [
        f"We assessed the stability of similarity in a network of {size} with simcore {options['version']} "
        f"(seed {options['seed']}), following {PAPER}. The measures were {listed(map(called, options['measures']))}"
        + (f", with {listed(controls)}." if controls else "."),
        f"Each was computed on {samples}. Scores were divided by their mean, and compared over all ordered pairs of "
        f"{_COMPARED[options['objects']]}: μ and σ are the mean and standard deviation of the absolute difference, "
        "and ρ is the Pearson correlation.",
        f"Recurrence is the share of an object's {LENGTH} nearest neighbors in one random half of the "
        f"{'links' if one_mode else 'users'} that are also among its {LENGTH} nearest in the other, pooled over "
        f"objects and averaged over up to {options['halvings']} splits"
        + (f", each on up to {MOST_ROWS:,} objects drawn by degree." if network["objects"] > MOST_ROWS else "."),
        "As a baseline for popularity, each split was repeated on a fresh copy of the network that was randomised by "
        "link swaps, which keep every degree.",
    ]
    verdict = findings.verdict
    if added := [row["measure"] for row in verdict.recurrence if row["measure"] not in options["measures"]]:
        parts.append(f"Recurrence was also measured for {listed(map(called, added))}.")
    if verdict.pick is not None:
        tie = f", and within one standard deviation for {listed(map(called, verdict.ties))}" if verdict.ties else ""
        parts.append(f"The gain over that baseline was largest for {called(verdict.pick)}{tie}.")
    if options["ranking"]:
        parts.append(
            "The mean rank ⟨R⟩ is the position, in one sample's ranking and as a share of all objects, of the "
            f"{options['length']} objects recommended to the same user from the other."
        )
    return " ".join(parts)
