"""One run of a sweep, and all that it needs, wherever it is done."""

import functools
import hashlib
import io
import json
import tempfile
import threading
import uuid
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from types import FunctionType
from typing import Any

import cloudpickle
lazy import gymnasium

from weightmax.agents.errors import InputError, SimulationError
from weightmax.config.loading import flat, load_settings, names_file
from weightmax.config.settings import Settings
from weightmax.formatting import to_json
from weightmax.interrupts import Terminated
from weightmax.jit import sources
from weightmax.plugins import imports
from weightmax.storage import identity
from weightmax.sweeps import modules
from weightmax.sweeps.design import plain
from weightmax.sweeps.results import curve_of
lazy from weightmax.analysis import analyze
lazy from weightmax.simulation import Simulation

type Outcome = dict[str, Any]
"""`summary` and `curve`, or `error`."""

_LIBRARIES = ("numpy", "numba", "gymnasium")
_THIS_PROCESS = uuid.uuid4().hex
_installing = threading.Lock()
_workers_product = functools.cache(identity.product_code)


@dataclass(frozen=True)
class Job:
    point: int
    seed: int
    settings: bytes
    """Pickled, since an option may be of a class that a worker has yet to be sent."""
    engine: str
    graph: str | None = None
    """The digest of its graph object, which the `Payload` holds."""
    analyze: bool = False
    refusal: str | None = None
    """Why its point could not be built, which can happen to a trial of a search."""

    @property
    def key(self) -> tuple[int, int]:
        return self.point, self.seed


type Ended = Generator[tuple[Job, Outcome]]
type Workers = Callable[[Sequence[Job]], Ended]
"""They do some jobs, and yield each as it ends."""


@dataclass
class Payload:
    """What the runs need besides their settings. Each worker is sent it once."""

    env: bytes
    """The `env` given in Python, pickled, so that each run has its own copy."""
    code: dict[str, str]
    """Digests of what all points share: weightmax, its libraries, and the `env` object."""
    sender: str = _THIS_PROCESS
    graphs: dict[str, bytes] = field(default_factory=dict)
    """The graphs given in Python, pickled, by their digests."""
    files: dict[str, bytes] = field(default_factory=dict)
    """By the path that the settings give."""
    file_digests: dict[str, str] = field(default_factory=dict)
    allowed: dict[str, str] = field(default_factory=dict)
    user_modules: dict[str, sources.Source] = field(default_factory=dict)
    registered: dict[str, bytes] = field(default_factory=dict)
    """Gymnasium's entries for the environments, which a script or notebook may have made."""
    handed_over: dict[str, bytes] = field(default_factory=dict)
    """Classes and functions that were given in place of their names."""

    @classmethod
    def of(cls, env: Any) -> Payload:
        sent = pickled(env, "the environment")
        code = {name: version(name) for name in ("weightmax", *_LIBRARIES)}
        code["weightmax's source"] = identity.product_code()
        if env is not None:
            code["the env object"] = _object_digest(env)
        return cls(sent, code)

    def add_graph(self, graph: Any) -> str:
        """Take a graph object, and return its digest."""
        sent = pickled(graph, "the graph")
        self.graphs[digest := _object_digest(graph)] = sent
        return digest

    def add_point(self, settings: Settings, graph: str | None) -> dict[str, Any]:
        """Take the files that a point names. Returns its settings, with digests in their place."""
        values = dict(flat(plain(settings)))
        for key, path in _paths(values).items():
            if path not in self.files and (file := Path(path).expanduser()).is_file():
                self.files[path] = file.read_bytes()
                digest = hashlib.sha256(self.files[path]).hexdigest()[:16]
                self.file_digests[path] = f"content with hash {digest}"
            values[key] = self.file_digests.get(path, path)
        del values["seed"], values["description"]
        return values if graph is None else values | {"the graph object": graph}

    def add_code(self, simulation: Simulation) -> dict[str, str]:
        """Take the code that a point uses. Returns the digests of all that its runs depend on."""
        if spec := gymnasium.registry.get(simulation.settings.env.id or ""):
            self.registered[spec.id] = pickled(spec, f"the environment {spec.id}")
        # One that cannot travel matters only to a run that needs it.
        for name, thing in imports.handed_over.items():
            with suppress(InputError):
                self.handed_over[name] = self.handed_over.get(name) or pickled(thing, name)
        self.allowed = imports.allowed_imports()
        own, used = identity.code_of(identity.things_used_by(simulation))
        by_path = [name for name, source in self.allowed.items() if source != name]
        imported = sources.reached_from(by_path, sources.is_users)
        self.user_modules |= imported
        self.user_modules |= {name: used[name] for name in used if sources.is_users(name)}
        both = [own, sources.digest_of(imported.values())]
        return self.code | {"your code": sources.digest(map(str.encode, both))}

    def check_sendable(self) -> None:
        """Raise `InputError` unless workers would run the same code as this process."""
        for source in map(sources.source_at, sources.product_files()):
            if source.edited:
                raise InputError(
                    f"{source.path} has changed since weightmax was imported, so workers would "
                    "run other code than this process; restart Python"
                )
        modules.check_unedited(self.user_modules)

    def install_code(self) -> list[str]:
        """Make the sender's code known in a worker. Returns what went wrong, if anything did."""
        if self.code["weightmax's source"] != _workers_product():
            raise InputError(
                f"its worker's weightmax ({version('weightmax')}) is not the same code as the "
                f"sweep's ({self.code['weightmax']}); install the same on both"
            )
        modules.install(self.user_modules)
        troubles = []
        for name, source in self.allowed.items():
            try:
                imports.allow_import(source if source != name and Path(source).exists() else name)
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

    def simulation(
        self, settings: Settings, seed: int, engine: str, graph: str | None
    ) -> Simulation:
        objects = {"env": cloudpickle.loads(self.env)}
        if graph is not None:
            objects["graph"] = cloudpickle.loads(self.graphs[graph])
        return Simulation(settings, seed=seed, engine=engine, warn=False, **objects)

    def with_copied_files(self, settings: Settings, folder: Path) -> Settings:
        """The settings, with copies in `folder` in place of the files that they name."""
        copies = {}
        for number, (key, path) in enumerate(_paths(dict(flat(plain(settings)))).items()):
            if path in self.files:
                copy = folder / str(number) / PureWindowsPath(path).name  # It takes / and \.
                copy.parent.mkdir()
                copy.write_bytes(self.files[path])
                copies[key] = str(copy)
        return load_settings(settings, copies) if copies else settings


