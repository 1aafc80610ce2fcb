"""A graph as its author gave it, in any order and not yet checked. Every reader makes one."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.runtime.graph.paths import Indices
from weightmax.runtime.graph.topology import check_size

if TYPE_CHECKING:
    import networkx as nx

Graph: TypeAlias = "nx.DiGraph[Any]"
Attributes: TypeAlias = Mapping[str, Any]


def name_of(node: Any) -> str:
    """A node's name is the same from memory as from a file, however its accents are stored."""
    if isinstance(node, list | tuple):
        node = tuple(part.item() if isinstance(part, np.generic) else part for part in node)
    return unicodedata.normalize("NFC", str(node))


@dataclass(frozen=True)
class RawGraph:
    names: list[str]
    nodes: Sequence[Attributes]
    source: Indices
    target: Indices
    columns: dict[str, list[Any] | NDArray[np.float64]] = field(default_factory=dict)
    """The edges' attributes. Where an edge has none, a list holds None and an array NaN."""
    lines: NDArray[np.int64] | None = None
    merge_parallel: bool = False

    def edge_name(self, edge: int) -> str:
        line = "" if self.lines is None else f" on line {self.lines[edge]}"
        return f"{self.names[self.source[edge]]!r} -> {self.names[self.target[edge]]!r}{line}"

    def to_networkx(self) -> Graph:
        """A MultiDiGraph if any pair is repeated."""
        import networkx as nx

        pairs = np.sort(self.source.astype(np.int64) * len(self.names) + self.target)
        graph: Graph = nx.DiGraph()
        if (pairs[1:] == pairs[:-1]).any():
            graph = nx.MultiDiGraph(merge_parallel=self.merge_parallel)
        graph.add_nodes_from(zip(self.names, map(dict, self.nodes), strict=True))
        edges: list[dict[str, Any]] = [{} for _ in pairs]
        for key, column in self.columns.items():
            if isinstance(column, np.ndarray):
                column = np.where(np.isnan(column), np.array(None), column).tolist()
            for attributes, value in zip(edges, column, strict=True):
                if value is not None:
                    attributes[key] = value
        names = np.array(self.names, object)
        graph.add_edges_from(zip(names[self.source], names[self.target], edges, strict=True))
        return graph


def columns_of(edges: Sequence[Attributes]) -> dict[str, Any]:
    return {key: [edge.get(key) for edge in edges] for key in set().union(*edges)}


def undirected(source: Any, target: Any, advice: str) -> InputError:
    return InputError(f"the edge {source!r} - {target!r} is undirected; {advice}")


def raw_graph_of(graph: Graph) -> RawGraph:
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        raise InputError(f"the graph must be a networkx.DiGraph, not a {type(graph).__name__}")
    check_size(len(graph), graph.number_of_edges())
    if not graph.is_directed():
        for source, target in graph.edges():
            raise undirected(source, target, "use a networkx.DiGraph")
    place = {node: i for i, node in enumerate(graph)}
    counts: list[int] = []
    targets: list[int] = []
    edges: list[Any] = []
    for _, consumers in graph.adjacency():
        before = len(edges)
        if graph.is_multigraph():
            for consumer, parallel in consumers.items():
                targets += [place[consumer]] * len(parallel)
                edges += parallel.values()
        else:
            targets += map(place.__getitem__, consumers)
            edges += consumers.values()
        counts.append(len(edges) - before)
    sources = [place[node] for node, _ in graph.adjacency()]
    # networkx keeps the defaults of a GraphML file apart from its nodes and edges.
    node_default, edge_default = (graph.graph.get(f"{kind}_default") for kind in ("node", "edge"))
    return RawGraph(
        distinct(map(name_of, graph)),
        [{**(node_default or {}), **own} for _, own in graph.nodes(data=True)],
        np.repeat(np.array(sources, np.int32), np.array(counts, np.int64)),
        np.array(targets, np.int32),
        columns_of([edge_default | own for own in edges] if edge_default else edges),
        merge_parallel=graph.graph.get("merge_parallel") is True,
    )


def distinct(names: Iterable[str]) -> list[str]:
    listed = list(names)
    for name, count in Counter(listed).most_common(1):
        if count > 1:
            raise InputError(f"{count} nodes are all written {name!r}; give them distinct names")
    return listed
