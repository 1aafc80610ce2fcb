"""Which messages led to which.

An **act** is one agent's doing on one tick. Every message is made by one act, and is used by a run
of acts of its receiver. Signals (spikes and forward letters) and payments (rewards, backward
letters and the world's report) are separate acts, and only the world turns one into the other.

For a neuron this is exact: a firing uses the newest spike on each input, and a payment uses the
rewards of one credit. Other agents cannot be seen into, so an act of theirs is taken to use the
spikes that they held and whatever else had come since their last.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from weightmax.runtime.recording import Columns, Kind
from weightmax.traces.rows import Indices, Timeline, lane, replaced_at, taken
from weightmax.traces.trace import Trace

_SIGNALS, _PAYMENTS = -1, -2
"""Labels of lanes. A neuron's payments have a lane for each label that it is paid under."""


@dataclass(frozen=True)
class Causes:
    """By row. Firings and credits are no messages, and are `made_by` the act that they tell of."""

    made_by: Indices
    first_use: Indices
    end_use: Indices
    payment: NDArray[np.bool_]

    def of(self, row: int) -> Indices:
        act = self.made_by[row]
        return np.flatnonzero((self.first_use <= act) & (act < self.end_use))


def payments_among(trace: Trace, rows: Columns) -> NDArray[np.bool_]:
    payment = (rows["kind"] == Kind.REWARD) | (rows["kind"] == Kind.CREDIT)
    letters = np.flatnonzero(rows["kind"] == Kind.LETTER)
    if len(letters):
        sender, receiver = rows["sender"][letters], rows["receiver"][letters]
        edges = lane(np.array(trace.about["sources"]), np.array(trace.about["targets"]))
        world = len(trace.about["depths"])
        payment[letters] = ~np.isin(lane(sender, receiver), edges) & (receiver != world)
    return payment  # type: ignore[no-any-return]


def causes_of(trace: Trace, rows: Columns) -> Causes:
    """`rows` are all from one recorded window."""
    kind, sender, receiver, due = rows["kind"], rows["sender"], rows["receiver"], rows["due"]
    world, payment = len(trace.about["depths"]), payments_among(trace, rows)
    reward, credit = kind == Kind.REWARD, kind == Kind.CREDIT

    # A neuron pays under the label of the spike that it credited, or under one more hop.
    hopping = trace.about["credit"] in ("trace", "aligned")
    paid_under = np.maximum(rows["label"] - 1, 0) if hopping else rows["cause"]
    actor = np.where(credit, receiver, sender)
    label = np.where(payment | (actor == world), _PAYMENTS, _SIGNALS)
    label = np.where(reward & trace.neurons[actor], paid_under, label)
    label = np.where(credit & trace.neurons[actor], rows["label"], label)
    # A credit of another kind of agent is no act: what it was paid waits for its next payment.
    label[credit & ~trace.neurons[actor]] = _PAYMENTS - 1
    acts = Timeline(lane(actor, label), rows["tick"])

    label = np.where(payment | (receiver == world), _PAYMENTS, _SIGNALS)
    lanes = lane(receiver, np.where(reward & trace.neurons[receiver], rows["label"], label))
    first, found = acts.bound(lanes, np.where(reward, rows["learned"], due))
    read = (kind == Kind.LETTER) & (due >= 0) & ~trace.neurons[receiver]
    end = first + (found & (read | reward & (rows["credited"] >= 0)))
    spikes = np.flatnonzero((kind == Kind.SPIKE) & (due >= 0))
    replaced = replaced_at(taken(rows, spikes))
    end[spikes] = np.maximum(acts.bound(lanes[spikes], replaced)[0], first[spikes])
    return Causes(acts.places, first, end, payment)
