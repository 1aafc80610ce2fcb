"""A sweep folder: the plan, a file for each run that has ended, and the tables.

docs/sweeps.md describes each file.
"""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from weightmax.agents.errors import InputError
from weightmax.escaping import no_formula
from weightmax.runtime.formats import archive
from weightmax.storage import run_folder
from weightmax.sweeps.design import label_of, text_of
from weightmax.sweeps.jobs import Outcome
from weightmax.sweeps.results import Curve, Run, Sweep

VERSION = 1
_PLAN, _RUN = "weightmax sweep", "weightmax sweep run"

Outcomes = dict[tuple[int, int], Outcome]
"""By point and seed."""


class Plan(msgspec.Struct, frozen=True):
    name: str
    axes: list[str]
    points: list[dict[str, Any]]
    """What `Run.settings` holds."""
    seeds: list[int]
    inputs: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)]
    """Everything that decides each point's results, with a hash in place of each file."""
    tuned: list[str]
    notes: list[list[str]]
    """By point, what a user should know though it is no error."""

    def sweep(self, outcomes: Outcomes, folder: Path | None) -> Sweep:
        runs = []
        for point, settings in enumerate(self.points):
            for seed in self.seeds:
                if (outcome := outcomes.get((point, seed))) is None:
                    continue
                if "error" in outcome:
                    runs.append(Run(settings, seed, error=outcome["error"]))
                else:
                    runs.append(Run(settings, seed, outcome["summary"], Curve(*outcome["curve"])))
        missing = len(self.points) * len(self.seeds) - len(runs)
        shared = {
            key: value
            for key, value in self.inputs[0].items()
            if all(inputs.get(key) == value for inputs in self.inputs)
        }
        return Sweep(self.name, self.axes, runs, self.tuned, shared, self._notes(), missing, folder)

    def _notes(self) -> list[str]:
        lines = []
        everywhere = set(self.notes[0]).intersection(*self.notes)
        for settings, notes in zip(self.points, self.notes, strict=True):
            place = label_of({axis: settings[axis] for axis in self.axes})
            lines += [note if note in everywhere else f"at {place}, {note}" for note in notes]
        return list(dict.fromkeys(lines))


def begin(folder: Path, plan: Plan) -> Outcomes:
    """Claim `folder`, or find this sweep there, perhaps with fewer seeds. Returns the runs done."""
    if (folder / "sweep.json").is_file():
        if difference := _difference(_read_plan(folder), plan):
            raise InputError(
                f"{folder} holds a different sweep ({difference}); choose another folder"
            )
    else:
        # A kill can leave the plan half written, and tuning comes before the plan.
        ours = {*folder.glob(".sweep.json.*.partial"), *[folder / "tuning"] * bool(plan.tuned)}
        if not folder.is_dir() or set(folder.iterdir()) - ours:
            run_folder.claim(folder)
    header = {"format": _PLAN, "version": VERSION}
    run_folder.write_json(folder / "sweep.json", header | msgspec.structs.asdict(plan))
    (folder / "runs").mkdir(exist_ok=True)
    return {key: found for key, found in _read_runs(folder, plan).items() if "error" not in found}


def _difference(stored: Plan, plan: Plan) -> str | None:
    if dropped := set(stored.seeds) - set(plan.seeds):
        return f"it also has seed {min(dropped)}"
    if stored.axes != plan.axes or len(stored.points) != len(plan.points):
        return "it has other points"
    for theirs, ours in zip(stored.inputs, plan.inputs, strict=True):
        for key in ours | theirs:
            if theirs.get(key) != ours.get(key):
                there, here = theirs.get(key, "absent"), ours.get(key, "absent")
                return f"{key} is {text_of(there)} there and {text_of(here)} here"
    return None


def _run_file(folder: Path, point: int, seed: int) -> Path:
    return folder / "runs" / f"point-{point}-seed-{seed}.msgpack.zst"


def write_run(folder: Path, point: int, seed: int, outcome: Outcome) -> None:
    archive.save(_run_file(folder, point, seed), _RUN, VERSION, outcome)


def write_tables(folder: Path, sweep: Sweep) -> None:
    import polars as pl

    texts = pl.col(pl.String).map_elements(no_formula, pl.String)
    safe = sweep.table.with_columns(texts).rename(no_formula)
    with archive.replacing(folder / "results.csv") as file:
        file.write(safe.write_csv().encode())
    with archive.replacing(folder / "results.parquet") as file:
        sweep.table.write_parquet(file)


def _read_plan(folder: Path) -> Plan:
    path = folder / "sweep.json"
    if not path.is_file() and (folder / "tuning" / "sweep.json").is_file():
        raise InputError(f"the sweep in {folder} is still tuning; repeat it to go on")
    if not path.is_file():
        raise InputError(f"{folder} is not a sweep folder: it has no sweep.json")
    record = run_folder.read_json(path)
    archive.check_version(path, record, _PLAN, VERSION)
    plan = run_folder.converted(record, Plan, path)
    unplaced = any({*plan.axes, *plan.tuned} - point.keys() for point in plan.points)
    if unplaced or not len(plan.points) == len(plan.inputs) == len(plan.notes):
        raise InputError(f"{path} is damaged: its axes, points and inputs do not match")
    return plan


def _read_runs(folder: Path, plan: Plan) -> Outcomes:
    outcomes = {}
    for point in range(len(plan.points)):
        for seed in plan.seeds:
            if (path := _run_file(folder, point, seed)).exists():
                try:
                    outcomes[point, seed] = archive.load(path, _RUN, VERSION)
                except InputError as error:
                    error.add_note("Without that file, repeating the sweep does its run again.")
                    raise
    return outcomes


def load_sweep(folder: run_folder.Folder) -> Sweep:
    """The sweep stored in a folder, finished or not."""
    path = Path(folder)
    plan = _read_plan(path)
    return plan.sweep(_read_runs(path, plan), path)
