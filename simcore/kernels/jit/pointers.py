"""The checked mode, SIMCORE_CHECKED=1: a pointer carries its array's bounds, and every access is tested.

An access out of bounds is not made. It ends its worker, and `launch` raises an IndexError that names the function.

Raw pointers for the kernels: one register each, with no check for negative indices.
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

CHECKED = os.environ.get("SIMCORE_CHECKED", "0") not in ("", "0")
_WORD = ir.IntType(64)

fault = ctypes.c_char_p()
"""The compiled name of the function that went out of bounds."""
llvm.add_symbol("simcore_fault", ctypes.addressof(fault))


class CheckedPointer(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Checked({dtype})")


@register_model(CheckedPointer)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: CheckedPointer) -> None:
        super().__init__(manager, kind, [("at", types.int64), ("first", types.int64), ("stop", types.int64)])


def pointer_to(dtype: Any) -> Any:
    return CheckedPointer(dtype) if CHECKED else types.CPointer(dtype)


def encode_pointer(address: int, size: int) -> list[int]:
    """A pointer to `size` bytes, as a kernel finds it in memory."""
    return [address, address, address + size] if CHECKED else [address]


def offset_pointer(builder: Any, kind: Any, pointer: Any, offset: Any, count: Any = None) -> Any:
    """The pointer `offset` elements on. With a `count`, it can reach only that many elements from there."""
    if not CHECKED:
        return builder.gep(pointer, [offset], inbounds=True)
    first = builder.add(builder.extract_value(pointer, 0), _bytes(builder, kind, offset))
    pointer = builder.insert_value(pointer, first, 0)
    if count is None:
        return pointer
    _check(builder, pointer, stop := builder.add(first, _bytes(builder, kind, count)))
    return builder.insert_value(builder.insert_value(pointer, first, 1), stop, 2)


def access_address(context: Any, builder: Any, kind: Any, pointer: Any, offset: Any, count: Any) -> Any:
    """The address of `count` elements from `offset` on. Every access to memory goes through here."""
    offset, count = (_WORD(each) if isinstance(each, int) else each for each in (offset, count))
    return raw_address(context, builder, kind, offset_pointer(builder, kind, pointer, offset, count))


def raw_address(context: Any, builder: Any, kind: Any, pointer: Any) -> Any:
    if not CHECKED:
        return pointer
    return builder.inttoptr(builder.extract_value(pointer, 0), context.get_data_type(kind.dtype).as_pointer())


def _bytes(builder: Any, kind: Any, count: Any) -> Any:
    return builder.mul(count, _WORD(kind.dtype.bitwidth // 8))


def _check(builder: Any, pointer: Any, end: Any) -> None:
    start, first, stop = cgutils.unpack_tuple(builder, pointer, 3)
    outside = builder.or_(builder.icmp_signed("<", start, first), builder.icmp_signed(">", end, stop))
    outside = builder.or_(outside, builder.icmp_signed("<", end, start))
    with builder.if_then(builder.and_(outside, builder.icmp_signed("!=", start, end)), likely=False):
        module = builder.module
        known = module.globals.get("simcore_fault") or ir.GlobalVariable(module, cgutils.voidptr_t, "simcore_fault")
        label = builder.function.name + ".name"
        name = module.globals.get(label) or cgutils.global_constant(
            module, label, cgutils.make_bytearray(builder.function.name.encode() + b"\0")
        )
        builder.store(builder.bitcast(name, cgutils.voidptr_t), known)
        builder.ret(builder.function.function_type.return_type(-1))  # Numba's code for an exception


@type_callable(operator.getitem)
def _type_getitem(context: Any) -> Any:
    return lambda kind, index: kind.dtype if isinstance(kind, CheckedPointer) else None


@type_callable(operator.setitem)
def _type_setitem(context: Any) -> Any:
    return lambda kind, index, value: types.void if isinstance(kind, CheckedPointer) else None


def _element(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    return access_address(
        context, builder, kinds[0], values[0], context.cast(builder, values[1], kinds[1], types.int64), 1
    )


@lower_builtin(operator.getitem, CheckedPointer, types.Integer)
def _getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_element(context, builder, signature.args, values))


@lower_builtin(operator.setitem, CheckedPointer, types.Integer, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = context.cast(builder, values[2], signature.args[2], signature.args[0].dtype)
    builder.store(value, _element(context, builder, signature.args, values))
    return context.get_dummy_value()


Pointer = Any
# Callers leave out the first parameter, which a type checker cannot know.
intrinsic: Any = extending.intrinsic


@intrinsic
def at(typing: Any, pointer: Any, offset: Any) -> Any:
    """A pointer `offset` elements further on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return offset_pointer(builder, pointer, *arguments)

    return pointer(pointer, types.int64), build


@intrinsic
def part(typing: Any, pointer: Any, offset: Any, size: Any) -> Any:
    """The same, for a run of `size` elements that the checked mode lets no access leave."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return offset_pointer(builder, pointer, *arguments)

    return pointer(pointer, types.int64, types.int64), build


@intrinsic
def as_integers(typing: Any, floats: Any) -> Any:
    """Floats seen as integers of their width. Positive floats keep their order; negative ones stay negative."""
    integers = pointer_to(types.Integer.from_bitwidth(floats.dtype.bitwidth))

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return arguments[0] if CHECKED else builder.bitcast(arguments[0], context.get_value_type(integers))

    return integers(floats), build


@intrinsic
def move(typing: Any, target: Any, source: Any, size: Any) -> Any:
    """Copies `size` elements; the two runs may overlap."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, start = (access_address(context, builder, target, each, 0, arguments[2]) for each in arguments[:2])
        cgutils.raw_memmove(builder, to, start, arguments[2], target.dtype.bitwidth // 8)

    return types.void(target, source, types.int64), build


@intrinsic
def claim_next(typing: Any, counter: Any) -> Any:
    """Adds 1 to a counter that threads share, and returns what it held."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw(
            "add", access_address(context, builder, counter, arguments[0], 0, 1), ir.IntType(64)(1), "monotonic"
        )

    return types.int64(counter), build


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word, or 64."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), build


@intrinsic
def bit_length(typing: Any, word: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(ir.IntType(64)(64), builder.ctlz(arguments[0], cgutils.false_bit))

    return types.int64(types.int64), build


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, arguments: builder.ctpop(arguments[0])


@intrinsic
def per_cache_line(typing: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda context, *_: context.get_constant(types.int64, 512 // pointer.dtype.bitwidth)


@intrinsic
def prefetch(typing: Any, pointer: Any) -> Any:
    """Asks for memory that will be read soon."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # to read, in every cache, as data
        builder.call(
            function, [builder.bitcast(raw_address(context, builder, pointer, arguments[0]), cgutils.voidptr_t), *hints]
        )

    return types.void(pointer), build


def _caller(returns: Any) -> Any:
    @intrinsic
    def caller(typing: Any, address: Any, values: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            passed = cgutils.unpack_tuple(builder, arguments[1])
            kind = ir.FunctionType(context.get_value_type(returns), [each.type for each in passed])
            return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), passed)

        return returns(types.int64, values), build

    return caller


# Call the C function at an address with a tuple of arguments.
call = _caller(types.void)
call_for_float = _caller(types.float64)
