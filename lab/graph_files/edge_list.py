"""An edge list: a table with a row for each edge."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.config.graph_source import GraphSource, Name
from weightmax.envs.text.names import key_of, listing
from weightmax.envs.text.tables import DataTable, factorized, is_number, lookalikes
from weightmax.runtime.graph.attributes import EDGE_NUMBERS, WORDS, stands_for
from weightmax.runtime.graph.raw import Column, RawGraph
from weightmax.runtime.graph.topology import check_size
from weightmax.runtime.timing.units import in_seconds

_ENDS = [
    ("source", "target"),
    ("from", "to"),
    ("pre", "post"),
    ("presynaptic", "postsynaptic"),
    ("src", "dst"),
    ("origin", "target"),
    ("prerootid", "postrootid"),  # FlyWire
    ("bodyidpre", "bodyidpost"),  # neuPrint
    ("preptrootid", "postptrootid"),  # CAVE
    ("neuron1", "neuron2"),  # WormAtlas
    ("fromnodeid", "tonodeid"),  # SNAP
    ("sourceid", "targetid"),
    ("preid", "postid"),
    ("bodypre", "bodypost"),
    ("preneuron", "postneuron"),
    ("source", "destination"),
    ("sender", "receiver"),
]
"""The names of source and target that need no `network.columns`, in the form of `key_of`."""

ADVICE = (
    "Set network.columns to the names of the source and the target, or to their numbers from 0, "
    "such as [0, 1], if there is no header. For a matrix, set network.matrix_rows"
)


def end_names(keys: set[str], source: GraphSource) -> tuple[str, str] | None:
    """Which of a header's `key_of` names are those of the source and the target."""
    pairs = _ENDS
    if source.columns and not is_numbered(source.columns):
        pairs = [(key_of(source.columns[0]), key_of(source.columns[1]))]
    return next(filter(keys.issuperset, pairs), None)


def is_numbered(columns: Sequence[Name]) -> bool:
    return all(isinstance(column, int) for column in columns)


def graph_under_header(table: DataTable, source: GraphSource) -> RawGraph:
    ends = end_names(set(map(key_of, table.cells.columns)), source) or ()
    return _graph(table, [str(table.find(end)) for end in ends], source)


def graph_without_header(table: DataTable, source: GraphSource) -> RawGraph | None:
    """None unless `network.columns` or the cells themselves show which columns hold the nodes.

    A third column of numbers is called `weight`, and any other is called like `column 3`.
    """
    if source.columns is None and not _begins_with_edges(table):
        return None
    numbers = [int(number) for number in source.columns or (0, 1)]
    if not all(0 <= number < table.cells.width for number in numbers):
        raise InputError(
            f"network.columns = {numbers}, but the columns are numbered from 0 to "
            f"{table.cells.width - 1}"
        )
    first = table.cells.row(0)
    if _is_header(table) and not _first_row_recurs(table, numbers):
        names, table = [name or "" for name in first], table.below(0)
    else:
        names = [f"column {number}" for number in range(len(first))]
        if len(first) > 2 and 2 not in numbers and any(map(is_number, _top(table)[:, 2])):
            names[2] = "weight"
    return _graph(table.renamed(names), [names[number] for number in numbers], source)


def _top(table: DataTable) -> pl.DataFrame:
    return table.cells.head(1000).cast(pl.String)


def _is_header(table: DataTable) -> bool:
    """Whether the first row has names that we know, or only words above a column of numbers."""
    top = _top(table)
    if any(map(set(map(key_of, top.row(0))).issuperset, _ENDS)):
        return True
    has_numbers = top.height > 1 and any(all(map(is_number, cells[1:])) for cells in top)
    return has_numbers and all(cell and not is_number(cell) for cell in top.row(0)[1:])


def _first_row_recurs(table: DataTable, ends: Sequence[int]) -> bool:
    """Whether one of the first row's two nodes is in another row too, as a header's never is."""
    rest = table.cells[1:, list(ends)]
    names = [table.cells[0, end] for end in ends]
    return any((cells == name).any() for cells in rest for name in names if name is not None)


def _begins_with_edges(table: DataTable) -> bool:
    """Whether the first two columns plainly hold edges, from the first row on."""
    top = _top(table)
    if not 2 <= top.width <= 4 or _is_header(table) or _may_be_another_form(top):
        return False
    first, recurs = top.row(0), _first_row_recurs(table, (0, 1))
    if first == tuple(top.columns):  # pandas calls columns 0, 1 and 2 when they have no names
        return recurs and (top.width == 2 or all(map(_is_whole, top[:, 2])))
    rest = [*top[1:, 0], *top[1:, 1]]
    if all(map(is_number, rest)) and not is_number(first[0]):  # a line such as `Nodes,131`
        return not rest and is_number(first[-1])
    return recurs or any(map(is_number, first))


