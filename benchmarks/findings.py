"""What simcore finds on real networks: the paper's claims, and how good its advice is."""

import json
import shutil
from itertools import product

import simcore
from benchmarks.measuring import ROOT, publish, table
from benchmarks.networks import SCRATCH, path_of
from simcore.catalog.specs import from_catalogue
from simcore.options.records import Controls, Resources
from simcore.ranking.accuracy import HoldoutEvaluator
from simcore.ranking.mean_rank import RankComparison
from simcore.ranking.model import Model, Neighborhood
from simcore.ranking.row_sources import MatrixRows
from simcore.ranking.sum_rankers import RowRanker
from simcore.sampling import holdouts
from simcore.sampling.splits import Splitter, Stream

STUDIES = {
    "Last.fm": {"rating": "none", "repeats": 5, "filter_repeats": 1},
    "Delicious": {"repeats": 5, "filter_repeats": 1},
    "MovieLens small": {"repeats": 2, "filter_repeats": 0},
    "Epinions": {"repeats": 1, "filter_repeats": 0, "sample_users": 200, "memory": "8GB"},
}
_STEADY = ("pa", "cn", "aa", "ra")
_UNSTEADY = ("sal", "hpi", "lhn", "hc", "ihc", "pc")


def _verdict(holds, evidence):
    return f"{'holds' if holds else '**fails**'}: {evidence}"


def _cluster(study, members):
    clusters = {row["measure"]: row["cluster"] for row in study["ranked"]}
    own = {clusters[key] for key in members if key in clusters}
    others = [key for key in clusters if clusters[key] in own and key not in members]
    if len(own) > 1:
        return _verdict(False, f"in {len(own)} clusters")
    return f"together, but with {', '.join(others)}" if others else "holds"


def _claims(study):
    at = {row["measure"]: row for row in study["ranked"]}
    small = next(
        row for row in study["summary"] if (row["measure"], row["eta"], row["network"]) == ("pa", 0.05, "input")
    )
    highest = max((row for key, row in at.items() if key not in _STEADY), key=lambda row: row["rho"])
    lowest = min((at[key] for key in _UNSTEADY if key in at), key=lambda row: row["mean_rank"])
    gap = max(abs(at["md"][name] / at["hc"][name] - 1) for name in ("mu", "sigma", "rho"))
    claims = {
        "`cn`, `aa`, `ra` form a cluster": _cluster(study, ("cn", "aa", "ra")),
        "`cos`, `sal`, `jac`, `sor`, `hpi`, `hdi` do": _cluster(study, ("cos", "sal", "jac", "sor", "hpi", "hdi")),
        "`md` and `hc` do": _cluster(study, ("md", "hc")),
        "`md` and `hc` have equal μ, σ, ρ": "holds" if gap < 1e-9 else _verdict(False, f"apart by {gap:.1g}"),
        "`pa` has ρ > 0.9 at η = 0.05": _verdict(small["rho"] > 0.9, f"{small['rho']:.2f}"),
        "ρ < 0.2 at η = 0.5, but for `pa`, `cn`, `aa`, `ra`": _verdict(
            highest["rho"] < 0.2, f"`{highest['measure']}` {highest['rho']:.2f}"
        ),
        "⟨R⟩ > 0.1 for `sal`, `hpi`, `lhn`, `hc`, `ihc`, `pc`": _verdict(
            lowest["mean_rank"] > 0.1, f"`{lowest['measure']}` {lowest['mean_rank']:.3f}"
        ),
        "⟨R⟩ falls as a power of ρ (R² > 0.7)": _verdict(
            study["fit"]["B"] > 0 and study["fit"]["r_squared"] > 0.7,
            f"B = {study['fit']['B']:.2f}, R² = {study['fit']['r_squared']:.2f}",
        ),
    }
    tenth = round(study["network"]["objects"] / 10)
    curves = {
        (row["measure"], row["protocol"], row["filter"]): row["mean_rank"]
        for row in study["filter_summary"]
        if row["n"] in (tenth, None)
    }
    for key in ("hc", "sal"):
        names = (
            f"Top-n-stability, n = M/10, steadies `{key}`",
            f"`{key}`: all candidates; n at random",
            f"`{key}`: the nested protocol; top-n-similarity",
        )
        if not curves:
            claims |= dict.fromkeys(names, "not run")
            continue
        plain = next(row["unfiltered"] for row in study["filter_gains"] if row["measure"] == key)
        filtered = curves[key, "paper", "stability"]
        claims[names[0]] = _verdict(filtered < 0.9 * plain, f"{plain:.3f} to {filtered:.3f}")
        claims[names[1]] = f"{curves[key, 'paper', 'candidates']:.3f}; {curves[key, 'paper', 'random']:.3f}"
        claims[names[2]] = f"{curves[key, 'nested', 'stability']:.3f}; {curves[key, 'plain', 'similarity']:.3f}"
    return claims


