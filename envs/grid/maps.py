"""The built-in maps, and reading a user's map from text."""

import os
import textwrap
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from weightmax.agents.errors import InputError
from weightmax.envs.text.files import MIB, read_text
from weightmax.envs.text.names import nearest

type MapSource = str | os.PathLike[str] | Sequence[str]

CELLS = {".": "floor", "#": "wall", "x": "pit", "g": "small goal", "G": "goal"}

MAPS = {
    "open": """
        ........
        ........
        ........
        .....G..
        ........
        ........
        ........
    """,
    "maze": """
        ...#....
        .#.#.##.
        .#...#..
        .####.#.
        ...#..#.
        .#.#.##.
        .#...#G.
    """,
    "cliff": """
        ........
        ........
        ..x..x..
        ........
        ........
        .xxxxxxG
    """,
    "two": """
        .........
        .g.......
        .........
        .........
        ........G
    """,
}
PLAIN = {"cliff": 0.2}
"""What an ordinary step pays, where that is not 0."""


def read_map(source: MapSource) -> tuple[str, ...]:
    """The rows of a map, given as a built-in name, a file, its text, or a list of rows."""
    if isinstance(source, list | tuple) and all(isinstance(row, str) for row in source):
        return _rows("\n".join(source), "the map")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"map = {source!r}: expected a name, a file or a list of rows")
    if isinstance(source, str) and (source in MAPS or "\n" in source):
        return _rows(MAPS.get(source, source), "the map")
    path = Path(source).expanduser()
    if not os.path.lexists(path):
        raise InputError(
            f"map = {str(source)!r} is neither a file nor one of {', '.join(MAPS)}."
            f"{nearest(str(source), MAPS)}"
        )
    return _rows(read_text(path, MIB), str(path))


def _rows(text: str, origin: str) -> tuple[str, ...]:
    # Word processors turn three dots into an ellipsis, and spreadsheets quote cells.
    text = unicodedata.normalize("NFKC", text).replace('"', "")
    lines = textwrap.dedent("\n".join(text.splitlines())).splitlines()
    numbered = {number: line.rstrip(" \t,;") for number, line in enumerate(lines, 1)}
    numbered = {number: line for number, line in numbered.items() if line}
    if not numbered:
        raise InputError(f"{origin} is empty")
    rows = dict(zip(numbered, _cells(list(numbered.values())), strict=True))
    first, width = next((number, len(row)) for number, row in rows.items())
    for number, row in rows.items():
        for column, cell in enumerate(row, 1):
            if cell not in CELLS:
                legend = ", ".join(f"{symbol} {meaning}" for symbol, meaning in CELLS.items())
                raise InputError(
                    f"{origin}, line {number}, column {column}: {cell!r} is not a cell. "
                    f"A map holds only {legend}"
                )
        if len(row) != width:
            raise InputError(
                f"{origin}: line {number} has {len(row)} cells, but line {first} has {width}"
            )
    return tuple("".join(row) for row in rows.values())


def _cells(lines: list[str]) -> list[list[str]]:
    """Cells stand side by side, or are separated as a spreadsheet or a neat typist does it."""
    for separator in ",;\t":
        if all(separator in line for line in lines):
            return [[cell.strip() for cell in line.split(separator)] for line in lines]
    if all(set(line[1::2]) == {" "} for line in lines):
        return [list(line[::2]) for line in lines]
    return [list(line) for line in lines]
