"""An agent as a trio task: subclass `TaskAgent` and write `async def live`."""

import inspect
import math
from abc import abstractmethod
from collections.abc import Mapping, MutableMapping
from dataclasses import replace
from typing import Any, NoReturn

import trio
from numpy.typing import NDArray

from weightmax.agents.contract import NEVER, Place
from weightmax.agents.errors import InputError
from weightmax.agents.python.agent import PythonAgent
from weightmax.agents.python.mail import LONGEST_WAIT, Inbox, Outbox, ticks_to_wait
from weightmax.agents.python.task_loop import TaskLoop

MOST_UNREAD = 10_000


class TaskOutbox(Outbox):
    """One outbox for a task's whole life, which writes to that of the present wake."""

    def __init__(self) -> None:
        self.close()
        self.alarm_at = NEVER

    def follow(self, outbox: Outbox) -> None:
        for name in Outbox.__slots__:
            setattr(self, name, getattr(outbox, name))

    def wake_in(self, ticks: int) -> None:
        """Kept here, since the agent's one alarm must also serve the tasks' deadlines."""
        self.alarm_at = self._mail.now + ticks_to_wait(ticks)


class TaskAgent(PythonAgent):
    """An agent of your own, written as a trio task. On trio's clock, one second is one tick.

    `live` starts at tick 0 and never returns. It may sleep, set deadlines and open nurseries, and
    no time passes while it computes. Tasks that are ready together run in the order in which they
    were started, so a seed gives the same run every time.

    Its `place`, its `rng` and the arrays that count as learned are those of a `PythonAgent`. A
    checkpoint cannot hold a coroutine, so a run with a task is resumed by replaying it.

    Example:
        >>> class Pacemaker(weightmax.TaskAgent):
        ...     async def live(self):
        ...         self.inbox.close()  # it reads no mail
        ...         while True:
        ...             await trio.sleep(self.rng.integers(1, 9))
        ...             self.outbox.spike(1)
    """

    storable = False

    inbox: trio.MemoryReceiveChannel[Inbox]
    """An `Inbox` for each tick at which mail came, an alarm rang or it was time to fire."""
    outbox: TaskOutbox

    def __init__(self, place: Place) -> None:
        if not inspect.iscoroutinefunction(self.live):
            raise TypeError("live must be written with async def, and no yield")
        if type(self).on_mail is not TaskAgent.on_mail:
            raise TypeError("a TaskAgent reads self.inbox in live, so it cannot have an on_mail")
        super().__init__(place)
        self._to_inbox, self.inbox = trio.open_memory_channel[Inbox](MOST_UNREAD)
        self.outbox = TaskOutbox()
        self._loop: TaskLoop | None = None
        self.ports = replace(self.ports, first_wake=0)
        self._bookkeeping.alarm_at = self._bookkeeping.asked_for = 0

    @abstractmethod
    async def live(self) -> None:
        """The agent's whole life. If it returns or raises, the run stops and names the agent."""

    async def _live(self) -> None:
        await self.live()
        raise RuntimeError("live() returned; to fall silent, await trio.sleep_forever()")

    def on_mail(self, inbox: Inbox, outbox: Outbox) -> None:
        own = self.outbox
        inbox.alarm = own.alarm_at <= inbox.now
        if inbox.alarm:
            own.alarm_at = NEVER
        self._loop = self._loop or TaskLoop(self._live)
        own.follow(outbox)
        try:
            # Mail is handed over before deadlines expire, so it wins a tie with one.
            deadline = self._loop.run_until_idle(inbox.now, lambda: self._deliver(inbox))
        finally:
            own.close()
        if (wake := min(deadline, own.alarm_at)) < LONGEST_WAIT:
            outbox.wake_in(math.ceil(wake) - inbox.now)

    def _deliver(self, inbox: Inbox) -> None:
        flagged = inbox.time_to_fire or inbox.stirred or inbox.alarm or inbox.reset
        if flagged or inbox.rewards or inbox.letters:
            try:
                self._to_inbox.send_nowait(inbox)
            except trio.BrokenResourceError:
                pass  # it has closed its inbox
            except trio.WouldBlock:
                raise RuntimeError(
                    f"{MOST_UNREAD:,} items wait in its inbox; read them, or close self.inbox"
                ) from None

    def close(self) -> None:
        if self._loop:
            self._loop.close()

    def variables(self) -> dict[str, MutableMapping[str, Any]]:
        frames = self._loop.frames() if self._loop else ()
        return super().variables() | {
            f"{frame.f_code.co_name}()'s variable ": frame.f_locals
            for frame in frames
            if not frame.f_globals.get("__name__", "").startswith(("trio.", "weightmax.agents."))
        }

    def state(self) -> NoReturn:
        raise InputError(f"agent {self.place.name!r} is a task, which cannot be stored")

    def restore(self, state: Mapping[str, NDArray[Any]]) -> NoReturn:
        self.state()
