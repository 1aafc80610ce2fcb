"""Refusing an experiment that is too large, before its memory is allocated."""

from itertools import pairwise

import numpy as np

from weightmax.agents.credit import Credit
from weightmax.agents.errors import InputError
from weightmax.building.blueprint import Blueprint
from weightmax.runtime.graph.topology import MOST_EDGES
from weightmax.runtime.post.calendar import Event
from weightmax.runtime.post.layout import Waiting

MOST_BYTES = 8 * 2**30
"""For each of the ledgers, the spikes under way and the rewards that wait to be read."""
MOST_FIRINGS = 2_000_000_000
"""Of one agent, since a spike's number has 32 bits."""

_BYTES_PER_OPEN_REWARD = 2.0 * (Waiting.dtype.itemsize + 4)
"""Queues come in powers of two, and each place has an index beside it."""


def check(blueprint: Blueprint) -> None:
    _check_bytes(
        "the ledgers",
        blueprint.ledger_bytes,
        f"The longest has {blueprint.ledger.max():,} entries. Shorten the delays, "
        "lengthen timing.step or timing.period, or set learning.ledger",
    )
    _check_bytes(
        "the spikes under way",
        blueprint.spikes_under_way * Event.dtype.itemsize,
        "Shorten their delay and jitter, or lengthen timing.step or timing.period",
    )
    _check_bytes(
        "room for waiting rewards",
        blueprint.open_rewards.sum() * _BYTES_PER_OPEN_REWARD,
        "Shorten the delays and the longest path, or lengthen timing.step",
    )
    topology, settings = blueprint.topology, blueprint.settings
    # These are allocated as the run goes on, so a mistaken jitter would be noticed only late.
    _check_bytes(
        "the rewards under way",
        2 * _rewards_under_way(blueprint) * Event.dtype.itemsize,  # The pool grows by doubling.
        "Shorten their delay and jitter, or lengthen timing.step",
        limit=min(2**30 + 2**10 * len(topology.source), MOST_BYTES),
    )
    _check_firings(blueprint)
    weights = int((blueprint.rows * np.diff(topology.first_input)).sum())
    _check_weights("with a row for each action, the network has", weights)
    if settings.learning.critic:
        layers = pairwise([topology.sensors, *settings.critic.hidden, 1])
        weights = sum((inputs + 1) * units for inputs, units in layers)
        _check_weights("critic.hidden gives the critic", weights)


def _rewards_under_way(blueprint: Blueprint) -> float:
    """About how many at once, at most, on the edges where each takes memory of its own."""
    topology, plan, settings = blueprint.topology, blueprint.plan, blueprint.settings
    if settings.learning.frozen or blueprint.credit == Credit.ACTION_TICK:
        return 0
    source, target, count = topology.source, topology.target, topology.count
    # A neuron pays at most once a tick or a beat, and no more often than it is paid. With receipts
    # it gathers each firing's rewards, and so pays about once a step.
    rate = 1 / np.maximum(plan.period[:count], plan.step if blueprint.by_receipt else 1)
    for _ in range(3):
        paid = np.bincount(source, rate[target], count).astype(float)
        paid[topology.first_output :] += 1 / plan.step
        rate = np.minimum(rate, paid)
    edges, ticks = blueprint.edges, np.zeros(len(blueprint.edges.source))
    retimed = [(act.picked, act.reward) for act in blueprint.timeline.acts if act.reward]
    for picked, channels in [(np.arange(len(ticks)), edges.reward), *retimed]:
        ticks[picked] = np.maximum(ticks[picked], np.where(channels.steady, 0, channels.usual))
    ticks = np.minimum(ticks[: len(source)], _steps(blueprint)[1] * plan.step)
    return float((rate[target] * ticks)[source >= topology.sensors].sum())


def _steps(blueprint: Blueprint) -> tuple[float, float]:
    """The fewest and the most steps that the run can take."""
    steps, episodes = blueprint.settings.steps or np.inf, blueprint.settings.episodes or np.inf
    one_step = getattr(blueprint.env.unwrapped, "one_step", False)
    return min(steps, episodes), min(steps, episodes) if one_step else steps


def _check_firings(blueprint: Blueprint) -> None:
    """Only clocks are sure to reach the limit. Any other run is stopped if it gets there."""
    topology, plan = blueprint.topology, blueprint.plan
    period = plan.period[topology.sensors : topology.count].min()
    if period and (firings := _steps(blueprint)[0] * plan.step / period) > MOST_FIRINGS:
        raise InputError(
            f"a neuron would fire {firings:,.0f} times; the limit is {MOST_FIRINGS:,}. "
            "Shorten the run or timing.step, or lengthen timing.period"
        )


def _check_bytes(what: str, size: float, advice: str, limit: int = MOST_BYTES) -> None:
    if size > limit:
        raise InputError(
            f"{what} would take {size / 2**30:,.1f} GiB; the limit is {limit / 2**30:.2g} GiB. "
            f"{advice}"
        )


def _check_weights(subject: str, count: int) -> None:
    if count > MOST_EDGES:
        raise InputError(f"{subject} {count:,} weights; the limit is {MOST_EDGES:,}")
