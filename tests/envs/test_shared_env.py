"""An environment object that several simulations are given, or that a user has altered."""

import copy

import gymnasium
import pytest
import trio

from weightmax import InputError, Simulation

SMALL = {"network": {"hidden": [3]}, "steps": 30}


@pytest.mark.parametrize("name", ["weightmax/Multiplexer-v0", "CartPole-v1"])
def test_a_simulation_stops_once_another_has_run_in_its_environment(name):
    env = gymnasium.make(name)
    first, second = Simulation(SMALL, env=env), Simulation(SMALL, env=env.unwrapped)
    first.advance(steps=5)
    first.advance(steps=5)
    second.advance(steps=1)
    del second
    with pytest.raises(InputError, match="give each its own environment"):
        first.run()
    assert first.result().steps == 10


@pytest.mark.parametrize("engine", ["compiled", "trio"])
def test_two_cannot_share_one_in_a_nursery(engine):
    env = gymnasium.make("weightmax/Multiplexer-v0")

    async def both():
        async with trio.open_nursery() as nursery:
            for _ in range(2):
                nursery.start_soon(Simulation(SMALL, env=env, engine=engine).run_async)

    with pytest.raises(ExceptionGroup) as caught:
        trio.run(both)
    assert caught.group_contains(InputError, match="give each its own")


def test_runs_that_follow_each_other_in_one_grid_count_only_their_own_moves():
    env = gymnasium.make("weightmax/Grid-v0")
    earlier = Simulation("cnr-open", {"steps": 200}, seed=1, env=env)
    earlier.run()
    later = Simulation("cnr-open", {"steps": 50}, env=env).run()
    alone = Simulation("cnr-open", {"steps": 50}).run()
    assert (later.fingerprint, later.metrics) == (alone.fingerprint, alone.metrics)
    assert env.unwrapped.taken.sum() == 50
    assert "validity" not in earlier.result().metrics


def replacing_step(env):
    step = env.step
    env.step = lambda action: (step(action)[0], 7.0, True, False, {})
    return env


@pytest.mark.parametrize(
    "alter",
    [
        lambda env: gymnasium.wrappers.TransformReward(env, lambda _: 7.0),
        replacing_step,
        lambda env: replacing_step(env.unwrapped),
    ],
)
def test_what_alters_a_built_in_environment_is_not_bypassed(alter):
    env = alter(gymnasium.make("weightmax/Multiplexer-v0"))
    assert set(Simulation(SMALL, env=env).run().returns) == {7.0}


def test_a_time_limit_on_a_built_in_environment_holds():
    changes = {"steps": 60, "env.options": {"map": "maze", "max_episode_steps": 3}}
    assert Simulation("cnr-open", changes).run().lengths.max() == 3


@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy])
def test_a_simulation_refuses_to_be_copied_and_gives_the_way_out(copier):
    with pytest.raises(TypeError, match="start_from"):
        copier(Simulation("mux6"))
