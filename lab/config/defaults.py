"""Filling in the settings that depend on the environment and the graph."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from weightmax.agents.errors import InputError
from weightmax.config.settings import Settings
from weightmax.envs.hosted import Env
from weightmax.envs.spaces import actions_of
from weightmax.runtime.graph.topology import Topology
from weightmax.runtime.timing.settings import Section


def with_defaults[Part: Section](section: Part, **defaults: Any) -> Part:
    unset = {name: value for name, value in defaults.items() if getattr(section, name) is None}
    return replace(section, **unset)


def filled_in(given: Section, settings: Section, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted keys that `given` leaves on auto, with the values that `settings` has for them."""
    for name in given.__struct_fields__:
        before, after = getattr(given, name), getattr(settings, name)
        if isinstance(before, Section):
            yield from filled_in(before, after, f"{prefix}{name}.")
        elif before is None and after is not None:
            yield f"{prefix}{name}", list(after) if isinstance(after, tuple) else after


def _falling(first: float, last: float, layers: int) -> tuple[float, ...]:
    return tuple(float(f"{rate:.3g}") for rate in np.geomspace(first, last, layers))


def _steep(first: float, second: float, layers: int) -> tuple[float, ...]:
    """The shape of the paper's rates for control: the first layer does most of the learning."""
    return (first, *_falling(second, second / 10, layers - 1))


def resolved(settings: Settings, env: Env, topology: Topology) -> Settings:
    """`settings` with the derived values that docs/settings.md describes."""
    one_step = getattr(env.unwrapped, "one_step", False)
    layers = int(topology.depth.max())
    network = with_defaults(settings.network, last_logit="learned")
    learning = with_defaults(
        settings.learning,
        critic=not one_step,
        resets=not one_step,
        normalize=not getattr(env.unwrapped, "scaled", False),
    )
    # Among many choices a reward says little. Hidden spikes must then be centred, and without a
    # critic so must the reward, or the network settles on a few choices before it has tried all.
    many = network.last_logit == "learned" and max(actions_of(env.action_space).choices) > 2
    if network.spikes == "active":
        fade = min(settings.timing.hidden_period, 1e4)
        network = with_defaults(network, unit="bernoulli", fade=fade)
    # Spikes are centred in a graph with cycles too. But a sign would mean nothing on one of -1.
    cyclic = topology.starts_cyclic and settings.compatibility is None
    centred = (many or cyclic) and not topology.signs.any()
    network = with_defaults(network, unit="signed" if centred else "bernoulli")
    if topology.cyclic and settings.compatibility is None:
        # A one-step task has nothing to remember.
        learning = with_defaults(learning, feedback_rate=0.3, horizon=0 if one_step else 8)
    if cyclic and not learning.critic:
        rate = (1e-2, *[2e-3] * (layers - 2), 1e-3)[-layers:]
        learning = with_defaults(learning, entropy=0.1 if many else 0.3, rate=rate)
    if many and not learning.critic:
        rate = (3e-3, *[1e-3] * (layers - 1))
        learning = with_defaults(learning, baseline=True, entropy=0.1, rate=rate)
    learning = with_defaults(
        learning,
        baseline=False,
        entropy=0.0,
        return_size=30.0 if learning.critic and learning.normalize else 0.0,
        rate=_steep(3e-2, 3e-4, layers) if learning.critic else _falling(1e-2, 1e-4, layers),
    )
    critic = settings.critic
    if cyclic and learning.critic:
        # At its first rate, the critic goes on unsettling a policy that has already succeeded.
        critic = with_defaults(critic, rate_end=0.02, rate_steps=60_000)
    critic = with_defaults(critic, rate=_steep(2e-2, 2e-5, len(critic.hidden) + 1), rate_end=1.0)
    if settings.episodes is None and settings.steps is None:
        # A number of longer episodes could be over in a blink, or never end.
        settings = with_defaults(settings, **{"episodes" if one_step else "steps": 200_000})
    return replace(settings, network=network, learning=learning, critic=critic)


def has_real_spikes(settings: Settings) -> bool:
    """Whether a hidden neuron's spike does more than carry a number."""
    return settings.network.spikes == "active" or settings.network.reset


def check_combinations(settings: Settings, topology: Topology) -> None:
    """Refuse a setting that needs another."""
    learning, critic = settings.learning, settings.critic
    if settings.network.deterministic and not learning.frozen:
        raise InputError(
            "network.deterministic needs learning.frozen, since neurons learn from their noise; "
            "train first, then evaluate"
        )
    if settings.network.spikes == "active" and settings.timing.mode != "clocked":
        raise InputError(
            "network.spikes = 'active' needs timing.mode = 'clocked', since silence wakes nobody"
        )
    if settings.network.deterministic and has_real_spikes(settings):
        raise InputError(
            "network.deterministic sends a neuron's mean in place of its spikes, so it cannot go "
            "with network.spikes = 'active' or network.reset"
        )
    ends: list[tuple[str, Any, str]] = [
        ("learning.rate_end", learning.rate_end, "learning"),
        ("critic.rate_end", critic.rate_end, "critic"),
    ]
    for node, end in topology.node_attributes.get("rate_end", {}).items():
        ends.append((f"the rate_end of node {topology.names[node]!r}", end, "learning"))
    for subject, end, section in ends:
        if getattr(settings, section).rate_steps is None and np.any(np.not_equal(end, 1)):
            raise InputError(f"{subject} needs {section}.rate_steps: over how many steps to fall")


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
