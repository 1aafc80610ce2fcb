"""Between Gymnasium's spaces and rows of numbers: one per sensor, and one per output unit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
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
    choices: list[int]
    """For each output unit, how many it chooses among; 0 if it gives an amount."""
    centre: Numbers
    scale: Numbers
    low: Numbers
    high: Numbers
    discrete: bool
    decode: Callable[[Numbers], Any]


def _choices(unit: str, counts: Any, decode: Callable[[Numbers], Any]) -> Actions:
    last = np.ravel(counts) - 1.0
    zeros, choices = np.zeros_like(last), np.ravel(counts).tolist()
    return Actions([unit] * len(last), choices, zeros, zeros + 1, zeros, last, True, decode)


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
    return Actions(units, [0] * len(units), centre, scale, low, high, whole, decode)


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
    if (count := _size(space, "the observation space")) == 0:
        raise InputError(f"the observation space {space} is empty, so there is nothing to sense")
    return count


def _parts(space: Space[Any]) -> dict[Any, Space[Any]] | None:
    """Of a Dict or a Tuple, by key or place, in the order of their sensors."""
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else None


def _size(space: Space[Any], subject: str) -> int:
    if (parts := _parts(space)) is not None:
        return sum(_size(part, f"part {key!r} of {subject}") for key, part in parts.items())
    try:
        return int(spaces.flatdim(space))
    except ValueError, NotImplementedError:
        raise InputError(
            f"{subject} is a {type(space).__name__} that Gymnasium cannot flatten to a fixed "
            "number of sensors. Wrap the environment to change it or to leave it out, as "
            "gymnasium.wrappers.FilterObservation does"
        ) from None


def continuous_sensors(space: Space[Any]) -> NDArray[np.bool_]:
    """Which sensors come from a Box, rather than being one-hot or binary already."""
    if (parts := _parts(space)) is not None:
        return np.concatenate([continuous_sensors(part) for part in parts.values()])
    return np.full(
        sensor_count(space),
        not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary),
    )


def unscaled_sensors(space: Space[Any]) -> NDArray[np.bool_]:
    """Which sensors to normalise: not those that are one-hot, or span -1 or 0 to 1 by design."""
    flat = spaces.flatten_space(space)
    assert isinstance(flat, spaces.Box)
    return ~(np.isin(flat.low, (-1, 0)) & (flat.high == 1))  # type: ignore[no-any-return]


def one_hot_heights(space: Space[Any]) -> Numbers:
    """By sensor, √n in a one-hot of n values, which gives it a mean square of 1; elsewhere 1."""
    if (parts := _parts(space)) is not None:
        return np.concatenate([one_hot_heights(part) for part in parts.values()])
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        return np.sqrt(np.repeat(counts, counts), dtype=np.float64)
    return np.ones(sensor_count(space))


def observation_writer(
    space: Space[Any], row: Numbers, subject: str = "the observation"
) -> Callable[[Any], None]:
    """A function that flattens an observation into `row`, as Gymnasium would flatten it.

    It raises an `InputError` for one of the wrong size, or a discrete one outside the space, since
    either would be misread. A Box's bounds are not checked: a value beyond them is read as it is.
    """
    if (parts := _parts(space)) is not None:
        ends = np.cumsum([_size(part, subject) for part in parts.values()])
        writers = {
            key: observation_writer(part, own, f"part {key!r} of {subject}")
            for (key, part), own in zip(parts.items(), np.split(row, ends), strict=False)
        }
        write = partial(_write_parts, writers)
    elif isinstance(space, spaces.Discrete):
        write = partial(_write_one_hot, row, int(space.start))
    elif isinstance(space, spaces.MultiDiscrete):
        own_rows = np.split(row, np.cumsum(space.nvec))[:-1]
        write = partial(_write_one_hots, own_rows, space.start.ravel().tolist())
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        binary = isinstance(space, spaces.MultiBinary)
        write = partial(_write_numbers, row.reshape(space.shape).squeeze(), binary)
    else:
        write = partial(_write_flattened, row, space)

    def checked(observation: Any) -> None:
        try:
            write(observation)
        except InputError:
            raise
        except TypeError, ValueError, KeyError, IndexError:
            raise InputError(f"{subject}, {observation!r:.200}, is not in {space}") from None

    return checked


def _write_parts(writers: dict[Any, Callable[[Any], None]], observation: Any) -> None:
    if not isinstance(observation, Mapping) and len(observation) != len(writers):
        raise ValueError
    for key, write in writers.items():
        write(observation[key])


def _write_one_hot(row: Numbers, start: int, value: Any) -> None:
    place = (value if type(value) is int else np.asarray(value).item()) - start
    if place < 0 or place != int(place):
        raise ValueError
    row.fill(0)
    row[int(place)] = 1


def _write_one_hots(rows: list[Numbers], starts: list[int], values: Any) -> None:
    for row, start, value in zip(rows, starts, np.ravel(values).tolist(), strict=True):
        _write_one_hot(row, start, value)


def _write_numbers(target: Numbers, binary: bool, values: Any) -> None:
    numbers = np.asarray(values, np.float64).squeeze()
    if numbers.shape not in (target.shape, (target.size,)):
        raise ValueError
    if binary and (numbers * numbers != numbers).any():
        raise ValueError
    target[...] = numbers.reshape(target.shape)


def _write_flattened(row: Numbers, space: Space[Any], observation: Any) -> None:
    row[:] = np.asarray(spaces.flatten(space, observation))
