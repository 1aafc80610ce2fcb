"""Hashes of the user's objects and code, by which a stored run is known to be still right.

Each is the same in every process, so that a sweep can be finished by another.
"""

import functools
import hashlib
import io
import sys
from collections.abc import Iterable
from pathlib import Path
from types import CellType, CodeType, FunctionType
from typing import Any

import cloudpickle

from weightmax.plugins import imports

_VERSIONED = ("weightmax", "gymnasium", "builtins")
_CONSTANTS = (int, float, str, bytes, type(None))


def digest(data: bytes) -> str:
    return f"content with hash {hashlib.sha256(data).hexdigest()[:16]}"


def of_graph(graph: Any) -> str:
    """Whatever the order in which it was built."""
    items = [*graph.nodes(data=True), *graph.edges(data=True)] if hasattr(graph, "edges") else []
    lines = [
        repr([*names, sorted((str(key), _attribute(value)) for key, value in data.items())])
        for *names, data in items
    ]
    return digest("\n".join(sorted(lines)).encode())


def of_env(env: Any) -> str:
    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        # A script's own class would be pickled with a random number in it.
        def persistent_id(self, thing: Any) -> str | None:
            return _code(thing) if isinstance(thing, type | FunctionType) else None

    Pickler(pickled := io.BytesIO()).dump(env)
    return digest(pickled.getvalue())


def of_code(values: Iterable[Any]) -> dict[str, str]:
    """For those of `values` that are the user's classes and functions, or their `module:Name`."""
    found = {}
    for value in values:
        thing = _named(value) if isinstance(value, str) else value
        if callable(thing) and not _is_versioned(thing):
            found[f"the code of {getattr(thing, '__name__', value)}"] = digest(
                _code(thing).encode()
            )
    return found


def _named(text: str) -> Any:
    module, colon, name = text.partition(":")
    loaded = getattr(sys.modules.get(module), "__dict__", {}) if colon else {}
    return loaded.get(name) or imports.handed_over.get(text)


def _is_versioned(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] in _VERSIONED


def _attribute(value: Any) -> str:
    if isinstance(value, functools.partial):
        return repr([_code(value.func), value.args, value.keywords])
    thing = _named(value) if isinstance(value, str) else value
    return _code(thing) if hasattr(thing, "__qualname__") else repr(value)


def _code(thing: Any, seen: set[Any] | None = None) -> str:
    """Code in a module is known by its file.

    A script or notebook is mostly other things, so there it is known by its bytecode and by the
    code and constants that it refers to.
    """
    seen = set() if seen is None else seen
    for wrapped in ("py_func", "__func__", "fget"):
        if not isinstance(thing, type) and callable(inner := getattr(thing, wrapped, None)):
            thing = inner
    parts: list[Any]
    if isinstance(thing, _CONSTANTS):
        return repr(thing)
    if isinstance(thing, frozenset):
        return repr(sorted(map(_code, thing)))
    if isinstance(thing, type | FunctionType):
        if thing in seen:
            return thing.__qualname__
        seen.add(thing)
    if isinstance(thing, tuple):
        parts = [*thing]
    elif isinstance(thing, CodeType):
        parts = [thing.co_code, thing.co_consts, thing.co_names]
    elif not isinstance(thing, type | FunctionType):
        return "something that may change as it runs"
    elif _is_versioned(thing):
        parts = [thing.__module__, thing.__qualname__]
    elif thing.__module__ != "__main__" and "<" not in thing.__qualname__:
        parts = [thing.__qualname__, _source_of(thing.__module__)]
    elif isinstance(thing, type):
        members = [item for item in vars(thing).items() if callable(item[1]) or item[0][:2] != "__"]
        parts = [thing.__bases__, *members]
    else:
        used = [thing.__globals__.get(name) for name in _names_in(thing.__code__)]
        enclosed = [cell.cell_contents for cell in thing.__closure__ or () if cell != CellType()]
        defaults = [thing.__defaults__, *(thing.__kwdefaults__ or {}).items()]
        parts = [thing.__code__, *defaults, *used, *enclosed]
    return digest(repr([_code(part, seen) for part in parts]).encode())


def _names_in(code: CodeType) -> list[str]:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _source_of(module: str) -> str:
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return digest(file.read_bytes()) if file.suffix == ".py" and file.is_file() else module
