"""The chain behind one update: rewards back to the world's, then the action and its spikes."""

from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.traces.causes import causes_of
from weightmax.traces.fates import Fate
from weightmax.traces.reader import Reader
from weightmax.traces.rows import Indices, lane, taken
from weightmax.traces.selection import agent_mask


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
            edges = lane(trace.edges["source"], trace.edges["target"])
            weights, weighing = (
                trace.snapshot(nearest, ["weights"])["weights"],
                trace.neurons.copy(),
            )
            weighing[trace.edges["target"][weights != 0]] = True
            read = (rows["kind"] == EventKind.SPIKE) & weighing[rows["receiver"]]
            edge = np.searchsorted(edges, lane(rows["sender"][read], rows["receiver"][read]))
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
