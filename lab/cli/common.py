"""Arguments and output that several commands share."""

import logging
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from weightmax.escaping import printable
from weightmax.formatting import text_table, to_json
lazy from weightmax.building.notes import RunWarning
lazy from weightmax.results import Result

ExperimentName = Annotated[
    str, typer.Argument(metavar="EXPERIMENT", help="A preset's name or a TOML file.")
]
RunFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
]
EngineName = Annotated[str, typer.Option(metavar="compiled|trio", help="Both give the same bits.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A new folder. Default: one under runs/.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def say(text: str) -> None:
    """A remark on standard error."""
    print(printable(text), file=sys.stderr)


@contextmanager
def quiet_stdout() -> Iterator[None]:
    """Send whatever an environment or agent prints to standard error instead."""
    with redirect_stdout(sys.stderr):
        yield


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"note: {record.getMessage()}")


@contextmanager
def notes_shown() -> Iterator[None]:
    """A run's notes, and what is logged about its folder, each as a line on standard error."""
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if category is RunWarning:
            say(f"note: {message}")
        else:
            show_other(message, category, *where)

    log, handler = logging.getLogger("weightmax.runs"), _Notes()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with warnings.catch_warnings(action="default", category=RunWarning):
            warnings.showwarning = show  # type: ignore[assignment]
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)


def print_json(value: Any) -> None:
    print(to_json(value))


def print_rows(rows: Mapping[str, Any], indent: str = "") -> None:
    """Each name and its value on a line."""
    for line in text_table(([name, _shown(value)] for name, value in rows.items()), indent=indent):
        print(printable(line))


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    return f"{value:,}" if type(value) is int else str(value)


def print_result(result: Result, as_json: bool) -> None:
    if as_json:
        print_json(result.summary())
        return
    counts = {name: count for name, count in result.messages.items() if count or name != "dropped"}
    messages = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    rows = {
        "episodes": result.episodes,
        "steps": result.steps,
        "mean return": result.mean_return if result.episodes else "no episode has ended",
        "final return": result.final_return if result.episodes else "no episode has ended",
        **result.metrics,
        "messages": messages.replace("_", " "),
        "seconds": round(result.seconds, 3),
        "fingerprint": result.fingerprint,
        **({"folder": result.folder} if result.folder else {}),
    }
    print_rows({name.replace("_", " "): value for name, value in rows.items()})
