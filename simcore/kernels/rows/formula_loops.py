"""Compiles each formula of the catalog into a loop over a row, which the kernels call by address.

A run thus compiles only the formulas that it uses, and a new measure needs no new kernel. The loop also applies the
controls: shrinkage, the minimum overlap and the minimum score.
"""

import ctypes
import math
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types

from simcore.catalog.measures import OWN, Measure, Pair
from simcore.catalog.specs import OwnFunction, hash_function
from simcore.kernels.jit.compiler import compile_to_address, device_function
from simcore.kernels.jit.pointers import Pointer, at, call, call_for_float, pointer_to
from simcore.kernels.jit.simd import log1p
from simcore.kernels.rows import arguments
from simcore.kernels.rows.arguments import RowWorkspace, ScoringTables
from simcore.log import log

_FLOATS = pointer_to(types.float64)


@device_function
def score_row(
    scoring: ScoringTables,
    work: RowWorkspace,
    index: int,
    rank: int,
    size: int,
    dense: bool,
    mirrored: bool,
    scores: Pointer,
) -> None:
    """Write the `scores` of measure number `index`, for the row of this rank.

    It scores the first `size` ranks if the row is `dense`, and otherwise the first `size` packed positions.
    """
    measure = at(scoring.measures, index * arguments.MEASURE_FIELDS)
    stride = scoring.stride
    counts, sums, factors = work.packed_counts, work.packed_sums, work.packed_factors
    if dense:
        counts, sums, factors = work.counts, work.sums, scoring.factors
    scorer = measure[arguments.SCORER]
    row_factor, column_factor = measure[arguments.ROW_FACTOR], measure[arguments.COLUMN_FACTOR]
    if mirrored:
        scorer, row_factor, column_factor = measure[arguments.MIRROR_SCORER], column_factor, row_factor
    loop_arguments = (
        np.int64(size),
        counts,
        factors,
        at(factors, column_factor * stride),
        at(sums, measure[arguments.TOTAL] * stride),
        at(sums, measure[arguments.SECOND] * stride),
        at(sums, measure[arguments.THIRD] * stride),
        scoring.factors[rank],
        scoring.factors[row_factor * stride + rank],
        at(scoring.constants, index * arguments.CONSTANT_FIELDS),
        scores,
    )
    call(scorer, loop_arguments)
    if scoring.class_count:  # --fdr
        classes_start = (scoring.column_factors_to - 1) * stride
        min_overlaps = at(scoring.min_overlaps, np.int64(scoring.factors[classes_start + rank]) * scoring.class_count)
        for i in range(size):
            scores[i] = scores[i] if counts[i] >= min_overlaps[np.int32(factors[classes_start + i])] else 0


@cache
def compile_formula_loop(measure: Measure, dtype: str, mirrored: bool) -> int:
    """Return the address of the loop for s(a,b) over a row's columns b or, if `mirrored`, for s(b,a).

    The loop reads `size` elements of each array: c, k_b, b's factor and the measure's three sums. `degree` and `factor`
    are a's, and `constants` is the measure's row of `ScoringTables.constants`. It writes `scores`.
    """
    formula = _as_device_function(choose_formula(measure, dtype))
    to_dtype = np.dtype(dtype).type
    is_user_function = measure is OWN
    checks_range = measure.wide_range
    smallest, largest = float(np.finfo(dtype).tiny), float(np.finfo(dtype).max)

    def score(  # type: ignore[no-untyped-def]
        size, counts, degrees, factors, total, second, third, degree, factor, constants, scores
    ):
        users, alpha, beta = constants[arguments.USER_COUNT], constants[arguments.ALPHA], constants[arguments.BETA]
        shrinkage = constants[arguments.SHRINKAGE]
        min_overlap = np.int32(constants[arguments.MIN_OVERLAP])
        min_score = to_dtype(constants[arguments.MIN_SCORE])
        function = np.int64(constants[arguments.OWN_FUNCTION])
        for i in range(size):
            c = np.float64(counts[i])
            ka, kb = (degrees[i], degree) if mirrored else (degree, degrees[i])
            fa, fb = (factors[i], factor) if mirrored else (factor, factors[i])
            if is_user_function:
                value = call_for_float(function, (c, ka, kb)) if c > 0 else 0.0
            else:
                value = formula(Pair(c, ka, kb, users, total[i], second[i], third[i], fa, fb, alpha, beta))
            if shrinkage > 0:
                value *= c / (c + shrinkage)
            if checks_range and value != 0 and not smallest <= abs(value) <= largest:
                value = math.inf  # the engine looks for this
            rounded = to_dtype(value)
            scores[i] = rounded if (counts[i] >= min_overlap) & (rounded >= min_score) else to_dtype(0)

    scores = pointer_to(numba.from_dtype(np.dtype(dtype)))
    argument_types = [
        types.int64,
        pointer_to(types.int32),
        *[_FLOATS] * 5,
        types.float64,
        types.float64,
        _FLOATS,
        scores,
    ]
    return compile_to_address(score, argument_types, variant=f"{measure.name} {dtype} {mirrored}")


def choose_formula(measure: Measure, dtype: str) -> Any:
    """Return the measure's formula, or its cheaper form where float32 cannot show the difference."""
    return measure.fast_formula if measure.fast_formula and dtype == "float32" else measure.formula


def compile_user_function(function: OwnFunction) -> tuple[int, Any]:
    """Return the address of a user's function as C code, and the object that keeps it alive.

    In that code NaN and infinity become 0, and an exception becomes infinity, which the engine looks for.
    """
    # Numba freezes the globals that a function reads, so it is compiled again when they change.
    return _compile_user_function(function, hash_function(function))


@cache
def _as_device_function(formula: Any) -> Any:
    """Return a copy of the formula that kernels can call, with the `log1p` that vectorises."""
    return device_function(
        FunctionType(formula.__code__, formula.__globals__ | {"log1p": log1p}, closure=formula.__closure__)
    )


@cache
def _compile_user_function(function: OwnFunction, function_hash: str) -> tuple[int, Any]:

    def guard(target: Any) -> Any:
        def guarded(c: float, ka: float, kb: float) -> float:
            try:
                value = float(target(c, ka, kb))
            except Exception:
                return math.inf
            return value if math.isfinite(value) else 0.0

        return guarded

    def in_python(c: float, ka: float, kb: float) -> float:
        with np.errstate(all="ignore"):
            return function(np.float64(c), np.float64(ka), np.float64(kb))

    try:
        jitted = numba.njit(error_model="numpy", boundscheck=True)(getattr(function, "py_func", function))
        compiled = numba.cfunc(types.float64(*[types.float64] * 3), error_model="numpy")(guard(jitted))
    except Exception:
        log.warning("Numba cannot compile your function, so it is called as Python, which is far slower.")
        callback = ctypes.CFUNCTYPE(*[ctypes.c_double] * 4)(guard(in_python))
        return ctypes.cast(callback, ctypes.c_void_p).value or 0, callback
    return compiled.address or 0, compiled
