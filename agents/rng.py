"""Counter-based random numbers: a draw is a hash of a key and a sequence number.

So no generator has to be saved, and one stream never disturbs another. The functions work in
kernels on scalars and vectors, and in Python on arrays.
"""

import functools
import math
from enum import IntEnum
from typing import Any

import numpy as np

from weightmax.jit.compile import kernel
from weightmax.jit.simd import convert

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)
_LOW_HALF = np.uint64(0xFFFFFFFF)


class Stream(IntEnum):
    """What a key is for. The values are part of every fingerprint."""

    AGENT = 1
    WEIGHTS = 2
    CLOCK = 3
    SPIKE_CHANNEL = 4
    REWARD_CHANNEL = 5
    EPISODES = 6
    CRITIC = 7
    INTERVENTIONS = 8
    REWIRING = 9


@kernel
def skip(key: Any, count: Any) -> Any:
    """The key of the stream that is left after `count` draws."""
    return key + convert(count, np.uint64) * _STRIDE


@kernel
def draw(key: Any, number: Any) -> Any:
    """The 64 random bits at place `number` of the stream `key`."""
    mixed = skip(key, number) + _STRIDE
    mixed = (mixed ^ (mixed >> np.uint64(30))) * _FIRST
    mixed = (mixed ^ (mixed >> np.uint64(27))) * _SECOND
    return mixed ^ (mixed >> np.uint64(31))


@kernel
def uniform(random_bits: Any) -> Any:
    """A number in [0, 1) from the top 24 bits, exact in float32."""
    top = convert(random_bits >> np.uint64(40), np.int32)
    return convert(top, np.float32) * np.float32(2.0**-24)


@kernel
def below(random_bits: Any, limit: Any) -> Any:
    """A whole number in [0, limit) from the low 32 bits, so independent of `uniform`."""
    scaled = (random_bits & _LOW_HALF) * convert(convert(limit, np.uint32), np.uint64)
    return convert(scaled >> np.uint64(32), np.int64)


@kernel
def normal(random_bits: Any) -> float:
    """A standard normal number, by Box and Muller's method."""
    radius = math.sqrt(-2.0 * math.log((float(random_bits & _LOW_HALF) + 0.5) * 2.0**-32))
    return radius * math.cos(2.0 * math.pi * uniform(random_bits))


@kernel
def epsilon_greedy(values: Any, count: int, explore: float, random_bits: Any) -> tuple[int, float]:
    """The place of the highest value, or with probability `explore` any; and the chance of that.

    Ties are broken at random.
    """
    highest, ties = -math.inf, 0
    for i in range(count):
        if values[i] > highest:
            highest, ties = values[i], 0
        ties += values[i] == highest
    choice = below(random_bits, count)
    if uniform(random_bits) >= explore:
        among_ties = below(random_bits, ties)
        for i in range(count):
            if values[i] == highest:
                choice = i if among_ties == 0 else choice
                among_ties -= 1
    return choice, explore / count + ((1 - explore) / ties if values[choice] == highest else 0.0)


def key_at(key: Any, number: Any) -> Any:
    """`draw` for Python callers, for whom NumPy would warn that the arithmetic wraps."""
    with np.errstate(over="ignore"):
        return draw(key, number)


def key_for(*path: Any) -> Any:
    """The key of the stream named by `path`, such as a seed, a `Stream` and a node."""
    return functools.reduce(key_at, path, np.uint64(0))
