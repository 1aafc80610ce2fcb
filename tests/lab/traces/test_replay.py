"""`--trace`, and replaying the steps that it did not record."""

import json
import signal
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from polars.testing import assert_frame_equal
from support import cli
from trace_support import ROUGH, SMALL

import weightmax
from weightmax import InputError
from weightmax.traces import TraceWarning, diff, diff_runs, loading, recorder

LONGER = SMALL | ROUGH | {"episodes": 700}


class Drifting(gymnasium.Env):
    """Pays `late_reward` from step 300 on, so that a replay can be made to part there."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def __init__(self, late_reward):
        self.late_reward, self.steps = late_reward, 0

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.ones(1, np.float32), self.late_reward if self.steps >= 300 else 1, True, False, {}


def test_run_records_and_says_what_it_kept():
    small = ["mux6", "--set", "network.hidden=[3,2]", "--set", "episodes=3000", "--json"]
    traced, plain = cli("run", *small, "--trace", "--out", "a"), cli("run", *small, "--out", "b")
    assert traced.json["fingerprint"] == plain.json["fingerprint"]
    assert "recorded steps 0:500,2500:3001" in traced.err
    assert "weightmax trace record a --steps" in traced.err

    cli("run", *small, "--trace-steps", "-10:", "--trace-kind", "firing", "--out", "c")
    firings = weightmax.load_trace("c").events()
    assert (set(firings["kind"]), firings["step"].min()) == ({"firing"}, 2990)
    assert "holds only kinds firing" in cli("trace", "show", "c").err
    assert cli("trace", "show", "c", "--kind", "reward", "--json").json[0]["kind"] == "reward"


def test_a_replayed_window_holds_the_events_of_the_original():
    original = weightmax.load_trace(weightmax.run("mux6", LONGER, out="a", trace={"steps": "all"}))
    result = weightmax.run("mux6", LONGER, out="b", engine="trio")
    before = sorted(Path("b").iterdir())
    for steps in ["300:320", 0, "-5:"]:
        replayed = weightmax.load_trace(result, steps)
        assert_frame_equal(replayed.events(), original.events(steps))
    for_a_chain = weightmax.load_trace(result, 310, whole=True)
    assert set(for_a_chain.norms()["step"]) == {310}
    assert sorted(Path("b").iterdir()) == before
    path = replayed.path
    del replayed
    assert not path.exists()
    with pytest.raises(InputError, match="no step 701: the run ends at step 700"):
        weightmax.load_trace("b", 701)


def test_record_keeps_each_window_and_queries_find_it():
    weightmax.run("mux6", LONGER, out="a", trace={"steps": ":20"})
    said = cli("trace", "record", "a", "--steps", "400:440")
    assert said.status == 0
    assert "matches the run's stored hashes" in said.out
    assert weightmax.load_trace("a").path.name == "trace-2.msgpack"
    assert weightmax.load_trace("a", 7).path.name == "trace.msgpack"
    assert "trace-2.msgpack" in cli("trace", "why", "a", "--agent", "out0", "--step", 430).err
    # The causes of a window's first step lie before it.
    assert "a replay of a" in cli("trace", "why", "a", "--agent", "out0", "--step", 400).err


def test_a_replay_that_parts_from_the_original_says_so_for_good():
    weightmax.run({}, {"episodes": 1100, "network.hidden": [2]}, env=Drifting(1), out="a")
    assert not weightmax.record_trace("a", "290:310", env=Drifting(1)).warnings
    assert not weightmax.record_trace("a", "10:20", env=Drifting(2)).warnings
    parted = "parted from the original between steps 256 and 512"
    with pytest.warns(TraceWarning, match=parted):
        weightmax.record_trace("a", "290:310", env=Drifting(2))
    assert parted in cli("trace", "stats", "a").err
    with pytest.warns(TraceWarning, match=parted):
        assert parted in weightmax.view("a").read_text("utf-8")


def test_record_fails_if_the_hashes_are_not_met():
    weightmax.run("mux6", LONGER, out="a")
    stored = json.loads(Path("a/hashes.json").read_text())
    stored["fingerprints"]["256"] = "0" * 16
    Path("a/hashes.json").write_text(json.dumps(stored))
    said = cli("trace", "record", "a", "--steps", "5:9")
    assert said.status == 1
    assert "between steps 0 and 256" in said.err
    Path("a/hashes.json").write_text('{"format": "weightmax hashes", "version": 1}')
    assert "hashes.json is damaged" in cli("trace", "record", "a").err


def test_a_run_that_diverged_is_replayed_up_to_its_failure():
    changes = SMALL | {"learning.optimizer": "sgd", "learning.rate": 1e30}
    with pytest.raises(weightmax.SimulationError) as failure:
        weightmax.run("mux6", changes, out="a")
    with pytest.warns(TraceWarning, match="ended early.*diverged"):
        trace = weightmax.load_trace("a")
    assert f"(tick {trace.events()['tick'].max():,})" in str(failure.value)


def test_a_question_does_not_replay_without_bound(monkeypatch):
    monkeypatch.setattr(loading, "_MOST_REPLAYED_UNASKED", 10_000)
    weightmax.run("mux6", LONGER, out="a")
    assert (
        "weightmax trace record a --steps 0:701" in cli("trace", "show", "a", "--steps", "all").err
    )


def test_diff_replays_runs_to_where_they_part(monkeypatch):
    monkeypatch.setattr(diff, "_MESSAGES_IN_A_STRETCH", 4000)
    cut = {"interventions.late": {"step": 600, "action": "silence", "neurons": ["h1.2"]}}
    weightmax.run("mux6", LONGER, out="a")
    weightmax.run("mux6", LONGER | cut, out="b")
    weightmax.run("mux6", LONGER, out="c", engine="trio")
    comparison = diff_runs("a", "b")
    assert comparison.difference.events.select("run", "step").rows() == [(1, 600)]
    assert len(comparison.spans) == 2
    assert not comparison.warnings
    assert "fingerprints stored along both runs are equal" in cli("trace", "diff", "a", "c").out


def test_diff_does_not_take_equal_weights_for_equal_events(monkeypatch):
    monkeypatch.setattr(diff, "_MESSAGES_IN_A_STRETCH", 4000)
    slower = {"interventions.late": {"step": 300, "action": "retime", "spike": {"delay": 2}}}
    changes = SMALL | {"episodes": 600, "timing.step": 32}
    one = weightmax.run("mux6", changes, out="a", trace={"steps": ":20"})
    other = weightmax.run("mux6", changes | slower, out="b", trace={"steps": ":20"})
    assert one.fingerprint == other.fingerprint
    assert diff_runs(one, other).difference.tick // 32 == 300


def test_diff_compares_a_run_that_failed_up_to_its_failure():
    for out in "ab":
        with pytest.raises(weightmax.SimulationError):
            weightmax.run({}, {"network.hidden": [2], "steps": 400}, env=Drifting(np.nan), out=out)
    comparison = diff_runs("a", "b", env=Drifting(np.nan))
    assert comparison.difference is None
    assert len(comparison.spans) == 1


def test_a_run_that_is_interrupted_and_resumed_has_the_trace_of_one_that_was_not(monkeypatch):
    whole = weightmax.run("mux6", LONGER, out="whole", trace={"steps": "280:320"})
    look = recorder.Recorder.look

    def interrupting(self, simulation):
        look(self, simulation)
        if simulation.tick == 300 * 16 - 1:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(recorder.Recorder, "look", interrupting)
        weightmax.run("mux6", LONGER, out="a", trace={"steps": "280:320"})
    assert weightmax.load_trace("a").recorded == [(280, 300)]
    weightmax.resume("a")
    assert_frame_equal(weightmax.load_trace("a").events(), weightmax.load_trace(whole).events())
    assert Path("a/hashes.json").read_text() == Path("whole/hashes.json").read_text()
