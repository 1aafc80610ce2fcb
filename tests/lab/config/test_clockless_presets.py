"""The asynchronous presets of docs/results.md keep to their published conditions."""

import numpy as np
import pytest

from weightmax import Simulation
from weightmax.config.loading import load_settings

TASKS = ["multiplexer", "cartpole", "acrobot", "lunarlander"]


@pytest.fixture(scope="module", params=TASKS)
def task(request):
    if request.param == "lunarlander":
        pytest.importorskip("Box2D")
    return request.param


@pytest.fixture(scope="module")
def simulation(task):
    return Simulation(task)


def test_the_task_and_the_network_are_the_papers(task):
    ours, paper = load_settings(task), load_settings(f"paper-{task}")
    assert (ours.env, ours.episodes, ours.steps) == (paper.env, paper.episodes, None)
    assert ours.network.hidden == ours.critic.hidden == (64, 32)
    assert not (ours.network.graph or ours.network.groups or ours.interventions)


def test_hidden_neurons_are_paid_the_change_in_their_outgoing_norm(simulation):
    learning = simulation.settings.learning
    assert (learning.rule, learning.norm, learning.payment) == ("weight-max", 2, None)


def test_every_neuron_has_a_clock_of_its_own(simulation):
    topology, plan = simulation.blueprint.topology, simulation.blueprint.plan
    periods = plan.period[topology.sensors : topology.count]
    assert len(set(periods)) == 97
    assert periods.min() > 0
    assert np.ptp(periods) > 0.3 * periods.mean()


def test_rewards_are_late_jittered_and_lossy(simulation):
    blueprint = simulation.blueprint
    channels, step = blueprint.edges.reward, blueprint.plan.step
    assert channels.delay.min() >= step
    assert channels.jitter.min() >= step
    assert not channels.tail.any()
    assert (channels.loss[: len(blueprint.topology.source)] >= 0.1).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "episodes", "least"),
    [("multiplexer", 100_000, 0.6), ("cartpole", 120, 300), ("acrobot", 100, -120)],
)
def test_the_preset_learns(name, episodes, least):
    assert Simulation(name, {"episodes": episodes}).run().final_return > least
