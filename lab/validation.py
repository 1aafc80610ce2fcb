"""Checking plain tables against the settings' types, with errors that a person can act on."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, get_args, get_origin

import msgspec
from msgspec import inspect

from weightmax.agents.errors import InputError
from weightmax.runtime.timing import Section

Kind = TypeVar("Kind", bound=Section)


def nearest(name: str, known: Iterable[str]) -> str:
    """A suggestion to append to an error, or nothing."""
    close = difflib.get_close_matches(name, list(known), n=1, cutoff=0.5)
    return f" Did you mean {close[0]!r}?" if close else ""


def checked(table: Any, kind: type[Kind], prefix: str = "") -> Kind:
    fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
    if isinstance(table, kind):
        table = msgspec.to_builtins(table)
    if not isinstance(table, Mapping):
        raise InputError(f"{prefix[:-1]} = {table!r}: expected a table of {', '.join(fields)}")
    values = {}
    for name, value in table.items():
        if name not in fields:
            full = {known.rpartition(".")[2]: known for known in reversed(_keys(kind, prefix))}
            hint = nearest(str(name), [*fields, *full])
            for short, known in full.items():
                hint = hint.replace(repr(short), repr(known))
            raise InputError(
                f"unknown setting {prefix}{_leaf(name, value)}.{hint} "
                f"{prefix[:-1] or 'The top level'} has {', '.join(fields)}."
            )
        values[fields[name].name] = _value(value, fields[name].type, prefix + name)
    for name, field in fields.items():
        if field.required and name not in table:
            raise InputError(f"{prefix}{name} is missing")
    return kind(**values)


def _is_section(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Section)


def _keys(kind: Any, prefix: str) -> list[str]:
    """Every dotted key, the shallow ones first."""
    fields = msgspec.structs.fields(kind)
    keys = [prefix + field.encode_name for field in fields]
    for field in fields:
        if _is_section(field.type):
            keys += _keys(field.type, f"{prefix}{field.encode_name}.")
    return keys


def _leaf(name: Any, value: Any) -> str:
    if isinstance(value, Mapping) and value:
        return f"{name}.{_leaf(*next(iter(value.items())))}"
    return f"{name} = {value!r}"


def _value(value: Any, hint: Any, key: str) -> Any:
    if _is_section(hint):
        return checked(value, hint, f"{key}.")
    if get_origin(hint) is tuple and _is_section(row := get_args(hint)[0]):
        if not isinstance(value, list | tuple):
            raise InputError(f"{key} = {value!r}: expected a list of tables")
        return tuple(checked(item, row, f"{key}[{i}].") for i, item in enumerate(value))
    try:
        return msgspec.convert(_plain(value), hint, strict=False)
    except msgspec.ValidationError:
        allowed = inspect.type_info(hint)
        advice = nearest(str(value), map(str, getattr(allowed, "values", ())))
        raise InputError(f"{key} = {value!r}: expected {_describe(allowed)}.{advice}") from None


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's own."""
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _describe(allowed: Any) -> str:
    match allowed:
        case inspect.Metadata():
            return _describe(allowed.type)
        case inspect.UnionType():
            given = [kind for kind in allowed.types if not isinstance(kind, inspect.NoneType)]
            return ", or ".join(map(_describe, given))
        case inspect.LiteralType():
            return "one of " + ", ".join(map(repr, allowed.values))
        case inspect.VarTupleType():
            return f"a list with each item {_describe(allowed.item_type)}"
        case inspect.IntType() | inspect.FloatType():
            noun = "a whole number" if isinstance(allowed, inspect.IntType) else "a number"
            if allowed.ge is None:
                return noun
            top = f"below {allowed.lt:,}" if allowed.le is None else f"{allowed.le:,}"
            return f"{noun} from {allowed.ge:,} to {top}"
        case inspect.BoolType():
            return "true or false"
        case inspect.StrType():
            return "text"
    return "a table"
