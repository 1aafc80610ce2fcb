"""Keeping users' text from being obeyed by a terminal, a font or a spreadsheet."""

import re

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def visible(text: str) -> str:
    """On one line, with control characters spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def no_formula(cell: str) -> str:
    """With a leading `'` if a spreadsheet would run it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
