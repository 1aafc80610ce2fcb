"""The calendar of events to come: a wheel with a slot per tick.

A slot has a queue for each kind of event, so that each kind is read in a loop of its own. A queue
is a chain of pages, and keeps its order. Empty ticks are skipped 64 at once.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import NEVER
from weightmax.jit.compile import call, kernel, routine
from weightmax.jit.hints import lowest_bit, prefetch, rarely
from weightmax.jit.structs import Address, Float32, Int32, Ints, Longs, Struct, Table, doubled

PAGE = 64


class Due(IntEnum):
    """The kinds of event, in the order of delivery, with their `target`, `number` and `extra`."""

    ALARM = 0
    """A block."""
    SPIKES = 1
    """A spike line, a batch, and the lanes that fired."""
    REWARDS = 2
    """A block and a batch."""
    REWARD = 3
    """An address and a label."""
    SPIKE = 4
    """A channel, the spike's number, and the ticks that it travels."""
    LETTER = 5
    """An address and a place in the pool of letters."""
    RESET = 6
    """For every agent of the graph."""
    WAKE = 7
    """A block and its lanes: rewards have been gathered for long enough, or letters are unread."""


QUEUES = len(Due)


class Event(Struct):
    target: Int32
    number: Int32
    extra: Int32
    value: Float32


class Calendar(Struct):
    mask: int
    heads: Ints
    tails: Ints
    """Where each queue's next event goes. 0 if it is empty, since page 0 is never handed out."""
    busy: Longs
    events: Table[Event]
    next_page: Ints
    free_page: int
    grow: Address
    failed: bool


@routine
def _open_page(calendar: Calendar, queue: int) -> int:
    if calendar.free_page == 0:
        call(calendar.grow, calendar)
    page, tail, slot = calendar.free_page, calendar.tails[queue], queue >> 3
    calendar.free_page = calendar.next_page[page]
    if tail == 0:
        calendar.heads[queue] = page
        calendar.busy[slot >> 6] |= 1 << (slot & 63)
    else:
        calendar.next_page[tail // PAGE - 1] = page
    return page * PAGE


@kernel
def schedule(calendar: Calendar, tick: int, kind: int, target: int, number: int) -> Event:
    """`tick` must be later than now, by no more than `calendar.mask`."""
    queue = (tick & calendar.mask) * QUEUES + kind
    place: int = calendar.tails[queue]
    if rarely(place & (PAGE - 1) == 0):
        place = _open_page(calendar, queue)
    calendar.tails[queue] = place + 1
    prefetch(calendar.events, place + 4)  # the next line of the cache
    event = calendar.events[place]
    event.target, event.number = target, number
    return event


@kernel
def next_tick(calendar: Calendar, after: int) -> int:
    """The first tick later than `after` that has events."""
    tick = after + 1
    while tick <= after + calendar.mask + 1:
        slot = tick & calendar.mask
        ahead = calendar.busy[slot >> 6] >> (slot & 63)
        if ahead != 0:
            return tick + lowest_bit(ahead)
        tick += 64 - (slot & 63)
    return NEVER


@kernel
def take_page(calendar: Calendar, tick: int, kind: int) -> tuple[int, int]:
    """Take a queue's first page off it, and return the span of its events; 0, 0 if it is empty.

    The page stays the reader's until `release_page`, since reading may schedule more events.
    """
    queue = (tick & calendar.mask) * QUEUES + kind
    end = calendar.tails[queue]
    if end == 0:
        return 0, 0
    start = calendar.heads[queue] * PAGE
    if start < end <= start + PAGE:
        calendar.tails[queue] = 0
        return start, end
    calendar.heads[queue] = calendar.next_page[calendar.heads[queue]]
    return start, start + PAGE


@kernel
def release_page(calendar: Calendar, start: int) -> None:
    calendar.next_page[start // PAGE] = calendar.free_page
    calendar.free_page = start // PAGE


@kernel
def cross_off(calendar: Calendar, tick: int) -> None:
    slot = tick & calendar.mask
    calendar.busy[slot >> 6] &= ~(1 << (slot & 63))


def new_calendar(horizon: int) -> Calendar:
    """One that reaches `horizon` ticks ahead. Its owner sets `grow` to call `add_pages`."""
    slots = max(64, 1 << horizon.bit_length())
    calendar = Calendar(mask=slots - 1)
    clear(calendar)
    return calendar


def clear(calendar: Calendar) -> None:
    slots = calendar.mask + 1
    calendar.heads, calendar.tails = np.zeros((2, slots * QUEUES), np.int32)
    calendar.busy = np.zeros(slots // 64, np.int64)
    calendar.events, calendar.next_page, calendar.free_page = Event.table(PAGE), [0], 0  # type: ignore[assignment]


def longer_chain(links: NDArray[np.int32]) -> NDArray[np.int32]:
    """The links of a pool that has doubled. Its new places are free, and start at `len(links)`."""
    return np.concatenate([links, np.arange(len(links) + 1, 2 * len(links)), [0]], dtype=np.int32)


def add_pages(calendar: Calendar) -> None:
    calendar.events, pages = doubled(calendar.events), len(calendar.next_page)
    calendar.next_page, calendar.free_page = longer_chain(calendar.next_page), pages


def pending(calendar: Calendar, now: int, kind: Due) -> tuple[NDArray[np.int64], Any]:
    """The ticks of the events of one kind that are still to come, and a copy of those, in order."""
    heads, tails = calendar.heads[kind::QUEUES], calendar.tails[kind::QUEUES]
    ticks, places = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for slot in np.flatnonzero(tails).tolist():
        pages, end = [int(heads[slot])], int(tails[slot])
        while pages[-1] != (end - 1) // PAGE:
            pages.append(int(calendar.next_page[pages[-1]]))
        every = (np.array(pages)[:, None] * PAGE + np.arange(PAGE)).ravel()
        places.append(every[: len(every) - -end % PAGE])
        ticks.append(np.full(len(places[-1]), now + (slot - now & calendar.mask)))
    events: Any = calendar.events
    return np.concatenate(ticks), events[np.concatenate(places)]
