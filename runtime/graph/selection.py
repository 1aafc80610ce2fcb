"""Choosing nodes or edges as users ask for them: by name, by pattern, or as a random share."""

import fnmatch
import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import nearest

Wanted = str | int | Iterable[str | int]
"""One name or pattern, or several."""

_MOST_LISTED = 12


def listed(wanted: Wanted) -> list[str]:
    """`wanted` as a list of text."""
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    return [str(name) for name in (wanted if several else [wanted])]  # type: ignore[union-attr]


def matching(key: str, wanted: Wanted | None, names: Sequence[str], what: str) -> NDArray[np.bool_]:
    """Which of `names` are wanted, as a mask. None wants them all.

    Each item of `wanted` is tried as a whole name, then as a pattern, and last as a list with
    commas. So a node that is called `a[1]` or `a,b` can always be picked alone.

    Raises `InputError` for an item that matches nothing. The message calls the setting `key`
    and the things that have the names `what`.

    >>> matching("neurons", "h1.*", ["h1.0", "h1.1", "out0"], "neuron").tolist()
    [True, True, False]
    """
    chosen = np.full(len(names), wanted is None)
    if wanted is None:
        return chosen
    index_of = {name: index for index, name in enumerate(names)}
    for item in listed(wanted):
        if item in index_of:
            chosen[index_of[item]] = True
            continue
        pattern = re.compile(fnmatch.translate(item))
        if found := [index_of[name] for name in filter(pattern.match, names)]:
            chosen[found] = True
        elif "," in item:
            chosen |= matching(key, map(str.strip, item.split(",")), names, what)
        else:
            shown = names if len(names) <= _MOST_LISTED else [*names[:6], "...", *names[-4:]]
            raise InputError(
                f"{key} = {item!r} matches no {what}.{nearest(item, names)} "
                f"The names are {', '.join(shown)}"
            )
    return chosen


def random_share(
    candidates: NDArray[np.int64], share: float, draws: NDArray[np.uint64]
) -> NDArray[np.int64]:
    """That `share` of the `candidates` which has the lowest random `draws`, in rising order.

    The count is rounded to the nearest, but a share above 0 picks at least one. With the same
    draws, a larger share includes every smaller one.
    """
    count = max(round(share * len(candidates)), 1) if share else 0
    return np.sort(candidates[np.argsort(draws)[:count]])
