# lazy_loader reads only relative imports.
# ruff: noqa: TID251, TID252
from .diff import diff_runs as diff_runs
from .finding import TraceWarning as TraceWarning
from .finding import load_trace as load_trace
from .finding import record_trace as record_trace
from .recorder import Recorder as Recorder
from .replay_checkpoints import ReplayCheckpointer as ReplayCheckpointer
from .selection import Selection as Selection
from .trace import Trace as Trace
