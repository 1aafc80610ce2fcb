"""The demos `paper` and `invisible-hand`, at a tiny size."""

import numpy as np
import pytest

import weightmax
from weightmax.demos import invisible_hand, paper
from weightmax.sweeps import Run, Sweep


def test_the_paper_demo_tabulates_what_it_ran(tmp_path, capsys):
    results = {"CartPole": paper.measure("CartPole", {"episodes": 4}, 2, tmp_path, workers=1)}
    paper.report(results, tmp_path)
    printed = capsys.readouterr().out

    runs = [weightmax.run("paper-cartpole", {"episodes": 4}, seed=seed) for seed in range(2)]
    returns = [result.mean_return for result in runs]
    assert f"{np.mean(returns):.1f} ({np.std(returns, ddof=1):.1f})" in printed
    assert "390.38 (43.25)" in printed
    assert all(f"| {method}" in printed for method in paper.METHODS)
    assert (tmp_path / "paper.png").is_file()


def test_the_verdict_follows_the_returns():
    def sweep(*returns):
        return Sweep("", [], [Run({}, seed, {"mean_return": r}) for seed, r in enumerate(returns)])

    sweeps = {
        paper.WEIGHT_MAX: sweep(5, 6, 7),
        paper.REINFORCE: sweep(1, 3, 2),
        paper.STE: sweep(7, 6, 5),
        paper.BACKPROP: sweep(9, 9, 11),
        paper.GAUSSIAN: sweep(1, 1, 1),
    }
    assert paper.verdicts({"CartPole": sweeps})[:3] == [
        "Against global REINFORCE, Weight Max is ahead on CartPole.",
        "Against straight-through, Weight Max is too close to call on CartPole.",
        "Against backprop, Weight Max is behind on CartPole.",
    ]


@pytest.mark.parametrize("task", paper.FULL_SEEDS)
def test_every_experiment_of_the_full_size_has_valid_settings(task):
    settings = [weightmax.load_settings(*both) for both in paper.experiments(task).values()]
    assert len({repr(each) for each in settings}) == len(settings) >= 5


def test_the_invisible_hand_reports_every_study(tmp_path, capsys):
    invisible_hand.investigate(tmp_path, seeds=1, sampled_seeds=1, batches=3, widest=5)
    printed = capsys.readouterr().out
    assert printed.count("global-reinforce           0.0 ->   0.0 degrees") == 2
    assert all(f"by {credit}" in printed for credit in invisible_hand.CREDITS)
    assert "nan" not in printed
    assert (tmp_path / "invisible-hand.png").is_file()
