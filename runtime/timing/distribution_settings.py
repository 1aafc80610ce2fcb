"""The ways to write a distribution of delay, and the one table that they all come to."""

import math
import os
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.runtime.timing.units import Quantity, TickLength

type Written = dict[str, Any]
"""A `name` and its parameters, or a `file` and perhaps its `column`. Either may have a `unit`."""

NO_DISTRIBUTION = "none"
_CALL = re.compile(r"\s*(?:(?:scipy\.)?stats\.)?(\w+)\s*(?:\((.*)\))?\s*", re.DOTALL)
_FORMS = (
    "one of SciPy's, as {name = 'expon', scale = 20} or 'expon(scale=20)', "
    "or a file of measured delays, as 'delays.csv' or {file = 'delays.csv', unit = 'ms'}"
)


def is_file_name(text: str) -> bool:
    return _CALL.fullmatch(text) is None


def as_text(written: Any) -> str:
    """A table in the form that fits in a cell, such as `expon(scale=20)`."""
    if not isinstance(written, Mapping):
        return str(written).strip()
    rest = ", ".join(f"{key}={value}" for key, value in written.items() if key != "name")
    return f"{written.get('name', '')}({rest})"


def as_table(given: Any, key: str, tick: TickLength) -> Written:
    """With `loc` and `scale` in ticks. Whether SciPy knows the rest is found when it is used."""
    shown = f"{key} = {given!r:.200}"
    if isinstance(given, str | os.PathLike):
        given = _parsed(os.fspath(given), shown)
    if not isinstance(given, Mapping) or ("name" in given) == ("file" in given):
        raise InputError(f"{shown}: expected {_FORMS}")
    table: Written = {}
    for name, value in given.items():
        subject = f"{key}.{name} = {value!r:.80}"
        if name in ("name", "file", "unit") or (name == "column" and "file" in given):
            if not isinstance(value, str | os.PathLike):
                raise InputError(f"{subject}: expected text")
            table[name] = os.fspath(value)
        elif "file" in given:
            raise InputError(f"{subject}: a file takes only column and unit")
        elif (ticks := tick.converted(value, Quantity.TIME, subject)) is None:
            table[str(name)] = _number(value, subject)
        elif name in ("loc", "scale") and "unit" not in given:
            table[name] = float(ticks)
        else:
            raise InputError(
                f"{subject}: only loc and scale can be times. Or write plain numbers, and give "
                "the whole distribution a unit, such as unit = 'ms'"
            )
    return table


def _parsed(text: str, shown: str) -> Written:
    if (call := _CALL.fullmatch(text)) is None:
        return {"file": text}
    table = {"name": call[1]}
    for argument in filter(str.strip, (call[2] or "").replace(";", ",").split(",")):
        name, equals, value = (part.strip(" '\"") for part in argument.partition("="))
        if not equals or name in table:
            raise InputError(f"{shown}: name each parameter once, as in 'lognorm(s=0.5, scale=20)'")
        table[name] = value
    return table


def _number(value: Any, subject: str) -> float:
    try:
        number = float(value) if isinstance(value, Real | str) else math.nan
    except ValueError, OverflowError:
        number = math.nan
    if isinstance(value, bool) or not math.isfinite(number):
        raise InputError(f"{subject}: expected a finite number")
    return number