def perform(job: Job, payload: Payload) -> Outcome:
    """Do one run. Whatever goes wrong in it is its outcome."""
    if job.refusal is not None:
        return {"error": job.refusal}
    troubles: list[str] = []
    try:
        if payload.sender != _THIS_PROCESS:
            with _installing:
                troubles = payload.install_code()
        with tempfile.TemporaryDirectory(prefix="weightmax-") as folder:
            settings = payload.with_copied_files(cloudpickle.loads(job.settings), Path(folder))
            simulation = payload.simulation(settings, job.seed, job.engine, job.graph)
            with closing(simulation.blueprint.env):
                result, measures = simulation.run(), {}
                if job.analyze:
                    own = simulation.blueprint.env if result.settings.env.id is None else None
                    measures = analyze(result, env=own).measures
        summary = json.loads(to_json(result.summary()))
        summary["metrics"] |= measures
        return {"summary": summary, "curve": list(curve_of(result))}
    except InputError as error:
        return {"error": "; ".join([*troubles, str(error)])}
    except SimulationError as error:
        return {"error": str(error)}
    except Terminated:
        raise
    except (Exception, SystemExit) as error:
        return {"error": imports.described(error)}


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        # A Windows path cannot be unpickled on Linux, nor the other way round.
        if isinstance(thing, Path):
            return Path, (thing.as_posix(),)
        if isinstance(thing, FunctionType):
            identity.globals_used_by(thing)  # A script's function is sent with these.
        return super().reducer_override(thing)


def pickled(value: Any, subject: str) -> bytes:
    try:
        _Pickler(file := io.BytesIO()).dump(value)
    except Exception as error:
        raise InputError(f"{subject} cannot be copied for each run: {error}") from None
    return file.getvalue()


def _object_digest(thing: Any) -> str:
    """A graph's is the same in whatever order it was built."""

    class ByCode(_Pickler):
        # A script's own class would be pickled with a random number in it.
        def persistent_id(self, part: Any) -> str | None:
            if isinstance(part, type | FunctionType):
                return identity.code_of([part], installed=False)[0]
            return None

    if hasattr(thing, "adj"):
        # Functions among the attributes count as the user's code.
        items = [*thing.nodes(data=True), *thing.edges(data=True)]
        rows: list[Any] = [
            [*names, sorted(map(_attribute, data.items()))] for *names, data in items
        ]
        if not thing.is_directed() or thing.graph.get("as_listed"):
            rows.append("as listed" if thing.is_directed() else "undirected")
        return sources.digest(["\n".join(sorted(map(repr, rows))).encode()])
    ByCode(file := io.BytesIO()).dump(thing)
    return sources.digest([file.getvalue()])


def _attribute(item: tuple[Any, Any]) -> str:
    key, value = item
    return repr([key, getattr(value, "__qualname__", "code") if callable(value) else value])


def _paths(values: dict[str, Any]) -> dict[str, str]:
    return {key: value for key, value in values.items() if names_file(key, value)}
