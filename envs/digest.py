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
from weightmax.jit.compile import Callback
from weightmax.jit.structs import Struct

_DEEPEST = 4
_MOST_ITEMS = 1000
_NOT_STATE = (gymnasium.Space, EnvSpec, ModuleType, Callback, str)


def state_digest(env: Env) -> str:
    """A hash of the numbers that `env` and its wrappers keep, such as a count of episodes."""
    digest = hashlib.sha256()
    for part in _numbers(env, _DEEPEST):
        digest.update(part)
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
    elif isinstance(value, Struct):
        yield from (array.tobytes() for array in value.views().values())
    elif depth == 0 or callable(value) or isinstance(value, _NOT_STATE):
        return
    elif isinstance(value, set):
        yield b"%d" % len(value)
    elif isinstance(value, list | tuple | deque | dict):
        yield b"%d" % len(value)
        for item in islice(value.values() if isinstance(value, dict) else value, _MOST_ITEMS):
            yield from _numbers(item, depth - 1)
    else:
        for name, item in sorted(getattr(value, "__dict__", {}).items()):
            wrapped = name == "env" and isinstance(value, gymnasium.Wrapper)
            yield from _numbers(item, depth if wrapped else depth - 1)
