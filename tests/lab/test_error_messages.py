"""What a newcomer meets first: help, slips, oversized settings and closed pipes."""

import os
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import gymnasium
import pytest
from support import cli

import weightmax


@pytest.mark.parametrize("group", [(), ("trace",)])
def test_help_gives_every_summary_whole(group):
    listing = cli(*group, "--help").out.partition("Commands:")[2]
    assert listing.rstrip().endswith(".")
    assert "..." not in listing


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run CartPole-v1", 'env.id = "CartPole-v1"'),
        ("run mux6 --out file/run", f"error: {Path('file/run')}: "),
        ("resume swept", "it holds a sweep"),
        ("view swept", "it holds a sweep"),
    ],
)
def test_a_slip_gets_the_way_out(arguments, words):
    Path("file").touch()
    weightmax.sweep("mux6", {"episodes": 1}, seeds=1, workers=1, out="swept")
    outcome = cli(*arguments.split())
    assert outcome.status == 2
    assert words in outcome.err


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"network.hidden": [100_000, 100_000]}, "10,000,700,000 edges"),
        ({"learning.ledger": 10**9}, "the ledgers would take"),
        (
            {"network.hidden": [500, 2], "timing.step": 1, "timing.spike.jitter": 10**6},
            "the spikes under way would take",
        ),
        ({"learning.critic": True, "critic.hidden": [4096] * 3}, "critic 33,595,393 weights"),
    ],
)
def test_what_is_too_large_is_refused_before_it_is_allocated(changes, words):
    build = weightmax.Simulation
    tracemalloc.start()
    try:
        with pytest.raises(weightmax.InputError, match=words):
            build("mux6", changes)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("mode", ["reactive", "clocked"])
def test_the_spikes_under_way_are_estimated_well(mode):
    timing = {"mode": mode, "step": 2, "spike": {"delay": 20, "jitter": 60, "loss": 0.2}}
    simulation = weightmax.Simulation("mux6", {"timing": timing, "steps": 500})
    under_way = simulation.run().messages["in_flight"]
    assert simulation.blueprint.spikes_under_way == pytest.approx(under_way, rel=0.2)


def test_running_out_of_memory_is_no_traceback(monkeypatch):
    monkeypatch.setattr("weightmax.simulation.assemble", lambda _: bytearray(2**62))
    outcome = cli("run", "mux6")
    assert outcome.status == 2
    assert "too little memory" in outcome.err


def test_describe_leaves_out_what_the_run_does_not_read():
    neurons, with_critic, cnr = (
        cli("describe", name).out for name in ("mux6", "paper-cartpole", "cnr-open")
    )
    assert "critic.hidden" in with_critic and "cnr.explore" in cnr
    assert "critic.hidden" not in neurons and "cnr.explore" not in neurons


def test_output_to_a_reader_that_has_gone_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "weightmax", "demo", "--list"],
        stdout=writer,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": ""},
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_simulation_is_evaluated_as_its_result_is_and_left_alone():
    simulation = weightmax.Simulation("mux6")
    simulation.advance(episodes=50)
    result = simulation.result()
    assert weightmax.evaluate(simulation).fingerprint == weightmax.evaluate(result).fingerprint
    assert simulation.result().fingerprint == result.fingerprint


def test_listing_things_loads_no_heavy_library():
    program = """
import contextlib, sys
from weightmax.cli import main
for words in (["--help"], ["presets"], ["demo", "--list"]):
    with contextlib.suppress(SystemExit):
        main(words)
sys.exit(" ".join({"numpy", "numba", "polars", "matplotlib"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "") and "mux6" in done.stdout


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"env": "CartPole-v1"}, "An id goes in the setting env.id"),
        ({"env": gymnasium.make}, "expected one environment"),
        ({"env": gymnasium.make_vec("CartPole-v1", 2)}, "expected one environment"),
        ({"start_from": "runs/first"}, "such as load_run"),
    ],
)
def test_a_name_or_a_maker_in_place_of_an_object_gets_the_way_out(given, words):
    with pytest.raises(weightmax.InputError, match=words):
        weightmax.run("mux6", **given)


@pytest.mark.parametrize(
    "call",
    [
        lambda wrong: weightmax.run("mux6", wrong),
        lambda wrong: weightmax.run("mux6", out=wrong),
        lambda wrong: weightmax.run("mux6", start_from=wrong),
        lambda wrong: weightmax.load_settings("mux6", wrong),
        lambda wrong: weightmax.check_agent(unit="signed", steps=wrong),
        lambda wrong: weightmax.progress_bar(wrong).__enter__(),
        *("resume", "evaluate", "load_policy", "load_run", "load_sweep", "load_trace"),
        "allow_import",
    ],
)
@pytest.mark.parametrize("wrong", [3.5, ["x"], {"h1.0": 2, 1: 2}], ids=str)
def test_an_argument_of_the_wrong_type_is_refused_in_words(call, wrong):
    with pytest.raises(weightmax.InputError, match=r"expected|is not a run folder"):
        (getattr(weightmax, call) if isinstance(call, str) else call)(wrong)


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("learning.budget", None),
        ("learning.momentum", None),
        ("learning.learning_rate", "learning.rate"),
        ("network.hidden_sizes", "network.hidden"),
        ("learning.temprature", "network.temperature"),
    ],
)
def test_a_suggestion_is_made_only_for_a_near_miss(key, meant):
    with pytest.raises(weightmax.InputError) as refusal:
        weightmax.load_settings("mux6", {key: 1})
    assert re.findall(r"Did you mean '(.*?)'", str(refusal.value)) == ([meant] if meant else [])
