"""From a table of examples to sensor readings and answers."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.supervised.datasets import columns_named
from weightmax.envs.text.tables import MOST_CELLS, DataTable, lookalikes

MOST_CLASSES = 1000
_MOST_CATEGORIES = 100
"""In a column of text that is not listed in `categories`."""
_MOST_NUMBERED_CLASSES = 30
MISSING = ["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A", "#VALUE!", "#DIV/0!"]
_NUMBER_LIKE = r"^[-+\u2212<>~]?\p{Sc}?\s*[.,]?\d"
_FLOAT32_MAX = float(np.finfo(np.float32).max)


Labels = list[Any] | None
"""The values that a column can take, in order; None for a column of numbers."""


@dataclass(frozen=True)
class Coding:
    """How a table's columns become sensors, and its answers actions."""

    columns: dict[str, Labels]
    classes: Labels
    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]
    fills: dict[str, Any] = field(default_factory=dict)
    """By column, what stands in for a missing value, if the option `missing` was given."""

    def plain(self) -> dict[str, Any]:
        """In the types of JSON, for a result to keep."""
        return msgspec.to_builtins(self, enc_hook=np.ndarray.tolist)  # type: ignore[no-any-return]

    @staticmethod
    def from_plain(plain: dict[str, Any]) -> Coding:
        return msgspec.convert(plain, Coding, dec_hook=lambda _, values: np.array(values, float))

    @property
    def features(self) -> list[str]:
        return [
            feature
            for name, kinds in self.columns.items()
            for feature in ([name] if kinds is None else [f"{name}={kind}" for kind in kinds])
        ]

    def inputs(self, table: DataTable) -> NDArray[np.float64]:
        """A category that the coding does not know switches on none of its column's sensors."""
        if table.cells.height * (width := len(self.features)) > MOST_CELLS:
            raise InputError(
                f"{table.origin} makes {table.cells.height:,} rows of {width:,} features; "
                f"the limit is {MOST_CELLS:,} numbers"
            )
        blocks: list[NDArray[Any]] = []
        names = columns_named(table, "the training data", list(self.columns))
        for name, kinds in zip(names, self.columns.values(), strict=True):
            _refuse_missing(table, name, kinds or [])
            if kinds is None:
                advice = ". Or list the column in env.options.categories or env.options.ignore"
                blocks.append(_numbers(table, name, advice)[None])
            else:
                blocks.append(np.arange(len(kinds))[:, None] == _places(table, name, kinds))
        return np.concatenate(blocks, dtype=np.float64).T

    def answers(self, table: DataTable, targets: list[str]) -> NDArray[np.float64]:
        """A column of places in `classes`, or one of standard scores for each target."""
        if len(targets) != len(self.mean):
            raise InputError(f"{len(targets)} targets were given, but {len(self.mean)} trained on")
        for name in targets:
            _refuse_missing(table, name, self.classes or [])
        if self.classes is None:
            return (_quantities(table, targets) - self.mean) / self.deviation
        places = _places(table, targets[0], self.classes)
        table.refuse(targets[0], pl.Series(places < 0), "the training data has no such class")
        return places.astype(np.float64)[:, None]


def coding_of(
    table: DataTable,
    targets: list[str],
    training: NDArray[np.bool_],
    task: str | None,
    ignore: Any,
    categories: Any,
) -> Coding:
    if task not in (None, "classification", "regression"):
        raise InputError(f"task = {task!r}: expected 'classification' or 'regression'")
    ignored, labelled = (
        columns_named(table, "ignore", ignore),
        columns_named(table, "categories", categories),
    )
    used = [name for name in table.cells.columns if name not in ignored + targets]
    for name in used + targets:
        _refuse_missing(table, name, MISSING if name in labelled else [])
    columns: dict[str, Labels] = {}
    for name in used:
        if name not in labelled and not is_text(table.cells[name]):
            columns[name] = None
        elif len(kinds := _kinds(table, name, name in labelled)) > 1:
            columns[name] = kinds
            if name not in labelled:
                _refuse_identifiers(table, name, len(kinds))
    if not columns:
        raise InputError(f"{table.origin} has no column left to predict {targets[0]!r} from")
    if (classes := _classes(table, targets, task, targets[0] in labelled)) is not None:
        return Coding(columns, classes, np.zeros(1), np.ones(1))
    quantities = _quantities(table, targets)[training]
    deviation = quantities.std(axis=0)
    return Coding(columns, None, quantities.mean(axis=0), np.where(deviation > 0, deviation, 1))


