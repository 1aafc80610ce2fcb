"""Sweeps within one process: points, seeds, tables and folders."""

import csv
import errno
import json
import os
import shutil
import signal
import sys
import types
from pathlib import Path

import gymnasium
import networkx as nx
import numpy as np
import polars as pl
import pytest
from gymnasium.envs.registration import EnvSpec
from support import cli
from sweep_support import GRAPH, SHORT, fingerprints, quick, write_world

import weightmax
from weightmax import InputError
from weightmax.plugins import imports
from weightmax.runtime.formats import archive
from weightmax.sweeps import FailedRunsWarning, workers

SAMPLE = Path(__file__).parents[2] / "samples" / "sweep-1"
DELAYS = {"timing.reward.delay": [1, 16]}


@pytest.fixture
def performed(monkeypatch):
    """The point and seed of each run that is really done."""
    done, perform = [], workers.perform

    def noting(job, *arguments, **options):
        done.append((job.point, job.seed))
        return perform(job, *arguments, **options)

    monkeypatch.setattr(workers, "perform", noting)
    return done


def sweep_cli(*arguments):
    return cli("sweep", "mux6", "--set", "episodes=300", "--workers", 1, *arguments)


def test_each_row_is_the_run_with_those_settings():
    sweep = quick(vary=DELAYS | {"network.hidden": [[4, 3], np.array([5, 2])]}, seeds=[7, 3])
    assert sweep.table.columns[:3] == ["timing.reward.delay", "network.hidden", "seed"]
    assert sweep.table.select(pl.nth(0, 1, 2)).rows() == [
        (delay, hidden, seed)
        for delay in (1, 16)
        for hidden in ("[4, 3]", "[5, 2]")
        for seed in (7, 3)
    ]
    for run, row in zip(sweep.runs, sweep.table.iter_rows(named=True), strict=True):
        alone = weightmax.run("mux6", SHORT | run.settings, seed=run.seed)
        assert (row["fingerprint"], row["mean_return"]) == (alone.fingerprint, alone.mean_return)
        assert np.array_equal(run.curve.returns, alone.returns)


def test_long_curves_are_means_over_stretches():
    sweep = weightmax.sweep("mux6", {"episodes": 4000}, seeds=1, workers=1)
    returns = weightmax.run("mux6", {"episodes": 4000}).returns
    assert np.array_equal(sweep.runs[0].curve.returns, returns.reshape(1000, 4).mean(axis=1))
    ends, means = sweep.curves(bins=4)
    assert ends.tolist() == [1000, 2000, 3000, 4000]
    assert means[0] == pytest.approx(returns.reshape(4, 1000).mean(axis=1))


def test_differences_pair_seeds():
    sweep = quick(vary=DELAYS, seeds=3)
    fast, slow = sweep.split()
    assert slow.minus(fast) == pytest.approx(slow.values() - fast.values())
    assert sweep.summary()["mean"].to_list() == [fast.values().mean(), slow.values().mean()]
    with pytest.raises(InputError, match="several points"):
        sweep.minus(fast)


def test_a_varied_setting_does_not_hide_the_measure_of_the_same_name():
    table = quick(vary={"steps": [50, 5000]}, seeds=1).table
    assert table["settings.steps"].to_list() == [50, 5000]
    assert table["steps"].to_list() == [50, 300]


@pytest.mark.parametrize(
    ("arguments", "seeds"),
    [
        (["--seeds", 2], [0, 1]),
        (["--seeds", 2, "--seed", 100], [100, 101]),
        (["--seeds", "5,9-10"], [5, 9, 10]),
        (["--seeds", "7,"], [7]),
    ],
)
def test_seeds_on_the_command_line(arguments, seeds):
    assert [row["seed"] for row in sweep_cli(*arguments, "--json").json] == seeds


def test_values_on_the_command_line_may_be_lists_tables_and_words():
    rows = sweep_cli(
        *("--vary", "learning.rate=[0.1, 0.01,0.001], 0.01,auto"),
        *("--vary", "timing.reward={delay=2, jitter=3}"),
        *("--vary", "description=plain,'a,b'"),
        *("--seeds", 1, "--json"),
    ).json
    assert [row["settings"]["learning.rate"] for row in rows[::2]] == [
        [0.1, 0.01, 0.001],
        0.01,
        None,
    ]
    assert [row["settings"]["description"] for row in rows[:2]] == ["plain", "a,b"]
    assert rows[0]["settings"]["timing.reward.jitter"] == 3
    assert len({row["fingerprint"] for row in rows}) == 3


