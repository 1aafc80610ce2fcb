"""From a networkx graph to a `Topology`, refusing what is not quite a network, and back."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import networkx as nx
import numpy as np

from weightmax.agents.errors import InputError
from weightmax.runtime.timing import LONGEST_DELAY
from weightmax.runtime.topology import Topology, check_size

Graph: TypeAlias = "nx.DiGraph[Any]"

_FLOAT32_MAX = float(np.finfo(np.float32).max)
# Lowest, highest, and whether it must be whole.
_CHANNEL = {
    "delay": (1, LONGEST_DELAY, True),
    "spread": (0, LONGEST_DELAY, True),
    "jitter": (0, LONGEST_DELAY, True),
    "loss": (0, 1, False),
}
_EDGE_NUMBERS = {
    **_CHANNEL,
    **{f"reward_{name}": limits for name, limits in _CHANNEL.items()},
    "initial_weight": (-_FLOAT32_MAX, _FLOAT32_MAX, False),
}
_NODE_NUMBERS = {
    "index": (0, math.inf, True),
    "rate": (0, _FLOAT32_MAX, False),
    "rate_end": (0, _FLOAT32_MAX, False),
    "temperature": (1e-6, 1e6, False),
    "period": (1, LONGEST_DELAY, False),
}
_NODE_KINDS = ("unit", "agent", "payment")
_ROLES = ("sensor", "hidden", "output")


def natural(name: str) -> tuple[list[Any], str]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def from_networkx(
    graph: Graph,
    sensors: Sequence[Any] | None = None,
    outputs: Sequence[Any] | None = None,
    weight_attribute: str = "initial_weight",
) -> Topology:
    """Edges into a sensor are left out: a sensor only reports the world."""
    _check_kind(graph)
    roles = _roles(graph, sensors, outputs)
    nodes = [node for role in _ROLES for node in roles[role]]
    place = {node: i for i, node in enumerate(nodes)}
    ends, attributes = [], []
    for node, consumers in graph.adjacency():
        for consumer, data in consumers.items():
            ends += [place[node], place[consumer]]
            attributes.append(next(iter(data.values())) if graph.is_multigraph() else data)
    source, target = np.array(ends, np.int32).reshape(-1, 2).T
    order = np.lexsort((source, target))
    order = order[target[order] >= len(roles["sensor"])]
    topology = Topology(
        [str(node) for node in nodes],
        len(roles["sensor"]),
        len(roles["output"]),
        source[order],
        target[order],
    )

    present = set().union(*attributes)
    for name, limits in _EDGE_NUMBERS.items():
        if (key := weight_attribute if name == "initial_weight" else name) in present:
            column = [attributes[edge].get(key) for edge in order.tolist()]
            topology.edge_attributes[name] = _edge_column(topology, key, column, limits)
    if weight_attribute != "initial_weight" and weight_attribute not in present:
        raise InputError(f"no edge has the attribute {weight_attribute!r} to take weights from")
    for name in [*_NODE_NUMBERS.keys() - {"index"}, *_NODE_KINDS]:
        values = {place[node]: _node_value(graph, node, name) for node in nodes}
        if values := {node: value for node, value in values.items() if value is not None}:
            topology.node_attributes[name] = values

    for output in range(topology.first_output, topology.count):
        if not np.isfinite(topology.hops[output]):
            raise InputError(f"no path leads from a sensor to output {topology.names[output]!r}")
    return topology


def to_networkx(topology: Topology) -> Graph:
    graph: Graph = nx.DiGraph()
    for node, name in enumerate(topology.names):
        if node < topology.sensors:
            graph.add_node(name, role="sensor", index=node)
        elif node < topology.first_output:
            graph.add_node(name, role="hidden")
        else:
            graph.add_node(name, role="output", index=node - topology.first_output)
    for key, values in topology.node_attributes.items():
        for node, value in values.items():
            graph.nodes[topology.names[node]][key] = value
    names = np.array(topology.names, object)
    edges = list(zip(names[topology.source], names[topology.target], strict=True))
    graph.add_edges_from(edges)
    for key, column in topology.edge_attributes.items():
        for edge in np.flatnonzero(~np.isnan(column)):
            graph.edges[edges[edge]][key] = float(column[edge])
    return graph


def _check_kind(graph: Any) -> None:
    if not isinstance(graph, nx.Graph):
        raise InputError(f"the graph must be a networkx.DiGraph, not a {type(graph).__name__}")
    check_size(len(graph), graph.number_of_edges())
    if not graph.is_directed():
        example = "".join(f": {u!r} - {v!r} has no direction" for u, v in list(graph.edges())[:1])
        raise InputError(f"the graph is undirected{example}")
    if graph.is_multigraph():
        for (u, v), count in Counter(graph.edges()).items():
            if count > 1:
                raise InputError(f"the edge {u!r} -> {v!r} appears {count} times; keep one")
    for name, count in Counter(map(str, graph)).items():
        if count > 1:
            raise InputError(f"{count} nodes are all written {name!r}; give them distinct names")


def _roles(
    graph: Graph, sensors: Sequence[Any] | None, outputs: Sequence[Any] | None
) -> dict[str, list[Any]]:
    """The nodes in each role, in order: as listed, else by attribute, else by their edges."""
    by_name = {str(node): node for node in graph}
    nodes = [by_name[name] for name in sorted(by_name, key=natural)]
    stated = {node: str(_node_value(graph, node, "role") or "").lower() for node in nodes}
    for node, role in stated.items():
        if role and role not in _ROLES:
            raise InputError(
                f"node {node!r} has role {role!r}; expected one of {', '.join(_ROLES)}"
            )

    roles = {}
    for role, listed, edges in [("sensor", sensors, graph.pred), ("output", outputs, graph.succ)]:
        if listed is not None:
            for name in listed:
                if str(name) not in by_name:
                    raise InputError(f"network.{role}s names {name!r}, which is not in the graph")
            roles[role] = [by_name[str(name)] for name in listed]
        else:
            members = [node for node in nodes if stated[node] == role]
            members = members or [node for node in nodes if not stated[node] and not edges[node]]
            roles[role] = _by_index(graph, role, members)
        if not roles[role]:
            raise InputError(
                f"the graph has no {role}: list them in network.{role}s, "
                f"or give nodes the attribute role = {role!r}"
            )
    taken = Counter(roles["sensor"] + roles["output"])
    for node, count in taken.items():
        if count > 1:
            raise InputError(f"node {node!r} counts twice among the sensors and outputs")
    return roles | {"hidden": [node for node in nodes if node not in taken]}


def _by_index(graph: Graph, role: str, nodes: list[Any]) -> list[Any]:
    indices = {node: _node_value(graph, node, "index") for node in nodes}
    if all(index is None for index in indices.values()):
        return nodes
    owners: dict[float, Any] = {}
    for node, index in indices.items():
        if index is None:
            raise InputError(f"{role} {node!r} has no index, although other {role}s have one")
        if owners.setdefault(index, node) != node:
            raise InputError(f"{role}s {owners[index]!r} and {node!r} share index {index:g}")
    return [owners[index] for index in sorted(owners)]


def _node_value(graph: Graph, node: Any, name: str) -> Any:
    value = graph.nodes[node].get(name)
    if isinstance(value, str):
        value = value.strip() or None
    if value is None or name not in _NODE_NUMBERS:
        return value
    return _number(value, _NODE_NUMBERS[name], f"node {node!r} has {name}")


def _edge_column(topology: Topology, name: str, column: list[Any], limits: Any) -> Any:
    numbers = {None: math.nan, "": math.nan}
    for edge, value in enumerate(column):
        if not isinstance(value, str | float | int | np.number | None) or value not in numbers:
            numbers[value] = _number(value, limits, f"edge {topology.edge_name(edge)} has {name}")
    return np.array([numbers[value] for value in column])


def _number(value: Any, limits: tuple[float, float, bool], subject: str) -> float:
    low, high, whole = limits
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not low <= number <= high or (whole and not number.is_integer()):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{subject} = {value!r}; expected {kind} from {low:,g} to {high:,g}")
    return number
