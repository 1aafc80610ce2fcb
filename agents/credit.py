"""Which of its own firings an agent credits with a reward."""

from enum import IntEnum
from typing import Any

import numpy as np

from weightmax.agents.clock import first_wake
from weightmax.agents.contract import NONE, Place, Ports
from weightmax.jit.compile import kernel
from weightmax.jit.structs import Longs, Struct

TICK_MASK = 2**31 - 1
"""A tick used as a reward's label wraps around to fit."""


class Credit(IntEnum):
    """Which firing a reward pays for."""

    RECEIPT = 0
    TRACE = 1
    ALIGNED = 2
    ACTION_TICK = 3
    """For a broadcast reward: the newest firing that could have reached the action."""


class Firings(Struct):
    firings: int
    kept: int
    """Firing `k` has place `k % kept` in a ring."""
    newest: int
    """The newest firing's place, which saves dividing."""
    credit: int
    lag: int
    fired_at: Longs


def firings_fields(place: Place, kept: int) -> dict[str, Any]:
    return {
        "kept": kept,
        "newest": kept - 1,
        "credit": place.credit,
        "lag": place.lag,
        "fired_at": np.zeros(kept),
    }


def learner_ports(place: Place) -> Ports:
    """For an agent that fires and is paid as a neuron is."""
    return Ports(
        first_wake=first_wake(place),
        patient=place.period > 0,
        gather=place.gather,
        memory=place.ledger if place.credit == Credit.RECEIPT else 0,
        open_rewards=place.open_rewards,
    )


@kernel
def oldest_kept(me: Firings) -> int:
    return max(me.firings - me.kept, 0)


@kernel
def place_of(me: Firings, firing: int) -> int:
    place = me.newest - (me.firings - 1 - firing)
    return place + me.kept if place < 0 else place


@kernel
def note_firing(me: Firings, now: int) -> int:
    """Returns the firing's number."""
    me.newest = me.newest + 1 if me.newest + 1 < me.kept else 0
    me.fired_at[me.newest] = now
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
        while firing >= oldest and me.fired_at[place_of(me, firing)] > latest:
            firing -= 1
        if me.credit == Credit.ALIGNED:
            firing = max(firing, oldest)
    return firing if oldest <= firing < me.firings else NONE
