"""Means: over seeds with their confidence intervals, and over the bins of a long series."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.special import stdtrit

from weightmax.agents.errors import InputError

Limits = tuple[float, float]
UNLIMITED: Limits = (-np.inf, np.inf)


def numbers(*values: float) -> list[str]:
    """With the same decimals, enough for about three digits of the largest."""
    largest = max((abs(value) for value in values if np.isfinite(value)), default=0)
    spec = f"z,.{3 - sum(largest >= limit for limit in (1.0001, 10, 100))}f"
    if largest and not 0.001 <= largest < 1e9:
        spec = ".2e"
    return ["n/a" if np.isnan(value) else format(value, spec) for value in values]


def as_array(name: str, values: ArrayLike) -> NDArray[np.float64]:
    """The argument `name` as an array of one or more dimensions."""
    try:
        if (array := np.asarray(values, float)).ndim:
            return array
    except TypeError, ValueError:
        pass
    raise InputError(f"{name} = {values!r:.80}: expected numbers, in a list or in equal rows")


class Interval(NamedTuple):
    mean: Any
    low: Any
    high: Any

    def __format__(self, spec: str) -> str:
        """`f"{interval:.2f}"` gives `0.86 [0.85, 0.87]`."""
        mean, low, high = [format(value, spec) for value in self] if spec else numbers(*self)
        return mean if np.isnan(self.low) else f"{mean} [{low}, {high}]"


def interval(samples: ArrayLike, limits: Limits = UNLIMITED) -> Interval:
    """The mean of some samples, with its 95% Student's t interval.

    Args:
        samples: One number for each seed. Given a row for each seed, each column gets an interval.
        limits: The least and the greatest value that is possible. The interval is cut off there,
            unless a sample lies beyond.

    Returns:
        `mean`, `low` and `high`. Fewer than two samples give no interval, so its ends are NaN.

    Raises:
        InputError: If `samples` are not numbers.

    Example:
        >>> f"{interval([90, 96, 99], limits=(0, 100)):.0f}"
        '95 [84, 100]'
    """
    values = as_array("samples", samples)
    count, nothing = len(values), np.full(values.shape[1:], np.nan)[()]
    if count < 2:
        return Interval(values[0] if count else nothing, nothing, nothing)
    mean = values.mean(axis=0)
    half = stdtrit(count - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(count)
    least = np.where(values.min(axis=0) < limits[0], -np.inf, limits[0])
    greatest = np.where(values.max(axis=0) > limits[1], np.inf, limits[1])
    return Interval(mean, np.maximum(mean - half, least), np.minimum(mean + half, greatest))


def bin_edges(count: int, bins: int) -> NDArray[np.int64]:
    """From 0 to `count`, the edges of at most `bins` bins that are as equal as can be."""
    if not (isinstance(bins, int | np.integer) and bins >= 1):
        raise InputError(f"bins = {bins!r:.80}: expected a whole number from 1 up")
    return np.linspace(0, count, min(bins, count) + 1).round().astype(np.int64)


def binned(values: ArrayLike, bins: int = 100) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Shorten a series to the means of its consecutive bins.

    Args:
        values: A series, such as `result.returns`, or a row of equal length for each seed.
        bins: How many bins to make. A shorter series gets one for each value.

    Returns:
        After how many values each bin ends, and the means.

    Raises:
        InputError: If `values` are not numbers, or `bins` is not a whole number from 1 up.

    Example:
        >>> binned([1, 3, 5, 7], bins=2)
        (array([2, 4]), array([2., 6.]))
    """
    array = as_array("values", values)
    edges = bin_edges(array.shape[-1], bins)
    return edges[1:], np.add.reduceat(array, edges[:-1], axis=-1) / np.diff(edges)
