"""The paper's multiplexer in plain NumPy: a sweep forward and a sweep back at every step.

`rewards[t]` answers `observations[t]`. An update is applied just before the next firing, so the
last step's is left unapplied. Timing draws the inputs in bulk, and counts that.
"""

import math
from functools import partial

import common
import numpy as np
from common import BETA1, BETA2, EPSILON, LAYERS, RATES


class Layer:
    def __init__(self, weights: np.ndarray, rate: float) -> None:
        self.w = weights.copy()
        self.rate = rate
        self.g, self.m, self.v = np.zeros((3, *weights.shape), np.float32)
        self.x = np.ones(weights.shape[1], np.float32)
        self.score = np.zeros(len(weights), np.float32)

    def fire(self, spikes: np.ndarray, uniforms: np.ndarray, count: int) -> np.ndarray:
        self.m *= BETA1
        self.m += (1 - BETA1) * self.g
        self.v *= BETA2
        self.v += (1 - BETA2) * self.g * self.g
        correction = math.sqrt(1 - BETA2**count)
        step_size = self.rate * correction / (1 - BETA1**count)
        self.w += step_size * self.m / (np.sqrt(self.v) + EPSILON * correction)

        self.x[:-1] = spikes
        p = 1 / (1 + np.exp(-self.w.dot(self.x)))
        h = uniforms < p
        self.score = h - p
        return h

    def learn(self, rewards: np.ndarray) -> np.ndarray:
        """Keep the update for the next firing, and return what each supplier is paid."""
        credit = rewards * self.score
        self.g = np.dot(credit[:, None], self.x[None])
        return (2 * credit.dot(self.w) * self.x)[:-1]


def simulate(network: common.Network, inputs: common.Inputs) -> common.Outcome:
    layers = [Layer(w, rate) for w, rate in zip(network.weights, RATES, strict=True)]
    rewards = common.addressed_bits(inputs.observations)
    for step, (spikes, uniforms) in enumerate(
        zip(inputs.observations, inputs.uniforms, strict=True)
    ):
        for layer, neurons in zip(layers, LAYERS, strict=True):
            spikes = layer.fire(spikes, uniforms[neurons], step + 1)
        if spikes[0]:  # action 0
            rewards[step] *= -1
        paid = rewards[step : step + 1]
        for layer in reversed(layers):
            paid = layer.learn(paid)
    return [layer.w for layer in layers], rewards


if __name__ == "__main__":
    np.seterr(over="ignore")  # a saturated unit's exp overflows, which rightly gives p = 0
    common.main(partial(common.time_on_drawn_inputs, simulate), simulate)
