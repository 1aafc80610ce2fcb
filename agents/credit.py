"""Which of its own firings an agent that is no neuron credits with a reward."""

from typing import Any

import numpy as np

from weightmax.agents.contract import NONE, Place
from weightmax.agents.jit import kernel
from weightmax.agents.neuron import TICK_MASK, Credit
from weightmax.agents.structs import Longs, Struct


class Firings(Struct):
    firings: int
    kept: int
    """Firing `k` has place `k % kept` in a ring."""
    credit: int
    lag: int
    fired_at: Longs


def firings_fields(place: Place, kept: int) -> dict[str, Any]:
    return {"kept": kept, "credit": place.credit, "lag": place.lag, "fired_at": np.zeros(kept)}


@kernel
def oldest_kept(me: Firings) -> int:
    return max(me.firings - me.kept, 0)


@kernel
def note_firing(me: Firings, now: int) -> int:
    """Returns the firing's number."""
    me.fired_at[me.firings % me.kept] = now
    me.firings += 1
    return me.firings - 1


@kernel
def firing_to_credit(me: Firings, label: int, now: int) -> int:
    """NONE if it is no longer kept."""
    oldest, firing = oldest_kept(me), me.firings - 1
    if me.credit == Credit.RECEIPT:
        firing = label
    elif me.credit != Credit.TRACE:
        latest = now - me.lag
        if me.credit == Credit.ACTION_TICK:
            latest -= (now - label) & TICK_MASK
        while firing >= oldest and me.fired_at[firing % me.kept] > latest:
            firing -= 1
        if me.credit == Credit.ALIGNED:
            firing = max(firing, oldest)
    return firing if oldest <= firing < me.firings else NONE
