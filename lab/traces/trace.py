"""A recorded trace, read a chunk at a time."""

import bisect
import functools
import os
from collections.abc import Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.runtime.recording import EVENT_TYPES, Columns, Kind, Record, TraceFile, tick_spans
from weightmax.traces.rows import NEVER, Indices, Timeline, joined, lane, taken
from weightmax.traces.selection import (
    FOREVER,
    KINDS,
    Names,
    Selection,
    Steps,
    Window,
    agent_mask,
    kind_mask,
    merged,
    spelled,
    steps_of,
    windows_of,
    within_run,
)

if TYPE_CHECKING:
    from weightmax.traces.diff import Difference
    from weightmax.traces.stats import Stats

Span = tuple[int, int]
"""From its first tick to just before its second."""


class Fate(IntEnum):
    DELIVERED = 0
    LOST = 1
    EXPIRED = 2
    PENDING = 3
    """Still under way, or waiting to be credited, when the recorded window closed."""


FATES = tuple(fate.name.lower() for fate in Fate)


class Trace:
    """The events of one trace file. `load_trace` makes one.

    Every query takes `steps`, which must have been recorded; without it, it covers `self.steps`.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._file = file = TraceFile(self.path)
        self.about = about = file.about
        self.names: list[str] = about["names"]
        self.step_ticks: int = about["step_ticks"]
        self.selection = Selection(**about["selection"])
        self.neurons = np.array([*about["neurons"], False])
        """By node, with a last entry for the sender or receiver -1."""
        self.world = len(about["depths"])
        """The world's node, which follows those of the graph."""
        self._chunks = [record for record in file.records if record.type == "events"]
        self.snapshots = [record for record in file.records if record.type == "snapshot"]
        self.spans: list[Span] = merged(self.chunk_spans())
        self.recorded = steps_of(self.spans, self.step_ticks)
        """The windows of steps in the file."""
        self.steps = self.recorded
        self.warnings: list[str] = list(file.ending["warnings"]) if file.ending else []
        if not file.ending:
            self.warnings.append(
                f"{self.path} was cut short or is still being written; "
                f"it is whole for steps {spelled(self.recorded) or '(none)'}"
            )
        self._last_tick: int | None = file.ending["last_tick"] if file.ending else None
        self.knows_the_end = self._last_tick is not None
        self.origin = self.path
        """The run's folder instead, if the file is a temporary replay."""
        self._decoded = functools.lru_cache(4)(functools.partial(_decode, file))

    def __repr__(self) -> str:
        return f"<Trace of steps {spelled(self.steps)} in {str(self.path)!r}>"

    def scan(
        self, steps: Steps | None = None, agents: Names | None = None, kinds: Names | None = None
    ) -> Iterator[pl.DataFrame]:
        """`events` in pieces of bounded size."""
        for rows in self.batches(self.spans_of(steps)):
            if agents is not None or kinds is not None:
                rows = taken(rows, self.involving(rows, agents) & kind_mask(kinds)[rows["kind"]])
            yield self.frame(rows)

    def events(
        self, steps: Steps | None = None, agents: Names | None = None, kinds: Names | None = None
    ) -> pl.DataFrame:
        """A row for each event that one of `agents` sent or received, in order of time."""
        return pl.concat(self.scan(steps, agents, kinds))

    def stats(self, steps: Steps | None = None, agents: Names | None = None) -> "Stats":
        """Traffic, latency, loss, staleness and earnings."""
        from weightmax.traces.stats import stats_of

        return stats_of(self, steps, agents)

    def why(self, agent: str, step: int, *, limit: int = 30, width: int = 3) -> pl.DataFrame:
        """The messages behind what `agent` learned in `step`: a tree, largest branches first."""
        from weightmax.traces.why import why

        return why(self, agent, step, limit, width)

    def diff(self, other: "Trace") -> "Difference | None":
        """The first event in which two traces differ, over the ticks that both hold."""
        from weightmax.traces.diff import first_difference

        return first_difference(self, other)

    def export(
        self,
        path: str | os.PathLike[str],
        steps: Steps | None = None,
        agents: Names | None = None,
        kinds: Names | None = None,
    ) -> int:
        """Write a new `.parquet`, `.csv` or `.pftrace` file, and return its number of events."""
        from weightmax.traces.export import export

        return export(self.scan(steps, agents, kinds), self.names, Path(path))

    def weights(self) -> pl.DataFrame:
        """Each edge's weight and eligibility trace, at every snapshot."""
        edges = pl.DataFrame(self.edges).select(labelled(end, self.names) for end in self.edges)
        return self._by_snapshot(edges, {"weights": "weight", "traces": "trace"})

    def norms(self) -> pl.DataFrame:
        """The length of each node's outgoing weights, at every snapshot."""
        nodes = pl.DataFrame({"agent": np.arange(self.world)}).select(labelled("agent", self.names))
        return self._by_snapshot(nodes, {"norms": "norm"})

    def _by_snapshot(self, keys: pl.DataFrame, columns: dict[str, str]) -> pl.DataFrame:
        frames = [
            pl.DataFrame(self.snapshot(record, list(columns)))
            .rename(columns)
            .hstack(keys)
            .select(
                pl.lit(-(-record.start // self.step_ticks), pl.Int64).alias("step"),
                *keys.columns,
                *columns.values(),
            )
            for record in self.snapshots
        ]
        if not frames:
            raise InputError(f"{self.path} holds no snapshot")
        return pl.concat(frames)

    @functools.cached_property
    def edges(self) -> Columns:
        """The graph's `source` and `target` nodes, sorted by target and then source."""
        if not self._file.records:
            raise InputError(f"{self.path} was cut short before its graph")
        return self._file.read(self._file.records[0])

    @functools.cached_property
    def _deaths(self) -> Timeline | None:
        """When each edge was found cut, or its source silent."""
        noted = [record for record in self._file.records if record.type == "dead"]
        lanes = [lane(*self._file.read(record, ["source", "target"]).values()) for record in noted]
        ticks = np.repeat([record.start for record in noted], [len(each) for each in lanes])
        return Timeline(np.concatenate(lanes), ticks) if noted else None

    def held_until(self, spikes: Columns, replaced: Indices) -> Indices:
        """When each spike is `replaced` or, if that is sooner, when its edge dies."""
        if self._deaths is None:
            return replaced
        edges = lane(spikes["sender"], spikes["receiver"])
        places, dies = self._deaths.bound(edges, spikes["tick"] + 1)
        return np.minimum(replaced, np.where(dies, np.append(self._deaths.ticks, 0)[places], NEVER))

    def snapshot(self, record: Record, names: list[str] | None = None) -> Columns:
        return self._file.read(record, names)

    def chunk_spans(self) -> list[Span]:
        return tick_spans(self._chunks)

    def windows(self, steps: Steps) -> list[Window]:
        """`steps` with open ends filled in."""
        if self._last_tick is not None:
            return within_run(windows_of(steps), self._last_tick // self.step_ticks)
        end = self.recorded[-1][1] if self.recorded else 0
        wanted = [(max(end - 1 + a, 0) if a < 0 else a, b) for a, b in windows_of(steps)]
        return merged((a, max(end, a + 1) if b == FOREVER else b) for a, b in wanted)

    def holds(self, windows: list[Window]) -> bool:
        return all(
            any(a <= start and stop <= b for a, b in self.recorded) for start, stop in windows
        )

    def spans_of(self, steps: Steps | None) -> list[Span]:
        windows = self.steps if steps is None else self.windows(steps)
        if not self.holds(windows):
            raise InputError(
                f"{self.path} holds steps {spelled(self.recorded) or '(none)'}, not all of "
                f"{spelled(windows)}; load_trace(run_folder, steps=...) replays any window"
            )
        return overlap([(a * self.step_ticks, b * self.step_ticks) for a, b in windows], self.spans)

    def involving(self, rows: Columns, agents: Names | None) -> NDArray[np.bool_]:
        chosen = np.append(agent_mask(agents, self.names), False)
        return chosen[rows["sender"]] | chosen[rows["receiver"]]  # type: ignore[no-any-return]

    def rows(self, span: Span) -> Columns:
        return joined(list(self.batches(overlap([span], self.spans))))

    def batches(self, spans: list[Span]) -> Iterator[Columns]:
        """At least one, each from one chunk, with every message's fate worked out."""
        credits: dict[Record, Columns] = {}
        nothing = True
        for start, end in spans:
            closed = next(stop for _, stop in self.spans if stop >= end)
            for chunk in self._chunks_of(start, end):
                rows = self._decoded(chunk)
                rows = taken(rows, slice(*np.searchsorted(rows["tick"], [start, end])))
                if not len(rows["tick"]):
                    continue
                reach = min(int(rows["due"].max()) + self.about["longest_wait"] + 1, closed)
                credits = {
                    later: credits.get(later) or _credits(self._decoded(later))
                    for later in [chunk, *self._chunks_of(int(rows["tick"][0]) + 1, reach)]
                }
                nothing = False
                yield _settled(rows, joined(list(credits.values())), closed)
        if nothing:
            rows = _decode(self._file, None)
            yield _settled(rows, _credits(rows), 0)

    def _chunks_of(self, start: int, end: int) -> list[Record]:
        """A chunk may hold the beginning of the tick at which it ends."""
        first = bisect.bisect_left(self._chunks, start, key=lambda chunk: chunk.end)
        return self._chunks[first : bisect.bisect_left(self._chunks, end, key=lambda c: c.start)]

    def misplaced(self, rows: Columns) -> NDArray[np.bool_]:
        """The rewards that were credited to another firing than the one that they name."""
        judged = self.judged(rows)
        return judged & (rows["credited"] != rows["number"])  # type: ignore[no-any-return]

    def judged(self, rows: Columns) -> NDArray[np.bool_]:
        """The rewards that name a firing, and were credited to one."""
        credited = (rows["kind"] == Kind.REWARD) & (rows["credited"] >= 0)
        return credited & (self.about["credit"] != "action tick")  # type: ignore[no-any-return]

    def frame(self, rows: Columns) -> pl.DataFrame:
        return pl.DataFrame(rows).select(self._columns)

    @functools.cached_property
    def _columns(self) -> list[pl.Expr]:
        kind, cause, credited = pl.col("kind"), pl.col("cause"), pl.col("credited")
        message = kind < Kind.FIRING.value
        columns = {
            "kind": labelled("kind", KINDS),
            "step": pl.col("tick") // self.step_ticks,
            "tick": pl.col("tick"),
            "sender": labelled("sender", self.names),
            "receiver": labelled("receiver", self.names),
            "number": pl.when(kind != Kind.RESET.value).then("number"),
            "value": pl.when(kind != Kind.RESET.value).then("value"),
            "arrives": pl.when(message & (pl.col("due") >= 0)).then("due"),
            "fate": pl.when(message).then(labelled("fate", FATES)),
            "learned": pl.when(credited >= 0).then("learned"),
            "credited": pl.when(credited >= 0).then(credited),
            "cause": pl.when((kind == Kind.REWARD.value) & (cause >= 0)).then(cause),
            "probability": pl.when(kind == Kind.FIRING.value).then("probability"),
            "width": pl.when(kind == Kind.LETTER.value).then(cause),
        }
        return [column.alias(name) for name, column in columns.items()]


def labelled(column: str, names: Sequence[str]) -> pl.Expr:
    """A column of places in `names` as those names, with null for -1."""
    return pl.lit(pl.Series([*names, None], dtype=pl.Enum(names))).gather(column).alias(column)


def overlap(some: list[Span], others: list[Span]) -> list[Span]:
    pairs = ((max(a, c), min(b, d)) for a, b in some for c, d in others)
    return [(start, end) for start, end in pairs if start < end]


def _decode(file: TraceFile, chunk: Record | None) -> Columns:
    rows = file.read(chunk) if chunk else {name: np.zeros(0, t) for name, t in EVENT_TYPES.items()}
    delay, probability = rows.pop("delay"), np.zeros(len(rows["kind"]), np.float32)
    probability[rows["kind"] == Kind.FIRING] = rows.pop("probability")
    label = rows["number"]
    if "hops" in rows:
        label = np.where(rows["kind"] == Kind.REWARD, rows.pop("hops"), label)
    due = rows["tick"] + delay
    due[delay < 0] = -1
    return rows | {"due": due, "probability": probability, "label": label}


def _credits(rows: Columns) -> Columns:
    needed = {name: rows[name] for name in ("receiver", "label", "tick", "cause")}
    return taken(needed, rows["kind"] == Kind.CREDIT)


def _settled(rows: Columns, credits: Columns, closed: int) -> Columns:
    """With `fate`, the tick at which a reward was `learned` from, and the spike `credited`.

    A reward goes into the first credit under its label that is not before its arrival.
    """
    kind, due = rows["kind"], rows["due"]
    fate = (due < 0) * np.uint8(Fate.LOST) + (due >= closed) * np.uint8(Fate.PENDING)
    learned, credited = np.full(len(kind), -1), np.full(len(kind), -1, np.int32)
    own = np.flatnonzero(kind == Kind.CREDIT)
    learned[own], credited[own] = rows["tick"][own], rows["cause"][own]

    rewards = np.flatnonzero((kind == Kind.REWARD) & (due >= 0))
    timeline = Timeline(lane(credits["receiver"], credits["label"]), credits["tick"])
    places, found = timeline.bound(
        lane(rows["receiver"][rewards], rows["label"][rewards]), due[rewards]
    )
    fate[rewards[~found]] = Fate.PENDING
    rewards, places = rewards[found], places[found]
    spikes = credits["cause"][timeline.origins][places]
    learned[rewards], credited[rewards] = timeline.ticks[places], spikes
    fate[rewards] = np.where(spikes < 0, Fate.EXPIRED, Fate.DELIVERED)
    return rows | {"fate": fate, "learned": learned, "credited": credited}
