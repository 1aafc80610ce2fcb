"""Checkpoints: how far a run had got, and the state from which it goes on.

The state is what the model defines: each agent's named arrays, and the messages under way as rows
(`runtime/post/snapshot.py`). So it outlives an edit or a release. Where it cannot be used, the
tick and the fingerprint let the run be replayed to the same point.
"""

import hashlib
import time
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from weightmax.agents.errors import InputError
from weightmax.config.loading import flat, names_delays
from weightmax.envs.digest import state_digest
from weightmax.runtime.formats import archive
from weightmax.simulation import Simulation, Watcher
from weightmax.storage import identity, migrations, run_folder

FILE = "checkpoint.msgpack.zst"
EVERY = 30.0
"""Seconds between checkpoints, by default."""

_FORMAT, _VERSION = "weightmax checkpoint", 2
_GREATEST_SHARE = 0.05
"""Of a run's time that goes to writing checkpoints, by default."""
_own_code: WeakKeyDictionary[Simulation, str] = WeakKeyDictionary()


class Checkpoint(msgspec.Struct):
    tick: int
    steps: int
    seconds: float
    fingerprint: str
    product_code: str | None = None
    origin: dict[str, str] = {}
    """What the state belongs to: the settings by dotted key, the network and the user's code."""
    state: dict[str, bytes] = {}
    """Empty if a Python agent keeps something that cannot be stored."""
    dump: dict[str, bytes] = {}
    """Format 1 has this, and none of the three above."""


def _origin(simulation: Simulation) -> dict[str, str]:
    """When a run ends, and where its files lie, do not matter to its state."""
    settings = msgspec.to_builtins(simulation.settings, enc_hook=repr)
    for name in ("description", "episodes", "steps", "env"):
        del settings[name]
    edges = simulation.blueprint.edges
    kinds = repr([type(agent).__qualname__ for agent in simulation.agents.values()]).encode()
    network = hashlib.sha256(kinds + edges.source.tobytes() + edges.target.tobytes())
    values = {key: repr(value) for key, value in flat(settings) if not names_delays(key, value)}
    return values | {
        "the network": network.hexdigest()[:16],
        "your code": own_code_of(simulation),
    }


def own_code_of(simulation: Simulation) -> str:
    """As it was when first asked for, since a user's code may change its globals as it runs."""
    if simulation not in _own_code:
        _own_code[simulation] = identity.own_code(simulation)
    return _own_code[simulation]


def save(folder: Path, simulation: Simulation) -> None:
    for watcher in simulation.watchers:
        watcher.flush()
    content = {
        "tick": simulation.tick,
        "steps": simulation.steps,
        "seconds": simulation.seconds,
        "fingerprint": simulation.result().fingerprint,
        "product_code": identity.product_code(),
        "origin": _origin(simulation),
        "state": _state(simulation),
    }
    archive.save(folder / FILE, _FORMAT, _VERSION, content)


def _state(simulation: Simulation) -> dict[str, bytes]:
    try:
        parts: dict[str, Any] = simulation.society.state()
    except InputError:
        return {}
    parts["run"] = {
        "returns": simulation.returns,
        "lengths": simulation.lengths,
        "kept": _kept(simulation),
        "pay": simulation.pay.state() if simulation.pay else None,
    }
    return {name: archive.pack(parts.pop(name)) for name in list(parts)}


def load(folder: Path) -> Checkpoint | None:
    if not (path := folder / FILE).exists():
        return None
    try:
        return run_folder.converted(archive.load(path, _FORMAT, _VERSION), Checkpoint, path)
    except InputError as error:
        raise InputError(f"{error}. Without that file, the run starts again from step 0") from None


def obstacle(simulation: Simulation, checkpoint: Checkpoint) -> str | None:
    """Why the checkpoint's state is not for this simulation, if it is not."""
    if checkpoint.dump:
        return None if simulation.pace else "the checkpoint comes from weightmax 0.1.0"
    # A setting that only one side knows has come with a release, and its default changes nothing.
    origin = _origin(simulation)
    if changed := [key for key, old in checkpoint.origin.items() if origin.get(key, old) != old]:
        return f"since the checkpoint there has been a change in {', '.join(changed)}"
    return None if checkpoint.state else "an agent keeps something that cannot be stored"


def restore(simulation: Simulation, checkpoint: Checkpoint) -> None:
    """Bring a simulation that has not got further than the checkpoint to its state.

    Raises:
        InputError: There is an `obstacle`, an array has the wrong shape, or the environment is not
            brought back by playing its episode again. The simulation is then of no more use.
    """
    if cause := obstacle(simulation, checkpoint):
        raise InputError(cause)
    stored = checkpoint.state or checkpoint.dump
    parts = {name: archive.unpack(packed) for name, packed in stored.items()}
    run = parts.pop("run")
    simulation.history = [(run["returns"], run["lengths"].astype(np.int64))]
    simulation.seconds = checkpoint.seconds
    if simulation.pay and run.get("pay"):
        simulation.pay.restore(run["pay"])
    else:  # A paced run of 0.1.0 counted nothing up to here, and a part would pass for the whole.
        simulation.pay = None
    simulation.intervener.catch_up(checkpoint.steps, len(run["returns"]))
    society = simulation.society
    society.restore(migrations.state_from_dump(parts, society) if checkpoint.dump else parts)
    if checkpoint.state and _kept(simulation) != run["kept"]:
        raise InputError(
            "playing its last episode again did not bring the environment back to its state"
        )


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
