"""Between Gymnasium's spaces and rows of numbers: one per sensor, and one per output unit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from weightmax.agents.errors import InputError

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Actions:
    """How output spikes become an action: `centre + scale * spike`, kept within bounds."""

    units: list[str]
    rows: list[int]
    """Of weights, in each output unit."""
    centre: Numbers
    scale: Numbers
    low: Numbers
    high: Numbers
    discrete: bool
    decode: Callable[[Numbers], Any]


def _choices(unit: str, counts: Any, decode: Callable[[Numbers], Any]) -> Actions:
    last = np.ravel(counts) - 1.0
    zeros, rows = np.zeros_like(last), [int(count) for count in last]
    return Actions([unit] * len(last), rows, zeros, zeros + 1, zeros, last, True, decode)


def _amounts(space: spaces.Box, decode: Callable[[Numbers], Any]) -> Actions:
    """Spikes from -1 to 1 span the bounds. Where one is missing, they shift to clear the other."""
    low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
    # Some environments write "unbounded" as the largest float.
    floor, ceiling = low > -1e30, high < 1e30
    bottom = np.select([floor & ceiling, low > -1, high < 1], [low, low, high - 2], -1)
    top = np.where(floor & ceiling, high, bottom + 2)
    whole = not np.issubdtype(space.dtype, np.floating)
    centre, scale = (top + bottom) / 2, (top - bottom) / 2
    units = ["gaussian-tanh" if bounded else "gaussian-linear" for bounded in floor & ceiling]
    return Actions(units, [1] * len(units), centre, scale, low, high, whole, decode)


def actions_of(space: Space[Any]) -> Actions:
    if 0 in (space.shape or ()):
        raise InputError(f"the action space {space} is empty, so there is nothing to choose")

    def shaped(row: Numbers) -> Any:
        return row.reshape(space.shape or ()).astype(space.dtype)

    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        return _choices("categorical", space.n, lambda row: start + int(row.item()))
    if isinstance(space, spaces.MultiDiscrete):
        return _choices("categorical", space.nvec, lambda row: shaped(row) + space.start)
    if isinstance(space, spaces.MultiBinary):
        return _choices("bernoulli", np.full(space.shape, 2), shaped)
    if isinstance(space, spaces.Box):
        return _amounts(space, shaped)
    raise InputError(
        f"the action space {space} is a {type(space).__name__}; "
        "only Box, Discrete, MultiDiscrete and MultiBinary actions are supported"
    )


def sensor_count(space: Space[Any]) -> int:
    try:
        count = int(spaces.flatdim(space))
    except (ValueError, NotImplementedError):
        raise InputError(
            f"the observation space {space} is a {type(space).__name__} "
            "that Gymnasium cannot flatten to a fixed number of sensors"
        ) from None
    if count == 0:
        raise InputError(f"the observation space {space} is empty, so there is nothing to sense")
    return count


def continuous_sensors(space: Space[Any]) -> NDArray[np.bool_]:
    """Which sensors come from a Box, rather than being one-hot or binary already."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
        return np.concatenate([continuous_sensors(part) for part in parts])
    return np.full(
        sensor_count(space),
        not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary),
    )


def unscaled_sensors(space: Space[Any]) -> NDArray[np.bool_]:
    """Which sensors to normalise: not those that are one-hot, or span -1 or 0 to 1 by design."""
    flat = spaces.flatten_space(space)
    assert isinstance(flat, spaces.Box)
    return ~(np.isin(flat.low, (-1, 0)) & (flat.high == 1))  # type: ignore[no-any-return]


def flattener(space: Space[Any]) -> Callable[[Any], Any] | None:
    """What flattens an observation; None if it is flat already."""
    if isinstance(space, spaces.Box) and len(space.shape) == 1:
        return None
    return lambda observation: spaces.flatten(space, observation)
