"""Several numbers as one value, for the kernels.

These are LLVM's generic vectors, which it lowers to AVX, SSE, NEON or scalar code. Floats are added across
eight lanes on every machine, so a sum is taken in one order everywhere.

Logarithms as a polynomial. A loop that calls the C library's cannot use vectors.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, registry
from numba.extending import lower_builtin, models, register_model, type_callable

from simcore.kernels.jit.compiler import device_function
from simcore.kernels.jit.pointers import access_address, intrinsic

LANES = 8
Lanes = Any
_FEATURES = registry.cpu_target.target_context.codegen().magic_tuple()[2]
REGISTER = 8 if "+avx512f" in _FEATURES else 4
"""The doubles in a vector register."""
WIDE = 2 * REGISTER
"""Lanes for work on integers, whose outcome no width changes."""
CAN_COMPRESS = "+avx512vbmi2" in _FEATURES


class VectorType(types.Type):
    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(cgutils.int32_t, len(order)), order))


def _converted(context: Any, builder: Any, vector: Any, kind: VectorType, wider: VectorType) -> Any:
    if kind == wider:
        return vector
    change = (
        "fpext" if isinstance(kind.dtype, types.Float) else "sitofp" if isinstance(wider.dtype, types.Float) else "sext"
    )
    return getattr(builder, change)(vector, context.get_value_type(wider))


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: VectorType) -> Any:
    """`value` as lanes: a plain number goes to all of them."""
    if isinstance(kind, VectorType):
        return _converted(context, builder, value, kind, lanes)
    empty = ir.Constant(context.get_value_type(lanes), None)
    number = context.cast(builder, value, kind, lanes.dtype)
    return _shuffled(builder, builder.insert_element(empty, number, cgutils.int32_t(0)), [0] * lanes.count)


def _place(context: Any, builder: Any, pointer: Any, offset: Any, lanes: VectorType) -> Any:
    return builder.bitcast(
        access_address(context, builder, lanes, pointer, offset, lanes.count),
        context.get_value_type(lanes).as_pointer(),
    )


def make_loader(count: int, dtype: Any = None) -> Any:
    """Makes a `load` of this many lanes, which may widen them to `dtype`."""

    @intrinsic
    def load(typing: Any, pointer: Any, offset: Any) -> Any:
        stored = VectorType(pointer.dtype, count)
        lanes = VectorType(numba.from_dtype(dtype), count) if dtype else stored

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = builder.load(_place(context, builder, arguments[0], arguments[1], stored), align=1)
            return _converted(context, builder, vector, stored, lanes)

        return lanes(pointer, types.int64), build

    return load


load, load_wide = make_loader(LANES), make_loader(WIDE)


def zeros(count: int, dtype: Any) -> Any:
    lanes = VectorType(numba.from_dtype(dtype), count)

    @intrinsic
    def zeros(typing: Any) -> Any:
        return lanes(), lambda context, *_: ir.Constant(context.get_value_type(lanes), None)

    return zeros


@intrinsic
def store(typing: Any, pointer: Any, offset: Any, value: Any) -> Any:
    lanes = VectorType(pointer.dtype, getattr(value, "count", LANES))

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _spread(context, builder, arguments[2], value, lanes)
        builder.store(vector, _place(context, builder, arguments[0], arguments[1], lanes), align=4)

    return types.void(pointer, types.int64, value), build


@intrinsic
def vector_of_four(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    lanes = VectorType(types.float64, 4)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(context.get_value_type(lanes), None)
        for lane, value in enumerate(arguments):
            vector = builder.insert_element(vector, value, cgutils.int32_t(lane))
        return vector

    return lanes(*[types.float64] * 4), build


def _filler(count: int) -> Any:
    @intrinsic
    def filled(typing: Any, pointer: Any, value: Any) -> Any:
        """`value` in every lane, as the type that `pointer` points to."""
        lanes = VectorType(pointer.dtype, count)
        return lanes(pointer, value), lambda context, builder, _, given: _spread(
            context, builder, given[1], value, lanes
        )

    return filled


filled, filled_wide = _filler(LANES), _filler(WIDE)


@intrinsic
def first_set_bits(typing: Any, word: Any) -> Any:
    """The positions of a word's first 16 set bits. Only where CAN_COMPRESS."""
    every, first = ir.VectorType(cgutils.int8_t, 64), VectorType(types.int8, 16)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask, positions = builder.bitcast(arguments[0], ir.VectorType(ir.IntType(1), 64)), every(list(range(64)))
        kind = ir.FunctionType(every, [every, every, mask.type])
        compress = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512.mask.compress.v64i8")
        found = _shuffled(builder, builder.call(compress, [positions, positions, mask]), list(range(16)))
        return _converted(context, builder, found, first, signature.return_type)

    return VectorType(types.int32, 16)(types.int64), build


