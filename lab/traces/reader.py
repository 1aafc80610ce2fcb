"""Reading a trace a chunk at a time, as the NumPy columns that queries work on.

The file says when each message was sent and when it was due. What became of a reward is told by a
later credit, so the reader looks ahead for that as it goes. Columns become data frames, with names
in place of nodes, only when they are handed to a user.
"""

import bisect
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.trace_file import (
    DROPPED,
    EVENT_TYPES,
    LOST,
    Columns,
    EventKind,
    IndexEntry,
    StoredColumn,
    TraceFile,
    tick_spans,
)
from weightmax.runtime.timing.units import TickLength
from weightmax.traces.columns import NEVER, Indices, TickIndex, joined, pair_key, taken
from weightmax.traces.letters import LetterValues
from weightmax.traces.selection import (
    FOREVER,
    KINDS,
    Names,
    Selection,
    Span,
    Steps,
    Window,
    agent_mask,
    merged,
    overlap,
    spelled,
    steps_of,
    windows_of,
    within_run,
)

_NO_EVENTS = {name: StoredColumn(np.zeros(0, wide), 0, wide) for name, wide in EVENT_TYPES.items()}
_MOST_ROWS = 2**20
"""A chunk has fewer."""
_KIND_THAT_HAS = {"probability": EventKind.FIRING, "address": EventKind.LETTER}


