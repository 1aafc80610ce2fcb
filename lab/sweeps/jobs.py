"""One run of a sweep, packed so that a worker needs nothing from the sender's disk."""

import hashlib
import tempfile
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import cloudpickle

from weightmax.agents.errors import InputError, SimulationError
from weightmax.experiments import load_settings
from weightmax.settings import Settings
from weightmax.sweeps.design import PATH_KEYS, flat, plain
from weightmax.sweeps.results import curve_of

Outcome: TypeAlias = dict[str, Any]
"""`summary` and `curve`, or `error`."""


@dataclass
class Luggage:
    """What the runs of a sweep need besides their settings. A worker gets it once."""

    engine: str
    objects: bytes
    """The `graph` and `env` given in Python, pickled, so that each run has its own copy."""
    files: dict[str, bytes] = field(default_factory=dict)
    """By the path that the settings give."""
    registered: dict[str, bytes] = field(default_factory=dict)
    """Gymnasium's entries for the environments, which a script or notebook may have made."""

    def add(self, settings: Settings) -> None:
        import gymnasium

        for path in _paths(settings).values():
            if path not in self.files and Path(path).expanduser().is_file():
                self.files[path] = Path(path).expanduser().read_bytes()
        if (spec := gymnasium.registry.get(settings.env.id or "")) is not None:
            self.registered[spec.id] = pickled(spec, f"the environment {spec.id}")

    def digests(self) -> dict[str, str]:
        return {path: hashlib.sha256(data).hexdigest() for path, data in self.files.items()}


@dataclass(frozen=True)
class Job:
    point: int
    seed: int
    settings: Settings


def pickled(value: Any, subject: str) -> bytes:
    try:
        return cloudpickle.dumps(value)  # type: ignore[no-any-return]
    except Exception as error:
        raise InputError(f"{subject} cannot be copied for each run: {error}") from None


def _paths(settings: Settings) -> dict[str, str]:
    given = dict(flat(plain(settings)))
    return {key: given[key] for key in PATH_KEYS if isinstance(given.get(key), str)}


def perform(job: Job, luggage: Luggage) -> Outcome:
    """Whatever goes wrong in the run is its outcome."""
    import gymnasium

    from weightmax.simulation import Simulation

    try:
        for name, spec in luggage.registered.items():
            gymnasium.registry[name] = cloudpickle.loads(spec)
        with tempfile.TemporaryDirectory(prefix="weightmax-") as folder:
            settings = _with_files(job.settings, luggage.files, Path(folder))
            objects = cloudpickle.loads(luggage.objects)
            simulation = Simulation(settings, seed=job.seed, engine=luggage.engine, **objects)
            try:
                result = simulation.run()
            finally:
                simulation.blueprint.env.close()
        return {"summary": plain(result.summary()), "curve": list(curve_of(result))}
    except (InputError, SimulationError) as error:
        return {"error": str(error)}
    except (Exception, SystemExit) as error:
        return {"error": "".join(traceback.format_exception_only(error)).strip()}


def _with_files(settings: Settings, files: Mapping[str, bytes], folder: Path) -> Settings:
    copies = {}
    for key, path in _paths(settings).items():
        if path in files:
            copy = folder / key / Path(path).name
            copy.parent.mkdir()
            copy.write_bytes(files[path])
            copies[key] = str(copy)
    return load_settings(settings, copies)
