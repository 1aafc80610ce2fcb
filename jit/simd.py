"""Sixteen numbers at a time, for kernels.

`load` gives a vector that supports arithmetic and comparison, with scalars taking its type. Rows
are padded to whole vectors, so no loop has a scalar tail and every sum has one fixed order.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from weightmax.jit.pointers import labelled

LANES = 16

_I32 = ir.IntType(32)


def padded(size: Any) -> Any:
    """`size` rounded up to whole vectors."""
    return size + -size % LANES


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(order))(order))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: _Vector) -> Any:
    if isinstance(kind, _Vector):
        return value
    scalar = context.cast(builder, value, kind, vector.dtype)
    empty = context.get_value_type(vector)(ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, scalar, _I32(0)), [0] * LANES)


def _operator(function: Any, on_floats: str, on_ints: str, symbol: str | None = None) -> None:
    def typer(left: Any, right: Any) -> Any:
        kinds = {kind for kind in (left, right) if isinstance(kind, _Vector)}
        if len(kinds) != 1:
            return None
        return _Vector(types.boolean) if symbol else kinds.pop()

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, _Vector))
        pairs = zip(args, signature.args, strict=True)
        values = [_spread(context, builder, value, kind, vector) for value, kind in pairs]
        floating = isinstance(vector.dtype, types.Float)
        instruction = getattr(builder, on_floats if floating else on_ints)
        if symbol:
            return instruction(symbol, *values)
        return instruction(*values, flags=["contract"] if floating else [])

    type_callable(function)(lambda context: typer)
    for pair in [(_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)]:
        lower_builtin(function, *pair)(emit)


for _sum in (operator.add, operator.iadd):
    _operator(_sum, "fadd", "add")
_operator(operator.sub, "fsub", "sub")
_operator(operator.mul, "fmul", "mul")
_operator(operator.truediv, "fdiv", "sdiv")
_operator(operator.and_, "and_", "and_")
_operator(operator.lt, "fcmp_ordered", "icmp_signed", "<")
_operator(operator.ne, "fcmp_unordered", "icmp_signed", "!=")


def _builtin(define: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(define)  # type: ignore[no-any-return]


def _place(context: Any, builder: Any, array: Any, start: Any, vector: _Vector) -> Any:
    return builder.bitcast(builder.gep(array, [start]), context.get_value_type(vector).as_pointer())


@_builtin
def load(typing: Any, array: Any, start: Any) -> Any:
    """`array[start : start + LANES]`."""
    vector = _Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = _place(context, builder, args[0], args[1], vector)
        return labelled(builder, builder.load(place, align=4), array.dtype)

    return vector(array, types.int64), emit


@_builtin
def store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """`array[start : start + LANES] = value`, a vector or a scalar."""
    vector = _Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        spread = _spread(context, builder, args[2], value, vector)
        place = _place(context, builder, args[0], args[1], vector)
        labelled(builder, builder.store(spread, place, align=4), array.dtype)

    return types.void(array, types.int64, value), emit


@_builtin
def prefetch(typing: Any, array: Any, start: Any) -> Any:
    """A hint that `array[start]` will soon be written."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = builder.bitcast(builder.gep(args[0], [args[1]]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [place.type, _I32, _I32, _I32])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [place, _I32(1), _I32(3), _I32(1)])  # to write, to keep, as data

    return types.void(array, types.int64), emit


@_builtin
def splat(typing: Any, scalar: Any) -> Any:
    """`scalar` in every lane."""
    vector = _Vector(scalar)
    return vector(scalar), lambda context, builder, _, args: _spread(
        context, builder, args[0], scalar, vector
    )


@_builtin
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """As `numpy.where`; one of the two choices may be a scalar."""
    vector = chosen if isinstance(chosen, _Vector) else otherwise

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _spread(context, builder, args[1], chosen, vector)
        return builder.select(args[0], first, _spread(context, builder, args[2], otherwise, vector))

    return vector(mask, chosen, otherwise), emit


@_builtin
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, by halving."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while (half := value.type.count // 2) > 0:
            low = _shuffle(builder, value, list(range(half)))
            value = builder.fadd(low, _shuffle(builder, value, list(range(half, 2 * half))))
        return builder.extract_element(value, _I32(0))

    return vector.dtype(vector), emit


@_builtin
def first(typing: Any, vector: Any) -> Any:
    """Lane 0."""
    return vector.dtype(vector), lambda context, builder, _, args: builder.extract_element(
        args[0], _I32(0)
    )


@_builtin
def bits(typing: Any, mask: Any) -> Any:
    """A comparison's result as an integer, lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), emit


@_builtin
def mask_of(typing: Any, lanes: Any) -> Any:
    """The inverse of `bits`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        narrow = builder.trunc(args[0], ir.IntType(LANES))
        return builder.bitcast(narrow, ir.VectorType(ir.IntType(1), LANES))

    return _Vector(types.boolean)(types.int64), emit


def _conversion(instruction: str, dtype: Any) -> Callable[..., Any]:
    vector = _Vector(dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(args[0], context.get_value_type(vector))

    return _builtin(lambda typing, source: (vector(source), emit))


def _elementwise(name: str) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(args[0].type, [args[0].type])
        function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, args)

    return _builtin(lambda typing, vector: (vector(vector), emit))


as_doubles = _conversion("fpext", types.float64)
as_counts = _conversion("zext", types.int32)
as_ints = _conversion("fptosi", types.int32)
bits_as_floats = _conversion("bitcast", types.float32)
root = _elementwise("sqrt")
magnitude = _elementwise("fabs")
nearest = _elementwise("rint")
