"""Figures and one HTML page for a run or a sweep.

`run_page` and `sweep_page` decide what a page says, and `page` writes it. They are imported late,
because they need Matplotlib and every sweep passes through `kept_current`.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.building.notes import warn
from weightmax.reports.page import FILE, ReportPage, mark_outdated
from weightmax.results import Result
from weightmax.storage import run_folder
from weightmax.storage.run_folder import Folder
from weightmax.sweeps import Sweep, load_sweep
from weightmax.sweeps.design import plain
lazy from weightmax.reports.run_page import failed_run_page, run_page
lazy from weightmax.reports.sweep_page import sweep_page


def report(
    source: Folder | Result | Sweep,
    out: Folder | None = None,
    *,
    measure: str | None = None,
    baseline: Mapping[str, Any] | None = None,
) -> Path:
    """Write report.html, and beside it each figure as PNG, SVG and PDF with its numbers as CSV.

    Args:
        source: A result, a sweep, or the folder of either. A run may have failed, and a sweep may
            be unfinished.
        out: The folder to write in; by default `report` in the source's folder. An earlier report
            there is replaced.
        measure: The column of a sweep's table that its points are compared by. By default it is
            the task's own measure if there is one, and otherwise the mean return.
        baseline: A value on one or more of a sweep's axes. Each point is compared, seed by seed,
            with the point that has those values and is otherwise the same.

    Returns:
        The page's path.

    Raises:
        InputError: If there is nothing to report, the measure or the baseline is not in the sweep,
            or a file that is not from a report would be replaced.

    Example:
        >>> sweep = weightmax.sweep("mux6", vary={"timing.reward.loss": [0, 0.5]})
        >>> weightmax.report(sweep, "loss", measure="final_return").name
        'report.html'
    """
    for name, value, kinds, expected in [
        ("source", source, (str, os.PathLike, Result, Sweep), "a result, a sweep or a folder"),
        ("out", out, (str, os.PathLike, type(None)), "a folder"),
        ("measure", measure, (str, type(None)), "the name of a column"),
        ("baseline", baseline, (Mapping, type(None)), "values by axis, as a dictionary"),
    ]:
        if not isinstance(value, kinds):
            raise InputError(f"{name} = {value!r:.80}: expected {expected}")
    folder = source.folder if isinstance(source, Result | Sweep) else Path(source)
    if out is None:
        if folder is None:
            raise InputError("this result is in no folder, so say where the report goes with `out`")
        out = folder / "report"
    options = {"measure": measure, "baseline": plain(dict(baseline or {}))}
    loaded = source if isinstance(source, Result | Sweep) else _load(Path(source))
    return _page(loaded, **options).write(Path(out), options)


def _load(folder: Path) -> Result | Sweep | Path:
    """A failed run has no result, so it stays a folder."""
    if (folder / "sweep.json").exists() or (folder / "tuning").exists():
        return load_sweep(folder)
    if not (folder / "run.json").exists():
        raise InputError(f"{folder} holds neither a run (run.json) nor a sweep (sweep.json)")
    failed = (folder / run_folder.FAILURE).exists() and not run_folder.is_finished(folder)
    return folder if failed else run_folder.load_run(folder)


def _page(source: Result | Sweep | Path, measure: Any, baseline: Any) -> ReportPage:
    if isinstance(source, Sweep):
        if not source.runs:
            raise InputError(f"no run in {source.folder} has ended yet; repeat the sweep to go on")
        return sweep_page(source, measure, baseline)
    if baseline or measure not in (None, "mean_return"):
        raise InputError("a measure and a baseline are for comparing a sweep; this is one run")
    return run_page(source) if isinstance(source, Result) else failed_run_page(source)


def notebook_html(source: Result | Sweep) -> str:
    """The top of its report, for a notebook to show: the notes, the main numbers and a figure."""
    if isinstance(source, Sweep):
        return sweep_page(source, brief=True).fragment()
    return run_page(source, brief=True).fragment()


@contextmanager
def kept_current(folder: Path | None) -> Iterator[None]:
    """Around work that adds to a folder: if it has a report, draw that again afterwards.

    Until then the page says that it is out of date, so it is not believed after a kill either.
    """
    options = mark_outdated(folder / "report" / FILE) if folder else None
    yield
    if folder and options is not None:
        try:
            report(folder, measure=options.get("measure"), baseline=options.get("baseline"))
        except (InputError, OSError) as error:
            warn(f"the report in {folder} is out of date, and could not be drawn again: {error}")
