import errno
import json
import os
import shutil
from pathlib import Path

import gymnasium
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cli
from test_checkpoints import ROUGH, same, stop_at

import weightmax
from weightmax.runtime.formats import archive
from weightmax.storage import checkpoints, run_folder

SAMPLES = Path(__file__).parents[2] / "samples"


class Given(gymnasium.Env):
    """Pays according to its options, so that a result shows whether they came back."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, map=None, data=(1,), limit=9, rule=abs):
        self.pay = rule(min(float(Path(map).read_text()) if map else sum(data), limit))

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), self.pay * action, True, False, {}


@pytest.fixture
def given_env(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Given-v0", Given)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    return lambda **options: {"episodes": 30, "env": {"id": spec.id, "options": options}}


def test_a_folder_gives_back_its_result():
    result = weightmax.run("mux6", ROUGH, out="run")
    loaded = weightmax.load_run("run")
    same(loaded, result)
    assert loaded.settings == result.settings


def test_returns_are_stored_exactly_even_if_there_are_none():
    for steps, episodes in [(5, 0), (450, 2)]:
        result = weightmax.run({"steps": steps, "env": {"id": "Pendulum-v1"}}, out=str(steps))
        assert weightmax.load_run(str(steps)).returns.tolist() == result.returns.tolist()
        assert result.episodes == episodes


def test_a_moved_folder_needs_none_of_its_inputs(given_env):
    inputs = Path("inputs")
    inputs.mkdir()
    (inputs / "pay.txt").write_text("3")
    graph = nx.DiGraph([("s", "a"), ("s", "b"), ("a", "out"), ("b", "out")])
    graph.edges["s", "a"]["delay"] = 5
    nx.write_graphml(graph, inputs / "net.graphml")
    (inputs / "it.toml").write_text(
        'episodes = 30\nenv = {id = "Given-v0", options = {map = "pay.txt"}}\n'
        'network.graph = "net.graphml"\n'
    )
    first = weightmax.run(inputs / "it.toml")
    whole = weightmax.run(inputs / "it.toml", start_from=first)
    stop_at(70, inputs / "it.toml", start_from=first)
    shutil.rmtree(inputs)
    Path("run").rename("moved")

    same(weightmax.resume("moved"), whole)
    same(run_folder.rebuild("moved").run(), whole)
    assert weightmax.evaluate("moved").returns.max() == 3
    assert cli("trace", "stats", "moved").status == 0
    Path("moved/inputs/map/pay.txt").write_text("4")
    assert "pay.txt is damaged" in cli("evaluate", "moved").err


def test_arrays_tuples_and_infinity_come_back_as_they_were(given_env):
    for folder, data in [("array", np.float32([0.1, 2])), ("tuple", (1, 2))]:
        experiment = given_env(data=data, limit=float("inf"))
        stop_at(20, experiment, folder=folder)
        same(weightmax.resume(folder), weightmax.run(experiment))
        options = weightmax.load_run(folder).settings.env.options
        assert repr(options) == repr(experiment["env"]["options"])


def test_an_object_among_the_options_is_asked_for_again(given_env):
    experiment = given_env(rule=lambda pay: -pay)
    stop_at(20, experiment)
    assert "changes={'env.options.rule': ...}" in cli("resume", "run").err
    again = {"env.options.rule": lambda pay: -pay}
    same(weightmax.resume("run", again), weightmax.run(experiment))
    assert weightmax.evaluate("run", again).returns.min() == -1


def test_an_environment_object_is_asked_for_again():
    experiment = {"episodes": 30}
    stop_at(20, experiment, env=Given())
    assert "on Given (sensors: 1, outputs: 1)" in (error := cli("resume", "run").err)
    assert "env=..." in error
    with pytest.raises(weightmax.InputError, match="not on CartPoleEnv"):
        weightmax.resume("run", env=gymnasium.make("CartPole-v1"))
    same(weightmax.resume("run", env=Given()), weightmax.run(experiment, env=Given()))
    assert "env=..." in cli("evaluate", "run").err


def test_a_run_that_is_still_going_on_cannot_be_resumed(monkeypatch):
    outcomes = []
    monkeypatch.setattr(
        checkpoints.Checkpointer, "look", lambda *_: outcomes.append(cli("resume", "run"))
    )
    weightmax.run("mux6", {"episodes": 1}, out="run")
    assert {outcome.err for outcome in outcomes} == {"error: the run in run is still going on\n"}


def test_a_folder_is_never_overwritten():
    stop_at(20, "mux6", ROUGH)
    outcome = cli("run", "mux6", "--out", "run")
    assert outcome.status == 2 and "`weightmax resume run" in outcome.err


@pytest.mark.parametrize("name", ["run.json", "result.json", "returns.csv", "weights.msgpack.zst"])
@pytest.mark.parametrize("keep", [None, 0, 0.5, 0.97])
def test_a_file_that_is_cut_or_missing_is_refused_by_name(name, keep):
    shutil.copytree(SAMPLES / "finished-run-v1", "run")
    path = Path("run", name)
    data = path.read_bytes()
    path.unlink() if keep is None else path.write_bytes(data[: int(keep * len(data))])
    expected = "has not finished" if (name, keep) == ("result.json", None) else name
    with pytest.raises(weightmax.InputError, match=expected):
        weightmax.load_run("run")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "run.json has format version 2"),
        ({"version": "one"}, "run.json is damaged"),
        ({"settings": 5}, "run.json is damaged"),
        ({"settings": {"timing": {"warp": 1}}}, "run.json is damaged, or too new"),
        ({"format": "other"}, "run.json is not a weightmax run file"),
    ],
)
def test_a_newer_or_foreign_record_is_refused_by_name(change, message):
    path = Path(shutil.copytree(SAMPLES / "stopped-run-v1", "run"), "run.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    outcome = cli("resume", "run")
    assert outcome.status == 2 and message in outcome.err


def test_a_stored_finished_run_opens():
    result = weightmax.load_run(SAMPLES / "finished-run-v1")
    assert (result.episodes, result.settings.timing.reward.jitter) == (300, 8)
    assert set(weightmax.load_policy(result).graph()) == {"0", "1", "2", "a", "b", "c", "out"}


def test_a_stored_checkpoint_is_resumed_by_replay():
    shutil.copytree(SAMPLES / "stopped-run-v1", "run")
    outcome = cli("resume", "run", "--json")
    assert "replaying the run up to step 100" in outcome.err
    assert outcome.json["fingerprint"] == run_folder.rebuild("run").run().fingerprint


def test_a_full_disk_at_any_write_says_how_to_go_on(monkeypatch):
    whole, fsync, writes = weightmax.run("mux6", {"episodes": 3}), os.fsync, []

    def filling(descriptor):
        writes.append(descriptor)
        if len(writes) > room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    for room in range(99):
        writes.clear()
        folder = Path(f"run{room}")
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", filling)
            outcome = cli(*f"run mux6 --set episodes=3 --checkpoint-every 0 --out {folder}".split())
        if outcome.status == 0:
            break
        assert "No space left" in outcome.err and not list(folder.glob(".*"))
        if room == 0:
            assert f"delete {folder} and start again" in outcome.err
        else:
            assert f"`weightmax resume {folder}" in outcome.err
            same(weightmax.resume(folder), whole)
    assert 4 < room < 98


def test_a_run_that_diverges_says_so_in_its_folder():
    settings = ["--set", "learning.rate=1e30", "--set", "learning.optimizer=sgd"]
    outcome = cli("run", "mux6", *settings, "--out", "run", "--json")
    assert (outcome.status, outcome.out) == (2, "") and "failure.json" in outcome.err
    assert "diverged" in json.loads(Path("run/failure.json").read_text())["error"]
    assert not Path("run/result.json").exists() and not Path("run", checkpoints.FILE).exists()
    with pytest.raises(weightmax.InputError, match=r"failed, and has no result: at step .* agent"):
        weightmax.load_run("run")
    assert "diverged" in cli("resume", "run").err


keys = st.integers() | st.text() | st.tuples(st.integers(), st.text())
values = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False) | st.binary() | keys,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(keys, inner),
    max_leaves=8,
)


@given(values)
def test_plain_values_round_trip(value):
    assert repr(archive.unpack(archive.pack(value))) == repr(value)


def test_numpy_values_round_trip():
    generator = np.random.default_rng(1)
    content = {
        3: np.float32(0.1),
        ("a", 1): generator.bit_generator.state,
        "turned": np.arange(6, dtype=">i2").reshape(2, 3).T,
        "large": np.zeros(101 * 2**20, np.uint8),
    }
    archive.save(Path("file"), "test", 1, content)
    back = archive.load(Path("file"), "test", 1)
    assert (back[3], back["a", 1]) == (np.float32(0.1), generator.bit_generator.state)
    for name in ("turned", "large"):
        assert np.array_equal(back[name], content[name]) and back[name].dtype == content[name].dtype


def test_any_flipped_bit_in_an_archive_is_refused_or_harmless():
    content = {"weights": [1.5, 2.5], "name": "neuron"}
    archive.save(path := Path("file"), "test", 1, content)
    data, refused = path.read_bytes(), 0
    for bit in range(8 * len(data)):
        changed = bytearray(data)
        changed[bit // 8] ^= 1 << bit % 8
        path.write_bytes(changed)
        try:
            assert archive.load(path, "test", 1) == content
        except weightmax.InputError as error:
            refused += "file is damaged" in str(error)
    assert refused > 7 * len(data)
