"""Gradient ascent by Adam or plain SGD, with a rate that falls linearly."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from weightmax.agents.rng import uniform
from weightmax.jit.compile import f32, kernel
from weightmax.jit.hints import rarely
from weightmax.jit.simd import load, magnitude, root, store, where
from weightmax.jit.structs import Float32, Floats, Struct

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

TOO_LARGE = 1e15
"""Beyond this a drive or a reward has diverged, and its square would soon overflow float32."""

# Decaying numbers are cut off before they become denormal, which is slow on most processors.
_NEGLIGIBLE = 1e-17
_TINY = 1e-32
_SETTLED = 1e-9


@dataclass(frozen=True)
class Schedule:
    """`rate` falls to `rate * end` over `steps` steps of the world, then stays."""

    rate: float
    end: float = 1.0
    steps: int = 0


class Optimizer(Struct):
    adam: bool
    rate: Float32
    rate_fall: Float32
    rate_steps: int
    step_ticks: int
    beta1_power: float
    beta2_power: float
    weights: Floats
    mean: Floats
    mean_square: Floats


def first_weights(keys: Any, neighbours: int) -> Any:
    """Glorot's uniform start for `keys[row, input]`, with a small bias in the last column."""
    limits = np.full(keys.shape[1], math.sqrt(6 / (keys.shape[1] - 1 + max(neighbours, 1))))
    limits[-1] = 0.001
    return ((2 * uniform(keys) - 1) * limits).astype(np.float32)


def optimizer_fields(weights: Any, adam: bool, schedule: Schedule, step: int) -> dict[str, Any]:
    return {
        "adam": adam,
        "rate": schedule.rate,
        "rate_fall": schedule.rate * (1 - schedule.end),
        "rate_steps": schedule.steps,
        "step_ticks": step,
        "beta1_power": 1.0,
        "beta2_power": 1.0,
        "weights": weights,
        "mean": np.zeros_like(weights),
        "mean_square": np.zeros_like(weights),
    }


@kernel
def flushed(values: Any) -> Any:
    return where(magnitude(values) < _NEGLIGIBLE, 0.0, values)


@kernel
def begin_step(me: Optimizer, now: int) -> tuple[float, float]:
    """This step's rate and epsilon, with Adam's bias corrections folded into them."""
    rate, epsilon = me.rate, f32(EPSILON)
    if me.rate_steps > 0:
        rate -= me.rate_fall * f32(min(1.0, now // me.step_ticks / me.rate_steps))
    if rarely(me.adam and me.beta2_power > _SETTLED):
        me.beta1_power = max(me.beta1_power * BETA1, _SETTLED)
        me.beta2_power *= BETA2
        correction = math.sqrt(1.0 - me.beta2_power)
        rate, epsilon = f32(rate * correction / (1.0 - me.beta1_power)), f32(epsilon * correction)
    return rate, epsilon


@kernel
def direction(means: Floats, squares: Floats, i: int, gradient: Any, epsilon: float) -> Any:
    """Update one vector of Adam's moments, and return where they point."""
    mean = flushed(BETA1 * load(means, i) + (1 - BETA1) * gradient)
    square = BETA2 * load(squares, i) + ((1 - BETA2) * gradient * gradient + _TINY)
    store(means, i, mean)
    store(squares, i, square)
    return mean / (root(square) + epsilon)
