"""Node-link JSON, as networkx, D3, Cytoscape and Gephi write it."""

import json
from pathlib import Path
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.envs.text.files import read_bytes
from weightmax.graph_files.records import sketch_from
from weightmax.runtime.graph.raw import RawGraph


def read_node_link(path: Path, most_bytes: int) -> RawGraph:
    content = read_bytes(path, most_bytes)
    try:
        document = json.loads(content)
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from None
    parts = document.get("elements", document) if isinstance(document, dict) else None
    if not isinstance(parts, dict) or ("edges" in parts) == ("links" in parts):
        raise InputError('expected an object with "nodes", and either "edges" or "links"')
    records = _records(parts, "nodes")
    edges = _records(parts, "edges" if "edges" in parts else "links")
    ends = [edge.pop(end, None) for edge in edges for end in ("source", "target")]

    # With no ids, links name their nodes, or else count them.
    by_name = bool(ends) and isinstance(ends[0], str)
    id_key = next((key for key in ("id", "key") if any(key in own for own in records)), None)
    id_key = id_key or ("name" if by_name else None)
    nodes = [(own.pop(id_key or "id", i), own) for i, own in enumerate(records)]
    if "nodes" not in parts:
        nodes = [(end, {}) for end in {str(end): end for end in ends if end is not None}.values()]
    made_up = id_key is None or any("SUID" in own for own in records)

    options = document.get("options")
    directed = document.get("directed", True) not in (False, "false") and not (
        isinstance(options, dict) and options.get("type") == "undirected"
    )
    loose = (i for i, own in enumerate(edges) if not directed or own.get("undirected") is True)
    return sketch_from(
        nodes,
        ends,
        edges,
        named_by="name" if made_up else None,
        first_undirected=next(loose, None),
        advice='save the graph as directed ("directed": true)',
    )


def _records(parts: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """With the attributes that Cytoscape and Gephi nest brought up a level."""
    if not isinstance(records := parts.get(key, []), list):
        raise InputError(f'"{key}" must be a list')
    for place, record in enumerate(records):
        if not isinstance(record, dict):
            raise InputError(f'item {place + 1} of "{key}" is {record!r:.80}; expected an object')
        for nest in ("data", "attributes"):
            if isinstance(record.get(nest), dict):
                records[place] = record = record.pop(nest) | record
    return records
