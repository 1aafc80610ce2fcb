"""Connection matrices: as text or in a spreadsheet, labelled or bare, and NumPy's and SciPy's."""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
lazy from scipy import sparse
lazy from scipy.io import mminfo, mmread

from weightmax.agents.errors import InputError
from weightmax.config.graph_source import GraphSource
from weightmax.envs.text.files import read_bytes, read_text
from weightmax.envs.text.names import listing
from weightmax.envs.text.table_files import MOST_BYTES
from weightmax.envs.text.tables import TOTALS, DataTable, is_number, lookalikes
from weightmax.graph_files.edge_list import ADVICE, graph_without_header, is_numbered
from weightmax.runtime.graph.raw import RawGraph, distinct, name_of
from weightmax.runtime.graph.topology import check_size

ARRAY_FILES = (".npy", ".npz", ".mtx")
_HEADINGS = 10
"""The most rows above a matrix's labels, and the most columns beside them."""


@dataclass(frozen=True)
class Matrix:
    values: Any
    """A NumPy array of floats with NaN for an empty cell, or a SciPy `csr_array`."""
    rows: list[str]
    columns: list[str]
    labelled: bool = True

    @classmethod
    def bare(cls, values: Any) -> Matrix:
        """Its nodes are called 0, 1 and so on."""
        if values.ndim != 2 or values.shape[0] != values.shape[1]:
            raise InputError(f"a matrix without labels must be square, not of shape {values.shape}")
        check_size(values.shape[0], 0)
        names = list(map(str, range(values.shape[0])))
        return cls(values, names, names, labelled=False)

    def by_source(self, source: GraphSource) -> Matrix:
        """Turned, if need be, so that its rows are the sources."""
        if source.matrix_rows != "targets":
            return self
        return replace(self, values=self.values.T, rows=self.columns, columns=self.rows)

    def graph(self, source: GraphSource) -> RawGraph:
        """An edge with the attribute `weight` for each cell that is neither 0 nor empty."""
        matrix = self.by_source(source)
        rows, columns = (abs(matrix.values) > 0).nonzero()
        names = list(dict.fromkeys([*matrix.rows, *matrix.columns]))
        check_size(len(names), len(rows))
        number = {name: node for node, name in enumerate(names)}
        targets = np.array([number[name] for name in matrix.columns], np.int32)[columns]
        weights = np.asarray(matrix.values[rows, columns] if len(rows) else [], float)
        sources, nodes = rows.astype(np.int32), [dict[str, Any]()] * len(names)
        raw = RawGraph(names, nodes, sources, targets, {"weight": weights})
        if source.matrix_rows or _is_symmetric(raw):
            return raw
        return raw.noting(
            "the matrix is read with its rows as sources and its columns as targets; "
            "network.matrix_rows = 'targets' turns it round, and 'sources' confirms it"
        )

    def along_edges(self, raw: RawGraph, source: GraphSource) -> NDArray[np.float64]:
        """The cell of each edge. A bare matrix has the nodes' numbers, or else their order."""
        matrix = self.by_source(source)
        if not self.labelled and not set(raw.names) <= set(self.rows):
            if len(raw.names) != len(self.rows) or raw.lines is not None:
                raise InputError(
                    f"it has {len(self.rows):,} rows with no labels, which cannot be matched "
                    f"with the graph's {len(raw.names):,} nodes; label its rows and columns"
                )
            matrix = replace(matrix, rows=raw.names, columns=raw.names)
        cells = []
        for labels, nodes in [(matrix.rows, raw.source), (matrix.columns, raw.target)]:
            number = {label: i for i, label in enumerate(labels)}
            cells.append(np.array([number.get(name, -1) for name in raw.names])[nodes])
            if (cells[-1] < 0).any():
                edge = raw.edge_name(int(cells[-1].argmin()))
                raise InputError(f"it has no cell for the edge {edge}")
        return np.asarray(matrix.values[cells[0], cells[1]], float)


def _is_symmetric(raw: RawGraph) -> bool:
    pairs, reverse, weights = raw.pairs(), raw.reversed().pairs(), raw.columns["weight"]
    if not np.array_equal(np.sort(pairs), np.sort(reverse)):
        return False
    return np.array_equal(weights[np.argsort(pairs)], weights[np.argsort(reverse)])


