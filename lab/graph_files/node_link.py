"""Edges as records: JSON as networkx, D3, Cytoscape and Gephi write it, and plain lists."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
lazy import networkx as nx

from weightmax.agents.errors import InputError
from weightmax.config.graph_source import GraphSource
from weightmax.envs.text.names import is_missing, key_of, listing
from weightmax.envs.text.tables import DataTable
from weightmax.graph_files.edge_list import ADVICE, edges_between, end_names
from weightmax.graph_files.matrices import graph_of_array
from weightmax.graph_files.records import Records
from weightmax.runtime.graph.raw import RawGraph, columns_of, name_of, raw_graph_of


def read_json(content: bytes, source: GraphSource) -> RawGraph:
    try:
        document = json.loads(content)
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from None
    if isinstance(document, list):
        if document and all(_is_row_of_numbers(row) for row in document):
            small = len(document) == len(document[0]) < 4
            if small and source.columns is None and source.matrix_rows is None:
                raise InputError(f"so few numbers may be a matrix or a list of edges. {ADVICE}")
            return graph_of_array(document, source)
        document = {"edges": document}
    parts = document.get("elements", document) if isinstance(document, dict) else None
    if not isinstance(parts, dict) or ("edges" in parts) == ("links" in parts):
        raise InputError(
            'expected a list of edges, or an object with "nodes" and either "edges" or "links"'
        )
    options = document.get("options")
    directed = document.get("directed", True) not in (False, "false") and not (
        isinstance(options, dict) and options.get("type") == "undirected"
    )
    records = Records()
    edges = _items(parts, "edges" if "edges" in parts else "links")
    source_key, target_key = _end_keys(edges, source)
    for edge in edges:
        records.add_edge(edge.pop(source_key, None), edge.pop(target_key, None), edge, not directed)
    if edges and "nodes" not in parts:
        return _edge_list(records)

    # With no ids, links name their nodes, or else count them.
    nodes = _items(parts, "nodes")
    by_name = bool(edges) and isinstance(records.ends[0], str)
    id_key = next((key for key in ("id", "key") if any(key in own for own in nodes)), None)
    id_key = id_key or ("name" if by_name else None)
    records.nodes = [(own.pop(id_key or "id", i), own) for i, own in enumerate(nodes)]
    if "elements" in document:  # Cytoscape draws a node's `parent` as a frame around it
        records.frames = {str(own["parent"]) for own in nodes if own.get("parent") is not None}
    made_up = id_key is None or any("SUID" in own for own in nodes)
    return records.graph(named_by="name" if made_up else None)


def _edge_list(records: Records) -> RawGraph:
    """No nodes are declared, so names are read as in any other list of edges."""
    names = [None if is_missing(end) else name_of(end).strip() for end in records.ends]
    cells = pl.DataFrame(
        {"source": names[::2], "target": names[1::2]},
        dict.fromkeys(("source", "target"), pl.String),
    )
    raw = edges_between(DataTable("the edges", cells), cells.columns)
    return replace(raw, columns=columns_of(records.edges), undirected=np.array(records.undirected))


def _is_row_of_numbers(row: Any) -> bool:
    return isinstance(row, list) and all(type(cell) in (int, float) for cell in row)


def _end_keys(edges: list[dict[str, Any]], source: GraphSource) -> tuple[str, str]:
    keys = {key_of(key): key for key in edges[0]} if edges else {}
    if names := end_names(set(keys), source):
        return keys[names[0]], keys[names[1]]
    if edges:
        raise InputError(
            f"the first edge has {listing(edges[0]) or 'no keys'}; "
            "name the keys of its source and its target in network.columns"
        )
    return "source", "target"


def _items(parts: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """As objects, with the attributes that Cytoscape and Gephi nest brought up a level."""
    if not isinstance(items := parts.get(key, []), list):
        raise InputError(f'"{key}" must be a list')
    for number, item in enumerate(items):
        match item:
            case dict():
                for nest in ("data", "attributes"):
                    if isinstance(item.get(nest), dict):
                        item = item.pop(nest) | item
            case str() | int() if key == "nodes":
                item = {"id": item}
            case [node, dict(attributes)] if key == "nodes":
                item = attributes | {"id": node}
            case [source, target] if key != "nodes":
                item = {"source": source, "target": target}
            case [source, target, rest] if key != "nodes":
                attributes = rest if isinstance(rest, dict) else {"weight": rest}
                item = attributes | {"source": source, "target": target}
            case _:
                raise InputError(
                    f'item {number + 1} of "{key}" is {item!r:.80}; expected an object'
                )
        items[number] = item
    return items


def read_networkx_edge_list(text: str) -> RawGraph:
    """Lines such as `a b {'delay': 3}`, which `networkx.write_edgelist` writes by default."""
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
    for line in lines:
        if not line.rstrip().endswith("}"):
            raise InputError(f"{line!r:.80} does not end in {{...}}, as the first edge does")
    try:  # No line holds a newline, so a # in an attribute begins no comment.
        return raw_graph_of(nx.parse_edgelist(lines, comments="\n", create_using=nx.MultiDiGraph))
    except TypeError as error:
        raise InputError(f"not an edge list of networkx: {error!s:.200}") from None
