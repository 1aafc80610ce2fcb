"""Channels with a capacity: who waits, who is dropped, and what queueing theory says of both."""

from collections import deque
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from probes import Wiretap
from random_cases import random_case
from test_interventions import logged, simulation

import weightmax
from weightmax.runtime.formats.trace_file import DROPPED, LOST, EventKind

ONE_NEURON = {"network.hidden": [1], "learning.rate": 0, "network.recent_actions": 0}


def journeys(changes, steps, ends=("s0", "h1.0"), **interventions):
    """On one channel, when each spike was sent, and when it came."""
    rows = logged(simulation(ONE_NEURON | changes, **interventions), steps)[EventKind.SPIKE]
    return np.array([(tick, due) for tick, *pair, due in rows if tuple(pair) == ends]).T


@pytest.mark.parametrize(("capacity", "queue"), [("1/4", 2), ("1/10", 3), ("3/10", 0), ("2/7", 5)])
def test_arrivals_are_those_of_a_queue_that_holds_each_message(capacity, queue):
    turn = 1 / Fraction(capacity)
    timing = {"delay": 3, "capacity": float(1 / turn), "queue": queue}
    sent, due = journeys({"timing.step": 2, "timing.spike": timing}, 200)
    waiting, free, expected = deque(), 0, []
    for tick in sent.tolist():
        while waiting and waiting[0] <= tick:
            waiting.popleft()
        leaves = int(start := max(free, tick))
        if leaves > tick and len(waiting) == queue:
            expected.append(DROPPED)
        else:
            waiting.append(leaves)
            free = start + turn
            expected.append(leaves + 3)
    assert due.tolist() == expected and DROPPED in expected


def poisson_traffic(period, turn, queue):
    clocks = {"mode": "clocked", "clock": "poisson", "period": period, "drift": 0, "step": 10**6}
    changes = {"timing": clocks | {"spike": {"capacity": 1 / turn, "queue": queue}}}
    return journeys(changes | {"learning.frozen": True}, 3, ("h1.0", "out0"))


def test_the_mean_wait_is_that_of_an_m_d_1_queue():
    sent, due = poisson_traffic(period=200, turn=100, queue=60)
    load = 100 / np.diff(sent).mean()
    assert (due > 0).all()
    # Pollaczek and Khinchine's formula.
    assert (due - sent - 1).mean() == pytest.approx(load * 100 / (2 * (1 - load)), rel=0.07)


def test_without_a_queue_the_share_dropped_follows_erlangs_formula():
    sent, due = poisson_traffic(period=200, turn=300, queue=0)
    load = 300 / np.diff(sent).mean()
    assert (due == DROPPED).mean() == pytest.approx(load / (1 + load), abs=0.015)


def test_a_lost_message_takes_its_turn_and_a_dropped_one_is_not_also_lost():
    timing = {"timing.step": 2, "timing.spike.capacity": 0.25, "timing.spike.queue": 1}
    _, plain = journeys(timing, 900)
    _, lossy = journeys(timing | {"timing.spike.loss": 0.3}, 900)
    assert ((lossy == plain) | (lossy == LOST) & (plain > 0)).all()
    assert (lossy[plain > 0] == LOST).mean() == pytest.approx(0.3, abs=0.06)


def test_a_retime_sets_and_lifts_a_capacity_but_not_on_the_worlds_channels():
    jam = {"action": "retime", "step": 10, "spike": {"capacity": 0.1, "queue": 1}}
    free = {"action": "retime", "step": 40, "spike": {"capacity": 0}}
    sent, due = journeys({"timing.step": 2}, 60, jam=jam, free=free)
    jammed = (sent > 20) & (sent <= 80)
    assert (due == sent + 1)[~jammed].all()
    assert set(np.diff(due[jammed & (due > 0)])) == {10}
    fast = {"timing.mode": "clocked", "timing.period": 1, "timing.spike.capacity": 0.1}
    sent, due = journeys(fast, 5, ("out0", "world"), jam=jam | {"step": 1})
    assert (due == sent + 1).all()
    with pytest.raises(weightmax.InputError, match="sets a capacity, but channels to and from"):
        simulation(jam=jam | {"target": "world"})


