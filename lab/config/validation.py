"""Checking plain tables against the settings' types, with errors that a person can act on."""

import os
import re
import reprlib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, get_args, get_origin

import msgspec
from msgspec import inspect

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import nearest as nearest
from weightmax.plugins.imports import name_of
from weightmax.runtime.timing.distribution_settings import as_table
from weightmax.runtime.timing.settings import Section
from weightmax.runtime.timing.units import NO_LENGTH, Quantity, TickLength, quantity_of

_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxother, _SHORT.maxlist, _SHORT.maxtuple = 200, 200, 12, 12


def checked[Kind: Section](
    table: Any, kind: type[Kind], prefix: str = "", root: Any = None, tick: TickLength = NO_LENGTH
) -> Kind:
    """`root` is the outermost section, where suggestions are also looked for.

    Times that have a unit become ticks of the length `tick`.
    """
    fields, root = _fields(kind), root or kind
    if isinstance(table, kind):
        table = {key: getattr(table, field.name) for key, field in fields.items()}
    if not isinstance(table, Mapping):
        raise _refusal(prefix[:-1], table, f"a table of {', '.join(fields)}")
    values = {}
    for name, value in table.items():
        if name not in fields:
            raise _unknown(prefix, [str(name)], value, kind, root)
        values[fields[name].name] = _value(value, fields[name].type, prefix + name, root, tick)
    for name, field in fields.items():
        if field.required and name not in table:
            raise InputError(
                f"{prefix}{name} is missing: expected {_describe(inspect.type_info(field.type))}"
            )
    return kind(**values)


def check_key(key: str, root: type[Section]) -> None:
    """Refuse a dotted key that names no setting, whatever its value."""
    path = key.split(".")
    hint: Any = root
    for depth, name in enumerate(path):
        if _is_section(hint):
            if name not in _fields(hint):
                prefix = "".join(f"{part}." for part in path[:depth])
                raise _unknown(prefix, path[depth:], "auto", hint, root)
            hint = _fields(hint)[name].type
        else:
            hint = _named_section(hint)


def quantity_at(key: str, root: type[Section]) -> Quantity | None:
    """What the setting with this dotted key measures, if it is a time or a rate."""
    hint: Any = root
    for name in key.split("."):
        if not _is_section(hint):
            hint = _named_section(hint)
        elif field := _fields(hint).get(name):
            hint = field.type
        else:
            return None
    return quantity_of(hint)


def expect(argument: str, value: Any, kind: Any, expected: str) -> None:
    """Refuse an argument of the public API that is not an instance of `kind`."""
    if not isinstance(value, kind):
        raise InputError(f"{argument} = {value!r:.80}: expected {expected}")


def keys_of(kind: type[Section], prefix: str = "") -> list[str]:
    """The dotted key of every table and setting, the shallow ones first."""
    keys = [prefix + name for name in _fields(kind)]
    for name, field in _fields(kind).items():
        if _is_section(field.type):
            keys += keys_of(field.type, f"{prefix}{name}.")
        elif row := _named_section(field.type):
            keys += keys_of(row, f"{prefix}{name}.NAME.")
    return keys


def _fields(kind: Any) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(kind)}


def _is_section(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Section)


def _named_section(hint: Any) -> Any:
    """The section that tables such as `[interventions.NAME]` hold, or None."""
    return (
        get_args(hint)[1] if get_origin(hint) is dict and _is_section(get_args(hint)[1]) else None
    )


def _unknown(prefix: str, path: Sequence[str], value: Any, kind: Any, root: Any) -> InputError:
    while isinstance(value, Mapping) and value:
        name, value = next(iter(value.items()))
        path = [*path, str(name)]
    typed, everywhere = ".".join(path), keys_of(root)
    own = [prefix + key for key in keys_of(kind)]
    # A real name in the wrong table, as when a line is added at the end of a file, comes first.
    misplaced = [key for key in everywhere if f".{key}".endswith(f".{typed}")]
    if misplaced := [key for key in misplaced if key in own] or misplaced:
        advice = f" Did you mean {' or '.join(map(repr, misplaced[:2]))}?"
    else:
        close = _misspelt(typed, prefix, own, everywhere)
        advice = f" Did you mean {close!r}?" if close else ""
    return InputError(
        f"unknown setting {prefix}{typed} = {_shown(value)}.{advice} "
        f"{prefix[:-1] or 'The top level'} has {', '.join(_fields(kind))}."
    )


def _misspelt(typed: str, prefix: str, own: list[str], everywhere: list[str]) -> str | None:
    """The key that `typed` may be a slip for. One in another table must be very close."""
    for keys, least_likeness in [(own, 0.7), (everywhere, 0.85)]:
        meant = {key.rpartition(".")[2]: key for key in reversed(keys)}
        meant |= {key.removeprefix(prefix): key for key in keys}
        # Keys in one table share its name, so the last part must be alike by itself too.
        for close in get_close_matches(typed.casefold(), meant, cutoff=least_likeness):
            if get_close_matches(typed.casefold().rpartition(".")[2], [close.rpartition(".")[2]]):
                return meant[close]
    # As in `learning_rate` or `hidden_sizes`.
    words = re.split(r"[\W_]+", typed.rpartition(".")[2].casefold())
    named = {key.rpartition(".")[2]: key for key in reversed(own)}
    return next((named[word] for word in reversed(words) if word in named), None)


