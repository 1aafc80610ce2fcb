"""The agent contract: all that an engine knows about an agent, and an agent about anything else.

An agent is private state, `Ports`, and a handler. The handler is given the state and one `Mail`;
it reads what has arrived and writes what it sends. There are three kinds of message:

- a **spike** is one float32 with a rising number. The mail holds the newest on each input;
- a **reward** goes back to a supplier and names one of its spikes. Rewards with the same label
  arrive summed;
- a **letter** is a row of float64 and a number, sent either way along an edge and read one by one.

Up to sixteen agents of one kind can share a handler as a **block**, each in its own **lane** of
every vector. The handler serves the lanes in `mail.lanes`, and no lane reads another's, so an agent
does the same whether it is woken alone or with the rest. Any other agent is lane 0 of a block.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.jit.compile import Entry, kernel
from weightmax.jit.hints import lowest_bit, rarely
from weightmax.jit.simd import put
from weightmax.jit.structs import (
    Doubles,
    Floats,
    Int32,
    Ints,
    LaneDoubles,
    LaneFloats,
    LaneInts,
    LaneLongs,
    Longs,
    State,
    Struct,
    Table,
    onward,
)

NONE = -1
"""No spike, no ledger entry, no wake."""

NEVER = 2**62
"""Later than any tick."""

ALONE = 1
"""The set of lanes of an agent that has a block to itself."""

CONSUMERS = -1
"""As a letter's link: every out-edge."""


class Status(IntEnum):
    """Why the engine should stop after this tick."""

    RUNNING = 0
    PAUSED = 1
    DIVERGED = 2
    NOT_FINITE = 3
    RAISED = 4


class Rewards(Struct):
    """For each of some `lanes`, the rewards that have arrived under one label."""

    total: LaneDoubles
    label: LaneInts
    """The spike that they name. Under `trace` and `aligned` credit their hop count, and under
    `global-reinforce` the tick at which the action was fired."""
    messages: LaneInts
    credited: LaneInts
    """Set by the agent: the spike that it credited, or NONE if the rewards came too late."""
    lanes: int


class Payment(Struct):
    """For each of some `lanes`, an amount for every input. `amounts_of` gives those."""

    hops: LaneInts
    cause: LaneInts
    """The payer's own spike that it was learning about; only recorded."""
    receipts_row: LaneInts
    receipts: Ints
    """Rows of `Mail.width`: the spikes that the amounts name. Nothing is sent for a NONE."""
    lanes: int


class LetterHead(Struct):
    link: Int32
    """Sending: CONSUMERS or an input's place. Reading: the place of the input or, for a letter that
    came backward, of the consumer."""
    number: Int32
    width: Int32
    backward: bool


class Letters(Struct):
    count: int
    stride: int
    heads: Table[LetterHead]
    payloads: Doubles


class Mail(Struct):
    """One wake of a block. The inbox is for reading only. Sets of lanes are integers."""

    members: int
    width: int
    """Of a row of inputs: they, a constant 1 for the bias, and zeros up to a whole vector."""

    # Inbox
    now: int
    lanes: int
    """Those that are to be served."""
    alarm: int
    """Those whose alarm is due."""
    spiked: int
    """Those that have had a new spike over an edge that is not feedback."""
    reset: int
    """Those that have been told that an episode has started."""
    values: Floats
    """Each lane's row of the newest spikes, at the wakes that `Ports.reads` asks for."""
    numbers: Ints
    stride: int
    """From one lane's row to the next: 0 if they would all be the same."""
    sent_at: Longs
    """When those spikes were sent, if the ports are `exact`."""
    reward_count: int
    rewards: Table[Rewards]
    """A lane's lowest label is in the first, its next in the second, and so on."""
    arrived: Letters

    # Outbox
    fired: int
    spike_number: LaneInts
    spike_values: Floats
    """One for each lane; from the world, one for each sensor."""
    probability: LaneFloats
    payment_count: int
    payments: Table[Payment]
    amounts: Floats
    receipts: Ints
    """Room for a row of receipts for each payment, for an agent that is alone."""
    posted: Letters
    alarm_set: int
    wake_at: LaneLongs
    announce_reset: bool
    status: int
    culprit: int
    """The lane that set the status."""


