"""One self-contained page that plays a run's messages."""

import html
import os
import webbrowser
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.archive import replacing
from weightmax.traces.loading import Source, path_of, warn_of
from weightmax.traces.selection import Names, Steps
from weightmax.traces.trace import Trace
from weightmax.viewer.content import content_of
from weightmax.viewer.page import html_of
from weightmax.viewer.windows import trace_to_show

_MARK = b'<meta name="generator" content="weightmax">'


class PagePath(Path):
    """The path of a page. As the value of a notebook's cell, it shows the page."""

    def _repr_html_(self) -> str | None:
        if not (self.is_file() and _is_a_page(self)):
            return None
        # The page goes into the notebook whole, since the browser may not reach the kernel's files.
        return (
            '<iframe title="weightmax viewer" sandbox="allow-scripts" '
            'style="width: 100%; height: 720px; border: 0" '
            f'srcdoc="{html.escape(self.read_text("utf-8"))}"></iframe>'
        )


@dataclass(frozen=True)
class Page:
    path: PagePath
    notes: list[str]
    """What was left out."""
    warnings: list[str]

    def open(self) -> None:
        webbrowser.open(self.path.resolve().as_uri())


def view(
    source: Source | Trace,
    steps: Steps | None = None,
    *,
    agents: Names | None = None,
    out: str | os.PathLike[str] | None = None,
    open_browser: bool = False,
    progress: bool = False,
    **options: Any,
) -> Path:
    """Write the page that plays a run's messages, and return its path. A notebook shows the page.

    Args:
        source: A run folder, a `Result` that has one, a trace file or a `Trace`.
        steps: Such as `"300:310"`; replayed if they were not recorded. By default the recorded
            windows, or else the run's start, its first four interventions and its end.
        agents: Names or patterns. The run is replayed for only what they send and receive, so
            many more steps of a large network fit.
        out: The file to write, by default `view.html` in the run's folder.
        open_browser: Whether to open the page as well.
        progress: Whether to show a replay's progress.
        options: For the replay's `Simulation`, such as an `env` that the folder could not store.

    Raises:
        InputError: If `out` is a file that weightmax did not write, the steps can be neither found
            nor replayed, `agents` match nothing or come with a trace, or the network has more than
            200,000 edges.

    Example:
        weightmax.view(weightmax.run("mux6", out="runs/mux6"), "300:310")
    """
    page = write_view(source, steps, agents, out, progress, **options)
    warn_of(page.warnings)
    if open_browser:
        page.open()
    return page.path


def write_view(
    source: Source | Trace,
    steps: Steps | None,
    agents: Names | None,
    out: str | os.PathLike[str] | None,
    progress: bool,
    **options: Any,
) -> Page:
    """`view`, leaving the notes and warnings to the caller."""
    place = source.origin if isinstance(source, Trace) else path_of(source)
    path = PagePath(out or (place if place.is_dir() else place.parent) / "view.html")
    if path.exists() and not _is_a_page(path):
        raise InputError(f"{path} exists and is not a page that weightmax wrote; choose another")
    shown = trace_to_show(
        source if isinstance(source, Trace) else place, steps, agents, progress, options
    )
    content = content_of(shown)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(html_of(content).encode())
    return Page(path, content["notes"], shown.trace.warnings)


def _is_a_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARK in file.read(1024)
