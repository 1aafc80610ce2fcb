"""This checkout beside another version of weightmax, interleaved on one core.

    uv run python benchmarks/release.py OTHER_PYTHON [--rounds N] [--only TEXT]

`OTHER_PYTHON` is the interpreter of an environment in which the other version is installed. Each
figure comes from a process of its own. Needs a Unix.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from statistics import median

import numba
import numpy as np
from scaling import REACTIVE, random_graph
from works import (
    COMMON,
    JITTER,
    bernoulli,
    microseconds_per_step,
    spread_graph,
    time_preset,
)

import weightmax

MUX = "paper-multiplexer"
ONE_RATE = {"learning.rate": 0.001}


def sparse(neurons: int, steps: int) -> float:
    return time_preset(MUX, REACTIVE | ONE_RATE, steps, graph=random_graph(neurons, 10, 1))


def recording() -> float:
    with tempfile.TemporaryDirectory() as folder:
        simulation = weightmax.Simulation(MUX)
        with weightmax.Recorder(simulation, f"{folder}/trace.msgpack", steps="all"):
            return microseconds_per_step(simulation, 3000)


def tiny_run(**variables: str) -> float:
    command = [sys.executable, "-c", "import weightmax; weightmax.run('mux6', {'episodes': 10})"]
    before = sum(os.times()[2:4])
    subprocess.run(command, env=os.environ | variables, check=True)
    return sum(os.times()[2:4]) - before


def first_run() -> float:
    with tempfile.TemporaryDirectory() as folder:
        return tiny_run(NUMBA_CACHE_DIR=folder, XDG_CACHE_HOME=folder)


WORKS: dict[str, Callable[[], float]] = {
    "common work, delay 1": partial(time_preset, MUX, COMMON, 50_000),
    "common work, delays 1-4": lambda: time_preset(MUX, COMMON, 30_000, graph=spread_graph()),
    "`paper-multiplexer`": partial(time_preset, MUX, {}, 50_000),
    "layers of 37, 53 and 19": partial(
        time_preset, MUX, ONE_RATE | {"network.hidden": [37, 53, 19]}, 30_000
    ),
    "layers of 150 and 90": partial(time_preset, MUX, {"network.hidden": [150, 90]}, 10_000),
    "receipts, jitter 16, loss 0.1": partial(time_preset, MUX, JITTER, 30_000),
    "`multiplexer`, clocked": partial(time_preset, "multiplexer", {}, 8000),
    "random, fan-in 10, 1,000 neurons": partial(sparse, 1000, 4000),
    "random, fan-in 10, 10,000 neurons": partial(sparse, 10_000, 250),
    "`paper-cartpole`": partial(time_preset, "paper-cartpole", {}, 30_000),
    "common work on trio": partial(time_preset, MUX, COMMON, 1500, engine="trio"),
    "recording every message": recording,
    "a user's Numba unit": lambda: time_preset(
        MUX, {"network.unit": numba.njit(bernoulli)}, 30_000
    ),
    "a tiny run, in seconds": tiny_run,
    "the first run, which compiles, in seconds": first_run,
}


def measure(python: str, work: str) -> float:
    return float(subprocess.check_output([python, __file__, python, "--measure", work]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other_python")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        return print(WORKS[given.measure]())

    print("| Work | Ours, µs a step | Theirs | Their time / ours (range) |\n|---|---|---|---|")
    for work in (work for work in WORKS if given.only in work):
        pythons = sys.executable, given.other_python
        times = [[measure(python, work) for python in pythons] for _ in range(given.rounds)]
        ours, theirs = np.transpose(times)
        ratios = theirs / ours
        spread = f"{median(ratios):.2f} ({ratios.min():.2f}-{ratios.max():.2f})"
        print(f"| {work} | {median(ours):,.1f} | {median(theirs):,.1f} | {spread} |", flush=True)


if __name__ == "__main__":
    main()
