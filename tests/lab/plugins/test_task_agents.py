"""Agents that are written as trio tasks."""

import gc
import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest
import trio
from own_modules import forgetful_imports  # noqa: F401
from probes import both_engines, chain, tapped

import weightmax
from weightmax import InputError, PythonAgent, Simulation, SimulationError, TaskAgent
from weightmax.agents.python import task_agent, task_loop
from weightmax.storage import checkpoints

ROOT = Path(__file__).parents[3]
ROUGH = {"delay": 2, "jitter": 5, "loss": 0.1}


def from_page(page, name):
    """The class as the manual has it."""
    text = re.search(rf"^class {name}\(.*?\n(?=\n\n|```)", (ROOT / page).read_text(), re.M | re.S)
    names = {"np": np, "trio": trio, "weightmax": weightmax, "__name__": __name__}
    exec(text[0], names)
    return names[name]


Neuron = from_page("README.md", "Neuron")


def living(live):
    return type("Living", (TaskAgent,), {"live": live})


def alone(live, changes=None, **options):
    """The agent `h` is sent a spike at ticks 1, 11, 21 and so on."""
    agent = live if isinstance(live, type) else living(live)
    changes = {"network.groups.g.agent": agent, "timing.step": 10} | (changes or {})
    return tapped(chain("s", "h", "out"), changes, **options)


def spikes(tap):
    return [(row.tick, row.value) for row in tap.rows("spike", sender="h")]


def mixed(agent, **more):
    group = {"nodes": "h2.[01]", "agent": agent}
    return {"episodes": 40, "network.hidden": [4, 3], "network.groups.g": group} | more


@pytest.mark.parametrize("engine", both_engines)
def test_sleeps_count_ticks_and_outlast_each_advance(engine):
    async def live(self):
        for wait in (0, 3, 0.5, 1, 90_000):
            await trio.sleep(wait)
            self.outbox.spike(trio.current_time())
        await trio.sleep_forever()

    simulation, tap = alone(live, {"timing.step": 50_000}, engine=engine)
    for ticks in (2, 1, 2, 100_000):
        simulation.advance(ticks=ticks)
    assert spikes(tap) == [(tick, tick) for tick in (0, 3, 4, 5, 90_005)]


def test_mail_wins_a_tie_with_a_deadline_and_none_is_lost():
    seen = []

    async def live(self):
        while True:
            with trio.move_on_after(5) as scope:
                mail = await self.inbox.receive()
            seen.append((trio.current_time(), None if scope.cancelled_caught else mail.now))

    alone(live)[0].advance(ticks=22)
    assert seen == [(1, 1), (6, None), (11, 11), (16, None), (21, 21)]


def test_mail_waits_for_a_sleeper_and_its_alarm_is_its_own():
    seen = []

    async def live(self):
        self.outbox.wake_in(14)
        await trio.sleep(12)
        async for mail in self.inbox:
            seen.append((trio.current_time(), mail.now, mail.alarm))

    alone(live)[0].advance(ticks=20)
    assert seen == [(12, 1, False), (12, 11, False), (14, 14, True)]


def test_the_manuals_relay_pings_when_it_hears_nothing():
    simulation, tap = alone(from_page("docs/extending.md", "Relay"), {"timing.step": 60})
    simulation.advance(ticks=90)
    assert [tick for tick, _ in spikes(tap)] == [1, 21, 41, 61, 81]


class Handler(PythonAgent):
    """The README's neuron, turned inside out."""

    def __init__(self, place):
        super().__init__(place)
        self.weights, self.ledger = place.weights.copy(), {}

    def on_mail(self, inbox, outbox):
        w = self.weights[0]
        for spike, reward in inbox.rewards:
            z, receipts = self.ledger[spike]
            outbox.pay((2 * w * reward * z)[:-1], receipts)
            w += 0.3 * reward * z
        if inbox.time_to_fire:
            x = np.append(inbox.values, 1)
            p = 0.5 + 0.5 * np.tanh(w @ x / 2)
            fired = self.rng.random() < p
            self.ledger[outbox.spike(1 if fired else -1)] = (fired - p) * x, inbox.receipts


