"""Finding the first event in which two traces, or two runs, differ."""

import copy
import itertools
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import permutations, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from weightmax.agents.errors import InputError, SimulationError
from weightmax.runtime.formats.trace_file import Columns
from weightmax.traces.loading import Source, path_of, stored_traces
from weightmax.traces.reader import Reader
from weightmax.traces.selection import Span, merged, overlap
from weightmax.traces.trace import Trace
lazy from weightmax.simulation import Simulation
lazy from weightmax.traces.replay import Replay
lazy from weightmax.traces.replay_checkpoints import stored_hashes
lazy from weightmax.traces.schedule import look_back_ticks, messages_per_step

_MESSAGES_IN_A_STRETCH = 2_000_000
_ORDER = ("tick", "kind", "sender", "receiver", "number", "value", "arrives", "probability")
_COMPARED = (*_ORDER, "cause", "width", "credited", "values")
_RAW = ("kind", "tick", "sender", "receiver", "number", "value", "due", "cause", "probability")


@dataclass(frozen=True)
class Difference:
    """The first event in which two runs differ."""

    tick: int
    events: pl.DataFrame
    """The differing event of `run` 1, of `run` 2 or of both, with the columns of `Trace.events`."""
    columns: list[str]
    """In which the two differ; empty if only one run has the event."""


def _filters(trace: Reader) -> tuple[Any, ...]:
    return trace.selection.agents, trace.selection.kinds, trace.selection.sample


def first_difference(one: Reader, other: Reader) -> Difference | None:
    if not isinstance(other, Reader):
        raise InputError(f"other = {other!r:.80}: expected a Trace; diff_runs takes folders")
    if _filters(one) != _filters(other):
        raise InputError(f"{one.path} and {other.path} were recorded with different filters")
    if not (shared := overlap(one.spans_of(None), other.spans_of(None))):
        raise InputError(f"{one.path} and {other.path} have no tick in common")
    cuts = {end for trace in (one, other) for _, end in trace.chunk_spans()}
    for start, end in shared:
        ticks = sorted({start, end, *(cut for cut in cuts if start < cut < end)})
        for span in itertools.pairwise(ticks):
            ours, theirs = one.rows(span), other.rows(span)
            same_letters = one.letters.values(ours) == other.letters.values(theirs)
            if one.names == other.names and same_letters and _identical(ours, theirs):
                continue
            frames = [one.frame(ours), other.frame(theirs)]
            if not (one.letters.whole and other.letters.whole):
                frames = [frame.with_columns(values=None) for frame in frames]
            if difference := _compare(*frames):
                return difference
    return None


def _identical(ours: Columns, theirs: Columns) -> bool:
    return all(np.array_equal(ours[name], theirs[name]) for name in _RAW)


def _compare(*runs: pl.DataFrame) -> Difference | None:
    """The order of events within a tick means nothing."""
    names = pl.col("sender", "receiver").cast(pl.String)
    # Where a reward ends up is a later event: its credit.
    credited = pl.when(pl.col("kind") == "credit").then("credited")
    dropped = pl.col("fate") == "dropped"
    both = pl.concat(
        events.with_columns(names, credited=credited, run=pl.lit(number), dropped=dropped)
        for number, events in enumerate(runs, 1)
    ).with_columns(copy=pl.int_range(pl.len()).over("run", "dropped", *_COMPARED))
    unmatched = both.filter(pl.len().over("copy", "dropped", *_COMPARED) == 1)
    if unmatched.is_empty():
        return None
    # A credit or a firing is the cause of the messages sent on its tick.
    unmatched = unmatched.sort(_ORDER, descending=[name == "kind" for name in _ORDER])
    first = unmatched.row(0, named=True)
    same_place = (pl.col(name).eq_missing(first[name]) for name in _ORDER[:4])
    events = unmatched.filter(*same_place).unique("run", keep="first").sort("run")
    columns = [name for name in _COMPARED if events[name].n_unique() > 1]
    if events["dropped"].n_unique() > 1:
        columns.append("fate")
    return Difference(first["tick"], events.drop("copy", "dropped"), columns)


