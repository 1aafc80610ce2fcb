"""A run's inputs in its folder: settings, graph, first weights, and the files that it reads.

Objects cannot be stored, since nothing is ever pickled. The folder lists those to be passed again.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from weightmax.agents.errors import InputError
from weightmax.config.defaults import with_defaults
from weightmax.config.loading import Changes, load_settings
from weightmax.config.settings import Settings
from weightmax.plugins.imports import name_of
from weightmax.results import Weights
from weightmax.runtime.formats import archive
from weightmax.runtime.graph.topology import Topology
lazy from weightmax.simulation import Simulation

VERSION = 1
WEIGHTS = "weightmax weights"
_GRAPH, _OPTIONS = "weightmax graph", "weightmax options"
_FILE_OPTIONS = ("map", "data")


class Copied(msgspec.Struct):
    name: str
    sha256: str


class Record(msgspec.Struct, kw_only=True):
    """`run.json`."""

    format: str
    version: int
    engine: str
    pace: float | None = None
    versions: dict[str, str] = {}
    platform: str = ""
    env: str | None = None
    own_graph: bool
    own_start: bool
    own_options: bool = False
    files: dict[str, Copied] = {}
    pass_again: list[str] = []
    """`env`, `graph`, or a key of `env.options`, in full."""
    settings: dict[str, Any]
    derived: dict[str, Any] = {}
    start: str | None = None
    notes: list[str] = []
    examples: dict[str, Any] | None = None


def store(folder: Path, simulation: Simulation) -> dict[str, Any]:
    """Write what JSON cannot hold beside `run.json`, and return the record's fields about it."""
    blueprint, env = simulation.blueprint, simulation.settings.env
    pass_again = ["env"] if env.id is None else []
    if blueprint.from_graph and not _store_graph(folder, blueprint.topology):
        pass_again.append("graph")
    if simulation.started_from:
        archive.save(folder / "start.msgpack.zst", WEIGHTS, VERSION, simulation.started_from)
    shown, files, packed = dict(env.options), {}, {}
    for key, value in env.options.items():
        if isinstance(value, os.PathLike):
            value = shown[key] = os.fspath(value)
        if key in _FILE_OPTIONS and isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113
            files[key] = _copy(Path(value), folder / "inputs" / key)
        elif not _survives_json(value):
            shown[key] = f"<{type(value).__name__}>"
            if _can_pack(value):
                packed[key] = value
            else:
                pass_again.append(f"env.options.{key}")
    for number, (key, table) in enumerate(_delay_files(simulation.settings).items()):
        if (path := Path(table["file"]).expanduser()).is_file():  # an unused one may be missing
            files[key] = _copy(path, folder / "inputs" / f"delays-{number}")
    if packed:
        archive.save(folder / "options.msgpack.zst", _OPTIONS, VERSION, packed)
    return {
        "env": _described(simulation),
        "own_graph": blueprint.from_graph,
        "own_start": bool(simulation.started_from),
        "own_options": bool(packed),
        "files": files,
        "derived": blueprint.derived,
        "start": simulation.start,
        "notes": simulation.first_notes,
        "examples": getattr(blueprint.env.unwrapped, "examples_shown", None),
        "pass_again": pass_again,
        "settings": replace(simulation.settings, env=replace(env, options=shown)),
    }


def _delay_files(settings: Settings) -> dict[str, dict[str, Any]]:
    """By dotted key, the distributions that name a file."""
    tables: dict[str, Any] = {
        f"timing.distributions.{name}": one for name, one in settings.timing.distributions.items()
    }
    changes = {f"interventions.{name}": one for name, one in settings.interventions.items()}
    for key, owner in ({"timing": settings.timing} | changes).items():
        for way in ("spike", "reward"):
            tables[f"{key}.{way}.distribution"] = getattr(owner, way).distribution
    return {key: table for key, table in tables.items() if table and "file" in table}


def _survives_json(value: Any) -> bool:
    try:
        return repr(json.loads(json.dumps(value, allow_nan=False))) == repr(value)
    except TypeError, ValueError:
        return False


def _can_pack(value: Any) -> bool:
    try:
        archive.pack(value)
    except TypeError, ValueError:
        return False
    return True


