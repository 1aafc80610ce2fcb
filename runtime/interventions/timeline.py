"""A run's interventions in the order in which they happen, and the room that they need."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.runtime.graph.selection import matching
from weightmax.runtime.graph.topology import Topology
from weightmax.runtime.interventions.settings import (
    Intervention,
    Interventions,
    Numbers,
    dormant,
    edge_codes,
    edges_picked,
    in_order,
    neurons_picked,
    share_of,
)
from weightmax.runtime.timing.channels import Channels, override
from weightmax.runtime.timing.edges import Edges
from weightmax.runtime.timing.plan import Delays
from weightmax.runtime.timing.settings import ChannelChange, Timing


@dataclass(frozen=True)
class Act:
    key: str
    intervention: Intervention
    picked: Numbers
    """Nodes to silence or revive; otherwise edges."""
    spike: Channels | None = None
    """The timing of the picked edges from then on, if it changes."""
    reward: Channels | None = None


@dataclass(frozen=True)
class Timeline:
    acts: list[Act]
    changing: NDArray[np.bool_]
    """The edges that are dormant, or that some act touches."""
    edges: Edges
    retimed: Delays | None
    """The range of each edge's delays over the whole run, if a `retime` changes any."""

    @property
    def longest_delay(self) -> int:
        """Of any message at any time."""
        ever = self.retimed or Delays.of(self.edges)
        return int(max(ever.slowest_spike.max(), ever.slowest_reward.max()))

    @property
    def reward_range(self) -> int:
        """The most by which the delays of two rewards on one channel can differ."""
        ever = self.retimed or Delays.of(self.edges)
        return int((ever.slowest_reward - ever.fastest_reward).max())

    def phases(self, way: str) -> list[Channels]:
        """One direction at the start, and then the edges that each act retimes."""
        return [getattr(one, way) for one in (self.edges, *self.acts) if getattr(one, way)]

    def ever_has(self, way: str, field: str) -> bool:
        """Whether a field of the timing is above 0 at any time, on any channel of a direction."""
        return any(channels.columns[field].any() for channels in self.phases(way))


def timeline_of(
    interventions: Interventions, topology: Topology, edges: Edges, timing: Timing, seed: int
) -> Timeline:
    nodes = dict(neurons_picked(interventions, topology, seed))
    codes = dict(edges_picked(interventions, topology, seed))
    changing = np.pad(dormant(topology), (0, len(edges.source) - len(topology.source)))
    spike, reward = _ChannelHistory(edges.spike, "spike"), _ChannelHistory(edges.reward, "reward")
    acts = []
    for key, one in in_order(interventions):
        if key in nodes:
            act = Act(key, one, nodes[key])
        elif key in codes:
            act = Act(key, one, np.searchsorted(edge_codes(topology), codes[key]))
        elif timing.mode == "lockstep":
            raise InputError(
                f"{key} changes the timing, but lockstep derives its own; "
                "set timing.mode to 'reactive' or 'clocked'"
            )
        else:
            picked = _channels_picked(key, one, topology, edges, seed)
            reliable = picked >= len(topology.source)
            changed = (way.change(key, one, picked, reliable) for way in (spike, reward))
            act = Act(key, one, picked, *changed)
        changing[np.isin(edges.source, act.picked) if key in nodes else act.picked] = True
        acts.append(act)
    retimed = None
    if spike.columns or reward.columns:
        retimed = Delays(spike.fastest, spike.slowest, reward.fastest, reward.slowest, spike.turn)
    return Timeline(acts, changing, edges, retimed)


def _channels_picked(
    key: str, one: Intervention, topology: Topology, edges: Edges, seed: int
) -> Numbers:
    """As a target, `world` stands for the critic too. The channel between those two is fixed.

    So are those of the action sensors, unless the intervention names its sources.
    """
    world, names = topology.count, topology.names
    sources = np.append(matching(f"{key}.source", one.source, names, "node"), False)
    if one.source is None:
        sources &= ~topology.tells_actions(np.arange(world + 1))
    targets = matching(f"{key}.target", one.target, [*names, topology.spare_name("world")], "node")
    between = np.flatnonzero(sources[edges.source] & targets[np.minimum(edges.target, world)])
    picked = share_of(key, one, between, seed, "no edge leads from its source to its target")
    for name in ("loss", "capacity") if between[0] >= len(topology.source) else ():
        if getattr(one.spike, name) or getattr(one.reward, name):
            raise InputError(
                f"{key} sets a {name}, but channels to and from the world lose nothing"
            )
    return picked


class _ChannelHistory:
    """One direction of every edge, followed through its changes."""

    def __init__(self, first: Channels, way: str) -> None:
        self.first, self.way = first, way
        self.fastest, self.slowest = first.delay.copy(), first.worst
        self.turn = first.turn
        self.columns: dict[str, NDArray[Any]] = {}
        """The present timing before its spread is drawn. It is empty until the first change."""

    def change(
        self, key: str, one: Intervention, picked: Numbers, reliable: NDArray[np.bool_]
    ) -> Channels | None:
        """The new timing of the `picked` edges, of which the `reliable` ones lose nothing."""
        if (change := getattr(one, self.way)) == ChannelChange():
            return None
        self.columns = self.columns or self.first.as_given()
        new = {name: one for name, one in msgspec.structs.asdict(change).items() if one is not None}
        table, distributions = f"{key}.{self.way}", self.first.distributions
        if "distribution" in new:
            new["distribution"] = distributions.add(new["distribution"], f"{table}.distribution")
        own = {name: column[picked] for name, column in self.columns.items()}
        override(own, {name: np.full(len(picked), value, float) for name, value in new.items()})
        own["loss"][reliable] = own["capacity"][reliable] = 0
        for name, column in own.items():
            self.columns[name][picked] = column
        channels = Channels.of(self.first.key[picked], own, distributions)
        channels.check(lambda _, name: f"{table}.{name}")
        self.fastest[picked] = np.minimum(self.fastest[picked], channels.delay)
        self.slowest[picked] = np.maximum(self.slowest[picked], channels.worst)
        self.turn[picked] = np.maximum(self.turn[picked], channels.turn)
        return channels
