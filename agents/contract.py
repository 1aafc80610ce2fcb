"""The agent contract: all that an engine knows about an agent, and an agent about anything else.

An agent is private state, `Ports`, and a handler. The handler is given the state and one `Mail`;
it reads what has arrived and writes what it sends. There are three kinds of message:

- a **spike** is one float32 with a rising number. The mail holds the newest on each input;
- a **reward** goes back to a supplier and names one of its spikes. Rewards with the same label
  arrive summed;
- a **letter** is a row of float64 and a number, sent either way along an edge and read one by one.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.jit.compile import Entry, kernel
from weightmax.jit.structs import (
    Doubles,
    Float32,
    Floats,
    Int32,
    Ints,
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

CONSUMERS = -1
"""As a letter's link: every out-edge."""


class Status(IntEnum):
    """Why the engine should stop after this tick."""

    RUNNING = 0
    PAUSED = 1
    DIVERGED = 2
    NOT_FINITE = 3
    RAISED = 4


class Reward(Struct):
    """The rewards that have arrived under one label."""

    total: float
    ready_at: int
    label: Int32
    """The spike that they name. Under `trace` and `aligned` credit their hop count, and under
    `global-reinforce` the tick at which the action was fired."""
    messages: Int32
    credited: Int32
    """Set by the agent: the spike that it credited, or NONE if the rewards came too late."""


class Payment(Struct):
    """Heads one row of `Mail.amounts` and `Mail.receipts`."""

    hops: Int32
    cause: Int32
    """The payer's own spike that it was learning about; only recorded."""


class Letter(Struct):
    link: Int32
    """Sending: CONSUMERS or an input's place. Reading: the place of the input or, for a letter that
    came backward, of the consumer."""
    number: Int32
    width: Int32
    backward: bool


class Letters(Struct):
    count: int
    stride: int
    heads: Table[Letter]
    payloads: Doubles


class Mail(Struct):
    """One wake. The inbox is for reading only."""

    # Inbox
    now: int
    alarm: bool
    """The wake that the agent asked for is due."""
    stirred: bool
    """A new spike has come over an edge that is not feedback."""
    reset: bool
    """An episode has started."""
    values: Floats
    """The newest spike on each input, then a constant 1, then zeros up to a whole vector."""
    numbers: Ints
    sent_at: Longs
    """When those spikes were sent, if the ports are `exact`."""
    reward_count: int
    rewards: Table[Reward]
    arrived: Letters

    # Outbox
    spike_number: int
    spike_values: Floats
    probability: Float32
    payment_count: int
    payments: Table[Payment]
    amounts: Floats
    """A row per payment, as wide as `values`. Zeros and amounts for sensors are not sent."""
    receipts: Ints
    posted: Letters
    wake_at: int
    """A later tick at which to ring the alarm. It replaces any earlier request."""
    announce_reset: bool
    status: int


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


@dataclass(frozen=True)
class Ports:
    """What an agent sends, and how it wants its mail. Fixed when the network is built."""

    first_wake: int = NONE
    patient: bool = False
    """Spikes and rewards wait for the agent's own alarm."""
    gather: int = 0
    """Ticks for which rewards under one label are collected after the first."""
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
    lag: int = 0
    """Under ALIGNED, the shortest round trip. Under ACTION_TICK, the shortest way to an output."""


class Agent(ABC):
    ports: Ports

    @property
    @abstractmethod
    def handler(self) -> tuple[int, int]:
        """The address of a function of (state, mail), and the address of the state."""

    @abstractmethod
    def state(self) -> State:
        """A copy of everything that the agent remembers, as named arrays."""

    @abstractmethod
    def restore(self, state: Mapping[str, NDArray[Any]]) -> None: ...

    @property
    def cohort_handler(self) -> tuple[int, int] | None:
        """Like `handler`, but a function of a `Cohort`, if the agent has one."""
        return None

    def missed_alarm(self, earliest: int) -> int:
        """When to ring again an alarm that rang while the agent was silenced."""
        return earliest

    def learned(self) -> dict[str, NDArray[Any]]:
        """Live views of what it has learned: the part that is fingerprinted and carried over."""
        return {}


class CompiledAgent(Agent):
    """An agent whose state is a `Struct` and whose handler is an `Entry`."""

    def __init__(self, entry: Entry, me: Struct, ports: Ports) -> None:
        self.entry, self.me, self.ports = entry, me, ports

    @property
    def handler(self) -> tuple[int, int]:
        return self.entry.address, self.me.address

    def state(self) -> State:
        return self.me.state()

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        self.me.restore(state)
