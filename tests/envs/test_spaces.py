"""Every kind of action and observation that a Gymnasium environment can have."""

import itertools
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from probes import Wiretap

import weightmax
from weightmax import InputError, Simulation

SMALL = {
    "network": {"hidden": [12], "unit": "bernoulli"},
    "learning": {"rate": 0.01},
    "critic": {"rate": 0.003},
}
ONE = spaces.Box(-1, 1, (1,))


class Bandit(gymnasium.Env):
    """One-step episodes that show `observations` in turn and pay `pay(observation, action)`."""

    def __init__(self, actions=None, pay=lambda *_: 0, seen=ONE, observations=([1.0],)):
        self.action_space = spaces.Discrete(2) if actions is None else actions
        self.observation_space, self.observations = seen, itertools.cycle(observations)
        self.pay, self.actions = pay, []

    def reset(self, *, seed=None, options=None):
        self.observation = next(self.observations)
        return self.observation, {}

    def step(self, action):
        self.actions.append(action)
        return self.observation, self.pay(self.observation, action), True, False, {}


BEST_ACTIONS = [
    (spaces.Discrete(3, start=-1), -1),
    (spaces.Discrete(5), 4),
    (spaces.Discrete(1), 0),
    (spaces.MultiDiscrete([3, 2, 1], start=[-1, 5, 7]), [1, 5, 7]),
    (spaces.MultiDiscrete([[2, 3], [3, 2]], dtype=np.uint8), [[1, 0], [2, 0]]),
    (spaces.MultiBinary(3), [1, 0, 1]),
    (spaces.MultiBinary([2, 2]), [[0, 1], [1, 0]]),
    (spaces.Box(-2, 2, (2,)), [1, -0.5]),
    (spaces.Box(100, 104, ()), 101),
    (spaces.Box(0.1, 0.7, (2, 1), np.float64), [[0.1], [0.7]]),
    (spaces.Box(np.float32([0, 3]), np.float32([1, 3])), [0.8, 3]),
    (spaces.Box(-np.inf, np.inf, (1,)), [2]),
    (spaces.Box(10, np.inf, (1,)), [12]),
    (spaces.Box(-np.inf, -10, (1,)), [-12]),
    (spaces.Box(-3, 3, (2,), np.int64), [2, -1]),
    (spaces.Box(0, 1, (2,), np.bool_), [True, False]),
]


@pytest.mark.parametrize(("space", "best"), BEST_ACTIONS, ids=[str(s) for s, _ in BEST_ACTIONS])
def test_actions_belong_to_their_space_and_the_best_is_learned(space, best):
    def miss(action):
        return np.abs(np.asarray(action, float) - best)

    env = Bandit(space, lambda _, action: -miss(action).sum())
    weightmax.run(SMALL, {"steps": 3000}, env=env)
    assert all(action in space for action in env.actions[:200] + env.actions[-200:])
    assert miss(np.median(np.array(env.actions[-200:], float), axis=0)).max() < 0.3


@pytest.mark.parametrize(
    ("space", "first"),
    [
        (spaces.Discrete(3, start=-1), -1),
        (spaces.MultiDiscrete([2, 2], start=[4, 5]), [4, 5]),
        (spaces.Box(-1, 3, (1,)), [0]),
        (spaces.Box(2, 3, (1,)), [2]),
    ],
    ids=str,
)
def test_until_an_action_arrives_the_first_of_the_space_is_taken(space, first):
    env = Bandit(space)
    weightmax.run(SMALL, {"steps": 2, "timing.step": 1, "timing.spike.delay": 9}, env=env)
    np.testing.assert_array_equal(env.actions, [first, first])


def readings(space, observations, **changes):
    """What the sensors send, a row for each observation."""
    env = Bandit(seen=space, observations=observations)
    simulation = Simulation(SMALL, {"learning.normalize": False} | changes, env=env)
    tap = Wiretap(simulation)
    simulation.advance(steps=len(observations))
    names = [f"s{i}" for i in range(spaces.flatdim(space))]
    sensors = [tap.rows("spike", sender=name, receiver="h1.0") for name in names]
    return np.array([[row.value for row in rows] for rows in sensors]).T[: len(observations)]


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([2, 3], start=[1, -1]),
        spaces.MultiBinary([2, 2]),
        spaces.Box(-1, 1, ()),
        spaces.Box(0, 255, (2, 3), np.uint8),
        spaces.Text(3),
        spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1, (2,))]),
        spaces.Tuple([spaces.Discrete(2), spaces.Dict(b=ONE, a=spaces.MultiBinary(2))]),
    ],
    ids=lambda space: type(space).__name__,
)
def test_sensors_send_the_flattened_observation(space):
    space.seed(0)
    observations = [space.sample() for _ in range(6)]
    flat = [spaces.flatten(space, observation) for observation in observations]
    np.testing.assert_allclose(readings(space, observations), flat, rtol=1e-6)


def test_each_sensor_keeps_its_key_when_the_order_of_keys_changes():
    space = spaces.Dict(a=ONE, b=ONE)
    found = readings(space, [{"a": [0.5], "b": [-1]}, {"b": [-1], "a": [0.5]}])
    assert found.tolist() == [[0.5, -1], [0.5, -1]]


