"""From a file or an object to the graph that the user means. Runs and `read_graph` share this.

Readers of tables are imported late, because Polars takes a fifth of a second to load.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
lazy import networkx as nx

from weightmax.agents.errors import InputError
from weightmax.config.graph_source import GraphSource
from weightmax.envs.text.files import MIB, read_bytes, read_text
from weightmax.envs.text.names import listing
from weightmax.runtime.graph.edge_kinds import both_ways, kept, without_receivers_rows
from weightmax.runtime.graph.raw import RawGraph, raw_graph_of
lazy from weightmax.envs.text.table_files import SPREADSHEETS, TableFile
lazy from weightmax.graph_files import edge_list
lazy from weightmax.graph_files.gml import read_gml
lazy from weightmax.graph_files.matrices import (
    ARRAY_FILES,
    Matrix,
    as_numbers,
    graph_of_array,
    matrix_in,
    read_array,
)
lazy from weightmax.graph_files.node_link import read_json, read_networkx_edge_list
lazy from weightmax.graph_files.node_table import with_node_table
lazy from weightmax.graph_files.xml_formats import read_gexf, read_graphml

MOST_BYTES = 512 * MIB
"""For GraphML, GEXF, GML and JSON, which take far more memory than a table of their size."""
_DOCUMENTS = (".graphml", ".xml", ".gexf", ".gml", ".json", ".cyjs")
_TEXT_TABLES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".edgelist", ".edges", ".ncol")
_SAYS_UNDIRECTED = re.compile(r"(?i)#\s*undirected\b|%\s*sym\b")
"""As SNAP and KONECT do, in a comment."""
_SCIENTIFIC = re.compile(r"\d(?:[.,](\d+))?[eE]\+(\d\d)")
_LONG_ID = re.compile(r"(\d{17,30})(?:\.0)?")


def load_graph(given: Any, source: GraphSource) -> RawGraph:
    """`given` is a networkx graph or an array, or None to read the file `source.graph`."""
    directed = source.directed
    with naming(source.graph if given is None else None):
        if given is None:
            raw = _read(Path(str(source.graph)).expanduser(), source)
        else:
            raw = _of_object(given, source)
        _refuse_rounded_ids(raw.names)
    if directed is None and getattr(given, "graph", {}).get("as_listed") is True:
        directed = True
    for key, file in source.edge_matrices.items():
        with naming(file):
            column = _read_matrix(Path(file).expanduser()).along_edges(raw, source)
        raw = replace(raw, columns=raw.columns | {key: column})
    if source.nodes is not None:
        with naming(source.nodes):
            raw = with_node_table(raw, Path(source.nodes).expanduser(), source)
    with naming(source.graph if given is None else None):
        if not directed:
            raw = without_receivers_rows(raw)
        raw = both_ways(kept(raw, source.keep), directed)
    return replace(raw, merge_parallel=raw.merge_parallel or source.merge_parallel)


@contextmanager
def naming(file: str | None) -> Iterator[None]:
    """Begin each error with the file that it is about, unless it does so already."""
    try:
        yield
    except InputError as error:
        if file is None:
            raise
        path = str(Path(file).expanduser())
        named = str(error).removeprefix("cannot read ").startswith(path)
        raise InputError(str(error) if named else f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{file or 'the graph'} is nested too deeply to be a graph") from None


def _of_object(given: Any, source: GraphSource) -> RawGraph:
    if isinstance(given, np.ndarray) or hasattr(given, "tocsr"):
        return graph_of_array(given, source)
    if not isinstance(given, nx.Graph):
        raise InputError(
            "the graph must be a networkx graph or a NumPy or SciPy array, not a "
            f"{type(given).__name__}. The name of a file goes in the setting network.graph"
        )
    return raw_graph_of(given)


def _read(path: Path, source: GraphSource) -> RawGraph:
    match suffix := path.suffix.lower():
        case ".graphml" | ".xml" | ".gexf":
            return (read_gexf if suffix == ".gexf" else read_graphml)(read_bytes(path, MOST_BYTES))
        case ".gml":
            return read_gml(read_text(path, MOST_BYTES))
        case ".json" | ".cyjs":
            return read_json(read_bytes(path, MOST_BYTES), source)
    if suffix in ARRAY_FILES:
        return graph_of_array(read_array(path, source.sheet), source)
    if suffix in _TEXT_TABLES + SPREADSHEETS:
        return _read_table(path, source)
    raise InputError(
        "not a kind of file that graphs are read from; save or export it as one of "
        + ", ".join(_TEXT_TABLES + SPREADSHEETS + ARRAY_FILES + _DOCUMENTS)
    )


def _read_table(path: Path, source: GraphSource) -> RawGraph:
    """An edge list under a header, else a matrix, else an edge list with no header."""
    file = TableFile(path, source.sheet, "name one in network.sheet")
    named = source.columns is not None and not edge_list.is_numbered(source.columns)
    raw = None
    if named or source.columns is None:
        table = file.under_header(lambda keys: edge_list.end_names(keys, source) is not None)
        if table is not None:
            raw = edge_list.graph_under_header(table, source)
        elif named:
            raise file.no_header(f"the columns {listing(source.columns or ())}", edge_list.ADVICE)
        elif any(re.fullmatch(r"[^#\s]\S* \S+ \{.*\}\s*", line) for line in file.top[:10]):
            raw = read_networkx_edge_list(file.text)
        elif matrix := matrix_in(file.without_header, stated=source.matrix_rows is not None):
            raw = matrix.graph(source)
    if raw is None and (raw := edge_list.graph_without_header(file.without_header, source)) is None:
        raise file.no_header("the columns source and target", edge_list.ADVICE)
    if any(map(_SAYS_UNDIRECTED.match, file.top)):
        raw = replace(raw, undirected=np.ones(len(raw.source), bool))
    return raw


def _read_matrix(path: Path) -> Matrix:
    if path.suffix.lower() in ARRAY_FILES:
        return Matrix.bare(as_numbers(read_array(path, None)))
    matrix = matrix_in(TableFile(path).without_header, stated=True)
    assert matrix is not None
    return matrix


def _refuse_rounded_ids(names: list[str]) -> None:
    """The fly's neurons have ids of 18 digits, and a spreadsheet or a float keeps only 15 to 17.

    Rounding makes one node of several. It shows as an id in scientific notation, or as ids that
    all end in zeros or are all exact as floats, which chance does not explain.
    """
    rounded = []
    for name in names:
        if "+" in name and (found := _SCIENTIFIC.fullmatch(name)):
            decimals, exponent = len(found[1] or ""), int(found[2])
            if exponent >= 15 or decimals < exponent:
                rounded.append(name)
    digits = [found[1] for found in map(_LONG_ID.fullmatch, names) if found]
    if (len(digits) >= 2 and not any(own[15:].strip("0") for own in digits)) or (
        len(digits) >= 5 and all(float(own) == int(own) for own in digits)
    ):
        rounded += digits
    if rounded:
        raise InputError(
            f"the node {rounded[0]!r} is a long id that has been rounded, as by a spreadsheet or "
            "a column of floats, so several neurons may share it. Use the original file, or "
            "export it again with its ids as text"
        )
