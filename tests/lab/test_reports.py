import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from support import cli
from sweep_support import quick

import weightmax
from weightmax import InputError, plots
from weightmax.reports import figures
from weightmax.sweeps import Curve, Run, Sweep

MARKUP = ["</script><b>", r"$\nosuch^$", "_hidden\x1b"]


def made_up(value, **axes):
    """A sweep of four seeds over two axes, with `value(first, second, seed)` as each return."""
    (across, xs), (down, ys) = axes.items()
    runs = []
    for x in xs:
        for y in ys:
            for seed in range(4):
                returns = np.full(3, float(value(x, y, seed)))
                curve = Curve(np.arange(1, 4), np.arange(1, 4), returns)
                summary = {"episodes": 3, "mean_return": returns[0], "final_return": returns[0]}
                runs.append(Run({across: x, down: y}, seed, summary, curve))
    return Sweep("made up", list(axes), runs)


def names(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_the_interval_is_students():
    assert f"{plots.interval([1, 2, 3, 4, 10]):.3f}" == "4.000 [-0.390, 8.390]"  # t is 2.776
    assert f"{plots.interval([0.5])}" == "0.500"
    assert f"{plots.interval([0.1, 0.1, 0.1])}" == "0.100 [0.100, 0.100]"
    assert f"{plots.interval([190, 210])}" == "200 [73, 327]"  # Student's t is 12.706


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
def test_the_interval_holds_the_true_mean_as_often_as_it_says(seeds):
    _, low, high = plots.interval(np.random.default_rng(seeds).normal(size=(seeds, 1000)))
    assert ((low < 0) & (high > 0)).mean() == pytest.approx(0.95, abs=0.02)


def test_figures_show_the_means_where_they_belong():
    sweep = made_up(lambda x, y, seed: x + 10 * len(y) + seed, delay=[3, 1, 2], rule=["a", "bb"])
    first, second = figures.effect(sweep, "mean_return").axes[0].lines
    assert first.get_xydata().tolist() == [[1, 12.5], [2, 13.5], [3, 14.5]]
    assert second.get_ydata().tolist() == [22.5, 23.5, 24.5]
    axes = figures.heat_map(sweep, "mean_return").axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["3", "1", "2"]
    assert axes.images[0].get_array().tolist() == [[14.5, 12.5, 13.5], [24.5, 22.5, 23.5]]


def test_pairing_removes_what_seeds_share_and_labels_stay_text():
    sweep = made_up(lambda x, y, seed: 100 * seed + MARKUP.index(y), delay=[1, 99], rule=MARKUP)
    sweep.runs.pop(0)
    style = dict(matplotlib.rcParams)
    page = weightmax.report(sweep, "out", baseline={"rule": MARKUP[1]}).read_text("utf-8")
    assert dict(matplotlib.rcParams) == style
    assert (
        "<td>1</td><td>&lt;/script&gt;&lt;b&gt;</td><td>3</td><td>-1.000 [-1.000, -1.000]" in page
    )
    assert "<b>" not in page
    assert not re.search(r'(src|href)="(https?:)?//', page)
    stems = ["curves", "effect", "heat-map", "differences"]
    assert names("out") == {"report.html", *(f"{s}.{k}" for s in stems for k in ("png", "svg"))}
    for stem in stems:
        ElementTree.parse(f"out/{stem}.svg")
    assert r"_hidden\x1b" in Path("out/effect.svg").read_text("utf-8")


def test_one_command_goes_from_a_question_to_a_figure():
    arguments = ["mux6", "--set", "episodes=300", "--vary", "timing.reward.delay=1,16"]
    outcome = cli("sweep", *arguments, "--seeds", 2, "--workers", 1, "--report")
    assert outcome.status == 0
    found = names("runs/mux6-sweep/report")
    assert {"effect.png", "curves.svg", "differences.png"} <= found
    assert "heat-map.png" not in found
    for options, message in [
        (["--measure", "final_retrn"], "Did you mean 'final_return'"),
        (["--baseline", "timing.reward.delay=2"], "the sweep has 1, 16"),
        (["--baseline", "delay=1"], "does not vary"),
    ]:
        outcome = cli("report", "runs/mux6-sweep", *options)
        assert (outcome.status, message in outcome.err) == (2, True)


def test_a_run_is_reported_and_only_reports_are_replaced():
    result = weightmax.run("mux6", {"episodes": 300}, out="run")
    page = Path(cli("report", "run").out.strip())
    assert result.fingerprint in page.read_text("utf-8")
    assert names(page.parent) == {"report.html", "curves.png", "curves.svg"}
    unended = weightmax.run({"env": {"id": "CartPole-v1"}, "steps": 2})
    assert "No episode has ended" in weightmax.report(unended, page.parent).read_text("utf-8")
    assert names(page.parent) == {"report.html"}
    (page.parent / "heat-map.png").write_text("mine")
    weightmax.report(result)
    assert (page.parent / "heat-map.png").read_text() == "mine"
    Path("curves.png").write_text("mine")
    with pytest.raises(InputError, match="not from an earlier report"):
        weightmax.report(result, ".")
    assert Path("curves.png").read_text() == "mine"
    assert "neither a run" in cli("report", ".").err


def test_a_mean_over_fewer_seeds_than_were_run_says_so():
    sweep = made_up(lambda x, y, seed: seed, delay=[1], rule=["a"])
    sweep.runs[0].summary["mean_return"] = None
    seeds, mean, final = sweep.overview()[1][2:]
    assert (seeds, mean.endswith("(3 of 4 seeds)"), final.endswith("]")) == ("4", True, True)


def test_runs_of_equal_steps_are_drawn_against_steps_even_with_one_seed():
    runs = [
        Run({"delay": delay}, 0, {"episodes": episodes, "steps": 60}, curve)
        for delay, episodes in [(1, 2), (9, 6)]
        for ends in [np.arange(1, episodes + 1)]
        for curve in [Curve(ends, ends * 60 // episodes, np.full(episodes, 60 / episodes))]
    ]
    panel = figures.curves(Sweep("made up", ["delay"], runs)).axes[0]
    assert [line.get_xydata()[-1].tolist() for line in panel.lines] == [[60, 30], [60, 10]]


def test_an_unfinished_sweep_says_so():
    quick(out="out")
    Path("out/runs/point-0-seed-1.msgpack.zst").unlink()
    page = weightmax.report("out").read_text("utf-8")
    assert "1 of its runs" in page
    assert "One seed gives no intervals" in page
