"""Every measure, as a textbook writes it.

A formula reads `PairSums`, which dense.py supplies for all pairs at once, and strips.py for one row. The formulas
share no code with simcore's catalogue, so that each checks the other.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .links import Links, Values


class PairSums(Protocol):
    """Some pairs (a, b). Everything here broadcasts to the shape of `c`."""

    c: Values
    ka: Values
    kb: Values
    n: float

    def over_users(self, weight: Callable[[Values], Values]) -> Values:
        """Return Σ weight(k_u) over the shared users."""

    def over_links(self, of_a: str, of_b: str) -> Values:
        """Return Σ x(u,a) y(u,b) over the shared users, for the link values of these names."""

    def norms(self, name: str) -> Values:
        """Return the product of a's and b's norms, each over all its links."""

    def ease(self, parameters: tuple[float, ...]) -> Values:
        """Return their part of the matrix of `solve_ease`."""


class MeasureSettings(NamedTuple):
    """A measure's name, or a function of c, k_a and k_b, with all else that shapes its scores."""

    measure: str | Callable[[float, float, float], float]
    parameters: tuple[float, ...] = ()
    shrinkage: float = 0.0
    min_overlap: int = 0
    min_score: float | None = None
    transposed: bool = False
    """Asks the strip engine for s(b, a) in row a."""
    min_overlap_of: Callable[[Values, Values], Values] | None = None
    """From k_a and k_b, the c that a pair needs."""

    @property
    def is_dense(self) -> bool:
        """Whether pairs that share no user have scores."""
        return self.measure in ("pa", "ease") and not (self.shrinkage or self.min_overlap or self.min_overlap_of)


def _clip_cosine(values: Values) -> Values:
    return np.where(np.isfinite(values) & (np.abs(values) >= 1e-12), np.clip(values, -1, 1), 0.0)


def _ra(p: PairSums) -> Values:
    return p.over_users(lambda ku: 1 / ku)


def _pearson(p: PairSums) -> Values:
    squares = p.over_links("squared", "rated") * p.over_links("rated", "squared")
    return _clip_cosine(p.over_links("centred", "centred") / np.sqrt(squares))


def _npmi(p: PairSums) -> Values:
    log_lift = np.log1p((p.n * p.c - p.ka * p.kb) / (p.ka * p.kb))
    return np.where(p.c == p.n, 1.0, log_lift / np.log1p((p.n - p.c) / p.c))


def _deviance(observed: Values, expected: Values) -> Values:
    """Return o ln(o/e) - (o - e). Where o is near e, by the series of ln(o/e) in (o - e) / (o + e)."""
    v = (observed - expected) / (observed + expected)
    series = (observed - expected) * v + 2 * observed * sum(v**power / power for power in (3, 5, 7, 9))
    direct = observed * np.log(observed / expected) - (observed - expected)
    return np.where(observed == 0, expected, np.where(np.abs(v) < 0.02, series, direct))


def _llr(p: PairSums) -> Values:
    cells = [
        (p.c, p.ka * p.kb),
        (p.ka - p.c, p.ka * (p.n - p.kb)),
        (p.kb - p.c, (p.n - p.ka) * p.kb),
        (p.n - p.ka - p.kb + p.c, (p.n - p.ka) * (p.n - p.kb)),
    ]
    g2 = 2 * sum(_deviance(p.n * observed, margins) for observed, margins in cells) / p.n
    return np.where(p.n * p.c < p.ka * p.kb, -g2, g2)


