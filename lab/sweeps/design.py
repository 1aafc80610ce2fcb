"""Which points and seeds a sweep covers.

An axis is a list of alternatives: the values of one setting, or named groups of linked settings.
The points of a sweep are all the ways to take one alternative from each axis.
"""

import hashlib
import itertools
import json
import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from weightmax.agents.errors import InputError
from weightmax.config.loading import Changes, flat, read_toml, with_full_paths
from weightmax.formatting import builtin

type Vary = Mapping[str, Iterable[Any]]
type Points = Sequence[Changes] | Mapping[str, Sequence[Changes]] | str | os.PathLike[str]
type Seeds = int | Iterable[int]

MOST_RUNS = 1_000_000
GRAPH = "graph"
"""The key under which a point's changes hold a graph object, though it is no setting."""


@dataclass(frozen=True)
class Point:
    place: dict[str, Any] = field(default_factory=dict)
    """By axis: a setting's value, or the label of a group of settings."""
    changes: dict[str, Any] = field(default_factory=dict)


def plain(value: Any) -> Any:
    """A value as JSON would give it back, with infinities as text and large arrays as hashes."""
    return json.loads(
        json.dumps(msgspec.to_builtins(value, enc_hook=_builtin_or_hash)),
        parse_constant=str,
    )


def _builtin_or_hash(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.size > 100 and not value.dtype.hasobject:
        return f"a {value.shape} array with hash {hashlib.sha256(value.tobytes()).hexdigest()[:16]}"
    return builtin(value)


def text_of(value: Any) -> str:
    if value is None:
        return "auto"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def label_of(place: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {text_of(value)}" for name, value in place.items())


def seeds_of(seeds: Seeds, first: int) -> list[int]:
    if isinstance(seeds, Integral):
        seeds = range(first, first + int(seeds))
    listed = list(itertools.islice(seeds, MOST_RUNS + 1)) if isinstance(seeds, Iterable) else []
    if not listed or not all(isinstance(seed, Integral) and 0 <= seed < 2**63 for seed in listed):
        raise InputError("seeds must be a count from 1 up, or a list of whole numbers from 0 up")
    _refuse_repeats("seeds", listed)
    return [int(seed) for seed in listed]


def points_of(vary: Vary | None, points: Points | None, repeats: int = 1) -> list[Point]:
    axes = [_linked_axis(name, groups) for name, groups in _groups(points).items()]
    axes += [_setting_axis(key, values) for key, values in (vary or {}).items()]
    return crossed(axes, repeats)


def crossed(axes: list[list[Point]], repeats: int) -> list[Point]:
    check_size(math.prod(map(len, axes)) * repeats)
    return [joined(*choice) for choice in itertools.product(*axes)]


def check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise InputError(f"this sweep has {runs:,} runs or more; the limit is {MOST_RUNS:,}")


def joined(*parts: Point) -> Point:
    keys = Counter(key for part in parts for key, _ in flat(part.changes))
    if "seed" in keys:
        raise InputError("the seed cannot be varied as a setting; give the sweep a list of seeds")
    for key, count in keys.items():
        if count > 1:
            raise InputError(f"{key} is varied twice, so one value would hide the other")
    return Point(
        {name: value for part in parts for name, value in part.place.items()},
        {key: value for part in parts for key, value in flat(part.changes)},
    )


def _setting_axis(key: str, values: Iterable[Any]) -> list[Point]:
    several = isinstance(values, Iterable) and not (
        isinstance(values, str) or hasattr(values, "adj")
    )
    if key in (GRAPH, "network.graph") and several:
        values = values if isinstance(values, Mapping) else list(values)
        if isinstance(values, Mapping) or any(key == GRAPH or _is_graph(one) for one in values):
            return _graph_axis(key, values)
    if not several or isinstance(values, Mapping):
        raise InputError(f"{key} is varied over {values!r:.80}; expected a list of values")
    axis = [Point({key: plain(value)}, {key: value}) for value in values]
    if not axis:
        raise InputError(f"{key} is varied over no values")
    _refuse_repeats(key, [point.place[key] for point in axis])
    return axis


def _is_graph(value: Any) -> bool:
    """Whether it is a networkx graph, or a matrix of NumPy or SciPy."""
    return hasattr(value, "adj") or getattr(value, "ndim", 0) == 2


def _graph_axis(key: str, graphs: Any) -> list[Point]:
    """Graphs by label, or in a list, where a graph's label is its `name` or else its number."""
    if isinstance(graphs, Mapping):
        labelled = list(graphs.items())
    else:
        labelled = [(_graph_label(graph, number), graph) for number, graph in enumerate(graphs)]
    groups = [
        {"label": label, GRAPH if _is_graph(graph) else "network.graph": graph}
        for label, graph in labelled
    ]
    return _linked_axis(key, groups)


def _graph_label(graph: Any, number: int) -> Any:
    return (getattr(graph, "name", None) or f"graph {number}") if _is_graph(graph) else graph


def _groups(points: Points | None) -> Mapping[str, Any]:
    if points is None:
        return {}
    if not isinstance(points, str | os.PathLike):
        return points if isinstance(points, Mapping) else {"point": points}
    path = Path(points)
    if not path.is_file():
        raise InputError(f"there is no file of points {path}")
    if not (table := read_toml(path)):
        raise InputError(f"{path} has no points; begin each with a line [[point]]")
    return {name: _with_full_paths(path, groups) for name, groups in table.items()}


def _with_full_paths(path: Path, groups: Any) -> Any:
    """The files that a file of points names are relative to it."""
    if not _is_tables(groups):
        return groups
    return [with_full_paths(path, group) for group in groups]


def _is_tables(groups: Any) -> bool:
    return isinstance(groups, list | tuple) and all(isinstance(group, Mapping) for group in groups)


def _linked_axis(name: str, groups: Any) -> list[Point]:
    if not groups or not _is_tables(groups):
        raise InputError(
            f"{name} = {groups!r}: expected a list of tables of settings. In a file of points, "
            "begin each with a line such as [[point]]"
        )
    axis: list[Point] = []
    for group in groups:
        changes = dict(flat(group))
        label = changes.pop("label", None)
        if _is_graph(changes.get("network.graph")):
            changes[GRAPH] = changes.pop("network.graph")
        shown = (
            changes | {GRAPH: _graph_label(changes[GRAPH], len(axis))}
            if GRAPH in changes
            else changes
        )
        label = (label_of(plain(shown)) or "unchanged") if label is None else plain(label)
        axis.append(Point({name: label}, changes))
    _refuse_repeats(name, [point.place[name] for point in axis])
    return axis


def _refuse_repeats(name: str, values: list[Any]) -> None:
    counts = Counter(value if isinstance(value, int | float) else repr(value) for value in values)
    for value, count in counts.items():
        if count > 1:
            raise InputError(f"{name} lists {value} {count} times; keep one")
