"""Events as NumPy columns, which is how queries work on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.runtime.formats.trace_file import Columns

Indices = NDArray[np.int64]
NEVER = 2**62
_NODE_BITS = 21


def taken(rows: Columns, which: NDArray[Any] | slice) -> Columns:
    if isinstance(which, np.ndarray) and which.dtype == bool:
        which = np.flatnonzero(which)
    return {name: column[which] for name, column in rows.items()}


def joined(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def pair_key(node: Indices, label: Indices | int) -> Indices:
    """One key for a node and a number."""
    return np.left_shift(label, _NODE_BITS, dtype=np.int64) + node


def _searched(ordered: Indices, wanted: Indices) -> Indices:
    """`np.searchsorted`, through a table if the same few numbers are wanted many times."""
    if len(wanted) and 0 <= wanted.min() <= (most := wanted.max()) < len(wanted):
        return np.searchsorted(ordered, np.arange(most + 1))[wanted]
    return np.searchsorted(ordered, wanted)


class TickIndex:
    """Finds the first event of a group at or after a tick, for many such questions at once.

    The distinct pairs of a group and a tick are sorted, and a pair's *place* is its position among
    them. With credits grouped by payee and label, `bound` gives the credit that each reward went
    into. Groups [7, 3, 7] at ticks [10, 12, 20] have the places [1, 0, 2], and group 7 from tick 11
    on has place 2.
    """

    def __init__(self, groups: Indices, ticks: Indices) -> None:
        self._groups, rank = np.unique(np.append(groups, NEVER), return_inverse=True)
        self._first = int(ticks.min(initial=NEVER))
        self._span = max(int(ticks.max(initial=0)) - self._first, 0) + 2
        keys = rank[:-1] * self._span + (ticks - self._first)
        self._keys, self.origins, self.places = np.unique(keys, True, True)
        """The first event given for each place, and the place of each event given."""
        self.ticks = ticks[self.origins]
        self._starts = np.searchsorted(self._keys, np.arange(len(self._groups) + 1) * self._span)
        self._first_ticks = np.append(self.ticks, NEVER)[self._starts]

    def bound(self, groups: Indices, ticks: Indices) -> tuple[Indices, NDArray[np.bool_]]:
        """The first place in each group that is not before its tick, and whether there is one.

        Where there is none, the place is the one after the group's last.
        """
        rank = _searched(self._groups, groups)
        known = self._groups[rank] == groups
        places = self._starts[rank]
        # Most groups are short, so that their first event is the answer.
        later = np.flatnonzero(known & (self._first_ticks[rank] < ticks))
        rank, offset = rank[later], np.minimum(ticks[later] - self._first, self._span - 1)
        places[later] = _searched(self._keys, rank * self._span + offset)
        known[later] = places[later] < self._starts[rank + 1]
        return places, known


def replaced_at(spikes: Columns) -> Indices:
    """When a newer spike reaches each one's receiver over the same edge; NEVER if none does.

    `spikes` are in the order sent, and none was lost.
    """
    nodes = np.int64(spikes["receiver"].max(initial=0)) + 1
    edges = spikes["sender"] * nodes + spikes["receiver"]
    # NumPy sorts 16-bit numbers in linear time.
    order = np.argsort(edges.astype(np.min_scalar_type(edges.max(initial=0))), kind="stable")
    due = spikes["due"][order] - spikes["due"].min(initial=NEVER)
    span = int(due.max(initial=0)) + 1
    floor = np.cumsum(np.diff(edges[order], prepend=0) != 0) * span
    soonest = np.minimum.accumulate((floor + due)[::-1])[::-1]
    later = np.append(soonest[1:], NEVER)[: len(due)] - floor
    replaced = np.empty(len(due), np.int64)
    replaced[order] = np.where(later < span, later + spikes["due"].min(initial=NEVER), NEVER)
    return replaced
