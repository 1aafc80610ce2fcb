"""One direction of one edge, and the fate of each message sent on it."""

from typing import Any

import numpy as np

from weightmax.agents.rng import below, draw, uniform
from weightmax.jit.compile import kernel
from weightmax.jit.structs import Float32, Int32, Key, Struct
from weightmax.runtime.timing.channels import Channels

LOST = -1


class Channel(Struct):
    key: Key
    sent: int
    last_due: int
    sender: Int32
    receiver: Int32
    place: Int32
    """Among the receiver's inputs; for a reward channel, among the receiver's consumers."""
    delay: Int32
    jitter: Int32
    tail: Float32
    loss: Float32
    loss_after_loss: Float32
    just_lost: bool
    in_order: bool
    closed: bool
    """Nothing is sent, and spikes still under way are ignored."""
    feedback: bool


@kernel
def arrival(channel: Channel, now: int) -> int:
    """The tick at which the channel's next message arrives, or LOST."""
    random_bits = draw(channel.key, channel.sent)
    channel.sent += 1
    loss = channel.loss_after_loss if channel.just_lost else channel.loss
    channel.just_lost = uniform(random_bits) < loss
    if channel.tail > 0:
        chance = (below(random_bits, 2**32) + 1) * 2.0**-32
        extra = int(min(chance ** (-1.0 / channel.tail) - 1.0, channel.jitter))
    else:
        extra = below(random_bits, channel.jitter + 1)
    due = now + channel.delay + extra
    if channel.just_lost:
        return LOST
    if channel.in_order:
        due = channel.last_due = max(due, channel.last_due)
    return due


def timing_columns(links: Channels) -> dict[str, Any]:
    """The fields of `Channel` that its timing sets. Bursts follow Gilbert's two-state model."""
    bursty = links.bursty
    recovery = 1 / np.where(bursty, links.burst, 1)
    onset = recovery * links.loss / np.where(bursty, 1 - links.loss, 1)
    return {
        "key": links.key,
        "delay": links.delay,
        "jitter": links.jitter,
        "tail": links.tail,
        "loss": onset,
        "loss_after_loss": np.where(bursty, 1 - recovery, links.loss),
        "in_order": links.in_order,
    }
