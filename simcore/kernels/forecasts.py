"""The kernel that runs a forecaster's small neural network on listed pairs.

simcore_fallback.forecasts is its reference, and says what the features and the outputs mean. Pairs go through in blocks
of BLOCK, with a row for each feature, so that every loop is over whole vectors and a pair's bits do not depend on where
it falls. Logarithms and exponentials are polynomials, which vectorise.
"""

import numpy as np

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import Pointer, at, part
from simcore.kernels.jit.simd import LANES, filled, load, store
from simcore_fallback.forecasts import (
    ABSENT_UNTIL,
    FEATURES,
    HIGHEST_OVER_MEAN,
    LARGEST_RATIO,
    LOWEST_OVER_MEAN,
    MAX_EXTRA_FEATURES,
    OUTPUTS,
    PRESENT_FROM,
    UNITS,
    Forecaster,
    NeighborLists,
)

BLOCK = 128
# The rows of a block: the hidden units, the features in the reference's order, the outputs, and the noise.
C, PER_C, KA, PER_KA, KB, PER_KB, RARITY, BEYOND_COUNTS, ACTIVITY_A, ACTIVITY_B = range(UNITS, UNITS + 10)
MARGIN, SURE_MARGIN, OVER_MEAN, ROW_SPREAD, ROW_C = range(UNITS + 10, UNITS + FEATURES)
EXTRAS = UNITS + FEATURES
CONFIDENCE, MEAN, LOW, HIGH, PRESENCE, NOISE, BLOCK_ROWS = (EXTRAS + MAX_EXTRA_FEATURES + row for row in range(7))
_LOGARITHMS = (C, KA, KB, ACTIVITY_A, ACTIVITY_B, BEYOND_COUNTS, SURE_MARGIN, OVER_MEAN, ROW_C)
_f32 = np.float32


def forecast_rows(
    worker: int,
    cuts: Pointer,
    lists: NeighborLists,
    forecaster: Forecaster,
    blocks: Pointer,
    forecasts: Pointer,
    stride: int,
) -> None:
    """Write `confidence`, `expected`, `low` and `high` to the four rows of `forecasts`, each of `stride` entries.

    `cuts` divides the lists among the workers. `blocks` has BLOCK_ROWS rows of BLOCK floats for each worker.
    """
    block = part(blocks, worker * BLOCK_ROWS * BLOCK, BLOCK_ROWS * BLOCK)
    feature_count = FEATURES + lists.pair_extra_count + 2 * lists.object_extra_count
    block_size = 0
    for row in range(cuts[worker], cuts[worker + 1]):
        entry, stop = lists.indptr[row], lists.indptr[row + 1]
        if entry == stop:
            continue
        summary = _summarise_row(lists, entry, stop)
        while entry < stop:
            size = min(stop - entry, BLOCK - block_size)
            _load_pairs(lists, row, summary, entry, size, stride, at(block, block_size))
            entry, block_size = entry + size, block_size + size
            if block_size == BLOCK or entry == lists.indptr[cuts[worker + 1]]:
                _compute_features(forecaster, feature_count, block)
                _run_network(forecaster, feature_count, block)
                first = entry - block_size
                _write_forecasts(forecaster, block, block_size, at(lists.scores, first), at(forecasts, first), stride)
                block_size = 0


@device_function
def _summarise_row(lists: NeighborLists, start: int, stop: int) -> tuple[float, float, float]:
    """Return a list's smallest sort key, or 0 if it is shorter than k; its mean sort key; and its mean overlap."""
    min_key = lists.sort_keys[start]
    key_sum = 0.0
    doubled_overlaps = 0
    for entry in range(start, stop):
        min_key = min(min_key, lists.sort_keys[entry])
        key_sum += lists.sort_keys[entry]
        doubled_overlaps += max(2 * lists.overlaps[entry], 1)
    length = stop - start
    return min_key * (length >= lists.k), key_sum / length, doubled_overlaps / (2 * length)


