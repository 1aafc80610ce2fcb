"""GraphML and GEXF, through the standard library's XML parser.

networkx's GraphML reader does not apply key defaults, fails on `3.0` for an int without saying
where, reads an empty default as "None" and refuses edges that state their own direction. Its GEXF
reader refuses the namespace that Gephi writes today.
"""

import io
from collections.abc import Collection, Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

from weightmax.agents.errors import InputError
from weightmax.graph_files.records import Records
from weightmax.runtime.graph.attributes import EDGE_NUMBERS, stands_for
from weightmax.runtime.graph.raw import RawGraph

_NUMBERS = {"int": int, "integer": int, "long": int, "float": float, "double": float}


def read_graphml(content: bytes) -> RawGraph:
    records, declared, yed = Records(), _Declarations(), False
    structure = ("key", "graph", "node", "edge", "hyperedge")
    for tag, element, parents in _elements(content, "graphml", structure):
        namespace = element.tag.removesuffix(tag)
        if tag == "edge":
            directed = element.get("directed")
            if directed is None:
                directed = str(_inherited(parents, "edgedefault") != "undirected")
            arrows = element.find(".//{*}Arrows") if yed else None
            records.add_edge(
                element.get("source"),
                element.get("target"),
                _data(element, namespace, declared, "edge"),
                undirected=directed.lower() not in ("true", "1"),
                arrows=None if arrows is None else arrows.attrib,
            )
        elif tag == "node":
            attributes = _data(element, namespace, declared, "node")
            _add_node(records, element, attributes, element.find(f"{namespace}graph") is not None)
        elif tag == "key":
            yed |= "yfiles.type" in element.attrib
            scope = element.get("for", "all")
            if scope == "all" and stands_for(element.get("attr.name"), EDGE_NUMBERS):
                scope = "edge"  # or else its default would give every node a delay, say
            for owner in ("node", "edge"):
                declared.add(owner, element, "attr.name", "attr.type", scope in (owner, "all"))
        elif tag == "hyperedge":
            raise InputError("it has a hyperedge; an edge must join one node to one other")

    keys = declared.names["node"]
    if yed or ("label" in keys and _are_numbered(records)):  # yEd, or nodes made in Gephi
        return records.graph(named_by="label")
    if {"SUID", "shared name"} & {*keys.values()} or b"by igraph" in content[:1000]:
        return records.graph(named_by="name")  # Cytoscape or igraph
    return records.graph()


def _data(element: Element, namespace: str, declared: _Declarations, owner: str) -> Any:
    attributes = declared.defaults[owner].copy()
    for data in element:
        if data.tag != f"{namespace}data":
            continue
        if not len(data):
            declared.assign(attributes, owner, data.get("key"), data.text)
        elif owner == "node" and (label := data.findtext(".//{*}NodeLabel", "").strip()):
            attributes["label"] = label
    return attributes


def read_gexf(content: bytes) -> RawGraph:
    records, declared = Records(), _Declarations()
    structure = ("graph", "attributes", "attribute", "nodes", "node", "edges", "edge")
    for tag, element, parents in _elements(content, "gexf", structure):
        if tag == "attribute":
            owner = "edge" if parents[-1].get("class") == "edge" else "node"
            declared.add(owner, element, "title", "type")
        elif tag == "node":
            attributes = _attvalues(element, declared, "node")
            if (position := element.find("{*}position")) is not None:
                attributes = {
                    key: _typed(own, "float") for key, own in position.items()
                } | attributes
            _add_node(records, element, attributes, element.find("{*}nodes") is not None)
            if (parent := element.get("pid")) is not None:
                records.frames.add(parent)
        elif tag == "edge":
            # GEXF's edges are undirected unless the file says otherwise.
            direction = element.get("type") or _inherited(parents, "defaultedgetype")
            ends = element.get("source"), element.get("target")
            records.add_edge(*ends, _attvalues(element, declared, "edge"), direction != "directed")
    return records.graph(named_by="label" if _are_numbered(records) else None)


