"""SIMD vectors for the kernels: several numbers as one value, with the usual operators.

These are LLVM's generic vectors, which it lowers to AVX, SSE, NEON or scalar code. Floats are added in eight lanes on
every machine, so a sum is taken in one order everywhere. The logarithms at the end are polynomials, because a loop that
calls the C library cannot be vectorised.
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
"""The elements of a vector, unless a function says otherwise."""
Vector = Any
_FEATURES = registry.cpu_target.target_context.codegen().magic_tuple()[2]
REGISTER_DOUBLES = 8 if "+avx512f" in _FEATURES else 4
"""The doubles in a vector register."""
WIDE = 2 * REGISTER_DOUBLES
"""The elements of a vector for work on integers, whose outcome does not depend on the width."""
CAN_COMPRESS = "+avx512vbmi2" in _FEATURES


class VectorType(types.Type):
    """Numba's type for a vector of `count` numbers."""

    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, source_type: VectorType) -> None:
        super().__init__(
            manager, source_type, ir.VectorType(manager.lookup(source_type.dtype).get_value_type(), source_type.count)
        )


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(cgutils.int32_t, len(order)), order))


def _widen(context: Any, builder: Any, vector: Any, source_type: VectorType, wider: VectorType) -> Any:
    if source_type == wider:
        return vector
    target = context.get_value_type(wider)
    if isinstance(source_type.dtype, types.Float):
        return builder.fpext(vector, target)
    if isinstance(wider.dtype, types.Float):
        return builder.sitofp(vector, target)
    return builder.sext(vector, target)


def _broadcast(context: Any, builder: Any, value: Any, source_type: Any, vector_type: VectorType) -> Any:
    """Build `value` as a vector of this type. A plain number goes to every element."""
    if isinstance(source_type, VectorType):
        return _widen(context, builder, value, source_type, vector_type)
    empty = ir.Constant(context.get_value_type(vector_type), None)
    number = context.cast(builder, value, source_type, vector_type.dtype)
    return _shuffle(builder, builder.insert_element(empty, number, cgutils.int32_t(0)), [0] * vector_type.count)


def _vector_address(context: Any, builder: Any, pointer: Any, offset: Any, vector_type: VectorType) -> Any:
    return builder.bitcast(
        access_address(context, builder, vector_type, pointer, offset, vector_type.count),
        context.get_value_type(vector_type).as_pointer(),
    )


def make_loader(count: int, dtype: Any = None) -> Any:
    """Return a function `load(pointer, offset)` for vectors of `count` elements, which may widen them to `dtype`."""

    @intrinsic
    def load(typing: Any, pointer: Any, offset: Any) -> Any:
        stored = VectorType(pointer.dtype, count)
        vector_type = VectorType(numba.from_dtype(dtype), count) if dtype else stored

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = builder.load(_vector_address(context, builder, arguments[0], arguments[1], stored), align=1)
            return _widen(context, builder, vector, stored, vector_type)

        return vector_type(pointer, types.int64), build

    return load


load, load_wide = make_loader(LANES), make_loader(WIDE)


def make_zeros(count: int, dtype: Any) -> Any:
    """Return a function that gives a vector of `count` zeros."""
    vector_type = VectorType(numba.from_dtype(dtype), count)

    @intrinsic
    def zeros(typing: Any) -> Any:
        return vector_type(), lambda context, *_: ir.Constant(context.get_value_type(vector_type), None)

    return zeros


@intrinsic
def store(typing: Any, pointer: Any, offset: Any, value: Any) -> Any:
    """Write a vector at `offset`. A plain number is written LANES times."""
    vector_type = VectorType(pointer.dtype, getattr(value, "count", LANES))

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _broadcast(context, builder, arguments[2], value, vector_type)
        builder.store(vector, _vector_address(context, builder, arguments[0], arguments[1], vector_type), align=4)

    return types.void(pointer, types.int64, value), build


@intrinsic
def vector_of_four(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return a vector of four doubles."""
    vector_type = VectorType(types.float64, 4)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(context.get_value_type(vector_type), None)
        for lane, value in enumerate(arguments):
            vector = builder.insert_element(vector, value, cgutils.int32_t(lane))
        return vector

    return vector_type(*[types.float64] * 4), build


def _make_filler(count: int) -> Any:
    @intrinsic
    def filled(typing: Any, pointer: Any, value: Any) -> Any:
        """Return a vector with `value` in every element, of the type that `pointer` points to."""
        vector_type = VectorType(pointer.dtype, count)
        return vector_type(pointer, value), lambda context, builder, _, arguments: _broadcast(
            context, builder, arguments[1], value, vector_type
        )

    return filled


filled, fill_wide = _make_filler(LANES), _make_filler(WIDE)


@intrinsic
def first_set_bits(typing: Any, word: Any) -> Any:
    """Return the positions of a word's first 16 set bits. It needs CAN_COMPRESS."""
    all_bytes, first_bytes = ir.VectorType(cgutils.int8_t, 64), VectorType(types.int8, 16)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.bitcast(arguments[0], ir.VectorType(ir.IntType(1), 64))
        positions = all_bytes(list(range(64)))
        function_type = ir.FunctionType(all_bytes, [all_bytes, all_bytes, mask.type])
        compress = cgutils.get_or_insert_function(builder.module, function_type, "llvm.x86.avx512.mask.compress.v64i8")
        set_positions = _shuffle(builder, builder.call(compress, [positions, positions, mask]), list(range(16)))
        return _widen(context, builder, set_positions, first_bytes, signature.return_type)

    return VectorType(types.int32, 16)(types.int64), build


@intrinsic
def compress(typing: Any, vector_type: Any, bits: Any) -> Any:
    """Move the integer elements whose bits are set to the front. It needs CAN_COMPRESS."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        count = vector_type.count
        mask = builder.bitcast(builder.trunc(arguments[1], ir.IntType(count)), ir.VectorType(ir.IntType(1), count))
        function_type = ir.FunctionType(vector.type, [vector.type, vector.type, mask.type])
        name = f"llvm.x86.avx512.mask.compress.v{count}i{vector_type.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), [vector, vector, mask])

    return vector_type(vector_type, types.int64), build


@intrinsic
def convert(typing: Any, vector_type: Any, pointer: Any) -> Any:
    """Convert a vector to the type that `pointer` points to, which must be no narrower."""
    wide = VectorType(pointer.dtype, vector_type.count)
    return wide(vector_type, pointer), lambda context, builder, _, arguments: _widen(
        context, builder, arguments[0], vector_type, wide
    )


@intrinsic
def as_doubles(typing: Any, vector_type: Any) -> Any:
    """View a vector of 64-bit integers as doubles."""
    doubles = VectorType(types.float64, vector_type.count)
    return doubles(vector_type), lambda context, builder, _, arguments: builder.bitcast(
        arguments[0], context.get_value_type(doubles)
    )


@intrinsic
def add_exact_product(typing: Any, sums: Any, vector_type: Any, factor: Any) -> Any:
    """Return sums + vector * factor. The product must need no rounding, as it may be fused with the addition."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(
            arguments[1], _broadcast(context, builder, arguments[2], factor, sums), flags=["contract"]
        )
        return builder.fadd(arguments[0], product, flags=["contract"])

    return sums(sums, vector_type, factor), build


