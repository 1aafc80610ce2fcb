"""The `check` command."""

from typing import Annotated

import typer

from weightmax.cli.common import quiet_stdout
from weightmax.cli.imports import Imports

_NAME = "module:Name"


def check(
    agent: Annotated[str | None, typer.Option(metavar=_NAME, help="A PythonAgent.")] = None,
    unit: Annotated[str | None, typer.Option(metavar=_NAME, help="A unit kind.")] = None,
    payment: Annotated[str | None, typer.Option(metavar=_NAME, help="A payment rule.")] = None,
    imports: Imports = None,
) -> None:
    """Check that your own agent, unit or payment rule keeps the contract."""
    from weightmax.plugins.conformance import check_agent

    with quiet_stdout():
        kept = check_agent(agent, unit=unit, payment=payment)
    for rule in kept:
        print(f"ok  {rule}")
