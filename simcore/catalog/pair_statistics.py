"""What a result can say about a listed pair beside its score.

Each statistic is stored as a matrix named `<measure>@<statistic>`. The trust package computes them, and `export` can
cut by them.
"""

from typing import Any, Literal, NamedTuple

import numpy as np


class PairStatistic(NamedTuple):
    """One statistic of a listed pair."""

    name: str
    keeps: Literal["min", "max"] | None = None
    """Whether `export` keeps the pairs at or above a limit, or those at or below it; None if it has no such cut."""
    bounds: tuple[float, float] = (-1e38, 1e38)
    """The limits that make sense for that cut."""
    is_count: bool = False
    is_forecast: bool = False
    """Whether it is a claim about fresh users, and so is missing where the network is too small to calibrate it."""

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
        # With fresh users: the probability of being listed again, the mean score, and the score's 5% and 95% points.
        PairStatistic("confidence", "min", (0, 1), is_forecast=True),
        PairStatistic("expected", "min", is_forecast=True),
        PairStatistic("low", "min", is_forecast=True),
        PairStatistic("high", is_forecast=True),
        # The overlap that popularity and activity alone would give, and log10 of the p-value of the real one.
        PairStatistic("chance"),
        PairStatistic("log10_p", "max", (-1e38, 0)),
    )
}
