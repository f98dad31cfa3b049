"""How similarities go into a sum, and how the sum is shown."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.options.checks import check_number

LEAST_POWER, MOST_POWER = 0.1, 1


def check_power(power: float) -> None:
    check_number("--power", power, LEAST_POWER, MOST_POWER)


def raised(values: NDArray[Any], power: float) -> NDArray[Any]:
    """Each value's size to this power, with its sign."""
    if power == 1:
        return values
    sizes = np.abs(values, dtype=np.float64)
    sizes **= power
    return np.copysign(sizes, values, out=sizes)


def to_ten_digits(scores: Iterable[float]) -> list[float]:
    """The digits that the 36 bits of a score hold."""
    return [float(f"{score:.10g}") for score in scores]
