"""Holding Ctrl-C, or a request to terminate, back until a simulation is between two ticks."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType
from typing import Any, NoReturn


class Terminated(SystemExit):
    """What SIGTERM raises, as Ctrl-C raises `KeyboardInterrupt`."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


def _terminate(number: int, frame: FrameType | None) -> NoReturn:
    raise Terminated


class Interrupt:
    """True once a signal has come."""

    number = 0

    def __bool__(self) -> bool:
        return self.number != 0

    def __call__(self, number: int, frame: FrameType | None) -> None:
        impatient, self.number = number == self.number == signal.SIGINT, number
        if _is_stuck(frame) or (impatient and _can_raise_in(frame)):
            self.throw()

    def throw(self) -> NoReturn:
        raise KeyboardInterrupt if self.number == signal.SIGINT else Terminated


def _callers(frame: FrameType | None) -> Iterator[tuple[str, FrameType]]:
    while frame:
        yield frame.f_globals.get("__name__", ""), frame
        frame = frame.f_back


def _can_raise_in(frame: FrameType | None) -> bool:
    """Not among trio's tasks, which would wait for the one that died, unless in users' own code."""
    modules = [module for module, _ in _callers(frame)]
    return "weightmax.jit.compile" in modules or not any(m.startswith("trio.") for m in modules)


def _is_stuck(frame: FrameType | None) -> bool:
    """In an agent's task that does not await, so that the end of the tick may never come."""
    return any(
        module == "weightmax.agents.python.task_loop"
        and getattr(caller.f_locals.get("self"), "stuck", False)
        for module, caller in _callers(frame)
    )


@contextmanager
def _handled(handler: Any, replaceable: dict[int, list[Any]]) -> Iterator[None]:
    """A signal with any other handler than those listed belongs to the program around us."""
    on_main = threading.current_thread() is threading.main_thread()
    taken = {
        number: signal.signal(number, handler)
        for number, handlers in replaceable.items()
        if on_main and signal.getsignal(number) in handlers
    }
    try:
        yield
    finally:
        for number, earlier in taken.items():
            signal.signal(number, earlier)


def raising_on_terminate() -> AbstractContextManager[None]:
    """Within this block SIGTERM raises `Terminated`, rather than ending the process unannounced."""
    return _handled(_terminate, {signal.SIGTERM: [signal.SIG_DFL]})


@contextmanager
def deferred_interrupt(*, terminate: bool = False) -> Iterator[Interrupt]:
    """A signal is raised on leaving the outermost such block. A second Ctrl-C is raised at once.

    SIGTERM is held back with `terminate`, or within `raising_on_terminate`.
    """
    replaceable: dict[int, list[Any]] = {
        signal.SIGINT: [signal.default_int_handler],
        signal.SIGTERM: [_terminate, signal.SIG_DFL] if terminate else [_terminate],
    }
    if threading.current_thread() is threading.main_thread():
        for number in replaceable:
            if isinstance(outer := signal.getsignal(number), Interrupt):
                yield outer
                return
    with _handled(interrupt := Interrupt(), replaceable):
        yield interrupt
    if interrupt:
        interrupt.throw()
