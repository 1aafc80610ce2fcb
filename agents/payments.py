"""Payment rules: what a neuron owes each supplier for the update `g = R·z` to its weights `w`."""

import math

from weightmax.agents import rule
from weightmax.jit.compile import Entry
from weightmax.jit.hints import vectors
from weightmax.jit.simd import load, store
from weightmax.jit.structs import Float32, Floats, Int32, Struct


class Bill(Struct):
    """One row of weights to be paid for. A rule adds what is owed on each input to `owed`."""

    w: Floats
    z: Floats
    owed: Floats
    reward: Float32
    norm: Float32
    inputs: Int32
    """The bias comes after this many inputs."""
    failed: bool
    """A user's rule has raised."""


@Entry
def squared_norm(bill: Bill) -> None:
    """Weight Maximization, for one of several rows."""
    w, z, owed = bill.w, bill.z, bill.owed
    for i in vectors(bill.inputs):
        store(owed, i, load(owed, i) + rule.payment(load(w, i), bill.reward, load(z, i)))


@Entry
def power_norm(bill: Bill) -> None:
    """The first-order change in `|w|^p`."""
    p = bill.norm
    for i in range(bill.inputs):
        if bill.w[i] != 0:
            slope = math.copysign(p * abs(bill.w[i]) ** (p - 1), bill.w[i])
            bill.owed[i] += slope * bill.reward * bill.z[i]


@Entry
def gradient(bill: Bill) -> None:
    """Backpropagation: the slope of the reward in each input. The bias's `z` is the score."""
    w, owed, error = bill.w, bill.owed, bill.reward * bill.z[bill.inputs]
    for i in vectors(bill.inputs):
        store(owed, i, load(owed, i) + load(w, i) * error)
