"""Silence half of a trained layer, and watch the return and the weights that feed it.

Each seed runs twice, alike to the last bit until the lesion: once with it, and once without.
A first-layer neuron is paid only by consumers that still fire, so it should turn to those.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import weightmax
from weightmax import plots

LOOKS = 40
"""At the weights, before the lesion and again after it."""


@dataclass
class Course:
    """One run. `outgoing[look, i]` sums the squared weights from the first layer to `h2.i`."""

    returns: NDArray[np.float64]
    outgoing: NDArray[np.float64]
    silent: NDArray[np.bool_]
    frozen: float
    """The return at the moment of the lesion, measured without learning."""


def follow(seed: int, share: float, episodes: int) -> Course:
    lesion = {"action": "silence", "episode": episodes, "depth": 2, "share": share}
    simulation = weightmax.Simulation("mux6", {"interventions.lesion": lesion}, seed=seed)
    layer = [name for name in simulation.agents if name.startswith("h2.")]
    outgoing = []
    for look in range(1, 2 * LOOKS + 1):
        simulation.advance(episodes=episodes // LOOKS)
        graph = simulation.graph()
        incoming = [[edge["weight"] for edge in graph.pred[name].values()] for name in layer]
        outgoing.append(np.square(incoming).sum(axis=1))
        if look == LOOKS:
            frozen = weightmax.evaluate(simulation.result()).returns.mean()
    silent = np.array([graph.nodes[name]["silent"] for name in layer])
    return Course(simulation.returns, np.array(outgoing), silent, float(frozen))


def main(out: Path, full: bool, *, seeds: int = 10, episodes: int = 40_000) -> None:
    seeds *= 3 if full else 1
    print(f"mux6 on {seeds} seeds: half of the second layer is silenced at episode {episodes:,}.")
    lesioned = [follow(seed, 0.5, episodes) for seed in range(seeds)]
    intact = [follow(seed, 0.0, episodes) for seed in range(seeds)]

    def fed(courses: list[Course], silent: bool) -> NDArray[np.float64]:
        """By seed and look, the weight into those that the seed's lesion silences, or spares."""
        pairs = zip(courses, lesioned, strict=True)
        return np.array([run.outgoing[:, hit.silent == silent].sum(axis=1) for run, hit in pairs])

    figure, (left, right) = plots.figure(1, 2, size=(10, 3.8))
    x = np.arange(1, 2 * LOOKS + 1) * (episodes // LOOKS)
    for courses, name, color in [
        (intact, "intact", plots.GREY),
        (lesioned, "lesion", plots.COLORS[0]),
    ]:
        curves = plots.binned([run.returns for run in courses], 2 * LOOKS)
        plots.band(left, *curves, label=name, color=color)
    plots.band(
        right, x, fed(intact, False), label="to the spared, without the lesion", color=plots.GREY
    )
    plots.band(right, x, fed(lesioned, True), label="to the silenced", color=plots.COLORS[1])
    plots.band(right, x, fed(lesioned, False), label="to the spared", color=plots.COLORS[0])
    for axes in (left, right):
        axes.axvline(episodes, color=plots.GREY, linewidth=0.8, linestyle=":")
    plots.finish(left, title="Return", x="episode", y="mean return")
    plots.finish(right, title="The first layer's outgoing weight", x="episode", y="sum of squares")
    picture = plots.save(figure, out / "lesion")

    before, hit = (np.array([run.frozen for run in runs]) for runs in (intact, lesioned))
    end, control = (
        np.array([run.returns[-episodes // 10 :].mean() for run in runs])
        for runs in (lesioned, intact)
    )
    growth, usual = (w[:, -1] - w[:, LOOKS - 1] for w in (fed(lesioned, False), fed(intact, False)))
    extra = plots.interval(growth - usual)
    verdict = "more" if extra.low > 0 else "less" if extra.high < 0 else "no clearly different"
    print(
        "Means with 95% Student's t intervals over the seeds:\n"
        f"- The lesion takes the return from {plots.interval(before):.2f} "
        f"to {plots.interval(hit):.2f}.\n"
        f"- {episodes:,} episodes later it is {plots.interval(end):.2f}, against "
        f"{plots.interval(control):.2f} intact: "
        f"a difference of {plots.interval(end - control):+.2f}.\n"
        f"- The first layer's squared weight into the spared neurons grows by "
        f"{plots.interval(growth):.0f}, against {plots.interval(usual):.0f} intact: "
        f"{verdict} growth, by {extra:+.0f}.\n"
        f"The figure is {picture}"
    )
