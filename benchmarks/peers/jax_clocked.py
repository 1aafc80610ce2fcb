"""The clocked work in JAX, in float32: drifting clocks, receipts, gathering, jitter and loss.

Time advances in rounds of three ticks, in which no neuron can fire twice. A round takes one masked
step of each whole layer, where each neuron reads the spikes that were sent before its own tick.
Rewards are too few for that to pay, so they are posted, gathered and credited one at a time.
A masked step at every tick is slower, and so is a loop over the neurons that are due.

Each `optimization_barrier` stops a fusion that was measured to cost time.

A firing is named by its round and its unit. Its inputs and receipts are not copied, but read from
the history of the layer below. Timing takes its random numbers from a 32-bit hash, and counts that.
"""

import os
from functools import partial
from typing import NamedTuple

import common
import jax
import jax.numpy as jnp
import numpy as np
from common import BETA1, BETA2, EPSILON, LAYERS, NEURONS, RATES, SENSORS, SHAPES, WIDTHS
from jax import Array, lax
from jax.experimental.xla_metadata import xla_metadata_call

os.environ["PJRT_NPROC"] = "1"
os.environ["XLA_FLAGS"] = (
    "--xla_cpu_multi_thread_eigen=false --xla_disable_hlo_passes=tree_reduction_rewriter"
)
jax.config.update("jax_enable_x64", True)  # for the clocks, and for sets of 64 units

PERIOD, DRIFT, STEP, DELAY, JITTER, LOSS = 4, 0.2, 16, 16, 16, 0.1
GATHERS, LOSSES = (JITTER, JITTER, 0), (LOSS, LOSS, 0)
ROUND = int(PERIOD * (1 - DRIFT))
RING = 64  # As rounds it covers a round trip, and as ticks a reward's way.
AHEAD = 16  # In rounds; a total waits no longer to be read.
WIDEST = max(WIDTHS)
CONSUMERS = (*WIDTHS[1:], 1)
FIRST_EDGES = np.cumsum([units * inputs for units, inputs in SHAPES]).tolist()
f32, i32 = jnp.float32, jnp.int32


class History(NamedTuple):
    """Each unit's newest spike after each round, `[round][unit]`. The last unit is the bias."""

    spikes: Array
    sent_at: Array


class Post(NamedTuple):
    """The rewards on their way to a layer, in a list for each tick of arrival."""

    lengths: Array
    rewards: Array  # [place][tick] of an amount's bits packed with a firing
    sent: Array  # how many each channel has carried, [payer][unit]


class Gathered(NamedTuple):
    """A layer's totals by firing, in a list for each round in which they will be read."""

    lengths: Array
    firings: Array  # [place][round]
    totals: Array
    newest: Array  # for each firing, the tick at which its newest total is read, and the place


class Layer(NamedTuple):
    w: Array  # [input][unit], which is faster than its transpose
    m: Array
    v: Array
    beta_powers: Array
    firings: Array
    scores: Array  # [round][unit]
    history: History
    gathered: Gathered


class Given(NamedTuple):
    last_tick: int
    periods: Array
    phases: Array
    uniforms: Array | None = None
    reward_ticks: Array | None = None


def start_of(array: Array, index: tuple[Array, ...]) -> list[Array]:
    """Every index wraps around, which makes rings, and spares XLA's checks of bounds."""
    index += (0,) * (array.ndim - len(index))
    return [jnp.asarray(i).astype(jnp.uint32) % n for i, n in zip(index, array.shape, strict=True)]


def get(array: Array, *index: Array) -> Array:
    shape = array.shape[len(index) :]
    return lax.dynamic_slice(array, start_of(array, index), (1,) * len(index) + shape).reshape(
        shape
    )


def put(array: Array, value: Array, *index: Array) -> Array:
    value = jnp.asarray(value, array.dtype).reshape((1,) * len(index) + array.shape[len(index) :])
    return lax.dynamic_update_slice(array, value, start_of(array, index))


def pack(high: Array, low: Array) -> Array:
    return high.astype(jnp.int64) << 32 | low.astype(jnp.uint32)


def unpack(pair: Array) -> tuple[Array, Array]:
    return (pair >> 32).astype(i32), pair.astype(i32)


def round_of(tick: Array) -> Array:
    return lax.div(tick, i32(ROUND))


def read(history: History, round_: Array, tick: Array) -> History:
    """The newest spikes that had arrived by a tick of that round."""
    arrived = get(history.sent_at, round_) < tick
    return History(*(jnp.where(arrived, get(a, round_), get(a, round_ - 1)) for a in history))


