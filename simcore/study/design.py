"""The options of a stability study."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from simcore.errors import InputError, shortened
from simcore.options.records import Options, option

_MOST_ETAS = 1000
FEWEST_HALVINGS, _MOST_HALVINGS = 3, 6


@dataclass(frozen=True, kw_only=True)
class Comparing(Options):
    """How two samples are compared."""

    objects: Literal["shared", "paper", "all"] = option(
        "shared", "Compare the objects linked in both samples, those with the paper's mean, or all."
    )
    ranking: bool = option(False, "Also measure how stable the recommendations are.")
    length: int = option(50, "The length of a list of recommendations.", least=1)
    sample_users: int | None = option(
        None, "Rank for this many users, drawn by the seed; by default, for all.", least=2
    )
    seed: int = option(0, "The seed of everything that is drawn.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sample_users is not None and not self.ranking:
            raise InputError("--sample-users applies to recommendations. Add --ranking, or leave it out.")


@dataclass(frozen=True, kw_only=True)
class Dealing(Options):
    """How noise is measured."""

    deals: int | None = option(
        None, "Times to deal the users out at random; by default from 1 to 10, by size. 0 gives only mu, sigma and rho."
    )


@dataclass(frozen=True, kw_only=True)
class Design(Options):
    """Which samples a study draws."""

    eta: str | float | Iterable[float] = option("0.05,0.1,...,0.5", "Each sample's share of the input, up to 0.5.")
    repeats: int = option(20, "Splits at each eta.", least=1)
    split: Literal["random", "users", "time"] = option(
        "random", "Deal out the links at random, or whole users; or compare the earliest links with the latest."
    )
    null_models: Literal["largest", "all", "none"] = option(
        "largest", "At which etas to measure rho on a reshuffled and on a random network too."
    )
    filter_repeats: int = option(2, "With --ranking, how many splits also try the top-n filters; 0 for none.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "eta", _etas(self.eta))

    @property
    def etas(self) -> list[float]:
        return _etas(self.eta)

    @property
    def halvings(self) -> int:
        """How many splits measure recurrence, and how many reshuffles are drawn."""
        return min(max(self.repeats, FEWEST_HALVINGS), _MOST_HALVINGS)


def _etas(given: Any) -> list[float]:
    """Ascending. In text, `...` carries on the step between the two values before it."""
    values: list[float] = []
    parts = given.split(",") if isinstance(given, str) else list(given) if isinstance(given, Iterable) else [given]
    for part, following in zip(parts, [*parts[1:], None], strict=False):
        if str(part).strip() == "..." and len(values) > 1 and values[-1] > values[-2] and following:
            step, stop = values[-1] - values[-2], _eta(following)
            while values[-1] + step < stop - 1e-9 and len(values) <= _MOST_ETAS:
                values.append(round(values[-1] + step, 12))
        else:
            values.append(_eta(part))
    if not 0 < len(values) <= _MOST_ETAS:
        raise InputError(f"--eta is {shortened(given)}. Give from 1 to {_MOST_ETAS} values, such as 0.1,0.3,0.5.")
    return sorted(set(values))


def _eta(value: Any) -> float:
    with suppress(TypeError, ValueError):
        if 0 < float(value) <= 0.5:
            return float(value)
    raise InputError(
        f"--eta holds {shortened(value)}. Give numbers above 0 and up to 0.5, with a decimal point, "
        "such as 0.1,0.3,0.5."
    )
