"""Files of nested values and arrays: msgpack inside one Zstandard frame, written atomically.

The file holds `{"format": name, "version": n, "content": ...}`. An array is extension type 1,
whose data is msgpack for `[dtype description, shape, bytes]`. A tuple is type 2, around a list, and
an integer beyond 64 bits is type 3, in hexadecimal digits.
"""

import functools
import os
from collections.abc import Buffer, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgpack
import numpy as np
from numpy.lib.format import descr_to_dtype, drop_metadata, dtype_to_descr

from weightmax.agents.errors import InputError

_ARRAY, _TUPLE, _WIDE_INTEGER = 1, 2, 3
_PLAIN: tuple[Any, ...] = (int, float, str, list, tuple, dict)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. Until then `path` is untouched."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """What `replacing` left behind in processes that were killed."""
    for partial in folder.glob(".*.partial"):
        partial.unlink(missing_ok=True)


def check_version(path: Path, header: Any, name: str, version: int) -> None:
    if not isinstance(header, dict) or header.get("format") != name:
        raise InputError(f"{path} is not a {name} file")
    if type(stored := header.get("version")) is not int or stored < 1:
        raise InputError(f"{path} is damaged: its format version is {stored!r}")
    if stored > version:
        raise InputError(
            f"{path} has format version {stored}, and this weightmax reads "
            f"up to version {version}; upgrade weightmax to open it"
        )


@functools.cache
def _description(dtype: np.dtype[Any]) -> Any:
    return dtype_to_descr(drop_metadata(dtype))


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        parts = [_description(value.dtype), value.shape, value.tobytes()]
        return msgpack.ExtType(_ARRAY, msgpack.packb(parts))
    if type(value) is tuple:
        return msgpack.ExtType(_TUPLE, pack(list(value)))
    if type(value) is int:
        return msgpack.ExtType(_WIDE_INTEGER, b"%x" % value)
    for plain in _PLAIN:
        if isinstance(value, plain):
            return plain(value)
    raise TypeError(f"{value!r} cannot be stored")


def _decode(code: int, data: bytes) -> Any:
    if code == _TUPLE:
        return tuple(unpack(data))
    if code == _WIDE_INTEGER:
        return int(data, 16)
    if code != _ARRAY:  # perhaps from a newer version, which `load` will then name
        return msgpack.ExtType(code, data)
    description, shape, raw = msgpack.unpackb(data)
    if isinstance(description, list):
        description = [tuple(field) for field in description]
    return np.frombuffer(raw, descr_to_dtype(description)).reshape(shape).copy()


def pack(value: Any) -> bytes:
    return msgpack.packb(value, default=_encode, strict_types=True)  # type: ignore[no-any-return]


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, ext_hook=_decode, strict_map_key=False)


def compress(data: Buffer) -> bytes:
    """One Zstandard frame, made quickly, with a checksum so that damage is noticed."""
    options = zstd.CompressionParameter
    return zstd.compress(data, options={options.compression_level: 1, options.checksum_flag: 1})


def save(path: Path, name: str, version: int, content: Any) -> None:
    data = pack({"format": name, "version": version, "content": content})
    with replacing(path) as file:
        file.write(compress(data))


def load(path: Path, name: str, version: int) -> Any:
    try:
        stored = unpack(zstd.decompress(path.read_bytes()))
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except (zstd.ZstdError, ValueError, TypeError, MemoryError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    check_version(path, stored, name, version)
    if "content" not in stored:
        raise InputError(f"{path} is damaged: it has no content")
    return stored["content"]
