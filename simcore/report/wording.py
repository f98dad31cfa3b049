"""Measures and numbers as a reader would say them, and the paragraphs of a report.

Each `describe_` function writes sentences about one part of a study. Every claim in them comes from the findings.
"""

from collections.abc import Iterable, Sequence

from simcore.catalog.measures import CATALOGUE
from simcore.data.table import Row, group_rows
from simcore.study.findings import Findings, has_enough_users
from simcore.study.recurrence import EXPECTED, MAX_LISTED_OBJECTS

_COLUMNS = (
    *("rho", "rho_noise", "mu", "sigma", "cluster", "rho_reshuffled", "rho_random"),
    *("recurrence", "recurrence_reshuffled", "recurrence_noise", "mean_rank", "mean_rank_error", "overlap"),
)
_WITH_ERROR = ("rho", "mu", "sigma", "recurrence")


def list_counts(network: Row) -> list[str]:
    """Return the numbers of users, objects and links in words. In a one-mode network the users are the objects."""
    counted = ("objects", "links") if network["one_mode"] else ("users", "objects", "links")
    return [f"{network[name]:,} {name}" for name in counted]


def format_measure(key: str) -> str:
    """Return a measure's name and key, as in "Jaccard (jac)"."""
    plain = key.removesuffix(EXPECTED)
    measure = CATALOGUE.get(plain.partition(":")[0])
    if plain != key:
        return f"{plain}, ranked by expected score"
    return f"{measure.title} ({key})" if measure and measure.title != key else key


def join_words(words: Iterable[str]) -> str:
    """Join words as in "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def join_measures(rows: Iterable[Row]) -> str:
    """Join the measures of these rows."""
    return join_words(row["measure"] for row in rows)


def format_percent(share: float | None) -> str:
    """Return a share as a percentage, with a decimal where it is under 10%."""
    if share is None:
        return "-"
    return f"{share:z.1%}" if abs(share) < 0.0995 and share else f"{share:z.0%}"


def format_rounded(value: float | None, spread: float | None = None) -> str:
    """Return a value to three decimals, or fewer from 1 up, with ± its spread if there is one."""
    if value is None:
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    decimals = sum(abs(value) < bound for bound in (1, 10, 100))
    return f"{value:z.{decimals}f}" + ("" if spread is None else f" ±{spread:.{decimals}f}")


def format_degree_range(row: Row) -> str:
    """Return a band of degrees, such as 10-19."""
    lowest, highest = row["least_degree"], row["most_degree"]
    return f"{lowest:,}" if lowest == highest else f"{lowest:,}-{highest:,}"


def make_measure_table(rows: Sequence[Row]) -> tuple[list[dict[str, str]], list[str]]:
    """Return the table of ranked measures as text, and the notes that go under it."""
    columns = [name for name in _COLUMNS if name in rows[0] and (name != "mean_rank_error" or rows[0][name])]
    # A study's figures have standard errors. Those of `compare` have none, but for the spread of its noise.
    spreads = {name: f"{name}_error" for name in _WITH_ERROR} | {"rho_noise": "rho_noise_sd"}
    shown = [
        {"measure": row["measure"]}
        | {name: format_rounded(row[name], row.get(spreads.get(name, ""))) for name in columns}
        for row in rows
    ]
    notes = [
        f"{row['measure']} is normalised as (s + 1) / (mean + 1), "
        "so its mu and sigma are not comparable with the others'."
        for row in rows
        if not row["comparable"]
    ]
    for reason in dict.fromkeys(row["reason"] for row in rows if row["reason"]):
        notes.append(f"Missing for {join_measures(row for row in rows if row['reason'] == reason)}: {reason}.")
    if "users" in rows[0]:
        counts = [row[f"users_listed_{side}"] for row in rows for side in ("first", "second")]
        notes.append(
            f"mean_rank: {rows[0]['users']:,.0f} users with links in both samples; "
            f"{min(counts):,.0f} to {max(counts):,.0f} had a list."
        )
    return shown, notes


PAPER = "Liu, Hou, Pan, Guo and Zhou, “Stability of similarity measurements for bipartite networks”, arXiv:1512.01432"
STEADY, SHAKY = 0.7, 0.3
_SAME = 0.02
_ESTIMATED = (
    " Where the pairs were many, each repeat estimated these from a fresh weighted sample of the matrix's rows, and "
    "the standard errors cover that sampling."
)
_COMPARED = {
    "shared": "objects that were linked in both samples",
    "paper": "objects that were linked in both samples (each sample's mean being over all its linked objects)",
    "all": "objects",
}


def describe_scores(findings: Findings) -> list[str]:
    """Say which measures' scores are stable, and which are not."""
    rows = [row for row in findings.ranked if row["rho"] is not None]
    sentences = []
    if steady := [row for row in rows if row["rho"] >= STEADY]:
        sentences.append(
            f"Scores are much the same in both samples (ρ of {STEADY} or more) for {join_measures(steady)}."
        )
    if shaky := [row for row in rows if row["rho"] < SHAKY]:
        sentences.append(
            f"They depend mostly on which {findings.split_unit} were sampled (ρ below {SHAKY}) "
            f"for {join_measures(shaky)}."
        )
    for group in group_rows((row for row in findings.ranked if row["rho"] is None), ["reason"]):
        sentences.append(f"There is no ρ for {join_measures(group)}: {group[0]['reason']}.")
    return [*sentences, "A high ρ is no proof of worth: popularity is stable too."]