def pay(
    post: Post, depth: int, payer: Array, now: Array, amounts: Array, receipts: Array, given: Given
) -> Post:
    """Send a reward to each unit of a layer. A receipt is the tick of the firing that earned it."""
    units, sent = jnp.arange(WIDTHS[depth], dtype=i32), get(post.sent, payer)
    edges = FIRST_EDGES[depth] + payer * len(units) + units
    if given.reward_ticks is None:
        bits = common.hashed(sent * 4096 + edges)
        ticks = DELAY + ((bits & 0xFFFF) * (JITTER + 1) >> 16).astype(i32)
        ticks *= bits >> 16 >= round(LOSSES[depth] * 2**16)
    else:
        ticks = given.reward_ticks[sent, edges]
    sending = (amounts != 0) & (receipts >= 0)
    rewards = pack(amounts.view(i32), round_of(receipts) * WIDEST + units)

    def post_one(state: tuple[Array, ...]) -> tuple[Array, ...]:
        left, lengths, lists = state
        unit = 63 - lax.clz(left)
        tick = now + get(ticks, unit)
        place = get(lengths, tick)
        lists = put(lists, get(rewards, unit), place, tick)
        return left ^ 1 << unit, put(lengths, place + 1, tick), lists

    left = ((sending & (ticks > 0)).astype(jnp.int64) << units).sum()
    _, *lists = lax.while_loop(lambda state: state[0] != 0, post_one, (left, *post[:2]))
    return Post(*lists, put(post.sent, sent + sending, payer))


def deliver(
    depth: int, given: Given, tick: Array, state: tuple[Post, Gathered]
) -> tuple[Post, Gathered]:
    post, gathered = state
    period, phase = given.periods[LAYERS[depth]], given.phases[LAYERS[depth]]
    first_beats = (phase + period * jnp.ceil((tick + GATHERS[depth] - phase) / period)).astype(i32)

    def gather_one(n: Array, gathered: Gathered) -> Gathered:
        lengths, firings, totals, newest = gathered
        amount, firing = unpack(get(post.rewards, n, tick))
        # Without the barrier XLA copies the whole table for each reward.
        read_at, place = unpack(lax.optimization_barrier(get(newest, firing)))
        opens = read_at < tick
        read_at = jnp.where(opens, get(first_beats, firing), read_at)
        length = get(lengths, round_of(read_at))
        index = jnp.where(opens, length, place), round_of(read_at)
        return Gathered(
            put(lengths, length + opens, round_of(read_at)),
            put(firings, firing, *index),
            put(totals, jnp.where(opens, 0, get(totals, *index)) + amount.view(f32), *index),
            put(newest, pack(read_at, index[0]), firing),
        )

    gathered = lax.fori_loop(i32(0), get(post.lengths, tick), gather_one, gathered)
    return post._replace(lengths=put(post.lengths, 0, tick)), gathered


def learn(
    me: Layer, depth: int, below: History, post: Post, round_: Array, beats: Array, given: Given
) -> tuple[Array, Post]:
    """Credit the totals that are read in this round. Returns G, and the post of the layer below."""
    count, firings = get(me.gathered.lengths, round_), me.gathered.firings

    def credit_one(place: Array, state: tuple) -> tuple:
        G, post, left = state
        if depth:  # Channels take their draws in turn, so pay for the oldest firing first.
            place = lax.argmin(left, 0, i32)
            left = put(left, 2**31 - 1, place)
        firing = get(firings, place, round_)
        then, unit = firing // WIDEST, firing % WIDEST
        x, receipts = read(below, then, get(me.history.sent_at, then, unit))
        g = get(me.gathered.totals, place, round_) * get(me.scores, then, unit) * x
        if depth:
            amounts = 2 * me.w[:, unit] * g
            post = pay(post, depth - 1, unit, get(beats, unit), amounts[:-1], receipts[:-1], given)
        G = lax.dynamic_update_index_in_dim(G, G[:, unit] + g, unit, 1)
        return G, post, left

    left = jnp.where(jnp.arange(len(firings)) < count, get(firings.T, round_), 2**31 - 1)
    G = lax.optimization_barrier(jnp.zeros(me.w.size, f32))  # quicker to clear while it is flat
    state = G.reshape(me.w.shape), post, left if depth else None
    return lax.fori_loop(i32(0), count, credit_one, state)[:2]


def fire(
    me: Layer, depth: int, below: History, G: Array, round_: Array, beats: Array, given: Given
) -> Layer:
    due = (beats < (round_ + 1) * ROUND) & (beats <= given.last_tick)
    betas = jnp.where(due, f32([[BETA1], [BETA2]]), 1)
    powers = me.beta_powers * betas
    correction = jnp.sqrt(1 - powers[1])
    rate = jnp.where(due, RATES[depth] * correction / (1 - powers[0]), 0)
    epsilon = jnp.where(due, EPSILON * correction, 1)
    m = betas[0] * me.m + (1 - BETA1) * G
    v = betas[1] * me.v + (1 - BETA2) * G * G
    w = me.w + rate * m / (jnp.sqrt(v) + epsilon)
    x = read(History(*(a[..., None] for a in below)), round_, beats).spikes
    p = jax.nn.sigmoid(lax.optimization_barrier((w * x).sum(0)))
    neurons = jnp.arange(NEURONS, dtype=i32)[LAYERS[depth]]
    if given.uniforms is None:
        uniforms = common.hashed_uniforms(~(me.firings * NEURONS + neurons))
    else:
        uniforms = given.uniforms[me.firings, neurons]
    h = (uniforms < p).astype(f32)

    def extended(past: Array, new: Array) -> Array:
        row = jnp.where(due, new, get(past, round_ - 1)[:-1])
        return lax.dynamic_update_slice(past, row[None], start_of(past, (round_,)))

    history = History(*map(extended, me.history, (h, beats), strict=True))
    gathered = me.gathered._replace(lengths=put(me.gathered.lengths, 0, round_))
    scores = put(me.scores, h - p, round_)
    return Layer(w, m, v, powers, me.firings + due, scores, history, gathered)


