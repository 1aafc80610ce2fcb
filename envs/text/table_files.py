"""Tables as spreadsheets and people save them: finding the separator, the header and the cells."""

import csv
import io
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
lazy import fastexcel

from weightmax.agents.errors import InputError
from weightmax.envs.text.files import MIB, read_bytes, read_text
from weightmax.envs.text.names import key_of, listing, nearest
from weightmax.envs.text.tables import MOST_CELLS, DataTable, is_number

MOST_BYTES = 1024 * MIB
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_HEADER_WITHIN = 100
_SEPARATORS = ",;\t|"
_COMMENT_MARKS = ("#", "%")
_PLAIN_NUMBER = re.compile(r"-?[\d.,]+")


class _Header(NamedTuple):
    separator: str
    names: list[str]
    line: int
    """The line on which the names end."""


class TableFile:
    """A file of text or a spreadsheet, which can be read with a header or without one.

    A workbook needs a `sheet` if it has several; `advice` tells users how to name one.
    """

    def __init__(
        self, path: Path, sheet: str | None = None, advice: str = "save one as a file of its own"
    ) -> None:
        self.path = path
        if path.suffix.lower() in SPREADSHEETS:
            self.text = _sheet_as_text(path, sheet, advice)
        else:
            self.text = read_text(path, MOST_BYTES)
        self.top = self.text[: 16 * MIB].split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
        """The lines among which a header is looked for."""
        if not self.text or self.text.isspace():
            raise InputError(f"{path} is empty")

    def under_header(self, is_header: Callable[[set[str]], bool]) -> DataTable | None:
        """The rows below the first line whose `key_of` names satisfy `is_header`, if one does.

        Empty rows, `# comments`, repeats of the header and a first column with no name (the row
        numbers of pandas and R) are left out.
        """
        if (header := self._header(is_header) or self._spaced_header(is_header)) is None:
            return None
        separator, names, line = header
        table = self._table(separator, len(names), line)
        named = {number: name for number, name in enumerate(names) if name}
        self._refuse_cells_in(table, sorted(set(range(1, len(names) + 1)) - named.keys()))
        if len(set(named.values())) < len(named):
            twice = max(named.values(), key=names.count)
            raise InputError(f"{self.path}, line {line}: two columns are both called {twice!r}")
        cells = pl.DataFrame({name: table.cells[:, number] for number, name in named.items()})
        again = pl.all_horizontal(pl.nth(i).eq_missing(own) for i, own in enumerate(cells.columns))
        kept = cells.select(~(again | pl.all_horizontal(pl.all().is_null()))).to_series()
        if not kept.any():
            raise InputError(f"{self.path} has no rows below its header on line {line}")
        return DataTable(table.origin, cells, table.lines, separator).rows(kept)

    @cached_property
    def without_header(self) -> DataTable:
        """Every row below any comments and titles, in columns that are called 0, 1 and so on."""
        first = re.match(r"(?:[ \t]*(?:[#%].*|sep=.)?\n)*", self.text)
        above = first[0].count("\n") if first else 0
        start = first.end() if first else 0
        lines = self.text[start : start + 16 * MIB].split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
        separator = _separator_of([line for line in lines if _is_content(line)])
        rows = [_split(line, separator) for line in lines]
        width = max(len(row) for row in rows)
        # A row of data can look like a comment, as when its first cell is `#N/A`.
        while 0 < above <= len(self.top) and _is_data(self.top[above - 1], separator, width):
            above -= 1
            rows.insert(0, _split(self.top[above], separator))
        for row in rows[:-1]:
            filled = [cell for cell in row if cell]
            if len(filled) > 1 or any(map(is_number, filled)):
                break
            above += 1
        table = self._table(separator, width, above)
        self._refuse_cells_in(table, [width])
        filled_in = [cells for cells in table.cells if cells.null_count() < len(cells)]
        if not filled_in:
            raise InputError(f"{self.path} has no rows")
        cells = table.cells[:, : int(filled_in[-1].name) + 1]
        kept = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        return DataTable(table.origin, cells, table.lines, separator).rows(kept)

    def no_header(self, wanted: str, advice: str) -> InputError:
        """The error for a file in which no line holds what is `wanted`."""
        rows = [_split(line, mark) for line in self.top for mark in _SEPARATORS]
        widest = max(([cell for cell in row if cell] for row in rows), key=len)
        return InputError(
            f"{self.path}: no line names {wanted}. "
            f"The likeliest header holds {listing(widest, 12)}. {advice}"
        )

    def _header(self, is_header: Callable[[set[str]], bool]) -> _Header | None:
        found: list[_Header] = []
        widest = 1
        for start in range(len(self.top)):
            for separator in _SEPARATORS:
                reader = csv.reader(self.top[start:], delimiter=separator, skipinitialspace=True)
                try:
                    names = [name.strip() for name in next(reader)]
                except csv.Error:
                    continue
                filled = [name for name in names if name]
                # A row of data may happen to hold the wanted name.
                is_data = len(filled) <= widest and any(map(_PLAIN_NUMBER.fullmatch, filled))
                widest = max(widest, len(filled))
                if len(filled) > 1 and not is_data and is_header(set(map(key_of, filled))):
                    names[0] = names[0].removeprefix("# ").replace("Unnamed: 0", "")
                    found.append(_Header(separator, names, start + reader.line_num))
            # A line of details such as `Target,price` can pass for the header of a wider table.
            if any(len(header.names) > 2 for header in found):
                break
        return max(found, key=lambda header: len(header.names), default=None)

    def _spaced_header(self, is_header: Callable[[set[str]], bool]) -> _Header | None:
        """Any sentence has words between spaces, so a header must be as wide as the row below."""
        for number, line in enumerate(self.top):
            names = _split(line.lstrip("#%"), " ")
            if len(names) < 2 or any(map(is_number, names)):
                continue
            if is_header(set(map(key_of, names))):
                below = next(filter(_is_content, self.top[number + 1 :]), "")
                for separator in "\t ":
                    if len(_split(below, separator)) == len(names):
                        return _Header(separator, names, number + 1)
                # R's write.table leaves its column of row numbers out of the header.
                if _split(below, " ")[:1] == ["1"] and line.startswith('"'):
                    return _Header(" ", ["", *names], number + 1)
        return None

    def _table(self, separator: str, width: int, above: int) -> DataTable:
        """The rows after the first `above` lines, with one column more than should be filled."""
        if (size := self.text.count("\n") * width) > MOST_CELLS:
            raise InputError(f"{self.path} has {size:,} cells; the limit is {MOST_CELLS:,}")
        body = "".join(self.text.split("\n", above)[above:])
        if "#" in body:
            body = re.sub(r"(?m)(^|[ \t])# .*" if separator == " " else r"(?m)^# .*", "", body)
        if separator == " ":
            body = _single_spaced(body)
        cells, lines = _cells(self.path, body, separator, width + 1, above + 1)
        return DataTable(str(self.path), cells, lines, separator)

    def _refuse_cells_in(self, table: DataTable, columns: list[int]) -> None:
        for number in columns:
            if len(rows := table.cells[:, number].is_not_null().arg_true()):
                raise InputError(
                    f"{table.where(rows[0])}: {table.cells[rows[0], number]!r:.80} is in column "
                    f"{number + 1}, which has no name. Name it, or quote cells that hold "
                    f"{table.separator!r}"
                )