def test_a_file_of_points_links_settings_and_finds_files_beside_it():
    Path("study").mkdir()
    Path("study/net.csv").write_text(GRAPH)
    Path("study/points.toml").write_text(
        "\ufeff[[network]]\r\nlabel = 'own'\nnetwork.graph = 'net.csv'\nlearning.rate = 0.01\n"
        "[[network]]\nlabel = 'preset'\n"
        "[[channel]]\n[channel.timing.reward]\ndelay = 4\njitter = 2\n[[channel]]\n",
        "utf-8",
    )
    sweep = quick(points="study/points.toml", seeds=1)
    slow = "timing.reward.delay = 4, timing.reward.jitter = 2"
    assert sweep.table.select("network", "channel", "timing.reward.delay").rows() == [
        ("own", slow, 4),
        ("own", "unchanged", 1),
        ("preset", slow, 4),
        ("preset", "unchanged", 1),
    ]
    alone = weightmax.run("mux6", SHORT | {"network.graph": "study/net.csv", "learning.rate": 0.01})
    assert fingerprints(sweep)[1] == alone.fingerprint


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vary", "timing.reward.loss=0,1.5"], "timing.reward.loss = 1.5"),
        (["--vary", "timing.rewad.delay=1,2"], "Did you mean"),
        (["--vary", "network.hidden=[4,4],[4]"], "at the point network.hidden = [4]"),
        (["--vary", "network.hidden=[4,4"], "unmatched bracket"),
        (["--vary", "timing.step=16,,20"], "empty value"),
        (["--vary", "timing.step=16,16.0"], "lists 16 2 times"),
        (["--vary", "timing.step=16", "--vary", "timing.step=20"], "varied twice"),
        (["--vary", "timing.step=16", "--tune", "timing.step=20"], "varied twice"),
        (["--vary", "timing.step"], "KEY=V1,V2"),
        (["--vary", "seed=1,2"], "list of seeds"),
        (["--seeds", 0], "from 1 up"),
        (["--seeds", "3,3"], "lists 3 2 times"),
        (["--seeds", "9-3"], "100-109"),
        (["--seeds", 10**12], "the limit is"),
        (["--seeds", "1,2", "--seed", 4], "not with a list"),
        (["--tune", "timing.step=16", "--tune-seeds", "4,5"], "seed 4 would be tuned on"),
        (["--points", "absent.toml"], "no file of points"),
        (["--points", "bare.toml"], "[[point]]"),
        (["--cluster", "tcp://127.0.0.1:1"], "not both"),
        (["--engine", "fast"], "engine = 'fast'"),
    ],
)
def test_mistakes_are_found_before_any_run(arguments, message, performed):
    Path("bare.toml").write_text("timing.step = 16")
    outcome = sweep_cli(*arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert not performed
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    "options",
    [{"vary": ["timing.step"]}, {"vary": {1: [2]}}, {"tune": "rate"}, {"out": 3}, {"points": 3}],
)
def test_arguments_of_the_wrong_type_are_named(options):
    with pytest.raises(InputError, match="expected"):
        quick(**options)


def test_a_measure_that_no_run_has_is_named():
    one, other = quick(vary=DELAYS, seeds=1).split()[:2]
    with pytest.raises(InputError, match="Did you mean 'final_return'"):
        one.minus(other, "final_retrun")
    with pytest.raises(InputError, match="expected the name of a column"):
        one.values(["final_return"])


def test_an_axis_that_is_not_varied_is_named():
    with pytest.raises(InputError, match=r"Did you mean 'timing\.reward\.delay'"):
        quick(vary=DELAYS, seeds=1).levels("timing.reward.dealy")


