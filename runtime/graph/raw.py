"""A graph as its author gave it, in any order and not yet checked. Every reader makes one."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import networkx as nx

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import is_missing
from weightmax.runtime.graph.paths import Indices
from weightmax.runtime.graph.topology import check_size

type Graph = nx.DiGraph[Any]
type Attributes = Mapping[str, Any]
type Column = NDArray[Any]
"""One attribute of every edge or node: floats with NaN for no value, or objects with None."""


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
    columns: dict[str, Column] = field(default_factory=dict)
    """The edges' attributes."""
    lines: NDArray[np.int64] | None = None
    """The line of the file on which each edge stands, or 0."""
    undirected: NDArray[np.bool_] | None = None
    """The edges that the file's format marks as having no direction."""
    merge_parallel: bool = False
    used: frozenset[str] = frozenset()
    """Attributes that have already had an effect, such as the one that edges were kept by."""
    notes: tuple[str, ...] = ()

    def pairs(self) -> NDArray[np.int64]:
        """A number for each edge, which it shares only with edges between the same two nodes."""
        return self.source.astype(np.int64) * len(self.names) + self.target

    def reversed(self) -> RawGraph:
        return replace(self, source=self.target, target=self.source)

    def edge_name(self, edge: int) -> str:
        line = "" if self.lines is None or not self.lines[edge] else f" on line {self.lines[edge]}"
        return f"{self.names[self.source[edge]]!r} -> {self.names[self.target[edge]]!r}{line}"

    def node_keys(self) -> list[str]:
        return sorted(set().union(*self.nodes), key=str)

    def node_column(self, key: str) -> Column:
        return objects([own.get(key) for own in self.nodes])

    def noting(self, note: str) -> RawGraph:
        return replace(self, notes=(*self.notes, note))

    def using(self, keys: Iterable[str]) -> RawGraph:
        return replace(self, used=self.used.union(keys))

    def with_edges(self, edges: NDArray[np.intp]) -> RawGraph:
        """The same nodes, and the edges with these numbers, which may repeat."""
        return replace(
            self,
            source=self.source[edges],
            target=self.target[edges],
            columns={key: column[edges] for key, column in self.columns.items()},
            lines=None if self.lines is None else self.lines[edges],
            undirected=None if self.undirected is None else self.undirected[edges],
        )

    def to_networkx(self) -> Graph:
        """A MultiDiGraph if any pair is repeated."""
        graph: Graph = nx.DiGraph()
        if len(repeated(self.pairs())):
            graph = nx.MultiDiGraph(merge_parallel=self.merge_parallel)
        graph.add_nodes_from(zip(self.names, map(dict, self.nodes), strict=True))
        edges: list[dict[str, Any]] = [{} for _ in self.source]
        for key, column in self.columns.items():
            for attributes, value in zip(edges, values_of(column), strict=True):
                if not is_missing(value):
                    attributes[key] = value
        names = objects(self.names)
        graph.add_edges_from(zip(names[self.source], names[self.target], edges, strict=True))
        return graph


def objects(values: Sequence[Any]) -> Column:
    """Unlike `np.array`, this leaves values that are lists whole."""
    return np.fromiter(values, object, len(values))


def values_of(column: Column) -> list[Any]:
    """As Python's own objects, with None for no value."""
    if column.dtype != object:
        column = np.where(np.isnan(column), np.array(None), column)
    return list(column.tolist())


def columns_of(edges: Sequence[Attributes]) -> dict[str, Column]:
    keys = sorted(set().union(*edges), key=str)
    return {key: objects([edge.get(key) for edge in edges]) for key in keys}


def raw_graph_of(graph: nx.Graph[Any]) -> RawGraph:
    check_size(len(graph), graph.number_of_edges())
    if any(not isinstance(node, str) and is_missing(node) for node in graph):
        raise InputError("a node is called NaN, as when a table's row lacks a name")
    number_of = {node: i for i, node in enumerate(graph)}
    counts: list[int] = []
    targets: list[int] = []
    edges: list[Any] = []
    for _, consumers in graph.adjacency():
        before = len(edges)
        if graph.is_multigraph():
            for consumer, parallel in consumers.items():
                targets += [number_of[consumer]] * len(parallel)
                edges += parallel.values()
        else:
            targets += map(number_of.__getitem__, consumers)
            edges += consumers.values()
        counts.append(len(edges) - before)
    sources = [number_of[node] for node, _ in graph.adjacency()]
    # networkx keeps the defaults of a GraphML file apart from its nodes and edges.
    node_default, edge_default = (graph.graph.get(f"{kind}_default") for kind in ("node", "edge"))
    raw = RawGraph(
        distinct(map(name_of, graph)),
        [{**(node_default or {}), **own} for _, own in graph.nodes(data=True)],
        np.repeat(np.array(sources, np.int32), np.array(counts, np.int64)),
        np.array(targets, np.int32),
        columns_of([edge_default | own for own in edges] if edge_default else edges),
        merge_parallel=graph.graph.get("merge_parallel") is True,
    )
    if graph.is_directed():
        return raw
    # The adjacency has each undirected edge at both its ends, and a file would have it once.
    raw = replace(raw, undirected=np.ones(len(edges), bool))
    return raw.with_edges(np.flatnonzero(raw.source <= raw.target))


def distinct(names: Iterable[str]) -> list[str]:
    listed = list(names)
    for name, count in Counter(listed).most_common(1):
        if count > 1:
            raise InputError(f"{count} nodes are all written {name!r}; give them distinct names")
    return listed


def among(numbers: NDArray[np.int64], others: NDArray[np.int64]) -> NDArray[np.bool_]:
    """`np.isin`, which is several times slower on millions of numbers."""
    if not len(others):
        return np.zeros(len(numbers), bool)
    ranked, order = np.sort(others), np.argsort(numbers)
    found = np.empty(len(numbers), bool)
    wanted = numbers[order]
    found[order] = ranked[np.searchsorted(ranked, wanted) % len(ranked)] == wanted
    return found


def repeated(numbers: NDArray[np.int64]) -> NDArray[np.int64]:
    """Every occurrence of a number after its first."""
    ranked = np.sort(numbers)
    return ranked[1:][ranked[1:] == ranked[:-1]]  # type: ignore[no-any-return]
