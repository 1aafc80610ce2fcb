"""A self-interested neuron: it fires, learns from the rewards it gets, and pays its suppliers.

In the paper's symbols: `w` weights, `x` inputs, `s` score, `z` eligibility trace, `R` reward,
`G` the update gathered since the last firing.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.clock import Clock, clock_fields, first_wake, time_to_fire
from weightmax.agents.contract import NONE, CompiledAgent, Mail, Place, Ports, Status
from weightmax.agents.draws import draw
from weightmax.agents.jit import Callback, Entry, call, f32, kernel
from weightmax.agents.lanes import load, padded, splat, store, total, vectors
from weightmax.agents.optimizer import (
    TOO_LARGE,
    Optimizer,
    Schedule,
    begin_step,
    direction,
    flushed,
    optimizer_fields,
)
from weightmax.agents.payments import Bill
from weightmax.agents.structs import (
    Address,
    Float32,
    Floats,
    Int32,
    Ints,
    Key,
    Longs,
    Table,
    onward,
)
from weightmax.agents.units import Choice

TICK_MASK = 2**31 - 1
"""A tick used as a reward's label wraps around to fit."""


class Credit(IntEnum):
    """Which firing a reward pays for."""

    RECEIPT = 0
    TRACE = 1
    ALIGNED = 2
    ACTION_TICK = 3


@dataclass(frozen=True)
class Traits:
    """How one neuron behaves, whatever its place."""

    unit: Entry | Callback
    payment: Entry | Callback | None
    schedule: Schedule
    credit: Credit = Credit.RECEIPT
    lag: int = 0
    """Under ALIGNED, the shortest round trip. Under ACTION_TICK, the shortest way to an output."""
    adam: bool = True
    trace_decay: float = 0.0
    weight_decay: float = 0.0
    temperature: float = 1.0
    noise: float = 1.0
    norm: float = 2.0


class NeuronState(Choice, Optimizer, Clock):
    unit: Address
    payment: Address
    key: Key
    firings: int
    lag: int
    inputs: Int32
    width: Int32
    """Of a row: the inputs, the bias and padding."""
    credit: Int32
    hop: Int32
    coldness: Float32
    """1 / temperature."""
    trace_decay: Float32
    weight_decay: Float32
    trace_cleared: bool
    bill: Table[Bill]
    update: Floats
    # The ledger is a ring. Its newest trace is `z`, unless a reset has cleared that.
    ledger_size: Int32
    newest: Int32
    ledger_traces: Floats
    ledger_reads: Ints
    ledger_ticks: Longs


@kernel
def _fire(me: NeuronState, mail: Mail) -> None:
    x, w, G, width = mail.values, me.weights, me.update, me.width
    means, squares, adam, shrink = me.mean, me.mean_square, me.adam, f32(2) * me.weight_decay

    rate, epsilon = begin_step(me, mail.now)
    for row in range(me.rows):
        drive = splat(f32(0))
        for column in vectors(width):
            i = row * width + column
            step = load(G, i) - shrink * load(w, i)
            if adam:
                step = direction(means, squares, i, step, epsilon)
            weights = load(w, i) + rate * step
            store(w, i, weights)
            store(G, i, 0.0)
            drive += weights * load(x, column)
        me.drive[row] = total(drive) * me.coldness
        if not abs(me.drive[row]) < TOO_LARGE:
            mail.status = Status.DIVERGED

    me.random_bits = draw(me.key, me.firings)
    call(me.unit, me)

    size = me.rows * width
    old_z = onward(me.ledger_traces, me.newest * size)
    me.newest = me.newest + 1 if me.newest + 1 < me.ledger_size else 0
    z = onward(me.ledger_traces, me.newest * size)
    decay = f32(0) if me.trace_cleared else me.trace_decay
    me.trace_cleared = False
    for row in range(me.rows):
        s = me.score[row] * me.coldness
        for column in vectors(width):
            i = row * width + column
            store(z, i, flushed(decay * load(old_z, i)) + s * load(x, column))
    if me.payment:
        reads, numbers = onward(me.ledger_reads, me.newest * width), mail.numbers
        for column in vectors(me.inputs):
            store(reads, column, load(numbers, column))
    me.ledger_ticks[me.newest] = mail.now

    mail.spike_number = me.firings
    mail.spike_values[0] = me.output
    mail.probability = me.probability
    me.firings += 1


@kernel
def _slot(me: NeuronState, age: int) -> int:
    slot = me.newest - age
    return slot + me.ledger_size if slot < 0 else slot


