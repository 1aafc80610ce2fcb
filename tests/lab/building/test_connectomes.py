"""From a published wiring diagram to a network."""

import shutil
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from graph_support import TINY, edges, network, shape, written
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cli

import weightmax
from weightmax import InputError, RunWarning, read_graph
from weightmax.storage import run_folder

WORM = """pre,post,type,synapses
ASHL,AIB,chemical,6
ASHR,AIB,chemical,2
ASHR,AIB,electrical,4
RIM,AIB,electrical,4
AIB,VA1,chemical,1
RIM,VB1,chemical,30
"""
CHEMICAL = {("ASHL", "AIB"), ("ASHR", "AIB"), ("AIB", "VA1"), ("RIM", "VB1")}
POPULATIONS = {"sensory": "ASH*", "motor": ["VA1", "VB?"]}
BOUNDARY = {(f"s{i}", cell) for i in range(3) for cell in ("ASHL", "ASHR")}
BOUNDARY |= {("VA1", "out0"), ("VB1", "out0")}


@pytest.fixture
def worm():
    return written("worm.csv", WORM)


def chain(on_node=(), **on_edge):
    graph = nx.DiGraph([("a", "b", on_edge), ("b", "c")])
    graph.nodes["b"].update(on_node)
    return graph


@pytest.mark.parametrize(
    "key",
    [
        "delay_ms",
        "latency",
        "conduction_delay",
        "synapticDelay",
        "delayms",
        "latancy",
        "dealy",
        "Lag",
        "travel_time",
        "loss_rate",
        "packetLoss",
        "jiter",
        "conduction_velocity",
        "timing.spike.delay",
        "in_ordr",
        "rate",
        "period",
        "trace_decay",
        "init_weight",
    ],
)
def test_an_unused_edge_attribute_that_looks_like_timing_or_a_setting_is_refused(key):
    with pytest.raises(InputError, match=f"edges have the attribute '{key}'.* network.ignore"):
        network(chain(**{key: 1}))
    assert shape(network(chain(**{key: 1}), ignore=[key])) == shape(network(chain()))


@pytest.mark.parametrize(
    ("key", "advice"),
    [
        ("temprature", "Did you mean 'temperature'?"),
        ("learning_rate", "Did you mean 'rate'?"),
        ("trace_decay", "learning.trace_decay is a setting for the whole network"),
        ("Weight Decay", "learning.weight_decay"),
        ("delay", "'delay' is an attribute of edges"),
        ("refractory_ms", "in ticks"),
    ],
)
def test_so_is_one_on_nodes(key, advice):
    with pytest.raises(InputError, match=f"nodes have the attribute '{key}'") as refused:
        network(chain({key: 1}))
    assert advice in str(refused.value)


def test_other_unused_attributes_are_noted():
    on_node = {"class": "inter", "firing_rate": 3, "birth_time": 1, "label": "B", "rate": 0.1}
    graph = chain(on_node, norm=0.1, length=2.0, delay=2, latency=None)
    assert network(graph).notes == (
        "these attributes have no effect: 'length', 'norm' on edges; "
        "'birth_time', 'class', 'firing_rate' on nodes",
    )
    graph.add_edges_from([("x", "b"), ("y", "b")])
    with pytest.warns(RunWarning, match="'length', 'norm' on edges"):
        weightmax.Simulation(TINY, graph=graph)


@pytest.mark.parametrize("kind", ["float64", "Int64"])
def test_a_missing_value_from_pandas_is_not_given(kind):
    frame = pd.DataFrame({"source": [*"ab"], "target": [*"bc"], "delay": [3, None]})
    graph = nx.from_pandas_edgelist(
        frame.astype({"delay": kind}), edge_attr=True, create_using=nx.DiGraph
    )
    graph.nodes["b"].update(role=np.nan, unit=pd.NA, rate=np.float32("nan"))
    assert shape(network(graph)) == shape(network(chain(delay=3)))