@kernel
def send_spike(mail: Mail, lanes: int, number: Any, value: Any, probability: Any) -> None:
    mail.fired |= lanes
    put(mail.spike_number, lanes, number)
    put(mail.spike_values, lanes, value)
    put(mail.probability, lanes, probability)


@kernel
def set_alarm(mail: Mail, lanes: int, tick: Any) -> None:
    """Ask to be woken at a later tick. That replaces any earlier request."""
    mail.alarm_set |= lanes
    put(mail.wake_at, lanes, tick)


@kernel
def amounts_of(mail: Mail, payment: int, lane: int) -> Floats:
    """A row with a place for each input. Zeros and amounts for sensors are not sent."""
    return onward(mail.amounts, (payment * mail.members + lane) * mail.width)


@kernel
def pay_alone(mail: Mail, cause: int) -> None:
    """Send the first row of `mail.amounts` and `mail.receipts`, from an agent that is alone."""
    payment, mail.payment_count = mail.payments[0], 1
    payment.lanes, payment.receipts = ALONE, mail.receipts
    payment.receipts_row[0], payment.hops[0], payment.cause[0] = 0, 0, cause


@kernel
def stop(mail: Mail, lanes: int, status: int) -> None:
    """Stop the run after this tick, if there are any `lanes` to blame."""
    if rarely(lanes != 0):
        mail.status, mail.culprit = status, lowest_bit(lanes)


@kernel
def payload(letters: Letters, index: int) -> Doubles:
    return onward(letters.payloads, index * letters.stride)


@kernel
def post_letter(mail: Mail, link: int, number: int, width: int) -> Doubles:
    """Send a letter, and return its payload for filling in."""
    index = mail.posted.count
    mail.posted.count += 1
    letter = mail.posted.heads[index]
    letter.link, letter.number, letter.width = link, number, width
    return payload(mail.posted, index)


class Reads(IntEnum):
    """The wakes at which an agent looks at its inputs. Each includes those above it."""

    AT_ALARMS = 0
    AT_SPIKES = 1
    ALWAYS = 2


