"""Gradient ascent by Adam or plain SGD, with a rate that falls linearly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from weightmax.agents.rng import uniform
from weightmax.jit.compile import f32, kernel
from weightmax.jit.hints import rarely
from weightmax.jit.simd import (
    bits,
    convert,
    load_half,
    magnitude,
    put,
    root,
    splat,
    store,
    times,
    where,
)
from weightmax.jit.structs import Floats, LaneDoubles, LaneFloats, Struct

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

TOO_LARGE = 1e15
"""Beyond this a drive or a reward has diverged, and its square would soon overflow float32."""

# Decaying numbers are cut off before they become denormal, which is slow on most processors.
NEGLIGIBLE = 1e-17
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
    rate: LaneFloats
    rate_fall: LaneFloats
    rate_steps: int
    step_ticks: int
    beta1_power: LaneDoubles
    beta2_power: LaneDoubles
    weights: Floats
    mean: Floats
    mean_square: Floats


def first_weights(keys: Any, neighbours: int) -> Any:
    """Glorot's uniform start for `keys[row, input]`, with a small bias in the last column."""
    limits = np.full(keys.shape[1], math.sqrt(6 / (keys.shape[1] - 1 + max(neighbours, 1))))
    limits[-1] = 0.001
    return ((2 * uniform(keys) - 1) * limits).astype(np.float32)


def optimizer_fields(
    weights: Any, adam: bool, schedules: Sequence[Schedule], step: int
) -> dict[str, Any]:
    """There is a schedule for each lane, and all have as many `steps`."""
    return {
        "adam": adam,
        "rate": [schedule.rate for schedule in schedules],
        "rate_fall": [schedule.rate * (1 - schedule.end) for schedule in schedules],
        "rate_steps": schedules[0].steps,
        "step_ticks": step,
        "beta1_power": 1.0,
        "beta2_power": 1.0,
        "weights": weights,
        "mean": np.zeros_like(weights),
        "mean_square": np.zeros_like(weights),
    }


@kernel
def flushed(values: Any) -> Any:
    return where(magnitude(values) < NEGLIGIBLE, 0.0, values)


@kernel
def begin_step(me: Optimizer, lanes: int, now: int) -> tuple[Any, Any]:
    """Each lane's rate and epsilon for this step, with Adam's bias corrections folded in."""
    rate, epsilon = me.rate[:], splat(f32(EPSILON))
    if me.rate_steps > 0:
        rate = rate - times(me.rate_fall[:], f32(min(1.0, now // me.step_ticks / me.rate_steps)))
    young = lanes & bits(me.beta2_power[:] > _SETTLED) if me.adam else 0
    if rarely(young != 0):
        beta1_power, beta2_power = times(me.beta1_power[:], BETA1), times(me.beta2_power[:], BETA2)
        beta1_power = where(beta1_power < _SETTLED, _SETTLED, beta1_power)
        put(me.beta1_power, young, beta1_power)
        put(me.beta2_power, young, beta2_power)
        correction = root(1.0 - beta2_power)
        corrected = convert(rate, np.float64) * correction / (1.0 - beta1_power)
        rate = where(young, convert(corrected, np.float32), rate)
        epsilon = where(young, convert(correction * f32(EPSILON), np.float32), epsilon)
    return rate, epsilon


@kernel
def direction(means: Floats, squares: Floats, i: int, gradient: Any, epsilon: float) -> Any:
    """Update half a vector of Adam's moments, and return where they point."""
    mean = flushed(times(BETA1, load_half(means, i)) + (1 - BETA1) * gradient)
    square = BETA2 * load_half(squares, i) + ((1 - BETA2) * gradient * gradient + _TINY)
    store(means, i, mean)
    store(squares, i, square)
    return mean / (root(square) + epsilon)
