"""Raw pointers for the kernels, and a few operations on single words.

A pointer takes one register, and has no check for negative indices. In the checked mode, SIMCORE_CHECKED=1, it also
carries its array's bounds, and every access is tested. An access out of bounds is not made: it ends its worker, and
`launch` raises an IndexError that names the function.

Kernels call the functions marked `@intrinsic`, without their first parameter. The others build LLVM code for those.
"""

import ctypes
import operator
import os
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

Pointer = Any
# Callers leave out the first parameter, which a type checker cannot know.
intrinsic: Any = extending.intrinsic
CHECKED = os.environ.get("SIMCORE_CHECKED", "0") not in ("", "0")
_WORD = ir.IntType(64)
_CACHE_LINE_BITS = 512


@intrinsic
def at(typing: Any, pointer: Any, offset: Any) -> Any:
    """Return a pointer `offset` elements further on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return offset_pointer(builder, pointer, *arguments)

    return pointer(pointer, types.int64), build


@intrinsic
def part(typing: Any, pointer: Any, offset: Any, size: Any) -> Any:
    """Return a pointer to `size` elements from `offset` on. The checked mode lets no access leave them."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return offset_pointer(builder, pointer, *arguments)

    return pointer(pointer, types.int64, types.int64), build


@intrinsic
def as_integers(typing: Any, floats: Any) -> Any:
    """View floats as integers of their width. Positive floats keep their order; negative ones stay negative."""
    integers = pointer_to(types.Integer.from_bitwidth(floats.dtype.bitwidth))

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return arguments[0] if CHECKED else builder.bitcast(arguments[0], context.get_value_type(integers))

    return integers(floats), build


@intrinsic
def move(typing: Any, target: Any, source: Any, size: Any) -> Any:
    """Copy `size` elements. Source and target may overlap."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target_address, source_address = (
            access_address(context, builder, target, value, 0, arguments[2]) for value in arguments[:2]
        )
        cgutils.raw_memmove(builder, target_address, source_address, arguments[2], target.dtype.bitwidth // 8)

    return types.void(target, source, types.int64), build


@intrinsic
def prefetch(typing: Any, pointer: Any) -> Any:
    """Ask for memory that will be read soon. The pointer may be out of bounds."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # to read, in every cache, as data
        builder.call(
            function, [builder.bitcast(raw_address(context, builder, pointer, arguments[0]), cgutils.voidptr_t), *hints]
        )

    return types.void(pointer), build


@intrinsic
def per_cache_line(typing: Any, pointer: Any) -> Any:
    """Return how many of the pointer's elements fit in a cache line."""
    return types.int64(pointer), lambda context, *_: context.get_constant(
        types.int64, _CACHE_LINE_BITS // pointer.dtype.bitwidth
    )


@intrinsic
def claim_next(typing: Any, counter: Any) -> Any:
    """Add 1 atomically to a counter that threads share, and return what it held."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw(
            "add", access_address(context, builder, counter, arguments[0], 0, 1), ir.IntType(64)(1), "monotonic"
        )

    return types.int64(counter), build


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """Return the position of the lowest set bit of a word, or 64."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), build


@intrinsic
def bit_length(typing: Any, word: Any) -> Any:
    """Return the position of the highest set bit of a word, plus 1."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(ir.IntType(64)(64), builder.ctlz(arguments[0], cgutils.false_bit))

    return types.int64(types.int64), build


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """Return the number of set bits in a word."""
    return types.int64(types.int64), lambda context, builder, _, arguments: builder.ctpop(arguments[0])


def _make_caller(returns: Any) -> Any:
    @intrinsic
    def caller(typing: Any, address: Any, values: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            passed = cgutils.unpack_tuple(builder, arguments[1])
            function_type = ir.FunctionType(context.get_value_type(returns), [value.type for value in passed])
            return builder.call(builder.inttoptr(arguments[0], function_type.as_pointer()), passed)

        return returns(types.int64, values), build

    return caller


# Call the C function at an address with a tuple of arguments.
call = _make_caller(types.void)
call_for_float = _make_caller(types.float64)
fault = ctypes.c_char_p()
"""The compiled name of the function that went out of bounds."""
llvm.add_symbol("simcore_fault", ctypes.addressof(fault))


class CheckedPointer(types.Type):
    """Numba's type for a pointer of the checked mode: an address, and the bounds that it must keep within."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Checked({dtype})")


