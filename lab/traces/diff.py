"""Comparing two runs: by their traces if those can tell, and otherwise by replaying both."""

import copy
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from weightmax.agents.errors import InputError
from weightmax.traces.difference import Difference, first_difference
from weightmax.traces.finding import Source, path_of, stored_traces
from weightmax.traces.selection import FOREVER, Span, merged, overlap
from weightmax.traces.trace import Trace

if TYPE_CHECKING:
    from weightmax.config.settings import Settings
    from weightmax.traces.replay import Replay


@dataclass
class Comparison:
    difference: Difference | None = None
    spans: list[Span] = field(default_factory=list)
    """The ticks that were compared event by event."""
    hashes_agree: bool | None = None
    """Whether the stored fingerprints are all equal; None for trace files, which have none."""
    warnings: list[str] = field(default_factory=list)


def diff_runs(one: Source, other: Source, **options: Any) -> Comparison:
    """Compare trace files, or run folders, which are replayed if their traces cannot tell."""
    paths = path_of(one), path_of(other)
    stored = [stored_traces(path)[:1] if path.is_dir() else [path] for path in paths]
    traces = [Trace(path) for found in stored for path in found]
    if not all(path.is_dir() for path in paths):
        if len(traces) < 2:
            raise InputError("a trace file cannot be compared with a run folder that has no trace")
        return _compare_traces(*traces)
    from weightmax.traces.fingerprints import stored_hashes
    from weightmax.traces.replay import Replay

    ours, theirs = map(stored_hashes, paths)
    comparison = Comparison()
    if len(traces) == 2 and all(t.selection.keeps_all and t.holds([(0, 1)]) for t in traces):
        comparison = _compare_traces(*traces)
    comparison.hashes_agree = bool(ours) and ours == theirs
    if comparison.spans:
        unbroken, difference = comparison.spans[0], comparison.difference
        ended = unbroken[1] - 1 in [trace.last_tick for trace in traces]
        if difference.tick < unbroken[1] if difference else ended:
            return comparison
    # The replays take turns, so they cannot share an `env`.
    replays = [Replay(path, **copy.deepcopy(options)) for path in paths]
    return _compare_replays(replays, comparison.hashes_agree)


def _compare_traces(ours: Trace, theirs: Trace) -> Comparison:
    spans, warnings = overlap(ours.spans, theirs.spans), ours.warnings + theirs.warnings
    return Comparison(first_difference(ours, theirs), spans, None, warnings)


def _alike_until(ours: "Settings", theirs: "Settings") -> int:
    """A step before which two runs have the same settings."""
    neutral: Any = {"description": "", "episodes": None, "steps": None, "interventions": {}}
    if msgspec.structs.replace(ours, **neutral) != msgspec.structs.replace(theirs, **neutral):
        return 0
    pairs = [(ours.interventions, theirs.interventions), (theirs.interventions, ours.interventions)]
    unshared = [act for own, other in pairs for key, act in own.items() if other.get(key) != act]
    # No episode is shorter than a step.
    return min((act.step or act.episode or 0 for act in unshared), default=FOREVER)


def _compare_replays(replays: list["Replay"], hashes_agree: bool) -> Comparison:
    """Compare a first window; then pass over what the hashes vouch for, and compare the rest.

    They vouch only while the settings are the same: other timing may leave the weights as they are.
    """
    from weightmax.traces.schedule import default_windows, look_back_ticks

    ours, theirs = simulations = [replay.simulation for replay in replays]
    block = min(default_windows(each)[0][1] * each.society.step for each in simulations)
    end = min(replay.last_step * replay.simulation.society.step for replay in replays) + 1
    alike = _alike_until(ours.settings, theirs.settings)
    agreed = [step for step, _ in replays[0].hashes.items() & replays[1].hashes.items()]
    # Weights show a difference only once its rewards have come back.
    vouched = min(max(agreed, default=0), alike) * ours.society.step - look_back_ticks(ours)
    comparison, start = Comparison(hashes_agree=hashes_agree), 0
    while start < end and not comparison.difference:
        span = start, min(start + block, end)
        with tempfile.TemporaryDirectory(prefix="weightmax-") as scratch:
            traces = [
                replay.record_ticks(span, Path(scratch, str(place)))
                for place, replay in enumerate(replays)
            ]
            comparison.difference = first_difference(*traces)
        comparison.spans = merged([*comparison.spans, span])
        start = end if hashes_agree and alike == FOREVER else max(span[1], vouched)
    comparison.warnings = [warning for replay in replays for warning in replay.verdict()]
    return comparison
