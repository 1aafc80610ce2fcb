"""Networks on the 3-input multiplexer whose truths are known."""

import networkx as nx
import numpy as np

import weightmax

MUX3 = {"env": {"id": "weightmax/Multiplexer-v0", "options": {"address_bits": 1}}}
ROLES = {"essential": "only", "twin_a": "pair", "twin_b": "pair", "useless": ""}


def planted(changes=None, useless="useless", own=False, **options):
    """`essential` repeats the first data bit when that is addressed, and each twin the second.

    The output answers +1 if any of them spikes. It ignores the useless one, which flips a coin.
    """
    graph = nx.DiGraph()
    for name, job in ROLES.items():
        name = useless if name == "useless" else name
        graph.add_node(name, job=job)
        graph.add_edges_from([*((f"s{i}", name) for i in range(3)), (name, "out")])
    weights = {
        "essential": [-20, 20, 0, -20],
        "twin_a": [20, 0, 20, -20],
        "twin_b": [20, 0, 20, -20],
        useless: [0, 0, 0, 0],
    }
    weights["out"] = [*(-40 * (name != useless) for name in sorted(weights)), 20]
    start = {name: {"weights": np.array([row])} for name, row in weights.items()}
    if own:  # the useless one is an agent without weights
        del start[useless]
    changes = {"episodes": 10, "learning.rate": 0.0} | (changes or {})
    return weightmax.run(MUX3, changes, graph=graph, start_from=start, **options)


def layers_of(result):
    """As `Outcomes` takes a network."""
    sizes = enumerate(result.settings.network.hidden, 1)
    layers = [[f"h{depth}.{i}" for i in range(size)] for depth, size in sizes] + [["out0"]]
    return [
        np.vstack([result.weights[name]["weights"] for name in names], dtype=float)
        for names in layers
    ]
