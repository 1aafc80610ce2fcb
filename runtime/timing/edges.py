"""Every edge of a run: the graph's own, then those to the world and the critic."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.rng import Stream, key_for
from weightmax.runtime.graph.paths import Indices, longest, origins
from weightmax.runtime.graph.topology import Topology
from weightmax.runtime.timing.channels import Channels, columns_of
from weightmax.runtime.timing.settings import ATTRIBUTE_PREFIXES, CHANNEL_FIELDS, Timing


@dataclass(frozen=True)
class Edges:
    """Sorted by target, then source. The world is the node after the graph's; the critic next."""

    source: Indices
    target: Indices
    spike: Channels
    reward: Channels
    mute: NDArray[np.bool_]
    """The edge exists only to carry rewards back."""
    feedback: NDArray[np.bool_]
    gain: NDArray[np.float32]
    """What multiplies its rewards."""
    payees: Indices
    """The units that the world or the critic pays."""
    has_critic: bool
    lookahead: int
    """Steps for which the critic holds back each payment."""


def edges_of(
    topology: Topology,
    timing: Timing,
    seed: int,
    *,
    critic: bool,
    pay_everyone: bool,
    feedback_discount: float,
    lookahead: int = 0,
) -> Edges:
    world, own = topology.count, len(topology.source)
    payees = np.arange(
        topology.sensors if pay_everyone else topology.first_output, world, dtype=np.int32
    )
    sources: list[ArrayLike] = [topology.source, payees]
    targets: list[ArrayLike] = [topology.target, np.full(len(payees), world)]
    if critic:
        sources.append(np.append(payees, world))
        targets.append(np.full(len(payees) + 1, world + 1))
    source, target = (
        np.concatenate(sources, dtype=np.int32),
        np.concatenate(targets, dtype=np.int32),
    )
    # The world's reports to the critic, and its word of the recent actions, always take one tick.
    direct = np.flatnonzero((source == world) | topology.tells_actions(source))

    def channels(way: str, stream: Stream) -> Channels:
        attributes = _attributes(topology, way)
        columns = columns_of(getattr(timing, way), len(source), attributes)
        columns["loss"][own:] = 0
        if way == "spike":
            for name, field in CHANNEL_FIELDS.items():
                columns[name][direct] = field.default

        def burst_of(edge: int) -> str:
            if "burst" in attributes and not np.isnan(attributes["burst"][edge]):
                return f"edge {topology.edge_name(edge)} has {ATTRIBUTE_PREFIXES[way]}burst"
            return f"timing.{way}.burst"

        made = Channels.of(key_for(seed, stream, source, target), columns)
        made.check_bursts(burst_of)
        return made

    spike = channels("spike", Stream.SPIKE_CHANNEL)
    reward = channels("reward", Stream.REWARD_CHANNEL)
    mute = (target >= world) & (source < world)
    mute &= (source < topology.first_output) | (target > world)
    feedback = np.pad(topology.feedback, (0, len(source) - own))
    gain = np.where(feedback, feedback_discount, 1).astype(np.float32)
    gain[(source < topology.sensors) | (source == world)] = 0

    edges = Edges(source, target, spike, reward, mute, feedback, gain, payees, critic, lookahead)
    if timing.mode == "lockstep":
        _refuse_lockstep_timing(topology, timing)
        _align_in_lockstep(topology, edges)
    return edges


def _attributes(topology: Topology, way: str) -> dict[str, NDArray[np.float64]]:
    """The timing that the graph's edges have of their own in one direction, by field."""
    given, prefix = topology.edge_attributes, ATTRIBUTE_PREFIXES[way]
    return {name: given[prefix + name] for name in CHANNEL_FIELDS if prefix + name in given}


def _refuse_lockstep_timing(topology: Topology, timing: Timing) -> None:
    advice = "set timing.mode to 'reactive' or 'clocked'"
    for way, prefix in ATTRIBUTE_PREFIXES.items():
        # The other fields only shape jitter and loss, so they do nothing without these.
        for name in ("delay", "spread", "jitter", "loss"):
            plain = CHANNEL_FIELDS[name].default
            if (value := getattr(getattr(timing, way), name)) != plain:
                raise InputError(
                    f"timing.{way}.{name} = {value}, but lockstep derives its own timing; {advice}"
                )
            column = _attributes(topology, way).get(name, np.zeros(0))
            if (odd := ~np.isnan(column) & (column != plain)).any():
                raise InputError(
                    f"edge {topology.edge_name(int(odd.argmax()))} has its own {prefix}{name}, "
                    f"but lockstep derives its own timing; {advice}"
                )
    if timing.window:
        raise InputError(f"timing.window = {timing.window}, but lockstep has no window; {advice}")


def _align_in_lockstep(topology: Topology, edges: Edges) -> None:
    """Set delays so that a neuron's inputs all arrive together, and so do its rewards."""
    world, forward = topology.count, topology.forward
    start = origins(world, slice(topology.sensors), -np.inf)
    level = longest(start, topology.source[forward], topology.target[forward], 1)
    end = int(level.max()) + 1
    level = np.append(np.maximum(level, 0), [end, end]).astype(np.int64)
    gap = np.maximum(level[edges.target] - level[edges.source], 1)
    edges.spike.delay[:] = edges.reward.delay[:] = gap
    # Feedback arrives just after its target has fired, and so is read in the next step.
    edges.spike.delay[edges.feedback & (level[edges.target] > level[edges.source])] += 1
    # An observation is held back until the last step's rewards have reached the first level.
    edges.spike.delay[edges.source < topology.sensors] += end - 2 + edges.has_critic
