"""Interventions as users schedule them, and the neurons and edges that each one picks.

All of it is worked out before the first tick, so that the network can be sized for its whole life.
`intervener` carries the interventions out.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.rng import Stream, key_for
from weightmax.runtime.graph.selection import matching, random_share
from weightmax.runtime.graph.topology import Topology, check_size
from weightmax.runtime.timing.settings import ChannelChange, Fraction, Section

Moment = Annotated[int, Meta(ge=0, le=10**9)]
Names = str | int | tuple[str | int, ...]
"""Names of nodes, or patterns such as `h1.*`."""
Numbers = NDArray[np.int64]


class Intervention(Section, frozen=True, omit_defaults=True):
    action: Literal["silence", "revive", "cut", "add", "retime"]
    step: Moment | None = None
    episode: Moment | None = None
    neurons: Names | None = None
    depth: Annotated[int, Meta(ge=1, le=10**6)] | None = None
    source: Names | None = None
    target: Names | None = None
    share: Fraction = 1.0
    weight: Annotated[float, Meta(ge=-1e38, le=1e38)] | None = None
    spike: ChannelChange = ChannelChange()
    reward: ChannelChange = ChannelChange()


Interventions = Mapping[str, Intervention]

_KEYS = {
    "silence": ("neurons", "depth"),
    "revive": ("neurons", "depth"),
    "cut": ("source", "target"),
    "add": ("source", "target", "weight"),
    "retime": ("source", "target", "spike", "reward"),
}


def is_due(intervention: Intervention, steps: int, episodes: int) -> bool:
    return steps >= (intervention.step or 0) and episodes >= (intervention.episode or 0)


def in_order(interventions: Interventions) -> list[tuple[str, Intervention]]:
    """Each with its dotted key, earliest first; those at one moment as they were written."""
    keyed = [(f"interventions.{name}", one) for name, one in interventions.items()]
    for key, one in keyed:
        _check(key, one)
    by_step = [key for key, one in keyed if one.step]
    by_episode = [key for key, one in keyed if one.episode]
    if by_step and by_episode:
        raise InputError(
            f"{by_step[0]} comes at a step and {by_episode[0]} at an episode, so their order is "
            "unknown; give every intervention a step, or every one an episode"
        )
    return sorted(keyed, key=lambda pair: pair[1].step or pair[1].episode or 0)


def _check(key: str, one: Intervention) -> None:
    if (one.step is None) == (one.episode is None):
        raise InputError(f"{key} needs either a step or an episode after which it happens")
    plain, allowed = Intervention(action=one.action), _KEYS[one.action]
    for name in sorted({name for names in _KEYS.values() for name in names} - set(allowed)):
        if getattr(one, name) != getattr(plain, name):
            raise InputError(
                f"{key}.{name} means nothing to {one.action!r}, "
                f"which takes {', '.join(allowed)} and share"
            )
    if one.action == "retime" and one.spike == one.reward == ChannelChange():
        raise InputError(f"{key} needs a new timing, such as reward = {{ delay = 16 }}")
    if one.action == "add" and (one.source is None or one.target is None):
        raise InputError(f"{key} needs a source and a target")


def share_of(key: str, one: Intervention, candidates: Numbers, seed: int, lack: str) -> Numbers:
    """A random share. Under one seed, a larger share holds every smaller one."""
    if not len(candidates):
        raise InputError(f"{key} would do nothing: {lack}")
    return random_share(candidates, one.share, key_for(seed, Stream.INTERVENTIONS, candidates))


def neurons_picked(
    interventions: Interventions, topology: Topology, seed: int
) -> Iterator[tuple[str, Numbers]]:
    """The nodes of each `silence` and `revive`."""
    nodes = np.arange(topology.sensors, topology.count)
    silent = np.zeros(topology.count, bool)
    for key, one in in_order(interventions):
        if one.action not in ("silence", "revive"):
            continue
        silencing = one.action == "silence"
        wanted = matching(
            f"{key}.neurons", one.neurons, topology.names[topology.sensors :], "neuron"
        )
        if one.depth is not None:
            if one.depth > (deepest := topology.depth.max()):
                raise InputError(f"{key}.depth = {one.depth}, but the outputs are at {deepest}")
            wanted &= topology.depth[nodes] == one.depth
        elif one.neurons is None and silencing:
            wanted &= nodes < topology.first_output
        lack = f"it picks no neuron that is {'active' if silencing else 'silent'} then"
        picked = share_of(key, one, nodes[wanted & (silent[nodes] != silencing)], seed, lack)
        silent[picked] = silencing
        yield key, picked


def edge_codes(topology: Topology) -> Numbers:
    """A number for each edge, rising in the edges' order, that adding others does not change."""
    return topology.target.astype(np.int64) * topology.count + topology.source


