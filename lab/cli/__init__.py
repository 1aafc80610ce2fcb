"""The command line. Commands import what they need when they run, so `--help` is quick."""

import io
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated
lazy from importlib.metadata import version

import typer

from weightmax.agents.errors import InputError, SimulationError
from weightmax.cli import analysis, demos, own_code, runs, sweeps, traces
from weightmax.cli.common import say


def _group(summary: str, *commands: Callable[..., None]) -> typer.Typer:
    group = typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for command in commands:
        # Left to itself, the list of commands cuts each summary off at the end of a line.
        first_sentence = (command.__doc__ or "").partition(". ")[0].removesuffix(".")
        group.command(short_help=f"{first_sentence}.")(command)
    return group


app = _group(
    "Simulate networks in which every neuron is a self-interested agent. Try `weightmax demo`.",
    demos.demo,
    runs.presets,
    runs.describe,
    runs.run,
    runs.resume,
    runs.evaluate,
    analysis.analyze,
    sweeps.sweep,
    sweeps.report,
    own_code.check,
    traces.view,
)
app.add_typer(
    _group(
        "Record and query message traces.",
        traces.show,
        traces.stats,
        traces.why,
        traces.diff,
        traces.export,
        traces.record,
    ),
    name="trace",
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"weightmax {version('weightmax')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


class _CompileNotice(logging.Handler):
    said = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.said:
            self.said = True
            say("Compiling the simulation kernels. This happens once, and they are then cached.")


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"this machine has too little memory. {error}"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def main(arguments: list[str] | None = None) -> None:
    log = logging.getLogger("weightmax.compiling")
    log.setLevel(logging.INFO)
    log.handlers = [_CompileNotice()]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A Windows code page lacks most letters.
    try:
        try:
            app(arguments, prog_name="weightmax")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again as it exits, and would complain that the reader has gone.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (InputError, SimulationError, OSError, MemoryError) as error:
        say("\n".join([f"error: {_cause(error)}", *getattr(error, "__notes__", [])]))
        sys.exit(2)
