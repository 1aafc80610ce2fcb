"""A run folder: what is needed to make the same simulation again, and what came out of it.

`run.json` is written before the first tick and `result.json` last, so a folder without the latter
is a run that has not finished. docs/formats.md describes each file.
"""

import json
import math
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
lazy import filelock

from weightmax.agents.errors import InputError
from weightmax.config.loading import Changes
from weightmax.config.validation import expect
from weightmax.escaping import quoted
from weightmax.formatting import to_json
from weightmax.plugins.imports import allowed_imports
from weightmax.results import Result
from weightmax.runtime.formats import archive
from weightmax.storage import run_inputs
from weightmax.storage.run_inputs import VERSION, Record
lazy from weightmax.pay_history import PayHistory
lazy from weightmax.simulation import Simulation

Folder = str | os.PathLike[str]

FAILURE = "failure.json"
LOCK = ".weightmax.lock"
_FORMAT = "weightmax run"
_PAY, _PAY_FORMAT = "pay.msgpack.zst", "weightmax pay"
_LIBRARIES = ("weightmax", "numpy", "numba", "gymnasium", "trio", "networkx")
_ROW = np.dtype([("episode", np.int64), ("steps", np.int64), ("return", np.float64)])
_ROWS_AT_ONCE = 2**16


class _Summary(msgspec.Struct):
    engine: str
    steps: int
    messages: dict[str, int]
    metrics: dict[str, float | None]
    seconds: float
    fingerprint: str
    notes: list[str] = []


class Failure(msgspec.Struct):
    error: str
    steps: int


def claim(folder: Folder) -> Path:
    """Make `folder`, unless something is in it already."""
    path = Path(folder)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        advice = "choose another folder"
        if (path / "run.json").is_file() and not is_finished(path):
            advice += f", or go on with its run by `{resume_command(path)}`"
        raise InputError(f"{path} already exists, and is never overwritten; {advice}")
    path.mkdir(parents=True, exist_ok=True)
    return path


def fresh_folder(name: str) -> Path:
    """A new folder `runs/NAME`, or `runs/NAME-2` and so on."""
    number = 1
    while True:
        path = Path("runs", name if number == 1 else f"{name}-{number}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            number += 1
        else:
            return path


@contextmanager
def working_in(folder: Path, work: str = "run") -> Iterator[None]:
    """Keep a second process out of a run or a sweep. A kill releases the lock."""
    lock = filelock.FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"the {work} in {folder} is still going on") from None
    except OSError, NotImplementedError:
        pass  # The file system has no locks, or the folder can only be read.
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / LOCK).unlink()
        lock.release()


