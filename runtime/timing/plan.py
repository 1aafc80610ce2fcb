"""The planner: what follows from the timing before the first tick.

No neuron can see how far it is from the world, and no kernel checks the bounds of a buffer. So
the step, each neuron's waits and the size of its ledger are worked out here, from the whole graph.
The room for rewards that wait to be read is sized from the ledgers too. Too large a size only
wastes memory, but too small a one loses rewards, so each bound below takes the worst case.

Every bound is a longest path over the forward edges, which form no cycle, and on to the world.

1. **Waits.** A reactive neuron fires a `window` after a new spike, and a neuron `gather`s one
   firing's rewards before it pays. Each is the greatest spread + jitter on the channels concerned.
   A clocked neuron waits for its next beat instead of a window. Here and below, the longest wait
   in a queue counts as jitter.

2. **The step.** The `action_latency` is the longest path from a sensor to the world, where an edge
   counts its slowest spike and its target's wait. The derived step is that long. Outputs that
   `timing.period` makes slower than the hidden layers count as no slower: they read fresh spikes
   when they fire, so their actions are held for longer, but arrive no later.

3. **The span** of a node is how far apart the spikes of one observation can reach it: the longest
   path to it, less the shortest. If the span fits in its window, and the window closes before the
   next observation's spikes can come, a reactive neuron fires just once a step.

4. **The round trip** runs from a firing until the last reward that names it has been learned:

       trip(supplier) = max over its consumers of
           slowest spike + held + trip(consumer) + slowest reward + the supplier's own wait

   with trip(world) = 0. `held` is how long the consumer can go on reading that spike. A consumer
   that fires once a step reads it within its window. Any other reads it until it is replaced, so
   for the longest gap between the supplier's firings, or until an active spike has faded away.
   A full queue drops spikes for one turn at most, so on a channel with a capacity that is added.

5. **The ledger** holds every firing that can fall within one round trip. On a clock that is
   trip / period, rounded up, plus one. A reactive neuron fires at most once in `window + 1` ticks,
   and only within each observation's span; each fact gives a bound, and the lesser is taken.

For example, take sensor -> hidden -> output, with spikes of 2 ticks and rewards of 5. There is no
jitter, so all waits and spans are 0. An action takes three edges, so the step is 6. The world holds
an action for a step, so trip(output) = 2 + 6 + 0 + 5 = 13, and trip(hidden) = 2 + 0 + 13 + 5 = 20.
Both fire once a step, so their ledgers hold 13 // 6 + 1 = 3 and 20 // 6 + 1 = 4 firings.

**Deadlines** replace both waits on a graph with cycles, or with paths of unequal delay. There one
observation's spikes reach a neuron at many ticks, and so do one firing's rewards. If it answered
each, every hop would multiply the traffic. So a reactive neuron fires once a step, at the tick when
its slowest forward input is `due`. It reads a firing's rewards one round trip after that firing,
and anything later at the same moment of a later step. Neither depends on which message comes first,
so one that is lost moves nothing.

For example, add an edge from the sensor to the output above. The hidden neuron is due at 2 and the
output at 4. The world takes the action at 6, so trip(output) = 2 + 5 = 7, and trip(hidden) =
2 + 7 + 5 = 14.

**Feedback** brings rewards after the round trip is over. A neuron passes those on for `horizon`
more steps, and a supplier's ledger covers all that its consumers can still pass on.

The bounds leave out two things. A lost spike lets its predecessor be read for longer. A Poisson
clock can beat faster than any bound, so its ledger covers eight standard deviations. In both cases
a reward that finds its firing gone is counted as expired.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec.structs import replace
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
"""With one more entry than the graph has nodes, for the world."""
PerEdge = NDArray[np.int64]

_SPARE_FIRINGS = 4


@dataclass(frozen=True)
class Plan:
    """Times are in ticks."""

    step: int
    action_latency: int
    """The longest from an observation to its action's arrival, feedback edges aside."""
    longest_path: int
    """In hops, feedback edges aside."""
    window: PerNode
    gather: PerNode
    period: PerNode
    """0 for a neuron that reacts to spikes."""
    phase: PerNode
    longest_beat: PerNode
    """The longest between two firings on a clock."""
    due: PerNode
    """From an observation to the firing of a neuron with deadlines; 0 for any other."""
    paid_after: PerNode
    """From a firing until such a neuron reads its rewards; 0 if it waits `gather` instead."""
    worst_round_trip: PerNode
    ledger: PerNode
    """Firings that cover `worst_round_trip`."""
    prompt: PerNode
    """Firings that cover the round trip over forward edges alone."""
    passed_on: PerNode
    """Firings that cover the horizon too."""
    shortest_round_trip: PerNode
    """How old a firing must be for `aligned` credit."""
    shortest_to_output: PerNode
    """How long before an action a firing must be for a broadcast reward to credit it."""

    @property
    def steps_late(self) -> int:
        return math.ceil(self.action_latency / self.step) - 1


