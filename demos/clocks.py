"""From lockstep to free-running neurons: what clocks, drift and stragglers do to learning.

The task is the 6-input multiplexer, with a new question every 24 ticks.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import weightmax
from weightmax import plots
from weightmax.demos._shared import MEAN_RETURN, MULTIPLEXER_RETURNS, intervals_explained

CLOCKED = {"timing.mode": "clocked", "timing.period": 4, "timing.drift": 0.2, "timing.step": 24}
MODES: list[dict[str, Any]] = [
    {"label": "lockstep", "timing.mode": "lockstep"},
    {"label": "reactive", "timing.mode": "reactive"},
    {"label": "equal clocks", "timing.drift": 0},
    {"label": "drifting"},
    {"label": "Poisson", "timing.clock": "poisson"},
]
RATES = [np.round([0.03 * scale, 0.01 * scale, 0.001 * scale], 6) for scale in (1, 2, 4, 8, 16)]
# By title: the timing setting that each line has, and the one along the horizontal axis.
GRIDS: dict[str, dict[str, list[Any]]] = {
    "Slower clocks": {"clock": ["regular", "poisson"], "period": [2, 4, 8, 12, 16, 24]},
    "Unequal clocks": {"period": [4, 8], "drift": [0, 0.2, 0.5, 0.7, 0.9]},
    "Stragglers": {"slowdown": [4, 16], "stragglers": [0, 0.25, 0.5, 0.75, 1]},
}
AXIS_NAMES = {
    "period": "period in ticks (a step is 24)",
    "drift": "drift, as a share of the period",
    "stragglers": "share of hidden neurons that straggle",
}


def compare(out: Path, seeds: int, tune_seeds: int, episodes: int = 40_000) -> None:
    changes = CLOCKED | {"episodes": episodes}
    sweep = partial(weightmax.sweep, "mux6", changes, seeds=seeds, progress=True)
    estimate = partial(plots.interval, limits=MULTIPLEXER_RETURNS)
    error_bars = partial(plots.error_bars, limits=MULTIPLEXER_RETURNS)
    figure, panels = plots.figure(2, 2, size=(10, 7), sharey=True)
    print(f"Mean return over training, on {seeds} seeds [95% interval].\n")

    # A neuron takes one optimizer step a firing, so a fast clock takes more of them.
    # Tuning the rates for each mode gives the others the chance to make up for that.
    for number, (name, tune) in enumerate([("preset", None), ("tuned", {"learning.rate": RATES})]):
        result = sweep(points=MODES, tune=tune, tune_seeds=tune_seeds, out=out / f"{name}-rates")
        returns = [mode.values() for mode in result.split()]
        style: dict[str, Any] = {"label": f"{name} rates", "linestyle": "", "dodge": (number, 2)}
        error_bars(panels[0, 0], result.levels("point"), returns, **style)
        lockstep, drifting = (result.where({"point": mode}) for mode in ("lockstep", "drifting"))
        print(
            f"At {name} rates lockstep earns {estimate(lockstep.values())}, and "
            f"drifting clocks change that by {plots.interval(drifting.minus(lockstep)):+.3f}."
        )
    plots.finish(panels[0, 0], title="Leaving lockstep")
    figure.supylabel("mean return", fontsize=10)

    for axes, (title, grid) in zip(panels.flat[1:], GRIDS.items(), strict=True):
        (lines, kinds), (across, values) = grid.items()
        result = sweep(vary={f"timing.{key}": grid[key] for key in grid}, out=out / across)
        print(f"\n{title}, as timing.{across} goes from {values[0]} to {values[-1]}:")
        for number, line in enumerate(result.split(f"timing.{lines}")):
            label = f"{lines} = {kinds[number]}"
            returns = [point.values() for point in line.split()]
            error_bars(axes, values, returns, label=label, dodge=(number, len(kinds)))
            print(f"  with {label}, it goes from {estimate(returns[0])} to {estimate(returns[-1])}")
        plots.finish(axes, title=title, x=AXIS_NAMES[across] + plots.scale_to(axes, values))
    plots.caption(figure, f"{MEAN_RETURN} {intervals_explained(seeds)}")
    print(f"\nThe figure is {plots.save(figure, out / 'clocks')}")


def main(out: Path, full: bool) -> None:
    """Run the sweeps, print what they found, and draw `clocks.png`.

    Args:
        out: The folder to write in.
        full: Use 10 seeds rather than 3, and tune on 3 rather than 1.

    Raises:
        InputError: If `out` holds other sweeps. The same ones are finished, not repeated.
        OSError: If `out` cannot be written.

    Example:
        >>> clocks.main(Path("clocks"), full=False)
    """
    compare(out, seeds=10 if full else 3, tune_seeds=3 if full else 1)
