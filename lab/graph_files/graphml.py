"""GraphML, through the standard library's XML parser.

networkx's reader does not apply key defaults, fails without a place on `3.0` for an int, reads an
empty default as "None" and refuses edges that state their own direction.
"""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

from weightmax.agents.errors import InputError
from weightmax.envs.text.files import read_bytes
from weightmax.graph_files.records import sketch_from
from weightmax.runtime.graph.raw import RawGraph

_NUMBERS = {"int": int, "integer": int, "long": int, "float": float, "double": float}


def read_graphml(path: Path, most_bytes: int) -> RawGraph:
    content = read_bytes(path, most_bytes)
    keys, edges = _Keys(), []
    nodes: list[tuple[str | None, dict[str, Any]]] = []
    ends: list[str | None] = []
    directions: list[str | None] = []
    for tag, element in _elements(content):
        if tag == "edge":
            ends += element.get("source"), element.get("target")
            directions.append(element.get("directed"))
            if keys.yed:
                _check_arrows(element)
            edges.append(keys.attributes(element, "edge"))
            element.clear()
        elif tag == "node" and element.find("{*}graph") is None:  # else it is a group's frame
            if element.get("id") is None:
                raise InputError(f"node {len(nodes) + 1} has no id")
            nodes.append((element.get("id"), keys.attributes(element, "node")))
            element.clear()
        elif tag == "key":
            keys.declare(element)
        elif tag == "hyperedge":
            raise InputError("it has a hyperedge; an edge must join one node to one other")
    graphs = element.findall("{*}graph")
    if tag != "graphml" or len(graphs) != 1:
        raise InputError(f"expected <graphml> with one <graph>, found <{tag}> with {len(graphs)}")

    unstated = "true" if graphs[0].get("edgedefault") != "undirected" else "false"
    loose = (i for i, own in enumerate(directions) if (own or unstated) not in ("true", "1"))
    named_by = None
    if keys.yed or ("label" in keys.names and all(str(node).isdigit() for node, _ in nodes)):
        named_by = "label"  # yEd, or nodes made in Gephi
    elif {"SUID", "shared name"} & {*keys.names.values()} or b"by igraph" in content[:1000]:
        named_by = "name"  # Cytoscape or igraph
    advice = 'save the graph as directed (edgedefault="directed")'
    return sketch_from(
        nodes, ends, edges, named_by=named_by, first_undirected=next(loose, None), advice=advice
    )


def _elements(content: bytes) -> Iterator[tuple[str, Element]]:
    """Each element as it closes, with its tag free of any namespace."""
    try:
        for _, element in iterparse(io.BytesIO(content)):
            yield element.tag.rpartition("}")[2], element
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"not valid XML: {error}") from None


def _check_arrows(edge: Element) -> None:
    arrows = edge.find(".//{*}Arrows")
    if arrows is not None and arrows.get("source", "none") != "none":
        raise InputError(
            f"the edge {edge.get('source')!r} -> {edge.get('target')!r} has an arrowhead at its "
            "source; draw one edge for each direction, from the supplier to the consumer"
        )


class _Keys:
    """What the `<key>` elements declare."""

    def __init__(self) -> None:
        self.yed = False
        self.names: dict[str | None, str] = {}
        self.types: dict[str | None, Any] = {}
        self.defaults: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}

    def declare(self, element: Element) -> None:
        key = element.get("id")
        self.yed |= "yfiles.type" in element.attrib
        self.names[key] = element.get("attr.name") or str(key)
        self.types[key] = element.get("attr.type")
        if default := element.findtext("{*}default", "").strip():
            for kind, defaults in self.defaults.items():
                if element.get("for", "all") in (kind, "all"):
                    defaults[self.names[key]] = self._value(key, default)

    def attributes(self, element: Element, kind: str) -> dict[str, Any]:
        attributes = self.defaults[kind].copy()
        for data in element:
            key = data.get("key")
            if len(data):
                if kind == "node" and (label := data.findtext(".//{*}NodeLabel", "").strip()):
                    attributes["label"] = label
            elif key is not None and data.text and not data.text.isspace():
                attributes[self.names.get(key, key)] = self._value(key, data.text)
        return attributes

    def _value(self, key: str | None, text: str) -> Any:
        """Text that belies its type is kept, and refused with its place if a run needs it."""
        if (kind := self.types.get(key)) == "boolean":
            return text.strip().lower() in ("true", "1")
        try:
            return _NUMBERS[kind](text) if kind in _NUMBERS else text
        except ValueError:
            return text
