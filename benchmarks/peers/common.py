"""What the peers share: the work's constants, its file, and the command line.

    python PEER.py time --steps N            prints one JSON object
    python PEER.py check WORK.npz OUT.npz    runs the given work

WORK.npz holds, for the layers L = 0, 1, 2:

    weights_L        [unit][input], bias last
    spike_delays_L   [unit][input], no bias column; optional, 1 if absent
    reward_delays_L  likewise
    observations     [step][sensor], coded ±1, address bits first, most significant first
    uniforms         [firing][neuron], layer after layer; a unit outputs 1, and the output takes
                     action 0, when its draw is below its probability

and, for the clocked work:

    clocks           each neuron's period, and then each neuron's phase
    reward_ticks     [n][edge], how long the edge's reward number n takes, or 0 if it is lost; edges
                     are sorted by consumer, then supplier, and the world's is last

OUT.npz holds `weights_L` after the last tick's firing, and `rewards`, one per step.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin, which would count as CPU time

import numpy as np

ADDRESS_BITS = 4
SENSORS = ADDRESS_BITS + 2**ADDRESS_BITS
PLACE_VALUES = 2 ** np.arange(ADDRESS_BITS)[::-1]
WIDTHS = (64, 32, 1)
NEURONS = sum(WIDTHS)
SHAPES = [(units, inputs) for inputs, units in pairwise((SENSORS, *WIDTHS))]
# Where each layer's neurons stand among all neurons.
LAYERS = [slice(start, stop) for start, stop in pairwise(np.cumsum((0, *WIDTHS)).tolist())]

RATES = (1e-2, 1e-3, 1e-4)
TRACE_DECAY = 0.8
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

Layers = list[np.ndarray]
Outcome = tuple[Layers, np.ndarray]  # final weights, rewards


@dataclass(frozen=True)
class Network:
    weights: Layers
    spike_delays: Layers
    reward_delays: Layers
    clocks: np.ndarray | None = None


@dataclass(frozen=True)
class Inputs:
    observations: np.ndarray
    uniforms: np.ndarray
    reward_ticks: np.ndarray | None = None


def draw_network(rng: np.random.Generator, max_delay: int = 1) -> Network:
    def weights(units: int, inputs: int) -> np.ndarray:
        bounds = np.append(np.full(inputs, np.sqrt(6 / (inputs + units))), 0.001)
        return rng.uniform(-bounds, bounds, (units, inputs + 1)).astype(np.float32)

    def delays() -> Layers:
        return [rng.integers(1, max_delay + 1, shape) for shape in SHAPES]

    return Network([weights(*shape) for shape in SHAPES], delays(), delays())


def draw_inputs(rng: np.random.Generator, steps: int) -> Inputs:
    bits = rng.integers(2, size=(steps, SENSORS), dtype=np.int8)
    return Inputs((2 * bits - 1).astype(np.float32), rng.random((steps, NEURONS), np.float32))


def addressed_bits(observations: np.ndarray) -> np.ndarray:
    """The reward of action 1 at each step; action 0 earns its negative. NumPy or JAX arrays."""
    addresses = (observations[:, :ADDRESS_BITS] > 0) @ PLACE_VALUES
    return observations[np.arange(len(observations)), ADDRESS_BITS + addresses]


def hashed(counters: np.ndarray) -> np.ndarray:
    """Cheap random bits, with the constants of Chris Wellons's `lowbias32`. NumPy or JAX arrays."""
    bits = counters.astype(np.uint32)
    bits = (bits ^ bits >> 16) * np.uint32(0x7FEB352D)
    bits = (bits ^ bits >> 15) * np.uint32(0x846CA68B)
    return bits ^ bits >> 16


def hashed_uniforms(counters: np.ndarray) -> np.ndarray:
    return (hashed(counters) >> 8).astype(np.int32).astype(np.float32) * 2.0**-24


def cpu_seconds(run: Callable[[], object]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def time_on_drawn_inputs(simulate: Callable[[Network, Inputs], Outcome], steps: int) -> float:
    """CPU seconds to draw the inputs in bulk and simulate them, after a warm-up."""
    rng = np.random.default_rng(0)
    network = draw_network(rng)
    simulate(network, draw_inputs(rng, 10))
    return cpu_seconds(lambda: simulate(network, draw_inputs(rng, steps)))


def read_work(path: Path) -> tuple[Network, Inputs]:
    with np.load(path) as work:

        def delays(name: str) -> Layers:
            return [work.get(f"{name}_{n}", np.ones(shape, int)) for n, shape in enumerate(SHAPES)]

        weights = [work[f"weights_{n}"].astype(np.float32) for n in range(len(SHAPES))]
        network = Network(
            weights, delays("spike_delays"), delays("reward_delays"), work.get("clocks")
        )
        observations = work["observations"].astype(np.float32)
        return network, Inputs(observations, work["uniforms"], work.get("reward_ticks"))


def main(
    measure: Callable[[int], float],
    simulate: Callable[[Network, Inputs], Outcome] | None = None,
    max_delay: int = 1,
) -> None:
    """Run a peer's command line. `measure` takes a number of steps and returns CPU seconds."""
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers(dest="command", required=True)
    timing = commands.add_parser("time", help="print the CPU microseconds per step, as JSON")
    timing.add_argument("--steps", type=int, required=True)
    if simulate:
        check = commands.add_parser("check", help="run a work file; save weights and rewards")
        check.add_argument("work", type=Path)
        check.add_argument("out", type=Path)
    args = parser.parse_args()

    if simulate and args.command == "check":
        network, inputs = read_work(args.work)
        delays = network.spike_delays + network.reward_delays
        if any(layer.min() < 1 or layer.max() > max_delay for layer in delays):
            parser.error(f"this peer takes no delay below 1 or above {max_delay}")
        weights, rewards = simulate(network, inputs)
        np.savez(args.out, rewards=rewards, **{f"weights_{n}": w for n, w in enumerate(weights)})
    else:
        if args.steps < 1:
            parser.error("--steps must be at least 1")
        microseconds = 1e6 * measure(args.steps) / args.steps
        print(json.dumps({"steps": args.steps, "microseconds_per_step": microseconds}))
