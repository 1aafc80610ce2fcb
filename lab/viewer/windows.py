"""Choosing the steps that a page shows, and getting a trace of them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.traces.loading import Requirement, stored_trace
from weightmax.traces.selection import Selection, Steps, Window, merged, windows_of
from weightmax.traces.trace import Trace
from weightmax.viewer.interventions import interventions_of, step_of
from weightmax.viewer.outcome import Outcome, outcome_of
lazy from weightmax.traces.replay import Replay
lazy from weightmax.traces.schedule import default_windows, messages_per_step

USUAL_MESSAGES, MOST_MESSAGES = 600_000, 3_000_000
"""In one window: by default, and when the user names the steps."""
MOST_EDGES = 200_000
_USUAL_STEPS = 200
"""In a replayed window: few enough for a snapshot at each."""
_INTERVENTIONS_SHOWN = 2
_QUICK_RUN = 10.0
"""Seconds. Such a run is replayed to its end if that makes the page better."""


@dataclass(frozen=True)
class Shown:
    trace: Trace
    windows: list[Window]
    """Those that are wanted. They may reach beyond what the trace holds."""
    most_messages: int
    """From each window."""
    outcome: Outcome | None


def trace_to_show(
    source: Path | Trace, steps: Steps | None, progress: bool, options: dict[str, Any]
) -> Shown:
    most = USUAL_MESSAGES if steps is None else MOST_MESSAGES
    if isinstance(source, Trace):
        source.spans_of(steps)
        _check_size(len(source.edges["source"]))
        windows = source.steps if steps is None else source.windows(steps)
        return Shown(source, windows, most, outcome_of(source.origin))

    outcome, trace = outcome_of(source), stored_trace(source, Requirement(steps))
    if trace is None:
        return Shown(*_replayed(source, steps, most, outcome, progress, options), most, outcome)
    _check_size(len(trace.edges["source"]))
    stored = Shown(trace, trace.steps, most, outcome)
    if source.is_dir() and steps is None and _worth_replaying(trace, outcome):
        with suppress(InputError):  # such as a run that was paced by the wall clock
            replay, windows = _replayed(source, steps, most, outcome, progress, options)
            return stored if replay.warnings else Shown(replay, windows, most, outcome)
    return stored


def _check_size(edges: int) -> None:
    if edges > MOST_EDGES:
        raise InputError(
            f"the network has {edges:,} edges, and the viewer draws up to {MOST_EDGES:,}; "
            "`weightmax trace stats`, `why` and `export` work at any size"
        )


def _is_quick(outcome: Outcome | None) -> bool:
    return outcome is not None and outcome.seconds < _QUICK_RUN


def _worth_replaying(trace: Trace, outcome: Outcome | None) -> bool:
    """Whether a trace that was recorded with no choices made has missed an intervention."""
    if trace.selection != Selection() or not _is_quick(outcome):
        return False
    steps = [each["step"] for each in interventions_of(trace, outcome) if each["tick"] is not None]
    return not trace.holds([(step, step + 1) for step in steps[:_INTERVENTIONS_SHOWN]])


def _replayed(
    folder: Path,
    steps: Steps | None,
    most_messages: int,
    outcome: Outcome | None,
    progress: bool,
    options: Mapping[str, Any],
) -> tuple[Trace, list[Window]]:
    """A trace of as much as the page can take, and the windows that were wanted."""
    replay = Replay(folder, **options)
    simulation = replay.simulation
    _check_size(len(simulation.blueprint.topology.source))
    if steps is None:
        wanted = default_windows(simulation, most_messages, _USUAL_STEPS)
        length = wanted[0][1]
        planned = [act.intervention for act in simulation.blueprint.timeline.acts]
        moments = {step_of(each.step, each.episode, outcome) for each in planned}
        reached = sorted(step for step in moments if step and step <= replay.last_step)
        starts = [max(step - length // 2, 0) for step in reached[:_INTERVENTIONS_SHOWN]]
        wanted += [(start, start + length) for start in starts]
    else:
        wanted = windows_of(steps)
    windows = replay.windows(wanted)
    # The estimate can be twice too high, since rewards of zero are not sent.
    longest = int(2 * most_messages / messages_per_step(simulation)) + 2
    fitting = [(start, min(stop, start + longest)) for start, stop in windows]
    # One step at the end takes the replay, and so the curves of the weights, all the way.
    cheap = replay.finished and (_is_quick(outcome) or replay.checkpoints)
    ending = [(replay.last_step, replay.last_step + 1)] if cheap else []
    trace = replay.record(Selection(steps=merged(fitting + ending)), None, progress)
    if not trace.holds(fitting):  # the run failed before their end
        return trace, trace.recorded
    return trace, windows
