"""The names and values of a trace's letters.

Letters differ in length, so their values cannot be a column of the rows that queries cut and join.
They stay in the file, and each row has an `address`: where its chunk's values would begin if all
chunks were 2**32 values long, plus the place of its own first value among them.
"""

import functools
import json
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.runtime.formats.trace_file import Columns, EventKind, IndexEntry, TraceFile

_CHUNK = 2**32


class LetterValues:
    def __init__(self, file: TraceFile) -> None:
        self._file, self._names = file, file.about["names"]
        self.fields: dict[str, dict[str, list[str]]] = file.about.get("letters", {})
        """By the name of each agent that can send letters: its kinds, and their values' names."""
        self.whole = bool(self.fields)
        """Whether there are values to read. Version 1 kept only the first of each letter."""
        self._values_in = functools.lru_cache(4)(functools.partial(_values_in, file))

    def addresses(self, widths: NDArray[Any], chunk: IndexEntry | None) -> NDArray[np.int64]:
        """Of all the letters of one chunk, given their widths."""
        start = self._file.records.index(chunk) * _CHUNK if chunk and len(widths) else 0
        return start + np.cumsum(widths, dtype=np.int64) - widths  # type: ignore[no-any-return]

    def values(self, rows: Columns) -> list[list[float]]:
        """For each letter among `rows`, if the trace is `whole`; otherwise nothing."""
        if not self.whole:
            return []
        letters = np.flatnonzero(rows["kind"] == EventKind.LETTER)
        chunks, starts = np.divmod(rows["address"][letters], _CHUNK)
        places = zip(chunks.tolist(), starts.tolist(), rows["cause"][letters].tolist(), strict=True)
        return [self._values_in(chunk)[at : at + width].tolist() for chunk, at, width in places]

    def names(self, rows: Columns) -> list[str | None]:
        """For each letter among `rows`, what its sender calls a letter of that length."""
        letters = rows["kind"] == EventKind.LETTER
        pairs = zip(rows["sender"][letters].tolist(), rows["cause"][letters].tolist(), strict=True)
        return [self._name_by_width.get(pair) for pair in pairs]

    @functools.cached_property
    def _name_by_width(self) -> dict[tuple[int, int], str]:
        return {
            (node, len(fields)): name
            for node, sender in enumerate(self._names)
            for name, fields in self.fields.get(sender, {}).items()
        }

    def columns(self, rows: Columns) -> dict[str, pl.Expr]:
        """`letter` and `values`. The values are JSON text, so that a table still fits in a CSV."""
        if not self.whole:
            return dict.fromkeys(["letter", "values"], pl.lit(None, pl.String))
        values: list[str | None] = [json.dumps(each) for each in self.values(rows)]
        texts = {"letter": self.names(rows), "values": values}
        is_letter = pl.col("kind") == EventKind.LETTER.value
        place = pl.when(is_letter).then(is_letter.cum_sum() - 1)
        return {
            name: pl.lit(pl.Series(column, dtype=pl.String)).gather(place)
            for name, column in texts.items()
        }


def _values_in(file: TraceFile, chunk: int) -> NDArray[Any]:
    return file.read(file.records[chunk], ["letter_values"]).get("letter_values", np.zeros(0))
