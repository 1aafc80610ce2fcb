"""What a block of neurons remembers of each firing that can still be paid for.

An entry has the firing's trace `z`, and its receipts: the numbers of the spikes that it read. On a
slow channel there are many entries, and moving them through the processor's caches would be most
of the work. Two things keep them small.

Without decay, `z` follows from the firing's inputs and its score, so only those are kept. And what
a firing read is not in its entry, but in a pool of **copies**. Lanes that read the same spikes at
the same tick have the same copy, which is free again when the last of their entries is gone. So a
layer of 16 that fires on 64 inputs writes 64 values and 16 scores, in place of 1,024 traces.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from weightmax.agents import rule
from weightmax.agents.contract import Mail, Place
from weightmax.agents.credit import Firings, note_firing
from weightmax.jit.arena import aligned_zeros
from weightmax.jit.compile import f32, kernel
from weightmax.jit.hints import rarely, set_bits, span, vectors
from weightmax.jit.simd import LANES, load, scratch, store, where, zeros_like
from weightmax.jit.structs import Floats, Ints, LaneFloats, LaneInts, onward

type Inputs = tuple[Floats, int]
"""Rows of inputs, and how far it is from one lane's to the next: 0 if all have the same."""


@kernel
def inputs_of(inputs: Inputs, lane: int) -> Floats:
    return onward(inputs[0], lane * inputs[1])


class Ledger(Firings):
    trace_decay: LaneFloats
    entropy: LaneFloats
    rows: int
    width: int
    keeps_traces: bool
    keeps_receipts: bool
    keeps_firings: bool
    """Each firing's inputs and output are kept in any case, for a rule that asks for them."""
    own_traces: bool
    """A rule of the user's fills in each new entry's trace, from that of the `previous` entry."""
    previous: LaneInts
    trace_cleared: int
    """The lanes whose `z` a reset has made 0. For the others, it is that of the newest entry."""
    # By entry
    traces: Floats
    scores: Floats
    bonuses: Floats
    outputs: Floats
    copies: Ints
    # By copy
    values: Floats
    receipts: Ints
    users: Ints
    free: Ints
    free_count: int
    retired: LaneInts
    """The copy of the entry that a lane overwrote last. A payment in its outbox may still name
    those receipts, so it is given up only at the lane's next firing."""


@kernel
def keeps_values(me: Ledger) -> bool:
    return me.keeps_firings or not me.keeps_traces


def allocate(me: Ledger, places: Sequence[Place]) -> None:
    """At first every entry has copy 0, which is all zeros."""
    entries, rows, width = sum(place.ledger for place in places), me.rows, me.width
    copies = entries + len(places) + 1
    me.traces = aligned_zeros((entries if me.keeps_traces else 0, rows, width), np.float32)
    me.scores = aligned_zeros((0 if me.keeps_traces else entries, rows), np.float32)
    me.bonuses = aligned_zeros(entries if me.entropy[0] else 0, np.float32)
    me.outputs = aligned_zeros(entries if me.keeps_firings else 0, np.float32)
    me.copies, me.users = aligned_zeros(entries, np.int32), aligned_zeros(copies, np.int32)
    me.values = aligned_zeros((copies if keeps_values(me) else 0, width), np.float32)
    me.receipts = aligned_zeros((copies if me.keeps_receipts else 0, width), np.int32)
    me.users[0] = entries + len(places)
    me.free, me.free_count = np.arange(copies, dtype=np.int32)[::-1], copies - 1


def unshare(me: Ledger, members: int) -> None:
    """Give every entry a copy to itself, so that Python can overwrite it."""
    entries = len(me.copies)
    if (me.copies != np.arange(entries)).any() or me.users.max() > 1:
        for pool in (me.values, me.receipts):
            if len(pool):
                pool[:entries] = pool[me.copies]
        me.copies[:], me.retired[:members] = np.arange(entries), entries + np.arange(members)
        me.users[:-1], me.users[-1] = 1, 0
        me.free[0], me.free_count = len(me.users) - 1, 1


@kernel
def find_trace(me: Ledger, entry: int, row: int) -> tuple[Floats, float]:
    """For one row of an entry, its inputs and its score, or else the trace that is kept."""
    if me.keeps_traces:
        return onward(me.traces, (entry * me.rows + row) * me.width), f32(0)
    return onward(me.values, me.copies[entry] * me.width), me.scores[entry * me.rows + row]


@kernel
def trace_at(me: Ledger, found: tuple[Floats, float], i: int) -> Any:
    """One vector of a trace, from input `i` on."""
    return as_trace(me.keeps_traces, load(found[0], i), found[1])


@kernel
def as_trace(keeps_traces: bool, kept: Any, s: float) -> Any:
    return kept if keeps_traces else rule.trace(zeros_like(kept), 0, s, kept)


@kernel
def record(me: Ledger, mail: Mail, lanes: int, x: Inputs, scores: Floats, probability: Any) -> Any:
    """Enter a firing, given a vector of scores for each row. Returns its number."""
    me.previous[:] = me.newest[:]
    number = note_firing(me, lanes, mail.now)
    if not me.keeps_traces:
        for row in span(0, me.rows):
            for lane in set_bits(lanes):
                me.scores[me.newest[lane] * me.rows + row] = scores[row * LANES + lane]
    elif not me.own_traces:
        _advance_traces(me, lanes, x, scores)
    if me.keeps_receipts or keeps_values(me):
        _copy_inputs(me, mail, lanes, x)
    if rarely(me.entropy[0] != 0):
        for lane in set_bits(lanes):
            surprise = -math.log(max(probability[lane], 1e-30))
            me.bonuses[me.newest[lane]] = me.entropy[lane] * surprise
    return number


@kernel
def _advance_traces(me: Ledger, lanes: int, inputs: Inputs, scores: Floats) -> None:
    width, decays = me.width, scratch(np.float32, 1)
    decays[:] = where(me.trace_cleared, 0.0, me.trace_decay[:])
    for row in span(0, me.rows):
        for lane in set_bits(lanes):
            x, s = inputs_of(inputs, lane), scores[row * LANES + lane]
            old_z, decay = find_trace(me, me.previous[lane], row)[0], decays[lane]
            z = find_trace(me, me.newest[lane], row)[0]
            for i in vectors(width):
                store(z, i, rule.trace(load(old_z, i), decay, s, load(x, i)))


@kernel
def _copy_inputs(me: Ledger, mail: Mail, lanes: int, x: Inputs) -> None:
    copy, users, free, free_count = -1, me.users, me.free, me.free_count
    for lane in set_bits(lanes):
        retired, entry = me.retired[lane], me.newest[lane]
        users[retired] = left = users[retired] - 1
        free[free_count] = retired  # Whether it is now free is too hard to predict for a branch.
        free_count += left == 0
        if copy < 0 or x[1]:
            free_count -= 1
            copy = free[free_count]
            _fill_copy(me, copy, inputs_of(x, lane), onward(mail.numbers, lane * mail.stride))
        users[copy] += 1
        me.retired[lane], me.copies[entry] = me.copies[entry], copy
    me.free_count = free_count


@kernel
def _fill_copy(me: Ledger, copy: int, x: Floats, numbers: Ints) -> None:
    values, receipts = onward(me.values, copy * me.width), onward(me.receipts, copy * me.width)
    for i in vectors(me.width if keeps_values(me) else 0):
        store(values, i, load(x, i))
    for i in vectors(me.width if me.keeps_receipts else 0):
        store(receipts, i, load(numbers, i))
