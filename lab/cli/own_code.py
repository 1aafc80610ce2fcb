"""The user's own code on the command line: the `--import` option and the `check` command.

A command takes the option as `imports: Imports = None`. Its callback does the importing.
"""

from typing import Annotated

import typer

from weightmax.cli.common import quiet_stdout
lazy from weightmax.plugins.conformance import check_agent
lazy from weightmax.plugins.imports import allow_import


def _allow(modules: list[str] | None) -> list[str] | None:
    if modules:
        with quiet_stdout():
            allow_import(*modules)
    return modules


Imports = Annotated[
    list[str] | None,
    typer.Option(
        "--import",
        metavar="MODULE",
        help="Import your module or .py file, so that `module:Name` can be used. May be repeated.",
        callback=_allow,
    ),
]

_NAME = "module:Name"


def check(
    agent: Annotated[str | None, typer.Option(metavar=_NAME, help="An agent's class.")] = None,
    unit: Annotated[str | None, typer.Option(metavar=_NAME, help="A unit kind.")] = None,
    trace: Annotated[str | None, typer.Option(metavar=_NAME, help="A trace rule.")] = None,
    update: Annotated[str | None, typer.Option(metavar=_NAME, help="An update rule.")] = None,
    payment: Annotated[str | None, typer.Option(metavar=_NAME, help="A payment rule.")] = None,
    imports: Imports = None,
) -> None:
    """Check that your own agent, unit or rule keeps the contract."""
    with quiet_stdout():
        kept = check_agent(agent, unit=unit, trace=trace, update=update, payment=payment)
    for rule in kept:
        print(f"ok  {rule}")
