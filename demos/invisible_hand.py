"""Selfish updates against the exact gradient, as weights grow, nets widen and rewards lag.

The network is small enough to list all that can happen in a step, which gives the gradient of the
expected reward and each rule's expected update exactly. Late rewards are measured in the simulator.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import weightmax
from weightmax import plots
from weightmax.analysis.gradient import HELD_STILL, angle_between, updates_by_depth
from weightmax.demos._enumeration import Array, Outcomes, Update

STEP, BATCH = 8, 1000
TINY = {
    "env": {"id": "weightmax/Multiplexer-v0", "options": {"address_bits": 1}},
    "network": {"hidden": [4]},
    "timing": {"step": STEP},
}
RULES = ("weight-max", "global-reinforce", "ste")
CREDITS = {"receipt": 0.0, "aligned": 0.0, "trace": 0.8}
"""With the trace decay of each. Without a decaying trace, `trace` bridges no delay at all."""
WEIGHT_DECAY = 0.005

Finding = tuple[float, float, float]
"""The update's angle and noise, and the network's expected reward."""


@dataclass
class Scan:
    title: str
    label: str
    xs: Sequence[float]
    lines: dict[str, Array]
    """A finding for each x: the median over seeds."""


def network_of(simulation: weightmax.Simulation) -> list[Array]:
    weights, hidden = simulation.weights(), simulation.settings.network.hidden
    layers = [[f"h{d + 1}.{i}" for i in range(size)] for d, size in enumerate(hidden)] + [["out0"]]
    return [
        np.vstack([weights[name]["weights"] for name in names], dtype=float) for names in layers
    ]


def exact(network: list[Array], rule: str) -> Finding:
    outcomes = Outcomes(network)
    update = outcomes.update(rule)
    return update.angle(outcomes.gradient()), update.noise, outcomes.expected_reward()


def sampled(changes: dict[str, Any], seed: int, batches: int) -> Array:
    """The first layer's mean update in each batch of steps, as `weightmax.analyze` samples it."""
    simulation = weightmax.Simulation(TINY, changes | HELD_STILL, seed=seed)
    return updates_by_depth(simulation, batches, BATCH)[1]


def update_of(batches: Array) -> Update:
    return Update(batches.mean(axis=0), float(batches.var(axis=0, ddof=1).sum()) * BATCH)


def first_network(seed: int, width: int = 4) -> list[Array]:
    return network_of(weightmax.Simulation(TINY, {"network.hidden": [width]}, seed=seed))


def medians(seeds: int, line: Callable[..., list[Finding]], *arguments: Any) -> Array:
    return np.array(np.median([line(seed, *arguments) for seed in range(seeds)], axis=0))


def larger_weights(seeds: int, scales: Sequence[float]) -> Scan:
    def line(seed: int, rule: str) -> list[Finding]:
        hidden, output = first_network(seed)
        return [exact([hidden, scale * output], rule) for scale in scales]

    lines = {rule: medians(seeds, line, rule) for rule in RULES}
    return Scan("Larger weights", "outgoing weights / start", scales, lines)


def learning(seeds: int, steps: Sequence[int]) -> Scan:
    def line(seed: int, decay: float) -> list[Finding]:
        changes = {"learning.rate": 0.003, "learning.weight_decay": decay}
        simulation, points = weightmax.Simulation(TINY, changes, seed=seed), []
        for step in steps:
            simulation.advance(steps=step - simulation.steps)
            points.append(exact(network_of(simulation), "weight-max"))
        return points

    names = {"weight-max": 0.0, f"with weight decay {WEIGHT_DECAY}": WEIGHT_DECAY}
    lines = {name: medians(seeds, line, decay) for name, decay in names.items()}
    return Scan("While learning", "steps", steps, lines)


def wider(seeds: int, widths: Sequence[int]) -> Scan:
    def line(seed: int, rule: str) -> list[Finding]:
        return [exact(first_network(seed, width), rule) for width in widths]

    lines = {rule: medians(seeds, line, rule) for rule in RULES}
    return Scan("Wider networks", "hidden units", widths, lines)


