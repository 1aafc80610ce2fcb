"""A network's shape, in one canonical order: sensors, hidden nodes, outputs.

Edges are sorted by target and then source, so a node's inputs are one run of edges.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.runtime.graph.feedback import among_added, by_rank
from weightmax.runtime.graph.paths import Indices, bounds, fewest_hops, on_cycle, topological_order

MOST_NODES = 1_000_000
MOST_EDGES = 30_000_000
POPULATIONS = {"sensor": "sensory", "output": "motor"}
"""By role, the setting that joins new nodes of that role to many of the graph's own."""


@dataclass(frozen=True, eq=False)
class Topology:
    names: list[str]
    sensors: int
    outputs: int
    source: Indices
    target: Indices
    node_attributes: dict[str, dict[int, Any]] = field(default_factory=dict)
    edge_attributes: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """NaN where an edge does not have the attribute."""
    notes: tuple[str, ...] = ()
    """What a user should know about how their graph was read."""
    labels: dict[str, list[str]] = field(default_factory=dict)
    """The nodes' attributes as text, or "" where a node has none. They are only ever shown."""
    action_sensors: int = 0
    """The last of the sensors tell the network of its own recent actions."""
    distributions: Sequence[str] = ()
    """Those that edges have, as they were written. Attributes number them from 1."""

    @property
    def count(self) -> int:
        return len(self.names)

    @property
    def first_output(self) -> int:
        return self.count - self.outputs

    @cached_property
    def first_input(self) -> NDArray[np.int64]:
        return bounds(self.target, self.count)

    def tells_actions(self, nodes: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of `nodes` are action sensors."""
        return np.asarray((self.sensors - self.action_sensors <= nodes) & (nodes < self.sensors))

    @property
    def _short_cuts(self) -> NDArray[np.bool_]:
        """Action sensors' edges. They must not bring forward what lies behind an output."""
        return self.tells_actions(self.source)

    def marked(self, attribute: str, value: bool = True) -> NDArray[np.bool_]:
        """The edges whose attribute has that value."""
        if attribute not in self.edge_attributes:
            return np.zeros(len(self.source), bool)
        return np.asarray(self.edge_attributes[attribute] == value)

    @cached_property
    def hops(self) -> NDArray[np.float64]:
        """The fewest from a sensor, before an intervention adds any edge; inf if there are none."""
        own = ~self.marked("dormant") & ~self._short_cuts
        return fewest_hops(self.count, self.sensors, self.source[own], self.target[own])

    @cached_property
    def depth(self) -> NDArray[np.int64]:
        """`hops`, except that unreached nodes count as 1 and outputs come after all the rest."""
        depth = np.where(np.isfinite(self.hops), self.hops, 1).astype(np.int64)
        depth[self.first_output :] = depth[: self.first_output].max() + 1
        return depth

    @cached_property
    def feedback(self) -> NDArray[np.bool_]:
        """By their attribute `feedback`, or else as `feedback.py` chooses among the rest.

        An edge that an intervention will add never makes feedback of one that is there already.
        Raises `InputError` if the attributes leave a cycle without a feedback edge.
        """
        feedback, forward = self.marked("feedback"), self.marked("feedback", False)
        added, count = self.marked("dormant") & ~forward, self.count

        def ends(edges: NDArray[np.bool_]) -> tuple[Indices, Indices]:
            return self.source[edges], self.target[edges]

        own = ~feedback & ~added & ~self._short_cuts
        feedback[own] = by_rank(count, self.sensors, self.outputs, *ends(own)) & ~forward[own]
        own &= ~feedback
        if forward.any() and (closing := on_cycle(count, *ends(own)) & forward[own]).any():
            raise InputError(
                f"edge {self.edge_name(np.flatnonzero(own)[closing.argmax()])} has feedback = "
                "false, which leaves a cycle with no feedback edge; mark one of its edges true"
            )
        if added.any():
            rest = ~feedback
            feedback[rest] = among_added(count, *ends(rest), added[rest])
        return feedback

    @cached_property
    def cyclic(self) -> bool:
        """Whether it has feedback edges, or will have."""
        return bool(self.feedback.any())

    @property
    def starts_cyclic(self) -> bool:
        return bool((self.feedback & ~self.marked("dormant")).any())

    @cached_property
    def signs(self) -> NDArray[np.float32]:
        """By edge, the side of 0 on which its weight is kept, or 0 for neither."""
        by_node = np.zeros(self.count, np.float32)
        given = self.node_attributes.get("sign", {})
        by_node[list(given)] = list(given.values())
        signs = by_node[self.source]
        if (own := self.edge_attributes.get("sign")) is not None:
            np.copyto(signs, own, "unsafe", where=~np.isnan(own))
        return signs

    @cached_property
    def forward(self) -> NDArray[np.int64]:
        """The other edges, which form no cycle, in topological order."""
        edges = np.flatnonzero(~self.feedback)
        return edges[topological_order(self.count, self.source[edges], self.target[edges])]

    @property
    def behind_feedback(self) -> NDArray[np.bool_]:
        """The nodes that the sensors reach, but only over feedback."""
        if not self.cyclic:
            return np.zeros(self.count, bool)
        ends = self.source[self.forward], self.target[self.forward]
        cut_off = np.isinf(fewest_hops(self.count, self.sensors, *ends))
        return cut_off & np.isfinite(self.hops)

    @cached_property
    def hops_to_output(self) -> NDArray[np.float64]:
        """The fewest to an output; inf if the node reaches none."""
        # Numbered from the other end, the outputs come first, as the sensors do in `hops`.
        last = self.count - 1
        return fewest_hops(self.count, self.outputs, last - self.target, last - self.source)[::-1]

    def spare_name(self, name: str) -> str:
        """For an agent outside the graph: `name`, in brackets if a node has it."""
        return spare_name(name, self.names)

    def edge_name(self, edge: int) -> str:
        return f"{self.names[self.source[edge]]!r} -> {self.names[self.target[edge]]!r}"


def spare_name(name: str, taken: Container[str]) -> str:
    return spare_name(f"({name})", taken) if name in taken else name


def check_size(nodes: int, edges: int) -> None:
    if nodes > MOST_NODES or edges > MOST_EDGES:
        raise InputError(
            f"the network has {nodes:,} nodes and {edges:,} edges; "
            f"the limits are {MOST_NODES:,} and {MOST_EDGES:,}"
        )


def layered(sensors: int, hidden: Sequence[int], outputs: int) -> Topology:
    """Fully connected layers, with nodes named like `s0`, `h1.0` and `out0`."""
    sizes = [sensors, *hidden, outputs]
    check_size(sum(sizes), sum(below * above for below, above in pairwise(sizes)))
    prefixes = ["s", *(f"h{depth + 1}." for depth in range(len(hidden))), "out"]
    names = [
        f"{start}{i}" for start, size in zip(prefixes, sizes, strict=True) for i in range(size)
    ]
    layers = [np.arange(*ends, dtype=np.int32) for ends in pairwise([0, *accumulate(sizes)])]
    source = np.concatenate([np.tile(below, len(above)) for below, above in pairwise(layers)])
    target = np.concatenate([np.repeat(above, len(below)) for below, above in pairwise(layers)])
    return Topology(names, sensors, outputs, source, target)
