"""Figures and one HTML page for a run or a sweep."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from weightmax import plots
from weightmax.agents.errors import InputError
from weightmax.config.loading import flat
from weightmax.config.validation import nearest
from weightmax.intervals import interval, numbers
from weightmax.reports import figures
from weightmax.reports.page import Page
from weightmax.results import Result
from weightmax.storage.run_folder import Folder, load_run
from weightmax.sweeps import Run, Sweep, load_sweep
from weightmax.sweeps.design import label_of, plain, text_of


def report(
    source: Folder | Result | Sweep,
    out: Folder | None = None,
    *,
    measure: str = "mean_return",
    baseline: Mapping[str, Any] | None = None,
) -> Path:
    """Write report.html and each figure as PNG and SVG, and return the page's path.

    `out` defaults to `report` in the source's folder. A sweep's points are compared by `measure`,
    a column of its table. `baseline` gives a value on one or more of its axes: each point is
    compared, seed by seed, with the point that has those values and is otherwise the same.
    """
    if not isinstance(source, Result | Sweep):
        source = _load(Path(source))
    if out is None:
        if source.folder is None:
            raise InputError("this result is in no folder, so say where the report goes with `out`")
        out = source.folder / "report"
    if isinstance(source, Sweep):
        return _sweep_page(source, measure, baseline or {}).write(Path(out))
    if baseline or measure != "mean_return":
        raise InputError("a measure and a baseline are for comparing a sweep; this is one run")
    return _run_page(source).write(Path(out))


def _load(folder: Path) -> Result | Sweep:
    if (folder / "sweep.json").exists() or (folder / "tuning").exists():
        return load_sweep(folder)
    if (folder / "run.json").exists():
        return load_run(folder)
    raise InputError(f"{folder} holds neither a run (run.json) nor a sweep (sweep.json)")


def _run_page(result: Result) -> Page:
    page = Page(f"Run of {result.settings.env.id or 'an environment'}, seed {result.settings.seed}")
    page.text(result.settings.description)
    if result.episodes:
        figure, axes = plots.figure(size=(8, 4))
        bins = min(60, max(1, result.episodes // 5))
        ends, means = plots.binned(result.returns, bins)
        stretches = np.split(result.returns, ends[:-1])
        _, low, high = np.transpose([interval(_thinned(stretch)) for stretch in stretches])
        axes.plot(ends, means, linewidth=1.8, marker="o" if bins == 1 else "")
        axes.fill_between(ends, low, high, alpha=0.2, linewidth=0)
        plots.finish(axes, x="episode", y="return")
        page.heading("Learning curve")
        page.figure(
            "curves",
            figure,
            f"The mean over each stretch of about {result.episodes // bins:,} episodes, in a 95% "
            "Student's t band over those episodes. How much seeds differ takes a sweep.",
        )
    else:
        page.text("No episode has ended, so there is no learning curve.", warning=True)
    page.heading("Results")
    measures = Run({}, result.settings.seed, result.summary()).measures
    rows = [[name.replace("_", " "), _cell(value)] for name, value in measures.items()]
    page.table(["measure", "value"], [*rows, ["fingerprint", result.fingerprint]])
    _settings(page, "Settings", dict(flat(plain(result.settings))))
    return page


def _thinned(returns: Any) -> Any:
    """Means of up to 100 equal blocks: as good to resample, and quick on long runs."""
    return plots.binned(returns, 100)[1] if len(returns) > 1000 else returns


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return numbers(value)[0]
    return f"{value:,}" if isinstance(value, int) else "n/a" if value is None else text_of(value)


def _settings(page: Page, heading: str, values: Mapping[str, Any]) -> None:
    page.heading(heading)
    rows = [[key, text_of(value)] for key, value in values.items() if value is not None]
    page.table(["setting", "value"], rows)


def _sweep_page(sweep: Sweep, measure: str, baseline: Mapping[str, Any]) -> Page:
    if not sweep.runs:
        raise InputError(f"no run in {sweep.folder} has ended yet; repeat the sweep to go on")
    sweep.values(measure)
    axes, seeds = figures.arranged(sweep), sorted({run.seed for run in sweep.runs})
    baseline = _baseline(sweep, axes, baseline)
    page = Page(f"Sweep of {sweep.name}")
    page.text(
        f"{len(sweep.runs):,} runs, with seeds {_spans(seeds)}. "
        "Bands, bars and brackets are 95% Student's t intervals for the mean over seeds."
    )
    if sweep.tuned:
        page.text(f"Each point has the {' and '.join(sweep.tuned)} that did best on other seeds.")
    _warn(page, sweep, len(seeds))
    name = measure.replace("_", " ")
    if axes and len(sweep.values(measure)):
        page.heading(name.capitalize())
        page.figure("effect", figures.effect(sweep, measure), f"The {name} against {axes[0]}.")
        if len(axes) > 1:
            caption = f"The {name} by {axes[0]} and {axes[1]}."
            page.figure("heat-map", figures.heat_map(sweep, measure), caption)
    if len(sweep.values("mean_return")):
        page.heading("Learning curves")
        caption = "The return over training. A line ends where the shortest of its runs does."
        page.figure("curves", figures.curves(sweep), caption)
    if found := _differences(sweep, axes, measure, baseline):
        page.heading(f"Paired differences from {label_of(baseline)}")
        page.figure(
            "differences",
            figures.differences(found, measure, label_of(baseline)),
            "Each grey mark is one seed, compared with the same seed at the baseline.",
        )
        rows = [
            [*map(text_of, at.values()), str(len(gaps)), f"{interval(gaps)}"] for at, gaps in found
        ]
        page.table([*found[0].place, "pairs", f"difference in {name} [95%]"], rows)
    page.heading("Every point")
    headings, *rows = sweep.overview(measure)
    page.table(headings, rows)
    if sweep.failures:
        page.heading("Failed runs")
        page.table(
            ["run", "error"], [[sweep.label(run), run.error or ""] for run in sweep.failures]
        )
    if sweep.notes:
        page.heading("Notes")
        page.table(["note"], [[note] for note in sweep.notes])
    _settings(page, "Settings that all points share", sweep.shared)
    return page


def _spans(seeds: list[int]) -> str:
    spans = np.split(seeds, np.flatnonzero(np.diff(seeds) > 1) + 1)
    return ", ".join(f"{span[0]}" + f" to {span[-1]}" * (len(span) > 1) for span in spans)


def _warn(page: Page, sweep: Sweep, seeds: int) -> None:
    axes, points = figures.arranged(sweep), len(sweep.split())
    lines = len(sweep.levels(axes[:2][-1])) if axes else 1
    crowded = lines > figures.MOST_LINES or points > lines * figures.MOST_PANELS
    for applies, text in [
        (sweep.missing, f"The sweep is unfinished: it lacks {sweep.missing:,} of its runs."),
        (sweep.failures, f"{len(sweep.failures):,} of the runs failed; no mean includes them."),
        (seeds == 1, "One seed gives no intervals."),
        (
            crowded or points > figures.MOST_DIFFERENCES,
            "Not every figure has room for every point. The tables have them all.",
        ),
    ]:
        if applies:
            page.text(text, warning=True)


def _baseline(sweep: Sweep, axes: list[str], given: Mapping[str, Any]) -> dict[str, Any]:
    """By default the first value on the axis that the lines of the figures differ in."""
    for axis, value in given.items():
        if axis not in sweep.axes:
            raise InputError(
                f"the baseline names {axis!r}, which this sweep does not vary."
                f"{nearest(axis, sweep.axes)} Its axes are: {', '.join(sweep.axes) or 'none'}."
            )
        if plain(value) not in (levels := sweep.levels(axis)):
            known = ", ".join(map(text_of, levels))
            raise InputError(f"the baseline has {label_of({axis: value})}; the sweep has {known}")
    return plain(given) or {axis: sweep.levels(axis)[0] for axis in axes[:2][-1:]}


def _differences(
    sweep: Sweep, axes: list[str], measure: str, baseline: dict[str, Any]
) -> list[figures.Difference]:
    found = []
    others = [axis for axis in axes if axis not in baseline]
    for part in sweep.split(*others) if others else [sweep]:
        points = part.split()
        bases = [point for point in points if figures.place_of(point, [*baseline]) == baseline]
        for point in points:
            if bases and point is not bases[0] and len(by_seed := point.minus(bases[0], measure)):
                place = figures.place_of(point, [*others, *baseline])
                found.append(figures.Difference(place, by_seed))
    return found
