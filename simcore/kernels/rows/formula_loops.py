"""Compiles each catalogue formula into a loop over a row, which the kernels call by address.

A run thus compiles only the formulas that it uses, and a new measure needs no new kernel.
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


@cache
def _as_inner(formula: Any) -> Any:
    return device_function(
        FunctionType(formula.__code__, formula.__globals__ | {"log1p": log1p}, closure=formula.__closure__)
    )


@cache
def compile_formula_loop(measure: Measure, dtype: str, mirrored: bool) -> int:
    """The address of the loop for s(a, b) over a row's columns b or, mirrored, for s(b, a)."""
    formula = _as_inner(compile_formula(measure, dtype))
    stored, own, guarded = np.dtype(dtype).type, measure is OWN, measure.wide_range
    smallest, largest = float(np.finfo(dtype).tiny), float(np.finfo(dtype).max)

    def score(  # type: ignore[no-untyped-def]
        size, counts, degrees, factors, total, second, third, degree, factor, constants, scores
    ):
        users, alpha, beta = constants[arguments.USER_COUNT], constants[arguments.ALPHA], constants[arguments.BETA]
        shrinkage, min_overlap = constants[arguments.SHRINKAGE], np.int32(constants[arguments.MIN_OVERLAP])
        min_score, function = stored(constants[arguments.MIN_SCORE]), np.int64(constants[arguments.OWN_FUNCTION])
        for i in range(size):
            c = np.float64(counts[i])
            if mirrored:
                ka, kb, fa, fb = degrees[i], degree, factors[i], factor
            else:
                ka, kb, fa, fb = degree, degrees[i], factor, factors[i]
            if own:
                value = call_for_float(function, (c, ka, kb)) if c > 0 else 0.0
            else:
                value = formula(Pair(c, ka, kb, users, total[i], second[i], third[i], fa, fb, alpha, beta))
            if shrinkage > 0:
                value *= c / (c + shrinkage)
            if guarded and value != 0 and not smallest <= abs(value) <= largest:
                value = math.inf  # the engine looks for this
            rounded = stored(value)
            scores[i] = rounded if (counts[i] >= min_overlap) & (rounded >= min_score) else stored(0)

    scores = pointer_to(numba.from_dtype(np.dtype(dtype)))
    kinds = [types.int64, pointer_to(types.int32), *[_FLOATS] * 5, types.float64, types.float64, _FLOATS, scores]
    return compile_to_address(score, kinds, variant=f"{measure.name} {dtype} {mirrored}")


def compile_formula(measure: Measure, dtype: str) -> Any:
    return measure.shortcut if measure.shortcut and dtype == "float32" else measure.formula


@device_function
def score_row(
    scoring: ScoringTables,
    work: RowWorkspace,
    index: int,
    rank: int,
    size: int,
    swept: bool,
    mirrored: bool,
    scores: Pointer,
) -> None:
    """Scores the listed columns of a row or, if it is swept, its first `size` ranks, for one measure."""
    measure, stride = at(scoring.measures, index * arguments.MEASURE_FIELDS), scoring.stride
    counts, sums, factors = work.listed_counts, work.listed_sums, work.listed_factors
    if swept:
        counts, sums, factors = work.counts, work.sums, scoring.factors
    scorer, own, other = measure[arguments.SCORER], measure[arguments.ROW_FACTOR], measure[arguments.COLUMN_FACTOR]
    if mirrored:
        scorer, own, other = measure[arguments.MIRROR_SCORER], other, own
    passed = (
        np.int64(size),
        counts,
        factors,
        at(factors, other * stride),
        at(sums, measure[arguments.TOTAL] * stride),
        at(sums, measure[arguments.SECOND] * stride),
        at(sums, measure[arguments.THIRD] * stride),
        scoring.factors[rank],
        scoring.factors[own * stride + rank],
        at(scoring.constants, index * arguments.CONSTANT_FIELDS),
        scores,
    )
    call(scorer, passed)
    if scoring.class_count:
        last = (scoring.column_factors_to - 1) * stride
        least = at(scoring.least_overlaps, np.int64(scoring.factors[last + rank]) * scoring.class_count)
        for i in range(size):
            scores[i] = scores[i] if counts[i] >= least[np.int32(factors[last + i])] else 0


def compile_user_function(function: OwnFunction) -> tuple[int, Any]:
    # Numba freezes the globals that a function reads, so it is compiled again when they change.
    return _own_function(function, hash_function(function))


@cache
def _own_function(function: OwnFunction, behaviour: str) -> tuple[int, Any]:
    """The address of a user's function, and what keeps it alive.

    There, NaN and infinity become 0, and an exception becomes infinity, which the engine looks for.
    """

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
