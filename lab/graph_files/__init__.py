"""Reading a graph from a file, in the format that its extension names."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from weightmax.config.graph_source import GraphSource
from weightmax.config.validation import checked
from weightmax.runtime.graph.raw import Graph
lazy from weightmax.building.notes import warn
lazy from weightmax.graph_files.loading import load_graph

FilePath = str | os.PathLike[str]


def read_graph(
    path: FilePath,
    *,
    sheet: str | None = None,
    columns: Sequence[str | int] | None = None,
    matrix_rows: str | None = None,
    edge_matrices: Mapping[str, FilePath] | None = None,
    nodes: FilePath | None = None,
    keep: Mapping[str, Any] | None = None,
    directed: bool | None = None,
    merge_parallel: bool = False,
) -> Graph:
    """Read a graph file as a run does, and return a networkx graph that runs as the file does.

    Undirected edges and gap junctions come back as an edge in each direction. If pairs are
    repeated, the result is a `MultiDiGraph`. The options are the `network` settings of the same
    names, which docs/graphs.md explains.

    Args:
        path: An edge list, a matrix, a spreadsheet, or a GraphML, GEXF, GML or JSON file.
        sheet: The sheet of a workbook, or the array of an `.npz` file, if there are several.
        columns: The names of the source and target columns, or their numbers from 0.
        matrix_rows: Whether a matrix's rows are the "sources" (the default) or the "targets".
        edge_matrices: By attribute, a further matrix that holds its value for each edge.
        nodes: A table with a row of attributes for each node.
        keep: By attribute, the value or values that an edge must have to be kept.
        directed: True takes each edge only as it is listed, and False makes all go both ways.
        merge_parallel: Let runs merge repeated edges, adding their weights.

    Raises:
        InputError: The file cannot be read, or could be read in two ways. The message names
            the place, the cause and any option that would settle it.

    Warns:
        RunWarning: For each choice that was made in reading, such as the way round of a matrix.

    Example:
        graph = weightmax.read_graph("worm.csv", keep={"type": "chemical"})
        graph.remove_node("AVAL")
        weightmax.run("mux6", {"network.sensory": "AS*", "network.motor": "VB*"}, graph=graph)
    """
    options = {
        "graph": path,
        "sheet": sheet,
        "columns": columns,
        "matrix_rows": matrix_rows,
        "edge_matrices": edge_matrices or {},
        "nodes": nodes,
        "keep": keep or {},
        "directed": directed,
        "merge_parallel": merge_parallel,
    }
    raw = load_graph(None, checked(options, GraphSource))
    for note in raw.notes:
        warn(note)
    graph = raw.to_networkx()
    if directed:
        graph.graph["as_listed"] = True
    return graph