class Delays(NamedTuple):
    """The least and the most ticks that a message can take on each edge."""

    fastest_spike: PerEdge
    slowest_spike: PerEdge
    fastest_reward: PerEdge
    slowest_reward: PerEdge
    spike_turn: NDArray[np.float64]
    """The longest for which a spike occupies its channel."""

    @classmethod
    def of(cls, edges: Edges) -> Self:
        spike, reward = edges.spike, edges.reward
        return cls(spike.delay, spike.worst, reward.delay, reward.worst, spike.turn)


class _Sizes(NamedTuple):
    worst_round_trip: PerNode
    ledger: PerNode
    prompt: PerNode
    passed_on: PerNode


def plan_of(
    topology: Topology,
    edges: Edges,
    timing: Timing,
    seed: int,
    gather: int | None,
    *,
    horizon: int | None,
    retimed: Delays | None = None,
    never_late: bool = False,
    spike_lifetime: int = 0,
    deadlines: bool = True,
) -> Plan:
    """The plan for a run that starts with the timing of `edges`.

    `gather` is `learning.gather`. If interventions change the timing, `retimed` spans all the
    delays that the run will have. The ledgers cover those, while the waits stay as at the start. So
    does a derived step, unless actions must be `never_late`.

    Release 0.1.0 had no `deadlines`, and no `horizon`: rewards went round until they expired.

    Raises `InputError` for settings that the timing's mode cannot follow.
    """
    kind = _DeadlinePlanner if deadlines and _needs_deadlines(topology, edges, timing) else _Planner
    planner = kind(topology, edges, timing, seed, gather, horizon)
    planner.lifetime[topology.sensors : topology.first_output] = spike_lifetime
    at_start = Delays.of(edges)
    phases = [at_start] if retimed is None else [at_start, retimed]
    latest = [planner.latest_firings(delays) for delays in phases]
    prompt = planner
    if outputs_are_slow(timing) and not never_late:
        assert isinstance(timing.period, tuple)
        hurried = replace(timing, period=(*timing.period[:-1], timing.hidden_period))
        prompt = kind(topology, edges, hurried, seed, gather, horizon)
    if prompt is planner:
        latency = int(latest[-1 if never_late else 0][planner.world])
    else:
        latency = int(prompt.latest_firings(at_start)[planner.world])
    step = timing.step or max(latency, timing.min_step)
    if timing.mode == "lockstep" and step < latency:
        raise InputError(
            f"timing.step = {step} is too short for lockstep on this graph, "
            f"which needs {latency}; leave it out to have it derived"
        )
    slowest_spike = (phases[-1] if never_late else at_start).slowest_spike
    planner.settle(at_start._replace(slowest_spike=slowest_spike), step)
    sizes = [planner.sizes(*phase, step) for phase in zip(phases, latest, strict=True)]
    most = _Sizes(*np.max(sizes, axis=0).astype(np.int64))
    return Plan(
        step=step,
        action_latency=prompt.action_latency(phases[-1], step),
        longest_path=planner.longest_path(),
        window=planner.window.astype(np.int64),
        gather=planner.gather.astype(np.int64),
        period=planner.period,
        phase=planner.phase,
        longest_beat=planner.longest_beat.astype(np.int64),
        due=planner.due.astype(np.int64),
        paid_after=planner.paid_after.astype(np.int64),
        worst_round_trip=sizes[-1].worst_round_trip.astype(np.int64),
        ledger=most.ledger,
        prompt=most.prompt,
        passed_on=most.passed_on,
        shortest_round_trip=planner.shortest_round_trips(step),
        shortest_to_output=planner.shortest_to_output(),
    )


