"""The compiled engine: one loop that delivers mail and calls each due agent's handler."""

from collections.abc import Iterable

import numpy as np

from weightmax.agents.contract import Mail, Status
from weightmax.agents.jit import Entry, bind, call
from weightmax.agents.structs import Longs, Struct
from weightmax.runtime.calendar import next_tick
from weightmax.runtime.delivery import collect, deliver
from weightmax.runtime.post import Post
from weightmax.runtime.sending import close_tick, dispatch
from weightmax.runtime.society import Society
from weightmax.runtime.wiring import new_mail


class Roster(Struct):
    until: int
    mail: Mail
    handlers: Longs
    states: Longs


@Entry
def run_ticks(post: Post, roster: Roster) -> None:
    mail = roster.mail
    while post.status == Status.RUNNING:
        tick = next_tick(post.calendar, post.now)
        if tick > roster.until:
            post.now = roster.until
            return
        deliver(post, tick)
        for index in range(post.due_count):
            node = post.due[index]
            collect(post, node, mail)
            call(roster.handlers[node], roster.states[node], mail)
            dispatch(post, node, mail)
        close_tick(post)


class CompiledEngine:
    def __init__(self, society: Society) -> None:
        self.society = society
        table = np.zeros((len(society.names), 2), np.int64)
        table[list(society.agents)] = [agent.handler for agent in society.agents.values()]
        mail = new_mail(society.post, society.ports)
        self._roster = Roster(mail=mail, handlers=table[:, 0], states=table[:, 1])
        self._run = bind(run_ticks.address, society.post.address, self._roster.address)

    def drive(self, stops: Iterable[int]) -> None:
        """Run through the tick of each stop in turn, or until an agent asks for a pause."""
        for stop in stops:
            self._roster.until = stop
            self._run()
            self.society.check()
