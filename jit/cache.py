"""Keeping compiled entries on disk, so that only the first run waits for the compiler.

Numba's own cache looks only at an entry's own file, so it would miss an edit to a callee, and it
fails on a damaged file or a full disk. Here the machine code of each entry is one file with a
checksum, in a folder that is named after all that the code depends on:

    ~/.cache/weightmax/PROCESSOR-DIGEST/weightmax.agents.units.bernoulli-DIGEST

A file that is missing, cut or cannot be written costs only the time to compile again.

The cache is all that needs Numba's private names: the three imports from `numba.core`, and a
`cfunc`'s `_library`.
"""

import functools
import os
import pickle
import re
import sys
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import llvmlite
import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
lazy import cloudpickle

from weightmax.jit import sources

compiler_lock: Any = global_compiler_lock
"""LLVM serves one thread at a time, whether for us or for another user of Numba."""


class MachineCode(NamedTuple):
    library: Any
    symbol: str

    @classmethod
    def of(cls, cfunc: Any) -> Self:
        return cls(cfunc._library, cfunc.native_name)

    @property
    def address(self) -> int:
        return int(self.library.get_pointer_to_function(self.symbol))


def file_for(function: Callable[..., Any], signature: Any) -> Path | None:
    """Where this entry's machine code belongs, or None if it is not to be kept."""
    if (folder := _folder(function.__module__)) is None:
        return None
    # The entries that one factory makes differ in their types, or in what they enclose.
    parts = [f"{function.__code__.co_firstlineno} {signature}".encode()]
    if function.__closure__:
        parts.append(cloudpickle.dumps([cell.cell_contents for cell in function.__closure__]))
    name = f"{function.__module__}.{function.__name__.strip('<>')}"
    return folder / f"{name}-{sources.digest(parts)}"


@functools.cache
def _folder(module: str) -> Path | None:
    # The top package lists every public name, and through those would reach every file.
    reached = sources.reached_from(
        [module], lambda name: name != "weightmax" and sources.is_product(name)
    ).values()
    # After an edit, there is no telling which version of the file this process has imported.
    if not reached or any(source.edited for source in reached):
        return None
    system, processor, features = cpu_target.target_context.codegen().magic_tuple()
    options = [numba.config.OPT, numba.config.BOUNDSCHECK, numba.config.DEBUGINFO_DEFAULT]
    versions = [sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__]
    built_with = repr([system, features, options, versions, sources.digest_of(reached)])
    name = re.sub(r"\W", "_", processor) + "-" + sources.digest([built_with.encode()])
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(numba.config.CACHE_DIR or user_cache, "weightmax", name)


def load(file: Path) -> MachineCode | None:
    try:
        stored = zlib.decompress(file.read_bytes())
    except OSError, zlib.error:
        return None
    if b"NRT_" in stored:  # The code names Numba's allocator, which is slow to set up.
        rtsys.initialize(cpu_target.target_context)
    library, symbol = pickle.loads(stored)
    return MachineCode(cpu_target.target_context.codegen().unserialize_library(library), symbol)


def save(file: Path, code: MachineCode) -> None:
    if code.library.has_dynamic_globals:  # It holds addresses that only this process has.
        return
    stored = code.library.serialize_using_object_code(), code.symbol
    partial = file.with_name(f".{uuid.uuid4().hex}")
    with suppress(OSError):
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(zlib.compress(pickle.dumps(stored)))
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