def graph_of_array(array: Any, source: GraphSource) -> RawGraph:
    """A square array is a matrix, and one of two or three columns a list of edges."""
    values = as_numbers(array)
    if not isinstance(values, np.ndarray) or source.matrix_rows or values.ndim != 2:
        return Matrix.bare(values).graph(source)
    if source.columns is None and (len(values) == values.shape[1] or values.shape[1] not in (2, 3)):
        return Matrix.bare(values).graph(source)
    if not len(values):
        raise InputError("the array has no rows")
    if source.columns is not None and not is_numbered(source.columns):
        raise InputError("an array's columns have no names; give network.columns as numbers")
    exact = np.asarray(array)  # floats cannot hold long ids
    cells = pl.DataFrame({str(number): column for number, column in enumerate(exact.T)})
    table, ends = DataTable("the array", cells.fill_nan(None)), source.columns or (0, 1)
    for name in {str(end) for end in ends} & {*cells.columns}:
        if cells[name].dtype.is_float():
            whole = (cells[name] == cells[name].floor()) & (cells[name].abs() < 2**53)
            table.refuse(name, ~whole, f"expected the number of a node. {ADVICE}")
            table = replace(table, cells=table.cells.cast({name: pl.Int64}))
        table = replace(table, cells=table.cells.cast({name: pl.String}))
    raw = graph_without_header(table, GraphSource(columns=ends))
    assert raw is not None
    return raw


def as_numbers(array: Any) -> Any:
    """A NumPy array of floats, or a SciPy `csr_array` of them."""
    try:
        values = array if hasattr(array, "tocsr") else np.asarray(array)
    except ValueError:
        raise InputError("the rows of the array differ in length") from None
    if values.dtype.kind not in "biuf":
        raise InputError(f"expected an array of real numbers, not of {values.dtype}")
    if isinstance(values, np.ndarray):
        return np.asarray(values, float)
    check_size(max(values.shape), values.nnz)
    matrix = sparse.csr_array(values, dtype=float, copy=True)
    matrix.sum_duplicates()
    return matrix


def read_array(path: Path, sheet: str | None) -> Any:
    """The array in a file of NumPy, SciPy or Matrix Market. Nothing is ever unpickled."""
    try:
        if path.suffix.lower() == ".mtx":
            return _matrix_market(read_text(path, MOST_BYTES))
        content = io.BytesIO(read_bytes(path, MOST_BYTES))
        if isinstance(stored := np.load(content, allow_pickle=False), np.ndarray):
            return stored
        if (size := sum(item.file_size for item in stored.zip.infolist())) > 2 * MOST_BYTES:
            raise InputError(f"it unpacks to {size >> 20:,} MiB; the limit is 2,048 MiB")
        if {"format", "shape", "data"} <= {*stored.files}:
            return _sparse_array(content)
        if sheet in stored.files or (sheet is None and len(stored.files) == 1):
            return stored[sheet or stored.files[0]]
        raise InputError(f"it has the arrays {listing(stored.files)}; name one in network.sheet")
    except InputError:
        raise
    except Exception as error:  # NumPy, SciPy and zipfile have a dozen kinds for a damaged file
        raise InputError(f"not an array of numbers that can be read: {error}") from None


def _matrix_market(text: str) -> Any:
    # SciPy 1.17's parser crashes the process on a NUL, or on a last line with no end.
    if "\0" in text:
        raise InputError("it holds a NUL character, so it is not a Matrix Market file")
    content = f"{text}\n".encode()
    rows, columns, entries, *_ = mminfo(io.BytesIO(content))
    check_size(max(rows, columns), entries)
    return mmread(io.BytesIO(content), spmatrix=False)


def _sparse_array(content: io.BytesIO) -> Any:
    content.seek(0)
    matrix: Any = sparse.load_npz(content)
    if hasattr(matrix, "check_format"):  # SciPy would follow a damaged index out of its array
        matrix.check_format(full_check=True)
    return matrix


