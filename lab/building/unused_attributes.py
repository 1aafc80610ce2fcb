"""Attributes of nodes and edges that a run does not read.

Published graphs are full of them, so most are only listed in a note. But to pass over `latency` or
`temprature` would give a wrong result in silence, so those that look like timing or a setting are
refused. `network.ignore` settles either kind.
"""

import difflib
import re
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from weightmax.agents.errors import InputError
from weightmax.config.graph_source import GraphSource
from weightmax.config.settings import Learning, Network
from weightmax.envs.text.names import is_missing, key_of, listing
from weightmax.runtime.graph.attributes import EDGE_NUMBERS, NODE_KINDS, NODE_NUMBERS, stands_for
from weightmax.runtime.graph.edge_kinds import key_named
from weightmax.runtime.graph.raw import Column, RawGraph
from weightmax.runtime.timing.settings import Timing

_READ = {"edges": [*EDGE_NUMBERS], "nodes": [*NODE_NUMBERS, *NODE_KINDS, "role", "index"]}
_OF_EITHER = {"role", "index", "fixed", "feedback", "distribution", "capacity", "queue"}
"""Data often has these with another meaning, as a drawing has `fixed` nodes."""
_NAMING = ("id", "key", "name", "label", "directed", "undirected")
"""These only identify a node or an edge, or say whether it has a direction."""

_COMMON_IN_DATA = {"hidden", "groups", "mode", "norm", "normalize", "spike", "spikes", "reward"}
_COMMON_IN_DATA |= {"distributions"}
_SETTINGS = {
    name: f"{section.__name__.lower()}.{name}"
    for section in (Network, Learning, Timing)
    for name in section.__struct_fields__
    if name not in _COMMON_IN_DATA and name not in GraphSource.__struct_fields__
}
_SYNONYMS = {"lr": "rate", "temp": "temperature", "latency": "delay", "dropout": "loss"}
_TIMING_STEMS = re.compile("delay|latenc|jitter|conduction|refractory")
_TIMING_WORDS = {"lag", "loss", "period", "tau", "tick", "ticks", "ms", "msec", "milliseconds"}
_TIMING_WORDS_ON_EDGES = {"time", "sec", "seconds", "speed", "velocity", "drop", "burst"}


def without_ignored(raw: RawGraph, ignore: Collection[str]) -> RawGraph:
    if not ignore:
        return raw
    keys = [*dict.fromkeys([*raw.columns, *raw.node_keys()])]
    ignored = {key_named("network.ignore", name, keys, "nodes and edges") for name in ignore}
    return replace(
        raw,
        nodes=[{key: own[key] for key in own if key not in ignored} for own in raw.nodes],
        columns={key: column for key, column in raw.columns.items() if key not in ignored},
    )


def with_unused_noted(raw: RawGraph, weight_attribute: str) -> RawGraph:
    """Raises `InputError` for an unused attribute that looks like timing or a setting."""
    on_edges = [*(set(_READ["edges"]) - {"initial_weight"}), weight_attribute]
    unused = {
        "edges": [
            key
            for key, column in raw.columns.items()
            if _is_unused(raw, key, on_edges) and _has_value(column)
        ],
        "nodes": [
            key
            for key in raw.node_keys()
            if _is_unused(raw, key, _READ["nodes"]) and _has_value(raw.node_column(key))
        ],
    }
    for owners, keys in unused.items():
        for key in keys:
            if advice := _advice(str(key), owners):
                raise InputError(
                    f"{owners} have the attribute {key!r}, which a run does not read. {advice} "
                    "To run without it, list it in network.ignore"
                )
    parts = [f"{listing(keys, 30)} on {owners}" for owners, keys in unused.items() if keys]
    return raw.noting(f"these attributes have no effect: {'; '.join(parts)}") if parts else raw


def _is_unused(raw: RawGraph, key: str, read: Iterable[str]) -> bool:
    return key not in raw.used and not stands_for(key, [*read, *_NAMING])


def _has_value(column: Column) -> bool:
    if column.dtype != object:
        return not np.isnan(column).all()
    return not all(map(is_missing, column))


def _advice(key: str, owners: str) -> str | None:
    """What to do about an attribute, if it was probably meant to have an effect."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).lower())
    # `learning_rate` and `rate (per step)` both mean `rate`.
    stem = key_of(re.sub(r"(?i)^(learning|network|timing)[\W_]*(?=\w)|[(\[].*", "", key))
    if stem == "initialweight" and owners == "edges":  # network.weight_attribute named another
        return None
    timing_words = _TIMING_WORDS | (_TIMING_WORDS_ON_EDGES if owners == "edges" else set())
    is_timing = bool(_TIMING_STEMS.search(stem) or timing_words.intersection(words))
    if is_timing and owners == "edges":
        return (
            "Times are in ticks, in the attributes 'delay', 'spread' and 'jitter', and the share "
            "of messages lost is 'loss'. With timing.tick, a name such as 'delay_ms' is read too. "
            "network.delay_from makes delays of lengths."
        )
    stem = _SYNONYMS.get(_alike(stem, _SYNONYMS) or stem, stem)
    others = "nodes" if owners == "edges" else "edges"
    if name := _alike(stem, _READ[owners]):
        return f"Did you mean {name!r}?"
    if name := _alike(stem, set(_READ[others]) - _OF_EITHER):
        return f"{name!r} is an attribute of {others}."
    if name := _alike(stem, _SETTINGS):
        return f"{_SETTINGS[name]} is a setting for the whole network."
    only = "A node's only timing is 'period', in ticks, or with timing.tick 'period_ms'."
    return only if is_timing else None


def _alike(stem: str, names: Iterable[str]) -> str | None:
    """The name that a slip of typing would make `stem` of."""
    by_key = {key_of(name): name for name in sorted(names)}
    close = difflib.get_close_matches(stem, by_key, n=1, cutoff=0.85)
    close += [key for key in by_key if sorted(key) == sorted(stem)]
    return by_key[close[0]] if close else None
