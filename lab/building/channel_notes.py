"""What a user should know about a run's distributions of delay, and its edges' capacities."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from weightmax.building.blueprint import Blueprint
from weightmax.runtime.timing.distributions import RARE, Distribution
from weightmax.runtime.timing.settings import ATTRIBUTE_PREFIXES
from weightmax.runtime.timing.units import TickLength

_MOST_SHOWN = 5
"""Each edge of a graph may have a distribution of its own."""


class _Capped(NamedTuple):
    """A distribution, under the lowest cap that it has on some channels."""

    distribution: Distribution
    cap: int
    cap_is_derived: bool
    mean: float
    cut: float
    """The share of the draws that lie above the cap."""

    @property
    def matters(self) -> bool:
        moved = not abs(self.mean - self.distribution.mean) <= 0.01 * self.mean + 1e-6
        hidden = self.cap_is_derived and self.cut > 0
        return moved or hidden or max(self.cut, self.distribution.below_zero) > RARE

    def text(self, tick: TickLength) -> str:
        said = f"adds {tick.text(self.mean, 4)} to the delay on average; its "
        said += f"{'derived ' * self.cap_is_derived}cap of {tick.text(self.cap)} cuts off "
        said += f"{100 * self.cut:.3g}% of the draws" if self.cut > 1e-9 else "nothing"
        if (below := self.distribution.below_zero) > 1e-6:
            said += f", and the {100 * below:.3g}% below 0 count as 0"
        if not np.isfinite(whole := self.distribution.mean):
            return f"{said}. Uncut, it has no finite mean"
        if tick.text(whole, 4) != tick.text(self.mean, 4):
            return f"{said}. Uncut, its mean is {tick.text(whole, 4)}"
        return said


def _capped(blueprint: Blueprint) -> Iterator[_Capped]:
    for way in ATTRIBUTE_PREFIXES:
        for channels in blueprint.timeline.phases(way):
            if not channels.tables:
                continue
            order = np.lexsort((channels.jitter, channels.distribution))
            firsts = order[np.searchsorted(channels.distribution[order], list(channels.tables))]
            for (number, table), first in zip(channels.tables.items(), firsts, strict=True):
                one, cap = channels.distributions[number], int(channels.jitter[first])
                is_derived = not channels.given_jitter[first]
                yield _Capped(one, cap, is_derived, float(table[:cap].sum()), one.above(cap))


def _lines(every: list[_Capped], blueprint: Blueprint) -> list[str]:
    """Those that lose the most to their caps."""
    tick = TickLength.of(blueprint.settings.timing.tick)
    shown = sorted(every, key=lambda one: -one.cut)[:_MOST_SHOWN]
    lines = [f"{one.distribution.subject} {one.text(tick)}" for one in shown]
    if more := len(every) - len(shown):
        lines.append(f"{more:,} more distributions lose no more to their caps")
    return list(dict.fromkeys(lines))


def distributions_described(blueprint: Blueprint) -> list[str]:
    return _lines(list(_capped(blueprint)), blueprint)


def on_channels(blueprint: Blueprint) -> Iterator[str]:
    every = list(_capped(blueprint))
    yield from dict.fromkeys(note for one in every for note in one.distribution.notes)
    yield from _lines([one for one in every if one.matters], blueprint)
    own = blueprint.topology.edge_attributes
    for way, prefix in ATTRIBUTE_PREFIXES.items():
        # Published graphs have capacities of other kinds, but hardly with a queue beside them.
        if f"{prefix}capacity" in own and f"{prefix}queue" not in own:
            queue = getattr(blueprint.settings.timing, way).queue
            yield (
                f"the edges' {prefix}capacity limits their messages a tick, with a queue of "
                f"{queue:,}; if it means something else, list it in network.ignore"
            )
