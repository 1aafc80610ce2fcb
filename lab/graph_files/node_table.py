"""A table with a row for each node, which adds attributes to a graph's nodes."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from weightmax.agents.errors import InputError
from weightmax.config.graph_source import GraphSource
from weightmax.envs.text.names import key_of, listing
from weightmax.envs.text.table_files import TableFile
from weightmax.envs.text.tables import DataTable
from weightmax.graph_files.edge_list import attributes_in
from weightmax.runtime.graph.attributes import NODE_NUMBERS, WORDS
from weightmax.runtime.graph.raw import RawGraph, values_of

_NAME_KEYS = ("name", "id", "node", "neuron", "cell", "rootid", "bodyid", "label", "region")


def with_node_table(raw: RawGraph, path: Path, source: GraphSource) -> RawGraph:
    """The table's attributes replace the graph's own. Rows for other nodes are left out."""
    table = _read(TableFile(path))
    known = pl.Series(raw.names)
    names = {cells.name: cells.str.normalize("NFC") for cells in table.cells}
    found = {key: int(known.is_in(cells.implode()).sum()) for key, cells in names.items()}
    usual = [key for key in names if key_of(key) in _NAME_KEYS]
    # A bare matrix has only numbers for names, so the table may list its nodes in order.
    numbered = raw.lines is None and raw.names == list(map(str, range(table.cells.height)))
    likeliest = [*usual, *names]
    name_key = max(likeliest[: len(usual) + 1] if numbered else likeliest, key=found.__getitem__)
    if numbered and found[name_key] < len(known):
        name_key = likeliest[0]
        table.refuse(name_key, names[name_key].is_null(), "every node needs a name")
        raw = replace(raw, names=names[name_key].to_list())
    elif not found[name_key]:
        raise InputError(
            f"{path}: no column holds the names of the graph's nodes, such as "
            f"{listing(raw.names, 3)}"
        )
    if name_key in raw.names:
        raise InputError(f"{path} begins with the node {name_key!r}; add a header above it")
    repeated = names[name_key].is_duplicated() & names[name_key].is_not_null()
    table.refuse(name_key, repeated, "give each node one row")

    numeric = [name for name, limits in NODE_NUMBERS.items() if limits not in WORDS]
    attributes = attributes_in(table, [name_key], numeric, source)
    columns = {key: values_of(column) for key, column in attributes.items()}
    rows = {
        name: {key: value for key, value in zip(columns, row, strict=True) if value is not None}
        for name, *row in zip(names[name_key], *columns.values(), strict=True)
    }
    nodes = [{**own, **rows.get(name, {})} for name, own in zip(raw.names, raw.nodes, strict=True)]
    raw = replace(raw, nodes=nodes)
    if lacking := [name for name in raw.names if name not in rows]:
        raw = raw.noting(f"{path.name} has no row for the nodes {listing(lacking)}")
    return raw


def _read(file: TableFile) -> DataTable:
    """The header is the first row that names every column.

    The first column may go without, because pandas writes its index so, and that may be the names.
    """
    table = file.without_header
    for row, (first, *others) in enumerate(table.cells.head(100).iter_rows()):
        if others and None not in others:
            return table.renamed([first or "column 0", *others]).below(row)
    raise InputError(f"{file.path}: expected a header that names two or more columns, and each one")
