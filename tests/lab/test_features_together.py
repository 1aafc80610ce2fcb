"""Where signs, prices, users' rules, interventions, `start_from` and the analysis meet."""

import networkx as nx
import numba
import numpy as np
import pytest

import weightmax
from weightmax import InputError, Simulation

TASK = {"env": {"id": "weightmax/Multiplexer-v0", "options": {"address_bits": 1}}, "episodes": 300}


@numba.njit
def contrary(w, z, reward, gain=1.0):
    return -gain * reward * z


def idle(w, z, reward):
    return 0.0 * z


def never_zero(drive, u):
    return (1.0, 0.1) if u < 0.5 else (-1.0, -0.1)


@weightmax.with_state(tired=0.0)
def tiring(drive, u, state):
    return (1.0, 0.1) if u < 0.5 else (0.0, -0.1)


class Quiet(weightmax.PythonAgent):
    def on_mail(self, inbox, outbox):
        pass


def ring(signed=False):
    graph = nx.DiGraph([(f"s{i}", f"n{j}") for i in range(3) for j in range(4)])
    graph.add_edges_from((f"n{j}", end) for j in range(4) for end in (f"n{(j + 1) % 4}", "out"))
    nx.set_node_attributes(graph, {"out": "output"} | {f"s{i}": "sensor" for i in range(3)}, "role")
    if signed:
        nx.set_node_attributes(graph, {"n0": 1, "n1": -1, "n2": 1, "n3": -1}, "sign")
        graph.edges["n1", "out"].update(fixed=True, initial_weight=-0.75)
    return graph


def test_a_users_update_is_compared_with_the_true_gradient():
    group = {"nodes": "out0", "update": contrary, "options": {"gain": 2.0}}
    result = weightmax.run("mux6", {"episodes": 300, "network.groups.mine": group})
    angles = weightmax.analyze(result, episodes=0, steps=8000).angles
    assert angles["angle"][-1] > 150


def test_silenced_neurons_are_not_judged():
    lesion = {"action": "silence", "step": 3000, "share": 0.33}
    result = weightmax.run("mux6", {"episodes": 4000, "interventions.x": lesion})
    analysis = weightmax.analyze(result, episodes=6000, steps=0)
    silenced = analysis.neurons.filter("silenced")
    assert len(silenced) == 8
    assert silenced["free_rider"].count() == silenced["contribution"].count() == 0
    assert analysis.neurons["contribution"].count() == 16
    assert "left silenced" in str(analysis)


def test_start_from_gives_way_to_signs_and_fixed_first_weights():
    with pytest.raises(InputError, match="would undo its edges' signs"):
        Simulation(TASK, graph=ring(signed=True), start_from=weightmax.run(TASK, graph=ring()))
    result = weightmax.run(TASK, {"network.unit": "bernoulli"}, graph=ring())
    with pytest.warns(weightmax.RunWarning, match="give way"):
        edges = Simulation(TASK, graph=ring(signed=True), start_from=result).graph().edges
    assert edges["n1", "out"]["weight"] == -0.75
    for supplier, sign in [("n0", 1), ("n1", -1), ("n2", 1), ("n3", -1)]:
        assert all(sign * weight >= 0 for *_, weight in edges(supplier, data="weight"))
    assert edges["s0", "n0"]["weight"] == result.weights["n0"]["weights"][0, 0]


def test_start_from_can_leave_a_units_state_behind():
    result = weightmax.run("mux6", {"episodes": 5, "network.groups.mine.unit": tiring})
    with pytest.warns(weightmax.RunWarning, match="nothing here uses: 'tired'"):
        plain = Simulation("mux6", start_from=result)
    assert np.array_equal(plain.agents["h1.0"].weights, result.weights["h1.0"]["weights"])


def test_a_rewired_edge_takes_the_sign_of_its_new_source():
    graph = nx.gnp_random_graph(12, 0.3, seed=1, directed=True)
    nx.set_node_attributes(graph, {node: (-1) ** node for node in graph}, "sign")
    for source, _, attributes in graph.edges(data=True):
        attributes["initial_weight"] = 0.5 * (-1) ** source
    changes = {"network.sensory": [0, 1], "network.motor": [10, 11], "network.rewire": True}
    edges = Simulation(TASK, changes, graph=graph).graph().edges(data="weight")
    inner = [(int(u), weight) for u, v, weight in edges if f"{u}{v}".isdigit()]
    assert len(inner) == len(graph.edges)
    assert all(weight * (-1) ** source > 0 for source, weight in inner)


def test_what_an_agent_must_see_to_itself_is_noted():
    changes = {"network.groups.mine": {"nodes": "n2", "agent": Quiet}, "learning.spike_price": 0.1}
    with pytest.warns(weightmax.RunWarning):
        notes = " ".join(Simulation(TASK, changes, graph=ring(signed=True)).notes)
    assert "place.input_signs" in notes
    assert "not subject to learning.spike_price" in notes


def test_a_price_reaches_the_weights_only_through_a_users_update():
    simulation = Simulation("mux6", {"network.groups.mine.update": idle, "learning.spike_price": 1})
    first = simulation.agents["h1.0"].weights.copy()
    simulation.advance(steps=10)
    assert simulation.agents["h1.0"].spikes
    assert np.array_equal(simulation.agents["h1.0"].weights, first)


def test_every_active_spike_counts_whatever_its_sign():
    simulation = Simulation(
        "spiking", {"network.groups.mine": {"nodes": "h1.0", "unit": never_zero}}
    )
    simulation.advance(steps=5)
    assert simulation.agents["h1.0"].spikes == simulation.agents["h1.0"].firings > 0
