"""The trio engine: every agent is a task that awaits its own inbox channel.

One more task is the post. It sends each due agent its mail and waits until all have sent theirs
back, so virtual time moves on only when every task is idle. trio runs the tasks in a shuffled
order, but outboxes are dispatched in the order in which their agents became due.
"""

from collections.abc import Iterable

import trio

from weightmax.agents.contract import Agent, Mail, Status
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


async def live(
    agent: Agent, inbox: trio.MemoryReceiveChannel[Mail], outbox: trio.MemorySendChannel[Mail]
) -> None:
    """An agent's whole life. It blocks only on its inbox, and ends when that is closed."""
    handler, state = agent.handler
    handle = bind(handler, state, unbound=1)
    async for mail in inbox:
        handle(mail.address)
        outbox.send_nowait(mail)


class TrioEngine:
    def __init__(self, society: Society) -> None:
        self.society = society
        post = society.post
        self._mails = {node: new_mail(post, {node: port}) for node, port in society.ports.items()}
        self._round = Round(mails=list(self._mails.values()))
        self._hand_out = bind(hand_out.address, post.address, self._round.address)
        self._take_back = bind(take_back.address, post.address, self._round.address)
        for agent in society.agents.values():
            _ = agent.handler  # compile now, not in the time of the run

    def drive(self, stops: Iterable[int]) -> None:
        """Run through the tick of each stop in turn, or until an agent asks for a pause."""
        trio.run(self.drive_async, stops)

    async def drive_async(self, stops: Iterable[int]) -> None:
        """Cancelling takes effect between two ticks, so the society stays whole."""
        failure: BaseException | None = None
        outbox, replies = trio.open_memory_channel[Mail](len(self._mails))
        inboxes = {}
        async with trio.open_nursery() as nursery:
            for node, agent in self.society.agents.items():
                inboxes[node], inbox = trio.open_memory_channel[Mail](1)
                nursery.start_soon(_shielded, agent, inbox, outbox, name=self.society.names[node])
            try:
                for stop in stops:
                    await self._run_until(stop, inboxes, replies)
                    self.society.check()
            except BaseException as error:  # raised below, where no exception group wraps it
                failure = error
            for sender in inboxes.values():
                sender.close()
        if failure:
            raise failure

    async def _run_until(
        self,
        stop: int,
        inboxes: dict[int, trio.MemorySendChannel[Mail]],
        replies: trio.MemoryReceiveChannel[Mail],
    ) -> None:
        post, due = self.society.post.header, self.society.post.due
        self._round.until = stop
        while post.status == Status.RUNNING:
            await trio.lowlevel.checkpoint_if_cancelled()
            self._hand_out()
            if not (waiting := post.due_count):
                return
            for node in due[:waiting].tolist():
                inboxes[node].send_nowait(self._mails[node])
            with trio.CancelScope(shield=True):
                for _ in range(waiting):
                    try:
                        replies.receive_nowait()
                    except trio.WouldBlock:
                        await replies.receive()
            self._take_back()


async def _shielded(
    agent: Agent, inbox: trio.MemoryReceiveChannel[Mail], outbox: trio.MemorySendChannel[Mail]
) -> None:
    with trio.CancelScope(shield=True):
        await live(agent, inbox, outbox)
