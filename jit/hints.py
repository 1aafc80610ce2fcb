"""Loops, bit counts and hints to the processor, for hot kernels.

Most of our loops go round between one and five times. LLVM would unroll a `range` for thousands,
and getting in and out of that costs more than the loop, so these keep their cursor from its sight.
"""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model

from weightmax.jit.pointers import offset
from weightmax.jit.simd import HALF, LANES, call_llvm, hidden_from_llvm

_I64 = ir.IntType(64)


class _Loop(types.SimpleIteratorType):  # type: ignore[misc]
    """A `stride` of 0 goes over the cursor's 1 bits."""

    def __init__(self, stride: int) -> None:
        self.stride = stride
        super().__init__(f"loop({stride})", types.int64)


@register_model(_Loop)
class _LoopModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, loop: _Loop) -> None:
        members = [("cursor", types.EphemeralPointer(types.int64)), ("end", types.int64)]
        super().__init__(manager, loop, members)


def _advance(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    loop = context.make_helper(builder, signature.args[0], args[0])
    cursor = builder.load(loop.cursor)
    if stride := signature.args[0].stride:
        result.set_valid(builder.icmp_signed("<", cursor, loop.end))
        result.yield_(cursor)
        with builder.if_then(result.is_valid()):
            following = builder.add(cursor, _I64(stride))
            builder.store(hidden_from_llvm(builder, following, "r"), loop.cursor)
    else:
        result.set_valid(builder.icmp_signed("!=", cursor, _I64(0)))
        result.yield_(builder.cttz(cursor, cgutils.false_bit))
        builder.store(builder.and_(cursor, builder.sub(cursor, _I64(1))), loop.cursor)


lower_builtin("iternext", _Loop)(iternext_impl(RefType.UNTRACKED)(_advance))


def _opener(bounds: Callable[..., tuple[Any, Any]]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loop = context.make_helper(builder, signature.return_type)
        start, loop.end = bounds(*args)
        loop.cursor = cgutils.alloca_once_value(builder, start)
        return loop._getvalue()

    return emit


def _span(typing: Any, start: Any, end: Any) -> Any:
    return _Loop(1)(types.int64, types.int64), _opener(lambda start, end: (start, end))


def _vectors(typing: Any, size: Any) -> Any:
    return _Loop(LANES)(types.int64), _opener(lambda size: (_I64(0), size))


def _halves(typing: Any, size: Any) -> Any:
    return _Loop(HALF)(types.int64), _opener(lambda size: (_I64(0), size))


def _set_bits(typing: Any, number: Any) -> Any:
    return _Loop(0)(types.int64), _opener(lambda number: (number, number))


def _lowest_bit(typing: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), emit


def _count_bits(typing: Any, number: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


def _rarely(typing: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, "expect.i1", args[0].type, args[0], cgutils.false_bit)

    return types.boolean(types.boolean), emit


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    signature, locate = offset(typing, array, index)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = locate(context, builder, signature, args)
        # It is data that will be read, and is wanted in the nearest cache.
        given = [builder.bitcast(place, cgutils.voidptr_t), *map(ir.IntType(32), (0, 3, 1))]
        call_llvm(builder, "prefetch.p0", ir.VoidType(), *given)
        return place

    return signature, emit


span: Callable[[int, int], Iterator[int]] = intrinsic(_span)
"""`range(start, end)`."""

vectors: Callable[[int], Iterator[int]] = intrinsic(_vectors)
"""`range(0, size, LANES)`."""

halves: Callable[[int], Iterator[int]] = intrinsic(_halves)
"""`range(0, size, HALF)`."""

set_bits: Callable[[int], Iterator[int]] = intrinsic(_set_bits)
"""The places of an integer's 1 bits, lowest first."""

lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)
"""The first of `set_bits`."""

count_bits: Callable[[int], int] = intrinsic(_count_bits)
"""`number.bit_count()`."""

rarely: Callable[[bool], bool] = intrinsic(_rarely)
"""The condition itself, with a hint that it seldom holds."""

prefetch: Callable[[Any, int], Any] = intrinsic(_prefetch)
"""Have `array[index]` brought into the cache, without waiting. It may lie outside the array."""