def silence(units: int) -> History:
    shape = RING, units + 1
    return History(jnp.zeros(shape, f32).at[:, -1].set(1), jnp.full(shape, -1, i32))


def start(weights: Array, consumers: int) -> tuple[Layer, Post]:
    units = weights.shape[1]
    ints, floats = partial(jnp.zeros, dtype=i32), partial(jnp.zeros, dtype=f32)
    # A channel carries at most one reward for each step, and those of five steps cannot meet.
    room = 4 * units * consumers
    newest = jnp.full(RING * WIDEST, -1, jnp.int64)
    gathered = Gathered(ints(AHEAD), ints((room, AHEAD)), floats((room, AHEAD)), newest)
    adam = *floats((2, *weights.shape)), jnp.ones((2, units), f32)
    layer = Layer(weights, *adam, ints(units), floats((RING, units)), silence(units), gathered)
    return layer, Post(ints(RING), jnp.zeros((room, RING), jnp.int64), ints((consumers, units)))


@jax.jit
def run(weights: list[Array], observations: Array, given: Given) -> tuple[list[Array], Array]:
    addressed_bits = common.addressed_bits(observations)

    def one_round(round_: Array, state: tuple) -> tuple:
        sensors, layers, posts, rewards = state
        ticks = round_ * ROUND, (round_ + 1) * ROUND
        step = (ticks[1] - 1) // STEP
        now = step * STEP
        sensors = below = History(
            put(sensors.spikes, jnp.append(get(observations, step), f32(1)), round_),
            put(sensors.sent_at, jnp.full(SENSORS + 1, now), round_),
        )
        for depth, me in enumerate(layers):
            mail = posts[depth], me.gathered
            posts[depth], gathered = lax.fori_loop(*ticks, partial(deliver, depth, given), mail)
            me, neurons = me._replace(gathered=gathered), LAYERS[depth]
            beats = (given.phases[neurons] + me.firings * given.periods[neurons]).astype(i32)
            beats = lax.optimization_barrier(beats)
            G, posts[depth - 1] = learn(me, depth, below, posts[depth - 1], round_, beats, given)
            layers[depth] = fire(me, depth, below, G, round_, beats, given)
            below = layers[depth].history
        # The output's spike is 1 for action 0, which is also the action before the first spike.
        (spike, _), (receipt, _) = read(below, round_, now)
        acts = (now >= ticks[0]) & (step > 0)
        reward = acts * (1 - 2 * spike) * get(addressed_bits, step - 1)
        posts[-1] = pay(posts[-1], 2, i32(0), now, reward[None], receipt[None], given)
        return sensors, layers, posts, put(rewards, get(rewards, step) + reward, step)

    layers, posts = map(list, zip(*map(start, weights, CONSUMERS, strict=True), strict=True))
    state = silence(SENSORS), layers, posts, jnp.zeros(len(observations), f32)
    loop = partial(lax.fori_loop, i32(0), i32(given.last_tick // ROUND + 1), one_round)
    # One kernel for the whole loop. The flag that `jax_scan.py` uses takes only the inner loops.
    loop = xla_metadata_call(loop, xla_cpu_small_call="true", inlineable="false")
    _, layers, _, rewards = loop(state)
    return [layer.w for layer in layers], rewards


def measure(steps: int) -> float:
    rng = np.random.default_rng(0)
    weights = [w.T for w in common.draw_network(rng).weights]
    periods = PERIOD * rng.uniform(1 - DRIFT, 1 + DRIFT, NEURONS)
    given = Given(steps * STEP, periods, periods * rng.random(NEURONS))

    def once() -> None:
        observations = 2 * rng.integers(2, size=(steps + 1, SENSORS), dtype=np.int8) - np.float32(1)
        jax.block_until_ready(run(weights, observations, given))

    once()
    return common.cpu_seconds(once)


def simulate(network: common.Network, inputs: common.Inputs) -> common.Outcome:
    last_tick = (len(inputs.observations) - 1) * STEP
    given = Given(last_tick, *network.clocks, inputs.uniforms, inputs.reward_ticks)
    weights, rewards = run([w.T for w in network.weights], inputs.observations, given)
    return [np.asarray(w).T for w in weights], np.asarray(rewards)


if __name__ == "__main__":
    common.main(measure, simulate)
