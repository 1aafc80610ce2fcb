"""A sweep folder: its manifest, a file for each run that has ended, and the tables.

docs/formats.md describes each file.
"""

import itertools
import os
import shutil
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
lazy import polars as pl

from weightmax.agents.errors import InputError
from weightmax.config.validation import expect
from weightmax.escaping import no_formula
from weightmax.runtime.formats import archive
from weightmax.storage import run_folder
from weightmax.sweeps.design import label_of, text_of
from weightmax.sweeps.jobs import Outcome
from weightmax.sweeps.results import Curve, PlannedPoint, Run, Sweep, Tuning

VERSION, _RUN_VERSION = 2, 1
TUNING = "tuning"
_SWEEP, _RUN = "weightmax sweep", "weightmax sweep run"
_TABLES = ("results.csv", "results.parquet", "trials.csv")

Outcomes = dict[tuple[int, int], Outcome]
"""By point and seed."""


class Change(NamedTuple):
    """In words, how a point differs from when its stored runs were done."""

    code: str
    settings: list[str]
    """Those that one side leaves on auto or lacks, and that may come to the same."""


class DifferentSweepError(InputError):
    def __init__(self, folder: Path, difference: str) -> None:
        super().__init__(f"{folder} holds a different sweep ({difference}); choose another folder")


class Search(msgspec.Struct, frozen=True):
    """What the trials of a search over ranges need in order to go on."""

    space: dict[str, str]
    measure: str
    choices: list[list[dict[str, int | float]]]
    """For each point of the tuned sweep, the `Choice` of each trial."""


class Manifest(msgspec.Struct, frozen=True):
    """`sweep.json`. Each list from `points` to `notes` has an item for each point."""

    name: str
    axes: list[str]
    seeds: list[int]
    tuned: list[str]
    points: list[dict[str, Any]]
    """What `Run.settings` holds."""
    inputs: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)]
    """All the settings, with a hash in place of each file, and the engine."""
    code: list[dict[str, str]]
    """The versions and digests of the code that gave the stored runs."""
    derived: list[dict[str, Any]]
    notes: list[list[str]]
    """Those that are known before any run."""
    tuning: Tuning | None = None
    """In a sweep whose values were tuned."""
    search: Search | None = None
    """In the sweep of a search's trials."""

    @property
    def by_point(self) -> tuple[list[Any], ...]:
        return self.points, self.inputs, self.code, self.derived, self.notes

    def add(self, *items: Any) -> None:
        """Add a point, with an item for each of `by_point`."""
        for each, item in zip(self.by_point, items, strict=True):
            each.append(item)

    def extend(self, other: Manifest) -> None:
        for items in zip(*other.by_point, strict=True):
            self.add(*items)

    def sweep(self, outcomes: Outcomes, folder: Path | None) -> Sweep:
        runs = [
            [
                _run(settings, seed, outcomes[point, seed])
                for seed in self.seeds
                if (point, seed) in outcomes
            ]
            for point, settings in enumerate(self.points)
        ]
        inputs = [values | code for values, code in zip(self.inputs, self.code, strict=True)]
        shared = {
            key: value
            for key, value in inputs[0].items()
            if all(others.get(key) == value for others in inputs)
        }
        return Sweep(
            name=self.name,
            axes=self.axes,
            runs=[run for of_point in runs for run in of_point],
            tuned=self.tuned,
            shared=shared,
            notes=[*(self.tuning.notes if self.tuning else ()), *self._notes(runs)],
            missing=len(self.points) * len(self.seeds) - sum(map(len, runs)),
            folder=folder,
            seeds=self.seeds,
            planned=list(map(PlannedPoint, self.points, inputs, self.derived, strict=True)),
            tuning=self.tuning,
        )

    def _notes(self, runs: list[list[Run]]) -> list[str]:
        """Each says where it holds, unless that is everywhere. The most general come first."""
        common, of_some_seeds = [], []
        places = [label_of({axis: point[axis] for axis in self.axes}) for point in self.points]
        for place, notes, of_point in zip(places, self.notes, runs, strict=True):
            ended = [run for run in of_point if run.error is None]
            counts = Counter(note for run in ended for note in run.summary.get("notes", ()))
            common.append([*notes, *(note for note in counts if counts[note] == len(ended))])
            at = f"at {place}, " if place else ""
            of_some_seeds += [
                f"{at}on {counts[note]} of {len(ended)} seeds, {note}"
                for note in counts
                if note not in common[-1]
            ]
        everywhere = [note for note in common[0] if all(note in notes for notes in common)]
        of_some_points = [
            f"at {place}, {note}"
            for place, notes in zip(places, common, strict=True)
            for note in notes
            if note not in everywhere
        ]
        return list(dict.fromkeys([*everywhere, *of_some_points, *of_some_seeds]))


