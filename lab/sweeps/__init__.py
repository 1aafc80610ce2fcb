"""Running an experiment over many settings and seeds."""

from weightmax.sweeps.folder import load_sweep
from weightmax.sweeps.ranges import Range
from weightmax.sweeps.results import Curve, Run, Sweep
from weightmax.sweeps.running import FailedRunsWarning, sweep

__all__ = ["Curve", "FailedRunsWarning", "Range", "Run", "Sweep", "load_sweep", "sweep"]
