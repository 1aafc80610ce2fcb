"""Walks over a graph that take linear time whatever its shape and the order of its edges."""

import numpy as np
from numpy.typing import NDArray

from weightmax.jit.compile import Entry
from weightmax.jit.structs import Doubles, Ints, Longs, Struct
from weightmax.runtime.graph.paths import Indices, bounds


class Walk(Struct):
    count: int
    first: Longs
    consumers: Ints
    """Node n's are `consumers[first[n]]` up to `consumers[first[n + 1]]`."""
    waiting: Longs


class Wave(Walk):
    sensors: int
    hops: Doubles


class Descent(Walk):
    path: Longs
    next_edge: Longs
    entered: Longs
    lowest: Longs
    component: Longs


@Entry
def spread_from_sensors(me: Wave) -> None:
    for node in range(me.sensors):
        me.waiting[node], me.hops[node] = node, 0
    done, queued = 0, me.sensors
    while done < queued:
        node = me.waiting[done]
        done += 1
        for edge in range(me.first[node], me.first[node + 1]):
            consumer = me.consumers[edge]
            if me.hops[consumer] == np.inf:
                me.hops[consumer], me.waiting[queued] = me.hops[node] + 1, consumer
                queued += 1


@Entry
def find_components(me: Descent) -> None:
    """Tarjan's method, with `path` in place of recursion."""
    clock = open_nodes = 0
    for root in range(me.count):
        me.path[0], depth = root, 0 if me.entered[root] == 0 else -1
        while depth >= 0:
            node = me.path[depth]
            if me.entered[node] == 0:
                clock += 1
                me.entered[node] = me.lowest[node] = clock
                me.waiting[open_nodes] = node
                open_nodes += 1
            if me.next_edge[node] < me.first[node + 1]:
                consumer = me.consumers[me.next_edge[node]]
                if me.entered[consumer] == 0:
                    depth += 1
                    me.path[depth] = consumer
                    continue
                if me.component[consumer] < 0:
                    me.lowest[node] = min(me.lowest[node], me.lowest[consumer])
                me.next_edge[node] += 1
                continue
            depth -= 1
            while me.lowest[node] == me.entered[node] and me.component[node] < 0:
                open_nodes -= 1
                me.component[me.waiting[open_nodes]] = node


def _by_source(count: int, source: Indices, target: Indices) -> dict[str, NDArray[np.integer]]:
    order = np.argsort(source)
    first, waiting = bounds(source[order], count), np.zeros(count, np.int64)
    return {"first": first, "consumers": target[order], "waiting": waiting}


def fewest_hops(count: int, sensors: int, source: Indices, target: Indices) -> NDArray[np.float64]:
    """From any of the first `sensors` nodes; inf where none leads."""
    wave = Wave(sensors=sensors, hops=np.full(count, np.inf), **_by_source(count, source, target))
    spread_from_sensors(wave)
    return wave.hops.copy()


def strong_components(count: int, source: Indices, target: Indices) -> NDArray[np.int64]:
    """A number for each node, shared by those that can all reach one another."""
    edges, zeros = _by_source(count, source, target), np.zeros(count)
    descent = Descent(
        count=count,
        path=zeros,
        next_edge=edges["first"],
        entered=zeros,
        lowest=zeros,
        component=zeros - 1,
        **edges,
    )
    find_components(descent)
    return descent.component.copy()
