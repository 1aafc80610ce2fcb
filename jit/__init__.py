"""The small language in which kernels are written, and all that touches Numba's internals.

A simulation makes billions of tiny calls, so three things that ordinary Numba code does are too
slow for it: counting references to arrays, passing each array as a bundle of fields, and leaving
it to the compiler whether a loop is vectorised. This package replaces them.

- `structs` declares state as a class with annotations. Python sees numbers and NumPy arrays, and a
  kernel sees the same memory through one pointer (`pointers`), with no checks in the way.
- `simd` gives kernels vectors of sixteen numbers, with the operators of NumPy. Their sums have a
  fixed order, so every processor gives the same bits.
- `compile` turns functions into machine code. A `kernel` is inlined where it is called, a
  `routine` is not, and an `Entry` has an address, by which Python or an engine calls it.
  `machine_code` drives the compiler, and `cache` keeps what it makes.
- `hints` has the loops of hot kernels: `span` for `range`, `vectors` for a range in sixteens and
  `set_bits` for the lanes of a set. `rarely(x)` is `x`, with a hint that it is seldom true.

For example, this halves those of sixteen numbers that are above a limit:

    class Levels(Struct):
        level: LaneFloats
        limit: Float32

    @Entry
    def halve(me: Levels) -> None:
        put(me.level, bits(me.level[:] > me.limit), 0.5 * me.level[:])

    levels = Levels(level=range(16), limit=13)
    halve(levels)  # levels.level now ends in 13, 7, 7.5

Nothing checks an index. Whoever allocates a struct must size its arrays for all that can happen.
"""
