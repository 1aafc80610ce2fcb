"""The page of a sweep, finished or not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import batched, product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from weightmax import plots
from weightmax.agents.errors import InputError
from weightmax.config.validation import nearest
from weightmax.intervals import interval
from weightmax.measures import STEPS_PER_EPISODE, task_measures
from weightmax.reports import curves, figures
from weightmax.reports.page import ReportPage
from weightmax.reports.points import (
    PointResult,
    SweepAxis,
    axes_of,
    grouped,
    is_whole,
    results_by_point,
    with_steps_per_episode,
)
from weightmax.reports.settings import add_settings, setting_text
from weightmax.sweeps import Sweep
from weightmax.sweeps.design import label_of, plain, text_of
from weightmax.sweeps.ranges import Span
from weightmax.sweeps.results import Trial, Tuning

_COLUMNS_PER_TABLE = 5
_ROWS_IN_A_NOTEBOOK = 24
_RANGES_PER_FIGURE, _POINTS_PER_FIGURE, _MOST_POINTS_DRAWN = 3, 4, 12


def sweep_page(
    sweep: Sweep,
    measure: str | None = None,
    baseline: Mapping[str, Any] | None = None,
    *,
    brief: bool = False,
) -> ReportPage:
    sweep = replace(sweep, runs=[with_steps_per_episode(run) for run in sweep.runs])
    points = results_by_point(sweep)
    axes, page = axes_of(points), _opening(sweep, brief)
    if not sweep.runs:
        return page
    own = task_measures(name for run in sweep.runs for name in run.summary.get("metrics", ()))
    curved = _curves_worth_drawing(sweep, bool(own))
    columns = [*own, *(column.replace("return", "mean_return") for column in curved)]
    columns = list(dict.fromkeys([*columns, "mean_return", "final_return"]))
    if measure is not None:
        sweep.values(measure)  # refuses one that no run has
        columns = list(dict.fromkeys([measure, *columns]))
    lead = columns[0]
    baseline = _baseline(points, axes, lead, baseline or {})

    if brief:
        if axes and len(sweep.values(lead)):
            page.figure("effect", figures.effect(points, axes, lead).sheets[0], [])
        elif curved:
            page.figure("curves", figures.learning_curves(points, axes, curved[0]).sheets[0], [])
        _add_estimates(page, sweep, points[:_ROWS_IN_A_NOTEBOOK], columns[:_COLUMNS_PER_TABLE])
        if len(points) > _ROWS_IN_A_NOTEBOOK:
            page.text(f"These are the first of {len(points):,} points; summary() has them all.")
        return page

    if axes and len(sweep.values(lead)):
        page.heading(_capital(points[0].measure(lead).name))
        _add(page, "effect", figures.effect(points, axes, lead))
        if len(axes) > 1:
            _add(page, "heat-map", figures.heat_map(points, axes, lead))
    if axes and STEPS_PER_EPISODE in curved and lead != STEPS_PER_EPISODE:
        page.heading("Steps per episode")
        _add(page, "effect-steps-per-episode", figures.effect(points, axes, STEPS_PER_EPISODE))
    if curved:
        page.heading("Learning curves")
    for column in curved:
        _add(page, curves.file_name(column, curved), figures.learning_curves(points, axes, column))
    _add_differences(page, points, axes, lead, baseline)

    page.heading("Every point")
    _add_estimates(page, sweep, points, columns)
    page.text(" ".join(points[0].measure(column).definition for column in columns))
    estimates = [row for column in columns for row in figures.estimates(points, column)]
    page.downloads({"points": estimates, "runs": sweep.table.to_dicts()})
    if sweep.failures:
        page.heading("Failed runs")
        page.table(["run", "error"], [[sweep.label(run), str(run.error)] for run in sweep.failures])
    _add_tuning(page, sweep)
    page.heading("Settings")
    varying = _add_varying_settings(page, points, axes)
    add_settings(page, [point.setup for point in points], skip=varying)
    return page


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _opening(sweep: Sweep, brief: bool) -> ReportPage:
    page = ReportPage(f"Sweep of {sweep.name}", brief=brief)
    seeds = sorted(sweep.seeds or {run.seed for run in sweep.runs})
    if len(seeds) > 1:
        page.text(
            f"{len(sweep.runs):,} runs, with seeds {_spans(seeds)}. Bands, bars and brackets are "
            "95% Student's t intervals for the mean over seeds."
        )
    elif seeds:
        page.warning(f"One seed gives no intervals: every run has seed {seeds[0]}.")
    if sweep.tuned:
        page.text(f"Each point has the {' and '.join(sweep.tuned)} that did best on other seeds.")
    if sweep.missing and is_whole(sweep):
        page.warning(f"The sweep is unfinished: it lacks {sweep.missing:,} of its runs.")
    if sweep.failures:
        page.warning(
            f"{len(sweep.failures):,} of the runs failed, and no mean includes them. "
            f"The first: {sweep.failures[0].error}"
        )
    page.notes(sweep.notes)
    return page


def _spans(seeds: list[int]) -> str:
    spans = np.split(seeds, np.flatnonzero(np.diff(seeds) > 1) + 1)
    return ", ".join(
        f"{span[0]} to {span[-1]}" if span[1:].size else f"{span[0]}" for span in spans
    )


def _curves_worth_drawing(sweep: Sweep, own_measure: bool) -> list[str]:
    stored = [run.curve for run in sweep.runs if run.curve]
    returns = [curve.returns for curve in stored]
    lengths = [
        np.diff(curve.steps, prepend=0) / np.diff(curve.episodes, prepend=0) for curve in stored
    ]
    return curves.worth_drawing(np.hstack([[], *returns]), np.hstack([[], *lengths]), own_measure)


def _add(page: ReportPage, name: str, drawing: figures.Drawing) -> None:
    """The first sheet carries the numbers of them all."""
    first, *others = drawing.sheets
    page.figure(name, first, drawing.numbers)
    for number, sheet in enumerate(others, 2):
        page.figure(f"{name}-{number}", sheet, [])
    if drawing.left_out:
        page.warning(
            f"There was no room to draw these {len(drawing.left_out):,}. Their numbers are in "
            f"{name}.csv, and the report of a part picked by Sweep.where draws them."
        )
        page.table(["not drawn"], [[title] for title in drawing.left_out])


def _add_estimates(
    page: ReportPage, sweep: Sweep, points: Sequence[PointResult], columns: Sequence[str]
) -> None:
    def cell(point: PointResult, column: str) -> str:
        count = len(point.values(column))
        if count and (shortfall := point.shortfall(count)):
            return f"{point.estimate(column)} ({shortfall})"
        return point.shortfall(count) or f"{point.estimate(column)}"

    for start in range(0, len(columns), _COLUMNS_PER_TABLE):
        shown = columns[start : start + _COLUMNS_PER_TABLE]
        page.table(
            [*sweep.axes, *(f"{points[0].measure(column).label} [95%]" for column in shown)],
            [
                [*map(text_of, point.place.values()), *(cell(point, column) for column in shown)]
                for point in points
            ],
        )


def _baseline(
    points: Sequence[PointResult], axes: Sequence[SweepAxis], column: str, given: Mapping[str, Any]
) -> dict[str, Any]:
    """By default the first value with a result, on the axis that the figures' lines differ in."""
    known = points[0].place
    for key, value in given.items():
        if key not in known:
            raise InputError(
                f"the baseline names {key!r}, which this sweep does not vary."
                f"{nearest(key, known)} Its axes are: {', '.join(known) or 'none'}."
            )
        if plain(value) not in (levels := [point.place[key] for point in points]):
            listed = ", ".join(dict.fromkeys(map(text_of, levels)))
            raise InputError(f"the baseline has {label_of({key: value})}; the sweep has {listed}")
    first = next((point for point in points if len(point.values(column))), points[0])
    return plain(given) or {axis.key: first.place[axis.key] for axis in axes[:2][-1:]}


