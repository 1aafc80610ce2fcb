"""Choosing among more than two actions, and what release 0.1.0 stored of such runs."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from probes import Script, chain, tapped

import weightmax
from weightmax import Simulation, Supervised
from weightmax.storage.run_folder import rebuild

STORED = Path(__file__).parents[2] / "samples" / "three-classes-v1"


@pytest.mark.parametrize(
    ("choices", "changes", "rows"),
    [(2, {}, 1), (3, {}, 3), (3, {"network.last_logit": "zero"}, 2)],
)
def test_each_of_more_than_two_choices_has_a_row(choices, changes, rows):
    simulation = Simulation({}, changes, env=Script(choices=choices))
    assert len(simulation.agents["out0"].weights) == rows


def test_the_baseline_is_the_mean_of_earlier_rewards():
    env = Script(rewards=[4, 1, 1, 6])
    simulation, tap = tapped(chain("s", "out"), {"learning.baseline": True}, env)
    simulation.advance(steps=4)
    assert [row.value for row in tap.rows("reward", sender="world")] == [4, -3, -1.5, 4]


def test_a_run_of_the_first_release_replays_and_evaluates_as_it_did():
    stored = weightmax.load_run(STORED)
    assert rebuild(STORED).run().fingerprint == stored.fingerprint
    assert weightmax.evaluate(STORED).fingerprint == "22f2b4b98785e4b4"  # as release 0.1.0 gives


def test_compatibility_brings_back_the_first_releases_defaults():
    stored = weightmax.load_run(STORED)
    settings = {"env": stored.settings.env, "network.hidden": [4], "episodes": 300}
    assert weightmax.run(settings).fingerprint != stored.fingerprint
    assert weightmax.run(settings, {"compatibility": "0.1.0"}).fingerprint == stored.fingerprint


@pytest.mark.slow
def test_every_digit_is_learned_with_the_defaults():
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    test, train = order[:450], order[450:]
    for seed in range(3):
        env = Supervised(X[train], y[train])
        policy = weightmax.load_policy(weightmax.run(env=env, seed=seed), env=env)
        right = np.array([policy(row) for row in X[test]]) == y[test]
        assert right.mean() >= 0.95
        assert min(right[y[test] == digit].mean() for digit in range(10)) >= 0.8


class Echo(gymnasium.Env):
    """Pays for the action that equals the observation."""

    observation_space = action_space = gymnasium.spaces.Discrete(50)

    def reset(self, *, seed=None, options=None):
        self.shown = seed % 50
        return self.shown, {}

    def step(self, action):
        return self.shown, float(action == self.shown), True, False, {}


@pytest.mark.slow
def test_each_of_fifty_actions_is_learned_with_the_defaults():
    result = weightmax.run({"steps": 100_000}, env=Echo())
    policy = weightmax.load_policy(result, env=Echo(), deterministic=True)
    assert [policy(shown) for shown in range(50)] == list(range(50))
