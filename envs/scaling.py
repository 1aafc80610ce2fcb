"""Scaling observations and rewards by their running statistics."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space

from weightmax.envs.spaces import one_hot_heights, unscaled_sensors
from weightmax.jit.compile import kernel
from weightmax.jit.structs import Doubles, Floats, State, Struct, onward

_WIDEST_READING = 5.0
"""In standard deviations."""
_MEAN_REWARD_STEPS = 1000
"""About how many of the latest rewards make up their running mean."""


class Scaling(Struct):
    sensors: int
    learning: bool
    """Otherwise the statistics stay as they are."""
    heights: Floats
    """What multiplies each reading."""
    # Running statistics of the observations. Row 0 is the mean and row 1 the variance.
    normalizing: bool
    unscaled: Doubles
    statistics: Doubles
    observed: Doubles
    rounds_first: bool
    """Observations are rounded to float32 before they are scaled, as release 0.1.0 did."""
    # Rewards are divided by the running size of the discounted return, if `return_size` is not 0.
    return_size: float
    discount: float
    discounted_return: float
    return_statistics: Doubles
    """Its mean square, and the number of steps that went into that."""
    # The running mean of the reward is subtracted from it, if `subtracts_mean`.
    subtracts_mean: bool
    mean_reward: float
    rewards_seen: int


@dataclass(frozen=True)
class Scales:
    """How the world is to scale what it passes on. `Scaling` explains the fields."""

    normalizing: bool
    scales_one_hots: bool
    rounds_first: bool
    return_size: float
    discount: float
    subtracts_mean: bool


def scaling_fields(space: Space[Any], scales: Scales) -> dict[str, Any]:
    unscaled, fields = unscaled_sensors(space), dict(vars(scales))
    heights = one_hot_heights(space) if fields.pop("scales_one_hots") else np.ones(len(unscaled))
    return fields | {
        "sensors": len(unscaled),
        "heights": heights,
        "unscaled": unscaled,
        "statistics": np.zeros((2, len(unscaled))),
        "observed": [0],
        "return_statistics": [0, 0],
    }


def statistics_of(me: Scaling) -> State:
    """Live views of those that are in use."""
    learned: State = {}
    if me.normalizing:
        learned |= {"statistics": me.statistics, "observed": me.observed}
    if me.return_size:
        learned["return_statistics"] = me.return_statistics
    return learned


@kernel
def sense(me: Scaling, observation: Doubles, readings: Floats) -> bool:
    """Fill `readings` from the observation, and say whether they are all finite."""
    finite = True
    for i in range(me.sensors):
        readings[i] = observation[i] * me.heights[i]
        finite &= math.isfinite(readings[i])
    if me.normalizing and finite:
        means, variances = me.statistics, onward(me.statistics, me.sensors)
        me.observed[0] += me.learning
        share = 1 / me.observed[0] if me.learning else 0.0
        for i in range(me.sensors):
            if me.unscaled[i]:
                value = readings[i] if me.rounds_first else observation[i]
                change = value - means[i]
                means[i] += share * change
                variances[i] = (1 - share) * (variances[i] + share * change**2)
                reading = (value - means[i]) / math.sqrt(variances[i] + 1e-30)
                readings[i] = min(max(reading, -_WIDEST_READING), _WIDEST_READING)
    return finite


@kernel
def scaled_reward(me: Scaling, reward: float) -> float:
    """What the network is paid for the environment's `reward`."""
    if me.learning and me.return_size != 0:
        statistics = me.return_statistics
        me.discounted_return = me.discount * me.discounted_return + reward
        statistics[1] += 1
        statistics[0] += (me.discounted_return**2 - statistics[0]) / statistics[1]
        if statistics[0] > 0:
            reward = me.return_size * reward / math.sqrt(statistics[0])
    if me.learning and me.subtracts_mean:
        # The mean is of earlier rewards only, so subtracting it biases no update.
        reward -= me.mean_reward
        me.rewards_seen += 1
        me.mean_reward += reward / min(me.rewards_seen, _MEAN_REWARD_STEPS)
    return reward
