"""Recording message traces, and asking them questions.

Reading needs no simulation and recording needs no data frames, so each is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from weightmax.traces.diff import diff_runs as diff_runs
    from weightmax.traces.finding import TraceWarning as TraceWarning
    from weightmax.traces.finding import load_trace as load_trace
    from weightmax.traces.finding import record_trace as record_trace
    from weightmax.traces.milestones import Milestones as Milestones
    from weightmax.traces.recorder import Recorder as Recorder
    from weightmax.traces.selection import Selection as Selection
    from weightmax.traces.trace import Trace as Trace

_HOMES = {
    "Milestones": "milestones",
    "Recorder": "recorder",
    "Selection": "selection",
    "Trace": "trace",
    "TraceWarning": "finding",
    "diff_runs": "diff",
    "load_trace": "finding",
    "record_trace": "finding",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
