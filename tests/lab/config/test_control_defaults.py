"""The defaults for an environment that is named by nothing but its id."""

import gymnasium
import networkx as nx
import numpy as np
import pytest
from gymnasium import spaces
from probes import Script, Wiretap

import weightmax
from weightmax import Simulation

pytestmark = pytest.mark.filterwarnings("ignore::weightmax.RunWarning")
CARTPOLE = {"env.id": "CartPole-v1"}
OLD = (0.98, 1.0, 0, 1.0, 0.8)


def main_values(settings):
    learning, critic = settings.learning, settings.critic
    scale = settings.network.weight_scale
    return learning.discount, learning.rate_end, critic.lookahead, scale, critic.td_lambda


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, (0.995, 0.15, 8, (2, 5, 1.6), 0.9)),
        ({"network.hidden": []}, (0.995, 0.15, 8, 1.6, 0.9)),
        ({"learning.credit": "trace"}, (0.995, 0.15, 0, (2, 5, 1.6), 0.9)),
        ({"timing.step": 1}, (0.995, 0.15, 0, (2, 2, 0.5), 0.9)),
        ({"env.id": "Pendulum-v1"}, (0.995, 0.15, 0, (2, 5, 0.2), 0.9)),
        ({"compatibility": "0.1.0"}, OLD),
        ({"learning.normalize": False}, OLD),
        ({"network.spikes": "active", "timing.mode": "clocked"}, OLD),
    ],
    ids=str,
)
def test_they_hold_where_the_manual_says(changes, expected):
    assert main_values(Simulation(CARTPOLE, changes).settings) == expected


def test_rates_that_do_not_fall_have_no_steps():
    settings = Simulation(CARTPOLE, {"learning.rate_end": 1}).settings
    assert (settings.learning.rate_steps, settings.critic.rate_steps) == (None, 500_000)


def test_the_weight_scale_leaves_biases_and_given_weights_alone():
    graph = nx.DiGraph(
        [("s", "a"), ("s", "b", {"initial_weight": 0.5}), ("a", "out"), ("b", "out")]
    )
    plain, scaled = (
        Simulation({"network.weight_scale": scale}, graph=graph, env=Script()).weights()
        for scale in (1, [2, 4])
    )
    for name, factors in {"a": [2, 1], "b": [1, 1], "out": [4, 4, 1]}.items():
        assert np.array_equal(scaled[name]["weights"], plain[name]["weights"] * factors)


def first_readings(space, observation, **changes):
    env = Script()
    env.observation_space, env._observation = space, lambda: observation
    simulation = Simulation({"network.hidden": [1]}, changes, env=env)
    tap = Wiretap(simulation)
    simulation.advance(ticks=1)
    return [row.value for row in tap.rows("spike")]


def test_each_one_hot_has_a_mean_square_of_one():
    parts = spaces.Discrete(4), spaces.MultiDiscrete([1, 9]), spaces.MultiBinary(1)
    space, seen = spaces.Tuple(parts), (1, [0, 8], [1])
    assert first_readings(space, seen) == [0, 2, 0, 0, 1, *[0] * 8, 3, 1]
    assert max(first_readings(space, seen, compatibility="0.1.0")) == 1


def test_beside_amounts_a_one_hot_stays_as_it_is():
    space = spaces.Tuple([spaces.Discrete(4), spaces.Box(0, 1, (1,))])
    assert first_readings(space, (1, [0.5])) == [0, 1, 0, 0, 0.5]


def test_learned_weights_bring_the_scale_of_their_one_hots():
    lake = {"env.id": "FrozenLake-v1", "network.hidden": [3], "steps": 20}
    trained = weightmax.run(lake, {"learning.scale_one_hots": False})
    assert Simulation(lake).settings.learning.scale_one_hots
    assert not Simulation(lake, start_from=trained).settings.learning.scale_one_hots


class Aim(gymnasium.Env):
    """The best action lies well within its bounds."""

    observation_space, action_space = spaces.Box(-3, 3, (2,)), spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.uniform(-1, 1, 2)
        return self.seen, {}

    def step(self, action):
        return self.seen, -np.abs(action - 0.5 * self.seen - 0.2).sum(), True, False, {}


@pytest.mark.slow
def test_an_amount_is_not_held_at_its_bounds():
    trained = weightmax.run({"steps": 30_000}, env=Aim())
    tried = weightmax.evaluate(trained, {"episodes": 300}, env=Aim(), deterministic=True)
    assert tried.mean_return > -0.25


@pytest.mark.slow
def test_the_taxi_delivers():
    assert weightmax.run({"env.id": "Taxi-v4", "steps": 100_000}).final_return > -100


@pytest.mark.slow
def test_a_pole_is_balanced_by_actions_that_are_eight_steps_late():
    late = CARTPOLE | {"timing.step": 4, "timing.spike.delay": 9, "steps": 100_000}
    assert weightmax.run(late).final_return > 200
