"""The compiled engine: one loop that delivers mail and calls each due agent's handler."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from weightmax.agents.cohort import LARGEST_COHORT, Cohort
from weightmax.agents.contract import Status
from weightmax.jit.compile import Entry, bind, call, routine
from weightmax.jit.hints import span
from weightmax.jit.structs import Address, Struct, Table, onward
from weightmax.runtime.post.calendar import next_tick
from weightmax.runtime.post.delivery import collect, deliver
from weightmax.runtime.post.layout import Post
from weightmax.runtime.post.sending import close_tick, dispatch
from weightmax.runtime.post.wiring import new_mail
from weightmax.runtime.society import Society

_MOST_MAIL_BYTES = 2**26


class Member(Struct):
    handler: Address
    me: Address
    in_cohorts: bool


class Roster(Struct):
    until: int
    largest_cohort: int
    cohort: Cohort
    members: Table[Member]
    """By node."""


@routine
def _muster(post: Post, roster: Roster, first: int) -> None:
    """Fill the cohort with the agent that is due at `first`, and those after it that can join."""
    cohort, due, count = roster.cohort, onward(post.due, first), 0
    leader = roster.members[due[0]]
    most = min(roster.largest_cohort if leader.in_cohorts else 1, post.due_count - first)
    while count < most and roster.members[due[count]].handler == leader.handler:
        cohort.states[count] = roster.members[due[count]].me
        collect(post, due[count], cohort.mails[count])
        count += 1
    cohort.count = count


@routine
def _dismiss(post: Post, cohort: Cohort, first: int) -> None:
    for i in span(0, cohort.count):
        dispatch(post, post.due[first + i], cohort.mails[i])


@Entry
def run_ticks(post: Post, roster: Roster) -> None:
    cohort = roster.cohort
    while post.status == Status.RUNNING:
        tick = next_tick(post.calendar, post.now)
        if tick > roster.until:
            post.now = roster.until
            return
        deliver(post, tick)
        first = 0
        while first < post.due_count:
            _muster(post, roster, first)
            leader = roster.members[post.due[first]]
            if leader.in_cohorts:
                call(leader.handler, cohort)
            else:
                call(leader.handler, leader.me, cohort.mails[0])
            _dismiss(post, cohort, first)
            first += cohort.count
        close_tick(post)


class CompiledEngine:
    def __init__(self, society: Society) -> None:
        self.society = society
        members: Any = Member.table(len(society.names))
        for node, agent in society.agents.items():
            together = agent.cohort_handler
            members[node] = (*(together or agent.handler), together is not None)
        mails = [new_mail(society.post, society.ports)]
        if joiners := {n: port for n, port in society.ports.items() if members[n]["in_cohorts"]}:
            extra = min(LARGEST_COHORT - 1, _MOST_MAIL_BYTES // mails[0].amounts.nbytes)
            mails += [new_mail(society.post, joiners) for _ in range(extra)]
        cohort = Cohort(states=np.zeros(len(mails)), mails=mails)
        self._roster = Roster(largest_cohort=len(mails), cohort=cohort, members=members)
        self._run = bind(run_ticks.address, society.post.address, self._roster.address)

    def drive(self, stops: Iterable[int]) -> None:
        """Run through the tick of each stop in turn, or until an agent asks for a pause."""
        for stop in stops:
            self._roster.until = stop
            self._run()
            self.society.check()
