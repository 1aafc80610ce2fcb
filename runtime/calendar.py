"""The calendar of events to come: a wheel with a slot per tick, each a chain of blocks.

Events of one tick come out in the order in which they went in. Empty ticks are skipped 64 at once.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from weightmax.agents.jit import Callback, call, kernel
from weightmax.agents.structs import Address, Int32, Ints, Longs, Struct, Table, doubled

BLOCK = 32
NEVER = 2**62


class Kind(IntEnum):
    FAN = 0
    """One spike on all of a sender's steady channels of one delay."""
    SPIKE = 1
    REWARD = 2
    LETTER = 3
    RESET = 4
    ALARM = 5
    GATHERED = 6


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
    """Where each slot's next event goes. 0 if it is empty, since block 0 is never handed out."""
    busy: Longs
    events: Table[Event]
    next_block: Ints
    free_block: int
    grow: Address
    failed: bool


@kernel
def _open_block(calendar: Calendar, slot: int) -> int:
    if calendar.free_block == 0:
        call(calendar.grow, calendar)
    block, tail = calendar.free_block, calendar.tails[slot]
    calendar.free_block = calendar.next_block[block]
    if tail == 0:
        calendar.heads[slot] = block
        calendar.busy[slot >> 6] |= 1 << (slot & 63)
    else:
        calendar.next_block[(tail >> 5) - 1] = block
    return block * BLOCK


@kernel
def schedule(
    calendar: Calendar, tick: int, kind: int, target: int, number: int, count: int, value: float
) -> None:
    """`tick` must be later than now, by no more than `calendar.mask`."""
    slot = tick & calendar.mask
    place = calendar.tails[slot] + 0
    if place & (BLOCK - 1) == 0:
        place = _open_block(calendar, slot)
    calendar.tails[slot] = place + 1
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
def take_slot(calendar: Calendar, tick: int) -> tuple[int, int]:
    """Empty a slot. Returns its first block, and the place after its last event."""
    slot = tick & calendar.mask
    end = calendar.tails[slot]
    calendar.tails[slot] = 0
    calendar.busy[slot >> 6] &= ~(1 << (slot & 63))
    return calendar.heads[slot], end


@kernel
def release_block(calendar: Calendar, block: int) -> int:
    """Give back a block that has been read, and return the one that follows it."""
    following = calendar.next_block[block]
    calendar.next_block[block] = calendar.free_block
    calendar.free_block = block
    return following  # type: ignore[no-any-return]


def new_calendar(horizon: int) -> tuple[Calendar, Callback]:
    """A calendar that reaches `horizon` ticks ahead, and the callback that must outlive it."""
    slots = max(64, 1 << horizon.bit_length())
    calendar = Calendar(
        mask=slots - 1,
        heads=np.zeros(slots, np.int32),
        tails=np.zeros(slots, np.int32),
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
    for slot in np.flatnonzero(calendar.tails):
        block, end = int(calendar.heads[slot]), int(calendar.tails[slot])
        while block != (end - 1) // BLOCK:
            runs.append(events[block * BLOCK : (block + 1) * BLOCK])
            block = int(calendar.next_block[block])
        runs.append(events[block * BLOCK : end])
    return np.concatenate([run.view(np.uint8) for run in runs]).view(Event.dtype)
