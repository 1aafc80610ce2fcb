"""What `tune` asks for: the settings, each with its list of values or its ranges."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from weightmax.agents.errors import InputError
from weightmax.config.loading import Experiment, flat, load_settings
from weightmax.sweeps.design import GRAPH, Point, joined, plain, points_of, text_of
from weightmax.sweeps.ranges import Range, Span, has_range, is_number

type Choice = dict[str, Any]
"""One trial: a number for each span, by its name, and an index into each list, by its key."""


@dataclass
class Space:
    lists: dict[str, list[Point]] = field(default_factory=dict)
    ranged: dict[str, Any] = field(default_factory=dict)
    """By key: a `Range`, or a list of ranges and fixed items."""
    spans: list[Span] = field(default_factory=list)

    @classmethod
    def of(cls, tune: Mapping[str, Any], base: Experiment, point: Point) -> Space:
        """The settings of `base` at any one `point` tell which ranges are of whole numbers."""
        space = cls()
        for key, values in tune.items():
            if has_range(values):
                space._add_ranges(key, values, base, point)
                continue
            if isinstance(values, str) and ".." in values:
                raise InputError(f"{key} is tuned over {values!r:.80}; use weightmax.Range")
            space.lists[key] = points_of({key: values}, None)
            if any(GRAPH in value.changes for value in space.lists[key]):
                raise InputError("graph objects can be varied, but not tuned")
        return space

    def _add_ranges(self, key: str, value: Any, base: Experiment, point: Point) -> None:
        items = {None: value} if isinstance(value, Range) else dict(enumerate(value))
        ranges = {item: each for item, each in items.items() if has_range(each)}
        if not all(isinstance(each, Range) for each in ranges.values()):
            raise InputError(f"{key} has a range in a list within a list; give it one list")
        self.ranged[key] = value
        ends = []
        for end in ("low", "high"):
            given = [getattr(each, end, each) for each in items.values()]
            changes = {key: given[0] if None in items else given}
            ends.append(values_of(base, joined(point, Point({}, changes))).get(key))
        for item, each in ranges.items():
            # Loading gives a number its setting's type. An option's keeps the type that it has.
            loaded = [end[item or 0] if isinstance(end, list) else end for end in ends]
            if not all(map(is_number, loaded)):
                raise InputError(f"{key} does not take numbers, so list the values to try")
            whole = all(isinstance(end, int) for end in loaded)
            self.spans.append(
                Span(key, item, float(each.low), float(each.high), each.is_log, whole)
            )

    @property
    def size(self) -> float:
        """How many different trials there are."""
        counts = [span.high - span.low + 1 if span.whole else math.inf for span in self.spans]
        return math.prod([*counts, *map(len, self.lists.values())])

    @property
    def described(self) -> dict[str, str]:
        """In words, by key."""
        texts = {
            key: ", ".join(text_of(value.place[key]) for value in values)
            for key, values in self.lists.items()
        }
        names = {span.name: f"{span}:{'log' if span.log else 'linear'}" for span in self.spans}
        for key, value in self._filled(names).items():
            texts[key] = value if isinstance(value, str) else f"[{', '.join(map(text_of, value))}]"
        return texts

    def _filled(self, choice: Choice) -> dict[str, Any]:
        return {
            key: choice[key]
            if isinstance(value, Range)
            else [choice.get(f"{key}[{item}]", plain(fixed)) for item, fixed in enumerate(value)]
            for key, value in self.ranged.items()
        }

    def candidate(self, choice: Choice) -> Point:
        listed = [values[choice[key]] for key, values in self.lists.items()]
        return Point({}, joined(Point({}, self._filled(choice)), *listed).changes)

    def extremes(self) -> list[Point]:
        """Candidates among which are both ends of every range, and every listed value."""
        first = dict.fromkeys(self.lists, 0)
        others = [{key: at} for key in self.lists for at in range(1, len(self.lists[key]))]
        lows = {span.name: span.rounded(span.low) for span in self.spans}
        highs = {span.name: span.rounded(span.high) for span in self.spans}
        return [self.candidate(first | lows)] + [
            self.candidate(first | other | highs) for other in [{}, *others]
        ]

    def choice_of(self, values: Mapping[str, Any]) -> Choice:
        """As much of some settings, by dotted key, as lies in this space."""
        choice: Choice = {}
        for key, listed in self.lists.items():
            for index, value in enumerate(listed):
                if plain(value.changes).items() <= values.items():
                    choice.setdefault(key, index)
        for span in self.spans:
            own = values.get(span.key)
            # One number stands for the same number at every depth.
            if isinstance(own, list) and span.item is not None:
                own = own[span.item] if len(own) == len(self.ranged[span.key]) else None
            elif isinstance(own, list):
                own = own[0] if own and own.count(own[0]) == len(own) else None
            if own is not None and is_number(own) and span.low <= own <= span.high:
                choice[span.name] = own
        return choice


def values_of(base: Experiment, point: Point) -> dict[str, Any]:
    """Every setting at a point, by dotted key. Raises `InputError` if one is not allowed."""
    changes = {key: value for key, value in point.changes.items() if key != GRAPH}
    return dict(flat(plain(load_settings(base, changes))))