@register_model(CheckedPointer)
class _CheckedPointerModel(models.StructModel):
    def __init__(self, manager: Any, pointer_type: CheckedPointer) -> None:
        super().__init__(manager, pointer_type, [("at", types.int64), ("first", types.int64), ("stop", types.int64)])


def pointer_to(dtype: Any) -> Any:
    """Return Numba's type for a pointer to `dtype`, in the current mode."""
    return CheckedPointer(dtype) if CHECKED else types.CPointer(dtype)


def encode_pointer(address: int, size: int) -> list[int]:
    """Return the words of a pointer to `size` bytes, as a kernel finds them in memory."""
    return [address, address, address + size] if CHECKED else [address]


def offset_pointer(builder: Any, pointer_type: Any, pointer: Any, offset: Any, count: Any = None) -> Any:
    """Build the pointer `offset` elements on. With a `count`, it can reach only that many elements from there."""
    if not CHECKED:
        return builder.gep(pointer, [offset], inbounds=True)
    first = builder.add(builder.extract_value(pointer, 0), _to_bytes(builder, pointer_type, offset))
    pointer = builder.insert_value(pointer, first, 0)
    if count is None:
        return pointer
    stop = builder.add(first, _to_bytes(builder, pointer_type, count))
    _check_bounds(builder, pointer, stop)
    return builder.insert_value(builder.insert_value(pointer, first, 1), stop, 2)


def access_address(context: Any, builder: Any, pointer_type: Any, pointer: Any, offset: Any, count: Any) -> Any:
    """Build the address of `count` elements from `offset` on. Every access to memory goes through here."""
    offset, count = (_WORD(value) if isinstance(value, int) else value for value in (offset, count))
    return raw_address(context, builder, pointer_type, offset_pointer(builder, pointer_type, pointer, offset, count))


def raw_address(context: Any, builder: Any, pointer_type: Any, pointer: Any) -> Any:
    """Build a pointer's plain address, with no check."""
    if not CHECKED:
        return pointer
    return builder.inttoptr(builder.extract_value(pointer, 0), context.get_data_type(pointer_type.dtype).as_pointer())


def _to_bytes(builder: Any, pointer_type: Any, count: Any) -> Any:
    return builder.mul(count, _WORD(pointer_type.dtype.bitwidth // 8))


def _check_bounds(builder: Any, pointer: Any, end: Any) -> None:
    """Build the test that records the fault and ends the function, if the bytes up to `end` are out of bounds."""
    start, first, stop = cgutils.unpack_tuple(builder, pointer, 3)
    outside = builder.or_(builder.icmp_signed("<", start, first), builder.icmp_signed(">", end, stop))
    outside = builder.or_(outside, builder.icmp_signed("<", end, start))
    with builder.if_then(builder.and_(outside, builder.icmp_signed("!=", start, end)), likely=False):
        module = builder.module
        fault_slot = module.globals.get("simcore_fault") or ir.GlobalVariable(
            module, cgutils.voidptr_t, "simcore_fault"
        )
        label = builder.function.name + ".name"
        name = module.globals.get(label) or cgutils.global_constant(
            module, label, cgutils.make_bytearray(builder.function.name.encode() + b"\0")
        )
        builder.store(builder.bitcast(name, cgutils.voidptr_t), fault_slot)
        builder.ret(builder.function.function_type.return_type(-1))  # Numba's code for an exception


@type_callable(operator.getitem)
def _type_getitem(context: Any) -> Any:
    return lambda pointer_type, index: pointer_type.dtype if isinstance(pointer_type, CheckedPointer) else None


@type_callable(operator.setitem)
def _type_setitem(context: Any) -> Any:
    return lambda pointer_type, index, value: types.void if isinstance(pointer_type, CheckedPointer) else None


def _element_address(context: Any, builder: Any, argument_types: Any, values: Any) -> Any:
    return access_address(
        context,
        builder,
        argument_types[0],
        values[0],
        context.cast(builder, values[1], argument_types[1], types.int64),
        1,
    )


@lower_builtin(operator.getitem, CheckedPointer, types.Integer)
def _getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_element_address(context, builder, signature.args, values))


@lower_builtin(operator.setitem, CheckedPointer, types.Integer, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = context.cast(builder, values[2], signature.args[2], signature.args[0].dtype)
    builder.store(value, _element_address(context, builder, signature.args, values))
    return context.get_dummy_value()
