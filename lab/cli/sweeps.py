"""The commands that run a sweep and report on results."""

import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from weightmax.agents.errors import InputError
from weightmax.cli.common import (
    AsJson,
    Assignments,
    EngineName,
    ExperimentName,
    notes_shown,
    print_json,
    quiet_stdout,
    say,
)
from weightmax.cli.own_code import Imports
from weightmax.escaping import printable, visible
from weightmax.formatting import text_table
from weightmax.interrupts import Terminated
lazy from weightmax import reports, sweeps
lazy from weightmax.config.loading import parse_changes, parse_value
lazy from weightmax.storage import run_folder
lazy from weightmax.sweeps import Sweep
lazy from weightmax.sweeps.design import MOST_RUNS
lazy from weightmax.sweeps.ranges import has_range, with_ranges


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def _items(text: str) -> list[str]:
    """Split at the commas outside brackets, braces, quotes and calls such as `f(a=1,b=2)`."""
    items, depth = [""], 0
    for token in re.findall(r""""(?:\\.|[^"\\])*"|'[^']*'|.""", text, re.DOTALL):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        in_call = "(" in items[-1].rpartition(")")[2] and "=" in items[-1]
        if token == "," and depth == 0 and not in_call:
            items.append("")
        else:
            items[-1] += token
    if depth or not all(item.strip() for item in items):
        raise InputError(f"{text!r} has {'an unmatched bracket' if depth else 'an empty value'}")
    return items


def _values(text: str) -> list[Any]:
    return [parse_value(item) for item in _items(text)]


def _values_or_range(text: str) -> Any:
    """What is in quotes stays text."""
    values = [
        parse_value(item) if re.search("[\"']", item) else with_ranges(parse_value(item))
        for item in _items(text)
    ]
    if not has_range(values):
        return values
    if len(values) > 1:
        raise InputError(
            f"{text!r} has a range among other values. Give one range, or for values by depth, "
            "one list such as [1e-3..0.1, 1e-4..0.01]"
        )
    return values[0]


def _grid(assignments: list[str] | None, read: Callable[[str], Any] = _values) -> dict[str, Any]:
    grid: dict[str, Any] = {}
    for assignment in assignments or []:
        key, equals, values = (part.strip() for part in assignment.partition("="))
        if not equals or not key:
            raise InputError(f"{assignment!r} is not of the form KEY=V1,V2")
        if key in grid:
            raise InputError(f"{key} is varied twice; list all its values at once")
        grid[key] = read(values)
    return grid


def _seeds(text: str) -> int | list[int]:
    if re.fullmatch(r"\s*[0-9]{1,19}\s*", text):
        return int(text)
    seeds: list[int] = []
    for part in text.removesuffix(",").split(","):
        found = re.fullmatch(r"\s*([0-9]{1,19})(?:-([0-9]{1,19}))?\s*", part)
        if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise InputError(f"seeds {text!r}: expected a count (10) or a list (100-109 or 3,5,8)")
        seeds += span[: MOST_RUNS + 1]
    return seeds


def sweep(
    experiment: ExperimentName,
    assignments: Assignments = None,
    vary: Annotated[
        list[str] | None, _option("KEY=V1,V2", "Try each value. Repeat it for a grid.")
    ] = None,
    points: Annotated[Path | None, _option("FILE", "A TOML file of [[point]] tables.")] = None,
    seeds: Annotated[str, _option("N|LIST", "A count, or a list: 100-109 or 3,5,8.")] = "5",
    seed: Annotated[int | None, _option("N", "The first of the counted seeds. Default: 0.")] = None,
    tune: Annotated[
        list[str] | None,
        _option("KEY=V1,V2|LOW..HIGH", "At each point, use the best value on other seeds."),
    ] = None,
    tune_seeds: Annotated[str, _option("N|LIST", "Those seeds. A count starts at 100.")] = "3",
    trials: Annotated[
        int | None, _option("N", "How many each point gets, with a range. Default: 20.")
    ] = None,
    tune_set: Annotated[
        list[str] | None, _option("KEY=VALUE", "Change a setting only while tuning.")
    ] = None,
    tune_by: Annotated[str, _option("COLUMN", "What tuning makes highest.")] = "mean_return",
    analyze: Annotated[
        bool, typer.Option("--analyze", help="Measure cooperation too, as `analyze` does.")
    ] = False,
    workers: Annotated[int | None, _option("N", "Default: all cores.")] = None,
    cluster: Annotated[str | None, _option("ADDRESS", "A Dask scheduler to run on.")] = None,
    engine: EngineName = "compiled",
    out: Annotated[
        Path | None, _option("DIR", "A new folder, or this sweep's own. Default: one under runs/.")
    ] = None,
    imports: Imports = None,
    with_report: Annotated[bool, typer.Option("--report", help="Draw the results too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run an experiment over settings and seeds. Exits with 1 if any run failed."""
    changes, listed = parse_changes(assignments or []), _seeds(seeds)
    if seed is not None:
        if isinstance(listed, list):
            raise InputError("--seed goes with a count of --seeds, not with a list")
        changes["seed"] = seed
    try:
        with (
            quiet_stdout(),
            notes_shown(),
            warnings.catch_warnings(action="ignore", category=sweeps.FailedRunsWarning),
        ):
            result = sweeps.sweep(
                experiment,
                changes,
                vary=_grid(vary),
                points=points,
                seeds=listed,
                tune=_grid(tune, _values_or_range),
                trials=trials,
                tune_changes=parse_changes(tune_set or []),
                tune_by=tune_by,
                tune_seeds=_seeds(tune_seeds),
                analyze=analyze,
                engine=engine,
                workers=workers,
                cluster=cluster,
                out=out or (lambda: run_folder.fresh_folder(f"{Path(experiment).stem}-sweep")),
                progress=True,
            )
    except (KeyboardInterrupt, Terminated) as interrupt:
        say(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]))
        raise typer.Exit(getattr(interrupt, "code", 130)) from None
    _print_sweep(result, as_json)
    if with_report:
        say(f"The report is {reports.report(result)}")
    raise typer.Exit(1 if result.failures else 0)


def _print_sweep(result: Sweep, as_json: bool) -> None:
    for run in result.failures:
        say(f"failed: {result.label(run)}: {run.error}")
    if as_json:
        rows = [
            {"settings": run.settings, **(run.summary or {"seed": run.seed, "error": run.error})}
            for run in result.runs
        ]
        print_json(rows)
        return
    print(*text_table([*map(visible, row)] for row in result.overview()), sep="\n")
    print(printable(f"\nEvery run is in {Path(result.folder or '', 'results.csv')}"))
    if result.tuning:
        print(printable(f"Every trial is in {Path(result.folder or '', 'trials.csv')}"))


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder or a sweep folder.")],
    measure: Annotated[
        str | None,
        _option("COLUMN", "What to compare a sweep by. Default: the task's own, or mean_return."),
    ] = None,
    baseline: Annotated[
        list[str] | None, _option("KEY=VALUE", "What to compare with. Default: the first value.")
    ] = None,
    out: Annotated[Path | None, _option("DIR", "Default: report/ inside DIR.")] = None,
    analyze: Annotated[
        bool, typer.Option("--analyze/--no-analyze", help="Whether to analyse a run's network.")
    ] = True,
    imports: Imports = None,
) -> None:
    """Draw a run or a sweep, on one HTML page and as PNG, SVG, PDF and CSV."""
    against = parse_changes(baseline or [])
    with quiet_stdout():
        page = reports.report(
            folder, out, measure=measure, baseline=against, analyze=analyze, progress=True
        )
    print(printable(str(page)))
