"""Completes a short list with the most popular objects."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Positions


def fill_degrees(degrees: NDArray[np.int64], candidates: NDArray[np.bool_] | None) -> NDArray[np.int64]:
    """Return the degrees by which a result's lists are filled: 0 for an object outside its chosen columns."""
    return degrees if candidates is None else degrees * candidates


def by_popularity(degrees: NDArray[Any]) -> Positions:
    """The objects that anyone has, most users first. Ties go to the earlier object."""
    return np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]


def most_popular(popular: Positions, count: int, barred: Collection[int], only: NDArray[np.bool_] | None) -> list[int]:
    """The first `count` of `popular` that are allowed and not barred. It looks no further than it must."""
    enough = reach = count + len(barred)
    while True:
        allowed = popular[:reach] if only is None else popular[:reach][only[popular[:reach]]]
        if len(allowed) >= enough or reach >= len(popular):
            return [position for position in allowed[:enough].tolist() if position not in barred][:count]
        reach *= 8
