"""The trio engine paced by the wall clock, where the scheduler's real disorder is the asynchrony.

Ticks pass whether or not the agents have kept up. An agent that is due is only rung; it collects
its mail whenever trio gets round to it, and what it sends leaves at the tick that has come by then.
So no two such runs are alike.
"""

import time
from collections.abc import Iterable

import trio

from weightmax.agents.contract import Mail, Status
from weightmax.jit.compile import Entry, bind
from weightmax.jit.structs import Struct
from weightmax.runtime.engines.inbox import OneItemChannel
from weightmax.runtime.engines.tasks import TrioEngine
from weightmax.runtime.post.delivery import collect, deliver_until_due
from weightmax.runtime.post.layout import Post
from weightmax.runtime.post.sending import close_tick, dispatch
from weightmax.runtime.society import Society

_LONGEST_NAP = 0.05
"""In seconds, so that a slow pace does not hold Ctrl-C up."""


class Turn(Struct):
    until: int
    next_tick: int
    node: int
    mail: Mail


@Entry
def deliver_next(post: Post, turn: Turn) -> None:
    turn.next_tick = deliver_until_due(post, turn.until)


@Entry
def begin_turn(post: Post, turn: Turn) -> None:
    collect(post, turn.node, turn.mail)


@Entry
def end_turn(post: Post, turn: Turn) -> None:
    dispatch(post, turn.node, turn.mail)
    close_tick(post)


class PacedEngine(TrioEngine):
    """`pace` is the seconds that one tick takes."""

    def __init__(self, society: Society, pace: float) -> None:
        super().__init__(society)
        self.pace = pace
        self._zero = 0.0
        self._stop = self._rung = 0

    def _compile(self) -> None:
        post, self._turn = self.society.post, Turn()
        self._deliver = bind(deliver_next.address, post.address, self._turn.address)
        self._begin, self._end = (
            bind(entry.address, post.address, unbound=1) for entry in (begin_turn, end_turn)
        )

    async def drive_async(self, stops: Iterable[int]) -> None:
        self._zero = time.perf_counter() - self.society.post.now * self.pace
        await super().drive_async(stops)

    def _follow_clock(self) -> None:
        """Deliver all that the wall clock has made due, and ring those whom it concerns."""
        post, due = self.society.post.header, self.society.post.due
        tick = int((time.perf_counter() - self._zero) // self.pace)
        self._turn.header.until = max(min(tick, self._stop), post.now)
        while post.status == Status.RUNNING:
            self._deliver()
            if not post.due_count:
                return
            self._rung += post.due_count
            for node in due[: post.due_count].tolist():
                self._inboxes[node].send_nowait(self._mails[node])

    @trio.lowlevel.enable_ki_protection
    async def _live(self, node: int, inbox: OneItemChannel[Mail]) -> None:
        handle = bind(*self.society.agents[node].handler, unbound=1)
        turn, due = Turn(node=node, mail=self._mails[node]), self.society.post.boxes["due"]
        async for mail in inbox:
            self._follow_clock()
            self._begin(turn.address)
            handle(mail.address)
            self._follow_clock()
            self._end(turn.address)
            self._rung -= 1
            if due[node]:  # rung again meanwhile, but the others come first
                await trio.lowlevel.cancel_shielded_checkpoint()

    async def _run_until(self, stop: int) -> None:
        """Returns early, like a pause, rather than sleep for long."""
        post, self._stop = self.society.post.header, stop
        patience = time.perf_counter() + _LONGEST_NAP
        try:
            while post.status == Status.RUNNING and post.now < stop:
                self._follow_clock()
                if self._rung:
                    await trio.lowlevel.checkpoint()
                    continue
                if (now := time.perf_counter()) >= patience:
                    return
                wake = self._zero + min(self._turn.next_tick, stop) * self.pace
                await trio.sleep(max(min(wake, patience) - now, 0))
        finally:
            # Time stands still until everyone who was rung has answered.
            self._stop = post.now
            while self._rung:
                await trio.lowlevel.cancel_shielded_checkpoint()
