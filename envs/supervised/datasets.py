"""A user's examples, from a file, a data frame or arrays, as one table."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import is_missing, key_of, listing, nearest
from weightmax.envs.text.table_files import TableFile
from weightmax.envs.text.tables import TOTALS, DataTable, is_number


def table_of(data: Any, target: Any) -> tuple[DataTable, list[str]]:
    """The examples with their answers, and which columns the answers are."""
    if data is None or target is None:
        raise InputError(
            "supervised learning needs env.options.data (a CSV file or an array) and "
            "env.options.target (the name of the column to predict, or an array of answers)"
        )
    names = _listed(target)
    if isinstance(data, str | os.PathLike):
        table = _read(Path(data).expanduser(), names)
        _refuse_totals(table)
        return table, columns_named(table, "target", names)
    columns = _series("data", data)
    known = {key_of(column.name) for column in columns}
    by_name = all(isinstance(name, str) and key_of(name) in known for name in names)
    if names is target and not (by_name and len(names) < len(columns)):
        answers = _series("target", target)
        if len(target) != len(columns[0]):
            raise InputError(f"data has {len(columns[0]):,} rows, but target has {len(target):,}")
        target = [f"target {i}" for i in range(len(answers))] if len(answers) > 1 else ["target"]
        columns += [own.alias(name) for own, name in zip(answers, target, strict=True)]
    try:
        table = DataTable("data", pl.DataFrame(columns))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"data is not a table: {error}") from None
    return table, columns_named(table, "target", target)


def _read(path: Path, targets: Any) -> DataTable:
    """Targets that are numbers mean that the file has no header, so its columns are numbered."""
    kinds = set(map(type, targets))
    if not (kinds <= {int} or all(issubclass(kind, str) for kind in kinds)):
        raise InputError("with a file as data, target must be the name of a column, or its number")
    file = TableFile(path)
    if kinds != {int}:
        if (table := file.under_header(set(map(key_of, targets)).issubset)) is None:
            raise file.no_header(
                f"the target {listing(targets)} beside other columns",
                "If there is no header, give the target's number from 0, or -1 for the last column",
            )
        return table
    table = file.without_header
    first, rest = table.cells.row(0), table.below(0)
    if list(first) == table.cells.columns:  # as pandas writes an array
        return rest
    recurs = [(cells == cell).any() for cell, cells in zip(first, rest.cells, strict=True) if cell]
    if not any(map(is_number, first)) and not any(recurs):
        raise InputError(
            f"{table.where(0)}: {listing(first)} looks like a header; give the target by its name"
        )
    return table


def _series(subject: str, data: Any) -> list[pl.Series]:
    """Columns of numbers or of text. Those of an array are called 0, 1 and so on."""
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        names = data if isinstance(data, Mapping) else data.columns
        columns = {str(name): _cells(data[name]) for name in names}
    else:
        try:
            rows = _cells(data)
            rows = rows.reshape(len(rows), -1)
        except ValueError, TypeError:
            raise InputError(f"{subject} must have rows, all of one length") from None
        columns = {str(number): column for number, column in enumerate(rows.T)}
    if not columns or not all(column.ndim == 1 and len(column) for column in columns.values()):
        raise InputError(f"{subject} must have rows and columns, with one value in each cell")
    return [_column(name, values) for name, values in columns.items()]


def _cells(values: Any) -> NDArray[Any]:
    """What lies under a masked array's mask is missing, and `asarray` would uncover it."""
    if not (isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values)):
        return np.asarray(values)
    gap: Any = np.nan if values.dtype.kind in "iuf" else None
    return np.where(values.mask, gap, values.data)


def _column(name: str, values: NDArray[Any]) -> pl.Series:
    if values.dtype.kind in "biuf":
        return pl.Series(name, values)
    texts = [None if is_missing(value) else str(value).strip() for value in values]
    return pl.Series(name, texts, pl.String)


def _listed(names: Any) -> Any:
    return [names] if isinstance(names, str) or not hasattr(names, "__len__") else names


def columns_named(table: DataTable, option: str, names: Any) -> list[str]:
    columns = []
    for name in _listed(names):
        if type(name) is int and -table.cells.width <= name < 0:
            name = table.cells.columns[name]
        if (column := table.find(name)) is None:
            advice = nearest(str(name), table.cells.columns)
            raise InputError(
                f"{table.origin}: {option} names {name!r}, which is no column.{advice}"
            )
        columns.append(column)
    if option == "target" and not columns:
        raise InputError("target names no column")
    return columns


def _refuse_totals(table: DataTable) -> None:
    first = table.cells[:, 0]
    if first.dtype == pl.String and (first[-1] or "").lower().rstrip(":") in TOTALS:
        alike = first == first[-1]
        table.refuse(first.name, alike & (alike.sum() == 1), "remove the row of totals")
