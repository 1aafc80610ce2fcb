"""One run of a sweep, wherever it is done."""

import tempfile
import threading
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from weightmax.agents.errors import InputError, SimulationError
from weightmax.config.settings import Settings
from weightmax.plugins.imports import described
from weightmax.sweeps.luggage import Luggage
from weightmax.sweeps.results import curve_of

Outcome: TypeAlias = dict[str, Any]
"""`summary` and `curve`, or `error`."""

_unpacking = threading.Lock()


@dataclass(frozen=True)
class Job:
    point: int
    seed: int
    settings: Settings
    engine: str


Ended: TypeAlias = Generator[tuple[Job, Outcome], None, None]


def perform(job: Job, luggage: Luggage, at_home: bool = False) -> Outcome:
    """Whatever goes wrong in the run is its outcome. `at_home` is in the sweep's own process."""
    from weightmax.simulation import Simulation

    troubles: list[str] = []
    try:
        if not at_home:
            with _unpacking:
                troubles = luggage.unpack_code()
        with tempfile.TemporaryDirectory(prefix="weightmax-") as folder:
            settings = luggage.unpack_files(job.settings, Path(folder))
            objects = luggage.unpack_objects()
            simulation = Simulation(
                settings, seed=job.seed, engine=job.engine, warn=False, **objects
            )
            with closing(simulation.blueprint.env):
                result = simulation.run()
        summary = msgspec.json.decode(msgspec.json.encode(result.summary(), enc_hook=float))
        return {"summary": summary, "curve": list(curve_of(result))}
    except InputError as error:
        return {"error": "; ".join([*troubles, str(error)])}
    except SimulationError as error:
        return {"error": str(error)}
    except (Exception, SystemExit) as error:
        return {"error": described(error)}
