"""The calendar of events to come: a wheel with a slot per tick.

A slot has a queue for each of the common kinds of event and one for the rest, so that each can be
read in a loop of its own. A queue is a chain of blocks, and keeps its order. Empty ticks are
skipped 64 at once.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from weightmax.agents.contract import NEVER
from weightmax.jit.compile import Callback, call, kernel
from weightmax.jit.hints import rarely
from weightmax.jit.internals import trailing_zeros
from weightmax.jit.structs import Address, Int32, Ints, Longs, Struct, Table, doubled

BLOCK = 32


class Kind(IntEnum):
    """Also the order of delivery, up to the first of the kinds that share a queue."""

    ALARM = 0
    FAN = 1
    """One spike on all of a sender's steady channels of one delay."""
    REWARD = 2
    SPIKE = 3
    LETTER = 4
    RESET = 5
    GATHERED = 6
    """Rewards have been gathered for long enough, or letters were left unread."""


QUEUES = 4


class Event(Struct):
    value: float
    kind: Int32
    target: Int32
    """A fan, an edge or a node, by kind."""
    number: Int32
    count: Int32
    """How many messages it stands for; for a SPIKE, the ticks that it travels."""


class Calendar(Struct):
    mask: int
    heads: Ints
    tails: Ints
    """Where each queue's next event goes. 0 if it is empty, since block 0 is never handed out."""
    busy: Longs
    events: Table[Event]
    next_block: Ints
    free_block: int
    grow: Address
    failed: bool


@kernel
def _open_block(calendar: Calendar, queue: int) -> int:
    if calendar.free_block == 0:
        call(calendar.grow, calendar)
    block, tail = calendar.free_block, calendar.tails[queue]
    calendar.free_block = calendar.next_block[block]
    if tail == 0:
        calendar.heads[queue] = block
        calendar.busy[queue >> 8] |= 1 << (queue >> 2 & 63)
    else:
        calendar.next_block[(tail >> 5) - 1] = block
    return block * BLOCK


@kernel
def schedule(
    calendar: Calendar, tick: int, kind: int, target: int, number: int, count: int, value: float
) -> None:
    """`tick` must be later than now, by no more than `calendar.mask`."""
    queue = (tick & calendar.mask) * QUEUES + min(kind + 0, QUEUES - 1)
    place = calendar.tails[queue] + 0
    if rarely(place & (BLOCK - 1) == 0):
        place = _open_block(calendar, queue)
    calendar.tails[queue] = place + 1
    event = calendar.events[place]
    event.kind, event.target, event.number = kind, target, number
    event.count, event.value = count, value


@kernel
def next_tick(calendar: Calendar, after: int) -> int:
    """The first tick later than `after` that has events."""
    tick = after + 1
    while tick <= after + calendar.mask + 1:
        slot = tick & calendar.mask
        ahead = calendar.busy[slot >> 6] >> (slot & 63)
        if ahead != 0:
            return tick + trailing_zeros(ahead)  # type: ignore[no-any-return]
        tick += 64 - (slot & 63)
    return NEVER


@kernel
def take_block(calendar: Calendar, tick: int, queue: int) -> tuple[int, int]:
    """Take a queue's first block off it, and return the span of its events; 0, 0 if it is empty.

    The block stays the reader's until `release_block`, since reading may schedule more events.
    """
    queue += (tick & calendar.mask) * QUEUES
    start, end = calendar.heads[queue] * BLOCK, calendar.tails[queue] + 0
    if end == 0:
        return 0, 0
    if start < end <= start + BLOCK:
        calendar.tails[queue] = 0
        return start, end
    calendar.heads[queue] = calendar.next_block[start >> 5]
    return start, start + BLOCK


@kernel
def release_block(calendar: Calendar, start: int) -> None:
    calendar.next_block[start >> 5] = calendar.free_block
    calendar.free_block = start >> 5


@kernel
def cross_off(calendar: Calendar, tick: int) -> None:
    slot = tick & calendar.mask
    calendar.busy[slot >> 6] &= ~(1 << (slot & 63))


def new_calendar(horizon: int) -> tuple[Calendar, Callback]:
    """A calendar that reaches `horizon` ticks ahead, and the callback that must outlive it."""
    slots = max(64, 1 << horizon.bit_length())
    calendar = Calendar(
        mask=slots - 1,
        heads=np.zeros(slots * QUEUES, np.int32),
        tails=np.zeros(slots * QUEUES, np.int32),
        busy=np.zeros(slots // 64, np.int64),
    )
    calendar.events, calendar.next_block = Event.table(BLOCK), np.zeros(1, np.int32)

    def grow(_: int) -> None:
        blocks = len(calendar.next_block)
        calendar.events = doubled(calendar.events)
        links = np.append(np.arange(blocks + 1, 2 * blocks), 0)
        calendar.next_block, calendar.free_block = np.append(calendar.next_block, links), blocks

    callback = Callback(grow, lambda _: setattr(calendar, "failed", True))
    calendar.grow = callback.address
    return calendar, callback


def pending(calendar: Calendar) -> Any:
    """A copy of every event still to come."""
    events: Any = calendar.events
    runs = [events[:0]]
    for queue in np.flatnonzero(calendar.tails):
        block, end = int(calendar.heads[queue]), int(calendar.tails[queue])
        while block != (end - 1) // BLOCK:
            runs.append(events[block * BLOCK : (block + 1) * BLOCK])
            block = int(calendar.next_block[block])
        runs.append(events[block * BLOCK : end])
    return np.concatenate([run.view(np.uint8) for run in runs]).view(Event.dtype)