def congested(seed):
    case, random = random_case(seed), np.random.default_rng(seed)
    timing = case.settings["timing"]
    timing["step"] = timing["step"] or 6
    for way in ("spike", "reward"):
        timing[way] |= {"capacity": random.choice([0.03, 0.11, 1.5]), "queue": random.integers(4)}
    timing["reward"]["distribution"] = "gamma(a=2, scale=3)"
    return case


@pytest.mark.parametrize("seed", [0, 1, 2, 4, 5, 6, 7, 11])
def test_both_engines_agree_and_account_for_every_message(seed):
    case = congested(seed)
    runs = case.simulation(), case.simulation(engine="trio")
    tap = Wiretap(runs[0])
    result, on_trio = (run.run() for run in runs)
    assert (result.fingerprint, result.messages) == (on_trio.fingerprint, on_trio.messages)
    dues = np.array([row.due for row in tap.rows("spike", "reward", "reset", "letter")])
    counts = result.messages
    assert (counts["sent"], counts["in_flight"]) == (len(dues), (dues > runs[0].tick).sum())
    assert (counts["lost"], counts["dropped"]) == ((dues == LOST).sum(), (dues == DROPPED).sum())


@pytest.mark.parametrize(
    "changes",
    [
        {"timing.step": 4},
        {"timing.mode": "clocked", "timing.period": 3},
        {"timing.mode": "clocked", "network.spikes": "active", "network.unit": "bernoulli"},
        {"timing.step": 4, "interventions.a": {"action": "add", "step": 0, "source": "h2.*"}},
    ],
)
@pytest.mark.parametrize("queue", [0, 3])
def test_no_reward_expires_under_congestion(changes, queue):
    if "interventions.a" in changes:
        changes = changes | {"interventions.a.target": "h1.*", "learning.horizon": 2}
    jam = {"capacity": 0.02, "queue": queue}
    small = {"network.hidden": [4, 3], "network.unit": "signed", "episodes": 300}
    counts = weightmax.run("mux6", small | {"timing": {"spike": jam, "reward": jam}} | changes)
    assert counts.messages["dropped"] > 1000 and counts.messages["expired"] == 0


def test_a_trace_tells_dropped_from_lost():
    jam = {"capacity": 0.03, "queue": 2, "loss": 0.2}
    changes = {"episodes": 40, "network.hidden": [3, 2], "timing.step": 8, "timing.spike": jam}
    counts = weightmax.run("mux6", changes, out="run", trace={"steps": "all"}).messages
    trace = weightmax.load_trace("run")
    events, traffic = trace.events(), trace.stats().traffic
    for fate in ("lost", "dropped"):
        gone = events.filter(events["fate"] == fate)
        assert len(gone) == gone["arrives"].null_count() == traffic[fate].sum() == counts[fate] > 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"timing.spike": {"capacity": 1e-4, "queue": 500}}, "busy for 5,000,000 ticks"),
        ({"timing.reward.capacity": 1e-320}, r"timing\.reward\.capacity = .* the limit"),
        ({"timing.mode": "lockstep", "timing.spike.capacity": 1}, "lockstep derives"),
    ],
)
def test_an_impossible_capacity_is_refused(changes, words):
    with pytest.raises(weightmax.InputError, match=words):
        weightmax.Simulation("mux6", changes)


@pytest.mark.parametrize("compatibility", [None, "0.1.0"])
def test_a_capacity_that_is_the_weight_limits_nothing(compatibility):
    graph = nx.DiGraph()
    graph.add_edges_from([*((f"s{i}", "h") for i in range(4)), ("h", "out")], capacity=0.01)
    network = {"weight_attribute": "capacity", "scale_weights": False}
    settings = {"env": {"id": "CartPole-v1"}, "network": network, "compatibility": compatibility}
    made = weightmax.Simulation(settings, graph=graph)
    assert made.edge_weights() == pytest.approx([0.01] * 5)
    made.advance(steps=20)
    assert made.result().messages["dropped"] == 0
