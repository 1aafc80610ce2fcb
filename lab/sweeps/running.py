"""A sweep from start to end: check every point, do the missing runs, keep each as it ends."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np

from weightmax.agents.errors import InputError
from weightmax.experiments import Changes, Experiment, load_settings
from weightmax.run_folder import Folder
from weightmax.settings import Settings
from weightmax.sweeps import folder as folders
from weightmax.sweeps.cluster import run_on_cluster
from weightmax.sweeps.design import (
    PATH_KEYS,
    Point,
    Points,
    Seeds,
    Vary,
    flat,
    joined,
    label_of,
    plain,
    points_of,
    seeds_of,
)
from weightmax.sweeps.jobs import Job, Luggage, pickled
from weightmax.sweeps.results import Sweep
from weightmax.sweeps.workers import cores, run_locally

if TYPE_CHECKING:
    from weightmax.envs.hosted import Env
    from weightmax.runtime.graphs import Graph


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
    out: Folder | Callable[[], Folder] | None = None,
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
    if workers is not None and not (isinstance(workers, Integral) and workers >= 1):
        raise InputError(f"workers = {workers!r}: expected a whole number from 1 up")
    base = load_settings(experiment or {}, changes)
    seeds = seeds_of(seeds, base.seed)
    design = points_of(vary, points, len(seeds))
    named = isinstance(experiment, str | os.PathLike)
    study = _Study(
        name=Path(experiment).stem if named else base.env.id or "sweep",  # type: ignore[arg-type]
        base=base,
        luggage=Luggage(engine, pickled({"graph": graph, "env": env}, "the graph or environment")),
        given=_identity(graph, env),
        workers=workers or cores(),
        cluster=cluster,
        progress=progress,
    )
    if not tune:
        prepared = study.prepare(design, seeds)
        return study.run(*prepared, _folder(out))

    tune_seeds = seeds_of(tune_seeds, max(100, max(seeds) + 1))
    if shared := set(seeds) & set(tune_seeds):
        raise InputError(f"seed {min(shared)} would be both tuned on and reported; keep them apart")
    candidates = points_of(tune, None, len(design) * len(tune_seeds))
    trials = [joined(point, candidate) for point in design for candidate in candidates]
    prepared = study.prepare(trials, tune_seeds)
    if (folder := _folder(out)) and not (folder / "tuning" / "sweep.json").is_file():
        folders.check_free(folder)
    tried = study.run(*prepared, folder and folder / "tuning").split()
    scores = np.reshape([_score(trial) for trial in tried], (len(design), len(candidates)))
    chosen = [
        joined(point, Point({}, candidates[best].changes))
        for point, best in zip(design, scores.argmax(axis=1), strict=True)
    ]
    return study.run(
        *study.prepare(
            chosen, seeds, dict.fromkeys(key for tried in candidates for key in tried.changes)
        ),
        folder,
    )


def _folder(out: Folder | Callable[[], Folder] | None) -> Path | None:
    return None if out is None else Path(out() if callable(out) else out)


def _score(trial: Sweep) -> float:
    """A value that fails on any seed is the last choice."""
    returns = trial.values()
    return float(returns.mean()) if len(returns) == len(trial.runs) else -np.inf


def _identity(graph: "Graph | None", env: "Env | None") -> dict[str, str]:
    """Hashes by which a folder knows the objects that it was made with."""
    found = {}
    if hasattr(graph, "edges"):
        parts = [*graph.nodes(data=True), *graph.edges(data=True)]  # type: ignore[union-attr]
        texts = [
            repr([*names, sorted((str(key), _stable(value)) for key, value in data.items())])
            for *names, data in parts
        ]
        found["graph"] = "\n".join(sorted(texts)).encode()
    if env is not None:
        found["env object"] = cloudpickle.dumps(env)
    return {name: hashlib.sha256(data).hexdigest() for name, data in found.items()}


def _stable(value: Any) -> str:
    """Unlike `repr`, the same in every process."""
    if hasattr(value, "func"):
        return repr([_stable(value.func), value.args, value.keywords])
    return getattr(value, "__qualname__", None) or repr(value)


@dataclass(frozen=True)
class _Study:
    name: str
    base: Settings
    luggage: Luggage
    given: dict[str, str]
    workers: int
    cluster: Any
    progress: bool

    def prepare(
        self, design: list[Point], seeds: list[int], tuned: Iterable[str] = ()
    ) -> tuple[folders.Plan, list[Job]]:
        settings = [self._checked(point, seeds[0]) for point in design]
        digests = self.luggage.digests()
        axes = list(design[0].place)
        changed = dict.fromkeys(key for point in design for key in point.changes)
        points, inputs = [], []
        for point, checked in zip(design, settings, strict=True):
            values = dict(flat(plain(checked)))
            points.append(
                point.place | {key: values.get(key) for key in changed if key not in axes}
            )
            for key in PATH_KEYS:
                if isinstance(path := values.get(key), str) and path in digests:
                    values[key] = f"a file with SHA-256 {digests[path]}"
            del values["seed"], values["description"]
            context = {"engine": self.luggage.engine, "weightmax": version("weightmax")}
            inputs.append(values | self.given | context)
        jobs = [Job(point, seed, settings[point]) for point in range(len(design)) for seed in seeds]
        return folders.Plan(self.name, axes, points, seeds, inputs, list(tuned)), jobs

    def _checked(self, point: Point, seed: int) -> Settings:
        """Building a point finds its mistakes, and compiles its kernels before any worker would."""
        from weightmax.simulation import Simulation

        try:
            settings = load_settings(self.base, point.changes)
            objects = cloudpickle.loads(self.luggage.objects)
            simulation = Simulation(settings, seed=seed, engine=self.luggage.engine, **objects)
        except InputError as error:
            if point.place:
                error.add_note(f"That is at the point {label_of(point.place)}. Nothing was run.")
            raise
        simulation.blueprint.env.close()
        self.luggage.add(settings)
        return settings

    def run(self, plan: folders.Plan, jobs: list[Job], folder: Path | None) -> Sweep:
        outcomes = folders.begin(folder, plan) if folder else {}
        missing = [job for job in jobs if (job.point, job.seed) not in outcomes]
        ended: Any = (
            run_locally(missing, self.luggage, self.workers)
            if self.cluster is None
            else run_on_cluster(missing, self.luggage, self.cluster)
        )
        try:
            with closing(ended), _bar(self.progress, len(outcomes), len(jobs)) as advance:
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
                    "The same sweep into the same folder does the rest."
                )
            raise
        return result


@contextmanager
def _bar(wanted: bool, done: int, total: int) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    if not (wanted and (console.is_terminal or console.is_jupyter)):
        yield lambda: None
        return
    columns = ("runs", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda: bar.advance(task)
