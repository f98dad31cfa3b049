"""The sizes past which an input is refused."""

import numpy as np
from numpy.typing import NDArray

from simcore.data.network import LARGEST_COUNT, LARGEST_RATING, SMALLEST_RATING
from simcore.errors import InputError

LONGEST_ID = 4096  # bytes
LONGEST_LINE = 2**24  # bytes
LONGEST_SIDE = 2**28  # of a matrix in a file, whose empty rows cost memory too
RANGE = f"A rating must be 0, or from {SMALLEST_RATING:g} to {LARGEST_RATING:g} in size"


def check_count(count: int, what: str) -> None:
    if count > LARGEST_COUNT:
        raise InputError(f"The input has more than {LARGEST_COUNT:,} {what}, the limit. Take a sample of it.")


def out_of_range(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """NaN, a missing rating, is in range."""
    sizes = np.abs(values)
    return (sizes > LARGEST_RATING) | ((sizes < SMALLEST_RATING) & (sizes > 0))


def quoted(text: str) -> str:
    """A value for a message, cut to a readable length."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
