"""What follows from the timing before anything runs: the step, clocks, waits and ledger sizes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.clock import LONGEST_POISSON_GAP
from weightmax.agents.errors import InputError
from weightmax.agents.rng import Stream, key_at, key_for, uniform
from weightmax.runtime.graph.paths import longest, origins, shortest
from weightmax.runtime.graph.selection import random_share
from weightmax.runtime.graph.topology import Topology
from weightmax.runtime.timing.edges import Edges
from weightmax.runtime.timing.settings import Timing

PerNode = NDArray[Any]


@dataclass(frozen=True)
class Plan:
    step: int
    action_latency: int
    """The most ticks from an observation to its action's arrival, feedback edges aside."""
    longest_path: int
    """In hops, feedback edges aside."""
    window: PerNode
    gather: PerNode
    period: PerNode
    """0 for a neuron that reacts to spikes."""
    phase: PerNode
    longest_beat: PerNode
    """The most ticks between two firings on a clock."""
    worst_round_trip: PerNode
    ledger: PerNode
    """Firings that cover `worst_round_trip`."""
    shortest_round_trip: PerNode
    shortest_to_output: PerNode

    @property
    def steps_late(self) -> int:
        return math.ceil(self.action_latency / self.step) - 1


def plan_of(
    topology: Topology, edges: Edges, timing: Timing, seed: int, gather: int | None
) -> Plan:
    return _Planner(topology, edges, timing, seed, gather).plan()


