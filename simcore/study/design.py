"""The options of a stability study."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from simcore.engines.agreement import RULES
from simcore.errors import InputError
from simcore.options.checks import check_number, check_whole, check_word
from simcore.options.records import option

_MOST_ETAS = 1000


@dataclass(frozen=True, kw_only=True)
class Comparing:
    """How two samples are compared."""

    objects: Literal["shared", "paper", "all"] = option(
        "shared", "Compare the objects linked in both samples, those with the paper's mean, or all."
    )
    ranking: bool = option(False, "Also measure how stable the recommendations are.")
    length: int = option(50, "The length of a list of recommendations.")
    sample_users: int | None = option(None, "Rank for this many users, drawn by the seed; by default, for all.")
    seed: int = option(0, "The seed of everything that is drawn.")

    def __post_init__(self) -> None:
        check_word("--objects", self.objects, RULES)
        check_whole("--length", self.length)
        check_whole("--seed", self.seed, 0)
        if self.sample_users is not None:
            check_whole("--sample-users", self.sample_users, 2)
            if not self.ranking:
                raise InputError("--sample-users applies to recommendations. Add --ranking, or leave it out.")


@dataclass(frozen=True, kw_only=True)
class Design:
    """Which samples a study draws."""

    eta: str | float | Iterable[float] = option("0.05,0.1,...,0.5", "Each sample's share of the links, up to 0.5.")
    repeats: int = option(20, "Splits at each eta.")
    split: Literal["random", "time"] = option("random", "time compares the earliest links with the latest.")
    null_models: Literal["largest", "all", "none"] = option(
        "largest", "At which etas to repeat the study on a reshuffled and on a random network."
    )
    filter_repeats: int = option(2, "With --ranking, how many splits also try the top-n filters; 0 for none.")

    def __post_init__(self) -> None:
        check_whole("--repeats", self.repeats)
        check_whole("--filter-repeats", self.filter_repeats, 0)
        check_word("--split", self.split, ("random", "time"))
        check_word("--null-models", self.null_models, ("largest", "all", "none"))
        object.__setattr__(self, "eta", _etas(self.eta))

    @property
    def etas(self) -> list[float]:
        return _etas(self.eta)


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
        raise InputError(f"--eta is {given!r}. Give from 1 to {_MOST_ETAS} values, such as 0.1,0.3,0.5.")
    return sorted(set(values))


def _eta(value: Any) -> float:
    try:
        check_number("--eta", float(value), 1e-300, 0.5)
    except (TypeError, ValueError):
        raise InputError(
            f"--eta holds {value!r}. Give numbers above 0 and up to 0.5, with a decimal point, such as 0.1,0.3,0.5."
        ) from None
    return float(value)
