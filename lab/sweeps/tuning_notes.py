"""What casts doubt on a point's winner: failed trials, or better values beyond those tried."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.config.loading import Experiment
from weightmax.sweeps.design import Point
from weightmax.sweeps.ranges import is_number
from weightmax.sweeps.results import Trial
from weightmax.sweeps.space import Space, values_of

_NEAR = 0.1
"""The share of a range that counts as near each of its ends."""


def notes_on(
    trials: Sequence[Trial], space: Space, base: Experiment, chosen: Point, measure: str
) -> Iterator[str]:
    """`trials` are those of one point, and `chosen` is that point with its winner's values."""
    winner = next(trial for trial in trials if trial.won)
    if errors := [trial.error for trial in trials if trial.error]:
        yield f"{len(errors)} of {len(trials)} trials failed; the first: {errors[0]}"
    if winner.score is None:
        yield f"no trial has a {measure} on every tuning seed, so the first trial's values are used"
        return
    # If a value away from the edge does just as well, there is no sign of a better one beyond it.
    best = [trial.values for trial in trials if trial.score == winner.score]

    def can_pass(key: str, item: int | None, end: float, way: int) -> bool:
        """Whether the setting allows a value beyond `end`, as a fraction or as a whole number."""
        for beyond in (math.nextafter(end, way * math.inf), end + way):
            value: Any = beyond
            if item is not None:
                value = [*chosen.changes[key][:item], beyond, *chosen.changes[key][item + 1 :]]
            try:
                values_of(base, Point({}, chosen.changes | {key: value}))
            except InputError:
                continue
            return True
        return False

    for span in space.spans:
        for side, end, way in [("low", span.low, -1), ("high", span.high, 1)]:
            gaps = [abs(span.position(span.value_in(it)) - span.position(end)) for it in best]
            if max(gaps) <= _NEAR and can_pass(span.key, span.item, span.rounded(end), way):
                yield (
                    f"the best {span.name}, {span.value_in(winner.values)}, is "
                    f"{'near' if gaps[0] else 'at'} the {side} end of its range {span}, "
                    "so a wider range may do better"
                )
    for key, listed in space.lists.items():
        if len(numbers := sorted(filter(is_number, (value.place[key] for value in listed)))) < 3:
            continue
        for side, end, way in [("low", numbers[0], -1), ("high", numbers[-1], 1)]:
            if all(values.get(key) == end for values in best) and can_pass(key, None, end, way):
                yield (
                    f"the best {key}, {end}, is the {side}est in its list, "
                    f"so a {side}er value may do better"
                )
