"""What a neuron counts, and the limits that its place can put on its weights."""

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
