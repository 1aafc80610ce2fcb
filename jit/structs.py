"""Named state that Python and compiled kernels share.

A `Struct` subclass lists its fields as annotations. Python sees numbers and NumPy arrays; a kernel
sees the same memory through one pointer, with no reference counts or bounds checks in the way.
Fields are laid out base by base, so an instance may stand in for its first base, unless it adds
lane fields. Those hold a number for each lane of a vector, and come first so as to be aligned.
"""

import ctypes
import functools
from annotationlib import get_annotations
from collections.abc import Callable, Iterable, Iterator
from typing import (
    Annotated,
    Any,
    ClassVar,
    Protocol,
    Self,
    SupportsIndex,
    get_args,
    get_origin,
    overload,
)

import numpy as np
from numba import from_dtype
from numba.extending import intrinsic
from numpy.typing import NDArray

from weightmax.jit.arena import CACHE_LINE, aligned_zeros, zeroed_block
from weightmax.jit.pointers import ArrayPointer, Field, StructPointer, offset
from weightmax.jit.simd import LANES

Int32 = Annotated[int, np.int32]
Float32 = Annotated[float, np.float32]
Key = Annotated[int, np.uint64]
Address = Annotated[int, np.uint64, "valid in this process only"]
Bytes = Annotated[NDArray[np.uint8], np.uint8, "array"]
Ints = Annotated[NDArray[np.int32], np.int32, "array"]
Longs = Annotated[NDArray[np.int64], np.int64, "array"]
Floats = Annotated[NDArray[np.float32], np.float32, "array"]
Doubles = Annotated[NDArray[np.float64], np.float64, "array"]
LaneInts = Annotated[Any, np.int32, "lanes"]
LaneLongs = Annotated[Any, np.int64, "lanes"]
LaneKeys = Annotated[Any, np.uint64, "lanes"]
LaneFloats = Annotated[Any, np.float32, "lanes"]
LaneDoubles = Annotated[Any, np.float64, "lanes"]

State = dict[str, NDArray[Any]]


class Table[Row](Protocol):
    """An array of structs: rows to a kernel, a structured NumPy array to Python."""

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: str) -> NDArray[Any]: ...
    def __setitem__(self, index: str, column: Any) -> None: ...
    def __len__(self) -> int: ...


