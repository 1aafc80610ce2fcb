"""The trio engine paced by the wall clock, where the scheduler's real disorder is the asynchrony.

Ticks pass whether or not the agents have kept up. An agent that is due is only rung; it collects
its mail whenever trio gets round to it, and what it sends leaves at the tick that has come by then.
So no two such runs are alike.
"""

import time
from collections.abc import Iterable

import trio

from weightmax.agents.contract import Status
from weightmax.jit.compile import Entry, bind
from weightmax.jit.hints import span
from weightmax.runtime.engines.inbox import OneItemChannel
from weightmax.runtime.engines.tasks import Round, TrioEngine, Turn, add_to_round, take_turn
from weightmax.runtime.post.layout import Post
from weightmax.runtime.post.tick import collect, deliver_until_due, dispatch
from weightmax.runtime.society import Society

_LONGEST_NAP = 0.05
"""In seconds, so that a slow pace does not hold Ctrl-C up."""


@Entry
def deliver_next(post: Post, round_: Round) -> None:
    round_.next_tick, round_.count = deliver_until_due(post, round_.until), 0
    for index in span(0, post.due_count):
        box = post.boxes[post.due[index]]
        add_to_round(post, round_, post.due[index], box.due)
        box.due = 0


@Entry
def begin_turn(post: Post, turn: Turn) -> None:
    collect(post, turn.block, turn.lanes, turn.mail)


@Entry
def end_turn(post: Post, turn: Turn) -> None:
    dispatch(post, turn.block, turn.mail)


class PacedEngine(TrioEngine):
    """`pace` is the seconds that one tick takes."""

    def __init__(self, society: Society, pace: float) -> None:
        super().__init__(society)
        self.pace = pace
        self._zero = 0.0
        self._stop = 0
        self._rung: set[int] = set()
        """The agents that have yet to collect their mail."""

    def _compile(self) -> None:
        self._deliver = self._bound(deliver_next)
        self._take_turn = take_turn.address
        self._begin, self._end = (
            bind(entry.address, self.society.post.address, unbound=1)
            for entry in (begin_turn, end_turn)
        )

    async def drive_async(self, stops: Iterable[int]) -> None:
        self._zero = time.perf_counter() - self.society.tick * self.pace
        await super().drive_async(stops)

    def _follow_clock(self) -> None:
        """Deliver all that the wall clock has made due, and ring those whom it concerns."""
        round_, nodes = self._round.header, self._round.nodes
        tick = int((time.perf_counter() - self._zero) // self.pace)
        round_.until = max(min(tick, self._stop), self.society.tick)
        self._deliver()
        while round_.count:
            for node in nodes[: round_.count].tolist():
                if node not in self._rung:
                    self._rung.add(node)
                    self._inboxes[node].send_nowait(self._turns[node])
            self._deliver()

    @trio.lowlevel.enable_ki_protection
    async def _live(self, node: int, inbox: OneItemChannel[Turn]) -> None:
        handle = bind(self._take_turn, self._turns[node].address)
        async for turn in inbox:
            self._follow_clock()
            self._begin(turn.address)
            self._rung.remove(node)
            handle()
            self._follow_clock()
            self._end(turn.address)
            if node in self._rung:  # rung again meanwhile, but the others come first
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
                wake = self._zero + min(self._round.next_tick, stop) * self.pace
                await trio.sleep(max(min(wake, patience) - now, 0))
        finally:
            # Time stands still until everyone who was rung has answered.
            self._stop = post.now
            while self._rung:
                await trio.lowlevel.cancel_shielded_checkpoint()
