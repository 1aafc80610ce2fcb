import asyncio
import signal
import time
from pathlib import Path

import gymnasium
import pytest
import trio
from support import cli

import weightmax
from weightmax.runtime.engines.inbox import OneItemChannel
from weightmax.storage import checkpoints, run_folder

SMALL = {"episodes": 80, "network.hidden": [4, 3], "timing.reward.jitter": 20}
ENGINES = ["compiled", "trio"]


@pytest.fixture(scope="module")
def fingerprint():
    return weightmax.run("mux6", SMALL).fingerprint


def test_simulations_share_a_nursery_and_take_turns(fingerprint):
    simulations = [weightmax.Simulation("mux6", SMALL, engine=engine) for engine in ENGINES]
    seen = set()

    async def main():
        async with trio.open_nursery() as nursery:
            for simulation in simulations:
                nursery.start_soon(simulation.run_async)
            while not all(simulation.finished for simulation in simulations):
                seen.update(enumerate(simulation.steps for simulation in simulations))
                await trio.lowlevel.checkpoint()

    trio.run(main)
    assert {which for which, steps in seen if 0 < steps < 80} == {0, 1}
    assert [simulation.result().fingerprint for simulation in simulations] == [fingerprint] * 2


@pytest.mark.parametrize("engine", ENGINES)
def test_cancelling_leaves_a_simulation_whole(engine, fingerprint):
    simulation = weightmax.Simulation("mux6", SMALL, engine=engine)

    async def main():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(simulation.run_async)
            while simulation.steps < 3:
                await trio.lowlevel.checkpoint()
            with pytest.raises(weightmax.InputError, match="already being advanced"):
                await simulation.advance_async(steps=1)
            nursery.cancel_scope.cancel()
        assert 3 <= len(simulation.returns) == simulation.episodes < 80
        return await simulation.run_async()

    assert trio.run(main).fingerprint == fingerprint


@pytest.mark.parametrize("engine", ENGINES)
def test_the_api_works_under_a_running_asyncio_loop_as_in_a_notebook(engine, fingerprint):
    async def cell():
        result = weightmax.run("mux6", SMALL, engine=engine, out="run", progress=True)
        weightmax.evaluate("run", {"episodes": 5}, engine=engine)
        simulation = weightmax.Simulation("mux6", SMALL, engine=engine)
        with pytest.raises(weightmax.InputError, match=r"asyncio\.to_thread"):
            await simulation.run_async()
        return {result.fingerprint, (await asyncio.to_thread(simulation.run)).fingerprint}

    assert asyncio.run(cell()) == {fingerprint}


def test_blocking_inside_trio_says_what_to_await():
    async def main():
        weightmax.run("mux6", SMALL, engine="trio")

    with pytest.raises(weightmax.InputError, match="run_async"):
        trio.run(main)


@pytest.mark.parametrize("own_nursery", [False, True])
def test_ctrl_c_inside_an_agents_task_ends_between_ticks(own_nursery, monkeypatch, fingerprint):
    simulation, receive = weightmax.Simulation("mux6", SMALL, engine="trio"), OneItemChannel.receive

    async def pressing(slot):
        item = await receive(slot)
        if simulation.steps == 5 and item is not True:
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)
        return item

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(OneItemChannel, "receive", pressing)
        trio.run(simulation.run_async) if own_nursery else simulation.run()
    assert simulation.run().fingerprint == fingerprint


@pytest.mark.parametrize("engine", ENGINES)
def test_a_second_ctrl_c_gets_out_of_an_environment_that_is_stuck(engine):
    class Stuck(gymnasium.Wrapper):
        def step(self, action):
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)
            raise AssertionError("still stuck")

    with pytest.raises(KeyboardInterrupt):
        weightmax.run({}, env=Stuck(gymnasium.make("CartPole-v1")), engine=engine, out="run")
    assert checkpoints.load(Path("run")) is None


def paced(changes, pace=1e-4):
    return weightmax.Simulation("mux6", changes, engine="trio", pace=pace)


@pytest.mark.parametrize(
    "changes", [{}, {"timing.mode": "clocked"}, {"learning.critic": True}], ids=str
)
def test_a_paced_run_never_outruns_the_clock_and_keeps_its_books(changes):
    simulation, began = paced(SMALL | changes), time.perf_counter()
    simulation.advance(steps=30)
    assert simulation.steps == 30
    result = simulation.run()
    assert time.perf_counter() - began >= 80 * 16 * 1e-4
    assert result.steps == result.episodes == 80
    messages = result.messages
    assert messages["sent"] == messages["delivered"] + messages["lost"] + messages["in_flight"]


def test_under_a_pace_time_does_not_wait_for_slow_agents(fingerprint):
    simulation = paced(SMALL, pace=1e-6)
    result = simulation.run()
    assert result.fingerprint != fingerprint and result.messages["expired"] == 0
    assert simulation.tick > 80 * 16


def test_a_paced_run_resumes_but_is_never_replayed():
    simulation, folder = paced(SMALL), run_folder.claim("run")
    run_folder.write_start(folder, simulation)
    simulation.advance(steps=30)
    checkpoints.save(folder, simulation)
    assert "cannot be replayed" in cli("resume", "run", "--replay").err
    result = weightmax.resume("run")
    assert result.episodes == 80 and result.returns[:30].tolist() == simulation.returns.tolist()
    with pytest.raises(weightmax.InputError, match="cannot be replayed"):
        run_folder.rebuild("run")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pace", "0.001"], "choose 'trio'"),
        (["--engine", "trio", "--pace", "0"], "seconds a tick"),
        (["--engine", "trio", "--pace", "nan"], "seconds a tick"),
        (["--engine", "trio", "--pace", "1", "--set", "timing.mode=lockstep"], "no lockstep"),
        (["--checkpoint-every", "-1"], "expected seconds"),
    ],
)
def test_mistakes_leave_no_folder(arguments, message, tmp_path):
    outcome = cli("run", "mux6", *arguments)
    assert outcome.status == 2 and message in outcome.err
    assert not list(tmp_path.iterdir())
