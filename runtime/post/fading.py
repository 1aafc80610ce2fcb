"""Active spikes, which fade at their consumer, since no 0 will come to replace them.

A spike that arrived `age` ticks ago reads as `value · exp(-age / fade)`. After `lifetime(fade)` it
is gone: it reads as 0 and has no receipt. So it is no longer paid for, and ledgers can be sized.

The post notes each arrival at its place in `held`, unless that holds a later tick. The places of
spikes that do not fade start at NEVER, and so their age is always 0.
"""

import math
from typing import Any

import numpy as np

from weightmax.agents.contract import NEVER, NONE, Mail
from weightmax.jit.compile import Entry
from weightmax.jit.hints import set_bits, span
from weightmax.jit.structs import onward
from weightmax.runtime.post.layout import Fading, Mailbox, Post

_LIFETIMES = 7
"""By then less than a thousandth of a spike is left."""


def lifetime(fade: float) -> int:
    """The first age at which a spike is gone."""
    return math.ceil(_LIFETIMES * fade)


def new_fading(fade: float, places: int, fading_places: Any) -> Fading:
    arrived = np.full(places, NEVER)
    arrived[fading_places] = 0
    left = np.append(np.exp(-np.arange(lifetime(fade)) / fade), 0)
    return Fading(read=fade_inputs.address, arrived=arrived, lifetime=lifetime(fade), left=left)


def faded(post: Post, places: Any) -> tuple[Any, Any]:
    """The values and numbers that are read from some places in `held`."""
    values, numbers, fading = post.held[places], post.held_numbers[places], post.fading
    if not fading.read:
        return values, numbers
    age = np.clip(post.now - fading.arrived[places], 0, fading.lifetime)
    return values * fading.left[age], np.where(age < fading.lifetime, numbers, NONE)


@Entry
def fade_inputs(post: Post, box: Mailbox, mail: Mail) -> None:
    fading = post.fading
    for lane in set_bits(fading.lanes):
        start = lane * box.width
        places = onward(post.read_from, box.first_slot + start)
        values, numbers = onward(mail.values, start), onward(mail.numbers, start)
        for i in span(0, box.inputs):
            age = min(max(post.now - fading.arrived[places[i]], 0), fading.lifetime)
            values[i] *= fading.left[age]
            numbers[i] = numbers[i] if age < fading.lifetime else NONE
