"""Giving a network sensors for its own last actions, as `network.recent_actions` asks."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import msgspec
import numpy as np

from weightmax.envs.recent_actions import sensor_names, sensors_a_step
from weightmax.envs.spaces import Actions
from weightmax.runtime.graph.selection import listed
from weightmax.runtime.graph.topology import Topology, check_size
from weightmax.runtime.interventions.settings import Intervention, Interventions

MOST_BY_DEFAULT = 16
"""Lateness is counted by the worst jitter, which can be far beyond what is usual."""


def asks_for_actions(pattern: str) -> bool:
    """Whether a name or a pattern spells out the beginning of the action sensors' names."""
    return pattern.lstrip("( ").startswith("action")


def before_action_sensors(all_of: Interventions, names: Sequence[str]) -> dict[str, Intervention]:
    """The interventions without those of their sources that only action sensors could match."""

    def is_known(item: str) -> bool:
        matches = item in names or any(fnmatchcase(name, item) for name in names)
        return matches or not asks_for_actions(item)

    kept = {}
    for key, one in all_of.items():
        items = [] if one.source is None else listed(one.source)
        parts = [part for item in items for part in ([item] if item in names else item.split(","))]
        if all(map(is_known, parts)):
            kept[key] = one
        elif rest := tuple(part.strip() for part in parts if is_known(part)):
            kept[key] = msgspec.structs.replace(one, source=rest)
    return kept


def with_action_sensors(topology: Topology, actions: Actions, steps: int, sensors: int) -> Topology:
    """`sensors` are the environment's. A topology with more is a run's own, and has the rest.

    The new sensors feed every neuron that a sensor feeds. They feed the outputs too, which fire
    last and so can be told of later actions. No neuron's depth changes by that.
    """
    count = steps * sensors_a_step(actions)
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