def test_gap_junctions_go_both_ways(worm):
    junctions = {("AIB", "ASHR"), ("RIM", "AIB"), ("AIB", "RIM")}
    topology = network(worm, **POPULATIONS)
    assert edges(topology) == CHEMICAL | junctions | BOUNDARY
    assert "2 were also added in reverse, such as 'ASHR' -> 'AIB' on line 4" in topology.notes[0]
    assert edges(network(worm, directed=True, **POPULATIONS)) == CHEMICAL | BOUNDARY | {
        ("RIM", "AIB")
    }


@pytest.mark.parametrize("options", [{}, {"directed": True}, {"keep": {"type": "chemical"}}])
def test_read_graph_does_what_a_run_does(worm, options):
    rest = {"weight_attribute": "synapses", **POPULATIONS}
    assert shape(network(read_graph(worm, **options), **rest)) == shape(
        network(worm, **options, **rest)
    )


def test_a_junction_that_is_listed_from_both_ends_counts_once(worm):
    twice = written("twice.csv", WORM + "AIB,RIM,Gap Junction,4\nAIB,ASHR,electrical,4\n")
    rest = {"weight_attribute": "synapses", **POPULATIONS}
    assert shape(network(twice, **rest)) == shape(network(worm, **rest))


def test_an_undirected_graph_runs_as_its_two_directions():
    graph, roles = (
        nx.Graph([(0, 1, {"delay": 2}), (1, 2), (2, 2), (2, 3)]),
        {"sensors": 0, "outputs": 3},
    )
    assert shape(network(graph, **roles)) == shape(network(graph.to_directed(), **roles))


def test_synapses_that_are_listed_again_from_the_receivers_end_count_once():
    text = "Neuron 1,Neuron 2,Type,Nbr\na,b,Sp,2\nb,a,Rp,2\nb,c,S,1\nc,b,R,1\n"
    assert list(read_graph(written("n.csv", text)).edges()) == [("a", "b"), ("b", "c")]


def test_repeats_are_merged_if_the_file_tells_some_apart():
    file = written("n.csv", "pre,post,kind,count\na,b,x,1\na,b,y,1\nb,c,x,1\nb,c,x,1\n")
    assert edges(network(file)) == {("a", "b"), ("b", "c")}
    with pytest.raises(InputError, match=r"network\.merge_parallel"):
        network(file, weight_attribute="count")


def test_keep_picks_edges_by_value(worm):
    assert set(read_graph(worm, keep={"Type": "Chemical"}).edges()) == CHEMICAL
    assert set(read_graph(worm, keep={"type": "chemical", "synapses": [1, 2]})) == {
        "ASHR",
        "AIB",
        "VA1",
    }


def test_populations_come_from_a_node_table_beside_the_experiment(worm):
    Path("study").mkdir()
    shutil.move(worm, "study")
    written(
        "study/cells.csv",
        "Cells of the worm;;\nclass;Neuron;rate\nsensory;ASHL;\nsensory;ASHR;\ninter;AIB;0,5\n"
        "motor;VA1;\nMotor;VB1;\nmotor;VB2;\n",
    )
    file = written(
        "study/worm.toml",
        'preset = "mux6"\nepisodes = 20\nenv.options.address_bits = 1\nlearning.rate = 0.01\n'
        '[network]\ngraph = "worm.csv"\nnodes = "cells.csv"\nkeep = { type = "chemical" }\n'
        'sensory = { class = "sensory" }\nmotor = { class = ["motor"] }\n',
    )
    outcome = cli("run", file, "--out", "run")
    assert "cells.csv has no row for the nodes 'RIM'" in outcome.err
    shutil.rmtree("study")
    topology = weightmax.load_run("run").topology
    assert edges(topology) == CHEMICAL | BOUNDARY
    assert topology.node_attributes == {"rate": {topology.names.index("AIB"): 0.5}}
    assert cli("evaluate", "run").status == 0


def test_a_node_table_can_name_the_rows_of_a_bare_matrix():
    table = written("regions.csv", "region,size\nV1,2\nV2,1\nM1,0\n")
    assert edges(network(np.eye(3, k=1), nodes=table)) == {("V1", "V2"), ("V2", "M1")}


