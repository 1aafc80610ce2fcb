"""Checkpoints: where a run had got to, and a dump of its state to get there quickly.

The dump mirrors the memory of the code that wrote it, so it is read only under the same `layout`.
The rest never changes form. From it any release can reach the same tick by replaying the run.
"""

import hashlib
import time
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from weightmax.agents.errors import InputError
from weightmax.envs.digest import state_digest
from weightmax.runtime.formats import archive
from weightmax.simulation import Simulation, Watcher
from weightmax.storage import identity, run_folder

FILE = "checkpoint.msgpack.zst"
EVERY = 30.0
"""Seconds between checkpoints, by default."""

_FORMAT, _VERSION = "weightmax checkpoint", 1
_GREATEST_SHARE = 0.05
"""Of a run's time that goes to writing checkpoints, by default."""


class Checkpoint(msgspec.Struct):
    tick: int
    steps: int
    seconds: float
    fingerprint: str
    layout: str
    dump: dict[str, bytes]


def layout_of(simulation: Simulation) -> str:
    """A hash of all that shapes the state. When a run ends, and where its files lie, do not."""
    blueprint, digest = simulation.blueprint, hashlib.sha256()
    digest.update((identity.product_code() + identity.own_code(simulation)).encode())
    shaping = msgspec.structs.asdict(simulation.settings)
    for name in ("description", "episodes", "steps", "env"):
        del shaping[name]
    kinds = [type(agent).__qualname__ for agent in simulation.agents.values()]
    hosted = simulation.world.hosted is not None
    digest.update(repr([shaping, kinds, hosted, blueprint.sizes()]).encode())
    digest.update(blueprint.edges.source.tobytes() + blueprint.edges.target.tobytes())
    return digest.hexdigest()[:16]


def save(folder: Path, simulation: Simulation) -> None:
    for watcher in simulation.watchers:
        watcher.flush()
    checkpoint = Checkpoint(
        tick=simulation.tick,
        steps=simulation.steps,
        seconds=simulation.seconds,
        fingerprint=simulation.result().fingerprint,
        layout=layout_of(simulation),
        dump=_dump(simulation),
    )
    archive.save(folder / FILE, _FORMAT, _VERSION, msgspec.structs.asdict(checkpoint))


def _dump(simulation: Simulation) -> dict[str, bytes]:
    """Empty if a Python agent keeps something that cannot be stored. A replay then stands in."""
    try:
        parts: dict[str, Any] = simulation.society.state()
    except InputError:
        return {}
    parts["run"] = {
        "returns": simulation.returns,
        "lengths": simulation.lengths,
        "kept": _kept(simulation),
    }
    return {name: archive.pack(parts.pop(name)) for name in list(parts)}


def load(folder: Path) -> Checkpoint | None:
    if not (path := folder / FILE).exists():
        return None
    try:
        return run_folder.converted(archive.load(path, _FORMAT, _VERSION), Checkpoint, path)
    except InputError as error:
        raise InputError(f"{error}. Without that file, the run starts again from step 0") from None


def restore(simulation: Simulation, checkpoint: Checkpoint) -> bool:
    """Load the dump into a new simulation, and say if that was enough.

    An environment is brought back by playing its episode again. That fails if it is not repeatable
    or remembers earlier episodes, and the simulation is then of no more use.
    """
    if checkpoint.layout != layout_of(simulation) or not checkpoint.dump:
        return False
    parts = {name: archive.unpack(packed) for name, packed in checkpoint.dump.items()}
    run = parts.pop("run")
    simulation.history = [(run["returns"], run["lengths"].astype(np.int64))]
    simulation.seconds = checkpoint.seconds
    simulation.intervener.catch_up(checkpoint.steps, len(run["returns"]))
    try:
        simulation.society.restore(parts)
    except InputError:
        return False
    return bool(_kept(simulation) == run["kept"])


def _kept(simulation: Simulation) -> str | None:
    return state_digest(simulation.blueprint.env) if simulation.world.hosted else None


class Checkpointer(Watcher):
    """Saves `every` so many seconds; by default every `EVERY`, or less often if saving is slow."""

    def __init__(self, folder: Path, every: float | None) -> None:
        self.folder, self.every = folder, every
        self._due = time.monotonic() + (EVERY if every is None else every)

    def look(self, simulation: Simulation) -> None:
        if (began := time.monotonic()) >= self._due and not simulation.finished:
            save(self.folder, simulation)
            now = time.monotonic()
            usual = max(EVERY, (now - began) / _GREATEST_SHARE)
            self._due = now + (usual if self.every is None else self.every)
