"""The Weight Maximization paper's learning curves and table, beside the published figures.

Chung, "Learning by Competition of Self-Interested Reinforcement Learning Agents" (AAAI 2022).
The quick size stops every run early and leaves out LunarLander; `--full` is the published size.
"""

from pathlib import Path
from typing import Any

import weightmax
from weightmax import plots
from weightmax.demos._shared import verdict
from weightmax.formatting import padded
from weightmax.sweeps import Sweep

WEIGHT_MAX, TRACES, GAUSSIAN = "Weight Max", "with traces", "Gaussian units"
REINFORCE, STE, BACKPROP = "global REINFORCE", "straight-through", "backprop"
METHODS = (WEIGHT_MAX, TRACES, REINFORCE, STE, BACKPROP, GAUSSIAN)

# Mean return over all training episodes, and its standard deviation over 10 runs, from
# github.com/stephen-chung-mh/weight_max. LunarLander was v2 then.
PUBLISHED = {
    "Multiplexer": {WEIGHT_MAX: (0.81, 0.01)},
    "CartPole": {WEIGHT_MAX: (390.38, 43.25), TRACES: (373.11, 17.86)},
    "Acrobot": {WEIGHT_MAX: (-97.05, 2.90), TRACES: (-105.00, 4.38)},
    "LunarLander": {WEIGHT_MAX: (111.23, 16.58), TRACES: (39.04, 14.39)},
}
BASELINES: dict[str, dict[str, Any]] = {
    REINFORCE: {"learning.rule": "global-reinforce"},
    STE: {"learning.rule": "ste"},
    BACKPROP: {"learning.rule": "backprop"},
    GAUSSIAN: {"network.unit": "gaussian"},
}
# Each baseline's own rates. docs/results.md says how they were chosen.
RATES = {
    "Multiplexer": {
        REINFORCE: [0.00366, 0.00396, 0.00736],
        STE: [0.0129, 0.00483, 0.00121],
        BACKPROP: [0.00957, 3.45e-05, 1.24e-05],
        GAUSSIAN: [0.003, 0.0003, 3e-05],
    },
    "CartPole": {
        REINFORCE: [0.244, 0.0114, 0.00211],
        STE: [0.00885, 6.82e-05, 1.28e-05],
        BACKPROP: [0.00401, 2.25e-05, 2.67e-06],
        GAUSSIAN: [0.02, 6.6e-05, 6.6e-06],
    },
    "Acrobot": {
        REINFORCE: [0.167, 0.00244, 0.00133],
        STE: [0.131, 0.00448, 0.00089],
        BACKPROP: [0.01, 0.0001, 1e-05],
        GAUSSIAN: [0.01, 0.0001, 1e-05],
    },
    "LunarLander": {
        REINFORCE: [0.08, 0.002, 0.0008],
        STE: [0.0708, 0.00139, 0.000155],
        BACKPROP: [0.0103, 0.000434, 8.8e-05],
        GAUSSIAN: [0.024, 8e-05, 8e-06],
    },
}
NOISE = {"Multiplexer": 2.0, "CartPole": 1.0, "Acrobot": 1.0, "LunarLander": 1.0}
"""Of the Gaussian units."""

QUICK_EPISODES = {"Multiplexer": 150_000, "CartPole": 250, "Acrobot": 40}
FULL_SEEDS = {"Multiplexer": 10, "CartPole": 10, "Acrobot": 10, "LunarLander": 5}

Results = dict[str, dict[str, Sweep]]
"""By task, then by method."""


def experiments(task: str) -> dict[str, tuple[str, dict[str, Any]]]:
    """By method: a preset, and the changes to it."""
    preset = f"paper-{task.lower()}"
    found: dict[str, tuple[str, dict[str, Any]]] = {WEIGHT_MAX: (preset, {})}
    if TRACES in PUBLISHED[task]:
        found[TRACES] = (f"{preset}-traces", {})
    for method, changes in BASELINES.items():
        found[method] = (preset, changes | {"learning.rate": RATES[task][method]})
    found[GAUSSIAN][1]["network.noise"] = NOISE[task]
    return found


