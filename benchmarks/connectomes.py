"""What a whole nervous system costs: to build, for each step, and in memory.

    uv run python benchmarks/connectomes.py [LARVA]

`LARVA` is the fly larva's brain (Winding et al., 2023) as rows of source, target and synapses, from
github.com/neurodata/bilateral-connectome. Without it, only the random graph is measured. Each case
runs in a process of its own, so that its peak memory is its own. Needs a Unix.
"""

import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

import weightmax

FLY_NEURONS, FLY_EDGES = 138_000, 5_000_000
POPULATION = 100
TASKS = {
    "multiplexer": (6, {"id": "weightmax/Multiplexer-v0", "options": {"address_bits": 2}}),
    "CartPole": (4, {"id": "CartPole-v1"}),
}
WARM_UP, SECONDS_TIMED = 15, 2


def write_graph(file: Path, larva: str | None, sensors: int) -> None:
    """Its sensors, from 0 up, feed some random cells, and the next node reads as many others."""
    random = np.random.default_rng(0)
    pairs: NDArray[np.int64]
    if larva:
        ids = np.loadtxt(larva, np.int64, delimiter=",", usecols=(0, 1))
        pairs = np.unique(ids, return_inverse=True)[1]
    else:
        codes = random.choice(FLY_NEURONS**2, FLY_EDGES, replace=False)
        pairs = np.column_stack(np.divmod(codes, FLY_NEURONS))
    pairs += sensors + 1
    sensory, motor = random.choice(np.unique(pairs), (2, POPULATION), replace=False)
    boundary = [(sensor, cell) for sensor in range(sensors) for cell in sensory]
    boundary += [(cell, sensors) for cell in motor]
    pl.DataFrame(np.vstack([pairs, boundary]), ["source", "target"]).write_csv(file)


def measure(file: Path, task: str) -> str:
    warnings.simplefilter("ignore")  # the notes on cells that are cut off
    sensors, env = TASKS[task]
    weightmax.Simulation({"env": env}).advance(steps=1)  # loads the kernels
    network = {"graph": str(file), "sensors": list(range(sensors)), "outputs": [sensors]}
    start = time.process_time()
    simulation = weightmax.Simulation({"env": env, "network": network})
    simulation.advance(ticks=1)
    build = time.process_time() - start

    simulation.advance(steps=WARM_UP)
    before, steps, seconds = simulation.society.messages(), 0, 0.0
    while seconds < SECONDS_TIMED:
        start, more = time.process_time(), max(steps, 5)
        simulation.advance(steps=more)
        steps, seconds = steps + more, seconds + time.process_time() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    after, edges = simulation.society.messages(), simulation.blueprint.sizes()["edges"]
    sent, expired = after.sent - before.sent, after.expired - before.expired
    cost = f"{build:.1f} | {1000 * seconds / steps:.2f} | {megabytes:,.0f}"
    return f"{cost} | {sent / steps / edges:.2f} | {expired / sent:.1%}"


if __name__ == "__main__":
    graphs = [("larva", file) for file in sys.argv[1:2]] + [("random, a fly's size", None)]
    print("| Graph | Task | Build, s | ms a step | Peak MB | Messages an edge a step | Expired |")
    print("|---|---|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, max_tasks_per_child=1) as pool,
    ):
        file = Path(folder, "graph.csv")
        for name, larva in graphs:
            for task, (sensors, _) in TASKS.items():
                pool.submit(write_graph, file, larva, sensors).result()
                row = pool.submit(measure, file, task).result()
                print(f"| {name} | {task} | {row} |", flush=True)
