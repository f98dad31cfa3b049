"""Logarithms as a polynomial. A loop that calls the C library's cannot use vectors."""

import math

import numpy as np

from simcore.kernels.jit.compiler import inner


@inner
def log_of(x: float, less_one: float) -> float:
    """ln x, for a positive normal x. Near 1 it is as exact as `less_one`, which is x - 1."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    excess = np.int64(bits - (exponent << 52)).view(np.float64) - 1 if exponent else less_one
    t = excess / (excess + 2)
    s = t * t
    series = 2 / 9 + s * (2 / 11 + s * (2 / 13 + s * (2 / 15)))  # the rest is under 4e-14 of the whole
    return np.float64(np.int32(exponent)) * math.log(2) + t * (2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * series))))


@inner
def log1p(x: float) -> float:
    return log_of(1 + x, x)
