"""Which of its own firings an agent credits with a reward."""

from enum import IntEnum
from typing import Any

import numpy as np

from weightmax.agents.clock import column, first_wake
from weightmax.agents.contract import NONE, Place, Ports, Reads
from weightmax.jit.compile import kernel
from weightmax.jit.hints import rarely, set_bits
from weightmax.jit.simd import put, where
from weightmax.jit.structs import LaneInts, LaneLongs, Longs, Struct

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
    """The index of a ledger. Each lane has a ring of `kept` entries, from `first_entry` on."""

    firings: LaneInts
    kept: LaneInts
    first_entry: LaneInts
    newest: LaneInts
    """The newest firing's entry, which saves dividing."""
    lag: LaneLongs
    credit: int
    fired_at: Longs
    """By entry, under the credits that go by time."""


def firings_fields(*places: Place, kept: int | None = None) -> dict[str, Any]:
    sizes = np.array([kept or place.ledger for place in places])
    ends, timed = np.cumsum(sizes), places[0].credit >= Credit.ALIGNED
    return {
        "kept": sizes,
        "first_entry": ends - sizes,
        "newest": ends - 1,
        "lag": column(places, "lag"),
        "credit": places[0].credit,
        "fired_at": np.zeros(ends[-1] if timed else 0),
    }


def learner_ports(place: Place, numbers: bool = True) -> Ports:
    """For an agent that fires and is paid as a neuron is."""
    return Ports(
        first_wake=first_wake(place),
        patient=place.period > 0,
        reads=Reads.AT_ALARMS if place.window else Reads.AT_SPIKES,
        numbers=numbers,
        fade=place.fade,
        gather=place.gather,
        memory=place.ledger if place.credit == Credit.RECEIPT else 0,
        open_rewards=place.open_rewards,
    )


@kernel
def oldest_kept(me: Firings) -> Any:
    oldest = me.firings[:] - me.kept[:]
    return where(oldest < 0, 0, oldest)


@kernel
def entry_of(me: Firings, firing: Any) -> Any:
    """Where each lane keeps a firing that is no older than `oldest_kept`."""
    entry = me.newest[:] - (me.firings[:] - 1 - firing)
    return where(entry < me.first_entry[:], entry + me.kept[:], entry)


@kernel
def note_firing(me: Firings, lanes: int, now: int) -> Any:
    """Give a new firing of these lanes the `newest` entry, and return its number."""
    number, entry = me.firings[:], me.newest[:] + 1
    put(me.newest, lanes, where(entry < me.first_entry[:] + me.kept[:], entry, me.first_entry[:]))
    put(me.firings, lanes, number + 1)
    if rarely(me.credit >= Credit.ALIGNED):
        for lane in set_bits(lanes):
            me.fired_at[me.newest[lane]] = now
    return number


@kernel
def firing_to_credit(me: Firings, lanes: int, label: Any, now: int) -> Any:
    """NONE where it is no longer kept."""
    oldest, firing = oldest_kept(me), label if me.credit == Credit.RECEIPT else me.firings[:] - 1
    if rarely(me.credit >= Credit.ALIGNED):
        for lane in set_bits(lanes):
            waited = (now - label[lane]) & TICK_MASK if me.credit == Credit.ACTION_TICK else 0
            firing = where(1 << lane, _newest_by(me, lane, now - waited - me.lag[lane]), firing)
        if me.credit == Credit.ALIGNED:
            firing = where(firing < oldest, oldest, firing)
    return where((oldest <= firing) & (firing < me.firings[:]), firing, NONE)


@kernel
def _newest_by(me: Firings, lane: int, latest: int) -> int:
    """The newest firing no later than `latest`, or else the one before the oldest kept."""
    firing, entry, first = me.firings[lane] - 1, me.newest[lane], me.first_entry[lane]
    while firing >= max(me.firings[lane] - me.kept[lane], 0) and me.fired_at[entry] > latest:
        firing, entry = firing - 1, (entry if entry > first else first + me.kept[lane]) - 1
    return firing  # type: ignore[no-any-return]
