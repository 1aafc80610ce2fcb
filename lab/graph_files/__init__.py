"""Reading a graph from a file, in the format that its extension names."""

import os
from dataclasses import replace
from pathlib import Path

from weightmax.agents.errors import InputError
from weightmax.envs.text.files import MIB
from weightmax.graph_files.gml import read_gml
from weightmax.graph_files.graphml import read_graphml
from weightmax.graph_files.node_link import read_node_link
from weightmax.runtime.graph.raw import Graph, RawGraph

MOST_BYTES = 512 * MIB
_DOCUMENTS = {
    ".graphml": read_graphml,
    ".xml": read_graphml,
    ".gml": read_gml,
    ".json": read_node_link,
    ".cyjs": read_node_link,
}
_EDGE_LISTS = (".csv", ".tsv", ".tab", ".txt")


def read_graph(path: str | os.PathLike[str], *, merge_parallel: bool = False) -> Graph:
    """A GraphML, GML, node-link JSON or CSV file as a networkx graph that runs as the file does.

    If pairs are repeated it is a MultiDiGraph, and `merge_parallel` lets runs merge them.
    """
    raw = read_raw_graph(path)
    return replace(raw, merge_parallel=merge_parallel or raw.merge_parallel).to_networkx()


def read_raw_graph(
    path: str | os.PathLike[str], weight_attribute: str = "initial_weight"
) -> RawGraph:
    """What runs use: it spares them a networkx graph's time and memory."""
    file = Path(path).expanduser()
    try:
        if (suffix := file.suffix.lower()) in _DOCUMENTS:
            return _DOCUMENTS[suffix](file, MOST_BYTES)
        if suffix in _EDGE_LISTS:
            from weightmax.graph_files.edge_list import read_edge_list

            return read_edge_list(file, weight_attribute)
        raise InputError(
            "not a kind of file that graphs are read from; save or export it as one of "
            + ", ".join([*_DOCUMENTS, *_EDGE_LISTS])
        )
    except InputError as error:
        named = str(error).removeprefix("cannot read ").startswith(str(file))
        raise InputError(str(error) if named else f"{file}: {error}") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply to be a graph") from None
