"""The table in docs/cnr.md: 20 seeds on each of the four maps, under several timings.

    python benchmarks/cnr.py

For each measure it prints the median over seeds on each map, averaged over the maps, and then the
mean and standard deviation over seeds of the four-map average.
"""

import time

import numpy as np

import weightmax

MAPS = ("open", "maze", "cliff", "two")
SEEDS = range(20)
STEP = 5
VARIANTS = {
    "the presets": {},
    "4 steps late a hop": {"timing.reward.delay": 1 + 4 * STEP},
    "0 to 4 steps of jitter a hop": {"timing.reward.jitter": 4 * STEP},
    "1 step late, no receipts": {"timing.reward.delay": 1 + STEP, "learning.credit": "trace"},
    "no gates": {"cnr.threshold": -1},
}


def cnr(world, seed, changes):
    simulation = weightmax.Simulation(f"cnr-{world}", changes | {"timing.step": STEP}, seed=seed)
    began = time.process_time()
    simulation.advance(steps=simulation.settings.steps)
    seconds, metrics = time.process_time() - began, simulation.result().metrics
    return metrics["validity"], metrics["optimal_share"], seconds


def sarsa(world, seed):
    moves = weightmax.Grid(world).moves
    values, taken = moves.sarsa(seed, 101_000)
    return moves.validity(taken[-1000:]), moves.optimal_share(values)


def show(name, measure, *arguments):
    scores = np.array([[measure(world, seed, *arguments) for seed in SEEDS] for world in MAPS])
    columns = zip(("validity", "optimal share", "CPU s"), np.moveaxis(scores, 2, 0), strict=False)
    cells = [
        f"{label} {np.median(by_map, axis=1).mean():.2f} "
        f"({by_map.mean():.2f} ± {by_map.mean(axis=0).std(ddof=1):.2f})"
        for label, by_map in columns
    ]
    print(f"{name:30}", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    for name, changes in VARIANTS.items():
        show(name, cnr, changes)
    show("SARSA", sarsa)
    show("random actions", cnr, {"cnr.explore": 1, "learning.frozen": True})
