"""A sweep from start to end: check every point, do the missing runs, keep each as it ends."""

import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from weightmax.agents.errors import InputError
from weightmax.config.loading import Changes, Experiment, flat, load_settings
from weightmax.config.settings import Settings
from weightmax.config.validation import expect
from weightmax.escaping import quoted
from weightmax.interrupts import Terminated, raising_on_terminate
from weightmax.storage.run_folder import Folder, claim, working_in
from weightmax.sweeps import folder as folders
from weightmax.sweeps.cluster import run_on_cluster
from weightmax.sweeps.design import (
    GRAPH,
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
from weightmax.sweeps.jobs import Ended, Job, Payload, pickled
from weightmax.sweeps.results import Sweep
from weightmax.sweeps.workers import cores, run_locally
lazy from weightmax.building import notes
lazy from weightmax.envs.hosted import Env
lazy from weightmax.reports import kept_current
lazy from weightmax.runtime.graph.convert import Graph

type Out = Folder | Callable[[], Folder] | None
"""A function is called for the folder once every point has been checked."""

_MOST_WARNINGS = 10
_log = logging.getLogger("weightmax.runs")


def sweep(
    experiment: Experiment | None = None,
    changes: Changes | None = None,
    *,
    vary: Vary | None = None,
    points: Points | None = None,
    seeds: Seeds = 5,
    tune: Vary | None = None,
    tune_seeds: Seeds = 3,
    analyze: bool = False,
    engine: str = "compiled",
    graph: Graph | None = None,
    env: Env | None = None,
    workers: int | None = None,
    cluster: Any = None,
    out: Out = None,
    progress: bool = False,
) -> Sweep:
    """Run an experiment at every combination of `vary` and `points`, with every seed.

    Args:
        experiment: A preset's name, a TOML file or a table of settings.
        changes: Values by dotted key, which hold at every point.
        vary: The values to try, by dotted key. Each key is one axis of the grid. The key "graph"
            takes graph objects or files, in a list or by label.
        points: An axis of linked settings, as a list of changes that may each have a `label`; or
            several such lists by name; or a TOML file of them.
        seeds: A list, or a count that starts at the experiment's own seed.
        tune: Values, by dotted key, to try first at each point. Those with the best mean return
            on `tune_seeds` are then run on `seeds`.
        tune_seeds: A list, or a count that starts at 100 or after the last of `seeds`.
        analyze: Whether to put each run through `analyze`, whose `measures` join the table.
        engine: "compiled" or "trio".
        graph: A graph in place of the one that the settings name. Each run gets its own copy.
        env: An environment, likewise.
        workers: How many processes to use; by default, one for each core. With 1, the runs are
            done in this process.
        cluster: A Dask scheduler's address, cluster or client, in place of `workers`.
        out: A folder to keep each run in. The same call again does only the runs that are
            missing or failed. If the code has changed, it first checks that the others reproduce.
        progress: Whether to show a bar in a terminal or a notebook.

    Returns:
        The runs. One that failed has its `error`, and raises a `FailedRunsWarning`. The first few
        of the sweep's `notes` are each given as a `RunWarning`.

    Raises:
        InputError: A point has a mistake, or `out` holds something else. Nothing was changed.

    Example:
        >>> sweep = weightmax.sweep("mux6", vary={"timing.reward.loss": [0, 0.5]}, seeds=3)
        >>> sweep.summary("final_return")
    """
    if workers is not None and cluster is not None:
        raise InputError("give workers or a cluster, not both")
    if isinstance(cluster, str) and not cluster.strip():
        raise InputError("the cluster's address is empty")
    if workers is not None and not (isinstance(workers, Integral) and workers >= 1):
        raise InputError(f"workers = {workers!r}: expected a whole number from 1 up")
    expect("analyze", analyze, bool, "True or False")
    expect("out", out, str | os.PathLike | Callable | None, "the path of a folder")
    for name, grid in [("vary", vary), ("tune", tune)]:
        expect(name, grid, Mapping | None, 'lists by key, such as {"timing.reward.delay": [1, 8]}')
        for key in grid or {}:
            expect(f"a key of {name}", key, str, 'text, such as "timing.reward.delay"')
    base = load_settings(experiment or {}, changes)
    if isinstance(out, str | os.PathLike) and (release := folders.compatibility_of(Path(out))):
        base = replace(base, compatibility=release)
    seeds = seeds_of(seeds, base.seed)
    design = points_of(vary, points, len(seeds))
    named = isinstance(experiment, str | os.PathLike)
    study = _Study(
        name=Path(experiment).stem if named else base.env.id or "sweep",  # type: ignore[arg-type]
        base=base,
        analyze=analyze,
        engine=engine,
        payload=Payload.of(env),
        graph=graph,
        workers=workers or cores(),
        cluster=cluster,
        progress=progress,
    )
    with raising_on_terminate():
        if not tune:
            result = study.run(*study.prepare(design, seeds), out)
        else:
            tune_seeds = seeds_of(tune_seeds, max(100, max(seeds) + 1))
            result = study.tune_and_run(design, seeds, tune, tune_seeds, out)
    _warn_about(result)
    return result


def _warn_about(result: Sweep) -> None:
    for note in result.notes[:_MOST_WARNINGS]:
        notes.warn(note)
    if (more := len(result.notes) - _MOST_WARNINGS) > 0:
        notes.warn(f"the sweep's report, and `Sweep.notes`, have {more} more")
    if failures := result.failures:
        count = f"{len(failures)} of {len(result.runs)} runs failed"
        warnings.warn(f"{count}; the first: {failures[0].error}", FailedRunsWarning, stacklevel=3)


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
    analyze: bool
    engine: str
    payload: Payload
    graph: Any
    workers: int
    cluster: Any
    progress: bool

    def prepare(
        self, design: list[Point], seeds: list[int], tuned: Iterable[str] = (), tuning: bool = False
    ) -> tuple[folders.Manifest, list[Job]]:
        """Build every point. That finds its mistakes, and compiles before any worker would."""
        axes, jobs, analyze = list(design[0].place), [], self.analyze and not tuning
        how = {"engine": self.engine} | ({"analyze": True} if analyze else {})
        changed = dict.fromkeys(
            key for point in design for key in point.changes if key not in [*axes, GRAPH]
        )
        graphs = [point.changes.get(GRAPH, self.graph) for point in design]
        distinct = {id(graph): graph for graph in graphs if graph is not None}
        digests = {key: self.payload.add_graph(graph) for key, graph in distinct.items()}
        manifest = folders.Manifest(self.name, axes, seeds, [*tuned], [], [], [], [], [])
        for number, point in enumerate(design):
            changes = {key: value for key, value in point.changes.items() if key != GRAPH}
            graph = digests.get(id(graphs[number]))
            try:
                if graph is not None and changes.get("network.graph") is not None:
                    raise InputError("network.graph names a file, but a graph object replaces it")
                settings = load_settings(self.base, changes)
                simulation = self.payload.simulation(settings, seeds[0], self.engine, graph)
            except InputError as error:
                if point.place:
                    error.add_note(
                        f"That is at the point {label_of(point.place)}. Nothing was run."
                    )
                raise
            simulation.blueprint.env.close()
            values = dict(flat(plain(settings)))
            manifest.points.append(point.place | {key: values.get(key) for key in changed})
            manifest.inputs.append(self.payload.add_point(settings, graph) | how)
            manifest.code.append(self.payload.add_code(simulation))
            manifest.derived.append(plain(simulation.blueprint.derived))
            manifest.notes.append(simulation.notes)
            sent = pickled(settings, "the settings")
            jobs += [Job(number, seed, sent, self.engine, graph, analyze) for seed in seeds]
        if self.cluster is not None or self.workers > 1:
            self.payload.check_sendable()
        return manifest, jobs

    def tune_and_run(
        self, design: list[Point], seeds: list[int], tune: Vary, tune_seeds: list[int], out: Out
    ) -> Sweep:
        if both := set(seeds) & set(tune_seeds):
            raise InputError(f"seed {min(both)} would be tuned on and reported; keep them apart")
        candidates = points_of(tune, None, len(design) * len(tune_seeds))
        if any(GRAPH in candidate.changes for candidate in candidates):
            raise InputError("graph objects can be varied, but not tuned")
        trials = [joined(point, candidate) for point in design for candidate in candidates]
        prepared, folder = self.prepare(trials, tune_seeds, tuning=True), _folder(out)
        if folder and not (folder / folders.TUNING).exists():
            claim(folder)
        tried = self.run(*prepared, folder, folders.TUNING).split()
        scores = np.reshape([_score(trial) for trial in tried], (len(design), len(candidates)))
        chosen = [
            joined(point, Point({}, candidates[best].changes))
            for point, best in zip(design, scores.argmax(axis=1), strict=True)
        ]
        tuned = dict.fromkeys(key for candidate in candidates for key in candidate.changes)
        return self.run(*self.prepare(chosen, seeds, tuned), folder)

    def run(
        self, manifest: folders.Manifest, jobs: list[Job], out: Out, subfolder: str = ""
    ) -> Sweep:
        label = subfolder or "runs"
        if (root := _folder(out)) is None:
            with closing(self._ended(jobs, label)) as ended:
                return manifest.sweep({job.key: outcome for job, outcome in ended}, None)
        if not (folder := root / subfolder).is_dir():
            claim(folder)
        with working_in(folder, "sweep"):
            outcomes, changed = folders.claim(folder, manifest)
            try:
                if doubted := [job for job in jobs if job.key in outcomes and job.point in changed]:
                    outcomes |= self._reproduced(folder, doubted, outcomes, changed)
                folders.write_manifest(folder, manifest)
                missing = [job for job in jobs if job.key not in outcomes]
                with kept_current(folder):
                    with closing(self._ended(missing, label, len(outcomes))) as ended:
                        for job, outcome in ended:
                            folders.write_run(folder, *job.key, outcome)
                            outcomes[job.key] = outcome
                    folders.write_tables(folder, result := manifest.sweep(outcomes, folder))
            except folders.DifferentSweepError:
                raise
            except (KeyboardInterrupt, Terminated, InputError, OSError) as error:
                error.add_note(
                    f"{len(outcomes)} of {len(jobs)} runs are kept in {folder}. "
                    f"To do the rest, repeat the sweep with --out {quoted(str(root))}"
                )
                raise
        return result

    def _reproduced(
        self,
        folder: Path,
        jobs: list[Job],
        stored: folders.Outcomes,
        changed: dict[int, folders.Change],
    ) -> folders.Outcomes:
        """Do again the runs that other code gave, and keep them if every one comes out the same.

        A sample would not do, since an edit may matter on only a few seeds. The first seed of
        each point goes first, so that a change is soon found. Until the last, nothing is written.
        """
        outcomes: folders.Outcomes = {}
        _log.info("%s, so the stored runs are done again as a check", changed[jobs[0].point].code)
        with closing(self._ended(sorted(jobs, key=lambda job: job.seed), "checking")) as ended:
            for job, outcome in ended:
                earlier, now = stored[job.key]["summary"], outcome.get("summary", {})
                if any(now.get(key) != earlier[key] for key in ("fingerprint", "steps")):
                    change = changed[job.point]
                    run = f"the run of point {job.point} with seed {job.seed}"
                    does = "gives another result" if now else f"fails: {outcome['error']}"
                    difference = "; ".join(
                        [f"{change.code}, and {run} now {does}", *change.settings]
                    )
                    raise folders.DifferentSweepError(folder, difference)
                outcomes[job.key] = outcome
        # The same run may now be counted in other ways, or have other notes.
        for (point, seed), outcome in outcomes.items():
            folders.write_run(folder, point, seed, outcome)
        return outcomes

    def _ended(self, jobs: list[Job], label: str, done: int = 0) -> Ended:
        """Do these jobs under a progress bar, and yield each as it ends."""
        if not jobs:
            return
        ended = (
            run_locally(jobs, self.payload, self.workers)
            if self.cluster is None
            else run_on_cluster(jobs, self.payload, self.cluster)
        )
        with closing(ended), _bar(self.progress, label, done, done + len(jobs)) as advance:
            for job_and_outcome in ended:
                yield job_and_outcome
                advance()


@contextmanager
def _bar(wanted: bool, label: str, done: int, total: int) -> Iterator[Callable[[], None]]:
    console = Console(stderr=True)
    if not (wanted and (console.is_terminal or console.is_jupyter)):
        yield lambda: None
        return
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda: bar.advance(task)
