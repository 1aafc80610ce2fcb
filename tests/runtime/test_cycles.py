"""Graphs with cycles or unequal paths: feedback edges, deadlines and the horizon."""

import runpy
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from graph_support import edges, network
from hypothesis import given, settings
from hypothesis import strategies as st
from probes import Script, chain, tapped

from weightmax import InputError, Simulation

ROLES = {"network.sensors": ["s"], "network.outputs": ["out"]}


def feedback_of(topology):
    ends = zip(topology.source[topology.feedback], topology.target[topology.feedback], strict=True)
    return {f"{topology.names[source]}>{topology.names[target]}" for source, target in ends}


def drawn(text, **marks):
    """A graph from words such as `s>a`. `marks` gives some edges' feedback, as in `a_b=True`."""
    graph = nx.DiGraph(word.split(">") for word in text.split())
    for edge, mark in marks.items():
        graph.edges[edge.split("_")]["feedback"] = mark
    return graph


def tangle(seed, cells=12, count=40, acyclic=False):
    graph = nx.gnm_random_graph(cells, count, seed, directed=True)
    graph = nx.DiGraph((u, v) for u, v in graph.edges if u < v or not acyclic)
    nx.add_path(graph, ["s", 0, 1, 2, "out"])
    graph.add_edges_from([("s", 3), (cells - 1, "out")])
    return graph


PAIR = "s>a s>b a>b b>a b>out"


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (drawn(PAIR), {"b>a"}),
        (drawn(PAIR + " a>out"), {"a>b", "b>a"}),
        (drawn("s>a s>b a>b b>out a>out"), set()),
        (drawn("s>a a>a a>b b>c c>a c>out"), {"a>a", "c>a"}),
        (drawn("s>out s>a a>b b>out out>a"), {"out>a"}),
        (drawn("s>out out>echo echo>out"), {"echo>out"}),
        (drawn("s>out out>c s>a a>b b>c c>out"), {"out>c"}),
        (drawn(PAIR, a_b=True), {"a>b"}),
        (drawn(PAIR + " a>out", b_a="FALSE"), {"a>b"}),
        (drawn("s>a a>out s>out", s_out=True), {"s>out"}),
    ],
)
def test_which_edges_are_feedback(graph, expected):
    assert feedback_of(network(graph, sensors="s", outputs="out")) == expected


@given(st.integers(0, 10**6), st.integers(0, 60))
def test_the_other_edges_form_no_cycle_and_reach_all_that_the_sensors_reach(seed, count):
    graph = tangle(seed, count=count)
    graph.add_edge("out", 7)
    topology = network(graph, sensors="s", outputs="out")
    forward = nx.DiGraph(edges(topology) - {(*word.split(">"),) for word in feedback_of(topology)})
    assert nx.is_directed_acyclic_graph(forward)
    assert nx.descendants(forward, "s") == set(map(str, nx.descendants(graph, "s")))


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (drawn(PAIR, b_a=False), "edge 'b' -> 'a' has feedback = false, which leaves a cycle"),
        (drawn(PAIR, b_out=True), "every path from a sensor to an output has an edge with"),
        (drawn(PAIR, b_a="maybe"), "feedback = 'maybe'; expected true or false"),
    ],
)
def test_marks_that_cannot_be_followed_are_refused(graph, words):
    with pytest.raises(InputError, match=words):
        tapped(graph, ROLES)


def test_an_edge_that_will_be_added_leaves_the_others_and_the_defaults_alone():
    add = {"action": "add", "step": 5, "source": "b", "target": "a"}
    graph, options = drawn("s>a s>b a>b a>out b>out"), {"env": Script()}
    plain = Simulation({}, graph=graph, **options)
    later = Simulation({"interventions": {"add": add}}, graph=graph, **options)
    assert feedback_of(later.blueprint.topology) == {"b>a"}
    assert later.settings.network == plain.settings.network
    assert later.settings.learning.rate == plain.settings.learning.rate


def test_a_stored_run_keeps_the_feedback_edges_and_windows_that_it_had():
    simulation, tap = tapped(drawn(PAIR + " s>out"), ROLES | {"compatibility": "0.1.0"})
    assert feedback_of(simulation.blueprint.topology) == {"a>b", "b>a"}
    simulation.advance(steps=1)
    assert [row.tick for row in tap.rows("firing", sender="out")] == [1, 2]


def test_the_worked_example_of_deadlines():
    changes = {"timing.spike.delay": 2, "timing.reward.delay": 5}
    simulation, tap = tapped(drawn("s>h h>out s>out"), changes)
    simulation.advance(steps=4)
    for name, due, trip in [("h", 2, 14), ("out", 4, 7)]:
        assert [row.tick for row in tap.rows("firing", sender=name)] == [*range(due, 24, 6)]
        assert tap.rows("credit", receiver=name, cause=0)[0].tick == due + trip


