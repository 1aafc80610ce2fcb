"""Doing the runs of some points: build each, do the missing runs, and keep each as it ends."""

import logging
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.config.loading import Experiment, flat, load_settings
from weightmax.escaping import quoted
from weightmax.interrupts import Terminated
from weightmax.storage.run_folder import Folder, claim, working_in
from weightmax.sweeps import folder as folders
from weightmax.sweeps.cluster import cluster_workers
from weightmax.sweeps.design import GRAPH, Point, label_of, plain
from weightmax.sweeps.jobs import Ended, Job, Payload, Workers, pickled
from weightmax.sweeps.results import Sweep
from weightmax.sweeps.workers import local_workers
lazy from weightmax.progress import share_bar
lazy from weightmax.reports import kept_current

type Out = Folder | Callable[[], Folder] | None
"""A function is called for the folder once every point has been checked."""

_log = logging.getLogger("weightmax.runs")


def folder_of(out: Out) -> Path | None:
    return None if out is None else Path(out() if callable(out) else out)


@dataclass
class Study:
    """Its workers start with the first run, and last until it is closed.

    They are sent the payload once, so all files and code must have been prepared by then.
    """

    name: str
    base: Experiment
    analyze: bool
    engine: str
    payload: Payload
    graph: Any
    workers: int
    cluster: Any
    progress: bool
    _workers: Workers | None = None
    _stack: ExitStack = field(default_factory=ExitStack)

    def prepare(
        self,
        design: list[Point],
        seeds: list[int],
        tuned: Iterable[str] = (),
        *,
        tuning: bool = False,
        first: int = 0,
        may_fail: bool = False,
    ) -> tuple[folders.Manifest, list[Job]]:
        """Build every point. That finds its mistakes, and compiles before any worker would.

        The points are numbered from `first`. With `may_fail`, a mistake only fails a point's runs.
        """
        axes, jobs, analyze = list(design[0].place), [], self.analyze and not tuning
        how = {"engine": self.engine} | ({"analyze": True} if analyze else {})
        changed = dict.fromkeys(
            key for point in design for key in point.changes if key not in [*axes, GRAPH]
        )
        graphs = [point.changes.get(GRAPH, self.graph) for point in design]
        distinct = {id(graph): graph for graph in graphs if graph is not None}
        digests = {key: self.payload.add_graph(graph) for key, graph in distinct.items()}
        manifest = folders.Manifest(self.name, axes, seeds, [*tuned], [], [], [], [], [])
        for number, point in enumerate(design, first):
            changes = {key: value for key, value in point.changes.items() if key != GRAPH}
            graph = digests.get(id(graphs[number - first]))
            try:
                if graph is not None and changes.get("network.graph") is not None:
                    raise InputError("network.graph names a file, but a graph object replaces it")
                settings = load_settings(self.base, changes)
                simulation = self.payload.simulation(settings, seeds[0], self.engine, graph)
            except InputError as error:
                if may_fail:
                    values = dict(flat(plain(self.base))) | plain(changes)
                    shown = point.place | {key: values.get(key) for key in changed}
                    manifest.add(shown, values | how, self.payload.code, {}, [])
                    jobs += [Job(number, seed, b"", "", refusal=str(error)) for seed in seeds]
                    continue
                if point.place:
                    error.add_note(
                        f"That is at the point {label_of(point.place)}. Nothing was run."
                    )
                raise
            simulation.blueprint.env.close()
            # A distribution that was given as text has become a table, with keys of its own.
            texts = {key: value for key, value in changes.items() if isinstance(value, str)}
            values = texts | dict(flat(plain(settings)))
            manifest.add(
                point.place | {key: values.get(key) for key in changed},
                self.payload.add_point(settings, graph) | how,
                self.payload.add_code(simulation),
                plain(simulation.blueprint.derived),
                simulation.notes,
            )
            sent = pickled(settings, "the settings")
            jobs += [Job(number, seed, sent, self.engine, graph, analyze) for seed in seeds]
        if not self._workers and (self.cluster is not None or self.workers > 1):
            self.payload.check_sendable()
        return manifest, jobs

    def run(
        self,
        manifest: folders.Manifest,
        jobs: list[Job],
        out: Out,
        subfolder: str = "",
        more: Callable[[Sweep], list[Job]] = lambda _: [],
        total: int = 0,
    ) -> Sweep:
        """Whenever all jobs have ended, `more` may add points to the manifest and give their jobs.

        `total` is then the number of runs that there will be in the end.
        """
        total, outcomes = total or len(jobs), folders.Outcomes()

        def finish(folder: Path | None) -> Sweep:
            missing = [job for job in jobs if job.key not in outcomes]
            while True:
                with closing(self._ended(missing, subfolder or "runs", len(outcomes), total)) as it:
                    for job, outcome in it:
                        if folder:
                            folders.write_run(folder, *job.key, outcome)
                        outcomes[job.key] = outcome
                if not (missing := more(result := manifest.sweep(outcomes, folder))):
                    return result
                if folder:
                    folders.write_manifest(folder, manifest)

        if (root := folder_of(out)) is None:
            return finish(None)
        if not (folder := root / subfolder).is_dir():
            claim(folder)
        with working_in(folder, "sweep"):
            outcomes, changed, retuned = folders.claim(folder, manifest)
            try:
                if doubted := [job for job in jobs if job.key in outcomes and job.point in changed]:
                    outcomes |= self._reproduced(folder, doubted, outcomes, changed)
                if retuned:
                    copy = folders.set_aside(folder, retuned)
                    _log.info("tuning has found a new winner; the earlier results are in %s", copy)
                folders.write_manifest(folder, manifest)
                with kept_current(folder):
                    folders.write_tables(folder, result := finish(folder))
            except folders.DifferentSweepError:
                raise
            except (KeyboardInterrupt, Terminated, InputError, OSError) as error:
                error.add_note(
                    f"{len(outcomes)} of {total} runs are kept in {folder}. "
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
        jobs = sorted(jobs, key=lambda job: job.seed)
        with closing(self._ended(jobs, "checking", 0, len(jobs))) as ended:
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

    def _ended(self, jobs: list[Job], label: str, done: int, total: int) -> Ended:
        """Do these jobs under a progress bar, and yield each as it ends."""
        if not jobs:
            return
        self._workers = self._workers or self._stack.enter_context(
            local_workers(self.payload, self.workers)
            if self.cluster is None
            else cluster_workers(self.payload, self.cluster)
        )
        with closing(self._workers(jobs)) as ended, share_bar(self.progress, label) as show:
            show(done / total, f"{done}/{total}")
            for count, job_and_outcome in enumerate(ended, done + 1):
                yield job_and_outcome
                show(count / total, f"{count}/{total}")

    def close(self) -> None:
        self._stack.close()
