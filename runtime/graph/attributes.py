"""The attributes of nodes and edges that a run reads, and the values that they may take."""

import difflib
import math
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, get_args

import msgspec.inspect
import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import key_of
from weightmax.runtime.graph.raw import RawGraph
from weightmax.runtime.timing.settings import ATTRIBUTE_PREFIXES, CHANNEL_FIELDS, LONGEST_DELAY

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Limits(NamedTuple):
    low: float
    high: float
    whole: bool = False


def _limits_of(hint: Any) -> Limits:
    """Of a setting with this type."""
    allowed: Any = msgspec.inspect.type_info(hint)
    return FLAG if hint is bool else Limits(allowed.ge, allowed.le, whole=get_args(hint)[0] is int)


FLAG = Limits(0, 1, whole=True)
"""For an attribute that is true or false."""
EDGE_NUMBERS = {
    **{
        prefix + name: _limits_of(field.type)
        for prefix in ATTRIBUTE_PREFIXES.values()
        for name, field in CHANNEL_FIELDS.items()
    },
    "initial_weight": Limits(-_FLOAT32_MAX, _FLOAT32_MAX),
}
NODE_NUMBERS = {
    "rate": Limits(0, _FLOAT32_MAX),
    "rate_end": Limits(0, _FLOAT32_MAX),
    "temperature": Limits(1e-6, 1e6),
    "noise": Limits(1e-6, 1e6),
    "period": Limits(1, LONGEST_DELAY),
}
NODE_KINDS = ("unit", "agent", "payment")
_INDEX = Limits(0, 10**9, whole=True)


def edge_keys(present: Iterable[Any], weight_attribute: str) -> dict[str, Any]:
    """Which of the `present` attributes stands for each of `EDGE_NUMBERS`."""
    present, keys = sorted(present, key=str), {}
    for name in EDGE_NUMBERS:
        wanted = weight_attribute if name == "initial_weight" else name
        if (key := _spelling(wanted, present, "edge")) is not None:
            keys[name] = key
        elif wanted != name:
            raise InputError(
                f"network.weight_attribute = {wanted!r}, but the edges have only {present}"
            )
    for key in present:
        if key not in keys.values():
            _refuse_near_miss(key, [name for name in EDGE_NUMBERS if name not in keys])
    return keys


def _spelling(name: str, present: Iterable[Any], kind: str) -> Any:
    alike = [key for key in present if key_of(key) in (key_of(name), key_of(name) + "ticks")]
    if len(alike) > 1:
        raise InputError(f"the {kind} attributes {alike} all mean {name}; keep one")
    return alike[0] if alike else None


def _refuse_near_miss(key: Any, names: list[str]) -> None:
    """Other attributes are ignored, but to ignore `dealy` or `delay (ms)` would mislead."""
    stem = key_of(re.split(r"[(\[]", str(key))[0])
    for name in names:
        close = difflib.SequenceMatcher(None, stem, key_of(name)).ratio() >= 0.85
        if close or sorted(stem) == sorted(key_of(name)):
            raise InputError(
                f"edges have the attribute {key!r}. Did you mean {name!r}? "
                "Times are in ticks. To have it ignored, give it a less similar name"
            )


def edge_attributes(raw: RawGraph, weight_attribute: str) -> dict[str, NDArray[np.float64]]:
    """In the raw's order, with NaN where an edge has no value."""
    return {
        name: _numbers(
            raw.columns[key], EDGE_NUMBERS[name], key, lambda i: f"edge {raw.edge_name(i)}"
        )
        for name, key in edge_keys(raw.columns, weight_attribute).items()
    }


def node_attribute(raw: RawGraph, name: str, among: Iterable[int]) -> dict[int, Any]:
    """The value at each of those nodes that has one."""
    nodes = [node for node in among if raw.nodes[node]]
    present = set().union(*(raw.nodes[node] for node in nodes))
    if (key := _spelling(name, sorted(present, key=str), "node")) is None:
        return {}
    values = [_stripped(raw.nodes[node].get(key)) for node in nodes]
    given = {node: value for node, value in zip(nodes, values, strict=True) if value is not None}
    if (limits := _INDEX if name == "index" else NODE_NUMBERS.get(name)) is None:
        return given
    owners = list(given)
    numbers = _numbers([*given.values()], limits, key, lambda i: f"node {raw.names[owners[i]]!r}")
    return dict(zip(owners, numbers.tolist(), strict=True))


def _stripped(value: Any) -> Any:
    return value.strip() or None if isinstance(value, str) else value


def _numbers(
    values: list[Any] | NDArray[np.float64], limits: Limits, key: str, owner: Callable[[int], str]
) -> NDArray[np.float64]:
    read = _flag if limits is FLAG else _number
    numbers = values if isinstance(values, np.ndarray) else np.fromiter(map(read, values), float)
    wrong = (numbers < limits.low) | (numbers > limits.high)
    if limits.whole:
        wrong |= np.floor(numbers) < numbers
    if wrong.any():
        value = values[place := int(wrong.argmax())]
        shown = f"{value:.15g}" if isinstance(value, float) else repr(value)
        kind = "a whole number" if limits.whole else "a number"
        span = f"{kind} from {limits.low:,.7g} to {limits.high:,.7g}"
        expected = "true or false" if limits is FLAG else span
        raise InputError(f"{owner(place)} has {key} = {shown:.80}; expected {expected}")
    return numbers


def _flag(value: Any) -> float:
    """As `_number`, but true and false, in any case, are 1 and 0."""
    word = str(value).strip().lower()
    return {"true": 1.0, "false": 0.0, "na": math.nan}.get(word, _number(value))


def _number(value: Any) -> float:
    """NaN for no value, and infinity, which no limits allow, for what is not a number."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return math.nan
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.inf
    return math.inf if number != number or type(value) in (bool, np.bool_) else number
