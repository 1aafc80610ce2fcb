"""The common work with delay 1 in SimPy: a process per neuron, and one for the world.

A neuron's messages of one tick travel on one event, into arrays that their receivers read, which
is far faster than an event per message. They land half a tick after they are sent, so the order
of processes within a tick cannot matter. Timing draws the inputs in bulk, and counts that.

With UNTUNED=1 in the environment each message is an event, as it must be to have its own delay.
"""

import math
import os
from collections.abc import Generator
from functools import partial

import common
import numpy as np
import simpy
from common import BETA1, BETA2, EPSILON, LAYERS, RATES, SENSORS, TRACE_DECAY, WIDTHS

Process = Generator[simpy.Event]
EVENT_PER_MESSAGE = bool(os.environ.get("UNTUNED"))


class Mail:
    """The newest spikes from one layer, with the bias input last, and the rewards due to it."""

    def __init__(self, width: int, readers: int) -> None:
        self.readers = readers
        self.spikes = np.zeros(width + 1, np.float32)
        self.spikes[-1] = 1
        self.rewards = np.zeros(width + 1, np.float32)

    def take_spike(self, event: simpy.Event) -> None:
        sender, value = event.value
        self.spikes[sender] = value

    def take_reward(self, event: simpy.Event) -> None:
        payee, amount = event.value
        self.rewards[payee] += amount


def neuron(
    env: simpy.Environment,
    w: np.ndarray,
    rate: float,
    uniforms: list[float],
    suppliers: Mail,
    pays_suppliers: bool,
    own: Mail,
    index: int,
) -> Process:
    z, m, v = np.zeros((3, len(w)), np.float32)
    x = suppliers.spikes
    for count, uniform in enumerate(uniforms, start=1):
        g = own.rewards[index] * z
        own.rewards[index] = 0
        payments = 2 * w * g if pays_suppliers else None

        m = BETA1 * m + (1 - BETA1) * g
        v = BETA2 * v + (1 - BETA2) * g * g
        correction = math.sqrt(1 - BETA2**count)
        w += rate * correction / (1 - BETA1**count) * m / (np.sqrt(v) + EPSILON * correction)
        p = 0.5 + 0.5 * math.tanh(0.5 * float(w.dot(x)))
        h = uniform < p
        z = TRACE_DECAY * z + (h - p) * x

        if EVENT_PER_MESSAGE:
            for _ in range(own.readers):
                env.timeout(0.5, (index, h)).callbacks.append(own.take_spike)
            for payee, amount in enumerate([] if payments is None else payments[:-1].tolist()):
                if amount:
                    env.timeout(0.5, (payee, amount)).callbacks.append(suppliers.take_reward)
            yield env.timeout(1)
            continue
        yield env.timeout(0.5)
        own.spikes[index] = h
        if payments is not None:
            suppliers.rewards += payments
        yield env.timeout(0.5)


def world(
    env: simpy.Environment, observations: np.ndarray, sensors: Mail, output: Mail, log: list[float]
) -> Process:
    addressed_bit = 0.0  # nobody is paid at tick 0
    for observation, next_bit in zip(
        observations, common.addressed_bits(observations), strict=True
    ):
        reward = -addressed_bit if output.spikes[0] else addressed_bit  # a 1 is action 0
        log.append(reward)
        addressed_bit = next_bit
        yield env.timeout(0.5)
        sensors.spikes[:-1] = observation
        output.rewards[0] += reward
        yield env.timeout(0.5)


def simulate(network: common.Network, inputs: common.Inputs) -> common.Outcome:
    env = simpy.Environment()
    weights = [w.copy() for w in network.weights]
    mail = [Mail(*sizes) for sizes in zip((SENSORS, *WIDTHS), (*WIDTHS, 1), strict=True)]
    rewards: list[float] = []
    env.process(world(env, inputs.observations, mail[0], mail[-1], rewards))
    for depth, (rows, rate, neurons) in enumerate(zip(weights, RATES, LAYERS, strict=True)):
        suppliers, own = mail[depth : depth + 2]
        for index, uniforms in enumerate(inputs.uniforms[:, neurons].T.tolist()):
            env.process(neuron(env, rows[index], rate, uniforms, suppliers, depth > 0, own, index))
    env.run()
    return weights, np.array(rewards)


if __name__ == "__main__":
    common.main(partial(common.time_on_drawn_inputs, simulate), simulate)