def test_normalizing_evens_out_scales_and_leaves_one_hot_sensors_alone():
    space = spaces.Tuple([spaces.Box(-np.inf, np.inf, (3,), np.float64), spaces.Discrete(2)])
    draws = np.random.default_rng(0).normal([1e6, 0, 7], [1e3, 1e-6, 0], (400, 3))
    found = readings(space, [(row, 1) for row in draws], **{"learning.normalize": True})[100:]
    np.testing.assert_allclose(found.mean(axis=0), [0, 0, 0, 0, 1], atol=0.15)
    np.testing.assert_allclose(found.std(axis=0), [1, 1, 0, 0, 0], atol=0.15)


@pytest.mark.parametrize(
    "space",
    [spaces.Tuple([ONE]), spaces.Dict(a=ONE), spaces.Text(2), spaces.Sequence(ONE)],
    ids=str,
)
def test_other_action_spaces_are_refused_by_name(space):
    with pytest.raises(InputError, match=f"action space .* is a {type(space).__name__}"):
        Simulation(env=Bandit(space))


@pytest.mark.parametrize(
    "space",
    [
        spaces.Sequence(ONE),
        spaces.Graph(ONE, None),
        spaces.Dict(fine=ONE, log=spaces.Sequence(ONE)),
        spaces.Space(),
    ],
    ids=lambda space: type(space).__name__,
)
def test_observations_that_cannot_be_flattened_are_refused_by_name(space):
    named = f"the observation space is a {type(space).__name__}"
    if isinstance(space, spaces.Dict):
        named = "part 'log' of the observation space is a Sequence"
    with pytest.raises(InputError, match=named):
        Simulation(env=Bandit(seen=space))


NESTED = spaces.Dict(
    at=spaces.Discrete(2, start=1), seen=spaces.Tuple([ONE, spaces.MultiBinary(2)])
)


@pytest.mark.parametrize(
    ("space", "wrong", "subject"),
    [
        (spaces.Box(-9, 9, (4,)), np.array([3.0]), "the observation"),
        (spaces.Box(-9, 9, (2, 3)), np.zeros((3, 2)), "the observation"),
        (spaces.Discrete(3), -1, "the observation"),
        (spaces.Discrete(3), 3, "the observation"),
        (spaces.Discrete(3), 0.5, "the observation"),
        (spaces.MultiDiscrete([3, 3]), np.array([3, 0]), "the observation"),
        (spaces.MultiDiscrete([3, 3]), np.array([1]), "the observation"),
        (spaces.MultiBinary(2), np.array([2, 0]), "the observation"),
        (NESTED, {"at": 1}, "the observation"),
        (NESTED, {"at": 0, "seen": ([0], [0, 1])}, "part 'at' of the observation"),
        (NESTED, {"at": 1, "seen": ([0], [0, 1], 5)}, "part 'seen' of the observation"),
    ],
    ids=str,
)
@pytest.mark.parametrize("method", ["reset", "step"])
def test_an_observation_outside_its_space_stops_the_run(space, wrong, subject, method):
    env = Bandit(seen=space, observations=[wrong if method == "reset" else space.sample()])
    env.step = lambda _: (wrong, 0, False, False, {})
    with pytest.raises(weightmax.SimulationError, match=rf"(?s)\(.{subject}, .* is not in "):
        Simulation(SMALL, env=env).advance(steps=2)


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("reset", np.array([3.0, 4.0]), r"reset must return \(observation, info\)"),
        ("step", ([1.0], 0, False, {}), r"step must return \(observation, reward, terminated"),
        ("step", ([1.0], np.ones(2), False, False, {}), "the reward must be one number"),
        ("step", ([1.0], None, False, False, {}), "the reward must be one number"),
        ("step", ([1.0], 0, np.ones(2, bool), False, {}), "terminated must be one number"),
    ],
)
def test_an_answer_of_the_wrong_form_stops_the_run(method, answer, message):
    env = Bandit()
    setattr(env, method, lambda *_, **__: answer)
    with pytest.raises(weightmax.SimulationError, match=message):
        Simulation(SMALL, env=env).advance(steps=2)


@pytest.mark.parametrize("empty", [{"seen": spaces.Dict()}, {"actions": spaces.Box(0, 1, (0,))}])
def test_empty_spaces_are_refused(empty):
    with pytest.raises(InputError, match=r"space .* is empty"):
        Simulation(env=Bandit(**empty))


def test_a_missing_box2d_gets_the_install_command():
    script = (
        "import sys; sys.modules['Box2D'] = None; "
        "from weightmax.cli import main; main(['run', 'paper-lunarlander'])"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.returncode == 2
    assert "needs Box2D" in ended.stderr
    assert "pip install" in ended.stderr
    assert "Traceback" not in ended.stderr


def test_normalizing_leaves_alone_what_spans_a_unit_range_by_design():
    space = spaces.Box(np.float32([-1, 0, -0.07]), np.float32([1, 1, 0.07]))
    observations = [[1, 0, 0.01], [0.5, 1, 0.03]] * 50
    found = readings(space, observations, **{"learning.normalize": True})
    np.testing.assert_allclose(found[-2:], [[1, 0, -1], [0.5, 1, 1]], atol=0.02)
