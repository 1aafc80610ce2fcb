"""What became of each message, which for a reward is told by a later credit."""

from enum import IntEnum

import numpy as np

from weightmax.runtime.formats.trace_file import Columns, EventKind
from weightmax.traces.rows import Timeline, lane, taken


class Fate(IntEnum):
    DELIVERED = 0
    LOST = 1
    EXPIRED = 2
    PENDING = 3
    """Still under way, or waiting to be credited, when the recorded window closed."""


FATES = tuple(fate.name.lower() for fate in Fate)


def credits_among(rows: Columns) -> Columns:
    needed = {name: rows[name] for name in ("receiver", "label", "tick", "cause")}
    return taken(needed, rows["kind"] == EventKind.CREDIT)


def settled(rows: Columns, credits: Columns, closed: int) -> Columns:
    """With `fate`, the tick at which a reward was `learned` from, and the spike `credited`.

    A reward goes into the first credit under its label that is not before its arrival.
    """
    kind, due = rows["kind"], rows["due"]
    fate = (due < 0) * np.uint8(Fate.LOST) + (due >= closed) * np.uint8(Fate.PENDING)
    learned, credited = np.full(len(kind), -1), np.full(len(kind), -1, np.int32)
    own = np.flatnonzero(kind == EventKind.CREDIT)
    learned[own], credited[own] = rows["tick"][own], rows["cause"][own]

    rewards = np.flatnonzero((kind == EventKind.REWARD) & (due >= 0))
    timeline = Timeline(lane(credits["receiver"], credits["label"]), credits["tick"])
    places, found = timeline.bound(
        lane(rows["receiver"][rewards], rows["label"][rewards]), due[rewards]
    )
    fate[rewards[~found]] = Fate.PENDING
    rewards, places = rewards[found], places[found]
    spikes = credits["cause"][timeline.origins][places]
    learned[rewards], credited[rewards] = timeline.ticks[places], spikes
    fate[rewards] = np.where(spikes < 0, Fate.EXPIRED, Fate.DELIVERED)
    return rows | {"fate": fate, "learned": learned, "credited": credited}
