"""The weights that each neuron starts with, and what holds each one back as it learns.

Glorot's start suits layers. In a graph with cycles it drowns the signal: most inputs are feedback,
which at first carries only noise from the step before. So there feedback starts at 0, the other
inputs are scaled by their own number, and feedback learns more slowly than they do.
"""

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.optimizer import first_weights
from weightmax.agents.rng import Stream, key_for
from weightmax.building.blueprint import Blueprint

type Row = NDArray[np.float32]


class FirstWeights:
    """Raises `InputError` if an edge's `initial_weight` contradicts its sign."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.topology = topology = blueprint.topology
        self.rows, settings = blueprint.rows, blueprint.settings
        self.rows_at_depth = np.bincount(topology.depth, self.rows)
        self.signs, fixed = topology.signs, topology.marked("fixed")
        self.signed = bool(self.signs.any())
        self.given = topology.edge_attributes.get("initial_weight")
        if self.given is not None and (wrong := (self.given < 0) & (self.signs > 0)).any():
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

    def of(self, node: int, key: np.uint64, inputs: slice) -> Row:
        """`[row, input]`, the bias last."""
        topology = self.topology
        columns = np.append(topology.source[inputs], topology.count)
        keys = key_for(key, Stream.WEIGHTS, np.arange(self.rows[node])[:, None], columns)
        weights: Row = first_weights(keys, int(self.rows_at_depth[topology.depth[node]]))
        own = weights[:, :-1]
        if self.scales is not None:
            own *= self.scales[inputs]
        if self.given is not None:
            np.copyto(own, self.given[inputs], "unsafe", where=~np.isnan(self.given[inputs]))
        if self.signed:
            np.copysign(own, self.signs[inputs], out=own, where=self.signs[inputs] != 0)
        return weights

    def input_rates(self, inputs: slice) -> Row | None:
        return self.rates[inputs] if self.any_rates else None

    def input_signs(self, inputs: slice) -> Row | None:
        return self.signs[inputs] if self.signed else None
