"""Choosing values for each point on other seeds, and then running the winners.

The trials are a sweep of their own, in the folder `tuning`. Lists alone make a grid. With a range,
that sweep grows round by round, and its manifest records each trial before it is run. A resumed
search reads those, so it does not rely on Optuna's suggesting the same values again.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from weightmax.agents.errors import InputError
from weightmax.config.loading import Changes
from weightmax.storage.run_folder import claim
from weightmax.sweeps import folder as folders
from weightmax.sweeps.design import Point, check_size, crossed, joined, label_of, plain
from weightmax.sweeps.jobs import Job
from weightmax.sweeps.results import Sweep, Trial, Tuning
from weightmax.sweeps.search import RANDOM_TRIALS, next_round
from weightmax.sweeps.space import Choice, Space, values_of
from weightmax.sweeps.study import Out, Study, folder_of
from weightmax.sweeps.tuning_notes import notes_on

TRIALS, MOST_TRIALS = 20, 1000

type _Tried = list[list[tuple[Point, Sweep]]]
"""For each point, each candidate with its runs."""


@dataclass(frozen=True)
class Tuner:
    study: Study
    design: list[Point]
    seeds: list[int]
    """Those of the trials."""
    changes: Changes
    """What holds in the trials only."""
    measure: str

    def tune_and_run(
        self, tune: Mapping[str, Any], trials: int | None, seeds: list[int], out: Out
    ) -> Sweep:
        if both := set(seeds) & set(self.seeds):
            raise InputError(f"seed {min(both)} would be tuned on and reported; keep them apart")
        space = Space.of(tune, self.study.base, self.design[0])
        if space.spans:
            folder, tried = self._search(space, int(min(trials or TRIALS, space.size)), out)
        elif trials is None:
            folder, tried = self._grid(space, out)
        else:
            raise InputError("trials go with a range to tune over; lists alone are tried in full")
        chosen, all_trials, notes = [], [], []
        for point, of_point in zip(self.design, tried, strict=True):
            candidates, runs = zip(*of_point, strict=True)
            scores = self._scores(list(runs))
            best = int(np.argmax([-math.inf if score is None else score for score in scores]))
            chosen.append(joined(point, Point({}, candidates[best].changes)))
            errors = [next((run.error for run in part.failures), None) for part in runs]
            rows = [
                Trial(point.place, at, plain(it.changes), scores[at], at == best, errors[at])
                for at, it in enumerate(candidates)
            ]
            all_trials += rows
            where = f"at {label_of(point.place)}, " if point.place else ""
            found = notes_on(rows, space, self.study.base, chosen[-1], self.measure)
            notes += [where + note for note in found]
        tuned = dict.fromkeys(key for trial in all_trials for key in trial.values)
        manifest, jobs = self.study.prepare(chosen, seeds, tuned)
        how = (self.measure, self.seeds, plain(self.changes), space.described, space.spans)
        return self.study.run(
            replace(manifest, tuning=Tuning(*how, all_trials, notes)), jobs, folder
        )

    def _scores(self, trials: list[Sweep]) -> list[float | None]:
        """A trial that fails on any seed, or lacks the measure, has none and is the last choice."""
        if whole := next((trial for trial in trials if not trial.failures), None):
            whole.values(self.measure)  # refuses one that no run has
        found = [list(trial.by_seed(self.measure).values()) for trial in trials]
        return [float(np.mean(each)) if len(each) == len(self.seeds) else None for each in found]

    def _trial(self, point: Point, candidate: Point) -> Point:
        return joined(point, candidate, Point({}, dict(self.changes)))

    def _check(self, candidates: list[Point]) -> tuple[folders.Manifest, list[Job]]:
        """Build these at every point, both as they would be reported and as trials."""
        pairs = [(point, candidate) for point in self.design for candidate in candidates]
        if self.changes:
            self.study.prepare([joined(*pair) for pair in pairs], self.seeds[:1])
        return self.study.prepare([self._trial(*pair) for pair in pairs], self.seeds, tuning=True)

    def _grid(self, space: Space, out: Out) -> tuple[Path | None, _Tried]:
        candidates = crossed(list(space.lists.values()), len(self.design) * len(self.seeds))
        prepared, folder = self._check(candidates), _claimed(out)
        runs = iter(self.study.run(*prepared, folder, folders.TUNING).split())
        return folder, [[(each, next(runs)) for each in candidates] for _ in self.design]

    def _search(self, space: Space, budget: int, out: Out) -> tuple[Path | None, _Tried]:
        count = len(self.design)
        check_size(total := count * budget * len(self.seeds))
        if "trial" in self.design[0].place:
            raise InputError("a search numbers its trials on an axis `trial`; rename yours")
        self._check(space.extremes())
        folder = _claimed(out)
        own = [self._untuned(point, space) for point in self.design]
        choices = (folder and self._stored(folder, space, budget)) or [
            next_round(space, choice, [], [])[:budget] for choice in own
        ]

        def prepared(start: int) -> tuple[folders.Manifest, list[Job]]:
            # Ordered by trial and then by point, earlier runs keep their numbers as it grows.
            trials = [
                self._trial(point, Point({"trial": at}, space.candidate(of_point[at]).changes))
                for at in range(start, len(choices[0]))
                for point, of_point in zip(self.design, choices, strict=True)
            ]
            return self.study.prepare(
                trials, self.seeds, tuning=True, first=start * count, may_fail=True
            )

        manifest, jobs = prepared(0)
        manifest = replace(manifest, search=folders.Search(space.described, self.measure, choices))

        def more(so_far: Sweep) -> list[Job]:
            if (start := len(choices[0])) == budget:
                return []
            runs = so_far.split()
            for number, of_point in enumerate(choices):
                scores = self._scores(runs[number::count])
                of_point.extend(next_round(space, own[number], of_point, scores)[: budget - start])
            added, jobs = prepared(start)
            manifest.extend(added)
            return jobs

        runs = self.study.run(manifest, jobs, folder, folders.TUNING, more, total).split()
        return folder, [
            list(zip(map(space.candidate, of_point), runs[number::count], strict=True))
            for number, of_point in enumerate(choices)
        ]

    def _untuned(self, point: Point, space: Space) -> Choice:
        """A point's own values. It may not build until tuned, as when its rates are too few."""
        given, derived = {}, {}
        with suppress(InputError):
            given = values_of(self.study.base, point)
            derived = self.study.prepare([point], self.seeds[:1])[0].derived[0]
        return space.choice_of(derived) | space.choice_of(given)

    def _stored(self, root: Path, space: Space, budget: int) -> list[list[Choice]]:
        """The trials of each point so far. Their other settings are compared as in any sweep."""
        if not ((folder := root / folders.TUNING) / "sweep.json").is_file():
            return []
        stored = folders.read_manifest(folder)
        if (search := stored.search) is None:
            difference = "it was tuned over lists alone"
        elif search.space != space.described:
            difference = f"it searches {label_of(search.space)}"
        elif len(search.choices) != len(self.design):
            difference = "it has other points"
        elif (done := len(search.choices[0])) > budget:
            difference = f"it already has {done} trials for each point"
        elif done > RANDOM_TRIALS and search.measure != self.measure:
            difference = f"its search was guided by {search.measure}"
        elif done > RANDOM_TRIALS and stored.seeds != self.seeds:
            difference = f"its search was guided by the tuning seeds {stored.seeds}"
        else:
            return search.choices
        raise folders.DifferentSweepError(root, difference)


def _claimed(out: Out) -> Path | None:
    if (folder := folder_of(out)) and not (folder / folders.TUNING).exists():
        claim(folder)
    return folder
