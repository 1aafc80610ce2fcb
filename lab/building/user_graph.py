"""From a user's graph to a network: populations, delays, first weights and the rewired control.

All of this is done before the `Topology` exists, and a run folder stores that topology. So a
stored run never depends on how its graph would be read today.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.building.real_times import in_ticks
from weightmax.building.unused_attributes import with_unused_noted, without_ignored
from weightmax.config.graph_source import DelayFrom, GraphSource, Name, Values
from weightmax.envs.text.names import is_missing, key_of
from weightmax.graph_files.loading import load_graph, naming
from weightmax.runtime.graph import attributes
from weightmax.runtime.graph.attributes import (
    EDGE_NUMBERS,
    Limits,
    edge_keys,
    edge_numbers,
    stands_for,
)
from weightmax.runtime.graph.convert import check_paths, from_networkx
from weightmax.runtime.graph.edge_kinds import having, key_named, repeats_are_meant
from weightmax.runtime.graph.raw import RawGraph, name_of, objects
from weightmax.runtime.graph.rewiring import rewired
from weightmax.runtime.graph.selection import matching
from weightmax.runtime.graph.topology import POPULATIONS, Topology, check_size, spare_name
from weightmax.runtime.timing.units import NO_LENGTH, TickLength

_NOT_IN_0_1_0 = (
    *("feedback", "fixed", "sign"),
    *("tail", "burst", "in_order", "reward_tail", "reward_burst", "reward_in_order"),
    *(
        "distribution",
        "capacity",
        "queue",
        "reward_distribution",
        "reward_capacity",
        "reward_queue",
    ),
)


def topology_from(
    given: Any,
    source: GraphSource,
    *,
    sensors: int = 0,
    outputs: int = 0,
    seed: int = 0,
    as_released: bool = False,
    tick: TickLength = NO_LENGTH,
) -> Topology:
    """`given` is a graph or an array, or None to read the file `source.graph`.

    `sensors` and `outputs` are how many the environment needs. They are made for populations.
    If `as_released`, attributes that release 0.1.0 did not read are passed over.
    """
    raw = load_graph(given, source)
    with naming(source.graph if given is None else None):
        if not as_released:
            raw = in_ticks(raw, tick, [*source.ignore, *source.delay_from.attribute])
        raw = without_ignored(_with_repeats_judged(raw, source), source.ignore)
        raw = _with_delays(raw, source.delay_from)
        raw, listed = _with_populations(raw, source, {"sensor": sensors, "output": outputs})
        if as_released:
            keys, unread = [*raw.columns, *raw.node_keys()], set(_NOT_IN_0_1_0)
            if stands_for(source.weight_attribute, ["capacity"]):
                unread.remove("capacity")
            raw = without_ignored(raw, [key for key in keys if stands_for(key, unread)])
        else:
            raw = with_unused_noted(raw, source.weight_attribute)
        topology = from_networkx(raw, listed["sensor"], listed["output"], source.weight_attribute)
        topology = _with_scaled_weights(topology, source)
        if source.rewire:
            check_paths(topology := rewired(topology, seed))
    return topology


def _with_repeats_judged(raw: RawGraph, source: GraphSource) -> RawGraph:
    if raw.merge_parallel:
        return raw
    read = edge_keys(raw.columns, source.weight_attribute)
    if not repeats_are_meant(raw, read.values(), weighted="initial_weight" in read):
        return raw
    return replace(raw, merge_parallel=True)


def _with_populations(
    raw: RawGraph, source: GraphSource, needed: dict[str, int]
) -> tuple[RawGraph, dict[str, Any]]:
    """Add the sensors and outputs that populations call for, and list the nodes of both roles."""
    listed: dict[str, Any] = {"sensor": source.sensors, "output": source.outputs}
    members = {}
    for role, setting in POPULATIONS.items():
        if (wanted := getattr(source, setting)) is None:
            continue
        if listed[role] is not None:
            raise InputError(
                f"network.{setting} makes new {role}s, and network.{role}s takes them from the "
                "graph; give one of the two"
            )
        raw, members[role] = _population(raw, f"network.{setting}", wanted)
    for role, nodes in members.items():
        taken, prefix = set(raw.names), "s" if role == "sensor" else "out"
        listed[role] = [spare_name(f"{prefix}{i}", taken) for i in range(needed[role])]
        raw = _joined(raw, listed[role], nodes, outward=role == "sensor")
    return raw, listed


def _population(
    raw: RawGraph, setting: str, wanted: tuple[Name, ...] | Values
) -> tuple[RawGraph, NDArray[np.intp]]:
    if isinstance(wanted, tuple):
        chosen = matching(setting, list(map(name_of, wanted)), raw.names, "node")
    else:
        chosen = np.full(len(raw.names), bool(wanted))
        for name, values in wanted.items():
            key = key_named(setting, name, raw.node_keys(), "nodes")
            chosen &= having(f"{setting}.{name}", raw.node_column(key), values)
            raw = raw.using([key])
    if not chosen.any():
        raise InputError(f"{setting} picks no node")
    return raw, np.flatnonzero(chosen)


def _joined(raw: RawGraph, names: list[str], members: NDArray[np.intp], outward: bool) -> RawGraph:
    """With new nodes, each with an edge to every member (if `outward`) or from every member."""
    count = len(names) * len(members)
    check_size(len(raw.names) + len(names), len(raw.source) + count)
    new = np.repeat(len(raw.names) + np.arange(len(names)), len(members))
    old = np.tile(members, len(names))
    source, target = (new, old) if outward else (old, new)
    return replace(
        raw,
        names=raw.names + names,
        nodes=[*raw.nodes, *[{}] * len(names)],
        source=np.concatenate([raw.source, source], dtype=np.int32),
        target=np.concatenate([raw.target, target], dtype=np.int32),
        columns={
            key: np.append(column, np.full(count, None if column.dtype == object else np.nan))
            for key, column in raw.columns.items()
        },
        lines=None if raw.lines is None else np.pad(raw.lines, (0, count)),
    )


def _with_delays(raw: RawGraph, delay_from: DelayFrom) -> RawGraph:
    """Each length over `per_tick`, to the nearest tick from 1 up. An edge's own `delay` stays."""
    if not delay_from.attribute:
        if delay_from != DelayFrom():
            raise InputError("network.delay_from needs an attribute: a length, or coordinates")
        return raw
    setting, (first, *more) = "network.delay_from", delay_from.attribute
    on_nodes = key_of(first) in map(key_of, raw.node_keys())
    if more or (on_nodes and key_of(first) not in map(key_of, raw.columns)):
        keys = [key_named(setting, name, raw.node_keys(), "nodes") for name in (first, *more)]
        positions = np.hstack([_coordinates(raw, key) for key in keys])
        lengths = np.sqrt(sum((axis[raw.source] - axis[raw.target]) ** 2 for axis in positions.T))
    else:
        keys = [key_named(setting, first, raw.columns, "edges")]
        lengths = edge_numbers(raw, keys[0], Limits(0, 1e38))
    delays = np.maximum(np.floor(lengths / delay_from.per_tick + 0.5), 1)
    own = edge_keys(raw.columns, "initial_weight").get("delay", "delay")
    if own in raw.columns and own not in keys:
        given = edge_numbers(raw, own, EDGE_NUMBERS["delay"])
        delays = np.where(np.isnan(given), delays, given)
    if (lacking := np.isnan(delays)).any():
        raw = raw.noting(
            f"{setting} finds no length for {lacking.sum():,} of the edges, such as "
            f"{raw.edge_name(lacking.argmax())}, so they take timing.spike.delay"
        )
    return replace(raw, columns=raw.columns | {own: delays}).using(keys)


