"""The critic: a softplus network trained by TD(λ), which turns rewards into TD errors.

It reads one letter from the world a step, and pays the error to the units that the letter names.
With a lookahead of n it pays n steps later, having added the discounted errors of those steps.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.contract import (
    ALONE,
    NONE,
    CompiledAgent,
    Mail,
    Ports,
    Reads,
    Status,
    pay_alone,
    payload,
)
from weightmax.agents.optimizer import (
    TOO_LARGE,
    Optimizer,
    Schedule,
    begin_step,
    direction,
    first_weights,
    flushed,
    optimizer_fields,
)
from weightmax.agents.rng import key_for
from weightmax.jit.compile import Entry, f32, kernel
from weightmax.jit.hints import halves, span, vectors
from weightmax.jit.math import logistic, softplus
from weightmax.jit.simd import (
    LANES,
    load,
    load_half,
    padded,
    splat,
    store,
    times,
    total,
    zeros_like,
)
from weightmax.jit.structs import Doubles, Float32, Floats, Ints, Struct, Table, onward

# The world's letter: these numbers, a receipt for each payee, the observation that the action led
# to and, if the episode ended there, the first observation of the next.
REWARD, TERMINATED, ENDED, RECEIPTS = range(4)


def report_width(payees: int, sensors: int) -> int:
    return RECEIPTS + payees + 2 * sensors


def report_fields(payees: int, sensors: int) -> list[str]:
    """The names of the values in the world's letter."""
    counts = {"receipt": payees, "observation": sensors, "first observation": sensors}
    numbered = [f"{name} {place}" for name, count in counts.items() for place in range(count)]
    return ["reward", "terminated", "ended", *numbered]


class Layer(Optimizer):
    """Weights are `[input, unit]`, the bias last, so that a vector spans units."""

    inputs: int
    width: int
    trace: Floats
    x: Floats
    """The inputs, then a constant 1."""
    drive: Floats
    slope: Floats
    """Of each unit's output in its drive; after the backward pass, of the value in that drive."""


class Debt(Struct):
    """What is owed for one action."""

    amount: Float32
    weight: Float32
    """Of the next error in `amount`; 0 once the action's episode has ended."""


class CriticState(Struct):
    depth: int
    layers: list[Layer]
    payees: int
    discount: Float32
    trace_decay: Float32
    value: Float32
    """Of the state in which the next action is taken."""
    lookahead: int
    # Rings of the last `lookahead + 1` actions
    newest: int
    debts: Table[Debt]
    receipts: Ints


@kernel
def _evaluate(me: CriticState, observation: Doubles) -> float:
    for i in range(me.layers[0].inputs):
        me.layers[0].x[i] = observation[i]
    for depth in range(me.depth):
        layer = me.layers[depth]
        x, w, width = layer.x, layer.weights, layer.width
        for unit in vectors(width):
            drive = splat(f32(0))
            for i in range(layer.inputs + 1):
                drive += x[i] * load(w, i * width + unit)
            store(layer.drive, unit, drive)
        if depth + 1 < me.depth:
            above = me.layers[depth + 1]
            for unit in vectors(width):
                store(above.x, unit, softplus(load(layer.drive, unit)))
                store(layer.slope, unit, logistic(load(layer.drive, unit)))
            store(above.x, above.inputs, 0.0)
            above.x[above.inputs] = 1
    return me.layers[me.depth - 1].drive[0]  # type: ignore[no-any-return]


@kernel
def _learn(me: CriticState, error: float, decay: float, now: int) -> None:
    """Step along `error` times the trace, then add the last evaluation's gradient to the trace."""
    for depth in range(me.depth - 1, -1, -1):
        layer = me.layers[depth]
        w, trace, slope, width = layer.weights, layer.trace, layer.slope, layer.width
        means, squares = layer.mean, layer.mean_square
        units = me.layers[depth + 1].inputs if depth + 1 < me.depth else 1
        rates, epsilons = begin_step(layer, ALONE, now)
        rate, epsilon = rates[0], epsilons[0]
        below = me.layers[max(depth - 1, 0)].slope
        for row in span(0, layer.inputs + 1):
            # By halves, as in a neuron.
            x, passed_down = layer.x[row], zeros_like(load_half(slope, 0))
            other = passed_down
            for unit in halves(units):
                i, own_slope = row * width + unit, load_half(slope, unit)
                weight, z = load_half(w, i), load_half(trace, i)
                passed_down, other = other, passed_down + weight * own_slope
                store(w, i, weight + rate * direction(means, squares, i, error * z, epsilon))
                store(trace, i, flushed(decay * z + times(x, own_slope)))
            if depth > 0 and row < layer.inputs:
                below[row] *= total(passed_down + other)
        if depth > 0:
            for unit in range(layer.inputs, me.layers[depth - 1].width):
                below[unit] = 0


