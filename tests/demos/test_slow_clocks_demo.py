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
def test_a_slow_output_always_finds_the_flag_and_a_quick_one_does_not(
    preset, slow_at_least, fast_at_most
):
    def worst(changes):
        runs = (weightmax.run(preset, changes | {"steps": 40_000}, seed=seed) for seed in range(5))
        return min(run.final_return for run in runs)

    assert worst({}) > slow_at_least
    assert worst({"timing.period": 4}) < fast_at_most
