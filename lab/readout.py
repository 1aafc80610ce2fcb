"""Reading what a network has learned, by agent, by edge or as a graph, and putting it back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import Agent
from weightmax.agents.errors import InputError
from weightmax.agents.neuron import Neuron
from weightmax.config.validation import expect
from weightmax.results import Weights
from weightmax.runtime.graph.topology import Topology
from weightmax.runtime.interventions.settings import dormant
from weightmax.runtime.society import Society
lazy from weightmax.runtime.graph.convert import Graph, to_networkx

EdgeMask = NDArray[np.bool_]


def weights_of(agents: Mapping[str, Agent]) -> Weights:
    learned = {name: agent.learned() for name, agent in agents.items()}
    return {
        name: {key: np.array(array) for key, array in arrays.items()}
        for name, arrays in learned.items()
        if arrays
    }


def adopt(agents: Mapping[str, Agent], weights: Weights) -> None:
    for name, arrays in weights.items():
        if name not in agents:
            if name == "critic":
                continue
            raise InputError(f"start_from has an agent {name!r} that this network lacks")
        expect(f"start_from[{name!r}]", arrays, Mapping, "arrays by name, as in Result.weights")
        own = agents[name].learned()
        for key, array in arrays.items():
            if key not in own or own[key].shape != np.shape(array):
                expected = f"shape {own[key].shape}" if key in own else "no such array"
                raise InputError(
                    f"start_from gives {name!r} {key} of shape {np.shape(array)}, "
                    f"but here it has {expected}"
                )
            own[key][...] = array


class EdgeWeights:
    """Called, it reads the weight on each edge. Several rows give their norm, and no weights 0."""

    def __init__(self, topology: Topology, society: Society) -> None:
        inputs = np.diff(topology.first_input).tolist()
        self._rows: list[NDArray[Any]] = [np.zeros(0)]
        self._others: list[tuple[int, Agent]] = []
        for node in range(topology.sensors, topology.count):
            agent = society.agents[node]
            if isinstance(agent, Neuron) and len(live := agent.weights) == 1:
                self._rows.append(live[0, :-1])
            else:
                self._others.append((len(self._rows), agent))
                self._rows.append(np.zeros(inputs[node]))

    def __call__(self) -> NDArray[np.float64]:
        for place, agent in self._others:
            rows, own = agent.learned().get("weights"), self._rows[place]
            if rows is not None and rows.ndim == 2 and rows.shape[1] == len(own) + 1:
                own[:] = rows[0, :-1] if len(rows) == 1 else np.linalg.norm(rows[:, :-1], axis=0)
        return np.concatenate(self._rows)


def edge_weights(topology: Topology, society: Society, cut: EdgeMask) -> NDArray[np.float64]:
    return np.where(cut[: len(topology.source)], 0.0, EdgeWeights(topology, society)())


def norms_by_node(topology: Topology, strengths: NDArray[np.float64]) -> NDArray[np.float64]:
    """The norm of the weights on each node's outgoing edges."""
    return np.sqrt(np.bincount(topology.source, strengths**2, topology.count))


def outgoing_norms(topology: Topology, strengths: NDArray[np.float64]) -> dict[str, float]:
    norms = norms_by_node(topology, strengths)
    hidden = range(topology.sensors, topology.first_output)
    return {topology.names[node]: float(norms[node]) for node in hidden}


def spike_metrics(topology: Topology, society: Society, steps: int) -> dict[str, float]:
    """Of the built-in hidden neurons, if there are any."""
    hidden = (society.agents[node] for node in range(topology.sensors, topology.first_output))
    if not (neurons := [agent for agent in hidden if isinstance(agent, Neuron)]):
        return {}
    spikes, firings = sum(one.spikes for one in neurons), sum(one.firings for one in neurons)
    return {"spikes_per_step": spikes / max(steps, 1), "active_share": spikes / max(firings, 1)}


def graph_of(topology: Topology, society: Society, cut: EdgeMask) -> Graph:
    graph, names = to_networkx(topology), topology.names
    silent = society.silent().tolist()
    for node, depth in enumerate(topology.depth.tolist()):
        graph.nodes[names[node]].update(depth=depth, silent=silent[node])
    strengths = edge_weights(topology, society, cut).tolist()
    edges = zip(topology.source, topology.target, strengths, strict=True)
    graph.add_weighted_edges_from((names[u], names[v], weight) for u, v, weight in edges)
    for edge in np.flatnonzero(dormant(topology) | cut[: len(topology.source)]):
        ends = names[topology.source[edge]], names[topology.target[edge]]
        graph.edges[ends].pop("dormant", None)
        if cut[edge]:
            graph.remove_edge(*ends)
    return graph
