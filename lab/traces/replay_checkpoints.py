"""What a run leaves in its folder so that any part of it can be replayed quickly and checked.

At every multiple of a *spacing*, the run notes its fingerprint in `hashes.json` and saves a
checkpoint in `replay/STEP/`. A replay starts from the last checkpoint before the steps that it
wants, and checks itself against the first fingerprint after them.

The spacing starts at 256 steps and only ever doubles. While the run covers it too quickly for a
checkpoint to be worth its cost, it doubles at each stop and nothing is saved, so a short run has
only the fingerprints of steps 256, 512, 1024 and so on. It also doubles when the checkpoints
become too many or too large, and every other one is then deleted. For example, a run of a million
steps may end with checkpoints at the 30 multiples of 32,768. Since spacings are powers of two, any
two runs have fingerprints at common steps, by which `trace diff` finds where they part.

A task of one-step episodes has millions of returns, which would make each stop slower and each
checkpoint larger than the last. So the returns are hashed as they come, and are stored once, beside
the checkpoints: `replay/returns-STEP.msgpack.zst` has those since the previous such file.
"""

import hashlib
import shutil
import time
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.results import fingerprint_of
from weightmax.runtime.formats import archive
from weightmax.simulation import Simulation, Watcher
from weightmax.storage import checkpoints, run_folder

FORMAT, VERSION = "weightmax hashes", 1
_RETURNS_FORMAT = "weightmax returns"
FIRST_SPACING = 256
_MOST_CHECKPOINTS, _MOST_BYTES = 32, 32_000_000
_LEAST_SECONDS_APART = 0.5
_GREATEST_SHARE = 0.03
"""Of a run's time that goes to saving these checkpoints."""
_FINGERPRINTS_IN_A_SAVE = 30
"""About how many fingerprints could be taken in the time of one save."""


def stored_hashes(folder: Path) -> dict[int, str]:
    """The run's fingerprints by step, in order, with the final one if it has finished."""
    hashes, path = {}, folder / "hashes.json"
    try:
        if path.is_file():
            archive.check_version(path, stored := run_folder.read_json(path), FORMAT, VERSION)
            hashes = {int(step): str(digest) for step, digest in stored["fingerprints"].items()}
        if (path := folder / "result.json").is_file():
            summary = run_folder.read_json(path)
            hashes[int(summary["steps"])] = str(summary["fingerprint"])
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from None
    return dict(sorted(hashes.items()))


class Fingerprinter:
    """Gives `Result.fingerprint` at later and later steps of one run, hashing each return once."""

    def __init__(self) -> None:
        self._digest, self._hashed = hashlib.sha256(), 0

    def take_in_returns(self, simulation: Simulation) -> None:
        self._digest.update(simulation.episodes_since(self._hashed)[0].tobytes())
        self._hashed = simulation.episodes

    def of(self, simulation: Simulation) -> str:
        self.take_in_returns(simulation)
        return fingerprint_of(self._digest, simulation.weights())


class ReplayCheckpoints:
    """The folder `replay/` of a run."""

    def __init__(self, run: Path) -> None:
        self.path = run / "replay"
        self._returns: dict[int, tuple[NDArray[Any], NDArray[Any]]] = {}

    def _by_step(self, prefix: str, suffix: str) -> dict[int, Path]:
        found = {
            path.name.removeprefix(prefix).removesuffix(suffix): path
            for path in self.path.glob(f"{prefix}*{suffix}")
        }
        return dict(sorted((int(step), path) for step, path in found.items() if step.isdecimal()))

    def folders(self) -> dict[int, Path]:
        """Of the checkpoints, by step and in order."""
        return self._by_step("", "")

    def _returns_files(self) -> dict[int, Path]:
        return self._by_step("returns-", ".msgpack.zst")

    def history(self, step: int) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        """The returns and the lengths that were stored up to `step`, in pieces."""
        files = {at: path for at, path in self._returns_files().items() if at <= step}
        for at in files.keys() - self._returns.keys():
            self._returns[at] = archive.load(files[at], _RETURNS_FORMAT, VERSION)
        return [self._returns[at] for at in files]

    def save(self, simulation: Simulation, step: int, episodes_stored: int) -> None:
        (folder := self.path / str(step)).mkdir(parents=True)
        new = simulation.episodes_since(episodes_stored)
        archive.save(self.path / f"returns-{step}.msgpack.zst", _RETURNS_FORMAT, VERSION, new)
        history = simulation.history
        try:
            simulation.history = [simulation.episodes_since(simulation.episodes)]
            checkpoints.save(folder, simulation)
        finally:
            simulation.history = history

    def restore(self, simulation: Simulation, step: int) -> bool:
        """Bring a new `simulation` to `step`. If that fails, it is of no more use."""
        try:
            checkpoint, history = checkpoints.load(self.path / str(step)), self.history(step)
            episodes = sum(len(returns) for returns, _ in history)
            simulation.intervener.catch_up(step, episodes)
            if checkpoint is None:
                return False
            checkpoints.restore(simulation, checkpoint)
        except InputError:
            return False
        simulation.history += history
        return simulation.episodes == episodes

    def delete_after(self, step: int) -> None:
        for at, folder in self.folders().items():
            if at > step:
                shutil.rmtree(folder)
        for at, file in self._returns_files().items():
            if at > step:
                file.unlink()


