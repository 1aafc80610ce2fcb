"""What the runs of a sweep need besides their settings, so that workers need no shared disk."""

import functools
import hashlib
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

import cloudpickle

from weightmax.agents.errors import InputError
from weightmax.config.loading import PATH_KEYS, flat, load_settings
from weightmax.config.settings import Settings
from weightmax.plugins import imports
from weightmax.sweeps import identity
from weightmax.sweeps.design import plain

_imported: dict[str, tuple[str, Path]] = {}
"""A cluster's worker outlives sweeps. By module, the version last sent and where it is."""


@dataclass
class Luggage:
    objects: bytes
    """The `graph` and `env` given in Python, pickled, so that each run has its own copy."""
    hashes: dict[str, str]
    """Of those objects, and the version of weightmax."""
    files: dict[str, bytes] = field(default_factory=dict)
    """By the path that the settings give."""
    allowed: list[str] = field(default_factory=list)
    """Modules, by name or by path."""
    sources: dict[Path, dict[Path, bytes]] = field(default_factory=dict)
    """By the folder of each allowed path, the modules that have been imported from there."""
    registered: dict[str, bytes] = field(default_factory=dict)
    """Gymnasium's entries for the environments, which a script or notebook may have made."""
    handed_over: dict[str, bytes] = field(default_factory=dict)
    """Classes and functions that were given in place of their names."""

    @classmethod
    def of(cls, graph: Any, env: Any) -> "Luggage":
        objects = _pickled({"graph": graph, "env": env}, "the graph or the environment")
        hashes = {"weightmax": _version()}
        if graph is not None:
            hashes["the graph object"] = identity.of_graph(graph)
        if env is not None:
            hashes["the env object"] = identity.of_env(env)
        return cls(objects, hashes)

    def pack(self, points: Sequence[Settings]) -> list[dict[str, Any]]:
        """Take what these points need. Returns, for each, all that decides its results."""
        import gymnasium

        self.allowed = imports.allowed_imports()
        folders = {Path(entry).parent for entry in self.allowed if Path(entry).is_absolute()}
        self.sources = {folder: _modules_from(folder) for folder in sorted(folders)}
        code = {
            str(name): identity.digest(text)
            for texts in self.sources.values()
            for name, text in texts.items()
        }
        # A graph may name these too. One that cannot travel matters only to a run that needs it.
        for name, thing in imports.handed_over.items():
            with suppress(InputError):
                self.handed_over[name] = _pickled(thing, name)
        digests, inputs = {}, []
        for settings in points:
            values = dict(flat(plain(settings)))
            env_id, named = settings.env.id or "", [*values.values()]
            if (spec := gymnasium.registry.get(env_id)) is not None:
                self.registered[spec.id] = _pickled(spec, f"the environment {spec.id}")
            if (spec := gymnasium.registry.get(env_id.rpartition(":")[2])) is not None:
                named.append(spec.entry_point)
            for key, path in _paths(values).items():
                if path not in digests and (file := Path(path).expanduser()).is_file():
                    digests[path] = identity.digest(self.files.setdefault(path, file.read_bytes()))
                values[key] = digests.get(path, path)
            del values["seed"], values["description"]
            inputs.append(values | self.hashes | code | identity.of_code(named))
        return inputs

    def unpack_code(self) -> list[str]:
        """Make the sender's code known in a worker. Returns what went wrong, if anything did."""
        import gymnasium

        if (theirs := self.hashes["weightmax"]) != _version():
            raise InputError(f"its worker has weightmax {_version()}, and the sweep has {theirs}")
        homes = {folder: _home(folder, texts) for folder, texts in self.sources.items()}
        troubles = []
        for entry in self.allowed:
            path = Path(entry)
            try:
                imports.allow_import(
                    homes[path.parent] / path.name if path.is_absolute() else entry
                )
            except InputError as error:
                troubles.append(str(error))
        for known, sent in [
            (gymnasium.registry, self.registered),
            (imports.handed_over, self.handed_over),
        ]:
            for name, data in sent.items():
                try:
                    known[name] = cloudpickle.loads(data)
                except Exception as error:
                    known.pop(name, None)
                    troubles.append(f"the worker could not load {name}: {error}")
        return troubles

    def unpack_objects(self) -> dict[str, Any]:
        return cloudpickle.loads(self.objects)  # type: ignore[no-any-return]

    def unpack_files(self, settings: Settings, folder: Path) -> Settings:
        """The settings, with copies in `folder` in place of the files that they name."""
        copies = {}
        for key, path in _paths(dict(flat(plain(settings)))).items():
            if path in self.files:
                copies[key] = str(_write(folder / key / Path(path).name, self.files[path]))
        return load_settings(settings, copies) if copies else settings


@functools.cache
def _version() -> str:
    return version("weightmax")


def _pickled(value: Any, subject: str) -> bytes:
    try:
        return cloudpickle.dumps(value)  # type: ignore[no-any-return]
    except Exception as error:
        raise InputError(f"{subject} cannot be copied for each run: {error}") from None


def _write(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def _paths(values: dict[str, Any]) -> dict[str, str]:
    return {key: values[key] for key in PATH_KEYS if isinstance(values.get(key), str)}


def _module_name(file: Path) -> str:
    return ".".join(file.with_suffix("").parts).removesuffix(".__init__")


def _modules_from(folder: Path) -> dict[Path, bytes]:
    texts = {}
    for name, module in list(sys.modules.items()):
        origin = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(origin, str) and origin.startswith(str(folder)) and origin.endswith(".py"):
            file = Path(origin.removeprefix(str(folder)).lstrip("/\\"))
            if _module_name(file) == name and Path(origin).is_file():
                texts[file] = Path(origin).read_bytes()
    return texts


@functools.cache
def _scratch() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="weightmax-")


def _home(folder: Path, texts: dict[Path, bytes]) -> Path:
    """A folder to import these modules from: their own if it is here and unchanged, or a copy."""
    stamp = hashlib.sha256(repr([folder, texts]).encode()).hexdigest()
    names = list(map(_module_name, texts))
    if all(_imported.get(name, ("",))[0] == stamp for name in names):
        return _imported[names[0]][1] if names else folder
    home = folder
    # Python's cached bytecode can miss a quick edit, so a second version is always a copy.
    if _imported.keys() & names or not all(_holds(folder / file, texts[file]) for file in texts):
        home = Path(_scratch().name, stamp)
        for file, text in texts.items():
            _write(home / file, text)
    else:
        # Another process may have cached the version before this one.
        for file in texts:
            with suppress(OSError):
                Path(cache_from_source(str(folder / file))).unlink()
    for name in names:
        if name in _imported:
            sys.modules.pop(name, None)
        _imported[name] = stamp, home
    return home


def _holds(path: Path, text: bytes) -> bool:
    try:
        return path.read_bytes() == text
    except OSError:
        return False
