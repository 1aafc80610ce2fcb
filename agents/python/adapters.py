"""A user's unit, trace, update or payment rule, as something that a neuron can call.

A neuron passes one struct, a `Choice` or a `Row`. An adapter extends that struct with the
function's options and state, and has a few lines of code that call the function. Which arguments it
takes is known only now, so they are written as text. For `stdp(z, x, score, state, rate=0.1)`:

    def run(me):
        sound = True
        for i in range(me.inputs + 1):
            state = me.state[me.start + i]
            value = function(me.z[i], me.x[i], me.score, state, rate=me.option_rate)
            sound &= keep_number(value, me.result, i)
            sound &= keep_state(state)
        return sound

The same text is run by Python for a plain function, and compiled for a Numba one, where the
function is inlined and the loop is vectorised. Options are fields and not constants, so a sweep
over them compiles once. Compiled code turns to Python only to have a failure explained.
"""

import ctypes
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.optimizer import TOO_LARGE
from weightmax.agents.payments import Row
from weightmax.agents.python.answers import (
    chance,
    flushed,
    keep_amounts,
    keep_answer,
    keep_number,
    read_only,
)
from weightmax.agents.python.mail import finite_number
from weightmax.agents.python.signature import (
    PARTS,
    Function,
    Number,
    arguments_of,
    first_state,
    options_for,
    plain,
)
from weightmax.agents.replaced import OwnRule
from weightmax.agents.units import Choice
from weightmax.jit.compile import Callback, call, kernel
from weightmax.jit.internals import COMPILE_ERRORS
from weightmax.jit.structs import Float32, Struct, Table

_PER_NEURON = """
def run(me):
    state = me.state[me.lane]
    return keep(function({arguments}), me) & keep_state(state)
"""
_PER_WEIGHT = """
def run(me):
    sound = True
    for i in range(me.inputs + 1):
        state = me.state[me.start + i]
        sound &= keep(function({arguments}), me.result, i)
        sound &= keep_state(state)
    return sound
"""


@dataclass(frozen=True)
class _WithOptions:
    """An `OwnRule`."""

    adapter: _Adapter
    options: tuple[tuple[str, Number], ...]

    @property
    def address(self) -> int:
        return self.adapter.address

    @property
    def state_names(self) -> list[str]:
        return list(first_state(self.adapter.function))

    @property
    def sees_firings(self) -> bool:
        return bool({"x", "output"} & {*self.adapter.arguments})

    def struct_for(self, weights: NDArray[Any], **fields: Any) -> Any:
        adapter = self.adapter
        options = {f"option_{name}": value for name, value in self.options}
        struct = adapter.struct(**fields, **options)
        shape = weights.shape if PARTS[adapter.part].per_weight else weights.shape[:1]
        state: Any = adapter.state.table(np.prod(shape), **first_state(adapter.function))
        struct.state = state.reshape(shape)
        return struct


def own_rule(function: Function, part: str, options: Mapping[str, Any]) -> OwnRule:
    """It takes those of `options` that it has arguments for. Raises `InputError` if it is unfit."""
    taken = options_for(function, options)
    kinds: Any = tuple((name, type(value)) for name, value in taken.items())
    return _WithOptions(_adapter(function, part, kinds), tuple(taken.items()))


@functools.cache
def _adapter(function: Function, part: str, options: tuple[tuple[str, type], ...]) -> _Adapter:
    return _Adapter(function, part, dict(options))


def _struct(name: str, base: type[Struct], fields: Mapping[str, Any]) -> Any:
    return type(name, (base,), {"__annotations__": dict(fields)})


def _defined(text: str, name: str, **names: Any) -> Any:
    exec(text, names)
    return names[name]