ways = st.fixed_dictionaries(
    {
        "delay": st.sampled_from([1, 1, 9]),
        "spread": st.sampled_from([0, 5]),
        "jitter": st.sampled_from([0, 7]),
    }
)


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.sampled_from([None, None, 2, 50]),
    ways,
    ways,
    st.sampled_from([0, 1, 8]),
    st.booleans(),
)
def test_a_neuron_fires_once_a_step_and_pays_at_most_twice_and_nothing_expires(
    seed, step, spike, reward, horizon, critic
):
    timing = {"step": step, "spike": spike, "reward": reward}
    changes = ROLES | {"timing": timing, "learning.horizon": horizon, "learning.critic": critic}
    simulation, tap = tapped(tangle(seed), changes, seed=seed)
    plan = simulation.blueprint.plan
    simulation.advance(ticks=30 * plan.step + int(plan.worst_round_trip.max()))
    fired = np.diff([row.tick for row in tap.rows("firing", sender="2")])
    assert set(fired) == {plan.step}
    paid = Counter(
        (row.sender, row.receiver, row.tick // plan.step)
        for row in tap.rows("reward")
        if row.sender not in ("world", "critic")
    )
    assert 1 <= max(paid.values()) <= (2 if horizon else 1)
    assert simulation.result().messages["expired"] == 0


@pytest.mark.parametrize("reward", [{}, {"delay": 16, "jitter": 30}])
def test_each_firing_is_paid_for_once_and_in_full(reward):
    simulation, tap = tapped(tangle(1, acyclic=True), ROLES | {"timing.reward": reward})
    simulation.advance(steps=80)
    for name in "012":
        (credit,) = tap.rows("credit", receiver=name, cause=3)
        rewards = [row.value for row in tap.rows("reward", receiver=name, number=3)]
        assert credit.value == pytest.approx(sum(rewards), rel=1e-4)
    assert len(tap.rows("reward", receiver="0", number=3)) > 1


def test_lost_spikes_move_no_firing():
    def firings(loss):
        simulation, tap = tapped(tangle(2), ROLES | {"timing.spike.loss": loss})
        simulation.advance(steps=30)
        return sorted((row.tick, row.sender) for row in tap.rows("firing"))

    assert firings(0.5) == firings(0)


def test_few_rewards_expire_for_spikes_that_were_read_again_after_a_loss():
    simulation, _ = tapped(tangle(2), ROLES | {"timing.spike.loss": 0.1, "learning.horizon": 0})
    simulation.advance(steps=300)
    assert simulation.result().messages["expired"] < 3


@pytest.mark.parametrize("horizon", [0, 1, 2, 6])
def test_a_lone_reward_is_passed_back_as_far_as_the_horizon(horizon):
    """Each hop over the self-loop reaches one firing back, and waits a step to be read."""
    graph = chain("s", "a", "out")
    graph.add_edge("a", "a", initial_weight=1)
    env = Script(rewards=[*[0] * 20, 1, *[0] * 99])
    simulation, tap = tapped(graph, {"learning.horizon": horizon}, env)
    simulation.advance(steps=60)
    reached = [row.cause for row in tap.rows("credit", receiver="a")]
    assert reached == [*range(20, 19 - (1 + horizon // 2 if horizon else 0), -1)]


def test_of_the_late_rewards_in_one_step_the_largest_is_passed_on():
    graph = chain("s", "a", "out")
    graph.add_edge("a", "a", initial_weight=2)
    env = Script(rewards=np.random.default_rng(0).normal(size=50) ** 3)
    simulation, tap = tapped(graph, {"learning.horizon": 100, "learning.feedback_discount": 1}, env)
    simulation.advance(steps=50)
    ages = set()
    for tick in sorted({row.tick for row in tap.rows("credit", receiver="a")})[3:]:
        *late, prompt = tap.rows("credit", receiver="a", tick=tick)
        largest = max(late, key=lambda row: abs(row.value))
        paid = {row.cause for row in tap.rows("reward", sender="a", tick=tick)}
        assert paid == {prompt.cause, largest.cause} - {0}  # The first firing read no feedback.
        ages.add(prompt.cause - largest.cause)
    assert len(ages) > 1


@pytest.mark.parametrize(
    "changes",
    [
        {"timing.mode": "clocked"},
        {"timing.mode": "lockstep"},
        {"timing.window": 0},
        {"learning.gather": 2},
        {"learning.credit": "aligned"},
        {"interventions.slow": {"action": "retime", "step": 20, "reward": {"delay": 9}}},
        {"interventions.slow": {"action": "retime", "step": 20, "spike": {"jitter": 9}}},
    ],
    ids=str,
)
def test_under_other_timings_too_nothing_is_sent_to_expire(changes):
    simulation, tap = tapped(tangle(3), ROLES | changes)
    simulation.advance(steps=200)
    assert simulation.result().messages["expired"] == 0
    paid = {f"{row.receiver}>{row.sender}" for row in tap.rows("reward")}
    assert paid & feedback_of(simulation.blueprint.topology)


def test_lockstep_reads_feedback_a_step_late_and_learns_before_the_next_step():
    graph = drawn("s>a a>b b>c c>out a>c c>a", a_c=True)
    simulation, tap = tapped(graph, ROLES | {"timing.mode": "lockstep", "learning.horizon": 0})
    simulation.advance(steps=5)
    fired = {name: [row.tick for row in tap.rows("firing", sender=name)] for name in "abc"}
    for source, target in ["ac", "ca"]:
        spike = tap.rows("spike", sender=source, receiver=target, number=2)[0]
        assert fired[target][2] < spike.due <= fired[target][3]
    for name in "abc":
        assert [
            row.tick <= fired[name][3] for row in tap.rows("credit", receiver=name, cause=2)
        ] == [True]


@pytest.mark.slow
def test_twelve_neurons_recall_a_cue():
    benchmark = runpy.run_path(Path(__file__).parents[2] / "benchmarks/connectome_learning.py")
    assert benchmark["recall"](seed=0).final_return > 0.88
