"""Delay from SciPy's distributions and from files: its chances, its cap, and what is refused."""

import shutil
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.stats
from support import cli
from test_clocks_and_channels import one_channel, with_edge_column
from test_queues import journeys

import weightmax
from weightmax.building.blueprint import blueprint_of
from weightmax.building.notes import beforehand
from weightmax.storage import checkpoints, run_folder
from weightmax.sweeps.jobs import Payload

SMALL = {"network.hidden": [3, 2], "episodes": 60, "timing.step": 16}


def planned(distribution, jitter=0, **timing):
    timing["reward"] = {"distribution": distribution, "jitter": jitter} | timing.get("reward", {})
    return blueprint_of(weightmax.load_settings("mux6", SMALL | {"timing": timing}))


def table_of(*arguments, **timing):
    (table,) = planned(*arguments, **timing).edges.reward.tables.values()
    return table


@pytest.mark.parametrize(
    ("distribution", "mean"),
    [
        ("lognorm(s=0.5, scale=20)", 20 * np.exp(0.125)),
        ("expon(scale=0.3)", 0.3),  # rounding to the nearest tick would give 0.196
        ("uniform(loc=2.1, scale=0.2)", 2.2),
        ("gamma(a=0.3, scale=4)", 1.2),
        ("poisson(mu=3.5)", 3.5),
        ("binom(n=4, p=0.5, loc=0.25)", 2.25),
        ("geom(p=0.25, unit=ms)", 4 / 0.3),
        ("expon(scale=3 ms, loc=0.1 ms)", 3.1 / 0.3),
    ],
)
def test_rounding_to_ticks_keeps_the_mean(distribution, mean):
    assert table_of(distribution, 600, tick="0.3 ms").sum() == pytest.approx(mean, abs=1e-4)


def test_messages_take_the_delay_and_a_draw_up_to_the_cap():
    timing = {"delay": 2, "jitter": 30, "distribution": {"name": "lognorm", "s": 0.5, "scale": 20}}
    sent, due = one_channel(timing | {"loss": 0.2})
    extra = (due - sent - 2)[due > 0]
    assert extra.max() == 30 and (due < 0).mean() == pytest.approx(0.2, abs=0.02)
    for least in (10, 20, 30):
        expected = scipy.stats.lognorm.sf(least - 0.5, 0.5, scale=20)
        assert (extra >= least).mean() == pytest.approx(expected, abs=0.02)


def test_measured_delays_are_drawn_as_often_as_they_occur():
    Path("delays.txt").write_text("0\n7\n7\n2.25\n")
    sent, due = one_channel({"distribution": "delays.txt"})
    shares = np.bincount(due - sent - 1) / len(sent)
    assert shares == pytest.approx([1 / 4, 0, 3 / 16, 1 / 16, 0, 0, 0, 1 / 2], abs=0.015)
    assert not shares[[1, 4, 5, 6]].any()


def test_the_cap_says_what_it_cuts_off():
    (note,) = beforehand(planned("expon(scale=20)", 40))
    # A share of exp(-2) lies above the cap, and the mean falls by as much.
    assert "adds 17.29 ticks" in note and "cuts off 13.5% " in note and "mean is 20 ticks" in note
    assert not beforehand(planned("expon(scale=20)", 400))
    assert "derived cap of 139 ticks" in beforehand(planned("expon(scale=20)"))[0]
    assert "15.9% below 0" in beforehand(planned("norm(loc=5, scale=5)", 50))[0]
    assert "no finite mean" in beforehand(planned("pareto(b=0.8)", 50))[0]
    assert planned("uniform(scale=7.5)").edges.reward.worst.max() == 1 + 8
    described = cli("describe", "mux6", "--set", "timing.reward.distribution=poisson(mu=2)").out
    assert "derived cap of 8 ticks" in described


def test_a_retime_changes_or_ends_a_distribution():
    def retime(step, **spike):
        return {"action": "retime", "step": step, "spike": spike}

    sent, due = journeys(
        {"timing.step": 100},
        50,
        a=retime(10, distribution="randint(low=3, high=5)"),
        b=retime(20, distribution="randint(low=8, high=10)"),
        c=retime(30, jitter=6),
        d=retime(40, jitter=0),
    )
    extras = [set(part) for part in (due - sent - 1)[1:].reshape(5, 10).tolist()]
    assert extras == [{0}, {3, 4}, {8, 9}, {6}, {0}]


