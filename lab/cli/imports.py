"""The `--import` option. A command takes it as `imports: Imports = None`, and need not use it."""

from typing import Annotated

import typer

from weightmax.cli.common import quiet_stdout


def _allow(modules: list[str] | None) -> list[str] | None:
    if modules:
        from weightmax.plugins.imports import allow_import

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
