"""How cost follows activity: size, shape and the length of a tick.

    uv run python benchmarks/scaling.py

Each case runs in a process of its own, so that its peak memory is its own. Needs a Unix.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise

import networkx as nx
import numpy as np
from works import COMMON, Changes, microseconds_per_step

import weightmax

SENSORS = 20
MESSAGES_TIMED = 100_000_000


def random_graph(neurons: int, fan_in: int, reach: int) -> nx.DiGraph[int]:
    """Five layers. Each neuron reads a random few of the `reach` layers below it."""
    rng, graph = np.random.default_rng(0), nx.DiGraph()
    starts = [0, *(SENSORS + neurons * np.arange(6) // 5).tolist(), SENSORS + neurons + 1]
    graph.add_nodes_from(range(SENSORS), role="sensor")
    graph.add_nodes_from(range(SENSORS, SENSORS + neurons), role="hidden")
    graph.add_node(SENSORS + neurons, role="output")
    for depth, (start, end) in enumerate(pairwise(starts[1:])):
        below = np.arange(starts[max(depth + 1 - reach, 0)], start)
        for node in range(start, end):
            count = len(below) if depth == 5 else min(fan_in, len(below))
            graph.add_edges_from((u, node) for u in rng.choice(below, count, False).tolist())
    return graph


def delayed(ticks: int) -> Changes:
    delays = {"timing.spike.delay": ticks, "timing.reward.delay": 8 * ticks}
    return {"timing.mode": "reactive", "timing.step": 4 * ticks, **delays}


REACTIVE = {"timing.mode": "reactive"}
CASES: dict[str, tuple[Changes, tuple[int, int, int] | None]] = {
    "dense, 100 neurons": (REACTIVE | {"network.hidden": [20] * 5}, None),
    "dense, 1,000 neurons": (REACTIVE | {"network.hidden": [100] * 10}, None),
    "dense, 10,000 neurons": (REACTIVE | {"network.hidden": [100] * 100}, None),
    "random, fan-in 10, 100 neurons": (REACTIVE, (100, 10, 1)),
    "random, fan-in 10, 10,000 neurons": (REACTIVE, (10_000, 10, 1)),
    "random, fan-in 120, 10,000 neurons": (REACTIVE, (10_000, 120, 1)),
    "64-32, common work": (COMMON, None),
    "odd widths 37-53-19, common work": (COMMON | {"network.hidden": [37, 53, 19]}, None),
    "12 layers of 7, common work": (COMMON | {"network.hidden": [7] * 12}, None),
    "skip connections, common work": (COMMON, (100, 40, 5)),
    "64-32, rewards take 2 steps": (delayed(1), None),
    "the same, every tick count x100": (delayed(100), None),
}


def measure(name: str) -> str:
    changes, shape = CASES[name]
    weightmax.Simulation("mux6").advance(steps=1)  # loads the kernels
    graph = random_graph(*shape) if shape else None
    start = time.process_time()
    simulation = weightmax.Simulation(
        "paper-multiplexer", {"learning.rate": 0.001, **changes}, graph=graph
    )
    build = time.process_time() - start
    edges = simulation.blueprint.sizes()["edges"]
    steps = MESSAGES_TIMED // (2 * edges + 2000)
    simulation.advance(steps=10)
    sent = simulation.society.messages().sent
    step = microseconds_per_step(simulation, steps)
    messages = (simulation.society.messages().sent - sent) / (steps + 10)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    figures = f"{edges:,} | {build:.2f} | {step:,.1f} | {1000 * step / messages:.1f}"
    return f"| {name} | {figures} | {megabytes:.0f} |"


if __name__ == "__main__":
    print("| Network | Edges | Build, s | µs a step | ns a message | Peak MB |")
    print("|---|---|---|---|---|---|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for row in pool.map(measure, CASES):
            print(row, flush=True)
