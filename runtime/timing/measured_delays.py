"""Reading a file of measured delays: one on each line, or one column of a table."""

import re
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import key_of, listing
from weightmax.envs.text.table_files import TableFile
from weightmax.envs.text.tables import TOTALS, DataTable, is_number
from weightmax.runtime.timing.units import SECONDS, Quantity, TickLength, in_seconds, split_unit

_NAMES_DELAYS = re.compile(r"delay|latenc|rtt|^lag|^roundtrip")
_COMMENT = re.compile(r"^[#%]([^A-Z]|$)")
"""Not a spreadsheet's error, such as `#N/A`."""
_COUNTS = ("count", "counts", "frequency", "freq", "probability", "weight", "n")
_ADVICE = "Name the column of delays, as in {file = 'pings.csv', column = 'time'}"


def read_delays(
    path: Path, column: str | None, unit: str | None, tick: TickLength
) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    """In ticks, with any notes. Their unit is in the cells, in the column's name or in `unit`."""
    file = TableFile(path)

    def wanted(key: str) -> bool:
        return key == key_of(column) if column else bool(_NAMES_DELAYS.search(key))

    table = _one_column(file, wanted) or file.under_header(lambda keys: any(map(wanted, keys)))
    if table is None:
        raise file.no_header(f"the column {column!r}" if column else "a column of delays", _ADVICE)
    names = table.cells.columns
    chosen = [name for name in names if wanted(key_of(name)) or (len(names) == 1 and not column)]
    if len(chosen) != 1:
        raise InputError(f"{path} has the columns {listing(names)}. {_ADVICE}")
    if not column and (counts := [name for name in names if key_of(name) in _COUNTS]):
        raise InputError(
            f"{path} has a column {counts[0]!r}, but each row counts as one measurement. "
            f"If that is right, say so with column = {chosen[0]!r}"
        )
    sums = pl.any_horizontal(pl.all().str.to_lowercase().str.strip_chars(":").is_in(TOTALS))
    table = table.rows(~table.cells.select(sums.fill_null(False)).to_series())
    if table.cells.is_empty():
        raise InputError(f"{path} holds no delays")
    return _in_ticks(table, chosen[0], unit, tick)


def _one_column(file: TableFile, wanted: Callable[[str], bool]) -> DataTable | None:
    """None unless each row is one cell, below either a `wanted` name or nothing but comments."""
    text = pl.col("text").str.strip_chars().str.strip_chars_end(",;\t").str.strip_chars('"')
    rows = pl.DataFrame({"text": file.text.split("\n")}).select(text).with_row_index("line", 1)
    rows = rows.filter(pl.col("text") != "", ~pl.col("text").str.contains("^sep=.?$"))
    # pandas and R write row numbers in a first column that has no name.
    if len(rows) and re.fullmatch(r'"*[,;\t][^,;\t]+', rows["text"][0]):
        rows = rows.with_columns(pl.col("text").str.replace(r'^\d*"*[,;\t]"?', ""))
    top = rows["text"].head(len(file.top)).to_list()
    above = list(takewhile(lambda cell: not is_number(cell) and in_seconds(cell) is None, top))
    if len(above) == len(top):
        return None
    plain = [line for line in above if not _COMMENT.match(line)]
    names = [line for line in plain or above if wanted(key_of(line)) or split_unit(line)[1]]
    if (plain and not names) or (plain and re.search("[,;\t]", names[-1])):
        return None
    name = names[-1] if names else "delay"
    # Whatever else follows the name is a delay, or is refused as a damaged one.
    rows = rows[above.index(name) if plain else 0 :]
    rows = rows.filter(~pl.col("text").str.contains(_COMMENT.pattern), pl.col("text") != name)
    if not plain and rows["text"].str.contains(r"^\d+,[\d.]+$").any():
        return None  # `3,5` may be two cells, unless one name stands above it.
    cells = rows.select(pl.col("text").alias(name.lstrip("#% ")))
    return DataTable(str(file.path), cells, rows["line"].to_numpy())


def _in_ticks(
    table: DataTable, name: str, unit: str | None, tick: TickLength
) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    cells, notes = table.cells[name], []
    subject, stated = f"{table.origin}: the column {name!r}", split_unit(name)[1]
    if stated and unit and SECONDS.get(split_unit(unit)[1] or "") != SECONDS[stated]:
        raise InputError(f"{subject} is in {stated}, but unit = {unit!r}")
    if any(in_seconds(cell) is not None for cell in cells.head(100)):
        by_text = {cell: tick.converted(cell, Quantity.TIME, subject) for cell in cells.unique()}
        plain = [cell for cell, ticks in by_text.items() if ticks is None]
        table.refuse(name, cells.is_null() | cells.is_in(plain), "expected a time, such as 3 ms")
        values = np.array([by_text[cell] for cell in cells], float)
    else:
        each = tick.converted(f"1 {stated or unit}", Quantity.TIME, subject) or 1
        # Rounded, so that 0.3 ms is no more than three ticks of 0.1 ms.
        values = np.round(table.numbers(name).clip(-1e99, 1e99) * float(each), 9)
        if tick and not (stated or unit or key_of(name).endswith("ticks")):
            notes.append(
                f"{Path(table.origin).name} names no unit, so its delays are taken as ticks; "
                "give it one, as in {file = 'delays.csv', unit = 'ms'}"
            )
    missing = "every row needs a delay. Messages that never arrive are set by `loss`"
    table.refuse(name, pl.Series(np.isnan(values)), missing)
    table.refuse(name, pl.Series(values < 0), "a delay cannot be negative")
    return values, tuple(notes)