def _may_be_another_form(top: pl.DataFrame) -> bool:
    """Whether rows with no header could hold something else than a source and a target first."""
    sources, targets, *further = ({*cells} for cells in top)
    names = (sources | targets) - {None}
    if top.height == top.width and all(map(is_number, names.union(*further))):
        return True  # a small matrix
    if any(is_number(name) and not _is_whole(name) for name in names):
        return True  # measurements
    if any(None in cells for cells in further):
        return True  # each node, and then all its neighbours
    if any(not is_number(name) for cells in further for name in cells & names):
        return True  # Cytoscape's SIF, which has the target third
    if further and top[:, 0].to_list() == list(map(str, range(top.height))):
        # pandas' row numbers, unless it is a small graph with one edge from each node
        return top.height > 20 or (sources.isdisjoint(targets) and bool(targets & further[0]))
    return False


def _is_whole(name: str) -> bool:
    try:
        return float(name).is_integer()
    except ValueError:
        return False


def _graph(table: DataTable, ends: list[str], source: GraphSource) -> RawGraph:
    if ends[0] == ends[1]:
        raise InputError(f"network.columns names {listing(ends[:1])} as both source and target")
    # A column with one of these names may hold words, or mean something else.
    free = ("distribution", "capacity", "queue")
    numeric = [
        name
        for name, limits in EDGE_NUMBERS.items()
        if limits not in WORDS and not name.endswith(free)
    ]
    raw = edges_between(table, ends)
    columns = attributes_in(table, ends, [*numeric, source.weight_attribute], source)
    return replace(raw, columns=columns)


def edges_between(table: DataTable, ends: list[str]) -> RawGraph:
    """The edges from the nodes in one column to those in another, with no attributes yet."""
    for end in ends:
        table.refuse(end, table.cells[end].is_null(), "every edge needs both its nodes")
    written, numbers = factorized(pl.concat([table.cells[end] for end in ends]))
    check_size(len(written), table.cells.height)
    spelled = _canonical(written)
    names = spelled.unique().sort()
    nodes = spelled.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int32)[numbers]
    _refuse_second_spellings(table, ends, names, np.bincount(nodes))
    sources, targets = nodes.reshape(2, -1)
    return RawGraph(names.to_list(), [{}] * len(names), sources, targets, lines=table.lines)


def attributes_in(
    table: DataTable, naming: list[str], numeric: list[str], source: GraphSource
) -> dict[str, Column]:
    """All the columns but those `naming` nodes.

    Those that a run will use as numbers must hold them. Here an error can still name its line.
    """

    def column(name: str) -> Column:
        used = stands_for(name, [*numeric, *source.delay_from.attribute])
        needed = used and not stands_for(name, source.ignore) and not _has_units(table.cells[name])
        return table.numbers(name) if needed else table.values(name)

    return {name: column(name) for name in table.cells.columns if name not in naming}


def _has_units(cells: pl.Series) -> bool:
    """Whether some cell is a time, such as `3 ms`."""
    if cells.dtype != pl.String:
        return False
    return any(in_seconds(cell) is not None for cell in cells.filter(cells.str.contains("[sS]")))


def _canonical(names: pl.Series) -> pl.Series:
    """`numpy.savetxt` writes node 2 as 2.000000000000000000e+00, and R node 100000 as 1e+05."""
    names = names.str.normalize("NFC")
    number = names.cast(pl.Float64, strict=False)
    whole = names.str.contains(r"^\d(\.\d+)?e\+\d\d$") & (number == number.floor())
    whole = (whole & (number < 1e11)).fill_null(False)
    return number.cast(pl.Int64, strict=False).cast(pl.String).zip_with(whole, names)


def _refuse_second_spellings(
    table: DataTable, ends: list[str], names: pl.Series, uses: NDArray[np.intp]
) -> None:
    """A list declares no nodes, so a second spelling would silently split one in two."""
    # Spreadsheets write 2 as 2.0, and `#a` may be a row that was commented out.
    marked = names.filter(names.str.contains(r"^#|^\d+[.,]0$"))
    twins = pl.DataFrame({"text": marked, "other": marked.str.replace(r"^#|[.,]0$", "")})
    twins = twins.filter(pl.col("other").is_in(names.implode()))
    # Names that differ only in case are taken as meant if each is used more than once.
    if len(alike := lookalikes(names)):
        twins.extend(alike.filter(pl.col("text").is_in(names.filter(uses == 1).implode())))
    for name, twin in twins.iter_rows():
        cause = f"there is also a node {twin!r}. Write it one way, or tell the two further apart"
        if name.startswith("#"):
            cause += "; comments begin with '# '"
        for end in ends:
            table.refuse(end, table.cells[end].str.normalize("NFC") == name, cause)
