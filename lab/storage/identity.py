"""Digests of the code that ran, which tell whether a checkpoint or a sweep's rows still hold.

A digest is the same in every process that runs the same code. It errs on the side of change, since
a false alarm costs only a replay.

The user's code is known in two ways at once. One is its source files and all that they import, as
for kernels (`jit/sources.py`). The other is what is in memory: each function's bytecode, and the
globals, defaults and enclosed values that it uses. That covers scripts and notebooks, which have
no file of their own, and a module that was edited after it had been imported.
"""

import dis
import functools
import inspect
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath
from types import (
    CellType,
    CodeType,
    FunctionType,
    LazyImportType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import msgspec
import numpy as np
lazy import gymnasium

from weightmax.jit import sources
from weightmax.jit.sources import Source
from weightmax.plugins import imports
lazy from weightmax.simulation import Simulation

_PLAIN = (type(None), int, float, complex, str, bytes, range, np.generic, PurePath)
_WRAPPERS: dict[Any, tuple[str, ...]] = {
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget", "fset"),
    MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    CodeType: ("co_code", "co_consts", "co_names"),
}


def product_code() -> str:
    """A digest of every source file of weightmax. An edit or an upgrade changes it."""
    return sources.digest_of(map(sources.source_at, sources.product_files()))


def own_code(simulation: Simulation) -> str:
    """A digest of the user's agents, units, payment rules and environment, and all that they use.

    It does not change with the release of weightmax. Take it before the first tick, because the
    user's code may change its own globals as it runs.
    """
    return code_of(things_used_by(simulation))[0]


def things_used_by(simulation: Simulation) -> list[Any]:
    """The classes and functions that its settings, graph and environment bring in."""
    settings, topology = simulation.settings, simulation.blueprint.topology
    given, held = [*_values_in(settings)], []
    for part in ("agent", "unit", "payment"):
        given += dict.fromkeys(topology.node_attributes.get(part, {}).values())
    layer: Any = simulation.blueprint.env
    while layer is not None:
        given.append(type(layer))
        held += [each for each in vars(layer).values() if _is_foreign_code(each)]
        layer = layer.env if isinstance(layer, gymnasium.Wrapper) else None
    things = [*filter(_is_foreign_code, map(imports.loaded, given)), held]
    spec = gymnasium.registry.get((settings.env.id or "").rpartition(":")[2])
    if spec and spec.namespace != "weightmax":
        things += [imports.loaded(spec.entry_point), spec.kwargs, spec.max_episode_steps]
    return things


def _values_in(section: Any) -> Iterator[Any]:
    if isinstance(section, msgspec.Struct):
        section = msgspec.structs.asdict(section)
    if isinstance(section, dict):
        for value in section.values():
            yield from _values_in(value)
    else:
        yield section


def code_of(things: list[Any], *, installed: bool = True) -> tuple[str, dict[str, Source]]:
    """A digest of these things and all that they use, and the source files among that.

    With `installed`, a library that defines one of `things` itself counts as the user's files do.
    """
    waiting, lines, modules = [*things], [], set()
    defined = map(inspect.unwrap, filter(_is_foreign_code, things if installed else []))
    packages = {_module_of(each).split(".")[0] for each in defined}
    packages -= {"__main__", *sys.stdlib_module_names}
    seen: dict[int, tuple[int, Any]] = {}  # Holding a thing keeps its id from being used again.
    while waiting:
        if isinstance(thing := waiting.pop(), _PLAIN):
            lines.append(repr(thing))
        elif id(thing) in seen:
            lines.append(f"as on line {seen[id(thing)][0]}")
        else:
            if not isinstance(thing, tuple | frozenset | CodeType):
                seen[id(thing)] = len(lines), thing
            parts = _parts_of(thing)
            modules.add(_module_of(thing))
            lines.append(f"{_name_of(thing)} in {len(parts)} parts")
            waiting += parts

    files = sources.reached_from(
        modules, lambda name: name.split(".")[0] in packages or sources.is_users(name)
    )
    return sources.digest(map(str.encode, [*lines, sources.digest_of(files.values())])), files


def _parts_of(thing: Any) -> list[Any]:
    """What else a thing depends on. Most of a library's are known by their names alone."""
    if isinstance(thing, np.ndarray):
        content = thing.tolist() if thing.dtype.hasobject else sources.digest([thing.tobytes()])
        return [thing.shape, str(thing.dtype), content]
    if isinstance(thing, set | frozenset):
        return sorted(thing, key=lambda each: getattr(each, "__qualname__", None) or repr(each))
    if isinstance(thing, tuple | list | dict):
        return [*thing.items()] if isinstance(thing, dict) else [*thing]
    if type(thing) in _WRAPPERS:
        return [getattr(thing, name) for name in _WRAPPERS[type(thing)]]
    members = getattr(thing, "__dict__", {})
    if not (_is_own(_module_of(thing)) or isinstance(thing, SimpleNamespace | Namespace)):
        return [members["__wrapped__"]] if "__wrapped__" in members else []  # as by `numba.njit`
    if isinstance(thing, FunctionType):
        used = globals_used_by(thing)
        enclosed = [cell.cell_contents for cell in thing.__closure__ or () if cell != CellType()]
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *used, *enclosed]
    _import_now(members, [*members])
    # Python's own entries, such as `__file__` and `__slotnames__`, come and go.
    named = [(name, each) for name, each in members.items() if callable(each) or name[:2] != "__"]
    return [thing.__bases__ if isinstance(thing, type) else type(thing), *named]


def globals_used_by(function: FunctionType) -> list[Any]:
    """Their values. Those that are lazy imports are imported, as a call would import them."""
    names = [*_globals_in(function.__code__)]
    _import_now(function.__globals__, names)
    return [function.__globals__.get(name) for name in names]


def _import_now(scope: dict[str, Any], names: Iterable[str]) -> None:
    """A lazy import says nothing of the code behind it, and cannot be pickled."""
    for name in names:
        if isinstance(waiting := scope.get(name), LazyImportType):
            with suppress(Exception):  # It may be optional. If not, the run reports the error.
                scope[name] = waiting.resolve()


def _globals_in(code: CodeType) -> Iterator[str]:
    loads = ("LOAD_GLOBAL", "LOAD_NAME")
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in loads)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_in(inner)


def _module_of(thing: Any) -> str:
    """A decorator's wrapper takes on the `__module__` of what it wraps, but not its globals."""
    if isinstance(thing, ModuleType):
        return thing.__name__
    if isinstance(thing, FunctionType):
        return str(thing.__globals__.get("__name__"))
    return str((thing if isinstance(thing, type) else type(thing)).__module__)


def _name_of(thing: Any) -> str:
    named = isinstance(thing, type | FunctionType | ModuleType | np.ufunc | type(len))
    return str(thing.__name__ if named else type(thing).__name__)


def _is_own(module: str) -> bool:
    return module == "__main__" or sources.spec_of(module) is None or sources.is_users(module)


def _is_foreign_code(thing: Any) -> bool:
    """Whether it can be called, and comes from neither weightmax nor Gymnasium."""
    module = _module_of(thing)
    return callable(thing) and not (sources.is_product(module) or module.startswith("gymnasium."))
