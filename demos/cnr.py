"""CNR, SARSA and Weight Maximization on four grid worlds, and what late rewards do to each.

CNR is Zuters's Coupled-Weight Neural Reinforcement: one agent for each action bids, and an arbiter
picks. It runs on the same engine and channels as the neurons do.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import weightmax
from weightmax import plots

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
    map: str
    seed: int
    steps: int
    delay: int = 0
    """In steps of the world, on every hop of a reward."""
    receipts: bool = True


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
    axes.imshow([[list(bytes.fromhex(shades[cell][1:])) for cell in row] for row in grid.rows])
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
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)


def main(
    out: Path, full: bool, steps: int = 100_000, seeds: int = 0, delays: Sequence[int] = (1, 4)
) -> None:
    seeds, delays = seeds or (10 if full else 3), (0, *delays)
    figure, axes = plots.figure(3, 4, size=(11.5, 8), width_ratios=[8 / 7, 8 / 7, 8 / 6, 9 / 5])
    delay_figure, panels = plots.figure(columns=2, size=(11, 4))
    print(f"Validity in %, over four maps and {seeds} seeds (mean, and the range of the seeds):")
    for row, (name, learner), color in zip(axes, LEARNERS.items(), plots.COLORS, strict=False):

        def measure(delay: int, receipts: bool, learner: Any = learner) -> list[list[Outcome]]:
            return [
                [learner(Trial(world, seed, steps, delay, receipts)) for world in MAPS]
                for seed in range(seeds)
            ]

        prompt = measure(0, True)
        for panel, world, outcome in zip(row, MAPS, prompt[0], strict=True):
            grid, preferences = weightmax.Grid(world), outcome.preferences()
            draw_policy(panel, grid, preferences, color)
            share = grid.moves.optimal_share(preferences)
            plots.finish(panel, title=world, x=f"{share:.0f}% optimal")
        row[0].set_ylabel(name, color=color, fontweight="bold", fontsize=11)

        validity = {}
        for receipts in (True, False):
            outcomes = [prompt, *(measure(delay, receipts) for delay in delays[1:])]
            scores = np.array(
                [[[(o.validity, o.earned) for o in seed] for seed in at] for at in outcomes]
            ).mean(axis=2)
            style: dict[str, Any] = (
                {"label": name} if receipts else {"linestyle": ":", "markerfacecolor": "white"}
            )
            for panel, samples in zip(panels, np.moveaxis(scores, 2, 0), strict=True):
                plots.error_bars(
                    panel, delays, list(samples), color=color, marker="o", markersize=5, **style
                )
            validity[receipts] = [
                f"{at.mean():.1f} ({at.min():.1f} to {at.max():.1f})" for at in scores[:, :, 0]
            ]
        print(
            f"  {name}: {validity[True][0]}. With rewards {delays[-1]} steps late a hop, "
            f"{validity[True][-1]} with receipts and {validity[False][-1]} without."
        )

    figure.suptitle("The learned policies (seed 0). Grey arrows are not optimal", fontweight="bold")
    late = "reward delay, in steps a hop"
    title = "With receipts (solid) and without"
    plots.finish(panels[0], title=title, x=late, y="validity, %", legend=False)
    handles = panels[0].get_legend_handles_labels()
    delay_figure.legend(*handles, loc="outside lower center", ncols=3, frameon=False)
    plots.finish(panels[1], x=late, y=f"reward in the last {JUDGED:,} steps", legend=False)
    for panel in panels:
        panel.set_xticks(delays)
    print("Figures:", plots.save(figure, out / "policies"), plots.save(delay_figure, out / "delay"))
