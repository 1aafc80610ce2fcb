"""What few channels add to a message's way: a queue, a delay from a table, and keeping order.

All three are one `Entry`, so a run that has none of them does not compile it.

**A queue.** A channel with a capacity gives each message a turn of `1 / capacity` ticks, and the
message sets out in the tick in which its turn begins. So it is enough to keep the `backlog`, the
ticks until the channel is free. A message is dropped if it would have to wait while `queue` others
do. For example, with a capacity of 0.25 and a queue of 2, four messages that are sent together find
backlogs of 0, 4, 8 and 12. The first three wait that long, and the fourth is dropped.

**A table** holds the chance of at least 1, 2, 3 and so on extra ticks. Those fall, so a message
takes as many extra ticks as there are entries above its random number.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.rng import draw
from weightmax.jit.compile import Entry, kernel
from weightmax.jit.hints import count_bits, set_bits
from weightmax.jit.simd import LANES, convert, put, where
from weightmax.jit.structs import Doubles, onward
from weightmax.runtime.formats.trace_file import DROPPED
from weightmax.runtime.post.channels import ChannelGroup, set_lanes
from weightmax.runtime.post.layout import ExtraDelayRow, Post
from weightmax.runtime.timing.channels import Channels

_ROUNDING = 1e-9
"""So that three turns of a third make a whole tick."""
_LAST_DRAW = np.uint64(2**64 - 1)
"""`launch` has moved each stream on, so the message's own draw is at place -1."""


@Entry
def add_extra_delay(post: Post, group: ChannelGroup) -> None:
    """Add to `post.travel`, and take the messages that are dropped out of `extra.lanes`."""
    extra, travel, now = post.extra_delay, post.travel, post.now
    dropped = 0
    for lane in set_bits(extra.lanes & group.limited):
        row = extra.rows[group.row]
        backlog = max(row.backlog[lane] - (now - row.backlog_at[lane]), 0.0)
        if backlog + _ROUNDING < 1 + row.room[lane]:
            travel[lane] += int(backlog + _ROUNDING)
            row.backlog[lane], row.backlog_at[lane] = backlog + row.turn[lane], now
        else:
            travel[lane] = DROPPED
            dropped |= 1 << lane
    post.dropped += count_bits(dropped)
    extra.lanes &= ~dropped
    arriving = extra.lanes & ~group.just_lost
    for lane in set_bits(arriving & group.tabled):
        row = extra.rows[group.row]
        chance = (draw(group.stream[lane], _LAST_DRAW) & np.uint64(2**32 - 1)) * 2.0**-32
        travel[lane] += _above(onward(extra.tables, row.table[lane]), row.cap[lane], chance)
    ordered = arriving & group.in_order
    if ordered:
        due = convert(travel[:], np.int64) + now
        due = where(due < group.last_due[:], group.last_due[:], due)
        put(group.last_due, ordered, due)
        put(travel, ordered, convert(due - now, np.int32))


@kernel
def _above(falling: Doubles, count: int, chance: float) -> int:
    """How many of the first `count` entries exceed `chance`, by bisection."""
    low, high = 0, count
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if falling[middle] > chance else (low, middle)
    return low


def set_extra_delay(post: Post, groups: Any, channel: NDArray[Any], channels: Channels) -> None:
    """As `channels` have it. `channel` is the place of each in `groups`, or negative for none."""
    extra = post.extra_delay
    flags = {
        "limited": channels.capacity > 0,
        "tabled": channels.distribution > 0,
        "in_order": channels.in_order,
    }
    if not (extra.add or any(flag.any() for flag in flags.values())):
        return
    which = np.flatnonzero(channel >= 0)
    places = channel[which]
    for name, flag in flags.items():
        set_lanes(groups[name], places, flag[which])
    groups["has_extra_delay"] = groups["limited"] | groups["tabled"] | groups["in_order"]
    if groups["has_extra_delay"].any():
        extra.add = add_extra_delay.address
    if not (groups["limited"] | groups["tabled"]).any():
        return

    if not len(extra.rows):
        spiking, paying = len(post.spike_groups), len(post.reward_groups)
        extra.rows = ExtraDelayRow.table(spiking + paying)
        post.spike_groups["row"] = np.arange(spiking)
        post.reward_groups["row"] = spiking + np.arange(paying)
    tables = channels.tables
    starts = np.zeros(max(tables, default=0) + 1, np.int64)
    starts[list(tables)] = np.cumsum([len(extra.tables), *map(len, tables.values())])[:-1]
    extra.tables = np.concatenate([extra.tables, *tables.values()])
    numbers = {
        "turn": channels.turn,
        "room": channels.room,
        "table": starts[channels.distribution],
        "cap": channels.jitter,
    }
    for name, column in numbers.items():
        extra.rows[name][rows_of(groups, places)] = column[which]


def rows_of(groups: Any, places: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The row and the lane in `ExtraDelay.rows` of the channels at `places`."""
    return groups["row"][places // LANES], places % LANES
