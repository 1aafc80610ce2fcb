"""The commands `run`, `presets`, `describe` and `demo`, and the progress bar."""

import json
import re
from pathlib import Path

import pytest
from support import cli

import weightmax

SHORT = ("mux6", "--set", "episodes=200")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_run_prints_one_json_object_that_the_api_and_the_other_engine_repeat():
    summary = cli("run", *SHORT, "--seed", 3, "--json").json
    assert summary.keys() >= {"mean_return", "final_return", "messages", "metrics", "seconds"}
    assert [summary[key] for key in ("seed", "engine", "episodes")] == [3, "compiled", 200]
    on_trio = cli("run", *SHORT, "--seed", 3, "--engine", "trio", "--json").json
    assert (on_trio["engine"], on_trio["fingerprint"]) == ("trio", summary["fingerprint"])
    assert weightmax.run("mux6", {"episodes": 200}, seed=3).fingerprint == summary["fingerprint"]


def test_a_run_folder_holds_settings_versions_returns_and_weights():
    outcome = cli("run", *SHORT, "--set", "timing.reward.delay=5", "--out", "first")
    stored = weightmax.load_run("first")
    assert stored.fingerprint in outcome.out
    assert stored.settings.timing.reward.delay == 5
    assert stored.settings.learning.critic is False  # resolved, not left open
    assert len(stored.returns) == 200
    assert stored.weights["out0"]["weights"].shape == (1, 9)
    assert "numba" in json.loads(Path("first/run.json").read_text())["versions"]


def test_an_experiment_file_runs_as_its_settings_do():
    Path("mine.toml").write_text(
        'episodes = 200\n[env]\nid = "weightmax/Multiplexer-v0"\noptions = { address_bits = 2 }\n'
        "[network]\nhidden = [16, 8]\n[learning]\nrate = [0.03, 0.01, 0.001]\n[timing]\nstep = 16\n"
    )
    from_file, from_preset = (cli("run", *what, "--json").json for what in [["mine.toml"], SHORT])
    assert from_file["fingerprint"] == from_preset["fingerprint"]


@pytest.mark.parametrize("command", [("run", *SHORT), ("demo",)])
def test_an_existing_folder_is_never_overwritten(command):
    cli("run", *SHORT, "--seed", 1, "--out", "taken")
    before = contents("taken")
    for target in ("taken", "taken/run.json"):
        outcome = cli(*command, "--out", target)
        assert outcome.status == 2
        assert f"{target} already exists" in outcome.err
    assert contents("taken") == before


def test_runs_without_a_folder_each_get_their_own():
    cli("run", *SHORT)
    first = contents("runs")
    cli("run", *SHORT, "--seed", 1)
    assert first.items() < contents("runs").items()
    assert len(list(Path("runs").iterdir())) == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("run", "mux7"), "Did you mean 'mux6'"),
        (("run", "mux6", "--engine", "treo"), "Did you mean 'trio'"),
        (("run", "mux6", "--set", "timing.rewad.delay=2"), "timing.rewad.delay"),
        (("describe", "mux6", "--set", "timing.reward.loss=1.5"), "from 0 to 1"),
        (("describe", "mux6", "--set", "learning.rate=[1,2]"), "3 layers"),
        (("demo", "coperation"), "Did you mean 'cooperation'"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(arguments, words):
    outcome = cli(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err
    assert not list(Path().iterdir())


def test_a_diverged_run_reports_no_result():
    outcome = cli("run", *SHORT, "--set", "learning.rate=1e30", "--json", "--out", "wild")
    assert (outcome.status, outcome.out) == (2, "")
    assert re.search(r"step \d+ .*agent '.+' diverged", outcome.err)
    assert not Path("wild/result.json").exists()


def test_presets_and_demos_are_listed_with_a_line_each():
    for command, expected in [
        (["presets"], {"mux6", "paper-multiplexer", "paper-cartpole"}),
        (["demo", "--list"], {"cooperation"}),
    ]:
        listed = dict(line.split(maxsplit=1) for line in cli(*command).out.splitlines())
        assert listed.keys() >= expected


def test_describe_gives_resolved_settings_sizes_and_latencies():
    outcome = cli("describe", "mux6", "--set", "timing.spike.delay=5", "--set", "timing.step=16")
    rows = dict(re.findall(r"^  (\S.*?)  +(.*)$", outcome.out, re.MULTILINE))
    assert rows["timing.spike.delay"] == "5"
    assert rows["learning.critic"] == "false"
    assert rows["edges"] == str(6 * 16 + 16 * 8 + 8)
    assert rows["weights"] == str(7 * 16 + 17 * 8 + 9)
    assert rows["ticks from observation to action"] == "20"
    assert "1 step late" in outcome.out


def test_the_progress_bar_shows_the_running_return_on_a_terminal_only(monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    assert "episode" not in cli("run", *SHORT, "--json").err
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    outcome = cli("run", *SHORT, "--json")
    assert f"episode 200  return {outcome.json['final_return']:.3g}" in outcome.err