@intrinsic
def compress(typing: Any, lanes: Any, bits: Any) -> Any:
    """The integer lanes whose bits are set, moved to the front. Only where CAN_COMPRESS."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, count = arguments[0], lanes.count
        mask = builder.bitcast(builder.trunc(arguments[1], ir.IntType(count)), ir.VectorType(ir.IntType(1), count))
        kind = ir.FunctionType(vector.type, [vector.type, vector.type, mask.type])
        name = f"llvm.x86.avx512.mask.compress.v{count}i{lanes.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector, vector, mask])

    return lanes(lanes, types.int64), build


@intrinsic
def convert(typing: Any, lanes: Any, pointer: Any) -> Any:
    """As the type that `pointer` points to, which is no narrower."""
    wide = VectorType(pointer.dtype, lanes.count)
    return wide(lanes, pointer), lambda context, builder, _, given: _converted(context, builder, given[0], lanes, wide)


@intrinsic
def as_doubles(typing: Any, lanes: Any) -> Any:
    doubles = VectorType(types.float64, lanes.count)
    return doubles(lanes), lambda context, builder, _, given: builder.bitcast(given[0], context.get_value_type(doubles))


@intrinsic
def add_exact_product(typing: Any, sums: Any, lanes: Any, factor: Any) -> Any:
    """For products that need no rounding, which may therefore be fused with the addition."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[1], _spread(context, builder, arguments[2], factor, sums), flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return sums(sums, lanes, factor), build


@intrinsic
def magnitude(typing: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [arguments[0].type])
        name = f"llvm.fabs.v{LANES}f{lanes.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return lanes(lanes), build


@intrinsic
def bits_above(typing: Any, lanes: Any, bound: Any) -> Any:
    """An integer whose bit i says whether lane i is above `bound`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.icmp_signed(">", arguments[0], _spread(context, builder, arguments[1], bound, lanes))
        return builder.zext(builder.bitcast(above, ir.IntType(lanes.count)), ir.IntType(64))

    return types.int64(lanes, bound), build


Operation = Callable[[Any, Any, Any], Any]


def _arithmetic(name: str) -> Operation:
    return lambda builder, a, b: getattr(builder, name if isinstance(a.type.element, ir.IntType) else "f" + name)(a, b)


def _choosing(compare: str, relation: str) -> Operation:
    return lambda builder, a, b: builder.select(getattr(builder, compare)(relation, a, b), a, b)


def _operator(symbol: Any, operation: Operation) -> None:
    @type_callable(symbol)
    def typing(context: Any) -> Any:
        return lambda a, b: a if isinstance(a, VectorType) and isinstance(b, VectorType | types.Number) else None

    @lower_builtin(symbol, VectorType, types.Any)
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        other = _spread(context, builder, arguments[1], signature.args[1], signature.args[0])
        return operation(builder, arguments[0], other)


def _pairwise(operation: Operation) -> Any:
    @intrinsic
    def pairwise(typing: Any, a: Any, b: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return operation(builder, arguments[0], _spread(context, builder, arguments[1], b, a))

        return a(a, b), build

    return pairwise


def _across(operation: Operation) -> Any:
    @intrinsic
    def across(typing: Any, lanes: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = arguments[0]
            for step in (lanes.count >> shift for shift in range(1, lanes.count.bit_length())):
                vector = operation(builder, vector, _shuffled(builder, vector, [i ^ step for i in range(lanes.count)]))
            return builder.extract_element(vector, cgutils.int32_t(0))

        return lanes.dtype(lanes), build

    return across


_operator(operator.add, _arithmetic("add"))
_operator(operator.sub, _arithmetic("sub"))
_operator(operator.mul, _arithmetic("mul"))
_operator(operator.and_, ir.IRBuilder.and_)
_operator(operator.or_, ir.IRBuilder.or_)
_operator(operator.xor, ir.IRBuilder.xor)
_operator(operator.lshift, ir.IRBuilder.shl)
_operator(operator.rshift, ir.IRBuilder.lshr)

# For integer lanes. `below` gives 1 or 0 in each.
below = _pairwise(lambda builder, a, b: builder.zext(builder.icmp_signed("<", a, b), a.type))
larger = _pairwise(_choosing("icmp_signed", ">"))
larger_unsigned = _pairwise(_choosing("icmp_unsigned", ">"))
smaller_unsigned = _pairwise(_choosing("icmp_unsigned", "<"))
largest = _across(_choosing("icmp_signed", ">"))
largest_unsigned = _across(_choosing("icmp_unsigned", ">"))
smallest_unsigned = _across(_choosing("icmp_unsigned", "<"))
total = _across(_arithmetic("add"))


@device_function
def log_of(x: float, less_one: float) -> float:
    """ln x, for a positive normal x. Near 1 it is as exact as `less_one`, which is x - 1."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    excess = np.int64(bits - (exponent << 52)).view(np.float64) - 1 if exponent else less_one
    t = excess / (excess + 2)
    s = t * t
    series = 2 / 9 + s * (2 / 11 + s * (2 / 13 + s * (2 / 15)))  # the rest is under 4e-14 of the whole
    return np.float64(np.int32(exponent)) * math.log(2) + t * (2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * series))))


@device_function
def log1p(x: float) -> float:
    return log_of(1 + x, x)
