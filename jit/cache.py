"""Keeping compiled entries on disk, so that only the first run waits for the compiler.

Numba's own cache looks only at an entry's own file, so it would miss an edit to a callee, and it
fails on a damaged file or a full disk. Here the machine code of each entry is one file with a
checksum, in a folder that is named after all that the code depends on:

    ~/.cache/weightmax/PROCESSOR-DIGEST/weightmax.agents.units.bernoulli-DIGEST

A file that is missing, cut or cannot be written costs only the time to compile again.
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
from typing import Any

import llvmlite
import numba
import numpy as np
lazy import cloudpickle

from weightmax.jit import sources
from weightmax.jit.machine_code import MachineCode, processor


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
    system, model, features = processor()
    options = [numba.config.OPT, numba.config.BOUNDSCHECK, numba.config.DEBUGINFO_DEFAULT]
    versions = [sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__]
    built_with = repr([system, features, options, versions, sources.digest_of(reached)])
    name = re.sub(r"\W", "_", model) + "-" + sources.digest([built_with.encode()])
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(numba.config.CACHE_DIR or user_cache, "weightmax", name)


def load(file: Path) -> MachineCode | None:
    try:
        return MachineCode(*pickle.loads(zlib.decompress(file.read_bytes())))
    except OSError, zlib.error:
        return None


def save(file: Path, code: MachineCode) -> None:
    if not code.portable:
        return
    partial = file.with_name(f".{uuid.uuid4().hex}")
    with suppress(OSError):
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(zlib.compress(pickle.dumps(tuple(code))))
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
