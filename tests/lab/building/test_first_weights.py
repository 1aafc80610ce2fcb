"""First weights on graphs with cycles, signs, and fixed edges."""

import networkx as nx
import numpy as np
import pytest
from graph_support import TINY, edges, network, written

import weightmax
from weightmax import InputError, Simulation
from weightmax.storage import run_folder

CELLS = range(30)
POPULATIONS = {"network": {"sensory": [*CELLS], "motor": [*CELLS]}}


def complete():
    """Every cell is fed by the three sensors and feeds the output, so its other edges feed back."""
    return nx.complete_graph(CELLS, nx.DiGraph)


def weights_of(simulation):
    return {(u, v): weight for u, v, weight in simulation.graph().edges(data="weight")}


def test_feedback_starts_at_zero_and_the_rest_by_the_forward_inputs():
    weights = weights_of(Simulation(TINY, POPULATIONS, graph=complete()))
    assert {weights[str(u), str(v)] for u, v in complete().edges} == {0}
    from_sensors = [weight for (source, _), weight in weights.items() if source.startswith("s")]
    assert np.var(from_sensors) == pytest.approx(1 / 3, rel=0.25)


def test_feedback_learns_more_slowly():
    def moved(changes):
        simulation = Simulation(TINY | POPULATIONS, changes, graph=complete())
        while not weights_of(simulation)["0", "1"]:
            simulation.advance(steps=1)
        return weights_of(simulation)["0", "1"]

    assert moved({}) == pytest.approx(0.3 * moved({"learning.feedback_rate": 1}))


def test_the_defaults_for_cycles_are_not_those_of_a_stored_run():
    new = Simulation(TINY, POPULATIONS, graph=complete())
    assert (new.settings.network.unit, new.settings.learning.horizon) == ("signed", 0)
    old = Simulation(TINY, POPULATIONS | {"compatibility": "0.1.0"}, graph=complete())
    assert (old.settings.network.unit, old.settings.learning.entropy) == ("bernoulli", 0)
    assert all(weights_of(old).values())


def test_weights_keep_their_signs_and_fixed_ones_their_values():
    graph = complete()
    nx.set_node_attributes(graph, {0: "Inhibitory", 1: 1, 2: "excitatory"}, "sign")
    graph.edges[2, 3]["sign"] = -1
    graph.edges[4, 5]["fixed"] = True
    graph.edges[5, 4].update(fixed="true", initial_weight=0.25)
    simulation = Simulation(TINY, POPULATIONS, graph=graph)
    first = weights_of(simulation)
    assert simulation.settings.network.unit == "bernoulli"
    for _ in range(3):
        simulation.advance(steps=50)
        weights = weights_of(simulation)
        sent = {cell: np.array([w for (u, _), w in weights.items() if u == cell]) for cell in "013"}
        assert sent["0"].max() <= 0 <= sent["1"].min() and sent["0"].any() and sent["1"].any()
        assert sent["3"].min() < 0 < sent["3"].max()
        assert weights["2", "3"] <= 0
        assert (weights["4", "5"], weights["5", "4"]) == (first["4", "5"], 0.25)
    assert first["4", "5"] != 0


def test_signs_come_from_a_table_of_nodes_and_apply_to_synapse_counts():
    written("n.csv", "pre,post,synapses,fixed\na,c,3,TRUE\nb,c,1,\n")
    written("cells.csv", "name,sign\na,inhibitory\nb,+1\nc,\n")
    source = {"graph": "n.csv", "nodes": "cells.csv", "weight_attribute": "synapses"}
    changes = {"network": source | {"sensory": ["a", "b"], "motor": "c", "scale_weights": True}}
    weights = weights_of(Simulation(TINY, changes))
    assert (weights["a", "c"], weights["b", "c"]) == (-0.75, 0.25)
    result = weightmax.run(TINY, changes, out="run")
    assert run_folder.rebuild("run").run().fingerprint == result.fingerprint


@pytest.mark.parametrize(
    ("sign", "words"),
    [
        ("GABA", "node '0' has sign = 'GABA'; expected excitatory or inhibitory"),
        (0.5, "node '0' has sign = 0.5"),
        (1, "edge '0' -> '1' is excitatory by its sign, but its first weight is negative"),
    ],
)
def test_a_sign_that_cannot_be_followed_is_refused(sign, words):
    graph = complete()
    graph.nodes[0]["sign"], graph.edges[0, 1]["initial_weight"] = sign, -1
    with pytest.raises(InputError, match=words):
        Simulation(TINY, POPULATIONS, graph=graph)


def test_a_graph_that_is_passed_again_to_a_stored_run_is_read_as_it_was():
    graph, old = complete(), POPULATIONS | {"compatibility": "0.1.0", "timing.spike.jitter": 9}
    plain = weightmax.run(TINY, old, graph=graph)
    graph.nodes[0]["sign"] = "GABA"
    graph.edges[0, 1].update(fixed=True, feedback=False)
    nx.set_edge_attributes(graph, 5, "tail")
    assert weightmax.run(TINY, old, graph=graph).fingerprint == plain.fingerprint


def test_an_edge_that_rewiring_moves_loses_its_mark_as_feedback():
    graph = nx.gnm_random_graph(30, 100, 0, directed=True)
    nx.set_edge_attributes(graph, False, "feedback")
    topology = network(graph, rewire=True, **POPULATIONS["network"])
    assert edges(topology, "feedback").keys() < {(str(u), str(v)) for u, v in graph.edges}
