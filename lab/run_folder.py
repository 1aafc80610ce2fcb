"""A run folder: what is needed to make the same simulation again, and what came out of it.

`run.json` is written before the first tick and `result.json` last, so a folder without the latter
is a run that has not finished. docs/formats.md describes each file.
"""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from weightmax.agents.errors import InputError
from weightmax.experiments import Changes, load_settings
from weightmax.results import Result
from weightmax.runtime import archive

if TYPE_CHECKING:
    from weightmax.simulation import Simulation

Folder = str | os.PathLike[str]

VERSION = 1
_LIBRARIES = ("weightmax", "numpy", "numba", "gymnasium", "trio", "networkx")


def claim(folder: Folder) -> Path:
    """Make `folder`, unless something is in it already."""
    path = Path(folder)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists, and is never overwritten; choose another folder")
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


def write_json(path: Path, content: Any) -> None:
    with archive.replacing(path) as file:
        file.write(msgspec.json.format(msgspec.json.encode(content, enc_hook=_recorded)) + b"\n")


def _recorded(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}:{value.__qualname__}"
    raise InputError(f"{value!r} cannot be written to a run folder")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path.parent} has no {path.name}") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None


def write_start(folder: Path, simulation: "Simulation") -> None:
    """Store the inputs, so that the folder does not depend on any file outside it."""
    blueprint = simulation.blueprint
    if blueprint.from_graph:
        topology = blueprint.topology
        stored = {name: getattr(topology, name) for name in topology.__dataclass_fields__}
        stored["node_attributes"] = {
            key: {
                node: msgspec.to_builtins(value, enc_hook=_recorded)
                for node, value in values.items()
            }
            for key, values in topology.node_attributes.items()
        }
        archive.save(folder / "graph.msgpack.zst", "weightmax graph", VERSION, stored)
    if simulation.started_from:
        archive.save(
            folder / "start.msgpack.zst", "weightmax weights", VERSION, simulation.started_from
        )
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    record = {
        "format": "weightmax run",
        "version": VERSION,
        "engine": simulation.engine_name,
        "own_graph": blueprint.from_graph,
        "own_start": bool(simulation.started_from),
        "versions": versions,
        "platform": f"{platform.system()} {platform.machine()}",
        "settings": simulation.settings,
    }
    write_json(folder / "run.json", record)


def write_result(folder: Path, result: Result) -> None:
    import polars as pl

    episodes = {"episode": np.arange(result.episodes), "steps": result.lengths}
    with archive.replacing(folder / "returns.csv") as file:
        file.write(pl.DataFrame(episodes | {"return": result.returns}).write_csv().encode())
    archive.save(folder / "weights.msgpack.zst", "weightmax weights", VERSION, result.weights)
    write_json(folder / "result.json", result.summary())


def read_record(folder: Folder) -> dict[str, Any]:
    path = Path(folder, "run.json")
    if not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no run.json")
    record = read_json(path)
    archive.check_version(path, record, "weightmax run", VERSION)
    if missing := {"engine", "own_graph", "own_start", "settings"} - record.keys():
        raise InputError(f"{path} is damaged: it lacks {', '.join(sorted(missing))}")
    return record  # type: ignore[no-any-return]


def load_run(folder: Folder) -> Result:
    """The result stored in a finished run's folder."""
    import polars as pl

    path, record = Path(folder), read_record(folder)
    if not (path / "result.json").is_file():
        raise InputError(f"the run in {path} has not finished; `weightmax resume {path}` goes on")
    summary = read_json(path / "result.json")
    weights = archive.load(path / "weights.msgpack.zst", "weightmax weights", VERSION)
    try:
        schema = {"episode": pl.Int64, "steps": pl.Int64, "return": pl.Float64}
        episodes = pl.read_csv((path / "returns.csv").read_bytes(), schema=schema)
        result = Result(
            settings=load_settings(record["settings"]),
            returns=episodes["return"].to_numpy(),
            lengths=episodes["steps"].to_numpy(),
            weights=weights,
            folder=path,
            **{key: summary[key] for key in ("engine", "steps", "messages", "metrics", "seconds")},
        )
        intact = result.fingerprint == summary["fingerprint"]
    except (pl.exceptions.PolarsError, FileNotFoundError, KeyError, TypeError) as error:
        raise InputError(f"returns.csv or result.json in {path} is damaged: {error}") from None
    if not intact:
        raise InputError(f"returns.csv and the weights in {path} do not match its fingerprint")
    return result


def rebuild(folder: Folder, changes: Changes | None = None, **options: Any) -> "Simulation":
    """The simulation of a run folder, before its first tick. `options` go to `Simulation`."""
    from weightmax.runtime.topology import Topology
    from weightmax.simulation import Simulation

    path, record = Path(folder), read_record(folder)
    if record["own_graph"]:
        stored = archive.load(path / "graph.msgpack.zst", "weightmax graph", VERSION)
        options.setdefault("graph", Topology(**stored))
    if record["own_start"] and "start_from" not in options:
        options["start_from"] = archive.load(
            path / "start.msgpack.zst", "weightmax weights", VERSION
        )
    return Simulation(record["settings"], changes, **{"engine": record["engine"], **options})
