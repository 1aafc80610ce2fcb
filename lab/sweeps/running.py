"""A sweep from start to end: check every point, do the missing runs, keep each as it ends."""

import os
import shlex
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from weightmax.agents.errors import InputError
from weightmax.config.loading import Changes, Experiment, flat, load_settings
from weightmax.config.settings import Settings
from weightmax.storage.run_folder import Folder, claim
from weightmax.sweeps import folder as folders
from weightmax.sweeps.cluster import run_on_cluster
from weightmax.sweeps.design import (
    Point,
    Points,
    Seeds,
    Vary,
    joined,
    label_of,
    plain,
    points_of,
    seeds_of,
)
from weightmax.sweeps.jobs import Job
from weightmax.sweeps.luggage import Luggage
from weightmax.sweeps.results import Sweep
from weightmax.sweeps.workers import cores, run_locally

if TYPE_CHECKING:
    from weightmax.envs.hosted import Env
    from weightmax.runtime.graph.convert import Graph

Out: TypeAlias = Folder | Callable[[], Folder] | None
"""A function is called for the folder once every point has been checked."""


def sweep(
    experiment: Experiment | None = None,
    changes: Changes | None = None,
    *,
    vary: Vary | None = None,
    points: Points | None = None,
    seeds: Seeds = 5,
    tune: Vary | None = None,
    tune_seeds: Seeds = 3,
    engine: str = "compiled",
    graph: "Graph | None" = None,
    env: "Env | None" = None,
    workers: int | None = None,
    cluster: Any = None,
    out: Out = None,
    progress: bool = False,
) -> Sweep:
    """Run every combination of `vary` and `points` with every seed.

    `vary` gives values by dotted key. `points` is a list of changes, each with an optional
    `label`; or several such lists by name; or a TOML file of them. `seeds` is a list, or a count
    from the experiment's own seed up. For each point, the values in `tune` are first tried on
    `tune_seeds`, and those with the best mean return are kept.

    `workers` defaults to all cores, and 1 runs in this process. `cluster` is a Dask scheduler's
    address, cluster or client. A run that fails is in the result with its `error`. With a folder
    `out`, the same call again does only the runs that are missing or failed.
    """
    if workers is not None and cluster is not None:
        raise InputError("give workers or a cluster, not both")
    if isinstance(cluster, str) and not cluster.strip():
        raise InputError("the cluster's address is empty")
    if workers is not None and not (isinstance(workers, Integral) and workers >= 1):
        raise InputError(f"workers = {workers!r}: expected a whole number from 1 up")
    base = load_settings(experiment or {}, changes)
    seeds = seeds_of(seeds, base.seed)
    design = points_of(vary, points, len(seeds))
    named = isinstance(experiment, str | os.PathLike)
    study = _Study(
        name=Path(experiment).stem if named else base.env.id or "sweep",  # type: ignore[arg-type]
        base=base,
        engine=engine,
        luggage=Luggage.of(graph, env),
        workers=workers or cores(),
        cluster=cluster,
        progress=progress,
    )
    if not tune:
        result = study.run(*study.prepare(design, seeds), out)
    else:
        tune_seeds = seeds_of(tune_seeds, max(100, max(seeds) + 1))
        result = study.tune_and_run(design, seeds, tune, tune_seeds, out)
    if failures := result.failures:
        count = f"{len(failures)} of {len(result.runs)} runs failed"
        warnings.warn(f"{count}; the first: {failures[0].error}", FailedRunsWarning, stacklevel=2)
    return result


class FailedRunsWarning(UserWarning):
    """Means over the runs that are left may flatter their point."""


def _folder(out: Out) -> Path | None:
    return None if out is None else Path(out() if callable(out) else out)


def _score(trial: Sweep) -> float:
    """A value that fails on any seed is the last choice."""
    returns = trial.values()
    return float(returns.mean()) if len(returns) == len(trial.runs) else -np.inf