def write_json(path: Path, content: Any) -> None:
    with archive.replacing(path) as file:
        file.write(f"{to_json(content, indent=2)}\n".encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        raise InputError(f"{path.parent} has no {path.name}") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None


def write_start(folder: Path, simulation: Simulation) -> None:
    """Store the inputs, so that the folder does not depend on any file outside it."""
    record = Record(
        format=_FORMAT,
        version=VERSION,
        engine=simulation.engine_name,
        pace=simulation.pace,
        **_provenance(),
        **run_inputs.store(folder, simulation),
    )
    write_json(folder / "run.json", record)


def _provenance() -> dict[str, Any]:
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    return {"versions": versions, "platform": f"{platform.system()} {platform.machine()}"}


def start_again(folder: Path) -> None:
    """Drop what an earlier attempt left, since today's code may take the run elsewhere.

    `trace.msgpack` stays for the sake of its filters. A resumed recorder writes it anew.
    """
    for pattern in ("checkpoint.msgpack.zst", "hashes.json", "trace-*.msgpack", "view.html"):
        for path in folder.glob(pattern):
            path.unlink()
    write_json(folder / "run.json", read_json(folder / "run.json") | _provenance())


def write_result(folder: Path, result: Result) -> None:
    _write_returns(folder, result.returns, result.lengths)
    archive.save(folder / "weights.msgpack.zst", run_inputs.WEIGHTS, VERSION, result.weights)
    if result.pay:
        samples = list(map(msgspec.structs.asdict, result.pay.samples))
        pay = msgspec.structs.asdict(result.pay) | {"samples": samples}
        archive.save(folder / _PAY, _PAY_FORMAT, 1, pay)
    write_json(folder / "result.json", result.summary())


def write_failure(folder: Path, simulation: Simulation, error: Exception) -> None:
    """The returns up to the failure are kept. The weights are not, since they may be NaN."""
    _write_returns(folder, simulation.returns, simulation.lengths)
    progress = {"steps": simulation.steps, "episodes": simulation.episodes}
    write_json(folder / FAILURE, {"error": str(error), **progress})


def _write_returns(folder: Path, returns: NDArray[Any], lengths: NDArray[Any]) -> None:
    with archive.replacing(folder / "returns.csv") as file:
        file.write(b"episode,steps,return\n")
        for start in range(0, len(returns), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            columns = count(start), lengths[part].tolist(), returns[part].tolist()
            file.write(b"".join(map(b"%d,%d,%a\n".__mod__, zip(*columns, strict=False))))


def _read_returns(path: Path) -> NDArray[Any]:
    try:
        rows = path.read_bytes().splitlines()[1:]
        return np.loadtxt(rows, _ROW, delimiter=",", ndmin=1) if rows else np.zeros(0, _ROW)
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None


def _read_pay(path: Path) -> PayHistory | None:
    if not path.is_file():
        return None
    return converted(archive.load(path, _PAY_FORMAT, 1), PayHistory, path)


def read_record(folder: Folder) -> Record:
    expect("the run", folder, str | os.PathLike, "the path of a run folder, such as result.folder")
    path = Path(folder, "run.json")
    if not path.is_file():
        cause = "it has no run.json" if path.parent.is_dir() else "there is no such folder"
        if path.with_name("sweep.json").is_file():
            cause = (
                "it holds a sweep. The command that began it finishes it, and `weightmax run` "
                "with one row's settings and seed gives that run's folder"
            )
        raise InputError(f"{folder} is not a run folder: {cause}")
    record = read_json(path)
    archive.check_version(path, record, _FORMAT, VERSION)
    return converted(record, Record, path)


def converted[Shape](content: Any, kind: type[Shape], path: Path) -> Shape:
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is damaged: {error}") from None


def is_finished(folder: Folder) -> bool:
    return Path(folder, "result.json").is_file()


def resume_command(folder: Folder) -> str:
    """What a user can type to go on with the run."""
    imports = [word for module in allowed_imports().values() for word in ("--import", module)]
    return " ".join(map(quoted, ["weightmax", "resume", os.fspath(folder), *imports]))


def load_failure(folder: Path) -> tuple[Failure, NDArray[np.float64], NDArray[np.int64]]:
    """Why a run failed, and the returns and lengths of its episodes up to there."""
    failure = converted(read_json(folder / FAILURE), Failure, folder / FAILURE)
    episodes = _read_returns(folder / "returns.csv")
    return failure, episodes["return"], episodes["steps"]


def load_run(folder: Folder) -> Result:
    """Open the result that is stored in a finished run's folder. None of the user's code is run.

    Raises:
        InputError: The folder holds no run, the run has failed or not finished, or a file is
            damaged or from a later release.

    Example:
        >>> result = weightmax.load_run("runs/mux6")
        >>> result.final_return, result.weights["out0"]["weights"]
    """
    record, path = read_record(folder), Path(folder)
    if not is_finished(path):
        if (path / FAILURE).is_file():
            failure, *_ = load_failure(path)
            raise InputError(f"the run in {path} failed, and has no result: {failure.error}")
        raise InputError(f"the run in {path} has not finished; `{resume_command(path)}` goes on")
    summary = converted(read_json(path / "result.json"), _Summary, path / "result.json")
    episodes = _read_returns(path / "returns.csv")
    result = Result(
        settings=run_inputs.settings(path, record),
        engine=summary.engine,
        steps=summary.steps,
        returns=episodes["return"].copy(),
        lengths=episodes["steps"].copy(),
        weights=archive.load(path / "weights.msgpack.zst", run_inputs.WEIGHTS, VERSION),
        messages=summary.messages,
        metrics={
            key: math.nan if value is None else value for key, value in summary.metrics.items()
        },
        seconds=summary.seconds,
        folder=path,
        topology=run_inputs.topology(path, record),
        notes=summary.notes,
        derived=record.derived,
        start=record.start,
        examples=record.examples,
        pay=_read_pay(path / _PAY),
    )
    if result.fingerprint != summary.fingerprint:
        raise InputError(
            f"{path} is damaged: returns.csv and weights.msgpack.zst do not match "
            "the fingerprint in result.json"
        )
    return result


def rebuild(
    folder: Folder, changes: Changes | None = None, *, replay: bool = True, **options: Any
) -> Simulation:
    """The simulation of a run folder, before its first tick. `options` go to `Simulation`.

    With `replay`, a run that it would not repeat is refused.
    """
    record, path = read_record(folder), Path(folder)
    if replay and record.pace is not None:
        raise InputError(
            f"the run in {path} was paced by the wall clock, so it cannot be replayed; "
            "to see inside such a run, record a trace while it runs"
        )
    given = {name: option for name, option in options.items() if option is not None}
    run_inputs.check_passed(path, record, changes, given)
    if "graph" not in given:
        given["graph"] = run_inputs.topology(path, record)
    if record.own_start and "start_from" not in given:
        given["start_from"] = run_inputs.start(path)
    given = {"engine": record.engine, "pace": record.pace, "warn": not replay} | given
    simulation = Simulation(run_inputs.settings(path, record, changes), **given)
    run_inputs.check_same_env(path, record, simulation)
    # Some notes were about inputs as the user gave them, which the folder has in another form.
    simulation.first_notes = list(dict.fromkeys(record.notes + simulation.first_notes))
    return simulation
