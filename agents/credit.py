"""Which of its own firings an agent credits with a reward."""

from enum import IntEnum
from typing import Any

import numpy as np

from weightmax.agents.clock import column, first_wake
from weightmax.agents.contract import NONE, Mail, Place, Ports, Reads, Rewards
from weightmax.jit.compile import kernel, routine
from weightmax.jit.hints import rarely, set_bits, span
from weightmax.jit.simd import bits, magnitude, put, splat, where
from weightmax.jit.structs import LaneInts, LaneLongs, Longs, Struct

TICK_MASK = 2**31 - 1
"""A tick used as a reward's label wraps around to fit."""

_LONGEST_GATHER = 1_000_000
"""The post's calendar must be as long."""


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
    counts_hops: bool
    holds_back: bool
    """Rewards that come late over feedback are not all passed on."""
    # `Place.passes_on`
    prompt: LaneInts
    passed_on: LaneInts
    chosen: LaneInts
    """Which of the sums in its mail is the late one that a lane passes on."""
    fired_at: Longs
    """By entry, under the credits that go by time."""


def firings_fields(*places: Place, kept: int | None = None) -> dict[str, Any]:
    sizes = np.array([kept or place.ledger for place in places])
    ends, timed = np.cumsum(sizes), places[0].credit >= Credit.ALIGNED
    prompt, passed_on = zip(*(place.passes_on or (0, 0) for place in places), strict=True)
    return {
        "kept": sizes,
        "first_entry": ends - sizes,
        "newest": ends - 1,
        "lag": column(places, "lag"),
        "credit": places[0].credit,
        "counts_hops": places[0].counts_hops,
        "holds_back": places[0].passes_on is not None,
        "prompt": prompt,
        "passed_on": passed_on,
        "fired_at": np.zeros(ends[-1] if timed else 0),
    }


def learner_ports(place: Place, numbers: bool = True, woken_by_spikes: bool = True) -> Ports:
    """For an agent that fires and is paid as a neuron is."""
    longest_wait = min(max(place.paid_after, place.step), _LONGEST_GATHER)
    return Ports(
        first_wake=first_wake(place),
        patient=place.period > 0 and not place.has_deadline,
        reads=Reads.AT_ALARMS if place.window else Reads.AT_SPIKES,
        numbers=numbers,
        fade=place.fade,
        gather=longest_wait if place.paid_after else place.gather,
        paid_after=place.paid_after,
        woken_by_spikes=woken_by_spikes,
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


@routine
def choose_late_rewards(me: Firings, mail: Mail) -> None:
    """Over feedback, each step brings a sum of rewards for every firing within the horizon.

    A neuron learns from them all, but passes on only the largest, so that traffic does not grow
    with the horizon.
    """
    largest = splat(0.0)
    me.chosen[:] = NONE
    for index in span(0, mail.reward_count):
        rewards = mail.rewards[index]
        age, size = _age(me, rewards), magnitude(rewards.total[:])
        late = rewards.lanes & bits(age > me.prompt[:]) & bits(age <= me.passed_on[:])
        larger = late & bits(size >= largest)
        put(me.chosen, larger, index)
        largest = where(larger, size, largest)


@kernel
def passing_on(me: Firings, mail: Mail, index: int) -> int:
    """The lanes that pay their suppliers for one of their sums, after `choose_late_rewards`."""
    prompt: int = bits(_age(me, mail.rewards[index]) <= me.prompt[:])
    chosen: int = bits(me.chosen[:] == index)
    return prompt | chosen


@kernel
def _age(me: Firings, rewards: Rewards) -> Any:
    return rewards.label[:] if me.counts_hops else me.firings[:] - rewards.label[:]


@kernel
def _newest_by(me: Firings, lane: int, latest: int) -> int:
    """The newest firing no later than `latest`, or else the one before the oldest kept."""
    firing, entry, first = me.firings[lane] - 1, me.newest[lane], me.first_entry[lane]
    while firing >= max(me.firings[lane] - me.kept[lane], 0) and me.fired_at[entry] > latest:
        firing, entry = firing - 1, (entry if entry > first else first + me.kept[lane]) - 1
    return firing  # type: ignore[no-any-return]
