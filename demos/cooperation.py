"""Twenty-five self-interested neurons, each a trio task, learn a task together.

The task is the 6-input multiplexer: two address bits say which of four data bits to repeat. Only
the output neuron hears how the team did. Every other neuron is paid the growth of its own outgoing
weights, and each payment takes a whole step to travel one hop.
"""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

import weightmax
from weightmax import plots
from weightmax.demos._shared import MULTIPLEXER_RETURNS
from weightmax.formatting import text_table
from weightmax.reports.analysis_figures import draw_history
from weightmax.reports.network import draw_network

LATE = {"timing.reward": {"delay": 16}}  # a step is 16 ticks
ROUGH = {"timing.reward": {"delay": 16, "jitter": 64, "loss": 0.1}}
ALIGNED = {"learning.credit": "aligned"}
GLOBAL = {"learning.rule": "global-reinforce"}

BLUE, GREEN = plots.COLORS[0], plots.COLORS[2]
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
LABELS = {f"s{number}": label for number, label in enumerate(SENSORS)} | {"out0": "answer"}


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
    runs = {
        label: [weightmax.run("mux6", changes, seed=seed) for seed in seeds]
        for label, changes in arms.items()
    }
    returns = {label: np.array([run.returns for run in own]) for label, own in runs.items()}

    print("Silencing the tasks' neurons, to see who contributes...")
    analysis = weightmax.analyze(tasks, episodes=6 * episodes, steps=0, progress=True)

    figure, ((top, right), (bottom, spare)) = plots.figure(2, 2, size=(12.4, 7.4))
    figure.set_layout_engine("constrained", w_pad=0.15, h_pad=0.1)
    spare.remove()
    right.set_subplotspec(top.get_gridspec()[:, 1])
    draw_returns(top, returns)
    draw_history(bottom, analysis, "outgoing_norm")
    title = "What each neuron works for (the run on trio)"
    plots.finish(bottom, title=title, x="episode", y="norm of its outgoing weights")
    bottom.legend(loc="upper left", frameon=False, fontsize=9)
    draw_network(right, analysis, LABELS)
    plots.finish(right, title="The network that they built")
    picture = plots.save(figure, out / "cooperation")

    print_findings(analysis, runs[PAPER][0], returns)
    print(f"\nFigure: {picture}")
    print(f"To watch the messages, open {weightmax.view(tasks)} in a browser.")


def print_findings(
    analysis: weightmax.Analysis, compiled: weightmax.Result, returns: dict[str, Any]
) -> None:
    def right(some_returns: Any) -> str:
        return f"{(np.mean(some_returns) + 1) / 2:.0%}"

    tasks, norm = analysis.result, pl.col("outgoing_norm")
    tenth = max(tasks.episodes // 10, 1)
    growth = analysis.history.group_by("name").agg(x=norm.last() / norm.first())["x"].to_numpy()
    same = "the same" if compiled.fingerprint == tasks.fingerprint else "DIFFERENT"
    summary = (
        "No hidden neuron was told the team's reward. Each only tried to grow its own outgoing "
        f"weights, and {(growth > 1).sum()} of {len(growth)} did, typically "
        f"{np.median(growth):.0f}-fold. After {tasks.messages['sent']:,} messages the team gets "
        f"{right(tasks.returns[-tenth:])} of its answers right, where guessing gets 50%. "
        f"The compiled engine gave {same} bits as the tasks."
    )
    for paragraph in (summary, " ".join(analysis.sentences["pay"][:1])):
        print(f"\n{textwrap.fill(paragraph, 79)}")
    print()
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
