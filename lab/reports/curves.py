"""What the learning curves of a run and of a sweep share: which to draw, and their marks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from weightmax import plots
from weightmax.measures import STEPS_PER_EPISODE

MARKS_EXPLAINED = "A dotted upright line marks an intervention."


def worth_drawing(
    returns: NDArray[np.float64], lengths: NDArray[Any], own_measure: bool
) -> list[str]:
    """Of "return" and steps per episode, those that say something, the more telling first.

    In a maze every episode returns 1, and only its length shows learning. In CartPole the return
    is the length, and in the multiplexer every episode is one step.
    """
    if not len(returns):
        return []
    if not np.ptp(lengths):
        return ["return"]
    if is_flat(returns):
        return [STEPS_PER_EPISODE]
    if abs(np.corrcoef(returns, lengths)[0, 1]) > 0.9999 and not own_measure:
        return ["return"]
    return [STEPS_PER_EPISODE, "return"] if own_measure else ["return", STEPS_PER_EPISODE]


def is_flat(values: NDArray[np.float64]) -> bool:
    return bool(np.allclose(values, values[:1], rtol=1e-9, atol=0))


def file_name(column: str, columns: Sequence[str]) -> str:
    return "curves" if column == columns[0] else f"curves-{column.replace('_', '-')}"


def spans_decades(column: str, means: Any) -> bool:
    """Whether a log scale is needed: a first walk can be a hundred times as long as the last."""
    known = np.asarray(means, float)[np.isfinite(means)]
    return column == STEPS_PER_EPISODE and len(known) > 0 and known.max() > 20 * known.min()


def mark_interventions(axes: Axes, marks: Sequence[tuple[float, str, Any]]) -> None:
    """Each mark is a place, a label and a colour. Labels that would collide are joined."""
    for place, color in {(place, color) for place, _, color in marks}:
        axes.axvline(place, color=color, linewidth=1, linestyle=":")
    groups: list[tuple[float, list[str]]] = []
    for place, label, _ in sorted(marks, key=lambda mark: mark[0]):
        if not groups or place - groups[-1][0] > np.ptp(axes.get_xlim()) / 20:
            groups.append((place, []))
        if label not in groups[-1][1]:
            groups[-1][1].append(label)
    for place, (first, *others) in groups:
        text = first if len(first) <= 28 else f"{first[:27]}…"
        axes.annotate(
            f"{text} and {len(others)} more" if others else text,
            (place, 0.03),
            (-2, 0),
            xycoords=axes.get_xaxis_transform(),
            textcoords="offset points",
            in_layout=False,
            rotation=90,
            ha="right",
            va="bottom",
            size=8,
            color=plots.INK,
            bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5},
        )