@intrinsic
def magnitude(typing: Any, vector_type: Any) -> Any:
    """Return the absolute value of each element."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(arguments[0].type, [arguments[0].type])
        name = f"llvm.fabs.v{LANES}f{vector_type.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)

    return vector_type(vector_type), build


@intrinsic
def bits_above(typing: Any, vector_type: Any, bound: Any) -> Any:
    """Return an integer whose bit i says whether element i is above `bound`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.icmp_signed(">", arguments[0], _broadcast(context, builder, arguments[1], bound, vector_type))
        return builder.zext(builder.bitcast(above, ir.IntType(vector_type.count)), ir.IntType(64))

    return types.int64(vector_type, bound), build


Operation = Callable[[Any, Any, Any], Any]


def _arithmetic(name: str) -> Operation:
    return lambda builder, a, b: getattr(builder, name if isinstance(a.type.element, ir.IntType) else "f" + name)(a, b)


def _select_by(compare: str, relation: str) -> Operation:
    return lambda builder, a, b: builder.select(getattr(builder, compare)(relation, a, b), a, b)


def _define_operator(symbol: Any, operation: Operation) -> None:
    @type_callable(symbol)
    def typing(context: Any) -> Any:
        return lambda a, b: a if isinstance(a, VectorType) and isinstance(b, VectorType | types.Number) else None

    @lower_builtin(symbol, VectorType, types.Any)
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        other = _broadcast(context, builder, arguments[1], signature.args[1], signature.args[0])
        return operation(builder, arguments[0], other)


def _make_elementwise(operation: Operation) -> Any:
    @intrinsic
    def elementwise(typing: Any, a: Any, b: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return operation(builder, arguments[0], _broadcast(context, builder, arguments[1], b, a))

        return a(a, b), build

    return elementwise


def _make_reduction(operation: Operation) -> Any:
    @intrinsic
    def reduce(typing: Any, vector_type: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = arguments[0]
            for step in (vector_type.count >> shift for shift in range(1, vector_type.count.bit_length())):
                vector = operation(
                    builder, vector, _shuffle(builder, vector, [i ^ step for i in range(vector_type.count)])
                )
            return builder.extract_element(vector, cgutils.int32_t(0))

        return vector_type.dtype(vector_type), build

    return reduce


_define_operator(operator.add, _arithmetic("add"))
_define_operator(operator.sub, _arithmetic("sub"))
_define_operator(operator.mul, _arithmetic("mul"))
_define_operator(operator.and_, ir.IRBuilder.and_)
_define_operator(operator.or_, ir.IRBuilder.or_)
_define_operator(operator.xor, ir.IRBuilder.xor)
_define_operator(operator.lshift, ir.IRBuilder.shl)
_define_operator(operator.rshift, ir.IRBuilder.lshr)

# Element by element, for vectors of integers. `below` gives 1 or 0.
below = _make_elementwise(lambda builder, a, b: builder.zext(builder.icmp_signed("<", a, b), a.type))
larger = _make_elementwise(_select_by("icmp_signed", ">"))
larger_unsigned = _make_elementwise(_select_by("icmp_unsigned", ">"))
smaller_unsigned = _make_elementwise(_select_by("icmp_unsigned", "<"))
# From a vector to one number.
largest = _make_reduction(_select_by("icmp_signed", ">"))
largest_unsigned = _make_reduction(_select_by("icmp_unsigned", ">"))
smallest_unsigned = _make_reduction(_select_by("icmp_unsigned", "<"))
total = _make_reduction(_arithmetic("add"))


@device_function
def log_of(x: float, x_minus_one: float) -> float:
    """Return ln x, for a positive normal x. Near 1 it is as exact as `x_minus_one`."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    excess = np.int64(bits - (exponent << 52)).view(np.float64) - 1 if exponent else x_minus_one
    t = excess / (excess + 2)
    s = t * t
    series = 2 / 9 + s * (2 / 11 + s * (2 / 13 + s * (2 / 15)))  # the rest is under 4e-14 of the sum
    return np.float64(np.int32(exponent)) * math.log(2) + t * (2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * series))))


@device_function
def log1p(x: float) -> float:
    """Return ln(1 + x)."""
    return log_of(1 + x, x)