def _value(value: Any, hint: Any, key: str, root: Any, tick: TickLength) -> Any:
    if _is_section(hint):
        return checked(value, hint, f"{key}.", root, tick)
    if row := _named_section(hint):
        if not isinstance(value, Mapping) or not all(
            isinstance(item, Mapping | row) for item in value.values()
        ):
            raise _refusal(key, value, f"tables with names, as in [{key}.NAME]")
        rows = value.items()
        return {str(name): checked(own, row, f"{key}.{name}.", root, tick) for name, own in rows}
    if (quantity := quantity_of(hint)) is Quantity.DISTRIBUTION:
        return _distributions(value, hint, key, tick)
    if isinstance(value, Mapping):
        for name, item in value.items():
            if isinstance(item, float) and item != item:
                raise _refusal(f"{key}.{name}", item, "a number")
        if hint != dict[str, Any]:  # the options of environments and agents pass untouched
            value = {name: _plain(item) for name, item in value.items()}
    plain = _in_ticks(_plain(value), hint, key, tick) if quantity else _plain(value)
    # One item stands for a list of one.
    for attempt in [plain] if isinstance(plain, list) else [plain, [plain]]:
        try:
            return msgspec.convert(attempt, hint, strict=False)
        except msgspec.ValidationError, OverflowError, UnicodeError:
            continue
    allowed = inspect.type_info(hint)
    advice = nearest(str(value), _choices(allowed))
    if isinstance(value, str) and "," in value:
        advice += " Write decimals as 0.5, thousands as 40000 and lists as [16, 8]."
    elif quantity and tick:
        example = "'3 ms'" if quantity is Quantity.TIME else "'500 Hz' or '0.5/ms'"
        advice += f" A tick is {tick.text(1)}, and a value with a unit is written as {example}."
    raise _refusal(key, value, _describe(allowed), advice)


def _distributions(value: Any, hint: Any, key: str, tick: TickLength) -> Any:
    """One distribution, or a table of them by name."""
    if get_origin(hint) is not dict:
        return None if value is None else as_table(value, key, tick)
    if not isinstance(value, Mapping):
        raise _refusal(key, value, "a table of distributions by name")
    return {str(name): as_table(one, f"{key}.{name}", tick) for name, one in value.items()}


def _in_ticks(value: Any, hint: Any, key: str, tick: TickLength) -> Any:
    if isinstance(value, list):
        return [_in_ticks(item, hint, key, tick) for item in value]
    if not isinstance(value, str):
        return value
    subject = f"{key} = {_shown(value)}"
    if (ticks := tick.converted(value, quantity_of(hint) or Quantity.TIME, subject)) is None:
        return value
    allowed = inspect.type_info(hint)
    number = getattr(allowed, "types", [allowed])[0]
    if isinstance(number, inspect.IntType):
        return tick.whole(ticks, subject, number.ge or 0)
    return float(ticks)


def _refusal(key: str, value: Any, expected: str, advice: str = "") -> InputError:
    return InputError(f"{key} = {_shown(value)}: expected {expected}.{advice}")


def _shown(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else _SHORT.repr(value)


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's own, and paths, classes and functions as names."""
    if callable(value):
        return name_of(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _choices(allowed: Any) -> list[str]:
    if isinstance(allowed, inspect.UnionType):
        return [choice for kind in allowed.types for choice in _choices(kind)]
    return list(map(str, getattr(allowed, "values", ())))


def _describe(allowed: Any) -> str:
    match allowed:
        case inspect.Metadata():
            return _describe(allowed.type)
        case inspect.UnionType():
            given = [kind for kind in allowed.types if not isinstance(kind, inspect.NoneType)]
            return ", or ".join(map(_describe, given))
        case inspect.LiteralType():
            return "one of " + ", ".join(map(repr, allowed.values))
        case inspect.VarTupleType() | inspect.ListType():
            return f"a list with each item {_describe(allowed.item_type)}"
        case inspect.TupleType():
            return f"a list of {len(allowed.item_types)}: {_describe(allowed.item_types[0])}, ..."
        case inspect.IntType() | inspect.FloatType():
            bounds = [
                f" {words} {bound:,}"
                for words, bound in [
                    ("from", allowed.ge),
                    ("above", allowed.gt),
                    ("to", allowed.le),
                    ("to below", allowed.lt),
                ]
                if bound is not None
            ]
            return f"a {'whole ' * isinstance(allowed, inspect.IntType)}number{''.join(bounds)}"
        case inspect.BoolType():
            return "true or false"
        case inspect.StrType():
            return "text"
    return "a table"