@dataclass
class Comparison:
    """What `diff_runs` found."""

    difference: Difference | None = None
    spans: list[Span] = field(default_factory=list)
    """The ticks that were compared event by event."""
    hashes_agree: bool | None = None
    """Whether the stored fingerprints are all equal; None for trace files, which have none."""
    warnings: list[str] = field(default_factory=list)


def diff_runs(one: Source, other: Source, **options: Any) -> Comparison:
    """Find the first event in which two runs differ.

    Args:
        one, other: Each a run folder, a `Result` or a trace file. Folders are replayed if their
            traces cannot tell. Trace files are compared over the ticks that both hold.
        options: Objects that the folders could not hold, such as `env`; each replay gets a copy.

    Returns:
        A comparison, whose `difference` is None if none was found.

    Raises:
        InputError: A run cannot be read or replayed, or two traces have different filters or no
            tick in common.

    Example:
        >>> comparison = weightmax.diff_runs("runs/whole", "runs/lesioned")
        >>> comparison.difference.tick, comparison.difference.events
    """
    paths = path_of(one), path_of(other)
    stored = [stored_traces(path)[:1] if path.is_dir() else [path] for path in paths]
    traces = [Trace(path) for found in stored for path in found]
    if not all(path.is_dir() for path in paths):
        if len(traces) < 2:
            raise InputError("a trace file cannot be compared with a run folder that has no trace")
        return _compare_traces(*traces)
    ours, theirs = map(stored_hashes, paths)
    comparison = Comparison()
    if len(traces) == 2 and all(t.selection.keeps_all and t.holds([(0, 1)]) for t in traces):
        comparison = _compare_traces(*traces)
    # Runs store fingerprints at different steps, depending on how fast they went.
    same_end = bool(ours and theirs) and max(ours) == max(theirs)
    comparison.hashes_agree = same_end and all(
        theirs.get(at, own) == own for at, own in ours.items()
    )
    if comparison.spans:
        unbroken, difference = comparison.spans[0], comparison.difference
        ended = unbroken[1] - 1 in [trace.last_tick for trace in traces]
        if difference.tick < unbroken[1] if difference else ended:
            return comparison
    for skipping in (True, False):
        with closing(_Search(paths, options, skipping)) as search:
            comparison = replace(search.run(), hashes_agree=comparison.hashes_agree)
        if not search.misled:
            break
    return comparison


def _compare_traces(ours: Trace, theirs: Trace) -> Comparison:
    spans, warnings = overlap(ours.spans, theirs.spans), ours.warnings + theirs.warnings
    return Comparison(first_difference(ours, theirs), spans, None, warnings)


