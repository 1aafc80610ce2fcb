"""The demo on slow clocks, and its presets."""

from pathlib import Path

import pytest

import weightmax
from weightmax import plots
from weightmax.demos import slow_clocks

pytestmark = pytest.mark.filterwarnings("ignore::weightmax.RunWarning")


def test_the_demo_states_what_it_measured(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("weightmax.sweeps.running.cores", lambda: 1)
    slow_clocks.compare(tmp_path, [1, 12], seeds=1, changes={"steps": 2000})
    found = weightmax.run("mountaincar-continuous", {"steps": 2000}).final_return
    assert f" 12 steps: {plots.interval([found])}, and" in capsys.readouterr().out
    assert Path("slow-clocks.png").stat().st_size


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "slow_at_least", "fast_at_most"),
    [("mountaincar", -180, -199), ("mountaincar-continuous", 85, 0)],
)
def test_only_the_slow_output_finds_the_flag(preset, slow_at_least, fast_at_most):
    short = {"steps": 40_000}
    assert weightmax.run(preset, short).final_return > slow_at_least
    assert weightmax.run(preset, short | {"timing.period": 4}).final_return < fast_at_most
