"""The metrics that are particular to a task."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from weightmax.agents.cnr import Bidder
from weightmax.building.blueprint import Blueprint
from weightmax.envs.grid.env import Grid


def task_metrics(blueprint: Blueprint, agents: Mapping[str, Any]) -> dict[str, float]:
    """Whatever the environment's own `task_metrics()` returns, if it has that method.

    CNR on a grid world adds `optimal_share`: its greedy policy can be read from its bids.
    """
    env, topology = blueprint.env.unwrapped, blueprint.topology
    metrics: dict[str, Any] = dict(getattr(env, "task_metrics", dict)())
    if isinstance(env, Grid) and blueprint.settings.learning.rule == "cnr":
        nodes = range(topology.sensors, topology.first_output)
        bidders = {node: agents[topology.names[node]] for node in nodes}
        readable = blueprint.env.observation_space is env.observation_space
        if readable and all(isinstance(bidder, Bidder) for bidder in bidders.values()):
            bids = np.zeros(env.moves.pays.shape)
            for action, (node, bidder) in enumerate(bidders.items()):
                bids[topology.source[topology.target == node], action] = bidder.bids
            metrics["optimal_share"] = env.moves.optimal_share(bids)
    return {str(name): float(value) for name, value in metrics.items()}
