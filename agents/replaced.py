"""Calling a trace, an update or a payment rule in place of the equation that `rule.py` has for it.

Each is called for one row of one neuron's weights at a time, with a `Row` of its own that holds the
rule's options and state too (`python/adapters.py`). The built-in payment rules other than the
usual one are called in the same way.
"""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import Mail, Status, stop
from weightmax.agents.ledger import Inputs, Ledger, find_trace, inputs_of, trace_at
from weightmax.agents.optimizer import Optimizer
from weightmax.agents.payments import Row
from weightmax.jit.compile import Entry, call, f32, kernel
from weightmax.jit.hints import set_bits, span, vectors
from weightmax.jit.simd import LANES, load, store
from weightmax.jit.structs import Address, Floats, LaneFloats, LaneInts, onward


class OwnRule(Hashable, Protocol):
    """A user's function with its options. Neurons with equal ones can share a block."""

    @property
    def address(self) -> int: ...

    @property
    def state_names(self) -> Sequence[str]: ...

    @property
    def sees_firings(self) -> bool:
        """Whether the ledger must keep each firing's inputs and output for it."""

    def struct_for(self, weights: NDArray[Any], **fields: Any) -> Any:
        """What it is called with. That has a `state` by lane, or one shaped like the weights."""


class Learners(Optimizer, Ledger):
    """The part of a block of neurons that its rules need."""

    inputs: LaneInts
    norm: LaneFloats
    # G is the update for `last_reward` and the trace in `last_entry`, plus `earlier_update` in the
    # lanes that were `paid_twice`. Most firings are paid once, and so G is seldom written out.
    last_reward: LaneFloats
    last_entry: LaneInts
    paid_twice: int
    earlier_update: Floats
    trace_rule: Address
    trace_row: Row
    update_rule: Address
    update_row: Row
    updates: Floats
    """What `update_rule` gave for each lane's last reward."""
    payment: Address
    payment_row: Row
    pays_updates: bool
    """The payment rule is a built-in one, and is to pay for `updates` in place of `R·z`."""
    one_trace: Floats


def struct_for(
    rule: Entry | OwnRule | None, weights: NDArray[Any], usual: Any, **fields: Any
) -> Any:
    if rule is None or isinstance(rule, Entry):
        return usual(**fields)
    return rule.struct_for(weights, **fields)


def rule_fields(
    weights: NDArray[Any],
    trace: OwnRule | None,
    update: OwnRule | None,
    payment: Entry | OwnRule | None,
) -> dict[str, Any]:
    """For a block with these weights, `[lane, row, input]`."""
    return {
        "trace_rule": trace.address if trace else 0,
        "trace_row": struct_for(trace, weights, Row),
        "own_traces": trace is not None,
        "update_rule": update.address if update else 0,
        "update_row": struct_for(update, weights, Row),
        "updates": np.zeros(weights.size if update else 0),
        "payment": payment.address if payment else 0,
        "payment_row": struct_for(payment, weights, Row),
        "pays_updates": update is not None and isinstance(payment, Entry),
        "keeps_firings": any(getattr(own, "sees_firings", False) for own in (update, payment)),
        "one_trace": np.zeros(weights.shape[-1]),
    }


@kernel
def _call(me: Learners, mail: Mail, rule: Address, row: Row, lane: int, start: int) -> None:
    row.w, row.inputs, row.failed = onward(me.weights, start), me.inputs[lane], False
    row.lane, row.start = lane, start
    call(rule, row)
    stop(mail, row.failed << lane, Status.RAISED)


@kernel
def call_trace_rule(
    me: Learners, mail: Mail, lanes: int, x: Inputs, scores: Floats, outputs: Any
) -> None:
    """Give the firings that have just been recorded their traces."""
    row = me.trace_row
    for lane in set_bits(lanes):
        row.x, row.z, row.output = inputs_of(x, lane), me.one_trace, outputs[lane]
        kept = f32(~me.trace_cleared >> lane & 1)
        for index in span(0, me.rows):
            # A copy, since the old entry can be the new one, and a loop in place is not vectorised.
            old_z = find_trace(me, me.previous[lane], index)[0]
            for i in vectors(me.width):
                store(me.one_trace, i, kept * load(old_z, i))
            row.result = find_trace(me, me.newest[lane], index)[0]
            row.score = scores[index * LANES + lane]
            _call(me, mail, me.trace_rule, row, lane, (lane * me.rows + index) * me.width)


@kernel
def _recall(me: Learners, row: Row, lane: int, index: int) -> None:
    """Fill in the lane's last reward, and the firing that it was for."""
    entry = me.last_entry[lane]
    row.reward, row.x = me.last_reward[lane], onward(me.values, me.copies[entry] * me.width)
    row.output = me.outputs[entry] if me.keeps_firings else 0
    row.z, z = me.one_trace, find_trace(me, entry, index)
    for i in vectors(me.width):
        store(me.one_trace, i, trace_at(me, z, i))


@kernel
def call_update_rule(me: Learners, mail: Mail, lanes: int) -> None:
    """Write out G for each lane's last reward, which the caller must then forget."""
    row = me.update_row
    for lane in set_bits(lanes):
        for index in span(0, me.rows):
            start = (lane * me.rows + index) * me.width
            _recall(me, row, lane, index)
            row.result = onward(me.updates, start)
            _call(me, mail, me.update_rule, row, lane, start)
            G = onward(me.earlier_update, start)
            for i in vectors(me.width):
                store(G, i, load(G, i) + load(me.updates, start + i))
    me.paid_twice |= lanes


@kernel
def call_payment_rule(me: Learners, mail: Mail, lane: int, owed: Floats) -> None:
    """For the lane's last reward."""
    row = me.payment_row
    row.result, row.norm = owed, me.norm[lane]
    for i in vectors(me.width):
        store(owed, i, 0.0)
    for index in span(0, me.rows):
        start = (lane * me.rows + index) * me.width
        _recall(me, row, lane, index)
        if me.pays_updates:
            row.reward, row.z = 1, onward(me.updates, start)
        _call(me, mail, me.payment, row, lane, start)
