"""The figures of a sweep's report.

The first axis of the sweep runs along a panel, the second makes its lines, and the others make
further panels. Lines that do not fit go to another panel, and panels to another sheet.
"""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from weightmax import plots
from weightmax.intervals import Interval, Limits, interval
from weightmax.reports import curves
from weightmax.reports.page import Records
from weightmax.reports.points import PointResult, SweepAxis, grouped
from weightmax.sweeps import Curve, Run

MOST_LINES, MOST_PANELS, MOST_ROWS, MOST_SHEETS = 8, 12, 40, 4
"""Lines in a panel, panels or differences on a sheet, and sheets of one figure."""
_RED = "#B3261E"
_WHITE_BOX = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
_LIMITED = "Intervals are cut off at the values that are possible."


class Drawing(NamedTuple):
    sheets: list[Figure]
    numbers: Records
    """Of every point, drawn or not."""
    left_out: list[str]
    """The panels or rows that there was no room for."""


class _Panel(NamedTuple):
    points: list[PointResult]
    title: str
    family: int
    """How many panels differ from it in the last line of the title alone, itself included."""


def _panels(
    points: Sequence[PointResult], axes: Sequence[SweepAxis], lines: SweepAxis | None
) -> list[_Panel]:
    panels = []
    for group in grouped(points, axes):
        title = [f"{axis.name}: {axis.name_of(group[0])}" for axis in axes]
        if lines is None or len(lines.levels) <= MOST_LINES:
            panels.append(_Panel(group, "\n".join(title), len(axes[-1].levels) if axes else 1))
            continue
        size = _lines_per_panel(lines)
        for start in range(0, len(lines.levels), size):
            names = lines.names[start : start + size]
            part = [point for point in group if start <= lines.index(point) < start + size]
            span = f"{lines.name}: {names[0]} to {names[-1]}"
            panels.append(
                _Panel(part, "\n".join([*title, span]), math.ceil(len(lines.levels) / size))
            )
    return panels


def _lines_per_panel(lines: SweepAxis) -> int:
    return math.ceil(len(lines.levels) / math.ceil(len(lines.levels) / MOST_LINES))


def _style(lines: SweepAxis | None, point: PointResult) -> dict[str, Any]:
    """The same in every panel."""
    if lines is None:
        return {"color": plots.COLORS[0]}
    size = _lines_per_panel(lines)
    look = plots.look(lines.index(point) % size)
    if lines.is_numeric and size > 4:
        look = {"color": colormaps["viridis"](0.9 * (lines.index(point) % size) / (size - 1))}
    # Matplotlib hides a label that begins with an underscore.
    return {**look, "label": f" {lines.name_of(point)}"}


def _drawing(
    panels: list[_Panel],
    draw: Callable[[Axes, list[PointResult]], tuple[str, str]],
    lines: SweepAxis | None,
    caption: Sequence[str],
    numbers: Records,
    *,
    wide: bool = False,
) -> Drawing:
    """Lay the panels out on sheets. `draw` fills one, and returns the names of its axes.

    A `wide` panel takes a whole row, so a sheet has room for fewer.
    """
    per_sheet = MOST_PANELS // 3 if wide else MOST_PANELS
    sheets, room = [], per_sheet * MOST_SHEETS
    own_legends = lines is not None and len(lines.levels) > MOST_LINES
    for start in range(0, min(len(panels), room), per_sheet):
        shown = panels[start : start + per_sheet]
        columns = 1 if wide else _columns_for(shown)
        rows = math.ceil(len(shown) / columns)
        titles = [_wrapped(panel.title, 70 if columns == 1 else 36) for panel in shown]
        height = 2.7 + 0.17 * max(title.count("\n") for title in titles)
        width = 10 if wide else max(6.4, 0.4 + 3.3 * columns)
        size = width, height * rows + (1 if len(shown) == 1 else 0.4)
        figure, grid = plots.figure(rows, columns, size=size, sharey=True, squeeze=False)
        for unused in grid.flat[len(shown) :]:
            unused.remove()
        for axes, panel, title in zip(grid.flat, shown, titles, strict=False):
            x, y = draw(axes, panel.points)
            y = y if axes.get_subplotspec().is_first_col() else ""
            plots.finish(axes, title=title, x=_wrapped(x, 40), y=_wrapped(y, 36), legend=False)
            if own_legends and axes.get_legend_handles_labels()[0]:
                axes.legend(fontsize=7, ncols=2, framealpha=0.6, edgecolor="none")
        if lines and not own_legends:
            plots.shared_legend(figure, lines.name)
        plots.caption(figure, " ".join(caption))
        sheets.append(figure)
    return Drawing(sheets, numbers, [panel.title.replace("\n", "; ") for panel in panels[room:]])


