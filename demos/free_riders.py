"""Some neurons fire at random, or keep their rewards and pay nobody. Does it pay?

Both kinds are written here, as you would write your own: a unit and a payment rule.
"""

from pathlib import Path
from typing import Any

import numba
import numpy as np

import weightmax
from weightmax import plots

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
LOOKS = 20


@numba.njit  # type: ignore[untyped-decorator]
def coin(drive: float, u: float) -> tuple[float, float]:
    """Ignores its inputs. Its score is 0, so it neither learns nor owes anything."""
    return (1.0 if u < 0.5 else 0.0), 0.0


@numba.njit  # type: ignore[untyped-decorator]
def keep_all(w: Any, z: Any, reward: float) -> float:
    """Learns as any neuron does, and pays its suppliers nothing."""
    return 0.0


KINDS = {"fire at random": {"unit": coin}, "pay nobody": {"payment": keep_all}}


def run(kind: dict[str, Any], share: float, seed: int, episodes: int) -> dict[str, Any]:
    """The team's final return, and over time the mean outgoing norm of riders and their peers."""
    riders = {"network.groups.riders": {"nodes": "h2.*", "share": share, **kind}}
    simulation = weightmax.Simulation("mux6", riders, seed=seed)
    history = [simulation.outgoing_norms()]
    for _ in range(LOOKS):
        simulation.advance(episodes=episodes // LOOKS)
        history.append(simulation.outgoing_norms())
    riding = simulation.blueprint.groups["riders"]
    honest = [name for name in history[0] if name.startswith("h2.") and name not in riding]
    return {"return": simulation.result().final_return} | {
        label: [np.mean([norms[name] for name in names]) for norms in history]
        for label, names in [("riders", riding), ("honest", honest)]
        if names
    }


def main(out: Path, full: bool, episodes: int = 40_000, seeds: int = 0) -> None:
    seeds = seeds or (20 if full else 5)
    figure, (*norm_panels, team) = plots.figure(columns=3)
    norm_panels[1].sharey(norm_panels[0])
    when = np.linspace(0, episodes, LOOKS + 1)
    print(f"In the second hidden layer of mux6, over {seeds} seeds (mean and 95% interval):")
    for panel, (name, kind), color in zip(norm_panels, KINDS.items(), plots.COLORS, strict=False):
        runs = {s: [run(kind, s, seed, episodes) for seed in range(seeds)] for s in SHARES}
        riders, honest = (np.array([r[who] for r in runs[0.5]]) for who in ("riders", "honest"))
        plots.band(panel, when, honest, label="honest peers", color=plots.GREY)
        plots.band(panel, when, riders, label="free riders", color=color)
        plots.finish(panel, title=f"Half {name}", x="episode", y="mean outgoing norm")
        returns = {share: [r["return"] for r in runs[share]] for share in SHARES}
        plots.error_bars(team, SHARES, list(returns.values()), label=name, color=color)

        _, low, high = plots.interval(riders[:, -1] - honest[:, -1])
        verdict = "lose" if high < 0 else "gain" if low > 0 else "neither clearly gain nor lose"
        print(
            f"  Neurons that {name} {verdict} by it. When half do, their outgoing norm ends at "
            f"{plots.interval(riders[:, -1]):.2f}, against {plots.interval(honest[:, -1]):.2f} for "
            f"honest peers.\n    The team's final return is {plots.interval(returns[0]):.2f} with "
            f"none of them, {plots.interval(returns[0.5]):.2f} with half and "
            f"{plots.interval(returns[1]):.2f} with all."
        )
    plots.finish(team, title="The team", x="share of the layer riding free", y="final return")
    print(f"Figure: {plots.save(figure, out / 'free-riders')}")
