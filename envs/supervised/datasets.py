"""A user's examples, from a file, a data frame or arrays, as one table."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import key_of, nearest
from weightmax.envs.text.tables import Table, read_table

_TOTALS = ["total", "totals", "grand total", "sum", "average", "mean"]


def table_of(data: Any, target: Any) -> tuple[Table, list[str]]:
    """The examples with their answers, and which columns the answers are."""
    if data is None or target is None:
        raise InputError(
            "supervised learning needs env.options.data (a CSV file or an array) and "
            "env.options.target (the name of the column to predict, or an array of answers)"
        )
    names = _listed(target)
    if isinstance(data, str | os.PathLike):
        if not all(isinstance(name, str) for name in names):
            raise InputError("with a file as data, target must be the name of a column, as text")
        wanted = f"the target {target!r:.80} beside other columns"
        table = read_table(Path(data).expanduser(), set(map(key_of, names)).issubset, wanted)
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
        table = Table("data", pl.DataFrame(columns))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"data is not a table: {error}") from None
    return table, columns_named(table, "target", target)


def _series(subject: str, data: Any) -> list[pl.Series]:
    """Columns of numbers or of text. Those of an array are called 0, 1 and so on."""
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        names = data if isinstance(data, Mapping) else data.columns
        columns = {str(name): np.asarray(data[name]) for name in names}
    else:
        try:
            rows = np.asarray(data)
            rows = rows.reshape(len(rows), -1)
        except (ValueError, TypeError):
            raise InputError(f"{subject} must have rows, all of one length") from None
        columns = {str(place): column for place, column in enumerate(rows.T)}
    if not columns or not all(column.ndim == 1 and len(column) for column in columns.values()):
        raise InputError(f"{subject} must have rows and columns, with one value in each cell")
    return [
        pl.Series(name, column)
        if column.dtype.kind in "biuf"
        else pl.Series(
            name, [None if x is None else str(x).strip() or None for x in column], pl.String
        )
        for name, column in columns.items()
    ]


def _listed(names: Any) -> Any:
    return [names] if isinstance(names, str) or not hasattr(names, "__len__") else names


def columns_named(table: Table, option: str, names: Any) -> list[str]:
    columns = []
    for name in _listed(names):
        if (column := table.find(name)) is None:
            advice = nearest(str(name), table.cells.columns)
            raise InputError(
                f"{table.origin}: {option} names {name!r}, which is no column.{advice}"
            )
        columns.append(column)
    if option == "target" and not columns:
        raise InputError("target names no column")
    return columns


def _refuse_totals(table: Table) -> None:
    first = table.cells[:, 0]
    if first.dtype == pl.String and (first[-1] or "").lower().rstrip(":") in _TOTALS:
        alike = first == first[-1]
        table.refuse(first.name, alike & (alike.sum() == 1), "remove the row of totals")
