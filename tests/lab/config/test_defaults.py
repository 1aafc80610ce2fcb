"""What a run does when it is given nothing but an environment, and what the presets pin."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation, TransformReward

import weightmax
from weightmax import Simulation


def test_the_unit_of_reward_changes_the_returns_and_nothing_else():
    plain = weightmax.run({"steps": 1500}, env=gymnasium.make("CartPole-v1"))
    for factor in (2.0**-30, 2.0**30):
        env = TransformReward(gymnasium.make("CartPole-v1"), lambda r, k=factor: k * r)
        scaled = weightmax.run({"steps": 1500}, env=env)
        np.testing.assert_array_equal(scaled.returns, factor * plain.returns)
        np.testing.assert_array_equal(
            scaled.weights["h1.0"]["weights"], plain.weights["h1.0"]["weights"]
        )


def test_cartpole_is_learned_in_absurd_units():
    scales, offsets = np.array([1e6, 1e-6, 1e3, 1]), np.array([0, 0, -1e5, 300])
    space = spaces.Box(-np.inf, np.inf, (4,), np.float64)
    env = TransformObservation(gymnasium.make("CartPole-v1"), lambda x: scales * x + offsets, space)
    result = weightmax.run({"steps": 25_000}, env=TransformReward(env, lambda r: 1e6 * r))
    assert result.final_return > 100e6  # acting at random earns 22e6


def test_a_run_has_an_end_even_if_no_episode_has():
    settings = Simulation({"env": {"id": "CliffWalking-v1"}}).settings
    assert (settings.steps, settings.episodes) == (200_000, None)
    assert Simulation({"env": {"id": "CliffWalking-v1"}, "episodes": 5}).settings.steps is None


@pytest.mark.parametrize("hidden", [[], [8], [8, 8, 8, 8]], ids=str)
def test_there_is_a_rate_for_every_depth(hidden):
    changes = {"env.id": "CartPole-v1", "network.hidden": hidden, "critic.hidden": hidden}
    settings = Simulation({}, changes).settings
    assert len(settings.learning.rate) == len(settings.critic.rate) == len(hidden) + 1


@pytest.mark.parametrize("task", ["multiplexer", "cartpole", "acrobot-traces", "lunarlander"])
def test_the_published_settings_scale_neither_observations_nor_rewards(task):
    if task == "lunarlander":
        pytest.importorskip("Box2D")
    learning = Simulation(f"paper-{task}").settings.learning
    assert (learning.normalize, learning.return_size) == (False, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "steps", "least"),
    [("Acrobot-v1", 30_000, -200), ("Pendulum-v1", 100_000, -700), ("Blackjack-v1", 60_000, -0.15)],
)
def test_the_defaults_learn(name, steps, least):
    """Acting at random earns about -500, -1200 and -0.4."""
    assert weightmax.run({"env": {"id": name}, "steps": steps}).final_return > least


def test_a_large_offset_costs_a_column_none_of_its_detail():
    seconds = np.arange(61.0)[:, None]

    def error(offset):
        env = weightmax.Supervised(offset + seconds, seconds.ravel() > 30)
        result = weightmax.run({"episodes": 3000, "network.hidden": [8]}, env=env)
        return -weightmax.evaluate(result, env=env).mean_return

    assert error(1.7e9) == error(0) < 0.15
