"""Writing events for other tools, a piece at a time."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from weightmax.agents.errors import InputError
from weightmax.escaping import no_formula
from weightmax.runtime.formats.archive import replacing
from weightmax.traces.perfetto import write_perfetto

SUFFIXES = (".parquet", ".csv", ".pftrace")


def check_target(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}")
    if path.exists():
        raise InputError(f"{path} already exists, and is never overwritten")


def export(batches: Iterable[pl.DataFrame], names: list[str], path: Path) -> int:
    check_target(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    count = 0

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal count
        for events in batches:
            count += len(events)
            yield events

    with replacing(path) as file:
        match path.suffix.lower():
            case ".csv":
                _write_csv(counted(), names, file)
            case ".parquet":
                _write_parquet(counted(), path.parent, file)
            case _:
                write_perfetto(counted(), names, file)
    return count


def _write_csv(batches: Iterable[pl.DataFrame], names: list[str], file: BinaryIO) -> None:
    safe = pl.lit(pl.Series([*map(no_formula, names)]))
    agents = [safe.gather(pl.col(end).to_physical()).alias(end) for end in ("sender", "receiver")]
    letter = pl.col("letter").map_elements(no_formula, pl.String)
    for place, events in enumerate(batches):
        file.write(
            events.with_columns(*agents, letter).write_csv(include_header=place == 0).encode()
        )


def _write_parquet(batches: Iterable[pl.DataFrame], beside: Path, file: BinaryIO) -> None:
    """polars cannot append to a Parquet file, but it can stream several into one."""
    with tempfile.TemporaryDirectory(prefix=".weightmax-", dir=beside) as scratch:
        parts = []
        for place, events in enumerate(batches):
            parts.append(Path(scratch, f"{place}.parquet"))
            events.write_parquet(parts[-1], compression="lz4", statistics=False)
        pl.scan_parquet(parts, glob=False).sink_parquet(file)
