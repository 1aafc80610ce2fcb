"""Traces and run folders that release 0.1.0 stored: every command opens them, and they replay."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from support import cli

import weightmax

SAMPLES = Path(__file__).parents[2] / "samples"
RECORDED_BY_REPLAY = SAMPLES / "traced-run-v1-steps-300.msgpack"


@pytest.fixture
def run():
    """It has a trace of steps 0:12, and silences `h1.1` at step 304."""
    return shutil.copytree(SAMPLES / "traced-run-v1", Path("run"))


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("trace*.msgpack")), ids=lambda path: path.name)
def test_every_command_opens_a_stored_trace(path):
    trace = weightmax.load_trace(path)
    events = trace.events()
    assert len(cli("trace", "show", path, "--limit", 10**6, "--json").json) == len(events)
    traffic = cli("trace", "stats", path, "--json").json["traffic"]
    assert sum(kind["sent"] for kind in traffic) == events["fate"].count()
    paid = events.filter(kind="reward", fate="delivered").row(-1, named=True)
    step = paid["learned"] // trace.step_ticks
    why = cli("trace", "why", path, "--agent", paid["receiver"], "--step", step, "--width", 99)
    assert f"from {paid['sender']} for spike {paid['number']}" in why.out
    assert "No event differs" in cli("trace", "diff", path, path).out
    for name in ("a.parquet", "a.csv", "a.pftrace"):
        assert f"Wrote {len(events):,} events" in cli("trace", "export", path, name).out
    assert pl.read_parquet("a.parquet").equals(events)
    assert cli("view", path, "--out", "view.html", "--no-open").status == 0


def test_a_stored_folder_answers_from_its_trace_and_replays_the_rest(run):
    for step, source in [(11, "trace.msgpack"), (350, "a replay of run")]:
        for command in (
            ["show", "--steps"],
            ["stats", "--steps"],
            ["why", "--agent=out0", "--step"],
        ):
            said = cli("trace", command[0], run, *command[1:], step)
            assert said.status == 0 and said.out
            assert source in said.err and "warning" not in said.err
    assert cli("view", run, "--steps", "-20:", "--no-open").status == 0
    assert "fingerprints stored along both runs are equal" in cli("trace", "diff", run, run).out


@pytest.mark.parametrize("stored", [Path("run/trace.msgpack"), RECORDED_BY_REPLAY])
def test_a_replay_gives_the_events_that_the_release_recorded(run, stored):
    old = weightmax.load_trace(stored)
    new = weightmax.record_trace(run, old.recorded)
    assert not new.warnings
    assert new.events().sort(pl.all()).equals(old.events().sort(pl.all()))
    assert new.diff(old) is None


@pytest.mark.parametrize(
    "result", sorted(SAMPLES.glob("*/result.json")), ids=lambda p: p.parent.name
)
def test_the_last_steps_of_every_stored_run_replay(result):
    said = cli("trace", "record", result.parent, "--steps", "-2:", "--out", "last.msgpack")
    assert said.status == 0, said.err
    assert "matches the run's stored hashes" in said.out
