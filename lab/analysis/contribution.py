"""What the team owes to each player, which is one neuron or a group of them.

A player's **contribution** is the return that is lost when it alone is silenced. Two players that
can stand in for each other both have none. Its **Shapley value** is the return that it adds to
those before it, averaged over the orders in which the players could be switched on. That shares
out all that the players earn together, and gives each of such a pair half of what they are worth.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.analysis.trials import Nodes, Trials
from weightmax.intervals import interval

COLUMNS = [f"{name}{end}" for name in ("contribution", "shapley") for end in ("", "_low", "_high")]
_FEWEST_ROUNDS = 8


def fewest_episodes(episode_steps: float) -> int:
    """Worth playing for one lesion."""
    return max(5, round(200 / episode_steps))


def contributions(
    trials: Trials,
    players: Sequence[Nodes],
    episodes: int,
    episode_steps: float,
    rng: np.random.Generator,
) -> dict[str, NDArray[np.float64]]:
    """`COLUMNS`, from at most `episodes` episodes. NaN stands for what those do not stretch to.

    Shapley values get two thirds of them if that is enough. The rest go to lesions: of all the
    players or, failing that, of some picked at random.
    """
    table = np.full((len(COLUMNS), len(players)), np.nan)
    # The orders differ more than the episodes do, so many short rounds tell the most.
    each = max(1, round(60 / episode_steps))
    round_episodes = 2 * len(players) * each
    if (rounds := 2 * episodes // (3 * round_episodes)) >= _FEWEST_ROUNDS:
        table[3:] = interval([_shapley_round(trials, players, each, rng) for _ in range(rounds)])
        episodes -= rounds * round_episodes
    count = min(len(players), episodes // fewest_episodes(episode_steps) - 1)
    if count > 0:
        picked = np.sort(rng.choice(len(players), count, replace=False))
        returns = trials.play([players[one] for one in picked], episodes // (count + 1))
        table[:3, picked] = interval((returns[-1] - returns[:-1]).T)
    return dict(zip(COLUMNS, table, strict=True))


def _shapley_round(
    trials: Trials, players: Sequence[Nodes], episodes: int, rng: np.random.Generator
) -> Any:
    """What each player adds, averaged over one random order and its reverse, on fresh episodes.

    A player that comes early in one comes late in the other, which cancels much of the luck.
    """
    order, count = rng.permutation(len(players)), len(players)
    lined_up = [players[one] for one in order]
    lesions = [np.concatenate(lined_up[first:]) for first in range(count)]
    lesions += [np.concatenate(lined_up[:end]) for end in range(1, count)]
    means = trials.play(lesions, episodes).mean(axis=1)
    nobody, everybody = means[0], means[-1]
    forward = np.diff([*means[:count], everybody])
    backward = -np.diff([everybody, *means[count:-1], nobody])
    return ((forward + backward) / 2)[np.argsort(order)]
