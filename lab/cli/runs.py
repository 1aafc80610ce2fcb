"""The commands that look at an experiment or run it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from weightmax.cli.common import (
    AsJson,
    Assignments,
    EngineName,
    ExperimentName,
    Out,
    print_result,
    print_rows,
    quiet_stdout,
    say,
)


def presets() -> None:
    """List the built-in experiments."""
    from weightmax import experiments

    print_rows(experiments.presets())


def describe(experiment: ExperimentName, assignments: Assignments = None) -> None:
    """Show an experiment's resolved settings, sizes and latencies."""
    import msgspec

    from weightmax.assembly import check_cast
    from weightmax.blueprint import blueprint_of
    from weightmax.experiments import load_settings, parse_changes

    blueprint = blueprint_of(load_settings(experiment, parse_changes(assignments or [])))
    check_cast(blueprint)
    print("Settings")
    print_rows(dict(_flat(msgspec.to_builtins(blueprint.settings, enc_hook=str))), "  ")
    print("\nSizes and latencies")
    print_rows(blueprint.sizes(), "  ")
    for note in blueprint.notes():
        print(f"\nNote: {note}")


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, "auto" if value is None else json.dumps(value, ensure_ascii=False)


def run(
    experiment: ExperimentName,
    assignments: Assignments = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Default: 0.")] = None,
    engine: EngineName = "compiled",
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Run an experiment, and write its run folder."""
    from weightmax import run_folder, running
    from weightmax.experiments import parse_changes
    from weightmax.simulation import Simulation

    with quiet_stdout():
        changes = parse_changes(assignments or [])
        simulation = Simulation(experiment, changes, seed=seed, engine=engine)
        folder = run_folder.claim(out) if out else run_folder.fresh_folder(Path(experiment).stem)
        for note in simulation.blueprint.notes():
            say(f"note: {note}")
        result = running.start(simulation, folder, progress=True)
    print_result(result, as_json)


def register(app: typer.Typer) -> None:
    for command in (presets, describe, run):
        app.command()(command)
