"""A network's sensors for its own last actions."""

import gymnasium
import networkx as nx
import numpy as np
import pytest
from gymnasium import spaces
from probes import Script, both_engines, chain, tapped

import weightmax
from weightmax import InputError, Simulation

LATE = {"env.id": "CartPole-v1", "network.hidden": [6, 4], "steps": 300} | {
    "timing.step": 4,
    "timing.spike.delay": 4,
}
pytestmark = pytest.mark.filterwarnings("ignore::weightmax.RunWarning")


def sensed(env, steps, remembered=2, engine="compiled"):
    """By action sensor, the value that it sent at each step."""
    changes = {"network.recent_actions": remembered}
    simulation, tap = tapped(chain("s", "h", "out"), changes, env, engine=engine)
    simulation.advance(steps=steps)
    topology = simulation.blueprint.topology
    return {
        name: [row.value for row in tap.rows("spike", sender=name, receiver="out")]
        for name in topology.names[1 : topology.sensors]
    }


@pytest.mark.parametrize("engine", both_engines)
def test_two_choices_are_sensed_as_signs_until_the_episode_ends(engine):
    env = Script(length=5)
    found, signs = sensed(env, 9, engine=engine), [2 * action - 1 for action in env.actions]
    assert set(signs) == {-1, 1}
    assert found == {
        "action-1": [0, *signs[:4], 0, *signs[5:9]],
        "action-2": [0, 0, *signs[:3], 0, 0, *signs[5:8]],
    }


def test_more_choices_have_a_sensor_each():
    found = sensed(env := Script(choices=3), 30, remembered=1)
    assert list(found) == ["action-1=0", "action-1=1", "action-1=2"]
    assert np.array_equal(np.transpose(list(found.values()))[1:], np.eye(3)[env.actions])


def test_an_amount_is_scaled_to_its_bounds():
    env = Script()
    env.action_space = spaces.Box(10, 14, (1,))
    found = sensed(env, 30, remembered=1)
    assert found["action-1"][1:] == pytest.approx((np.ravel(env.actions) - 12) / 2, abs=1e-6)


def test_each_output_has_its_own_sensors():
    env = Script()
    env.action_space = spaces.MultiDiscrete([3, 2])
    changes = {"network.recent_actions": 1, "network.hidden": [2]}
    simulation = Simulation({}, changes, env=env)
    simulation.advance(steps=7)
    assert simulation.blueprint.topology.names[1:5] == [
        *(f"action0-1={choice}" for choice in range(3)),
        "action1-1",
    ]
    first, second = env.actions[-1]
    assert simulation.world.me.recent.readings.tolist() == [*np.eye(3)[first], 2 * second - 1]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 3),
        ({"timing.spike.delay": 1}, 0),
        ({"timing.spike.delay": 100}, 16),
        ({"network.recent_actions": 0}, 0),
        ({"network.recent_actions": 20}, 20),
        ({"compatibility": "0.1.0"}, 0),
        ({"env.id": "weightmax/Multiplexer-v0"}, 0),
    ],
)
def test_by_default_as_many_are_sensed_as_can_be_late(changes, expected):
    simulation = Simulation(LATE, changes)
    assert simulation.settings.network.recent_actions == expected
    assert simulation.blueprint.topology.action_sensors == expected
    told = any("more sensors" in note for note in simulation.notes)
    assert told == (expected > 0 and "network.recent_actions" not in changes)


def test_the_first_layer_the_output_and_the_critic_hear_them_within_a_tick():
    retime = {"action": "retime", "step": 5, "spike": {"delay": 7}}
    simulation = Simulation(LATE, {"network.recent_actions": 3, "interventions.slow": retime})
    weights, blueprint = simulation.weights(), simulation.blueprint
    inputs = [weights[name]["weights"].shape[1] - 1 for name in ("h1.0", "h2.0", "out0")]
    assert inputs == [4 + 3, 6, 4 + 3]
    assert len(weights["critic"]["layer0"]) == 4 + 3 + 1
    assert blueprint.sizes()["neurons by depth"] == [6, 4, 1]
    told = blueprint.topology.tells_actions(blueprint.edges.source)
    assert set(blueprint.timeline.retimed.slowest_spike[told]) == {1}


def test_a_graph_keeps_its_attributes_and_names():
    graph = nx.DiGraph([("s", "action-1", {"delay": 9}), ("action-1", "out", {"delay": 2})])
    graph.nodes["action-1"]["rate"] = 0.25
    changes = {"timing.step": 4, "network.recent_actions": 1}
    simulation = Simulation({}, changes, graph=graph, env=Script())
    topology, delays = simulation.blueprint.topology, simulation.blueprint.edges.spike.delay
    assert {topology.edge_name(edge): delays[edge] for edge in range(4)} == {
        "'s' -> 'action-1'": 9,
        "'(action-1)' -> 'action-1'": 1,
        "'(action-1)' -> 'out'": 1,
        "'action-1' -> 'out'": 2,
    }
    assert simulation.agents["action-1"].place.rate == 0.25


