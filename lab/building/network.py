"""The topology of an experiment: from a file, a graph in memory, or `network.hidden`."""

from collections.abc import Callable

from msgspec.structs import replace

from weightmax.agents.errors import InputError
from weightmax.config.graph_source import GraphSource
from weightmax.config.settings import Settings
from weightmax.envs.hosted import Env
from weightmax.envs.recent_actions import sensor_names, sensors_a_step
from weightmax.envs.spaces import Actions, sensor_count
from weightmax.envs.text.names import listing
from weightmax.runtime.graph.topology import POPULATIONS, Topology
from weightmax.runtime.timing.units import TickLength
lazy from weightmax.building.user_graph import topology_from
lazy from weightmax.graph_files.loading import naming
lazy from weightmax.runtime.graph.convert import Graph

_NEED_A_GRAPH = ("sensors", "outputs", "sensory", "motor", "nodes", "delay_from", "rewire")
"""Not those that only say how to read a file, so that a sweep can set a file beside layers."""


def topology_of(
    settings: Settings,
    graph: Graph | Topology | None,
    env: Env,
    actions: Actions,
    usual: Callable[[int], Topology],
) -> Topology:
    """`usual` makes the network for a number of sensors, when no graph is given."""
    network, sensors = settings.network, sensor_count(env.observation_space)
    if isinstance(graph, Topology):
        return _fitting(graph, env, actions, network.recent_actions or 0)
    if graph is None and network.graph is None:
        for key in _NEED_A_GRAPH:
            if getattr(network, key) != getattr(GraphSource(), key):
                raise InputError(f"network.{key} is for a graph, but network.graph is missing")
        return usual(sensors)
    # A stored run whose nodes held Python objects is given its graph again.
    if old := settings.compatibility == "0.1.0":
        network = replace(network, directed=True, scale_weights=False)
    topology = topology_from(
        graph,
        network,
        sensors=sensors,
        outputs=len(actions.units),
        seed=settings.seed,
        as_released=old,
        tick=TickLength.of(settings.timing.tick),
    )
    with naming(network.graph if graph is None else None):
        return _fitting(topology, env, actions, network.recent_actions or 0)


def check_forward_path(topology: Topology) -> None:
    """Only attributes can make feedback of every way to the outputs."""
    if topology.behind_feedback[topology.first_output :].all():
        raise InputError(
            "every path from a sensor to an output has an edge with feedback = true, "
            "so no observation would be answered"
        )


def _fitting(topology: Topology, env: Env, actions: Actions, steps: int) -> Topology:
    """Kernels check no bounds, so this is all that keeps the world within its buffers."""
    sensors, outputs = sensor_count(env.observation_space), len(actions.units)
    # A graph that came out of a run has its action sensors already.
    if extra := [name.strip("()") for name in topology.names[sensors : topology.sensors]]:
        had = len(extra) // sensors_a_step(actions)
        if extra == sensor_names(actions, had):
            if had != steps:
                raise InputError(
                    f"the graph has action sensors ({listing(extra)}), "
                    f"so it needs network.recent_actions = {had}"
                )
            sensors = topology.sensors
    for role, names, needed, space in [
        ("sensor", topology.names[: topology.sensors], sensors, env.observation_space),
        ("output", topology.names[topology.first_output :], outputs, env.action_space),
    ]:
        if len(names) != needed:
            raise InputError(
                f"the graph has {len(names)} {role}s ({listing(names, 12)}), but the environment's "
                f"{space} needs {needed}; network.{role}s can list them, or "
                f"network.{POPULATIONS[role]} can name a population"
            )
    return topology