def _columns_for(panels: list[_Panel]) -> int:
    """So that a column keeps one value of the last axis, where it can."""
    if panels[0].family in (2, 4):
        return 4 if len(panels) > 8 else min(len(panels), 2)
    return min(len(panels), 3)


def _wrapped(text: str, width: int) -> str:
    """A long line is broken at its colon first."""
    lines = [
        line.replace(": ", ":\n", 1) if len(line) > width else line for line in text.split("\n")
    ]
    return "\n".join(textwrap.fill(line, width) for line in "\n".join(lines).split("\n"))


def _seeds(points: Sequence[PointResult]) -> str:
    return "one seed" if points[0].seeds == 1 else f"{points[0].seeds} seeds"


def _estimate_row(
    point: PointResult, column: str, by_seed: dict[int, float], estimate: Interval
) -> Any:
    """A row of numbers: the estimate, then each seed's value."""
    seeds = {f"seed {seed}": value for seed, value in by_seed.items()}
    counts = {"measure": column, "seeds": len(by_seed)}
    return (
        point.columns
        | counts
        | dict(zip(estimate._fields, map(float, estimate), strict=True))
        | seeds
    )


def estimates(points: Sequence[PointResult], column: str) -> Records:
    return [
        _estimate_row(point, column, point.sweep.by_seed(column), point.estimate(column))
        for point in points
    ]


def _shortfalls_explained(points: Sequence[PointResult], column: str) -> list[str]:
    counts = [len(point.values(column)) for point in points]
    if any(0 < count < points[0].seeds for count in counts):
        return ["A red fraction says how many seeds have a value; the others are in no mean."]
    return []


# The measure against the first axis


def effect(points: Sequence[PointResult], axes: Sequence[SweepAxis], column: str) -> Drawing:
    across, lines = axes[0], axes[1] if len(axes) > 1 else None
    measure = points[0].measure(column)
    logarithmic = curves.spans_decades(column, [point.estimate(column).mean for point in points])

    def draw(panel: Axes, shown: list[PointResult]) -> tuple[str, str]:
        name = across.name
        if across.is_on_a_scale:
            name += plots.scale_to(panel, across.values)
        else:
            name += ", not to scale" if across.is_numeric else ""
            plots.name_ticks(panel.xaxis, across.names)
            panel.set_xlim(-0.5, len(across.levels) - 0.5)
        if logarithmic:
            panel.set_yscale("log")
        groups = grouped(shown, axes[1:2])
        for number, line in enumerate(groups):
            line.sort(key=across.index)
            _draw_means(panel, across, line, column, (number, len(groups)), _style(lines, line[0]))
        return name, f"{measure.label}, log scale" if logarithmic else measure.label

    caption = [measure.definition, f"Each mark is the value of {_seeds(points)}."]
    if points[0].seeds > 1:
        caption[1:] = [
            f"Each mark is the mean over {_seeds(points)}, and its bar is the 95% Student's t "
            "interval.",
            _LIMITED,
        ]
    if lines:
        caption.append("Series are shifted sideways a little to keep them apart.")
    caption += _shortfalls_explained(points, column)
    panels = _panels(points, axes[2:], lines)
    crowded = max(len(panel.points) for panel in panels) > 30
    return _drawing(panels, draw, lines, caption, estimates(points, column), wide=crowded)


