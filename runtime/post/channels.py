"""The fate of messages that travel singly. A channel is one direction of one edge."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.rng import below, draw, skip, uniform
from weightmax.jit.compile import kernel
from weightmax.jit.hints import rarely, set_bits
from weightmax.jit.simd import LANES, bits, convert, put, where
from weightmax.jit.structs import Int32, Ints, LaneFloats, LaneInts, LaneKeys, LaneLongs, Struct
from weightmax.runtime.timing.channels import Channels


class ChannelGroup(Struct):
    """Up to sixteen of one agent's channels: to its consumers, or for one vector of its inputs."""

    stream: LaneKeys
    """What is left of each channel's random stream."""
    delay: LaneInts
    jitter: LaneInts
    loss: LaneFloats
    receiver: LaneInts
    gain: LaneFloats
    loss_after_loss: LaneFloats
    tail: LaneFloats
    place: LaneInts
    """Among the receiver's inputs; for a reward channel, among the receiver's consumers."""
    last_due: LaneLongs
    start: Int32
    """For reward channels, the sender's input that lane 0 belongs to."""
    open: Int32
    """On the others nothing is sent, and spikes still under way are ignored."""
    waking: Int32
    """Those whose spikes wake the receiver."""
    timed: Int32
    """Those whose receiver is told when each spike was sent."""
    just_lost: Int32
    random: Int32
    bursty: Int32
    heavy_tailed: Int32
    # For `extra_delay.py`
    has_extra_delay: Int32
    in_order: Int32
    limited: Int32
    tabled: Int32
    row: Int32


@kernel
def launch(group: ChannelGroup, lanes: int, travel: Ints) -> int:
    """Send a message in each of `lanes`. Returns those that are lost, and fills in `travel`."""
    stream, ticks, lost = group.stream[:], group.delay[:], 0
    put(group.stream, lanes, skip(stream, 1))
    if lanes & group.random:
        random_bits, loss = draw(stream, 0), group.loss[:]
        if rarely(group.bursty != 0):
            loss = where(group.just_lost, group.loss_after_loss[:], loss)
        lost = lanes & bits(uniform(random_bits) < loss)
        extra = convert(below(random_bits, group.jitter[:] + 1), np.int32)
        for lane in set_bits(lanes & group.heavy_tailed):
            chance = ((random_bits[lane] & np.uint64(2**32 - 1)) + 1) * 2.0**-32
            late = min(chance ** (-1.0 / group.tail[lane]) - 1.0, group.jitter[lane])
            extra = where(1 << lane, int(late), extra)
        ticks += extra
    group.just_lost = group.just_lost & ~lanes | lost
    travel[:] = ticks
    return lost


def set_lanes(sets: NDArray[np.int32], places: NDArray[Any], members: Any) -> None:
    """Make each place, `16 * row + lane`, a member of its row's set of lanes or not."""
    rows, lanes = np.divmod(places, LANES)
    bit = (1 << lanes).astype(np.int32)
    np.bitwise_and.at(sets, rows, ~bit)
    np.bitwise_or.at(sets, rows, bit * np.asarray(members, bool))


def in_lanes(sets: NDArray[np.int32], places: NDArray[Any]) -> NDArray[np.bool_]:
    """The inverse of `set_lanes`."""
    return np.asarray(sets[places // LANES] >> places % LANES & 1, bool)


def set_timing(groups: Any, places: NDArray[Any], channels: Channels, which: Any) -> None:
    """Time the channels at `places` as `which` of `channels` are.

    Bursts follow Gilbert's model, in which the chance of a loss depends on the last message's fate.
    """
    loss, tail, bursty = channels.loss[which], channels.tail[which], channels.bursty[which]
    recovery = 1 / np.where(bursty, channels.burst[which], 1)
    numbers = {
        "delay": channels.delay[which],
        "jitter": channels.jitter[which] * (channels.distribution[which] == 0),
        "tail": tail,
        "loss": recovery * loss / np.where(bursty, 1 - loss, 1),
        "loss_after_loss": np.where(bursty, 1 - recovery, loss),
    }
    for name, column in numbers.items():
        groups[name][np.divmod(places, LANES)] = column
    flags = {
        "random": ~channels.steady[which],
        "bursty": bursty,
        "heavy_tailed": tail > 0,
    }
    for name, column in flags.items():
        set_lanes(groups[name], places, column)
