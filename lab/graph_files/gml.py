"""GML, through networkx's parser."""

import re
from typing import Any

lazy import networkx as nx

from weightmax.agents.errors import InputError
from weightmax.graph_files.records import Records
from weightmax.runtime.graph.raw import RawGraph

_TEXT_OR_COMMENT = r'"[^"]*"|#.*'
_TO_MEND = re.compile(
    rf"{_TEXT_OR_COMMENT}|(?P<opening>\bgraph\s*\[)|(?P<mantissa>(?<![\w.])\d+(?=[eE][+-]?\d))"
)


def read_gml(text: str) -> RawGraph:
    try:
        graph = nx.parse_gml(_TO_MEND.sub(_mended, text).split("\n"), label="id")
    except nx.NetworkXError as error:
        cause = re.sub(r"at \((\d+), \d+\)$", r"on line \1", str(error))
        raise InputError(f"not valid GML: {cause:.300}") from None
    except AttributeError, IndexError, TypeError, ValueError:
        raise InputError(
            "not valid GML: expected graph [ node [ id 0 ] edge [ source 0 target 1 ] ], "
            "with one value for each key and all quotes closed"
        ) from None
    records, edges = Records(list(graph.nodes(data=True))), list(graph.edges(data=True))
    records.frames = {node for node, own in records.nodes if own.get("isGroup")}
    # Gephi states the direction on each edge when they are mixed.
    stated = re.search(r"\bdirected\s+1", re.sub(_TEXT_OR_COMMENT, "", text)) is not None
    usual = stated and not any(own.get("directed") for _, _, own in edges)
    for source, target, own in edges:
        arrows = _arrows(own.pop("graphics", None))
        records.add_edge(source, target, own, not own.pop("directed", usual), arrows)
    labelled = any("label" in own for _, own in records.nodes)
    return records.graph(named_by="label" if labelled else "name")


def _arrows(graphics: Any) -> dict[str, Any] | None:
    """yEd names the shape at each end. Older programs say which ends have an `arrow`."""
    if not isinstance(graphics, dict):
        return None
    return {
        end: graphics.get(
            f"{end}Arrow", "standard" if graphics.get("arrow") in (word, "both") else "none"
        )
        for end, word in [("source", "first"), ("target", "last")]
    }


def _mended(found: re.Match[str]) -> str:
    """Keep every edge as it is written, and stop `1e-05` from being read as 1 and a key `e`."""
    if found["opening"]:
        return f"{found[0]} directed 1 multigraph 1 "
    return f"{found[0]}.0" if found["mantissa"] else found[0]
