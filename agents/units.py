"""Kinds of unit: how an output is sampled from the drive `a = w·x / T`, and its score.

The score is `∂ log Pr(output) / ∂a`. The two references that backpropagate, `relu` and
`straight_through`, give the slope of their output in its place.

A trained network can also run without noise. Each kind then gives way to its entry in `MEANS` in a
hidden neuron, and in `LIKELIEST` at an output. Those do not learn, so they give no score.
"""

import math
from typing import Any

from weightmax.agents.rng import normal, uniform
from weightmax.jit.compile import Entry, f32, kernel
from weightmax.jit.math import logistic, softplus
from weightmax.jit.simd import magnitude, splat, where
from weightmax.jit.structs import Float32, Floats, Int32, Key, Struct

ZERO, ONE = f32(0), f32(1)


class Choice(Struct):
    """One firing, as a unit sees it."""

    drive: Floats
    random_bits: Key
    rows: Int32
    noise: Float32
    lane: int
    # The unit's answer
    score: Floats
    output: Float32
    probability: Float32
    """Of the output drawn; a density for continuous units."""
    failed: bool
    """A user's unit has raised."""


@kernel
def sigmoid(drive: float) -> float:
    return logistic(splat(drive))[0]  # type: ignore[no-any-return]


@kernel
def flip(drive: Any, random_bits: Any, tails: float) -> tuple[Any, Any, Any]:
    """Output 1 or `tails`, for a vector of neurons. Returns outputs, scores and probabilities."""
    p = logistic(drive)
    heads = where(uniform(random_bits) < p, splat(ONE), 0.0)
    return where(heads != 0, heads, tails), heads - p, magnitude(1.0 - heads - p)


@kernel
def _flip_one(me: Choice, tails: float) -> None:
    output, score, probability = flip(splat(me.drive[0]), splat(me.random_bits), tails)
    me.output, me.score[0], me.probability = output[0], score[0], probability[0]


@Entry
def bernoulli(me: Choice) -> None:
    _flip_one(me, ZERO)


@Entry
def signed(me: Choice) -> None:
    _flip_one(me, -ONE)


@Entry
def categorical(me: Choice) -> None:
    """The paper's choice: one of `rows + 1` by softmax, the last logit being 0.

    Among many choices the last one starves, since it has no weights with which to rise alone.
    """
    top = f32(0)
    for row in range(me.rows):
        top = max(top, me.drive[row])
    last = weight_sum = math.exp(-top)
    for row in range(me.rows):
        me.score[row] = math.exp(me.drive[row] - top)
        weight_sum += me.score[row]
    chosen, me.probability = int(me.rows), last / weight_sum
    left = uniform(me.random_bits)
    for row in range(me.rows):
        p = me.score[row] / weight_sum
        if 0 <= left < p:
            chosen, me.probability = row, p
        left -= p
        me.score[row] = f32(chosen == row) - p
    me.output = chosen


@kernel
def _strongest(me: Choice) -> int:
    """The row with the greatest drive."""
    best = 0
    for row in range(me.rows):
        if me.drive[row] > me.drive[best]:
            best = row
    return best


@Entry
def softmax(me: Choice) -> None:
    """One of `rows` choices, each with its own row of weights."""
    chosen = _strongest(me)  # it stands if rounding leaves the draw above every probability
    top, weight_sum = me.drive[chosen], ZERO
    for row in range(me.rows):
        # The floor keeps scores, and the traces made from them, from becoming denormal and slow.
        me.score[row] = math.exp(max(me.drive[row] - top, f32(-30)))
        weight_sum += me.score[row]
    left = uniform(me.random_bits)
    for row in range(me.rows):
        p = me.score[row] / weight_sum
        if 0 <= left < p:
            chosen = row
        left -= p
        me.score[row] = -p
    me.output, me.probability = chosen, -me.score[chosen]
    me.score[chosen] += ONE


@kernel
def _scatter(me: Choice, mean: float, slope: float) -> None:
    deviation = normal(me.random_bits)
    me.output = mean + me.noise * deviation
    me.score[0] = deviation * slope / me.noise
    me.probability = math.exp(-0.5 * deviation**2) / (me.noise * math.sqrt(2 * math.pi))


@Entry
def gaussian(me: Choice) -> None:
    drive = me.drive[0]
    _scatter(me, softplus(splat(drive))[0], sigmoid(drive))


@Entry
def gaussian_linear(me: Choice) -> None:
    _scatter(me, me.drive[0], ONE)


@Entry
def gaussian_tanh(me: Choice) -> None:
    """For bounded actions: a mean far out of bounds would get no signal to bring it back."""
    p = sigmoid(f32(2) * me.drive[0])
    _scatter(me, f32(2) * p - ONE, f32(4) * p * sigmoid(f32(-2) * me.drive[0]))


@Entry
def straight_through(me: Choice) -> None:
    _flip_one(me, ZERO)
    me.score[0] = me.probability * (ONE - me.probability)


@Entry
def relu(me: Choice) -> None:
    me.output = max(me.drive[0], f32(0))
    me.score[0] = f32(me.drive[0] > 0)
    me.probability = ONE


@kernel
def _certain(me: Choice, output: float) -> None:
    me.output, me.probability = output, ONE


@Entry
def bernoulli_mean(me: Choice) -> None:
    _certain(me, sigmoid(me.drive[0]))


@Entry
def signed_mean(me: Choice) -> None:
    _certain(me, f32(2) * sigmoid(me.drive[0]) - ONE)


@Entry
def categorical_mean(me: Choice) -> None:
    """Of a hidden unit, whose one row is that of choice 0."""
    _certain(me, sigmoid(-me.drive[0]))


@Entry
def gaussian_mean(me: Choice) -> None:
    _certain(me, softplus(splat(me.drive[0]))[0])


@Entry
def gaussian_linear_mean(me: Choice) -> None:
    _certain(me, me.drive[0])


@Entry
def gaussian_tanh_mean(me: Choice) -> None:
    _certain(me, f32(2) * sigmoid(f32(2) * me.drive[0]) - ONE)


@Entry
def bernoulli_likeliest(me: Choice) -> None:
    _certain(me, ONE if me.drive[0] > 0 else ZERO)


@Entry
def signed_likeliest(me: Choice) -> None:
    _certain(me, ONE if me.drive[0] > 0 else -ONE)


@Entry
def categorical_likeliest(me: Choice) -> None:
    best = _strongest(me)
    _certain(me, best if me.drive[best] >= 0 else me.rows)


@Entry
def softmax_likeliest(me: Choice) -> None:
    _certain(me, _strongest(me))


UNITS = {
    "bernoulli": bernoulli,
    "signed": signed,
    "categorical": categorical,
    "gaussian": gaussian,
    "gaussian-linear": gaussian_linear,
    "gaussian-tanh": gaussian_tanh,
}
"""The kinds that can be named in settings and graphs."""

MEANS = {
    bernoulli: bernoulli_mean,
    signed: signed_mean,
    categorical: categorical_mean,
    gaussian: gaussian_mean,
    gaussian_linear: gaussian_linear_mean,
    gaussian_tanh: gaussian_tanh_mean,
    straight_through: bernoulli_mean,
    relu: relu,
}
LIKELIEST = MEANS | {
    bernoulli: bernoulli_likeliest,
    signed: signed_likeliest,
    categorical: categorical_likeliest,
    softmax: softmax_likeliest,
}