def test_new_sensors_do_not_take_the_name_of_a_cell():
    topology = network(nx.DiGraph([("s1", "out0")]), sensory="s1", motor="out0")
    assert topology.names == ["s0", "(s1)", "s2", "out0", "s1", "(out0)"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"sensory": "ASJ*"}, "network.sensory = 'ASJ*' matches no node"),
        ({"sensory": []}, "network.sensory picks no node"),
        ({"sensory": {"class": "x"}}, "the nodes have none"),
        ({"sensors": ["ASHL"]}, "give one of the two"),
        ({"keep": {"type": "chemcal"}}, "'chemical', 'electrical'. Did you mean 'chemical'?"),
        ({"keep": {"kind": "x"}}, "the edges have 'type', 'synapses'"),
        ({"ignore": ["synapse"]}, "Did you mean 'synapses'?"),
        ({"delay_from": {"per_tick": 2}}, "needs an attribute"),
        ({"delay_from": {"attribute": "type"}}, "line 2 (and 5 more): column 'type'"),
        ({"nodes": "others.csv"}, "no column holds the names"),
        ({"nodes": "twice.csv"}, "line 2 (and 1 more): column 'name' holds 'AIB'"),
        ({"nodes": "bare.csv"}, "begins with the node 'AIB'; add a header"),
        ({"graph": None}, "network.sensory is for a graph"),
    ],
)
def test_a_mistake_is_named(worm, changes, words):
    written("bare.csv", "AIB,neuron\nRIM,neuron\n")
    written("others.csv", "name,class\nx,1\n")
    written("twice.csv", "name,class\nAIB,1\nAIB,2\n")
    with pytest.raises(InputError) as refused:
        weightmax.Simulation(TINY, {"network": {"graph": worm, **POPULATIONS, **changes}})
    assert words in str(refused.value)


def test_delays_come_from_lengths_unless_an_edge_has_its_own():
    file = written("n.csv", "pre,post,delay_ms,delay\na,b,0.1,\nb,c,1.25,\nc,d,9,2\nd,e,,\n")
    topology = network(file, delay_from={"attribute": "delay_ms", "per_tick": 0.5})
    assert edges(topology, "delay") == {("a", "b"): 1, ("b", "c"): 3, ("c", "d"): 2}
    assert "no length for 1 of the edges, such as 'd' -> 'e'" in topology.notes[0]


def test_delays_come_from_positions():
    graph, expected = chain(), {("a", "b"): 2, ("b", "c"): 4}
    for node, (x, y) in {"a": (0, 0), "b": (3, 4), "c": (-3, -4)}.items():
        graph.nodes[node].update(x=x, y=y, pos=np.array([x, y]))
    for attribute in ("pos", ["x", "y"]):
        topology = network(graph, delay_from={"attribute": attribute, "per_tick": 2.5})
        assert edges(topology, "delay") == expected


def test_synapse_counts_become_shares_of_each_neurons_input(worm):
    options = {"weight_attribute": "synapses", **POPULATIONS}
    weights = edges(network(worm, **options), "initial_weight")
    assert [weights[cell, "AIB"] for cell in ("ASHL", "ASHR", "RIM")] == [6 / 16, 6 / 16, 4 / 16]
    assert weights["RIM", "VB1"] == 1
    assert (
        edges(network(worm, scale_weights=False, **options), "initial_weight")["RIM", "VB1"] == 30
    )


@pytest.mark.parametrize(
    ("key", "value"), [("initial_weight", 9), ("weight", -2.5), ("weight", 0.5)]
)
def test_weights_that_are_meant_as_weights_are_not_scaled(key, value):
    topology = network(chain(**{key: value}), weight_attribute=key)
    assert edges(topology, "initial_weight") == {("a", "b"): value}


def tangle(nodes, count, seed=0):
    graph = nx.gnm_random_graph(nodes, count, seed, directed=True)
    graph.add_edge(4, 4)
    nx.set_edge_attributes(graph, {edge: 1 + i for i, edge in enumerate(graph.edges)}, "delay")
    return graph