def test_a_failed_run_is_reported_and_tried_again(performed):
    arguments = ["sweep", "coin.toml", "--import", write_world("failing_coin"), "--workers", 1]
    arguments += ["--vary", "env.options.trouble=raise,none", "--seeds", 1, "--out", "out"]
    outcome = cli(*arguments, "--json")
    assert outcome.status == 1
    assert "failed: env.options.trouble = raise, seed = 0" in outcome.err
    failed, fine = json.loads(outcome.out)
    assert "the coin rolled away" in failed["error"]
    assert fine["episodes"] == 40
    assert weightmax.load_sweep("out").summary()["seeds"].to_list() == [0, 1]
    assert "0 of 1" in cli(*arguments).out
    assert performed == [(0, 0), (1, 0), (0, 0)]
    assert cli("report", "out").status == 0
    assert "the coin rolled away" in Path("out/report/report.html").read_text("utf-8")


def test_divergence_is_a_failure_and_never_a_number():
    points = [{"learning.optimizer": "sgd", "learning.rate": 1e30}, {}]
    with pytest.warns(FailedRunsWarning, match="2 of 4 runs failed"):
        table = quick(points=points).table
    assert table["mean_return"].is_null().to_list() == [True, True, False, False]


def test_a_full_disk_keeps_earlier_runs_and_a_repeat_does_the_rest(performed, monkeypatch):
    def fsync(_):
        if len(performed) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    arguments = ["--vary", "timing.reward.delay=1,16", "--seeds", 2, "--out", "out"]
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fsync)
        outcome = sweep_cli(*arguments)
    assert outcome.status == 2
    assert "2 of 4 runs are kept in out" in outcome.err
    assert weightmax.load_sweep("out").missing == 2
    assert sweep_cli(*arguments).status == 0
    assert performed[3:] == [(1, 0), (1, 1)]
    assert fingerprints(weightmax.load_sweep("out")) == fingerprints(quick(vary=DELAYS))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"seeds": 1}, "also has seed 1"),
        ({"vary": {"timing.reward.delay": [1, 17]}}, "delay is 16 there and 17 here"),
        ({"vary": {"timing.spike.delay": [1, 2]}}, "other points"),
        ({"tune": {"learning.trace_decay": [0]}}, "already exists"),
    ],
)
def test_a_different_sweep_is_refused(other, message):
    quick(vary=DELAYS, out="out")
    before = {path: path.is_file() and path.read_bytes() for path in Path("out").rglob("*")}
    with pytest.raises(InputError, match=message):
        quick(**{"vary": DELAYS, "out": "out", **other})
    assert before == {path: path.is_file() and path.read_bytes() for path in Path("out").rglob("*")}


def test_a_sweep_over_an_edited_graph_file_is_different():
    Path("net.csv").write_text(GRAPH)
    points = [{"network.graph": "net.csv", "learning.rate": 0.01}]
    quick(points=points, out="out")
    Path("net.csv").write_text(GRAPH + "s0,out\n")
    with pytest.raises(InputError, match=r"network\.graph is content with hash"):
        quick(points=points, out="out")


def test_more_seeds_are_added_to_a_sweep(performed):
    quick(out="out")
    grown = quick(out="out", seeds=3)
    assert performed == [(0, 0), (0, 1), (0, 2)]
    assert fingerprints(grown) == fingerprints(weightmax.load_sweep("out"))
    assert fingerprints(grown) == fingerprints(quick(seeds=3))


def test_a_sweep_that_was_killed_as_it_wrote_its_plan_begins_again():
    Path("out").mkdir()
    with archive.replacing(Path("out/sweep.json")) as file:
        left_behind = Path(file.name)
    Path("out/sweep.json").rename(left_behind)
    assert len(quick(out="out").runs) == 2


OWN_CODE = """
import gymnasium, numpy as np, weightmax

PAY = {pay}

class Idler(weightmax.PythonAgent):
    def on_mail(self, inbox, outbox):
        if inbox.time_to_fire:
            outbox.spike(PAY)

class Till(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), dict()

    def step(self, action):
        return np.ones(1, np.float32), PAY, True, False, dict()
"""


