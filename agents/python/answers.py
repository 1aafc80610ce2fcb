"""Making the arguments of a user's function, and checking and keeping what it returns.

Each function here is for Python, where it raises a clear error. Its overload is for compiled code,
where it only returns whether the answer was sound.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from numba.extending import overload

from weightmax.agents.optimizer import NEGLIGIBLE, TOO_LARGE
from weightmax.agents.python.mail import array_at, finite_number, finite_row
from weightmax.agents.python.signature import PARTS, Function
from weightmax.agents.rng import draw
from weightmax.jit.compile import f32, kernel
from weightmax.jit.pointers import as_array

_compiled_as: Callable[[Function], Callable[[Function], Function]] = partial(overload, strict=False)


@kernel
def flushed(value: float) -> float:
    return f32(0) if abs(value) < f32(NEGLIGIBLE) else value


@kernel
def _fraction(random_bits: Any) -> Any:
    """Strictly between 0 and 1, so that a logarithm or an inverse distribution is safe."""
    return ((random_bits >> 12) + 0.5) * 2.0**-52


def chance(random_bits: int, place: int) -> Any:
    """One of a firing's uniform numbers."""
    return _fraction(
        draw(np.uint64(random_bits), np.array([place])).item() if place else random_bits
    )


@_compiled_as(chance)
def _chance(random_bits: Any, place: Any) -> Any:
    return lambda random_bits, place: _fraction(draw(random_bits, place) if place else random_bits)


def _array(floats: Any, count: int) -> Any:
    return array_at(ctypes.addressof(floats.contents), np.float32, count)


def read_only(floats: Any, count: int) -> Any:
    row = _array(floats, count).copy()
    row.flags.writeable = False
    return row


@_compiled_as(read_only)
def _read_only(floats: Any, count: Any) -> Any:
    @numba.njit(_READ_ONLY(_READ_ONLY))  # type: ignore[untyped-decorator]
    def locked(row: Any) -> Any:
        return row

    return lambda floats, count: locked(as_array(floats, count))


_READ_ONLY = numba.types.Array(numba.float32, 1, "C", readonly=True)


def unit_answer(answer: Any) -> tuple[float, float, float]:
    """The output, the score and the probability."""
    if not isinstance(answer, tuple) or len(answer) not in (2, 3):
        raise TypeError(f"{PARTS['unit'].form}, but this one returned {answer!r}")
    output, score = finite_number(answer[0], "the output"), finite_number(answer[1], "the score")
    return output, score, float(answer[2]) if len(answer) == 3 else 1.0


def keep_answer(answer: Any, me: Any) -> bool:
    me.output, me.score[0], me.probability = unit_answer(answer)
    return True


@_compiled_as(keep_answer)
def _keep_answer(answer: Any, me: Any) -> Any:
    def keep(answer: Any, me: Any) -> Any:
        me.output, me.score[0] = answer[0], answer[1]
        me.probability = answer[-1] if len(answer) == 3 else 1.0
        return len(answer) <= 3 and abs(me.output) + abs(me.score[0]) < TOO_LARGE

    return keep


def keep_number(value: Any, results: Any, i: int) -> bool:
    results[i] = flushed(finite_number(value, "what the rule returned"))
    return True


@_compiled_as(keep_number)
def _keep_number(value: Any, results: Any, i: Any) -> Any:
    def keep(value: Any, results: Any, i: Any) -> Any:
        results[i] = flushed(f32(value))
        return abs(f32(value)) < f32(TOO_LARGE)

    return keep


def keep_amounts(amounts: Any, me: Any) -> bool:
    """Add an array, or one number for all inputs, to what is owed."""
    owed = _array(me.result, me.inputs)
    owed += finite_row(amounts, me.inputs, "the amounts")
    return True


@_compiled_as(keep_amounts)
def _keep_amounts(amounts: Any, me: Any) -> Any:
    def add_row(amounts: Any, me: Any) -> bool:
        sound: bool = len(amounts) == me.inputs
        for i in range(len(amounts)):
            sound &= abs(amounts[i]) < TOO_LARGE
        for i in range(me.inputs if sound else 0):
            me.result[i] += amounts[i]
        return sound

    def add_number(amounts: Any, me: Any) -> bool:
        sound: bool = abs(amounts) < TOO_LARGE
        for i in range(me.inputs if sound else 0):
            me.result[i] += amounts
        return sound

    return add_number if isinstance(amounts, numba.types.Number) else add_row