class Reader:
    """One trace file. Opening it reads only its header and its index."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._file = file = TraceFile(self.path)
        self.about = about = file.about
        self.names: list[str] = about["names"]
        self.step_ticks: int = about["step_ticks"]
        self.tick_length = TickLength.of(about.get("tick"))
        self.look_back: int = about.get("look_back", about["round_trip"])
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
        """Those that a query covers by default."""
        self.warnings: list[str] = list(file.ending["warnings"]) if file.ending else []
        if not file.ending:
            self.warnings.append(
                f"{self.path} was cut short or is still being written; "
                f"it is whole for steps {spelled(self.recorded) or '(none)'}"
            )
        self.last_tick: int | None = file.ending["last_tick"] if file.ending else None
        """Of the run; None unless the recorder saw it end."""
        self.origin = self.path
        """The run's folder instead, if the file is a temporary replay."""
        self.letters = LetterValues(file)
        self.frame = framer(self.names, self.step_ticks, self.letters)
        self._decoded = functools.lru_cache(4)(functools.partial(_all_rows, file, self.letters))

    @functools.cached_property
    def edges(self) -> Columns:
        """The graph's `source` and `target` nodes, sorted by target and then source."""
        if not self._file.records:
            raise InputError(f"{self.path} was cut short before its graph")
        return self._file.read(self._file.records[0])

    @functools.cached_property
    def _deaths(self) -> TickIndex | None:
        """When each edge was found cut, or its source silent."""
        noted = [record for record in self._file.records if record.type == "dead"]
        groups = [
            pair_key(*self._file.read(record, ["source", "target"]).values()) for record in noted
        ]
        ticks = np.repeat([record.start for record in noted], [len(each) for each in groups])
        return TickIndex(np.concatenate(groups), ticks) if noted else None

    def held_until(self, spikes: Columns, replaced: Indices) -> Indices:
        """When each spike is `replaced` or, if that is sooner, when it fades or its edge dies."""
        if lifetime := self.about.get("spike_lifetime"):
            fades = (np.array(self.about["roles"]) == "hidden")[spikes["sender"]]
            replaced = np.minimum(replaced, np.where(fades, spikes["due"] + lifetime, NEVER))
        if self._deaths is None:
            return replaced
        edges = pair_key(spikes["sender"], spikes["receiver"])
        places, dies = self._deaths.bound(edges, spikes["tick"] + 1)
        return np.minimum(replaced, np.where(dies, np.append(self._deaths.ticks, 0)[places], NEVER))

    def snapshot(self, record: IndexEntry, names: list[str] | None = None) -> Columns:
        return self._file.read(record, names)

    def records(self, type_: str) -> list[tuple[int, Columns]]:
        """The tick and the columns of each record of one type."""
        chosen = [record for record in self._file.records if record.type == type_]
        return [(record.start, self._file.read(record)) for record in chosen]

    def chunk_spans(self) -> list[Span]:
        return tick_spans(self._chunks)

    def windows(self, steps: Steps) -> list[Window]:
        """`steps` with open ends filled in."""
        if self.last_tick is not None:
            return within_run(windows_of(steps), self.last_tick // self.step_ticks)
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

    def closing_tick(self, span: Span) -> int:
        """The end of the recorded window that `span` lies in."""
        return next((end for _, end in self.spans if end >= span[1]), 0)

    def by_agent(self) -> EventsByAgent:
        return EventsByAgent(self._file, self.letters, self._chunks_of)

    def check_kept(self, agents: Names | None, kinds: Names | None) -> None:
        if not self.selection.keeps(agents, kinds, self.names):
            raise InputError(
                f"{self.path} holds only {self.selection.filters()}; "
                "`weightmax trace record` or `record_trace` replays the rest"
            )

    def involving(self, rows: Columns, agents: Names | None) -> NDArray[np.bool_]:
        chosen = np.append(agent_mask(agents, self.names), False)
        return chosen[rows["sender"]] | chosen[rows["receiver"]]  # type: ignore[no-any-return]

    def rows(self, span: Span) -> Columns:
        return joined(list(self.batches(overlap([span], self.spans))))

    def batches(self, spans: list[Span]) -> Iterator[Columns]:
        """At least one, each from one chunk, with every message's fate worked out."""
        credits: dict[IndexEntry, Columns] = {}
        nothing = True
        for start, end in spans:
            closed = self.closing_tick((start, end))
            for chunk in self._chunks_of(start, end):
                rows = self._decoded(chunk)
                rows = taken(rows, slice(*np.searchsorted(rows["tick"], [start, end])))
                if not len(rows["tick"]):
                    continue
                reach = min(int(rows["due"].max()) + self.about["longest_wait"] + 1, closed)
                credits = {
                    later: credits.get(later) or credits_among(self._decoded(later))
                    for later in [chunk, *self._chunks_of(int(rows["tick"][0]) + 1, reach)]
                }
                nothing = False
                yield settled(rows, joined(list(credits.values())), closed)
        if nothing:
            rows = self._decoded(None)
            yield settled(rows, credits_among(rows), 0)

    def _chunks_of(self, start: int, end: int) -> list[IndexEntry]:
        """A chunk may hold the beginning of the tick at which it ends."""
        first = bisect.bisect_left(self._chunks, start, key=lambda chunk: chunk.end)
        return self._chunks[first : bisect.bisect_left(self._chunks, end, key=lambda c: c.start)]

    def misplaced(self, rows: Columns) -> NDArray[np.bool_]:
        """The rewards that were credited to another firing than the one that they name."""
        judged = self.judged(rows)
        return judged & (rows["credited"] != rows["number"])  # type: ignore[no-any-return]

    def judged(self, rows: Columns) -> NDArray[np.bool_]:
        """The rewards that name a firing, and were credited to one."""
        credited = (rows["kind"] == EventKind.REWARD) & (rows["credited"] >= 0)
        return credited & (self.about["credit"] != "action tick")  # type: ignore[no-any-return]


class _Chunk:
    """One record of events, from which all rows or only some are decoded. None has no events."""

    def __init__(self, file: TraceFile, letters: LetterValues, record: IndexEntry | None) -> None:
        self.columns = file.stored(record, [*EVENT_TYPES, "hops"]) if record else _NO_EVENTS.copy()
        # These two have an entry only for each row of one kind.
        kind = self.columns["kind"]
        firings = np.flatnonzero(kind.equals(EventKind.FIRING))
        self._sparse = {"probability": (firings, self.columns.pop("probability").widened())}
        if letters.whole:
            places = np.flatnonzero(kind.equals(EventKind.LETTER))
            widths = self.columns["cause"].widened(places)
            self._sparse["address"] = places, letters.addresses(widths, record)

    def rows(self, which: Indices | None = None) -> Columns:
        picked = slice(None) if which is None else which
        rows = {name: column.widened(picked) for name, column in self.columns.items()}
        for name, (places, values) in self._sparse.items():
            rows[name] = np.zeros(len(rows["kind"]), values.dtype)
            if which is None:
                rows[name][places] = values
            else:
                has_one = rows["kind"] == _KIND_THAT_HAS[name]
                rows[name][has_one] = values[np.searchsorted(places, which[has_one])]
        rows["label"] = rows["number"]
        if "hops" in rows:
            is_reward = rows["kind"] == EventKind.REWARD
            rows["label"] = np.where(is_reward, rows.pop("hops"), rows["number"])
        delay = rows.pop("delay")
        rows["due"] = np.where(delay < 0, delay, rows["tick"] + delay)
        return rows


def _all_rows(file: TraceFile, letters: LetterValues, record: IndexEntry | None) -> Columns:
    return _Chunk(file, letters, record).rows()


class EventsByAgent:
    """Picks single agents' events out of chunks, which it keeps as narrow as they were stored.

    A large network has millions of events in a span of ticks, of which one agent has a few
    thousand. Only the senders and receivers are read of a chunk that has none of them.
    """

    def __init__(
        self,
        file: TraceFile,
        letters: LetterValues,
        chunks_of: Callable[[int, int], list[IndexEntry]],
    ) -> None:
        self._file, self._chunks_of = file, chunks_of
        self._ends = functools.cache(functools.partial(file.stored, names=["sender", "receiver"]))
        self._chunk = functools.cache(functools.partial(_Chunk, file, letters))

    def longest_delay(self, span: Span) -> int:
        """Of the messages sent in `span`."""
        delays = (self._file.stored(each, ["delay"])["delay"] for each in self._chunks_of(*span))
        return max([0, *(int(each.narrow.max(initial=0)) + each.base for each in delays)])

    def of(self, node: int, span: Span) -> Columns:
        """What `node` sent or received, with an `id` that rises and is the same for both ends.

        Only what it received has a true fate, since that of a reward is told by its payee.
        """
        parts = [self._chunk(None).rows() | {"id": np.zeros(0, np.int64)}]
        for record in self._chunks_of(*span):
            ends = self._ends(record)
            which = np.flatnonzero(ends["sender"].equals(node) | ends["receiver"].equals(node))
            if len(which):
                parts.append(
                    self._chunk(record).rows(which) | {"id": which + record.offset * _MOST_ROWS}
                )
        rows = joined(parts)
        rows = taken(rows, slice(*np.searchsorted(rows["tick"], span)))
        return settled(rows, credits_among(rows), span[1])


class Fate(IntEnum):
    DELIVERED = 0
    LOST = 1
    EXPIRED = 2
    PENDING = 3
    """Still under way, or waiting to be credited, when the recorded window closed."""
    DROPPED = 4
    """By a full queue."""


FATES = tuple(fate.name.lower() for fate in Fate)


def credits_among(rows: Columns) -> Columns:
    needed = {name: rows[name] for name in ("receiver", "label", "tick", "cause")}
    return taken(needed, rows["kind"] == EventKind.CREDIT)


def settled(rows: Columns, credits: Columns, closed: int) -> Columns:
    """With `fate`, the tick at which a reward was `learned` from, and the spike `credited`.

    A reward goes into the first credit under its label that is not before its arrival.
    """
    kind, due = rows["kind"], rows["due"]
    fate = (due == LOST) * np.uint8(Fate.LOST) + (due >= closed) * np.uint8(Fate.PENDING)
    fate[due == DROPPED] = Fate.DROPPED
    learned, credited = np.full(len(kind), -1), np.full(len(kind), -1, np.int32)
    own = np.flatnonzero(kind == EventKind.CREDIT)
    learned[own], credited[own] = rows["tick"][own], rows["cause"][own]

    rewards = np.flatnonzero((kind == EventKind.REWARD) & (due >= 0))
    index = TickIndex(pair_key(credits["receiver"], credits["label"]), credits["tick"])
    places, found = index.bound(
        pair_key(rows["receiver"][rewards], rows["label"][rewards]), due[rewards]
    )
    fate[rewards[~found]] = Fate.PENDING
    rewards, places = rewards[found], places[found]
    spikes = credits["cause"][index.origins][places]
    learned[rewards], credited[rewards] = index.ticks[places], spikes
    fate[rewards] = np.where(spikes < 0, Fate.EXPIRED, Fate.DELIVERED)
    return rows | {"fate": fate, "learned": learned, "credited": credited}


def labelled(column: str, names: Sequence[str]) -> pl.Expr:
    """A column of places in `names` as those names, with null for -1."""
    return pl.lit(pl.Series([*names, None], dtype=pl.Enum(names))).gather(column).alias(column)


def framer(
    names: Sequence[str], step_ticks: int, letters: LetterValues
) -> Callable[[Columns], pl.DataFrame]:
    """Names take the place of nodes, and null that of whatever a kind of event lacks."""
    kind, cause, credited = pl.col("kind"), pl.col("cause"), pl.col("credited")
    message = kind < EventKind.FIRING.value
    columns = {
        "kind": labelled("kind", KINDS),
        "step": pl.col("tick") // step_ticks,
        "tick": pl.col("tick"),
        "sender": labelled("sender", names),
        "receiver": labelled("receiver", names),
        "number": pl.when(kind != EventKind.RESET.value).then("number"),
        "value": pl.when(kind != EventKind.RESET.value).then("value"),
        "arrives": pl.when(message & (pl.col("due") >= 0)).then("due"),
        "fate": pl.when(message).then(labelled("fate", FATES)),
        "learned": pl.when(credited >= 0).then("learned"),
        "credited": pl.when(credited >= 0).then(credited),
        "cause": pl.when((kind == EventKind.REWARD.value) & (cause >= 0)).then(cause),
        "probability": pl.when(kind == EventKind.FIRING.value).then("probability"),
        "width": pl.when(kind == EventKind.LETTER.value).then(cause),
    }
    return lambda rows: pl.DataFrame(rows).select(**columns, **letters.columns(rows))
