"""The code that ran: which source files a module depends on, and what they held.

Compiled kernels, checkpoints and the rows of a sweep all outlive the process that made them, and
each may be used again only by the same code. All three find that code here, by following import
statements. For example, `reached_from(["weightmax.agents.units"], is_product)` has
`agents/units.py`, the `agents/rng.py` that it imports, and so on down to this file.

A file can be edited while a process goes on running what it imported earlier. So each file's text
is remembered from the first time that it is seen, which for weightmax's own files is when this
module is imported. A source that has changed since is `edited`, and its digest is that of neither
version.
"""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NamedTuple, cast

_PACKAGES = ("weightmax", *(f"weightmax.{name}" for name in ("jit", "agents", "envs", "runtime")))
# Parsing the files would cost a tenth of a tiny run. A false match only adds a file.
_IMPORT = re.compile(
    r"[\n;:][ \t]*(?:lazy +)?(?:from +([\w.]+) +)?import +(\([^)]*\)|(?:\\\r?\n|[^\n;])*)"
)

_first_texts: dict[str, bytes] = {}
_first_specs: dict[str, ModuleSpec] = {}


class Source(NamedTuple):
    path: str
    text: bytes
    """What the file holds now. It is empty if the file has gone."""
    first_text: bytes

    @property
    def edited(self) -> bool:
        return self.text != self.first_text


def digest(parts: Iterable[bytes]) -> str:
    """Sixteen hexadecimal digits that stand for these parts, in this order."""
    hashes = (hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:16]


def digest_of(sources: Iterable[Source]) -> str:
    texts = (text for source in sources for text in (source.text, source.first_text))
    return digest(text.replace(b"\r\n", b"\n") for text in texts)


def source_at(path: str) -> Source:
    text = b""
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        text = file.read()
    return Source(path, text, _first_texts.setdefault(path, text))


def is_product(module: str) -> bool:
    """Whether a module is part of weightmax. The demos are programs like any user's."""
    return module.split(".")[0] == "weightmax" and not module.startswith("weightmax.demos")


@functools.cache
def product_files() -> list[str]:
    """Every source file of weightmax, in the same order whether installed or in a checkout."""
    files: dict[str, str] = {}
    for package in _PACKAGES:
        top = Path(cast(Any, spec_of(package)).origin).parent
        for folder, inner, names in top.walk():  # `rglob` would take five times as long.
            inner[:] = set(inner) - {"__pycache__"}
            start = ".".join([package, *folder.relative_to(top).parts])
            files |= {f"{start}.{n}": f"{folder}{os.sep}{n}" for n in names if n.endswith(".py")}
    return [files[name] for name in sorted(files) if is_product(name)]


def is_users(module: str) -> bool:
    """Whether a module belongs neither to Python, nor to an installed library, nor to weightmax."""
    package = module.split(".")[0]
    if is_product(module) or package in ("", "__main__") or package in sys.stdlib_module_names:
        return False
    if (spec := spec_of(package)) is None:
        return False
    place = next(iter(spec.submodule_search_locations or ()), spec.origin)
    return place is not None and not _holds_libraries(Path(place).parent)


@functools.cache
def _holds_libraries(folder: Path) -> bool:
    return folder.name.endswith("-packages") or any(folder.glob("*.dist-info"))


def reached_from(modules: Iterable[str], within: Callable[[str], bool]) -> dict[str, Source]:
    """These modules and all that they import, by name, as far as `within` holds. None is run."""
    found: dict[str, Source] = {}
    seen, waiting = set(), list(modules)
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        if not within(name) or (spec := spec_of(name)) is None:
            continue
        if (path := spec.origin or "").endswith(".py"):
            if not is_product(name) and _first_specs.get(path) is not spec:
                _first_specs[path] = spec  # It is new, or has been reloaded.
                _first_texts.pop(path, None)
            found[name] = source_at(path)
            waiting += _imported_by(found[name].text, spec.parent or "")
    return dict(sorted(found.items()))


@functools.lru_cache(maxsize=1024)
def _imported_by(text: bytes, package: str) -> list[str]:
    names = [package] if package else []
    for base, rest in _IMPORT.findall("\n" + text.decode("utf-8-sig", "replace")):
        words = re.findall(r"\w[\w.]*", rest)
        if not base:
            names += words
            continue
        with suppress(ImportError):
            base = resolve_name(base, package)
            names += [base, *(f"{base}.{word}" for word in words)]  # Each may be a module.
    return names


def spec_of(module: str) -> ModuleSpec | None:
    """As `importlib.util.find_spec`, which would run the packages above the module."""
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    package, path = module.rpartition(".")[0], None
    if package and not (path := getattr(spec_of(package), "submodule_search_locations", None)):
        return None
    for finder in sys.meta_path:
        with suppress(ImportError, KeyError, ValueError):
            if spec := finder.find_spec(module, path):
                return spec
    return None


for _path in product_files():
    source_at(_path)
