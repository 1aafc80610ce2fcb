"""Timing as users set it, and as each edge then has it. Time is in whole ticks."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from weightmax.agents.rng import below, key_at

LONGEST_DELAY = 1_000_000

Ticks = Annotated[int, Meta(ge=1, le=LONGEST_DELAY)]
ExtraTicks = Annotated[int, Meta(ge=0, le=LONGEST_DELAY)]
Fraction = Annotated[float, Meta(ge=0, le=1)]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of an experiment file."""


class ChannelTiming(Section, frozen=True):
    delay: Ticks = 1
    spread: ExtraTicks = 0
    jitter: ExtraTicks = 0
    loss: Fraction = 0.0
    tail: Annotated[float, Meta(ge=0, le=100)] = 0.0
    """Above 0, jitter is heavy-tailed: k or more with probability (1 + k)^-tail, up to `jitter`."""
    burst: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    """From 1 up, the mean number of messages that are lost in a row."""
    in_order: bool = False


class Timing(Section, frozen=True):
    mode: Literal["reactive", "clocked", "lockstep"] = "reactive"
    step: Annotated[int, Meta(ge=1, le=100 * LONGEST_DELAY)] | None = None
    window: ExtraTicks | None = None
    period: Annotated[float, Meta(ge=1, le=LONGEST_DELAY)] = 4.0
    drift: Annotated[float, Meta(ge=0, lt=1)] = 0.2
    clock: Literal["regular", "poisson"] = "regular"
    stragglers: Fraction = 0.0
    """The share of the hidden neurons whose period is `slowdown` times as long."""
    slowdown: Annotated[float, Meta(ge=1, le=1000)] = 4.0
    spike: ChannelTiming = ChannelTiming()
    reward: ChannelTiming = ChannelTiming()


@dataclass(frozen=True)
class Links:
    """One direction of every edge."""

    key: NDArray[np.uint64]
    delay: NDArray[np.int64]
    """With its spread drawn."""
    drawn: NDArray[np.int64]
    """The part of `delay` that came from the spread."""
    spread: NDArray[np.int64]
    jitter: NDArray[np.int64]
    loss: NDArray[np.float64]
    tail: NDArray[np.float64]
    burst: NDArray[np.float64]
    in_order: NDArray[np.bool_]

    @property
    def worst(self) -> NDArray[np.int64]:
        return self.delay + self.jitter

    @property
    def steady(self) -> NDArray[np.bool_]:
        """Every message takes the same time, and arrives."""
        return (self.jitter == 0) & (self.loss == 0)  # type: ignore[no-any-return]


def links_of(
    timing: ChannelTiming, keys: NDArray[np.uint64], overrides: dict[str, NDArray[np.float64]]
) -> Links:
    """`overrides` covers the first edges, with NaN where the setting holds."""
    columns: dict[str, Any] = {}
    for name, value in msgspec.structs.asdict(timing).items():
        columns[name] = np.full(len(keys), value)
        if (own := overrides.get(name)) is not None:
            np.copyto(columns[name][: len(own)], own, "unsafe", where=~np.isnan(own))
    # Messages use the stream from place 0 up, so the spread takes the far end.
    drawn = below(key_at(keys, 2**63), columns["spread"] + 1)
    columns["delay"] += drawn
    return Links(key=keys, drawn=drawn, **columns)
