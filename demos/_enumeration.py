"""Exact expectations for a small layered network of Bernoulli units on the 3-input multiplexer.

Every input and every state of the units is listed with its probability, so nothing is sampled.
A network is a list of matrices `[unit, input]`, the bias last.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Update:
    """What a rule does to the weights of the first layer in one step."""

    mean: Array
    variance: float
    """Summed over the weights."""

    def angle(self, gradient: Array) -> float:
        """In degrees."""
        cosine = np.vdot(self.mean, gradient) / np.linalg.norm(self.mean) / np.linalg.norm(gradient)
        return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))

    @property
    def noise(self) -> float:
        """Variance over squared mean: the steps that it takes for the mean to show."""
        return self.variance / float(np.sum(self.mean**2))


class Outcomes:
    """Everything that can happen in one step. Arrays have a row for each outcome."""

    def __init__(self, network: list[Array]) -> None:
        self.network = network
        sizes = [3, *map(len, network)]
        bits = np.array(list(product([0.0, 1.0], repeat=sum(sizes))))
        observation, *self.h = np.split(bits, np.cumsum(sizes)[:-1], axis=1)
        observation = 2 * observation - 1
        ones = np.ones((len(bits), 1))
        self.x = [np.hstack([values, ones]) for values in [observation, *self.h[:-1]]]
        self.p = [(1 + np.tanh(x @ w.T / 2)) / 2 for x, w in zip(self.x, network, strict=True)]
        self.chance = np.abs(1 - np.hstack(self.h) - np.hstack(self.p)).prod(axis=1) / 8
        address, first, second = observation.T
        answer = 1 - 2 * self.h[-1][:, 0]  # the output's weights are the logit of answering -1
        self.reward = answer * np.where(address > 0, second, first)

    def expected_reward(self) -> float:
        return float(self.chance @ self.reward)

    def gradient(self) -> Array:
        """Of the expected reward in the first layer's weights, using no rule's score."""
        first = self.network[0]
        slopes, nudge = np.zeros_like(first), 1e-5
        # Only one unit's factor of each outcome's probability depends on a given weight.
        for unit, column in np.ndindex(first.shape):
            sign, drive = 2 * self.h[0][:, unit] - 1, self.x[0] @ first[unit]
            lower, here, higher = (
                1 / (1 + np.exp(-sign * (drive + step * self.x[0][:, column])))
                for step in (-nudge, 0, nudge)
            )
            change = self.chance * (higher - lower) / here
            slopes[unit, column] = change @ self.reward / (2 * nudge)
        return slopes

    def update(self, rule: str) -> Update:
        """Each unit steps along `error · x`. The rules differ in what reaches a hidden unit."""
        R = self.reward[:, None]
        error = R * (self.h[-1] - self.p[-1])
        for layer in reversed(range(len(self.network) - 1)):
            h, p = self.h[layer], self.p[layer]
            passed_down = error @ self.network[layer + 1][:, :-1]
            error = {
                "weight-max": 2 * passed_down * h * (h - p),
                "global-reinforce": R * (h - p),
                "ste": passed_down * p * (1 - p),
            }[rule]
        mean = (self.chance[:, None] * error).T @ self.x[0]
        square = self.chance @ (np.sum(error**2, axis=1) * np.sum(self.x[0] ** 2, axis=1))
        return Update(mean, float(square - np.sum(mean**2)))
