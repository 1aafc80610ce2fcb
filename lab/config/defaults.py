"""Filling in the settings that depend on the environment and the graph."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from weightmax.agents.errors import InputError
from weightmax.config.settings import Settings
from weightmax.envs.hosted import Env
from weightmax.envs.spaces import actions_of, continuous_sensors, one_hot_heights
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


def _shaped(three: Sequence[float], layers: int) -> tuple[float, ...]:
    """By depth, from the first, those between and the last. A single layer takes the first."""
    first, between, last = (float(f"{value:.3g}") for value in three)
    return (first, *[between] * (layers - 2), last)[:layers]


def resolved(settings: Settings, env: Env, topology: Topology) -> Settings:
    """`settings` with the derived values that docs/settings.md describes.

    The special cases come first, since a value stays once it is filled in.
    """
    one_step = getattr(env.unwrapped, "one_step", False)
    layers, choices = int(topology.depth.max()), actions_of(env.action_space).choices
    network = with_defaults(settings.network, last_logit="learned")
    learning = with_defaults(
        settings.learning,
        critic=not one_step,
        resets=not one_step,
        normalize=not getattr(env.unwrapped, "scaled", False),
    )
    if network.spikes == "active":
        fade = min(settings.timing.hidden_period, 1e4)
        network = with_defaults(network, unit="bernoulli", fade=fade)
    settings = replace(settings, network=network, learning=learning)
    current, may_be_signed = settings.compatibility is None, not topology.signs.any()
    cyclic = topology.starts_cyclic and current
    scaled = learning.critic and learning.normalize
    if scaled and current and may_be_signed and not cyclic and network.spikes == "all":
        settings = _for_control(settings, env, topology)
    network, learning, critic = settings.network, settings.learning, settings.critic

    # Among many choices a reward says little. Hidden spikes must then be centred, and without a
    # critic so must the reward, or the network settles on a few choices before it has tried all.
    many = network.last_logit == "learned" and max(choices) > 2
    # Spikes are centred in a graph with cycles too. But a sign would mean nothing on one of -1.
    unit = "signed" if (many or cyclic) and may_be_signed else "bernoulli"
    network = with_defaults(network, unit=unit, weight_scale=1.0)
    if topology.cyclic and current:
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
        discount=0.98,
        scale_one_hots=False,
        return_size=30.0 if scaled else 0.0,
        rate=_steep(3e-2, 3e-4, layers) if learning.critic else _falling(1e-2, 1e-4, layers),
        rate_end=1.0,
    )
    if cyclic and learning.critic:
        # At its first rate, the critic goes on unsettling a policy that has already succeeded.
        critic = with_defaults(critic, rate_end=0.02, rate_steps=60_000)
    rate = _steep(2e-2, 2e-5, len(critic.hidden) + 1)
    critic = with_defaults(critic, rate=rate, rate_end=1.0, td_lambda=0.8, lookahead=0)
    if settings.episodes is None and settings.steps is None:
        # A number of longer episodes could be over in a blink, or never end.
        settings = with_defaults(settings, **{"episodes" if one_step else "steps": 200_000})
    return replace(settings, network=network, learning=learning, critic=critic)


def _for_control(settings: Settings, env: Env, topology: Topology) -> Settings:
    """The defaults with a critic, scaled inputs and no cycles. docs/results.md has their record.

    A one-hot of n values shows each about once in n steps, while a bias learns at every step. So
    an action that is wrong in most states would be ruled out in all, before the few in which it is
    right had been seen. With the one-hot raised to √n and the rates lowered, a state's own weights
    still learn quickly, and what all states share learns slowly.
    """
    space, layers = env.observation_space, int(topology.depth.max())
    height = float(one_hot_heights(space).max())
    one_hot = height > 1 and not continuous_sensors(space).any()
    learning = with_defaults(settings.learning, scale_one_hots=one_hot)
    rates, scales, entropy, lookahead = (0.035, 4e-4, 2.7e-4), [2, 5, 1.6], 0.05, 8
    critic_rate = 0.04
    if one_hot and learning.scale_one_hots:
        rates = (0.014 / height, 1e-3 / height**2, 1e-3 / height**2)
        critic_rate, entropy, lookahead = critic_rate / height, 0.2, 0
    elif topology.action_sensors:
        rates, scales, entropy, lookahead = (0.01, 4e-4, 1e-3), [2, 2, 0.5], 0.15, 0
    if not any(actions_of(env.action_space).choices):
        # No bonus could raise an amount's noise, and large first weights would hold it at a bound.
        entropy, lookahead, scales[-1] = 0.0, 0, 0.2
    if learning.credit == "trace":
        lookahead = 0  # A payment that had waited would go to the wrong firing.
    scale = _shaped(scales, layers) if layers > 1 else scales[-1]
    network = with_defaults(settings.network, unit="signed", weight_scale=scale)
    learning = with_defaults(
        learning,
        rate=_shaped(rates, layers),
        rate_end=0.15,
        discount=0.995,
        return_size=55.0,
        entropy=entropy,
    )
    critic = with_defaults(
        settings.critic,
        rate=_shaped((critic_rate, 5e-6, 1e-4), len(settings.critic.hidden) + 1),
        rate_end=0.1,
        td_lambda=0.9,
        lookahead=lookahead,
    )
    if learning.rate_end != 1:
        learning = with_defaults(learning, rate_steps=500_000)
    if critic.rate_end != 1:
        critic = with_defaults(critic, rate_steps=500_000)
    return replace(settings, network=network, learning=learning, critic=critic)


def has_real_spikes(settings: Settings) -> bool:
    """Whether a hidden neuron's spike does more than carry a number."""
    return settings.network.spikes == "active" or settings.network.reset


def check_combinations(settings: Settings, topology: Topology) -> None:
    """Refuse a setting that needs another, or that does not fit the graph."""
    learning, critic = settings.learning, settings.critic
    if settings.timing.mode == "clocked":
        by_depth("timing.period", settings.timing.period, int(topology.depth.max()))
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
