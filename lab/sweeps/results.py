"""What a sweep has produced: its runs, and tables and curves made from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from weightmax.agents.errors import InputError
from weightmax.config.validation import expect, nearest
from weightmax.intervals import Interval, bin_edges, binned, interval
from weightmax.measures import measure_of, task_measures
from weightmax.sweeps.design import label_of, plain, text_of
from weightmax.sweeps.ranges import Span
lazy from weightmax.reports import notebook_html
lazy from weightmax.results import Result

CURVE_POINTS = 1000
OUTCOMES = ("episodes", "steps", "mean_return", "final_return")
RESERVED = ("seed", "seeds", *OUTCOMES, "seconds", "fingerprint", "error", "mean", "low", "high")
"""Columns of the tables. A varied setting of the same name gets `settings.` in front."""
_OF_TRIALS = (*RESERVED, "trial", "score", "won")


class Curve(NamedTuple):
    """A run's learning curve, in at most 1,000 stretches of episodes."""

    episodes: NDArray[np.int64]
    """Finished by the end of each stretch; `steps` likewise."""
    steps: NDArray[np.int64]
    returns: NDArray[np.float64]
    """The mean over each stretch."""


def curve_of(result: Result) -> Curve:
    ends, means = binned(result.returns, CURVE_POINTS)
    return Curve(ends, np.cumsum(result.lengths)[ends - 1], means)


@dataclass(frozen=True)
class Run:
    """One point of a sweep, run with one seed."""

    settings: dict[str, Any]
    """Its place on each axis of the sweep, and each setting that the sweep changes."""
    seed: int
    summary: dict[str, Any] = field(default_factory=dict)
    """As `Result.summary` gives it. Empty if the run failed."""
    curve: Curve | None = field(default=None, repr=False)
    error: str | None = None

    @property
    def measures(self) -> dict[str, Any]:
        """Every number in the summary, by its column in the table."""
        messages = self.summary.get("messages", {})
        return {
            **{name: self.summary.get(name) for name in OUTCOMES},
            **self.summary.get("metrics", {}),
            **{f"messages_{name}": count for name, count in messages.items()},
            "seconds": self.summary.get("seconds"),
        }


class PlannedPoint(NamedTuple):
    """A point of a sweep, whether or not any of its runs has ended."""

    settings: dict[str, Any]
    """As in `Run`."""
    inputs: dict[str, Any]
    """Everything that decides its results, with a hash in place of each file."""
    derived: dict[str, Any]
    """The values that were worked out for the settings left on auto."""


class Trial(msgspec.Struct, frozen=True):
    """Some values that were tried at a point."""

    place: dict[str, Any]
    number: int
    values: dict[str, Any]
    score: float | None
    """The mean over the tuning seeds, or None unless each of them gave a value."""
    won: bool
    error: str | None


class Tuning(msgspec.Struct, frozen=True):
    """How a sweep's tuned values were chosen."""

    measure: str
    seeds: list[int]
    changes: dict[str, Any]
    """What held in the trials only."""
    space: dict[str, str]
    """The list or the ranges of each key, in words."""
    spans: list[Span]
    trials: list[Trial]
    notes: list[str]


