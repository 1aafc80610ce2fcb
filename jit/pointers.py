"""What a struct and its arrays are to Numba: bare pointers, with loads and stores labelled.

The labels tell LLVM that differently named fields, and arrays of different types, never overlap.
Without them it reloads every field after every store.
"""

import operator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import carray, types
from numba.core.extending import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

_I64 = ir.IntType(64)


class Field(NamedTuple):
    start: int
    kind: Any
    inline: bool
    """It is an array whose elements lie in the struct itself."""


class StructPointer(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, Field], size: int) -> None:
        self.fields, self.size = fields, size
        super().__init__(name)

    @property
    def key(self) -> Any:
        return self.name, tuple(self.fields.items())


class ArrayPointer(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"{dtype}*")

    @property
    def key(self) -> Any:
        return self.dtype


@register_model(StructPointer)
class _StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, struct: StructPointer) -> None:
        super().__init__(manager, struct, ir.IntType(8).as_pointer())


register_model(ArrayPointer)(models.PointerModel)


def labelled(builder: Any, access: Any, label: object) -> Any:
    """Promise that `access` touches nothing that is accessed under another label."""
    add = builder.module.add_metadata
    kind = add([str(label), add(["weightmax"]), _I64(0)])
    access.set_metadata("tbaa", add([kind, kind, _I64(0)]))
    return access


def as_read(kind: Any) -> Any:
    """An int32 is read as an int64, so that a kernel is not compiled once for each."""
    return types.int64 if kind == types.int32 else kind


def _read(context: Any, builder: Any, kind: Any, place: Any, label: object) -> Any:
    data = labelled(builder, builder.load(place), label)
    value = context.data_model_manager[kind].from_data(builder, data)
    return context.cast(builder, value, kind, as_read(kind))


def _write(context: Any, builder: Any, kind: Any, place: Any, label: object, value: Any) -> None:
    data = context.data_model_manager[kind].as_data(builder, value)
    labelled(builder, builder.store(data, place), label)


@infer_getattr
class _FieldTypes(AttributeTemplate):  # type: ignore[misc]
    key = StructPointer

    def generic_resolve(self, struct: StructPointer, name: str) -> Any:
        return as_read(struct.fields[name].kind) if name in struct.fields else None


def _field(context: Any, builder: Any, struct: Any, pointer: Any, name: str) -> tuple[Any, Any]:
    start, kind, inline = struct.fields[name]
    place = builder.gep(pointer, [_I64(start)], inbounds=True)
    stored = context.get_data_type(kind)
    return kind, builder.bitcast(place, stored if inline else stored.as_pointer())


def _get_field(context: Any, builder: Any, struct: Any, pointer: Any, name: str) -> Any:
    kind, place = _field(context, builder, struct, pointer, name)
    return place if struct.fields[name].inline else _read(context, builder, kind, place, f".{name}")


def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    if signature.args[0].fields[name].inline:
        raise TypeError(f"to set all the lanes of {name}, assign to {name}[:]")
    kind, place = _field(context, builder, signature.args[0], args[0], name)
    value = context.cast(builder, args[1], signature.args[1], kind)
    _write(context, builder, kind, place, f".{name}", value)


def _item_type(context: Any) -> Any:
    def typer(table: Any, index: Any) -> Any:
        if isinstance(table, ArrayPointer) and isinstance(index, types.Integer):
            return as_read(table.dtype)
        return table if isinstance(table, StructPointer) else None

    return typer


def _set_item_type(context: Any) -> Any:
    def typer(array: Any, index: Any, value: Any) -> Any:
        fits = isinstance(array, ArrayPointer) and isinstance(index, types.Integer)
        return types.void if fits and context.can_convert(value, array.dtype) else None

    return typer


def _element(context: Any, builder: Any, signature: Any, args: Any, size: int = 1) -> Any:
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    return builder.gep(args[0], [builder.mul(index, _I64(size))], inbounds=True)


def _get_row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _element(context, builder, signature, args, signature.args[0].size)


def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0].dtype
    return _read(context, builder, kind, _element(context, builder, signature, args), kind)


def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> None:
    kind = signature.args[0].dtype
    value = context.cast(builder, args[2], signature.args[2], kind)
    _write(context, builder, kind, _element(context, builder, signature, args), kind, value)


lower_getattr_generic(StructPointer)(_get_field)
lower_setattr_generic(StructPointer)(_set_field)
type_callable(operator.getitem)(_item_type)
type_callable(operator.setitem)(_set_item_type)
lower_builtin(operator.getitem, StructPointer, types.Integer)(_get_row)
lower_builtin(operator.getitem, ArrayPointer, types.Integer)(_get_item)
lower_builtin(operator.setitem, ArrayPointer, types.Integer, types.Any)(_set_item)


def offset(typing: Any, array: Any, start: Any) -> Any:
    """Defines the intrinsic that moves a pointer on by `start` elements or rows."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _element(context, builder, signature, args, getattr(array, "size", 1))

    return array(array, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def _bare(typing: Any, array: Any) -> Any:
    return types.CPointer(array.dtype)(array), lambda context, builder, signature, args: args[0]


@register_jitable  # type: ignore[untyped-decorator]
def as_array(array: Any, size: int) -> Any:
    """The start of a struct's array as the NumPy array that a user's function takes."""
    return carray(_bare(array), size)