def _python_view(struct: Any, state: Any) -> Any:
    """A ctypes structure like that of `struct`, whose pointers can be indexed as in a kernel."""
    floats = ("drive", "score") if issubclass(struct, Choice) else ("w", "z", "x", "result")
    pointers = dict.fromkeys(floats, ctypes.POINTER(ctypes.c_float))
    pointers["state"] = ctypes.POINTER(state._header_type)
    fields = [(name, pointers.get(name, kind)) for name, kind in struct._header_type._fields_]
    return type("InPython", (ctypes.Structure,), {"_fields_": fields})


class _Adapter(Callback):
    def __init__(self, function: Function, part: str, options: Mapping[str, type]) -> None:
        self.function, self.part, self.arguments = function, part, arguments_of(function, part)
        self._names = list(first_state(function))
        self._per_weight = PARTS[part].per_weight
        self.state = _struct("State", Struct, dict.fromkeys(self._names or ["_none"], Float32))
        narrow: dict[type, Any] = {float: Float32} if self._per_weight else {}
        fields = {f"option_{name}": narrow.get(kind, kind) for name, kind in options.items()}
        fields["state"] = Table[self.state]  # type: ignore[name-defined]
        self.struct = _struct("Call", Choice if part == "unit" else Row, fields)
        self._view = _python_view(self.struct, self.state)

        passed = [*self._expressions(), *(f"{name}=me.option_{name}" for name in options)]
        text = (_PER_WEIGHT if self._per_weight else _PER_NEURON).format(
            arguments=", ".join(passed)
        )
        keep = {"unit": keep_answer, "payment": keep_amounts}.get(part, keep_number)
        names = {"keep": keep, "chance": chance, "read_only": read_only, "float32": np.float32}
        # Numba cannot be handed the state as Python sees it.
        in_python = plain(function) if self._names else function
        self._run = _defined(text, "run", function=in_python, keep_state=self._keep_state, **names)
        super().__init__(self._in_python, self._fail)
        if is_jitted(function):
            run = _defined(text, "run", function=function, keep_state=self._state_keeper(), **names)
            self._compile(numba.njit(run, error_model="numpy"))

    def _expressions(self) -> list[str]:
        found = {name: f"float32(me.{name})" for name in ("reward", "score", "output")}
        for name in ("w", "z", "x"):
            found[name] = (
                f"me.{name}[i]" if self._per_weight else f"read_only(me.{name}, me.inputs)"
            )
        found |= {"drive": "1.0 * me.drive[0]", "state": "state"}
        return [
            found.get(name) or f"chance(me.random_bits, {self.arguments[:place].count('u')})"
            for place, name in enumerate(self.arguments)
        ]

    def _fail(self, address: int) -> None:
        self.struct.header_at(address).failed = True

    def _in_python(self, address: int) -> None:
        self._run(self._view.from_address(address))
        if self._names and is_jitted(self.function):  # so its state has now moved twice
            raise ArithmeticError(f"{self.function.__name__} raised, or gave what is not finite")

    def _keep_state(self, state: Any) -> bool:
        for name in self._names:
            value = finite_number(getattr(state, name), f"state.{name}")
            setattr(state, name, flushed(value))
        if misspelt := vars(state):
            raise AttributeError(f"the state has no {next(iter(misspelt))!r}")
        return True

    def _state_keeper(self) -> Function:
        lines = [f"    state.{name} = flushed(state.{name})\n" for name in self._names]
        tests = "".join(f" & (abs(state.{name}) < limit)" for name in self._names)
        text = f"def keep(state):\n{''.join(lines)}    return True{tests}"
        return kernel(_defined(text, "keep", flushed=flushed, limit=np.float32(TOO_LARGE)))  # type: ignore[no-any-return]

    def _compile(self, run: Function) -> None:
        in_python = self.address

        def compiled(me: Any) -> None:
            try:
                sound = run(me)
            except Exception:
                sound = False
            if not sound:
                call(in_python, me)

        try:
            self._compiled = numba.cfunc(numba.void(self.struct.pointer_type))(compiled)
        except COMPILE_ERRORS as error:
            form = PARTS[self.part].form
            raise InputError(f"{form}. Numba could not compile this one so:\n{error}") from None
        self.address = self._compiled.address
