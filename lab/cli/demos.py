"""The `demo` command. A demo is a module of `weightmax.demos` with `main(out, full)`."""

import ast
from importlib import import_module, resources
from typing import Annotated

import typer

from weightmax.agents.errors import InputError
from weightmax.cli.common import Out, notes_shown, print_rows
lazy from weightmax.config.validation import nearest
lazy from weightmax.storage import run_folder


def _demos() -> dict[str, str]:
    """Each demo's name and the first line of its docstring, without importing it."""
    summaries = {}
    for file in sorted(resources.files("weightmax.demos").iterdir(), key=lambda file: file.name):
        if file.name.endswith(".py") and not file.name.startswith("_"):
            docstring = ast.get_docstring(ast.parse(file.read_bytes())) or ""
            summaries[file.name[:-3].replace("_", "-")] = docstring.partition("\n")[0]
    return summaries


def demo(
    name: Annotated[str, typer.Argument(help="Which demo.")] = "cooperation",
    out: Out = None,
    full: Annotated[bool, typer.Option("--full", help="More seeds and longer runs.")] = False,
    list_them: Annotated[bool, typer.Option("--list", help="List the demos.")] = False,
) -> None:
    """Run a demo, which ends in a figure and a few lines on what it measured."""
    demos = _demos()
    if list_them:
        print_rows(demos)
        return
    if name not in demos:
        raise InputError(f"no demo {name!r}.{nearest(name, demos)} There are {', '.join(demos)}.")
    folder = run_folder.claim(out) if out else run_folder.fresh_folder(name)
    with notes_shown():
        import_module(f"weightmax.demos.{name.replace('-', '_')}").main(folder, full)
