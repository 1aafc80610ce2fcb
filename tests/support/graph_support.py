"""Writing small graph files, and seeing what becomes of them."""

import zipfile
from pathlib import Path

from support import cli

from weightmax.building.user_graph import topology_from
from weightmax.config.graph_source import GraphSource
from weightmax.config.validation import checked

TINY = {
    "episodes": 200,
    "env": {"id": "weightmax/Multiplexer-v0", "options": {"address_bits": 1}},
}
"""A task with three sensors and one output."""


def written(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def network(graph, seed=0, **settings):
    """The topology of a file or an object. Populations get three sensors and one output."""
    file, given = (graph, None) if isinstance(graph, str) else (None, graph)
    source = checked({"graph": file, **settings}, GraphSource)
    return topology_from(given, source, sensors=3, outputs=1, seed=seed)


def shape(topology):
    columns = {key: list(map(repr, own.tolist())) for key, own in topology.edge_attributes.items()}
    ends = topology.source.tolist(), topology.target.tolist()
    roles = topology.sensors, topology.outputs
    return topology.names, roles, ends, columns, topology.node_attributes


def edges(topology, attribute=None):
    """The pairs of names, or a dictionary of those that have the attribute."""
    ends = zip(topology.source, topology.target, strict=True)
    pairs = [(topology.names[source], topology.names[target]) for source, target in ends]
    if attribute is None:
        return set(pairs)
    values = zip(pairs, topology.edge_attributes[attribute].tolist(), strict=True)
    return {pair: value for pair, value in values if value == value}


def refusal(name, text, *changes):
    options = [word for change in changes for word in ("--set", f"network.{change}")]
    outcome = cli("describe", "mux6", "--set", f"network.graph={written(name, text)}", *options)
    assert outcome.status == 2
    assert outcome.err.count(name) == 1
    return outcome.err


def workbook(name, **sheets):
    """An .xlsx file with a list of rows for each sheet."""
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return "" if value is None else f'<c r="{place}"><v>{value!r}</v></c>'

    def links(kind, targets):
        items = (
            f'<Relationship Id="{i}" Target="{i}.xml" Type="{kinds}/{kind}"/>' for i in targets
        )
        return f"<Relationships>{''.join(items)}</Relationships>"

    with zipfile.ZipFile(name, "w") as file:
        listed = "".join(f'<sheet name="{sheet}" r:id="worksheets/{sheet}"/>' for sheet in sheets)
        file.writestr("_rels/.rels", links("officeDocument", ["xl/workbook"]))
        file.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="r"><sheets>{listed}</sheets></workbook>'
        )
        parts = [f"worksheets/{sheet}" for sheet in sheets]
        file.writestr("xl/_rels/workbook.xml.rels", links("worksheet", parts))
        for sheet, rows in sheets.items():
            body = ""
            for number, row in enumerate(rows, 1):
                cells = (cell(f"{chr(65 + i)}{number}", value) for i, value in enumerate(row))
                body += f'<row r="{number}">{"".join(cells)}</row>'
            file.writestr(
                f"xl/worksheets/{sheet}.xml",
                f"<worksheet><sheetData>{body}</sheetData></worksheet>",
            )
    return name
