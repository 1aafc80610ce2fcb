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
from weightmax.traces.columns import Indices, TickIndex, pair_key, replaced_at, taken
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


@dataclass(eq=False)
class _Branch:
    row: int
    share: float
    """Of the size of all that its parent used."""
    reach: float
    """The product of the shares from the root."""
    parent: "_Branch | None"
    causes: int = 0
    repeated: bool = False
    branches: list["_Branch"] = field(default_factory=list)


def why(trace: Reader, agent: str, step: int, limit: int, width: int) -> pl.DataFrame:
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
    return chain.frame(chain.grow(chain.updates(nodes[0], start), limit))


class _Chain:
    def __init__(self, trace: Reader, start: int, end: int, width: int) -> None:
        self.trace, self.width = trace, width
        self.rows = rows = trace.rows((start, end))
        self.start, self.end, self.causes = start, end, causes_of(trace, rows)
        self.weight = self._weights(end - trace.step_ticks)
        self.size = np.abs(rows["value"] * np.nan_to_num(self.weight, nan=1.0))

    def _weights(self, tick: int) -> NDArray[np.float64]:
        """By row: a spike's weight in the nearest snapshot, if its receiver has weights."""
        trace, rows = self.trace, self.rows
        weight = np.full(len(rows["kind"]), np.nan)
        if trace.snapshots:
            nearest = min(trace.snapshots, key=lambda record: abs(record.start - tick))
            edges = pair_key(trace.edges["source"], trace.edges["target"])
            weights, weighing = (
                trace.snapshot(nearest, ["weights"])["weights"],
                trace.neurons.copy(),
            )
            weighing[trace.edges["target"][weights != 0]] = True
            read = (rows["kind"] == EventKind.SPIKE) & weighing[rows["receiver"]]
            edge = np.searchsorted(edges, pair_key(rows["sender"][read], rows["receiver"][read]))
            weight[read] = weights[edge]
        return weight

    def updates(self, node: int, start: int) -> Indices:
        """The payments that `node` took in from `start` on."""
        rows = self.rows
        taken_in = np.where(rows["kind"] == EventKind.REWARD, rows["learned"], rows["due"])
        paid = self.causes.payment & (rows["kind"] != EventKind.CREDIT) & (rows["receiver"] == node)
        paid &= (start <= taken_in) & (taken_in < self.end) & (rows["fate"] == Fate.DELIVERED)
        return np.flatnonzero(paid)

    def _fork(self, parent: _Branch, rows: Indices) -> list[_Branch]:
        parent.causes, whole = len(rows), float(self.size[rows].sum())
        # An input of 0 adds nothing to a weighted sum, but an action of 0 is still a cause.
        rows = rows[self.size[rows] > 0 if whole else np.isnan(self.weight[rows])]
        largest = rows[np.argsort(-self.size[rows], kind="stable")[: self.width]].tolist()
        shares = [self.size[row] / whole if whole else 1 / len(rows) for row in largest]
        return [
            _Branch(row, share, parent.reach * share, parent)
            for row, share in zip(largest, shares, strict=True)
        ]

    def grow(self, updates: Indices, limit: int) -> _Branch:
        """Follow the largest branch to its end, then the largest left, up to `limit` messages."""
        root = _Branch(-1, 1.0, 1.0, None)
        ahead, waiting, opened = self._fork(root, updates), list[_Branch](), set[int]()
        for _ in range(limit):
            waiting += ahead
            if not waiting:
                break
            # The agent's own largest rewards come before any second cause further back.
            branch = max(ahead or waiting, key=lambda each: (each.parent is root, each.reach))
            waiting.remove(branch)
            assert branch.parent
            branch.parent.branches.append(branch)
            causes, act = self.causes.of(branch.row), int(self.causes.made_by[branch.row])
            branch.repeated = act in opened and len(causes) > 0
            opened.add(act)
            ahead = [] if branch.repeated else self._fork(branch, causes)
        return root

    def frame(self, root: _Branch) -> pl.DataFrame:
        listed: list[tuple[int, int, float, int, bool]] = []
        waiting = [(-1, root, 0)]
        while waiting:
            depth, branch, siblings = waiting.pop()
            listed.append((branch.row, depth, branch.share, siblings, branch.repeated))
            waiting += [(depth + 1, each, branch.causes) for each in reversed(branch.branches)]
        schema = {"row": int, "depth": int, "share": float, "among": int, "repeated": bool}
        tree = pl.DataFrame(listed[1:], schema, orient="row")
        places = tree["row"].to_numpy()
        rows = taken(self.rows, places)
        firings = np.flatnonzero(self.rows["kind"] == EventKind.FIRING)
        chance = dict(
            zip(self.causes.made_by[firings], self.rows["probability"][firings], strict=True)
        )
        chances = [chance.get(act, np.nan) for act in self.causes.made_by[places]]
        # Only sensors, and agents that cannot be seen into, act without a cause.
        caused = self.trace.neurons[rows["sender"]] | (rows["sender"] >= self.trace.world)
        uncaused = np.array([not len(self.causes.of(row)) for row in places], bool)
        return (
            tree.drop("row")
            .hstack(self.trace.frame(rows))
            .with_columns(
                probability=pl.Series(chances, dtype=pl.Float32).fill_nan(None),
                weight=pl.Series(self.weight[places]).fill_nan(None),
                misplaced=pl.Series(self.trace.misplaced(rows)),
                cut=pl.Series(caused & uncaused & (self.start > 0)),
            )
        )