def dormant(topology: Topology) -> NDArray[np.bool_]:
    """The edges that are there only for an intervention to add."""
    return topology.marked("dormant")


def edges_picked(
    interventions: Interventions, topology: Topology, seed: int
) -> Iterator[tuple[str, Numbers]]:
    """The codes of the edges of each `cut` and `add`."""
    rewirings = [pair for pair in in_order(interventions) if pair[1].action in ("cut", "add")]
    count, sensors, names = topology.count, topology.sensors, topology.names
    if not rewirings:
        return
    own = connected = edge_codes(topology)[~dormant(topology)]
    for key, one in rewirings:
        sources = np.flatnonzero(matching(f"{key}.source", one.source, names, "node"))
        targets = np.flatnonzero(matching(f"{key}.target", one.target, names[sensors:], "neuron"))
        targets += sensors
        if one.action == "cut":
            between = np.isin(connected % count, sources) & np.isin(connected // count, targets)
            picked = share_of(key, one, connected[between], seed, "it picks no connected edge")
            connected = np.setdiff1d(connected, picked, assume_unique=True)
        else:
            check_size(count, len(sources) * len(targets))
            pairs = np.ravel(targets[:, None] * count + sources)
            if len(pairs) > 1:  # a self-loop must be asked for by name, unless it was cut
                was_there = np.isin(pairs, own, assume_unique=True)
                pairs = pairs[(pairs % count != pairs // count) | was_there]
            missing = np.setdiff1d(pairs, connected, assume_unique=True)
            picked = share_of(key, one, missing, seed, "its edges are all connected then")
            connected = np.concatenate([connected, picked])
        yield key, picked


def with_dormant_edges(topology: Topology, interventions: Interventions, seed: int) -> Topology:
    """`topology` and every edge that will be added to it."""
    by_key = dict(in_order(interventions))
    picked = dict(edges_picked(interventions, topology, seed))
    if not picked and not dormant(topology).any():
        return topology
    old = edge_codes(topology)
    codes = np.sort(np.concatenate([old, *picked.values()]))
    codes = codes[np.diff(codes, prepend=-1) > 0]  # np.unique hashes, which is far slower
    check_size(topology.count, len(codes))
    columns: dict[str, Any] = {}
    for name in {"dormant", "initial_weight", *topology.edge_attributes}:
        columns[name] = np.full(len(codes), np.nan)
        columns[name][np.searchsorted(codes, old)] = topology.edge_attributes.get(name, np.nan)
    columns["dormant"][~np.isin(codes, old, assume_unique=True)] = 1
    for key, added in reversed(picked.items()):
        if (weight := by_key[key].weight) is not None:
            places = np.searchsorted(codes, added)
            if (columns["dormant"][places] != 1).any():
                raise InputError(
                    f"{key}.weight is for new edges, but it adds back an edge that was cut, "
                    "which keeps the weight that it had"
                )
            columns["initial_weight"][places] = weight
    target, source = np.divmod(codes, topology.count)
    return replace(
        topology,
        source=source.astype(np.int32),
        target=target.astype(np.int32),
        edge_attributes=dict(sorted(columns.items())),
    )