def matrix_in(table: DataTable, stated: bool) -> Matrix | None:
    """The matrix in a table that was read without a header, or None if it may be an edge list.

    A small one is taken for a matrix only if the user has `stated` that it is one.
    """
    cells = table.cells
    first = list(cells.row(0))
    if cells.height == cells.width and first[-1] is None and first[:-1] == cells[1:, 0].to_list():
        return _labelled(table.below(0), 0, [None, *first[:-1]])  # as R writes it, with no corner
    if (corner := _corner(table, stated)) is not None:
        row, column = corner
        return _labelled(table.below(row), column, list(cells.row(row)))
    if cells.width < 4 and not stated:
        return None
    if cells.height == cells.width + 1 and _are_labels(first) and _has_numbers(table.below(0), 0):
        names = _names(first, "columns")
        return Matrix(_numbers(table.below(0), cells.columns), names, names)
    if cells.width == cells.height + 1 and not is_number(first[0]) and _has_numbers(table, 1):
        names = _names(cells[:, 0].to_list(), "rows")
        return Matrix(_numbers(table, cells.columns[1:]), names, names)
    if stated or (_has_numbers(table, 0) and (cells.height == cells.width or cells.width > 4)):
        return Matrix.bare(_numbers(table, cells.columns))
    return None


def _corner(table: DataTable, stated: bool) -> tuple[int, int] | None:
    """The row and the column that hold the labels: those that have most names in common."""
    top = table.cells.head(table.cells.width * 2 + _HEADINGS)
    found = []
    for row, cells in enumerate(top.head(_HEADINGS).iter_rows()):
        for column, corner in enumerate(cells[:_HEADINGS]):
            across = [cell for cell in cells[column + 1 :] if cell]
            down = top[row + 1 :, column].drop_nulls().to_list()
            shared = {*across} & {*down}
            if len(shared) < 2 or 2 * len(shared) < min(len(across), len(down)):
                continue
            if corner and (is_number(corner) or not _has_numbers(table.below(row), column + 1)):
                continue
            # In an edge list, the numbers of one row can recur in a column by chance.
            square = len(shared) == len(across) == table.cells.height - row - 1
            if square or not any(map(is_number, shared)) or (stated and corner is None):
                found.append((len(shared), row, column))
    if found:
        return max(found)[1:]
    # The rows and the columns may also be two different sets of nodes.
    return (0, 0) if stated and not is_number(top[0, 0]) and _are_two_sets(top) else None


def _are_two_sets(top: pl.DataFrame) -> bool:
    return top.height > 1 and top.width > 1 and not (is_number(top[0, 1]) or is_number(top[1, 0]))


def _labelled(table: DataTable, label_column: int, header: list[str | None]) -> Matrix:
    """Words in a row or a column that has no label are headings, or the labels over again."""
    labels, beside = table.cells[:, label_column], table.cells.columns[label_column + 1 :]
    named = {name: header[int(name)] for name in beside if header[int(name)]}
    unlabelled = table.rows(labels.is_null())
    for part, names in [(unlabelled, beside), (table, [n for n in beside if n not in named])]:
        for name in names if part.cells.height else []:
            stray = pl.Series([is_number(cell) for cell in part.cells[name]])
            part.refuse(name, stray, "its row or its column of the matrix has no label")
    table = table.rows(labels.is_not_null())
    rows = _names(labels.drop_nulls().to_list(), "rows")
    columns = _names(list(named.values()), "columns")
    for name, other in lookalikes(pl.Series(sorted({*rows} ^ {*columns}), dtype=pl.String)).rows():
        if name in rows and other in columns:
            raise InputError(f"the row {name!r} and the column {other!r} are written two ways")
    return Matrix(_numbers(table, list(named)), rows, columns)


def _are_labels(cells: list[str | None]) -> bool:
    """Words, or the numbers that pandas gives to columns."""
    counted = cells == list(map(str, range(len(cells))))
    return counted or all(cell and not is_number(cell) for cell in cells)


def _has_numbers(table: DataTable, first_column: int) -> bool:
    return all(cell is None or is_number(cell) for cell in table.cells.row(0)[first_column:])


def _names(labels: list[Any], side: str) -> list[str]:
    if None in labels:
        raise InputError(f"one of the {side} of the matrix has no label")
    if labels[-1].lower().rstrip(":") in TOTALS:
        raise InputError(f"the last of the {side} of the matrix is {labels[-1]!r}; remove it")
    return distinct(map(name_of, labels))


def _numbers(table: DataTable, columns: list[str]) -> NDArray[np.float64]:
    if table.separator == " ":  # where a missing cell shifts those after it
        table.refuse(columns[-1], table.cells[columns[-1]].is_null(), "the row is too short")
    return np.stack([table.numbers(name) for name in columns], axis=1)
