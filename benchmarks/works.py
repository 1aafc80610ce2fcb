"""The works that are timed, and how weightmax is timed on one."""

import math
import time
import warnings
from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np

import weightmax

Changes = Mapping[str, Any]

# The common work's actions are late, on purpose.
warnings.filterwarnings("ignore", "actions arrive up to")

COMMON = {
    "timing.mode": "clocked",
    "timing.period": 1,
    "timing.drift": 0,
    "timing.step": 1,
    "learning.credit": "trace",
    "learning.trace_decay": 0.8,
}
"""On `paper-multiplexer`: every unit fires and learns at every tick. It is not meant to learn."""

JITTER = {
    "timing.mode": "reactive",
    "timing.step": 4,
    "timing.reward.jitter": 16,
    "timing.reward.loss": 0.1,
}

CLOCKED = {
    "timing.mode": "clocked",
    "timing.period": 4,
    "timing.step": 16,
    "timing.reward.delay": 16,
    "timing.reward.jitter": 16,
    "timing.reward.loss": 0.1,
}
"""Each unit has its own drifting clock, and each reward a receipt, jitter and a chance of loss."""


def bernoulli(drive: float, u: float) -> tuple[float, float]:
    """The built-in unit, as a user would write it."""
    p = 1 / (1 + math.exp(-max(drive, -60)))
    output = 1.0 if u < p else 0.0
    return output, output - p


def spread_graph() -> nx.DiGraph[str]:
    """The same network with delays of 1 to 4 on each edge, both ways. The world's stay 1."""
    graph = nx.DiGraph(weightmax.Simulation("paper-multiplexer").graph().edges)
    delays = np.random.default_rng(0).integers(1, 5, (len(graph.edges), 2)).tolist()
    for edge, (forward, back) in zip(graph.edges, delays, strict=True):
        graph.edges[edge].update(delay=forward, reward_delay=back)
    return graph


def microseconds_per_step(simulation: weightmax.Simulation, steps: int) -> float:
    """CPU time, after a warm-up."""
    simulation.advance(steps=10)
    start = time.process_time()
    simulation.advance(steps=steps)
    return 1e6 * (time.process_time() - start) / steps


def time_preset(preset: str, changes: Changes, steps: int, **options: Any) -> float:
    return microseconds_per_step(weightmax.Simulation(preset, changes, **options), steps)
