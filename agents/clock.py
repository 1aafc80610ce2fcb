"""When an agent fires: a window after a new spike, or on a clock of its own."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from weightmax.agents.contract import NONE, CompiledAgent, Mail, Place, set_alarm
from weightmax.agents.rng import Stream, draw, key_for, uniform
from weightmax.jit.compile import kernel
from weightmax.jit.hints import rarely, set_bits
from weightmax.jit.simd import bits, convert, put, where, whole_part
from weightmax.jit.structs import LaneDoubles, LaneInts, LaneKeys, Struct

LONGEST_POISSON_GAP = 8
"""In periods. The cap lets ledgers be sized, and trims 0.03% of the gaps."""


class Clock(Struct):
    period: LaneDoubles
    gap: LaneDoubles
    """From one beat to the next: the period or, on a Poisson clock, the last draw."""
    next_beat: LaneDoubles
    clock_key: LaneKeys
    window: LaneInts
    clocked: bool
    poisson: bool
    has_deadline: bool
    waiting: int
    """The lanes whose window is open."""


def clock_fields(*places: Place) -> dict[str, Any]:
    keys, periods = np.array([place.key for place in places], np.uint64), column(places, "period")
    return {
        "period": periods,
        "gap": periods,
        "next_beat": column(places, "phase"),
        "clock_key": key_for(keys, Stream.CLOCK) if places[0].poisson else 0,
        "window": column(places, "window"),
        "clocked": periods[0] > 0,
        "poisson": places[0].poisson,
        "has_deadline": places[0].has_deadline,
    }


def column(rows: Sequence[Any], name: str) -> list[Any]:
    return [getattr(row, name) for row in rows]


def first_wake(place: Place) -> int:
    return int(place.phase) if place.period else NONE


@kernel
def time_to_fire(me: Clock, mail: Mail) -> int:
    """The lanes that fire at this wake. Asks for their next wake if one is needed."""
    alarm = mail.alarm & mail.lanes
    if me.clocked:
        if alarm:
            _beat(me, mail, alarm)
        return alarm
    spiked = mail.spiked & mail.lanes & ~alarm & ~me.waiting
    opened: int = spiked & bits(me.window[:] != 0)
    me.waiting = me.waiting & ~alarm | opened
    if opened:
        set_alarm(mail, opened, convert(me.window[:], np.int64) + mail.now)
    return alarm | spiked & ~opened


@kernel
def _beat(me: Clock, mail: Mail, lanes: int) -> None:
    if rarely(me.poisson):
        for lane in set_bits(lanes):
            wait = -math.log(1.0 - uniform(draw(me.clock_key[lane], mail.now)))
            me.gap[lane] = me.period[lane] * min(wait, LONGEST_POISSON_GAP)
    beat = me.next_beat[:] + me.gap[:]
    if me.has_deadline:  # Woken late, as by the wall clock, it must still keep its phase.
        while bits(beat < mail.now + 1) & lanes:
            beat = where(beat < mail.now + 1, beat + me.gap[:], beat)
    beat = where(beat < mail.now + 1, mail.now + 1, beat)
    put(me.next_beat, lanes, beat)
    set_alarm(mail, lanes, whole_part(beat))


def skip_missed_beats(me: Clock, earliest: int, lane: int = 0) -> int:
    """The first tick from `earliest` on at which to fire, keeping the clock's phase."""
    if not me.clocked:
        return earliest
    period = me.period[lane]
    me.next_beat[lane] += math.ceil((earliest - me.next_beat[lane]) / period) * period
    return max(earliest, int(me.next_beat[lane]))


class ClockedAgent(CompiledAgent):
    """A compiled agent that fires by `time_to_fire`."""

    me: Clock

    def missed_alarm(self, earliest: int) -> int:
        return skip_missed_beats(self.me, earliest)
