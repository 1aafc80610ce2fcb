"""GML, through networkx's parser."""

import re
from pathlib import Path

from weightmax.agents.errors import InputError
from weightmax.envs.text.files import read_text
from weightmax.graph_files.records import sketch_from
from weightmax.runtime.graph.raw import RawGraph

_TEXT_OR_COMMENT = r'"[^"]*"|#.*'
_TO_MEND = re.compile(
    rf"{_TEXT_OR_COMMENT}|(?P<opening>\bgraph\s*\[)|(?P<mantissa>(?<![\w.])\d+(?=[eE][+-]?\d))"
)


def read_gml(path: Path, most_bytes: int) -> RawGraph:
    import networkx as nx

    text = read_text(path, most_bytes)
    try:
        graph = nx.parse_gml(_TO_MEND.sub(_mended, text).split("\n"), label="id")
    except nx.NetworkXError as error:
        cause = re.sub(r"at \((\d+), \d+\)$", r"on line \1", str(error))
        raise InputError(f"not valid GML: {cause:.300}") from None
    except (AttributeError, IndexError, TypeError, ValueError):
        raise InputError(
            "not valid GML: expected graph [ node [ id 0 ] edge [ source 0 target 1 ] ], "
            "with one value for each key and all quotes closed"
        ) from None
    nodes, edges = list(graph.nodes(data=True)), list(graph.edges(data=True))
    # Gephi states the direction on each edge when they are mixed.
    stated = re.search(r"\bdirected\s+1", re.sub(_TEXT_OR_COMMENT, "", text)) is not None
    usual = stated and not any(own.get("directed") for _, _, own in edges)
    loose = (i for i, (_, _, own) in enumerate(edges) if not own.get("directed", usual))
    return sketch_from(
        nodes,
        [end for edge in edges for end in edge[:2]],
        [own for _, _, own in edges],
        named_by="label" if any("label" in own for _, own in nodes) else "name",
        first_undirected=next(loose, None),
        advice="save the graph as directed, or write `directed 1` after `graph [`",
    )


def _mended(found: re.Match[str]) -> str:
    """Keep every edge as it is written, and stop `1e-05` from being read as 1 and a key `e`."""
    if found["opening"]:
        return f"{found[0]} directed 1 multigraph 1 "
    return f"{found[0]}.0" if found["mantissa"] else found[0]
