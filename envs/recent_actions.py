"""Sensors for the network's own last actions. A network that acts late needs to know them.

The world keeps the actions that it has taken in this episode, newest first, and sends them after
the observation. An amount is one sensor, scaled as the output's spike is. So is a choice between
two, as -1 or 1. A choice among more has a sensor for each, of which the chosen one is 1. All are 0
where the episode has had no action yet.
"""

import numpy as np

from weightmax.envs.spaces import Actions
from weightmax.jit.compile import kernel
from weightmax.jit.structs import Doubles, Floats, Ints, Struct


class RecentActions(Struct):
    count: int
    """Of all the sensors."""
    width: int
    """Sensors for one step's action."""
    outputs: int
    widths: Ints
    centre: Doubles
    scale: Doubles
    readings: Floats


def sensor_names(actions: Actions, steps: int) -> list[str]:
    """Such as `action-2` for two steps ago, or `action1-2=0` for choice 0 of output 1 then."""
    return [
        f"action{output if len(actions.units) > 1 else ''}-{ago}{choice}"
        for ago in range(1, steps + 1)
        for output, width in enumerate(_widths(actions))
        for choice in ([f"={i}" for i in range(width)] if width > 1 else [""])
    ]


def sensors_a_step(actions: Actions) -> int:
    return sum(_widths(actions))


def _widths(actions: Actions) -> list[int]:
    """By output, the sensors that one of its actions takes."""
    return [choices if choices > 2 else 1 for choices in actions.choices]


def recent_actions(actions: Actions, steps: int) -> RecentActions:
    widths, width, binary = _widths(actions), sensors_a_step(actions), np.equal(actions.choices, 2)
    return RecentActions(
        count=steps * width,
        width=width,
        outputs=len(widths),
        widths=widths,
        centre=np.where(binary, 0.5, actions.centre),
        scale=np.where(binary, 0.5, np.where(actions.scale > 0, actions.scale, 1)),
        readings=np.zeros(steps * width),
    )


@kernel
def remember(me: RecentActions, action: Doubles) -> None:
    if not me.count:
        return
    for i in range(me.count - 1, me.width - 1, -1):
        me.readings[i] = me.readings[i - me.width]
    first = 0
    for output in range(me.outputs):
        for choice in range(me.widths[output]):
            me.readings[first + choice] = action[output] == choice
        if me.widths[output] == 1:
            me.readings[first] = (action[output] - me.centre[output]) / me.scale[output]
        first += me.widths[output]


@kernel
def forget(me: RecentActions) -> None:
    for i in range(me.count):
        me.readings[i] = 0
