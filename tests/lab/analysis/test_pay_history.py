"""The samples of pay that every run keeps."""

import numpy as np
import pytest

import weightmax
from weightmax import pay_history
from weightmax.runtime.formats import archive
from weightmax.storage import checkpoints, run_folder


def packed(result):
    return [archive.pack([getattr(s, f) for f in s.__struct_fields__]) for s in result.pay.samples]


def test_samples_are_what_the_neurons_had_at_each_twentieth():
    result = weightmax.run("mux6", {"episodes": 6000}, out="run")
    assert [sample.episode for sample in result.pay.samples] == list(range(0, 6001, 300))
    assert packed(weightmax.load_run("run")) == packed(result)

    simulation = weightmax.Simulation("mux6")
    simulation.advance(episodes=900)
    sample, neurons = result.pay.samples[3], [simulation.agents[n] for n in result.pay.names]
    assert sample.income.tolist() == [neuron.income for neuron in neurons]
    assert sample.spikes.tolist() == [neuron.spikes for neuron in neurons]
    squares = sum(simulation.agents[f"h2.{i}"].weights[0, :-1] ** 2 for i in range(8))
    np.testing.assert_allclose(sample.outgoing_norm[:16], np.sqrt(squares), rtol=1e-6)


@pytest.mark.parametrize(
    "length", [pytest.param({"episodes": 300}, marks=pytest.mark.slow), {"steps": 7000}]
)
def test_a_resumed_run_has_the_same_history(tmp_path, length):
    experiment = {"env": {"id": "CartPole-v1"}, "network": {"hidden": [3]}, **length}
    whole = weightmax.run(experiment)
    simulation = weightmax.Simulation(experiment)
    run_folder.write_start(tmp_path, simulation)
    simulation.advance(steps=2111)
    checkpoints.save(tmp_path, simulation)
    assert packed(weightmax.resume(tmp_path)) == packed(whole)
    assert 10 < len(whole.pay.samples) <= 21


def test_what_is_kept_is_bounded(monkeypatch):
    monkeypatch.setattr(pay_history, "MOST_FOLLOWED", 6)
    simulation = weightmax.Simulation("mux6", {"episodes": 5000})
    simulation.advance(episodes=15_000)
    pay = simulation.result().pay
    assert pay.names == ["h1.0", "h1.4", "h1.8", "h1.12", "h2.0", "h2.4"]
    assert len(pay.samples) == 22 and len(pay.income) == 24
    assert len(weightmax.run("mux6", {"episodes": 200}).pay.samples) == 2


def test_an_evaluation_keeps_none():
    assert weightmax.evaluate(weightmax.run("mux6", {"episodes": 10})).pay is None
