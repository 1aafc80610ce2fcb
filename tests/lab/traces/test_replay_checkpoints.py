"""Replays and comparisons that start from the checkpoints which a long run keeps."""

import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from polars.testing import assert_frame_equal
from trace_support import ROUGH, SMALL

import weightmax
from weightmax.simulation import Simulation
from weightmax.storage import checkpoints
from weightmax.traces import diff, diff_runs, replay_checkpoints
from weightmax.traces.replay_checkpoints import ReplayCheckpoints, stored_hashes

LONG = SMALL | ROUGH | {"episodes": 3000}
LESION = {"interventions.hush": {"action": "silence", "step": 700, "neurons": "h2.1"}}
CUT_AND_MENDED = {
    "interventions.off": {"action": "silence", "episode": 300, "neurons": "h1.*"},
    "interventions.on": {"action": "revive", "episode": 400, "neurons": "h1.*"},
}


@pytest.fixture(autouse=True)
def every_run_is_long(monkeypatch):
    monkeypatch.setattr(replay_checkpoints, "_LEAST_SECONDS_APART", 0)
    monkeypatch.setattr(replay_checkpoints, "_GREATEST_SHARE", np.inf)
    monkeypatch.setattr(diff, "_MESSAGES_IN_A_STRETCH", 4000)


@pytest.fixture
def simulated(monkeypatch):
    """The steps of each call of `advance`."""
    counts, advance = [], Simulation.advance

    def counting(simulation, **amounts):
        before = simulation.steps
        advance(simulation, **amounts)
        counts.append(simulation.steps - before)

    monkeypatch.setattr(Simulation, "advance", counting)
    return counts


def kept_steps(folder):
    return list(ReplayCheckpoints(Path(folder)).folders())


def without_checkpoints(folder):
    return shutil.copytree(folder, f"{folder}-bare", ignore=shutil.ignore_patterns("replay"))


@pytest.mark.parametrize(
    ("experiment", "changes"),
    [
        ("mux6", LONG | LESION),
        ("mux6", LONG | CUT_AND_MENDED),
        ("mux6", LONG | {"timing.mode": "clocked", "learning.credit": "trace"}),
        ("paper-cartpole", SMALL | {"episodes": 1000, "steps": 3000}),
    ],
)
def test_late_windows_have_the_rows_of_a_replay_from_step_0(experiment, changes, simulated):
    weightmax.run(experiment, changes, out="a")
    steps = "1025:1040,2600:2620"
    trace = weightmax.record_trace("a", steps, out="near.msgpack")
    assert sum(simulated) == 2 * 256
    from_0 = weightmax.record_trace(without_checkpoints("a"), steps)
    assert sum(simulated) == 2 * 256 + 2816
    assert_frame_equal(trace.events(), from_0.events(), check_exact=True)
    assert_frame_equal(*(each.weights().filter(step=2610) for each in (trace, from_0)))
    assert {257, 513, 1537, 2610} < set(trace.norms()["step"])


def test_a_question_starts_from_the_nearest_checkpoint(simulated):
    weightmax.run("mux6", LONG | LESION | {"network.unit": "signed"}, out="a")
    chain = weightmax.load_trace("a", 2900, whole=True).why("out0", 2900)
    assert sum(simulated) == 3000 - 2816
    from_0 = weightmax.load_trace(without_checkpoints("a"), 2900, whole=True)
    assert len(chain) > 3
    assert_frame_equal(chain, from_0.why("out0", 2900))


def test_snapshots_that_are_asked_for_are_all_taken():
    weightmax.run("mux6", LONG, out="a")
    steps = weightmax.record_trace("a", "-5:", every=100).norms()["step"]
    assert set(range(0, 3000, 100)) < set(steps)


def test_checkpoints_are_bounded_in_number_and_in_size(monkeypatch):
    monkeypatch.setattr(replay_checkpoints, "_MOST_CHECKPOINTS", 4)
    weightmax.run("mux6", LONG, out="few")
    assert kept_steps("few") == [1024, 2048]
    assert {256, 512, 768, 1024, 2048, 3000} < set(stored_hashes(Path("few")))
    monkeypatch.setattr(replay_checkpoints, "_MOST_BYTES", 100)
    weightmax.run("mux6", LONG, out="none")
    assert not kept_steps("none")


def test_a_resumed_run_goes_on_keeping_checkpoints(monkeypatch, simulated):
    def killed(watcher, simulation):
        look(watcher, simulation)
        if simulation.steps == 1536:
            shutil.copytree("a", "b", dirs_exist_ok=True)
        if simulation.steps == 768:
            checkpoints.save(Path("a"), simulation)

    look = replay_checkpoints.ReplayCheckpointer.look
    with monkeypatch.context() as patch:
        patch.setattr(replay_checkpoints.ReplayCheckpointer, "look", killed)
        weightmax.run("mux6", LONG, out="a")
    weightmax.resume("b")
    assert kept_steps("b")[-1] == 2816
    events = weightmax.load_trace("b", "2900:").events()
    assert sum(simulated) == 3000 - 2816
    assert_frame_equal(events, weightmax.load_trace("a", "2900:").events())


