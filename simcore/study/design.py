"""What a study does: which samples it draws, and how it compares two of them."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from simcore.catalog.specs import parse_spec
from simcore.data.groups import hash_groups
from simcore.data.network import Network
from simcore.engine.score_spec import ScoreSpec
from simcore.errors import InputError, short_repr
from simcore.options.records import Options, option
from simcore.sampling.precision import count_affordable
from simcore.study.recurrence import (
    EXPECTED,
    TOP_K,
    DegreeBands,
)

INPUT, RESHUFFLED, RANDOM = "input", "reshuffled", "random"
"""The networks of a study: the user's own, and two null models."""
NULL_MODELS = (RESHUFFLED, RANDOM)
MIN_RECURRENCE_SPLITS, MAX_RECURRENCE_SPLITS = 3, 6
PAPER_REPEATS = 20
TARGET_ERROR = 0.003
"""By default, repeats are added at the largest η until no measure's ρ has a larger standard error."""
_MAX_ETAS = 1000
# A default study takes at least this many repeats, and at the largest η enough for a dependable standard error.
_MIN_REPEATS, _MIN_LAST_REPEATS = 3, 8
# It takes more repeats while their links stay within this number. A split, however small, costs as much as the second.
_LINKS_IN_ALL, _LINKS_PER_SPLIT = 6e6, 20_000


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions(Options):
    """How two samples are compared."""

    objects: Literal["shared", "paper", "all"] = option(
        "shared", "Compare the objects linked in both samples, those with the paper's mean, or all."
    )
    ranking: bool = option(False, "Also measure how stable the recommendations are.")
    length: int = option(50, "The length of a list of recommendations.", minimum=1)
    sample_users: int | None = option(
        None, "Rank for this many users, drawn by the seed; by default, for all.", minimum=2
    )
    seed: int = option(0, "The seed of everything that is drawn.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sample_users is not None and not self.ranking:
            raise InputError("--sample-users applies to recommendations. Add --ranking, or leave it out.")


@dataclass(frozen=True, kw_only=True)
class StudyDesign(Options):
    """Which samples a study draws."""

    eta: str | float | Iterable[float] = option("0.05,0.1,...,0.5", "Each sample's share of the input, up to 0.5.")
    repeats: int | None = option(
        None, "Splits at each eta, each on all pairs; by default, as many as a small error needs.", minimum=1
    )
    exact: bool = option(False, "Compare all pairs, in the paper's 20 repeats. On a large input that takes long.")
    top_k: int = option(TOP_K, "The length of the lists whose neighbors are looked up again.", minimum=1, maximum=1000)
    split: Literal["random", "users", "time"] = option(
        "random", "Split the links at random, or the users; or compare the earliest links with the latest."
    )
    null_models: Literal["largest", "all", "none"] = option(
        "largest", "At which etas to measure rho on a reshuffled and on a random network too."
    )
    filter_repeats: int = option(2, "With --ranking, how many splits also try the top-n filters; 0 for none.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "eta", _parse_etas(self.eta))

    @property
    def etas(self) -> list[float]:
        """The values of η, ascending."""
        return _parse_etas(self.eta)

    def plan(self, network: Network) -> "StudyPlan":
        """Return how much work the study of this network gets."""
        if self.split == "time":  # there is only one such split
            return StudyPlan(1, 1, is_sampled=False)
        if self.exact or self.repeats:
            return StudyPlan(self.repeats or PAPER_REPEATS, self.repeats or PAPER_REPEATS, is_sampled=False)
        links = sum(2 * eta * network.link_count + _LINKS_PER_SPLIT for eta in self.etas)
        repeats = count_affordable(_LINKS_IN_ALL, links, _MIN_REPEATS, PAPER_REPEATS)
        return StudyPlan(repeats, max(repeats, _MIN_LAST_REPEATS), is_sampled=True)


class StudyPlan(NamedTuple):
    """How many splits a study takes."""

    repeats: int
    """At each η, and of each null model."""
    last_repeats: int
    """At the largest η, before any are added."""
    is_sampled: bool
    """Whether splits may score a sample of the rows, and repeats are added while the errors are large."""

    @property
    def recurrence_splits(self) -> int:
        """How many splits measure recurrence, and how many reshuffles are drawn."""
        return min(max(self.repeats, MIN_RECURRENCE_SPLITS), MAX_RECURRENCE_SPLITS)


@dataclass(frozen=True, eq=False)
class Study:
    """All that the tasks of a study need. It is sent to each worker of a cluster."""

    network: Network
    score_spec: ScoreSpec
    options: ComparisonOptions
    split: str = "random"
    top_k: int = TOP_K
    is_sampled: bool = False
    """As in `StudyPlan`."""

    @property
    def fingerprint(self) -> object:
        """All that a task's result depends on, besides its arguments and the engine."""
        network = self.network
        times = self.split == "time" and network.times_fingerprint
        sampling = network.one_mode, times, hash_groups(network), self.top_k, self.is_sampled
        return network.fingerprint, sampling, self.score_spec.fingerprint, self.options, self.split

    @cached_property
    def bands(self) -> DegreeBands:
        """The objects' bands of degree."""
        return DegreeBands(self.network, frugal=self.is_sampled)

    @property
    def candidate_spec(self) -> ScoreSpec:
        """The measures whose lists are tried: the named ones, and `llr`, which is built to discount popularity."""
        specs = {spec.key: spec for spec in (*self.score_spec.specs, parse_spec("llr"))}
        return replace(self.score_spec, specs=tuple(specs.values()))

    @property
    def candidate_keys(self) -> list[str]:
        """Their keys, and `llr` ranked by `expected`. On public networks no other measure did as well that way."""
        return [*self.candidate_spec.keys, "llr" + EXPECTED]


def _parse_etas(given: Any) -> list[float]:
    """Return the values, ascending. In text, `...` carries on the step between the two values before it."""
    if isinstance(given, str):
        given = given.split(",")
    parts = list(given) if isinstance(given, Iterable) else [given]
    etas: list[float] = []
    for part, following in zip_longest(parts, parts[1:]):
        if str(part).strip() == "..." and len(etas) > 1 and etas[-1] > etas[-2] and following:
            step, stop = etas[-1] - etas[-2], _parse_eta(following)
            while etas[-1] + step < stop - 1e-9 and len(etas) <= _MAX_ETAS:
                etas.append(round(etas[-1] + step, 12))
        else:
            etas.append(_parse_eta(part))
    if not 0 < len(etas) <= _MAX_ETAS:
        raise InputError(f"--eta is {short_repr(given)}. Give from 1 to {_MAX_ETAS} values, such as 0.1,0.3,0.5.")
    return sorted(set(etas))


def _parse_eta(value: Any) -> float:
    with suppress(TypeError, ValueError):
        if 0 < float(value) <= 0.5:
            return float(value)
    raise InputError(
        f"--eta holds {short_repr(value)}. Give numbers above 0 and up to 0.5, with a decimal point, "
        "such as 0.1,0.3,0.5."
    )
