"""The step, round trips and ledgers that the planner derives."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from probes import Script, chain

import weightmax
from weightmax import Simulation
from weightmax.runtime.graph.paths import longest, shortest, topological_order

NO_CRITIC = {"learning": {"critic": False}}


def test_the_worked_example_of_the_planner():
    changes = {"timing.spike.delay": 2, "timing.reward.delay": 5}
    plan = Simulation(NO_CRITIC, changes, graph=chain("s", "h", "out"), env=Script()).blueprint.plan
    assert plan.step == 6
    assert plan.worst_round_trip[1:3].tolist() == [20, 13]
    assert plan.ledger[1:3].tolist() == [4, 3]


@pytest.mark.parametrize("way", ["spike", "reward"])
def test_a_retime_to_less_spread_on_a_cycle_leaves_the_waits_as_they_began(way):
    def plan(**changes):
        graph = chain("s", "a", "out")
        graph.add_edge("a", "a")
        changes[f"timing.{way}.spread"] = 20
        return Simulation(NO_CRITIC, changes, graph=graph, env=Script()).blueprint.plan

    calm = {"action": "retime", "step": 50, way: {"spread": 0}}
    retimed, plain = plan(interventions={"calm": calm}), plan()
    for name in ("step", "window", "gather", "shortest_round_trip", "shortest_to_output"):
        np.testing.assert_array_equal(getattr(retimed, name), getattr(plain, name))
    assert (retimed.ledger >= plain.ledger).all()


channels = st.fixed_dictionaries(
    {"delay": st.integers(1, 12), "spread": st.sampled_from([0, 9]), "jitter": st.integers(0, 3)}
)
directions = st.fixed_dictionaries({"spike": channels, "reward": channels})


@settings(max_examples=25)
@given(directions, directions, st.sampled_from(["reactive", "clocked"]), st.sampled_from([None, 3]))
def test_no_reward_expires_across_a_retime(before, after, mode, step):
    changes = {
        "network.unit": "signed",
        "timing": {"mode": mode, "step": step, **before},
        "interventions.change": {"action": "retime", "step": 30, **after},
    }
    graph = chain("s", "a", "b", "out")
    graph.add_edge("a", "out")
    simulation = Simulation(NO_CRITIC, changes, graph=graph, env=Script())
    simulation.advance(steps=100)
    assert simulation.result().messages["expired"] == 0


SLOWER = {"action": "retime", "step": 100, "spike": {"delay": 8}}


@pytest.mark.parametrize("changes", [{"timing.spike.delay": 8}, {"interventions.slower": SLOWER}])
def test_in_a_one_step_task_the_step_grows_with_added_delay(changes):
    result = weightmax.run("mux6", changes)
    assert result.final_return > 0.9 and not result.notes


def test_an_evaluation_under_jitter_gets_a_step_that_fits():
    weightmax.run("mux6", out="a")
    assert weightmax.evaluate("a", {"timing.spike.jitter": 8}).mean_return > 0.85


@pytest.mark.parametrize(
    ("preset", "changes", "step"),
    [
        ("mux6", {}, 16),
        ("multiplexer", {}, 16),
        ("mux6", {"timing.spike.delay": 8}, 32),
        ("mux6", {"timing.spike.delay": 8, "timing.step": 16}, 16),
        ("mux6", {"timing.spike.delay": 8, "compatibility": "0.1.0"}, 16),
        ("mux6", {"timing.step": 5}, 5),
        ("mux6", {"timing.min_step": None}, 4),
        ("paper-cartpole", {"timing.mode": "reactive", "interventions.slower": SLOWER}, 4),
    ],
)
def test_a_step_that_is_set_holds_and_a_derived_one_has_a_floor(preset, changes, step):
    assert Simulation(preset, changes).blueprint.plan.step == step


lengths = st.dictionaries(
    st.tuples(st.integers(0, 7), st.integers(0, 7)), st.integers(0, 5), min_size=1
)


def arrays_of(edges):
    return np.array([(*ends, length) for ends, length in edges], np.int32).reshape(-1, 3).T


@given(lengths)
def test_shortest_paths_agree_with_networkx(edges):
    graph = nx.DiGraph([("start", 0, {"weight": 0}), ("start", 1, {"weight": 3})])
    graph.add_weighted_edges_from((*ends, length) for ends, length in edges.items())
    expected = nx.single_source_dijkstra_path_length(graph, "start")
    found = shortest(np.array([0, 3, *[np.inf] * 6]), *arrays_of(edges.items()))
    assert found.tolist() == [expected.get(node, np.inf) for node in range(8)]


@given(lengths, st.permutations(range(8)))
def test_longest_paths_agree_with_networkx(edges, rank):
    acyclic = [item for item in edges.items() if rank[item[0][0]] < rank[item[0][1]]]
    source, target, length = arrays_of(sorted(acyclic, key=lambda item: item[0][1]))
    order = topological_order(8, source, target)
    graph = nx.DiGraph()
    graph.add_weighted_edges_from((*ends, length) for ends, length in acyclic)
    found = longest(np.zeros(8), source[order], target[order], length[order])
    assert found.max() == nx.dag_longest_path_length(graph)


def test_a_negative_length_is_refused_rather_than_followed_for_ever():
    with pytest.raises(ValueError, match="negative"):
        shortest(np.zeros(1), *arrays_of([((0, 0), -1)]))
