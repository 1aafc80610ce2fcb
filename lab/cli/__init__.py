"""The command line. Commands import what they need when they run, so `--help` is quick."""

import logging
import pkgutil
import sys
from importlib import import_module

import typer

from weightmax.agents.errors import InputError, SimulationError
from weightmax.cli.common import say

app = typer.Typer(
    help="Simulate networks in which every neuron is a self-interested agent.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for found in pkgutil.iter_modules(__path__, f"{__name__}."):
    if register := getattr(import_module(found.name), "register", None):
        register(app)


class _CompileNotice(logging.Handler):
    said = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.said:
            self.said = True
            say("Compiling the simulation kernels. This happens once, and they are then cached.")


def main(arguments: list[str] | None = None) -> None:
    log = logging.getLogger("weightmax.compiling")
    log.setLevel(logging.INFO)
    log.handlers = [_CompileNotice()]
    try:
        app(arguments, prog_name="weightmax")
    except (InputError, SimulationError, OSError) as error:
        say("\n".join([f"error: {error}", *getattr(error, "__notes__", [])]))
        sys.exit(2)
