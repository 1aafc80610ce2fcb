"""Writing events for other tools, a piece at a time: as Parquet, as CSV, or for Perfetto.

Perfetto's protobuf trace gets a track for each agent and a flow arrow for each message, with a
tick of no length shown as a microsecond. Numbers are written as varints of a fixed width, which
protobuf allows, so that all the packets of one shape are built as the rows of one byte array.
"""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.escaping import no_formula
from weightmax.runtime.formats.archive import replacing
from weightmax.runtime.timing.units import SECONDS, TickLength

SUFFIXES = (".parquet", ".csv", ".pftrace")


def check_target(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}")
    if path.exists():
        raise InputError(f"{path} already exists, and is never overwritten")


def export(batches: Iterable[pl.DataFrame], names: list[str], path: Path, tick: TickLength) -> int:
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
                write_perfetto(counted(), names, file, tick)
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


Field = NDArray[np.uint8]
"""One row of bytes for each packet, or a single row for all."""

# Perfetto's field numbers, from protos/perfetto/trace in its source.
_PACKET = 1
_TIMESTAMP, _SEQUENCE, _TRACK_EVENT, _TRACK_DESCRIPTOR = 8, 10, 11, 60
_UUID, _TRACK_NAME, _PARENT, _CHILD_ORDERING, _RANK = 1, 2, 5, 11, 12
_ANNOTATION, _TYPE, _TRACK, _NAME, _FLOW, _FLOW_END = 4, 9, 11, 23, 47, 48
_INT_VALUE, _DOUBLE_VALUE, _ANNOTATION_NAME = 4, 5, 10
_INSTANT, _EXPLICIT_ORDER = 3, 3
_VARINT, _FIXED64, _BYTES = 0, 1, 2
_ROOT, _FIRST_TRACK = 1, 2


def _varints(numbers: Any) -> Field:
    column = np.asarray(numbers, np.int64).reshape(-1, 1).view(np.uint64)
    shifts = np.arange(0, max(int(column.max()).bit_length(), 1), 7, dtype=np.uint64)
    groups: Field = (column >> shifts | 0x80).astype(np.uint8)
    groups[:, -1] &= 0x7F
    return groups


def _side_by_side(*parts: Field) -> Field:
    rows = max(map(len, parts))
    return np.hstack([np.broadcast_to(part, (rows, part.shape[1])) for part in parts])


def _number(field: int, numbers: Any) -> Field:
    return _side_by_side(_varints(field << 3 | _VARINT), _varints(numbers))


def _fixed(field: int, numbers: NDArray[Any], dtype: str = "<u8") -> Field:
    raw = numbers.astype(dtype).reshape(-1, 1).view(np.uint8)
    return _side_by_side(_varints(field << 3 | _FIXED64), raw)


def _nested(field: int, *parts: Field) -> Field:
    size = sum(part.shape[1] for part in parts)
    return _side_by_side(_varints(field << 3 | _BYTES), _varints(size), *parts)


def _text(field: int, text: str) -> Field:
    return _nested(field, np.frombuffer(text.encode(), np.uint8)[None])


def _track(uuid: int, name: str, *more: Field) -> Field:
    described = _nested(_TRACK_DESCRIPTOR, _number(_UUID, uuid), _text(_TRACK_NAME, name), *more)
    return _nested(_PACKET, described, _number(_SEQUENCE, 1))


def _instants(name: str, nanoseconds: pl.Series, agents: pl.Series, *more: Field) -> Field:
    track = _number(_TRACK, agents.to_physical().to_numpy().astype(np.int64) + _FIRST_TRACK)
    event = _nested(_TRACK_EVENT, _number(_TYPE, _INSTANT), track, _text(_NAME, name), *more)
    return _nested(
        _PACKET, _number(_TIMESTAMP, nanoseconds.to_numpy()), event, _number(_SEQUENCE, 1)
    )


def _details(events: pl.DataFrame) -> list[Field]:
    details = []
    for column in events.select("number", "value", "probability", "credited", "width"):
        if not column.has_nulls():
            values, name = column.to_numpy(), _text(_ANNOTATION_NAME, column.name)
            whole = column.dtype.is_integer()
            value = _number(_INT_VALUE, values) if whole else _fixed(_DOUBLE_VALUE, values, "<f8")
            details.append(_nested(_ANNOTATION, name, value))
    return details


def _packets(events: pl.DataFrame) -> Iterable[Field]:
    shapes = events.group_by(
        "kind", "fate", pl.col("credited").is_null().alias("open"), maintain_order=True
    )
    for (kind, fate, _), alike in shapes:
        name = f"{kind} {fate}" if fate in ("lost", "dropped", "expired") else str(kind)
        if alike["arrives"].has_nulls():
            agents = alike["receiver" if kind == "credit" else "sender"]
            yield _instants(name, alike["tick"], agents, *_details(alike))
        else:
            flows = _fixed(_FLOW_END, alike["flow"].to_numpy())
            yield _instants(name, alike["arrives"], alike["receiver"], flows, *_details(alike))
    # What an agent sends on one tick starts from one mark.
    sendings = (
        events.drop_nulls("arrives")
        .group_by("kind", "tick", "sender", maintain_order=True)
        .agg("flow")
    )
    for (kind, _), alike in sendings.group_by(
        "kind", pl.col("flow").list.len().alias("count"), maintain_order=True
    ):
        ids = alike["flow"].explode().to_numpy()
        flows = _fixed(_FLOW, ids).reshape(len(alike), -1)
        yield _instants(f"sends {kind}s", alike["tick"], alike["sender"], flows)


def write_perfetto(
    batches: Iterable[pl.DataFrame], names: Sequence[str], file: BinaryIO, tick: TickLength
) -> None:
    file.write(_track(_ROOT, "agents", _number(_CHILD_ORDERING, _EXPLICIT_ORDER)).tobytes())
    for node, name in enumerate(names):
        place = _number(_PARENT, _ROOT), _number(_RANK, node)
        file.write(_track(node + _FIRST_TRACK, name, *place).tobytes())
    each = (tick.seconds or SECONDS["us"]) / SECONDS["ns"]
    written, in_nanoseconds = 0, (pl.col("tick", "arrives") * float(each)).round().cast(pl.Int64)
    for events in batches:
        if (events.select(pl.max_horizontal("tick", "arrives").max()).item() or 0) * each >= 2**63:
            raise InputError("Perfetto cannot show times beyond 292 years; export a table instead")
        numbered = events.with_columns(in_nanoseconds, flow=pl.int_range(pl.len()) + written + 1)
        file.writelines(packets.tobytes() for packets in _packets(numbered))
        written += len(events)
