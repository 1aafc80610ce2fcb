"""The command that analyses a run."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from weightmax.cli.common import (
    AsJson,
    Assignments,
    RunFolder,
    notes_shown,
    print_json,
    quiet_stdout,
    say,
)
from weightmax.cli.own_code import Imports
from weightmax.escaping import printable, visible
from weightmax.formatting import text_table
lazy from weightmax import analysis, reports
lazy from weightmax.config.loading import parse_changes
lazy from weightmax.intervals import numbers

_MOST_ROWS = 10


def analyze(
    folder: RunFolder,
    assignments: Assignments = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="depth|group|ATTRIBUTE", help="Which neurons are silenced together."),
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(metavar="N", help="The most to play for contributions.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", help="How many to sample for the gradient.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Picks the episodes.")] = 0,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the report. Default: report/, or none with --json."),
    ] = None,
    imports: Imports = None,
    as_json: AsJson = False,
) -> None:
    """Measure who contributes, who is paid, and whether self-interest helps the team."""
    with quiet_stdout(), notes_shown():
        changes = parse_changes(assignments or [])
        found = analysis.analyze(
            folder, changes, by=by, episodes=episodes, steps=steps, seed=seed, progress=True
        )
    if as_json:
        print_json(found.summary())
    else:
        for paragraph in str(found).split("\n\n"):
            print(textwrap.fill(printable(paragraph), 100), end="\n\n")
        _print_table(found, "name")
        if found.groups_tell_more:
            _print_table(found, "group")
    if out or not as_json:
        say(f"The report, with the figures and the whole tables, is {reports.report(found, out)}")


def _print_table(found: analysis.Analysis, name: str) -> None:
    """The neurons or the groups that are missed most."""
    table = (found.neurons if name == "name" else found.groups).drop_nulls("contribution")
    table = table.sort("contribution", descending=True, maintain_order=True)
    if table.is_empty():
        return
    shown, columns = table.head(_MOST_ROWS), []
    for column in ("contribution", "shapley", "income", "outgoing_norm", "activity"):
        if shown[column].count():
            columns.append([column.replace("_", " "), *numbers(*shown[column].to_numpy())])
    names = ["neuron" if name == "name" else found.by, *shown[name]]
    rows = zip(map(visible, names), *columns, strict=True)
    print(*text_table(rows, right=range(1, 6)), sep="\n")
    print(f"and {len(table) - len(shown):,} more\n" if len(table) > len(shown) else "")