def _draw_means(
    panel: Axes,
    across: SweepAxis,
    line: list[PointResult],
    column: str,
    dodge: tuple[int, int],
    style: dict[str, Any],
) -> None:
    x = [across.values[across.index(point)] for point in line]
    if not across.is_on_a_scale:
        x = [across.index(point) for point in line]
        style = style | {"linestyle": ""}
    samples = [point.values(column) for point in line]
    limits = [point.measure(column).limits for point in line]
    shifted = plots.error_bars(panel, x, samples, limits=limits, dodge=dodge, **style)
    small: dict[str, Any] = {"textcoords": "offset points", "size": 8, "in_layout": False}
    for place, point, values in zip(x, line, samples, strict=True):
        if not len(values):
            panel.annotate(
                point.shortfall(0),
                (place, 0.5),
                (9 * (dodge[0] - (dodge[1] - 1) / 2), 0),
                xycoords=panel.get_xaxis_transform(),
                **small,
                color=style["color"] if dodge[1] > 1 else _RED,
                rotation=90,
                ha="center",
                va="center",
            )
        elif len(values) < point.seeds:
            at = (place, values.mean())
            hollow: dict[str, Any] = {"color": "white", "markeredgecolor": style["color"]}
            panel.plot(*at, "o", markersize=7, transform=shifted, zorder=3, **hollow)
            fraction = f"{len(values)}/{point.seeds}"
            style_of_text = {**small, "color": _RED, "ha": "center", "bbox": _WHITE_BOX}
            panel.annotate(fraction, at, (0, -13), xycoords=shifted, **style_of_text)


# The measure over two axes


def heat_map(points: Sequence[PointResult], axes: Sequence[SweepAxis], column: str) -> Drawing:
    across, down, *others = axes
    measure = points[0].measure(column)
    (low, high), reason = _colour_range(points, column)

    def draw(panel: Axes, shown: list[PointResult]) -> tuple[str, str]:
        cells = np.full((len(down.levels), len(across.levels)), np.nan)
        for point in shown:
            cells[down.index(point), across.index(point)] = point.estimate(column).mean
        plots.heat_map(panel, cells, across.names, down.names, vmin=low, vmax=high)
        small: dict[str, Any] = {"color": _RED, "size": 7, "ha": "center", "in_layout": False}
        for point in shown:
            x, y, count = across.index(point), down.index(point), len(point.values(column))
            if not count:
                turned = 90 if len(across.levels) > 8 else 0
                panel.text(x, y, point.shortfall(0), va="center", rotation=turned, **small)
            elif count < point.seeds:
                panel.text(
                    x, y + 0.45, f"{count}/{point.seeds}", va="bottom", bbox=_WHITE_BOX, **small
                )
        return across.name, down.name

    caption = [measure.definition, f"Each cell is the mean over {_seeds(points)}.", reason]
    caption += _shortfalls_explained(points, column)
    panels = _panels(points, others, None)
    drawing = _drawing(panels, draw, None, caption, estimates(points, column))
    for sheet in drawing.sheets:
        bar: Any = sheet.colorbar(sheet.axes[0].collections[0], ax=sheet.axes, label=measure.label)
        bar.solids.set(rasterized=False, edgecolor="face")
    return drawing


def _colour_range(points: Sequence[PointResult], column: str) -> tuple[Limits, str]:
    """Wide enough that differences within the noise look alike, and a sentence on that."""
    means = np.array([point.estimate(column).mean for point in points])
    low, high = np.nanmin(means), np.nanmax(means)
    limits = [point.measure(column).limits for point in points]
    least, greatest = min(np.min(limits), low), max(np.max(limits), high)
    spreads = [interval(values) for point in points if len(values := point.values(column)) > 1]
    if not spreads:
        reason = "One seed does not show the noise, so the colours reach to zero."
        low, high = min(low, 0), max(high, 0)
    else:
        noise = float(np.median([spread.high - spread.low for spread in spreads]))
        reason = (
            f"A typical cell's 95% Student's t interval is {noise:.2g} wide. The colours span at "
            "least five times that, or all that is possible."
        )
        width = min(max(high - low, 5 * noise), greatest - least)
        low = min(max((low + high - width) / 2, least), greatest - width)
        high = low + width
    return (low, high if high > low else low + 1), reason


