"""The topology of an experiment: from a file, a graph in memory, or `network.hidden`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from weightmax.agents.errors import InputError
from weightmax.config.settings import Settings
from weightmax.envs.hosted import Env
from weightmax.envs.spaces import sensor_count
from weightmax.runtime.graph.topology import Topology

if TYPE_CHECKING:
    from weightmax.runtime.graph.convert import Graph


def topology_of(
    settings: Settings,
    graph: "Graph | Topology | None",
    env: Env,
    outputs: int,
    usual: Callable[[int], Topology],
) -> Topology:
    """`usual` makes the network for a number of sensors, when no graph is given."""
    network, sensors = settings.network, sensor_count(env.observation_space)
    if isinstance(graph, Topology):
        return _fitting(graph, env, outputs)
    if graph is None and network.graph is None:
        for key in ("sensors", "outputs"):
            if getattr(network, key) is not None:
                raise InputError(
                    f"network.{key} names nodes of a graph, but network.graph is missing"
                )
        return usual(sensors)
    from weightmax.graph_files import read_raw_graph
    from weightmax.runtime.graph.convert import from_networkx

    origin = f"{network.graph}: " if graph is None else ""
    given = read_raw_graph(str(network.graph), network.weight_attribute) if graph is None else graph
    try:
        topology = from_networkx(
            given,
            network.sensors,
            network.outputs,
            network.weight_attribute,
            network.merge_parallel,
        )
        return _fitting(topology, env, outputs)
    except InputError as error:
        raise InputError(f"{origin}{error}") from None


def _fitting(topology: Topology, env: Env, outputs: int) -> Topology:
    """Kernels check no bounds, so this is all that keeps the world within its buffers."""
    sensors = sensor_count(env.observation_space)
    for role, names, needed, space in [
        ("sensor", topology.names[: topology.sensors], sensors, env.observation_space),
        ("output", topology.names[topology.first_output :], outputs, env.action_space),
    ]:
        if len(names) != needed:
            listed = ", ".join(map(repr, names[:12])) + ", ..." * (len(names) > 12)
            raise InputError(
                f"the graph has {len(names)} {role}s ({listed}), but the environment's "
                f"{space} needs {needed}; network.{role}s can list them"
            )
    return topology
