"""What a run asks of the process and the machine: Numba's cache, descriptors and memory."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from probes import both_engines

import weightmax

ROOT = Path(__file__).parents[2]
DEAL = """
import logging
logging.basicConfig(level=logging.INFO, format="%(message)s")
from weightmax.envs.multiplexer import Multiplexer
print(sorted({int(bit) for bit in Multiplexer().reset(seed=0)[0]}))
"""


@pytest.fixture
def installed(tmp_path):
    """A copy of the package in the working folder, which Python searches first."""
    package, sources = tmp_path / "weightmax", shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "lab", package, ignore=sources)
    for part in ("jit", "agents", "envs", "runtime"):
        shutil.copytree(ROOT / part, package / part, ignore=sources)
    return package


def deal(home):
    """In a new process: the values of a multiplexer's bits, and whether anything was compiled."""
    kept = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    done = subprocess.run(
        [sys.executable, "-B", "-c", DEAL],
        env=kept | {"HOME": str(home), "USERPROFILE": str(home)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), "compiling" in done.stderr


@pytest.mark.slow
def test_the_cache_is_used_until_a_callee_in_another_file_is_edited(installed, tmp_path):
    assert deal(tmp_path) == ("[-1, 1]", True)
    assert deal(tmp_path) == ("[-1, 1]", False)
    with (installed / "agents/rng.py").open("a") as source:
        source.write("\n@kernel\ndef draw(key, number):\n    return np.uint64(0)\n")
    assert deal(tmp_path) == ("[-1]", True)


@pytest.mark.slow
def test_it_runs_where_nothing_can_be_written(installed, tmp_path):
    # Files stand where folders would have to be made, which stops the superuser too.
    for folder in [installed, installed / "agents", installed / "envs"]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert deal(tmp_path / "home") == ("[-1, 1]", True)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="reads Linux's /proc")
def test_two_hundred_runs_leave_descriptors_and_memory_flat():
    def use_after(numbers):
        for number in numbers:
            experiment = ("mux6", "paper-cartpole")[number // 2 % 2]
            changes = {"steps": 3, "network.hidden": [3, 2]}
            out = f"run{number}" if number % 5 == 0 else None
            weightmax.run(experiment, changes, engine=both_engines[number % 2], out=out)
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        descriptors = len(list(Path("/proc/self/fd").iterdir()))
        return descriptors, sys.getallocatedblocks(), pages * os.sysconf("SC_PAGE_SIZE")

    before, after = use_after(range(40)), use_after(range(40, 240))
    descriptors, objects, memory = (b - a for a, b in zip(before, after, strict=True))
    assert descriptors <= 0
    assert objects < 2000
    assert memory < 15e6