def later(seeds: int, lags: Sequence[int], batches: int, cause: str) -> Scan:
    def line(seed: int, credit: str) -> list[Finding]:
        outcomes = Outcomes(first_network(seed))
        gradient, reward = outcomes.gradient().ravel(), outcomes.expected_reward()
        changes = {"learning.credit": credit, "learning.trace_decay": CREDITS[credit]}
        timings = [{f"timing.reward.{cause}": max(lag * STEP, 1)} for lag in lags]
        samples = [sampled(changes | timing, seed, batches) for timing in timings]
        return [(angle_between(it, gradient).angle, update_of(it).noise, reward) for it in samples]

    lines = {credit: medians(seeds, line, credit) for credit in CREDITS}
    title = {"delay": "Late rewards", "jitter": "Unevenly late rewards"}[cause]
    return Scan(title, f"{cause} on each hop, in steps", lags, lines)


def draw(scans: list[Scan], sampled_steps: int, path: Path) -> Path:
    figure, grid = plots.figure(2, len(scans), size=(15, 6), sharex="col", sharey="row")
    names = list(dict.fromkeys(name for scan in scans for name in scan.lines))
    for (top, bottom), scan in zip(grid.T, scans, strict=True):
        for name, line in scan.lines.items():
            angles, noises, _ = line.T
            color = plots.COLORS[names.index(name)]
            style = "x--" if name == "aligned" else "o-"  # it may lie on top of `receipt`
            top.plot(scan.xs, angles, style, color=color, label=name)
            bottom.semilogy(scan.xs, noises, style, color=color)
        if scan.xs[0] == 0:  # a scan of late rewards, which is sampled and not exact
            bottom.axhline(sampled_steps, color=plots.GREY, ls=":", label="limit of measurement")
        plots.finish(top, title=scan.title)
        plots.finish(bottom, x=scan.label + plots.scale_to(bottom, scan.xs))
    grid[0, 0].set_ylabel("angle to the gradient (degrees)")
    grid[1, 0].set_ylabel("noise: variance / squared mean")
    gaps = "An update that is lost in its noise has no angle."
    plots.caption(figure, f"The first hidden layer's expected update. Medians over seeds. {gaps}")
    return plots.save(figure, path, dpi=100)


def report(scans: list[Scan]) -> None:
    print("The hidden units' update: its angle to the exact gradient, and variance / squared mean.")
    for scan in scans:
        print(f"\n{scan.title} ({scan.label}: {scan.xs[0]:,g} -> {scan.xs[-1]:,g})")
        for name, (first, *_, last) in scan.lines.items():
            angles = f"{first[0]:5.1f} -> {last[0]:5.1f} degrees".replace("nan", "n/a")
            print(f"  {name:25}{angles}{first[1]:10,.0f} -> {last[1]:,.0f}")
    _, trained, wide, _, jittered = scans
    selfish, broadcast = wide.lines["weight-max"][-1], wide.lines["global-reinforce"][-1]
    free, decayed = (line[-1] for line in trained.lines.values())
    noises = ", ".join(f"{line[-1, 1]:,.0f} by {name}" for name, line in jittered.lines.items())
    print(
        f"\nAmong {wide.xs[-1]} untrained units, selfish updates are {selfish[0]:.1f} degrees off "
        f"the gradient, with {selfish[1] / broadcast[1]:.1%} of the noise of global REINFORCE.\n"
        f"After {trained.xs[-1]:,} steps they are {free[0]:.0f} degrees off at a return of "
        f"{free[2]:.2f}; with weight decay, {decayed[0]:.0f} degrees at {decayed[2]:.2f}.\n"
        f"With rewards up to {jittered.xs[-1]} steps late on each hop, the noise is {noises}."
    )


def investigate(out: Path, seeds: int, sampled_seeds: int, batches: int, widest: int) -> None:
    scans = [
        larger_weights(seeds, [0.25, 1, 4, 16]),
        learning(seeds, [10, 100, 1000, 10_000]),
        wider(seeds, sorted({2, 4, (4 + widest) // 2, widest})),
        later(sampled_seeds, [0, 1, 2, 4, 8], batches, "delay"),
        later(sampled_seeds, [0, 1, 2, 4, 8], batches, "jitter"),
    ]
    report(scans)
    print("Figure:", draw(scans, BATCH * batches, out / "invisible-hand"))


def main(out: Path, full: bool) -> None:
    """Print each scan's findings, and draw `invisible-hand.png`.

    Args:
        out: The folder to write in.
        full: Use more seeds, longer samples and wider networks.

    Raises:
        OSError: If `out` cannot be written.

    Example:
        >>> invisible_hand.main(Path("invisible-hand"), full=False)
    """
    if full:
        investigate(out, seeds=20, sampled_seeds=5, batches=300, widest=12)
    else:
        investigate(out, seeds=9, sampled_seeds=3, batches=100, widest=10)