def measure(
    task: str, size: dict[str, int], seeds: int, out: Path, **options: Any
) -> dict[str, Sweep]:
    sweeps = {}
    for method, (preset, changes) in experiments(task).items():
        print(f"{task}: {method}", flush=True)
        folder = out / task.lower() / method.lower().replace(" ", "-")
        sweeps[method] = weightmax.sweep(preset, changes | size, seeds=seeds, out=folder, **options)
        if failures := sweeps[method].failures:
            run = failures[0]
            raise weightmax.SimulationError(f"{task}, {method}, seed {run.seed}: {run.error}")
    return sweeps


def _cell(mean: float, spread: float, task: str) -> str:
    digits = 3 if task == "Multiplexer" else 1
    return f"{mean:.{digits}f} ({spread:.{digits}f})"


def table(results: Results) -> str:
    """In Markdown: mean return over all episodes, with its standard deviation over seeds."""
    rows = [["", *results]]
    for method in METHODS:
        ours, theirs = [method], ["  published"]
        for task, sweeps in results.items():
            returns = sweeps[method].values() if method in sweeps else None
            published = PUBLISHED[task].get(method)
            ours.append("" if returns is None else _cell(returns.mean(), returns.std(ddof=1), task))
            theirs.append("{:.2f} ({:.2f})".format(*published) if published else "")
        rows += [row for row in (ours, theirs) if any(row[1:])]
    rows = padded(rows)
    rows.insert(1, ["-" * len(cell) for cell in rows[0]])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def verdicts(results: Results) -> list[str]:
    """Where Weight Max stands against each baseline, by the 95% interval of the difference."""
    lines = []
    for method in BASELINES:
        places: dict[str, list[str]] = {}
        for task, sweeps in results.items():
            lead = sweeps[WEIGHT_MAX].minus(sweeps[method])
            place = verdict(lead, "ahead", "behind", "too close to call")
            places.setdefault(place, []).append(task)
        told = "; ".join(f"{place} on {', '.join(tasks)}" for place, tasks in places.items())
        lines.append(f"Against {method}, Weight Max is {told}.")
    return lines


def draw(results: Results, path: Path) -> Path:
    """Bands are one standard error: six 95% bands from a few seeds would hide the curves."""
    figure, grid = plots.figure(1, len(results), squeeze=False)
    for axes, (task, sweeps) in zip(grid[0], results.items(), strict=True):
        for method, sweep in sweeps.items():
            x, runs = sweep.curves(bins=25)
            mean, error = runs.mean(axis=0), runs.std(axis=0, ddof=1) / len(runs) ** 0.5
            color = plots.COLORS[METHODS.index(method)]
            axes.plot(x, mean, color=color, linewidth=1.8, label=method)
            axes.fill_between(x, mean - error, mean + error, color=color, alpha=0.15, linewidth=0)
        plots.finish(axes, title=task, x="episode", y="return", legend=False)
    plots.shared_legend(figure)
    plots.caption(figure, "Means over seeds. Each band is one standard error either way.")
    return plots.save(figure, path, dpi=90)


def report(results: Results, out: Path) -> None:
    (out / "table.md").write_text(table(results) + "\n")
    print("\nMean return over all training episodes (standard deviation over seeds)\n")
    print(table(results), "", *verdicts(results), sep="\n")
    print("Figure:", draw(results, out / "paper"))


def main(out: Path, full: bool) -> None:
    """Run every method on every task, write `table.md`, and draw `paper.png`.

    Args:
        out: The folder to write in.
        full: Run to the published length, on 10 seeds (5 on LunarLander) rather than 3.

    Raises:
        InputError: If `out` holds other sweeps. The same ones are finished, not repeated.
        SimulationError: If a run fails.
        OSError: If `out` cannot be written.

    Example:
        >>> paper.main(Path("paper"), full=False)
    """
    if not full:
        sizes = QUICK_EPISODES.items()
        report({task: measure(task, {"episodes": n}, 3, out, workers=1) for task, n in sizes}, out)
        print(
            "These runs stopped early, after "
            + ", ".join(f"{n:,} episodes of {task}" for task, n in sizes)
            + ", so their means fall short of the published ones. --full runs to the end."
        )
        return
    tasks = dict(FULL_SEEDS)
    try:
        weightmax.Simulation("paper-lunarlander")
    except weightmax.InputError as error:
        print(f"Leaving out LunarLander: {error}")
        del tasks["LunarLander"]
    report({task: measure(task, {}, n, out, progress=True) for task, n in tasks.items()}, out)
