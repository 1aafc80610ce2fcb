"""Some neurons fire at random, or keep their rewards and pay nobody. Does it pay?

Both kinds are written here, as you would write your own: a unit and a payment rule.
"""

from pathlib import Path
from typing import Any

import numba
import numpy as np

import weightmax
from weightmax import plots
from weightmax.demos._shared import MULTIPLEXER_RETURNS, in_stages, intervals_explained, verdict

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
STAGES = 20
NORMS = (0, np.inf)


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
    history = [simulation.outgoing_norms() for _ in in_stages(simulation, episodes, STAGES)]
    riding = simulation.blueprint.groups["riders"]
    honest = [name for name in history[0] if name.startswith("h2.") and name not in riding]
    return {"return": simulation.result().final_return} | {
        label: [np.mean([norms[name] for name in names]) for norms in history]
        for label, names in [("riders", riding), ("honest", honest)]
        if names
    }


def main(out: Path, full: bool, episodes: int = 40_000, seeds: int = 0) -> None:
    """Print whether riding free pays, and draw `free-riders.png`.

    Args:
        out: The folder to write in.
        full: Use 20 seeds rather than 5.
        episodes: Of each run.
        seeds: If not 0, how many to use instead.

    Raises:
        OSError: If `out` cannot be written.

    Example:
        >>> free_riders.main(Path("free-riders"), full=False)
    """
    seeds = seeds or (20 if full else 5)
    figure, (*norm_panels, team) = plots.figure(columns=3)
    norm_panels[1].sharey(norm_panels[0])
    when = np.linspace(0, episodes, STAGES + 1)
    print(f"In the second hidden layer of mux6, over {seeds} seeds (mean and 95% interval):")
    for number, (name, kind) in enumerate(KINDS.items()):
        panel, color = norm_panels[number], plots.COLORS[number]
        runs = {s: [run(kind, s, seed, episodes) for seed in range(seeds)] for s in SHARES}
        riders, honest = (np.array([r[who] for r in runs[0.5]]) for who in ("riders", "honest"))
        plots.band(panel, when, honest, limits=NORMS, label="honest peers", color=plots.GREY)
        plots.band(panel, when, riders, limits=NORMS, label="free riders", color=color)
        plots.finish(panel, title=f"Half {name}", x="episode", y="mean outgoing norm")
        returns = [[r["return"] for r in runs[share]] for share in SHARES]
        style: dict[str, Any] = {"label": name, "color": color, "dodge": (number, len(KINDS))}
        plots.error_bars(team, SHARES, returns, limits=MULTIPLEXER_RETURNS, **style)

        fare = verdict(
            riders[:, -1] - honest[:, -1], "gain", "lose", "neither clearly gain nor lose"
        )
        own, peers = (plots.interval(norms[:, -1], NORMS) for norms in (riders, honest))
        none, _, half, _, everyone = (plots.interval(at, MULTIPLEXER_RETURNS) for at in returns)
        print(
            f"  Neurons that {name} {fare} by it. When half do, their outgoing norm ends at "
            f"{own:.2f}, against {peers:.2f} for honest peers.\n    The team's final return is "
            f"{none:.2f} with none of them, {half:.2f} with half and {everyone:.2f} with all."
        )
    plots.finish(team, title="The team", x="share of the layer riding free", y="final return")
    final = "Final return is the mean reward over the last tenth of the episodes."
    plots.caption(figure, f"{final} {intervals_explained(seeds)}")
    print(f"Figure: {plots.save(figure, out / 'free-riders')}")
