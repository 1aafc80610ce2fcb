"""Twenty-five self-interested neurons, each a trio task, learn a task together.

The task is the 6-input multiplexer: two address bits say which of four data bits to repeat. Only
the output neuron hears how the team did. Every other neuron is paid the growth of its own outgoing
weights, and each payment takes a whole step to travel one hop.
"""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Bezier

import weightmax
from weightmax import plots
from weightmax.demos._shared import MULTIPLEXER_RETURNS, in_stages
from weightmax.formatting import text_table

LATE = {"timing.reward": {"delay": 16}}  # a step is 16 ticks
ROUGH = {"timing.reward": {"delay": 16, "jitter": 64, "loss": 0.1}}
ALIGNED = {"learning.credit": "aligned"}
GLOBAL = {"learning.rule": "global-reinforce"}

BLUE, RED, GREEN, _, AMBER, _, PURPLE, _ = plots.COLORS
PAPER = "Self-interest, the paper's traces"
# Each arm's settings, colour and line. Decays and tuned rates were chosen on seeds from 100 up.
ARMS: dict[str, tuple[dict[str, Any], str, str]] = {
    PAPER: (LATE | ALIGNED | {"learning.trace_decay": 0.5}, BLUE, "-"),
    "The same, on rough channels": (ROUGH | ALIGNED | {"learning.trace_decay": 0.8}, BLUE, ":"),
    "Self-interest, receipts, on rough channels": (ROUGH, GREEN, "-"),
    "One global reward, same rates": (LATE | GLOBAL, plots.GREY, "-"),
    "One global reward, rates tuned for it": (
        LATE | GLOBAL | {"learning.rate": [0.06, 0.03, 0.01]},
        plots.GREY,
        ":",
    ),
}
SENSORS = ["address 1", "address 2", "data 1", "data 2", "data 3", "data 4"]


def main(out: Path, full: bool, episodes: int = 30_000) -> None:
    """Train the team on trio, compare it with others, and draw `cooperation.png`.

    Args:
        out: The folder to write in.
        full: Compare on 40 seeds rather than 10.
        episodes: Of each run.

    Raises:
        InputError: If `out/run` holds something already. The run and its viewer go there.
        OSError: If `out` cannot be written.

    Example:
        >>> cooperation.main(Path("cooperation"), full=False)
    """
    seeds = range(40 if full else 10)
    arms = {label: changes | {"episodes": episodes} for label, (changes, *_) in ARMS.items()}

    print(f"25 neurons, each a trio task, play {episodes:,} episodes of the multiplexer...")
    tasks = weightmax.run("mux6", arms[PAPER], engine="trio", out=out / "run", progress=True)

    print(f"Comparing {len(arms)} set-ups on the compiled engine, {len(seeds)} seeds each...")
    returns = {
        label: np.array([weightmax.run("mux6", changes, seed=seed).returns for seed in seeds])
        for label, changes in arms.items()
    }
    # The engines give the same bits, so the quick one can replay the tasks' run for a closer look.
    replay = weightmax.Simulation("mux6", arms[PAPER])
    norms = {episode: replay.outgoing_norms() for episode in in_stages(replay, episodes, 100)}
    histories = {name: np.array([now[name] for now in norms.values()]) for name in norms[0]}

    figure, ((top, right), (bottom, spare)) = plots.figure(2, 2, size=(12.4, 7.4))
    figure.set_layout_engine("constrained", w_pad=0.15, h_pad=0.1)
    spare.remove()
    right.set_subplotspec(top.get_gridspec()[:, 1])
    draw_returns(top, returns)
    draw_norms(bottom, list(norms), histories)
    draw_network(right, replay)
    picture = plots.save(figure, out / "cooperation")

    print_findings(tasks, replay.result(), returns, histories)
    print(f"\nFigure: {picture}")
    print(f"To watch the messages, open {weightmax.view(tasks)} in a browser.")


