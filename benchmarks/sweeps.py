"""How much faster a sweep is on two workers than on one. Run it on a quiet machine.

    python benchmarks/sweeps.py [--workers 2] [--seconds 20]

The time is that of the whole `weightmax.sweep` call: checking the points, starting the workers,
the runs, and writing the folder. `--seconds` is roughly what one worker will take.
"""

import argparse
import tempfile
import time

import weightmax

CHANGES = {"timing.reward.delay": 16}
VARY = {"timing.reward.jitter": [0, 4, 16, 64]}


def timed(seeds: int, workers: int) -> tuple[float, float, list[str]]:
    """Wall seconds, the seconds that the runs spent simulating, and their fingerprints."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        sweep = weightmax.sweep(
            "mux6", CHANGES, vary=VARY, seeds=seeds, workers=workers, out=folder
        )
        took = time.perf_counter() - began
    return took, sweep.values("seconds").sum(), sweep.table["fingerprint"].to_list()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()

    timed(1, 1)  # Imports, and compiles the kernels if they are not cached.
    seeds = max(1, round(options.seconds / timed(1, 1)[0]))
    alone, simulating, expected = timed(seeds, 1)
    together, shared, found = timed(seeds, options.workers)
    if found != expected:
        raise SystemExit("the results depend on the number of workers")
    print(f"{len(found)} runs of mux6, with the same fingerprints both times")
    print(f"1 worker   {alone:6.2f} s, of which {simulating:.2f} s simulating")
    each = shared / options.workers
    print(f"{options.workers} workers  {together:6.2f} s, of which {each:.2f} s simulating")
    print(f"speed-up   {alone / together:6.2f}x")


if __name__ == "__main__":
    main()
