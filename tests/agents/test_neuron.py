"""What a neuron counts, and the limits that its place can put on its weights."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from probes import Wiretap

from weightmax import Simulation
from weightmax.agents import neuron


def test_income_and_spikes_agree_with_the_messages():
    simulation = Simulation("mux6", {"network.unit": "bernoulli", "episodes": 60})
    tap = Wiretap(simulation)
    simulation.run()
    for name in ("h1.0", "h2.3", "out0"):
        agent = simulation.agents[name]
        outputs = {row.number: row.value for row in tap.rows("spike", sender=name)}
        assert agent.firings == len(outputs)
        assert 0 < agent.spikes == sum(value > 0 for value in outputs.values()) < agent.firings
        credited = sum(row.value for row in tap.rows("credit", receiver=name))
        assert agent.income == pytest.approx(credited, rel=1e-4, abs=1e-6)
        assert agent.income != 0


def test_an_input_can_have_its_own_rate_and_a_sign(monkeypatch):
    def trained(steps, **limits):
        def limited(self, place, traits):
            made(self, replace(place, **limits) if place.name == "h1.2" else place, traits)

        monkeypatch.setattr(neuron.Neuron, "__init__", limited)
        simulation = Simulation("mux6", {"learning.optimizer": "sgd", "learning.rate": 0.5})
        first = simulation.agents["h1.2"].weights[0].copy()
        simulation.advance(steps=steps)
        return first, simulation.agents["h1.2"].weights[0]

    made = neuron.Neuron.__init__
    once = next(steps for steps in range(2, 20) if not np.array_equal(*trained(steps)))
    first, free = trained(once)
    _, slowed = trained(once, input_rates=np.array([0, 0.25, 1, 1, 1, 1]))
    assert slowed - first == pytest.approx((free - first) * [0, 0.25, 1, 1, 1, 1, 1], abs=1e-6)

    assert (trained(3000)[1][:6] * first[:6] < 0).any()
    assert (trained(3000, input_signs=np.sign(first[:6]))[1][:6] * first[:6] >= 0).all()


@pytest.mark.slow
def test_an_edit_to_the_trace_takes_effect_once_with_or_without_decay(tmp_path):
    program = """
import numpy as np, weightmax
from weightmax.agents import rule
from weightmax.jit.compile import kernel
from weightmax.jit.simd import where

rule.trace = kernel(lambda z, decay, s, x: where(x != 0, decay * z + 2.0 * s * x, 0.0))
for decay in (0, 1e-9):
    changes = {"learning.optimizer": "sgd", "learning.rate": 1, "learning.trace_decay": decay}
    simulation = weightmax.Simulation("mux6", changes | {"learning.entropy": 0})
    output = simulation.agents["out0"]
    while not output.update.any():
        simulation.advance(ticks=1)
    bias, z, G = output.weights[0, -1], output.trace[0, -1], output.update[0, -1]
    simulation.advance(steps=1)
    print(abs(z), abs(G), abs(output.weights[0, -1] - bias))
"""
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    sizes = np.array(printed.split(), float)
    assert sizes == pytest.approx([sizes[0]] * 6, rel=1e-4)
    assert sizes[0] > 0.5
