"""The function `sweep`: its arguments, and the warnings that it ends with."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from numbers import Integral
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from weightmax.agents.errors import InputError
from weightmax.config.loading import Changes, Experiment, as_typed, check_changes, load_settings
from weightmax.config.settings import Settings
from weightmax.config.validation import expect
from weightmax.interrupts import raising_on_terminate
from weightmax.sweeps import folder as folders
from weightmax.sweeps.design import Points, Seeds, Vary, points_of, seeds_of
from weightmax.sweeps.jobs import Payload
from weightmax.sweeps.ranges import Range
from weightmax.sweeps.results import Sweep
from weightmax.sweeps.study import Out, Study
from weightmax.sweeps.tuning import MOST_TRIALS, Tuner
from weightmax.sweeps.workers import cores
lazy from weightmax.building import notes
lazy from weightmax.envs.hosted import Env
lazy from weightmax.runtime.graph.convert import Graph

_MOST_WARNINGS = 10


def sweep(
    experiment: Experiment | None = None,
    changes: Changes | None = None,
    *,
    vary: Vary | None = None,
    points: Points | None = None,
    seeds: Seeds = 5,
    tune: Mapping[str, Iterable[Any] | Range] | None = None,
    trials: int | None = None,
    tune_seeds: Seeds = 3,
    tune_changes: Changes | None = None,
    tune_by: str = "mean_return",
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
        tune: What to try first at each point, by dotted key: a list of values, a `Range`, or one
            value by depth with ranges in it. The best on `tune_seeds` is then run on `seeds`.
        trials: How many trials each point gets, if there is a range; by default, 20.
        tune_seeds: A list, or a count that starts at 100 or after the last of `seeds`.
        tune_changes: Values by dotted key that hold only while tuning, such as fewer episodes.
        tune_by: The column of the table whose mean over `tune_seeds` is to be highest.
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
    check_changes(tune_changes)
    expect("tune_by", tune_by, str, 'the name of a column, such as "final_return"')
    if trials is not None and not (isinstance(trials, Integral) and 1 <= trials <= MOST_TRIALS):
        raise InputError(f"trials = {trials!r}: expected a whole number from 1 to {MOST_TRIALS:,}")
    if not tune and (trials or tune_changes or tune_by != "mean_return"):
        raise InputError("this sweep says how to tune, but names no setting to tune")
    base = load_settings(experiment or {}, changes)
    if isinstance(out, str | os.PathLike) and (release := folders.compatibility_of(Path(out))):
        base = replace(base, compatibility=release)
    seeds = seeds_of(seeds, base.seed)
    design = points_of(vary, points, len(seeds))
    named = isinstance(experiment, str | os.PathLike)
    # `base` holds its times in ticks, so another tick must start from the times as they were typed.
    retick = any("timing.tick" in point.changes for point in design)
    retick &= not isinstance(experiment, Settings)
    study = Study(
        name=Path(experiment).stem if named else base.env.id or "sweep",  # type: ignore[arg-type]
        base=as_typed(experiment or {}, changes) if retick else base,
        analyze=analyze,
        engine=engine,
        payload=Payload.of(env),
        graph=graph,
        workers=workers or cores(),
        cluster=cluster,
        progress=progress,
    )
    with raising_on_terminate(), closing(study):
        if not tune:
            result = study.run(*study.prepare(design, seeds), out)
        else:
            tune_seeds = seeds_of(tune_seeds, max(100, max(seeds) + 1))
            tuner = Tuner(study, design, tune_seeds, tune_changes or {}, tune_by)
            result = tuner.tune_and_run(tune, trials, seeds, out)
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
