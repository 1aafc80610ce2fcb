"""The first event in which two runs differ."""

import itertools
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from weightmax.agents.errors import InputError
from weightmax.runtime.recording import Columns
from weightmax.traces.finding import Source, path_of, stored_traces
from weightmax.traces.selection import merged
from weightmax.traces.trace import Span, Trace, overlap

if TYPE_CHECKING:
    from weightmax.traces.replay import Replay

_ORDER = ("tick", "kind", "sender", "receiver", "number", "value", "arrives", "probability")
_COMPARED = (*_ORDER, "cause", "width")
_RAW = ("kind", "tick", "sender", "receiver", "number", "value", "due", "cause", "probability")


@dataclass(frozen=True)
class Difference:
    tick: int
    events: pl.DataFrame
    """The differing event of `run` 1, of `run` 2 or of both, as `Trace.events` would give it."""
    columns: list[str]
    """In which the two differ; empty if only one run has the event."""


@dataclass
class Comparison:
    difference: Difference | None = None
    spans: list[Span] = field(default_factory=list)
    """The ticks that were compared event by event."""
    hashes_agree: bool | None = None
    """Whether the stored fingerprints are all equal; None for trace files, which have none."""
    warnings: list[str] = field(default_factory=list)


def _filters(trace: Trace) -> tuple[Any, ...]:
    return trace.selection.agents, trace.selection.kinds, trace.selection.sample


def first_difference(one: Trace, other: Trace) -> Difference | None:
    if _filters(one) != _filters(other):
        raise InputError(f"{one.path} and {other.path} were recorded with different filters")
    if not (shared := overlap(one.spans, other.spans)):
        raise InputError(f"{one.path} and {other.path} have no tick in common")
    cuts = {end for trace in (one, other) for _, end in trace.chunk_spans()}
    for start, end in shared:
        ticks = sorted({start, end, *(cut for cut in cuts if start < cut < end)})
        for span in itertools.pairwise(ticks):
            ours, theirs = one.rows(span), other.rows(span)
            if one.names == other.names and _identical(ours, theirs):
                continue
            if difference := _compare(one.frame(ours), other.frame(theirs)):
                return difference
    return None


def _identical(ours: Columns, theirs: Columns) -> bool:
    return all(np.array_equal(ours[name], theirs[name]) for name in _RAW)


def _compare(*runs: pl.DataFrame) -> Difference | None:
    """The order of events within a tick means nothing."""
    both = pl.concat(
        events.with_columns(pl.col("sender", "receiver").cast(pl.String), run=pl.lit(number))
        for number, events in enumerate(runs, 1)
    ).with_columns(copy=pl.int_range(pl.len()).over("run", *_COMPARED))
    unmatched = both.filter(pl.len().over("copy", *_COMPARED) == 1).drop("copy")
    if unmatched.is_empty():
        return None
    # A credit or a firing is the cause of the messages sent on its tick.
    unmatched = unmatched.sort(_ORDER, descending=[name == "kind" for name in _ORDER])
    first = unmatched.row(0, named=True)
    same_place = (pl.col(name).eq_missing(first[name]) for name in _ORDER[:4])
    events = unmatched.filter(*same_place).unique("run", keep="first").sort("run")
    columns = [name for name in _COMPARED if events[name].n_unique() > 1]
    return Difference(first["tick"], events, columns)


def diff_runs(one: Source, other: Source, **options: Any) -> Comparison:
    """Compare trace files, or run folders, which are replayed if their traces cannot tell."""
    paths = path_of(one), path_of(other)
    folders = all(path.is_dir() for path in paths)
    stored = [stored_traces(path)[:1] if path.is_dir() else [path] for path in paths]
    if not folders and not all(stored):
        raise InputError("a trace file cannot be compared with a run folder that has no trace")
    comparison = Comparison()
    if folders:
        from weightmax.traces.milestones import stored_hashes

        hashes = [stored_hashes(path) for path in paths]
        comparison.hashes_agree = bool(hashes[0]) and hashes[0] == hashes[1]
    if all(stored):
        ours, theirs = (Trace(found[0]) for found in stored)
        shared = overlap(ours.spans, theirs.spans)
        whole = ours.selection.keeps_all and theirs.selection.keeps_all
        if not folders or (whole and shared and shared[0][0] == 0):
            found = first_difference(ours, theirs)
            settled = found.tick < shared[0][1] if found else comparison.hashes_agree
            if settled or not folders:
                warnings = ours.warnings + theirs.warnings
                return Comparison(found, shared, comparison.hashes_agree, warnings)
    from weightmax.traces.replay import Replay

    _replay_both([Replay(path, **options) for path in paths], comparison)
    return comparison


def _replay_both(replays: list["Replay"], comparison: Comparison) -> None:
    """Compare a first window; then pass over what the hashes vouch for, and compare the rest."""
    from weightmax.traces.schedule import default_windows, round_trip_ticks

    simulations = [replay.simulation for replay in replays]
    block = min(default_windows(each)[0][1] * each.society.step for each in simulations)
    end = min(replay.last_step * replay.simulation.society.step for replay in replays) + 1
    agreed = [
        step for step, digest in replays[0].hashes.items() if replays[1].hashes.get(step) == digest
    ]
    # Weights show a difference only once its rewards have come back.
    skipped = max(agreed, default=0) * simulations[0].society.step - round_trip_ticks(
        simulations[0]
    )
    start = 0
    while start < end and not comparison.difference:
        span = start, min(start + block, end)
        with tempfile.TemporaryDirectory(prefix="weightmax-") as scratch:
            ours, theirs = (
                replay.record_ticks(span, Path(scratch, str(place)))
                for place, replay in enumerate(replays)
            )
            comparison.difference = first_difference(ours, theirs)
        comparison.spans = merged([*comparison.spans, span])
        start = end if comparison.hashes_agree else max(span[1], skipped)
    comparison.warnings = [warning for replay in replays for warning in replay.verdict()]
