"""CNR, SARSA and Weight Maximization on four grid worlds, and what late rewards do to each.

CNR is Zuters's Coupled-Weight Neural Reinforcement: one agent for each action bids, and an arbiter
picks. It runs on the same engine and channels as the neurons do.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

import weightmax
from weightmax import plots
from weightmax.demos._shared import intervals_explained
from weightmax.measures import measure_of

MAPS = ("open", "maze", "cliff", "two")
JUDGED = 1000
STEP = 8
NETWORK = {
    "network.hidden": [32],
    "learning": {"rate": [0.01, 0.0001], "discount": 0.9, "entropy": 0.003},
    "critic": {"hidden": [32], "rate": [0.01, 0.001]},
}


@dataclass(frozen=True)
class Trial:
    steps: int
    delay: int = 0
    """In steps of the world, on every hop of a reward."""
    receipts: bool = True
    map: str = "open"
    seed: int = 0


@dataclass(frozen=True)
class Outcome:
    validity: float
    earned: float
    """In the judged steps, over and above what ordinary steps pay."""
    preferences: Callable[[], Any]
    """By state and action."""


def simulate(trial: Trial, changes: dict[str, Any]) -> tuple[weightmax.Simulation, float, float]:
    grid = weightmax.Grid(trial.map, relative=True)
    timing = {"step": STEP, "reward": {"delay": 1 + trial.delay * STEP}}
    credit = {"learning.credit": "receipt" if trial.receipts else "trace"}
    simulation = weightmax.Simulation(
        {"timing": timing}, changes | credit, seed=trial.seed, env=grid
    )
    simulation.advance(steps=trial.steps)
    before = grid.taken
    simulation.advance(steps=JUDGED)
    earned = ((grid.taken - before) * (grid.moves.pays - grid.moves.plain)).sum()
    return simulation, grid.task_metrics()["validity"], float(earned)


def cnr(trial: Trial) -> Outcome:
    simulation, validity, earned = simulate(trial, {"learning.rule": "cnr"})
    bids = [simulation.agents[f"action{action}"].bids for action in range(4)]
    return Outcome(validity, earned, lambda: np.transpose(bids))


def sarsa(trial: Trial) -> Outcome:
    moves = weightmax.Grid(trial.map).moves
    values, taken = moves.sarsa(trial.seed, trial.steps + JUDGED, trial.delay, trial.receipts)
    earned = (moves.pays - moves.plain).ravel()[taken[-JUDGED:]].sum()
    return Outcome(moves.validity(taken[-JUDGED:]), float(earned), lambda: values)


def weight_max(trial: Trial) -> Outcome:
    simulation, validity, earned = simulate(trial, NETWORK)

    def preferences() -> Any:
        """What the frozen network does when it is dropped on each cell again and again."""
        one_move = {
            "id": "weightmax/Grid-v0",
            "options": {"map": trial.map, "max_episode_steps": 1},
        }
        probe = weightmax.Simulation(
            {"env": one_move}, NETWORK | {"learning.frozen": True}, start_from=simulation.weights()
        )
        probe.advance(steps=trial.steps // 10)
        grid: Any = probe.blueprint.env.unwrapped
        return grid.taken

    return Outcome(validity, earned, preferences)


LEARNERS = {"CNR": cnr, "SARSA": sarsa, "Weight Maximization": weight_max}


def draw_policy(axes: Any, grid: weightmax.Grid, preferences: Any, color: str) -> None:
    shades = {".": "#FFFFFF", "#": "#555555", "x": "#F6CFC4", "g": "#CDEBD9", "G": "#7CCB9F"}
    cells = [[to_rgb(shades[cell]) for cell in row] for row in grid.rows]
    axes.pcolormesh(range(len(cells[0])), range(len(cells)), cells, edgecolors="face")
    axes.invert_yaxis()
    actions = np.argmax(preferences, axis=1)
    optimal = grid.moves.optimal[np.arange(len(actions)), actions]
    right, up = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])[actions].T
    rows, columns = np.transpose(grid.cells)
    arrows = {"pivot": "middle", "units": "x", "scale": 1.6, "width": 0.09, "headwidth": 4}
    colors = np.where(optimal, color, "#BBBBBB")
    axes.quiver(columns, rows, right, up, color=colors, headlength=3, headaxislength=3, **arrows)
    for (row, column), cell in np.ndenumerate([list(row) for row in grid.rows]):
        if cell in "gG":
            axes.text(column, row, cell, ha="center", va="center", fontweight="bold")
    axes.set(xticks=[], yticks=[], aspect="equal")
    axes.spines[:].set_visible(True)


def measure(learner: Callable[[Trial], Outcome], trial: Trial, seeds: int) -> list[list[Outcome]]:
    """`trial` by seed and map."""
    return [
        [learner(replace(trial, map=world, seed=seed)) for world in MAPS] for seed in range(seeds)
    ]


def draw_policies(panels: Any, outcomes: list[Outcome], name: str, color: str) -> None:
    for panel, world, outcome in zip(panels, MAPS, outcomes, strict=True):
        grid, preferences = weightmax.Grid(world), outcome.preferences()
        draw_policy(panel, grid, preferences, color)
        plots.finish(panel, title=world, x=f"{grid.moves.optimal_share(preferences):.0f}% optimal")
    panels[0].set_ylabel(name, color=color, fontweight="bold", fontsize=11)


def scores_of(by_delay: list[list[list[Outcome]]]) -> tuple[Any, Any]:
    """The validity and the earnings, by delay and seed, each as its mean over the maps."""
    pairs = [[[(o.validity, o.earned) for o in maps] for maps in seeds] for seeds in by_delay]
    validity, earned = np.moveaxis(np.mean(pairs, axis=2), 2, 0)
    return validity, earned


def _mean_and_range(values: Any) -> str:
    return f"{values.mean():.1f} ({values.min():.1f} to {values.max():.1f})"


def main(
    out: Path, full: bool, steps: int = 100_000, seeds: int = 0, delays: Sequence[int] = (1, 4)
) -> None:
    """Print each learner's validity, and draw `policies.png` and `delay.png`.

    Args:
        out: The folder to write in.
        full: Use 10 seeds rather than 3.
        steps: Of training, before the 1,000 that are judged.
        seeds: If not 0, how many to use instead.
        delays: Of rewards, in steps a hop, to compare with none.

    Raises:
        OSError: If `out` cannot be written.

    Example:
        >>> cnr.main(Path("cnr"), full=False)
    """
    seeds, delays = seeds or (10 if full else 3), (0, *delays)
    figure, rows = plots.figure(3, 4, size=(11.5, 8), width_ratios=[8 / 7, 8 / 7, 8 / 6, 9 / 5])
    delay_figure, (left, right) = plots.figure(columns=2, size=(11, 4))
    print(f"Validity in %, over four maps and {seeds} seeds (mean, and the range of the seeds):")
    for number, (name, learner) in enumerate(LEARNERS.items()):
        color = plots.COLORS[number]
        prompt = measure(learner, Trial(steps), seeds)
        draw_policies(rows[number], prompt[0], name, color)

        latest = {}
        for receipts in (True, False):
            late = [measure(learner, Trial(steps, delay, receipts), seeds) for delay in delays[1:]]
            validity, earned = scores_of([prompt, *late])
            style: dict[str, Any] = {"color": color, "marker": "o", "markersize": 5}
            style |= {"label": name} if receipts else {"linestyle": ":", "markerfacecolor": "white"}
            style["dodge"] = (2 * number + (0 if receipts else 1), 2 * len(LEARNERS))
            plots.error_bars(left, delays, list(validity), limits=(0, 100), **style)
            plots.error_bars(right, delays, list(earned), **style)
            latest[receipts] = _mean_and_range(validity[-1])
        print(
            f"  {name}: {_mean_and_range(validity[0])}. With rewards {delays[-1]} steps late a "
            f"hop, {latest[True]} with receipts and {latest[False]} without."
        )

    figure.suptitle("The learned policies (seed 0). Grey arrows are not optimal", fontweight="bold")
    for panel, y in [(left, "validity (%)"), (right, f"reward in the last {JUDGED:,} steps")]:
        x = "reward delay, in steps a hop" + plots.scale_to(panel, delays)
        plots.finish(panel, x=x, y=y, legend=False)
    plots.shared_legend(delay_figure, "With receipts (solid) and without (dotted)")
    validity_is = measure_of("validity", {}).definition
    plots.caption(delay_figure, f"{validity_is} {intervals_explained(seeds)}")
    print("Figures:", plots.save(figure, out / "policies"), plots.save(delay_figure, out / "delay"))
