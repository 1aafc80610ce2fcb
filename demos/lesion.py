"""Silence half of a trained layer, and watch the return and the weights that feed it.

Each seed runs twice, alike to the last bit until the lesion: once with it, and once without.
A first-layer neuron is paid only by consumers that still fire, so it should turn to those.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import weightmax
from weightmax import plots
from weightmax.demos._shared import MULTIPLEXER_RETURNS, in_stages, intervals_explained, verdict

STAGES = 40
"""How often the weights are read before the lesion, and again after it."""


@dataclass
class History:
    """One run. `outgoing[stage, i]` sums the squared weights from the first layer to `h2.i`."""

    returns: NDArray[np.float64]
    outgoing: NDArray[np.float64]
    silent: NDArray[np.bool_]
    frozen: float
    """The return at the moment of the lesion, measured without learning."""


def train(seed: int, share: float, episodes: int) -> History:
    lesion = {"action": "silence", "episode": episodes, "depth": 2, "share": share}
    simulation = weightmax.Simulation("mux6", {"interventions.lesion": lesion}, seed=seed)
    layer = [name for name in simulation.agents if name.startswith("h2.")]
    outgoing = []
    for episode in in_stages(simulation, 2 * episodes, 2 * STAGES):
        graph = simulation.graph()
        incoming = [[edge["weight"] for edge in graph.pred[name].values()] for name in layer]
        outgoing.append(np.square(incoming).sum(axis=1))
        if episode == episodes:
            frozen = weightmax.evaluate(simulation.result()).returns.mean()
    silent = np.array([graph.nodes[name]["silent"] for name in layer])
    return History(simulation.returns, np.array(outgoing), silent, float(frozen))


def main(out: Path, full: bool, *, seeds: int = 10, episodes: int = 40_000) -> None:
    """Print what the lesion costs and how the network adapts, and draw `lesion.png`.

    Args:
        out: The folder to write in.
        full: Use three times as many seeds.
        seeds: How many to use.
        episodes: Before the lesion, and again after it.

    Raises:
        OSError: If `out` cannot be written.

    Example:
        >>> lesion.main(Path("lesion"), full=False)
    """
    seeds *= 3 if full else 1
    print(f"mux6 on {seeds} seeds: half of the second layer is silenced at episode {episodes:,}.")
    lesioned = [train(seed, 0.5, episodes) for seed in range(seeds)]
    intact = [train(seed, 0.0, episodes) for seed in range(seeds)]

    def weight_into(histories: list[History], silent: bool) -> NDArray[np.float64]:
        """By seed and stage, the weight into those that the seed's lesion silences, or spares."""
        pairs = zip(histories, lesioned, strict=True)
        return np.array([run.outgoing[:, hit.silent == silent].sum(axis=1) for run, hit in pairs])

    figure, (left, right) = plots.figure(1, 2, size=(10, 3.8))
    x = np.linspace(0, 2 * episodes, 2 * STAGES + 1)
    for histories, name, color in [
        (intact, "intact", plots.GREY),
        (lesioned, "lesion", plots.COLORS[0]),
    ]:
        curves = plots.binned([run.returns for run in histories], 2 * STAGES)
        plots.band(left, *curves, limits=MULTIPLEXER_RETURNS, label=name, color=color)
    plots.band(
        right,
        x,
        weight_into(intact, False),
        label="to the spared, without the lesion",
        color=plots.GREY,
    )
    plots.band(
        right, x, weight_into(lesioned, True), label="to the silenced", color=plots.COLORS[1]
    )
    plots.band(right, x, weight_into(lesioned, False), label="to the spared", color=plots.COLORS[0])
    for axes in (left, right):
        axes.axvline(episodes, color=plots.GREY, linewidth=0.8, linestyle=":")
    plots.finish(left, title="Return", x="episode", y="return (0 is chance, 1 is perfect)")
    plots.finish(right, title="The first layer's outgoing weight", x="episode", y="sum of squares")
    plots.caption(figure, f"{intervals_explained(seeds)} The dotted line marks the lesion.")
    picture = plots.save(figure, out / "lesion")

    before, hit = (np.array([run.frozen for run in runs]) for runs in (intact, lesioned))
    end, control = (
        np.array([run.returns[-episodes // 10 :].mean() for run in runs])
        for runs in (lesioned, intact)
    )
    growth, usual = (
        w[:, -1] - w[:, STAGES] for w in (weight_into(lesioned, False), weight_into(intact, False))
    )
    amount = verdict(growth - usual, "more", "less", "no clearly different")
    estimate = partial(plots.interval, limits=MULTIPLEXER_RETURNS)
    print(
        "Means with 95% Student's t intervals over the seeds:\n"
        f"- The lesion takes the return from {estimate(before):.2f} "
        f"to {estimate(hit):.2f}.\n"
        f"- {episodes:,} episodes later it is {estimate(end):.2f}, against "
        f"{estimate(control):.2f} intact: "
        f"a difference of {plots.interval(end - control):+.2f}.\n"
        f"- The first layer's squared weight into the spared neurons grows by "
        f"{plots.interval(growth):.0f}, against {plots.interval(usual):.0f} intact: "
        f"{amount} growth, by {plots.interval(growth - usual):+.0f}.\n"
        f"The figure is {picture}"
    )
