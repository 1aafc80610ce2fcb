"""Filling in the settings that depend on the environment and the graph."""

from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace

from weightmax.agents.errors import InputError
from weightmax.envs.hosted import Env
from weightmax.runtime.timing import Section
from weightmax.runtime.topology import Topology
from weightmax.settings import Settings

Part = TypeVar("Part", bound=Section)


def _filled(section: Part, **defaults: Any) -> Part:
    unset = {name: value for name, value in defaults.items() if getattr(section, name) is None}
    return replace(section, **unset)


def _falling(first: float, last: float, layers: int) -> tuple[float, ...]:
    return tuple(float(f"{rate:.3g}") for rate in np.geomspace(first, last, layers))


def resolved(settings: Settings, env: Env, topology: Topology) -> Settings:
    one_step = getattr(env.unwrapped, "one_step", False)
    layers = int(topology.depth.max())
    learning = _filled(
        settings.learning,
        critic=not one_step,
        resets=not one_step,
        normalize=not getattr(env.unwrapped, "scaled", False),
        rate=_falling(1e-2, 1e-4, layers),
    )
    critic = _filled(settings.critic, rate=_falling(1e-2, 1e-5, len(settings.critic.hidden) + 1))
    if settings.steps is None:
        settings = _filled(settings, episodes=200_000 if one_step else 1000)
    settings = replace(settings, learning=learning, critic=critic)
    _check_together(settings)
    return settings


def _check_together(settings: Settings) -> None:
    learning = settings.learning
    for name, section in [("learning", learning), ("critic", settings.critic)]:
        if section.rate_steps is None and np.any(np.not_equal(section.rate_end, 1)):  # type: ignore[attr-defined]
            raise InputError(
                f"{name}.rate_end needs {name}.rate_steps: over how many steps to fall"
            )
    if learning.rule in ("ste", "backprop"):
        if settings.timing.mode != "lockstep":
            raise InputError(
                f"learning.rule = {learning.rule!r} is a non-local reference, "
                "and runs only with timing.mode = 'lockstep'"
            )
        if learning.trace_decay:
            raise InputError(f"learning.rule = {learning.rule!r} needs learning.trace_decay = 0")


def by_depth(key: str, value: float | tuple[float, ...] | None, layers: int) -> tuple[float, ...]:
    """One value for each layer, from a setting that gives one for all or one each."""
    assert value is not None
    if not isinstance(value, tuple):
        return (value,) * layers
    if len(value) != layers:
        raise InputError(
            f"{key} = {list(value)} has {len(value)} values, but there are {layers} layers of "
            f"weights, the output's included; give {layers} values, or one number for all"
        )
    return value
