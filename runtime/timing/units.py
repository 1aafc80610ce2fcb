"""Real times and rates, such as "3 ms" and "500 Hz", and the ticks that they come to.

Arithmetic is in fractions, so that 0.3 ms is exactly three ticks of 0.1 ms.
"""

import math
import re
import unicodedata
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from typing import Any, get_args

from weightmax.agents.errors import InputError


class Quantity(Enum):
    """In the type of a setting, what it measures. That tells how its text is read."""

    TIME = "ticks"
    RATE = "a tick"
    DISTRIBUTION = "of ticks"


SECONDS = {
    name: Fraction(1, per_second)
    for per_second, names in [
        (1, "s sec secs second seconds"),
        (10**3, "ms msec msecs millis millisecond milliseconds"),
        (10**6, "us \N{GREEK SMALL LETTER MU}s usec micros microsecond microseconds"),
        (10**9, "ns nsec nanosecond nanoseconds"),
    ]
    for name in names.split()
}
"""In each unit of time."""
_PER_SECOND = {"hz": Fraction(1), "khz": Fraction(1000)}
_PER_SECOND |= {f"/{name}": 1 / seconds for name, seconds in SECONDS.items()}
_SHOWN_IN = {"s": "s", "ms": "ms", "us": "\N{MICRO SIGN}s", "ns": "ns"}

# The comma of `1,200` could be read two ways, so that is no number.
_NUMBER = r"(?![1-9]\d{0,2},\d{3}\b)([-+]?(?:\d{1,30}[.,]?\d{0,30}|\.\d{1,30})(?:e[-+]?\d\d?)?)"
_AMOUNT = re.compile(rf"{_NUMBER} *(/? *[^\W\d]+)")


def quantity_of(hint: Any) -> Quantity | None:
    """What a setting of this type measures, also if it may be a list or None."""
    if isinstance(hint, Quantity):
        return hint
    return next(filter(None, map(quantity_of, get_args(hint))), None)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().lower()


def in_seconds(text: Any, quantity: Quantity = Quantity.TIME) -> Fraction | None:
    """A time in seconds, or a rate by the second. None unless it is a number and such a unit."""
    if not isinstance(text, str):
        return None
    found = _AMOUNT.fullmatch(_folded(text).replace(" per ", "/"))
    units = SECONDS if quantity is Quantity.TIME else _PER_SECOND
    if not found or (unit := found[2].replace(" ", "")) not in units:
        return None
    return Fraction(found[1].replace(",", ".")) * units[unit]


def split_unit(name: Any, quantity: Quantity = Quantity.TIME) -> tuple[str, str | None]:
    """A column's name without its unit, and that unit: `Delay (ms)` and `delayMs` are in ms."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", str(name))
    units = SECONDS if quantity is Quantity.TIME else _PER_SECOND
    pattern = r"(.*?)[\W_]*?(?:(?<![^\W_])in[\W_]+)?((?:/|per[\W_]+)?(?<![^\W_])[^\W_]+)[\W_]*"
    if found := re.fullmatch(pattern, _folded(spaced)[:200]):
        unit = re.sub(r"^per[\W_]+", "/", found[2])
        if (unit := unit if unit in units else unit.removeprefix("/")) in units:
            return found[1], unit
    return str(name), None


@dataclass(frozen=True)
class TickLength:
    """What `timing.tick` says. Without `seconds`, time has no other unit than the tick."""

    seconds: Fraction | None = None

    @classmethod
    def of(cls, setting: Any) -> TickLength:
        if setting is None:
            return cls()
        seconds = in_seconds(setting)
        if seconds is None or not SECONDS["ns"] <= seconds <= 10**6:
            raise InputError(
                f"timing.tick = {setting!r:.80}: expected a time from 1 ns up, with its unit, "
                "such as '0.5 ms'. The units are s, ms, us and ns"
            )
        return cls(seconds)

    def __bool__(self) -> bool:
        return self.seconds is not None

    def converted(self, text: Any, quantity: Quantity, subject: str) -> Fraction | None:
        """In ticks, or by the tick. None if `text` has no unit. `subject` begins an error."""
        if (amount := in_seconds(text, quantity)) is None:
            return None
        if self.seconds is None:
            raise InputError(
                f"{subject} has a unit, so the length of a tick is needed: "
                "set timing.tick, such as to '0.5 ms'"
            )
        return amount / self.seconds if quantity is Quantity.TIME else amount * self.seconds

    def whole(self, ticks: Fraction, subject: str, least: int) -> int:
        """Refuse a time that would have to be rounded."""
        if ticks.denominator == 1:
            return int(ticks)
        nearest = sorted({max(near, least) for near in (math.floor(ticks), math.ceil(ticks))})
        raise InputError(
            f"{subject} is {float(ticks):.10g} ticks of {self.text(1)}, and must be a whole number "
            f"of them. Write {' or '.join(repr(self.text(near, 12)) for near in nearest)}, "
            "or shorten timing.tick"
        )

    def unit_for(self, ticks: float) -> tuple[str, float]:
        """A unit in which times up to this long read well, and how much of it a tick is."""
        if self.seconds is None:
            return "ticks", 1.0
        longest = abs(ticks or 1) * self.seconds
        name = next((name for name in _SHOWN_IN if longest >= SECONDS[name] / 10), "ns")
        name = "ms" if name == "s" and longest < 1 else name
        return _SHOWN_IN[name], float(self.seconds / SECONDS[name])

    def text(self, ticks: float, digits: int = 6) -> str:
        """Such as `3 ms`, or `6 ticks` if a tick has no length."""
        unit, each = self.unit_for(ticks)
        return f"{ticks * each:.{digits}g} {'tick' if unit == 'ticks' and ticks == 1 else unit}"

    def beside(self, value: Any, quantity: Quantity | None) -> str:
        """What to put after a setting's value, such as ` (3 ms)`; nothing if that says no more."""
        values = value if isinstance(value, list | tuple) and value else [value]
        if self.seconds is None or not all(type(each) in (int, float) and each for each in values):
            return ""
        if quantity is Quantity.RATE:
            return f" ({float(value / self.seconds):.6g} Hz)"
        return f" ({', '.join(map(self.text, values))})" if quantity is Quantity.TIME else ""


NO_LENGTH = TickLength()