def _add_differences(
    page: ReportPage,
    points: Sequence[PointResult],
    axes: Sequence[SweepAxis],
    column: str,
    baseline: dict[str, Any],
) -> None:
    others = [axis for axis in axes if axis.key not in baseline]
    compared = [axis for axis in axes if axis.key in baseline]
    found = []
    for group in grouped(points, others):
        base = next((point for point in group if baseline.items() <= point.place.items()), None)
        for (point,) in grouped(group, compared):
            if base and point is not base:
                found.append(_difference(point, base, column))
                base_name = " and ".join(f"{it.name} at {it.name_of(base)}" for it in compared)
    if not any(one.by_seed for one in found):
        return
    shown = [*others, *compared]
    page.heading(f"Paired differences from {label_of(baseline)}")
    _add(page, "differences", figures.differences(found, shown, column, base_name))
    headings = [axis.key for axis in shown]
    page.table(
        [*headings, "pairs", f"difference in {points[0].measure(column).name} [95%]"],
        [
            [
                *(text_of(one.point.place[key]) for key in headings),
                str(len(one.by_seed)),
                f"{one.estimate}",
            ]
            for one in found
        ],
    )


def _difference(point: PointResult, base: PointResult, column: str) -> figures.PairedDifference:
    ours, theirs = point.sweep.by_seed(column), base.sweep.by_seed(column)
    by_seed = {seed: ours[seed] - theirs[seed] for seed in ours if seed in theirs}
    (least, greatest), (base_least, base_greatest) = (
        it.measure(column).limits for it in (point, base)
    )
    limits = least - base_greatest, greatest - base_least
    return figures.PairedDifference(point, by_seed, interval(list(by_seed.values()), limits))