def _run(settings: dict[str, Any], seed: int, outcome: Outcome) -> Run:
    if "error" in outcome:
        return Run(settings, seed, error=outcome["error"])
    return Run(settings, seed, outcome["summary"], Curve(*outcome["curve"]))


def compatibility_of(folder: Path) -> str | None:
    """The earlier release whose meanings the sweep in `folder` was begun with, if there is one."""
    for place in (folder, folder / TUNING):
        if (place / "sweep.json").is_file():
            return read_manifest(place).inputs[0].get("compatibility")
    return None


def claim(folder: Path, manifest: Manifest) -> tuple[Outcomes, dict[int, Change], list[int]]:
    """Take a new `folder`, or find this sweep there, perhaps with fewer seeds.

    Returns the runs that are done, what has changed for each point that other code has run, and
    the points whose runs are of no use because further tuning has given them other values.
    """
    if not (folder / "sweep.json").is_file():
        # A kill can leave the manifest half written, and tuning comes before the manifest.
        our_files = {
            folder / run_folder.LOCK,
            *folder.glob(".sweep.json.*.partial"),
            *([folder / TUNING] if manifest.tuned else []),
        }
        if set(folder.iterdir()) - our_files:
            run_folder.claim(folder)
        return {}, {}, []
    stored, changed = read_manifest(folder), {}
    if dropped := set(stored.seeds) - set(manifest.seeds):
        raise DifferentSweepError(folder, f"it also has seed {min(dropped)}")
    if stored.axes != manifest.axes or len(stored.points) != len(manifest.points):
        raise DifferentSweepError(folder, "it has other points")
    retuned = [
        point
        for point, (theirs, ours) in enumerate(zip(stored.points, manifest.points, strict=True))
        if any(theirs.get(key) != ours[key] for key in manifest.tuned if key in stored.tuned)
    ]
    for point, (theirs, ours) in enumerate(zip(stored.inputs, manifest.inputs, strict=True)):
        other_code = manifest.code[point] != stored.code[point]
        settings = {
            key: f"{key} is {_shown(theirs, key)} there and {_shown(ours, key)} here"
            for key in ours | theirs
            if theirs.get(key) != ours.get(key) and not (point in retuned and key in manifest.tuned)
        }
        for key, difference in settings.items():
            # Another release may have other settings, or leave more of them on auto.
            if not other_code or None not in (theirs.get(key), ours.get(key)):
                raise DifferentSweepError(folder, difference)
        if other_code:
            code = _code_change(stored.code[point], manifest.code[point])
            changed[point] = Change(code, [settings[key] for key in settings if key in theirs])
    outcomes = {
        key: outcome
        for key, outcome in _read_runs(folder, manifest).items()
        if "error" not in outcome and key[0] not in retuned
    }
    return outcomes, changed, retuned


def set_aside(folder: Path, points: list[int]) -> Path:
    """Copy the sweep into a folder within it, which is returned, and remove these points' runs."""
    copies = (folder / f"earlier-{number}" for number in itertools.count(1))
    copy = next(path for path in copies if not path.exists())
    shutil.copytree(folder / "runs", copy / "runs")
    shutil.copy(folder / "sweep.json", copy)
    for name in _TABLES:
        if (folder / name).exists():
            (folder / name).move_into(copy)
    for point in points:
        for path in (folder / "runs").glob(f"point-{point}-seed-*"):
            path.unlink()
    return copy


