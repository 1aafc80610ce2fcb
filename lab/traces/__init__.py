"""Recording message traces, and asking them questions.

Reading needs no simulation and recording needs no data frames, so each is imported on first use.
"""

lazy from weightmax.traces.diff import diff_runs
lazy from weightmax.traces.loading import TraceWarning, load_trace, record_trace
lazy from weightmax.traces.recorder import Recorder
lazy from weightmax.traces.replay_checkpoints import ReplayCheckpointer
lazy from weightmax.traces.selection import Selection
lazy from weightmax.traces.trace import Trace

__all__ = [
    "Recorder",
    "ReplayCheckpointer",
    "Selection",
    "Trace",
    "TraceWarning",
    "diff_runs",
    "load_trace",
    "record_trace",
]