def _attvalues(element: Element, declared: _Declarations, owner: str) -> dict[str, Any]:
    attributes = declared.defaults[owner].copy()
    for key, kind in [("label", "string"), ("kind", "string"), ("weight", "float")]:
        if text := element.get(key):
            attributes[key] = _typed(text, kind)
    values = element.findall("{*}attvalues/{*}attvalue") if len(element) else []
    if len({value.get("for") for value in values}) < len(values):
        raise InputError(
            f"{owner} {element.get('id')!r} has an attribute that changes with time; "
            "export one moment of the graph"
        )
    for value in values:
        declared.assign(attributes, owner, value.get("for"), value.get("value"))
    return attributes


def _elements(
    content: bytes, root: str, structure: Collection[str]
) -> Iterator[tuple[str, Element, list[Element]]]:
    """Each element of the graph's `structure` as it closes, with its tag and its ancestors.

    Any other element is skipped with all that is inside it. So a `<node>` in another program's
    namespace, or inside an attribute's value, is not taken for one of the graph's.
    """
    parents: list[Element] = []
    tags: dict[str, str] = {}
    skipping = graphs = 0
    try:
        for event, element in iterparse(io.BytesIO(content), ("start", "end")):
            if not tags:
                namespace, brace, tag = element.tag.rpartition("}")
                if tag != root:
                    raise InputError(f"expected <{root}>, found <{tag}>")
                tags = {namespace + brace + own: own for own in (root, *structure)}
            if skipping or element.tag not in tags:
                skipping += 1 if event == "start" else -1
            elif event == "start":
                parents.append(element)
            else:
                tag = tags[parents.pop().tag]
                graphs += tag == "graph" and len(parents) == 1
                yield tag, element, parents
                element.clear()
    except InputError:
        raise
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"not valid XML: {error}") from None
    if graphs != 1:
        raise InputError(f"expected one <graph>, found {graphs}")


def _inherited(parents: list[Element], key: str) -> str | None:
    """The value that the nearest enclosing element states."""
    for parent in reversed(parents):
        if value := parent.get(key):
            return value
    return None


def _add_node(records: Records, element: Element, attributes: Any, holds_others: bool) -> None:
    if (node := element.get("id")) is None:
        raise InputError(f"node {len(records.nodes) + 1} has no id")
    records.nodes.append((node, attributes))
    if holds_others:
        records.frames.add(node)


def _are_numbered(records: Records) -> bool:
    return all(node.isdigit() for node, _ in records.nodes if node not in records.frames)


class _Declarations:
    """The names, types and defaults of attributes, by their owner (node or edge) and their id."""

    def __init__(self) -> None:
        self.names: dict[str, dict[str | None, str]] = {"node": {}, "edge": {}}
        self.types: dict[str, dict[str | None, str | None]] = {"node": {}, "edge": {}}
        self.defaults: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}

    def add(
        self, owner: str, element: Element, name_key: str, type_key: str, applies: bool = True
    ) -> None:
        """One that `applies` to the other owner still lends its name, as some tools rely on."""
        key = element.get("id")
        if applies or key not in self.names[owner]:
            self.names[owner][key] = element.get(name_key) or str(key)
            self.types[owner][key] = element.get(type_key)
        if applies:
            self.assign(self.defaults[owner], owner, key, element.findtext("{*}default"))

    def assign(
        self, attributes: dict[str, Any], owner: str, key: str | None, text: str | None
    ) -> None:
        if key is not None and text and not text.isspace():
            attributes[self.names[owner].get(key, key)] = _typed(text, self.types[owner].get(key))


def _typed(text: str, kind: str | None) -> Any:
    """Text that belies its type is kept, and refused with its node or edge if a run needs it."""
    if kind == "boolean":
        return text.strip().lower() in ("true", "1")
    try:
        return _NUMBERS[kind](text) if kind in _NUMBERS else text
    except ValueError:
        return text
