"""What a run asks of the process and the machine: Numba's cache, descriptors and memory."""

import errno
import gc
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from probes import both_engines

import weightmax
from weightmax.agents import units
from weightmax.jit import cache
from weightmax.jit.compile import Entry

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


def deal(home, first="", **variables):
    """In a new process: the values of a multiplexer's bits, and whether anything was compiled."""
    kept = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    done = subprocess.run(
        [sys.executable, "-B", "-c", first + DEAL],
        env=kept | {"HOME": str(home), "USERPROFILE": str(home)} | variables,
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
@pytest.mark.parametrize(
    "statement", ["from weightmax.agents import mine", "import weightmax.agents.mine as mine"]
)
def test_a_callee_is_found_however_it_is_imported(installed, tmp_path, statement):
    (installed / "agents/mine.py").write_text("BITS = 0")
    with (installed / "agents/rng.py").open("a") as source:
        source.write(f"\n{statement}\n@kernel\ndef draw(key, n):\n    return np.uint64(mine.BITS)")
    assert deal(tmp_path) == ("[-1]", True)
    (installed / "agents/mine.py").write_text("BITS = -1")
    assert deal(tmp_path) == ("[1]", True)


@pytest.mark.slow
def test_code_that_was_imported_before_an_edit_is_not_cached_as_the_new(installed, tmp_path):
    edit = "\n@kernel\ndef draw(key, number):\n    return np.uint64(0)\n"
    first = f"import weightmax.agents.rng as r\nwith open(r.__file__, 'a') as f: f.write({edit!r})"
    assert deal(tmp_path, first) == ("[-1, 1]", True)
    assert deal(tmp_path) == ("[-1]", True)


@pytest.mark.slow
def test_each_processor_has_its_own_folder_and_the_jit_cannot_be_disabled(tmp_path):
    assert deal(tmp_path, NUMBA_DISABLE_JIT="1") == ("[-1, 1]", True)
    assert deal(tmp_path, NUMBA_CPU_NAME="generic") == ("[-1, 1]", True)
    assert deal(tmp_path) == ("[-1, 1]", False)
    folders = [folder.name for folder in (tmp_path / ".cache/weightmax").iterdir()]
    assert sorted(name.startswith("generic-") for name in folders) == [False, True]


@pytest.fixture
def rectify(tmp_path, monkeypatch, caplog):
    """Runs a new entry for `relu`, cached in `kernels`, and says if it had to be compiled."""
    monkeypatch.setattr(cache, "_folder", lambda module: tmp_path / "kernels")
    caplog.set_level("INFO", "weightmax.compiling")

    def run():
        caplog.clear()
        choice = units.Choice(drive=[2.5], score=[0])
        Entry(units.relu.function)(choice)
        assert choice.output == 2.5
        return "compiling relu" in caplog.text

    return run


def test_an_empty_cut_or_changed_file_is_compiled_again(rectify):
    assert [rectify(), rectify()] == [True, False]
    (file,) = Path("kernels").iterdir()
    whole = file.read_bytes()
    for damaged in (b"", whole[:-1], whole[:500] + bytes(100) + whole[600:]):
        file.write_bytes(damaged)
        assert [rectify(), rectify()] == [True, False]


def test_a_full_quota_costs_only_the_cache(rectify, monkeypatch):
    def write_bytes(path, data):
        path.touch()
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    assert rectify()
    assert not any(Path("kernels").iterdir())


def test_threads_that_race_for_an_entry_share_one_copy(monkeypatch):
    entry, made, load = Entry(units.relu.function), [], Entry._load_or_compile

    def slowly(entry):
        time.sleep(0.05)
        made.append(load(entry))
        return made[-1]

    monkeypatch.setattr(Entry, "_load_or_compile", slowly)
    # A cached property has no lock of its own.
    threads = [threading.Thread(target=Entry.address.func, args=[entry]) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert entry.address
    assert len(made) == 1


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
