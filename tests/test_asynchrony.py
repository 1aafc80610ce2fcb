"""The demos on delay and clocks, and the examples in the pages about them."""

import re
import shlex
from pathlib import Path

import pytest
from support import cli
from sweep_support import quick

import weightmax
from weightmax import plots
from weightmax.demos import clocks, delay

DOCS = Path(__file__).parent.parent / "docs"


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setattr("weightmax.sweeps.running.cores", lambda: 1)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_delay_demo_states_what_it_measured(tmp_path, capsys):
    late, *_, sensing = delay.studies(full=False)
    tiny = [
        study._replace(changes=study.changes | size, timings=study.timings[::4], decays=(0.5,))
        for study, size in [(late, {"episodes": 500}), (sensing, {"episodes": 2})]
    ]
    delay.compare(tmp_path, tiny, seeds=1, tune_seeds=1)
    first = weightmax.load_sweep("delay").where({"method": "aligned", "delay": 1})
    said = capsys.readouterr().out
    assert re.search(rf"aligned +goes from {first.values()[0]:.3f} to", said)
    assert Path("delay.png").stat().st_size and Path("delay.svg").stat().st_size
    assert weightmax.load_sweep("sensing").notes[0].count("up to 8 steps late") == 1


def test_the_clocks_demo_states_what_it_measured(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(clocks, "RATES", clocks.RATES[-1:])
    ends = {
        title: {key: values[:: len(values) - 1] for key, values in grid.items()}
        for title, grid in clocks.GRIDS.items()
    }
    monkeypatch.setattr(clocks, "GRIDS", ends)
    clocks.compare(tmp_path, seeds=1, tune_seeds=1, episodes=300)
    lockstep = weightmax.run("mux6", {"episodes": 300, "timing.mode": "lockstep"}).mean_return
    assert f"preset rates lockstep earns {plots.interval([lockstep])}," in capsys.readouterr().out
    assert Path("clocks.png").stat().st_size


@pytest.mark.parametrize(
    "commands", [slice(1), pytest.param(slice(1, None), marks=pytest.mark.slow)]
)
def test_the_recipe_for_ones_own_delay_study(commands):
    page = (DOCS / "asynchrony.md").read_text("utf-8")
    for name, text in re.findall(r"`(\S+)`:\n\n```(?:toml|csv)\n(.*?)```", page, re.DOTALL):
        Path(name).write_text(text)
    lines = blocks("asynchrony.md", "sh")[-1].replace("\\\n", " ").splitlines()
    assert len(lines) == 4
    for line in lines[commands]:
        _, *arguments = shlex.split(line)
        outcome = cli(*arguments, "--set", "episodes=2", "--seeds", 1, "--tune-seeds", 1)
        assert outcome.status == 0, outcome.err
        folder = Path(arguments[arguments.index("--out") + 1])
        sweep = weightmax.load_sweep(folder)
        assert sweep.levels("method") == [method["label"] for method in delay.METHODS]
        assert sweep.tuned == ["learning.trace_decay"]
        assert sweep.shared["network.graph"].startswith("content with hash")
        assert (folder / "report" / "effect.png").is_file()


def test_the_examples_about_sweeps(capsys):
    Path("points.toml").write_text(*blocks("sweeps.md", "toml"))
    assert quick(points="points.toml", seeds=1).levels("network") == ["shallow", "deep"]
    exec(*blocks("sweeps.md", "python"), {})
    assert re.search(r"-0\.\d+ \[-0\.\d+, -?0\.\d+\]", capsys.readouterr().out)
    assert Path("loss.svg").is_file()
