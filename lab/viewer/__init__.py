"""One self-contained page that plays a run's messages."""

import json
import os
import re
import webbrowser
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.archive import replacing
from weightmax.traces.loading import Requirement, Source, path_of, stored_trace, warn_of
from weightmax.traces.selection import Selection, Steps, Window, windows_of
from weightmax.traces.trace import Trace
from weightmax.viewer.content import MOST_MESSAGES, check_size, content_of

_SCRIPTS = "scene causes canvas network strips curves inspector main"
_LONGEST_REPLAY = 200
"""Steps in a window: few enough for a snapshot at each."""
_MARK = b'<meta name="generator" content="weightmax">'


@dataclass(frozen=True)
class Page:
    path: Path
    notes: list[str]
    """What was left out."""
    warnings: list[str]

    def open(self) -> None:
        webbrowser.open(self.path.resolve().as_uri())


def view(
    source: "Source | Trace",
    steps: Steps | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    open_browser: bool = False,
    progress: bool = False,
    **options: Any,
) -> Path:
    """Write the page for a run folder, a `Result` or a trace, and return its path.

    Steps that were not recorded are replayed, with `options` going to the `Simulation`. The page
    is `view.html` in the run's folder unless `out` names another file.
    """
    page = write_view(source, steps, out, progress, **options)
    warn_of(page.warnings)
    if open_browser:
        page.open()
    return page.path


def write_view(
    source: "Source | Trace",
    steps: Steps | None,
    out: str | os.PathLike[str] | None,
    progress: bool,
    **options: Any,
) -> Page:
    place = source.origin if isinstance(source, Trace) else path_of(source)
    path = Path(out) if out else (place if place.is_dir() else place.parent) / "view.html"
    if path.exists() and not _is_a_page(path):
        raise InputError(f"{path} exists and is not a page that weightmax wrote; choose another")
    if isinstance(source, Trace):
        trace, windows = source, source.steps if steps is None else source.windows(steps)
        trace.spans_of(steps)
    elif stored := stored_trace(place, Requirement(steps)):
        trace, windows = stored, stored.steps
    else:
        trace, windows = _replayed(place, steps, progress, options)
    content = content_of(trace, windows)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(_html(content).encode())
    return Page(path, content["notes"], trace.warnings)


def _is_a_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARK in file.read(1024)


def _replayed(
    folder: Path, steps: Steps | None, progress: bool, options: dict[str, Any]
) -> tuple[Trace, list[Window]]:
    """A trace of as much as the page can take, and the windows that were wanted."""
    from weightmax.traces.replay import Replay
    from weightmax.traces.schedule import default_windows, messages_per_step

    replay = Replay(folder, **options)
    simulation = replay.simulation
    check_size(len(simulation.blueprint.topology.source))
    usual = default_windows(simulation, MOST_MESSAGES, _LONGEST_REPLAY)
    windows = replay.windows(usual if steps is None else windows_of(steps))
    longest = int(2 * MOST_MESSAGES / messages_per_step(simulation)) + 2
    fitting = [(start, min(stop, start + longest)) for start, stop in windows]
    trace = replay.record(Selection(steps=fitting), None, progress)
    if not trace.holds(fitting):  # the run failed before their end
        return trace, trace.recorded
    return trace, windows


def _html(content: dict[str, Any]) -> str:
    def read(name: str) -> str:
        return files(__name__).joinpath(name).read_text("utf-8")

    parts = {
        "style": read("page.css"),
        # With no "<" in it, no name can end the element that holds it.
        "content": json.dumps(content, allow_nan=False).replace("<", "\\u003c"),
        "script": "\n".join(read(f"{name}.js") for name in _SCRIPTS.split()),
    }
    return re.sub(r"/\* (\w+) \*/", lambda slot: parts[slot[1]], read("page.html"))
