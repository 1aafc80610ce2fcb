"""A Python agent's attributes as named arrays, so that checkpoints need no pickle.

Containers and numbers go into one JSON document, and arrays beside it. Two names for one object,
and views of one array, still share their contents when they are restored.
"""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.jit.structs import State

_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_TABLES = {kind.__name__: kind for kind in (dict, Counter)}
_FACTORIES = {kind.__name__: kind for kind in (int, float, list, dict, set)}


def packed(attributes: Mapping[str, Any], owner: str) -> State:
    packer = _Packer()
    document = {}
    for name, value in attributes.items():
        try:
            document[name] = packer.pack(value)
        except TypeError as error:
            raise InputError(
                f"{owner} cannot be saved: self.{name} holds {error}. Keep state in numbers, text, "
                "NumPy arrays, lists, tuples, dicts, sets and deques; if it never changes, "
                f"write `constants = [{name!r}]` in the class"
            ) from None
    return {"memory": np.frombuffer(json.dumps(document).encode(), np.uint8), **packer.arrays}


def unpacked(state: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    made: dict[int, Any] = {}

    def unpack(item: Any) -> Any:
        if not isinstance(item, list):
            return item
        number, *description = item
        if description:
            made[number] = build(number, *description)
        return made[number]

    def build(number: int, kind: str, content: Any, detail: Any = None) -> Any:
        if kind in ("array", "scalar"):
            array = state[f"memory.{number}"].copy().reshape(content)
            return array if kind == "array" else array[()]
        if kind == "view":
            base, (shape, offset, strides) = unpack(content), detail
            return np.ndarray(shape, base.dtype, base, offset, strides)
        if kind == "generator":
            generator = np.random.default_rng(0)
            generator.bit_generator.state = content
            return generator
        items = map(unpack, content)
        if kind == "deque":
            return deque(items, detail)
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](items)
        table = dict(zip(items, items, strict=True))
        return defaultdict(_FACTORIES[detail], table) if detail else _TABLES[kind](table)

    return {name: unpack(item) for name, item in json.loads(state["memory"].tobytes()).items()}


class _Packer:
    def __init__(self) -> None:
        self.arrays: State = {}
        self._numbers: dict[int, int] = {}
        self._open: set[int] = set()

    def pack(self, value: Any) -> Any:
        """A plain value, `[number, kind, ...]`, or `[number]` for an object met before."""
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._open:
            raise TypeError(f"a {type(value).__name__} that contains itself")
        if id(value) in self._numbers:
            return [self._numbers[id(value)]]
        number = self._numbers[id(value)] = len(self._numbers)
        self._open.add(id(value))
        description = self._describe(value, number)
        self._open.remove(id(value))
        return [number, *description]

    def _describe(self, value: Any, number: int) -> list[Any]:
        kind = type(value)
        if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufc":
            base = value.base
            if (
                type(base) is np.ndarray
                and base.dtype == value.dtype
                and value.size
                and base.flags.c_contiguous
            ):
                offset = value.ctypes.data - base.ctypes.data
                return ["view", self.pack(base), [value.shape, offset, value.strides]]
            self.arrays[f"memory.{number}"] = np.array(value, order="C")
            return ["array" if kind is np.ndarray else "scalar", value.shape]
        if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
            return ["generator", value.bit_generator.state]
        if kind is deque or kind in _COLLECTIONS.values():
            return [kind.__name__, [*map(self.pack, value)], getattr(value, "maxlen", None)]
        factory = value.default_factory if kind is defaultdict else None
        if kind in _TABLES.values() or factory in _FACTORIES.values():
            items = [self.pack(part) for pair in value.items() for part in pair]
            return [kind.__name__, items, factory and factory.__name__]
        raise TypeError(f"an object of type {kind.__name__}")