@dataclass(frozen=True)
class _Study:
    name: str
    base: Settings
    engine: str
    luggage: Luggage
    workers: int
    cluster: Any
    progress: bool

    def prepare(
        self, design: list[Point], seeds: list[int], tuned: Iterable[str] = ()
    ) -> tuple[folders.Plan, list[Job]]:
        settings, notes = zip(*(self._checked(point, seeds[0]) for point in design), strict=True)
        inputs = [values | {"engine": self.engine} for values in self.luggage.pack(settings)]
        axes = list(design[0].place)
        changed = dict.fromkeys(key for point in design for key in point.changes if key not in axes)
        points, jobs = [], []
        for number, (point, checked) in enumerate(zip(design, settings, strict=True)):
            values = dict(flat(plain(checked)))
            points.append(point.place | {key: values.get(key) for key in changed})
            jobs += [Job(number, seed, checked, self.engine) for seed in seeds]
        return folders.Plan(self.name, axes, points, seeds, inputs, [*tuned], [*notes]), jobs

    def _checked(self, point: Point, seed: int) -> tuple[Settings, list[str]]:
        """Building a point finds its mistakes, and compiles its kernels before any worker would."""
        from weightmax.simulation import Simulation

        try:
            settings = load_settings(self.base, point.changes)
            objects = self.luggage.unpack_objects()
            simulation = Simulation(settings, seed=seed, engine=self.engine, warn=False, **objects)
        except InputError as error:
            if point.place:
                error.add_note(f"That is at the point {label_of(point.place)}. Nothing was run.")
            raise
        simulation.blueprint.env.close()
        return settings, simulation.notes

    def tune_and_run(
        self, design: list[Point], seeds: list[int], tune: Vary, tune_seeds: list[int], out: Out
    ) -> Sweep:
        if both := set(seeds) & set(tune_seeds):
            raise InputError(f"seed {min(both)} would be tuned on and reported; keep them apart")
        candidates = points_of(tune, None, len(design) * len(tune_seeds))
        trials = [joined(point, candidate) for point in design for candidate in candidates]
        prepared, folder = self.prepare(trials, tune_seeds), _folder(out)
        if folder and not (folder / "tuning").exists():
            claim(folder)
        tried = self.run(*prepared, folder, "tuning").split()
        scores = np.reshape([_score(trial) for trial in tried], (len(design), len(candidates)))
        chosen = [
            joined(point, Point({}, candidates[best].changes))
            for point, best in zip(design, scores.argmax(axis=1), strict=True)
        ]
        tuned = dict.fromkeys(key for candidate in candidates for key in candidate.changes)
        return self.run(*self.prepare(chosen, seeds, tuned), folder)

    def run(self, plan: folders.Plan, jobs: list[Job], out: Out, subfolder: str = "") -> Sweep:
        root = _folder(out)
        folder = root and root / subfolder
        outcomes = folders.begin(folder, plan) if folder else {}
        missing = [job for job in jobs if (job.point, job.seed) not in outcomes]
        ended = (
            run_locally(missing, self.luggage, self.workers)
            if self.cluster is None
            else run_on_cluster(missing, self.luggage, self.cluster)
        )
        try:
            bar = _bar(self.progress, subfolder or "runs", len(outcomes), len(jobs))
            with closing(ended), bar as advance:
                for job, outcome in ended if missing else ():
                    if folder:
                        folders.write_run(folder, job.point, job.seed, outcome)
                    outcomes[job.point, job.seed] = outcome
                    advance()
            result = plan.sweep(outcomes, folder)
            if folder:
                folders.write_tables(folder, result)
        except (KeyboardInterrupt, InputError, OSError) as error:
            if folder:
                error.add_note(
                    f"{len(outcomes)} of {len(jobs)} runs are kept in {folder}. "
                    f"To do the rest, repeat the sweep with --out {shlex.quote(str(root))}"
                )
            raise
        return result


@contextmanager
def _bar(wanted: bool, label: str, done: int, total: int) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    if not (wanted and (console.is_terminal or console.is_jupyter)):
        yield lambda: None
        return
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda: bar.advance(task)
