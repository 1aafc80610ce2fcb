"""Weight Maximization (Chung, 2022): all that a neuron does to learn, and to make others learn.

A neuron has weights `w` and inputs `x`. When it fires, it samples an output from the drive `w·x`.
The score `s` is the slope of that output's log-probability in the drive. Then:

1. it remembers the firing in its eligibility trace `z`;
2. when a reward `R` comes for that firing, it adds `R·z` to its update `G`,
3. and pays the supplier of each input for the growth that this promises in that input's weight;
4. at its next firing, its optimizer moves `w` along the `gradient`.

So a hidden neuron is paid for making its outgoing weights grow, and knows nothing of the task.
These functions are the code that runs: `neuron.py` calls them on sixteen inputs at a time, so
they can use arithmetic and `jit/simd.py`'s `where` and `magnitude`, but not NumPy. A
`learning.norm` other than 2 pays by `payments.power_norm` instead.
"""

from typing import Any

from weightmax.agents.optimizer import flushed
from weightmax.jit.compile import kernel
from weightmax.jit.simd import times


@kernel
def trace(z: Any, decay: float, s: float, x: Any) -> Any:
    """z ← λ·z + s·x"""
    return flushed(decay * z) + s * x


@kernel
def update(R: float, z: Any) -> Any:
    """What one reward adds to G."""
    return R * z


@kernel
def payment(w: Any, R: float, z: Any) -> Any:
    """The change in w² that the update would bring, to first order."""
    return 2.0 * w * update(R, z)


@kernel
def gradient(G: Any, w: Any, weight_decay: float) -> Any:
    """Of the reward less `weight_decay`·w²."""
    return G - times(2 * weight_decay, w)
