"""Whole runs learn as well as expected. The targets come from an independent prototype."""

import itertools

import networkx as nx
import numpy as np
import pytest

from weightmax import Simulation, run

pytestmark = pytest.mark.slow

SEEDS = range(4)
CLOCKED = {"mode": "clocked", "period": 4, "step": 24}
TIMINGS = {
    "lockstep": {"mode": "lockstep"},
    "delay 16": {"reward": {"delay": 16}},
    "delay 64": {"reward": {"delay": 64}},
    "spread": {"reward": {"delay": 16, "spread": 64}},
    "jitter": {"reward": {"delay": 16, "jitter": 64}},
    "loss": {"reward": {"loss": 0.3}},
    "clocked": CLOCKED,
    "clocked and rough": CLOCKED | {"reward": {"delay": 24, "jitter": 24, "loss": 0.1}},
}


def mux6_return(timing, learning):
    changes = {"timing": TIMINGS[timing], "learning": learning}
    return np.mean([run("mux6", changes, seed=seed).mean_return for seed in SEEDS])


@pytest.mark.parametrize("timing", TIMINGS)
def test_receipts_learn_under_every_timing(timing):
    assert mux6_return(timing, {"credit": "receipt"}) >= 0.82


@pytest.mark.parametrize(
    ("timing", "credit", "trace_decay", "expected"),
    [
        ("lockstep", "trace", 0, 0.87),
        ("delay 16", "trace", 0.8, 0.26),
        ("delay 16", "aligned", 0, 0.86),
        ("delay 64", "trace", 0.8, 0.01),
        ("delay 64", "aligned", 0, 0.87),
        ("spread", "trace", 0.8, 0.16),
        ("spread", "aligned", 0.5, 0.35),
        ("jitter", "trace", 0.8, 0.05),
        ("jitter", "aligned", 0.8, 0.16),
        ("clocked", "trace", 0.8, 0.29),
    ],
)
def test_the_other_credits_suffer_as_expected(timing, credit, trace_decay, expected):
    measured = mux6_return(timing, {"credit": credit, "trace_decay": trace_decay})
    assert measured == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize(("timing", "expected"), [("lockstep", 0.55), ("jitter", 0.56)])
def test_one_global_reward_is_slower_but_bears_jitter(timing, expected):
    assert mux6_return(timing, {"rule": "global-reinforce"}) == pytest.approx(expected, abs=0.15)


SENSORS, FIRST, SECOND, OUT = range(6), range(6, 22), range(22, 30), [30]
EXTRA_EDGES = {
    "skips": [*itertools.product(SENSORS[:2], SECOND), *itertools.product(FIRST[::2], OUT)],
    "cycles": [*zip(SECOND, FIRST, strict=False), *itertools.permutations(SECOND[:3], 2), (9, 9)],
}


@pytest.mark.parametrize("shape", EXTRA_EDGES)
@pytest.mark.parametrize("reward", [{}, {"delay": 16, "jitter": 16}], ids=["prompt", "jittery"])
def test_other_graphs_learn_with_bounded_traffic(shape, reward):
    layers = itertools.pairwise([SENSORS, FIRST, SECOND, OUT])
    graph = nx.DiGraph(edge for pair in layers for edge in itertools.product(*pair))
    graph.add_edges_from(EXTRA_EDGES[shape])
    simulation = Simulation("mux6", {"learning.rate": 0.01, "timing.reward": reward}, graph=graph)
    sent = [0]
    for _ in range(10):
        simulation.advance(steps=4000)
        sent.append(simulation.result().messages["sent"])
    assert simulation.result().final_return > 0.8
    # A layered graph takes at most 2 messages per edge and step: a spike and a reward.
    assert np.diff(sent).max() / 4000 / graph.number_of_edges() < 4


def test_cartpole_learns_with_every_neuron_on_its_own_clock():
    changes = {"episodes": 300, "timing.mode": "clocked"}
    finals = [run("paper-cartpole", changes, seed=seed).final_return for seed in range(3)]
    assert np.mean(finals) > 200  # acting at random gets 22
