"""Keeping users' text from being obeyed by a terminal, a shell, a font or a spreadsheet."""

import re
import shlex
import sys

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# Controls but the newline, separators of lines, and the marks that turn the direction of writing.
_OBEYED = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With its control characters spelled out, so that no terminal obeys them. Lines are kept."""
    return _OBEYED.sub(lambda found: repr(found[0])[1:-1], text)


def quoted(word: str) -> str:
    """As one word of a command that the user can paste into this platform's shell."""
    if sys.platform != "win32":
        return shlex.quote(word)
    # cmd.exe knows only double quotes, which no name of a Windows file contains.
    return word if re.fullmatch(r"[\w.:/\\-]+", word) else f'"{word}"'


def visible(text: str) -> str:
    """On one line, with control characters spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def no_formula(cell: str) -> str:
    """With a leading `'` if a spreadsheet would run it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
