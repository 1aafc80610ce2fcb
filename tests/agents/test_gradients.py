"""The learning rules against exact gradients, on networks small enough to enumerate."""

from itertools import pairwise

import numpy as np
import pytest

from weightmax.demos._enumeration import Outcomes
from weightmax.demos.invisible_hand import first_network, sampled, update_of

SHAPES = {"one hidden layer": [3, 4, 1], "two hidden layers": [3, 3, 2, 1]}


def random_network(sizes, seed, scale=1.0):
    """`scale` multiplies the weights that leave hidden units."""
    rng = np.random.default_rng(seed)
    first, *rest = (rng.normal(size=(n, m + 1)) for m, n in pairwise(sizes))
    return [first, *(scale * layer for layer in rest)]


@pytest.mark.parametrize("sizes", SHAPES.values(), ids=SHAPES)
def test_global_reinforce_follows_the_slope_of_the_expected_reward(sizes):
    network = random_network(sizes, 0)
    slopes = np.zeros_like(network[0])
    for place in np.ndindex(slopes.shape):
        nudge = np.zeros_like(slopes)
        nudge[place] = 1e-5
        up, down = (Outcomes([network[0] + d, *network[1:]]) for d in (nudge, -nudge))
        slopes[place] = (up.expected_reward() - down.expected_reward()) / 2e-5
    outcomes = Outcomes(network)
    assert outcomes.chance.sum() == pytest.approx(1)
    assert np.abs(slopes).max() > 1e-3
    np.testing.assert_allclose(outcomes.gradient(), slopes, atol=1e-9)
    np.testing.assert_allclose(outcomes.update("global-reinforce").mean, slopes, atol=1e-9)


@pytest.mark.parametrize("sizes", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("seed", range(3))
def test_the_error_of_weight_maximization_shrinks_with_the_weights(sizes, seed):
    errors = []
    for scale in (1, 0.1, 0.01, 0.001):
        outcomes = Outcomes(random_network(sizes, seed, scale))
        # Each hop of payment doubles the update, which only changes the rate.
        update = outcomes.update("weight-max").mean / 2 ** (len(sizes) - 2)
        gradient = outcomes.gradient()
        errors.append(np.linalg.norm(update - gradient) / np.linalg.norm(gradient))
    assert errors[0] > 0.03
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.001


def simulated_update(changes, seed, batches):
    return update_of(sampled(changes, seed, batches))


def standard_errors_apart(measured, exact_mean, steps):
    return np.linalg.norm(measured.mean - exact_mean.ravel()) / np.sqrt(measured.variance / steps)


def test_global_reinforce_is_unbiased_in_the_simulator():
    gradient = Outcomes(first_network(0)).gradient()
    measured = simulated_update({"learning.rule": "global-reinforce"}, seed=0, batches=200)
    assert standard_errors_apart(measured, gradient, 200_000) < 2
    assert standard_errors_apart(measured, 0.8 * gradient, 200_000) > 2


@pytest.mark.parametrize("rule", ["weight-max", "global-reinforce", "ste"])
def test_the_simulator_makes_the_enumerated_update(rule):
    exact = Outcomes(first_network(1)).update(rule)
    changes = {"learning.rule": rule, "timing.mode": "lockstep"}
    measured = simulated_update(changes, seed=1, batches=60)
    assert standard_errors_apart(measured, exact.mean, 60_000) < 2
    assert measured.variance == pytest.approx(exact.variance, rel=0.25)


def test_receipts_keep_the_expected_update_under_jitter_and_a_trace_does_not():
    exact = Outcomes(first_network(1)).update("weight-max")
    jitter = {"timing.reward.jitter": 32}
    receipt = simulated_update(jitter, seed=1, batches=40)
    trace = simulated_update(jitter | {"learning.credit": "trace"}, seed=1, batches=40)
    assert standard_errors_apart(receipt, exact.mean, 40_000) < 2
    assert standard_errors_apart(trace, exact.mean, 40_000) > 10