def missing_cells(cells: pl.Series, labels: list[Any]) -> pl.Series:
    """A word such as `NA` marks a missing value unless it is among the column's `labels`."""
    missing = cells.is_null()
    if cells.dtype.is_float():
        missing |= cells.is_nan()
    elif cells.dtype == pl.String:
        missing |= cells.is_in([word for word in MISSING if word not in labels])
    return missing


def _refuse_missing(table: DataTable, name: str, labels: list[Any]) -> None:
    table.refuse(
        name,
        missing_cells(table.cells[name], labels),
        "set env.options.missing to 'drop' or 'fill', or list the column in env.options.ignore "
        "(or in env.options.categories, if that is a label)",
    )


def is_text(cells: pl.Series) -> bool:
    """One stray word must not turn a column of numbers into categories."""
    return cells.dtype == pl.String and not cells.str.contains(_NUMBER_LIKE).any()


def _numbers(table: DataTable, name: str, advice: str) -> NDArray[np.float64]:
    numbers = table.numbers(name, advice)
    if not (fits := np.abs(numbers) <= _FLOAT32_MAX).all():
        table.refuse(name, pl.Series(~fits), "expected a number within float32's range")
    return numbers


def _quantities(table: DataTable, targets: list[str]) -> NDArray[np.float64]:
    advice = ". If these are labels, set env.options.task = 'classification'"
    return np.stack([_numbers(table, name, advice) for name in targets], axis=1)


def _places(table: DataTable, name: str, kinds: list[Any]) -> NDArray[np.int64]:
    """Each row's place among `kinds`, or -1."""
    if isinstance(kinds[0], str):
        cells = table.cells[name].cast(pl.String).str.normalize("NFC")
    else:
        cells, kinds = pl.Series(table.numbers(name)), list(map(float, kinds))
    return cells.replace_strict(kinds, list(range(len(kinds))), default=-1).to_numpy()


def _kinds(table: DataTable, name: str, exact: bool) -> list[Any]:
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
    return kinds.to_list()


def _refuse_identifiers(table: DataTable, name: str, kinds: int) -> None:
    if kinds > _MOST_CATEGORIES or kinds == table.cells.height > 20:
        raise InputError(
            f"{table.origin}: column {name!r} holds {kinds:,} different texts, as names or notes "
            "would. List it in env.options.ignore, or in env.options.categories for a sensor each"
        )


def _classes(table: DataTable, targets: list[str], task: str | None, labelled: bool) -> Labels:
    name = targets[0]
    cells = table.cells[name]
    if task == "classification" and len(targets) > 1:
        raise InputError(f"classification takes one column of labels, not {len(targets)}")
    as_text = labelled or is_text(cells)
    if task == "classification":
        as_text |= cells.cast(pl.Float64, strict=False).has_nulls()
    if as_text and task != "regression" and len(targets) == 1:
        classes = _kinds(table, name, labelled)
    elif task == "regression" or len(targets) > 1:
        return None
    else:
        values = np.unique(_quantities(table, targets)).tolist()
        classes = [int(value) if value.is_integer() else value for value in values]
        if not task and not _are_labels(classes):
            return None
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"{table.origin}: the target {name!r} has {len(classes):,} different values; "
            f"classification takes from 2 to {MOST_CLASSES:,}"
        )
    return classes


def _are_labels(values: list[Any]) -> bool:
    """Two values, or a few whole numbers that count up from 0 or 1."""
    counted = values in (list(range(len(values))), list(range(1, len(values) + 1)))
    return len(values) <= 2 or (counted and len(values) <= _MOST_NUMBERED_CLASSES)