class ReplayCheckpointer(Watcher):
    """Keeps `hashes.json` and `replay/` in `folder` while its `with` block advances the run."""

    def __init__(self, simulation: Simulation, folder: Path) -> None:
        self.simulation, self.folder = simulation, folder
        self._kept, self._fingerprinter = ReplayCheckpoints(folder), Fingerprinter()
        self.hashes = {
            step: digest
            for step, digest in stored_hashes(folder).items()
            if step <= simulation.steps
        }
        # A resumed run goes on at the spacing that it had reached.
        before, last = [0, 0, *self.hashes][-2:]
        self._spacing = max(FIRST_SPACING, last - before)
        self._next = self._next_multiple(simulation.steps)
        self._last_stop: float | None = None
        """In CPU seconds. The time to the first stop is not counted, as it may hold a compile."""
        self._save_seconds: float | None = None
        self._fits = True
        """False once a single checkpoint has been larger than all together may be."""

    def __enter__(self) -> Self:
        last = max(self.hashes, default=0)
        try:
            history = ReplayCheckpoints(self.folder).history(last)
        except InputError:  # no later checkpoint could be used without the damaged returns
            last, history = 0, []
        self._kept.delete_after(last)
        self._episodes_stored = sum(len(returns) for returns, _ in history)
        self.simulation.watchers.insert(0, self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.simulation.watchers.remove(self)
        if not (kind and issubclass(kind, OSError)):
            self.flush()

    def next_stop(self, simulation: Simulation) -> int:
        return self._next * simulation.society.step

    def look(self, simulation: Simulation) -> None:
        if simulation.tick != self.next_stop(simulation):
            return
        self._fingerprinter.take_in_returns(simulation)
        step, began = self._next, time.process_time()
        self.hashes[step] = self._fingerprinter.of(simulation)
        save_seconds = self._save_seconds or (time.process_time() - began) * _FINGERPRINTS_IN_A_SAVE
        since_last = began - (self._last_stop or began)
        too_soon = since_last < max(_LEAST_SECONDS_APART, save_seconds / _GREATEST_SHARE)
        if too_soon and step % (2 * self._spacing) == 0:
            self._spacing *= 2
        # Once there are checkpoints, none is left out for its cost: the spacing has just grown.
        if self._fits and not simulation.finished and (self._save_seconds or not too_soon):
            self._save(step)
        self._next = self._next_multiple(step)
        self._last_stop = time.process_time()

    def _next_multiple(self, step: int) -> int:
        return step - step % self._spacing + self._spacing

    def _save(self, step: int) -> None:
        began = time.process_time()
        self._kept.save(self.simulation, step, self._episodes_stored)
        self._episodes_stored = self.simulation.episodes
        self._save_seconds = time.process_time() - began
        kept = self._kept.folders()
        self._fits = _size(kept[step]) <= _MOST_BYTES
        while len(kept) > _MOST_CHECKPOINTS or sum(map(_size, kept.values())) > _MOST_BYTES:
            self._spacing *= 2
            for between in [each for each in kept if each % self._spacing]:
                shutil.rmtree(kept.pop(between))

    def flush(self) -> None:
        if self.hashes:
            stored = {"format": FORMAT, "version": VERSION, "fingerprints": self.hashes}
            run_folder.write_json(self.folder / "hashes.json", stored)


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())
