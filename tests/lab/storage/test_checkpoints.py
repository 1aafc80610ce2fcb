import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from random_cases import varied_case
from support import cli

import weightmax
from weightmax.agents.neuron import Neuron
from weightmax.runtime.formats import archive
from weightmax.storage import checkpoints, run_folder

SAMPLES = Path(__file__).parents[2] / "samples"
ROUGH = {
    "episodes": 60,
    "network.hidden": [5, 3],
    "timing.step": 16,
    "timing.spike": {"jitter": 2, "loss": 0.1, "burst": 3},
    "timing.reward": {"delay": 9, "jitter": 40, "tail": 0.7, "in_order": True},
}
CLOCKED = {**ROUGH, "timing.mode": "clocked", "timing.clock": "poisson", "timing.stragglers": 0.3}
SCHEDULED = {
    **CLOCKED,
    "interventions": {
        "a": {"action": "silence", "step": 10, "share": 0.5},
        "b": {"action": "add", "step": 15, "source": "s*", "target": "out0"},
        "c": {"action": "retime", "step": 20, "reward": {"delay": 200}},
        "d": {"action": "revive", "step": 40},
        "e": {"action": "cut", "step": 45, "share": 0.3},
    },
}


def stop_at(ticks, experiment, changes=None, folder="run", **options):
    """Leave what a run that is killed just after a checkpoint leaves."""
    simulation = weightmax.Simulation(experiment, changes, **options)
    path = run_folder.claim(folder)
    run_folder.write_start(path, simulation)
    simulation.advance(ticks=ticks)
    assert not simulation.finished
    checkpoints.save(path, simulation)
    return simulation


def same(one, other):
    left, right = one.summary(), other.summary()
    for summary in (left, right):
        del summary["seconds"], summary["engine"]
    assert left == right
    assert one.lengths.tolist() == other.lengths.tolist()


def rewrite_checkpoint(**fields):
    path = Path("run", checkpoints.FILE)
    content = archive.load(path, "weightmax checkpoint", 2) | fields
    archive.save(path, "weightmax checkpoint", 2, content)


@pytest.mark.parametrize("changes", [ROUGH, CLOCKED, SCHEDULED], ids=["rough", "clocked", "acts"])
@pytest.mark.parametrize("engines", [("compiled", "trio"), ("trio", "compiled")])
@pytest.mark.parametrize("ticks", [0, 161, 405, 803])
def test_a_resumed_run_is_the_uninterrupted_one(changes, engines, ticks, caplog):
    stopped = stop_at(ticks, "mux6", changes, engine=engines[0])
    assert stopped.result().messages["in_flight"] > 0 or not ticks
    same(weightmax.resume("run", engine=engines[1]), weightmax.run("mux6", changes))
    assert "replay" not in caplog.text
    assert not Path("run", checkpoints.FILE).exists()


def test_restoring_twice():
    stop_at(200, "mux6", SCHEDULED)
    second = run_folder.rebuild("run")
    checkpoints.restore(second, checkpoints.load(Path("run")))
    second.advance(ticks=333)
    checkpoints.save(Path("run"), second)
    shutil.copytree("run", "copy")
    whole = weightmax.run("mux6", SCHEDULED)
    same(weightmax.resume("run"), whole)
    same(weightmax.resume("copy"), whole)


@pytest.mark.parametrize(
    "env",
    [
        {"id": "CartPole-v1"},
        {"id": "Pendulum-v1"},
        {"id": "FrozenLake-v1"},
        {"id": "LunarLander-v3"},
        {"id": "LunarLander-v3", "options": {"enable_wind": True, "continuous": True}},
    ],
    ids=str,
)
def test_gymnasium_environments_resume_in_the_middle_of_an_episode(env, caplog):
    if "Lunar" in env["id"]:
        pytest.importorskip("Box2D")
    experiment = {"steps": 500, "env": env, "network": {"hidden": [6]}, "timing": {"step": 4}}
    stopped = stop_at(4 * 333 + 2, experiment)
    assert stopped.episodes > 0 and stopped.world.me.episode_length > 0
    same(weightmax.resume("run"), weightmax.run(experiment))
    assert "replay" not in caplog.text


