"""What late, jittered and lost rewards cost each way of assigning credit, and what late senses do.

Each method gets, at each timing, the trace decay that did best on seeds that are not reported.
"""

from pathlib import Path
from typing import Any, NamedTuple

import weightmax
from weightmax import Range, plots
from weightmax.demos._shared import MEAN_RETURN, MULTIPLEXER_RETURNS, intervals_explained

METHODS = [
    {"label": "receipt", "learning.credit": "receipt"},
    {"label": "aligned", "learning.credit": "aligned"},
    {"label": "trace", "learning.credit": "trace"},
    {"label": "global REINFORCE", "learning.rule": "global-reinforce"},
]
# The presets' rates were chosen for Weight Maximization, so the baseline also gets its own.
BASELINE = {"label": "global, own rates", "learning.rule": "global-reinforce"}
BASELINE_RATES = {
    "mux6": ([0.06, 0.03, 0.01], [Range(0.02, 0.15), Range(0.008, 0.08), Range(0.003, 0.06)]),
    "paper-cartpole": (
        [0.06, 0.006, 0.006],
        [Range(0.02, 0.6), Range(5e-4, 0.03), Range(5e-4, 0.03)],
    ),
}
"""The first trial of the search, and its ranges."""
POSSIBLE_RETURNS = {"mux6": MULTIPLEXER_RETURNS, "paper-cartpole": (0, 500)}


class Study(NamedTuple):
    name: str
    title: str
    axis: str
    experiment: str
    changes: dict[str, Any]
    timings: list[dict[str, Any]]
    decays: tuple[float, ...]


def studies(full: bool) -> list[Study]:
    def rewards(name: str, title: str, axis: str, values: list[float]) -> Study:
        timings = [{"label": value, f"timing.reward.{name}": value} for value in values]
        decays = (0, 0.5, 0.8, 0.9, 0.95) if full else (0, 0.5, 0.8)
        changes = {"timing.reward.delay": 16}
        return Study(name, title, axis, "mux6", changes, timings, decays)

    # An observation takes four hops to come back as an action, and a step is four ticks.
    late = [{"label": steps, "timing.spike.delay": steps + 1} for steps in (0, 1, 2, 4, 8)]
    cartpole = {"timing.mode": "reactive", "timing.step": 4, "episodes": 300 if full else 150}
    cartpole["network.recent_actions"] = 0  # They would swamp the paper's unscaled observations.
    decays = (0, 0.5, 0.8) if full else (0, 0.8)
    return [
        rewards("delay", "Late rewards", "delay in ticks a hop", [1, 4, 8, 16, 64, 256]),
        rewards("jitter", "Jittered rewards", "jitter in ticks a hop", [0, 4, 16, 64, 256]),
        rewards("loss", "Lost rewards", "share lost a hop", [0, 0.3, 0.6, 0.8, 0.9]),
        Study("sensing", "Late senses", "delay in steps", "paper-cartpole", cartpole, late, decays),
    ]


def measure(
    study: Study, out: Path, seeds: int, tune_seeds: int, trials: int
) -> list[weightmax.Sweep]:
    """A sweep over the study's timings for each method. `trials` is for the baseline's rates."""
    options: dict[str, Any] = {"seeds": seeds, "tune_seeds": tune_seeds, "progress": True}
    methods = weightmax.sweep(
        study.experiment,
        study.changes,
        points={"method": METHODS, study.name: study.timings},
        tune={"learning.trace_decay": study.decays},
        out=out / study.name,
        **options,
    )
    first, ranges = BASELINE_RATES[study.experiment]
    baseline = weightmax.sweep(
        study.experiment,
        study.changes | {"learning.rate": first},
        points={"method": [BASELINE], study.name: study.timings},
        tune={"learning.rate": ranges},
        trials=trials,
        out=out / f"{study.name}-own-rates",
        **options,
    )
    return [*methods.split("method"), baseline]


def compare(out: Path, chosen: list[Study], seeds: int, tune_seeds: int, trials: int) -> None:
    figure, panels = plots.figure(2, 2, size=(10, 7))
    print(f"Mean return over training, on {seeds} seeds [95% interval].")
    for study, axes in zip(chosen, panels.flat, strict=False):
        title = f"{study.title} on {study.experiment}"
        levels = [timing["label"] for timing in study.timings]
        limits = POSSIBLE_RETURNS[study.experiment]
        print(f"\n{title}, as the {study.axis} goes from {levels[0]} to {levels[-1]}:")
        methods = measure(study, out, seeds, tune_seeds, trials)
        for number, method in enumerate(methods):
            (name,) = method.levels("method")
            returns = [point.values("mean_return") for point in method.split()]
            style = plots.look(number) | {"label": name, "dodge": (number, len(methods))}
            plots.error_bars(axes, levels, returns, limits=limits, **style)
            first, last = (plots.interval(returns[end], limits) for end in (0, -1))
            print(f"  {name:<18} goes from {first} to {last}")
        across = study.axis + plots.scale_to(axes, levels)
        plots.finish(axes, title=title, x=across, y="mean return", legend=False)
    plots.shared_legend(figure)
    plots.caption(figure, f"{MEAN_RETURN} {intervals_explained(seeds)}")
    print("\nOnly rewards between neurons can be lost, and global REINFORCE has none of those.")
    print(f"The figure is {plots.save(figure, out / 'delay')}")


def main(out: Path, full: bool) -> None:
    """Run the sweeps, print what they found, and draw `delay.png`.

    Args:
        out: The folder to write in.
        full: Use 10 seeds rather than 3, and tune more widely.

    Raises:
        InputError: If `out` holds other sweeps. The same ones are finished, not repeated.
        OSError: If `out` cannot be written.

    Example:
        >>> delay.main(Path("delay"), full=False)
    """
    seeds, tune_seeds, trials = (10, 3, 20) if full else (3, 1, 8)
    compare(out, studies(full), seeds, tune_seeds, trials)
