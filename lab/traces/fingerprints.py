"""Fingerprints taken along a run, against which a replay checks itself."""

from pathlib import Path
from typing import Self

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.archive import check_version
from weightmax.simulation import Simulation, Watcher
from weightmax.storage import run_folder

FORMAT, VERSION = "weightmax hashes", 1
FIRST_MILESTONE = 256
"""Each later one is at twice the step, so a check at most doubles a replay."""


def stored_hashes(folder: Path) -> dict[int, str]:
    """By step, in order, with the final fingerprint if the run has finished."""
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


class Fingerprints(Watcher):
    """Keeps a run folder's `hashes.json` while its `with` block advances `simulation`."""

    def __init__(self, simulation: Simulation, folder: Path) -> None:
        self.simulation, self.path = simulation, folder / "hashes.json"
        self.hashes = {
            step: digest
            for step, digest in stored_hashes(folder).items()
            if step <= simulation.steps
        }
        self._next = max(FIRST_MILESTONE, 1 << simulation.steps.bit_length())

    def __enter__(self) -> Self:
        self.simulation.watchers.insert(0, self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.simulation.watchers.remove(self)
        if not (kind and issubclass(kind, OSError)):
            self.flush()

    def next_stop(self, simulation: Simulation) -> int:
        return self._next * simulation.society.step

    def look(self, simulation: Simulation) -> None:
        if simulation.tick == self.next_stop(simulation):
            self.hashes[self._next] = simulation.result().fingerprint
            self._next *= 2

    def flush(self) -> None:
        if self.hashes:
            stored = {"format": FORMAT, "version": VERSION, "fingerprints": self.hashes}
            run_folder.write_json(self.path, stored)
