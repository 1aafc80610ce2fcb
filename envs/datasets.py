"""From a user's table or arrays to rows of numbers and their answers."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.names import key_of, nearest
from weightmax.envs.tables import MOST_CELLS, Table, lookalikes, read_table

MOST_CLASSES = 1000
_MOST_CATEGORIES = 100
"""In a column of text that is not listed in `categories`."""
_MOST_NUMBERED_CLASSES = 30
_MISSING = ["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A", "#VALUE!", "#DIV/0!"]
_TOTALS = ["total", "totals", "grand total", "sum", "average", "mean"]
_NUMBER_LIKE = r"^[-+\u2212<>~]?\p{Sc}?\s*[.,]?\d"
_FLOAT32_MAX = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Dataset:
    features: list[str]
    inputs: NDArray[np.float32]
    classes: list[Any] | None
    answers: NDArray[np.float64]
    """A column for each target of a regression, or one of places in `classes`."""


def dataset_of(data: Any, target: Any, task: str | None, ignore: Any, categories: Any) -> Dataset:
    if task not in (None, "classification", "regression"):
        raise InputError(f"task = {task!r}: expected 'classification' or 'regression'")
    if data is None or target is None:
        raise InputError(
            "supervised learning needs env.options.data (a CSV file or an array) and "
            "env.options.target (the name of the column to predict, or an array of answers)"
        )
    table, targets = _table(data, target)
    ignored, labelled = _columns(table, "ignore", ignore), _columns(table, "categories", categories)
    used = [name for name in table.cells.columns if name not in ignored + targets]
    _refuse_totals(table)
    for name in used + targets:
        _refuse_missing(table, name, name in labelled)

    features: list[str] = []
    blocks: list[NDArray[Any]] = []
    for name in used:
        if name in labelled or _is_text(table.cells[name]):
            kinds, places = _categories(table, name, name in labelled)
            if name not in labelled:
                _refuse_identifiers(table, name, len(kinds))
            if len(kinds) == 1:
                continue
            features += [f"{name}={kind}" for kind in kinds]
            _check_size(table, len(features))
            blocks.append(np.arange(len(kinds))[:, None] == places)
        else:
            advice = ". Or list the column in env.options.categories or env.options.ignore"
            features.append(name)
            blocks.append(_numbers(table, name, advice).astype(np.float32)[None])
    if not features:
        raise InputError(f"{table.origin} has no column left to predict {targets[0]!r} from")
    inputs = np.concatenate(blocks, dtype=np.float32).T
    return Dataset(features, inputs, *_answers(table, targets, task, targets[0] in labelled))


def _table(data: Any, target: Any) -> tuple[Table, list[str]]:
    """The examples with their answers, and which columns the answers are."""
    names = _listed(target)
    if isinstance(data, str | os.PathLike):
        if not all(isinstance(name, str | int) for name in names):
            raise InputError("with a file as data, target must be the name of a column")
        wanted = f"the target {target!r:.80} beside other columns"
        table = read_table(Path(data).expanduser(), set(map(key_of, names)).issubset, wanted)
        return table, _columns(table, "target", names)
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
    return table, _columns(table, "target", target)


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


def _columns(table: Table, option: str, names: Any) -> list[str]:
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


def _check_size(table: Table, features: int) -> None:
    if table.cells.height * features > MOST_CELLS:
        raise InputError(
            f"{table.origin} makes {table.cells.height:,} rows of {features:,} features or more; "
            f"the limit is {MOST_CELLS:,} numbers"
        )


def _refuse_totals(table: Table) -> None:
    first = table.cells[:, 0]
    if first.dtype == pl.String and (first[-1] or "").lower().rstrip(":") in _TOTALS:
        alike = first == first[-1]
        table.refuse(first.name, alike & (alike.sum() == 1), "remove the row of totals")


def _refuse_missing(table: Table, name: str, labelled: bool) -> None:
    cells = table.cells[name]
    missing = cells.is_null()
    if cells.dtype.is_float():
        missing |= cells.is_nan()
    elif cells.dtype == pl.String and not labelled:
        missing |= cells.is_in(_MISSING)
    table.refuse(
        name,
        missing,
        "fill in missing values, drop their rows or list the column in env.options.ignore "
        "(or in env.options.categories, if that is a label)",
    )


def _is_text(cells: pl.Series) -> bool:
    """One stray word must not turn a column of numbers into categories."""
    return cells.dtype == pl.String and not cells.str.contains(_NUMBER_LIKE).any()


def _numbers(table: Table, name: str, advice: str) -> NDArray[np.float64]:
    numbers = table.numbers(name, advice)
    if not (fits := np.abs(numbers) <= _FLOAT32_MAX).all():
        table.refuse(name, pl.Series(~fits), "expected a number within float32's range")
    return numbers


def _categories(table: Table, name: str, exact: bool) -> tuple[list[Any], NDArray[Any]]:
    """The distinct values in order, and each row's place among them."""
    cells = table.cells[name]
    if cells.dtype == pl.String:
        cells = cells.str.normalize("NFC")
    kinds = cells.unique().sort()
    if cells.dtype == pl.String and not exact:
        for text, other in lookalikes(kinds).iter_rows():
            cause = (
                f"other cells hold {other!r}. Write it one way, "
                "or list the column in env.options.categories to keep them apart"
            )
            table.refuse(name, cells == text, cause)
    return kinds.to_list(), cells.rank("dense").to_numpy() - 1


def _refuse_identifiers(table: Table, name: str, kinds: int) -> None:
    if kinds > _MOST_CATEGORIES or kinds == table.cells.height > 20:
        raise InputError(
            f"{table.origin}: column {name!r} holds {kinds:,} different texts, as names or notes "
            "would. List it in env.options.ignore, or in env.options.categories for a sensor each"
        )


def _answers(
    table: Table, targets: list[str], task: str | None, labelled: bool
) -> tuple[list[Any] | None, NDArray[np.float64]]:
    name = targets[0]
    cells = table.cells[name]
    if task == "classification" and len(targets) > 1:
        raise InputError(f"classification takes one column of labels, not {len(targets)}")
    as_text = labelled or _is_text(cells)
    if task == "classification":
        as_text |= cells.cast(pl.Float64, strict=False).has_nulls()
    if as_text and task != "regression" and len(targets) == 1:
        classes, places = _categories(table, name, labelled)
    else:
        advice = ". If these are labels, set env.options.task = 'classification'"
        numbers = np.stack([_numbers(table, own, advice) for own in targets], axis=1)
        values, places = np.unique(numbers[:, 0], return_inverse=True)
        classes = [int(value) if value.is_integer() else value for value in values.tolist()]
        if task == "regression" or (not task and (len(targets) > 1 or not _are_labels(classes))):
            return None, numbers
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"{table.origin}: the target {name!r} has {len(classes):,} different values; "
            f"classification takes from 2 to {MOST_CLASSES:,}"
        )
    return classes, places.astype(np.float64)[:, None]


def _are_labels(values: list[Any]) -> bool:
    """Two values, or a few whole numbers that count up from 0 or 1."""
    counted = values in (list(range(len(values))), list(range(1, len(values) + 1)))
    return len(values) <= 2 or (counted and len(values) <= _MOST_NUMBERED_CLASSES)
