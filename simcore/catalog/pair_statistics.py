"""What a result can say about a listed pair beside its score. Each figure is stored as `<measure>@<figure>`."""

from typing import Any, Literal, NamedTuple

import numpy as np


class PairStatistic(NamedTuple):
    name: str
    meaning: str
    keeps: Literal["min", "max"] | None = None
    """Whether `export` keeps the pairs at or above a limit, or those at or below it; None if it has no such cut."""
    bounds: tuple[float, float] = (-1e38, 1e38)
    """The limits that make sense for that cut."""
    is_count: bool = False
    is_forecast: bool = False
    """It is a claim about fresh users, and so is missing where the network is too small to calibrate it."""

    def dtype(self, scores: str) -> np.dtype[Any]:
        return np.dtype(np.int32 if self.is_count else scores)

    @property
    def option(self) -> str | None:
        """The cut's name among the options of `export`, such as min_confidence."""
        return self.keeps and f"{self.keeps}_{self.name}"


PAIR_STATISTICS = {
    figure.name: figure
    for figure in (
        PairStatistic("overlap", "the number of users who have both objects", "min", (0, 2**31), is_count=True),
        PairStatistic(
            "confidence", "the probability of being listed again with fresh users", "min", (0, 1), is_forecast=True
        ),
        PairStatistic("expected", "the mean score with fresh users", "min", is_forecast=True),
        PairStatistic("low", "the score that fresh users fall below 1 time in 20", "min", is_forecast=True),
        PairStatistic("high", "the score that fresh users exceed 1 time in 20", is_forecast=True),
        PairStatistic("chance", "the overlap that popularity and activity alone would give"),
        PairStatistic("log10_p", "log10 of the probability of this overlap or more by chance", "max", (-1e38, 0)),
    )
}
