"""The attributes of nodes and edges that a run reads, and the values that they may take."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, get_args

import msgspec.inspect
import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import is_missing, key_of, listing
from weightmax.runtime.graph.raw import Column, RawGraph, objects
from weightmax.runtime.timing.distribution_settings import as_text
from weightmax.runtime.timing.settings import ATTRIBUTE_PREFIXES, CHANNEL_FIELDS, LONGEST_DELAY
from weightmax.runtime.timing.units import Quantity, quantity_of

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Limits(NamedTuple):
    low: float
    high: float
    whole: bool = False


def _limits_of(hint: Any) -> Limits:
    """Of a setting with this type. An edge's distribution is kept as its number."""
    if quantity_of(hint) is Quantity.DISTRIBUTION:
        return Limits(0, math.inf, whole=True)
    allowed: Any = msgspec.inspect.type_info(hint)
    return FLAG if hint is bool else Limits(allowed.ge, allowed.le, whole=get_args(hint)[0] is int)


FLAG = Limits(0, 1, whole=True)
"""For an attribute that is true or false."""
SIGN = Limits(-1, 1, whole=True)
WORDS = {
    FLAG: {"true": 1.0, "false": 0.0},
    SIGN: {"excitatory": 1.0, "+": 1.0, "inhibitory": -1.0, "-": -1.0},
}
"""What may stand for a number, in any case."""
EDGE_NUMBERS = {
    **{
        prefix + name: _limits_of(field.type)
        for prefix in ATTRIBUTE_PREFIXES.values()
        for name, field in CHANNEL_FIELDS.items()
    },
    "initial_weight": Limits(-_FLOAT32_MAX, _FLOAT32_MAX),
    "feedback": FLAG,
    "fixed": FLAG,
    "sign": SIGN,
}
EDGE_QUANTITIES = {
    prefix + name: quantity
    for prefix in ATTRIBUTE_PREFIXES.values()
    for name, field in CHANNEL_FIELDS.items()
    if (quantity := quantity_of(field.type)) in (Quantity.TIME, Quantity.RATE) and quantity
}
"""Those that can have a unit."""
DISTRIBUTIONS = [f"{prefix}distribution" for prefix in ATTRIBUTE_PREFIXES.values()]
NODE_NUMBERS = {
    "rate": Limits(0, _FLOAT32_MAX),
    "rate_end": Limits(0, _FLOAT32_MAX),
    "temperature": Limits(1e-6, 1e6),
    "noise": Limits(1e-6, 1e6),
    "leak": Limits(0, 1),
    "period": Limits(1, LONGEST_DELAY),
    "sign": SIGN,
}
NODE_KINDS = ("unit", "agent", "payment")
_IF_UNRELATED = " messages. If it means something else, list it in network.ignore"
_INDEX = Limits(0, 10**9, whole=True)


def edge_keys(present: Iterable[Any], weight_attribute: str) -> dict[str, Any]:
    """Which of the `present` attributes stands for each of `EDGE_NUMBERS`."""
    present, keys = sorted(present, key=str), {}
    for name in EDGE_NUMBERS:
        if name == "capacity" and stands_for(weight_attribute, [name]):
            continue  # A flow network's capacities can be its weights, and then limit nothing.
        wanted = weight_attribute if name == "initial_weight" else name
        if (key := _spelling(wanted, present, "edge")) is not None:
            keys[name] = key
        elif wanted != name:
            raise InputError(
                f"network.weight_attribute = {wanted!r}, but the edges have "
                f"{listing(present) or 'no attributes'}"
            )
    return keys


def stands_for(key: Any, names: Iterable[str]) -> bool:
    """Whether an attribute is one of `names`, perhaps in another case or with its unit added."""
    return any(key_of(key) in (key_of(name), key_of(name) + "ticks") for name in names)


def _spelling(name: str, present: Iterable[Any], kind: str) -> Any:
    alike = [key for key in present if stands_for(key, [name])]
    if len(alike) > 1:
        raise InputError(f"the {kind} attributes {alike} all mean {name}; keep one")
    return alike[0] if alike else None


def edge_attributes(
    raw: RawGraph, weight_attribute: str
) -> tuple[dict[str, NDArray[np.float64]], tuple[str, ...]]:
    """In the order of the graph's edges, with NaN where an edge has no value.

    Also returns the distributions that the edges have, which their attributes number from 1.
    """
    keys = edge_keys(raw.columns, weight_attribute)
    texts = {
        name: ["" if is_missing(cell) else as_text(cell) for cell in raw.columns[keys[name]]]
        for name in keys.keys() & DISTRIBUTIONS
    }
    written = sorted(set().union(*texts.values()) - {""})
    number = {text: float(i) for i, text in enumerate(written, 1)} | {"": math.nan}
    columns = {
        name: np.array([number[text] for text in texts[name]])
        if name in texts
        else edge_numbers(raw, key, EDGE_NUMBERS[name])
        for name, key in keys.items()
    }
    return columns, tuple(written)


def edge_numbers(raw: RawGraph, key: str, limits: Limits) -> NDArray[np.float64]:
    return numbers(raw.columns[key], limits, key, lambda edge: f"edge {raw.edge_name(edge)}")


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
    column = objects([*given.values()])
    checked = numbers(column, limits, key, lambda i: f"node {raw.names[owners[i]]!r}")
    return dict(zip(owners, checked.tolist(), strict=True))


def node_labels(raw: RawGraph, order: list[int]) -> dict[str, list[str]]:
    """Each attribute that is a word or a number, as text, for the nodes in `order`."""
    labels: dict[str, list[str]] = defaultdict(lambda: [""] * len(order))
    for number, node in enumerate(order):
        for key, value in raw.nodes[node].items():
            if np.isscalar(value) and not is_missing(value):
                labels[str(key)][number] = str(value).strip()
    return {key: labels[key] for key in sorted(labels) if not stands_for(key, ["role", "index"])}


def _stripped(value: Any) -> Any:
    if is_missing(value):
        return None
    return value.strip() if isinstance(value, str) else value


def numbers(
    values: Column, limits: Limits, key: str, owner: Callable[[int], str]
) -> NDArray[np.float64]:
    """NaN where there is no value. `owner` names the node or edge whose value is refused."""
    words = WORDS.get(limits)
    read = partial(_word, words) if words else _number
    found = np.fromiter(map(read, values), float) if values.dtype == object else values
    wrong = (found < limits.low) | (found > limits.high)
    if limits.whole:
        wrong |= np.floor(found) < found
    if wrong.any():
        value = values[first := int(wrong.argmax())]
        shown = f"{value:.15g}" if isinstance(value, float) else repr(value)
        kind = "a whole number" if limits.whole else "a number"
        span = f"{kind} from {limits.low:,.7g} to {limits.high:,.7g}"
        expected = {FLAG: "true or false", SIGN: "excitatory or inhibitory, or 1, -1 or 0"}
        advice = _IF_UNRELATED * key_of(key).endswith(("capacity", "queue"))
        raise InputError(
            f"{owner(first)} has {key} = {shown:.80}; expected {expected.get(limits, span)}{advice}"
        )
    return found


def _word(words: dict[str, float], value: Any) -> float:
    """As `_number`, but it also reads `words`."""
    word = str(value).strip().lower()
    return math.nan if word == "na" else words.get(word, _number(value))


def _number(value: Any) -> float:
    """NaN for no value, and infinity, which no limits allow, for what is not a number."""
    if value is None:
        return math.nan
    try:
        return math.inf if type(value) in (bool, np.bool_) else float(value)
    except TypeError, ValueError, OverflowError:
        return math.nan if is_missing(value) else math.inf
