"""What a user's units, rules and agents cost against the built-in ones.

    python benchmarks/own_kinds.py

Prints CPU microseconds per step on the 20-64-32-1 multiplexer network: the median and range of
several rounds, in which the kinds take turns. Compiling is timed apart.
"""

import math
import time

import numba
import numpy as np
from works import bernoulli

import weightmax

ROUNDS = 7
EXPERIMENT = {"env": {"id": "weightmax/Multiplexer-v0"}, "timing": {"mode": "lockstep"}}


def squared_norm(w, z, reward):
    return 2 * reward * w * z


def usual_update(w, z, reward):
    return reward * z


@weightmax.with_state(threshold=0.0)
@numba.njit
def adaptive(drive, u, state, rise=0.5, decay=0.8):
    p = 1 / (1 + math.exp(state.threshold - drive))
    spike = 1.0 if u < p else 0.0
    state.threshold = decay * state.threshold + rise * spike
    return spike, spike - p


@weightmax.with_state(pre=0.0, post=0.0)
@numba.njit
def stdp(z, x, score, output, state, decay=0.5, memory=0.5, depression=1.0):
    state.pre = memory * state.pre + x
    state.post *= memory
    z = decay * z + state.pre * output - depression * state.post * x
    state.post += output
    return z


class PlainNeuron(weightmax.PythonAgent):
    def __init__(self, place):
        super().__init__(place)
        self.w, self.last = place.weights[0].copy(), None

    def on_mail(self, inbox, outbox):
        for _, reward in inbox.rewards:
            z, receipts = self.last
            outbox.pay(squared_norm(self.w, z, reward)[:-1], receipts)
            self.w += self.place.rate * reward * z
        if inbox.time_to_fire:
            x = np.append(inbox.values, 1)
            output, score = bernoulli(self.w @ x, self.rng.random())
            self.last = score * x, inbox.receipts
            outbox.spike(output)


class PlainTask(weightmax.TaskAgent):
    async def live(self):
        neuron = PlainNeuron(self.place)
        async for inbox in self.inbox:
            neuron.on_mail(inbox, self.outbox)


KINDS = {
    "built in": ({}, 10_000),
    "Numba unit": ({"network.unit": numba.njit(bernoulli)}, 10_000),
    "Numba payment rule": ({"learning.payment": numba.njit(squared_norm)}, 10_000),
    "Numba update rule": ({"network.groups.all.update": numba.njit(usual_update)}, 10_000),
    "adaptive threshold": ({"network.unit": adaptive}, 10_000),
    "built in, with a trace": ({"learning.trace_decay": 0.5}, 10_000),
    "STDP": ({"network.groups.all.trace": stdp}, 10_000),
    "Python unit": ({"network.unit": bernoulli}, 200),
    "Python payment rule": ({"learning.payment": squared_norm}, 200),
    "Python agent": ({"network.groups.all.agent": PlainNeuron}, 50),
    "task agent": ({"network.groups.all.agent": PlainTask}, 20),
}


def main():
    weightmax.Simulation(EXPERIMENT)
    simulations, setup, costs = {}, {}, {name: [] for name in KINDS}
    for name, (changes, _) in KINDS.items():
        began = time.process_time()
        simulations[name] = weightmax.Simulation(EXPERIMENT, changes)
        setup[name] = time.process_time() - began
    for _ in range(ROUNDS):
        for name, (_, steps) in KINDS.items():
            began = time.process_time()
            simulations[name].advance(steps=steps)
            costs[name].append(1e6 * (time.process_time() - began) / steps)
    for name, cost in costs.items():
        ratio = np.median(np.divide(cost, costs["built in"]))
        print(
            f"{name:24} {np.median(cost):7.1f} µs ({min(cost):.1f} to {max(cost):.1f})  "
            f"{ratio:6.2f}x  set up in {setup[name]:.1f} s"
        )


if __name__ == "__main__":
    main()
