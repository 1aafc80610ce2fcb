import numpy as np
import pytest
from report_support import drawn, made_up

from weightmax.reports import figures
from weightmax.reports.labels import axis_name, value_names
from weightmax.sweeps import Curve, Run, Sweep


def texts(axes):
    return [text.get_text() for text in axes.texts]


def ticks(axes):
    return [label.get_text() for label in axes.get_xticklabels()]


def test_means_lie_where_they_belong_with_numbers_in_rising_order():
    axes = {"delay": [8, 1, 2], "rule": ["bb", "a"]}
    sweep = made_up(lambda x, y, seed: x + 10 * len(y) + seed, axes)
    panel = drawn(figures.effect, sweep).sheets[0].axes[0]
    assert panel.lines[0].get_xydata().tolist() == [[1, 22.5], [2, 23.5], [8, 29.5]]
    assert panel.lines[1].get_ydata().tolist() == [12.5, 13.5, 19.5]
    first, second = (bars.get_transform().transform((1, 0))[0] for bars in panel.collections)
    assert second - first > 4  # pixels between the two bars at one delay
    panel = drawn(figures.heat_map, sweep).sheets[0].axes[0]
    assert ticks(panel) == ["1", "2", "8"]
    assert panel.collections[0].get_array().tolist() == [[22.5, 23.5, 29.5], [12.5, 13.5, 19.5]]


@pytest.mark.parametrize("levels", [[0.01, 0.1, 1e38], [4, None, 1]])
def test_values_that_are_not_at_their_true_places_are_not_joined(levels):
    sweep = made_up(lambda x, seed: seed, {"rate": levels})
    (line,) = drawn(figures.effect, sweep).sheets[0].axes[0].lines
    assert (line.get_xdata().tolist(), line.get_linestyle()) == ([0, 1, 2], "None")


def test_every_figure_says_which_points_failed_were_not_run_or_lack_seeds():
    def value(x, y, seed):
        return {2: "failed", 3: "not run"}.get(x, "failed" if (x, y, seed) == (1, "a", 0) else seed)

    sweep = made_up(value, {"delay": [0, 1, 2, 3], "rule": ["a", "b"]})
    for figure in (figures.effect, figures.heat_map):
        panel = drawn(figure, sweep).sheets[0].axes[0]
        assert ticks(panel) == ["0", "1", "2", "3"]
        assert [texts(panel).count(text) for text in ("3/4", "failed", "not run")] == [1, 2, 2]
    panels = drawn(figures.learning_curves, sweep, "return").sheets[0].axes
    assert [texts(panel)[0] for panel in panels] == [
        "",
        "a: 3 of 4 seeds",
        "a: failed\nb: failed",
        "a: not run\nb: not run",
    ]


def test_a_heat_map_gives_noise_little_of_its_colours_and_an_effect_all():
    noise = np.random.default_rng(0).normal(0.8, 0.01, size=(4, 4, 4))
    axes = {"x": range(4), "y": range(4)}

    def share_of_colours(slope, seeds=4):
        sweep = made_up(lambda x, y, seed: noise[x, y, seed] + slope * x, axes, seeds)
        cells = drawn(figures.heat_map, sweep).sheets[0].axes[0].collections[0]
        return np.ptp(cells.get_array()) / np.ptp(cells.get_clim())

    assert share_of_colours(0) < 0.2
    assert share_of_colours(0, seeds=1) < 0.2
    assert share_of_colours(1) == pytest.approx(1)


def test_no_interval_passes_what_is_possible():
    inputs = {"env.id": "weightmax/Multiplexer-v0"}
    sweep = made_up(lambda x, seed: 1 - x * seed, {"x": [0.5, 1]}, seeds=2, inputs=inputs)
    for figure, column in [(figures.effect, "mean_return"), (figures.learning_curves, "return")]:
        rows = drawn(figure, sweep, column).numbers
        assert {(row["low"], row["high"]) for row in rows} == {(-1, 1)}
    assert sweep.summary()["high"].to_list() == [1, 1]
    assert sweep.overview()[1][2] == "0.750 [-1.000, 1.000]"


def test_lines_and_panels_that_do_not_fit_go_on_and_those_left_out_are_named(monkeypatch):
    monkeypatch.setattr(figures, "MOST_PANELS", 2)
    monkeypatch.setattr(figures, "MOST_SHEETS", 2)
    sweep = made_up(lambda x, seed: x, {"x": range(35)}, seeds=1)
    sheets, numbers, left_out = drawn(figures.learning_curves, sweep, "return")
    heights = [line.get_ydata()[0] for s in sheets for panel in s.axes for line in panel.lines]
    assert (heights, left_out) == (list(range(28)), ["x: 28 to 34"])
    assert {row["x"] for row in numbers} == set(range(35))


def of_equal_steps(ends_by_delay, steps):
    runs = []
    for delay, ends in ends_by_delay.items():
        curve = Curve(np.arange(1, len(ends) + 1), np.array(ends), np.diff(ends, prepend=0) * 1.0)
        runs.append(Run({"delay": delay}, 0, {"episodes": len(ends), "steps": steps}, curve))
    return Sweep("made up", ["delay"], runs)


def test_runs_of_equal_steps_are_drawn_against_steps_even_with_one_seed():
    sweep = of_equal_steps({1: [30, 60], 9: range(10, 61, 10)}, 60)
    panel = drawn(figures.learning_curves, sweep, "return").sheets[0].axes[0]
    assert [line.get_xydata()[-1].tolist() for line in panel.lines] == [[60, 30], [60, 10]]


def test_a_walker_that_is_stuck_has_long_episodes_rather_than_a_short_curve():
    sweep = of_equal_steps({1: range(5, 101, 5), 9: [5, 10]}, 100)
    free, stuck = drawn(figures.learning_curves, sweep, "steps_per_episode").sheets[0].axes[0].lines
    assert free.get_ydata() == pytest.approx([5] * 10)
    assert stuck.get_ydata() == pytest.approx([5] + [90] * 9)


def test_axes_have_words_and_units_and_ticks_have_no_paths():
    assert axis_name("timing.reward.delay") == "reward delay (ticks per hop)"
    assert axis_name("interventions.lesion.step") == "time of lesion (steps)"
    assert axis_name("cnr.gate_rate") == "cnr gate rate"
    assert value_names(["/my data/worm.csv", r"C:\graphs\fly.gml"]) == ["worm", "fly"]
    assert value_names(["/x/a/net.csv", "/x/b/net.csv", "/x/c.csv"]) == [
        "a/net.csv",
        "b/net.csv",
        "c",
    ]
    assert value_names(["g = /x/a.csv, n = 1", "weightmax/Grid-v0"]) == [
        "g = a, n = 1",
        "weightmax/Grid-v0",
    ]
    assert value_names(["timing.period = 2"]) == ["clock period (ticks)\n= 2"]
    assert len(set(value_names(["long " * 40 + end for end in "ab"]))) == 2
