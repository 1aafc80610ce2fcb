"""Paths over a graph that is given as arrays of edges, in about linear time whatever its shape.

Strong components and Dijkstra's method come from SciPy, which is imported only when a graph needs
it. SciPy has nothing for acyclic graphs, so their order and their longest paths are found here.

Edges are in **topological order** if every edge into a node comes before every edge out of it.
Reversing such a list, and swapping its sources and targets, gives another.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components, dijkstra

from weightmax.jit.compile import Entry
from weightmax.jit.structs import Doubles, Ints, Longs, Struct

Indices = NDArray[np.int32]
Distances = NDArray[np.float64]


def origins(count: int, nodes: slice | Indices, elsewhere: float = np.inf) -> Distances:
    """A `start` for paths that begin at `nodes`. For `longest`, `elsewhere` is -inf."""
    start = np.full(count, elsewhere)
    start[nodes] = 0
    return start


def bounds(sorted_nodes: NDArray[np.integer], count: int) -> NDArray[np.int64]:
    """Node n's entries are `bounds[n]` up to `bounds[n + 1]`."""
    return np.searchsorted(sorted_nodes, np.arange(count + 1))


def shortest(start: Distances, source: Indices, target: Indices, length: ArrayLike) -> Distances:
    """Each node's least `start[origin] + path length`, or inf if no path leads to it.

    An inf in `start` marks a node that is no origin. Raises `ValueError` for a negative length,
    with which a cycle would have no shortest path.
    """
    lengths = np.broadcast_to(length, len(source))
    if (lengths < 0).any():
        raise ValueError("a shortest path cannot have an edge of negative length")
    # One pass settles edges in topological order, which spares a layered network SciPy's import.
    distance = _one_pass(start, source, target, lengths)
    if (distance[target] <= distance[source] + lengths).all():
        return distance
    # An extra node leads to every origin. Its edges are at least 1 long, since 0 means no edge.
    extra, first = len(start), np.flatnonzero(np.isfinite(start))
    shift = 1 - start[first].min()
    graph = _matrix(
        extra + 1,
        np.concatenate([source, np.full(len(first), extra)], dtype=np.int32),
        np.concatenate([target, first], dtype=np.int32),
        np.concatenate([lengths, start[first] + shift]),
    )
    return np.asarray(dijkstra(graph, indices=[extra])[0, :extra] - shift)


def longest(start: Distances, source: Indices, target: Indices, length: ArrayLike) -> Distances:
    """The greatest instead, with -inf for no origin. The edges must be in topological order."""
    return -_one_pass(-start, source, target, -np.asarray(length, float))


def fewest_hops(count: int, sensors: int, source: Indices, target: Indices) -> Distances:
    """From any of the first `sensors` nodes; inf where none leads."""
    return shortest(origins(count, slice(sensors)), source, target, 1)


def strong_components(count: int, source: Indices, target: Indices) -> Indices:
    """A number for each node, shared by those that can all reach one another."""
    graph = _matrix(count, source, target, np.ones(len(source)))
    return np.asarray(connected_components(graph, connection="strong")[1])


def on_cycle(count: int, source: Indices, target: Indices) -> NDArray[np.bool_]:
    """By edge."""
    if (source < target).all():
        return np.zeros(len(source), bool)
    component = strong_components(count, source, target)
    return np.asarray(component[source] == component[target])


def topological_order(count: int, source: Indices, target: Indices) -> NDArray[np.int64]:
    """The numbers of the edges in that order. They must be sorted by target, and form no cycle."""
    sort = Sort(
        count=count,
        source=source,
        first_input=bounds(target, count),
        consumers_left=np.bincount(source, minlength=count),
        ready=np.zeros(count),
        order=np.zeros(len(source)),
    )
    sort_from_the_end(sort)
    return sort.order[::-1].copy()


def _matrix(count: int, source: Indices, target: Indices, length: Distances) -> Any:
    return csr_array((length, (source, target)), shape=(count, count))


def _one_pass(start: Distances, source: Indices, target: Indices, length: ArrayLike) -> Distances:
    lengths = np.broadcast_to(length, len(source))
    paths = Paths(edges=len(source), source=source, target=target, length=lengths, distance=start)
    shorten_paths(paths)
    return paths.distance.copy()


class Paths(Struct):
    edges: int
    source: Ints
    target: Ints
    length: Doubles
    distance: Doubles


@Entry
def shorten_paths(me: Paths) -> None:
    for edge in range(me.edges):
        through = me.distance[me.source[edge]] + me.length[edge]
        me.distance[me.target[edge]] = min(me.distance[me.target[edge]], through)


class Sort(Struct):
    count: int
    source: Ints
    first_input: Longs
    consumers_left: Longs
    ready: Longs
    """A stack of the nodes that have no consumers left."""
    order: Longs


@Entry
def sort_from_the_end(me: Sort) -> None:
    """Kahn's method, against the flow: list a node's inputs once its consumers' are listed."""
    stacked = listed = 0
    for node in range(me.count):
        if me.consumers_left[node] == 0:
            me.ready[stacked] = node
            stacked += 1
    while stacked:
        stacked -= 1
        node = me.ready[stacked]
        for edge in range(me.first_input[node], me.first_input[node + 1]):
            supplier = me.source[edge]
            me.order[listed] = edge
            listed += 1
            me.consumers_left[supplier] -= 1
            if me.consumers_left[supplier] == 0:
                me.ready[stacked] = supplier
                stacked += 1