class Curriculum(gymnasium.Env):
    """Its rewards depend on earlier episodes, and its observations do not show that."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    lessons = 0

    def reset(self, *, seed=None, options=None):
        self.lessons, self.age = self.lessons + 1, 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.age += 1
        return np.ones(1, np.float32), action * self.lessons, self.age == 3, False, {}


def test_an_environment_that_remembers_earlier_episodes_is_replayed(monkeypatch, caplog):
    spec = gymnasium.envs.registration.EnvSpec("Curriculum-v0", Curriculum)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    experiment = {"episodes": 20, "env": {"id": spec.id}, "network": {"hidden": [2]}}
    stop_at(50, experiment)
    same(weightmax.resume("run"), weightmax.run(experiment))
    assert "replaying the run" in caplog.text and "parted" not in caplog.text

    stop_at(50, experiment, folder="own", env=Curriculum())
    with pytest.raises(weightmax.InputError, match="newly made `env` and replay=True"):
        weightmax.resume("own", env=Curriculum())
    same(weightmax.resume("own", env=Curriculum(), replay=True), weightmax.run(experiment))


@pytest.mark.parametrize(
    "seed", [*range(20), *(pytest.param(n, marks=pytest.mark.slow) for n in range(20, 200))]
)
def test_any_run_goes_on_from_its_state_at_any_tick(seed):
    case = varied_case(seed)
    whole, first, second = (case.simulation() for _ in range(3))
    result = whole.run()
    first.advance(ticks=int(np.random.default_rng(seed).integers(whole.tick)))
    checkpoints.save(Path(), first)
    checkpoints.restore(second, checkpoints.load(Path()))
    assert second.result().messages == first.result().messages
    assert (second.run().fingerprint, second.result().messages) == (
        result.fingerprint,
        result.messages,
    )


def test_an_array_of_another_shape_never_reaches_a_kernel(caplog):
    stop_at(405, "mux6", SCHEDULED)
    state = checkpoints.load(Path("run")).state
    neuron = archive.unpack(state["7"])
    rewrite_checkpoint(state=state | {"7": archive.pack(neuron | {"mean": np.zeros((1, 99))})})
    same(weightmax.resume("run"), weightmax.run("mux6", SCHEDULED))
    assert "no 'mean' of shape (1, 7)" in caplog.text and "up to step 25" in caplog.text
    assert "parted" not in caplog.text


@pytest.mark.parametrize(
    "changes", [{"rewards.node": 99}, {"rewards.due": 0}, {"spikes.edge": 999}]
)
def test_messages_that_do_not_fit_are_refused(changes):
    stopped = stop_at(402, "mux6", CLOCKED)
    state = stopped.society.state()
    for name, value in changes.items():
        state["post"][name][0] = value
    with pytest.raises(weightmax.InputError, match="stored messages do not fit"):
        run_folder.rebuild("run").society.restore(state)


def test_the_stored_checkpoint_of_format_2_is_loaded_and_not_replayed(caplog):
    shutil.copytree(SAMPLES / "stopped-run-v2", "run")
    assert checkpoints.load(Path("run")).product_code != checkpoints.identity.product_code()
    settings = run_folder.rebuild("run").settings
    same(weightmax.resume("run"), weightmax.run(settings))
    assert "replay" not in caplog.text


def test_after_a_change_to_the_arithmetic_the_state_is_not_loaded(caplog):
    shutil.copytree(SAMPLES / "stopped-run-v2", "run")
    hashes = json.loads(Path("run/hashes.json").read_text())
    hashes["fingerprints"] = dict.fromkeys(hashes["fingerprints"], "0" * 16)
    Path("run/hashes.json").write_text(json.dumps(hashes))
    weightmax.resume("run")
    assert "may compute the run differently; replaying" in caplog.text


def test_a_paced_run_of_the_first_release_goes_on_with_what_it_had_learned():
    shutil.copytree(SAMPLES / "paced-run-v1", "run")
    checkpoint, simulation = checkpoints.load(Path("run")), run_folder.rebuild("run", replay=False)
    checkpoints.restore(simulation, checkpoint)
    assert simulation.result().fingerprint == checkpoint.fingerprint
    for node, agent in simulation.society.agents.items():
        if isinstance(agent, Neuron):
            stored, now = archive.unpack(checkpoint.dump[str(node)]), agent.state()
            assert now["beta2_power"] == stored["beta2_power"] < 1
            assert (now["mean_square"] == stored["mean_square"][:, : agent.place.inputs + 1]).all()
    result = weightmax.resume("run")
    assert result.steps == simulation.settings.steps > checkpoint.steps
    assert result.returns[: simulation.episodes].tolist() == simulation.returns.tolist()
    assert result.fingerprint != checkpoint.fingerprint


def test_so_does_a_paced_run_of_agents_that_are_no_neurons():
    shutil.copytree(SAMPLES / "paced-cnr-run-v1", "run")
    checkpoint, simulation = checkpoints.load(Path("run")), run_folder.rebuild("run", replay=False)
    checkpoints.restore(simulation, checkpoint)
    assert simulation.result().fingerprint == checkpoint.fingerprint
    assert weightmax.resume("run").steps == 100 > checkpoint.steps


def test_a_replay_that_differs_says_so(caplog):
    stop_at(405, "mux6", ROUGH)
    rewrite_checkpoint(state={}, fingerprint="0" * 16)
    weightmax.resume("run")
    assert "parted from the original" in caplog.text


def test_a_state_is_never_loaded_into_another_network(caplog):
    stop_at(405, "mux6", ROUGH)
    record = json.loads(Path("run/run.json").read_text())
    record["settings"]["network"]["hidden"] = [40, 30]
    Path("run/run.json").write_text(json.dumps(record))
    same(weightmax.resume("run"), weightmax.run("mux6", {**ROUGH, "network.hidden": [40, 30]}))
    assert "parted" in caplog.text


def test_without_a_checkpoint_the_run_starts_again_and_a_finished_one_is_left_alone(caplog):
    stop_at(100, "mux6", ROUGH)
    Path("run", checkpoints.FILE).unlink()
    first = cli("resume", "run", "--json").json
    assert first["fingerprint"] == weightmax.run("mux6", ROUGH).fingerprint
    assert cli("resume", "run", "--json").json == first
    assert "starts again" in caplog.text and "finished already" in caplog.text


def test_resuming_changes_nothing():
    stop_at(100, "mux6", ROUGH)
    with pytest.raises(weightmax.InputError, match=r"cannot change learning\.rate"):
        weightmax.resume("run", {"learning.rate": 1})


@pytest.mark.parametrize("damage", [lambda data: data[:-2], lambda data: data[:99] + data[100:]])
def test_a_damaged_checkpoint_is_refused_by_name(damage):
    stop_at(100, "mux6", ROUGH)
    path = Path("run", checkpoints.FILE)
    path.write_bytes(damage(path.read_bytes()))
    outcome = cli("resume", "run")
    assert outcome.status == 2 and f"{path} is damaged" in outcome.err
    assert "Without that file" in outcome.err


def test_a_newer_checkpoint_is_refused_by_name():
    stop_at(100, "mux6", ROUGH)
    archive.save(Path("run", checkpoints.FILE), "weightmax checkpoint", 3, None)
    assert "checkpoint.msgpack.zst has format version 3" in cli("resume", "run").err


@pytest.mark.parametrize("engine", ["compiled", "trio"])
@pytest.mark.parametrize(
    ("number", "raised"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_leaves_a_checkpoint(engine, number, raised, monkeypatch, caplog):
    def look(_, simulation):
        if simulation.steps and not sent:
            sent.append(simulation.tick)
            signal.raise_signal(number)

    sent, before = [], signal.getsignal(number)
    monkeypatch.setattr(checkpoints.Checkpointer, "look", look)
    with pytest.raises(raised):
        weightmax.run("mux6", ROUGH, engine=engine, out="my run")
    assert signal.getsignal(number) == before
    assert "`weightmax resume 'my run'" in caplog.text
    assert checkpoints.load(Path("my run")).tick == sent[0]
    same(weightmax.resume("my run"), weightmax.run("mux6", ROUGH))


def _killed_and_resumed(engine, episodes, kills):
    changes = {**SCHEDULED, "episodes": episodes}
    whole = weightmax.run("mux6", changes)
    stop_at(0, "mux6", changes, engine=engine)
    command = [sys.executable, "-m", "weightmax", "resume", "run", "--checkpoint-every", "0"]
    for kill in range(kills):
        reached = checkpoints.load(Path("run")).steps
        with subprocess.Popen(command) as process:
            while checkpoints.load(Path("run")).steps <= reached and process.poll() is None:
                time.sleep(0.02)
            time.sleep(0.007 * kill)
            process.kill()
        assert process.returncode == -signal.SIGKILL
    same(weightmax.resume("run", engine="compiled"), whole)
    assert not [name for name in os.listdir("run") if "partial" in name]  # noqa: PTH208


def test_a_kill_and_a_new_process(caplog):
    _killed_and_resumed("trio", 4000, kills=1)
    assert "replay" not in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["compiled", "trio"])
def test_kills_at_any_moment(engine):
    _killed_and_resumed(engine, 200_000, kills=5)


def test_a_trace_goes_on_across_a_stop(monkeypatch):
    def look(_, simulation):
        if 0 < simulation.steps < 60 and not sent:
            sent.append(signal.raise_signal(signal.SIGINT))

    sent = []
    monkeypatch.setattr(checkpoints.Checkpointer, "look", look)
    with pytest.raises(KeyboardInterrupt):
        weightmax.run("mux6", SCHEDULED, out="run", trace={"steps": "0:60"})
    assert "recorded steps 0:60" in cli("resume", "run").err
    weightmax.run("mux6", SCHEDULED, out="whole", trace={"steps": "0:60"})
    stats = [cli("trace", "stats", folder, "--json").json for folder in ("run", "whole")]
    assert stats[0] == stats[1]


class Tidy(weightmax.PythonAgent):
    """Sends a running sum, which it keeps in an array."""

    def __init__(self, place):
        super().__init__(place)
        self.total = np.zeros(1)

    def on_mail(self, inbox, outbox):
        if inbox.stirred:
            self.total += float(inbox.values[0])
            outbox.spike(np.sum(self.total))


class Untidy(Tidy):
    def on_mail(self, inbox, outbox):
        super().on_mail(inbox, outbox)
        self.helper = object()


@pytest.mark.parametrize(("kind", "replayed"), [(Tidy, False), (Untidy, True)])
def test_a_python_agent_resumes_whatever_it_keeps(kind, replayed, caplog):
    graph = weightmax.Simulation("mux6", ROUGH).graph()
    graph.nodes["h1.0"]["agent"] = kind
    stop_at(405, "mux6", ROUGH, graph=graph)
    same(weightmax.resume("run"), weightmax.run("mux6", ROUGH, graph=graph))
    assert ("replaying the run" in caplog.text) == replayed and "parted" not in caplog.text


def test_a_market_on_a_grid_resumes_with_its_letters_under_way(caplog):
    changes = {"steps": 300, "timing.reward.jitter": 3}
    stop_at(1001, "cnr-two", changes)
    same(weightmax.resume("run"), weightmax.run("cnr-two", changes))
    assert "replay" not in caplog.text