@dataclass(frozen=True)
class Sweep:
    """The runs of a sweep, as `sweep` returns them and `load_sweep` opens them.

    A `measure` is a column of `table`, such as "final_return" or one of the task's metrics.
    `where` and `split` give smaller sweeps, which have all the same methods.

    Example:
        >>> sweep = weightmax.sweep("mux6", vary={"timing.reward.loss": [0, 0.5]}, seeds=3)
        >>> clean, lossy = sweep.split()
        >>> lossy.minus(clean, "final_return").mean()
    """

    name: str
    axes: list[str]
    runs: list[Run] = field(repr=False)
    """By point and then by seed, whatever the order in which they finished."""
    tuned: list[str] = field(default_factory=list)
    """The settings that were chosen for each point on other seeds."""
    shared: dict[str, Any] = field(default_factory=dict, repr=False)
    """The settings that are the same at every point."""
    notes: list[str] = field(default_factory=list, repr=False)
    missing: int = 0
    """How many runs an interrupted sweep has yet to do."""
    folder: Path | None = None
    seeds: list[int] = field(default_factory=list, repr=False)
    """Those that each point was to be run with."""
    planned: list[PlannedPoint] = field(default_factory=list, repr=False)
    tuning: Tuning | None = field(default=None, repr=False)

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if run.error is not None]

    def _repr_html_(self) -> str:
        return notebook_html(self)

    def _interval(self, measure: str) -> Interval:
        """Of one point, within what the measure can be."""
        limits = measure_of(measure, self.shared | self.runs[0].settings).limits
        return interval(list(self.by_seed(measure).values()), limits)

    def label(self, run: Run) -> str:
        """A run's varied settings and its seed, in words."""
        return label_of({axis: run.settings[axis] for axis in self.axes} | {"seed": run.seed})

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each run: the varied settings, `seed`, what was measured, and `error`."""
        rows = [
            _columns(run.settings)
            | {"seed": run.seed, **run.measures, "fingerprint": run.summary.get("fingerprint")}
            for run in self.runs
        ]
        errors = pl.Series("error", [run.error for run in self.runs], pl.String)
        return _frame(rows).with_columns(errors)

    @property
    def trials(self) -> pl.DataFrame:
        """A row for each trial of tuning: its point, `trial`, values, `score`, `won` and `error`.

        Raises:
            InputError: The sweep was not tuned, or release 0.1.0 stored it.
        """
        if self.tuning is None:
            raise InputError("this sweep has no record of tuning")
        trials = [trial for of_point in self.trials_by_point() for trial in of_point]
        rows = [
            _columns(trial.place, _OF_TRIALS)
            | {"trial": trial.number, **trial.values, "score": trial.score, "won": trial.won}
            for trial in trials
        ]
        errors = pl.Series("error", [trial.error for trial in trials], pl.String)
        return _frame(rows).with_columns(errors)

    def trials_by_point(self) -> list[list[Trial]]:
        """The trials of each point that has a run here."""
        found: dict[str, list[Trial]] = {}
        for trial in self.tuning.trials if self.tuning else ():
            found.setdefault(repr([trial.place[axis] for axis in self.axes]), []).append(trial)
        places = (repr([run.settings[axis] for axis in self.axes]) for run in self.runs)
        return [found[place] for place in dict.fromkeys(places) if place in found]

    def summary(self, measure: str = "mean_return") -> pl.DataFrame:
        """A row for each point: `seeds`, and the `mean` between 95% bounds `low` and `high`.

        Raises:
            InputError: No run has this measure.
        """
        self.values(measure)
        rows = []
        for point in self.split():
            values = point.by_seed(measure)
            estimate = point._interval(measure)._asdict()
            estimate = {
                name: None if np.isnan(value) else value for name, value in estimate.items()
            }
            rows.append(_columns(point.runs[0].settings) | {"seeds": len(values), **estimate})
        return _frame(rows)

    def overview(self, *measures: str) -> list[list[str]]:
        """Headings and a row for each point, as text: means with their 95% intervals.

        After `measures` come the returns, and the metrics that are particular to the task.
        """
        metrics = task_measures(n for run in self.runs for n in run.summary.get("metrics", ()))
        measures = tuple(dict.fromkeys([*measures, "mean_return", "final_return", *metrics]))
        shown = [*self.axes, *self.tuned]
        rows = [[*shown, "seeds", *(f"{name.replace('_', ' ')} [95%]" for name in measures)]]
        for point in self.split():
            done = len(point.runs) - len(point.failures)
            rows.append(
                [text_of(point.runs[0].settings[name]) for name in shown]
                + [f"{done} of {len(point.runs)}" if point.failures else str(done)]
                + [_estimate(point, name, done) for name in measures]
            )
        return rows

    def where(self, settings: Mapping[str, Any]) -> Sweep:
        """The runs that have these values, such as `{"timing.reward.delay": 16}`.

        Raises:
            InputError: There is no such run.
        """
        expect("settings", settings, Mapping, 'values by key, such as {"timing.reward.delay": 16}')
        wanted = plain(dict(settings)).items()
        runs = [run for run in self.runs if wanted <= run.settings.items()]
        if not runs:
            raise InputError(f"no run of this sweep has {label_of(dict(wanted))}")
        return replace(self, runs=runs)

    def split(self, *axes: str) -> list[Sweep]:
        """A sweep for each place on these axes; by default, for each point.

        Raises:
            InputError: One of `axes` is not varied in this sweep.
        """
        known = self.runs[0].settings if self.runs else axes
        for axis in axes:
            if axis not in known:
                raise InputError(f"this sweep does not vary {axis!r}.{nearest(str(axis), known)}")
        parts: dict[str, list[Run]] = {}
        for run in self.runs:
            place = [run.settings[axis] for axis in axes or self.axes]
            parts.setdefault(repr(place), []).append(run)
        return [replace(self, runs=runs) for runs in parts.values()]

    def levels(self, axis: str) -> list[Any]:
        """The values along one axis, in the order given."""
        return [part.runs[0].settings[axis] for part in self.split(axis)]

    def values(self, measure: str = "mean_return") -> NDArray[np.float64]:
        """One column of the table, without the runs that lack it.

        Raises:
            InputError: No run has this measure.
        """
        self._check_measured(measure)
        found = (run.measures.get(measure) for run in self.runs)
        return np.array([value for value in found if value is not None], float)

    def _check_measured(self, measure: str) -> None:
        expect("measure", measure, str, 'the name of a column, such as "final_return"')
        known = dict.fromkeys(name for run in self.runs for name in run.measures)
        if measure not in known:
            raise InputError(
                f"no run measured {measure!r}.{nearest(measure, known)} "
                f"There are {', '.join(known)}."
            )

    def minus(self, other: Sweep, measure: str = "mean_return") -> NDArray[np.float64]:
        """This point's values less the `other`'s, for each seed that both have.

        Raises:
            InputError: One of the two has several points, or no run has this measure.
        """
        expect("other", other, Sweep, "one point of a sweep, as `where` or `split` gives it")
        if self.runs and not self.failures:
            self._check_measured(measure)
        ours, theirs = self.by_seed(measure), other.by_seed(measure)
        return np.array([ours[seed] - theirs[seed] for seed in ours if seed in theirs], float)

    def by_seed(self, measure: str = "mean_return") -> dict[int, float]:
        """One point's values, by seed.

        Raises:
            InputError: These runs are of several points.
        """
        found = {run.seed: run.measures.get(measure) for run in self.runs}
        if len(found) < len(self.runs):
            raise InputError("these runs are of several points; choose one with `where`")
        return {seed: value for seed, value in found.items() if value is not None}

    def curves(self, bins: int = 100, by: str = "episodes") -> tuple[Any, Any]:
        """Learning curves on one grid of "episodes" or "steps", as far as the shortest run goes.

        Returns where each bin ends, and its mean return in a row for each run.
        """
        curves = [run.curve for run in self.runs if run.curve and len(run.curve.returns)]
        if not curves:
            return np.empty(0), np.empty((0, 0))
        end = min(getattr(curve, by)[-1] for curve in curves)
        edges = bin_edges(end, bins)
        rows = []
        for curve in curves:
            ends = np.append(0, getattr(curve, by))
            area = np.append(0, np.cumsum(curve.returns * np.diff(ends)))
            rows.append(np.diff(np.interp(edges, ends, area)) / np.diff(edges))
        return edges[1:], np.array(rows)


def _estimate(point: Sweep, measure: str, seeds: int) -> str:
    """A run may lack a measure: it has no return if none of its episodes ended."""
    by_seed = point.by_seed(measure)
    fewer = f" ({len(by_seed)} of {seeds} seeds)" if 0 < len(by_seed) < seeds else ""
    return f"{point._interval(measure)}{fewer}"


def _columns(settings: dict[str, Any], taken: tuple[str, ...] = RESERVED) -> dict[str, Any]:
    return {f"settings.{key}" if key in taken else key: value for key, value in settings.items()}


def _frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """Columns of numbers stay numbers; lists, tables and mixtures become text."""
    columns = []
    for name in dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row):
        values = [row.get(name) for row in rows]
        given = [value for value in values if value is not None]
        kind: Any = pl.String
        if given and all(isinstance(value, bool) for value in given):
            kind = pl.Boolean
        elif given and all(type(value) is int for value in given):
            kind = pl.Int64
        elif name != "fingerprint" and all(isinstance(value, int | float) for value in given):
            kind = pl.Float64
        else:
            values = [None if value is None else text_of(value) for value in values]
        columns.append(pl.Series(name, values, kind, strict=False))
    return pl.DataFrame(columns)
