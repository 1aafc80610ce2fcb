"""Sixteen numbers at a time, for kernels.

`load(array, i)` gives a vector of `array[i : i + 16]`, and `field[:]` one of a struct's lane field.
Vectors have arithmetic and comparison, in which a scalar takes the vector's type. A product that is
added to something is rounded once, with the sum; `times` rounds it first, as scalar code does. In a
sum of two products, use `times` for one of them, or the compiler may pick either.

A set of lanes is an integer with lane 0 in its lowest bit. `bits` makes one from a comparison.

Rows are padded to whole vectors, so no loop has a scalar tail and every sum has one fixed order.
Where the work on padding is dear, `load_half` gives vectors of eight.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from weightmax.jit.pointers import ArrayPointer, as_read, labelled

LANES, HALF = 16, 8

_I1, _I32, _I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)


def padded(size: Any) -> Any:
    """`size` rounded up to whole vectors."""
    return size + -size % LANES


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"lanes({dtype}, {count})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        stored = types.int32 if vector.dtype == types.boolean else vector.dtype
        element = manager.lookup(stored).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _builtin(define: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(define)  # type: ignore[no-any-return]


def call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    shape = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}"), args)


def _suffix(vector: _Vector) -> str:
    kind = "f" if vector.dtype in types.real_domain else "i"
    return f"v{vector.count}{kind}{vector.dtype.bitwidth}"


def _shuffle(builder: Any, one: Any, other: Any, order: Any) -> Any:
    return builder.shuffle_vector(one, other, ir.VectorType(_I32, len(order))(list(order)))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: _Vector) -> Any:
    """`value`, a scalar or a vector of any numbers, as a `vector`."""
    if isinstance(kind, _Vector):
        return _converted(context, builder, value, kind.dtype, vector)
    scalar = context.cast(builder, value, kind, vector.dtype)
    empty = context.get_value_type(vector)(ir.Undefined)
    first = builder.insert_element(empty, scalar, _I32(0))
    return _shuffle(builder, first, empty, [0] * vector.count)


def _converted(context: Any, builder: Any, value: Any, old: Any, vector: _Vector) -> Any:
    new, shape = vector.dtype, context.get_value_type(vector)
    if old == types.boolean != new:
        value = builder.lshr(_opaque(context, builder, value), value.type([31] * vector.count))
        old = types.int32
    if value.type == shape:
        return value
    wider, signed = old.bitwidth < new.bitwidth, getattr(old, "signed", False)
    match old in types.real_domain, new in types.real_domain:
        case True, True:
            instruction = "fpext" if wider else "fptrunc"
        case True, False:
            instruction = "fptosi"
        case False, True:
            instruction = "sitofp" if signed else "uitofp"
        case _:
            instruction = ("sext" if signed else "zext") if wider else "trunc"
    return getattr(builder, instruction)(value, shape)


# Masks
#
# A comparison's result is a vector of int32, true where the sign bit is set. AVX-512 has registers
# for masks, and LLVM moves it into those. With AVX alone, LLVM would pack it into bytes and unpack
# it at every use, which takes several times as long as the work. So there it is kept `_opaque`.


def _lacks_mask_registers(context: Any) -> bool:
    *_, features = context.codegen().magic_tuple()
    return "+avx2" in features and "+avx512f" not in features


def hidden_from_llvm(builder: Any, value: Any, register: str) -> Any:
    """`value`, by way of an empty piece of assembly that LLVM cannot see through."""
    shape = ir.FunctionType(value.type, [value.type])
    same = builder.asm(shape, "", f"={register},0", [value], False)
    same.attributes.add("readnone")
    return same


def _halves(builder: Any, value: Any) -> list[Any]:
    half = value.type.count // 2
    return [_shuffle(builder, value, value, range(start, start + half)) for start in (0, half)]


def _opaque(context: Any, builder: Any, value: Any) -> Any:
    if not _lacks_mask_registers(context):
        return value
    if value.type.get_abi_size(context.target_data) <= 32:
        return hidden_from_llvm(builder, value, "x")
    low, high = (_opaque(context, builder, half) for half in _halves(builder, value))
    return _shuffle(builder, low, high, range(value.type.count))


def _mask(context: Any, builder: Any, lanes: Any, kind: Any) -> Any:
    """What LLVM selects by, from a comparison or from a set of lanes."""
    if not isinstance(kind, _Vector):
        if not _lacks_mask_registers(context):
            short = context.cast(builder, lanes, kind, types.uint16)
            return builder.bitcast(short, ir.VectorType(_I1, LANES))
        copies = _spread(context, builder, lanes, kind, _Vector(types.int32))
        to_sign = copies.type([31 - lane for lane in range(LANES)])
        lanes = _opaque(context, builder, builder.shl(copies, to_sign))
    return builder.icmp_signed("<", lanes, lanes.type(None))


# Arithmetic


def _operator(function: Any, on_floats: str, on_ints: str, symbol: str | None = None) -> None:
    def typer(left: Any, right: Any) -> Any:
        kinds = {kind for kind in (left, right) if isinstance(kind, _Vector)}
        if len(kinds) != 1:
            return None
        vector = kinds.pop()
        return _Vector(types.boolean, vector.count) if symbol else vector

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, _Vector))
        pairs = zip(args, signature.args, strict=True)
        values = [_spread(context, builder, value, kind, vector) for value, kind in pairs]
        floating = vector.dtype in types.real_domain
        instruction = getattr(builder, on_floats if floating else on_ints)
        if symbol:
            return builder.sext(instruction(symbol, *values), ir.VectorType(_I32, vector.count))
        if vector.dtype == types.boolean:
            values = [_opaque(context, builder, value) for value in values]
        return instruction(*values, flags=["contract"] if floating and function != times else [])

    type_callable(function)(lambda context: typer)
    for pair in [(_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)]:
        lower_builtin(function, *pair)(emit)


def times(left: Any, right: Any) -> Any:
    """A product that is rounded before anything is added to it."""
    return left * right


_operator(operator.add, "fadd", "add")
_operator(operator.iadd, "fadd", "add")
_operator(operator.sub, "fsub", "sub")
_operator(operator.mul, "fmul", "mul")
_operator(times, "fmul", "mul")
_operator(operator.truediv, "fdiv", "sdiv")
_operator(operator.and_, "and_", "and_")
_operator(operator.or_, "or_", "or_")
_operator(operator.xor, "xor", "xor")
_operator(operator.rshift, "lshr", "lshr")
_operator(operator.lt, "fcmp_ordered", "icmp_signed", "<")
_operator(operator.le, "fcmp_ordered", "icmp_signed", "<=")
_operator(operator.gt, "fcmp_ordered", "icmp_signed", ">")
_operator(operator.ge, "fcmp_ordered", "icmp_signed", ">=")
_operator(operator.eq, "fcmp_ordered", "icmp_signed", "==")
_operator(operator.ne, "fcmp_unordered", "icmp_signed", "!=")


def convert(value: Any, dtype: Any) -> Any:
    """`dtype(value)` for an array, a scalar or a vector, so that one function can serve all."""
    return dtype(value)


@type_callable(convert)  # type: ignore[untyped-decorator]
def _type_convert(context: Any) -> Any:
    return lambda value, to: _Vector(to.dtype) if isinstance(value, _Vector) else to.dtype


@lower_builtin(convert, types.Any, types.NumberClass)  # type: ignore[untyped-decorator]
def _emit_convert(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    if isinstance(signature.return_type, _Vector):
        return _spread(context, builder, args[0], signature.args[0], signature.return_type)
    return context.cast(builder, args[0], signature.args[0], signature.return_type)


def _elementwise(name: str) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, f"{name}.{_suffix(signature.args[0])}", args[0].type, args[0])

    return _builtin(lambda typing, vector: (vector(vector), emit))


root = _elementwise("sqrt")
magnitude = _elementwise("fabs")
nearest = _elementwise("rint")


@_builtin
def bits_as_floats(typing: Any, ints: Any) -> Any:
    """The float32 numbers that have these bits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return _Vector(types.float32)(ints), emit


