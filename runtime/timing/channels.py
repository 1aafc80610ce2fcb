"""The timing of many channels as arrays, which the planner and the post read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.rng import below, key_at
from weightmax.runtime.timing.settings import CHANNEL_FIELDS, ChannelTiming


@dataclass(frozen=True)
class Channels:
    """One direction of many edges. Each field of `ChannelTiming` is an attribute, as an array.

    The spread has been drawn and added to `delay`, so the post has no use for it.
    """

    key: NDArray[np.uint64]
    """Of each channel's stream of random numbers."""
    drawn: NDArray[np.int64]
    """The part of `delay` that came from the spread."""
    columns: dict[str, NDArray[Any]]

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name not in CHANNEL_FIELDS:
            raise AttributeError(name)
        return self.columns[name]

    @classmethod
    def of(cls, keys: NDArray[np.uint64], columns: dict[str, NDArray[Any]]) -> Self:
        """From timing as users give it, before the spread is drawn."""
        drawn = np.zeros(len(keys), np.int64)
        if columns["spread"].any():
            # Messages use the stream from its start, so the spread takes a number far along it.
            drawn = below(key_at(keys, 2**63), columns["spread"] + 1)
        return cls(keys, drawn, columns | {"delay": columns["delay"] + drawn})

    @property
    def worst(self) -> NDArray[np.int64]:
        """The most ticks that a message can take."""
        return np.asarray(self.delay + self.jitter)

    @property
    def steady(self) -> NDArray[np.bool_]:
        """Every message takes the same time, and arrives."""
        return np.asarray((self.jitter == 0) & (self.loss == 0))

    @property
    def bursty(self) -> NDArray[np.bool_]:
        """Whether a message is lost depends on whether the last one was."""
        return np.asarray((self.burst > 0) & (self.loss > 0) & (self.loss < 1))

    def check_bursts(self, subject: Callable[[int], str]) -> None:
        """Refuse bursts too short for their loss. `subject` names a channel's `burst` setting."""
        bursty = np.flatnonzero(self.bursty)
        loss, burst = self.loss[bursty], self.burst[bursty]
        least = np.maximum(1, loss / (1 - loss))
        if (burst < least).any():
            worst = np.argmax(least - burst)
            raise InputError(
                f"{subject(int(bursty[worst]))} = {burst[worst]:g}: to lose {loss[worst]:g} of the "
                f"messages, bursts must average at least {least[worst]:g} "
                "(or set 0 for independent losses)"
            )


def columns_of(
    timing: ChannelTiming, count: int, own: Mapping[str, NDArray[np.float64]]
) -> dict[str, NDArray[Any]]:
    """Each field for `count` channels. `own` overrides it on the first ones, except where NaN."""
    columns = {}
    for name, field in CHANNEL_FIELDS.items():
        # Most fields are 0 throughout, and zeros that are never written take no memory.
        column = columns[name] = np.zeros(count, type(field.default))
        if value := getattr(timing, name):
            column[:] = value
        if name in own:
            np.copyto(column[: len(own[name])], own[name], "unsafe", where=~np.isnan(own[name]))
    return columns
