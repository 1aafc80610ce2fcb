"""Turning values into JSON, and rows into text tables."""

import json
import os
from collections.abc import Container, Iterable, Sequence
from typing import Any

lazy import msgspec

from weightmax.agents.errors import InputError


def builtin(value: Any) -> Any:
    """What stands in JSON for an array, a table, a range, a path, a class or a function."""
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}:{value.__qualname__}"
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "to_dicts"):
        return value.to_dicts()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range):
        return list(value)
    raise InputError(f"{value!r} cannot be recorded, as JSON has nothing like it")


def to_json(value: Any, indent: int | None = None) -> str:
    """In ASCII, which any code page can print. JSON lacks NaN and infinity, so they are null."""
    return json.dumps(json.loads(msgspec.json.encode(value, enc_hook=builtin)), indent=indent)


def padded(rows: Iterable[Sequence[str]], right: Container[int] = ()) -> list[list[str]]:
    """The cells, each as wide as its column. The columns numbered in `right` are aligned right."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if column in right else str.ljust for column in range(len(widths))]
    return [
        [pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)]
        for row in rows
    ]


def text_table(
    rows: Iterable[Sequence[str]], right: Container[int] = (), indent: str = ""
) -> list[str]:
    """The lines of a table for a terminal, with two spaces between its columns."""
    return [(indent + "  ".join(row)).rstrip() for row in padded(rows, right)]