def test_a_short_run_keeps_none(monkeypatch):
    monkeypatch.setattr(replay_checkpoints, "_LEAST_SECONDS_APART", 60)
    weightmax.run("mux6", LONG, out="a")
    assert not Path("a/replay").exists()
    assert list(stored_hashes(Path("a"))) == [256, 512, 1024, 2048, 3000]


def test_checkpoints_that_are_damaged_missing_or_of_another_run_are_passed_over(simulated):
    original = weightmax.load_trace(weightmax.run("mux6", LONG, out="a", trace={"steps": "2900:"}))
    weightmax.run("mux6", LONG, out="b", seed=1)
    next(Path("a/replay/2816").iterdir()).write_bytes(b"cut")
    next(Path("a/replay/2560").iterdir()).unlink()
    shutil.copytree("b/replay/2304", "a/replay/2304", dirs_exist_ok=True)
    assert_frame_equal(weightmax.record_trace("a", "2900:").events(), original.events())
    assert sum(simulated) == 3000 - 2048


def test_a_dataset_that_is_passed_again_is_skipped_through_too(simulated):
    def data():
        inputs = np.random.default_rng(0).normal(size=(50, 3))
        return weightmax.Supervised(inputs, inputs[:, 0] > 0)

    changes, steps = {"episodes": 1500, "network.hidden": [3]}, ":5,1400:"
    result = weightmax.run({}, changes, env=data(), out="a", trace={"steps": steps})
    original = weightmax.load_trace(result).events()
    next(Path("a/replay/768").iterdir()).write_bytes(b"cut")
    shutil.copytree("a/replay/512", "a/replay/1280", dirs_exist_ok=True)
    assert_frame_equal(weightmax.record_trace("a", steps, env=data()).events(), original)
    assert sum(simulated) == 256 + 1500 - 1024


class Secretive(gymnasium.Env):
    """Counts its steps where no checkpoint looks."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    open_ones = 0

    def __init__(self):
        self.count = iter(range(10**6))
        Secretive.open_ones += 1

    def close(self):
        Secretive.open_ones -= 1

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), float(next(self.count) > 600), True, False, {}


def test_a_replay_that_a_checkpoint_misleads_is_done_again_from_step_0(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Secretive-v0", Secretive)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    changes = {"env.id": spec.id, "episodes": 1000, "network.hidden": [2]}
    original = weightmax.load_trace(weightmax.run({}, changes, out="a", trace={"steps": "900:"}))
    assert 768 in kept_steps("a")
    replayed = weightmax.record_trace("a", "900:")
    assert not replayed.warnings
    assert_frame_equal(replayed.events(), original.events())
    assert Secretive.open_ones == 0


@pytest.mark.parametrize(
    "change",
    [
        {"interventions.late": {"episode": 2700, "action": "silence", "neurons": "h2.1"}},
        {"interventions.late": {"step": 2700, "action": "retime", "spike": {"delay": 2}}},
        {"timing.spike.loss": 0.10001},
    ],
)
def test_diff_skips_to_the_event_that_whole_traces_give(change, simulated):
    one, other = (
        weightmax.run("mux6", changes, out=name, trace={"steps": "all"})
        for name, changes in [("a", LONG), ("b", LONG | change)]
    )
    expected = weightmax.load_trace(one).diff(weightmax.load_trace(other))
    assert expected.tick > 500 * 16
    for run in (one, other):
        (run.folder / "trace.msgpack").unlink()
    comparison = diff_runs(one, other)
    assert_frame_equal(comparison.difference.events, expected.events)
    assert not comparison.warnings
    assert sum(simulated) < one.steps  # two whole replays would be twice that
    bare = diff_runs(without_checkpoints("a"), without_checkpoints("b"))
    assert_frame_equal(bare.difference.events, expected.events)
    assert sum(end - start for start, end in bare.spans) < 200 * 16


@pytest.mark.parametrize("change", [{"episodes": 2900}, {"learning.ledger": 64}])
def test_diff_does_not_go_through_runs_that_never_part(change, simulated):
    weightmax.run("mux6", LONG, out="a")
    weightmax.run("mux6", LONG | change, out="b")
    comparison = diff_runs("a", "b")
    assert comparison.difference is None
    assert comparison.hashes_agree == ("episodes" not in change)
    assert sum(simulated) < 1000