def _study(name, folder, **options):
    simcore.stability(path_of(name), SCRATCH / folder, objects="paper", ranking=True, force=True, **options)
    return json.loads((SCRATCH / folder / "study.json").read_text())


def paper():
    studies = {name: _study(name, f"paper {name}", **options) for name, options in STUDIES.items()}
    # The filters are slow on a dense network, so there they run for the two measures that the table shows.
    filtered = _study("MovieLens small", "paper filters", measures="hc,sal", eta=0.5, repeats=1, null_models="none")
    studies["MovieLens small"] |= {part: filtered[part] for part in ("filter_summary", "filter_gains")}
    claims = [_claims(study) for study in studies.values()]
    publish(
        "claims",
        table(["Claim", *studies], [[claim, *(each[claim] for each in claims)] for claim in claims[0]]),
    )
    ranked = [{row["measure"]: row for row in study["ranked"]} for study in studies.values()]
    figures = ("rho", "rho_reshuffled", "mean_rank")
    rows = [
        [
            f"`{key}`",
            *(" / ".join(f"{each[key][name]:.3f}" for name in figures) if key in each else "" for each in ranked),
        ]
        for key in ranked[2]
    ]
    publish("paper-figures", table(["ρ / ρ reshuffled / ⟨R⟩", *studies], rows))
    for figure in ("null_models", "curves", "filters"):
        shutil.copy(
            SCRATCH / "paper Last.fm" / f"{figure}.png",
            ROOT / "docs" / f"lastfm-{figure.replace('_', '-')}.png",
        )


def _advised(name, seed):
    found = simcore.advise(path_of(name), seed=seed)
    plain = {"measure": "sal", "shrinkage": 0, "power": 1, "filter": "none"}
    return next(row for row in found if row["pick"]), next(row for row in found if plain.items() <= row.items())


def advice():
    rows = []
    for name, seed in product(("Last.fm", "MovieLens small", "FilmTrust"), range(3)):
        pick, plain = _advised(name, seed)
        met = pick["mean_rank"] <= plain["mean_rank"] / 2 and pick["precision"] >= plain["precision"]
        settings = [word for word in pick["command"].split()[3:] if not word.startswith(("--length", "--seed"))]
        figures = [f"{pick[each]:.4f} against {plain[each]:.4f}" for each in ("mean_rank", "precision")]
        rows.append([name, seed, f"`{' '.join(settings)}`", *figures, "yes" if met else "**no**"])
    header = ["Network", "Seed", "Pick", "⟨R⟩, against `sal`", "Precision at 50", "Half the ⟨R⟩, no less precise"]
    publish("advice", table(header, rows))


def _mean_of_minima(network, measure, splitter, splits=4):
    total = 0
    for repeat in range(splits):
        halves = splitter.both(network, repeat, stream=Stream.FILTER)
        first, second = (simcore.similarity(half, measure, dtype="float64") for half in halves)
        total = total + first.minimum(second)
    return MatrixRows(total / splits)


def other_filters():
    """Remedies for an unstable measure, among them one that simcore does not ship: the mean of min(s¹, s²)."""
    rows, resources = [], Resources()
    for name in ("Last.fm", "FilmTrust"):
        network = simcore.read(path_of(name))
        splitter = Splitter(network, 0, resources)
        training, held_out = holdouts.at_random(network, splitter, 0.1, 0, Stream.TEST)
        evaluator, samples = (
            HoldoutEvaluator(holdouts.Holdout(training, held_out), 20, resources),
            splitter.both(training, 0),
        )
        comparison = RankComparison(samples, 50, resources)
        for measure in ("hc", "sal"):
            spec = from_catalogue(measure)
            models = [
                Model(spec),
                Model(spec, neighborhood=Neighborhood(filter="stability")),
                Model(spec, Controls(shrinkage=25)),
                Model(spec, neighborhood=Neighborhood(power=0.5)),
            ]
            found = [(comparison.of_model(model, 0), evaluator.of_model(model, 0).figures) for model in models]
            served = zip((*samples, training), (*comparison.histories, evaluator.histories), strict=True)
            *halves, whole = (
                RowRanker(_mean_of_minima(each, measure, splitter), users, resources) for each, users in served
            )
            found.insert(2, (comparison.figures(halves), evaluator.of_ranker(whole).figures))
            rows.append(
                [
                    name,
                    f"`{measure}`",
                    *(f"{ranks['mean_rank']:.3f} / {hits['precision']:.4f}" for ranks, hits in found),
                ]
            )
    publish(
        "other-filters",
        table(
            [
                "⟨R⟩ / precision at 20",
                "Measure",
                "Plain",
                "Top-n-stability",
                "Mean of min(s¹, s²)",
                "Shrinkage 25",
                "Power 0.5",
            ],
            rows,
        ),
    )
