"""Running an experiment from start to end, into a folder if one is given."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from weightmax import run_folder
from weightmax.envs.hosted import Env
from weightmax.experiments import Changes, Experiment
from weightmax.results import Result, Weights
from weightmax.simulation import Simulation

if TYPE_CHECKING:
    from weightmax.runtime.graphs import Graph


def run(
    experiment: Experiment | None = None,
    changes: Changes | None = None,
    *,
    seed: int | None = None,
    engine: str = "compiled",
    graph: "Graph | None" = None,
    env: Env | None = None,
    start_from: Result | Weights | None = None,
    out: run_folder.Folder | None = None,
    progress: bool = False,
) -> Result:
    """Make a `Simulation` from the same arguments and run it. `out` must be new or empty."""
    simulation = Simulation(
        experiment, changes, seed=seed, engine=engine, graph=graph, env=env, start_from=start_from
    )
    folder = None if out is None else run_folder.claim(out)
    return start(simulation, folder, progress=progress)


def start(simulation: Simulation, folder: Path | None, *, progress: bool = False) -> Result:
    if folder:
        run_folder.write_start(folder, simulation)
    return finish(simulation, folder, progress=progress)


def finish(simulation: Simulation, folder: Path | None, *, progress: bool = False) -> Result:
    if progress:
        from weightmax.progress import progress_bar
    with progress_bar(simulation) if progress else nullcontext():
        result = replace(simulation.run(), folder=folder)
    if folder:
        run_folder.write_result(folder, result)
    return result
