"""The common work with delay 1 in JAX: one `lax.scan` over ticks, layer-wise, in float32.

Timing draws the inputs in bulk inside the compiled function, and counts that. It takes them from a
hash, which is quicker than JAX's generators. With UNTUNED=1 in the environment, XLA and `scan` keep
their default settings, on one thread.
"""

import os
from functools import partial
from typing import NamedTuple

import common
import jax
import jax.numpy as jnp
import numpy as np
from common import BETA1, BETA2, EPSILON, LAYERS, NEURONS, RATES, SENSORS, TRACE_DECAY

os.environ["PJRT_NPROC"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
UNROLL = 1
if not os.environ.get("UNTUNED"):
    # The whole loop compiled as one kernel, which XLA otherwise keeps for tiny loops.
    os.environ["XLA_FLAGS"] += (
        " --xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
        " --xla_cpu_enable_fast_math=true"
    )
    UNROLL = 2


class Layer(NamedTuple):
    w: jax.Array  # [input][unit], which is faster than its transpose
    z: jax.Array
    m: jax.Array
    v: jax.Array
    x: jax.Array  # the spikes that arrive next tick
    reward: jax.Array  # the rewards that arrive next tick


def learn_and_fire(
    layer: Layer, rate: float, corrections: jax.Array, uniforms: jax.Array
) -> tuple[Layer, jax.Array, jax.Array]:
    """Return the updated layer, its spikes, and what it pays each supplier."""
    g = layer.reward * layer.z
    payments = 2 * ((layer.w * layer.z) @ layer.reward)[:-1]
    m = BETA1 * layer.m + (1 - BETA1) * g
    v = BETA2 * layer.v + (1 - BETA2) * g * g
    w = layer.w + rate * corrections[0] * m / (jnp.sqrt(v) + corrections[1])
    x = jnp.append(layer.x, 1.0)
    p = jax.nn.sigmoid(x @ w)
    h = (uniforms < p).astype(jnp.float32)
    z = TRACE_DECAY * layer.z + jnp.outer(x, h - p)
    return layer._replace(w=w, z=z, m=m, v=v), h, payments


State = tuple[list[Layer], jax.Array]  # the layers, and the reward that the world pays next


def tick(state: State, given: tuple[jax.Array, ...]) -> tuple[State, jax.Array]:
    layers, reward = state
    corrections, observation, addressed_bit, uniforms = given
    fired = [
        learn_and_fire(layer, rate, corrections, uniforms[neurons])
        for layer, rate, neurons in zip(layers, RATES, LAYERS, strict=True)
    ]
    updated, spikes, payments = zip(*fired, strict=True)
    mail = zip(updated, (observation, *spikes[:-1]), (*payments[1:], reward[None]), strict=True)
    layers = [layer._replace(x=x, reward=paid) for layer, x, paid in mail]
    # The output's spike is 1 for action 0.
    return (layers, (1 - 2 * spikes[-1][0]) * addressed_bit), reward


@jax.jit
def run(
    weights: list[jax.Array], observations: jax.Array, uniforms: jax.Array
) -> tuple[list[jax.Array], jax.Array]:
    layers = [
        Layer(w.T, *jnp.zeros((3, *w.T.shape)), jnp.zeros(w.shape[1] - 1), jnp.zeros(len(w)))
        for w in weights
    ]
    counts = jnp.arange(1, len(observations) + 1, dtype=jnp.float32)
    # Adam's bias corrections, folded into a factor on the rate and into epsilon.
    root = jnp.sqrt(1 - BETA2**counts)
    corrections = jnp.stack([root / (1 - BETA1**counts), EPSILON * root], axis=1)
    given = (corrections, observations, common.addressed_bits(observations), uniforms)
    (layers, _), rewards = jax.lax.scan(tick, (layers, jnp.zeros(())), given, unroll=UNROLL)
    return [layer.w.T for layer in layers], rewards


@partial(jax.jit, static_argnames="steps")
def draw_and_run(weights: list[jax.Array], steps: int) -> tuple[list[jax.Array], jax.Array]:
    world = common.hashed_uniforms(~jnp.arange(steps * SENSORS)).reshape(steps, SENSORS)
    neurons = common.hashed_uniforms(jnp.arange(steps * NEURONS)).reshape(steps, NEURONS)
    return run(weights, jnp.where(world < 0.5, 1.0, -1.0), neurons)


def measure(steps: int) -> float:
    weights = common.draw_network(np.random.default_rng(0)).weights

    def once() -> None:
        jax.block_until_ready(draw_and_run(weights, steps))

    once()
    return common.cpu_seconds(once)


def simulate(network: common.Network, inputs: common.Inputs) -> common.Outcome:
    return jax.device_get(run(network.weights, inputs.observations, inputs.uniforms))


if __name__ == "__main__":
    common.main(measure, simulate)
