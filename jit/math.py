"""The logistic curve and softplus on vectors, to float32 accuracy and without a library call."""

from typing import Any

import numpy as np

from weightmax.jit.compile import kernel
from weightmax.jit.simd import bits_as_floats, convert, magnitude, nearest, where


@kernel
def _tail(drive: Any) -> Any:
    """`exp(-|drive|)`, as `2^whole · exp(part)` with the second factor by Taylor's series."""
    power = -1.4426950408889634 * where(magnitude(drive) < 30.0, magnitude(drive), 30.0)
    whole = nearest(power)
    part = (power - whole) * 0.6931471805599453
    e = 1 / 24 + part * (1 / 120 + part * (1 / 720))
    e = 1.0 + part * (1.0 + part * (1 / 2 + part * (1 / 6 + part * e)))
    return e * bits_as_floats((convert(whole, np.int32) + 127) * 2**23)


@kernel
def logistic(drive: Any) -> Any:
    e = _tail(drive)
    return where(drive < 0.0, e, 1.0) / (1.0 + e)


@kernel
def softplus(drive: Any) -> Any:
    """`log(1 + exp(drive))`, whose slope is `logistic`."""
    e = _tail(drive)
    # log(1 + e) = 2·atanh(t), by its series.
    t = e / (2.0 + e)
    u = t * t
    log = 2.0 * t * (1.0 + u * (1 / 3 + u * (1 / 5 + u * (1 / 7 + u * (1 / 9 + u * (1 / 11))))))
    return where(drive < 0.0, 0.0, drive) + log
