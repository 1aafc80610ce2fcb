"""Reading a graph from a file."""

import json
from pathlib import Path

import networkx as nx

from weightmax.agents.errors import InputError
from weightmax.runtime.graphs import Graph


def read_graph(path: Path, *, merge_parallel: bool = False) -> Graph:
    graph: Graph
    match path.suffix.lower():
        case ".graphml":
            graph = nx.read_graphml(path)
        case ".gml":
            graph = nx.read_gml(path)
        case ".json":
            graph = nx.node_link_graph(json.loads(path.read_bytes()), edges="edges")
        case _:
            raise InputError(f"{path}: expected a .graphml, .gml or .json file")
    return nx.DiGraph(graph) if merge_parallel and graph.is_directed() else graph
