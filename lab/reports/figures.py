"""The figures of a sweep's report.

One axis of the sweep is drawn within a panel, and the others make lines and further panels.
"""

import math
import textwrap
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from weightmax import plots
from weightmax.escaping import visible
from weightmax.intervals import interval
from weightmax.sweeps import Sweep
from weightmax.sweeps.design import label_of, text_of

MOST_PANELS = 12
MOST_LINES = 16
MOST_DIFFERENCES = 60


class Difference(NamedTuple):
    place: dict[str, Any]
    by_seed: Any


def place_of(part: Sweep, axes: list[str]) -> dict[str, Any]:
    return {axis: part.runs[0].settings[axis] for axis in axes}


def _is_numeric(sweep: Sweep, axis: str) -> bool:
    return all(type(level) in (int, float) for level in sweep.levels(axis))


def arranged(sweep: Sweep) -> list[str]:
    """The axes that vary, the best for a horizontal axis first: numbers, and many of them."""
    varied = [axis for axis in sweep.axes if len(sweep.levels(axis)) > 1]
    return sorted(varied, key=lambda axis: (not _is_numeric(sweep, axis), -len(sweep.levels(axis))))


def _parts(sweep: Sweep, axes: list[str]) -> list[Sweep]:
    return sweep.split(*axes) if axes else [sweep]


def _short(value: Any, width: int = 40) -> str:
    text = visible(" ".join(text_of(value).split()))
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def _panels(sweep: Sweep, axes: list[str]) -> tuple[Figure, list[tuple[Any, Sweep, str]]]:
    """A panel for each place on `axes`, with its runs and its title."""
    parts = _parts(sweep, axes)[:MOST_PANELS]
    columns = 2 if len(parts) == 4 else min(len(parts), 3)
    if len(axes) > 1 and len(sweep.levels(axes[-1])) <= 4:
        columns = len(sweep.levels(axes[-1]))
    rows = math.ceil(len(parts) / columns)
    figure, grid = plots.figure(rows, columns, sharey=True, squeeze=False)
    for unused in grid.flat[len(parts) :]:
        unused.remove()
    titles = [
        "\n".join(_short(label_of(place_of(part, [axis]))) for axis in axes) for part in parts
    ]
    return figure, list(zip(grid.flat, parts, titles, strict=False))


def _lines(sweep: Sweep, part: Sweep, axes: list[str]) -> list[tuple[Sweep, dict[str, Any]]]:
    """The runs and the style of each line, which is the same in every panel."""
    if not axes:
        return [(part, {})]
    levels = sweep.levels(axes[0])
    shown = np.unique(np.linspace(0, len(levels) - 1, MOST_LINES).round().astype(int))
    looks = [plots.look(index) for index in range(len(shown))]
    if len(shown) > len(plots.COLORS) or (len(shown) > 4 and _is_numeric(sweep, axes[0])):
        looks = [{"color": rgba} for rgba in colormaps["viridis"](np.linspace(0, 0.9, len(shown)))]
    look_of = {repr(levels[index]): look for index, look in zip(shown, looks, strict=True)}
    lines = []
    for line in part.split(axes[0]):
        if repr(level := line.runs[0].settings[axes[0]]) in look_of:
            # Matplotlib hides a label that begins with an underscore.
            lines.append((line, {**look_of[repr(level)], "label": f" {_short(level)}"}))
    return lines


def _horizontal(sweep: Sweep, axis: str, axes: Any) -> dict[str, float]:
    """Set up a horizontal axis, and return where each level lies, by its `repr`."""
    levels = sweep.levels(axis)
    places: Any = range(len(levels))
    if _is_numeric(sweep, axis):
        ordered = np.sort(levels)
        gaps = np.diff(ordered)
        if ordered[0] > 0 and ordered[-1] >= 16 * ordered[0] and gaps.max() > 2 * gaps.min():
            axes.set_xscale("log")
            axes.minorticks_off()
            places = levels
        elif len(levels) > 12 or gaps.min() > gaps.sum() / 16:
            places = levels
        else:
            places = np.argsort(np.argsort(levels))
    if len(levels) <= 12 or places is not levels:
        names = [_short(level, 28) for level in levels]
        slanted = len(names) * max(map(len, names)) > 36
        axes.set_xticks(places, names, **({"rotation": 30, "ha": "right"} if slanted else {}))
    return dict(zip(map(repr, levels), places, strict=True))


