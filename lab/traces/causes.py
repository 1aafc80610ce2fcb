"""Which messages led to which.

An **act** is one agent's doing on one tick. Every message is made by one act, and is used by a run
of acts of its receiver. Signals (spikes and forward letters) and payments (rewards, backward
letters and the world's report) are separate acts, and only the world turns one into the other.

For a neuron this is exact: a firing uses the newest spike on each input, and a payment uses the
rewards of one credit. Other agents cannot be seen into, so an act of theirs is taken to use the
spikes that they held and whatever else had come since their last; but where they name the `cause`
of a payment, it uses only the rewards credited to that spike. The critic names a step, and its
payment is put down to the world's report of that step, however far it looked ahead.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from weightmax.runtime.formats.trace_file import Columns, EventKind
from weightmax.traces.reader import Reader
from weightmax.traces.rows import Indices, Timeline, lane, replaced_at, taken

_SIGNALS, _PAYMENTS, _UNUSED = -1, -2, -3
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


def payments_among(trace: Reader, rows: Columns) -> NDArray[np.bool_]:
    payment = (rows["kind"] == EventKind.REWARD) | (rows["kind"] == EventKind.CREDIT)
    letters = np.flatnonzero(rows["kind"] == EventKind.LETTER)
    if len(letters):
        sender, receiver = rows["sender"][letters], rows["receiver"][letters]
        edges = lane(trace.edges["source"], trace.edges["target"])
        payment[letters] = ~np.isin(lane(sender, receiver), edges) & (receiver != trace.world)
    return payment  # type: ignore[no-any-return]


def causes_of(trace: Reader, rows: Columns) -> Causes:
    """`rows` are all from one recorded window."""
    kind, receiver, due, cause = rows["kind"], rows["receiver"], rows["due"], rows["cause"]
    payment, reward, credit = (
        payments_among(trace, rows),
        kind == EventKind.REWARD,
        kind == EventKind.CREDIT,
    )
    actor, neuron = np.where(credit, receiver, rows["sender"]), trace.neurons
    names_causes = np.zeros_like(neuron)
    names_causes[actor[reward & (cause >= 0) & (actor != trace.world)]] = True

    # A neuron pays under the label of the spike that it credited, or under one more hop.
    hopping = trace.about["credit"] in ("trace", "aligned")
    made_under = _labels(
        (reward & neuron[actor], np.maximum(rows["label"] - 1, 0) if hopping else cause),
        (credit & neuron[actor], rows["label"]),
        (credit, _UNUSED),
        (reward & names_causes[actor] & (cause >= 0), cause),
        (payment | (actor == trace.world), _PAYMENTS),
    )
    used_under = _labels(
        (reward & neuron[receiver], rows["label"]),
        (reward & names_causes[receiver], rows["credited"]),
        ((kind == EventKind.LETTER) & (receiver > trace.world), rows["number"]),
        (payment | (receiver == trace.world), _PAYMENTS),
    )
    acts, lanes = Timeline(lane(actor, made_under), rows["tick"]), lane(receiver, used_under)
    first, found = acts.bound(lanes, np.where(reward, rows["learned"], due))
    read = (kind == EventKind.LETTER) & (due >= 0) & ~neuron[receiver]
    end = first + (found & (read | reward & (rows["credited"] >= 0)))
    spikes = np.flatnonzero((kind == EventKind.SPIKE) & (due >= 0))
    held = taken(rows, spikes)
    gone = trace.held_until(held, replaced_at(held))
    end[spikes] = np.maximum(acts.bound(lanes[spikes], gone)[0], first[spikes])
    return Causes(acts.places, first, end, payment)


def _labels(*cases: tuple[NDArray[np.bool_], Indices | int]) -> Indices:
    """By row, that of the first case that holds."""
    return np.select([holds for holds, _ in cases], [label for _, label in cases], _SIGNALS)