def describe_clusters(findings: Findings) -> str:
    """Say what the clusters mean, and which measures share one."""
    groups = group_rows((row for row in findings.ranked if row["cluster"]), ["cluster"])
    clusters = "; ".join(join_measures(group) for group in groups if len(group) > 1)
    return (
        "Measures share a cluster when their scores move by about as much between samples: their μ, σ and ρ are "
        "close. That says nothing about which neighbors they list. Jaccard and Sørensen always list the same ones, "
        "and can still fall into different clusters."
    ) + (f" Here these go together: {clusters}." if clusters else "")


def describe_recommendations(findings: Findings) -> list[str]:
    """Give the range of the mean rank, and how it follows ρ."""
    fit = findings.fit
    sentences = []
    if rows := sorted((row for row in findings.ranked if row.get("mean_rank")), key=lambda row: row["mean_rank"]):
        ends = [f"{row['mean_rank']:.3f} for {format_measure(row['measure'])}" for row in (rows[0], *rows[1:][-1:])]
        sentences.append(f"The mean rank of recommendations is {', and rises to '.join(ends)}. Chance gives 0.5.")
    if fit and fit["A"]:
        sentences.append(
            f"Across measures, ⟨R⟩ ≈ {fit['A']:.3g} ρ^{-fit['B']:.2f}, "
            f"which explains {fit['r_squared']:.0%} of the variance of ln ⟨R⟩."
        )
    elif fit:
        sentences.append(f"There is no power law: {fit['reason']}.")
    return sentences


def equals_its_controls(gain: Row) -> bool:
    """Tell whether a filter does no better than keeping all candidates, or n of them at random."""
    controls = gain["all_candidates"], gain["random_n"]
    return all(each is not None and abs(each - gain["mean_rank"]) <= _SAME * gain["mean_rank"] for each in controls)


