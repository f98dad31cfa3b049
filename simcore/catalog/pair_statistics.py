"""What a result can say about a listed pair beside its score.

Each statistic is stored as a matrix named `<measure>@<statistic>`. The trust package computes them, and `export` can
cut by them.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

FreshSample = Literal["users", "groups", "time", "links"]
FRESH_SAMPLES: dict[str, tuple[str, str, str]] = {
    "users": ("in a sample of as many new users", "half of the users", "the other half"),
    "groups": ("in a sample of as many new groups", "half of the groups", "the other half"),
    "time": ("in the next period of as many rows", "the earlier half of the rows", "the later half"),
    "links": ("in a sample of as many new links", "half of the links", "the other half"),
}
"""For each kind of fresh sample, the words for it, and for the two halves that stand in for data and fresh sample."""


class PairStatistic(NamedTuple):
    """One statistic of a listed pair."""

    name: str
    keeps: Literal["min", "max"] | None = None
    """Whether `export` keeps the pairs at or above a limit, or those at or below it; None if it has no such cut."""
    bounds: tuple[float, float] = (-1e38, 1e38)
    """The limits that make sense for that cut."""
    is_count: bool = False
    is_forecast: bool = False
    """Whether it is a claim about a fresh sample, and so is missing where the network cannot calibrate it."""

    def dtype(self, scores: str) -> np.dtype[Any]:
        """Return the type in which it is stored, beside scores of this type."""
        return np.dtype(np.int32 if self.is_count else scores)

    @property
    def option(self) -> str | None:
        """The cut's name among the options of `export`, such as min_confidence."""
        return self.keeps and f"{self.keeps}_{self.name}"


PAIR_STATISTICS = {
    statistic.name: statistic
    for statistic in (
        # The number of users who have both objects.
        PairStatistic("overlap", "min", (0, 2**31), is_count=True),
        # With --groups, the number of groups that have both. `chance` and the tests are then about this number.
        PairStatistic("group_overlap", is_count=True),
        # In a fresh sample: the probability of being listed again, the mean score, and the score's 5% and 95% points.
        PairStatistic("confidence", "min", (0, 1), is_forecast=True),
        PairStatistic("expected", "min", is_forecast=True),
        PairStatistic("low", "min", is_forecast=True),
        PairStatistic("high", is_forecast=True),
        # The overlap that popularity and activity alone would give, and log10 of the p-value of the real one.
        PairStatistic("chance"),
        PairStatistic("log10_p", "max", (-1e38, 0)),
        # With --fdr, log10 of the smallest false discovery rate at which the pair passes.
        PairStatistic("log10_q"),
    )
}
FORECASTS = [name for name, statistic in PAIR_STATISTICS.items() if statistic.is_forecast]


def get_fresh_sample(provenance: Mapping[str, Any]) -> str:
    """Return the kind of fresh sample that a result's forecasts are about. Older results had only random ones."""
    return str(provenance.get("fresh_sample", "links" if provenance.get("one_mode") else "users"))


def describe_forecasts(provenance: Mapping[str, Any]) -> str:
    """Return a sentence that says what a result's forecasts are about, or nothing if it has none."""
    if "trust" not in provenance:
        return ""
    return f"The forecasts say what would be seen {FRESH_SAMPLES[get_fresh_sample(provenance)][0]}."
