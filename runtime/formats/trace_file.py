"""The trace file: a stream of msgpack objects that grows at its end.

A header, then records of compressed columns, then an index and its offset. A file that was cut
short has no index, and is read record by record as far as it is whole. docs/trace-format.md
describes the format.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from compression import zstd
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import DTypeLike, NDArray

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.archive import check_version, compress

FORMAT, VERSION = "weightmax trace", 2
Columns = dict[str, NDArray[Any]]
EVENT_TYPES: dict[str, DTypeLike] = {
    "kind": np.uint8,
    "tick": np.int64,
    "value": np.float32,
    "probability": np.float32,
    **dict.fromkeys(["sender", "receiver", "number", "delay", "cause"], np.int32),
}
"""The columns of events, as they are read."""

LOST, DROPPED = -1, -2
"""In place of the delay of a message that never arrives. A full queue drops it."""

_UINT64 = b"\xcf"
"""Starts the last object, so that it is always nine bytes long."""
_LARGEST_RECORD = 2**31 - 1
_MALFORMED = (zstd.ZstdError, msgpack.UnpackException, ValueError, TypeError, KeyError)


class EventKind(IntEnum):
    """The first four are messages."""

    SPIKE = 0
    REWARD = 1
    RESET = 2
    LETTER = 3
    FIRING = 4
    CREDIT = 5


class IndexEntry(NamedTuple):
    """An entry of the index. `events` completes the ticks from `start` to just before `end`."""

    type: str
    start: int
    end: int
    offset: int
    size: int


def tick_spans(records: Iterable[IndexEntry]) -> list[tuple[int, int]]:
    """The ticks that each chunk of events completes."""
    return [(record.start, record.end) for record in records if record.start < record.end]


def events_kept(columns: Columns, kept: NDArray[np.bool_]) -> Columns:
    """The events that are `kept`, with their parts of the columns that only some events have."""
    rows, kind = np.flatnonzero(kept), columns["kind"]
    parts = {}
    if "probability" in columns:
        parts["probability"] = np.flatnonzero(kept[kind == EventKind.FIRING])
    if "letter_values" in columns:
        letters = np.flatnonzero(kind == EventKind.LETTER)
        parts["letter_values"] = np.flatnonzero(np.repeat(kept[letters], columns["cause"][letters]))
    return {name: column[parts.get(name, rows)] for name, column in columns.items()}


def _narrowed(column: NDArray[Any]) -> list[Any]:
    """`[dtype, base, bytes]`. Whole numbers are stored as their excess over the least."""
    base = 0
    if column.dtype.kind in "iu" and len(column):
        base = int(column.min())
        narrow = np.empty(len(column), np.min_scalar_type(int(column.max()) - base))
        column = np.subtract(column, base, out=narrow, casting="unsafe")
    return [column.dtype.str, base, np.ascontiguousarray(column).data]


class StoredColumn(NamedTuple):
    """A column as narrow as it was stored. Picking a few entries is quicker than widening all."""

    narrow: NDArray[Any]
    base: int
    wide: DTypeLike

    def widened(self, which: NDArray[np.intp] | slice = slice(None)) -> NDArray[Any]:
        picked = self.narrow[which]
        if picked.dtype.kind != "u":
            return picked
        return np.add(picked, self.base, dtype=self.wide, casting="unsafe")  # type: ignore[no-any-return]

    def equals(self, number: int) -> NDArray[np.bool_]:
        return self.narrow == int(number) - self.base  # type: ignore[no-any-return]


def _stored_column(stored: list[Any], wide: DTypeLike) -> StoredColumn:
    dtype, base, raw = stored
    return StoredColumn(np.frombuffer(raw, dtype), base, wide)


def _inflate(blob: bytes) -> Any:
    return msgpack.unpackb(zstd.decompress(blob))


class TraceWriter:
    """Each record reaches the operating system as it is written."""

    def __init__(self, path: Path, kept: Iterable[IndexEntry] | None = None) -> None:
        """A new file or, given the records to keep, an old one cut off after them."""
        self._file = path.open("x+b" if kept is None else "r+b")
        self._packer = msgpack.Packer(autoreset=False)
        self.records = list(kept or [])
        if self.records:
            self._file.seek(self.records[-1].offset + self.records[-1].size)
            self._file.truncate()

    def _packed(self, value: Any) -> memoryview:
        """In a buffer that is used again, since a new one for each column is slow to fill."""
        self._packer.reset()
        self._packer.pack(value)
        return self._packer.getbuffer()  # type: ignore[no-any-return]

    def _deflate(self, value: Any) -> bytes:
        with self._packed(value) as packed:
            return compress(packed)

    def _append(self, value: Any) -> tuple[int, int]:
        offset = self._file.tell()
        with self._packed(value) as packed:
            size = self._file.write(packed)
        self._file.flush()
        return offset, size

    def begin(self, about: Mapping[str, Any]) -> None:
        self._append({"format": FORMAT, "version": VERSION, "about": self._deflate(about)})

    def write(self, type_: str, start: int, end: int, columns: Columns) -> None:
        body = {name: self._deflate(_narrowed(column)) for name, column in columns.items()}
        self.records.append(IndexEntry(type_, start, end, *self._append([type_, start, end, body])))

    def remove(self, unwanted: Callable[[IndexEntry], bool]) -> None:
        """The records after the first that is `unwanted` are written again, so they must be few."""
        first = next((place for place, each in enumerate(self.records) if unwanted(each)), None)
        if first is None:
            return
        later, self.records = self.records[first:], self.records[:first]
        start = self._file.seek(later[0].offset)
        stored = self._file.read()
        self._file.truncate(self._file.seek(start))
        for record in later:
            if not unwanted(record):
                self.records.append(record._replace(offset=self._file.tell()))
                self._file.write(
                    stored[record.offset - start : record.offset - start + record.size]
                )
        self._file.flush()

    def finish(self, ending: Mapping[str, Any]) -> None:
        offset, _ = self._append({"index": self._deflate({"records": self.records, **ending})})
        self._file.write(_UINT64 + offset.to_bytes(8))
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


class TraceFile:
    """Opening reads only the header and the index. `ending` is None if the file was cut."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            stream = msgpack.Unpacker(file, max_buffer_size=_LARGEST_RECORD)
            try:
                header = stream.unpack()
            except _MALFORMED:
                raise InputError(f"{path} is not a {FORMAT} file, or has lost its header") from None
            check_version(path, header, FORMAT, VERSION)
            try:
                self.about: dict[str, Any] = _inflate(header["about"])
                self.ending = self._read_index()
                listed = self.ending.pop("records") if self.ending else _whole_records(stream)
                self.records = [IndexEntry(*entry) for entry in listed]
            except _MALFORMED as error:
                raise self._damaged(error) from None

    def _read_index(self) -> dict[str, Any] | None:
        with self.path.open("rb") as file:
            end = file.seek(-9, os.SEEK_END)
            last = file.read()
            offset = int.from_bytes(last[1:])
            if last[:1] != _UINT64 or offset >= end:
                return None
            file.seek(offset)
            return dict(_inflate(msgpack.unpackb(file.read(end - offset))["index"]))

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.path} is damaged: {error}")

    def read(self, record: IndexEntry, names: Iterable[str] | None = None) -> Columns:
        """The record's columns, or those of `names` that it has."""
        return {name: column.widened() for name, column in self.stored(record, names).items()}

    def stored(
        self, record: IndexEntry, names: Iterable[str] | None = None
    ) -> dict[str, StoredColumn]:
        """`read`, without widening."""
        with self.path.open("rb") as file:
            file.seek(record.offset)
            try:
                *_, body = msgpack.unpackb(file.read(record.size))
                wanted = body if names is None else [name for name in names if name in body]
                return {
                    name: _stored_column(_inflate(body[name]), EVENT_TYPES.get(name, np.int64))
                    for name in wanted
                }
            except _MALFORMED as error:
                raise self._damaged(error) from None


def _whole_records(stream: Any) -> Iterable[tuple[Any, ...]]:
    offset = stream.tell()
    for item in stream:
        if not isinstance(item, list):
            return
        type_, start, end, _ = item
        yield type_, start, end, offset, stream.tell() - offset
        offset = stream.tell()
