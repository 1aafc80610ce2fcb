"""Every edge of a run: the graph's own, then those to the world and the critic."""

import re
from dataclasses import dataclass

import numpy as np
from msgspec.structs import asdict
from numpy.typing import ArrayLike, NDArray

from weightmax.agents.errors import InputError
from weightmax.agents.rng import Stream, key_for
from weightmax.envs.text.names import nearest
from weightmax.runtime.graph.paths import Indices, longest, origins
from weightmax.runtime.graph.topology import Topology
from weightmax.runtime.timing.channels import Channels, columns_of, override
from weightmax.runtime.timing.distribution_settings import NO_DISTRIBUTION, as_table
from weightmax.runtime.timing.distributions import MOST_DISTRIBUTIONS, Distributions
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

    distributions = Distributions(timing)
    if timing.mode == "lockstep":
        _refuse_lockstep_timing(topology, timing)

    def channels(way: str, stream: Stream) -> Channels:
        attributes, prefix = _attributes(topology, way), ATTRIBUTE_PREFIXES[way]
        usual = asdict(getattr(timing, way))
        key = f"timing.{way}.distribution"
        usual["distribution"] = distributions.add(usual["distribution"], key)
        if "distribution" in attributes:
            attributes["distribution"] = _numbered(topology, f"{prefix}distribution", distributions)
        columns = columns_of(usual, len(source))
        override(columns, attributes)
        columns["loss"][own:] = columns["capacity"][own:] = 0
        if way == "spike":
            for name, field in CHANNEL_FIELDS.items():
                columns[name][direct] = field.default or 0

        def subject(edge: int, name: str) -> str:
            if name in attributes and edge < own and not np.isnan(attributes[name][edge]):
                return f"edge {topology.edge_name(edge)} has {prefix}{name}"
            return f"timing.{way}.{name}"

        made = Channels.of(key_for(seed, stream, source, target), columns, distributions)
        made.check(subject)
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
        _align_in_lockstep(topology, edges)
    return edges


def _attributes(topology: Topology, way: str) -> dict[str, NDArray[np.float64]]:
    """The timing that the graph's edges have of their own in one direction, by field."""
    given, prefix = topology.edge_attributes, ATTRIBUTE_PREFIXES[way]
    return {name: given[prefix + name] for name in CHANNEL_FIELDS if prefix + name in given}


def _numbered(
    topology: Topology, attribute: str, distributions: Distributions
) -> NDArray[np.float64]:
    """The edges' own distributions, by their numbers in `distributions`."""
    column = topology.edge_attributes[attribute]
    given = np.flatnonzero(~np.isnan(column))
    places, firsts, which = np.unique(column[given], return_index=True, return_inverse=True)
    if len(places) > MOST_DISTRIBUTIONS:
        raise InputError(
            f"the edges have {len(places):,} different values of {attribute}; "
            f"the limit is {MOST_DISTRIBUTIONS:,}"
        )
    numbers, known = [], [*distributions.named, NO_DISTRIBUTION]
    for place, edge in zip(places, given[firsts], strict=True):
        text, name = topology.distributions[int(place) - 1], topology.edge_name(edge)
        # A bare word may mean something else, and a file would not travel with the run.
        if text not in known and not re.fullmatch(r"[\w.]+ *\(.*\)", text):
            raise InputError(
                f"edge {name} has {attribute} = {text!r:.80}; expected one such as "
                f"'expon(scale=20)', or a name in timing.distributions, where a file can be given."
                f"{nearest(text, known)} If it means something else, list it in network.ignore"
            )
        subject = f"the {attribute} of edge {name}"
        written = {"name": text} if text in known else as_table(text, subject, distributions.tick)
        numbers.append(distributions.add(written, subject))
    numbered = column.copy()
    numbered[given] = np.array(numbers)[which]
    return numbered


def _refuse_lockstep_timing(topology: Topology, timing: Timing) -> None:
    advice = "set timing.mode to 'reactive' or 'clocked'"
    for way, prefix in ATTRIBUTE_PREFIXES.items():
        # The other fields only shape these, so they do nothing by themselves.
        for name in ("delay", "spread", "jitter", "loss", "distribution", "capacity"):
            plain = CHANNEL_FIELDS[name].default
            if (value := getattr(getattr(timing, way), name)) != plain:
                raise InputError(
                    f"timing.{way}.{name} = {value}, but lockstep derives its own timing; {advice}"
                )
            column = _attributes(topology, way).get(name, np.zeros(0))
            if (odd := ~np.isnan(column) & (column != (plain or 0))).any():
                raise InputError(
                    f"edge {topology.edge_name(int(odd.argmax()))} has its own {prefix}{name}, "
                    f"but lockstep derives its own timing; {advice}, "
                    "or list the attribute in network.ignore"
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
