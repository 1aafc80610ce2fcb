"""Making a run again from its folder, to record what was not recorded at the time.

A replay skips to the last checkpoint that the run kept before each window. Checkpoints only save
time: one that cannot be read or restored is passed over, and a replay that used one and then
failed its check is done again from step 0.
"""

import copy
import itertools
import os
import tempfile
import weakref
from collections.abc import Container, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from weightmax.agents.errors import SimulationError
from weightmax.progress import progress_bar
from weightmax.simulation import Simulation
from weightmax.storage import run_folder
from weightmax.traces.recorder import Recorder
from weightmax.traces.replay_checkpoints import (
    FIRST_SPACING,
    Fingerprinter,
    ReplayCheckpoints,
    stored_hashes,
)
from weightmax.traces.schedule import default_windows
from weightmax.traces.selection import FOREVER, Selection, Span, Window, merged, within_run
from weightmax.traces.trace import Trace


class Replay:
    """A run folder's simulation, which checks each stored hash that it passes.

    `options` go to `Simulation`, for an `env` that the folder could not store.
    """

    def __init__(self, folder: run_folder.Folder, **options: Any) -> None:
        self.folder, self._options = Path(folder), {"engine": "compiled", **options}
        self.simulation = self._rebuilt()
        self.hashes = stored_hashes(self.folder)
        self.finished = run_folder.is_finished(self.folder)
        self.last_step = max(self.hashes, default=FIRST_SPACING)
        """For a run that did not finish, the last that is known to have been reached."""
        self.failed = not self.finished and (self.folder / run_folder.FAILURE).is_file()
        if self.failed:
            self.last_step = run_folder.read_json(self.folder / run_folder.FAILURE)["steps"]
        self._agreed, self._parted = 0, list[str]()
        self._kept, self._fingerprinter = ReplayCheckpoints(self.folder), Fingerprinter()
        self.checkpoints = [step for step in self._kept.folders() if step in self.hashes]
        """The steps that it may skip to."""
        if "env" in options and self.simulation.world.hosted:
            self.checkpoints = []  # a failed restore would spoil the caller's only environment
        self._skipped = False
        self.only_snapshots: Container[int] | None = None
        """For its recorders."""

    def _rebuilt(self, **other: Any) -> Simulation:
        return run_folder.rebuild(self.folder, **self._options | other)

    def _switch_to(self, simulation: Simulation) -> None:
        if simulation is not self.simulation:
            self.simulation.close()
            self.simulation = simulation

    def _start_again(self) -> None:
        self._switch_to(self._rebuilt())
        self._agreed, self._parted, self._fingerprinter = 0, [], Fingerprinter()

    def _checkpoints_before(self, tick: int) -> list[int]:
        """The steps of those that lie ahead of the simulation."""
        now, step_ticks = self.simulation.tick, self.simulation.society.step
        return [step for step in self.checkpoints if now < step * step_ticks < tick]

    def skip_towards(self, tick: int) -> None:
        """Go to the last usable checkpoint before `tick`, if any lies ahead.

        `simulation` may be a new object afterwards.
        """
        if self._checkpoints_before(tick) and self.simulation.tick >= 0:
            self.verdict()  # for the steps replayed so far
        for step in reversed(self._checkpoints_before(tick)):
            unused = self.simulation.tick < 0 and not self.simulation.watchers
            # The present simulation must be able to go on if the restore fails.
            env = self._options.get("env")
            simulation = self.simulation if unused else self._rebuilt(env=copy.deepcopy(env))
            if self._kept.restore(simulation, step) and self._matches(simulation, step):
                self._switch_to(simulation)
                self._agreed, self._skipped = step, True
                return
            simulation.close()
            self.checkpoints.remove(step)
            self._fingerprinter = Fingerprinter()
            if unused:
                self._start_again()

    def _matches(self, simulation: Simulation, step: int) -> bool:
        return self._fingerprinter.of(simulation) == self.hashes[step]

    @property
    def misled(self) -> bool:
        """Whether it parted from the original after a checkpoint, which may have been the cause.

        A checkpoint lacks what an agent or an environment keeps outside itself, in a global say.
        """
        return self._skipped and bool(self._parted)

    def windows(self, wanted: Iterable[Window]) -> list[Window]:
        """`wanted` with open ends filled in. An unfinished run may be replayed past its hashes."""
        if self.finished:
            return within_run(wanted, self.last_step)
        closed = [window for window in wanted if window[0] >= 0 and window[1] != FOREVER]
        open_ended = [window for window in wanted if window not in closed]
        return merged(closed + within_run(open_ended, self.last_step))

    def step_of_episode(self, episode: int) -> int:
        """The step at which that many episodes had ended, or else the last. Uses up the replay."""
        last_tick = self.last_step * self.simulation.society.step
        self.skip_towards(last_tick)
        simulation = self.simulation
        with suppress(SimulationError):
            to_go = max(episode - simulation.episodes, 0)
            simulation.advance(episodes=to_go, ticks=last_tick - simulation.tick)
        if simulation.episodes < episode:
            return self.last_step
        return int(simulation.lengths[:episode].sum())

    def advance(self, tick: int) -> None:
        """Up to and including `tick`, or to the run's end."""
        simulation, step_ticks = self.simulation, self.simulation.society.step
        if self.finished:
            tick = min(tick, self.last_step * step_ticks)
        for step in self.hashes:
            if simulation.tick < step * step_ticks <= tick:
                self._reach(step * step_ticks)
                self._check(step, self._matches(simulation, step))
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
            record = run_folder.read_record(self.folder)
            self._parted = [
                f"the replay of {self.folder} parted from the original between steps "
                f"{self._agreed:,} and {step:,}, so its events may not be the original's. "
                "The code, the platform or the environment's own randomness differs. It was run "
                f"by weightmax {record.versions['weightmax']} on {record.platform}, so try "
                "that release, with the libraries that its run.json lists"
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

    def record(
        self, selection: Selection, path: Path | None, progress: bool = False, curves: bool = True
    ) -> Trace:
        """Into `path`, or else into a file that lasts as long as the trace that is returned.

        With `curves`, a snapshot is also taken at each checkpoint that is skipped over. This uses
        up the replay.
        """
        windows = self.windows(selection.steps or default_windows(self.simulation))
        selection = replace(selection, steps=windows)
        scratch = None if path else tempfile.TemporaryDirectory(prefix="weightmax-")
        path = Path(scratch.name, "trace.msgpack") if scratch else path
        assert path
        try:
            self._record(selection, path, progress, curves)
            if self.misled:
                path.unlink()
                self.checkpoints, self._skipped = [], False
                self._start_again()
                self._record(selection, path, progress, curves)
        finally:
            self.simulation.close()
        trace = Trace(path)
        if scratch:
            trace.origin = self.folder
            weakref.finalize(trace, scratch.cleanup)
        return trace

    def _record(self, selection: Selection, path: Path, progress: bool, curves: bool) -> None:
        step_ticks = self.simulation.society.step
        spans = [(start * step_ticks, stop * step_ticks) for start, stop in selection.steps or []]
        if not curves:
            self.skip_towards(spans[0][0])
        with Recorder(self.simulation, path, selection) as recorder:
            recorder.only_snapshots = self.only_snapshots
            recorder.warnings = [f"the replay of {self.folder} was stopped before it was checked"]
            try:
                for start, end in spans:
                    on_the_way = self._checkpoints_before(start) if curves else []
                    for tick in [*(step * step_ticks + 1 for step in on_the_way), start]:
                        self.skip_towards(tick)
                        if recorder.simulation is not self.simulation:
                            recorder.follow(self.simulation)
                    with self._showing(progress):
                        self.advance(end - 1)
                with self._showing(progress):
                    recorder.warnings = self.verdict()
            except SimulationError as error:
                recorder.warnings = [*self._parted, f"the replay ended early: {error}"]
                if self.finished:
                    self._parted = recorder.warnings

    def _showing(self, progress: bool) -> AbstractContextManager[None]:
        return progress_bar(self.simulation, "replaying") if progress else nullcontext()

    def record_ticks(self, span: Span, path: Path) -> Trace:
        """As far as the run gets, if it is one that failed."""
        self.skip_towards(span[0])
        self.advance(span[0] - 1)
        recorder = Recorder(self.simulation, path, steps="all", every=FOREVER - 1)
        recorder.only_snapshots = ()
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