class Struct:
    """Fields default to zero. Arrays given at construction are copied in behind the fields."""

    dtype: ClassVar[np.dtype[np.void]]
    pointer_type: ClassVar[Any]
    _header_type: ClassVar[Any]
    _arrays: ClassVar[dict[str, np.dtype[Any]]]
    _nested: ClassVar[set[str]]
    _numbers: ClassVar[list[str]]
    _hints: ClassVar[dict[str, Any]] = {}
    lane_fields: ClassVar[list[str]]

    def __init_subclass__(cls) -> None:
        bases: Any = cls.__bases__
        hints = {name: hint for base in bases for name, hint in base._hints.items()}
        hints |= get_annotations(cls, eval_str=True)
        cls.lane_fields = [name for name in hints if "lanes" in get_args(hints[name])]
        names = sorted(hints, key=lambda name: name not in cls.lane_fields)
        cls._hints = {name: hints[name] for name in names}
        cls._arrays, cls._nested, cls._numbers = {}, set(), []
        stored, seen = zip(*(cls._declare(name, hints[name]) for name in names), strict=True)
        size = np.dtype(list(zip(names, stored, strict=True)), align=True).itemsize
        size += -size % CACHE_LINE if cls.lane_fields else 0
        layout: Any = {"names": names, "formats": stored, "itemsize": size}
        cls.dtype = np.dtype(layout, align=True, metadata={"numbers": cls._numbers})
        header = [(name, _c_type(cls.dtype[name])) for name in names]
        cls._header_type = type(cls.__name__, (ctypes.Structure,), {"_fields_": header})
        fields = {
            name: Field(getattr(cls._header_type, name).offset, kind, name in cls.lane_fields)
            for name, kind in zip(names, seen, strict=True)
        }
        cls.pointer_type = StructPointer(cls.__name__, fields, cls.dtype.itemsize)

    @classmethod
    def _declare(cls, name: str, hint: Any) -> tuple[Any, Any]:
        """How a field is stored, and the type that kernels see."""
        if get_origin(hint) is Table:
            (row,) = get_args(hint)
            cls._arrays[name] = row.dtype
            return np.uint64, row.pointer_type
        if get_origin(hint) is list:
            cls._nested.add(name)
            return np.uint64, ArrayPointer(get_args(hint)[0].pointer_type)
        if isinstance(hint, type) and issubclass(hint, Struct):
            cls._nested.add(name)
            return np.uint64, hint.pointer_type
        dtype, *marks = get_args(hint)[1:] or [hint]
        if marks == ["lanes"]:
            return (dtype, LANES), _pointer_to(dtype)
        if marks == ["array"]:
            cls._arrays[name] = np.dtype(dtype)
            return np.uint64, _pointer_to(dtype)
        if hint != Address:
            cls._numbers.append(name)
        return dtype, from_dtype(np.dtype(dtype))

    def __init__(self, **fields: Any) -> None:
        # One aligned block keeps an agent's state together in the processor's caches.
        arrays = {
            name: np.asarray(fields.pop(name, []), dtype) for name, dtype in self._arrays.items()
        }
        starts, end = [], self.dtype.itemsize
        for array in arrays.values():
            starts.append(end + -end % (CACHE_LINE if array.nbytes >= CACHE_LINE else 8))
            end = starts[-1] + array.nbytes
        block = zeroed_block(end)
        base, header = block.ctypes.data, self._header_type.from_buffer(block)
        vars(self).update(header=header, address=base)
        record = np.ndarray((), self.dtype, block)
        vars(self).update({name: record[name] for name in self.lane_fields})
        for (name, array), start in zip(arrays.items(), starts, strict=True):
            view = vars(self)[name] = np.ndarray(array.shape, array.dtype, block, start)
            view[...] = array
            setattr(header, name, base + start)
        for name, value in fields.items():
            setattr(self, name, value)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("header"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.lane_fields:  # one number for all, or the first lanes' own
            each = isinstance(value, list) or np.ndim(value)  # ndim would copy a list
            vars(self)[name][: len(value) if each else LANES] = value
            return
        if name in self._arrays:
            value = vars(self)[name] = np.ascontiguousarray(value, self._arrays[name])
            value = value.ctypes.data
        elif name in self._nested:
            vars(self)[name] = value
            if isinstance(value, list):
                addresses = np.array([struct.address for struct in value], np.uint64)
                vars(self)[f"_{name}_addresses"] = addresses
                value = addresses.ctypes.data
            else:
                value = value.address
        elif not hasattr(self._header_type, name):
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        setattr(self.header, name, value)

    @classmethod
    def table(cls, rows: SupportsIndex, **columns: Any) -> Table[Self]:
        table: Any = aligned_zeros(int(rows), cls.dtype)
        for name, column in columns.items():
            table[name] = column
        return table  # type: ignore[no-any-return]

    @classmethod
    def header_at(cls, address: int) -> Any:
        """The fields at `address`, with arrays and nested structs as bare addresses."""
        return cls._header_type.from_address(address)

    def views(self) -> State:
        """A live view of every number and array, nested ones under dotted names.

        A table appears column by column. Addresses are left out, and so are all lanes but 0.
        """
        fields = np.frombuffer(self.header, np.uint8)
        views = {name: getattr(self, name)[:1] for name in self.lane_fields}
        for name in self._numbers:
            start = getattr(self._header_type, name).offset
            views[name] = np.ndarray((), self.dtype[name], fields, start)
        for name, dtype in self._arrays.items():
            array = getattr(self, name)
            columns = dtype.metadata["numbers"] if dtype.metadata else []
            views |= {f"{name}.{column}": array[column] for column in columns} or {name: array}
        for name in sorted(self._nested):
            value = getattr(self, name)
            for place, struct in enumerate(value) if isinstance(value, list) else [(None, value)]:
                prefix = name if place is None else f"{name}.{place}"
                views |= {f"{prefix}.{key}": view for key, view in struct.views().items()}
        return views


# Every start declares some 750 fields, of a few types.
_c_type = functools.cache(np.ctypeslib.as_ctypes_type)


@functools.cache
def _pointer_to(dtype: Any) -> ArrayPointer:
    return ArrayPointer(from_dtype(np.dtype(dtype)))


def bookmark(structs: Iterable[Struct]) -> Callable[[], None]:
    """Copy structs as they lie in memory, and return a function that puts the copies back.

    Nested structs are included. An array that has since been replaced is swapped back.
    """
    fields = [(vars(struct), dict(vars(struct))) for struct in _with_nested(structs)]
    arrays = [np.frombuffer(saved["header"], np.uint8) for _, saved in fields]
    arrays += [one for _, saved in fields for one in saved.values() if isinstance(one, np.ndarray)]
    live = [array.view(f"V{array.itemsize}") for array in arrays if array.size]
    copies = [array.copy() for array in live]

    def put_back() -> None:
        for own, saved in fields:
            own.update(saved)
        for array, copy in zip(live, copies, strict=True):
            array[...] = copy

    return put_back


def _with_nested(values: Iterable[Any]) -> Iterator[Struct]:
    for value in values:
        if isinstance(value, Struct):
            yield value
            yield from _with_nested(vars(value).values())
        elif isinstance(value, list):
            yield from _with_nested(value)


def doubled(array: Any) -> Any:
    """`array` followed by as many zeros."""
    longer = aligned_zeros(2 * len(array), array.dtype)
    longer[: len(array)] = array
    return longer


class _Onward(Protocol):
    def __call__[Rows](self, array: Rows, start: int) -> Rows: ...


onward: _Onward = intrinsic(offset)
"""In a kernel, `array[start:]`."""
