"""The paper's claims, tried on real networks."""

import simcore
from benchmarks.measuring import ROOT, publish, table
from benchmarks.networks import path_of
from simcore.report.plot_style import render, use_style
from simcore.study.findings import has_enough_users

STUDIES = {
    "Last.fm": {"rating": "none", "repeats": 5},
    "Delicious": {"repeats": 5},
    "MovieLens small": {"repeats": 2},
    "Epinions": {"repeats": 1, "sample_users": 200, "memory": "8GB"},
}
_STEADY = ("pa", "cn", "aa", "ra")
_FIGURES = (("μ", "mu", 1), ("σ", "sigma", 0), ("ρ", "rho", 2))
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
    return {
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


def _study(name, **options):
    return simcore.stability(path_of(name), objects="paper", exact=True, **options)


def _keep_plot(study, name):
    with use_style():
        (ROOT / "docs" / f"lastfm-{name.replace('_', '-')}.png").write_bytes(render(study.plot(name), "png"))


def _publish_claims(mark, claims):
    rows = [[claim, *(each[claim] for each in claims.values())] for claim in claims["Last.fm"]]
    publish(mark, table(["Claim", *claims], rows))


def similarity():
    studies = {name: _study(name, ranking=True, filter_repeats=0, **options) for name, options in STUDIES.items()}
    _publish_claims("claims", {name: _claims(vars(study.findings)) for name, study in studies.items()})
    ranked = [{row["measure"]: row for row in study} for study in studies.values()]
    figures = ("rho", "rho_reshuffled", "mean_rank")
    rows = [
        [
            f"`{key}`",
            *(" / ".join(f"{each[key][name]:z.3f}" for name in figures) if key in each else "" for each in ranked),
        ]
        for key in ranked[2]
    ]
    publish("paper-figures", table(["ρ / ρ reshuffled / ⟨R⟩", *studies], rows))
    for plot in ("null_models", "curves"):
        _keep_plot(studies["Last.fm"], plot)


def _filter_claims(findings):
    objects = findings.network["objects"]
    tenth = round(objects / 10)
    plain = {row["measure"]: row["unfiltered"] for row in findings.filter_gains}
    points = {(row["measure"], row["protocol"], row["filter"], row["n"]): row for row in findings.filter_summary}

    def at(key, protocol, name="stability", n=tenth):
        return points[key, protocol, name, n]["mean_rank"]

    claims = {}
    for key in ("hc", "sal"):
        filtered, literal = at(key, "paper"), points[key, "literal", "stability", tenth]
        controls = at(key, "paper", "candidates", None), at(key, "paper", "random")
        claims[f"The filter steadies `{key}`"] = _verdict(
            filtered < 0.9 * plain[key], f"{plain[key]:.3f} to {filtered:.3f}"
        )
        claims[f"`{key}`: all candidates; n at random"] = (
            "both the same"
            if all(abs(each - filtered) < 5e-4 for each in controls)
            else "{:.3f}; {:.3f}".format(*controls)
        )
        claims[f"`{key}`: nested; top-n-similarity"] = f"{at(key, 'nested'):.3f}; {at(key, 'plain', 'similarity'):.3f}"
        claims[f"`{key}`: Eq. 6 as written"] = (
            f"{literal['mean_rank']:.3f}"
            if has_enough_users(literal)
            else f"{literal['listed']:.0%} of users get a list"
        )
    for key in ("hc", "sal"):
        curve = [at(key, "paper", n=round(share * objects)) for share in (0.01, 0.03, 0.1, 0.3)]
        claims[f"The best n is 5 to 10% of the objects: `{key}` at 1, 3, 10 and 30%"] = _verdict(
            curve[2] < 0.98 * min(curve[:2] + curve[3:]), ", ".join(f"{each:.3f}" for each in curve)
        )
    best = next(row for row in findings.filter_gains if (row["measure"], row["protocol"]) == ("md", "paper"))
    claims["`md` gains nothing from the filter, at any n"] = _verdict(
        best["gain"] < 0.1,
        f"{plain['md']:.3f} to {best['mean_rank']:.3f}; nested {at('md', 'nested', n=best['best_n']):.3f}",
    )
    small, large = (row for row in findings.summary if row["measure"] == "lhn")
    steady = all(abs(large[name] / small[name] - 1) < 0.1 for name in ("mu", "sigma"))
    claims["`lhn` does not change from η = 0.05 to 0.5"] = _verdict(
        steady and abs(large["rho"] - small["rho"]) < 0.05,
        ", ".join(f"{sign} {small[name]:z.{digits}f} to {large[name]:z.{digits}f}" for sign, name, digits in _FIGURES),
    )
    return claims


def filters():
    options = {"eta": [0.05, 0.5], "repeats": 1, "null_models": "none", "ranking": True, "rating": "none"}
    studies = {name: _study(name, measures="hc,sal,md,lhn", sample_users=500, **options) for name in list(STUDIES)[:3]}
    _publish_claims("filter-claims", {name: _filter_claims(study.findings) for name, study in studies.items()})
    _keep_plot(studies["Last.fm"], "filters")