@pytest.mark.parametrize("mode", ["reactive", "clocked"])
def test_a_task_gives_the_bits_of_the_same_agent_with_on_mail(mode):
    timing = {"timing": {"mode": mode, "spike": ROUGH, "reward": ROUGH}}
    task, handler = (weightmax.run("mux6", mixed(one, **timing)) for one in (Neuron, Handler))
    assert task.fingerprint == handler.fingerprint


class Crowd(TaskAgent):
    """What it sends depends on the order of tasks that are ready together."""

    async def live(self):
        self.drawn, self.go = [], trio.Event()
        async with trio.open_nursery() as nursery:
            for number in range(4):
                nursery.start_soon(self.draw, number)
            async for mail in self.inbox:
                if mail.time_to_fire:
                    self.outbox.spike(sum(self.drawn[-8:]))
                    self.go.set()
                    self.go = trio.Event()

    async def draw(self, number):
        while True:
            with trio.move_on_after(2):
                await self.go.wait()
            self.drawn.append(number * self.rng.random())


def test_the_order_that_trio_picks_changes_nothing():
    async def in_two_parts(engine):
        simulation = Simulation("mux6", mixed(Crowd), engine=engine)
        await simulation.advance_async(steps=7)
        return await simulation.run_async()

    results = [weightmax.run("mux6", mixed(Crowd), engine=one) for one in 2 * both_engines]
    results += [trio.run(in_two_parts, engine) for engine in both_engines]
    assert len({result.fingerprint for result in results}) == 1


def test_an_async_generator_outlasts_the_engines_trio_run():
    async def every(ticks):
        while True:
            await trio.sleep(ticks)
            yield

    async def live(self):
        async for _ in every(4):
            self.outbox.spike(1)

    simulation, tap = alone(live, engine="trio")
    simulation.advance(ticks=6)
    simulation.advance(ticks=7)
    assert [tick for tick, _ in spikes(tap)] == [4, 8, 12]


async def ends(self):
    await self.inbox.receive()


async def child_raises(self):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(trio.sleep, -1)


async def polls(self):
    while True:
        await trio.sleep(0)


async def never_reads(self):
    await trio.sleep_forever()


async def uses_a_thread(self):
    await trio.to_thread.run_sync(print)


async def waits_for_io(self):
    await trio.lowlevel.wait_readable(0)


@pytest.mark.parametrize("engine", both_engines)
@pytest.mark.parametrize(
    ("live", "message"),
    [
        (ends, r"\(tick 1\), agent 'h' .*live\(\) returned"),
        (child_raises, r"\(tick 0\), agent 'h' raised ValueError"),
        (polls, "'h' .*500 turns in one tick"),
        (never_reads, r"\(tick 31\), agent 'h' .*3 items wait"),
        (uses_a_thread, "'h' .*cannot wait for threads"),
        (waits_for_io, "'h' .*or for I/O"),
    ],
)
def test_a_task_that_goes_wrong_is_named(live, message, engine, monkeypatch):
    monkeypatch.setattr(task_loop, "MOST_TURNS", 500)
    monkeypatch.setattr(task_agent, "MOST_UNREAD", 3)
    with pytest.raises(SimulationError, match=message):
        alone(live, engine=engine)[0].advance(steps=10)


def test_a_closed_inbox_takes_no_more_mail(monkeypatch):
    async def live(self):
        self.inbox.close()
        await trio.sleep(95)
        self.outbox.spike(1)
        await trio.sleep_forever()

    monkeypatch.setattr(task_agent, "MOST_UNREAD", 3)
    simulation, tap = alone(live)
    simulation.advance(steps=10)
    assert spikes(tap) == [(95, 1)]