@kernel
def _age_to_credit(me: NeuronState, label: int, now: int) -> int:
    """How many firings back a reward belongs; NONE if that entry has left the ledger."""
    kept = min(me.firings, me.ledger_size)
    age = 0
    if me.credit == Credit.RECEIPT:
        age = me.firings - 1 - label
    elif me.credit != Credit.TRACE:
        latest = now - me.lag
        if me.credit == Credit.ACTION_TICK:
            latest -= (now - label) & TICK_MASK
        while age < kept and me.ledger_ticks[_slot(me, age)] > latest:
            age += 1
        if me.credit == Credit.ALIGNED:
            age = min(age, kept - 1)
    return age if 0 <= age < kept else NONE


@kernel
def _learn(me: NeuronState, slot: int, R: float) -> None:
    size = me.rows * me.width
    G, z = me.update, onward(me.ledger_traces, slot * size)
    for i in vectors(size):
        store(G, i, load(G, i) + R * load(z, i))


@kernel
def _pay(me: NeuronState, mail: Mail, slot: int, R: float) -> None:
    width = me.width
    owed = onward(mail.amounts, mail.payment_count * width)
    receipts = onward(mail.receipts, mail.payment_count * width)
    reads = onward(me.ledger_reads, slot * width)
    for column in vectors(me.inputs):
        store(owed, column, 0.0)
        store(receipts, column, load(reads, column))
    bill = me.bill[0]
    bill.owed, bill.reward = owed, R
    for row in range(me.rows):
        bill.w = onward(me.weights, row * width)
        bill.z = onward(me.ledger_traces, (slot * me.rows + row) * width)
        call(me.payment, bill)
    mail.payment_count += 1


@Entry
def wake_neuron(me: NeuronState, mail: Mail) -> None:
    if mail.reset:
        me.trace_cleared = True
    for index in range(mail.reward_count):
        reward = mail.rewards[index]
        age = _age_to_credit(me, reward.label, mail.now)
        if age == NONE:
            reward.credited = NONE
            continue
        reward.credited = me.firings - 1 - age
        if not abs(reward.total) < TOO_LARGE:
            mail.status = Status.DIVERGED
        _learn(me, _slot(me, age), f32(reward.total))
        if me.payment:
            payment = mail.payments[mail.payment_count]
            payment.hops, payment.cause = me.hop * (reward.label + 1), reward.credited
            _pay(me, mail, _slot(me, age), f32(reward.total))
    if time_to_fire(me, mail):
        _fire(me, mail)
    if me.failed or me.bill[0].failed:
        mail.status = Status.RAISED


class Neuron(CompiledAgent):
    me: NeuronState

    def __init__(self, place: Place, traits: Traits) -> None:
        self.traits = traits  # keeps a user's unit and payment rule alive
        rows, width = len(place.weights), padded(place.inputs + 1)
        weights = np.zeros((rows, width), np.float32)
        weights[:, : place.inputs + 1] = place.weights
        payment = traits.payment.address if traits.payment and place.pays else 0
        me = NeuronState(
            **optimizer_fields(weights, traits.adam, traits.schedule, place.step),
            **clock_fields(place),
            drive=np.zeros(rows),
            score=np.zeros(rows),
            rows=rows,
            noise=traits.noise,
            unit=traits.unit.address,
            payment=payment,
            key=place.key,
            lag=traits.lag,
            inputs=place.inputs,
            width=width,
            credit=traits.credit,
            hop=place.counts_hops,
            coldness=1 / traits.temperature,
            trace_decay=traits.trace_decay,
            weight_decay=traits.weight_decay,
            bill=Bill.table(1, norm=traits.norm, inputs=place.inputs),
            update=np.zeros_like(weights),
            ledger_size=place.ledger,
            ledger_traces=np.zeros((place.ledger, rows, width), np.float32),
            ledger_reads=np.zeros((place.ledger if payment else 0, width), np.int32),
            ledger_ticks=np.zeros(place.ledger, np.int64),
        )
        ports = Ports(
            first_wake=first_wake(place),
            patient=place.period > 0,
            gather=place.gather,
            memory=place.ledger if traits.credit == Credit.RECEIPT else 0,
            open_rewards=place.open_rewards,
        )
        super().__init__(wake_neuron, me, ports)

    @property
    def weights(self) -> NDArray[np.float32]:
        """`[row, input]`, the bias last."""
        return self.me.weights[:, : self.me.inputs + 1]

    @property
    def trace(self) -> NDArray[np.float32]:
        """The eligibility trace `z`, shaped like the weights."""
        newest = self.me.ledger_traces[self.me.newest, :, : self.me.inputs + 1]
        return np.zeros_like(newest) if self.me.trace_cleared else newest.copy()

    def learned(self) -> dict[str, NDArray[Any]]:
        return {"weights": self.weights}
