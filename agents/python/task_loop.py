"""A trio run that belongs to one agent, and moves only when that agent is woken.

An agent's tasks cannot live in the engine's own `trio.run`. They must outlast it, since each
`advance` is a new one; their clock must count ticks, even under a caller's loop that counts
seconds; and trio shuffles the tasks that are ready, so that two of them would take their random
draws in either order. So each agent has trio's own scheduler to itself, with three parts replaced:
the clock, the queue of ready tasks, and the outside world, of which there is none.

trio writes its scheduler as a generator, which yields whenever it would wait for the operating
system. `run_until_idle` steps that generator until every task waits for a later tick or for mail.
While it does, trio's record of the thread's current run points to this one.

This is the only file that uses trio's internals.
"""

import contextvars
import math
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from types import FrameType
from typing import Any, NoReturn

import trio
from trio._core._instrumentation import Instruments
from trio._core._run import GLOBAL_RUN_CONTEXT, Runner, unrolled_run
from trio.lowlevel import Task

from weightmax.jit.compile import peek_raised

MOST_TURNS = 100_000
"""That an agent's tasks may take within one tick."""

_STUCK_SECONDS = 1.0


class Stuck(RuntimeError):
    """A signal has ended a task that did not await."""


class _Ticks(trio.abc.Clock):
    now = 0.0
    deadline = math.inf
    """The earliest that any task waits for, as of the last time that all were waiting."""

    def start_clock(self) -> None:
        pass

    def current_time(self) -> float:
        return self.now

    def deadline_to_sleep_time(self, deadline: float) -> float:
        self.deadline = deadline
        return deadline - self.now


class _ReadyTasks:
    """trio takes all that this holds and shuffles them, so it shows one task at a time.

    Those that are ready together run oldest first, and before any that they make ready.
    """

    def __init__(self) -> None:
        self._round: list[Task] = []
        self._next_round: list[Task] = []
        self.append = self._next_round.append

    def __bool__(self) -> bool:
        return bool(self._round or self._next_round)

    def __iter__(self) -> Iterator[Task]:
        if not self._round:
            self._round = sorted(self._next_round, key=lambda task: -task._counter)
            self._next_round.clear()
        return iter(self._round[-1:])

    def clear(self) -> None:
        del self._round[-1:]


def _refuse(*_: object) -> NoReturn:
    raise RuntimeError("an agent's task lives in ticks, so it cannot wait for threads or for I/O")


class _NoOutside:
    def process_events(self, events: object) -> None:
        pass

    def __getattr__(self, name: str) -> NoReturn:
        _refuse()


class _Runner(Runner):
    async def init(self, async_fn: Any, args: Any) -> None:
        async with trio.open_nursery() as self.system_nursery:
            self.system_nursery.start_soon(async_fn, *args)

    def close(self) -> None:
        pass

    current_trio_token = _refuse


class TaskLoop:
    """Runs `main`, which should never end. It must be closed, or trio warns when it is freed."""

    def __init__(self, main: Callable[[], Awaitable[object]]) -> None:
        self._main, self._clock, self._scope = main, _Ticks(), trio.CancelScope()
        outside: Any = _NoOutside()
        self._runner = _Runner(
            clock=self._clock,
            instruments=Instruments(()),
            io_manager=outside,
            entry_queue=outside,
            ki_manager=outside,
            runq=_ReadyTasks(),  # type: ignore[arg-type]
            system_context=contextvars.copy_context(),
            strict_exception_groups=True,
        )
        self._scheduler = unrolled_run(self._runner, self._guarded, (), True)
        self._failure: BaseException | None = None
        self._began = 0.0

    async def _guarded(self) -> None:
        try:
            with self._scope:
                await self._main()
        except BaseException as error:
            while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
                error = error.exceptions[0]
            self._failure = error

    @property
    def stuck(self) -> bool:
        """During `run_until_idle`: whether it has gone on so long that Ctrl-C should not wait."""
        return time.monotonic() - self._began > _STUCK_SECONDS

    def run_until_idle(self, now: int, first: Callable[[], object]) -> float:
        """Call `first` and then run the tasks. Returns the next time that one of them waits for.

        Raises what `main` raised, or `RuntimeError` if the tasks do not let the tick end.
        """
        if isinstance(peek_raised(), Stuck):
            return math.inf  # The run ends with this tick, and this agent may be as stuck as that.
        self._clock.now = float(now)
        try:
            idle = self._run(first)
            if self._failure:
                raise self._failure
        except (KeyboardInterrupt, SystemExit) as interrupt:
            if self.stuck:
                raise Stuck("its task was not awaiting, and was interrupted") from interrupt
            raise
        if not idle:
            raise RuntimeError(
                f"its tasks took {MOST_TURNS:,} turns in one tick; "
                "await the inbox, or sleep for longer than 0"
            )
        return self._clock.deadline

    def close(self) -> None:
        """Cancel the tasks. Their sleeps end at once, and what they raise is dropped."""
        self._clock.now = sys.float_info.max
        if self._runner.tasks:
            self._run(self._scope.cancel)
            self._run(self._scheduler.close)  # in case a task shields itself for ever
        self._failure = RuntimeError("its task ended when the simulation was closed")

    def _run(self, first: Callable[[], object]) -> bool:
        context, hooks = vars(GLOBAL_RUN_CONTEXT), sys.get_asyncgen_hooks()
        outer, self._began = context.copy(), time.monotonic()
        context.clear()
        context["runner"] = self._runner
        sys.set_asyncgen_hooks(None, None)  # or a run around this one would close our generators
        try:
            first()
            if self._runner.init_task is None:
                next(self._scheduler)
            # After each turn the scheduler yields how long it could sleep, or stops with `main`.
            return any(next(self._scheduler, 1) > 0 for _ in range(MOST_TURNS))
        finally:
            sys.set_asyncgen_hooks(*hooks)
            context.clear()
            context.update(outer)

    def frames(self) -> Iterator[FrameType]:
        """Of the coroutines that are waiting, oldest task first."""
        for task in sorted(self._runner.tasks, key=lambda task: task._counter):
            yield from (frame for frame, _ in task.iter_await_frames())
