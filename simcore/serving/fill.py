"""Completes a short list with the most popular objects."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.csr import Positions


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
