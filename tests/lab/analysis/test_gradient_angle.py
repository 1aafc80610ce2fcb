"""The sampled update and gradient, and their angle, against a network that can be enumerated."""

import copy
import dataclasses

import gymnasium
import numpy as np
import pytest
from planted import MUX3, layers_of

import weightmax
from weightmax import evaluation
from weightmax.analysis.gradient import angle_between, updates_and_gradients
from weightmax.demos._enumeration import Outcomes


@pytest.fixture(scope="module")
def trained():
    """Strong outgoing weights give the first layer a clear gradient, and the update a bias."""
    rng = np.random.default_rng(52)
    layers = {"h1.": ((3, 4), 0.5), "h2.": ((2, 4), 3), "out": ((1, 3), 3)}
    start = {
        f"{prefix}{number}": {"weights": scale * row[None]}
        for prefix, (shape, scale) in layers.items()
        for number, row in enumerate(rng.normal(size=shape))
    }
    changes = {"network.hidden": [3, 2], "learning.rate": 0.0, "episodes": 1}
    return weightmax.run(MUX3, changes, start_from=start)


def first_layer(result, changes, steps, env=None):
    with evaluation.frozen_blueprint(result, changes, None, env, False) as blueprint:
        return updates_and_gradients(result, blueprint, 0, steps, lambda: None)[1]


def standard_errors_apart(batches, exact):
    error = np.sqrt(batches.var(axis=0, ddof=1).sum() / len(batches))
    return np.linalg.norm(batches.mean(axis=0) - exact.ravel()) / error


def test_the_angle_is_the_enumerated_one(trained):
    outcomes = Outcomes(layers_of(trained))
    exact = outcomes.update("weight-max").angle(outcomes.gradient())
    first, _, output = weightmax.analyze(trained, episodes=0).angles.to_dicts()
    assert 10 < first["low"] < exact < first["high"] < first["low"] + 20
    assert output["angle"] < 5  # An output follows the team's reward itself.


@pytest.mark.parametrize(
    "changes",
    [
        {"timing.mode": "lockstep"},
        {"timing.mode": "clocked", "timing.step": 32, "timing.reward.delay": 50},
        {"timing.spike.jitter": 3, "timing.reward": {"jitter": 40, "loss": 0.5}},
        {"learning": {"weight_decay": 0.1, "entropy": 0.5, "spike_price": 1, "spike_budget": 0.1}},
    ],
)
def test_the_gradient_is_the_exact_one_whatever_the_timing_and_the_rule(trained, changes):
    exact = Outcomes(layers_of(trained)).gradient()
    _, gradients = first_layer(trained, changes, 20_000)
    assert standard_errors_apart(gradients, exact) < 2
    assert standard_errors_apart(gradients, 0 * exact) > 4


class PaidLate(gymnasium.Env):
    """The multiplexer, with its reward two blank steps after the answer."""

    observation_space, action_space = (
        gymnasium.spaces.Box(-1, 1, (3,)),
        gymnasium.spaces.Discrete(2),
    )

    def reset(self, *, seed=None, options=None):
        self.owed, self.bits = [], np.array([2 * (seed >> i & 1) - 1 for i in range(3)])
        return self.bits, {}

    def step(self, action):
        self.owed = self.owed or [(2 * action - 1) * self.bits[1 + (self.bits[0] > 0)], 0, 0]
        return np.zeros(3), self.owed.pop(), not self.owed, False, {}


@pytest.mark.slow
@pytest.mark.parametrize("critic", [False, True])
def test_the_gradient_reaches_back_to_the_action_that_earned_a_reward(trained, critic):
    changes = {"learning.discount": 0.8, "learning.critic": critic}
    _, gradients = first_layer(trained, changes, 90_000, PaidLate())
    exact = Outcomes(layers_of(trained)).gradient() * 0.8**2 / 3
    assert standard_errors_apart(gradients, exact) < 2
    assert standard_errors_apart(gradients, exact / 0.8**2) > 2


@pytest.mark.slow
def test_the_gradient_of_spiking_neurons_points_up_the_slope_of_their_return(trained):
    """They cannot be enumerated, so each weight is nudged both ways."""
    timing = {"mode": "clocked", "step": 24}
    changes = {"timing": timing, "network": {"spikes": "active", "leak": 0.5, "reset": True}}

    def nudged(neuron, place, by):
        weights = copy.deepcopy(trained.weights)
        weights[f"h1.{neuron}"]["weights"][0, place] += by
        moved = dataclasses.replace(trained, weights=weights)
        return weightmax.evaluate(moved, changes | {"episodes": 15_000}).mean_return

    slopes = np.array([nudged(*it, 0.25) - nudged(*it, -0.25) for it in np.ndindex(3, 4)]) / 0.5
    gradients = first_layer(trained, changes, 100_000)[1]
    assert angle_between(gradients, slopes).high < 12


def test_the_update_is_under_the_runs_own_delay_and_credit(trained):
    exact = Outcomes(layers_of(trained)).update("weight-max").mean
    late = {"timing.reward.delay": 20}
    by_receipt, _ = first_layer(trained, late, 20_000)
    by_trace, gradients = first_layer(trained, late | {"learning.credit": "trace"}, 20_000)
    assert standard_errors_apart(by_receipt, exact) < 2 < standard_errors_apart(by_trace, exact)
    assert np.isnan(angle_between(by_trace, gradients).angle)


def test_noise_neither_widens_the_angle_nor_escapes_the_interval():
    rng, (first, second) = np.random.default_rng(0), np.zeros((2, 50))
    first[0], second[:2] = 1, (np.cos(np.pi / 6), np.sin(np.pi / 6))
    shared, own = rng.normal(scale=0.3, size=(2, 400, 20, 50))
    updates, gradients = first + shared / 2 + own, second + shared
    angle, low, high = np.transpose(list(map(angle_between, updates, gradients, strict=True)))
    means = updates.mean(axis=1), gradients.mean(axis=1)
    plain = np.vecdot(*means) / np.prod(np.linalg.norm(means, axis=2), axis=0)
    assert np.nanmedian(angle) == pytest.approx(30, abs=2)
    assert np.mean((low <= 30) & (high >= 30)) > 0.92
    assert np.degrees(np.arccos(np.mean(plain))) > 34
    assert np.mean([np.isnan(angle_between(noise, first).angle) for noise in own]) > 0.97
