"""A run's interventions in the order in which they happen, and the room that they need."""

from dataclasses import dataclass, replace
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
from weightmax.runtime.timing.channels import Channels
from weightmax.runtime.timing.edges import Edges
from weightmax.runtime.timing.plan import Plan, plan_of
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
    extremes: Edges
    """Each channel with the least delay that it ever has, and jitter up to the greatest."""

    def ever_has(self, way: str, field: str) -> bool:
        """Whether a field of the timing is above 0 at any time, on any channel of a direction."""
        phases = (getattr(phase, way) for phase in (self.edges, *self.acts))
        return any(channels.columns[field].any() for channels in phases if channels)

    def plan(self, topology: Topology, timing: Timing, seed: int, gather: int | None) -> Plan:
        """The step and the waits of the starting timing, with ledgers for the worst."""
        first = plan_of(topology, self.edges, timing, seed, gather)
        if self.extremes is self.edges:
            return first
        same_step = msgspec.structs.replace(timing, step=first.step)
        worst = plan_of(topology, self.extremes, same_step, seed, gather)
        return replace(
            first,
            action_latency=worst.action_latency,
            worst_round_trip=worst.worst_round_trip,
            ledger=np.maximum(first.ledger, worst.ledger),
        )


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
    if not (spike.changed or reward.changed):
        return Timeline(acts, changing, edges, edges)
    extremes = replace(edges, spike=spike.extremes(), reward=reward.extremes())
    return Timeline(acts, changing, edges, extremes)


def _channels_picked(
    key: str, one: Intervention, topology: Topology, edges: Edges, seed: int
) -> Numbers:
    """As a target, `world` stands for the critic too. The channel between those two is fixed."""
    world, names = topology.count, topology.names
    sources = np.append(matching(f"{key}.source", one.source, names, "node"), False)
    targets = matching(f"{key}.target", one.target, [*names, topology.spare_name("world")], "node")
    between = np.flatnonzero(sources[edges.source] & targets[np.minimum(edges.target, world)])
    picked = share_of(key, one, between, seed, "no edge leads from its source to its target")
    if (one.spike.loss or one.reward.loss) and between[0] >= len(topology.source):
        raise InputError(f"{key} sets a loss, but channels to and from the world lose nothing")
    return picked


class _ChannelHistory:
    """One direction of every edge, followed through its changes."""

    def __init__(self, links: Channels, way: str) -> None:
        self.first, self.way, self.changed = links, way, False
        self.columns: dict[str, Any] = {}

    def change(
        self, key: str, one: Intervention, picked: Numbers, reliable: NDArray[np.bool_]
    ) -> Channels | None:
        if (change := getattr(one, self.way)) == ChannelChange():
            return None
        if not self.changed:
            self.changed, first = True, self.first
            self.columns = {name: column.copy() for name, column in first.columns.items()}
            self.columns["delay"] -= first.drawn
            self.least, self.most = first.delay.copy(), first.worst
        for name, value in msgspec.structs.asdict(change).items():
            if value is not None:
                self.columns[name][picked] = value
        self.columns["loss"][picked[reliable]] = 0
        own = {name: column[picked] for name, column in self.columns.items()}
        links = Channels.of(self.first.key[picked], own)
        links.check_bursts(lambda _: f"{key}.{self.way}.burst")
        self.least[picked] = np.minimum(self.least[picked], links.delay)
        self.most[picked] = np.maximum(self.most[picked], links.worst)
        return links

    def extremes(self) -> Channels:
        if not self.changed:
            return self.first
        first, jitter = self.first, self.most - self.least
        # Neurons' waits follow from spread + jitter, and stay as they began.
        spread = first.spread + first.jitter - jitter
        return replace(
            first, columns=first.columns | {"delay": self.least, "jitter": jitter, "spread": spread}
        )
