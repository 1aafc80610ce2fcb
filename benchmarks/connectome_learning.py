"""How well graphs with cycles learn with the default settings.

    uv run python benchmarks/connectome_learning.py [--larva FILE] [--cook FILE] [--seed N] [CASE]

The larva's file is that of `connectomes.py`. Cook's worm (Cook et al., 2019) is the edge list in
github.com/openworm/c302. Each case runs on five seeds, from `--seed` on.
"""

import argparse
import warnings
from collections.abc import Callable
from itertools import permutations, product
from typing import Any

import networkx as nx
import numpy as np

import weightmax
from weightmax.demos.worm import EXPERIMENT

SEEDS = 5
SIX_CELLS = {"sensors": ["ASHL", "ASHR", "AWCL", "AWCR", "ASEL", "ASER"], "outputs": ["AVAL"]}
POPULATION = 100
RECALL = {"id": "weightmax/Recall-v0", "options": {"blanks": 4}}


def recall(seed: int) -> weightmax.Result:
    """By twelve neurons that all feed one another."""
    cells = range(12)
    graph: nx.DiGraph[Any] = nx.DiGraph(permutations(cells, 2))
    graph.add_edges_from([*product(["cue"], cells), *product(cells, ["answer"])])
    return weightmax.run({"steps": 40_000, "env": RECALL}, graph=graph, seed=seed)


def worm(seed: int, **network: Any) -> weightmax.Result:
    changes = {"episodes": 100_000, "network": EXPERIMENT["network"] | network}
    return weightmax.run(EXPERIMENT | changes, seed=seed)


def larva(seed: int, file: str) -> weightmax.Result:
    cells = np.unique(np.loadtxt(file, np.int64, delimiter=",", usecols=(0, 1)))
    sensory, motor = np.random.default_rng(seed).choice(cells, (2, POPULATION), False).tolist()
    network = {"graph": file, "sensory": sensory, "motor": motor}
    return weightmax.run(
        {"episodes": 30_000, "env": EXPERIMENT["env"], "network": network}, seed=seed
    )


def cases(larva_file: str | None, cook: str | None) -> dict[str, Callable[[int], weightmax.Result]]:
    cartpole = EXPERIMENT | {"env": {"id": "CartPole-v1"}}
    runs: dict[str, Callable[[int], weightmax.Result]] = {
        "recall": recall,
        "populations": worm,
        "six-cells": lambda seed: worm(seed, sensory=None, motor=None, **SIX_CELLS),
        "cartpole": lambda seed: weightmax.run(cartpole, seed=seed),
    }
    if cook:
        runs["cook"] = lambda seed: worm(seed, graph=cook)
    if larva_file:
        runs["larva"] = lambda seed: larva(seed, larva_file)
    return runs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--larva")
    parser.add_argument("--cook")
    parser.add_argument("--seed", type=int, default=10)
    parser.add_argument("case", nargs="*")
    arguments = parser.parse_args()
    runs = cases(arguments.larva, arguments.cook)
    if unknown := set(arguments.case) - runs.keys():
        parser.error(f"no case {', '.join(unknown)}; with these files there are {', '.join(runs)}")
    warnings.simplefilter("ignore", weightmax.RunWarning)  # the notes on cells that are cut off
    print("| Case | Final return | By seed | Messages an edge a step | Expired |")
    print("|---|---|---|---|---|")
    for name in arguments.case or runs:
        results = [runs[name](arguments.seed + i) for i in range(SEEDS)]
        finals = np.array([result.final_return for result in results])
        sent, expired = (sum(run.messages[key] for run in results) for key in ("sent", "expired"))
        crossings = sum(run.steps * len(run.topology.source) for run in results if run.topology)
        returns = f"{finals.mean():.3g} ({finals.std(ddof=1):.3g})"
        each = ", ".join(f"{final:.3g}" for final in finals)
        print(f"| {name} | {returns} | {each} | {sent / crossings:.2f} | {expired:,} |", flush=True)