@pytest.mark.parametrize("module", ["__main__", "edited_kinds"])
@pytest.mark.parametrize("use", ["setting", "graph", "env", "registered"])
def test_runs_are_kept_until_the_users_code_is_edited(module, use, monkeypatch, performed):
    def sweep_with(pay):
        own = types.ModuleType(module)
        own.__file__ = str(Path("kinds.py").resolve())
        Path(own.__file__).write_text(OWN_CODE.format(pay=pay))
        monkeypatch.setitem(sys.modules, module, own)
        exec(OWN_CODE.format(pay=pay), vars(own))
        monkeypatch.setitem(gymnasium.registry, "Till-v0", EnvSpec("Till-v0", own.Till))
        graph = nx.DiGraph([*((f"s{i}", "h") for i in range(6)), ("h", "out")])
        graph.nodes["h"]["agent"] = own.Idler
        experiment, changes, objects = {
            "setting": ("mux6", {"network.groups.own.agent": own.Idler}, {}),
            "graph": ("mux6", {"learning.rate": 0.01}, {"graph": graph}),
            "env": ({}, {}, {"env": own.Till()}),
            "registered": ({}, {"env.id": "Till-v0"}, {}),
        }[use]
        changes |= {"episodes": 3}
        return weightmax.sweep(experiment, changes, seeds=1, workers=1, out="out", **objects)

    monkeypatch.setattr(imports, "_allowed", {})
    monkeypatch.setattr(imports, "handed_over", {})
    assert fingerprints(sweep_with(1.0)) == fingerprints(sweep_with(1.0))
    assert len(performed) == 1
    with pytest.raises(InputError, match="a different sweep"):
        sweep_with(0.5)