def print_findings(
    tasks: weightmax.Result,
    replay: weightmax.Result,
    returns: dict[str, Any],
    histories: dict[str, Any],
) -> None:
    def right(some_returns: Any) -> str:
        return f"{(np.mean(some_returns) + 1) / 2:.0%}"

    tenth = max(tasks.episodes // 10, 1)
    growth = np.array([history[-1] / history[0] for history in histories.values()])
    same = "the same" if replay.fingerprint == tasks.fingerprint else "DIFFERENT"
    summary = (
        "No hidden neuron was told the team's reward. Each only tried to grow its own outgoing "
        f"weights, and {(growth > 1).sum()} of {len(growth)} did, typically "
        f"{np.median(growth):.0f}-fold. After {tasks.messages['sent']:,} messages the team gets "
        f"{right(tasks.returns[-tenth:])} of its answers right, where guessing gets 50%. "
        f"The compiled engine gave {same} bits as the tasks."
    )
    print(f"\n{textwrap.fill(summary, 79)}\n")
    rows = [[f"Right answers, mean of {len(returns[PAPER])} seeds", "whole run", "last tenth"]]
    rows += [[label, right(runs), right(runs[:, -tenth:])] for label, runs in returns.items()]
    print(*text_table(rows, right=[1, 2]), sep="\n")
    print("\nOn rough channels a reward takes 1 to 5 steps a hop, and a tenth of the neurons'")
    print("payments are lost. A receipt names the spike that a reward pays for.")


def draw_returns(axes: Axes, returns: dict[str, Any]) -> None:
    for order, (label, (_, color, line)) in enumerate(ARMS.items()):
        curves = plots.binned(returns[label], 40)
        style: dict[str, Any] = {"color": color, "linestyle": line, "zorder": 9 - order}
        plots.band(axes, *curves, limits=MULTIPLEXER_RETURNS, label=label, **style)
    seeds, episodes = returns[PAPER].shape
    axes.set(xlim=(0, episodes), ylim=(-0.05, 1.02))
    title = f"What the team earns (mean of {seeds} seeds, in 95% Student's t bands)"
    plots.finish(axes, title=title, y="return (0 is chance, 1 is perfect)")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.09), ncols=2, frameon=False, fontsize=9)


def draw_norms(axes: Axes, times: Any, histories: dict[str, Any]) -> None:
    for prefix, label, color in [("h1.", "first layer", PURPLE), ("h2.", "second layer", AMBER)]:
        layer = [history for name, history in histories.items() if name.startswith(prefix)]
        lines = axes.plot(times, np.transpose(layer), color=color, linewidth=1.2, alpha=0.75)
        lines[0].set_label(f"{len(layer)} neurons of the {label}")
    axes.set(xlim=(0, times[-1]), ylim=(0, None))
    title = "What each neuron works for (the run on trio)"
    plots.finish(axes, title=title, x="episode", y="norm of its outgoing weights")


def draw_network(axes: Axes, simulation: weightmax.Simulation) -> None:
    graph: Any = simulation.graph()
    norms = simulation.outgoing_norms()
    sensors, first, second, output = (
        [name for name, at in graph.nodes(data="depth") if at == depth] for depth in range(4)
    )
    # Neurons are grouped by the data bit that they weigh most, and by their vote on the answer.
    first.sort(key=lambda name: np.argmax([abs(graph[s][name]["weight"]) for s in sensors[2:]]))
    second.sort(key=lambda name: -graph[name][output[0]]["weight"])
    layers = [(sensors, plots.INK, 0.8), (first, PURPLE, 1), (second, AMBER, 0.7), (output, "k", 0)]
    place: dict[str, tuple[float, float]] = {}
    for depth, (layer, color, reach) in enumerate(layers):
        heights = np.linspace(reach, -reach, len(layer))
        place |= {name: (depth, y) for name, y in zip(layer, heights, strict=True)}
        areas = [28 * norms.get(name, 4) + 40 for name in layer]
        axes.scatter([depth] * len(layer), heights, areas, color, edgecolors="white", zorder=3)
        if edges := graph.in_edges(layer, data="weight"):
            draw_edges(axes, [(place[u], place[v], weight) for u, v, weight in edges])
    for name, label in zip(sensors, SENSORS, strict=True):
        axes.text(-0.1, place[name][1], label, ha="right", va="center", color=plots.INK)
    axes.text(3.08, 0, "answer", va="center", color=plots.INK)
    axes.set(xlim=(-0.6, 3.45), ylim=(-1.05, 1.06))
    axes.set_axis_off()
    plots.finish(axes, title="The network that they built")
    keys = {
        "positive weight": Line2D([], [], color=BLUE, linewidth=2.5),
        "negative weight": Line2D([], [], color=RED, linewidth=2.5),
        "size: outgoing norm": Line2D([], [], color=PURPLE, marker="o", markersize=9, linewidth=0),
    }
    axes.legend(keys.values(), keys, loc="lower right", frameon=False, fontsize=9)


def draw_edges(axes: Axes, edges: list[Any]) -> None:
    """The stronger an edge is among those of its layer, the wider and darker."""
    strong = np.quantile([abs(weight) for *_, weight in edges], 0.95)
    for (x, y), (to_x, to_y), weight in sorted(edges, key=lambda edge: abs(edge[2])):
        strength = min(abs(weight) / strong, 1) ** 2
        points = [(x, y), (x + 0.45, y), (to_x - 0.45, to_y), (to_x, to_y)]
        curve = Bezier(points, [Bezier.MOVETO, Bezier.CURVE4, Bezier.CURVE4, Bezier.CURVE4])
        color = (BLUE if weight > 0 else RED, 0.12 + 0.7 * strength)
        axes.add_patch(PathPatch(curve, fill=False, edgecolor=color, linewidth=0.4 + 2 * strength))
