"""A table of users' cells, and reading its numbers in any of the styles that people write."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import key_of

MOST_CELLS = 200_000_000
TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")
"""What a row that sums up the others is called."""
_NO_VALUE = ["NA", "NaN", "nan", "<NA>"]
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_MARKS = {".": ",", ",": "."}
"""Each decimal mark, and the one that then separates thousands."""


@dataclass(frozen=True)
class DataTable:
    origin: str
    cells: pl.DataFrame
    """Text without the spaces around it, or numbers. An empty cell is null."""
    lines: NDArray[np.int64] | None = None
    """Where each row starts in the file, if there is one."""
    separator: str = ","

    def find(self, name: object) -> str | None:
        """The column called `name`, exactly or else by `key_of`."""
        if str(name) in self.cells.columns:
            return str(name)
        alike = [column for column in self.cells.columns if key_of(column) == key_of(name)]
        if len(alike) > 1:
            raise InputError(f"{self.origin}: {name!r} could be any of the columns {alike}")
        return alike[0] if alike else None

    def rows(self, chosen: pl.Series) -> DataTable:
        """Only the rows where `chosen` is true."""
        if chosen.all():
            return self
        lines = None if self.lines is None else self.lines[chosen.to_numpy()]
        return replace(self, cells=self.cells.filter(chosen), lines=lines)

    def below(self, row: int) -> DataTable:
        """Only the rows after that one."""
        lines = None if self.lines is None else self.lines[row + 1 :]
        return replace(self, cells=self.cells[row + 1 :], lines=lines)

    def renamed(self, names: list[str]) -> DataTable:
        if len(set(names)) < len(names):
            twice = max(names, key=names.count)
            raise InputError(f"{self.origin}: two columns are both called {twice!r}")
        return replace(
            self, cells=self.cells.rename(dict(zip(self.cells.columns, names, strict=True)))
        )

    def where(self, row: int) -> str:
        """Where a row is, for a message."""
        if self.lines is None:
            return f"{self.origin}, row {row}"
        return f"{self.origin}, line {self.lines[row]}"

    def refuse(self, name: str, wrong: pl.Series, cause: str) -> None:
        """Raise about the first cell of column `name` that is `wrong`, if any is."""
        if len(rows := wrong.arg_true()):
            value = self.cells[name][rows[0]]
            found = "is empty" if value is None else f"holds {value!r:.80}"
            others = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
            raise InputError(f"{self.where(rows[0])}{others}: column {name!r} {found}; {cause}")

    def numbers(self, name: str, advice: str = "") -> NDArray[np.float64]:
        """NaN where a cell is empty, or holds `NA` or `NaN` as R and pandas write them."""
        cells = self.cells[name]
        numbers, absent = cells.cast(pl.Float64, strict=False), cells.is_null()
        if cells.dtype == pl.String:
            absent |= cells.is_in(_NO_VALUE).fill_null(False)
            unread = (numbers.is_null() & ~absent).any()
            if unread or cells.str.contains(_MAYBE_THOUSANDS).any():
                numbers = self._local_numbers(name)
        wrong = ~(absent | numbers.is_finite().fill_null(False))
        self.refuse(name, wrong, f"expected a number{advice}")
        return numbers.to_numpy()

    def values(self, name: str) -> NDArray[np.float64] | NDArray[np.object_]:
        """A column whose meaning is not known: as numbers if it holds them, or else as text."""
        cells = self.cells[name]
        if cells.dtype != pl.String or not _holds_text(cells):
            with suppress(InputError):
                return self.numbers(name)
        texts, numbers = factorized(cells.fill_null(_NO_VALUE[0]))
        known = np.array([None if text in _NO_VALUE else text for text in texts], object)
        return known.take(numbers)

    def _local_numbers(self, name: str) -> pl.Series:
        """`1,200` and `1.200` can each be read two ways. The other cells must show which."""
        readings = _readings(self.cells[name])
        if (doubtful := readings["."] != readings[","]).any():
            marks = _marks_shown(readings) or self._marks
            if len(marks) == 1:
                return readings[min(marks)].fill_null(readings["."]).fill_null(readings[","])
            if not marks and self.separator != ";":
                doubtful &= self.cells[name].str.contains(",", literal=True)
            self.refuse(
                name,
                doubtful,
                "that mark may stand before decimals or between thousands. "
                "Write 1200 for thousands, or 1.2000 for decimals",
            )
        return readings["."].fill_null(readings[","])

    @cached_property
    def _marks(self) -> set[str]:
        marks = set()
        for cells in self.cells.select(pl.col(pl.String)):
            if not cells.str.contains(r"^\pL{3}").any():
                marks |= _marks_shown(_readings(cells))
        return marks


def factorized(cells: pl.Series) -> tuple[pl.Series, NDArray[np.unsignedinteger]]:
    """The distinct texts, and each cell's number among them. No cell may be empty."""
    if cells[0].isdigit():  # Whole numbers are several times as quick to tell apart as long texts.
        keys = cells.cast(pl.Int64, strict=False).to_frame("key")
        if not keys["key"].has_nulls() and not cells.str.contains(r"^(\+|-0|0.)").any():
            distinct = keys.unique().with_row_index()
            joined = keys.join(distinct, on="key", maintain_order="left")
            return distinct["key"].cast(pl.String), joined["index"].to_numpy()
    texts = cells.unique()
    return texts, cells.cast(pl.Enum(texts)).to_physical().to_numpy()


def _holds_text(cells: pl.Series) -> bool:
    """Words among the first cells, or ids that are too long for a float."""
    top = cells.head(100).drop_nulls()
    words = any(cell[0].isalpha() and cell not in _NO_VALUE for cell in top)
    return words or cells.str.contains(r"^[0-9]{16}").any()


def is_number(cell: str | None) -> bool:
    """Whether a cell looks like a number in any style."""
    return cell is not None and _NUMBER.fullmatch(cell) is not None


def _readings(cells: pl.Series) -> dict[str, pl.Series]:
    """The numbers under each decimal mark; null where a cell cannot be read that way."""
    cells, readings = cells.str.replace("\N{MINUS SIGN}", "-", literal=True), {}
    for mark, other in _MARKS.items():
        gap = rf"[{other}\s']"
        form = rf"^[+-]?([1-9]\d{{0,2}}({gap}\d{{3}})+|\d*)([{mark}]\d*)?([eE][+-]?\d+)?$"
        plain = cells.str.replace_all(gap, "").str.replace(mark, ".", literal=True)
        readings[mark] = plain.cast(pl.Float64, strict=False).set(
            ~cells.str.contains(form).fill_null(False), None
        )
    return readings


def _marks_shown(readings: dict[str, pl.Series]) -> set[str]:
    return {
        mark
        for mark, other in _MARKS.items()
        if (readings[mark].is_not_null() & readings[other].is_null()).any()
    }


def lookalikes(texts: pl.Series) -> pl.DataFrame:
    """Each of the distinct `texts` that a slip of typing would make of another, and that other."""
    folded = texts.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\p{Cf}|\.$", "")
    frame = pl.DataFrame({"text": texts, "folded": folded.str.replace_all(r"\s+", " ")})
    frame = frame.filter(pl.col("folded").is_duplicated())
    first, last = (end.over("folded") for end in (pl.first("text"), pl.last("text")))
    return frame.select("text", other=pl.when(pl.col("text") == first).then(last).otherwise(first))
