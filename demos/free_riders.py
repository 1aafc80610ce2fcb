"""Some neurons fire at random, or keep their rewards and pay nobody. Does it pay?

Both kinds are written here, as you would write your own: a unit and a payment rule.
"""

from pathlib import Path
from typing import Any

import numba
import numpy as np
import polars as pl

import weightmax
from weightmax import plots
from weightmax.demos._shared import MULTIPLEXER_RETURNS, intervals_explained, verdict

SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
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


def run(kind: dict[str, Any], share: float, seed: int, episodes: int) -> weightmax.Result:
    riders = {"network.groups.riders": {"nodes": "h2.*", "share": share, **kind}}
    return weightmax.run("mux6", riders | {"episodes": episodes}, seed=seed)


def fortunes(result: weightmax.Result) -> pl.DataFrame:
    """Over time, the mean outgoing norm of the riders and of their peers; and their final worth."""
    analysis = weightmax.analyze(result, episodes=2 * result.episodes, steps=0)
    layer = analysis.neurons.filter(depth=2).select(
        "name", "shapley", rides=pl.col("group") == "riders"
    )
    moments = analysis.history.join(layer, "name").group_by("rides", "episode")
    return moments.agg(pl.mean("outgoing_norm", "shapley")).sort("episode")


def by_seed(tables: list[pl.DataFrame], column: str) -> list[Any]:
    """For the riders and then for their peers, a row for each seed."""
    return [
        np.array([table.filter(rides=rides)[column].to_numpy() for table in tables])
        for rides in (True, False)
    ]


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
    print(f"In the second hidden layer of mux6, over {seeds} seeds (mean and 95% interval):")
    for number, (name, kind) in enumerate(KINDS.items()):
        panel, color = norm_panels[number], plots.COLORS[number]
        runs = {s: [run(kind, s, seed, episodes) for seed in range(seeds)] for s in SHARES}
        tables = [fortunes(result) for result in runs[0.5]]
        riders, honest = by_seed(tables, "outgoing_norm")
        when = tables[0].filter(rides=True)["episode"]
        plots.band(panel, when, honest, limits=NORMS, label="honest peers", color=plots.GREY)
        plots.band(panel, when, riders, limits=NORMS, label="free riders", color=color)
        plots.finish(panel, title=f"Half {name}", x="episode", y="mean outgoing norm")
        returns: Any = [[r.final_return for r in runs[share]] for share in SHARES]
        style: dict[str, Any] = {"label": name, "color": color, "dodge": (number, len(KINDS))}
        plots.error_bars(team, SHARES, returns, limits=MULTIPLEXER_RETURNS, **style)

        fare = verdict(
            riders[:, -1] - honest[:, -1], "gain", "lose", "neither clearly gain nor lose"
        )
        own, peers = (plots.interval(norms[:, -1], NORMS) for norms in (riders, honest))
        none, _, half, _, everyone = (plots.interval(at, MULTIPLEXER_RETURNS) for at in returns)
        worth, peers_worth = (plots.interval(it[:, -1]) for it in by_seed(tables, "shapley"))
        print(
            f"  Neurons that {name} {fare} by it. When half do, their outgoing norm ends at "
            f"{own:.2f}, against {peers:.2f} for honest peers.\n    Their Shapley value is "
            f"{worth}, against {peers_worth}.\n    The team's final return is "
            f"{none:.2f} with none of them, {half:.2f} with half and {everyone:.2f} with all."
        )
    plots.finish(team, title="The team", x="share of the layer riding free", y="final return")
    final = "Final return is the mean reward over the last tenth of the episodes."
    plots.caption(figure, f"{final} {intervals_explained(seeds)}")
    print(f"Figure: {plots.save(figure, out / 'free-riders')}")
