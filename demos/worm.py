"""The wiring of the worm C. elegans learns a task, beside rewired controls.

Every cell is an agent, and every chemical synapse of White et al. (1986) is an edge. The task's six
inputs feed the 24 sensory neurons of the amphids, and its output reads 39 motor neurons. A control
has the same cells with the same degrees, but which cell feeds which is drawn from the seed.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import NDArray

import weightmax
from weightmax import plots
from weightmax.demos._shared import MULTIPLEXER_RETURNS, intervals_explained, verdict

AMPHIDS = ("ADF", "ADL", "AFD", "ASE", "ASG", "ASH", "ASI", "ASJ", "ASK", "AWA", "AWB", "AWC")
EXPERIMENT: dict[str, Any] = {
    "env": {"id": "weightmax/Multiplexer-v0", "options": {"address_bits": 2}},
    "network": {
        "graph": str(Path(__file__).with_name("worm_wiring.txt")),
        "keep": {"type": "chemical"},
        "sensory": [f"{kind}[LR]" for kind in AMPHIDS],
        "motor": ["[DV][AB][0-9]*"],
    },
}
BEST_PAID = 12
"""How many cells are named."""
_ROLES = {"sensory": plots.COLORS[2], "motor": plots.COLORS[1], "other": plots.GREY}


@dataclass
class Trained:
    result: weightmax.Result
    graph: nx.DiGraph[str]
    """With the weights that were learned."""
    income: dict[str, float]
    """Of each cell, for each 1,000 episodes."""


def train(seed: int, rewire: bool, episodes: int) -> Trained:
    changes = {"episodes": episodes, "network.rewire": rewire}
    with warnings.catch_warnings(action="ignore", category=weightmax.RunWarning):
        # The notes name the cells that are cut off, such as those of the pharynx.
        simulation = weightmax.Simulation(EXPERIMENT, changes, seed=seed)
    result, graph = simulation.run(), simulation.graph()
    agents: dict[str, Any] = simulation.agents
    cells = [name for name in graph if graph.nodes[name]["role"] == "hidden"]
    return Trained(result, graph, {cell: 1000 * agents[cell].income / episodes for cell in cells})


def role_of(graph: nx.DiGraph[str], cell: str) -> str:
    if graph.has_edge("s0", cell):
        return "sensory"
    return "motor" if graph.has_edge(cell, "out0") else "other"


def draw_network(axes: Axes, graph: nx.DiGraph[str], income: dict[str, float]) -> None:
    """Cells in columns by their hops from the sensors, with the best paid in the middle of each."""
    cells = [cell for cell in income if nx.has_path(graph, "s0", cell)]
    places = {}
    for depth in {graph.nodes[cell]["depth"] for cell in cells}:
        column = [cell for cell in cells if graph.nodes[cell]["depth"] == depth]
        for rank, cell in enumerate(sorted(column, key=income.__getitem__, reverse=True)):
            # Each is turned from the last by the golden angle, which spreads them evenly.
            radius, angle = np.sqrt((rank + 0.3) / len(column)), 2.39996 * rank
            size = np.sqrt(len(column) / len(cells))
            places[cell] = depth + 0.4 * radius * np.cos(angle), size * radius * np.sin(angle)
    edges: list[tuple[str, str, Any]] = list(graph.subgraph(cells).edges(data="weight"))
    strength = np.abs([weight for _, _, weight in edges])
    lines = [(places[source], places[target]) for source, target, _ in edges]
    shades = np.clip(strength / max(strength.max(), 1e-9), 0.04, 0.7)
    axes.add_collection(
        LineCollection(lines, colors=plots.INK, alpha=shades, linewidths=0.5, zorder=0.9)
    )
    most = max(*income.values(), 1e-9)
    for role, color in _ROLES.items():
        own = [cell for cell in cells if role_of(graph, cell) == role]
        sizes = [9 + 110 * max(income[cell], 0) / most for cell in own]
        x, y = np.transpose([places[cell] for cell in own])
        axes.scatter(x, y, sizes, color=color, edgecolors="white", linewidths=0.5, label=role)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.grid(visible=False)


def draw_incomes(axes: Axes, graph: nx.DiGraph[str], paid: dict[str, NDArray[np.float64]]) -> None:
    mean, low, high = plots.interval(np.transpose(list(paid.values())))
    colors = [_ROLES[role_of(graph, cell)] for cell in paid]
    axes.barh(list(paid), mean, xerr=[mean - low, high - mean], color=colors, ecolor=plots.INK)
    axes.invert_yaxis()


def main(out: Path, full: bool, *, seeds: int = 5, episodes: int = 40_000) -> None:
    """Print how the worm compares with its controls and who earns most, and draw `worm.png`.

    Args:
        out: The folder to write in.
        full: Use four times as many seeds, and 2.5 times as many episodes.
        seeds: How many to use.
        episodes: Of each run.

    Raises:
        OSError: If `out` cannot be written.

    Example:
        >>> worm.main(Path("worm"), full=False)
    """
    if full:
        seeds, episodes = 4 * seeds, 5 * episodes // 2
    print(f"The worm and its controls learn the 6-input multiplexer, on {seeds} seeds each.")
    worms, controls = (
        [train(seed, rewire, episodes) for seed in range(seeds)] for rewire in (False, True)
    )
    incomes = {cell: np.array([run.income[cell] for run in worms]) for cell in worms[0].income}
    ranked = sorted(incomes, key=lambda cell: -incomes[cell].mean())
    graph = worms[0].graph

    figure, (curves, network, bars) = plots.figure(1, 3, size=(14, 4.4), width_ratios=[3, 5, 2])
    for runs, name, color in [(worms, "worm", plots.COLORS[0]), (controls, "rewired", plots.GREY)]:
        binned = plots.binned([run.result.returns for run in runs], 40)
        plots.band(curves, *binned, limits=MULTIPLEXER_RETURNS, label=name, color=color)
    plots.finish(curves, title="Return", x="episode", y="return (0 is chance, 1 is perfect)")
    draw_network(network, graph, worms[0].income)
    plots.finish(network, title="The worm after learning", x="hops from the sensors")
    draw_incomes(bars, graph, {cell: incomes[cell] for cell in ranked[:BEST_PAID]})
    plots.finish(bars, title="The best paid cells", x="income in 1,000 episodes")
    plots.caption(
        figure,
        f"{intervals_explained(seeds)} The network is that of seed 0: larger cells earned more, "
        "and darker edges have larger weights. The wiring is from White et al. (1986).",
    )
    picture = plots.save(figure, out / "worm")

    print("Means with 95% Student's t intervals over the seeds:")
    for label, key in [("over all of training", "mean_return"), ("at the end", "final_return")]:
        own, other = (
            np.array([getattr(run.result, key) for run in runs]) for runs in (worms, controls)
        )
        how = verdict(own - other, "does better", "does worse", "is not clearly different")
        first, second = (plots.interval(values, MULTIPLEXER_RETURNS) for values in (own, other))
        print(
            f"- The worm's return {label} is {first:.2f}, and the controls' {second:.2f}. "
            f"The worm {how}: {plots.interval(own - other):+.2f}."
        )
    best = ", ".join(f"{cell} ({role_of(graph, cell)})" for cell in ranked[:5])
    print(f"- The cells that earned most are {best}.\nThe figure is {picture}")