def test_someone_elses_folder_is_left_alone():
    Path("out").mkdir()
    Path("out/results.csv").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        quick(out="out")
    assert Path("out/results.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["CartPole-v1", "weightmax/Multiplexer-v0"])
def test_graphs_and_environments_may_be_objects(name, performed):
    def objects():
        env = gymnasium.make(name)
        edges = [(f"s{i}", "h") for i in range(env.observation_space.shape[0])]
        return {"env": env, "graph": nx.DiGraph([*edges, ("h", "out")])}

    options = {"changes": {"episodes": 5}, "seeds": 2, "workers": 1, "out": "out"}
    sweep = weightmax.sweep(**objects(), **options)
    alone = [weightmax.run({"episodes": 5}, seed=seed, **objects()) for seed in (0, 1)]
    assert fingerprints(sweep) == [result.fingerprint for result in alone]
    other = objects()
    other["graph"].edges["h", "out"]["delay"] = 2
    with pytest.raises(InputError, match="the graph object"):
        weightmax.sweep(**other, **options)


def test_tuning_chooses_for_each_point_on_other_seeds(performed):
    options = {"vary": {"learning.credit": ["receipt", "trace"]}, "out": "out", "workers": 1}
    options |= {"tune": {"learning.trace_decay": [0, 0.8]}, "seeds": 2, "tune_seeds": 2}
    changes = {"episodes": 8000, "timing.reward.delay": 16}
    sweep = weightmax.sweep("mux6", changes, **options)
    assert sweep.table["learning.trace_decay"].to_list() == [0, 0, 0.8, 0.8]
    assert [seed for _, seed in performed] == [100, 101] * 4 + [0, 1] * 2
    assert weightmax.sweep("mux6", changes, **options).table.equals(sweep.table)
    assert len(performed) == 12


def test_the_printed_table_has_the_tasks_own_metrics():
    printed = cli("sweep", "cnr-open", "--set", "steps=100", "--seeds", 1, "--workers", 1).out
    validity = weightmax.load_sweep("runs/cnr-open-sweep").values("validity")[0]
    assert "validity [95%]" in printed
    assert float(printed.splitlines()[1].split()[3]) == pytest.approx(validity, rel=0.01)


def test_late_actions_are_pointed_out():
    outcome = sweep_cli("--vary", "timing.spike.delay=1,8", "--set", "timing.step=16", "--seeds", 1)
    assert "note: at timing.spike.delay = 8, actions arrive up to 1 step late" in outcome.err


def test_what_the_runs_found_is_warned_of_stored_and_printed():
    late = {"interventions.late": {"action": "silence", "share": 0.5}}
    options = {"vary": {"interventions.late.step": [100, 5000]}, "seeds": 2, "workers": 1}
    with pytest.warns(weightmax.RunWarning) as caught:
        weightmax.sweep("mux6", SHORT | late, out="out", **options)
    note = "at interventions.late.step = 5000, the run ended before 'interventions.late'"
    assert [(str(each.message), each.filename) for each in caught] == [(note, __file__)]
    assert weightmax.load_sweep("out").notes == [note]
    outcome = sweep_cli("--set", "interventions.late={action=silence, share=0.5, step=5000}")
    assert outcome.err == "note: the run ended before 'interventions.late'\n"


def test_a_note_of_some_seeds_says_how_many():
    lengths = [weightmax.run("cartpole", {"episodes": 1}, seed=seed).steps for seed in range(3)]
    step = max(lengths) - 1
    changes = {
        "episodes": 1,
        "interventions.late": {"action": "silence", "share": 0.5, "step": step},
    }
    unreached = sum(length < step for length in lengths)
    assert weightmax.sweep("cartpole", changes, seeds=3, workers=1).notes == [
        f"on {unreached} of 3 seeds, the run ended before 'interventions.late'"
    ]


@pytest.mark.parametrize("engine", ["compiled", "trio"])
def test_a_request_to_terminate_says_how_to_go_on(engine, performed, monkeypatch):
    def terminating(simulation, goal):
        if len(performed) == 2:
            os.kill(os.getpid(), signal.SIGTERM)
        return next_stop(simulation, goal)

    next_stop = weightmax.Simulation._next_stop
    monkeypatch.setattr(weightmax.Simulation, "_next_stop", terminating)
    outcome = sweep_cli("--set", "episodes=5", "--engine", engine, "--out", "my out")
    assert outcome.status == 143
    assert "1 of 5 runs are kept" in outcome.err and "--out 'my out'" in outcome.err
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_sweep_that_is_still_going_on_cannot_be_joined(monkeypatch):
    def perform(*_):
        return {"error": sweep_cli("--seeds", 1, "--out", "out").err}

    monkeypatch.setattr(workers, "perform", perform)
    assert "the sweep in out is still going on" in sweep_cli("--seeds", 1, "--out", "out").err


def test_the_tables_hold_the_results_and_no_formula():
    labels = ["=1+1", "@SUM(A1)", "-2+3", 'naïve, "quoted"\nline']
    sweep = quick(points={"+axis": [{"label": label} for label in labels]}, seeds=1, out="out")
    assert pl.read_parquet("out/results.parquet").equals(sweep.table)
    assert weightmax.load_sweep("out").table.equals(sweep.table)
    with Path("out/results.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["'+axis"] for row in rows] == ["'=1+1", "'@SUM(A1)", "'-2+3", labels[3]]
    assert [float(row["mean_return"]) for row in rows] == sweep.values().tolist()


def test_a_stored_sweep_of_version_1_opens():
    sweep = weightmax.load_sweep(SAMPLE)
    stored = pl.read_csv(SAMPLE / "results.csv", schema_overrides={"fingerprint": pl.String})
    columns = ["timing.reward.delay", "seed", "mean_return", "fingerprint"]
    assert sweep.table.select(columns).equals(stored.select(columns))
    assert sweep.curves(bins=1)[1][:, 0] == pytest.approx(stored["mean_return"].to_numpy())


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("sweep.json", lambda data: data[:-20], r"sweep\.json is damaged"),
        ("sweep.json", lambda data: data.replace(b'"seeds"', b'"beads"'), "damaged.*seeds"),
        ("sweep.json", lambda data: data.replace(b'"version": 1', b'"version": 3'), "upgrade"),
        ("runs/point-1-seed-0.msgpack.zst", lambda data: data[:-2], r"seed-0\S+ is damaged"),
    ],
)
def test_damaged_and_newer_files_are_refused_by_name(file, change, message):
    path = Path(shutil.copytree(SAMPLE, "copy"), file)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        weightmax.load_sweep("copy")


@pytest.mark.parametrize(
    ("experiment", "key", "text"),
    [
        ("cnr-open", "env.options.map", "...\n.#.\n..G\n"),
        (
            {"env": {"id": "weightmax/Supervised-v0", "options": {"target": "y"}}},
            "env.options.data",
            "a,y\n0,0\n1,1\n2,0\n",
        ),
    ],
)
def test_runs_use_the_files_as_they_were_at_the_start(experiment, key, text):
    def remove_the_file():
        Path("file.csv").unlink()
        return "out"

    Path("file.csv").write_text(text)
    changes = {key: "file.csv", "steps": 100}
    expected = weightmax.run(experiment, changes).fingerprint
    sweep = weightmax.sweep(experiment, changes, seeds=1, workers=1, out=remove_the_file)
    assert fingerprints(sweep) == [expected]
