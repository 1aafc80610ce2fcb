"""From the node and edge records of GraphML, GML and JSON to a raw."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from weightmax.agents.errors import InputError
from weightmax.runtime.graph.raw import (
    Attributes,
    RawGraph,
    columns_of,
    distinct,
    name_of,
    undirected,
)


def sketch_from(
    nodes: Sequence[tuple[Any, Attributes]],
    ends: Sequence[Any],
    edges: Sequence[Attributes],
    *,
    named_by: str | None,
    first_undirected: int | None,
    advice: str,
) -> RawGraph:
    """`ends` holds each edge's source id and target id in turn.

    Drawing tools make up their ids, and keep what users typed in the attribute `named_by`.
    """
    ids = distinct(name_of(node) for node, _ in nodes)
    place: dict[Any, int] = {node: i for i, node in enumerate(ids)}
    place |= {node: i for i, (node, _) in enumerate(nodes) if type(node) in (int, str)}
    found = [place.get(end if type(end) in (int, str) else name_of(end), -1) for end in ends]
    if -1 in found:
        missing = found.index(-1)
        source, target = ends[missing - missing % 2 :][:2]
        raise InputError(
            f"edge {missing // 2 + 1} ({source!r} -> {target!r}) has the "
            f"{('source', 'target')[missing % 2]} {ends[missing]!r}, which is not among the nodes"
        )
    attributes = [own for _, own in nodes]
    names = _labelled(ids, [own.get(named_by) for own in attributes]) if named_by else ids
    if first_undirected is not None and edges:
        source, target = (names[node] for node in found[2 * first_undirected :][:2])
        raise undirected(source, target, advice)
    places = np.array(found, np.int32)
    return RawGraph(names, attributes, places[::2], places[1::2], columns_of(edges))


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