def describe_filters(findings: Findings) -> list[str]:
    """Say what the top-n filters gain under each protocol."""
    sentences = [f"The curves rest on {findings.filter_repeats[0]['users']:,} users."]
    literal = [row for row in findings.filter_summary if row["protocol"] == "literal"]
    if empty := [row["n"] for row in literal if not has_enough_users(row)]:
        sentences.append(
            f"Eq. 6 as written leaves most users without a list at {len(empty)} of its {len(literal)} points, "
            f"with n up to {max(empty):,}: pairs that score 0 twice take the places."
        )
    for group in group_rows((row for row in findings.filter_gains if row["filter"] == "stability"), ["protocol"]):
        helped = [row for row in group if row["gain"] > 0.1]
        sentence = (
            f"Under the {group[0]['protocol']} protocol, top-n-stability at its best n lowers ⟨R⟩ by more than "
            f"a tenth for {len(helped)} of {len(group)} measures."
        )
        if same := [row for row in group if equals_its_controls(row)]:
            gains = sorted(row["gain"] for row in same)
            span = " to ".join(dict.fromkeys(f"{gain:z.0%}" for gain in (gains[0], gains[-1])))
            sentence += (
                f" For {join_measures(same)} it equals both controls within {_SAME:.0%}, so the "
                f"gain ({span}) owes nothing "
                "to choosing stable pairs; the table leaves these out."
            )
        sentences.append(sentence)
    return sentences


def describe_methods(findings: Findings) -> str:
    """Return a paragraph of methods, to paste into a paper."""
    options, network = findings.options, findings.network
    etas, repeats, one_mode = options["eta"], options["repeats"], network["one_mode"]
    sides = [("objects", "nodes")] if one_mode else [("users", "users"), ("objects", "objects")]
    size = join_words(f"{network[key]:,} {word}" for key, word in [*sides, ("links", "links")])
    share = f"η = {etas[0]:g}" if len(etas) == 1 else f"η ({len(etas)} values from {etas[0]:g} to {etas[-1]:g})"
    samples = f"two disjoint random samples, each with a share {share} of the {findings.split_unit}"
    last_repeats = findings.ranked[0]["repeats"]
    if last_repeats > 1:
        samples += f", in {last_repeats} repeats"
    if last_repeats != repeats:
        samples += f" at the largest η, and in {repeats} at any other"
    if options["split"] == "time":
        samples = f"the earliest and on the latest share {share} of the rows"
    controls = [f"{name.replace('_', ' ')} {value}" for name, value in findings.controls.items()]
    splits = f"up to {options['halvings']} splits"
    if network["objects"] > MAX_LISTED_OBJECTS:
        splits += f", each on up to {MAX_LISTED_OBJECTS:,} objects drawn by degree"
    parts = [
        f"We assessed the stability of similarity in a network of {size} with simcore {options['version']} "
        f"(seed {options['seed']}), following {PAPER}. The measures were "
        f"{join_words(map(format_measure, options['measures']))}"
        + (f", with {join_words(controls)}." if controls else "."),
        f"Each was computed on {samples}. Scores were divided by their mean, and compared over all ordered pairs of "
        f"{_COMPARED[options['objects']]}: μ and σ are the mean and standard deviation of the absolute difference, "
        "and ρ is the Pearson correlation." + ("" if options["exact"] else _ESTIMATED),
        f"Recurrence is the share of an object's {options['top_k']} nearest neighbors in one random half of the "
        f"{options['fresh_sample']} that are also among its {options['top_k']} nearest in the other, pooled over "
        f"objects and averaged over {splits}.",
        "As a baseline for popularity, each split was repeated on a fresh copy of the network that was randomised by "
        "link swaps, which keep every degree.",
    ]
    verdict = findings.verdict
    if added := [row["measure"] for row in verdict.recurrence if row["measure"] not in options["measures"]]:
        parts.append(f"Recurrence was also measured for {join_words(map(format_measure, added))}.")
    if verdict.pick is not None:
        sentence = f"The gain over that baseline was largest for {format_measure(verdict.pick)}"
        if verdict.ties:
            sentence += f", and within one standard deviation for {join_words(map(format_measure, verdict.ties))}"
        parts.append(sentence + ".")
    if options["ranking"]:
        parts.append(
            "The mean rank ⟨R⟩ is the position, in one sample's ranking and as a share of all objects, of the "
            f"{options['length']} objects recommended to the same user from the other."
        )
    return " ".join(parts)