def test_edges_have_their_own_distributions_or_named_ones():
    Path("slow.csv").write_text("9\n")
    graph = nx.DiGraph([*((sensor, "h") for sensor in range(6)), ("h", "out")])
    own = ["slow", {"name": "randint", "low": 4, "high": 5}, "none", "randint(low=2; high=3)"]
    nx.set_edge_attributes(graph, {(i, "h"): one for i, one in enumerate(own)}, "distribution")
    graph.edges[4, "h"]["jitter"] = 0
    timing = {"distributions.slow": "slow.csv", "spike.distribution": "randint(low=6, high=7)"}
    changes = {f"timing.{key}": value for key, value in timing.items()}
    changes |= {"learning.rate": 0.01, "episodes": 9}
    run = weightmax.Simulation("mux6", changes, graph=graph)
    assert run.blueprint.edges.spike.jitter[:6].tolist() == [9, 4, 0, 2, 0, 6]
    assert run.graph().edges["0", "h"]["distribution"] == "slow"
    result = weightmax.run("mux6", changes, graph=graph, out="run")
    assert run_folder.rebuild("run").run().fingerprint == result.fingerprint


@pytest.mark.parametrize("name", ["distribution", "capacity", "reward_queue"])
def test_a_column_that_means_something_else_does_not_become_timing_in_silence(name):
    with pytest.raises(weightmax.InputError, match=f"{name} = 'gamma'.*network.ignore"):
        with_edge_column(name, "gamma")
    for changes in ({"network.ignore": [name]}, {"compatibility": "0.1.0"}):
        assert not with_edge_column(name, "gamma", changes).blueprint.topology.edge_attributes
    if name != "distribution":
        assert any(f"the edges' {name}" in note for note in with_edge_column(name, 3).notes)


@pytest.mark.parametrize(
    ("given", "timing", "words"),
    [
        ("lognormal(s=1)", {}, "no distribution of scipy.stats.*'lognorm'"),
        ("ttest_ind", {}, "no distribution of scipy.stats"),
        ("lognorm(scale=3)", {}, "takes s, loc, scale, and needs s"),
        ("poisson(mu=1, scale=3)", {}, "takes mu, loc"),
        ("expon(scale=-1)", {}, "scale = -1: they are outside the range"),
        ("expon(3)", {}, "name each parameter"),
        ("expon(scale=nan)", {}, "expected a finite number"),
        ("norm(scale=3)", {}, "50% of its draws are below 0"),
        ("pareto(b=0.1)", {}, "set jitter"),
        ("expon", {"reward": {"jitter": 10**6}}, "the limit is 100,000"),
        ("expon", {"reward": {"tail": 1}}, "tail = 1, but timing.reward.distribution"),
        ("expon", {"mode": "lockstep", "step": None}, "lockstep derives"),
        ("expon(scale=3 ms)", {}, "set timing.tick"),
        ("poisson(mu=3 ms)", {"tick": "1 ms"}, "only loc and scale can be times"),
        ("missing.csv", {}, "cannot read missing.csv"),
        ({"scale": 3}, {}, "expected one of SciPy's"),
    ],
)
def test_a_wrong_distribution_is_refused(given, timing, words):
    with pytest.raises(weightmax.InputError, match=words):
        beforehand(planned(given, **timing))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("3\n5\n2", {}),
        ("\ufeffdelay_ms\r\n1.5\r\n\r\n2.5\r\n1\r\n", {}),
        ("Pings of Monday\n\nLatency (µs)\n1500\n2500\n1000\n", {}),
        ("delay [ms]\n1,5\n2,5\n1\n", {}),
        ("# delay_s\n1.5e-03\n2.5e-03\n1.0e-03\n", {}),
        ("1.5 ms\n2500 us\n1ms\n", {}),
        ("1.5\n2.5\n1\n", {"unit": "ms"}),
        ("seq;RTT ms\n1;1,5\n2;2,5\n3;1\nTotal;5\n", {}),
        (",delay_ms\n0,1.5\n1,2.5\n2,1\n", {}),
        ("host,time\na,1.5\nb,2.5\nc,1\n", {"column": "time", "unit": "ms"}),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text, options):
    Path("delays.csv").write_bytes(text.encode())
    table = table_of({"file": "delays.csv"} | options, tick="0.5 ms")
    assert table == pytest.approx([1, 1, 2 / 3, 1 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("3\n-1\n", "line 2.*cannot be negative"),
        ("3\ntimeout\n", "line 2.*expected a number"),
        ("3\nNA\n", "line 2.*every row needs a delay"),
        ("3.1.x\n4\n", "no line names a column of delays"),
        ("delay\n#N/A\n4\n", "line 2.*expected a number"),
        ("0,12\n1,15\n", "Name the column"),
        ("seq,value\n0,12\n1,15\n", "Name the column"),
        ("delay,count\n3,12\n4,15\n", "each row counts as one"),
        ("delay_in,delay_out\n3,12\n", "has the columns"),
        ("delay_ms\n3\n", "set timing.tick"),
        ("delay\n", "no line names"),
    ],
)
def test_a_doubtful_file_is_refused(text, words):
    Path("delays.csv").write_text(text)
    with pytest.raises(weightmax.InputError, match=words):
        planned("delays.csv")


