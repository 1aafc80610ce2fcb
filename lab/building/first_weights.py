"""The weights that each neuron starts with, and what holds each one back as it learns.

Glorot's start suits layers. In a graph with cycles it drowns the signal: most inputs are feedback,
which at first carries only noise from the step before. So there feedback starts at 0, the other
inputs are scaled by their own number, and feedback learns more slowly than they do.
"""

from collections import defaultdict
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.optimizer import first_weights
from weightmax.agents.rng import Stream, key_for
from weightmax.building.blueprint import Blueprint
from weightmax.config.defaults import by_depth

type Row = NDArray[np.float32]


class FirstWeights:
    """`keys` are the nodes' own. Raises `InputError` if a first weight contradicts its sign."""

    def __init__(self, blueprint: Blueprint, keys: NDArray[np.uint64]) -> None:
        self.topology = topology = blueprint.topology
        self.keys = keys
        self.rows, settings = blueprint.rows, blueprint.settings
        self.rows_at_depth = np.bincount(topology.depth, self.rows)
        layers = int(topology.depth.max())
        self.by_depth = by_depth("network.weight_scale", settings.network.weight_scale, layers)
        self.signs, fixed = topology.signs, topology.marked("fixed")
        self.signed = bool(self.signs.any())
        self.given = topology.edge_attributes.get("initial_weight")
        # A rewired edge keeps its weight's size, and takes the sign of its new source.
        checked = None if settings.network.rewire else self.given
        if checked is not None and (wrong := (checked < 0) & (self.signs > 0)).any():
            raise InputError(
                f"edge {topology.edge_name(int(wrong.argmax()))} is excitatory by its sign, "
                "but its first weight is negative"
            )
        slow = 1 if settings.learning.feedback_rate is None else settings.learning.feedback_rate
        self.rates = (np.where(topology.feedback, slow, 1) * ~fixed).astype(np.float32)
        self.any_rates = bool((self.rates != 1).any())
        self.scales = None
        if topology.starts_cyclic and settings.compatibility is None:
            self.scales = self._by_forward_inputs(starting=~topology.feedback | fixed)

    def _by_forward_inputs(self, starting: NDArray[np.bool_]) -> Row:
        """By edge, what takes Glorot's variance, 2 / fans, to 1 / the `starting` inputs."""
        topology = self.topology
        fans = np.diff(topology.first_input) + np.maximum(self.rows_at_depth[topology.depth], 1)
        inputs = np.maximum(np.bincount(topology.target, starting, topology.count), 1)
        return np.asarray(starting * np.sqrt(fans / 2 / inputs)[topology.target], np.float32)

    @cached_property
    def by_node(self) -> dict[int, Row]:
        """`[row, input]`, the bias last. Neurons of one shape and depth are drawn together."""
        topology = self.topology
        weights: dict[int, Row] = {}
        shapes = np.column_stack([self.rows, np.diff(topology.first_input), topology.depth])
        alike = defaultdict(list)
        for node, shape in enumerate(shapes[topology.sensors :].tolist(), topology.sensors):
            alike[*shape].append(node)
        for shape, nodes in alike.items():
            weights.update(zip(nodes, self._drawn(np.array(nodes), *shape), strict=True))
        return weights

    def _drawn(self, nodes: NDArray[np.int64], rows: int, inputs: int, depth: int) -> Row:
        """`[node, row, input]`."""
        topology = self.topology
        edges = topology.first_input[nodes, None, None] + np.arange(inputs)
        bias = np.full((len(nodes), 1, 1), topology.count)
        columns = np.concatenate([topology.source[edges], bias], axis=2)
        keys = key_for(
            self.keys[nodes, None, None], Stream.WEIGHTS, np.arange(rows)[:, None], columns
        )
        drawn = first_weights(keys.reshape(-1, inputs + 1), int(self.rows_at_depth[depth]))
        weights: Row = drawn.reshape(keys.shape)
        own = weights[..., :-1]
        own *= self.by_depth[depth - 1]
        if self.scales is not None:
            own *= self.scales[edges]
        if self.given is not None:
            np.copyto(own, self.given[edges], "unsafe", where=~np.isnan(self.given[edges]))
        if self.signed:
            np.copysign(own, self.signs[edges], out=own, where=self.signs[edges] != 0)
        return weights

    def input_rates(self, inputs: slice) -> Row | None:
        return self.rates[inputs] if self.any_rates else None

    def input_signs(self, inputs: slice) -> Row | None:
        return self.signs[inputs] if self.signed else None
