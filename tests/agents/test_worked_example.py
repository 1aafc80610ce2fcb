"""Three steps of a 2-3-2 network with a three-way output, at fixed weights and forced spikes.

The numbers were computed with Stephen Chung's implementation of the paper
(github.com/stephen-chung-mh/weight_max at f7cbcda). Rows are units and the bias is last.
"""

from itertools import pairwise, product

import networkx as nx
import numpy as np
import pytest
from probes import Script, both_engines, chances, tapped

WEIGHTS = [
    [[-1.03, -0.58, 0.44], [0.13, -0.83, 0.48], [0.84, -0.34, 0.17]],
    [[1.21, -0.37, 0.46, -0.14], [1.04, -1.22, 0.17, -0.27]],
    [[-0.28, -0.69, -0.04], [-0.09, -0.62, 0.36]],
]
STEPS = [
    {
        "observation": [0.5, -1],
        "spikes": [[1, 0, 1], [1, 0]],
        "action": 0,
        "reward": 1.0,
        "probabilities": [
            [0.62363363, 0.79818678, 0.71707529],
            [0.82200631, 0.71909966],
            [0.28436257, 0.38193486, 0.33370257],
        ],
        "rewards": [[-0.07150549, 0.0, -0.02718391], [-0.16600434, 0.0]],
        "updates": [
            [
                [-0.01345613, 0.02691226, -0.02691226],
                [0.0, 0.0, 0.0],
                [-0.0038455, 0.007691, -0.007691],
            ],
            [[-0.02954772, 0.0, -0.02954772, -0.02954772], [0.0, 0.0, 0.0, 0.0]],
            [[0.35781872, 0.0, 0.35781872], [-0.19096743, 0.0, -0.19096743]],
        ],
    },
    {
        "observation": [-0.25, 2],
        "spikes": [[0, 1, 1], [1, 1]],
        "action": 2,
        "reward": -0.5,
        "probabilities": [
            [0.38639292, 0.229259, 0.32739298],
            [0.4875026, 0.21081829],
            [0.2470384, 0.34362254, 0.40933905],
        ],
        "rewards": [[0.14156293, 0.37247838, -0.03273989], [-0.00854731, -0.19175124]],
        "updates": [
            [
                [0.02699461, -0.13603759, -0.02805915],
                [-0.14609792, 0.72282237, 0.1384307],
                [0.00318954, -0.0394107, -0.02665254],
            ],
            [
                [-0.00076068, -0.00438047, -0.00514115, -0.00514115],
                [0.06894412, -0.15132657, -0.08238244, -0.08238244],
            ],
            [[-0.02769508, 0.0617596, -0.02769508], [0.13364749, 0.08590564, 0.13364749]],
        ],
    },
    {
        "observation": [1, 1],
        "spikes": [[1, 1, 0], [0, 1]],
        "action": 1,
        "reward": 2.0,
        "probabilities": [
            [0.23685498, 0.44522076, 0.66150316],
            [0.66818777, 0.38936077],
            [0.26987474, 0.34136692, 0.38875834],
        ],
        "rewards": [[-0.08026816, 0.1542786, 0.00029098], [0.01709461, -0.0607754]],
        "updates": [
            [
                [-0.06890941, -0.02268864, -0.05330128],
                [0.05533407, 0.23528519, 0.1142592],
                [-0.00020666, -1.735e-05, -7.405e-05],
            ],
            [
                [-0.01066173, -0.00704194, 0.00514115, -0.00628125],
                [-0.02618595, -0.06109326, -0.01305553, -0.05016737],
            ],
            [[0.05539016, -0.39339394, -0.21448458], [-0.26729499, 0.48682181, 0.39133809]],
        ],
    },
]
LAYERS = [["s0", "s1"], ["a0", "a1", "a2"], ["b0", "b1"], ["out"]]
HIDDEN = [(layer, unit, name) for layer in (0, 1) for unit, name in enumerate(LAYERS[layer + 1])]
TICKS = 16


def force(neuron, intervals):
    """Give `neuron` a random stream whose draws fall in these intervals, one for each firing."""
    keys = np.arange(10_000, dtype=np.uint64)
    for firing, (low, high) in enumerate(intervals):
        keys = keys[(low < chances(keys, firing)) & (chances(keys, firing) < high)]
    neuron.block.key[neuron.lane] = keys[0]


def forced_network(engine):
    graph = nx.DiGraph(edge for pair in pairwise(LAYERS) for edge in product(*pair))
    # Slow sensors leave a quiet tick at which each step's whole update can be read.
    graph.add_edges_from(product(*LAYERS[:2]), delay=10)
    weights = {name: {"weights": [WEIGHTS[layer][unit]]} for layer, unit, name in HIDDEN}
    changes = {
        "network.unit": "bernoulli",
        "network.last_logit": "zero",
        "network.temperature": [1, 1, 2],
        "learning.trace_decay": 0.5,
        "learning.rate": 0,
        "timing.step": TICKS,
    }
    env = Script([step["observation"] for step in STEPS], [step["reward"] for step in STEPS], 3)
    start = weights | {"out": {"weights": WEIGHTS[2]}}
    simulation, tap = tapped(graph, changes, env, engine=engine, start_from=start)
    for layer, unit, name in HIDDEN:
        wanted = [(s["spikes"][layer][unit], s["probabilities"][layer][unit]) for s in STEPS]
        force(simulation.agents[name], [(0, p) if spike else (p, 1) for spike, p in wanted])
    ends = [np.cumsum([0, *s["probabilities"][2]])[s["action"] :][:2] for s in STEPS]
    force(simulation.agents["out"], ends)
    return simulation, tap, env


@pytest.mark.parametrize("engine", both_engines)
def test_probabilities_rewards_and_updates_match_the_authors(engine):
    simulation, tap, env = forced_network(engine)

    def close(expected):
        return pytest.approx(np.array(expected), abs=1e-6)

    def firing(name, number):
        (row,) = tap.rows("firing", sender=name, number=number)
        return row.value, np.int32(row.cause).view(np.float32)

    def update(name):
        return simulation.agents[name].update

    simulation.advance(ticks=8)
    for number, step in enumerate(STEPS):
        simulation.advance(ticks=TICKS)
        for layer, unit, name in HIDDEN:
            spike, p = step["spikes"][layer][unit], step["probabilities"][layer][unit]
            assert firing(name, number) == close([spike, p if spike else 1 - p])
            paid = sum(row.value for row in tap.rows("credit", receiver=name, cause=number))
            assert paid == close(step["rewards"][layer][unit])
            assert update(name) == close([step["updates"][layer][unit]])
        action = step["action"]
        assert firing("out", number) == close([action, step["probabilities"][2][action]])
        assert update("out") == close(step["updates"][2])
    assert env.actions == [step["action"] for step in STEPS]
