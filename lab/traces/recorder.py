"""Recording a simulation as it runs."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.trace_file import TraceFile, TraceWriter, events_kept, tick_spans
from weightmax.runtime.post.log import Rows, Tap
from weightmax.simulation import Simulation, Watcher
from weightmax.traces.filter import EventFilter
from weightmax.traces.schedule import Schedule
from weightmax.traces.selection import Selection, spelled, steps_of
from weightmax.traces.snapshots import header_of, picked_by_interventions, snapshot_of

_ROWS_IN_A_CHUNK = 2**17


class Recorder(Watcher):
    """Writes `path`, a new file, while its `with` block advances `simulation`.

    `filters` are `steps`, `agents`, `kinds`, `sample` and `every`.
    """

    def __init__(
        self,
        simulation: Simulation,
        path: str | os.PathLike[str],
        selection: Selection | None = None,
        **filters: Any,
    ) -> None:
        self.simulation, self.path = simulation, Path(path)
        self.selection = selection or Selection.of(filters)
        self.warnings: list[str] = []
        """Stored with the index, and shown by whatever reads the trace."""
        self._filter = EventFilter(simulation, self.selection)
        self._schedule = Schedule(simulation, self.selection)
        self._tap = Tap(self._take, _ROWS_IN_A_CHUNK)
        self._earlier: TraceFile | None = None
        self._since: int | None = None
        """The first tick that no chunk has completed; None between windows."""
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
            folder = shlex.quote(str(self.path.parent))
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
            listen, snapshot, next_step = self._schedule.decide(now // step_ticks)
            self._next_decision = min(next_step * step_ticks, 2**62)
            self._listen(listen)
            if snapshot:
                self._snapshot()
        if len(simulation.intervener.done) != self._interventions_seen:
            self._interventions_seen = len(simulation.intervener.done)
            self._note_dead_edges(now)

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
        columns = snapshot_of(simulation)
        if simulation.episodes > self._returns_seen:
            returns, _ = simulation.episodes_since(self._returns_seen)
            columns["return"], self._returns_seen = returns.mean(keepdims=True), simulation.episodes
        self._writer.write("snapshot", now, now, columns)


def _as_given(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {**stored, "steps": stored["steps"] and spelled(stored["steps"])}