@pytest.mark.parametrize("from_graph", [False, True])
def test_a_stored_network_keeps_its_action_sensors_under_other_timing(from_graph, tmp_path):
    graph = nx.DiGraph([*((f"s{i}", "h") for i in range(4)), ("h", "out")]) if from_graph else None
    trained = weightmax.run(LATE, graph=graph, out=tmp_path / "run")
    assert trained.settings.network.recent_actions > 0
    prompt = {"timing.spike.delay": 1, "episodes": 3}
    tried = weightmax.evaluate(tmp_path / "run", prompt)
    going_on = Simulation(LATE, prompt, graph=graph, start_from=trained).weights()
    output = "out" if from_graph else "out0"
    for weights in (tried.weights, going_on):
        assert np.array_equal(weights[output]["weights"], trained.weights[output]["weights"])
    assert weightmax.load_policy(trained)(np.zeros(4)) in (0, 1)
    assert len(weightmax.load_trace(tmp_path / "run", steps=250).why(output, 250))
    with pytest.raises(InputError, match="keeps its shape"):
        weightmax.evaluate(trained, {"network.recent_actions": 9})


def test_start_from_brings_its_own_number_of_them():
    trained = weightmax.run(LATE, {"network.recent_actions": 0})
    assert Simulation(LATE, start_from=trained).settings.network.recent_actions == 0


def test_they_are_part_of_the_state():
    first, second = (Simulation(LATE, env=gymnasium.make("CartPole-v1")) for _ in range(2))
    first.advance(steps=7)
    assert first.world.me.recent.readings.all()
    second.society.restore(first.society.state())
    assert np.array_equal(second.world.me.recent.readings, first.world.me.recent.readings)


def test_cnr_refuses_them():
    with pytest.raises(InputError, match=r"no use for network\.recent_actions"):
        Simulation("cnr-open", {"network.recent_actions": 1})


ON_A_GRAPH = {key: value for key, value in LATE.items() if key != "network.hidden"}


def small_graph(*more):
    graph = nx.DiGraph([*((f"s{i}", "a1") for i in range(4)), ("a1", "b"), ("b", "out"), *more])
    graph.nodes["out"]["role"] = "output"
    return graph


def test_neurons_behind_an_output_keep_their_depths(tmp_path):
    graph, rates = small_graph(("out", "c"), ("c", "b")), {"learning.rate": [0.01] * 5}
    weightmax.run({}, ON_A_GRAPH | rates, graph=graph, out=tmp_path / "run")
    topology = weightmax.load_run(tmp_path / "run").topology
    depths = dict(zip(topology.names, topology.depth.tolist(), strict=True))
    assert [depths[name] for name in ("action-1", "a1", "b", "c", "out")] == [0, 1, 2, 4, 5]


def cutting(source, changes=ON_A_GRAPH):
    cut = {"interventions.cut": {"action": "cut", "step": 0, "source": source}}
    return Simulation({}, changes | cut, graph=small_graph())


@pytest.mark.parametrize("source", ["action-1", ["s0", "action-1"], "s0, action-1", "action-[1]"])
def test_an_intervention_can_name_derived_action_sensors(source):
    simulation = cutting(source)
    graph = simulation.graph()
    assert (graph.out_degree("action-1"), graph.out_degree("action-2")) == (0, 2)
    assert graph.out_degree("s0") == ("s0" not in source)
    assert not any("also matches" in note for note in simulation.notes)
    with pytest.raises(InputError, match="matches no node"):
        cutting(source, {"env.id": "CartPole-v1"})


def test_a_pattern_that_happens_to_match_action_sensors_gets_a_note():
    note = "interventions.cut.source = '*1' also matches action sensors: 'action-1'"
    assert note in cutting("*1").notes


@pytest.mark.parametrize(("before", "now"), [(0, 2), (3, 1)])
def test_start_from_can_change_the_number_of_recent_actions(before, now):
    trained = weightmax.run({}, LATE | {"network.recent_actions": before})
    simulation = Simulation({}, LATE | {"network.recent_actions": now}, start_from=trained)
    old, new = trained.weights["critic"]["layer0"], simulation.weights()["critic"]["layer0"]
    shared = [*range(4 + min(before, now)), -1]
    assert len(new) == 5 + now and np.array_equal(new[shared], old[shared])


def test_a_late_run_says_if_its_start_keeps_it_from_sensing_its_actions():
    trained = weightmax.run({}, LATE | {"timing.spike.delay": 1})
    assert "set network.recent_actions" in Simulation({}, LATE, start_from=trained).notes[-1]


def test_a_late_runs_graph_can_be_run_again():
    first = Simulation({}, ON_A_GRAPH, graph=small_graph())
    graph, steps = first.graph(), first.settings.network.recent_actions
    with pytest.raises(InputError, match=f"needs network.recent_actions = {steps}"):
        Simulation({}, ON_A_GRAPH, graph=graph)
    again = Simulation({}, ON_A_GRAPH | {"network.recent_actions": steps}, graph=graph)
    assert again.run().fingerprint == first.run().fingerprint


def test_a_rewired_control_leaves_their_edges_alone():
    graph = nx.DiGraph()
    for i in range(4):
        nx.add_path(graph, [f"s{i}", f"a{i}", f"b{i}", "out"])
    rewired = Simulation({}, ON_A_GRAPH | {"network.rewire": True}, graph=graph).graph()
    assert set(graph.edges) - set(rewired.edges)
    assert set(rewired["action-1"]) == {"a0", "a1", "a2", "a3", "out"}
