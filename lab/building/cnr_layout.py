"""Fitting CNR to an experiment: its graph, its defaults, and what it cannot do."""

from operator import attrgetter

import numpy as np
from gymnasium import spaces
from msgspec.structs import replace

from weightmax.agents.cnr import ACTIVE_ABOVE
from weightmax.agents.errors import InputError
from weightmax.config.settings import Settings
from weightmax.envs.hosted import Env
from weightmax.envs.spaces import continuous_sensors
from weightmax.runtime.graph.topology import Topology, layered
from weightmax.runtime.timing.settings import Timing

_RULE = "learning.rule = 'cnr'"
_FOR_NEURONS = [
    *(f"network.{name}" for name in ("hidden", "unit", "temperature", "noise")),
    *(f"learning.{name}" for name in ("rate", "trace_decay", "optimizer", "weight_decay")),
    *(f"learning.{name}" for name in ("entropy", "norm", "discount")),
]


def settings_for(settings: Settings, env: Env) -> Settings:
    learning, cnr = settings.learning, settings.cnr
    if not isinstance(env.action_space, spaces.Discrete):
        raise InputError(f"{_RULE} needs Discrete actions, not {env.action_space}")
    if (continuous := continuous_sensors(env.observation_space)).any():
        flat = spaces.flatten_space(env.observation_space)
        assert isinstance(flat, spaces.Box)
        if (flat.low[continuous] < -1).any() or (flat.high[continuous] > 1).any():
            raise InputError(
                f"{_RULE} needs observations that are on or off, not {env.observation_space}; "
                "wrap the environment so that it gives Discrete or MultiBinary ones"
            )
    for name in ("critic", "normalize", "payment"):
        if getattr(learning, name):
            raise InputError(f"{_RULE} has no use for learning.{name}; leave it out")
    if cnr.plain is None:
        cnr = replace(cnr, plain=float(getattr(env.unwrapped, "plain", 0.0)))
    if not np.float32(cnr.plain or 0) < np.float32(cnr.best):
        raise InputError(f"cnr.plain = {cnr.plain} must be below cnr.best = {cnr.best}")
    learning = replace(
        learning, critic=False, resets=False, normalize=False, rate=learning.rate or 0.0
    )
    return replace(settings, learning=learning, cnr=cnr)


def notes(settings: Settings, env: Env) -> list[str]:
    usual = Settings()
    if settings.learning.rule != "cnr":
        return [f"the cnr settings have no effect without {_RULE}"] * (settings.cnr != usual.cnr)
    notes, usual = [], settings_for(usual, env)
    if ignored := [
        key for key in _FOR_NEURONS if attrgetter(key)(settings) != attrgetter(key)(usual)
    ]:
        notes.append(
            f"CNR has no neurons, so it ignores {', '.join(ignored)}; see the cnr settings"
        )
    if continuous_sensors(env.observation_space).any():
        notes.append(f"CNR reads an observation as on above {ACTIVE_ABOVE}, and otherwise as off")
    return notes


def usual_topology(sensors: int, env: Env) -> Topology:
    actions = _actions(env)
    layers = layered(sensors, [actions], 1)
    names = [*layers.names[:sensors], *(f"action{i}" for i in range(actions)), "arbiter"]
    return Topology(names, sensors, 1, layers.source, layers.target)


def check_topology(topology: Topology, env: Env) -> None:
    """A user's own graph may leave out sensor edges and set each edge's timing."""
    hidden, actions = topology.first_output - topology.sensors, _actions(env)
    to_arbiter = topology.target == topology.first_output
    from_sensor = topology.source < topology.sensors
    wrong = (to_arbiter == from_sensor) | (topology.source == topology.first_output)
    if wrong.any():
        raise InputError(
            f"{_RULE} has edges only from sensors to action agents and from those to the arbiter, "
            f"but the graph has {topology.edge_name(int(np.argmax(wrong)))}"
        )
    if not hidden == to_arbiter.sum() == actions:
        raise InputError(
            f"{_RULE} needs one hidden node for each of the {actions} actions, each with an edge "
            f"to the output; the graph has {hidden} hidden nodes and {to_arbiter.sum()} such edges"
        )


def timing_for(timing: Timing) -> Timing:
    """A verdict takes one hop more than an observation, so bidders wait a tick longer for it."""
    if timing.mode != "reactive" or timing.window is not None:
        return timing
    return replace(timing, window=timing.spike.spread + timing.spike.jitter + 1)


def _actions(env: Env) -> int:
    assert isinstance(env.action_space, spaces.Discrete)
    return int(env.action_space.n)
