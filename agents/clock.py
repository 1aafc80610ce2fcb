"""When an agent fires: a window after a new spike, or on a clock of its own."""

import math
from typing import Any

from weightmax.agents.contract import NONE, CompiledAgent, Mail, Place
from weightmax.agents.rng import Stream, draw, key_for, uniform
from weightmax.jit.compile import kernel
from weightmax.jit.hints import rarely
from weightmax.jit.structs import Int32, Key, Struct

LONGEST_POISSON_GAP = 8
"""In periods. The cap lets ledgers be sized, and trims 0.03% of the gaps."""


class Clock(Struct):
    period: float
    next_beat: float
    clock_key: Key
    window: Int32
    poisson: bool
    waiting: bool


def clock_fields(place: Place) -> dict[str, Any]:
    return {
        "period": place.period,
        "next_beat": place.phase,
        "clock_key": key_for(place.key, Stream.CLOCK) if place.poisson else 0,
        "window": place.window,
        "poisson": place.poisson,
    }


def first_wake(place: Place) -> int:
    return int(place.phase) if place.period else NONE


@kernel
def time_to_fire(me: Clock, mail: Mail) -> bool:
    """Whether to fire at this wake. Asks for the next wake if one is needed."""
    if me.period > 0:
        if mail.alarm:
            gap = me.period
            if rarely(me.poisson):
                wait = -math.log(1.0 - uniform(draw(me.clock_key, mail.now)))
                gap *= min(wait, LONGEST_POISSON_GAP)
            me.next_beat = max(me.next_beat + gap, mail.now + 1.0)
            mail.wake_at = int(me.next_beat)
        return mail.alarm
    if mail.alarm:
        me.waiting = False
        return True
    if mail.stirred and not me.waiting:
        if me.window == 0:
            return True
        me.waiting = True
        mail.wake_at = mail.now + me.window
    return False


def skip_missed_beats(me: Clock, earliest: int) -> int:
    """The first tick from `earliest` on at which to fire, keeping the clock's phase."""
    if me.period == 0:
        return earliest
    me.next_beat += math.ceil((earliest - me.next_beat) / me.period) * me.period
    return max(earliest, int(me.next_beat))


class ClockedAgent(CompiledAgent):
    """A compiled agent that fires by `time_to_fire`."""

    me: Clock

    def missed_alarm(self, earliest: int) -> int:
        return skip_missed_beats(self.me, earliest)
