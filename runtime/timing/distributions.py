"""Distributions of delay, from SciPy or from a file, as tables of the chances of whole ticks.

A draw of 2.3 ticks becomes 3 with a chance of 0.3, and else 2, so rounding leaves the mean as it
is. Summed over all draws, the chance of at least `k` whole ticks is then the mean of the survival
function from `k - 1` to `k`. A table holds that for `k` from 1 to the cap, and its sum is the mean.
What lies above the cap counts as the cap, and what lies below 0 as 0.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import scipy.integrate
lazy import scipy.stats

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import nearest
from weightmax.runtime.timing.distribution_settings import NO_DISTRIBUTION, Written
from weightmax.runtime.timing.settings import Timing
from weightmax.runtime.timing.units import Quantity, TickLength
lazy from weightmax.runtime.timing.measured_delays import read_delays

type Chances = NDArray[np.float64]

LONGEST_CAP = 100_000
MOST_DISTRIBUTIONS = 10_000
RARE = 0.001
"""The share of its draws that a distribution with no end loses to a derived cap."""
_MOST_VALUES = 10_000_000
"""Of a discrete distribution, below its cap."""
_OTHER_NAMES = {"normal": "norm", "gaussian": "norm", "exponential": "expon", "exp": "expon"}


class Distribution(ABC):
    """Of the ticks that a message takes beyond its `delay`."""

    subject: str
    """Where the user gave it."""
    mean: float
    below_zero = 0.0
    """The share of the draws."""
    notes: tuple[str, ...] = ()

    @abstractmethod
    def above(self, ticks: float) -> float:
        """The share of the draws."""

    @abstractmethod
    def _usual_end(self) -> float:
        """The longest draw, or one that is exceeded only `RARE`ly."""

    @abstractmethod
    def _at_least(self, cap: int) -> Chances: ...

    @functools.cached_property
    def usual_cap(self) -> int:
        if not (end := self._usual_end()) <= LONGEST_CAP:
            raise InputError(
                f"{self.subject} reaches beyond {LONGEST_CAP:,} ticks; set jitter, which is its cap"
            )
        return max(math.ceil(end), 0)

    def table(self, cap: int) -> Chances:
        """The chances of at least 1, 2 and so on ticks, up to `cap`."""
        if cap > LONGEST_CAP:
            raise InputError(
                f"{self.subject} has a cap of jitter = {cap:,}; the limit is {LONGEST_CAP:,} ticks"
            )
        return np.minimum.accumulate(self._at_least(cap).clip(0, 1)) if cap else np.zeros(0)


def _rounded(values: NDArray[Any], chances: NDArray[Any], cap: int) -> Chances:
    """The table for values that each have a chance."""
    part, whole = np.modf(values.clip(0, cap))
    exactly = np.bincount(whole.astype(int), chances * (1 - part), cap + 2)
    exactly += np.bincount(whole.astype(int) + 1, chances * part, cap + 2)
    return np.cumsum(exactly[::-1])[::-1][1:-1]


class _Measured(Distribution):
    def __init__(self, written: Written, subject: str, tick: TickLength) -> None:
        path, unit = Path(written["file"]).expanduser(), written.get("unit")
        if unit is not None:
            _ticks_in(unit, subject, tick)
        self.values, self.notes = read_delays(path, written.get("column"), unit, tick)
        self.subject, self.mean = subject, float(self.values.mean())

    def above(self, ticks: float) -> float:
        return float((self.values > ticks).mean())

    def _usual_end(self) -> float:
        return float(self.values.max())

    def _at_least(self, cap: int) -> Chances:
        # Sorted, so that the order of the rows does not show even in the last bit.
        values, counts = np.unique(self.values, return_counts=True)
        return _rounded(values, counts / counts.sum(), cap)


class _FromScipy(Distribution):
    def __init__(self, written: Written, subject: str, tick: TickLength) -> None:
        self.subject, name = subject, written["name"]
        self.unit = _ticks_in(written.get("unit", "ticks"), subject, tick)
        self.parameters = {key: written[key] for key in written.keys() - {"name", "unit"}}
        self.family = family = _family(name, subject)
        self.discrete = isinstance(family, scipy.stats.rv_discrete)
        shapes = (family.shapes or "").replace(",", " ").split()
        allowed = [*shapes, "loc", *["scale"] * (not self.discrete)]
        if not {*shapes} <= self.parameters.keys() <= {*allowed}:
            raise InputError(
                f"{subject} has {', '.join(sorted(self.parameters)) or 'no parameters'}, but "
                f"{name} takes {', '.join(allowed)}"
                + (f", and needs {', '.join(shapes)}" if shapes else "")
            )
        with self._asking_scipy():
            self.end = float(family.support(**self.parameters)[1]) * self.unit
            if math.isnan(self.end):
                raise ValueError(f"they are outside the range that {name} allows")
            self.below_zero = float(family.cdf(-1e-9, **self.parameters))
            self.mean = float(family.mean(**self.parameters)) * self.unit
        if self.below_zero >= 0.49:
            raise InputError(
                f"{subject}: {self.below_zero:.0%} of its draws are below 0, and no message "
                "arrives early; raise its loc"
            )

    @contextmanager
    def _asking_scipy(self) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):
                yield
        except (ValueError, TypeError, ArithmeticError, RuntimeError, IndexError) as error:
            given = ", ".join(
                f"{key} = {value:g}" for key, value in sorted(self.parameters.items())
            )
            raise InputError(f"{self.subject}: SciPy cannot use {given}: {error}") from None

    def above(self, ticks: float) -> float:
        # For some discrete distributions SciPy adds up every chance below.
        most = _MOST_VALUES if self.discrete else math.inf
        with self._asking_scipy():
            return float(self.family.sf(min(ticks / self.unit, most), **self.parameters))

    def _usual_end(self) -> float:
        if self.above(LONGEST_CAP) > RARE:
            return math.inf
        with self._asking_scipy():
            rare = float(self.family.isf(RARE, **self.parameters)) * self.unit
        return self.end if self.end <= min(2 * rare, LONGEST_CAP) else rare

    @functools.lru_cache(4)  # noqa: B019 (`_from_scipy` keeps the instances anyway)
    def _at_least(self, cap: int) -> Chances:
        if self.discrete and cap / self.unit > _MOST_VALUES:
            raise InputError(f"{self.subject} has over {_MOST_VALUES:,} values below its cap")
        with self._asking_scipy():
            table = self._summed(cap) if self.discrete else self._integrated(cap)
            if not np.isfinite(table).all():
                raise ValueError("its chances are not numbers")
        return table

    def _integrated(self, cap: int) -> Chances:
        def survival(part: float) -> Any:
            return self.family.sf((np.arange(cap) + part) / self.unit, **self.parameters)

        options: Any = {"epsabs": 1e-7, "norm": "max", "limit": 50}
        return np.asarray(scipy.integrate.quad_vec(survival, 0, 1, **options)[0])

    def _summed(self, cap: int) -> Chances:
        loc = self.parameters.get("loc", 0)
        counts = math.ceil(-loc) + np.arange(math.ceil(cap / self.unit) + 1.0)
        chances = self.family.pmf(counts, **(self.parameters | {"loc": 0}))
        beyond = 1 - self.below_zero - chances.sum()
        return _rounded(np.append((counts + loc) * self.unit, cap), np.append(chances, beyond), cap)


def _family(name: str, subject: str) -> Any:
    kinds = scipy.stats.rv_continuous, scipy.stats.rv_discrete
    known = {name: one for name, one in vars(scipy.stats).items() if isinstance(one, kinds)}
    if name not in known:
        raise InputError(
            f"{subject}: {name!r:.80} is no distribution of scipy.stats or of "
            f"timing.distributions.{nearest(_OTHER_NAMES.get(name.lower(), name), known)}"
        )
    return known[name]


def _ticks_in(unit: str, subject: str, tick: TickLength) -> float:
    if unit in ("tick", "ticks"):
        return 1.0
    if (ticks := tick.converted(f"1 {unit}", Quantity.TIME, subject)) is None:
        raise InputError(f"{subject}.unit = {unit!r:.80}: expected s, ms, us, ns or ticks")
    return float(ticks)


@functools.lru_cache(64)
def _from_scipy(items: tuple[tuple[str, Any], ...], subject: str, tick: TickLength) -> Distribution:
    """A sweep plans the same run for every seed."""
    return _FromScipy(dict(items), subject, tick)


class Distributions:
    """Those that a run uses, numbered from 1. Arrays of channels have 0 for none."""

    def __init__(self, timing: Timing) -> None:
        self.named, self.tick = timing.distributions, TickLength.of(timing.tick)
        self._by_number: list[Distribution] = []

    def __getitem__(self, number: int) -> Distribution:
        return self._by_number[number - 1]

    def add(self, written: Written | None, subject: str) -> int:
        if written and (name := written.get("name")) in self.named and len(written) == 1:
            written, subject = self.named[name], f"timing.distributions.{name}"
        if written is None or written.get("name") == NO_DISTRIBUTION:
            return 0
        if "file" in written:
            self._by_number.append(_Measured(written, subject, self.tick))
        else:
            self._by_number.append(_from_scipy(tuple(written.items()), subject, self.tick))
        return len(self._by_number)