class _Search:
    """Finds the first event in which two replays differ, without recording most of them.

    Recording and comparing events is many times slower than simulating. So events are compared
    only in stretches where a difference can begin:

    - at the start, where different settings show;
    - from each intervention that only one run has;
    - just before the weights, the returns or the counts of messages are first seen to differ.

    On the way from one stretch to the next, the steps up to the last fingerprint that both runs
    stored alike are skipped. The rest are simulated unrecorded, with a look at both runs' states
    every so often. When those differ, the replays go back and compare the events that led there.
    """

    def __init__(self, paths: Sequence[Path], options: dict[str, Any], skipping: bool) -> None:
        self._paths, self._options, self._skipping = paths, options, skipping
        self._made: list[Replay] = []
        self.replays = ours, theirs = [self._replay(path) for path in paths]
        self.step_ticks = ours.simulation.society.step
        self.end = min(each.last_step * each.simulation.society.step for each in self.replays) + 1
        busiest = max(messages_per_step(each.simulation) for each in self.replays)
        self.stretch = math.ceil(_MESSAGES_IN_A_STRETCH / busiest) * self.step_ticks
        # Weights show a difference only once its rewards have come back.
        self.lag = look_back_ticks(ours.simulation)
        shared = (step for step in ours.hashes if step in theirs.hashes)
        alike = takewhile(lambda step: ours.hashes[step] == theirs.hashes[step], shared)
        self.vouched = max(alike, default=0) * self.step_ticks
        self.reached = 0
        """The first tick after the events that have been compared."""

    def _replay(self, path: Path) -> Replay:
        # The replays take turns, so they cannot share an `env`.
        self._made.append(replay := Replay(path, **copy.deepcopy(self._options)))
        if not self._skipping:
            replay.checkpoints = []
        return replay

    @property
    def misled(self) -> bool:
        return any(replay.misled for replay in self._made)

    def close(self) -> None:
        for replay in self._made:
            replay.simulation.close()

    def run(self) -> Comparison:
        comparison = Comparison()
        for start, stop in self._suspects():
            # Small pieces first, since most runs that differ do so at once.
            self.reached, length = max(start, self.reached), self.step_ticks
            while self.reached < min(stop, self.end) and not comparison.difference:
                span = self.reached, min(self.reached + length, stop, self.end)
                comparison.difference = self._compare_events(span)
                comparison.spans = merged([*comparison.spans, span])
                self.reached, length = span[1], min(8 * length, self.stretch)
            if comparison.difference or self.reached >= self.end:
                break
        comparison.warnings = [warning for replay in self.replays for warning in replay.verdict()]
        return comparison

    def _compare_events(self, span: Span) -> Difference | None:
        with tempfile.TemporaryDirectory(prefix="weightmax-") as scratch:
            ours, theirs = (
                replay.record_ticks(span, Path(scratch, str(place)))
                for place, replay in enumerate(self.replays)
            )
            return first_difference(ours, theirs)

    def _suspects(self) -> Iterator[Span]:
        """The stretches to compare. Each is looked for once the one before has been compared."""
        yield 0, self.stretch
        for goal in sorted({*self._unshared_interventions(), self.end}):
            while suspect := self._look_ahead(min(goal, self.end)):
                yield suspect
            yield goal, goal + self.stretch

    def _look_ahead(self, goal: int) -> Span | None:
        """The ticks in which the runs' states come apart, if they do so before `goal`."""
        agreed = max(self.vouched + 1, self.reached)
        while agreed < goal:
            ahead = min(agreed + self.stretch, goal)
            if not self._alike_after(agreed, ahead):
                self.replays = [self._replay(path) for path in self._paths]
                return agreed - self.lag, ahead
            agreed = ahead
        return None

    def _alike_after(self, start: int, end: int) -> bool:
        try:
            for replay in self.replays:
                replay.skip_towards(start)
                replay.advance(start - 1)
            seen = min(replay.simulation.episodes for replay in self.replays)
            for replay in self.replays:
                replay.advance(end - 1)
        except SimulationError:  # the events up to the failure tell whether both runs met it
            return False
        ours, theirs = (_state(replay.simulation, seen) for replay in self.replays)
        return ours == theirs

    def _unshared_interventions(self) -> Iterator[int]:
        """The tick at which each one's step begins."""
        for replay, other in permutations(self.replays):
            shared = other.simulation.settings.interventions.values()
            for act in replay.simulation.settings.interventions.values():
                if act not in shared:
                    step = act.step or 0
                    if act.episode:
                        step = self._replay(replay.folder).step_of_episode(act.episode)
                    yield step * self.step_ticks


def _state(simulation: Simulation, episodes_seen: int) -> tuple[Any, ...]:
    """Unlike a fingerprint, it takes only the new returns, so it stays quick in a long run."""
    weights = simulation.weights().values()
    learned = [array.tobytes() for arrays in weights for array in arrays.values()]
    returns, _ = simulation.episodes_since(episodes_seen)
    return learned, returns.tobytes(), simulation.society.messages()
