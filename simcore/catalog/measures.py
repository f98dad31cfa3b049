"""The catalogue of similarity measures.

A measure is a formula over a `Pair`, with the sums over shared users and the factors of single objects that the formula
reads. The kernels compile these formulas as they stand. A new measure is an entry here, and its independent reference
in fallback/formulas.py.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import log1p, sqrt
from typing import NamedTuple

# A cosine or correlation below this size is rounding noise.
NOISE = 1e-12


class Pair(NamedTuple):
    """All that a formula may know of objects a and b, which share at least one user."""

    c: float
    """The number of shared users."""
    ka: float
    kb: float
    """The degrees of a and of b."""
    n: float
    """The number of users in the network."""
    total: float
    """The measure's first sum over the shared users; `second` and `third` are its others."""
    second: float
    third: float
    fa: float
    """a's and b's factors, as `Measure.powers` defines them."""
    fb: float
    alpha: float
    """The measure's first parameter; `beta` is its second."""
    beta: float


class Sum(NamedTuple):
    """Σ weight(k_u) · row_value(u,a) · column_value(u,b) over the shared users. A part left out is 1.

    Each value names something of a link: rating, rated (1 or 0), centred (on the object's mean), squared (the centred
    one), or adjusted (centred on the user's mean).
    """

    row_value: str = ""
    column_value: str = ""
    power: float = 0.0
    """The weight is k_u^-power."""
    of_log: bool = False
    """Whether the weight is (ln k_u)^-power instead."""


class Parameter(NamedTuple):
    """A number that a measure takes, as in hybrid:lambda=0.2."""

    name: str
    default: float
    minimum: float
    maximum: float
    is_integer: bool = False
    optional: bool = False
    """Whether it is left out of the measure's key at its default."""


