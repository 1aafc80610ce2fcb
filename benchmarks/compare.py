"""weightmax beside its peers, on the same work, interleaved on one core.

    uv run --group peers python benchmarks/compare.py [--rounds N]

Each peer is first given weightmax's weights, delays, clocks, observations and random draws, and
must end with the same rewards and weights. Brian2 needs g++.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from works import CLOCKED, COMMON, JITTER, Changes, spread_graph, time_preset

import weightmax
from weightmax.agents.rng import below, key_at, uniform

PEERS = Path(__file__).with_name("peers")
MUX = "paper-multiplexer"
CHECKED_STEPS = 100
TOLERANCE = 1e-3


def run_peer(name: str, *arguments: object, **variables: str) -> str:
    command = [sys.executable, str(PEERS / f"{name}.py"), *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=os.environ | variables)


def peer(name: str, steps: int, **variables: str) -> float:
    answer = json.loads(run_peer(name, "time", "--steps", steps, **variables))
    return float(answer["microseconds_per_step"])


def check(name: str, changes: Changes, graph: Any = None, **variables: str) -> None:
    simulation = weightmax.Simulation(MUX, changes, graph=graph)
    topology, edges = simulation.blueprint.topology, simulation.blueprint.edges
    layers = [np.flatnonzero(topology.depth == depth) for depth in (1, 2, 3)]
    agents, lockstep = simulation.society.agents, not changes

    def weights() -> list[np.ndarray]:
        return [np.concatenate([agents[node].weights for node in nodes]) for nodes in layers]

    work = {f"weights_{n}": layer for n, layer in enumerate(weights())}
    for n, nodes in enumerate(layers if changes is COMMON else []):
        into = np.isin(edges.target, nodes)
        work[f"spike_delays_{n}"] = edges.spike.delay[into].reshape(len(nodes), -1)
        work[f"reward_delays_{n}"] = edges.reward.delay[into].reshape(len(nodes), -1)
    neurons, plan = np.concatenate(layers), simulation.blueprint.plan
    firings = CHECKED_STEPS * (plan.step if changes is CLOCKED else 1)
    keys = np.array([agents[node].place.key for node in neurons], np.uint64)
    work["uniforms"] = uniform(key_at(keys, np.arange(firings)[:, None]))
    if changes is CLOCKED:
        channels = edges.reward
        bits = key_at(channels.key, np.arange(CHECKED_STEPS)[:, None])
        ticks = channels.delay + below(bits, channels.jitter + 1)
        work["reward_ticks"] = np.where(uniform(bits) < channels.loss, 0, ticks).astype(np.int32)
        work["clocks"] = np.array([plan.period[neurons], plan.phase[neurons]])

    observations = []
    for step in range(CHECKED_STEPS):
        simulation.advance(ticks=simulation.society.step if step else 1)
        observations.append(simulation.world.me.env.observation.copy())
    simulation.advance(steps=int(lockstep))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/work.npz", observations=observations, **work)
        run_peer(name, "check", f"{folder}/work.npz", f"{folder}/out.npz", **variables)
        theirs = dict(np.load(f"{folder}/out.npz"))

    gap = np.max([np.abs(theirs[f"weights_{n}"] - w).max() for n, w in enumerate(weights())])
    rewards = theirs["rewards"][0 if lockstep else 1 :]
    if not gap <= TOLERANCE or not np.array_equal(rewards, simulation.returns):
        sys.exit(f"{name} does not compute what weightmax does: weights differ by {gap:.2g}")
    print(f"{name}: the same rewards, and weights within {gap:.1g}")


Timer = Callable[[], float]
ROWS: dict[str, tuple[Timer, Timer]] = {
    "common work, delay 1 | JAX `lax.scan`, tuned": (
        partial(time_preset, MUX, COMMON, 100_000),
        partial(peer, "jax_scan", 100_000),
    ),
    "common work, delay 1 | JAX `lax.scan`, default settings": (
        partial(time_preset, MUX, COMMON, 100_000),
        partial(peer, "jax_scan", 100_000, UNTUNED="1"),
    ),
    "common work, delays 1-4 | Brian2 C++ standalone": (
        partial(time_preset, MUX, COMMON, 100_000, graph=spread_graph()),
        partial(peer, "brian2_standalone", 100_000),
    ),
    "clocked work | JAX, tuned": (
        partial(time_preset, MUX, CLOCKED, 20_000),
        partial(peer, "jax_clocked", 20_000),
    ),
    "`paper-multiplexer` | layer-wise NumPy": (
        partial(time_preset, MUX, {}, 50_000),
        partial(peer, "numpy_lockstep", 10_000),
    ),
    "`paper-cartpole`, whole step | Gymnasium's bare step": (
        partial(time_preset, "paper-cartpole", {}, 50_000),
        partial(peer, "gymnasium_cartpole", 50_000),
    ),
    "receipts, jitter 4 steps, loss 0.1 | our lockstep": (
        partial(time_preset, MUX, JITTER, 50_000),
        partial(time_preset, MUX, {}, 50_000),
    ),
    "common work on trio | SimPy, an event per neuron": (
        partial(time_preset, MUX, COMMON, 1000, engine="trio"),
        partial(peer, "simpy_processes", 500),
    ),
    "common work on trio | SimPy, an event per message": (
        partial(time_preset, MUX, COMMON, 1000, engine="trio"),
        partial(peer, "simpy_processes", 100, UNTUNED="1"),
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    check("jax_scan", COMMON)
    check("jax_clocked", CLOCKED)
    check("brian2_standalone", COMMON, graph=spread_graph())
    check("numpy_lockstep", {})
    check("simpy_processes", COMMON)
    check("simpy_processes", COMMON, UNTUNED="1")

    print("\n| Work | Against | Ours, µs a step | Theirs | Their time / ours (range) |")
    print("|---|---|---|---|---|")
    for label, (time_us, time_them) in ROWS.items():
        us, them = zip(*[(time_us(), time_them()) for _ in range(rounds)], strict=True)
        ratios = np.divide(them, us)
        spread = f"{median(ratios):.2f} ({ratios.min():.2f}-{ratios.max():.2f})"
        print(f"| {label} | {median(us):.1f} | {median(them):.1f} | {spread} |", flush=True)


if __name__ == "__main__":
    main()