def _add_tuning(page: ReportPage, sweep: Sweep) -> None:
    if (tuning := sweep.tuning) is None:
        return
    by_point, measure = sweep.trials_by_point(), tuning.measure.replace("_", " ")
    page.heading("Tuning")
    page.text(
        f"Each point had {len(by_point[0]):,} trials on seeds {_spans(sorted(tuning.seeds))}"
        f"{f', with {label_of(tuning.changes)}' if tuning.changes else ''}. The trial with the "
        f"highest {measure} won. Its score is partly luck, so the results above use other seeds."
    )
    page.table(["setting", "tried over"], [[*row] for row in tuning.space.items()])
    page.table(
        [*sweep.axes, "winning trial", *sweep.tuned, f"{measure} on the tuning seeds"],
        [
            [
                *(text_of(trial.place[axis]) for axis in sweep.axes),
                str(trial.number),
                *(text_of(trial.values.get(key, "unchanged")) for key in sweep.tuned),
                "none" if trial.score is None else f"{trial.score:.4g}",
            ]
            for trials in by_point
            for trial in trials
            if trial.won
        ],
    )
    sheets = product(
        batched(by_point[:_MOST_POINTS_DRAWN], _POINTS_PER_FIGURE, strict=False),
        batched(tuning.spans, _RANGES_PER_FIGURE, strict=False),
    )
    for number, (points, spans) in enumerate(sheets, 1):
        page.figure(f"trials-{number}", _trials_figure(points, spans, tuning), [])
    if tuning.spans and len(by_point) > _MOST_POINTS_DRAWN:
        page.text(f"Only the first {_MOST_POINTS_DRAWN} points are drawn; trials.csv has them all.")
    page.downloads({"trials": sweep.trials.to_dicts()})


def _trials_figure(points: Sequence[list[Trial]], spans: Sequence[Span], tuning: Tuning) -> Figure:
    """Each trial's score against its value in each range."""
    figure, _ = plots.figure(1, len(spans), size=(3.7 + 2.1 * len(spans), 4), sharey=True)
    for axes, span in zip(figure.axes, spans, strict=True):
        for trials, color, mark in zip(points, plots.COLORS, "ox+s", strict=False):
            scored = [trial for trial in trials if trial.score is not None]
            x = np.array([span.value_in(trial.values) for trial in scored])
            y = np.array([trial.score for trial in scored])
            won = np.array([trial.won for trial in scored], bool)
            axes.plot(x, y, mark, color=color, fillstyle="none", label=label_of(trials[0].place))
            axes.plot(x[won], y[won], "*", color=color, ms=14, markeredgecolor=plots.INK)
        for end in (span.low, span.high):
            axes.axvline(end, color=plots.GREY, linestyle=":")
        axes.set_xscale("log" if span.log else "linear")
        measure = tuning.measure.replace("_", " ") if span is spans[0] else ""
        plots.finish(axes, x=span.name, y=measure, legend=False)
    plots.shared_legend(figure)
    plots.caption(
        figure,
        "Each mark is a trial's mean over the tuning seeds, and a star is a winner. Dotted lines "
        "are the ends of the range. Trials that have no score are not drawn.",
    )
    return figure


def _add_varying_settings(
    page: ReportPage, points: Sequence[PointResult], axes: Sequence[SweepAxis]
) -> list[str]:
    """Linked, tuned and derived values, beside the axis that decides them. Returns their keys."""

    def text(point: PointResult, key: str) -> str:
        applied = point.setup.applied
        return setting_text(applied[key]) if key in applied else "not used"

    def is_decided_by(key: str, axis: SweepAxis) -> bool:
        return len({(axis.index(point), text(point, key)) for point in points}) == len(axis.levels)

    tables: dict[tuple[SweepAxis, ...], list[str]] = {}
    for key in dict.fromkeys(key for point in points for key in point.setup.applied):
        texts = {text(point, key) for point in points}
        # An option or an intervention that only some points have is in no others' settings.
        partial = any(key not in point.setup.values for point in points)
        if len(texts - {"not used"}) > 1 or partial or key in points[0].varied:
            deciding = [axis for axis in axes if is_decided_by(key, axis)][:1] or axes
            tables.setdefault(tuple(deciding), []).append(key)
    if tables:
        page.heading("Varied", 3)
    for deciding_axes, keys in tables.items():
        named = [axis.key for axis in deciding_axes]
        samples = [group[0] for group in grouped(points, deciding_axes)]
        # A varied setting is worth a column of its own only if its value differs from its label.
        shown = [
            key
            for key in keys
            if key not in named or any(text(it, key) != text_of(it.place[key]) for it in samples)
        ]
        if not shown:
            page.text(f"{named[0]}: {', '.join(text(point, named[0]) for point in samples)}")
        for start in range(0, len(shown), _COLUMNS_PER_TABLE):
            part = shown[start : start + _COLUMNS_PER_TABLE]
            page.table(
                [*named, *(f"{key}, as used" if key in named else key for key in part)],
                [
                    [*(text_of(it.place[key]) for key in named), *(text(it, key) for key in part)]
                    for it in samples
                ],
            )
    return [key for keys in tables.values() for key in keys]
