"""A sweep as its figures see it: every planned point, whether or not it has a result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.intervals import Interval, interval
from weightmax.measures import STEPS_PER_EPISODE, Measure, measure_of
from weightmax.plots import fit_a_scale
from weightmax.reports.labels import axis_name, in_real_units, value_names
from weightmax.reports.settings import Setup, shared_tick
from weightmax.sweeps import Run, Sweep
from weightmax.sweeps.results import PlannedPoint


@dataclass(frozen=True, eq=False)
class SweepAxis:
    key: str
    levels: list[Any]
    """Numbers in rising order, then anything else in the order given."""
    values: list[Any]
    """The levels as they are shown: in `unit`, if they are real times or rates."""
    unit: str | None = None

    @property
    def is_numeric(self) -> bool:
        return all(map(_is_number, self.values))

    @cached_property
    def is_on_a_scale(self) -> bool:
        """Whether its levels are drawn at their true places, and so may be joined by a line."""
        return self.is_numeric and fit_a_scale(self.values)

    @property
    def name(self) -> str:
        return axis_name(self.key, self.unit)

    @cached_property
    def names(self) -> list[str]:
        return value_names(self.values)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {repr(level): index for index, level in enumerate(self.levels)}

    def index(self, point: PointResult) -> int:
        return self._indices[repr(point.place[self.key])]

    def name_of(self, point: PointResult) -> str:
        return self.names[self.index(point)]


@dataclass(frozen=True, eq=False)
class PointResult:
    place: dict[str, Any]
    """Its value on each axis of the sweep."""
    varied: list[str]
    """The settings that the sweep changes, whether by an axis, by linked points or by tuning."""
    setup: Setup
    sweep: Sweep
    """Its own runs."""
    seeds: int
    """How many it was to have."""

    def measure(self, column: str) -> Measure:
        return measure_of(column, self.setup.values)

    def values(self, column: str) -> NDArray[np.float64]:
        return np.array(list(self.sweep.by_seed(column).values()), float)

    def estimate(self, column: str) -> Interval:
        return interval(self.values(column), self.measure(column).limits)

    def shortfall(self, count: int) -> str:
        """What to say if only `count` of its seeds have a value: nothing, if that is all."""
        if count:
            return f"{count} of {self.seeds} seeds" if count < self.seeds else ""
        if len(self.sweep.failures) < len(self.sweep.runs):
            return "no value"
        return "failed" if self.sweep.runs else "not run"

    @property
    def columns(self) -> dict[str, Any]:
        """Its place, as the first cells of a CSV row."""
        return {
            f"settings.{key}" if key in _TAKEN else key: "auto" if value is None else value
            for key, value in self.place.items()
        }


_TAKEN = {"step", "episode", "steps", "episodes", "measure", "seeds", "mean", "low", "high"}


def with_steps_per_episode(run: Run) -> Run:
    """With that among its metrics, if an episode has ended."""
    steps, episodes = run.summary.get("steps"), run.summary.get("episodes")
    if not (steps and episodes):
        return run
    metrics = run.summary.get("metrics", {}) | {STEPS_PER_EPISODE: steps / episodes}
    return replace(run, summary=run.summary | {"metrics": metrics})


def results_by_point(sweep: Sweep) -> list[PointResult]:
    """In the order given."""

    def identity(settings: dict[str, Any]) -> str:
        return repr([settings[axis] for axis in sweep.axes])

    parts = {identity(part.runs[0].settings): part for part in sweep.split()}
    planned = sweep.planned or [
        PlannedPoint(part.runs[0].settings, sweep.shared, {}) for part in parts.values()
    ]
    seeds = len(sweep.seeds or {run.seed for run in sweep.runs})
    points = []
    for settings, inputs, derived in planned:
        if (part := parts.get(identity(settings))) or is_whole(sweep):
            # Where a varied setting names a file, the inputs have only its hash.
            given = {key: value for key, value in settings.items() if key in inputs}
            place = {axis: settings[axis] for axis in sweep.axes}
            runs = part or replace(sweep, runs=[])
            points.append(
                PointResult(place, list(given), Setup(inputs | given, derived), runs, seeds)
            )
    return points


def is_whole(sweep: Sweep) -> bool:
    """False for a part that `where` or `split` has picked out."""
    return len(sweep.runs) + sweep.missing >= len(sweep.planned) * len(sweep.seeds)


def axes_of(points: Sequence[PointResult]) -> list[SweepAxis]:
    """Those that vary, the best for a horizontal axis first: numbers, and many of them."""
    axes = []
    for key in points[0].place if points else ():
        levels = list({repr(point.place[key]): point.place[key] for point in points}.values())
        if len(levels) > 1:
            values, unit = in_real_units(key, levels, shared_tick([one.setup for one in points]))
            rank = [value if _is_number(value) else np.inf for value in values]
            order = np.argsort(rank, kind="stable")
            axes.append(
                SweepAxis(key, [levels[i] for i in order], [values[i] for i in order], unit)
            )
    return sorted(axes, key=lambda axis: (not axis.is_numeric, -len(axis.levels)))


def grouped(points: Sequence[PointResult], axes: Sequence[SweepAxis]) -> list[list[PointResult]]:
    """The points at each place on these axes, in the order of their levels."""
    groups: dict[tuple[int, ...], list[PointResult]] = {}
    for point in points:
        groups.setdefault(tuple(axis.index(point) for axis in axes), []).append(point)
    return [groups[place] for place in sorted(groups)]


def _is_number(level: Any) -> bool:
    return type(level) in (int, float)