@_builtin
def whole_part(typing: Any, doubles: Any) -> Any:
    """As int64, of numbers from 0 to 2^52. Without AVX-512, `convert` goes lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # From 2^52 on, a double's low bits count whole numbers.
        shape, offset = ir.VectorType(_I64, LANES), args[0].type([2.0**52] * LANES)
        whole = call_llvm(builder, f"floor.{_suffix(doubles)}", offset.type, args[0])
        moved = builder.bitcast(builder.fadd(whole, offset), shape)
        return builder.sub(moved, builder.bitcast(offset, shape))

    return _Vector(types.int64)(doubles), emit


@_builtin
def splat(typing: Any, scalar: Any) -> Any:
    """`scalar` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[0], scalar, signature.return_type)

    return _Vector(scalar)(scalar), emit


@_builtin
def zeros_like(typing: Any, vector: Any) -> Any:
    return vector(vector), lambda context, builder, signature, args: args[0].type(None)


@_builtin
def where(typing: Any, lanes: Any, chosen: Any, otherwise: Any) -> Any:
    """As `numpy.where`, given a comparison or a set of lanes. One choice may be a scalar."""
    vector = chosen if isinstance(chosen, _Vector) else otherwise

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        one = _spread(context, builder, args[1], chosen, vector)
        other = _spread(context, builder, args[2], otherwise, vector)
        return builder.select(_mask(context, builder, args[0], lanes), one, other)

    return vector(lanes, chosen, otherwise), emit