@kernel
def _pay(me: CriticState, mail: Mail, report: Doubles, error: float) -> None:
    """Add `error` to every open debt, this step's included, and pay the oldest."""
    me.debts[me.newest].amount, me.debts[me.newest].weight = 0, 1
    for payee in range(me.payees):
        me.receipts[me.newest * me.payees + payee] = report[RECEIPTS + payee]
    for place in range(me.lookahead + 1):
        debt = me.debts[place]
        debt.amount += debt.weight * error
        debt.weight *= f32(0) if report[ENDED] else me.discount
    me.newest = oldest = me.newest + 1 if me.newest < me.lookahead else 0
    for payee in range(me.payees):
        mail.amounts[payee] = me.debts[oldest].amount
        mail.receipts[payee] = me.receipts[oldest * me.payees + payee]
    mail.receipts[me.payees] = NONE  # the world
    pay_alone(mail, mail.arrived.heads[0].number - me.lookahead)


@Entry
def wake_critic(me: CriticState, mail: Mail) -> None:
    if mail.arrived.count == 0:
        return
    report = payload(mail.arrived, 0)
    observation = onward(report, RECEIPTS + me.payees)
    opening = mail.arrived.heads[0].number == 0
    ahead = f32(0) if report[TERMINATED] else _evaluate(me, observation)
    error = f32(0) if opening else f32(report[REWARD]) + me.discount * ahead - me.value
    if not abs(error) < TOO_LARGE:
        mail.status = Status.DIVERGED
    me.value, decay = ahead, me.trace_decay
    if report[ENDED]:
        me.value, decay = _evaluate(me, onward(observation, me.layers[0].inputs)), f32(0)
    _learn(me, error, decay, mail.now)
    _pay(me, mail, report, error)


class Critic(CompiledAgent):
    me: CriticState

    def __init__(
        self,
        *,
        key: int,
        sizes: Sequence[int],
        schedules: Sequence[Schedule],
        payees: int,
        discount: float,
        trace_decay: float,
        step: int,
        lookahead: int = 0,
    ) -> None:
        """`sizes` counts the sensors, then each hidden layer; `schedules` has one more."""
        self.units = [*sizes[1:], 1]
        self.layers = []
        for depth, (inputs, units) in enumerate(pairwise([*sizes, 1])):
            keys = key_for(key, depth, np.arange(units)[:, None], np.arange(inputs + 1))
            weights = np.zeros((inputs + 1, padded(units)), np.float32)
            weights[:, :units] = first_weights(keys, units).T
            x, slope = np.zeros(inputs + LANES), np.zeros(padded(units))
            x[inputs] = slope[0] = 1
            layer = Layer(
                **optimizer_fields(weights, True, [schedules[depth]], step),
                inputs=inputs,
                width=padded(units),
                trace=np.zeros_like(weights),
                x=x,
                drive=np.zeros_like(slope),
                slope=slope,
            )
            self.layers.append(layer)
        me = CriticState(
            depth=len(self.layers),
            layers=self.layers,
            payees=payees,
            discount=discount,
            trace_decay=trace_decay,
            lookahead=lookahead,
            debts=Debt.table(lookahead + 1),
            receipts=np.full((lookahead + 1, payees), NONE),
        )
        super().__init__(wake_critic, me, Ports(reads=Reads.AT_ALARMS, exact=True, letters_read=1))

    def learned(self) -> dict[str, NDArray[Any]]:
        pairs = enumerate(zip(self.layers, self.units, strict=True))
        return {f"layer{depth}": layer.weights[:, :units] for depth, (layer, units) in pairs}
