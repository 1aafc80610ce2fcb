"""Telling whether an environment that was played again has come back to the same state."""

import hashlib
import random
from collections import deque
from collections.abc import Iterator
from itertools import islice
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from weightmax.envs.hosted import Env

_DEEPEST = 3
_MOST_ITEMS = 1000
_NOT_STATE = (gymnasium.Env, gymnasium.Space, EnvSpec, ModuleType)


def leftovers(env: Env) -> str:
    """A hash of the numbers that `env` and its wrappers keep, such as a count of episodes."""
    digest = hashlib.sha256()
    layer: Any = env
    while layer is not None:
        for name, value in sorted(vars(layer).items()):
            if not name.startswith("_cached") and name != "metadata":
                digest.update(b"".join(_numbers(value, _DEEPEST)))
        layer = layer.env if isinstance(layer, gymnasium.Wrapper) else None
    return digest.hexdigest()[:16]


def _numbers(value: Any, depth: int) -> Iterator[bytes]:
    if isinstance(value, bool | int | float):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray | np.generic):
        yield b"" if value.dtype.hasobject else value.tobytes()
    elif isinstance(value, np.random.Generator):
        yield repr(value.bit_generator.state).encode()
    elif isinstance(value, np.random.RandomState):
        yield from _numbers(value.get_state(), 1)
    elif isinstance(value, random.Random):
        yield repr(value.getstate()).encode()
    elif depth == 0 or callable(value) or isinstance(value, _NOT_STATE):
        return
    elif isinstance(value, list | tuple | deque | set | dict):
        yield b"%d" % len(value)
        items = (
            () if isinstance(value, set) else value.values() if isinstance(value, dict) else value
        )
        for item in islice(items, _MOST_ITEMS):
            yield from _numbers(item, depth - 1)
    else:
        for item in getattr(value, "__dict__", {}).values():
            yield from _numbers(item, depth - 1)
