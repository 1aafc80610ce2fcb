"""Making a run again from its folder, to record what was not recorded at the time."""

import itertools
import os
import tempfile
import weakref
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from weightmax.agents.errors import SimulationError
from weightmax.progress import progress_bar
from weightmax.storage import run_folder
from weightmax.traces.fingerprints import FIRST_MILESTONE, stored_hashes
from weightmax.traces.recorder import Recorder
from weightmax.traces.schedule import default_windows
from weightmax.traces.selection import FOREVER, Selection, Span, Window, merged, within_run
from weightmax.traces.trace import Trace


class Replay:
    """A run folder's simulation, which checks each stored hash that it passes.

    `options` go to `Simulation`, for an `env` that the folder could not store.
    """

    def __init__(self, folder: run_folder.Folder, **options: Any) -> None:
        self.folder = Path(folder)
        self.simulation = run_folder.rebuild(folder, **{"engine": "compiled", **options})
        self.hashes = stored_hashes(self.folder)
        self.finished = run_folder.is_finished(self.folder)
        self.last_step = max(self.hashes, default=FIRST_MILESTONE)
        """For a run that did not finish, the last that is known to have been reached."""
        self.failed = not self.finished and (self.folder / run_folder.FAILURE).is_file()
        if self.failed:
            self.last_step = run_folder.read_json(self.folder / run_folder.FAILURE)["steps"]
        self._agreed, self._parted = 0, list[str]()

    def windows(self, wanted: Iterable[Window]) -> list[Window]:
        """`wanted` with open ends filled in. An unfinished run may be replayed past its hashes."""
        if self.finished:
            return within_run(wanted, self.last_step)
        closed = [window for window in wanted if window[0] >= 0 and window[1] != FOREVER]
        open_ended = [window for window in wanted if window not in closed]
        return merged(closed + within_run(open_ended, self.last_step))

    def advance(self, tick: int) -> None:
        """Up to and including `tick`, or to the run's end."""
        simulation, step_ticks = self.simulation, self.simulation.society.step
        if self.finished:
            tick = min(tick, self.last_step * step_ticks)
        for step, digest in self.hashes.items():
            if simulation.tick < step * step_ticks <= tick:
                self._reach(step * step_ticks)
                self._check(step, simulation.result().fingerprint == digest)
        self._reach(tick)

    def _reach(self, tick: int) -> None:
        simulation, settings = self.simulation, self.simulation.settings
        simulation.advance(
            ticks=max(tick - simulation.tick, 0),
            steps=settings.steps and settings.steps - simulation.steps,
            episodes=settings.episodes and settings.episodes - simulation.episodes,
        )

    def _check(self, step: int, agrees: bool) -> None:
        if agrees:
            self._agreed = step
        elif not self._parted:
            self._parted = [
                f"the replay of {self.folder} parted from the original between steps "
                f"{self._agreed:,} and {step:,}, so its events may not be the original's. "
                "The platform, a library's version or the environment's own randomness differs"
            ]

    def verdict(self) -> list[str]:
        """Go on to the next stored hash, and say what is wrong with the replay so far."""
        reached, step_ticks = self.simulation.tick, self.simulation.society.step
        later = [step * step_ticks for step in self.hashes if step * step_ticks >= reached]
        if later and not self._parted:
            self.advance(later[0])
        if later or self._parted:
            return self._parted
        return [f"no stored hash checks the replay of {self.folder} after step {self._agreed:,}"]

    def record(self, selection: Selection, path: Path | None, progress: bool = False) -> Trace:
        """Into `path`, or else into a file that lasts as long as the trace that is returned."""
        simulation = self.simulation
        windows = self.windows(selection.steps or default_windows(simulation))
        scratch = None if path else tempfile.TemporaryDirectory(prefix="weightmax-")
        path = Path(scratch.name, "trace.msgpack") if scratch else path
        assert path
        with (
            Recorder(simulation, path, replace(selection, steps=windows)) as recorder,
            progress_bar(simulation, "replaying") if progress else nullcontext(),
        ):
            recorder.warnings = [f"the replay of {self.folder} was stopped before it was checked"]
            try:
                self.advance(windows[-1][1] * simulation.society.step - 1)
                recorder.warnings = self.verdict()
            except SimulationError as error:
                recorder.warnings = [*self._parted, f"the replay ended early: {error}"]
        trace = Trace(path)
        if scratch:
            trace.origin = self.folder
            weakref.finalize(trace, scratch.cleanup)
        return trace

    def record_ticks(self, span: Span, path: Path) -> Trace:
        """As far as the run gets, if it is one that failed."""
        self.advance(span[0] - 1)
        recorder = Recorder(self.simulation, path, steps="all", every=FOREVER - 1)
        with suppress(SimulationError) if self.failed else nullcontext(), recorder:
            self.advance(span[1] - 1)
        return Trace(path)


def fresh_path(folder: Path) -> Path:
    """`trace.msgpack` in `folder`, or `trace-2.msgpack` and so on.

    An unfinished run keeps the first name for itself, since resuming it carries on in that file.
    """
    names = (f"trace-{number}.msgpack" for number in itertools.count(2))
    first = ["trace.msgpack"] if run_folder.is_finished(folder) else []
    return next(
        folder / n for n in itertools.chain(first, names) if not os.path.lexists(folder / n)
    )
