"""The control for a wiring diagram: the same neurons with the same degrees, joined at random."""

from dataclasses import replace

import numpy as np

from weightmax.agents.rng import Stream, key_at, key_for
from weightmax.runtime.graph.raw import among, repeated
from weightmax.runtime.graph.topology import Topology

_ROUNDS = 10
"""Each offers most edges one exchange. In the worm, only chance overlap is left after five."""


def rewired(topology: Topology, seed: int) -> Topology:
    """Exchange the sources of random pairs of edges, by Maslov and Sneppen's method.

    `a -> b` and `c -> d` become `c -> b` and `a -> d`, unless that would make a self-loop or an
    edge that exists. So each neuron keeps its numbers of inputs and of consumers. An edge's
    attributes stay with its target. Self-loops, edges from sensors and edges into outputs stay.
    """
    source, target = topology.source.astype(np.int64), topology.target.astype(np.int64)
    movable = np.flatnonzero(
        (source >= topology.sensors) & (target < topology.first_output) & (source != target)
    )
    inputs = target * topology.count
    for turn in range(_ROUNDS):
        draws = key_at(key_for(seed, Stream.REWIRING, turn), np.arange(len(movable)))
        # A few edges sit out. Otherwise two edges alone would be exchanged back and forth.
        playing = draws % np.uint64(16) > 0
        shuffled = movable[playing][np.argsort(draws[playing])]
        pairs = shuffled[: len(shuffled) // 2 * 2].reshape(2, -1)
        offered = source[pairs[::-1]]
        wanted = (inputs[pairs] + offered).ravel()
        taken = among(wanted, np.concatenate([inputs + source, repeated(wanted)]))
        allowed = ~(taken.reshape(2, -1) | (offered == target[pairs])).any(axis=0)
        source[pairs[:, allowed]] = offered[:, allowed]
    order = np.argsort(inputs + source)
    notes = topology.notes
    if np.array_equal(source[order], topology.source):
        notes += ("network.rewire changed nothing: this graph leaves few or no edges to exchange",)
    columns = {name: own[order] for name, own in topology.edge_attributes.items()}
    if "feedback" in columns:  # It says where an edge lies, which no longer holds if it has moved.
        columns["feedback"][(source != topology.source)[order]] = np.nan
    moved = source[order].astype(np.int32)
    return replace(topology, source=moved, edge_attributes=columns, notes=notes)
