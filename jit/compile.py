"""How kernels are compiled, cached and called. The only place that sets Numba's options.

A `kernel` is a building block that other kernels inline. An `Entry` is a compiled function with an
address, so that an engine can call code it knows nothing about; a `Callback` gives a Python
function such an address too.
"""

import ctypes
import functools
import hashlib
import logging
import os
import re
import threading
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

f32: Callable[[Any], float] = np.float32  # type: ignore[assignment]

_OPTIONS = {"error_model": "numpy", "_nrt": False}
_log = logging.getLogger("weightmax.compiling")
_compiling = threading.RLock()
_raised = threading.local()


def kernel(function: Function) -> Function:
    """Make `function` callable from compiled code, where it is inlined."""
    options = {"forceinline": True, "no_cfunc_wrapper": True, **_OPTIONS}
    return register_jitable(**options)(function)  # type: ignore[no-any-return]


def routine(function: Function) -> Function:
    """A kernel that is left out of line, so that its caller's loop keeps its registers."""
    options = {"forceinline": False, "no_cfunc_wrapper": True, **_OPTIONS}
    return register_jitable(**options)(function)  # type: ignore[no-any-return]


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's own first imports all that compiling needs, which is a third of our start-up."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class Entry:
    """A function of structs that returns nothing, compiled when it is first needed."""

    _compiled: Any

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        self.__doc__ = function.__doc__

    @functools.cached_property
    def address(self) -> int:
        structs = [hint for name, hint in get_type_hints(self.function).items() if name != "return"]
        arguments = tuple(struct.pointer_type for struct in structs)
        folder = _cache_folder(self.function.__module__)
        with _compiling:
            if not (folder and any(folder.glob(f"*/*.{self.function.__name__}-*.nbi"))):
                _log.info("compiling %s", self.function.__name__)
            # Numba reads its cache folder from a global; other users of Numba keep theirs.
            theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
            try:
                self._compiled = CFunc(self.function, (arguments, numba.void), {}, _OPTIONS)
                if folder:
                    self._compiled._cache = _QuickCache(self.function)
                self._compiled.compile()
            finally:
                numba.config.CACHE_DIR = theirs
        return int(self._compiled.address)

    def __call__(self, *structs: Any) -> None:
        bind(self.address, *(struct.address for struct in structs))()


def bind(address: int, *arguments: int, unbound: int = 0) -> Callable[..., None]:
    """A Python callable for the function at `address`, given its first structs' addresses."""
    function = ctypes.PYFUNCTYPE(None, *[ctypes.c_void_p] * (len(arguments) + unbound))(address)
    return functools.partial(function, *map(ctypes.c_void_p, arguments))


class Callback:
    """A Python function that compiled code can `call`, with structs passed as addresses.

    No exception can cross compiled frames. One that is raised waits for `take_raised`, and
    `on_error`, given the same arguments, must make the caller stop.
    """

    def __init__(
        self, function: Callable[..., None], on_error: Callable[..., None], arguments: int = 1
    ) -> None:
        def guarded(*addresses: int) -> None:
            try:
                function(*addresses)
            except BaseException as error:
                vars(_raised).setdefault("error", error)
                on_error(*addresses)

        self._thunk = ctypes.PYFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(guarded)
        self.address: int = ctypes.c_void_p.from_buffer(self._thunk).value or 0


def take_raised() -> BaseException | None:
    """The first exception raised in a callback on this thread since the last call."""
    return vars(_raised).pop("error", None)  # type: ignore[no-any-return]


def _call(typing: Any, address: Any, *structs: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = numba.core.cgutils.unpack_tuple(builder, args[1])
        # Compiled entries return a null pointer in place of nothing; it is ignored.
        shape = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(args[0], shape.as_pointer()), values)

    return numba.void(address, numba.types.StarArgTuple.from_types(structs)), emit


call: Callable[..., None] = intrinsic(_call)
"""In a kernel, run the `Entry` or `Callback` at an address: `call(address, *structs)`."""


@functools.cache
def _cache_folder(module: str) -> Path | None:
    """A folder named after all the source that `module` reaches, or None for no caching.

    Numba itself looks only at the entry's own file, so it would miss an edit to a callee.
    """
    if not module.startswith("weightmax."):
        return None
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and (spec := find_spec(name)) and spec.origin:
            sources[name] = Path(spec.origin).read_bytes()
            waiting += re.findall(r"^from (weightmax\.\S+)", sources[name].decode(), re.MULTILINE)
    digest = hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    folder = Path(numba.config.CACHE_DIR or user_cache, "weightmax", digest[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None
