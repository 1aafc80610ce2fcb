"""The world and the critic around environments that are easy to get wrong."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from probes import Script, Wiretap, both_engines, chain, tapped

from weightmax import Simulation, SimulationError


class OneState(Script):
    """Pays 1 a step, and ends every third step with the given flags."""

    def __init__(self, terminated, truncated):
        super().__init__(length=3)
        self.flags = terminated, truncated

    def step(self, action):
        observation, reward, ended, _, info = super().step(action)
        return observation, reward, ended and self.flags[0], ended and self.flags[1], info


@pytest.mark.parametrize(
    ("terminated", "truncated", "value"),
    # With termination, V = 1 + 0.9 · V · 2/3.
    [(False, True, 10), (True, False, 2.5), (True, True, 2.5)],
)
def test_the_critic_bootstraps_on_truncation_alone(terminated, truncated, value):
    changes = {
        "learning": {"critic": True, "discount": 0.9},
        "critic": {
            "hidden": [4],
            "rate": 0.02,
            "rate_end": 0.01,
            "rate_steps": 2500,
            "td_lambda": 0,
        },
    }
    simulation, _ = tapped(chain("s", "out"), changes, OneState(terminated, truncated))
    simulation.advance(steps=3000)
    hidden, top = simulation.weights()["critic"].values()
    learned = np.append(np.logaddexp(0, [1, 1] @ hidden), 1) @ top
    assert learned.item() == pytest.approx(value, rel=0.05)


class Echo(gymnasium.Env):
    """Shows the last action, in a space that does not start at 0."""

    observation_space = action_space = spaces.Discrete(3, start=-1)

    def __init__(self):
        self.actions = []

    def reset(self, *, seed=None, options=None):
        return 1, {}

    def step(self, action):
        self.actions.append(action)
        return action, 0, False, False, {}


def readings(env, steps):
    """What the sensors sent, a row for each observation."""
    simulation = Simulation({"network": {"hidden": [2]}}, {"learning.normalize": False}, env=env)
    tap = Wiretap(simulation)
    simulation.advance(steps=steps)
    sensors = range(spaces.flatdim(env.observation_space))
    return np.array([[row.value for row in tap.rows("firing", sender=f"s{i}")] for i in sensors]).T


def test_a_discrete_space_may_start_below_zero():
    env = Echo()
    seen = readings(env, 60)
    assert set(env.actions) == {-1, 0, 1}
    assert seen.tolist() == np.eye(3)[np.add([1, *env.actions], 1)].tolist()


def test_each_sensor_keeps_its_key_when_a_dict_changes_order():
    class Shuffling(Script):
        def _observation(self):
            parts = [("a", np.float32([0.25])), ("b", np.float32([0.5, 0.75]))]
            return dict(parts[:: (-1) ** len(self.actions)])

    env = Shuffling()
    env.observation_space = spaces.Dict(a=spaces.Box(0, 1, (1,)), b=spaces.Box(0, 1, (2,)))
    assert readings(env, 3).tolist() == [[0.25, 0.5, 0.75]] * 4


@pytest.mark.parametrize("engine", both_engines)
@pytest.mark.parametrize("critic", [False, True])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("where", ["reward", "observation"])
def test_a_number_that_is_not_finite_stops_the_run(engine, critic, bad, where):
    env = Script(rewards=[1, 1, bad]) if where == "reward" else Script([[1], [1], [1], [bad]])
    changes = {"steps": 9, "learning.critic": critic}
    simulation, _ = tapped(chain("s", "out"), changes, env, engine=engine)
    with pytest.raises(SimulationError, match=r"step 3 \(tick 6\).*'world'.*not finite"):
        simulation.run()


@pytest.mark.parametrize("engine", both_engines)
def test_an_environment_that_raises_stops_the_run(engine):
    simulation, _ = tapped(chain("s", "out"), {"steps": 9}, Script(rewards=[]), engine=engine)
    with pytest.raises(SimulationError, match=r"step 1 \(tick 2\).*'world'.*ZeroDivisionError"):
        simulation.run()


@pytest.mark.parametrize("engine", both_engines)
@pytest.mark.parametrize(
    ("experiment", "changes", "culprit"),
    [
        ("mux6", {"learning.rate": 1e30, "learning.optimizer": "sgd"}, r"h\d\.\d+"),
        ("mux6", {"learning.rate": [0, 0, 1e30]}, "out0"),
        ("paper-cartpole", {"critic.rate": 1e30}, "critic"),
    ],
    ids=["sgd", "adam", "critic"],
)
def test_divergence_stops_the_run_and_names_the_agent(engine, experiment, changes, culprit):
    with pytest.raises(SimulationError, match=rf"step \d .*'{culprit}' diverged"):
        Simulation(experiment, {"episodes": 50, **changes}, engine=engine).run()
