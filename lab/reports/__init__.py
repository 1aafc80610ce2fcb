"""Figures and one HTML page for a run or a sweep.

`run_page` and `sweep_page` decide what a page says, and `page` writes it. They are imported late,
because they need Matplotlib and every sweep passes through `kept_current`. Their functions get
other names here, since loading a module binds its own name in this package.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from weightmax.agents.errors import InputError, SimulationError
from weightmax.building.notes import warn
from weightmax.reports.page import FILE, mark_outdated
from weightmax.results import Result
from weightmax.storage import run_folder
from weightmax.storage.run_folder import Folder
from weightmax.sweeps import Sweep, load_sweep
from weightmax.sweeps.design import plain
lazy from weightmax.analysis import Analysis
lazy from weightmax.analysis import analyze as analyze_run
lazy from weightmax.reports.run_page import analysis_page, failed_run_page
lazy from weightmax.reports.run_page import run_page as page_of_run
lazy from weightmax.reports.sweep_page import sweep_page as page_of_sweep

_OPTIONS = ("measure", "baseline", "analyze")


def report(
    source: Folder | Result | Analysis | Sweep,
    out: Folder | None = None,
    *,
    measure: str | None = None,
    baseline: Mapping[str, Any] | None = None,
    analyze: bool = True,
    progress: bool = False,
) -> Path:
    """Write report.html, and beside it each figure as PNG, SVG and PDF with its numbers as CSV.

    Args:
        source: A result, a sweep, the folder of either, or a run's analysis. A run may have
            failed, and a sweep may be unfinished.
        out: The folder to write in; by default `report` in the source's folder. An earlier report
            there is replaced.
        measure: The column of a sweep's table that its points are compared by. By default it is
            the task's own measure if there is one, and otherwise the mean return.
        baseline: A value on one or more of a sweep's axes. Each point is compared, seed by seed,
            with the point that has those values and is otherwise the same.
        analyze: Whether a run is first put through `analyze`, which takes seconds and runs its
            environment. If that is refused, the page says why.
        progress: Whether to show a progress bar for that.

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
    found = source if isinstance(source, Analysis) else None
    source = source.result if isinstance(source, Analysis) else source
    for name, value, kinds, expected in [
        ("source", source, (str, os.PathLike, Result, Sweep), "a result, a sweep or a folder"),
        ("out", out, (str, os.PathLike, type(None)), "a folder"),
        ("measure", measure, (str, type(None)), "the name of a column"),
        ("baseline", baseline, (Mapping, type(None)), "values by axis, as a dictionary"),
        ("analyze", analyze, (bool,), "True or False"),
    ]:
        if not isinstance(value, kinds):
            raise InputError(f"{name} = {value!r:.80}: expected {expected}")
    folder = source.folder if isinstance(source, Result | Sweep) else Path(source)
    if out is None:
        if folder is None:
            raise InputError("this result is in no folder, so say where the report goes with `out`")
        out = folder / "report"
    baseline = plain(dict(baseline or {}))
    loaded = source if isinstance(source, Result | Sweep) else _load(Path(source))
    if not isinstance(loaded, Sweep) and (baseline or measure not in (None, "mean_return")):
        raise InputError("a measure and a baseline are for comparing a sweep; this is one run")
    if isinstance(loaded, Result):
        page = page_of_run(loaded, found or (_analysis_of(source, progress) if analyze else None))
    elif isinstance(loaded, Path):
        page = failed_run_page(loaded)
    elif loaded.runs:
        page = page_of_sweep(loaded, measure, baseline)
    else:
        raise InputError(f"no run in {loaded.folder} has ended yet; repeat the sweep to go on")
    return page.write(Path(out), {"measure": measure, "baseline": baseline, "analyze": analyze})


def _load(folder: Path) -> Result | Sweep | Path:
    """A failed run has no result, so it stays a folder."""
    if (folder / "sweep.json").exists() or (folder / "tuning").exists():
        return load_sweep(folder)
    if not (folder / "run.json").exists():
        raise InputError(f"{folder} holds neither a run (run.json) nor a sweep (sweep.json)")
    failed = (folder / run_folder.FAILURE).exists() and not run_folder.is_finished(folder)
    return folder if failed else run_folder.load_run(folder)


def _analysis_of(run: Any, progress: bool) -> Analysis | str:
    """Or why there is none. The rest of the page needs no environment and no user's code."""
    try:
        return analyze_run(run, progress=progress)
    except (InputError, SimulationError) as error:
        return str(error)


def notebook_html(source: Result | Analysis | Sweep) -> str:
    """The top of its report, for a notebook to show: the notes, the main numbers and a figure."""
    if isinstance(source, Sweep):
        return page_of_sweep(source, brief=True).fragment()
    if isinstance(source, Analysis):
        return analysis_page(source).fragment()
    return page_of_run(source, brief=True).fragment()


@contextmanager
def kept_current(folder: Path | None) -> Iterator[None]:
    """Around work that adds to a folder: if it has a report, draw that again afterwards.

    Until then the page says that it is out of date, so it is not believed after a kill either.
    """
    options = mark_outdated(folder / "report" / FILE) if folder else None
    yield
    if folder and options is not None:
        try:
            report(folder, **{key: options[key] for key in _OPTIONS if key in options})
        except (InputError, OSError) as error:
            warn(f"the report in {folder} is out of date, and could not be drawn again: {error}")
