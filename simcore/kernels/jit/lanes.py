"""Eight numbers as one value, for the kernels.

These are LLVM's generic vectors, which it lowers to AVX, SSE, NEON or scalar code. The width is eight on
every machine, so a sum is taken in one order everywhere.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from simcore.kernels.jit.bounds import reached
from simcore.kernels.jit.pointers import intrinsic

LANES = 8
Lanes = Any


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(cgutils.int32_t, LANES), order))


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: LanesType) -> Any:
    """`value` as lanes: a plain number goes to all eight."""
    if isinstance(kind, LanesType):
        return value
    empty = ir.Constant(context.get_value_type(lanes), None)
    number = context.cast(builder, value, kind, lanes.dtype)
    return _shuffled(builder, builder.insert_element(empty, number, cgutils.int32_t(0)), [0] * LANES)


def _place(context: Any, builder: Any, pointer: Any, offset: Any, lanes: LanesType) -> Any:
    return builder.bitcast(
        reached(context, builder, lanes, pointer, offset, LANES), context.get_value_type(lanes).as_pointer()
    )


@intrinsic
def load(typing: Any, pointer: Any, offset: Any) -> Any:
    lanes = LanesType(pointer.dtype)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_place(context, builder, arguments[0], arguments[1], lanes), align=4)

    return lanes(pointer, types.int64), build


@intrinsic
def store(typing: Any, pointer: Any, offset: Any, value: Any) -> Any:
    lanes = LanesType(pointer.dtype)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _spread(context, builder, arguments[2], value, lanes)
        builder.store(vector, _place(context, builder, arguments[0], arguments[1], lanes), align=4)

    return types.void(pointer, types.int64, value), build


@intrinsic
def filled(typing: Any, pointer: Any, value: Any) -> Any:
    """`value` in every lane, as the type that `pointer` points to."""
    lanes = LanesType(pointer.dtype)
    return lanes(pointer, value), lambda context, builder, _, given: _spread(context, builder, given[1], value, lanes)


@intrinsic
def widened(typing: Any, lanes: Any) -> Any:
    wide = LanesType(types.float64)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return arguments[0] if lanes == wide else builder.fpext(arguments[0], context.get_value_type(wide))

    return wide(lanes), build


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
        return builder.zext(builder.bitcast(above, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(lanes, bound), build


Operation = Callable[[Any, Any, Any], Any]


def _arithmetic(name: str) -> Operation:
    return lambda builder, a, b: getattr(builder, name if isinstance(a.type.element, ir.IntType) else "f" + name)(a, b)


def _choosing(compare: str, relation: str) -> Operation:
    return lambda builder, a, b: builder.select(getattr(builder, compare)(relation, a, b), a, b)


def _operator(symbol: Any, operation: Operation) -> None:
    @type_callable(symbol)
    def typing(context: Any) -> Any:
        return lambda a, b: a if isinstance(a, LanesType) and (b == a or isinstance(b, types.Number)) else None

    @lower_builtin(symbol, LanesType, types.Any)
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
            for step in (4, 2, 1):
                vector = operation(builder, vector, _shuffled(builder, vector, [i ^ step for i in range(LANES)]))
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