def _copy(original: Path, folder: Path) -> Copied:
    folder.mkdir(parents=True)
    with original.open("rb") as source, archive.replacing(folder / original.name) as copy:
        shutil.copyfileobj(source, copy)
    return Copied(original.name, _digest(folder / original.name))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _store_graph(folder: Path, topology: Topology) -> bool:
    """Whether that could be done in full: a node's attribute may be an object with no name."""
    attributes: dict[str, dict[int, Any]] = {}
    whole = True
    for key, values in topology.node_attributes.items():
        for node, value in values.items():
            kept = name_of(value) if hasattr(value, "__qualname__") else value
            if _can_pack(kept):
                attributes.setdefault(key, {})[node] = kept
            else:
                whole = False
    fields = ("names", "sensors", "outputs", "source", "target", "edge_attributes", "labels")
    stored = {name: getattr(topology, name) for name in fields} | {"node_attributes": attributes}
    if topology.action_sensors:
        stored["action_sensors"] = topology.action_sensors
    if topology.distributions:
        stored["distributions"] = list(topology.distributions)
    archive.save(folder / "graph.msgpack.zst", _GRAPH, VERSION, stored)
    return whole


def _described(simulation: Simulation) -> str:
    sizes = simulation.blueprint.topology.sensors, simulation.blueprint.topology.outputs
    return "{} (sensors: {}, outputs: {})".format(
        type(simulation.blueprint.env.unwrapped).__name__, *sizes
    )


def settings(folder: Path, record: Record, changes: Changes | None = None) -> Settings:
    """The run's settings, with their files now those in the folder."""
    try:
        # Only release 0.1.0 stored settings without this key.
        stored = load_settings({"compatibility": "0.1.0"} | record.settings)
    except InputError as error:
        raise InputError(f"{folder / 'run.json'} is damaged, or too new: {error}") from None
    # A run that was stored without these keys had none of what they add.
    stored = replace(
        stored,
        network=with_defaults(stored.network, recent_actions=0, weight_scale=1.0),
        learning=with_defaults(stored.learning, scale_one_hots=False),
    )
    options = dict(stored.env.options)
    if record.own_options:
        options |= archive.load(folder / "options.msgpack.zst", _OPTIONS, VERSION)
    for key in record.files.keys() & _FILE_OPTIONS:
        options[key] = _intact(folder / "inputs" / key, record.files[key])
    for number, (key, table) in enumerate(_delay_files(stored).items()):
        if key in record.files:
            table["file"] = _intact(folder / "inputs" / f"delays-{number}", record.files[key])
    stored = replace(stored, env=replace(stored.env, options=options))
    return load_settings(stored, changes) if changes else stored


def _intact(folder: Path, copied: Copied) -> str:
    """The full path of a file that was copied into `folder`."""
    path = folder / Path(copied.name).name
    if not path.is_file():
        raise InputError(f"{path} is missing")
    if _digest(path) != copied.sha256:
        raise InputError(f"{path} is damaged: it has changed since the run began")
    return str(path.resolve())


def topology(folder: Path, record: Record) -> Topology | None:
    if not record.own_graph:
        return None
    return Topology(**archive.load(folder / "graph.msgpack.zst", _GRAPH, VERSION))


def start(folder: Path) -> Weights:
    return archive.load(folder / "start.msgpack.zst", WEIGHTS, VERSION)  # type: ignore[no-any-return]


def check_passed(
    folder: str | os.PathLike[str],
    record: Record,
    changes: Changes | None,
    objects: Mapping[str, Any],
) -> None:
    given = {*(changes or {}), *(name for name, thing in objects.items() if thing is not None)}
    if given & {"env", "env.id"}:
        given |= {key for key in record.pass_again if key.startswith("env")}
    missing = [key for key in record.pass_again if key not in given]
    arguments = [f"{key}=..." for key in missing if "." not in key]
    if options := ", ".join(f"{key!r}: ..." for key in missing if "." in key):
        arguments.append(f"changes={{{options}}}")
    if arguments:
        raise InputError(
            f"the run in {folder}, on {record.env}, was given Python objects that a folder cannot "
            f"hold. Open it from Python, and pass them again: {', '.join(arguments)}"
        )


def check_same_env(folder: Path, record: Record, simulation: Simulation) -> None:
    if "env" in record.pass_again and (now := _described(simulation)) != record.env:
        raise InputError(f"the run in {folder} was on {record.env}, not on {now}")
