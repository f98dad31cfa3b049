"""Raw pointers for the kernels: one register each, with no check for negative indices."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from simcore.kernels.jit.bounds import CHECKED, moved, pointer_to, raw, reached

Pointer = Any
# Callers leave out the first parameter, which a type checker cannot know.
intrinsic: Any = extending.intrinsic


@intrinsic
def at(typing: Any, pointer: Any, offset: Any) -> Any:
    """A pointer `offset` elements further on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return moved(builder, pointer, *arguments)

    return pointer(pointer, types.int64), build


@intrinsic
def part(typing: Any, pointer: Any, offset: Any, size: Any) -> Any:
    """The same, for a run of `size` elements that the checked mode lets no access leave."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return moved(builder, pointer, *arguments)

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
        to, start = (reached(context, builder, target, each, 0, arguments[2]) for each in arguments[:2])
        cgutils.raw_memmove(builder, to, start, arguments[2], target.dtype.bitwidth // 8)

    return types.void(target, source, types.int64), build


@intrinsic
def claim_next(typing: Any, counter: Any) -> Any:
    """Adds 1 to a counter that threads share, and returns what it held."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw(
            "add", reached(context, builder, counter, arguments[0], 0, 1), ir.IntType(64)(1), "monotonic"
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
            function, [builder.bitcast(raw(context, builder, pointer, arguments[0]), cgutils.voidptr_t), *hints]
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
