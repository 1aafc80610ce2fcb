"""Confidence intervals for a mean over seeds."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 4000


def numbers(*values: float) -> list[str]:
    """With the same decimals, enough for about three digits of the largest."""
    largest = max((abs(value) for value in values if np.isfinite(value)), default=0)
    spec = f"z,.{3 - sum(largest >= limit for limit in (1.0001, 10, 100))}f"
    if largest and not 0.001 <= largest < 1e9:
        spec = ".2e"
    return ["n/a" if np.isnan(value) else format(value, spec) for value in values]


class Interval(NamedTuple):
    mean: Any
    low: Any
    high: Any

    def __format__(self, spec: str) -> str:
        """`f"{interval:.2f}"` gives `0.86 [0.85, 0.87]`."""
        mean, low, high = [format(value, spec) for value in self] if spec else numbers(*self)
        return mean if np.isnan(self.low) else f"{mean} [{low}, {high}]"


@lru_cache(maxsize=4)
def _resamples(count: int) -> Any:
    """How often each resample draws each sample."""
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    return drawn.astype(float)


@lru_cache
def _student(freedom: int) -> float:
    """The 97.5% point of Student's t, which is a tangent whose angle has a simple density."""
    angles = np.linspace(0, np.pi / 2, 100_000, endpoint=False)
    below = np.cumsum(np.cos(angles) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(0.95, below / below[-1], angles)))


def interval(samples: ArrayLike) -> Interval:
    """The mean along the first axis, with its 95% bootstrap interval.

    The percentile interval of five samples holds the true mean only 84% of the time, so it is
    stretched about the mean to the width of Student's, and keeps its skew. The same samples always
    give the same interval. A single sample gives none: its ends are NaN.
    """
    values = np.asarray(samples, float)
    count, nothing = len(values), np.full(values.shape[1:], np.nan)[()]
    if count < 2:
        return Interval(values[0] if count else nothing, nothing, nothing)
    mean = values.mean(axis=0)
    low, high = np.quantile(_resamples(count) @ (values - mean) / count, [0.025, 0.975], axis=0)
    width = 2 * _student(count - 1) * values.std(axis=0, ddof=1) / np.sqrt(count)
    stretch = width / np.where(high > low, high - low, np.inf)
    return Interval(mean, mean + stretch * low, mean + stretch * high)
