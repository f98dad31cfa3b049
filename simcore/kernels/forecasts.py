"""The kernel for forecasts. simcore_fallback.forecasts is its reference, and says what the numbers mean.

Pairs go through in blocks of a fixed size, a feature to a row, so that every loop is one of whole vectors and a
pair's bits do not depend on where it falls. Logarithms and exponentials are polynomials, which vectorise.
"""

import numpy as np

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer, at, part
from simcore.kernels.jit.simd import LANES, filled, load, store
from simcore_fallback.forecasts import FEATURES, HIGHEST_OVER_MEAN, LARGEST_RATIO, UNITS, Forecaster, NeighborLists

BLOCK = 128
# A worker's rows: the units, the features in the reference's order, the outputs, and 1 / sqrt(c).
C, PER_C, KA, PER_KA, KB, PER_KB, RARITY, BEYOND_COUNTS, ACTIVITY_A, ACTIVITY_B = range(UNITS, UNITS + 10)
MARGIN, SURE_MARGIN, OVER_MEAN, ROW_SPREAD, ROW_C = range(UNITS + 10, UNITS + FEATURES)
CONFIDENCE, MEAN, LOW, HIGH, NOISE, ROWS = range(UNITS + FEATURES, UNITS + FEATURES + 6)
_LOGARITHMS = (C, KA, KB, ACTIVITY_A, ACTIVITY_B, BEYOND_COUNTS, SURE_MARGIN, OVER_MEAN, ROW_C)
_F = np.float32


@device_function
def _log(x: np.float32) -> np.float32:
    bits = _F(x).view(np.int32)
    exponent = np.int32(bits - 0x3F3504F3) >> 23  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    mantissa = np.int32(bits - (exponent << 23)).view(_F)
    t = (mantissa - _F(1)) / (mantissa + _F(1))
    series = _F(2) + t * t * (_F(2 / 3) + t * t * (_F(2 / 5) + t * t * _F(2 / 7)))
    return _F(np.int32(exponent)) * _F(0.6931472) + t * series


@device_function
def _exp(x: np.float32) -> np.float32:
    whole = np.floor(x * _F(1.442695) + _F(0.5))
    r = x - whole * _F(0.6931472)
    tail = _F(1 / 6) + r * (_F(1 / 24) + r * (_F(1 / 120) + r * _F(1 / 720)))
    return (_F(1) + r * (_F(1) + r * (_F(0.5) + r * tail))) * np.int32((np.int32(whole) + 127) << 23).view(_F)


@device_function
def _row_summary(lists: NeighborLists, start: int, stop: int) -> tuple[float, float, float]:
    """The least merit of a full row, and the means of the merits and of the overlaps."""
    least, merits, overlaps = lists.sort_keys[start], 0.0, 0
    for entry in range(start, stop):
        least = min(least, lists.sort_keys[entry])
        merits += lists.sort_keys[entry]
        overlaps += max(2 * lists.overlaps[entry], 1)
    length = stop - start
    return least * (length >= lists.k), merits / length, overlaps / (2 * length)


@device_function
def _fill(block: Pointer, row: int, size: int, value: float) -> None:
    for i in range(size):
        block[row * BLOCK + i] = value


@device_function
def _enter(
    lists: NeighborLists, row: int, summary: tuple[float, float, float], first: int, size: int, block: Pointer
) -> None:
    cut, mean, row_c = summary
    _fill(block, KA, size, np.float64(lists.degrees[lists.rows[row]]))
    _fill(block, ACTIVITY_A, size, lists.activities[lists.rows[row]])
    _fill(block, ROW_SPREAD, size, 1 - cut / mean)
    _fill(block, ROW_C, size, row_c)
    for i in range(size):
        column = lists.indices[first + i]
        block[KB * BLOCK + i], block[ACTIVITY_B * BLOCK + i] = lists.degrees[column], lists.activities[column]
    for i in range(size):
        block[C * BLOCK + i] = max(_F(lists.overlaps[first + i]), _F(0.5))
    for i in range(size):
        block[BEYOND_COUNTS * BLOCK + i] = min(max(_F(lists.scores[first + i]), _F(1e-25)), _F(1e25))
    for i in range(size):
        merit = lists.sort_keys[first + i]
        block[MARGIN * BLOCK + i], block[OVER_MEAN * BLOCK + i] = 1 - cut / merit, max(merit / mean, 1e-25)


