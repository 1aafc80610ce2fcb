"""Asynchronous multi-agent simulation in which every neuron is a self-interested agent.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from weightmax.agents.contract import Place as Place
    from weightmax.agents.errors import InputError as InputError
    from weightmax.agents.errors import SimulationError as SimulationError
    from weightmax.agents.python_agent import Inbox as Inbox
    from weightmax.agents.python_agent import Outbox as Outbox
    from weightmax.agents.python_agent import PythonAgent as PythonAgent
    from weightmax.experiments import load_settings as load_settings
    from weightmax.experiments import presets as presets
    from weightmax.progress import progress_bar as progress_bar
    from weightmax.results import Result as Result
    from weightmax.run_folder import load_run as load_run
    from weightmax.running import run as run
    from weightmax.settings import Settings as Settings
    from weightmax.simulation import Simulation as Simulation
    from weightmax.simulation import Watcher as Watcher

_HOMES = {
    "Inbox": "agents.python_agent",
    "InputError": "agents.errors",
    "Outbox": "agents.python_agent",
    "Place": "agents.contract",
    "PythonAgent": "agents.python_agent",
    "Result": "results",
    "Settings": "settings",
    "Simulation": "simulation",
    "SimulationError": "agents.errors",
    "Watcher": "simulation",
    "load_run": "run_folder",
    "load_settings": "experiments",
    "presets": "experiments",
    "progress_bar": "progress",
    "run": "running",
    "resume": "running",
    "evaluate": "evaluation",
    "load_policy": "evaluation",
    "sweep": "sweeps",
    "Sweep": "sweeps",
    "load_sweep": "sweeps",
    "report": "reports",
    "load_trace": "traces",
    "Recorder": "traces",
    "Trace": "traces",
    "TraceWarning": "traces",
    "diff_runs": "traces",
    "Letter": "agents.python_agent",
    "Grid": "envs.grid",
    "record_trace": "traces",
    "view": "viewer",
    "allow_import": "imports",
    "check_agent": "conformance",
    "read_graph": "graph_files",
    "Supervised": "envs.supervised",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'weightmax' has no attribute {name!r}")
    return getattr(import_module(f"weightmax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
