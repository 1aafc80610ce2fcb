"""A slow clock explores: the return on two mountain cars, against the output's period.

A car reaches the flag only by pushing one way for many steps. An output that draws a new action at
every step seldom does, but one on a slow clock holds its action, and a receipt credits the whole
stretch to the firing that chose it.
"""

from pathlib import Path
from typing import Any

import weightmax
from weightmax import plots
from weightmax.demos._shared import intervals_explained
from weightmax.measures import measure_of

STEP = 4
"""In ticks, as is the hidden neurons' period."""
TITLES = {"mountaincar": "MountainCar", "mountaincar-continuous": "MountainCarContinuous"}


def compare(out: Path, held_for: list[int], seeds: int, changes: dict[str, Any]) -> None:
    periods = [{"label": steps, "timing.period": [STEP, STEP, steps * STEP]} for steps in held_for]
    figure, panels = plots.figure(1, len(TITLES), size=(10, 4))
    print(f"Final return, on {seeds} seeds [95% interval].")
    for (preset, title), axes in zip(TITLES.items(), panels, strict=True):
        sweep = weightmax.sweep(
            preset,
            changes,
            points={"period": periods},
            seeds=seeds,
            out=out / preset,
            progress=True,
        )
        final = measure_of("final_return", {"env.id": f"{title}-v0"})
        returns = [point.values("final_return") for point in sweep.split()]
        print(f"\n{title}, with an output that holds its action for:")
        for steps, found in zip(held_for, returns, strict=True):
            estimate = plots.interval(found, final.limits)
            print(f"  {steps:>3} steps: {estimate}, and {found.min():.1f} on the worst seed")
        plots.error_bars(axes, held_for, returns, limits=final.limits)
        across = "the output's period in steps" + plots.scale_to(axes, held_for)
        plots.finish(axes, title=title, x=across, y=final.label)
    plots.caption(figure, f"{final.definition} {intervals_explained(seeds)}")
    print(f"\nThe figure is {plots.save(figure, out / 'slow-clocks')}")


def main(out: Path, full: bool) -> None:
    """Run the sweeps, print what they found, and draw `slow-clocks.png`.

    Args:
        out: The folder to write in.
        full: Use 5 seeds rather than 3, more periods, and runs of the presets' own length.

    Raises:
        InputError: If `out` holds other sweeps. The same ones are finished, not repeated.
        OSError: If `out` cannot be written.

    Example:
        >>> slow_clocks.main(Path("slow-clocks"), full=False)
    """
    if full:
        compare(out, [1, 4, 12, 32, 96], seeds=5, changes={})
    else:
        compare(out, [1, 4, 12, 96], seeds=3, changes={"steps": 60_000})
