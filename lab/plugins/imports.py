"""Which of the user's modules may be imported, and finding `module:Name` in them.

A graph file or a run folder only names code. A module is imported if the user allowed it, or if it
is on Python's path and named in an experiment file or a change that the user gave.
"""

import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import reduce
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import nearest
from weightmax.jit import sources

_MODULE = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"

_allowed: dict[str, str] = {}
"""By module name, what another process would pass to `allow_import`."""
handed_over: dict[str, Any] = {}
"""Classes and functions that the user passed in place of their names."""


def allow_import(*modules: str | os.PathLike[str] | ModuleType) -> None:
    """Import these modules, and let graphs and run folders name what they define.

    Args:
        modules: Each is a module, a module's name or the path of a `.py` file. A name is looked
            for on Python's path, and then in the current folder unless that is a run folder.

    Raises:
        InputError: A module cannot be found, raises as it is imported, or has the name of another.

    Example:
        >>> weightmax.allow_import("my_kinds.py")
        >>> weightmax.evaluate("runs/with-my-kinds")
    """
    for module in modules:
        if not isinstance(module, str | os.PathLike | ModuleType):
            raise InputError(f"cannot import {module!r:.80}: expected a module or a .py file")
        given = module.__name__ if isinstance(module, ModuleType) else os.fspath(module)
        if given.endswith(".py") or "/" in given or os.sep in given:
            _allow_file(Path(given).expanduser().resolve())
        elif not re.fullmatch(_MODULE, given):
            advice = f"; write {given.partition(':')[0]!r} alone" if ":" in given else ""
            raise InputError(f"cannot import {given!r}: expected a module or a .py file{advice}")
        else:
            _allow_name(given)
    sources.reached_from(_allowed, sources.is_users)  # so that a later edit is noticed


def allowed_imports() -> dict[str, str]:
    """By module, what to pass to `allow_import` in another process so that it allows the same."""
    return {name: source for name, source in _allowed.items() if name != "__main__"}


def trust(given: Any) -> None:
    """Allow the installed modules that the user's own settings name, without importing them."""
    if isinstance(given, Mapping):
        for value in given.values():
            trust(value)
    named = isinstance(given, str) and re.fullmatch(rf"({_MODULE}):\S+", given)
    if named and _on_path(named[1].partition(".")[0]):
        _allowed.setdefault(named[1], named[1])


def name_of(thing: Any) -> str:
    """The `module:Name` of a class or function, which `find` then turns back into it."""
    if not hasattr(thing, "__qualname__"):
        raise InputError(f"{thing!r} has no name to be stored under; pass a class or a function")
    module = thing.__module__
    name = plain = f"{module}:{thing.__qualname__}"
    copies = 1
    # Lambdas and local functions can share a name. One at the top level has just been redefined.
    while "<" in plain and handed_over.get(name, thing) is not thing:
        copies += 1
        name = f"{plain}#{copies}"
    handed_over[name] = thing
    if module in sys.modules and module != "__main__":
        _allowed.setdefault(module, module)
    return name


def find(name: str, subject: str) -> Any:
    """The class or function `module:Name`. `subject` is the setting or attribute that names it."""
    module, _, path = name.partition(":")
    # A notebook may have defined it again since it was handed over.
    look_again = module == "__main__" and module in _allowed and path.isidentifier()
    if name in handed_over and not look_again:
        return handed_over[name]
    if "<" in path:
        raise InputError(
            f"{subject} = {name!r} was a lambda or was defined inside a function, so no other "
            "process can find it; define it at the top level of a module"
        )
    home = _imported(module, name, subject)
    try:
        thing = reduce(getattr, path.split("."), home)
    except AttributeError:
        advice = nearest(path, vars(home))
        raise InputError(f"{subject} = {name!r}: {module} has no {path!r}.{advice}") from None
    # Allowing a module does not allow everything that it happens to import.
    origin = str(getattr(thing, "__module__", None))
    if not callable(thing) or not (
        origin in _allowed or origin.partition(".")[0] == home.__name__.partition(".")[0]
    ):
        raise InputError(f"{subject} = {name!r} is not a class or function that {module} defines")
    if module == "__main__":  # which a worker process cannot import
        handed_over[name] = thing
    return thing