def outputs_are_slow(timing: Timing) -> bool:
    """Whether `timing.period` gives them a slower clock than any hidden layer."""
    return timing.mode == "clocked" and bool(np.max(timing.period) > timing.hidden_period)


def _needs_deadlines(topology: Topology, edges: Edges, timing: Timing) -> bool:
    """Spread and jitter do not count as unequal delay, since a window allows for those."""
    if timing.mode == "clocked" or (timing.mode == "reactive" and timing.window is not None):
        return False
    if topology.cyclic:
        return True
    source, target = topology.source[topology.forward], topology.target[topology.forward]
    delay = (edges.spike.delay - edges.spike.drawn)[topology.forward]
    start = origins(topology.count, slice(topology.sensors), -np.inf)
    latest = longest(start, source, target, delay)
    early = latest[source] + delay < latest[target]
    return bool((early & np.isfinite(latest[source])).any())


class _Planner:
    """The numbered parts of the derivation above. Making one settles the first, the waits."""

    def __init__(
        self,
        topology: Topology,
        edges: Edges,
        timing: Timing,
        seed: int,
        gather: int | None,
        horizon: int | None,
    ) -> None:
        self.topology, self.edges, self.timing, self.horizon = topology, edges, timing, horizon
        self.gather_is_set = gather is not None
        self.world = world = topology.count
        self.sensors, self.outputs = slice(topology.sensors), slice(topology.first_output, world)
        self.clocked = timing.mode == "clocked"
        self.lifetime = np.zeros(world + 1)
        """Of a node's spikes, if they are active ones."""
        self.actions = np.flatnonzero((edges.target == world) & ~edges.mute)
        self.spiking = slice(int(np.searchsorted(edges.target, world, "right")))
        """The graph's edges, and those to the world."""
        self.forward = np.concatenate([topology.forward, self.actions])
        self.source, self.target = edges.source[self.forward], edges.target[self.forward]

        spike, reward = edges.spike, edges.reward
        self.window = self._most(self.target, (spike.spread + spike.variation)[self.forward])
        if timing.window is not None:
            self.window[:] = timing.window
        own = slice(len(topology.source))
        self.gather = self._most(edges.source[own], (reward.spread + reward.variation)[own])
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
        self.wait = (self.longest_beat if self.clocked else self.window).copy()
        """The longest from a spike's arrival to the firing that reads it."""
        self.wait[self.sensors] = self.wait[world] = 0
        self.due, self.paid_after = np.zeros((2, world + 1))

    def settle(self, delays: Delays, step: int) -> None:
        """Work out the waits that depend on the step."""

    def action_latency(self, delays: Delays, step: int) -> int:
        return int(self.latest_firings(delays)[self.world])

    def _most(self, nodes: NDArray[np.int32], values: NDArray[Any]) -> PerNode:
        """The greatest of the `values` at each node, or 0."""
        most = np.zeros(self.world + 1)
        np.maximum.at(most, nodes, values.astype(float))
        return most

    def _clocks(self, seed: int) -> tuple[PerNode, PerNode]:
        """Each node's period and phase."""
        timing, count = self.timing, self.world + 1
        if not self.clocked:
            if timing.stragglers:
                raise InputError(
                    "timing.stragglers needs clocks to slow: set timing.mode to 'clocked'"
                )
            return np.zeros(count), np.zeros(count)
        by_depth = np.broadcast_to(timing.period, int(self.topology.depth.max()))
        period = by_depth[np.append(np.maximum(self.topology.depth - 1, 0), 0)].astype(float)
        for node, own in self.topology.node_attributes.get("period", {}).items():
            period[node] = own
        keys = key_for(seed, Stream.CLOCK, np.arange(count))
        for_drift, for_phase, for_stragglers = (key_at(keys, number) for number in range(3))
        hidden = np.arange(self.topology.sensors, self.topology.first_output)
        period[random_share(hidden, timing.stragglers, for_stragglers[hidden])] *= timing.slowdown
        period *= 1 + timing.drift * (2.0 * uniform(for_drift).astype(float) - 1)
        period = np.maximum(period, 1)
        return period, period * uniform(for_phase)

    def longest_path(self) -> int:
        return int(longest(np.zeros(self.world + 1), self.source, self.target, 1).max())

    def latest_firings(self, delays: Delays) -> PerNode:
        """Part 2: how long after an observation each node can still be firing on it."""
        # A clocked neuron may fire on the very tick of an arrival, so it waits one tick less.
        wait = np.maximum(self.wait - 1, 0) if self.clocked else self.wait
        hop = delays.slowest_spike[self.forward] + wait[self.target]
        start = origins(self.world + 1, self.sensors, -np.inf)
        return longest(start, self.source, self.target, hop)

    def sizes(self, delays: Delays, latest: PerNode, step: int) -> _Sizes:
        """Parts 3 to 5."""
        span, overlaps = self._spans(delays, latest, step)
        once = (span <= self.window) & ~overlaps
        # The longest between two firings. A window left open can put one off to its end.
        longest_gap = self.wait if self.clocked else step + span + self.wait * overlaps
        source, target = self.edges.source[self.spiking], self.edges.target[self.spiking]
        held = until_replaced = np.maximum(longest_gap, self.lifetime)[source]
        if not self.clocked:
            held = np.where(once[target] & (target < self.world), self.window[target], held)
        if (turn := delays.spike_turn[self.spiking]).any():
            held = np.where(turn > 0, until_replaced + np.ceil(turn) + self.window[target], held)
        # A clocked neuron reads its rewards only when it is about to fire.
        own_wait = self.gather + self.wait if self.clocked else self.gather
        there = delays.slowest_spike[self.spiking] + held
        trip = self._round_trips(delays, step, there, own_wait)
        firings_in = partial(self._ledgers, delays, step, span=span, once=once)
        # Counted in whole firings, the horizon reaches a little further than it does in ticks.
        slack = 2 * self.wait if self.clocked else longest_gap
        return self._with_feedback(delays, step, trip, there + slack[target], own_wait, firings_in)

    def _spans(self, delays: Delays, latest: PerNode, step: int) -> tuple[PerNode, PerNode]:
        """Each node's span, and whether its window overlaps the next observation's spikes.

        If it does, the node passes those on early, which widens the span of every node behind it.
        """
        source, target = self.source, self.target
        last_arrival = self._most(target, latest[source] + delays.slowest_spike[self.forward])
        start, fastest = origins(self.world + 1, self.sensors), delays.fastest_spike[self.forward]

        def span_given(waits: PerNode) -> PerNode:
            first_firing = shortest(start, source, target, fastest + waits[target])
            return np.maximum(last_arrival - (first_firing - waits), 0)

        span = span_given(self.window)
        overlaps = span + self.window >= step
        if not self.clocked and self.wait[overlaps].any():
            # Those behind such a node may overlap in turn, so count on no window at all.
            span = span_given(np.zeros_like(self.window))
            overlaps = span + self.window >= step
        return span, overlaps

    def _reward_from_world(self, reward_delay: PerEdge, step: int) -> PerNode:
        """Ticks from a step of the world to each unit that is paid for it directly; else 0."""
        edges = self.edges
        payer = self.world + 1 if edges.has_critic else self.world
        paying = np.flatnonzero(edges.target == payer)[: len(edges.payees)]
        at_critic = 1 + edges.lookahead * step if edges.has_critic else 0
        return self._most(edges.payees, reward_delay[paying] + at_critic)

    def _round_trips(self, delays: Delays, step: int, there: PerEdge, own_wait: PerNode) -> PerNode:
        """Part 4. `there` is, for the `spiking` edges, from a firing until it is last read."""
        edges, forward, source, target = self.edges, self.forward, self.source, self.target
        direct = self._reward_from_world(delays.slowest_reward, step)
        back = np.where(target == self.world, direct[source], delays.slowest_reward[forward])
        hop = there[forward] + back + own_wait[source]
        start = origins(self.world + 1, slice(self.world, None), -np.inf)
        trip = longest(start, target[::-1], source[::-1], hop[::-1])

        # A broadcast reward reaches a hidden unit even if none of its spikes leads to an output.
        trip = np.maximum(trip, 0)
        hidden = edges.payees[edges.payees < self.outputs.start]
        trip[hidden] = np.maximum(trip[hidden], trip[self.outputs].max()) + direct[hidden]
        return trip

    def _with_feedback(
        self,
        delays: Delays,
        step: int,
        trip: PerNode,
        there: PerEdge,
        own_wait: PerNode,
        firings_in: Callable[[PerNode], PerNode],
    ) -> _Sizes:
        """The sizes, given the round `trip` over forward edges."""
        edges, worst = self.edges, trip
        passed = trip + (self.horizon or 0) * step
        if self.topology.cyclic and self.horizon is None:
            loop = np.flatnonzero(edges.feedback)
            there_and_back = delays.slowest_spike[loop] + delays.slowest_reward[loop]
            around = self._most(edges.source[loop], there_and_back + trip[edges.target[loop]])
            worst = np.maximum(trip, around) + 2 * step
        elif self.topology.cyclic and self.horizon:
            own = slice(len(self.topology.source))
            last = there[own] + passed[edges.target[own]] + delays.slowest_reward[own]
            worst = np.maximum(passed, self._most(edges.source[own], last) + own_wait)
        return _Sizes(worst, firings_in(worst), firings_in(trip), firings_in(passed))

    def _ledgers(
        self, delays: Delays, step: int, trip: PerNode, span: PerNode, once: PerNode
    ) -> PerNode:
        if self.timing.mode == "lockstep":
            return np.full(len(trip), 1 + self.edges.lookahead)
        if self.clocked:
            firings = trip / self.period
            if self.timing.clock == "poisson":
                firings = np.minimum(trip, firings + 8 * np.sqrt(firings) + 8)
            return np.asarray(np.ceil(firings) + 1)
        shortest_gap = self.window + 1
        if (delays.fastest_spike == delays.slowest_spike).all():
            # Every firing then falls on a multiple of what divides all delays, waits and the step.
            ticks = [delays.fastest_spike[self.forward], self.window.astype(np.int64), [step]]
            shortest_gap = np.maximum(shortest_gap, np.gcd.reduce(np.concatenate(ticks)))
        per_observation = np.where(once, 1, span // shortest_gap + 1)
        observations = (trip + span) // step + 1
        return np.asarray(np.minimum(per_observation * observations, trip // shortest_gap + 1))

    def shortest_to_output(self) -> PerNode:
        return self._shortest_back(origins(self.world + 1, self.outputs), self.edges.spike.delay)

    def shortest_round_trips(self, step: int) -> PerNode:
        """By the delays without their spread, but with that of the world's edges: all share it."""
        inside = self.edges.target < self.world
        ways = self.edges.spike, self.edges.reward
        spike, reward = (np.where(inside, way.delay - way.drawn, way.delay) for way in ways)
        outputs = self.edges.source[self.actions]
        start = np.full(self.world + 1, np.inf)
        start[outputs] = spike[self.actions] + self._reward_from_world(reward, step)[outputs]
        return self._shortest_back(start, spike + reward)

    def _shortest_back(self, start: PerNode, length: PerEdge) -> PerNode:
        """Each node's shortest way to an output over all the graph's edges; 0 if there is none."""
        graph = self.topology
        source, target, lengths = graph.source, graph.target, length[: len(graph.source)]
        way = shortest(start, target[::-1], source[::-1], lengths[::-1])
        return np.where(np.isfinite(way), way, 0).astype(np.int64)


class _DeadlinePlanner(_Planner):
    """For neurons that fire and pay once a step. One that no sensor reaches has no deadline."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.window[:] = self.wait[:] = 0

    def settle(self, delays: Delays, step: int) -> None:
        self.due = np.maximum(self.latest_firings(delays), 0)
        self.due[self.world] = 0
        if not self.gather_is_set:
            self.gather[self.due > 0] = 0
            trip = self._round_trips(delays, step, self._last_reads(delays, step), self.gather)
            self.paid_after = np.where(self.due > 0, np.maximum(trip, 1), 0)
        self._settled_for = delays

    def _first_reads(self, delay: PerEdge, step: int) -> PerEdge:
        """By `spiking` edge, from a firing to the target's first deadline that its spike meets."""
        source, target = self.edges.source[self.spiking], self.edges.target[self.spiking]
        due = self.due.astype(np.int64)
        return np.asarray(delay + (due[target] - due[source] - delay) % step)

    def _last_reads(self, delays: Delays, step: int) -> PerEdge:
        """The next spike leaves a step later, so no later deadline reads even the slowest one."""
        reads = self._first_reads(delays.slowest_spike[self.spiking], step)
        return np.asarray(reads + step * (self.due == 0)[self.edges.source[self.spiking]])

    def action_latency(self, delays: Delays, step: int) -> int:
        """After a `retime`, a spike that misses its deadline waits for that of the next step."""
        slowest = delays.slowest_spike[self.spiking]
        hop = self._first_reads(slowest, step)
        hop[self.actions] = slowest[self.actions]
        start = origins(self.world + 1, self.sensors, -np.inf)
        return int(longest(start, self.source, self.target, hop[self.forward])[self.world])

    def sizes(self, delays: Delays, latest: PerNode, step: int) -> _Sizes:
        there, late_wait = self._last_reads(delays, step), np.where(self.paid_after, step, 0)
        if (turn := delays.spike_turn[self.spiking]).any():
            there = there + step * np.ceil(turn / step).astype(np.int64) * (turn > step)
        planned = self._settled_for
        retimed = (delays.slowest_spike > planned.slowest_spike).any() or (
            delays.slowest_reward > planned.slowest_reward
        ).any()
        own_wait = self.gather + late_wait * retimed
        trip = np.maximum(self._round_trips(delays, step, there, own_wait), self.paid_after)
        # Without a deadline for rewards, the oldest firing that counts can be a step older.
        there = there + np.where(self.paid_after, 0, step)[self.edges.target[self.spiking]]
        sizes = self._with_feedback(
            delays,
            step,
            trip,
            there,
            self.gather + late_wait,
            lambda ticks: np.maximum(np.ceil(ticks / step), 1),
        )
        # These ledgers are exact, so every spike that is read again after a loss would be too old.
        spare = _SPARE_FIRINGS * bool(self.edges.spike.loss.any())
        return sizes._replace(ledger=sizes.ledger + spare)
