"""Confidence intervals for a mean over seeds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 4000


def number(value: float) -> str:
    """About three digits, with an exponent only for the very large and the very small."""
    if np.isnan(value):
        return "n/a"
    if 0.001 <= abs(value) < 1:
        return f"{value:.3f}"
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e9 else f"{value:#.3g}"


class Interval(NamedTuple):
    mean: Any
    low: Any
    high: Any

    def __format__(self, spec: str) -> str:
        """`f"{interval:.2f}"` gives `0.86 [0.85, 0.87]`."""
        mean, low, high = (format(value, spec) if spec else number(value) for value in self)
        return mean if np.isnan(self.low) else f"{mean} [{low}, {high}]"


def interval(samples: ArrayLike) -> Interval:
    """The mean along the first axis, with its 95% percentile bootstrap interval.

    The same samples always give the same interval. A single sample gives none: its ends are NaN.
    """
    values = np.asarray(samples, float)
    count, nothing = len(values), np.full(values.shape[1:], np.nan)[()]
    if count < 2:
        return Interval(values[0] if count else nothing, nothing, nothing)
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    low, high = np.quantile(drawn @ values / count, [0.025, 0.975], axis=0)
    return Interval(values.mean(axis=0), low, high)