@device_function
def _load_pairs(
    lists: NeighborLists,
    row: int,
    summary: tuple[float, float, float],
    first: int,
    size: int,
    stride: int,
    block: Pointer,
) -> None:
    """Copy what the features are made from to the block, for `size` entries of one list from `first` on."""
    cut, mean, mean_overlap = summary
    _fill(block, KA, size, np.float64(lists.degrees[lists.rows[row]]))
    _fill(block, ACTIVITY_A, size, lists.activities[lists.rows[row]])
    _fill(block, ROW_SPREAD, size, 1 - cut / mean)
    _fill(block, ROW_C, size, mean_overlap)
    for i in range(size):
        column = lists.indices[first + i]
        block[KB * BLOCK + i], block[ACTIVITY_B * BLOCK + i] = lists.degrees[column], lists.activities[column]
    for i in range(size):
        block[C * BLOCK + i] = max(_f32(lists.overlaps[first + i]), _f32(0.5))
        block[NOISE * BLOCK + i] = max(_f32(min(lists.overlaps[first + i], lists.group_overlaps[first + i])), _f32(0.5))
    for extra in range(lists.pair_extra_count):
        for i in range(size):
            block[(EXTRAS + extra) * BLOCK + i] = lists.pair_extras[extra * stride + first + i]
    for extra in range(lists.object_extra_count):
        of_a = EXTRAS + lists.pair_extra_count + 2 * extra
        values = at(lists.object_extras, extra)
        _fill(block, of_a, size, np.float64(values[lists.rows[row] * lists.object_extra_count]))
        for i in range(size):
            block[(of_a + 1) * BLOCK + i] = values[lists.indices[first + i] * lists.object_extra_count]
    for i in range(size):
        block[BEYOND_COUNTS * BLOCK + i] = min(max(_f32(lists.scores[first + i]), _f32(1e-25)), _f32(1e25))
    for i in range(size):
        sort_key = lists.sort_keys[first + i]
        block[MARGIN * BLOCK + i], block[OVER_MEAN * BLOCK + i] = 1 - cut / sort_key, max(sort_key / mean, 1e-25)


@device_function
def _compute_features(forecaster: Forecaster, feature_count: int, block: Pointer) -> None:
    """Turn the loaded rows into the features, clipped to the range that the fit has seen."""
    drift = forecaster.drift[0]
    for i in range(BLOCK):
        c, ka, kb = block[C * BLOCK + i], block[KA * BLOCK + i], block[KB * BLOCK + i]
        block[PER_C * BLOCK + i] = _f32(1) / c
        block[NOISE * BLOCK + i] = np.sqrt(_f32(1) / block[NOISE * BLOCK + i] + drift * drift)
        block[RARITY * BLOCK + i] = _f32(1) / (ka * kb)
        block[PER_KA * BLOCK + i], block[PER_KB * BLOCK + i] = _f32(1) / ka, _f32(1) / kb
        block[BEYOND_COUNTS * BLOCK + i] *= np.sqrt(ka * kb) / c
        block[SURE_MARGIN * BLOCK + i] = _f32(1) + block[MARGIN * BLOCK + i] * np.sqrt(c)
    for row in _LOGARITHMS:
        for i in range(BLOCK):
            block[row * BLOCK + i] = _log(block[row * BLOCK + i])
    for feature in range(feature_count):
        values = at(block, (UNITS + feature) * BLOCK)
        minimum = forecaster.feature_min[feature]
        maximum = forecaster.feature_max[feature]
        for i in range(BLOCK):
            values[i] = min(max(values[i], minimum), maximum)


@device_function
def _run_network(forecaster: Forecaster, feature_count: int, block: Pointer) -> None:
    """Fill the hidden units and the outputs, and apply the inverse link to those."""
    for unit in range(UNITS):
        _weighted_sum(
            at(forecaster.hidden_weights, unit * (feature_count + 1)),
            feature_count,
            at(block, C * BLOCK),
            at(block, unit * BLOCK),
        )
    for i in range(UNITS * BLOCK):
        block[i] = max(block[i], _f32(0))
    for output in range(OUTPUTS):
        weights = at(forecaster.output_weights, output * (UNITS + feature_count + 1))
        _weighted_sum(weights, UNITS + feature_count, block, at(block, (CONFIDENCE + output) * BLOCK))
    for i in range(BLOCK):
        block[MEAN * BLOCK + i] *= block[NOISE * BLOCK + i]
    for i in range(CONFIDENCE * BLOCK, (PRESENCE + 1) * BLOCK):
        block[i] = _exp(min(max(block[i], _f32(-30)), _f32(15)))
    for i in range(BLOCK):
        odds = block[CONFIDENCE * BLOCK + i]
        mean = min(block[MEAN * BLOCK + i], _f32(LARGEST_RATIO))
        noise = block[NOISE * BLOCK + i]
        block[CONFIDENCE * BLOCK + i], block[MEAN * BLOCK + i] = odds / (_f32(1) + odds), mean
        block[LOW * BLOCK + i] = mean * (_f32(1) - block[LOW * BLOCK + i] * noise)
        high = mean + block[HIGH * BLOCK + i] * noise * np.sqrt(mean)
        block[HIGH * BLOCK + i] = min(high, _f32(HIGHEST_OVER_MEAN) * mean)
        absence = (_f32(1) - block[CONFIDENCE * BLOCK + i]) / (_f32(1) + block[PRESENCE * BLOCK + i])
        # From here on, the row says how much of a positive `low` is kept.
        rise = (_f32(1 - ABSENT_UNTIL) - absence) * _f32(1 / (PRESENT_FROM - ABSENT_UNTIL))
        block[PRESENCE * BLOCK + i] = min(max(rise, _f32(0)), _f32(1))


