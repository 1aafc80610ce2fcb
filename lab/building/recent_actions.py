"""Giving a network sensors for its own last actions, as `network.recent_actions` asks."""

from dataclasses import replace

import numpy as np

from weightmax.envs.recent_actions import sensor_names, widths_of
from weightmax.envs.spaces import Actions
from weightmax.runtime.graph.topology import Topology, check_size

MOST_BY_DEFAULT = 16
"""Lateness is counted by the worst jitter, which can be far beyond what is usual."""


def with_action_sensors(topology: Topology, actions: Actions, steps: int, sensors: int) -> Topology:
    """`sensors` are the environment's. A topology with more is a run's own, and has the rest.

    The new sensors feed every neuron that a sensor feeds. They feed the outputs too, which fire
    last and so can be told of later actions. No neuron's depth changes by that.
    """
    count = steps * sum(widths_of(actions))
    if not count or topology.sensors > sensors:
        return replace(topology, action_sensors=count) if count else topology
    fed = topology.target[(topology.source < sensors) & ~topology.marked("dormant")]
    fed = np.union1d(fed, np.arange(topology.first_output, topology.count)) + count
    check_size(topology.count + count, len(topology.source) + count * len(fed))
    moved = np.arange(topology.count) + count * (np.arange(topology.count) >= sensors)
    source = np.append(moved[topology.source], np.tile(sensors + np.arange(count), len(fed)))
    target = np.append(moved[topology.target], np.repeat(fed, count))
    order, unset = np.lexsort((source, target)), np.full(count * len(fed), np.nan)
    names = list(map(topology.spare_name, sensor_names(actions, steps)))
    return replace(
        topology,
        names=[*topology.names[:sensors], *names, *topology.names[sensors:]],
        sensors=sensors + count,
        action_sensors=count,
        source=source[order].astype(np.int32),
        target=target[order].astype(np.int32),
        node_attributes={
            name: {int(moved[node]): value for node, value in values.items()}
            for name, values in topology.node_attributes.items()
        },
        edge_attributes={
            name: np.append(column, unset)[order]
            for name, column in topology.edge_attributes.items()
        },
        labels={
            name: [*texts[:sensors], *[""] * count, *texts[sensors:]]
            for name, texts in topology.labels.items()
        },
    )