@device_function
def _describe(forecaster: Forecaster, block: Pointer) -> None:
    for i in range(BLOCK):
        c, ka, kb = block[C * BLOCK + i], block[KA * BLOCK + i], block[KB * BLOCK + i]
        block[PER_C * BLOCK + i], block[NOISE * BLOCK + i] = _F(1) / c, _F(1) / np.sqrt(c)
        block[RARITY * BLOCK + i] = _F(1) / (ka * kb)
        block[PER_KA * BLOCK + i], block[PER_KB * BLOCK + i] = _F(1) / ka, _F(1) / kb
        block[BEYOND_COUNTS * BLOCK + i] *= np.sqrt(ka * kb) / c
        block[SURE_MARGIN * BLOCK + i] = _F(1) + block[MARGIN * BLOCK + i] * np.sqrt(c)
    for row in _LOGARITHMS:
        for i in range(BLOCK):
            block[row * BLOCK + i] = _log(block[row * BLOCK + i])
    for feature in range(FEATURES):
        values, least, most = (
            at(block, (UNITS + feature) * BLOCK),
            forecaster.feature_min[feature],
            forecaster.feature_max[feature],
        )
        for i in range(BLOCK):
            values[i] = min(max(values[i], least), most)


@device_function
def _weigh(weights: Pointer, count: int, inputs: Pointer, sums: Pointer) -> None:
    """Four vectors at a time, so that no addition waits for the last."""
    for i in range(0, BLOCK, 4 * LANES):
        s0 = s1 = s2 = s3 = filled(inputs, weights[count])
        for row in range(count):
            values, weight = at(inputs, row * BLOCK + i), weights[row]
            s0, s1 = s0 + load(values, 0) * weight, s1 + load(values, LANES) * weight
            s2, s3 = s2 + load(values, 2 * LANES) * weight, s3 + load(values, 3 * LANES) * weight
        store(sums, i, s0)
        store(sums, i + LANES, s1)
        store(sums, i + 2 * LANES, s2)
        store(sums, i + 3 * LANES, s3)


@device_function
def _evaluate(forecaster: Forecaster, block: Pointer) -> None:
    for unit in range(UNITS):
        _weigh(
            at(forecaster.hidden_weights, unit * (FEATURES + 1)),
            FEATURES,
            at(block, C * BLOCK),
            at(block, unit * BLOCK),
        )
    for i in range(UNITS * BLOCK):
        block[i] = max(block[i], _F(0))
    for output in range(4):
        weights = at(forecaster.output_weights, output * (UNITS + FEATURES + 1))
        _weigh(weights, UNITS + FEATURES, block, at(block, (CONFIDENCE + output) * BLOCK))
    for i in range(BLOCK):
        block[MEAN * BLOCK + i] *= block[NOISE * BLOCK + i]
    for i in range(CONFIDENCE * BLOCK, (HIGH + 1) * BLOCK):
        block[i] = _exp(min(max(block[i], _F(-30)), _F(15)))
    for i in range(BLOCK):
        odds, mean = block[CONFIDENCE * BLOCK + i], min(block[MEAN * BLOCK + i], _F(LARGEST_RATIO))
        noise = block[NOISE * BLOCK + i]
        block[CONFIDENCE * BLOCK + i], block[MEAN * BLOCK + i] = odds / (_F(1) + odds), mean
        block[LOW * BLOCK + i] = mean * (_F(1) - block[LOW * BLOCK + i] * noise)
        high = mean + block[HIGH * BLOCK + i] * noise * np.sqrt(mean)
        block[HIGH * BLOCK + i] = min(high, _F(HIGHEST_OVER_MEAN) * mean)


@device_function
def _write(forecaster: Forecaster, block: Pointer, size: int, scores: Pointer, figures: Pointer, stride: int) -> None:
    stretch, pad, lowest, highest = forecaster.scale[0], forecaster.scale[1], forecaster.scale[2], forecaster.scale[3]
    for i in range(size):
        figures[i] = block[CONFIDENCE * BLOCK + i]
    for output in range(1, 4):
        for i in range(size):
            unit = stretch * scores[i] + pad
            value = block[(CONFIDENCE + output) * BLOCK + i] * unit - (unit - scores[i])
            figures[output * stride + i] = min(max(value, lowest), max(highest, scores[i]))
    for i in range(size if lowest < 0 else 0):
        if 0 < figures[2 * stride + i] < figures[3 * stride + i] / 4:
            figures[2 * stride + i] = 0


def forecast_rows(
    worker: int,
    cuts: Pointer,
    lists: NeighborLists,
    forecaster: Forecaster,
    blocks: Pointer,
    figures: Pointer,
    stride: int,
) -> None:
    """`figures` has four rows of `stride` entries."""
    block, held = part(blocks, worker * ROWS * BLOCK, ROWS * BLOCK), 0
    for row in range(cuts[worker], cuts[worker + 1]):
        entry, stop = lists.indptr[row], lists.indptr[row + 1]
        if entry == stop:
            continue
        summary = _row_summary(lists, entry, stop)
        while entry < stop:
            size = min(stop - entry, BLOCK - held)
            _enter(lists, row, summary, entry, size, at(block, held))
            entry, held = entry + size, held + size
            if held == BLOCK or entry == lists.indptr[cuts[worker + 1]]:
                _describe(forecaster, block)
                _evaluate(forecaster, block)
                _write(forecaster, block, held, at(lists.scores, entry - held), at(figures, entry - held), stride)
                held = 0