def loaded(name: Any) -> Any:
    """What `module:Name` stands for if it is in memory, or else `name`. Nothing is imported."""
    if not isinstance(name, str) or ":" not in name:
        return name
    module, _, path = name.partition(":")
    with suppress(InputError):
        if name in handed_over or (module in _allowed and module in sys.modules):
            return find(name, "")
    return getattr(sys.modules.get(module), "__dict__", {}).get(path, name)


def import_for_env(env_id: str) -> None:
    """Gymnasium would import the module in `module:Name-v0` unasked."""
    module, colon, _ = env_id.partition(":")
    if colon and module not in sys.modules:
        _imported(module, env_id, "env.id")


def _imported(module: str, name: str, subject: str) -> ModuleType:
    if not re.fullmatch(_MODULE, module):
        raise InputError(f"{subject} = {name!r}: expected module:Name, with no path or .py")
    if module not in _allowed:
        if module == "__main__":
            raise InputError(
                f"{subject} = {name!r} was defined in a script or notebook. From there, call "
                "weightmax.allow_import('__main__') first; for other uses, move it to a module"
            )
        raise InputError(
            f"{subject} = {name!r} needs the module {module!r}, and importing a module runs its "
            f"code. If you trust it, add `--import {module}` (or the path of its file); "
            f"in Python, call weightmax.allow_import({module!r})"
        )
    with _blaming(module):
        return import_module(module)


def _on_path(package: str) -> bool:
    return package in sys.modules or importlib.util.find_spec(package) is not None


def _allow_name(name: str) -> None:
    package = name.partition(".")[0]
    importlib.invalidate_caches()
    here = Path.cwd()
    nearby = PathFinder.find_spec(package, [str(here)])
    if not _on_path(package):
        if nearby is None or (here / "run.json").exists():
            raise InputError(
                f"cannot import {name!r}: it is neither on Python's path nor in the current folder "
                "(a run folder is never searched); give the path of its file"
            )
        _load(nearby, here)
    with _blaming(name):
        import_module(name)
    _allowed.setdefault(name, name)


def _allow_file(path: Path) -> None:
    name = path.stem
    importlib.invalidate_caches()
    if not path.exists() or (spec := PathFinder.find_spec(name, [str(path.parent)])) is None:
        raise InputError(f"cannot import {path}: there is no such Python file or package")
    if not name.isidentifier():
        raise InputError(f"cannot import {path}: {name!r} cannot be a module's name; rename it")
    if _on_path(name):
        other = getattr(sys.modules.get(name), "__spec__", None) or importlib.util.find_spec(name)
        if other and other.origin and Path(other.origin).resolve() != Path(spec.origin or path):
            raise InputError(f"cannot import {path}: {name!r} is already {other.origin}; rename it")
    if name not in sys.modules:
        _load(spec, path.parent)
    _allowed[name] = str(path)


class _Neighbours:
    """Finds the files beside an allowed one that it imports later: lazily, or in a function."""

    def __init__(self) -> None:
        self._folders: dict[str, str] = {}

    def add(self, modules: Iterable[str], folder: Path) -> None:
        self._folders |= {name.partition(".")[0]: str(folder) for name in modules}
        if self not in sys.meta_path:
            sys.meta_path.append(self)

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._folders[name]]) if name in self._folders else None


_neighbours = _Neighbours()


def _load(spec: ModuleSpec, folder: Path) -> None:
    """Its folder is on the path, last, only while it loads, so that it finds its neighbours."""
    sys.path.append(str(folder))
    try:
        with _blaming(spec.name):
            import_module(spec.name)
        _neighbours.add(sources.reached_from([spec.name], sources.is_users), folder)
    finally:
        sys.path.remove(str(folder))
    file = spec.name if spec.submodule_search_locations else f"{spec.name}.py"
    _allowed[spec.name] = str(folder / file)


@contextmanager
def _blaming(module: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(f"importing {module!r} raised {described(error)}") from error


def described(error: BaseException) -> str:
    """An exception from the user's code, with the line that raised it."""
    ours = str(Path(__file__).parents[1]), "<frozen", str(Path(importlib.__file__).parent)
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
    where = f" (at {theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{where}"
