"""The trio engine: every agent is a task that awaits its own inbox channel.

One more task is the post. It sends each due agent its mail and waits until all have sent theirs
back, so virtual time moves on only when every task is idle. trio runs the tasks in a shuffled
order, but outboxes are dispatched in the order in which their agents became due.
"""

from collections.abc import Iterable
from contextlib import suppress

import trio

from weightmax.agents.contract import Mail, Status
from weightmax.agents.errors import InputError
from weightmax.jit.compile import Entry, bind
from weightmax.jit.structs import Struct
from weightmax.runtime.engines.inbox import OneItemChannel
from weightmax.runtime.post.delivery import collect, deliver_until_due
from weightmax.runtime.post.layout import Post
from weightmax.runtime.post.sending import close_tick, dispatch
from weightmax.runtime.post.wiring import new_mail
from weightmax.runtime.society import Society


class Round(Struct):
    until: int
    mails: list[Mail]
    """One for each agent, in the order of their nodes."""


@Entry
def hand_out(post: Post, round_: Round) -> None:
    """Deliver until some agents are due, and fill their mails. None is due if time is up."""
    deliver_until_due(post, round_.until)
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
        self._inboxes: dict[int, OneItemChannel[Mail]] = {}
        self._unanswered, self._all_answered = 0, OneItemChannel[bool]()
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
    async def _live(self, node: int, inbox: OneItemChannel[Mail]) -> None:
        """An agent's whole life. It blocks only on its inbox, and ends when that is closed."""
        handle = bind(*self.society.agents[node].handler, self._mails[node].address)
        with suppress(trio.EndOfChannel):
            while True:
                await inbox.receive()
                handle()
                self._unanswered -= 1
                if not self._unanswered:
                    self._all_answered.send_nowait(True)

    async def _run_until(self, stop: int) -> None:
        post, due = self.society.post.header, self.society.post.due
        inboxes, mails = self._inboxes, self._mails
        self._round.until = stop
        while post.status == Status.RUNNING:
            await trio.lowlevel.checkpoint_if_cancelled()
            self._hand_out()
            if not post.due_count:
                return
            self._unanswered = post.due_count
            for node in due[: post.due_count].tolist():
                inboxes[node].send_nowait(mails[node])
            await self._all_answered.receive()
            self._take_back()
