"""Where structs live: on cache lines, and side by side when many are made together."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

CACHE_LINE = 64
_FIRST_SLAB, _LARGEST_SLAB = 2**16, 2**25

Block = NDArray[np.uint8]


def _own_block(size: int) -> Block:
    block = np.zeros(size + CACHE_LINE, np.uint8)
    return block[-block.ctypes.data % CACHE_LINE :][:size]


class _Slabs:
    def __init__(self) -> None:
        self.rest, self.next_size = _own_block(0), _FIRST_SLAB

    def take(self, size: int) -> Block:
        if size > self.next_size // 8:
            return _own_block(size)
        if size > len(self.rest):
            self.rest = _own_block(self.next_size)
            self.next_size = min(4 * self.next_size, _LARGEST_SLAB)
        block, self.rest = self.rest[:size], self.rest[size:]
        return block


_slabs: ContextVar[_Slabs | None] = ContextVar("slabs", default=None)


@contextmanager
def side_by_side() -> Iterator[None]:
    """Cut new blocks from shared slabs, so that a processor can read ahead through them."""
    token = _slabs.set(_Slabs())
    try:
        yield
    finally:
        _slabs.reset(token)


def zeroed_block(size: int) -> Block:
    size += -size % CACHE_LINE
    slabs = _slabs.get()
    return slabs.take(size) if slabs else _own_block(size)


def aligned_zeros(shape: int | tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """As `numpy.zeros`, starting on a cache line."""
    count = int(math.prod(shape) if isinstance(shape, tuple) else shape)
    return np.ndarray(shape, dtype, zeroed_block(count * np.dtype(dtype).itemsize))


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that starts on a cache line."""
    copy = aligned_zeros(array.shape, array.dtype)
    copy[...] = array
    return copy