def _is_content(line: str) -> bool:
    return bool(line.strip()) and not line.startswith(_COMMENT_MARKS)


def _is_data(comment: str, separator: str, width: int) -> bool:
    cells = _split(comment, separator)
    may_be_cell = separator != " " and re.match(r"[#%][^ ]", comment) and ":" not in cells[0]
    return bool(may_be_cell) and len(cells) == width and any(map(is_number, cells))


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    try:
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error:
        return []


def _separator_of(lines: list[str]) -> str:
    """The first separator that most lines have. Numbers may hold commas, and names spaces."""

    def most(test: Callable[[str], bool]) -> bool:
        return 2 * sum(map(test, lines)) > len(lines)

    # Some lists of numbers mix spaces with tabs.
    if most(lambda line: " " in line.strip() and all(map(is_number, line.split()))) and not most(
        lambda line: ", " in line or "\t\t" in line
    ):
        return " "
    for separator in "\t;|,":
        if most(lambda line: len(_split(line, separator)) > 1):  # noqa: B023
            return separator
    return " "


def _single_spaced(body: str) -> str:
    body = body.replace("\t", " ")
    while "  " in body:
        body = body.replace("  ", " ")
    return body.removeprefix(" ").replace("\n ", "\n")


def _sheet_as_text(path: Path, sheet: str | None, advice: str) -> str:
    """As CSV with a line for each row, so that all tables are read by the same rules."""
    try:
        book = fastexcel.read_excel(read_bytes(path, MOST_BYTES))
        names = book.sheet_names
        if (
            sheet is None and len(names) > 1
        ):  # Empty sheets and those with a few notes do not count.
            sheets = (book.load_sheet(name, header_row=None) for name in names)
            names = [own.name for own in sheets if min(own.height, own.width) > 1] or names
        elif sheet in names:
            names = [sheet]
        elif sheet is not None:
            raise InputError(
                f"{path} has no sheet {sheet!r}, only {listing(names)}.{nearest(sheet, names)}"
            )
        if len(names) != 1:
            raise InputError(f"{path} has the sheets {listing(names)}; {advice}")
        texts = book.load_sheet(names[0], header_row=None, skip_rows=0, dtypes="string").to_polars()
        floats = book.load_sheet(names[0], header_row=None, skip_rows=0, dtypes="float").to_polars()
    except fastexcel.FastExcelError as error:
        cause = str(error).split("\n")[0]
        raise InputError(f"{path} is not a spreadsheet that can be read: {cause}") from None
    # fastexcel's text for a number stops after nine decimals, which makes 1e-12 into 0.
    exact = (
        number.cast(pl.String).zip_with(
            (text.cast(pl.Float64, strict=False) != number).fill_null(False), text
        )
        for text, number in zip(texts, floats, strict=True)
    )
    return pl.DataFrame(list(exact)).write_csv(include_header=False) if texts.width else ""


def _cells(
    path: Path, body: str, separator: str, width: int, first_line: int
) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    """Each row's first `width` cells, and its line."""
    schema = {str(number): pl.String for number in range(width)}
    cells = pl.read_csv(
        f"{separator.join(schema)}\n{body}".encode(),
        separator=separator,
        schema=schema,
        quote_char=None,
        truncate_ragged_lines=True,
    )
    lines = first_line + np.arange(cells.height)
    if '"' in body:
        # Most quotes only wrap a whole cell, as R puts them around every name.
        wrapped = pl.all().str.contains(r'^("[^"]*"|[^"]*)$')
        if cells.select(pl.all_horizontal(wrapped.all())).item():
            cells = cells.select(pl.all().str.strip_chars('"'))
        else:
            cells, lines = _quoted_cells(path, body, separator, schema, first_line)
    elif body.isascii() and not any(space in body for space in {*" \t\v\f"} - {separator}):
        return cells, lines  # There is nothing to strip, which would take as long as reading did.
    cells = cells.select(pl.all().str.strip_chars())
    return cells.select(pl.when(pl.all() != "").then(pl.all()).name.keep()), lines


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
