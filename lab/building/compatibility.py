"""Keeping the meaning of stored runs where the same settings now mean something else.

Opening a run of release 0.1.0 sets `compatibility = "0.1.0"`. What its settings meant can depend
on the network, so they are translated here, once the topology is known.
"""

import dataclasses

from msgspec.structs import replace

from weightmax.building.groups import candidates_of
from weightmax.config.defaults import with_defaults
from weightmax.config.settings import Settings
from weightmax.runtime.graph.paths import on_cycle
from weightmax.runtime.graph.topology import Topology


def with_old_edges(topology: Topology) -> Topology:
    """In 0.1.0 every edge on a cycle was feedback unless it led to a greater depth."""
    source, target, depth = topology.source, topology.target, topology.depth
    if not (closing := on_cycle(topology.count, source, target)).any():
        return topology
    marks = {"feedback": (closing & (depth[target] <= depth[source])).astype(float)}
    return dataclasses.replace(topology, edge_attributes=topology.edge_attributes | marks)


def translated(settings: Settings, topology: Topology) -> Settings:
    """Settings that build the network which `settings.compatibility` would have built."""
    if settings.compatibility is None:
        return settings

    def as_rounded(share: float, candidates: int) -> float:
        """In 0.1.0 a share that rounded to no node picked none."""
        return share if round(share * candidates) else 0.0

    groups = {
        name: replace(
            group, share=as_rounded(group.share, len(candidates_of(name, group, topology)))
        )
        for name, group in settings.network.groups.items()
    }
    stragglers = as_rounded(settings.timing.stragglers, topology.first_output - topology.sensors)
    timing = replace(settings.timing, stragglers=stragglers)
    if timing.min_step > 1:
        # A stored sweep goes on from today's preset, whose floor was a fixed step in 0.1.0.
        timing = replace(timing, step=timing.step or timing.min_step, min_step=1)
    # The paper's form of choice also keeps 0.1.0's unit, rates, entropy and baseline as defaults.
    network = with_defaults(settings.network, last_logit="zero")
    return replace(settings, network=replace(network, groups=groups), timing=timing)
