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

from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.trace_file import Columns, EventKind
from weightmax.traces.columns import Indices, TickIndex, joined, pair_key, replaced_at, taken
from weightmax.traces.reader import Fate, Reader
from weightmax.traces.selection import agent_mask

_SIGNALS, _PAYMENTS, _UNUSED = -1, -2, -3
"""Labels of groups. A neuron's payments have a group for each label that it is paid under."""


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
        edges = pair_key(trace.edges["source"], trace.edges["target"])
        payment[letters] = ~np.isin(pair_key(sender, receiver), edges) & (receiver != trace.world)
    return payment  # type: ignore[no-any-return]


def causes_of(trace: Reader, rows: Columns) -> Causes:
    """`rows` are from one recorded window, and hold every event of the agents asked about."""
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
    acts, groups = (
        TickIndex(pair_key(actor, made_under), rows["tick"]),
        pair_key(receiver, used_under),
    )
    first, found = acts.bound(groups, np.where(reward, rows["learned"], due))
    read = (kind == EventKind.LETTER) & (due >= 0) & ~neuron[receiver]
    end = first + (found & (read | reward & (rows["credited"] >= 0)))
    spikes = np.flatnonzero((kind == EventKind.SPIKE) & (due >= 0))
    held = taken(rows, spikes)
    gone = trace.held_until(held, replaced_at(held))
    end[spikes] = np.maximum(acts.bound(groups[spikes], gone)[0], first[spikes])
    return Causes(acts.places, first, end, payment)


def _labels(*cases: tuple[NDArray[np.bool_], Indices | int]) -> Indices:
    """By row, that of the first case that holds."""
    return np.select([holds for holds, _ in cases], [label for _, label in cases], _SIGNALS)


@dataclass(frozen=True)
class _AgentEvents:
    """What one agent sent and received: all that is needed to link its acts to their causes."""

    rows: Columns
    causes: Causes
    weight: NDArray[np.float64]
    """Of each spike in the nearest snapshot; NaN if its receiver has no weights."""
    size: NDArray[np.float64]


@dataclass(eq=False)
class _Branch:
    """A message in the tree: a `row` among its receiver's `events`."""

    events: _AgentEvents
    row: int
    share: float
    """Of the size of all that its parent used."""
    reach: float
    """The product of the shares from the root."""
    parent: _Branch | None
    signals: int = 0
    """How many spikes and forward letters lead from the root to here, itself included."""
    causes: int = 0
    probability: float = np.nan
    """Of the firing that made it."""
    repeated: bool = False
    branches: list[_Branch] = field(default_factory=list)


def why(trace: Reader, agent: str, step: int, limit: int, width: int) -> pl.DataFrame:
    """The chain behind an update: rewards back to the world's, then the action and its spikes."""
    for name, number, least in [("step", step, 0), ("limit", limit, 1), ("width", width, 1)]:
        if not isinstance(number, Integral) or number < least:
            raise InputError(f"{name} = {number!r}: expected a whole number from {least} up")
    nodes = np.flatnonzero(agent_mask(agent, trace.names))
    if len(nodes) > 1:
        raise InputError(f"{agent!r} matches {len(nodes)} agents; name one")
    if not trace.selection.keeps_all:
        raise InputError(
            f"{trace.path} was recorded with filters, so its chains are broken; "
            f"load_trace(run_folder, steps={step}, whole=True) replays that step in full"
        )
    trace.spans_of(step)
    start, end = step * trace.step_ticks, (step + 1) * trace.step_ticks
    opened = next(first for first, stop in trace.spans if stop > start)
    chain = _Chain(trace, max(start - trace.look_back, opened), end, width)
    return chain.frame(chain.grow(nodes[0], start, limit))