class _Planner:
    """Per-node arrays here have one more entry, for the world."""

    def __init__(
        self, topology: Topology, edges: Edges, timing: Timing, seed: int, gather: int | None
    ) -> None:
        self.topology, self.edges, self.timing = topology, edges, timing
        self.world = world = topology.count
        self.clocked = timing.mode == "clocked"
        self.actions = np.flatnonzero((edges.target == world) & ~edges.mute)
        self.forward = np.concatenate([topology.forward, self.actions])
        self.source, self.target = edges.source[self.forward], edges.target[self.forward]

        spike, reward = edges.spike, edges.reward
        self.window = self._most(self.target, (spike.spread + spike.jitter)[self.forward])
        if timing.window is not None:
            self.window[:] = timing.window
        own = slice(len(topology.source))
        self.gather = self._most(edges.source[own], (reward.spread + reward.jitter)[own])
        if gather and timing.mode == "lockstep":
            raise InputError(
                f"learning.gather = {gather}, but in lockstep a firing's rewards arrive together; "
                "set timing.mode to 'reactive' or 'clocked'"
            )
        if gather is not None:
            self.gather[:] = gather
        self.gather[topology.first_output :] = 0
        self.period, self.phase = self._clocks(seed)
        stretch = LONGEST_POISSON_GAP if timing.clock == "poisson" else 1
        self.longest_beat = np.ceil(self.period * stretch)
        # The longest that a neuron can sit on news before it fires.
        self.wait = (self.longest_beat if self.clocked else self.window).copy()
        self.wait[: topology.sensors] = self.wait[world] = 0

    def _most(self, nodes: Any, values: Any, floor: float = 0) -> PerNode:
        most = np.full(self.world + 1, float(floor))
        np.maximum.at(most, nodes, values.astype(float))
        return most

    def _clocks(self, seed: int) -> tuple[PerNode, PerNode]:
        period = np.full(self.world + 1, self.timing.period if self.clocked else 0.0)
        if self.timing.stragglers and not self.clocked:
            raise InputError("timing.stragglers needs clocks to slow: set timing.mode to 'clocked'")
        if self.clocked:
            for node, own in self.topology.node_attributes.get("period", {}).items():
                period[node] = own
            keys = key_for(seed, Stream.CLOCK, np.arange(self.world + 1))
            hidden = np.arange(self.topology.sensors, self.topology.first_output)
            slow = random_share(hidden, self.timing.stragglers, key_at(keys[hidden], 2))
            period[slow] *= self.timing.slowdown
            period *= 1 + self.timing.drift * (2.0 * uniform(key_at(keys, 0)).astype(float) - 1)
            period = np.maximum(period, 1)
            return period, period * uniform(key_at(keys, 1))
        return period, period

    def plan(self) -> Plan:
        spike, sensors = self.edges.spike, slice(self.topology.sensors)
        source, target, count = self.source, self.target, self.world + 1
        start = origins(count, sensors, -np.inf)
        # A clocked neuron may fire on the very tick of an arrival, so it waits one tick less.
        wait = np.maximum(self.wait - self.clocked, 0)
        latest = longest(start, source, target, spike.worst[self.forward] + wait[target])
        latency = int(latest[self.world])
        step = self.timing.step or latency
        if self.timing.mode == "lockstep" and step < latency:
            raise InputError(
                f"timing.step = {step} is too short for lockstep on this graph, "
                f"which needs {latency}; leave it out to have it derived"
            )

        span, hurried = self._spans(step, start, latest)
        once = (span <= self.window) & ~hurried
        trip = self._worst_round_trips(step, span + self.wait * hurried, once)
        to_output = self._shortest_back(self.edges.spike.delay, self.topology.first_output)
        return Plan(
            step=step,
            action_latency=latency,
            longest_path=int(longest(np.zeros(count), source, target, 1).max()),
            window=self.window.astype(np.int64),
            gather=self.gather.astype(np.int64),
            period=self.period,
            phase=self.phase,
            longest_beat=self.longest_beat.astype(np.int64),
            worst_round_trip=trip.astype(np.int64),
            ledger=self._ledgers(step, trip, span, once),
            shortest_round_trip=self._shortest_round_trips(step),
            shortest_to_output=to_output,
        )

    def _spans(self, step: int, start: PerNode, latest: PerNode) -> tuple[PerNode, PerNode]:
        """How far apart one observation's spikes can reach each node, and which are hurried.

        A hurried node's window can still be open when the next observation's spikes come. It then
        passes those on early, which widens the span of every node behind it.
        """
        spike, source, target = self.edges.spike, self.source, self.target
        last = self._most(target, latest[source] + spike.worst[self.forward])

        def span_given(waits: PerNode) -> PerNode:
            fired = shortest(-start, source, target, spike.delay[self.forward] + waits[target])
            return np.maximum(last - (fired - waits), 0)

        span = span_given(self.window)
        hurried = span + self.window >= step
        if not self.clocked and (self.wait * hurried).any():
            # Those behind a hurried node may be hurried in turn, so count on no window at all.
            span = span_given(np.zeros_like(self.window))
            hurried = span + self.window >= step
        return span, hurried

    def _reward_from_world(self, delays: PerNode, step: int) -> PerNode:
        """Ticks from a step of the world to each unit that is paid for it directly."""
        payer = np.flatnonzero(self.edges.target == self.world + self.edges.has_critic)
        payer = payer[: len(self.edges.payees)]
        at_critic = self.edges.has_critic + self.edges.lookahead * step
        return self._most(self.edges.payees, delays[payer] + at_critic)

    def _worst_round_trips(self, step: int, lapse: PerNode, once: PerNode) -> PerNode:
        """From a firing until the last reward that names it has been learned.

        A reactive neuron fires again within a step and its `lapse`.
        """
        edges, forward, source, target = self.edges, self.forward, self.source, self.target
        # How long after its arrival a spike can still be read, before a newer one replaces it.
        if self.clocked:
            held = self.wait[source]
        else:
            replaced = step + lapse[source]
            held = np.where(once[target] & (target < self.world), self.window[target], replaced)
        direct = self._reward_from_world(edges.reward.worst, step)
        back = np.where(target == self.world, direct[source], edges.reward.worst[forward])
        own_wait = self.gather + (self.wait if self.clocked else 0)
        hop = edges.spike.worst[forward] + held + back + own_wait[source]
        start = origins(self.world + 1, slice(self.world, None), -np.inf)
        trip = longest(start, target[::-1], source[::-1], hop[::-1])
        # A broadcast reward reaches a hidden unit even if none of its spikes leads to an output.
        outputs = slice(self.topology.first_output, self.world)
        broadcast = np.where(np.arange(len(trip)) < outputs.start, direct, 0)
        trip = np.maximum(trip, trip[outputs].max() * (broadcast > 0)) + broadcast
        if self.topology.cyclic:
            loop = np.flatnonzero(edges.feedback)
            around = (edges.spike.worst + edges.reward.worst)[loop] + trip[edges.target[loop]]
            trip = np.maximum(trip, self._most(edges.source[loop], around)) + 2 * step
        return np.asarray(trip)

    def _ledgers(self, step: int, trip: PerNode, span: PerNode, once: PerNode) -> PerNode:
        if self.timing.mode == "lockstep":
            return np.full(len(trip), 1 + self.edges.lookahead)
        if self.clocked:
            firings = trip / self.period
            if self.timing.clock == "poisson":
                firings = np.minimum(trip, firings + 8 * np.sqrt(firings) + 8)
            return np.ceil(firings).astype(np.int64) + 1
        # Without jitter all arrivals fall on multiples of one quantum, however large it is.
        spike = self.edges.spike
        ticks = np.concatenate([spike.delay[self.forward], self.window.astype(np.int64), [step]])
        quantum = 1 if spike.jitter.any() else np.gcd.reduce(ticks)
        gap = np.maximum(self.window + 1, quantum)
        per_step = np.where(once, 1, span // gap + 1)
        firings = np.minimum(per_step * ((trip + span) // step + 1), trip // gap + 1)
        return firings.astype(np.int64)  # type: ignore[no-any-return]

    def _shortest_back(self, length: PerNode, start: int | PerNode) -> PerNode:
        """Each node's shortest way to an output over the graph's edges; 0 if there is none."""
        if isinstance(start, int):
            start = origins(self.world + 1, slice(start, self.world))
        graph = self.topology
        # Against the flow, so that a deep graph takes a few passes rather than one for each hop.
        edges = np.concatenate([graph.forward[::-1], np.flatnonzero(graph.feedback)])
        way = shortest(start, graph.target[edges], graph.source[edges], length[edges])
        return np.where(np.isfinite(way), way, 0).astype(np.int64)

    def _shortest_round_trips(self, step: int) -> PerNode:
        """By base delays, but with the world's edges as drawn: every path shares those."""
        inside = self.edges.target < self.world
        ways = self.edges.spike, self.edges.reward
        spike, reward = (way.delay - way.drawn * inside for way in ways)
        outputs = self.edges.source[self.actions]
        start = np.full(self.world + 1, np.inf)
        start[outputs] = spike[self.actions] + self._reward_from_world(reward, step)[outputs]
        return self._shortest_back(spike + reward, start)