@dataclass(frozen=True)
class Ports:
    """What an agent sends, and how it wants its mail. Fixed when the network is built."""

    first_wake: int = NONE
    patient: bool = False
    """Spikes and rewards wait for the agent's own alarm."""
    reads: Reads = Reads.ALWAYS
    numbers: bool = True
    """Whether it wants the numbers of the spikes on its inputs, beside their values."""
    gather: int = 0
    """Ticks for which rewards under one label are collected after the first."""
    paid_after: int = 0
    """If above 0, the agent fires once a step from `first_wake` on, and rewards are collected until
    this long after the firing that they name. Later ones wait for that moment of a later step.
    `gather` is then only the longest wait."""
    woken_by_spikes: bool = True
    memory: int = 0
    """Rewards that name a spike this many firings old have expired; 0 for no limit."""
    open_rewards: int = 1
    """The most labels that can be waiting at once, and the most payments in one wake."""
    letter_width: int = 0
    letter_fields: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For traces: the name of each kind of letter that it sends, and the names of its values.
    Kinds are told apart by how many values they have."""
    letters_per_wake: int = 0
    """The most that it sends."""
    letters_back: bool = True
    """Whether any of them go to suppliers."""
    letters_read: int | None = None
    """The most that it takes at one wake; the rest wait a tick. By default, 16 for each edge."""
    fade: float = 0.0
    """If not 0, its zeros are not sent, and its spikes fade with this time constant in ticks.
    All agents that have one have the same."""
    exact: bool = False
    """The agent is told when spikes were sent, and its rewards of zero are sent too."""


@dataclass(frozen=True)
class Place:
    """What an agent is told when it is made: facts about itself, and none about other agents."""

    name: str
    key: int
    """Its own random stream."""
    inputs: int
    consumers: int
    pays: bool
    """Whether any input comes from an agent rather than a sensor."""
    weights: NDArray[np.float32]
    """Suggested first weights, `[row, input]` with the bias last."""
    ledger: int
    """How many of its own firings cover the longest wait for a reward."""
    open_rewards: int
    counts_hops: bool
    """Whether rewards are labelled by hop count, so that they cannot circle for ever."""
    gather: int
    window: int
    period: float
    """Ticks between firings on its own clock; 0 if it fires in reaction to spikes."""
    phase: float
    poisson: bool
    step: int
    """Ticks in one step of the world."""
    rate: float = 0.0
    """The learning rate that a neuron would start with here."""
    credit: int = 0
    """A `Credit`: how a reward's label picks one of its firings."""
    fade: float = 0.0
    """For its `Ports`."""
    lag: int = 0
    """Under ALIGNED, the shortest round trip. Under ACTION_TICK, the shortest way to an output."""
    has_deadline: bool = False
    """Its period is the step, and its phase is the tick at which its slowest forward input is due.
    Unlike an agent on a clock of its own, it reads its rewards between firings."""
    paid_after: int = 0
    """As in `Ports`."""
    passes_on: tuple[int, int] | None = None
    """In a graph with cycles, two ages of a reward: in firings, or in hops if it `counts_hops`. Up
    to the first, all should be passed on. Up to the second, only the largest at each wake."""
    input_rates: NDArray[np.float32] | None = None
    """For each input, a factor on its weight's learning rate. With 0 the weight is fixed."""
    input_signs: NDArray[np.float32] | None = None
    """For each input, 1 or -1 if its weight must stay on that side of 0, and else 0."""


class Agent(ABC):
    ports: Ports

    block_key: Hashable = None
    """Agents with equal keys can `share_block`. With None, an agent is alone."""

    storable = True
    """False if it has no `state`, so that a run can be resumed only by replaying it."""

    @classmethod  # noqa: B027
    def share_block(cls, agents: Sequence[Self]) -> None:
        """Give new agents one handler and one state, in which they have the lanes from 0 up."""

    @property
    @abstractmethod
    def handler(self) -> tuple[int, int]:
        """The address of a function of (state, mail), and the address of the state."""

    @abstractmethod
    def state(self) -> State:
        """A copy of everything that the agent remembers, as named arrays."""

    @abstractmethod
    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Raises `InputError` if the names or the shapes are not those of `state()`."""

    def missed_alarm(self, earliest: int) -> int:
        """When to ring again an alarm that rang while the agent was silenced."""
        return earliest

    def learned(self) -> dict[str, NDArray[Any]]:
        """Live views of what it has learned: the part that is fingerprinted and carried over."""
        return {}

    def close(self) -> None:  # noqa: B027
        """It will not be woken again."""


def copy_of(views: Mapping[str, NDArray[Any]]) -> State:
    return {name: view.copy() for name, view in views.items()}


def copy_into(views: Mapping[str, NDArray[Any]], state: Mapping[str, NDArray[Any]]) -> None:
    """Kernels check no index, so an array that has another shape must never reach them."""
    for name, view in views.items():
        if name not in state or state[name].shape != view.shape:
            raise InputError(f"the stored state has no {name!r} of shape {view.shape}")
    for name, view in views.items():
        view[...] = state[name]


class CompiledAgent(Agent):
    """An agent whose state is a `Struct` and whose handler is an `Entry`."""

    def __init__(self, entry: Entry, me: Struct, ports: Ports) -> None:
        self.entry, self.me, self.ports = entry, me, ports

    @property
    def handler(self) -> tuple[int, int]:
        return self.entry.address, self.me.address

    def state(self) -> State:
        return copy_of(self.me.views())

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        copy_into(self.me.views(), state)
