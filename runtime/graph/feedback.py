"""Choosing the feedback edges of a graph with cycles, so that the other edges form none.

Nodes are ranked by their hops from the sensors, and at equal hops those with more hops to an output
come first. An edge on a cycle that leads to no higher rank is feedback. Ranking by the first alone
would make feedback of most of a connectome, whose cells are nearly all two or three hops deep.

An output should hear every neuron that it can, so it ranks after them however near it is to the
sensors. Neurons that are reached only through an output rank after it in turn.

For example, let a sensor feed `a` and `b`, which feed each other, and let only `b` feed the output.
Both are one hop deep, but `a` is further from the output, so `b -> a` is the feedback edge. If both
fed the output, they would tie, and both edges would be feedback.
"""

import numpy as np
from numpy.typing import NDArray

from weightmax.runtime.graph.paths import (
    Indices,
    longest,
    on_cycle,
    origins,
    shortest,
    topological_order,
)


def by_rank(
    count: int, sensors: int, outputs: int, source: Indices, target: Indices
) -> NDArray[np.bool_]:
    """Which edges are feedback. The nodes are in a topology's order."""
    if not (closing := on_cycle(count, source, target)).any():
        return closing
    ends = slice(count - outputs, count)
    # Passing through an output counts for more hops than any path has.
    length = np.where(source < ends.start, 1, count)
    hops = shortest(origins(count, slice(sensors)), source, target, length)
    hops[ends] = (np.floor(hops[ends] / count) + 1) * count - 0.5
    to_output = shortest(origins(count, ends), target[::-1], source[::-1], 1)
    rank = np.unique(np.column_stack([hops, -to_output]), axis=0, return_inverse=True)[1]
    return np.asarray(closing & (rank[target] <= rank[source]))


def among_added(
    count: int, source: Indices, target: Indices, added: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Which of the `added` edges must be feedback, if the others, which form no cycle, are not."""
    own = np.flatnonzero(~added)
    own = own[topological_order(count, source[own], target[own])]
    level = longest(np.zeros(count), source[own], target[own], 1)
    return np.asarray(on_cycle(count, source, target) & (level[target] <= level[source]))
