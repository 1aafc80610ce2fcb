import re

import numpy as np
import pytest

from weightmax import InputError, plots


def test_the_interval_is_students():
    assert f"{plots.interval([1, 2, 3, 4, 10]):.3f}" == "4.000 [-0.390, 8.390]"  # t is 2.776
    assert f"{plots.interval([0.5])}" == "0.500"
    assert f"{plots.interval([0.1, 0.1, 0.1])}" == "0.100 [0.100, 0.100]"
    assert f"{plots.interval([190, 210])}" == "200 [73, 327]"  # Student's t is 12.706


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
def test_the_interval_holds_the_true_mean_as_often_as_it_says(seeds):
    _, low, high = plots.interval(np.random.default_rng(seeds).normal(size=(seeds, 1000)))
    assert ((low < 0) & (high > 0)).mean() == pytest.approx(0.95, abs=0.02)


def test_an_interval_stops_at_a_limit_unless_a_sample_disproves_it():
    assert f"{plots.interval([90, 96, 99], (0, 100)):.0f}" == "95 [84, 100]"
    assert f"{plots.interval([190, 210], (0, 100))}" == "200 [73, 327]"


@pytest.mark.parametrize(
    ("values", "scale", "remark"),
    [
        ([0, 0.3, 0.6, 0.8, 0.9], "linear", ""),
        (range(1, 51), "linear", ""),
        ([1, 4, 16, 256], "log", ", log scale"),
        ([0, 4, 16, 256], "symlog", ", log scale from 4"),
    ],
)
def test_a_scale_keeps_values_apart_and_says_what_it_is(values, scale, remark):
    _, axes = plots.figure()
    assert (plots.scale_to(axes, values), axes.get_xscale()) == (remark, scale)
    assert set(axes.get_xticks()) <= set(values)


def test_values_that_do_not_fit_their_places_are_refused():
    _, axes = plots.figure()
    for draw, message in [
        (lambda: plots.band(axes, [1, 2], [[1, 2, 3]]), "2 places on the x axis, but values for 3"),
        (lambda: plots.error_bars(axes, [1], [["a"]]), "expected numbers"),
        (lambda: plots.heat_map(axes, [[1, 2]], ["a"], ["b"]), "do not fit 1 rows and 1 columns"),
    ]:
        with pytest.raises(InputError, match=re.escape(message)):
            draw()
