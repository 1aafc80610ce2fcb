"""The trio engine: every agent is a task that awaits its own inbox channel.

One more task is the post. It sends each due agent its mail and waits until all have sent theirs
back, so virtual time moves on only when every task is idle. trio runs the tasks in a shuffled
order, but outboxes are dispatched in the order in which their agents became due.
"""

from collections.abc import Iterable

import trio

from weightmax.agents.contract import Mail, Status
from weightmax.agents.errors import InputError
from weightmax.agents.jit import Entry, bind
from weightmax.agents.structs import Struct
from weightmax.runtime.calendar import next_tick
from weightmax.runtime.delivery import collect, deliver
from weightmax.runtime.post import Post
from weightmax.runtime.sending import close_tick, dispatch
from weightmax.runtime.society import Society
from weightmax.runtime.wiring import new_mail


class Round(Struct):
    until: int
    mails: list[Mail]
    """One for each agent, in the order of their nodes."""


@Entry
def hand_out(post: Post, round_: Round) -> None:
    """Deliver until some agents are due, and fill their mails. None is due if time is up."""
    post.due_count = 0
    while post.due_count == 0:
        tick = next_tick(post.calendar, post.now)
        if tick > round_.until:
            post.now = round_.until
            return
        deliver(post, tick)
    for index in range(post.due_count):
        collect(post, post.due[index], round_.mails[post.due[index] - post.first_neuron])


@Entry
def take_back(post: Post, round_: Round) -> None:
    for index in range(post.due_count):
        dispatch(post, post.due[index], round_.mails[post.due[index] - post.first_neuron])
    close_tick(post)


def inside_trio() -> bool:
    try:
        trio.lowlevel.current_task()
    except RuntimeError:
        return False
    return True


class TrioEngine:
    def __init__(self, society: Society) -> None:
        self.society = society
        post = society.post
        self._mails = {node: new_mail(post, {node: port}) for node, port in society.ports.items()}
        self._inboxes: dict[int, trio.MemorySendChannel[Mail]] = {}
        self._outbox, self._replies = trio.open_memory_channel[Mail](len(self._mails))
        self._compile()
        for agent in society.agents.values():
            _ = agent.handler  # compile now, not in the time of the run

    def _compile(self) -> None:
        post, self._round = self.society.post, Round(mails=list(self._mails.values()))
        self._hand_out = bind(hand_out.address, post.address, self._round.address)
        self._take_back = bind(take_back.address, post.address, self._round.address)

    def drive(self, stops: Iterable[int]) -> None:
        """Run through the tick of each stop in turn, or until an agent asks for a pause."""
        if inside_trio():
            raise InputError("inside a trio task, await simulation.run_async() or advance_async()")
        trio.run(self.drive_async, stops)

    async def drive_async(self, stops: Iterable[int]) -> None:
        """Cancelling takes effect between two ticks, so the society stays whole."""
        failure: BaseException | None = None
        async with trio.open_nursery() as nursery:
            for node in self.society.agents:
                self._inboxes[node], inbox = trio.open_memory_channel[Mail](1)
                nursery.start_soon(self._shielded, node, inbox, name=self.society.names[node])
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

    async def _shielded(self, node: int, inbox: trio.MemoryReceiveChannel[Mail]) -> None:
        with trio.CancelScope(shield=True):
            await self._live(node, inbox)

    async def _live(self, node: int, inbox: trio.MemoryReceiveChannel[Mail]) -> None:
        """An agent's whole life. It blocks only on its inbox, and ends when that is closed."""
        handle, outbox = bind(*self.society.agents[node].handler, unbound=1), self._outbox
        async for mail in inbox:
            handle(mail.address)
            outbox.send_nowait(mail)

    async def _run_until(self, stop: int) -> None:
        post, due, replies = self.society.post.header, self.society.post.due, self._replies
        self._round.until = stop
        while post.status == Status.RUNNING:
            await trio.lowlevel.checkpoint_if_cancelled()
            self._hand_out()
            if not (waiting := post.due_count):
                return
            for node in due[:waiting].tolist():
                self._inboxes[node].send_nowait(self._mails[node])
            with trio.CancelScope(shield=True):
                for _ in range(waiting):
                    try:
                        replies.receive_nowait()
                    except trio.WouldBlock:
                        await replies.receive()
            self._take_back()
