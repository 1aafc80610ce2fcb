"""Refusing an experiment that is too large, before its memory is allocated."""

from itertools import pairwise

import numpy as np

from weightmax.agents.contract import Reward
from weightmax.agents.errors import InputError
from weightmax.building.blueprint import Blueprint
from weightmax.runtime.graph.topology import MOST_EDGES
from weightmax.runtime.post.calendar import Event

MOST_BYTES = 8 * 2**30
"""For each of the ledgers, the spikes under way and the rewards that wait to be read."""

_BYTES_PER_OPEN_REWARD = 2.0 * (Reward.dtype.itemsize + 8)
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
    weights = int((blueprint.rows * np.diff(topology.first_input)).sum())
    _check_weights("with a row for each action, the network has", weights)
    if settings.learning.critic:
        layers = pairwise([topology.sensors, *settings.critic.hidden, 1])
        weights = sum((inputs + 1) * units for inputs, units in layers)
        _check_weights("critic.hidden gives the critic", weights)


def _check_bytes(what: str, size: float, advice: str) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{what} would take {size / 2**30:,.0f} GiB; the limit is {MOST_BYTES >> 30} GiB. "
            f"{advice}"
        )


def _check_weights(subject: str, count: int) -> None:
    if count > MOST_EDGES:
        raise InputError(f"{subject} {count:,} weights; the limit is {MOST_EDGES:,}")
