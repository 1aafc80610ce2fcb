"""Shortest and longest paths over edge arrays, quick enough for a million edges."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weightmax.jit.compile import Entry
from weightmax.jit.structs import Doubles, Ints, Struct

Indices = NDArray[np.int32]


class Search(Struct):
    edges: int
    source: Ints
    target: Ints
    length: Doubles
    distance: Doubles


@Entry
def relax_paths(search: Search) -> None:
    """Bellman and Ford's method. It takes two passes if the edges are in topological order."""
    distance, changed = search.distance, True
    while changed:
        changed = False
        for edge in range(search.edges):
            through = distance[search.source[edge]] + search.length[edge]
            if through < distance[search.target[edge]]:
                distance[search.target[edge]] = through
                changed = True


def shortest(
    start: NDArray[np.float64], source: Indices, target: Indices, length: ArrayLike
) -> NDArray[np.float64]:
    """Each node's least `start[origin] + path length`; inf in `start` marks no origin."""
    lengths = np.broadcast_to(length, len(source))
    search = Search(edges=len(source), source=source, target=target, length=lengths, distance=start)
    relax_paths(search)
    return search.distance.copy()


def longest(
    start: NDArray[np.float64], source: Indices, target: Indices, length: ArrayLike
) -> NDArray[np.float64]:
    """The greatest instead, with -inf for no origin. The edges must form no cycle."""
    return -shortest(-start, source, target, -np.asarray(length, float))


def origins(count: int, nodes: slice | Indices, elsewhere: float = np.inf) -> NDArray[np.float64]:
    start = np.full(count, elsewhere)
    start[nodes] = 0
    return start


def bounds(sorted_nodes: NDArray[np.integer], count: int) -> NDArray[np.int64]:
    """Node n's entries are `bounds[n]` up to `bounds[n + 1]`."""
    return np.searchsorted(sorted_nodes, np.arange(count + 1))


def topological_rank(count: int, source: Indices, target: Indices) -> NDArray[np.int64]:
    """Each node's place in a topological order; -1 for nodes on or behind a cycle."""
    order = np.argsort(source, kind="stable")
    first, consumers = bounds(source[order], count), target[order]
    waiting = np.bincount(target, minlength=count)
    ready = np.flatnonzero(waiting == 0).tolist()
    for node in ready:
        reached = consumers[first[node] : first[node + 1]]
        waiting[reached] -= 1
        ready += reached[waiting[reached] == 0].tolist()
    rank = np.full(count, -1)
    rank[ready] = np.arange(len(ready))
    return rank