@settings(max_examples=20)
@given(st.integers(5, 12), st.integers(0, 80), st.integers(0, 2**63 - 1))
def test_rewiring_keeps_degrees_the_boundary_and_each_neurons_input_attributes(nodes, count, seed):
    graph, options = tangle(nodes, count, seed), {"sensory": [0, 1], "motor": [1, 2]}

    def invariants(topology):
        delays = edges(topology, "delay")
        assert len(edges(topology)) == len(topology.source)
        assert (np.diff(topology.target * 100 + topology.source) > 0).all()
        return (
            Counter(source for source, _ in delays),
            {(target, delay) for (_, target), delay in delays.items()},
            {(u, v) for u, v in edges(topology) if u == v or (u, v) not in delays},
        )

    assert invariants(network(graph, seed, rewire=True, **options)) == invariants(
        network(graph, **options)
    )


def test_rewiring_is_drawn_from_the_seed_and_leaves_only_chance_edges_in_place():
    graph, options = tangle(100, 500), {"sensory": [0, 1], "motor": [2, 3], "rewire": True}
    first, again, second = (edges(network(graph, seed, **options), "delay") for seed in (0, 0, 1))
    assert first == again != second
    # One pair in twenty is joined, so about 30 of the 500 stay by chance.
    assert len(first.keys() & {(str(u), str(v)) for u, v in graph.edges}) < 50


def test_a_rewired_run_keeps_its_wiring():
    changes = {"network": {"sensory": [0, 1], "motor": [2, 3], "rewire": True}, "episodes": 20}
    graph = nx.gnm_random_graph(12, 50, 0, directed=True)
    result = weightmax.run(TINY, changes, graph=graph, out="run")
    with pytest.raises(InputError, match="keeps its shape"):
        weightmax.evaluate("run", {"network.rewire": False})
    assert run_folder.rebuild("run").run().fingerprint == result.fingerprint
    assert edges(weightmax.evaluate("run", seed=5, graph=graph).topology) == edges(result.topology)


def test_a_sweep_varies_over_graph_objects():
    star = nx.DiGraph([(0, 3), (1, 3), (2, 3)], name="star")
    graphs = {"star": star, "deep": nx.to_numpy_array(nx.DiGraph([*star.edges, (3, 4)]), range(5))}
    graphs["file"] = written("n.csv", "pre,post\n0,4\n1,4\n2,3\n3,4\n")
    options = {"seeds": 1, "workers": 1}
    sweep = weightmax.sweep(TINY, vary={"graph": graphs}, out="sweep", **options)
    alone = [weightmax.run(TINY, graph=graphs[name]) for name in ("star", "deep")]
    alone.append(weightmax.run(TINY, {"network.graph": "n.csv"}))
    assert sweep.levels("graph") == list(graphs)
    assert sweep.values().tolist() == [result.mean_return for result in alone]
    assert len(set(sweep.values())) == 3
    listed = weightmax.sweep(TINY, vary={"network.graph": [star, graphs["deep"]]}, **options)
    assert listed.levels("network.graph") == ["star", "graph 1"]
    star.edges[0, 3]["delay"] = 2
    with pytest.raises(InputError, match="the graph object"):
        weightmax.sweep(TINY, vary={"graph": graphs}, out="sweep", **options)


def test_a_run_of_the_first_release_keeps_the_network_that_it_had():
    """Its file had a `latency`, a gap junction from h to k, and synapse counts as weights."""
    sample = Path(__file__).parents[2] / "samples" / "connectome-run-v1"
    stored = weightmax.load_run(sample)
    weights = {"ah": 3, "bh": 1, "ck": 2, "hk": 4, "ho": 2, "ko": 1}
    graph = nx.DiGraph((*pair, {"synapses": own, "latency": 5}) for pair, own in weights.items())
    graph.edges["h", "k"]["type"] = "electrical"
    for passed in (None, graph):
        again = run_folder.rebuild(sample, graph=passed).run()
        assert edges(again.topology, "initial_weight") == {(*k,): v for k, v in weights.items()}
        assert again.fingerprint == stored.fingerprint
    assert weightmax.evaluate(sample).fingerprint == "ad0cd066ab007b59"  # from release 0.1.0