# Learning curves


def learning_curves(
    points: Sequence[PointResult], axes: Sequence[SweepAxis], column: str
) -> Drawing:
    """`column` is "return" or steps per episode. Lines that are compared share a panel."""
    lines = axes[:2][-1] if axes else None
    unit, measure = _time_unit(points), points[0].measure(column)
    episodes = max(point.values("episodes").max(initial=0) for point in points)
    bins = int(np.clip(episodes // 8, 10, 40))
    found = {point: _curves_of(point, column, bins, unit) for point in points}
    bands = {point: interval(found[point][1], point.measure(column).limits) for point in points}
    means = np.hstack([band.mean for band in bands.values()])
    logarithmic = curves.spans_decades(column, means)
    marks = {point: _marks_of(point, unit) for point in points}

    def draw(panel: Axes, shown: list[PointResult]) -> tuple[str, str]:
        coloured_marks, lacking = [], []
        for point in sorted(shown, key=lines.index) if lines else shown:
            (x, runs), style = found[point], _style(lines, point)
            marker = "o" if len(x) == 1 else ""
            plots.band(panel, x, runs, limits=point.measure(column).limits, marker=marker, **style)
            for mark in marks[point]:
                everywhere = all(mark in marks[other] for other in shown if len(found[other][0]))
                coloured_marks.append((*mark, plots.INK if everywhere else style["color"]))
            if shortfall := point.shortfall(len(runs)):
                lacking.append(f"{lines.name_of(point)}: {shortfall}" if lines else shortfall)
        if logarithmic:
            # A wide band reaches down to 1, and would leave the lines little room.
            panel.set(yscale="log", ylim=(np.nanmin(means) / 2, np.nanmax(means) * 4))
        panel.set_xlim(left=0)
        if not any(len(found[point][0]) for point in shown):
            panel.set_xticks([])
        curves.mark_interventions(panel, coloured_marks)
        corner: dict[str, Any] = {"transform": panel.transAxes, "va": "top", "in_layout": False}
        panel.text(0.02, 0.98, "\n".join(lacking), color=_RED, size=8, **corner)
        return unit, f"{measure.label}, log scale" if logarithmic else measure.label

    caption = [
        measure.definition,
        f"A line gives the mean over {_seeds(points)} in each of at most {bins} equal bins of "
        f"{unit}s, at the bin's end, and stops where the shortest of its runs does.",
    ]
    if unit == "step" and column == "return":
        caption.append("Each step counts with the return of its episode.")
    if points[0].seeds > 1:
        caption += ["The band is the 95% Student's t interval over the seeds.", _LIMITED]
    if any(marks.values()):
        caption.append(curves.MARKS_EXPLAINED)
    numbers = [
        point.columns
        | {"measure": column, "seeds": len(runs), unit: at, "mean": mean, "low": low, "high": high}
        for point, (x, runs) in found.items()
        for at, mean, low, high in zip(x.tolist(), *(a.tolist() for a in bands[point]), strict=True)
    ]
    panels = _panels(points, [axis for axis in axes if axis is not lines], lines)
    return _drawing(panels, draw, lines, caption, numbers)


def _time_unit(points: Sequence[PointResult]) -> str:
    """That of the interventions, or else the one in which the runs are equally long."""
    units = {one.unit for point in points for one in point.setup.interventions if one.moment}
    if len(units) == 1:
        return units.pop()
    # Runs of a fixed number of steps differ in episodes, and the better ones may have fewer.
    episodes, steps = (
        len({count for point in points for count in point.values(column)})
        for column in ("episodes", "steps")
    )
    uneven = any(len(set(point.values("episodes"))) > 1 for point in points)
    return "step" if steps < episodes or uneven else "episode"


def _curves_of(point: PointResult, column: str, bins: int, unit: str) -> tuple[Any, Any]:
    if column == "return":
        return point.sweep.curves(bins, f"{unit}s")
    runs = [replace(run, curve=_pace(run, unit)) for run in point.sweep.runs if run.curve]
    x, rows = replace(point.sweep, runs=runs).curves(bins, f"{unit}s")
    return x, 1 / rows if unit == "step" else rows


def _pace(run: Run, unit: str) -> Curve:
    """A curve of steps per episode, or its inverse: whichever can be averaged over `unit`s."""
    assert run.curve is not None
    episodes, steps = np.append(0, run.curve.episodes), np.append(0, run.curve.steps)
    unended = run.summary.get("steps", 0) - steps[-1]
    if unit == "step" and unended * episodes[-1] >= steps[-1]:
        # A walker that is stuck for good must lengthen the curve's episodes, not end the curve.
        episodes, steps = (
            np.append(episodes, episodes[-1] + 1),
            np.append(steps, steps[-1] + unended),
        )
    lengths = np.diff(steps) / np.diff(episodes)
    return Curve(episodes[1:], steps[1:], 1 / lengths if unit == "step" else lengths)


def _marks_of(point: PointResult, unit: str) -> list[tuple[float, str]]:
    """Where each intervention lies that a run reached. In the other unit, that is a mean."""
    marks = []
    for one in point.setup.interventions:
        places = [
            one.moment
            if one.unit == unit
            else np.interp(
                one.moment,
                np.append(0, getattr(run.curve, f"{one.unit}s")),
                np.append(0, getattr(run.curve, f"{unit}s")),
            )
            for run in point.sweep.runs
            if run.curve and one.moment <= run.summary[f"{one.unit}s"]
        ]
        if places:
            marks.append((float(np.mean(places)), one.label))
    return marks


# Paired differences


@dataclass(frozen=True)
class PairedDifference:
    point: PointResult
    by_seed: dict[int, float]
    estimate: Interval


def differences(
    found: list[PairedDifference], axes: Sequence[SweepAxis], column: str, base: str
) -> Drawing:
    measure, room = found[0].point.measure(column), MOST_ROWS * MOST_SHEETS
    names = [", ".join(axis.name_of(one.point) for axis in axes) for one in found]
    sheets = []
    for start in range(0, min(len(found), room), MOST_ROWS):
        shown, labels = found[start : start + MOST_ROWS], names[start : start + MOST_ROWS]
        pitch = 0.12 + 0.16 * max(label.count("\n") + 1 for label in labels)
        figure, panel = plots.figure(size=(7.5, 1.3 + pitch * len(shown)))
        for row, one in enumerate(shown):
            _draw_difference(panel, row, one)
        panel.axvline(0, color=plots.INK, linewidth=0.8)
        panel.set_yticks(range(len(shown)), labels)
        panel.set_ylim(len(shown) - 0.4, -0.6)
        unit = " (percentage points)" if measure.unit == "%" else ""
        plots.finish(panel, x=_wrapped(f"difference in {measure.name}{unit}", 60))
        title = _wrapped(", ".join(axis.name for axis in axes), 90)
        figure.suptitle(title, x=0.01, ha="left", fontsize=10, color=plots.INK)
        plots.caption(
            figure,
            f"{measure.definition} A grey mark is one seed's value minus its value with {base}. "
            "The dot is their mean, and the bar is its 95% Student's t interval, which is not "
            "corrected for the number of comparisons.",
        )
        sheets.append(figure)
    numbers = [_estimate_row(one.point, column, one.by_seed, one.estimate) for one in found]
    return Drawing(sheets, numbers, names[room:])


def _draw_difference(panel: Axes, row: int, one: PairedDifference) -> None:
    values: NDArray[Any] = np.array(list(one.by_seed.values()))
    mean, low, high = one.estimate
    panel.plot(values, np.full(len(values), row), "|", color=plots.GREY, markersize=11)
    panel.plot([low, high], [row, row], color=plots.COLORS[0], linewidth=2.5)
    panel.plot(mean, row, "o", color=plots.COLORS[0])
    if len(values) < one.point.seeds:
        text = f" {len(values)} of {one.point.seeds} pairs"
        panel.text(
            1, row, text, transform=panel.get_yaxis_transform(), color=_RED, size=8, va="center"
        )
