"""Sending the user's modules to workers, so that each runs the code that the sweep has imported.

A worker imports them from the text that it was sent. It therefore needs no shared disk, takes no
notice of later edits, and neither reads nor writes cached bytecode.
"""

import ast
import functools
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.jit.sources import Source, digest_of, spec_of


def check_unedited(modules: Mapping[str, Source]) -> None:
    """Raise `InputError` if a module in memory is not what a worker would get from its file.

    One that was imported before weightmax first saw its file is compared with that file.
    """
    loaded = {name: each for name, each in modules.items() if name in sys.modules}
    differing = [name for name, source in loaded.items() if source.edited]
    # Another loader, such as pytest's, may rewrite the code.
    loaders = {name: getattr(spec_of(name), "loader", None) for name in loaded}
    plain = [name for name in loaded if type(loaders[name]) is SourceFileLoader]
    try:
        trees = {name: ast.parse(loaded[name].text, loaded[name].path) for name in plain}
    except SyntaxError as error:
        raise InputError(
            f"{error.filename} has been edited since it was imported: {error}"
        ) from None
    assigned = Counter(
        node.id if isinstance(node, ast.Name) else node.attr
        for tree in trees.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)
    )
    for name, tree in trees.items():
        compiled = {*_code_in(compile(tree, loaded[name].path, "exec", dont_inherit=True))}
        if not _agrees(sys.modules[name], tree.body, loaded[name].path, compiled, assigned):
            differing.append(name)
    if differing:
        raise InputError(
            f"the module {differing[0]} is no longer as in {modules[differing[0]].path}, which is "
            "what workers would run. Reload it or restart Python; or, with workers=1, run it as it "
            "is in memory"
        )


def _agrees(
    scope: Any, body: list[ast.stmt], path: str, compiled: set[CodeType], assigned: Counter[str]
) -> bool:
    """Whether a module or class has the functions of its source, and its constants' values."""
    members = getattr(scope, "__dict__", {})
    for statement in body:
        match statement:
            case ast.ClassDef(name=name, body=inner):
                if not _agrees(members.get(name), inner, path, compiled, assigned):
                    return False
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=value))
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.Constant(value=value))
            ) if assigned[name] == 1 and type(members.get(name)) in (int, float, bool, str):
                if members[name] != value:
                    return False
    functions = [each for each in members.values() if callable(each)]
    codes = [getattr(getattr(each, "py_func", each), "__code__", None) for each in functions]
    return all(code in compiled for code in codes if getattr(code, "co_filename", "") == path)


def _code_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _code_in(inner)


class _Finder:
    """Finds the modules that a worker was sent, ahead of any of the same name on its disk."""

    def __init__(self) -> None:
        self.modules: dict[str, Source] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, *_: Any) -> ModuleSpec | None:
        if (source := self.modules.get(name)) is None:
            if any(sent.startswith(f"{name}.") for sent in self.modules):  # a namespace package
                return PathFinder.find_spec(name, path) or ModuleSpec(name, None, is_package=True)
            return None
        # A module may look for data beside its file, and Numba's cache needs the file to exist.
        file = source.path
        if not Path(file).is_file():
            file = getattr(PathFinder.find_spec(name, path), "origin", None) or _copy(name, source)
        loader: Any = _Loader(name, file)  # the stubs still ask for a method that Python dropped
        return spec_from_file_location(name, file, loader=loader)


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(_finder.modules[fullname].text, self.path)


_finder = _Finder()


def install(modules: dict[str, Source]) -> None:
    """Have imports find these. A cluster's worker outlives sweeps, so it forgets earlier ones."""
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    if modules != _finder.modules:
        for name in _finder.modules:
            sys.modules.pop(name, None)
        _finder.modules = modules


def _copy(name: str, source: Source) -> str:
    stem = Path(_scratch().name, digest_of([source]), *name.split("."))
    file = stem / "__init__.py" if source.path.endswith("__init__.py") else stem.with_suffix(".py")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(source.text)
    return str(file)


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="weightmax-")
