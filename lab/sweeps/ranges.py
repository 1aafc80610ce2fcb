"""The ranges of numbers over which a setting can be tuned."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import msgspec

from weightmax.agents.errors import InputError
from weightmax.config.loading import parse_value
from weightmax.runtime.timing.units import Quantity, in_seconds

_NUMBER = r"[+-]?(?:[0-9][0-9_]*(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_RANGE = re.compile(rf"({_NUMBER}) *\.\.(?!\.) *({_NUMBER})(?::(\w*))?")


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, for the argument `tune` of `sweep`.

    By default the scale is "log" if `low` is above 0 and `high` is ten times `low` or more.

    Raises:
        InputError: The ends are not two finite numbers in rising order, or do not suit the scale.

    Example:
        >>> rates = weightmax.Range(1e-4, 0.1)
        >>> weightmax.sweep("mux6", tune={"learning.rate": rates}, trials=12).trials
    """

    low: float
    high: float
    scale: Literal["log", "linear"] | None = None

    def __post_init__(self) -> None:
        subject = f"the range {self.low!r:.40}..{self.high!r:.40}"
        if not all(is_number(end) and abs(end) < 1e300 for end in (self.low, self.high)):
            raise InputError(f"{subject} needs a finite number at each end")
        if self.low >= self.high:
            raise InputError(f"{subject} must go from a lower number to a higher one")
        if self.scale not in (None, "log", "linear"):
            raise InputError(f"{subject} has the scale {self.scale!r:.40}: expected log or linear")
        if self.scale == "log" and self.low <= 0:
            raise InputError(f"{subject} must start above 0 to have a log scale")

    @property
    def is_log(self) -> bool:
        if self.scale:
            return self.scale == "log"
        return bool(self.low > 0 and round(self.high / self.low, 9) >= 10)


class Span(msgspec.Struct, frozen=True):
    """A range in its place among the settings."""

    key: str
    item: int | None
    """Its index, if it stands in a list."""
    low: float
    high: float
    log: bool
    whole: bool

    @property
    def name(self) -> str:
        return self.key if self.item is None else f"{self.key}[{self.item}]"

    def __str__(self) -> str:
        return f"{self.rounded(self.low)}..{self.rounded(self.high)}"

    def value_in(self, settings: Mapping[str, Any]) -> Any:
        return settings[self.key] if self.item is None else settings[self.key][self.item]

    def rounded(self, value: float) -> float:
        """To three digits, which are easy to retype. A range such as 0.99..0.999 needs more."""
        narrowness = max(abs(self.low), abs(self.high)) / (self.high - self.low)
        digits = max(3, 2 + round(math.log10(narrowness)))
        if value not in (self.low, self.high):
            value = min(max(float(f"{value:.{digits}g}"), self.low), self.high)
        return round(value) if self.whole else value

    def position(self, value: float) -> float:
        """From 0 at the low end to 1 at the high end, on its scale."""
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def has_range(value: Any) -> bool:
    return isinstance(value, Range) or (
        isinstance(value, list | tuple) and any(map(has_range, value))
    )


def with_ranges(value: Any) -> Any:
    """A value from the command line, with a `Range` for each word such as `1e-4..0.1:log`."""
    if isinstance(value, list):
        return [with_ranges(item) for item in value]
    if isinstance(value, str) and (found := _RANGE.fullmatch(value)):
        scale: Any = found[3]
        return Range(parse_value(found[1]), parse_value(found[2]), scale)
    if isinstance(value, str) and len(ends := value.partition(":")[0].split("..")) == 2:
        kinds = Quantity.TIME, Quantity.RATE
        if any(in_seconds(end, kind) is not None for end in ends for kind in kinds):
            raise InputError(f"the range {value:.80} has a unit; give its ends in ticks")
    return value