class _Chain:
    """Walks back from agent to agent, and reads only the events that each link needs."""

    def __init__(self, trace: Reader, start: int, end: int, width: int) -> None:
        self.trace, self.start, self.end, self.width = trace, start, end, width
        self._events, self._whole = trace.by_agent(), dict[int, _AgentEvents]()
        self._reward_lag = self._events.longest_delay((start, end)) + trace.about["longest_wait"]
        """The most ticks from sending a reward to learning from it."""
        self._inputs = np.bincount(trace.edges["target"], minlength=len(trace.names))
        self._edges = pair_key(trace.edges["source"], trace.edges["target"])
        self._weights, self._has_weights = np.zeros(0), np.zeros_like(trace.neurons)
        if trace.snapshots:
            tick = end - trace.step_ticks
            nearest = min(trace.snapshots, key=lambda record: abs(record.start - tick))
            self._weights = trace.snapshot(nearest, ["weights"])["weights"]
            self._has_weights |= trace.neurons
            self._has_weights[trace.edges["target"][self._weights != 0]] = True

    def _events_of(self, node: int, start: int, end: int) -> _AgentEvents:
        """A neuron's or a sensor's from `start` to `end`; of other agents, all that are searched.

        What another agent uses may have come at any time.
        """
        if self.trace.neurons[node] or self.trace.about["roles"][node] == "sensor":
            return self._read(node, max(start, self.start), end)
        if node not in self._whole:
            self._whole[node] = self._read(node, self.start, self.end)
        return self._whole[node]

    def _read(self, node: int, start: int, end: int) -> _AgentEvents:
        rows = self._events.of(node, (start, end))
        weight = np.full(len(rows["kind"]), np.nan)
        read = (rows["kind"] == EventKind.SPIKE) & self._has_weights[rows["receiver"]]
        edges = pair_key(rows["sender"][read], rows["receiver"][read])
        weight[read] = self._weights[np.searchsorted(self._edges, edges)]
        size = np.abs(rows["value"] * np.nan_to_num(weight, nan=1.0))
        return _AgentEvents(rows, causes_of(self.trace, rows), weight, size)

    def _at_sender(self, branch: _Branch) -> tuple[_AgentEvents, int]:
        """Enough of its sender's events to hold all of a message's causes, and its row in them."""
        message = {name: column[branch.row] for name, column in branch.events.rows.items()}
        sender, tick = int(message["sender"]), int(message["tick"])
        reach = self._reward_lag + self.trace.step_ticks
        while True:
            events = self._events_of(sender, tick - reach, tick + 1)
            row = int(np.searchsorted(events.rows["id"], message["id"]))
            # A firing reads one spike on each input, however old.
            fired = self.trace.neurons[sender] and message["kind"] == EventKind.SPIKE
            complete = not fired or len(events.causes.of(row)) == self._inputs[sender]
            if complete or tick - reach <= self.start:
                return events, row
            reach *= 4

    def _payments(self, events: _AgentEvents, node: int, start: int) -> Indices:
        """Those that `node` took in from `start` on."""
        rows = events.rows
        taken_in = np.where(rows["kind"] == EventKind.REWARD, rows["learned"], rows["due"])
        paid = (
            events.causes.payment & (rows["kind"] != EventKind.CREDIT) & (rows["receiver"] == node)
        )
        paid &= (start <= taken_in) & (taken_in < self.end) & (rows["fate"] == Fate.DELIVERED)
        return np.flatnonzero(paid)

    def _fork(self, parent: _Branch, events: _AgentEvents, rows: Indices) -> list[_Branch]:
        """The largest of `rows`, which are the causes of `parent`."""
        size = events.size
        whole = float(size[rows].sum())
        # An input of 0 adds nothing to a weighted sum, but an action of 0 is still a cause.
        rows = rows[size[rows] > 0 if whole else np.isnan(events.weight[rows])]
        largest = rows[np.argsort(-size[rows], kind="stable")[: self.width]].tolist()
        shares = [size[row] / whole if whole else 1 / len(rows) for row in largest]
        signals = parent.signals + ~events.causes.payment[largest]
        return [
            _Branch(events, row, share, parent.reach * share, parent, count)
            for row, share, count in zip(largest, shares, signals.tolist(), strict=True)
        ]

    def _open(self, branch: _Branch, opened: set[int]) -> list[_Branch]:
        """Look up the act that made `branch`, and return its causes unless it is among `opened`."""
        events, row = self._at_sender(branch)
        causes, made = events.causes.of(row), events.causes.made_by == events.causes.made_by[row]
        firing = made & (events.rows["kind"] == EventKind.FIRING)
        if firing.any():
            branch.probability = events.rows["probability"][firing][-1]
        act = int(events.rows["id"][made][0])
        branch.causes, branch.repeated = len(causes), act in opened and len(causes) > 0
        opened.add(act)
        return [] if branch.repeated else self._fork(branch, events, causes)

    def grow(self, node: int, start: int, limit: int) -> _Branch:
        """Follow the largest branch to its end, then the largest left, up to `limit` messages.

        Round a cycle, the spikes behind an action have no end. There a branch is followed for as
        many as lead from a sensor to the world, and then waits its turn among the others.
        """
        about = self.trace.about
        cyclic = self.trace.look_back > about["round_trip"]
        most_signals = max(about["depths"]) + 1 if cyclic else limit
        events = self._events_of(node, start - self._reward_lag, self.end)
        payments = self._payments(events, node, start)
        root = _Branch(events, -1, 1.0, 1.0, None, causes=len(payments))
        ahead, waiting, opened = self._fork(root, events, payments), list[_Branch](), set[int]()
        for _ in range(limit):
            waiting += ahead
            if not waiting:
                break
            # The agent's own largest rewards come before any second cause further back.
            ahead = [each for each in ahead if each.signals <= most_signals]
            branch = max(ahead or waiting, key=lambda each: (each.parent is root, each.reach))
            waiting.remove(branch)
            assert branch.parent
            branch.parent.branches.append(branch)
            ahead = self._open(branch, opened)
        return root

    def frame(self, root: _Branch) -> pl.DataFrame:
        """A row for each message, with its causes listed under it."""
        listed: list[_Branch] = []
        tree: list[tuple[int, float, int, bool]] = []
        waiting = [(0, each, root.causes) for each in reversed(root.branches)]
        while waiting:
            depth, branch, siblings = waiting.pop()
            listed.append(branch)
            tree.append((depth, branch.share, siblings, branch.repeated))
            waiting += [(depth + 1, each, branch.causes) for each in reversed(branch.branches)]
        messages = (taken(each.events.rows, slice(each.row, each.row + 1)) for each in listed)
        rows = joined([taken(root.events.rows, slice(0)), *messages])
        # Only sensors, and agents that cannot be seen into, act without a cause.
        caused = self.trace.neurons[rows["sender"]] | (rows["sender"] >= self.trace.world)
        uncaused = np.array([not each.causes for each in listed], bool)
        chances = np.array([each.probability for each in listed], np.float32)
        weights = np.array([each.events.weight[each.row] for each in listed], np.float64)
        schema = {"depth": int, "share": float, "among": int, "repeated": bool}
        return (
            pl.DataFrame(tree, schema, orient="row")
            .hstack(self.trace.frame(rows))
            .with_columns(
                probability=pl.Series(chances, nan_to_null=True),
                weight=pl.Series(weights, nan_to_null=True),
                misplaced=pl.Series(self.trace.misplaced(rows)),
                cut=pl.Series(caused & uncaused & (self.start > 0)),
            )
        )