@_builtin
def bits(typing: Any, comparison: Any) -> Any:
    """The set of lanes in which a comparison holds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _lacks_mask_registers(context):
            chosen = _mask(context, builder, args[0], comparison)
            return builder.zext(builder.bitcast(chosen, ir.IntType(LANES)), _I64)
        signs = _opaque(context, builder, args[0])
        floats = _halves(builder, builder.bitcast(signs, ir.VectorType(ir.FloatType(), LANES)))
        low, high = (call_llvm(builder, "x86.avx.movmsk.ps.256", _I32, half) for half in floats)
        high = builder.shl(hidden_from_llvm(builder, high, "r"), _I32(LANES // 2))
        return builder.zext(builder.or_(low, high), _I64)

    return types.int64(comparison), emit


# Across the lanes


def _halving(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while value.type.count > 1:
            value = combine(builder, *_halves(builder, value))
        return builder.extract_element(value, _I32(0))

    return _builtin(lambda typing, vector: (vector.dtype(vector), emit))


def _sum(builder: Any, one: Any, other: Any) -> Any:
    return (builder.add if isinstance(one.type.element, ir.IntType) else builder.fadd)(one, other)


def _lesser(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.icmp_signed("<", one, other), one, other)


total = _halving(_sum)
"""The sum of the lanes: the upper half is added to the lower, again and again."""

least = _halving(_lesser)
"""The smallest of a vector of integers."""


@_builtin
def totals(typing: Any, array: Any) -> Any:
    """Lane i is the `total` of half i of `array`, in 7 additions where those would take 48."""
    vector = _Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = [_load(context, builder, args[0], _I64(i * LANES), vector) for i in range(HALF)]
        while (half := len(sums) // 2) > 0:
            # Each vector holds several sums that are `len(sums)` wide. Halve those of two at once.
            low = [i for i in range(2 * LANES) if i % len(sums) < half]
            high = [i + half for i in low]
            sums = [
                builder.fadd(_shuffle(builder, *pair, low), _shuffle(builder, *pair, high))
                for pair in zip(sums[::2], sums[1::2], strict=True)
            ]
        return sums[0]

    return vector(array), emit


# Memory


def _place(context: Any, builder: Any, array: Any, start: Any, vector: _Vector) -> Any:
    return builder.bitcast(builder.gep(array, [start]), context.get_value_type(vector).as_pointer())


def _load(context: Any, builder: Any, array: Any, start: Any, vector: _Vector) -> Any:
    place = _place(context, builder, array, start, vector)
    return labelled(builder, builder.load(place, align=4), vector.dtype)


def _store(context: Any, builder: Any, array: Any, start: Any, vector: _Vector, value: Any) -> None:
    place = _place(context, builder, array, start, vector)
    labelled(builder, builder.store(value, place, align=4), vector.dtype)


def _loader(count: int) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _load(context, builder, args[0], args[1], signature.return_type)

    return _builtin(
        lambda typing, array, start: (_Vector(array.dtype, count)(array, types.int64), emit)
    )


load = _loader(LANES)
"""`array[start : start + LANES]`."""

load_half = _loader(HALF)
"""`array[start : start + HALF]`. It serves for arithmetic, but not with a set of lanes."""


@_builtin
def store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """Write a vector or a half from `array[start]` on. A scalar stands for a whole vector."""
    vector = _Vector(array.dtype, getattr(value, "count", LANES))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        spread = _spread(context, builder, args[2], value, vector)
        _store(context, builder, args[0], args[1], vector, spread)

    return types.void(array, types.int64, value), emit


@_builtin
def put(typing: Any, array: Any, lanes: Any, value: Any) -> Any:
    """Set some `lanes` of `array[:]` to those of `value`, and leave the others as they are."""
    vector = _Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        new = _spread(context, builder, args[2], value, vector)
        old = _load(context, builder, args[0], _I64(0), vector)
        merged = builder.select(_mask(context, builder, args[1], lanes), new, old)
        merged = _opaque(context, builder, merged)  # or it becomes a masked store, which is slow
        _store(context, builder, args[0], _I64(0), vector, merged)

    return types.void(array, lanes, value), emit


@_builtin
def load_lanes(typing: Any, array: Any, start: Any, lanes: Any, otherwise: Any) -> Any:
    """`where(lanes, load(array, start), otherwise)`. The other lanes may lie outside the array."""
    vector = _Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = _place(context, builder, args[0], args[1], vector)
        mask = _mask(context, builder, args[2], lanes)
        rest = _spread(context, builder, args[3], otherwise, vector)
        name = f"masked.load.{_suffix(vector)}.p0"
        return call_llvm(builder, name, rest.type, place, _I32(4), mask, rest)

    return vector(array, types.int64, lanes, otherwise), emit


@_builtin
def gather(typing: Any, array: Any, places: Any) -> Any:
    """`array[places]`, for a vector of places."""
    vector = _Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found = context.get_value_type(vector)(ir.Undefined)
        for lane in map(_I32, range(LANES)):
            place = builder.gep(args[0], [builder.extract_element(args[1], lane)])
            found = builder.insert_element(
                found, labelled(builder, builder.load(place), array.dtype), lane
            )
        return found

    return vector(array, places), emit


@_builtin
def scratch(typing: Any, dtype: Any, vectors: Any) -> Any:
    """Room on the stack for a constant number of vectors. It is not cleared."""
    if not isinstance(vectors, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(dtype.dtype)
        room = cgutils.alloca_once(builder, element, size=vectors.literal_value * LANES)
        room.align = 64
        return room

    return ArrayPointer(dtype.dtype)(dtype, vectors), emit


# `vector[lane]`, `array[:]` and `array[:] = value`


def _is_whole(array: Any, index: Any) -> bool:
    return isinstance(array, ArrayPointer) and isinstance(index, types.SliceType)


def _item_type(source: Any, index: Any) -> Any:
    if isinstance(source, _Vector):
        return as_read(source.dtype)
    return _Vector(source.dtype) if _is_whole(source, index) else None


def _get_lane(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    lane = builder.extract_element(*args)
    return context.cast(builder, lane, signature.args[0].dtype, signature.return_type)


def _get_whole(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _load(context, builder, args[0], _I64(0), signature.return_type)


def _set_whole(context: Any, builder: Any, signature: Any, args: Any) -> None:
    vector = _Vector(signature.args[0].dtype)
    value = _spread(context, builder, args[2], signature.args[2], vector)
    _store(context, builder, args[0], _I64(0), vector, value)


type_callable(operator.getitem)(lambda context: _item_type)
type_callable(operator.setitem)(
    lambda context: lambda array, index, value: types.void if _is_whole(array, index) else None
)
lower_builtin(operator.getitem, _Vector, types.Integer)(_get_lane)
lower_builtin(operator.getitem, ArrayPointer, types.SliceType)(_get_whole)
lower_builtin(operator.setitem, ArrayPointer, types.SliceType, types.Any)(_set_whole)
