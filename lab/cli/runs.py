"""The commands that look at an experiment or run it."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
lazy import msgspec

from weightmax.cli.common import (
    AsJson,
    Assignments,
    EngineName,
    ExperimentName,
    Out,
    RunFolder,
    notes_shown,
    print_result,
    print_rows,
    quiet_stdout,
)
from weightmax.cli.own_code import Imports
from weightmax.cli.traces import (
    TraceAgents,
    TraceEvery,
    TraceKinds,
    TraceSample,
    TraceSteps,
    Tracing,
    trace_filters,
)
from weightmax.config import preset_files
from weightmax.escaping import printable
lazy from weightmax import evaluation, running
lazy from weightmax.building import notes
lazy from weightmax.building.assembly import check_agents
lazy from weightmax.building.blueprint import blueprint_of
lazy from weightmax.building.channel_notes import distributions_described
lazy from weightmax.config.loading import flat, load_settings, parse_changes
lazy from weightmax.config.settings import Settings
lazy from weightmax.config.validation import quantity_at
lazy from weightmax.runtime.timing.units import Quantity, TickLength
lazy from weightmax.simulation import Simulation
lazy from weightmax.storage import run_folder

Pace = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="On trio, let each tick take this long in real time."),
]
CheckpointEvery = Annotated[float | None, typer.Option(metavar="SECONDS", help="Default: 30.")]


def presets() -> None:
    """List the built-in experiments."""
    print_rows(preset_files.presets())


def describe(
    experiment: ExperimentName, assignments: Assignments = None, imports: Imports = None
) -> None:
    """Show an experiment's resolved settings, sizes and latencies."""
    blueprint = blueprint_of(load_settings(experiment, parse_changes(assignments or [])))
    with closing(blueprint.env):
        check_agents(blueprint)
    settings = msgspec.to_builtins(blueprint.settings, enc_hook=str)
    for table in notes.unused(blueprint.settings).keys() & settings.keys():
        del settings[table]
    tick, rows = TickLength.of(blueprint.settings.timing.tick), {}
    for key, value in flat(settings):
        rows[key] = "auto" if value is None else json.dumps(value, ensure_ascii=False)
        rows[key] += tick.beside(value, quantity_at(key, Settings)) if tick else ""
    print("Settings")
    print_rows(rows, "  ")
    sizes = blueprint.sizes()
    for name in [name for name in sizes if name.startswith("ticks")]:
        sizes[name] = f"{sizes[name]:,}{tick.beside(sizes[name], Quantity.TIME)}"
    print("\nSizes and latencies")
    print_rows(sizes, "  ")
    said = notes.beforehand(blueprint)
    if lines := [line for line in distributions_described(blueprint) if line not in said]:
        print("\nDistributions of delay")
        print(*(printable(f"  {line}") for line in lines), sep="\n")
    for note in said:
        print(printable(f"\nNote: {note}"))


def run(
    experiment: ExperimentName,
    assignments: Assignments = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Default: 0.")] = None,
    engine: EngineName = "compiled",
    pace: Pace = None,
    out: Out = None,
    trace: Tracing = False,
    trace_steps: TraceSteps = None,
    trace_agents: TraceAgents = None,
    trace_kinds: TraceKinds = None,
    trace_sample: TraceSample = None,
    trace_every: TraceEvery = None,
    checkpoint_every: CheckpointEvery = None,
    imports: Imports = None,
    as_json: AsJson = False,
) -> None:
    """Run an experiment, and write its run folder."""

    def make_folder() -> Path:
        return run_folder.claim(out) if out else run_folder.fresh_folder(Path(experiment).stem)

    filters = trace_filters(
        trace,
        steps=trace_steps,
        agents=trace_agents,
        kinds=trace_kinds,
        sample=trace_sample,
        every=trace_every,
    )
    with quiet_stdout(), notes_shown():
        changes = parse_changes(assignments or [])
        with Simulation(experiment, changes, seed=seed, engine=engine, pace=pace) as simulation:
            result = running.start(
                simulation, make_folder, filters, checkpoint_every, progress=True
            )
    print_result(result, as_json)


def resume(
    folder: RunFolder,
    engine: Annotated[
        str | None, typer.Option(metavar="compiled|trio", help="Default: the run's own.")
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Reach the checkpoint by running from the start.")
    ] = False,
    checkpoint_every: CheckpointEvery = None,
    imports: Imports = None,
    as_json: AsJson = False,
) -> None:
    """Finish a run that was stopped or killed, as though it never had been."""
    with quiet_stdout(), notes_shown():
        result = running.resume(
            folder, engine=engine, replay=replay, checkpoint_every=checkpoint_every, progress=True
        )
    print_result(result, as_json)


def evaluate(
    folder: RunFolder,
    assignments: Assignments = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Picks the fresh episodes.")] = 0,
    deterministic: Annotated[
        bool | None,
        typer.Option(
            "--deterministic/--sample",
            help="Take the likeliest action or the mean. Default: only in supervised learning.",
            show_default=False,
        ),
    ] = None,
    engine: EngineName = "compiled",
    pace: Pace = None,
    imports: Imports = None,
    as_json: AsJson = False,
) -> None:
    """Run a trained network on fresh episodes, without learning."""
    with quiet_stdout(), notes_shown():
        changes = parse_changes(assignments or [])
        result = evaluation.evaluate(
            folder,
            changes,
            seed=seed,
            deterministic=deterministic,
            engine=engine,
            pace=pace,
            progress=True,
        )
    print_result(result, as_json)
