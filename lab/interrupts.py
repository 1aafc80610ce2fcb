"""Holding Ctrl-C, or a request to terminate, back until a simulation is between two ticks."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

_UNTOUCHED: dict[int, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
}
"""A signal with any other handler belongs to the program that we are part of."""


class Interrupt:
    """True once a signal has come."""

    number = 0

    def __bool__(self) -> bool:
        return self.number != 0

    def __call__(self, number: int, frame: FrameType | None) -> None:
        impatient, self.number = number == self.number == signal.SIGINT, number
        if impatient and _can_raise_in(frame):
            self.throw()

    def throw(self) -> NoReturn:
        raise KeyboardInterrupt if self.number == signal.SIGINT else SystemExit(128 + self.number)


def _can_raise_in(frame: FrameType | None) -> bool:
    """Not among trio's tasks, which would wait for the one that died, unless in users' own code."""
    while frame and (module := frame.f_globals.get("__name__", "")) != "weightmax.jit.compile":
        if module.startswith("trio."):
            return False
        frame = frame.f_back
    return True


@contextmanager
def deferred_interrupt(*, terminate: bool = False) -> Iterator[Interrupt]:
    """A signal is raised on leaving the outermost such block. A second Ctrl-C is raised at once."""
    numbers = [signal.SIGINT, signal.SIGTERM] if terminate else [signal.SIGINT]
    if threading.current_thread() is not threading.main_thread():
        yield Interrupt()
        return
    for number in _UNTOUCHED:
        if isinstance(outer := signal.getsignal(number), Interrupt):
            yield outer
            return
    interrupt = Interrupt()
    taken = [number for number in numbers if signal.getsignal(number) == _UNTOUCHED[number]]
    for number in taken:
        signal.signal(number, interrupt)
    try:
        yield interrupt
    finally:
        for number in taken:
            signal.signal(number, _UNTOUCHED[number])
    if interrupt:
        interrupt.throw()
