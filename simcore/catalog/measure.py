"""What a measure is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple


class Pair(NamedTuple):
    """All that a formula may know of objects a and b, which share at least one user."""

    c: float
    ka: float
    kb: float
    n: float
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
    """Σ weight(k_u) · own(u,a) · other(u,b) over the shared users. A part left out is 1.

    `own` and `other` name a value of each link: rating, rated (1 or 0), centred (on the object's mean),
    squared (the centred one), or adjusted (on the user's mean).
    """

    own: str = ""
    other: str = ""
    power: float = 0.0
    """The weight is k_u to minus this power ..."""
    of_log: bool = False
    """... or ln k_u to it."""


class Parameter(NamedTuple):
    name: str
    default: float
    least: float
    most: float
    whole: bool = False
    optional: bool = False
    """At its default it is left out of the measure's key."""


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    text: str
    formula: Callable[[Pair], float]
    """Compiled by Numba as it stands, so plain arithmetic only."""
    aliases: tuple[str, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    sums: Callable[..., tuple[Sum, ...]] = lambda *parameters: ()
    powers: Callable[..., tuple[float, float]] | None = None
    """From the parameters, (p, q) such that fa = size(a)^-p and fb = size(b)^-q."""
    size: str = "degree"
    """An object's size is its degree, or the norm of its links' values of this name."""
    shortcut: Callable[[Pair], float] | None = None
    """A cheaper formula whose extra rounding is far below what float32 can show."""
    factorises: bool = False
    """It is fa · fb · (c or its one sum), with no ratings, so a user's scores can spread through the network."""
    symmetric: bool = True
    signed: bool = False
    shift: float = 0.0
    """If set, scores are normalised as (s + shift) / (mean + shift), and not by the mean of |s|."""
    everywhere: bool = False
    """Not zero where c = 0."""
    solved: bool = False
    """All pairs are solved for at once, in engines/ease.py. No kernel runs its formula."""
    wide_range: bool = False
    """Its values may not fit a float32."""
