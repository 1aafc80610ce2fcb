"""Recording a simulation as it runs.

Inside a window, the post logs every event to a buffer. Each time that fills, the events that were
selected are written as one chunk. Between windows nothing is logged, and the run goes at full
speed but for its snapshots. `schedule.py` says when both happen.
"""

import os
from collections.abc import Container, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from weightmax.agents.clock import LONGEST_POISSON_GAP
from weightmax.agents.contract import Agent
from weightmax.agents.errors import InputError
from weightmax.agents.neuron import Neuron
from weightmax.config.validation import expect
from weightmax.escaping import quoted
from weightmax.runtime.formats.trace_file import (
    Columns,
    EventKind,
    TraceFile,
    TraceWriter,
    events_kept,
    tick_spans,
)
from weightmax.runtime.interventions.settings import dormant
from weightmax.runtime.post.fading import lifetime
from weightmax.runtime.post.log import Rows, Tap
from weightmax.simulation import Simulation, Watcher
from weightmax.traces.schedule import RecordingSchedule, look_back_ticks, round_trip_ticks
from weightmax.traces.selection import Selection, agent_mask, spelled, steps_of

_ROWS_IN_A_CHUNK = 2**17


class Recorder(Watcher):
    """Writes a trace while its `with` block advances a simulation.

    Args:
        simulation: The one to record. Recording never changes its result.
        path: A new file.
        selection: The filters as one object, in place of the following.
        steps: Such as `"100:200"`, `"-50:"` or `"all"`; by default an early and a late window.
        agents: Names or patterns. Only what they send or receive is kept.
        kinds: Any of `spike`, `reward`, `reset`, `letter`, `firing` and `credit`.
        sample: The share of firings to keep, each with its spikes and the rewards that name it.
        every: Steps between snapshots of the weights.

    Raises:
        InputError: A filter is wrong, the file exists, or the simulation is being recorded already.

    Example:
        >>> simulation = weightmax.Simulation("mux6")
        >>> with weightmax.Recorder(simulation, "mine.msgpack", steps="all"):
        ...     simulation.advance(steps=50)
    """

    def __init__(
        self,
        simulation: Simulation,
        path: str | os.PathLike[str],
        selection: Selection | None = None,
        **filters: Any,
    ) -> None:
        expect("simulation", simulation, Simulation, "a Simulation")
        expect("path", path, str | os.PathLike, "the path of a new file")
        expect("selection", selection, Selection | None, "a filter by name, such as steps='all'")
        self.simulation, self.path = simulation, Path(path)
        self.selection = selection or Selection.of(filters)
        self.warnings: list[str] = []
        """Stored with the index, and shown by whatever reads the trace."""
        self.only_snapshots: Container[int] | None = None
        """If set, the snapshots of all other steps are left out, as slow in a large network."""
        self._filter = EventFilter(simulation, self.selection)
        self._schedule = RecordingSchedule(simulation, self.selection)
        self._tap = Tap(self._take, _ROWS_IN_A_CHUNK)
        self._earlier: TraceFile | None = None
        self._since: int | None = None
        """The first tick that no chunk has completed; None between windows."""
        self._removable_snapshots: set[int] = set()
        """By tick."""
        self._next_decision = simulation.tick + 1
        self._returns_seen, self._interventions_seen = simulation.episodes, 0

    @classmethod
    def resume(cls, simulation: Simulation, path: str | os.PathLike[str]) -> Self:
        """Carry on in `path` from a restored `simulation`, dropping whatever lies after it."""
        earlier = TraceFile(Path(path))
        recorder = cls(simulation, path, Selection.of(_as_given(earlier.about["selection"])))
        recorder._earlier = earlier
        return recorder

    def __enter__(self) -> Self:
        if any(isinstance(watcher, Recorder) for watcher in self.simulation.watchers):
            raise InputError("this simulation is already being recorded")
        self._writer = self._reopen(self._earlier) if self._earlier else self._create()
        self.simulation.watchers.insert(0, self)
        return self

    def _create(self) -> TraceWriter:
        about = header_of(self.simulation, self.selection)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            writer = TraceWriter(self.path)
        except FileExistsError:
            raise InputError(f"{self.path} already exists, and is never overwritten") from None
        writer.begin(about)
        topology = self.simulation.blueprint.topology
        writer.write("graph", 0, 0, {"source": topology.source, "target": topology.target})
        writer.write("picked", 0, 0, picked_by_interventions(self.simulation))
        return writer

    def _reopen(self, earlier: TraceFile) -> TraceWriter:
        now, records = self.simulation.tick + 1, earlier.records
        kept = next((i for i, record in enumerate(records) if record.end >= now), len(records))
        # A chunk is written when it fills, so it may follow snapshots later than its start.
        redone = [(record, earlier.read(record)) for record in records[kept:] if record.start < now]
        if kept:
            writer = TraceWriter(self.path, records[:kept])
        else:
            self.path.unlink()
            writer = self._create()
        for record, columns in redone:
            if record.type == "events":
                columns = events_kept(columns, columns["tick"] < now)
            writer.write(record.type, record.start, min(record.end, now), columns)
        return writer

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        simulation = self.simulation
        simulation.watchers.remove(self)
        try:
            if not (self._tap.log.failed or (kind and issubclass(kind, OSError))):
                self._listen(False)
                if kind is None:
                    self._snapshot()
                last_tick = simulation.tick if simulation.finished else None
                self._writer.finish({"last_tick": last_tick, "warnings": self.warnings})
        finally:
            simulation.society.listen(None)
            self._writer.close()

    def follow(self, simulation: Simulation) -> None:
        """Between two windows, go on in `simulation`: the same run, restored to a later step."""
        self._listen(False)
        self.simulation.watchers.remove(self)
        self.simulation = self._schedule.simulation = simulation
        simulation.watchers.insert(0, self)
        self._next_decision = simulation.tick + 1
        self.look(simulation)

    def summary(self) -> str:
        """What was recorded, to tell the user once the `with` block has ended."""
        windows = steps_of(tick_spans(self._writer.records), self.simulation.society.step)
        said = f"recorded steps {spelled(windows) or '(none)'} in {self.path}"
        if self.selection.steps is None and (
            len(windows) != 1 or windows[0][1] <= self.simulation.steps
        ):
            folder = quoted(str(self.path.parent))
            said += (
                ". With no --trace-steps only an early and a late window are kept; "
                f"`weightmax trace record {folder} --steps A:B` replays any other"
            )
        return said

    def next_stop(self, simulation: Simulation) -> int:
        return self._next_decision - 1

    def look(self, simulation: Simulation) -> None:
        now, step_ticks = simulation.tick + 1, simulation.society.step
        if now >= self._next_decision:
            decision = self._schedule.decide(now // step_ticks)
            self._next_decision = min(decision.next_step * step_ticks, 2**62)
            self._listen(decision.listen)
            if decision.new_chunk:
                self.flush()
            if decision.remove:
                self._remove(*(step * step_ticks for step in decision.remove))
            if decision.snapshot:
                # One that holds a mean return is a point of the learning curve.
                if not decision.snapshot_lasts and simulation.episodes == self._returns_seen:
                    self._removable_snapshots.add(now)
                self._snapshot()
        if len(simulation.intervener.done) != self._interventions_seen:
            self._interventions_seen = len(simulation.intervener.done)
            self._note_dead_edges(now)

    def _remove(self, start: int, end: int) -> None:
        snapshots = {tick for tick in self._removable_snapshots if start <= tick < end}
        self._removable_snapshots -= snapshots
        self._writer.remove(
            lambda record: (
                (record.type == "events" and start <= record.start < end)
                or (record.type == "snapshot" and record.start in snapshots)
            )
        )

    def _note_dead_edges(self, now: int) -> None:
        """The spikes held on them are gone, though no message says so."""
        edges, dead = self.simulation.blueprint.edges, self.simulation.society.closed_edges()
        ends = {"source": edges.source[dead], "target": edges.target[dead]}
        self._writer.write("dead", now, now, ends | {"done": np.array([self._interventions_seen])})

    def flush(self) -> None:
        """Between two ticks, write out all that has happened so far."""
        now = self.simulation.tick + 1
        if self._since is not None and self._since < now:
            self._write(self._tap.take(), now)

    def _listen(self, on: bool) -> None:
        if on and self._since is None:
            self._since = self.simulation.tick + 1
            self.simulation.society.listen(self._tap)
        elif not on:
            self.flush()
            self._since = None
            self.simulation.society.listen(None)

    def _take(self, rows: Rows) -> None:
        # The log may have filled in the middle of a tick.
        self._write(rows, int(rows["tick"][-1]))

    def _write(self, rows: Rows, end: int) -> None:
        assert self._since is not None
        self._writer.write("events", self._since, end, self._filter.columns(rows))
        self._since = end

    def _snapshot(self) -> None:
        simulation, now = self.simulation, self.simulation.tick + 1
        if self._writer.records[-1][:2] == ("snapshot", now):
            return
        wanted = self.only_snapshots
        if wanted is not None and now // simulation.society.step not in wanted:
            return
        columns = snapshot_of(simulation)
        if simulation.episodes > self._returns_seen:
            returns, _ = simulation.episodes_since(self._returns_seen)
            columns["return"], self._returns_seen = returns.mean(keepdims=True), simulation.episodes
        self._writer.write("snapshot", now, now, columns)


def _as_given(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {**stored, "steps": stored["steps"] and spelled(stored["steps"])}


_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class EventFilter:
    """Turns the log's rows into the file's columns, keeping those that were selected."""

    def __init__(self, simulation: Simulation, selection: Selection) -> None:
        self.selection, self.by_receipt = selection, simulation.blueprint.by_receipt
        self.kinds = selection.kinds_kept()
        names, edges = simulation.society.names, simulation.blueprint.edges
        chosen = agent_mask(selection.agents, names)
        self.agents = np.append(chosen, False)  # for the sender or receiver -1
        self.payees = self.agents.copy()
        self.payees[edges.source[chosen[edges.target]]] |= self.kinds[EventKind.REWARD]

    def columns(self, rows: Rows) -> Columns:
        """`rows` are overwritten, to save copying them."""
        if not self.selection.keeps_all:
            rows = events_kept(rows, self._selected(rows))
        firings = np.flatnonzero(rows["kind"] == EventKind.FIRING)
        columns = {name: rows[name] for name in ("kind", "tick", "sender", "receiver", "number")}
        due = rows["due"]  # One that never comes keeps its mark, of LOST or DROPPED.
        columns["delay"] = np.subtract(due, rows["tick"], out=due, where=due >= 0)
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


_LARGEST_ARRAY_KEPT, _MOST_NUMBERS_KEPT = 256, 16_384
"""Of agents' state other than neurons' weights, in each snapshot. An array counts 16 or more."""


def header_of(simulation: Simulation, selection: Selection) -> dict[str, Any]:
    """What a trace says of its simulation; docs/trace-format.md explains each entry."""
    blueprint, society, settings = simulation.blueprint, simulation.society, simulation.settings
    topology, plan = blueprint.topology, blueprint.plan
    roles = ["sensor"] * topology.sensors
    roles += ["hidden"] * (topology.first_output - topology.sensors) + ["output"] * topology.outputs
    roles += ["world", "critic"][: len(society.names) - topology.count]
    waits = [
        port.gather + port.patient * int(LONGEST_POISSON_GAP * plan.period.max() + 1)
        for port in society.ports.values()
    ]
    return {
        "title": settings.description or settings.env.id or "",
        "seed": settings.seed,
        "mode": settings.timing.mode,
        "credit": blueprint.credit.name.lower().replace("_", " "),
        "step_ticks": society.step,
        "tick": settings.timing.tick,
        "round_trip": round_trip_ticks(simulation),
        "look_back": look_back_ticks(simulation),
        "longest_wait": max(*waits, int(plan.window.max()), society.step),
        "spike_lifetime": lifetime(blueprint.fade),
        "names": society.names,
        "roles": roles,
        "neurons": [isinstance(society.agents.get(node), Neuron) for node in range(len(roles))],
        "depths": topology.depth.tolist(),
        "rows": [_rows_of(society.agents.get(node)) for node in range(topology.count)],
        "attributes": _group_labels(blueprint.groups, topology.names) | topology.labels,
        "interventions": {
            act.key.removeprefix("interventions."): msgspec.to_builtins(act.intervention)
            for act in blueprint.timeline.acts
        },
        "letters": {
            society.names[node]: dict(port.letter_fields)
            for node, port in society.ports.items()
            if port.letter_width
        },
        "selection": asdict(selection),
    }


def _group_labels(groups: dict[str, list[str]], names: list[str]) -> dict[str, list[str]]:
    group_of = {name: group for group, members in groups.items() for name in members}
    return {"group": [group_of.get(name, "") for name in names]} if groups else {}


def _rows_of(agent: Agent | None) -> int:
    weights = agent.learned().get("weights") if agent else None
    return len(weights) if weights is not None and weights.ndim == 2 else 0


def picked_by_interventions(simulation: Simulation) -> Columns:
    """The nodes or edges of each, under its place in the header; and the edges not yet added."""
    blueprint = simulation.blueprint
    picked = {str(place): act.picked for place, act in enumerate(blueprint.timeline.acts)}
    return picked | {"dormant": np.flatnonzero(dormant(blueprint.topology))}


@np.errstate(all="ignore")  # a run may be on its way to diverging
def snapshot_of(simulation: Simulation) -> Columns:
    topology, weights = simulation.blueprint.topology, simulation.edge_weights()
    traces = np.zeros(len(weights), np.float32)
    columns = {
        "weights": weights.astype(np.float32),
        "traces": traces,
        "norms": np.sqrt(np.bincount(topology.source, weights**2, topology.count)).astype(
            np.float32
        ),
        "episodes": np.array([simulation.episodes]),
    }
    states: Columns = {}
    room = _MOST_NUMBERS_KEPT
    for node in range(topology.sensors, topology.count):
        agent = simulation.society.agents[node]
        if isinstance(agent, Neuron):
            rows, (first, end) = agent.trace[:, :-1], topology.first_input[node : node + 2]
            traces[first:end] = rows[0] if len(rows) == 1 else np.linalg.norm(rows, axis=0)
        for name, array in (
            agent.own_state() if isinstance(agent, Neuron) else agent.learned()
        ).items():
            if array.size <= min(_LARGEST_ARRAY_KEPT, room) and array.dtype.kind in "biuf":
                room -= max(array.size, 16)
                states[f"state/{node}/{name}"] = array.astype(np.float64).ravel()
    return columns | states
