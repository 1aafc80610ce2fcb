"""Matching the names that users type with those that exist."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

import numpy as np

_MOST_COMPARED = 50_000


def key_of(name: object) -> str:
    """What is left of a name without its case, spacing and punctuation."""
    name = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[\W_]+", "", name) or name.strip()


def closest(name: str, known: Iterable[str]) -> str | None:
    folded = {other.casefold(): other for other in islice(known, _MOST_COMPARED)}
    close = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0.5)
    return folded[close[0]] if close else None


def nearest(name: str, known: Iterable[str]) -> str:
    """A suggestion to append to an error, or nothing."""
    return "" if (close := closest(name, known)) is None else f" Did you mean {close!r}?"


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names in quotes, and how many more there are."""
    every = list(names)
    shown = ", ".join(f"{name!r:.80}" for name in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def is_missing(value: object) -> bool:
    """Whether this is how Python, NumPy or pandas says that a cell has no value."""
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, float | np.floating | np.datetime64):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")
