"""From a networkx graph to a topology."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weightmax
from weightmax import InputError
from weightmax.runtime.graph.convert import from_networkx, to_networkx
from weightmax.runtime.graph.paths import fewest_hops, strong_components
from weightmax.runtime.graph.topology import layered


def chain(nodes=None, **attributes):
    graph = nx.DiGraph([("a", "b", attributes), ("b", "c")])
    graph.add_nodes_from((nodes or {}).items())
    return graph


def test_roles_come_from_lists_then_attributes_then_edges():
    graph = nx.DiGraph([("s10", "h"), ("s2", "h"), ("h", "y"), ("y", "y")])
    assert from_networkx(graph).names == ["s2", "s10", "h", "y"]
    graph.add_nodes_from([("s10", {"Role": "Sensor", "index": "0"})])
    graph.add_nodes_from([("s2", {"Role": "sensor", "index": 1.0}), ("h", {"label": "Hub"})])
    assert from_networkx(graph).names == ["s10", "s2", "h", "y"]
    assert from_networkx(graph, ["s2"], ["Hub"]).names == ["s2", "s10", "y", "h"]


def test_roles_of_another_kind_do_not_matter_once_both_lists_are_given():
    assert from_networkx(chain({"b": {"role": "interneuron"}}), ["a"], ["c"]).count == 3


def test_edges_into_sensors_and_plain_weights_are_left_out():
    graph = chain(weight=7)
    graph.add_edge("c", "a", delay=2)
    topology = from_networkx(graph, ["a"], ["c"])
    assert (topology.source.tolist(), topology.edge_attributes) == ([0, 1], {})


def test_stray_nodes_run_once_roles_are_given():
    graph = nx.DiGraph([(0, 3), (1, 3), (3, 4), (3, "dead end"), ("unreached", 4)])
    graph.add_nodes_from([2, "alone"])
    network = {"sensors": [0, 1, 2], "outputs": [4]}
    changes = {"episodes": 50, "env.options.address_bits": 1, "learning.rate": 0.1}
    simulation = weightmax.Simulation("mux6", changes | {"network": network}, graph=graph)
    assert simulation.run().episodes == 50
    assert simulation.notes == [
        "no sensor reaches 2 of the neurons: 'alone', 'unreached'",
        "1 of the sensors cannot reach an output: '2'",
        "2 of the neurons cannot reach an output: 'alone', 'dead end'",
    ]


def test_a_topology_survives_networkx():
    graph = chain({"b": {"unit": "signed", "rate": "0.5"}}, delay=4)
    again = from_networkx(to_networkx(from_networkx(graph)))
    assert again.node_attributes == {"rate": {1: 0.5}, "unit": {1: "signed"}}
    np.testing.assert_array_equal(again.edge_attributes["delay"], [4, np.nan])
    assert from_networkx(to_networkx(layers := layered(11, [12], 2))).names == layers.names


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (nx.MultiDiGraph([("a", "b"), ("a", "b")]), "'a' -> 'b' appears 2 times"),
        (nx.Graph([("a", "b")]), "no sensor"),
        (nx.DiGraph([("a", float("nan"))]), "a node is called NaN"),
        (nx.DiGraph([("a", "b"), ("c", "c"), ("c", "d"), ("d", "c"), ("d", "e")]), "output 'e'"),
        (nx.DiGraph([("a", "b"), ("b", "a")]), "no sensor"),
        (nx.DiGraph([(1, "1")]), "2 nodes are all written '1'"),
        (nx.DiGraph(), "no edges"),
        ([("a", "b")], "not a list"),
        (chain({"alone": {}}), "node 'alone' has no edges"),
        (chain({"a": {"role": "input"}}), "node 'a' has role 'input'"),
        (chain({"b": {"rate": -1}}), "node 'b' has rate = -1"),
        (chain(delay=0.3), "edge 'a' -> 'b' has delay = 0.3; expected a whole number from 1"),
        (chain(delay=0), "delay = 0"),
        (chain(delay=True), "delay = True"),
        (chain(delay=[1]), "delay = [1]"),
        (chain(delay=1, Delay=2), "all mean delay"),
        (chain(loss=1.5), "loss = 1.5; expected a number from 0 to 1"),
        (chain(initial_weight=float("inf")), "initial_weight = inf"),
        (chain(), "has 1 sensors ('a'), but the environment's"),
    ],
)
def test_what_is_not_quite_a_network_is_refused_by_name(graph, words):
    with pytest.raises(InputError) as refused:
        weightmax.Simulation("mux6", graph=graph)
    assert words in str(refused.value)


def test_a_mistyped_sensor_gets_the_nearest_name():
    with pytest.raises(InputError, match=r"'ashl'.*Did you mean 'ASHL'"):
        from_networkx(nx.DiGraph([("ASHL", "AVAL")]), ["ashl"])


@given(st.permutations([0.1, 1e16, 0.2, -1e16]))
def test_merged_weights_add_up_the_same_in_any_order(weights):
    def merged(weights):
        graph = nx.MultiDiGraph([("a", "b", {"initial_weight": w, "delay": 2}) for w in weights])
        columns = from_networkx(graph, merge_parallel=True).edge_attributes
        return columns["initial_weight"].tolist(), columns["delay"].tolist()

    assert merged(weights) == merged(sorted(weights))
    assert merged([1, 2.5]) == ([3.5], [2])


@pytest.mark.parametrize("other", [{"delay": 3}, {}])
def test_edges_with_different_timing_are_not_merged(other):
    graph = nx.MultiDiGraph([("a", "b", {"delay": 2}), ("a", "b", other)])
    with pytest.raises(InputError, match="'a' -> 'b' is repeated with another delay"):
        from_networkx(graph, merge_parallel=True)


def test_a_network_over_the_limits_is_refused_before_it_is_made():
    with pytest.raises(InputError, match="the limits are 1,000,000 and 30,000,000"):
        weightmax.Simulation("mux6", {"network.hidden": [100_000, 100_000]})


@given(st.sets(st.tuples(st.integers(0, 8), st.integers(0, 8)), min_size=1))
def test_walks_agree_with_networkx(edges):
    graph = nx.empty_graph(9, nx.DiGraph)
    graph.add_edges_from(edges)
    source, target = np.array(list(edges), np.int32).T
    component = strong_components(9, source, target)
    found = {frozenset(np.flatnonzero(component == own).tolist()) for own in component}
    assert found == set(map(frozenset, nx.strongly_connected_components(graph)))
    hops = nx.multi_source_dijkstra_path_length(graph, {0, 1})
    assert fewest_hops(9, 2, source, target).tolist() == [hops.get(i, np.inf) for i in range(9)]
