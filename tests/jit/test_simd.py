"""Vectors and masks do what NumPy does, whichever instructions the processor has."""

import os
import subprocess
import sys

import numpy as np
import pytest

from weightmax.jit.compile import Entry
from weightmax.jit.simd import (
    HALF,
    LANES,
    bits,
    convert,
    load_half,
    load_lanes,
    put,
    store,
    totals,
    where,
    whole_part,
)
from weightmax.jit.structs import Floats, LaneDoubles, LaneFloats, LaneInts, LaneLongs, Struct


class Case(Struct):
    x: LaneFloats
    n: LaneInts
    wide: LaneDoubles
    chosen: LaneFloats
    counted: LaneInts
    loaded: LaneFloats
    sums: LaneFloats
    beats: LaneDoubles
    ticks: LaneLongs
    halved: LaneFloats
    lanes: int
    found: int
    rows: Floats


@Entry
def exercise(me: Case) -> None:
    either = (me.x[:] > 0) & (me.n[:] != 0) | (me.wide[:] < -1)
    me.found, me.chosen[:] = bits(either), where(either, me.x[:], 7.0)
    me.counted[:] = convert(either, np.int32)
    me.loaded[:] = load_lanes(me.rows, 3, me.lanes, -1.0)
    me.sums[:] = totals(me.rows)
    half = load_half(me.rows, 5)
    store(me.halved, 2, where(half < 0, 0.0, half * 2))
    me.ticks[:] = whole_part(me.beats[:])
    put(me.wide, me.lanes, me.n[:])


@pytest.mark.parametrize("seed", range(5))
def test_masks_and_sums(seed):
    random = np.random.default_rng(seed)
    x, wide = random.normal(size=(2, LANES)).astype(np.float32)
    n, rows = random.integers(-1, 2, LANES), random.integers(-99, 99, (LANES, HALF))
    some, powers = random.random(LANES) < 0.5, 1 << np.arange(LANES)
    case = Case(x=x, n=n, wide=wide, rows=rows, lanes=int(some @ powers))
    case.beats = beats = [0, 0.999, 1, 2.5, 2**52 - 0.5, *2 ** random.uniform(0, 52, LANES - 5)]
    exercise(case)
    assert case.ticks.tolist() == [int(beat) for beat in beats]
    either = (x > 0) & (n != 0) | (wide < -1)
    assert case.found == either @ powers
    assert case.counted.tolist() == either.astype(int).tolist()
    assert case.chosen.tolist() == np.where(either, x, 7).tolist()
    assert case.loaded.tolist() == np.where(some, rows.ravel()[3:19], -1).tolist()
    assert case.sums.tolist() == rows.sum(1).tolist()
    assert case.halved.tolist() == [0, 0, *(2 * rows.ravel()[5:13].clip(0)), *[0] * 6]
    assert case.wide.tolist() == np.where(some, n, wide).tolist()


@pytest.mark.slow
def test_the_same_on_a_processor_without_avx():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    subprocess.run(command, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, check=True)
