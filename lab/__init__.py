"""Asynchronous multi-agent simulation in which every neuron is a self-interested agent.

Each public name is imported on first use, so that the command line starts quickly.
"""

from weightmax import registration
lazy from weightmax.agents.contract import Place
lazy from weightmax.agents.errors import InputError, SimulationError
lazy from weightmax.agents.python.agent import Inbox, Letter, Outbox, PythonAgent
lazy from weightmax.agents.python.signature import with_state
lazy from weightmax.agents.python.task_agent import TaskAgent
lazy from weightmax.analysis import Analysis, analyze
lazy from weightmax.building.notes import RunWarning
lazy from weightmax.config.loading import load_settings, presets
lazy from weightmax.config.settings import Settings
lazy from weightmax.envs.grid.env import Grid
lazy from weightmax.envs.supervised.env import Supervised
lazy from weightmax.evaluation import Policy, evaluate, load_policy
lazy from weightmax.graph_files import read_graph
lazy from weightmax.plugins.conformance import check_agent
lazy from weightmax.plugins.imports import allow_import
lazy from weightmax.progress import progress_bar
lazy from weightmax.reports import report
lazy from weightmax.results import Result
lazy from weightmax.running import resume, run
lazy from weightmax.simulation import Simulation, Watcher
lazy from weightmax.storage.run_folder import load_run
lazy from weightmax.sweeps import Range, Sweep, load_sweep, sweep
lazy from weightmax.traces import Recorder, Trace, TraceWarning, diff_runs, load_trace, record_trace
lazy from weightmax.viewer import view

__all__ = [
    "Analysis",
    "Grid",
    "Inbox",
    "InputError",
    "Letter",
    "Outbox",
    "Place",
    "Policy",
    "PythonAgent",
    "Range",
    "Recorder",
    "Result",
    "RunWarning",
    "Settings",
    "Simulation",
    "SimulationError",
    "Supervised",
    "Sweep",
    "TaskAgent",
    "Trace",
    "TraceWarning",
    "Watcher",
    "allow_import",
    "analyze",
    "check_agent",
    "diff_runs",
    "evaluate",
    "load_policy",
    "load_run",
    "load_settings",
    "load_sweep",
    "load_trace",
    "presets",
    "progress_bar",
    "read_graph",
    "record_trace",
    "report",
    "resume",
    "run",
    "sweep",
    "view",
    "with_state",
]

registration.register_environments()