@pytest.mark.parametrize("engine", both_engines)
def test_one_ctrl_c_names_a_task_that_never_awaits(engine, monkeypatch):
    started = []

    async def live(self):
        started.append(self.place.name)
        signal.raise_signal(signal.SIGINT)
        for _ in range(10**7):
            pass

    monkeypatch.setattr(task_loop, "_STUCK_SECONDS", -1)
    with pytest.raises(SimulationError, match="not awaiting") as caught:
        weightmax.run("mux6", mixed(living(live)), engine=engine)
    assert len(started) == 1 and repr(started[0]) in str(caught.value)


def test_ctrl_c_leaves_a_task_that_does_await_whole():
    async def live(self):
        signal.raise_signal(signal.SIGINT)
        async for mail in self.inbox:
            if mail.time_to_fire:
                self.outbox.spike(1)

    simulation, tap = alone(live)
    with pytest.raises(KeyboardInterrupt):
        simulation.advance(steps=100)
    simulation.advance(steps=3 - simulation.steps)
    assert [tick for tick, _ in spikes(tap)] == [1, 11, 21]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"live": lambda self: None}, "async def"),
        ({"live": ends, "on_mail": print}, "cannot have an on_mail"),
        ({}, "abstract method 'live'"),
    ],
)
def test_a_class_whose_task_would_never_run_is_refused(body, message):
    with pytest.raises(InputError, match=message):
        alone(type("Wrong", (TaskAgent,), body))


@pytest.mark.filterwarnings("error")
def test_tasks_end_when_the_simulation_is_closed_or_freed():
    ended = []

    async def live(self):
        try:
            await trio.sleep_forever()
        finally:
            with trio.CancelScope(shield=True):
                await trio.sleep(5)
            ended.append(self.place.name)

    with alone(live)[0] as simulation:
        simulation.advance(steps=1)
    assert ended == ["h"]
    with pytest.raises(SimulationError, match="was closed"):
        simulation.advance(steps=1)

    async def free_one():
        await alone(live)[0].advance_async(steps=1)
        gc.collect()
        await trio.sleep(0)  # this run is still the thread's own

    trio.run(free_one)
    assert ended == ["h", "h"]


def test_tasks_take_no_file_descriptors():
    simulation = Simulation("mux6", mixed(Neuron))
    before = os.dup(0)
    os.close(before)
    simulation.advance(steps=2)
    os.close(after := os.dup(0))
    assert after <= before


def test_resuming_replays_the_task(tmp_path, monkeypatch, caplog):
    class Stopper(weightmax.Watcher):
        def next_stop(self, simulation):
            return 50 if simulation.tick < 50 else 2**40

        def look(self, simulation):
            if simulation.tick == 50:
                signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "Checkpointer", lambda *_: Stopper())
        weightmax.run("mux6", mixed(Crowd), out=tmp_path / "run")
    weightmax.allow_import(__name__)
    resumed = weightmax.resume(tmp_path / "run")
    assert "replaying the run" in caplog.text and "parted" not in caplog.text
    assert resumed.fingerprint == weightmax.run("mux6", mixed(Crowd)).fingerprint


@pytest.mark.slow
def test_the_checker_passes_the_readmes_neuron_and_evaluation_keeps_its_weights():
    assert "resumes by replay" in weightmax.check_agent(Neuron, steps=10)
    result = weightmax.run("mux6", mixed(Neuron))
    tried = weightmax.evaluate(result, {"episodes": 5})
    assert np.array_equal(tried.weights["h2.0"]["weights"], result.weights["h2.0"]["weights"])


def test_weights_in_a_local_variable_are_refused():
    async def live(self):
        w = self.place.weights[0, :-1].astype(float)
        async for mail in self.inbox:
            w += sum(reward for _, reward in mail.rewards)
            if mail.time_to_fire:
                self.outbox.spike(1 if self.rng.logistic() < w.sum() else -1)

    with pytest.raises(InputError, match=r"learns in live\(\)'s variable w,"):
        weightmax.evaluate(weightmax.run("mux6", mixed(living(live))))
