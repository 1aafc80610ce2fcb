"""An edge list: a table with a row for each edge."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import key_of
from weightmax.envs.text.tables import Table, lookalikes, read_table
from weightmax.runtime.graph.attributes import EDGE_NUMBERS, FLAG, edge_keys
from weightmax.runtime.graph.raw import RawGraph
from weightmax.runtime.graph.topology import check_size

_ENDS = [
    ("source", "target"),
    ("from", "to"),
    ("pre", "post"),
    ("presynaptic", "postsynaptic"),
    ("src", "dst"),
    ("origin", "target"),
    ("prerootid", "postrootid"),
    ("bodyidpre", "bodyidpost"),
]


def read_edge_list(path: Path, weight_attribute: str) -> RawGraph:
    table = read_table(
        path,
        lambda keys: any(keys.issuperset(pair) for pair in _ENDS),
        "the columns source and target (or from and to, or pre and post)",
    )
    keys = set(map(key_of, table.cells.columns))
    ends = [str(table.find(end)) for end in next(filter(keys.issuperset, _ENDS))]
    for end in ends:
        table.refuse(end, table.cells[end].is_null(), "every edge needs both its nodes")
    _refuse_undirected(table)

    both = pl.concat([table.cells[end] for end in ends]).str.normalize("NFC")
    names = both.unique().sort()
    check_size(len(names), table.cells.height)
    _refuse_twins(table, ends, names, both)
    source, target = both.cast(pl.Enum(names)).to_physical().to_numpy().reshape(2, -1)

    others = [name for name in table.cells.columns if name not in ends]
    keys_read = edge_keys(others, weight_attribute)
    read = keys_read.values()
    numeric = [key for name, key in keys_read.items() if EDGE_NUMBERS[name] is not FLAG]
    return RawGraph(
        names.to_list(),
        [{}] * len(names),
        source.astype(np.int32),
        target.astype(np.int32),
        {name: table.numbers(name) if name in numeric else _extra(table, name) for name in others},
        table.lines,
        merge_parallel=_repeats_are_meant(table, ends, [n for n in others if n not in read]),
    )


def _extra(table: Table, name: str) -> Any:
    """A column that runs ignore, as numbers if it holds them."""
    cells = table.cells[name]
    if not cells.str.contains(r"^\pL{3}").any():
        try:
            return table.numbers(name)
        except InputError:
            pass
    return cells.to_list()


def _repeats_are_meant(table: Table, ends: list[str], extras: list[str]) -> bool:
    """Connectomes give a pair one row for each kind of synapse, told apart by another column."""
    extras = [name for name in extras if key_of(name) not in ("id", "key")]
    return bool(extras) and not table.cells[ends + extras].is_duplicated().any()


def _refuse_undirected(table: Table) -> None:
    for key, words in [("type", ["undirected"]), ("directed", ["false", "0", "no"])]:
        if name := table.find(key):
            loose = table.cells[name].str.to_lowercase().is_in(words)
            table.refuse(name, loose, "every edge must be directed")


def _refuse_twins(table: Table, ends: list[str], names: pl.Series, both: pl.Series) -> None:
    """A list declares no nodes, so a second spelling would silently split one in two."""
    # Spreadsheets write 2 as 2.0, and `#a` may be a row that was commented out.
    marked = names.filter(names.str.contains(r"^#|^\d+[.,]0$"))
    twins = pl.DataFrame({"text": marked, "other": marked.str.replace(r"^#|[.,]0$", "")})
    twins = twins.filter(pl.col("other").is_in(names.implode()))
    # Names that differ only in case are taken as meant if each is used more than once.
    if len(alike := lookalikes(names)):
        twins.extend(alike.filter(pl.col("text").is_in(both.filter(both.is_unique()).implode())))
    for name, twin in twins.iter_rows():
        cause = f"there is also a node {twin!r}. Write it one way, or tell the two further apart"
        if name.startswith("#"):
            cause += "; comments begin with '# '"
        for end in ends:
            table.refuse(end, table.cells[end].str.normalize("NFC") == name, cause)
