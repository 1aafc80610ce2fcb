"""Put a price on spikes: what it saves, why the network then collapses, and what a budget does.

The explanation to be tested is that neurons are paid for improving, so that their income dries up
once the task is solved, while the price stays. If so, income per spike should fall below the price
even in a run that is never charged it. And one spell of the price should do more harm after the
task is solved than while it is being learned.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import weightmax
from weightmax import plots
from weightmax.demos._shared import MULTIPLEXER_RETURNS, in_stages, intervals_explained, verdict

PRICE, BUDGET = "learning.spike_price", "learning.spike_budget"
PRICES = (0, 3e-4, 1e-3, 3e-3)
TESTED = 1e-3
FIRST_SEED = 3
"""The seeds before it were used to choose the prices and the budgets."""
STAGES = 10
"""In a run of the usual length. Each run here is three times as long."""
USUAL, LONG = STAGES - 1, 3 * STAGES - 1
"""The last stage of each length."""

type Curves = NDArray[np.float64]


@dataclass
class Runs:
    """By seed and stage. Activity and income are the hidden neurons'."""

    returns: Curves
    active: Curves
    income_per_spike: Curves
    usual_results: list[weightmax.Result]


def train(preset: str, changes: dict[str, Any], seeds: range, episodes: int) -> Runs:
    totals, results = [], []
    for seed in seeds:
        simulation = weightmax.Simulation(preset, changes, seed=seed)
        hidden = [simulation.agents[name] for name in simulation.outgoing_norms()]
        for episode in in_stages(simulation, 3 * episodes, 3 * STAGES):
            counts = np.sum([(one.firings, one.spikes, one.income) for one in hidden], axis=0)
            totals.append([episode, simulation.returns.sum(), *counts])
            if episode == episodes:
                results.append(simulation.result())
    by_stage = np.diff(np.reshape(totals, (len(seeds), -1, 5)), axis=1)
    count, earned, firings, spikes, income = np.moveaxis(by_stage, 2, 0)
    return Runs(earned / count, spikes / firings, income / np.maximum(spikes, 1), results)


def harm_after_solving(preset: str, solved: weightmax.Result) -> float:
    """What the tested price takes from the final return of training a network as long again."""
    again = partial(weightmax.run, preset, seed=solved.settings.seed, start_from=solved)
    free, priced = (again({"episodes": solved.episodes, PRICE: price}) for price in (0, TESTED))
    return (free.final_return or 0) - (priced.final_return or 0)


def draw(priced: dict[float, Runs], budgeted: Runs, budget: float, episodes: int) -> Any:
    figure, panels = plots.figure(2, 2, size=(10, 7))
    (trade, course), (income, activity) = panels
    x = (np.arange(3 * STAGES) + 0.5) * episodes / STAGES
    named = {f"price {price:g}": runs for price, runs in priced.items()}
    for number, (label, runs) in enumerate((named | {f"budget {budget:g}": budgeted}).items()):
        style: dict[str, Any] = {"label": label, "color": plots.COLORS[number]}
        plots.band(course, x, runs.returns, limits=MULTIPLEXER_RETURNS, **style)
        plots.band(activity, x, runs.active, limits=(0, 1), **style)
        for stage, face in [(USUAL, style["color"]), (LONG, "none")]:
            points = runs.active[:, stage], runs.returns[:, stage]
            trade.scatter(*points, edgecolors=style["color"], facecolors=face)
    plots.band(income, x, priced[0].income_per_spike, color=plots.COLORS[0], label="price 0")
    income.axhline(TESTED, color=plots.GREY, linestyle=":", label="the tested price")
    income.set_yscale("symlog", linthresh=TESTED)
    share = "share of firings that spike"
    plots.finish(trade, title="Return against spikes", x=share, y="final return", legend=False)
    plots.finish(course, title="Return", x="episode", y="return (0 is chance)", legend=False)
    plots.finish(
        income, title="Income, with no price", x="episode", y="income per spike", legend=False
    )
    plots.finish(activity, title="Activity", x="episode", y=share, legend=False)
    plots.shared_legend(figure)
    plots.caption(
        figure,
        f"{intervals_explained(len(budgeted.returns))} In the first panel each dot is a seed: "
        f"filled after {episodes:,} episodes, and hollow after three times as many.",
    )
    return figure


def main(out: Path, full: bool, *, seeds: int = 5, episodes: int | None = None) -> None:
    """Print what each price and a budget do, test the explanation, and draw `economy.png`.

    Args:
        out: The folder to write in.
        full: Use the paper's 20-input multiplexer, and not `mux6`.
        seeds: How many to use.
        episodes: The usual length of a run.

    Raises:
        OSError: If `out` cannot be written.

    Example:
        >>> economy.main(Path("economy"), full=False)
    """
    preset, usual, budget = ("paper-multiplexer", 800_000, 0.1) if full else ("mux6", 80_000, 0.25)
    episodes, chosen = episodes or usual, range(FIRST_SEED, FIRST_SEED + seeds)
    print(
        f"{preset} on {seeds} seeds. The final return and the share of firings that spike, "
        f"after {episodes:,} episodes and after three times as many [95% interval]:"
    )
    final_return = partial(plots.interval, limits=MULTIPLEXER_RETURNS)
    share = partial(plots.interval, limits=(0, 1))

    def reported(label: str, changes: dict[str, Any]) -> Runs:
        runs = train(preset, changes, chosen, episodes)
        first, last = (
            f"{final_return(runs.returns[:, at]):.2f} at {share(runs.active[:, at]):.3f}"
            for at in (USUAL, LONG)
        )
        print(f"- {label}: {first}, and then {last}", flush=True)
        return runs

    priced = {price: reported(f"price {price:g}", {PRICE: price}) for price in PRICES}
    budgeted = reported(f"budget {budget:g}", {BUDGET: budget})

    free, income = priced[0], priced[0].income_per_spike
    early = free.returns[:, USUAL] - priced[TESTED].returns[:, USUAL]
    late = np.array([harm_after_solving(preset, solved) for solved in free.usual_results])
    final_income = income[:, -STAGES:].mean(axis=1)
    side = verdict(final_income - TESTED, "above", "below", "not clearly different from")
    harm = verdict(late - early, "more", "less", "not clearly more")
    gain = budgeted.returns[:, LONG] - priced[TESTED].returns[:, LONG]
    picture = plots.save(draw(priced, budgeted, budget, episodes), out / "economy")
    print(
        f"With no price, income per spike starts at {plots.interval(income[:, 0]):.4f}. In the "
        f"last third it is {plots.interval(final_income):.4f}: {side} a price of {TESTED:g}.\n"
        f"A spell of that price costs {plots.interval(early):.2f} of the final return while the "
        f"task is being learned, and {plots.interval(late):.2f} afterwards: {harm}.\n"
        f"In the long run the budget earns {plots.interval(gain):+.2f} against that price.\n"
        f"The figure is {picture}"
    )
