"""The trio engine: every agent is a task that awaits its own inbox channel.

One more task is the post. It sends each due agent its mail and waits until all have answered, so
virtual time moves on only when every task is idle. A neuron's task runs its block's handler for its
own lane alone. trio runs the tasks in a shuffled order, but outboxes are dispatched block by block.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress

import trio

from weightmax.agents.contract import Mail
from weightmax.agents.errors import InputError
from weightmax.jit.compile import Entry, bind, call, kernel
from weightmax.jit.hints import set_bits, span
from weightmax.jit.simd import LANES
from weightmax.jit.structs import Address, Ints, Struct
from weightmax.runtime.engines.inbox import OneItemChannel
from weightmax.runtime.post.layout import Post
from weightmax.runtime.post.tick import collect, deliver_until_due, dispatch
from weightmax.runtime.society import Society


class Round(Struct):
    until: int
    next_tick: int
    mails: list[Mail]
    """One for each block of agents."""
    count: int
    nodes: Ints
    """The agents that are to be sent their mail."""


class Turn(Struct):
    """What one agent's task needs to call its handler."""

    function: Address
    state: Address
    block: int
    lanes: int
    mail: Mail


@kernel
def add_to_round(post: Post, round_: Round, block: int, lanes: int) -> None:
    for lane in set_bits(lanes):
        round_.nodes[round_.count] = post.nodes[block * LANES + lane]
        round_.count += 1


@Entry
def next_round(post: Post, round_: Round) -> None:
    """Send the last round's outboxes, and fill the next round's inboxes, unless time is up."""
    for index in span(0, post.due_count):
        block = post.due[index]
        dispatch(post, block, round_.mails[block - post.sensor_blocks])
    deliver_until_due(post, round_.until)
    round_.count = 0
    for index in span(0, post.due_count):
        block = post.due[index]
        lanes = post.boxes[block].due
        add_to_round(post, round_, block, lanes)
        collect(post, block, lanes, round_.mails[block - post.sensor_blocks])


@Entry
def take_turn(turn: Turn) -> None:
    turn.mail.lanes = turn.lanes
    call(turn.function, turn.state, turn.mail)


def inside_trio() -> bool:
    try:
        trio.lowlevel.current_task()
    except RuntimeError:
        return False
    return True


class TrioEngine:
    def __init__(self, society: Society) -> None:
        self.society = society
        mails = {block: society.new_mail([block]) for block in society.blocks}
        self._round = Round(mails=list(mails.values()), nodes=list(society.agents))
        self._turns = {}
        for block, nodes in society.blocks.items():
            function, state = society.agents[nodes[0]].handler
            for lane, node in enumerate(nodes):
                self._turns[node] = Turn(
                    function=function, state=state, block=block, lanes=1 << lane, mail=mails[block]
                )
        self._inboxes: dict[int, OneItemChannel[Turn]] = {}
        self._unanswered, self._all_answered = 0, OneItemChannel[bool]()
        self._compile()

    def _compile(self) -> None:
        """Now, and not in the time of the run."""
        self._next_round = self._bound(next_round)
        self._take_turn = take_turn.address

    def _bound(self, entry: Entry) -> Callable[..., None]:
        return bind(entry.address, self.society.post.address, self._round.address)

    def drive(self, stops: Iterable[int]) -> None:
        """Run through the tick of each stop in turn, or until an agent asks for a pause."""
        if inside_trio():
            raise InputError("inside a trio task, await simulation.run_async() or advance_async()")
        trio.run(self.drive_async, stops)

    @trio.lowlevel.enable_ki_protection
    async def drive_async(self, stops: Iterable[int]) -> None:
        """Cancelling and Ctrl-C take effect between two ticks, so the society stays whole."""
        failure: BaseException | None = None
        async with trio.open_nursery() as nursery:
            for node in self.society.agents:
                inbox = self._inboxes[node] = OneItemChannel()
                nursery.start_soon(self._live, node, inbox, name=self.society.names[node])
            try:
                for stop in stops:
                    await self._run_until(stop)
                    self.society.check()
            except BaseException as error:  # raised below, where no exception group wraps it
                failure = error
            for sender in self._inboxes.values():
                sender.close()
        if failure:
            raise failure

    @trio.lowlevel.enable_ki_protection
    async def _live(self, node: int, inbox: OneItemChannel[Turn]) -> None:
        """An agent's whole life. It blocks only on its inbox, and ends when that is closed."""
        handle = bind(self._take_turn, self._turns[node].address)
        with suppress(trio.EndOfChannel):
            while True:
                await inbox.receive()
                handle()
                self._unanswered -= 1
                if not self._unanswered:
                    self._all_answered.send_nowait(True)

    async def _run_until(self, stop: int) -> None:
        round_, nodes = self._round.header, self._round.nodes
        inboxes, turns = self._inboxes, self._turns
        round_.until = stop
        await trio.lowlevel.checkpoint_if_cancelled()
        try:
            self._next_round()
            while round_.count:
                self._unanswered = round_.count
                for node in nodes[: round_.count].tolist():
                    inboxes[node].send_nowait(turns[node])
                await self._all_answered.receive()
                await trio.lowlevel.checkpoint_if_cancelled()
                self._next_round()
        finally:
            if round_.count:  # Send what has been answered, and start no more.
                round_.until = self.society.tick
                self._next_round()
