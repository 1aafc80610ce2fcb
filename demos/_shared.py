"""What several demos need."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

import weightmax
from weightmax import plots

MULTIPLEXER_RETURNS = (-1, 1)
"""A wrong answer earns -1 and a right one 1, so no interval goes beyond."""
MEAN_RETURN = "Mean return is an episode's summed reward, averaged over all of training."


def intervals_explained(seeds: int) -> str:
    return f"Means over {seeds} seeds, with 95% Student's t intervals."


def in_stages(simulation: weightmax.Simulation, episodes: int, stages: int) -> Iterator[int]:
    """Train for `episodes`, pausing at the start and after each of `stages` equal parts."""
    for episode in np.linspace(0, episodes, stages + 1).astype(int).tolist():
        simulation.advance(episodes=episode - simulation.episodes)
        yield episode


def verdict(differences: ArrayLike, above: str, below: str, unclear: str) -> str:
    """The words for where the 95% interval of some paired differences lies, against zero."""
    _, low, high = plots.interval(differences)
    return above if low > 0 else below if high < 0 else unclear
