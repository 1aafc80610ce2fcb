"""Choosing the steps that a page shows, and getting a trace of them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.traces.loading import Requirement, stored_trace
from weightmax.traces.selection import (
    FOREVER,
    Names,
    Selection,
    Steps,
    Window,
    agent_mask,
    merged,
    windows_of,
)
from weightmax.traces.trace import Trace
from weightmax.viewer.interventions import interventions_of, step_of
from weightmax.viewer.outcome import Outcome, outcome_of
lazy from weightmax.traces.replay import Replay
lazy from weightmax.traces.schedule import messages_per_step

USUAL_MESSAGES, MOST_MESSAGES = 600_000, 3_000_000
"""In one window: by default, and when the user names the steps."""
MOST_EDGES = 200_000
_USUAL_STEPS = 200
"""In a replayed window: few enough for a snapshot at each."""
INTERVENTIONS_SHOWN = 4
_BUSY_STEP = 1.25
"""Times the messages of a mean step: what a window leaves room for."""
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
    source: Path | Trace,
    steps: Steps | None,
    agents: Names | None,
    progress: bool,
    options: dict[str, Any],
) -> Shown:
    outcome = outcome_of(source.origin if isinstance(source, Trace) else source)
    if agents is not None:
        if isinstance(source, Trace) or not source.is_dir():
            raise InputError("agents are chosen in a replay, so give the run's folder, not a trace")
        return _replayed(source, steps, agents, outcome, progress, options)

    most = _most_messages(steps, outcome.messages_per_step if outcome else 0)
    if isinstance(source, Trace):
        source.spans_of(steps)
        _check_size(len(source.edges["source"]))
        windows = source.steps if steps is None else source.windows(steps)
        return Shown(source, windows, most, outcome)

    if (trace := stored_trace(source, Requirement(steps))) is None:
        return _replayed(source, steps, None, outcome, progress, options)
    _check_size(len(trace.edges["source"]))
    stored = Shown(trace, trace.steps, most, outcome)
    if source.is_dir() and steps is None and _worth_replaying(trace, outcome):
        with suppress(InputError):  # such as a run that was paced by the wall clock
            replayed = _replayed(source, steps, None, outcome, progress, options)
            return stored if replayed.trace.warnings else replayed
    return stored


def _most_messages(steps: Steps | None, per_step: float) -> int:
    """The usual number is passed where it would not hold one whole step."""
    if steps is None and _BUSY_STEP * per_step <= USUAL_MESSAGES:
        return USUAL_MESSAGES
    return MOST_MESSAGES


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
    return not trace.holds([(step, step + 1) for step in steps[:INTERVENTIONS_SHOWN]])


def _replayed(
    folder: Path,
    steps: Steps | None,
    agents: Names | None,
    outcome: Outcome | None,
    progress: bool,
    options: Mapping[str, Any],
) -> Shown:
    """A trace of as much as the page can take."""
    selection = Selection.of({"agents": agents})
    replay = Replay(folder, **options)
    simulation = replay.simulation
    _check_size(len(simulation.blueprint.topology.source))
    # A spike may be paid for never or many times, so the run's own count is the better guide.
    per_step = (outcome and outcome.messages_per_step) or messages_per_step(simulation)
    if agents is not None:
        chosen, edges = agent_mask(agents, simulation.society.names), simulation.blueprint.edges
        touched = chosen[edges.source] | chosen[edges.target]
        per_step *= max(int(touched.sum()), 1) / len(touched)
    most = _most_messages(steps, per_step)
    if steps is None:
        length = min(max(int(USUAL_MESSAGES / (_BUSY_STEP * per_step)), 1), _USUAL_STEPS)
        planned = [act.intervention for act in simulation.blueprint.timeline.acts]
        moments = {step_of(each.step, each.episode, outcome) for each in planned}
        reached = sorted(step for step in moments if step and step <= replay.last_step)
        starts = [0, *(max(step - length // 2, 0) for step in reached[:INTERVENTIONS_SHOWN])]
        wanted = [*((start, start + length) for start in starts), (-length, FOREVER)]
    else:
        wanted = windows_of(steps)
    windows = replay.windows(wanted)
    # Some steps have far fewer messages than the mean, since rewards of zero are not sent.
    longest = int(2 * most / per_step) + 2
    fitting = [(start, min(stop, start + longest)) for start, stop in windows]
    # One step at the end takes the replay, and so the curves of the weights, all the way.
    cheap = replay.finished and (_is_quick(outcome) or replay.checkpoints)
    ending = [(replay.last_step, replay.last_step + 1)] if cheap else []
    trace = replay.record(replace(selection, steps=merged(fitting + ending)), None, progress)
    if not trace.holds(fitting):  # the run failed before their end
        windows = trace.recorded
    return Shown(trace, windows, most, outcome)
