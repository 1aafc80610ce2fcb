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
"""

import shutil
import time
from pathlib import Path
from typing import Self

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.archive import check_version
from weightmax.simulation import Simulation, Watcher
from weightmax.storage import checkpoints, run_folder

FORMAT, VERSION = "weightmax hashes", 1
FIRST_SPACING = 256
_MOST_CHECKPOINTS, _MOST_BYTES = 32, 32_000_000
_LEAST_SECONDS_APART = 1.0
_GREATEST_SHARE = 0.02
"""Of a run's time that goes to saving these checkpoints."""
_FINGERPRINTS_IN_A_SAVE = 30
"""About how many fingerprints could be taken in the time of one save."""


def stored_hashes(folder: Path) -> dict[int, str]:
    """The run's fingerprints by step, in order, with the final one if it has finished."""
    hashes, path = {}, folder / "hashes.json"
    try:
        if path.is_file():
            check_version(path, stored := run_folder.read_json(path), FORMAT, VERSION)
            hashes = {int(step): str(digest) for step, digest in stored["fingerprints"].items()}
        if (path := folder / "result.json").is_file():
            summary = run_folder.read_json(path)
            hashes[int(summary["steps"])] = str(summary["fingerprint"])
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from None
    return dict(sorted(hashes.items()))


def stored_checkpoints(folder: Path) -> dict[int, Path]:
    """The folder of each replay checkpoint, by step and in order."""
    found = (path for path in folder.glob("replay/*") if path.name.isdecimal())
    return dict(sorted((int(path.name), path) for path in found))


class ReplayCheckpointer(Watcher):
    """Keeps `hashes.json` and `replay/` in `folder` while its `with` block advances the run."""

    def __init__(self, simulation: Simulation, folder: Path) -> None:
        self.simulation, self.folder = simulation, folder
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
        for step, path in stored_checkpoints(self.folder).items():
            if step not in self.hashes:
                shutil.rmtree(path)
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
        step, began = self._next, time.process_time()
        self.hashes[step] = simulation.result().fingerprint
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
        began, path = time.process_time(), self.folder / "replay" / str(step)
        path.mkdir(parents=True)
        checkpoints.save(path, self.simulation)
        self._save_seconds = time.process_time() - began
        self._fits = _size(path) <= _MOST_BYTES
        kept = stored_checkpoints(self.folder)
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
