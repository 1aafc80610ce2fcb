"""From the node and edge records of GraphML, GEXF, GML and JSON to a `RawGraph`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from weightmax.agents.errors import InputError
from weightmax.runtime.graph.raw import Attributes, RawGraph, columns_of, distinct, name_of


@dataclass
class Records:
    """What a reader has found so far. Nodes and edges may come in any order."""

    nodes: list[tuple[Any, Attributes]] = field(default_factory=list)
    """Each node's id and attributes."""
    frames: set[Any] = field(default_factory=set)
    """The ids of nodes that only draw a box around a group of others. They are left out."""
    ends: list[Any] = field(default_factory=list)
    """Each edge's source id and target id in turn."""
    edges: list[Attributes] = field(default_factory=list)
    undirected: list[bool] = field(default_factory=list)

    def add_edge(
        self,
        source: Any,
        target: Any,
        attributes: Attributes,
        undirected: bool,
        arrows: Mapping[str, Any] | None = None,
    ) -> None:
        """`arrows` has the shapes that are drawn at the edge's `source` and `target`.

        A drawing tool stores an edge from where the pen began, but its author means the arrowhead.
        """
        if arrows and (at_source := arrows.get("source", "none")) != "none":
            at_target = arrows.get("target", "none")
            if at_target not in ("none", at_source):
                raise InputError(
                    f"the edge {source!r} -> {target!r} has a {at_source!r} at its source and a "
                    f"{at_target!r} at its target; draw one arrowhead, or two of the same shape"
                )
            source, target, undirected = target, source, at_target == at_source
        self.ends += source, target
        self.edges.append(attributes)
        self.undirected.append(undirected)

    def graph(self, named_by: str | None = None) -> RawGraph:
        """Drawing tools make up their ids, and keep what users typed in `named_by`."""
        frames = set(map(name_of, self.frames))
        nodes = [(node, own) for node, own in self.nodes if name_of(node) not in frames]
        ids = distinct(name_of(node) for node, _ in nodes)
        number: dict[Any, int] = {node: i for i, node in enumerate(ids)}
        number |= {node: i for i, (node, _) in enumerate(nodes) if type(node) in (int, str)}
        ends = self.ends
        found = [number.get(end if type(end) in (int, str) else name_of(end), -1) for end in ends]
        if -1 in found:
            edge, side = divmod(found.index(-1), 2)
            source, target = ends[2 * edge : 2 * edge + 2]
            end = (source, target)[side]
            cause = "a group's frame, not a node" if name_of(end) in frames else None
            raise InputError(
                f"edge {edge + 1} ({source!r} -> {target!r}) has the {('source', 'target')[side]} "
                f"{end!r}, which is {cause or 'not among the nodes'}"
            )
        attributes = [own for _, own in nodes]
        names = _labelled(ids, [own.get(named_by) for own in attributes]) if named_by else ids
        numbers = np.array(found, np.int32)
        return RawGraph(
            names,
            attributes,
            numbers[::2],
            numbers[1::2],
            columns_of(self.edges),
            undirected=np.array(self.undirected, bool),
        )


def _labelled(ids: list[str], labels: list[Any]) -> list[str]:
    """Nodes with no label keep their id, and those that share a label add it."""
    names = [
        name_of("" if label is None else label).strip() or node
        for node, label in zip(ids, labels, strict=True)
    ]
    uses = Counter(names)
    return distinct(
        name if uses[name] == 1 else f"{name} ({node})"
        for node, name in zip(ids, names, strict=True)
    )
