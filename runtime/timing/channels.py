"""The timing of many channels as arrays, which the planner and the post read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.rng import below, key_at
from weightmax.runtime.timing.distributions import Chances, Distributions
from weightmax.runtime.timing.settings import CHANNEL_FIELDS, LONGEST_DELAY

_MOST_CHANCES = 20_000_000
"""In all the tables of one direction."""


@dataclass(frozen=True)
class Channels:
    """One direction of many edges. Each field of `ChannelTiming` is an attribute, as an array.

    The spread has been drawn and added to `delay`, so the post has no use for it. `distribution`
    is a number in `distributions`, and a channel that has one has its cap in `jitter`.
    """

    key: NDArray[np.uint64]
    """Of each channel's stream of random numbers."""
    drawn: NDArray[np.int64]
    """The part of `delay` that came from the spread."""
    columns: dict[str, NDArray[Any]]
    distributions: Distributions
    given_jitter: NDArray[np.int64]
    """0 where the cap of a distribution was derived."""

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name not in CHANNEL_FIELDS:
            raise AttributeError(name)
        return self.columns[name]

    @classmethod
    def of(
        cls,
        keys: NDArray[np.uint64],
        columns: dict[str, NDArray[Any]],
        distributions: Distributions,
    ) -> Self:
        """From timing as users give it, before the spread is drawn."""
        drawn, jitter = np.zeros(len(keys), np.int64), columns["jitter"]
        if columns["spread"].any():
            # Messages use the stream from its start, so the spread takes a number far along it.
            drawn = below(key_at(keys, 2**63), columns["spread"] + 1)
        if columns["distribution"].any():
            uncapped = np.flatnonzero((columns["distribution"] > 0) & (jitter == 0))
            numbers, which = np.unique(columns["distribution"][uncapped], return_inverse=True)
            caps = np.array([distributions[number].usual_cap for number in numbers], np.int64)
            jitter = jitter.copy()
            jitter[uncapped] = caps[which]
        worked_out = {"delay": columns["delay"] + drawn, "jitter": jitter}
        return cls(keys, drawn, columns | worked_out, distributions, columns["jitter"])

    def as_given(self) -> dict[str, NDArray[Any]]:
        """A copy of the columns that this was made `of`."""
        given = {"delay": self.delay - self.drawn, "jitter": self.given_jitter}
        return {name: column.copy() for name, column in (self.columns | given).items()}

    @cached_property
    def tables(self) -> dict[int, Chances]:
        """By number, the table of each distribution. A lower cap uses only its beginning."""
        if not self.distribution.any():
            return {}
        caps = np.full(self.distribution.max() + 1, -1)
        np.maximum.at(caps, self.distribution, self.jitter)
        if (size := caps[1:].sum()) > _MOST_CHANCES:
            raise InputError(
                f"the caps of the distributions add up to {size:,} ticks; the limit is "
                f"{_MOST_CHANCES:,}. Let edges share a distribution, or lower their jitter"
            )
        used = (number for number in range(1, len(caps)) if caps[number] >= 0)
        return {number: self.distributions[number].table(int(caps[number])) for number in used}

    def _over_capacity(self, messages: Any) -> NDArray[np.float64]:
        ticks = np.zeros(len(self.key))
        if self.capacity.any():
            with np.errstate(over="ignore"):
                np.divide(messages, self.capacity, out=ticks, where=self.capacity > 0)
        return ticks

    @property
    def turn(self) -> NDArray[np.float64]:
        """The ticks for which a message occupies its channel; 0 if that has no capacity."""
        return self._over_capacity(1)

    @property
    def room(self) -> NDArray[np.float64]:
        """The turns of a full queue. Rounding makes 3 / 0.1 exactly 30."""
        return self._over_capacity(self.queue).round(11)

    @property
    def variation(self) -> NDArray[np.int64]:
        """The most ticks that a message can take beyond `delay`: its jitter, and its wait."""
        if not self.capacity.any():
            return self.jitter
        return np.asarray(self.jitter + np.ceil(self.room).astype(np.int64))

    @property
    def worst(self) -> NDArray[np.int64]:
        """The most ticks that a message can take."""
        return np.asarray(self.delay + self.variation)

    @property
    def usual(self) -> NDArray[np.float64]:
        """Roughly the mean ticks that a message takes, for estimates of memory."""
        jitter = self.jitter * (self.tail == 0) / 2
        if self.tables:
            means = np.zeros(max(self.tables) + 1)
            means[list(self.tables)] = [table.sum() for table in self.tables.values()]
            tabled = np.minimum(means[self.distribution], self.jitter)
            jitter = np.where(self.distribution > 0, tabled, jitter)
        # A full queue holds no more than `queue` messages, however long they wait.
        return np.asarray(
            self.delay + jitter + np.minimum(self.variation - self.jitter, self.queue)
        )

    @property
    def steady(self) -> NDArray[np.bool_]:
        """Every message takes the same time, and arrives."""
        return np.asarray((self.jitter == 0) & (self.loss == 0) & (self.capacity == 0))

    @property
    def bursty(self) -> NDArray[np.bool_]:
        """Whether a message is lost depends on whether the last one was."""
        return np.asarray((self.burst > 0) & (self.loss > 0) & (self.loss < 1))

    def check(self, subject: Callable[[int, str], str]) -> None:
        """Refuse fields that do not go together. `subject` names one field of one channel."""
        self._check_bursts(subject)
        if self.distribution.any() and (both := (self.distribution > 0) & (self.tail > 0)).any():
            channel = int(both.argmax())
            raise InputError(
                f"{subject(channel, 'tail')} = {self.tail[channel]:g}, but "
                f"{self.distributions[self.distribution[channel]].subject} shapes the same jitter; "
                "set tail to 0, or distribution to 'none'"
            )
        if self.capacity.any():
            ticks = self._over_capacity(np.maximum(self.queue, 1))
            if ticks[channel := int(ticks.argmax())] > LONGEST_DELAY:
                raise InputError(
                    f"{subject(channel, 'capacity')} = {self.capacity[channel]:g}: with a queue of "
                    f"{self.queue[channel]:,}, the channel could be busy for {ticks[channel]:,.7g} "
                    f"ticks; the limit is {LONGEST_DELAY:,}"
                )

    def _check_bursts(self, subject: Callable[[int, str], str]) -> None:
        bursty = np.flatnonzero(self.bursty)
        loss, burst = self.loss[bursty], self.burst[bursty]
        least = np.maximum(1, loss / (1 - loss))
        if (burst < least).any():
            worst = np.argmax(least - burst)
            raise InputError(
                f"{subject(int(bursty[worst]), 'burst')} = {burst[worst]:g}: to lose "
                f"{loss[worst]:g} of the messages, bursts must average at least {least[worst]:g} "
                "(or set 0 for independent losses)"
            )


def columns_of(timing: Mapping[str, Any], count: int) -> dict[str, NDArray[Any]]:
    """Each field for `count` channels. The `distribution` is given by its number."""
    columns = {}
    for name, value in timing.items():
        # Most fields are 0 throughout, and zeros that are never written take no memory.
        kind = int if name == "distribution" else type(CHANNEL_FIELDS[name].default)
        columns[name] = np.zeros(count, kind)
        if value:
            columns[name][:] = value
    return columns


def override(columns: dict[str, NDArray[Any]], own: Mapping[str, NDArray[np.float64]]) -> None:
    """Give the first channels their `own` fields, except where those are NaN."""
    if "jitter" in own and columns["distribution"].any():
        # That asks for no jitter, and not for a derived cap.
        columns["distribution"][np.flatnonzero(own["jitter"] == 0)] = 0
    for name, column in own.items():
        np.copyto(columns[name][: len(column)], column, "unsafe", where=~np.isnan(column))
