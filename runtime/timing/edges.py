"""Every edge of a run: the graph's own, then those to the world and the critic."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.rng import Stream, key_for
from weightmax.runtime.graph.paths import Indices, longest, origins
from weightmax.runtime.graph.topology import Topology
from weightmax.runtime.timing.settings import ChannelTiming, Links, Timing, links_of


@dataclass(frozen=True)
class Edges:
    """Sorted by target, then source. The world is the node after the graph's; the critic next."""

    source: Indices
    target: Indices
    spike: Links
    reward: Links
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

    def direction(setting: ChannelTiming, stream: Stream, prefix: str) -> Links:
        names = ("delay", "spread", "jitter", "loss")
        given = topology.edge_attributes
        overrides = {name: given[prefix + name] for name in names if prefix + name in given}
        links = links_of(setting, key_for(seed, stream, source, target), overrides)
        links.loss[own:] = 0
        check_bursts(links, "timing.reward" if prefix else "timing.spike")
        return links

    spike = direction(timing.spike, Stream.SPIKE_CHANNEL, "")
    reward = direction(timing.reward, Stream.REWARD_CHANNEL, "reward_")
    if critic:
        spike.delay[-1], spike.spread[-1], spike.jitter[-1] = 1, 0, 0
        spike.drawn[-1] = 0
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


def check_bursts(links: Links, key: str) -> None:
    bursty = (links.burst > 0) & (links.loss > 0) & (links.loss < 1)
    if bursty.any():
        loss, burst = links.loss[bursty].max(), links.burst[bursty].min()
        if burst < (least := max(1, loss / (1 - loss))):
            raise InputError(
                f"{key}.burst = {burst:g}: to lose {loss:g} of the messages, "
                f"bursts must average at least {least:g} (or set 0 for independent losses)"
            )


def _refuse_lockstep_timing(topology: Topology, timing: Timing) -> None:
    advice = "set timing.mode to 'reactive' or 'clocked'"
    if topology.cyclic:
        edge = topology.edge_name(int(topology.feedback.argmax()))
        raise InputError(f"lockstep needs an acyclic graph, but {edge} closes a cycle; {advice}")
    for name in ("delay", "spread", "jitter", "loss"):
        plain = getattr(ChannelTiming(), name)
        for way, attribute in [("spike", name), ("reward", f"reward_{name}")]:
            if (value := getattr(getattr(timing, way), name)) != plain:
                raise InputError(
                    f"timing.{way}.{name} = {value}, but lockstep derives its own timing; {advice}"
                )
            column = topology.edge_attributes.get(attribute, np.zeros(0))
            if (odd := ~np.isnan(column) & (column != plain)).any():
                raise InputError(
                    f"edge {topology.edge_name(int(odd.argmax()))} has its own {attribute}, "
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
    # An observation is held back until the last step's rewards have reached the first level.
    edges.spike.delay[edges.source < topology.sensors] += end - 2 + edges.has_critic
