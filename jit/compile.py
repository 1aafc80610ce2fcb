"""How kernels are declared and called.

A `kernel` is a building block that other kernels inline. An `Entry` is a compiled function with an
address, so that an engine can call code it knows nothing about; a `Callback` gives a Python
function such an address too.
"""

import ctypes
import functools
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from weightmax.jit import cache
from weightmax.jit.machine_code import (
    MachineCode,
    address_of,
    compile_entry,
    compiler_lock,
    make_callable,
)

f32: Callable[[Any], float] = np.float32  # type: ignore[assignment]
i32: Callable[[Any], int] = np.int32  # type: ignore[assignment]

_log = logging.getLogger("weightmax.compiling")
_raised = threading.local()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from compiled code, where it is inlined."""
    make_callable(function, "alwaysinline")
    return function


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that is left out of line, so that its caller's loop keeps its registers."""
    make_callable(function, "noinline")
    return function


class Entry:
    """A function of structs that returns nothing, compiled when it is first needed."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        self.__doc__ = function.__doc__
        self._address = 0

    @functools.cached_property
    def address(self) -> int:
        # Several threads can be inside a cached property at once.
        with compiler_lock:
            self._address = self._address or address_of(self._load_or_compile())
            return self._address

    def _load_or_compile(self) -> MachineCode:
        structs = [hint for name, hint in get_type_hints(self.function).items() if name != "return"]
        signature = tuple(struct.pointer_type for struct in structs)
        file = cache.file_for(self.function, signature)
        if file and (code := cache.load(file)):
            return code
        _log.info("compiling %s", self.function.__name__)
        with _jit_enabled():
            code = compile_entry(self.function, signature)
        if file:
            cache.save(file, code)
        return code

    def __call__(self, *structs: Any) -> None:
        bind(self.address, *(struct.address for struct in structs))()


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """Kernels cannot run as Python, so `NUMBA_DISABLE_JIT` applies only to users' functions."""
    disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = disabled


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


def peek_raised() -> BaseException | None:
    """What `take_raised` would return."""
    return vars(_raised).get("error")


def take_raised() -> BaseException | None:
    """The first exception raised in a callback on this thread since the last call."""
    return vars(_raised).pop("error", None)  # type: ignore[no-any-return]


def _call(typing: Any, address: Any, *structs: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = [builder.extract_value(args[1], i) for i in range(len(signature.args[1]))]
        # Compiled entries return a null pointer in place of nothing; it is ignored.
        shape = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(args[0], shape.as_pointer()), values)

    return numba.void(address, numba.types.StarArgTuple.from_types(structs)), emit


call: Callable[..., None] = intrinsic(_call)
"""In a kernel, run the `Entry` or `Callback` at an address: `call(address, *structs)`."""
