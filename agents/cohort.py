"""Waking several agents of one kind in a single call."""

from weightmax.agents.contract import Mail
from weightmax.jit.compile import Entry, call
from weightmax.jit.structs import Address, Longs, Struct

LARGEST_COHORT = 16


class Cohort(Struct):
    """Agents with the same handler that are due on the same tick.

    Their handler may take them through its work stage by stage, so that a processor can overlap
    their arithmetic. Each stage is still given one agent's state and mail, and nothing more.
    """

    count: int
    states: Longs
    mails: list[Mail]


class Alone(Cohort):
    handler: Address


@Entry
def wake_alone(alone: Alone, mail: Mail) -> None:
    """Makes a `handler` of a `cohort_handler`."""
    alone.mails[0] = mail
    call(alone.handler, alone)
