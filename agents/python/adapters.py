"""A user's unit kind or payment rule, as something that a neuron can call.

    def unit(drive, u): return output, score        # u is uniform in [0, 1)
    def payment(w, z, reward): return amounts       # one for each input

A plain function is called back in Python. A Numba function is compiled into an adapter, which
turns to Python only to have a failure repeated there and so explained.
"""

import ctypes
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from weightmax.agents.errors import InputError
from weightmax.agents.optimizer import TOO_LARGE
from weightmax.agents.payments import Bill
from weightmax.agents.python.mail import array_at, finite_number, finite_row
from weightmax.agents.rng import draw
from weightmax.agents.units import Choice
from weightmax.jit.compile import Callback, call, kernel
from weightmax.jit.internals import COMPILE_ERRORS, tuple_setitem
from weightmax.jit.pointers import as_array
from weightmax.jit.structs import Struct

Function = Callable[..., Any]

UNIT_FORM = "a unit is a function (drive, u) that returns (output, score)"
PAYMENT_FORM = "a payment rule is a function (w, z, reward) that returns an amount for each input"

_READ_ONLY = numba.types.Array(numba.float32, 1, "C", readonly=True)


class _Adapter(Callback):
    def __init__(self, in_python: Callable[[int], None], struct: type[Struct]) -> None:
        super().__init__(in_python, lambda at: setattr(struct.header_at(at), "failed", True))
        self._struct = struct

    def speed_up(self, build: Callable[[int], Function], form: str) -> None:
        """`build` is given the address of the Python version, to fall back on."""
        signature = numba.void(self._struct.pointer_type)
        try:
            self._compiled = numba.cfunc(signature, error_model="numpy")(build(self.address))
        except COMPILE_ERRORS as error:
            raise InputError(f"{form}. Numba could not compile this one so:\n{error}") from None
        self.address = self._compiled.address


def required_arguments(function: Function) -> int:
    """How many positional arguments have no default; 0 if it is no function."""
    if not inspect.isfunction(plain := getattr(function, "py_func", function)):
        return 0
    return plain.__code__.co_argcount - len(plain.__defaults__ or ())


@kernel
def _fraction(random_bits: Any) -> Any:
    """Strictly between 0 and 1, so that a logarithm or an inverse distribution is safe."""
    return ((random_bits >> 12) + 0.5) * 2.0**-52


def unit_answer(answer: Any) -> tuple[float, float, float]:
    """The output, the score and the probability."""
    if not isinstance(answer, tuple) or len(answer) not in (2, 3):
        raise TypeError(f"{UNIT_FORM}, but this one returned {answer!r}")
    output, score = finite_number(answer[0], "the output"), finite_number(answer[1], "the score")
    return output, score, float(answer[2]) if len(answer) == 3 else 1.0


@functools.cache
def unit_from(function: Function) -> Callback:
    """Every argument after the first gets a random number of its own."""
    if (draws := required_arguments(function) - 1) < 1:
        raise InputError(UNIT_FORM)

    def in_python(address: int) -> None:
        me = Choice.header_at(address)
        bits = [me.random_bits]
        if draws > 1:
            bits += draw(np.uint64(bits[0]), np.arange(1, draws)).tolist()
        drive = ctypes.c_float.from_address(me.drive).value
        answer = function(drive, *map(_fraction, bits))
        me.output, ctypes.c_float.from_address(me.score).value, me.probability = unit_answer(answer)

    def build(fallback: int) -> Function:
        blank = (0.0,) * draws

        @numba.njit  # type: ignore[untyped-decorator]
        def answer_for(drive: float, chances: tuple[float, ...]) -> Any:
            return function(drive, *chances)

        def compiled(me: Choice) -> None:
            chances = tuple_setitem(blank, 0, _fraction(me.random_bits))
            for i in range(1, draws):
                chances = tuple_setitem(chances, i, _fraction(draw(me.random_bits, i)))
            try:
                answer = answer_for(np.float64(me.drive[0]), chances)
                me.output, me.score[0] = answer[0], answer[1]
                me.probability = answer[-1] if len(answer) == 3 else 1.0
                sound = len(answer) <= 3 and abs(me.output) + abs(me.score[0]) < TOO_LARGE
            except Exception:
                sound = False
            if not sound:
                call(fallback, me)

        return compiled

    adapter = _Adapter(in_python, Choice)
    if is_jitted(function):
        adapter.speed_up(build, UNIT_FORM)
    return adapter


@functools.cache
def payment_from(function: Function) -> Callback:
    """A neuron with several rows of weights calls it for each, and pays the sum."""
    if required_arguments(function) != 3:
        raise InputError(PAYMENT_FORM)

    def in_python(address: int) -> None:
        bill = Bill.header_at(address)
        w, z, owed = (array_at(at, np.float32, bill.inputs) for at in (bill.w, bill.z, bill.owed))
        w, z = w.copy(), z.copy()
        w.flags.writeable = z.flags.writeable = False
        owed += finite_row(function(w, z, np.float32(bill.reward)), bill.inputs, "the amounts")

    def build(fallback: int) -> Function:
        @numba.njit((_READ_ONLY, _READ_ONLY, numba.float32))  # type: ignore[untyped-decorator]
        def amounts_for(w: Any, z: Any, reward: float) -> Any:
            return function(w, z, reward)

        def compiled(bill: Bill) -> None:
            inputs, owed = bill.inputs, bill.owed
            w, z = as_array(bill.w, inputs), as_array(bill.z, inputs)
            try:
                sound = _add(owed, amounts_for(w, z, bill.reward), inputs)
            except Exception:
                sound = False
            if not sound:
                call(fallback, bill)

        return compiled

    adapter = _Adapter(in_python, Bill)
    if is_jitted(function):
        adapter.speed_up(build, PAYMENT_FORM)
    return adapter


def _add(owed: Any, amounts: Any, inputs: int) -> bool:
    """In compiled code: add an array or one number to `owed`, unless they are unsound."""
    raise NotImplementedError


@numba.extending.overload(_add)  # type: ignore[untyped-decorator]
def _add_by_type(owed: Any, amounts: Any, inputs: Any) -> Function | None:
    def add_row(owed: Any, amounts: Any, inputs: Any) -> bool:
        sound: bool = len(amounts) == inputs
        for i in range(len(amounts)):
            sound &= abs(amounts[i]) < TOO_LARGE
        for i in range(inputs if sound else 0):
            owed[i] += amounts[i]
        return sound

    def add_number(owed: Any, amounts: Any, inputs: Any) -> bool:
        sound: bool = abs(amounts) < TOO_LARGE
        for i in range(inputs if sound else 0):
            owed[i] += amounts
        return sound

    return add_number if isinstance(amounts, numba.types.Number) else add_row