def _coordinates(raw: RawGraph, key: str) -> NDArray[np.float64]:
    """A row for each node. The attribute holds one coordinate, or a list such as `pos` does."""
    rows: list[Any] = [
        [] if is_missing(own) else np.atleast_1d(own) for own in raw.node_column(key)
    ]
    width = max(1, *map(len, rows))
    for node, row in enumerate(rows):
        if len(row) not in (0, width):
            raise InputError(
                f"node {raw.names[node]!r} has {len(row)} values in {key}, not {width}"
            )
    flat = objects([value for row in rows for value in (row if len(row) else [None] * width)])
    found = attributes.numbers(
        flat, Limits(-1e38, 1e38), key, lambda cell: f"node {raw.names[cell // width]!r}"
    )
    return found.reshape(-1, width)


def _with_scaled_weights(topology: Topology, source: GraphSource) -> Topology:
    """Make each synapse count its share of its target's input, so that no drive can pass 1.

    Left as they are, a few dozen synapses would hold a neuron at 1, where it learns nothing.
    Weights that add up to less than 1 are left as they are.
    """
    if (weights := topology.edge_attributes.get("initial_weight")) is None:
        return topology
    given = weights[~np.isnan(weights)]
    are_counts = (given >= 0).all() or (given == np.round(given)).all()
    literal = key_of(source.weight_attribute) == key_of("initial_weight")
    if source.scale_weights is False or (
        source.scale_weights is None and (literal or not are_counts)
    ):
        return topology
    totals = np.bincount(topology.target, np.abs(np.nan_to_num(weights)), topology.count)
    notes = topology.notes
    if source.scale_weights is None and totals.max() > 1:
        notes += (
            f"{source.weight_attribute!r} is scaled to each edge's share of its target's input; "
            "network.scale_weights = false takes it as it is",
        )
    scaled = {"initial_weight": weights / np.maximum(totals, 1)[topology.target]}
    return replace(topology, edge_attributes=topology.edge_attributes | scaled, notes=notes)