@dataclass(frozen=True)
class Measure:
    """One similarity measure, with all that the engine and the manual need to know of it."""

    name: str
    title: str
    text: str
    """The formula as `simcore measures` prints it."""
    formula: Callable[[Pair], float]
    """Compiled by Numba as it stands, so plain arithmetic only."""
    aliases: tuple[str, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    sums: Callable[..., tuple[Sum, ...]] = lambda *parameters: ()
    """From the parameters, up to three sums, which the formula reads as `total`, `second` and `third`."""
    powers: Callable[..., tuple[float, float]] | None = None
    """From the parameters, (p, q) such that fa = size(a)^-p and fb = size(b)^-q."""
    size: str = "degree"
    """An object's size is its degree, or the norm of its links' values of this name."""
    fast_formula: Callable[[Pair], float] | None = None
    """A cheaper formula whose extra rounding is far below what float32 can show."""
    factorises: bool = False
    """Whether it is fa · fb · (c or its one sum), with no ratings, so that users can be scored in two steps."""
    symmetric: bool = True
    """Whether s(a,b) = s(b,a) at all values of the parameters."""
    signed: bool = False
    """Whether a pair with shared users can score 0 or less."""
    shift: float = 0.0
    """If set, scores are normalised as (s + shift) / (mean + shift), and not by the mean of |s|."""
    is_dense: bool = False
    """Whether it scores pairs that share no user."""
    is_ease: bool = False
    """Whether all pairs are solved for at once, in engine/ease.py. No kernel then runs its formula."""
    wide_range: bool = False
    """Whether its values may not fit a float32."""


def _cosine(p: Pair) -> float:
    value = p.total * (p.fa * p.fb)
    return min(max(value, -1.0), 1.0) if abs(value) >= NOISE else 0.0


def _pearson(p: Pair) -> float:
    squares = p.second * p.third
    value = p.total / sqrt(squares) if squares > 0 else 0.0
    return min(max(value, -1.0), 1.0) if abs(value) >= NOISE else 0.0


def _npmi(p: Pair) -> float:
    if p.c == p.n:
        return 1.0
    return log1p((p.n * p.c - p.ka * p.kb) / (p.ka * p.kb)) / log1p((p.n - p.c) / p.c)


def _log_likelihood_ratio(p: Pair) -> float:
    # Each cell adds o ln(o/e) - (o - e), which is never negative, so nothing cancels near independence.
    def cell(expected: float, excess: float) -> float:
        if expected == 0:
            return 0.0
        x = excess / expected
        if abs(x) < 1e-3:  # the Taylor series
            return expected * x * x * (1 / 2 - x * (1 / 6 - x * (1 / 12 - x * (1 / 20))))
        return expected * ((1 + x) * log1p(x) - x) if x > -1 else expected

    excess = p.n * p.c - p.ka * p.kb
    agreeing = cell(p.ka * p.kb, excess) + cell((p.n - p.ka) * (p.n - p.kb), excess)
    differing = cell(p.ka * (p.n - p.kb), -excess) + cell((p.n - p.ka) * p.kb, -excess)
    return (2.0 if excess >= 0 else -2.0) * (agreeing + differing) / p.n


def _scaled_total(p: Pair) -> float:
    return p.total * (p.fa * p.fb)


def _total(p: Pair) -> float:
    return p.total


def _resource_sums(*_: float) -> tuple[Sum, ...]:
    return (Sum(power=1.0),)


# fmt: off
# The measures of the paper, which `all` stands for.
FIFTEEN = (
    Measure("cos", "cosine", "Σ r(u,a) r(u,b) / (|r_a| |r_b|)", _cosine, ("cosine",),
            sums=lambda: (Sum("rating", "rating"),), powers=lambda: (1, 1), size="rating", signed=True),
    Measure("pc", "Pearson", "Σ z(u,a) z(u,b) / sqrt(Σ z(u,a)² Σ z(u,b)²)", _pearson, ("pearson",),
            sums=lambda: (Sum("centred", "centred"), Sum("squared", "rated"), Sum("rated", "squared")),
            signed=True, shift=1.0),
    Measure("cn", "common neighbours", "c", lambda p: p.c, ("common-neighbors", "common-neighbours"),
            factorises=True),
    Measure("sal", "Salton", "c / sqrt(k_a k_b)", lambda p: p.c / sqrt(p.ka * p.kb), ("salton", "ochiai"),
            powers=lambda: (0.5, 0.5), fast_formula=lambda p: p.c * (p.fa * p.fb), factorises=True),
    Measure("jac", "Jaccard", "c / (k_a + k_b - c)", lambda p: p.c / (p.ka + p.kb - p.c), ("jaccard",)),
    Measure("sor", "Sørensen", "2c / (k_a + k_b)", lambda p: 2 * p.c / (p.ka + p.kb), ("sorensen", "dice")),
    Measure("hpi", "hub promoted", "c / min(k_a, k_b)", lambda p: p.c / min(p.ka, p.kb), ("hub-promoted",)),
    Measure("hdi", "hub depressed", "c / max(k_a, k_b)", lambda p: p.c / max(p.ka, p.kb), ("hub-depressed",)),
    Measure("lhn", "Leicht-Holme-Newman", "c / (k_a k_b)", lambda p: p.c / (p.ka * p.kb),
            ("leicht-holme-newman",), powers=lambda: (1, 1), factorises=True),
    Measure("aa", "Adamic-Adar", "Σ 1 / ln k_u", _total, ("adamic-adar",),
            sums=lambda: (Sum(power=1.0, of_log=True),), factorises=True),
    Measure("ra", "resource allocation", "Σ 1 / k_u", _total, ("resource-allocation",),
            sums=_resource_sums, factorises=True),
    Measure("pa", "preferential attachment", "k_a k_b", lambda p: p.ka * p.kb, ("preferential-attachment",),
            is_dense=True),
    Measure("md", "mass diffusion", "ra / k_a", lambda p: p.total / p.ka, ("mass-diffusion", "probs"),
            sums=_resource_sums, powers=lambda: (1, 0), factorises=True, symmetric=False),
    Measure("hc", "heat conduction", "ra / k_b", lambda p: p.total / p.kb, ("heat-conduction", "heats"),
            sums=_resource_sums, powers=lambda: (0, 1), factorises=True, symmetric=False),
    Measure("ihc", "improved heat conduction", "ra / k_b²", lambda p: p.total / (p.kb * p.kb),
            ("improved-heat-conduction",), sums=_resource_sums, powers=lambda: (0, 2),
            factorises=True, symmetric=False),
)
_FURTHER = (
    Measure("hybrid", "diffusion and conduction hybrid", "ra / (k_a^lambda k_b^(1-lambda))", _scaled_total,
            parameters=(Parameter("lambda", 0.5, 0, 1),),
            sums=_resource_sums, powers=lambda share: (share, 1 - share), factorises=True, symmetric=False),
    Measure("p3alpha", "P3alpha", "Σ (k_a k_u)^-alpha", lambda p: p.total * p.fa,
            parameters=(Parameter("alpha", 1, 0, 5),),
            sums=lambda alpha: (Sum(power=alpha),), powers=lambda alpha: (alpha, 0),
            factorises=True, symmetric=False, wide_range=True),
    Measure("rp3beta", "RP3beta", "Σ (k_a k_u)^-alpha / k_b^beta", _scaled_total,
            parameters=(Parameter("alpha", 1, 0, 5), Parameter("beta", 0.5, 0, 5)),
            sums=lambda alpha, beta: (Sum(power=alpha),), powers=lambda alpha, beta: (alpha, beta),
            factorises=True, symmetric=False, wide_range=True),
    Measure("diffusion", "diffusion with three exponents", "Σ k_u^-alpha / (k_a^gamma k_b^beta)", _scaled_total,
            parameters=(Parameter("alpha", 1, 0, 5), Parameter("beta", 0, 0, 5), Parameter("gamma", 1, 0, 5)),
            sums=lambda alpha, beta, gamma: (Sum(power=alpha),), powers=lambda alpha, beta, gamma: (gamma, beta),
            factorises=True, symmetric=False, wide_range=True),
    Measure("asymmetric-cosine", "asymmetric cosine", "c / (k_a^alpha k_b^(1-alpha))",
            lambda p: p.c * (p.fa * p.fb), parameters=(Parameter("alpha", 0.5, 0, 1),),
            powers=lambda alpha: (alpha, 1 - alpha), factorises=True, symmetric=False),
    Measure("tversky", "Tversky", "c / (c + alpha (k_a - c) + beta (k_b - c))",
            lambda p: p.c / (p.c + p.alpha * (p.ka - p.c) + p.beta * (p.kb - p.c)),
            parameters=(Parameter("alpha", 1, 0, 1000), Parameter("beta", 1, 0, 1000)), symmetric=False),
    Measure("lift", "lift", "n c / (k_a k_b)", lambda p: p.n * p.c / (p.ka * p.kb)),
    Measure("npmi", "normalised pointwise mutual information", "ln(lift) / -ln(c / n)", _npmi, signed=True),
    Measure("llr", "log-likelihood ratio", "G² of the 2 x 2 table, negated where lift < 1",
            _log_likelihood_ratio, ("log-likelihood", "log-likelihood-ratio"), signed=True),
    Measure("dot", "dot product", "Σ r(u,a) r(u,b)", _total, ("dot-product",),
            sums=lambda: (Sum("rating", "rating"),), signed=True, wide_range=True),
    Measure("adjusted-cosine", "adjusted cosine", "cos of the ratings less each user's mean", _cosine,
            sums=lambda: (Sum("adjusted", "adjusted"),), powers=lambda: (1, 1), size="adjusted", signed=True),
    Measure("ease", "EASE", "-P(a,b) / P(b,b), where P = (G + lambda I)^-1 and G holds every c", _total,
            parameters=(Parameter("lambda", 500, 0.01, 1e9), Parameter("objects", 10_000, 1, 1e9, is_integer=True),
                        *(Parameter(name, 0, 0, 2, optional=True) for name in ("alpha", "beta", "gamma"))),
            symmetric=False, signed=True, is_dense=True, is_ease=True),
)
# fmt: on

CATALOGUE = {measure.name: measure for measure in FIFTEEN + _FURTHER}
# The kernels put the user's function in place of this formula.
OWN = Measure("own", "your own function", "f(c, k_a, k_b)", lambda p: p.c * p.ka * p.kb,
              symmetric=False, signed=True, wide_range=True)  # fmt: skip
