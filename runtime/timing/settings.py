"""Timing as users set it. Time is in ticks, also where it was typed with a unit."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from weightmax.runtime.timing.units import Quantity

LONGEST_DELAY = 1_000_000

Ticks = Annotated[int, Meta(ge=1, le=LONGEST_DELAY), Quantity.TIME]
ExtraTicks = Annotated[int, Meta(ge=0, le=LONGEST_DELAY), Quantity.TIME]
StepTicks = Annotated[int, Meta(ge=1, le=100 * LONGEST_DELAY), Quantity.TIME]
Period = Annotated[float, Meta(ge=1, le=LONGEST_DELAY), Quantity.TIME]
Fade = Annotated[float, Meta(ge=0.1, le=1e4), Quantity.TIME]
DistributionTable = Annotated[dict[str, Any], Quantity.DISTRIBUTION]
Fraction = Annotated[float, Meta(ge=0, le=1)]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of an experiment file."""


class ChannelTiming(Section, frozen=True):
    """A channel is one direction of one edge, and this is the only list of what it can have.

    The attributes of a graph's edges, the keys of a `retime` and the arrays from which the post is
    built all derive from it. So a new field needs a line here, and its effect in the post.
    """

    delay: Ticks = 1
    spread: ExtraTicks = 0
    """Up to this many more ticks, drawn once for each edge."""
    jitter: ExtraTicks = 0
    """Up to this many more ticks, drawn for each message."""
    loss: Fraction = 0.0
    tail: Annotated[float, Meta(ge=0, le=100)] = 0.0
    """Above 0, jitter is heavy-tailed: k or more with probability (1 + k)^-tail, up to `jitter`."""
    burst: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    """From 1 up, the mean number of messages that are lost in a row."""
    in_order: bool = False
    """No message overtakes an earlier one."""
    distribution: DistributionTable | None = None
    """Of the jitter, in place of a uniform one. `jitter` is then its cap, or 0 to derive one."""
    capacity: Annotated[float, Meta(ge=0, le=1e9), Quantity.RATE] = 0.0
    """The messages that can set out in a tick; 0 for no limit."""
    queue: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    """The messages that can wait for their turn. Any more are dropped."""


CHANNEL_FIELDS = {field.name: field for field in msgspec.structs.fields(ChannelTiming)}
"""Each has a `type`, which carries its limits, and a `default`."""

NEEDS = {"tail": "jitter", "burst": "loss", "queue": "capacity"}
"""The fields that only shape another, and do nothing where that one is 0."""

ATTRIBUTE_PREFIXES = {"spike": "", "reward": "reward_"}
"""By direction, what stands before a field's name in the attributes of a graph's edges."""

ChannelChange: Any = msgspec.defstruct(
    "ChannelChange",
    [(name, field.type | None, None) for name, field in CHANNEL_FIELDS.items()],
    bases=(Section,),
    module=__name__,
    frozen=True,
    omit_defaults=True,
)
"""What a `retime` sets: the same fields, with None for those that stay as they are."""


class Timing(Section, frozen=True):
    mode: Literal["reactive", "clocked", "lockstep"] = "reactive"
    tick: str | None = None
    """How long one lasts, such as "0.5 ms"."""
    step: StepTicks | None = None
    min_step: StepTicks = 1
    """A floor under the derived step. Presets use it, so that their step grows with the delays."""
    window: ExtraTicks | None = None
    period: Period | tuple[Period, ...] = 4.0
    """One for all, or one for each depth."""
    drift: Annotated[float, Meta(ge=0, lt=1)] = 0.2
    clock: Literal["regular", "poisson"] = "regular"
    stragglers: Fraction = 0.0
    """The share of the hidden neurons whose period is `slowdown` times as long."""
    slowdown: Annotated[float, Meta(ge=1, le=1000)] = 4.0
    spike: ChannelTiming = ChannelTiming()
    reward: ChannelTiming = ChannelTiming()
    distributions: dict[str, DistributionTable] = {}
    """By a name that edges can give."""

    @property
    def hidden_period(self) -> float:
        """That of the slowest hidden layer, or of the outputs if there is none."""
        if isinstance(self.period, tuple):
            return max(self.period[:-1] or self.period, default=1.0)
        return self.period