@device_function
def _write_forecasts(
    forecaster: Forecaster, block: Pointer, size: int, scores: Pointer, forecasts: Pointer, stride: int
) -> None:
    """Turn the block's ratios into scores, and write its first `size` pairs to the four rows of `forecasts`."""
    stretch, pad, lowest, highest = forecaster.scale[0], forecaster.scale[1], forecaster.scale[2], forecaster.scale[3]
    for i in range(size):
        forecasts[i] = block[CONFIDENCE * BLOCK + i]
    for output in range(1, 4):
        for i in range(size):
            unit = stretch * scores[i] + pad
            value = block[(CONFIDENCE + output) * BLOCK + i] * unit - (unit - scores[i])
            forecasts[output * stride + i] = min(max(value, lowest), max(highest, scores[i]))
    expected, low = at(forecasts, stride), at(forecasts, 2 * stride)
    for i in range(size if lowest == 0 else 0):
        low[i] = max(low[i], _f32(LOWEST_OVER_MEAN) * expected[i])
    for i in range(size):
        low[i] = min(low[i], low[i] * block[PRESENCE * BLOCK + i])


@device_function
def _log(x: np.float32) -> np.float32:
    """Return ln x in float32, by the series of artanh."""
    bits = _f32(x).view(np.int32)
    exponent = np.int32(bits - 0x3F3504F3) >> 23  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    mantissa = np.int32(bits - (exponent << 23)).view(_f32)
    t = (mantissa - _f32(1)) / (mantissa + _f32(1))
    series = _f32(2) + t * t * (_f32(2 / 3) + t * t * (_f32(2 / 5) + t * t * _f32(2 / 7)))
    return _f32(np.int32(exponent)) * _f32(0.6931472) + t * series


@device_function
def _exp(x: np.float32) -> np.float32:
    """Return e^x in float32, as a power of two times a Taylor series."""
    exponent = np.floor(x * _f32(1.442695) + _f32(0.5))
    r = x - exponent * _f32(0.6931472)
    higher_terms = _f32(1 / 6) + r * (_f32(1 / 24) + r * (_f32(1 / 120) + r * _f32(1 / 720)))
    power_of_two = np.int32((np.int32(exponent) + 127) << 23).view(_f32)
    return (_f32(1) + r * (_f32(1) + r * (_f32(0.5) + r * higher_terms))) * power_of_two


@device_function
def _fill(block: Pointer, row: int, size: int, value: float) -> None:
    for i in range(size):
        block[row * BLOCK + i] = value


@device_function
def _weighted_sum(weights: Pointer, count: int, inputs: Pointer, sums: Pointer) -> None:
    """Write to `sums` the weighted sum of `count` rows of `inputs`, plus the bias `weights[count]`.

    It takes four vectors at a time, so that no addition waits for the one before.
    """
    for i in range(0, BLOCK, 4 * LANES):
        s0 = s1 = s2 = s3 = filled(inputs, weights[count])
        for row in range(count):
            values = at(inputs, row * BLOCK + i)
            weight = weights[row]
            s0, s1 = s0 + load(values, 0) * weight, s1 + load(values, LANES) * weight
            s2, s3 = s2 + load(values, 2 * LANES) * weight, s3 + load(values, 3 * LANES) * weight
        store(sums, i, s0)
        store(sums, i + LANES, s1)
        store(sums, i + 2 * LANES, s2)
        store(sums, i + 3 * LANES, s3)
