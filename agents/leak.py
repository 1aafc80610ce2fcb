"""Leaky neurons, which keep a fading sum `e` of their inputs and use it wherever others use `x`.

If a spike also clears `e`, that is the integrate-and-fire neuron with escape noise: the drive `w·e`
is its membrane potential, less a threshold that is minus the bias. So the bias is not summed.
"""

from typing import Any

from weightmax.agents.contract import Mail
from weightmax.agents.optimizer import flushed
from weightmax.jit.compile import Entry, kernel
from weightmax.jit.hints import set_bits, vectors
from weightmax.jit.simd import load, store
from weightmax.jit.structs import Address, Floats, LaneFloats, LaneInts, Struct, onward


@kernel
def leaky_sum(e: Any, leak: float, x: Any) -> Any:
    """e ← leak·e + x"""
    return flushed(leak * e) + x


class Leak(Struct):
    """For a block of neurons."""

    leak: LaneFloats
    inputs: LaneInts
    integrate: Address
    firing: int
    resets: int
    """The lanes in which a spike clears `e`."""
    cleared: int
    """The lanes whose `e` counts as 0, after a spike or at the start of an episode."""
    sums: Floats
    """`e`, by lane and input."""


@Entry
def integrate(me: Leak, mail: Mail) -> None:
    for lane in set_bits(me.firing):
        e, x = onward(me.sums, lane * mail.width), onward(mail.values, lane * mail.stride)
        leak = me.leak[lane] * (~me.cleared >> lane & 1 != 0)
        e[me.inputs[lane]] = 0
        for i in vectors(mail.width):
            store(e, i, leaky_sum(load(e, i), leak, load(x, i)))
    me.cleared &= ~me.firing
