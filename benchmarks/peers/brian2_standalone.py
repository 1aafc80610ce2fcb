"""The common work with delays of 1-4 per edge in Brian2's C++ standalone mode, in float32.

Brian2's own delayed events carry no value, so spikes and rewards pass through delay lines. A line
per node, which its synapses tap, is faster than a shift register per synapse. Timing uses Brian2's
`rand()`, and reads the CPU clock inside the generated program, around the simulation alone.
"""

from pathlib import Path

import brian2 as b2
import common
import numpy as np
from common import ADDRESS_BITS, NEURONS, PLACE_VALUES, RATES, SENSORS, SHAPES, WIDTHS

MAX_DELAY = 4
WARM_UP_STEPS = 1000
TICK = 1 * b2.ms
BUILD = Path(__file__).resolve().parents[2] / "build" / "brian2"
# Shared variables are float32, where constants of the namespace would make the loops double.
CONSTANTS = {name: getattr(common, name) for name in ("TRACE_DECAY", "BETA1", "BETA2", "EPSILON")}

# Nodes are numbered: sensors, neurons layer after layer, and last a constant 1 for the biases.
FIRST = np.cumsum((0, SENSORS, *WIDTHS))
BIAS = SENSORS + NEURONS
OUTPUT = BIAS - 1
NODES = BIAS + 1
FAN_INS = [inputs + 1 for units, inputs in SHAPES for _ in range(units)]
SIZES = [units * (inputs + 1) for units, inputs in SHAPES]
# Synapses are stored along the diagonals of the weight matrices. Neighbours then add to different
# sums and need not wait for each other, which nearly halves the time.
ORDER = np.argsort(
    np.concatenate([(np.arange(fan_in) - unit) % fan_in for unit, fan_in in enumerate(FAN_INS)]),
    kind="stable",
)

NODE = """
h : 1
a : 1
score : 1
R : 1
due : 1 (linked)
world_reward : 1 (linked)
"""
# Tap `lag * NODES + node` holds the spike that the node sent lag + 1 ticks ago, and the
# rewards that reach it in `lag` ticks.
TAP = """
h : 1
due : 1
paid : 1
h_next : 1
due_next : 1
is_first : 1 (constant)
is_last : 1 (constant)
h_node : 1 (linked)
h_before : 1 (linked)
due_after : 1 (linked)
"""
SYNAPSE = """
w : 1
z : 1
g : 1
m : 1
v : 1
x : 1
rate : 1 (constant)
spike_tap : integer (constant)
arriving : 1 (linked)
m_scale : 1 (shared)
v_scale : 1 (shared)
""" + "".join(f"{name} : 1 (shared, constant)\n" for name in CONSTANTS)
WORLD = """
reward : 1
addressed : integer
addressed_bit : 1 (linked)
chose_zero : 1 (linked)
""" + "".join(f"bit{n} : 1 (linked)\n" for n in range(ADDRESS_BITS))

# The last firing's trace update waits until here, which saves a pass over the synapses.
LEARN = """
z = TRACE_DECAY * z + score_post * x
g = R_post * z
paid_pre += w * g
x = arriving
"""
# In a pass of its own, free of indexing, so that the compiler vectorizes it.
ADAM = """
m_scale = 1 / (1 - BETA1**(t_in_timesteps + 1))
v_scale = 1 / (1 - BETA2**(t_in_timesteps + 1))
m = BETA1 * m + (1 - BETA1) * g
v = BETA2 * v + (1 - BETA2) * g * g
w += rate * m_scale * m / (sqrt(v * v_scale) + EPSILON)
"""
SHIFT = """
h_next = is_first * h_node + (1 - is_first) * h_before
due_next = 2 * paid + (1 - is_last) * due_after
"""


def link(group: b2.Group, name: str, source: b2.Group, variable: str, index: object) -> None:
    setattr(group, name, b2.linked_var(source, variable, index=index))


def make_taps(nodes: b2.NeuronGroup) -> b2.NeuronGroup:
    taps = b2.NeuronGroup(MAX_DELAY * NODES, TAP, name="taps")
    tap = np.arange(len(taps))
    lag, node = np.divmod(tap, NODES)
    taps.is_first = lag == 0
    taps.is_last = lag == MAX_DELAY - 1
    taps.h = node == BIAS
    link(taps, "h_node", nodes, "h", node)
    link(taps, "h_before", taps, "h", (tap - NODES) % len(taps))
    link(taps, "due_after", taps, "due", (tap + NODES) % len(taps))
    link(nodes, "due", taps, "due", np.arange(NODES))
    return taps


