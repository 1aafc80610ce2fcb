"""Payment rules: what a neuron owes each supplier for the update `g = R·z` to its weights `w`."""

import math

from weightmax.agents import rule
from weightmax.jit.compile import Entry
from weightmax.jit.hints import vectors
from weightmax.jit.simd import load, store
from weightmax.jit.structs import Float32, Floats, Int32, Struct


class Row(Struct):
    """One row of a neuron's weights, as a rule sees it. A payment rule adds to `result`."""

    w: Floats
    z: Floats
    x: Floats
    result: Floats
    reward: Float32
    score: Float32
    output: Float32
    norm: Float32
    inputs: Int32
    """The bias comes after this many inputs."""
    lane: int
    start: int
    """Of the row among the block's weights."""
    failed: bool
    """A user's rule has raised."""


@Entry
def squared_norm(row: Row) -> None:
    """Weight Maximization, for one of several rows."""
    w, z, owed = row.w, row.z, row.result
    for i in vectors(row.inputs):
        store(owed, i, load(owed, i) + rule.payment(load(w, i), row.reward, load(z, i)))


@Entry
def power_norm(row: Row) -> None:
    """The first-order change in `|w|^p`."""
    p = row.norm
    for i in range(row.inputs):
        if row.w[i] != 0:
            slope = math.copysign(p * abs(row.w[i]) ** (p - 1), row.w[i])
            row.result[i] += slope * row.reward * row.z[i]


@Entry
def gradient(row: Row) -> None:
    """Backpropagation: the slope of the reward in each input. The bias's `z` is the score."""
    w, owed, error = row.w, row.result, row.reward * row.z[row.inputs]
    for i in vectors(row.inputs):
        store(owed, i, load(owed, i) + load(w, i) * error)
