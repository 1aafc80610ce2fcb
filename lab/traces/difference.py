"""The first event in which two traces differ."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.trace_file import Columns
from weightmax.traces.reader import Reader
from weightmax.traces.selection import overlap

_ORDER = ("tick", "kind", "sender", "receiver", "number", "value", "arrives", "probability")
_COMPARED = (*_ORDER, "cause", "width", "credited", "values")
_RAW = ("kind", "tick", "sender", "receiver", "number", "value", "due", "cause", "probability")


@dataclass(frozen=True)
class Difference:
    tick: int
    events: pl.DataFrame
    """The differing event of `run` 1, of `run` 2 or of both, with the columns of `Trace.events`."""
    columns: list[str]
    """In which the two differ; empty if only one run has the event."""


def _filters(trace: Reader) -> tuple[Any, ...]:
    return trace.selection.agents, trace.selection.kinds, trace.selection.sample


def first_difference(one: Reader, other: Reader) -> Difference | None:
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
    both = pl.concat(
        events.with_columns(names, credited=credited, run=pl.lit(number))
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