def make_synapses(
    network: common.Network, taps: b2.NeuronGroup, nodes: b2.NeuronGroup
) -> b2.Synapses:
    """A synapse's source is the tap that it pays into; it reads spikes from another."""

    def tapped(delays: common.Layers) -> np.ndarray:
        rows = []
        for depth, delay in enumerate(delays):
            suppliers = np.arange(FIRST[depth], FIRST[depth + 1])
            rows.append(np.c_[(delay - 1) * NODES + suppliers, np.full(len(delay), BIAS)])
        return flatten(rows)

    consumers = np.repeat(range(SENSORS, BIAS), FAN_INS)
    synapses = b2.Synapses(taps, nodes, SYNAPSE, name="edges")
    synapses.connect(i=tapped(network.reward_delays), j=consumers[ORDER])
    synapses.set_states(CONSTANTS)
    synapses.w = flatten(network.weights)
    synapses.rate = np.repeat(RATES, SIZES)[ORDER]
    synapses.spike_tap = tapped(network.spike_delays)
    link(synapses, "arriving", taps, "h", "spike_tap")
    return synapses


def flatten(layers: common.Layers) -> np.ndarray:
    return np.concatenate([layer.ravel() for layer in layers])[ORDER]


def unflatten(values: np.ndarray) -> common.Layers:
    layers = np.split(values[np.argsort(ORDER)], np.cumsum(SIZES)[:-1])
    return [layer.reshape(units, -1) for layer, units in zip(layers, WIDTHS, strict=True)]


def make_world(nodes: b2.NeuronGroup) -> b2.NeuronGroup:
    world = b2.NeuronGroup(1, WORLD, name="world")
    for n in range(ADDRESS_BITS):
        link(world, f"bit{n}", nodes, "h", np.array([n]))
    link(world, "addressed_bit", nodes, "h", "addressed")
    link(world, "chose_zero", nodes, "h", np.array([OUTPUT]))
    link(nodes, "world_reward", world, "reward", None)
    return world


def build(network: common.Network, observation: str, uniform: str) -> b2.Network:
    """Assemble the model, given the expressions for a sensor's value and a neuron's draw."""
    b2.set_device("cpp_standalone", build_on_run=False)
    b2.prefs.core.default_float_dtype = np.float32
    b2.prefs.devices.cpp_standalone.extra_make_args_unix = ["-j2"]
    b2.defaultclock.dt = TICK

    nodes = b2.NeuronGroup(NODES, NODE, name="nodes")
    nodes.h = np.arange(NODES) == BIAS
    sensors, neurons = nodes[:SENSORS], nodes[SENSORS:BIAS]
    taps = make_taps(nodes)
    synapses = make_synapses(network, taps, nodes)
    world = make_world(nodes)

    address = " + ".join(f"{place} * int(bit{n} > 0)" for n, place in enumerate(PLACE_VALUES))
    one_tick = [
        (nodes, f"R = due + int(i == {OUTPUT}) * world_reward; a = 0"),
        (world, f"addressed = {ADDRESS_BITS} + {address}"),
        (world, "reward = (1 - 2 * chose_zero) * addressed_bit"),
        (sensors, f"h = {observation}"),
        (synapses, LEARN),
        (synapses, ADAM),
        (synapses, "a_post += w * x"),
        (neurons, f"p = 1 / (1 + exp(-a)); h = int({uniform} < p); score = h - p"),
        (taps, SHIFT),
        (taps, "h = h_next; due = due_next; paid = 0"),
    ]
    operations = [group.run_regularly(code, order=n) for n, (group, code) in enumerate(one_tick)]
    return b2.Network(nodes, sensors, neurons, taps, synapses, world, operations)


def measure(steps: int) -> float:
    network = common.draw_network(np.random.default_rng(0), MAX_DELAY)
    model = build(network, observation="2 * int(rand() < 0.5) - 1", uniform="rand()")
    b2.seed(0)
    model.run(WARM_UP_STEPS * TICK, namespace={})
    b2.device.insert_code("main", "const std::clock_t started = std::clock();")
    model.run(steps * TICK, namespace={})
    b2.device.insert_code(
        "main",
        'std::ofstream("cpu_seconds.txt") << double(std::clock() - started) / CLOCKS_PER_SEC;',
    )
    b2.device.build(directory=str(BUILD / "time"), with_output=False)
    return float((BUILD / "time" / "cpu_seconds.txt").read_text())


def simulate(network: common.Network, inputs: common.Inputs) -> common.Outcome:
    model = build(network, observation="observations(t, i)", uniform="uniforms(t, i)")
    monitor = b2.StateMonitor(model["world"], "reward", record=0, when="end")
    model.add(monitor)
    tables = {
        name: b2.TimedArray(getattr(inputs, name), dt=TICK) for name in ("observations", "uniforms")
    }
    model.run(len(inputs.observations) * TICK, namespace=tables)
    b2.device.build(directory=str(BUILD / "check"), with_output=False)
    return unflatten(model["edges"].w[:]), monitor.reward[0]


if __name__ == "__main__":
    common.main(measure, simulate, MAX_DELAY)