FORMULAS: dict[str, Callable[..., Values]] = {
    "cos": lambda p: _clip_cosine(p.over_links("rating", "rating") / p.norms("rating")),
    "pc": _pearson,
    "cn": lambda p: p.c,
    "sal": lambda p: p.c / np.sqrt(p.ka * p.kb),
    "jac": lambda p: p.c / (p.ka + p.kb - p.c),
    "sor": lambda p: 2 * p.c / (p.ka + p.kb),
    "hpi": lambda p: p.c / np.minimum(p.ka, p.kb),
    "hdi": lambda p: p.c / np.maximum(p.ka, p.kb),
    "lhn": lambda p: p.c / (p.ka * p.kb),
    # A user with one object is shared by no pair; the floor only keeps infinity out of the products.
    "aa": lambda p: p.over_users(lambda ku: 1 / np.log(np.maximum(ku, 2))),
    "ra": _ra,
    "pa": lambda p: p.ka * p.kb,
    "md": lambda p: _ra(p) / p.ka,
    "hc": lambda p: _ra(p) / p.kb,
    "ihc": lambda p: _ra(p) / p.kb**2,
    "hybrid": lambda p, share: _ra(p) / (p.ka**share * p.kb ** (1 - share)),
    "p3alpha": lambda p, alpha: p.over_users(lambda ku: ku**-alpha) / p.ka**alpha,
    "rp3beta": lambda p, alpha, beta: p.over_users(lambda ku: ku**-alpha) / p.ka**alpha / p.kb**beta,
    "diffusion": lambda p, alpha, beta, gamma: p.over_users(lambda ku: ku**-alpha) / p.ka**gamma / p.kb**beta,
    "asymmetric-cosine": lambda p, alpha: p.c / (p.ka**alpha * p.kb ** (1 - alpha)),
    "tversky": lambda p, alpha, beta: p.c / (p.c + alpha * (p.ka - p.c) + beta * (p.kb - p.c)),
    "lift": lambda p: p.n * p.c / (p.ka * p.kb),
    "npmi": _npmi,
    "llr": _llr,
    "dot": lambda p: p.over_links("rating", "rating"),
    "adjusted-cosine": lambda p: _clip_cosine(p.over_links("adjusted", "adjusted") / p.norms("adjusted")),
    "ease": lambda p, *parameters: p.ease(parameters),
}


def compute_scores(pairs: PairSums, setting: MeasureSettings, dtype: str = "float64") -> Values:
    """Return the scores of these pairs, with the controls applied.

    A zero denominator gives 0. A value that `dtype` cannot hold, or the failure of a user's function, gives infinity.
    """
    with np.errstate(all="ignore"):
        if isinstance(setting.measure, str):
            values = FORMULAS[setting.measure](pairs, *setting.parameters)
            values = np.where(np.isfinite(values), values, 0.0)
        else:
            values = _call_user_function(pairs, setting.measure)
        if setting.shrinkage:
            values = values * (pairs.c / (pairs.c + setting.shrinkage))
        if not setting.is_dense:
            values = np.where(pairs.c >= max(setting.min_overlap, 1), values, 0.0)
        if setting.min_overlap_of:
            values = np.where(pairs.c >= setting.min_overlap_of(pairs.ka, pairs.kb), values, 0.0)
        stored = np.where((values != 0) & (np.abs(values) < np.finfo(dtype).tiny), np.inf, values).astype(dtype)
    if setting.min_score is not None:
        stored[stored < stored.dtype.type(setting.min_score)] = 0
    return stored


def _call_user_function(pairs: PairSums, function: Callable[[float, float, float], float]) -> Values:
    c, ka, kb = np.broadcast_arrays(pairs.c, pairs.ka, pairs.kb)
    values = np.zeros(c.shape)
    for pair in zip(*np.nonzero(c), strict=True):
        try:
            value = float(function(c[pair], ka[pair], kb[pair]))
            values[pair] = value if np.isfinite(value) else 0.0
        except Exception:
            values[pair] = np.inf
    return values


Inverter = Callable[[Values], Values]


def solve_ease(links: Links, parameters: Sequence[float], invert: Inverter = np.linalg.inv) -> tuple[Values, Values]:
    """Return the objects that Steck's EASE covers, which are the most popular, and the dense scores among them."""
    penalty, max_objects, alpha, beta, gamma = parameters
    degrees = links.degrees
    objects = np.sort(np.argsort(-degrees, kind="stable")[: min(int(max_objects), np.count_nonzero(degrees))])
    positions = np.full(links.object_count, -1)
    positions[objects] = np.arange(len(objects))
    baskets = [basket for basket in np.split(links.objects, links.user_starts[1:-1]) if len(basket)]
    mean_weight = sum(len(basket) ** (1 - alpha) for basket in baskets) / max(1, degrees.sum())
    gram = np.diag(np.full(len(objects), float(penalty)))
    for basket in baskets:
        covered = positions[basket][positions[basket] >= 0]
        gram[np.ix_(covered, covered)] += len(basket) ** -alpha / mean_weight
    weights = invert(gram) if len(objects) else gram
    weights /= -weights.diagonal() * degrees[objects] ** float(beta)
    weights /= degrees[objects, None] ** float(gamma)
    np.fill_diagonal(weights, 0)
    return objects, weights
