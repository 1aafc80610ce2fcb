"""Getting the trace that a question needs: a stored one if there is one, or else a replay."""

import math
import os
import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.config.validation import expect
from weightmax.escaping import quoted
from weightmax.traces.selection import (
    FOREVER,
    Names,
    Selection,
    Steps,
    Window,
    merged,
    spelled,
    windows_of,
)
from weightmax.traces.trace import Trace
lazy from weightmax.results import Result
lazy from weightmax.traces.replay import Replay, fresh_path
lazy from weightmax.traces.schedule import look_back_ticks, messages_per_step, round_trip_ticks

type Source = str | os.PathLike[str] | Result

_MOST_REPLAYED_UNASKED = 200_000_000
"""Messages, so that a question does not fill the folder for temporary files."""


class TraceWarning(UserWarning):
    """A trace was cut short, or its replay parted from the original."""


def path_of(source: Source) -> Path:
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "folder")):
        raise InputError(f"{source!r:.80} is not a run folder, a Result or the path of a trace")
    path = source if isinstance(source, str | os.PathLike) else source.folder
    if path is None:
        raise InputError("this run has no folder to replay from; pass `out` to `run`")
    if not Path(path).exists():
        raise InputError(f"{path} does not exist")
    return Path(path)


def stored_traces(folder: Path) -> list[Path]:
    """The newest first."""
    found = (re.fullmatch(r"trace(?:-(\d+))?\.msgpack", path.name) for path in folder.iterdir())
    numbered = sorted(((int(match[1] or 1), match[0]) for match in found if match), reverse=True)
    return [folder / name for _, name in numbered]


def _widened(windows: list[Window], before: int, after: int) -> list[Window]:
    return merged((max(start - before, 0), min(stop + after, FOREVER)) for start, stop in windows)


@dataclass(frozen=True)
class Requirement:
    """What a trace must hold to answer a question."""

    steps: Steps | None = None
    agents: Names | None = None
    kinds: Names | None = None
    whole: bool = False
    """Every event, and the causes of the first step."""
    fates: bool = True
    """Whether a replay must go on until it is known what became of the last step's messages."""

    def met_by(self, trace: Trace) -> bool:
        if not trace.spans or (self.whole and not trace.selection.keeps_all):
            return False
        if not trace.selection.keeps(self.agents, self.kinds, trace.names):
            return False
        if self.steps is None:
            return True
        open_ended = any(start < 0 or stop == FOREVER for start, stop in windows_of(self.steps))
        if open_ended and trace.last_tick is None:
            return False
        margin = math.ceil(trace.look_back / trace.step_ticks) if self.whole else 0
        return trace.holds(_widened(trace.windows(self.steps), margin, 0))


def stored_trace(path: Path, required: Requirement) -> Trace | None:
    """The file at `path`, or that folder's newest that has what is `required`, narrowed to it."""
    if path.is_dir():
        trace = next(filter(required.met_by, map(Trace, stored_traces(path))), None)
    else:
        trace = Trace(path)
    if trace and required.steps is not None:
        trace.spans_of(required.steps)
        trace.steps = trace.windows(required.steps)
    return trace


def find_trace(
    source: Source, required: Requirement, progress: bool = False, **options: Any
) -> Trace:
    """`load_trace`, leaving the trace's warnings to the caller."""
    path = path_of(source)
    return stored_trace(path, required) or _replayed(path, required, progress, options)


def _replayed(
    folder: Path, required: Requirement, progress: bool, options: dict[str, Any]
) -> Trace:
    wanted = None if required.steps is None else windows_of(required.steps)
    replay = Replay(folder, **options)
    if wanted is None:
        return replay.record(Selection(), None, progress)
    asked = replay.windows(wanted)
    messages = sum(stop - start for start, stop in asked) * messages_per_step(replay.simulation)
    if messages > _MOST_REPLAYED_UNASKED:
        raise InputError(
            f"steps {spelled(asked)} were not recorded, and may hold {messages:,.0f} messages. Ask "
            f"for fewer, or store them: "
            f"weightmax trace record {quoted(str(folder))} --steps {spelled(asked)}"
        )
    # The steps before hold the causes, and those after tell what became of the rewards.
    step_ticks = replay.simulation.society.step
    before = math.ceil(look_back_ticks(replay.simulation) / step_ticks)
    after = math.ceil(round_trip_ticks(replay.simulation) / step_ticks) if required.fates else 0
    selection = Selection(steps=_widened(asked, before, after))
    if required.whole and isinstance(step := required.steps, int):
        # A chain of causes needs the weights of its own step alone.
        selection, replay.only_snapshots = replace(selection, every=max(step, 1)), [step]
    trace = replay.record(selection, None, progress, curves=False)
    if not trace.holds(asked):
        raise InputError("; ".join(trace.warnings))
    trace.steps = asked
    return trace


def warn_of(faults: list[str]) -> None:
    for fault in faults:
        warnings.warn(fault, TraceWarning, stacklevel=3)


def load_trace(
    source: Source, steps: Steps | None = None, *, whole: bool = False, **options: Any
) -> Trace:
    """Open a run's trace, replaying the steps asked for if they were not recorded.

    Args:
        source: A run folder, a `Result` or a trace file. Of a folder's traces, the newest that
            holds `steps` is used. If none does, they are replayed into a temporary file.
        steps: Such as `120`, `"100:200"`, `"-50:"` or `"all"`. Queries then cover only these.
        whole: Pass over traces that were filtered, or that lack the causes of the first step.
        options: Objects that the folder could not hold, such as `env`, for a replay.

    Raises:
        InputError: The source cannot be read, or the steps are not in the run, are too many to
            replay unasked, or are of a run that cannot be replayed.

    Warns:
        TraceWarning: The file was cut short, or the replay parted from the original.

    Example:
        >>> weightmax.load_trace("runs/mux6", "100:200").events(kinds="reward")
    """
    trace = find_trace(source, Requirement(steps, whole=whole), **options)
    warn_of(trace.warnings)
    return trace


def record_trace(
    source: Source,
    steps: Steps | None = None,
    *,
    agents: Names | None = None,
    kinds: Names | None = None,
    sample: float | None = None,
    every: int | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> Trace:
    """Replay a run and keep its trace, so that later questions about those steps need no replay.

    Args:
        source: A run folder or a `Result`.
        steps, agents, kinds, sample, every: What to keep, as for `Recorder`.
        out: A new file; by default one in the run's folder.
        progress: Whether to show a progress bar.
        options: Objects that the folder could not hold, such as `env`.

    Raises:
        InputError: A filter is wrong, `out` exists, or the run cannot be replayed.

    Warns:
        TraceWarning: The replay parted from the original, or could not be checked against it.

    Example:
        >>> weightmax.record_trace("runs/mux6", "-100:", agents="h2.*").stats()
    """
    expect("out", out, str | os.PathLike | None, "the path of a new file")
    filters = {"steps": steps, "agents": agents, "kinds": kinds, "sample": sample, "every": every}
    trace = recorded_replay(source, Selection.of(filters), out, progress, **options)
    warn_of(trace.warnings)
    return trace


def recorded_replay(
    source: Source,
    selection: Selection,
    out: str | os.PathLike[str] | None,
    progress: bool,
    **options: Any,
) -> Trace:
    """`record_trace`, leaving the trace's warnings to the caller."""
    replay = Replay(path_of(source), **options)
    if selection.every:  # these snapshots need every step of the run
        replay.checkpoints = []
    return replay.record(selection, Path(out) if out else fresh_path(replay.folder), progress)
