"""From the log's rows to the file's columns, keeping those that were selected."""

import numpy as np
from numpy.typing import NDArray

from weightmax.runtime.formats.trace_file import Columns, EventKind, events_kept
from weightmax.runtime.post.log import Rows
from weightmax.simulation import Simulation
from weightmax.traces.selection import Selection, agent_mask

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class EventFilter:
    def __init__(self, simulation: Simulation, selection: Selection) -> None:
        self.selection, self.by_receipt = selection, simulation.blueprint.by_receipt
        self.kinds = selection.kinds_kept()
        names, edges = simulation.society.names, simulation.blueprint.edges
        chosen = agent_mask(selection.agents, names)
        self.agents = np.append(chosen, False)  # for the sender or receiver -1
        self.payees = self.agents.copy()
        self.payees[edges.source[chosen[edges.target]]] |= self.kinds[EventKind.REWARD]

    def columns(self, rows: Rows) -> Columns:
        if not self.selection.keeps_all:
            rows = events_kept(rows, self._selected(rows))
        firings = np.flatnonzero(rows["kind"] == EventKind.FIRING)
        columns = {name: rows[name] for name in ("kind", "tick", "sender", "receiver", "number")}
        columns["delay"] = np.maximum(rows["due"] - rows["tick"], -1)
        columns["probability"] = rows["cause"][firings].view(np.float32)
        rows["cause"][firings] = 0
        columns |= {"value": rows["value"], "cause": rows["cause"]}
        if len(rows["letter_values"]):
            columns["letter_values"] = rows["letter_values"]
        if not self.by_receipt:
            columns["hops"] = rows["hops"] * (rows["kind"] == EventKind.REWARD)
        return columns

    def _selected(self, rows: Rows) -> NDArray[np.bool_]:
        kind, sender, receiver = rows["kind"], rows["sender"], rows["receiver"]
        credit = kind == EventKind.CREDIT
        kept = self.agents[sender] | self.agents[receiver] | credit & self.payees[receiver]
        kept &= self.kinds[kind]
        if self.selection.sample < 1:
            # A firing is kept or dropped together with its spikes and the rewards that name it.
            owner = np.where(credit | (kind == EventKind.REWARD), receiver, sender).astype(
                np.uint64
            )
            numbered = (kind != EventKind.RESET) & (kind != EventKind.LETTER)
            key = np.where(numbered, rows["number"], rows["tick"]).astype(np.uint64)
            key = (key + (owner << np.uint64(32)) + np.uint64(1)) * _GOLDEN
            key = (key ^ (key >> np.uint64(32))) * _GOLDEN
            kept &= (key < self.selection.sample * 2.0**64) | credit & (not self.by_receipt)
        return kept  # type: ignore[no-any-return]
