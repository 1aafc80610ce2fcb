"""Seconds for every command and its Python counterpart, on a small and a large input.

    python benchmarks/commands.py [--only small|large]

A command is a new process, so its time includes starting Python and loading the kernels. Its
counterpart is called in this process, which has loaded everything already. CPU time includes that
of child processes, which Windows does not report. Each is timed once.
"""

import argparse
import contextlib
import inspect
import logging
import math
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

import weightmax
from weightmax import running
from weightmax.storage import run_folder

Case = tuple[str, Callable[[], object]]

EXPERIMENTS = {
    "small": """
description = "The 11-input multiplexer on 12 and 5 hidden neurons, 3,000 steps"
steps = 3000
env = { id = "weightmax/Multiplexer-v0", options = { address_bits = 3 } }
network.hidden = [12, 5]
timing.reward.jitter = 9
""",
    "large": """
description = "Acrobot on an edge list of 2,000 neurons and 50,000 edges with cycles, 200 steps"
steps = 200
env = { id = "Acrobot-v1", options = { max_episode_steps = 50 } }
network = { graph = "net.csv", sensors = [0, 1, 2, 3, 4, 5], outputs = [2005] }
timing.reward.delay = 5
""",
}


def coin(drive: float, u: float) -> tuple[float, float]:
    p = 0.5 + 0.5 * math.tanh(drive / 2)
    return float(u < p), float(u < p) - p


def write_inputs(size: str) -> None:
    Path("it.toml").write_text(EXPERIMENTS[size])
    Path("own.py").write_text(f"import math\n{inspect.getsource(coin)}")
    draw = np.random.default_rng(7)
    edges = [(a, b) for b in range(6, 2006) for a in draw.choice(2005, 25, replace=False)]
    Path("net.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in edges))


def stopped_run(folder: str) -> None:
    """Leave a run as SIGTERM does, at half its length."""

    class Stopper(weightmax.Watcher):
        def next_stop(self, simulation: weightmax.Simulation) -> int:
            return simulation.tick + simulation.society.step * 10

        def look(self, simulation: weightmax.Simulation) -> None:
            if 2 * simulation.steps >= (simulation.settings.steps or 0):
                simulation.watchers.remove(self)
                signal.raise_signal(signal.SIGTERM)

    simulation = weightmax.Simulation("it.toml")
    simulation.watchers.append(Stopper())
    with contextlib.suppress(SystemExit):
        running.start(simulation, lambda: run_folder.claim(folder), None, None, progress=False)
    assert not simulation.finished


def cases() -> Iterator[Case]:
    """In an order in which each finds the folders that it needs: a for commands, b for Python."""
    w = weightmax
    yield "describe it.toml", lambda: w.Simulation("it.toml").blueprint.sizes()
    yield "run it.toml --out a", lambda: w.run("it.toml", out="b")
    yield (
        "run it.toml --trace --seed 1 --out a1",
        lambda: w.run("it.toml", trace=True, seed=1, out="b1"),
    )
    stopped_run("a2")
    shutil.copytree("a2", "b2")
    yield "resume a2", lambda: w.resume("b2")
    yield "evaluate a --set steps=100", lambda: w.evaluate("b", {"steps": 100})
    yield (
        "sweep it.toml --vary timing.reward.delay=2,7 --seeds 1 --out a3",
        lambda: w.sweep("it.toml", vary={"timing.reward.delay": [2, 7]}, seeds=1, out="b3"),
    )
    yield "report a3", lambda: w.report("b3")
    yield "view a1 --no-open", lambda: w.view("b1")
    yield "trace show a1", lambda: next(w.load_trace("b1").scan())
    yield "trace stats a1", lambda: w.load_trace("b1").stats()
    agent = list(w.load_run("b").weights)[3]
    yield (
        f"trace why a --agent {agent} --step 150",
        lambda: w.load_trace("b", 150).why(agent, 150),
    )
    yield "trace diff a a1", lambda: w.diff_runs("b", "b1")
    yield "trace export a1 a.parquet", lambda: w.load_trace("b1").export("b.parquet")
    yield "trace record a --steps 100:110", lambda: w.record_trace("b", "100:110")


def cases_of_one_size() -> Iterator[Case]:
    yield "presets", weightmax.presets
    yield "check --import own.py --unit own:coin", lambda: weightmax.check_agent(unit=coin)


def timed(work: Callable[[], object]) -> str:
    cpu, wall = sum(os.times()[:4]), time.perf_counter()
    work()
    return f"{sum(os.times()[:4]) - cpu:.2f} / {time.perf_counter() - wall:.2f}"


def command(line: str) -> None:
    # Without bytecode, which pip writes as it installs, every start would parse all of Numba.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    words = [sys.executable, "-m", "weightmax", *shlex.split(line)]
    done = subprocess.run(words, env=env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"weightmax {line}\n{done.stderr}")


def name_of(line: str) -> str:
    words = line.split()
    return " ".join(words[: 1 + (words[0] == "trace")] + ["--trace"] * ("--trace" in words))


@contextlib.contextmanager
def scratch(size: str) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs(size)
        yield


def warm_up() -> None:
    """Import and compile everything that is timed."""
    with scratch("large"):
        weightmax.run("it.toml", {"steps": 2})
    with scratch("small"):
        for _, counterpart in chain(cases(), cases_of_one_size()):
            counterpart()
        for line in ("report b3", "trace stats b --steps 0:9"):
            command(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(EXPERIMENTS))
    only = parser.parse_args().only
    sizes = [only] if only else list(EXPERIMENTS)
    logging.getLogger("weightmax").addHandler(logging.NullHandler())
    warm_up()

    rows: dict[str, list[str]] = {}
    print("CPU / wall seconds.")
    for size in sizes:
        with scratch(size):
            print(f"{size.capitalize()}: {weightmax.load_settings('it.toml').description}.")
            also = cases_of_one_size() if size == "small" else []
            for line, counterpart in chain(cases(), also):
                cells = [timed(partial(command, line)), timed(counterpart)]
                rows.setdefault(name_of(line), []).extend(cells)
    rows["--help"] = [timed(partial(command, "--help"))]
    heads = [f"{size}, {way}" for size in sizes for way in ("command", "Python")]
    print(f"\n| | {' | '.join(heads)} |\n|---|{'---|' * len(heads)}")
    for name, cells in rows.items():
        print(f"| `{name}` | {' | '.join(cells + [''] * (len(heads) - len(cells)))} |")


if __name__ == "__main__":
    main()
