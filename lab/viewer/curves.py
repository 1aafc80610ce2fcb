"""The curves over the whole run: how well it did, and what the agents had learned."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.traces.trace import Trace
from weightmax.viewer.outcome import Outcome
from weightmax.viewer.packing import packed_snapshots

_POINTS = 100


def curves_of(trace: Trace, outcome: Outcome | None) -> dict[str, Any]:
    ticks = np.array([record.start for record in trace.snapshots], np.int64)
    steps = ticks // trace.step_ticks
    last_step = outcome.steps if outcome else (trace.spans[-1][1] - 1) // trace.step_ticks
    last_step = max(last_step, int(steps.max(initial=1)))
    # Snapshots are dense inside the windows, so only the last in each bin is drawn.
    spread_out = [
        trace.snapshots[place] for place in _last_in_each(_bins(ticks, int(ticks.max(initial=1))))
    ]
    return {
        "lastStep": last_step,
        "score": _score(outcome, last_step)
        if outcome
        else _score_in_snapshots(trace, steps, last_step),
        "history": packed_snapshots(trace, spread_out, ["weights"], least=6),
    }


def _bins(moments: NDArray[np.int64], end: int) -> NDArray[np.int64]:
    return -(-moments * _POINTS // max(end, 1))


def _last_in_each(bins: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.flatnonzero(np.diff(bins, append=-1))


def _score(outcome: Outcome, last_step: int) -> dict[str, Any]:
    """Where every episode has the same return, as in a maze, their lengths tell the progress."""
    returns, lengths = outcome.returns, outcome.lengths
    by_length = len(returns) > 1 and np.ptp(returns) == 0 and np.ptp(lengths) > 0
    name, values = ("Steps an episode", lengths) if by_length else ("Return", returns)
    return _means(name, np.cumsum(lengths), values, np.ones(len(values), np.int64), last_step)


def _score_in_snapshots(trace: Trace, steps: NDArray[np.int64], last_step: int) -> dict[str, Any]:
    read = [trace.snapshot(record, ["episodes", "return"]) for record in trace.snapshots]
    episodes = np.diff([each["episodes"][0] for each in read], prepend=0)
    ended = np.array(["return" in each for each in read], bool)
    returns = np.array([each["return"][0] for each in read if "return" in each])
    return _means("Return", steps[ended], returns, episodes[ended], last_step)


def _means(
    name: str,
    steps: NDArray[np.int64],
    values: NDArray[Any],
    episodes: NDArray[np.int64],
    last_step: int,
) -> dict[str, Any]:
    """Each of `values` is a mean over some `episodes`, the last of which ended at its step."""
    bins = _bins(steps, last_step)
    last = _last_in_each(bins)
    totals, counts = (np.bincount(bins, each)[bins[last]] for each in (values * episodes, episodes))
    return {
        "name": name,
        "steps": steps[last].tolist(),
        "values": (totals / counts).tolist(),
        "episodes": counts.tolist(),
    }
