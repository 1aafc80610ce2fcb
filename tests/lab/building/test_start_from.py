"""`start_from` puts each weight on the edge that it was learned on."""

import networkx as nx
import pytest

import weightmax
from weightmax import InputError, Simulation

SMALL = {"episodes": 30, "env.options.address_bits": 1, "network.hidden": [3, 2]}


@pytest.fixture(scope="module")
def trained():
    simulation = Simulation("mux6", SMALL)
    return simulation.run(), simulation.graph()


def weights(graph):
    return nx.get_edge_attributes(graph, "weight")


def test_a_rewired_graph_keeps_the_weights_of_the_edges_that_it_shares(trained):
    result, before = trained
    graph = before.copy()
    graph.remove_edge("h1.2", "h2.0")
    graph.add_edge("s0", "h2.0")
    changes = SMALL | {"learning.rate": 0.01}
    simulation = Simulation("mux6", changes, graph=graph, start_from=result)
    fresh = weights(Simulation("mux6", changes, graph=graph).graph())
    expected = {edge: weights(before).get(edge, first) for edge, first in fresh.items()}
    assert weights(simulation.graph()) == expected
    assert simulation.agents["h2.0"].weights[0, -1] == result.weights["h2.0"]["weights"][0, -1]
    assert "1 edges are new and start afresh, and 1 of its edges are gone" in simulation.notes[-1]


def test_the_order_of_the_nodes_does_not_matter(trained):
    result, before = trained
    order = {"network.sensors": ["s2", "s0", "s1"]}
    simulation = Simulation("mux6", SMALL | order, graph=before, start_from=result)
    assert weights(simulation.graph()) == weights(before)
    assert not any("start_from" in note for note in simulation.notes)


class Keeper(weightmax.PythonAgent):
    def __init__(self, place):
        super().__init__(place)
        self.weights = place.weights.copy()

    def on_mail(self, inbox, outbox):
        pass


def test_a_python_agent_whose_inputs_have_changed_is_refused(trained):
    result, graph = trained
    changes = {"network.sensors": ["s2", "s0", "s1"], "network.groups.g.agent": Keeper}
    with pytest.raises(InputError, match=r"cannot be matched to 'h1\.0'"):
        Simulation("mux6", SMALL | changes, graph=graph, start_from=result)


def test_weights_stay_with_the_units_that_they_were_learned_in():
    grid = {"env.id": "weightmax/Grid-v0", "steps": 5}
    result = weightmax.run(grid, {"network.last_logit": "zero"})
    network = Simulation(grid, start_from=result).settings.network
    assert (network.unit, network.last_logit) == ("bernoulli", "zero")
