"""What a run's folder tells of the whole run, however little of it was traced."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.storage import run_folder
from weightmax.traces.loading import stored_traces


@dataclass(frozen=True)
class Outcome:
    steps: int
    seconds: float
    """Spent simulating; infinite for a run that failed."""
    messages_per_step: float
    """The mean; 0 for a run that failed."""
    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    notes: list[str]
    """What the run told its user, or why it failed."""


def outcome_of(place: Path) -> Outcome | None:
    """Of a run folder or one of its traces. None for any other trace, or a run that is not over."""
    folder = place if place.is_dir() else place.parent
    endings = [folder / name for name in ("result.json", run_folder.FAILURE)]
    ending = next(filter(Path.is_file, endings), None)
    if ending is None or place not in [folder, *stored_traces(folder)]:
        return None
    try:
        summary = run_folder.read_json(ending)
        types = {"steps": pl.Int64, "return": pl.Float64}
        episodes = pl.read_csv((folder / "returns.csv").read_bytes(), schema_overrides=types)
        returns, lengths = (episodes[name].to_numpy() for name in ("return", "steps"))
        failure = [f"the run failed: {summary['error']}"] if "error" in summary else []
        seconds, notes = summary.get("seconds", math.inf), summary.get("notes", failure)
        per_step = summary.get("messages", {}).get("sent", 0) / max(summary["steps"], 1)
        return Outcome(summary["steps"], seconds, per_step, returns, lengths, notes)
    except (KeyError, OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"the results in {folder} are damaged: {error}") from None
