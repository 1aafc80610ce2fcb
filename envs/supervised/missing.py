"""Rows of examples with missing values, which are dropped or filled in if the user asks.

What fills a cell comes from the training rows alone and is kept in the `Coding`, so that test data
is filled with the same values. A row whose answer is missing is always dropped.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.supervised.coding import MISSING, Coding, coding_of, is_text, missing_cells
from weightmax.envs.supervised.datasets import columns_named
from weightmax.envs.text.tables import DataTable

Words = dict[str, list[Any]]
"""By column, the words that are labels there, even if they look like `NA`."""


def coding_despite_missing(
    table: DataTable,
    targets: list[str],
    training_rows: Callable[[int], NDArray[np.bool_]],
    missing: str | None,
    task: str | None,
    ignore: Any,
    categories: Any,
) -> Coding:
    """`coding_of` what is left of the table. `training_rows` picks among that many rows."""
    fills = {}
    if missing is not None:
        ignored = columns_named(table, "ignore", ignore)
        labelled = columns_named(table, "categories", categories)
        used = [name for name in table.cells.columns if name not in ignored or name in targets]
        words = {name: MISSING if name in labelled else [] for name in used}
        table = _complete_rows(table, targets, words, missing)
        training = table.rows(pl.Series(training_rows(table.cells.height)))
        fills = {
            name: _typical(training, name, words[name]) for name in used if name not in targets
        }
        table = _filled(table, fills, words)
    training_mask = training_rows(table.cells.height)
    return replace(coding_of(table, targets, training_mask, task, ignore, categories), fills=fills)


def completed(
    table: DataTable, targets: list[str], coding: Coding, missing: str | None
) -> DataTable:
    """The table without the rows that `missing` drops, and with the other gaps filled."""
    if missing is None:
        return table
    if missing == "fill" and not coding.fills:
        raise InputError("missing = 'fill' needs a network that was also trained with `missing`")
    names = {own: name for name in coding.fills or coding.columns if (own := table.find(name))}
    fills = {own: coding.fills[name] for own, name in names.items() if coding.fills}
    words = {own: coding.columns.get(name) or [fills.get(own)] for own, name in names.items()}
    words |= {name: coding.classes or [] for name in targets}
    return _filled(_complete_rows(table, targets, words, missing), fills, words)


def _complete_rows(table: DataTable, targets: list[str], words: Words, missing: str) -> DataTable:
    if missing not in ("drop", "fill"):
        raise InputError(f"missing = {missing!r}: expected 'drop' or 'fill'")
    needed = words if missing == "drop" else targets
    gaps = pl.DataFrame([missing_cells(table.cells[name], words[name]) for name in needed])
    complete = ~gaps.select(pl.any_horizontal(pl.all())).to_series()
    if not complete.any():
        emptiest = max(gaps, key=pl.Series.sum)
        raise InputError(
            f"{table.origin} has no complete row: column {emptiest.name!r} lacks "
            f"{emptiest.sum():,} values. List it in env.options.ignore"
        )
    return table.rows(complete)


def _typical(table: DataTable, name: str, words: list[Any]) -> Any:
    """The median of numbers, or the commonest label."""
    known = table.rows(~missing_cells(table.cells[name], words))
    if not len(cells := known.cells[name]):
        raise InputError(
            f"{table.origin}: column {name!r} has no value in any training row. "
            "List it in env.options.ignore"
        )
    if words or is_text(cells) or cells.dtype == pl.Boolean:
        return cells.mode().sort()[0]
    return float(np.median(known.numbers(name, ". Or list the column in env.options.categories")))


def _filled(table: DataTable, fills: dict[str, Any], words: Words) -> DataTable:
    columns = []
    for name, value in fills.items():
        cells = table.cells[name]
        if not (gaps := missing_cells(cells, words[name])).any():
            continue
        cells = cells.set(gaps, None)
        if isinstance(value, str):
            cells = cells.cast(pl.String)
        else:  # As numbers, since the text may have decimal commas.
            numbers = replace(table, cells=table.cells.with_columns(cells)).numbers(name)
            cells = pl.Series(name, numbers, nan_to_null=True)
        columns.append(cells.fill_null(value))
    return replace(table, cells=table.cells.with_columns(columns))
