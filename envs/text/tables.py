"""Tables as spreadsheets and people save them: finding the header, and reading numbers."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.text.files import MIB, read_text
from weightmax.envs.text.names import key_of

MOST_BYTES = 1024 * MIB
MOST_CELLS = 200_000_000
_HEADER_WITHIN = 100
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"-?[\d.,]+")
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_MARKS = {".": ",", ",": "."}
"""Each decimal mark, and the one that then separates thousands."""


@dataclass(frozen=True)
class Table:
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

    def refuse(self, name: str, wrong: pl.Series, cause: str) -> None:
        """Raise about the first cell of column `name` that is `wrong`, if any is."""
        if len(rows := wrong.arg_true()):
            place = f"row {rows[0]}" if self.lines is None else f"line {self.lines[rows[0]]}"
            value = self.cells[name][rows[0]]
            found = "is empty" if value is None else f"holds {value!r:.80}"
            others = f" (and {len(rows) - 1:,} more)" * (len(rows) > 1)
            raise InputError(f"{self.origin}, {place}{others}: column {name!r} {found}; {cause}")

    def numbers(self, name: str, advice: str = "") -> NDArray[np.float64]:
        """NaN where a cell is empty, or `NA` as R writes it."""
        cells = self.cells[name]
        numbers, absent = cells.cast(pl.Float64, strict=False), cells.is_null()
        if cells.dtype == pl.String:
            absent |= cells.eq_missing("NA")
            if numbers.null_count() > absent.sum() or cells.str.contains(_MAYBE_THOUSANDS).any():
                numbers = self._local_numbers(name)
        wrong = ~(absent | numbers.is_finite().fill_null(False))
        self.refuse(name, wrong, f"expected a number{advice}")
        return numbers.to_numpy()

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


def read_table(path: Path, is_header: Callable[[set[str]], bool], wanted: str) -> Table:
    """The rows below the first line whose `key_of` names satisfy `is_header`.

    `wanted` says in words what that line must hold. Empty rows, `# comments`, repeats of the
    header and a first column with no name (the row numbers of pandas and R) are left out.
    """
    text = read_text(path, MOST_BYTES)
    separator, names, above = _header(path, text, is_header, wanted)
    if (size := text.count("\n") * len(names)) > MOST_CELLS:
        raise InputError(f"{path} has {size:,} cells; the limit is {MOST_CELLS:,}")
    body = "".join(text.split("\n", above)[above:])
    del text
    if "# " in body:
        body = re.sub(r"(?m)^# .*", "", body)
    cells, lines = _cells(path, body, separator, len(names) + 1, above + 1)

    named = {place: name for place, name in enumerate(names) if name}
    for place in sorted(set(range(1, cells.width)) - named.keys()):
        if len(rows := cells[:, place].is_not_null().arg_true()):
            raise InputError(
                f"{path}, line {lines[rows[0]]}: {cells[rows[0], place]!r:.80} is in column "
                f"{place + 1}, which has no name. Name it, or quote cells that hold {separator!r}"
            )
    if len(set(named.values())) < len(named):
        twice = max(named.values(), key=names.count)
        raise InputError(f"{path}, line {above}: two columns are both called {twice!r}")
    cells = pl.DataFrame({name: cells[:, place] for place, name in named.items()})
    empty = pl.all_horizontal(pl.all().is_null())
    header = pl.all_horizontal(pl.nth(i).eq_missing(name) for i, name in enumerate(cells.columns))
    kept = cells.select(~(empty | header)).to_series()
    if not kept.any():
        raise InputError(f"{path} has no rows below its header on line {above}")
    return Table(str(path), cells.filter(kept), lines[kept.to_numpy()], separator)


def _header(
    path: Path, text: str, is_header: Callable[[set[str]], bool], wanted: str
) -> tuple[str, list[str], int]:
    """The separator, the column names, and the line on which they end."""
    top = text[: 16 * MIB].split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    found, widest = [], [""]
    for start in range(len(top)):
        for separator in _SEPARATORS:
            reader = csv.reader(top[start:], delimiter=separator, skipinitialspace=True)
            try:
                names = [name.strip() for name in next(reader)]
            except csv.Error:
                continue
            filled = [name for name in names if name]
            # A row of data may happen to hold the wanted name.
            is_data = len(filled) <= len(widest) and any(map(_NUMBER.fullmatch, filled))
            widest = max(widest, filled, key=len)
            if len(filled) > 1 and not is_data and is_header(set(map(key_of, filled))):
                names[0] = names[0].removeprefix("# ").replace("Unnamed: 0", "")
                found.append((separator, names, start + reader.line_num))
        # A line of details such as `Target,price` can pass for the header of a wider table.
        if found and len(max(found, key=lambda header: len(header[1]))[1]) > 2:
            break
    if found:
        return max(found, key=lambda header: len(header[1]))
    if not text.strip():
        raise InputError(f"{path} is empty")
    seen = widest if any(widest) else text.split("\n", 1)[:1]
    raise InputError(
        f"{path}: no line names {wanted}. The likeliest header holds {seen!r:.300}; "
        "columns are separated by commas, semicolons, tabs or bars"
    )


def _cells(
    path: Path, body: str, separator: str, width: int, first_line: int
) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    """Each row's first `width` cells, and its line."""
    schema = {str(place): pl.String for place in range(width)}
    if '"' in body:
        cells, lines = _quoted_cells(path, body, separator, schema, first_line)
    else:
        cells = pl.read_csv(
            f"{separator.join(schema)}\n{body}".encode(),
            separator=separator,
            schema=schema,
            quote_char=None,
            truncate_ragged_lines=True,
        )
        lines = first_line + np.arange(cells.height)
    stripped = pl.all().str.strip_chars()
    return cells.select(pl.when(stripped != "").then(stripped).name.keep()), lines


def _quoted_cells(
    path: Path, body: str, separator: str, schema: dict[str, type[pl.String]], first_line: int
) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    """Slower than Polars' reader, but it takes `a, "b"` and `5" disk`, and tells the line."""
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True)
    width, ends = len(schema), [0]
    parts, padding = [], [""] * width
    flat: list[str] = []

    def flush() -> None:
        parts.append(pl.DataFrame({name: flat[int(name) :: width] for name in schema}, schema))
        flat.clear()

    try:
        for row in reader:
            flat.extend((row + padding)[:width])
            ends.append(reader.line_num)
            if len(flat) > 1_000_000:
                flush()
    except csv.Error as error:
        raise InputError(
            f"{path}, line {first_line + ends[-1]}: a quoted cell does not end properly ({error})"
        ) from None
    flush()
    return pl.concat(parts), first_line + np.array(ends[:-1], np.int64)
