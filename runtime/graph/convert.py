"""From a graph to a `Topology`, refusing what is not quite a network, and back."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import nearest
from weightmax.runtime.graph.attributes import (
    DISTRIBUTIONS,
    NODE_KINDS,
    NODE_NUMBERS,
    edge_attributes,
    node_attribute,
    node_labels,
)
from weightmax.runtime.graph.edge_kinds import both_ways
from weightmax.runtime.graph.raw import Graph as Graph
from weightmax.runtime.graph.raw import RawGraph, name_of, objects, raw_graph_of
from weightmax.runtime.graph.topology import POPULATIONS, Topology, check_size

_ROLES = ("sensor", "hidden", "output")
_DIGITS = re.compile(r"([0-9]{1,100})")


def _in_natural_order(names: list[str]) -> list[int]:
    """The numbers of the nodes in the order of their names, with 2 before 10."""

    def key(node: int) -> tuple[Any, ...]:
        parts: list[Any] = _DIGITS.split(names[node])
        parts[1::2] = map(int, parts[1::2])
        return tuple(parts), names[node]

    return sorted(range(len(names)), key=key)


def from_networkx(
    graph: Graph | RawGraph,
    sensors: Sequence[Any] | None = None,
    outputs: Sequence[Any] | None = None,
    weight_attribute: str = "initial_weight",
    merge_parallel: bool = False,
) -> Topology:
    """Edges into a sensor are left out: a sensor only reports the world."""
    raw = graph if isinstance(graph, RawGraph) else both_ways(raw_graph_of(graph))
    check_size(len(raw.names), len(raw.source))
    if not len(raw.source):
        raise InputError("the graph has no edges")
    roles = _roles(raw, {"sensor": sensors, "output": outputs})
    nodes = [node for role in _ROLES for node in roles[role]]
    number = np.argsort(nodes).astype(np.int32)
    source, target = number[raw.source], number[raw.target]

    pairs = target.astype(np.int64) * len(nodes) + source
    order = np.argsort(pairs)
    order = order[target[order] >= len(roles["sensor"])]
    columns, distributions = edge_attributes(raw, weight_attribute)
    columns = {name: column[order] for name, column in columns.items()}
    if not (first := np.diff(pairs[order], prepend=-1) > 0).all():
        columns = _merged(raw, order, first, columns, merge_parallel or raw.merge_parallel)
    topology = Topology(
        [raw.names[node] for node in nodes],
        len(roles["sensor"]),
        len(roles["output"]),
        source[order[first]],
        target[order[first]],
        edge_attributes={name: own for name, own in columns.items() if not np.isnan(own).all()},
        notes=raw.notes,
        labels=node_labels(raw, nodes),
        distributions=distributions,
    )
    for name in [*NODE_NUMBERS, *NODE_KINDS]:
        if values := node_attribute(raw, name, nodes):
            topology.node_attributes[name] = {int(number[i]): own for i, own in values.items()}

    check_paths(topology)
    return topology


def check_paths(topology: Topology) -> None:
    for output in range(topology.first_output, topology.count):
        if not np.isfinite(topology.hops[output]):
            raise InputError(f"no path leads from a sensor to output {topology.names[output]!r}")


def to_networkx(topology: Topology) -> Graph:
    nodes: list[dict[str, Any]] = [{"role": "hidden"} for _ in topology.names]
    nodes[: topology.sensors] = [{"role": "sensor", "index": i} for i in range(topology.sensors)]
    nodes[topology.first_output :] = [
        {"role": "output", "index": i} for i in range(topology.outputs)
    ]
    for key, values in topology.node_attributes.items():
        for node, value in values.items():
            nodes[node][key] = value
    columns = dict[str, Any](topology.edge_attributes)
    for name in columns.keys() & DISTRIBUTIONS:
        places = np.nan_to_num(columns[name]).astype(int)
        columns[name] = objects([None, *topology.distributions])[places]
    return RawGraph(topology.names, nodes, topology.source, topology.target, columns).to_networkx()


def _merged(
    raw: RawGraph,
    order: NDArray[np.intp],
    first: NDArray[np.bool_],
    columns: dict[str, NDArray[np.float64]],
    allowed: bool,
) -> dict[str, NDArray[np.float64]]:
    """One value for each pair: the sum of its weights, and the timing that its edges share."""
    pair, starts = np.cumsum(first) - 1, np.flatnonzero(first)
    if not allowed:
        edges = order[pair == pair[first.argmin()]]
        raise InputError(
            f"the edge {raw.edge_name(edges.max())} appears {len(edges)} "
            "times; keep one, or set network.merge_parallel = true"
        )
    merged = {}
    for name, column in columns.items():
        merged[name] = column[starts]
        differs = np.isnan(column) != np.isnan(merged[name][pair])
        if name == "initial_weight":
            # In order of size, so that rounding does not depend on the order in the file.
            merged[name] = np.add.reduceat(column[np.lexsort((column, pair))], starts)
        else:
            differs |= np.abs(column - merged[name][pair]) > 0
        if differs.any():
            edge = raw.edge_name(order[differs.argmax()])
            raise InputError(f"the edge {edge} is repeated with another {name}; keep one")
    return merged


def _roles(raw: RawGraph, listed: dict[str, Sequence[Any] | None]) -> dict[str, list[int]]:
    """The nodes in each role, in order: as listed, else by attribute, else by their edges."""
    names = raw.names
    nodes = _in_natural_order(names)
    roles = {role: _named(raw, role, own) for role, own in listed.items() if own is not None}
    between = raw.source != raw.target
    fed = np.bincount(raw.target[between], minlength=len(names)) > 0
    feeds = np.bincount(raw.source[between], minlength=len(names)) > 0
    free = set(nodes).difference(*roles.values())
    for role, inner in [("sensor", fed), ("output", feeds)]:
        if role not in roles:
            stated = _stated_roles(raw, [node for node in nodes if node in free])
            members = [node for node, own in stated.items() if own == role] or [
                node for node in nodes if not inner[node] and node in free and node not in stated
            ]
            roles[role] = _by_index(raw, role, members)
        if not roles[role]:
            raise InputError(
                f"the graph has no {role}: list them in network.{role}s, name a population in "
                f"network.{POPULATIONS[role]}, or give nodes the attribute role = {role!r}"
            )
    taken = Counter(roles["sensor"] + roles["output"])
    for node, count in taken.items():
        if count > 1 and node in free:
            raise InputError(f"node {names[node]!r} has no edges; connect it or give it a role")
        if count > 1:
            raise InputError(f"node {names[node]!r} is listed twice among the sensors and outputs")
    return roles | {"hidden": [node for node in nodes if node not in taken]}


def _named(raw: RawGraph, role: str, listed: Sequence[Any]) -> list[int]:
    """By name, or else by a label that only one node has."""
    known = {name: node for node, name in enumerate(raw.names)}
    names = list(map(name_of, listed))
    if not known.keys() >= set(names):
        labels = node_attribute(raw, "label", known.values())
        uses = Counter(map(name_of, labels.values()))
        known = {name_of(own): i for i, own in labels.items() if uses[name_of(own)] == 1} | known
    for name in names:
        if name not in known:
            raise InputError(
                f"network.{role}s names {name!r}, which is not in the graph.{nearest(name, known)}"
            )
    return [known[name] for name in names]


def _stated_roles(raw: RawGraph, nodes: list[int]) -> dict[int, str]:
    stated = {i: str(role).lower() for i, role in node_attribute(raw, "role", nodes).items()}
    for node, role in stated.items():
        if role not in _ROLES:
            raise InputError(
                f"node {raw.names[node]!r} has role {role!r}; expected one of "
                f"{', '.join(_ROLES)}. Or list both network.sensors and network.outputs"
            )
    return stated


def _by_index(raw: RawGraph, role: str, nodes: list[int]) -> list[int]:
    if not (indices := node_attribute(raw, "index", nodes)):
        return nodes
    names, owners = raw.names, dict[float, int]()
    for node in nodes:
        if (index := indices.get(node)) is None:
            raise InputError(f"{role} {names[node]!r} has no index, although other {role}s do")
        if (other := owners.setdefault(index, node)) != node:
            raise InputError(f"{role}s {names[other]!r} and {names[node]!r} share index {index:g}")
    return [owners[index] for index in sorted(owners)]