def curves(sweep: Sweep) -> Figure:
    # Lines that are compared with each other share a panel.
    axes = arranged(sweep)
    lines, others = axes[1:2] or axes[:1], axes[:1] + axes[2:] if len(axes) > 1 else []
    figure, panels = _panels(sweep, others)
    # Runs of a fixed number of steps differ in episodes, and the better ones may have fewer.
    episodes, steps = (len(set(sweep.values(count))) for count in ("episodes", "steps"))
    by_steps = steps < episodes or any(len(set(at.values("episodes"))) > 1 for at in sweep.split())
    bins = int(np.clip(sweep.values("episodes").max(initial=0) // 8, 10, 40))
    for panel, part, title in panels:
        for line, style in _lines(sweep, part, lines):
            x, returns = line.curves(bins, "steps" if by_steps else "episodes")
            if len(x):
                plots.band(panel, x, returns, **style, marker="o" if len(x) == 1 else "")
        plots.finish(
            panel, title=title, x="step" if by_steps else "episode", y="return", legend=False
        )
    plots.shared_legend(figure, *lines)
    return figure


def effect(sweep: Sweep, measure: str) -> Figure:
    across, *others = arranged(sweep)
    figure, panels = _panels(sweep, others[1:])
    for panel, part, title in panels:
        place = _horizontal(sweep, across, panel)
        for line, style in _lines(sweep, part, others[:1]):
            points = {place[repr(at.runs[0].settings[across])]: at for at in line.split()}
            x = sorted(points)
            samples = [list(points[at].by_seed(measure).values()) for at in x]
            unjoined = {} if _is_numeric(sweep, across) else {"linestyle": ""}
            plots.error_bars(panel, x, samples, **style | unjoined)
        plots.finish(panel, title=title, x=across, y=measure.replace("_", " "), legend=False)
    plots.shared_legend(figure, *others[:1])
    return figure


def heat_map(sweep: Sweep, measure: str) -> Figure:
    across, down, *others = arranged(sweep)
    figure, panels = _panels(sweep, others)
    columns, rows = ([text_of(level) for level in sweep.levels(axis)] for axis in (across, down))
    grids = np.full((len(panels), len(rows), len(columns)), np.nan)
    for grid, (_, part, _) in zip(grids, panels, strict=True):
        for point in part.split():
            row, column = map(text_of, place_of(point, [down, across]).values())
            if values := list(point.by_seed(measure).values()):
                grid[rows.index(row), columns.index(column)] = np.mean(values)
    known = grids[~np.isnan(grids)]
    limits = {"vmin": known.min(), "vmax": known.max()} if known.size else {}
    names = [[_short(name, 28) for name in names] for names in (columns, rows)]
    for grid, (panel, _, title) in zip(grids, panels, strict=True):
        image = plots.heat_map(panel, grid, names[0], names[1], **limits)
        plots.finish(panel, title=title, x=across, y=down * panel.get_subplotspec().is_first_col())
    figure.colorbar(image, ax=figure.axes, label=measure.replace("_", " "))
    return figure


def differences(found: list[Difference], measure: str, baseline: str) -> Figure:
    found = found[:MOST_DIFFERENCES]
    figure, panel = plots.figure(size=(9, 1.5 + 0.3 * len(found)))
    for row, (_, by_seed) in enumerate(found):
        mean, low, high = interval(by_seed)
        panel.plot(by_seed, np.full(len(by_seed), row), "|", color=plots.GREY, markersize=11)
        panel.plot([low, high], [row, row], color=plots.COLORS[0], linewidth=2.5)
        panel.plot(mean, row, "o", color=plots.COLORS[0])
    panel.axvline(0, color=plots.INK, linewidth=0.8)
    panel.set_yticks(
        range(len(found)),
        [", ".join(_short(value, 28) for value in at.values()) for at, _ in found],
    )
    panel.set_ylim(len(found) - 0.4, -0.6)
    name = f"{measure.replace('_', ' ')}, minus that of {baseline}"
    plots.finish(panel, x=textwrap.fill(name, 70))
    figure.suptitle(", ".join(found[0].place), x=0.01, ha="left", fontsize=10, color=plots.INK)
    return figure
