"""The demos on delay and clocks."""

import re
from pathlib import Path

import pytest

import weightmax
from weightmax import plots
from weightmax.demos import clocks, delay


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setattr("weightmax.sweeps.running.cores", lambda: 1)


def test_the_delay_demo_states_what_it_measured(tmp_path, capsys):
    late, *_, sensing = delay.studies(full=False)
    tiny = [
        study._replace(changes=study.changes | size, timings=study.timings[::4], decays=(0.5,))
        for study, size in [(late, {"episodes": 500}), (sensing, {"episodes": 2})]
    ]
    delay.compare(tmp_path, tiny, seeds=1, tune_seeds=1, trials=2)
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
