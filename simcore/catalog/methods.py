"""Writes a paragraph of methods from a result's provenance, for its user to paste into a paper."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from simcore.catalog.measures import CATALOGUE
from simcore.catalog.pair_statistics import FRESH_SAMPLES, get_fresh_sample

Provenance = Mapping[str, Any]

_SPLITS = {
    "users": "random halves and quarters of the users",
    "groups": "random halves and quarters of the groups, each group kept whole",
    "time": "consecutive halves and quarters of the rows, in the order of time",
    "links": "random halves and quarters of the links",
}
_STEPS = {
    "since": "Rows were read from {} on.",
    "until": "Rows were read up to {}.",
    "input_duplicates": "A repeated pair was rated by the {} of its rows.",
    "input_min_rating": "Links rated under {} were dropped.",
    "input_max_user_degree": "Users with more than {} links were dropped.",
    "input_removed_users": "Minimum degrees removed {:,} users.",
    "weighting": "Ratings were replaced by {} weights.",
    "shrinkage": "Each score was multiplied by c / (c + {:g}), where c is the number of shared users.",
    "min_overlap": "Pairs with fewer than {} shared users were left out.",
    "min_score": "Scores under {:g} were left out.",
    "excluded": "{:,} objects were not listed as neighbors.",
}


def describe_methods(provenance: Provenance, measures: Sequence[str]) -> str:
    """Return what was computed from what, and how, in the past tense. A result that records too little gets nothing."""
    if not provenance.keys() >= {"users", "objects", "links", "version"}:
        return ""
    sentences = [
        f"We computed similarities in {_describe_network(provenance)} with simcore {provenance['version']}, "
        f"by {'; '.join(map(_describe_measure, measures))}."
    ]
    facts = dict(provenance)
    for name, value in json.loads(provenance.get("read_options", "{}")).items():
        if name in ("since", "until"):
            facts[name] = f"{value} before the latest" if str(value)[-1] in "hdwHDW" else value
    sentences += [text.format(facts[name]) for name, text in _STEPS.items() if facts.get(name, 0) not in (0, "none")]
    if "fdr" in provenance or "trust" in provenance:
        sentences += _describe_tests(provenance)
    if top_k := provenance.get("top_k"):
        order = "the score to expect in a fresh sample" if "rank_by" in provenance else "score"
        sentences.append(f"Each object kept its {top_k:,} best neighbors by {order}.")
    if "trust" in provenance:
        sentences += _describe_forecasts(provenance)
    return " ".join(sentences)


def _describe_network(provenance: Provenance) -> str:
    users, objects, links = provenance["users"], provenance["objects"], provenance["links"]
    if provenance.get("one_mode"):
        return f"an undirected network of {objects:,} nodes and {links // 2:,} links"
    groups = f" in {provenance['groups']:,} groups" if "groups" in provenance else ""
    return f"a bipartite network of {users:,} users{groups}, {objects:,} objects and {links:,} links"


def _describe_measure(key: str) -> str:
    name, *parameters = key.split(":")
    if name not in CATALOGUE:
        return f"our own measure {name}"
    return f"the {CATALOGUE[name].title} measure" + (f" ({', '.join(parameters)})" if parameters else "")


def _describe_tests(provenance: Provenance) -> list[str]:
    counted = "groups that have both objects of a pair" if "groups" in provenance else "users that a pair shares"
    given = "both objects' and the users' degrees" if "trust_version" in provenance else "both objects' degrees"
    sentences = [
        f"The number of {counted} was tested against the bipartite configuration model (Saracco et al., 2015), by the "
        f"upper tail of a binomial distribution with the model's mean and variance given {given}."
    ]
    if "groups" in provenance:
        sentences.append("For this test, each group counted as one user with all of the group's objects.")
    if "fdr" in provenance:
        sentences.append(
            f"We controlled the false discovery rate at {provenance['fdr']:g} over all pairs of linked objects "
            f"(Benjamini and Hochberg, 1995), and kept only the {provenance['fdr_pairs']:,} pairs that passed."
        )
    return sentences


def _describe_forecasts(provenance: Provenance) -> list[str]:
    kind = get_fresh_sample(provenance)
    fresh, one_half, other_half = FRESH_SAMPLES[kind]
    records = json.loads(provenance["trust"])
    sentences = []
    if made := {key: record for key, record in records.items() if not record["missing"]}:
        sentences.append(
            f"A neighbor's confidence is the probability that it would also be listed {fresh}. A small neural network "
            f"learned it from {_SPLITS[kind]} (seed {provenance['seed']}), and was extrapolated to the whole."
        )
    checks = [
        f"{100 * check['forecast']:.1f}% against {100 * check['observed']:.1f}% for {key}"
        for key, record in made.items()
        if (check := record["check"])
    ]
    if checks:
        sentences.append(
            f"As a check, the method was run on {one_half} and validated on {other_half}; the shares of neighbors "
            f"forecast and seen to recur were {', '.join(checks)}."
        )
    for key, record in records.items():
        if record["missing"]:
            sentences.append(f"No forecast was made for {key}: {record['missing'].partition('. ')[0]}.")
    return sentences
