# lazy_loader reads only relative imports.
# ruff: noqa: TID251, TID252
from .diff import diff_runs as diff_runs
from .loading import TraceWarning as TraceWarning
from .loading import load_trace as load_trace
from .loading import record_trace as record_trace
from .recorder import Recorder as Recorder
from .replay_checkpoints import ReplayCheckpointer as ReplayCheckpointer
from .selection import Selection as Selection
from .trace import Trace as Trace