def test_a_stored_run_needs_no_file_outside_its_folder():
    Path("study").mkdir()
    Path("study/early.csv").write_text("1\n30\n")
    Path("study/late.csv").write_text("12\n3.5\n")
    Path("study/one.toml").write_text(
        'preset = "mux6"\n'
        'timing.reward = { distribution = "early.csv", capacity = 0.04, queue = 3 }\n'
        '[interventions.later]\naction = "retime"\nstep = 20\n'
        'reward.distribution = { file = "late.csv" }\n'
    )
    whole = weightmax.run("study/one.toml", SMALL)
    stopped = weightmax.Simulation("study/one.toml", SMALL)
    run_folder.write_start(run_folder.claim("run"), stopped)
    stopped.advance(steps=30)
    checkpoints.save(Path("run"), stopped)
    shutil.rmtree("study")

    assert not checkpoints.obstacle(run_folder.rebuild("run"), checkpoints.load(Path("run")))
    resumed = weightmax.resume("run")
    assert (resumed.fingerprint, resumed.messages) == (whole.fingerprint, whole.messages)
    assert whole.messages["dropped"] and weightmax.evaluate("run").episodes == 100
    assert not weightmax.record_trace("run", steps="50:52").warnings
    Path("run/inputs/delays-1/late.csv").write_text("1\n")
    with pytest.raises(weightmax.InputError, match=r"late\.csv is damaged"):
        weightmax.evaluate("run")


def test_a_sweep_hashes_its_file_of_delays_and_gives_each_run_a_copy(monkeypatch):
    def swept():
        vary = "timing.reward.distribution=delays.csv,gamma(a=2,scale=9)"
        options = ["--set", "episodes=40", "--seeds", 1, "--workers", 1, "--out", "sweep"]
        return cli("sweep", "mux6", "--vary", vary, *options)

    def without_the_original(*arguments):
        Path("delays.csv").unlink(missing_ok=True)
        return copied(*arguments)

    Path("delays.csv").write_text("1\n30\n")
    alone = weightmax.run("mux6", {"episodes": 40, "timing.reward.distribution": "delays.csv"})
    copied = Payload.with_copied_files
    monkeypatch.setattr(Payload, "with_copied_files", without_the_original)
    assert swept().status == 0
    table = weightmax.load_sweep("sweep").table
    assert table["fingerprint"][0] == alone.fingerprint and table["messages_dropped"].sum() == 0
    Path("delays.csv").write_text("2\n30\n")
    assert "distribution.file is content with hash" in swept().err


@pytest.mark.slow
def test_scipys_statistics_are_imported_only_for_a_distribution():
    program = (
        "import sys, weightmax\n"
        "weightmax.run('mux6', {'episodes': 9, 'timing.reward': {'jitter': 3, 'capacity': 1}})\n"
        "assert not {'scipy.stats', 'scipy.integrate', 'polars'} & sys.modules.keys()\n"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