def _shown(inputs: dict[str, Any], key: str) -> str:
    return text_of(inputs.get(key, "absent"))


def _code_change(theirs: dict[str, str], ours: dict[str, str]) -> str:
    if "your code" not in theirs:
        return "the sweep was begun by release 0.1.0"
    names = [name for name in ours | theirs if theirs.get(name) != ours.get(name)]
    return f"{' and '.join(names)} changed"


def write_manifest(folder: Path, manifest: Manifest) -> None:
    header = {"format": _SWEEP, "version": VERSION}
    run_folder.write_json(folder / "sweep.json", header | msgspec.structs.asdict(manifest))
    (folder / "runs").mkdir(exist_ok=True)


def _run_file(folder: Path, point: int, seed: int) -> Path:
    return folder / "runs" / f"point-{point}-seed-{seed}.msgpack.zst"


def write_run(folder: Path, point: int, seed: int, outcome: Outcome) -> None:
    archive.save(_run_file(folder, point, seed), _RUN, _RUN_VERSION, outcome)


def write_tables(folder: Path, sweep: Sweep) -> None:
    tables = {"results.csv": sweep.table} | ({"trials.csv": sweep.trials} if sweep.tuning else {})
    for name, table in tables.items():
        texts = pl.col(pl.String).map_elements(no_formula, pl.String)
        with archive.replacing(folder / name) as file:
            file.write(table.with_columns(texts).rename(no_formula).write_csv().encode())
    with archive.replacing(folder / "results.parquet") as file:
        sweep.table.write_parquet(file)


def read_manifest(folder: Path) -> Manifest:
    path = folder / "sweep.json"
    if not path.is_file() and (folder / TUNING / "sweep.json").is_file():
        raise InputError(f"the sweep in {folder} is still tuning; repeat it to go on")
    if not path.is_file():
        raise InputError(f"{folder} is not a sweep folder: it has no sweep.json")
    record = run_folder.read_json(path)
    archive.check_version(path, record, _SWEEP, VERSION)
    if record["version"] == 1:
        manifest = _migrated(
            run_folder.converted(record | {"code": [], "derived": []}, Manifest, path)
        )
    else:
        manifest = run_folder.converted(record, Manifest, path)
    unplaced = any({*manifest.axes, *manifest.tuned} - point.keys() for point in manifest.points)
    if unplaced or len({len(each) for each in manifest.by_point}) > 1:
        raise InputError(f"{path} is damaged: its axes, points and inputs do not match")
    return manifest


def _migrated(old: Manifest) -> Manifest:
    """Version 1, of release 0.1.0, kept the digests of the code among the settings."""

    def is_code(key: str) -> bool:
        return key == "weightmax" or key.startswith("the ") or key.endswith(".py")

    return msgspec.structs.replace(
        old,
        inputs=[
            {key: values[key] for key in values if not is_code(key)} | {"compatibility": "0.1.0"}
            for values in old.inputs
        ],
        code=[{key: values[key] for key in values if is_code(key)} for values in old.inputs],
        derived=[{} for _ in old.inputs],
    )


def _read_runs(folder: Path, manifest: Manifest) -> Outcomes:
    outcomes = {}
    for point in range(len(manifest.points)):
        for seed in manifest.seeds:
            if (path := _run_file(folder, point, seed)).exists():
                try:
                    outcomes[point, seed] = archive.load(path, _RUN, _RUN_VERSION)
                except InputError as error:
                    error.add_note("Without that file, repeating the sweep does its run again.")
                    raise
    return outcomes


def load_sweep(folder: run_folder.Folder) -> Sweep:
    """Open the sweep that is stored in `folder`, whether or not it has finished.

    Raises:
        InputError: The folder holds no sweep, or a file is damaged or from a later release.

    Example:
        >>> sweep = weightmax.load_sweep("runs/mux6-sweep")
        >>> sweep.missing, sweep.summary("final_return")
    """
    expect("the sweep", folder, str | os.PathLike, "the path of a sweep's folder")
    path = Path(folder)
    manifest = read_manifest(path)
    return manifest.sweep(_read_runs(path, manifest), path)
