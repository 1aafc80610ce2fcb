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
from weightmax.agents.payments import Bill, change_in_square, squared_norm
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
from weightmax.agents.units import Choice, bernoulli, flip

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
    # The commonest unit and payment rule are inlined rather than called.
    flips: bool
    pays_squares: bool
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
    # G is `last_reward` times the trace in `last_slot`, plus `earlier_update` if `paid_twice`.
    # Most firings are paid once, and so G is seldom written out.
    last_reward: Float32
    last_slot: Int32
    paid_twice: bool
    earlier_update: Floats
    # The ledger is a ring. Its newest trace is `z`, unless a reset has cleared that.
    ledger_size: Int32
    newest: Int32
    ledger_traces: Floats
    ledger_reads: Ints
    ledger_ticks: Longs


@kernel
def _fire(me: NeuronState, mail: Mail, rows: int) -> None:
    x, w, width, shrink = mail.values, me.weights, me.width, f32(2) * me.weight_decay
    size = rows * width

    rate, epsilon = begin_step(me, mail.now)
    R, paid_z = me.last_reward, onward(me.ledger_traces, me.last_slot * size)
    for row in range(rows):
        wx = splat(f32(0))
        for column in vectors(width):
            i = row * width + column
            G = R * load(paid_z, i) - shrink * load(w, i)
            if me.paid_twice:
                G += load(me.earlier_update, i)
                store(me.earlier_update, i, 0.0)
            if me.adam:
                G = direction(me.mean, me.mean_square, i, G, epsilon)
            stepped = load(w, i) + rate * G
            store(w, i, stepped)
            wx += stepped * load(x, column)
        me.drive[row] = total(wx) * me.coldness
        if not abs(me.drive[row]) < f32(TOO_LARGE):
            mail.status = Status.DIVERGED
    me.last_reward, me.paid_twice = 0, False

    me.random_bits = draw(me.key, me.firings)
    if me.flips:
        flip(me)
    else:
        call(me.unit, me)
        if me.failed:
            mail.status = Status.RAISED

    old_z = onward(me.ledger_traces, me.newest * size)
    me.newest = me.newest + 1 if me.newest + 1 < me.ledger_size else 0
    z = onward(me.ledger_traces, me.newest * size)
    decay = f32(0) if me.trace_cleared else me.trace_decay
    me.trace_cleared = False
    for row in range(rows):
        s = me.score[row] * me.coldness
        for column in vectors(width):
            i = row * width + column
            store(z, i, flushed(decay * load(old_z, i)) + s * load(x, column))
    if me.payment:
        reads = onward(me.ledger_reads, me.newest * width)
        for column in vectors(me.inputs):
            store(reads, column, load(mail.numbers, column))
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
def _learn(me: NeuronState, slot: int, R: float, rows: int) -> None:
    if me.last_reward != 0:
        G, z = me.earlier_update, onward(me.ledger_traces, me.last_slot * rows * me.width)
        for i in vectors(rows * me.width):
            store(G, i, load(G, i) + me.last_reward * load(z, i))
        me.paid_twice = True
    me.last_slot, me.last_reward = slot, R


@kernel
def _pay(me: NeuronState, mail: Mail, slot: int, R: float, rows: int) -> None:
    width = me.width
    owed = onward(mail.amounts, mail.payment_count * width)
    receipts = onward(mail.receipts, mail.payment_count * width)
    reads = onward(me.ledger_reads, slot * width)
    mail.payment_count += 1
    for column in vectors(me.inputs):
        store(receipts, column, load(reads, column))
        if me.pays_squares:
            z = load(me.ledger_traces, slot * width + column)
            store(owed, column, change_in_square(load(me.weights, column), R * z))
        else:
            store(owed, column, 0.0)
    if not me.pays_squares:
        bill = me.bill[0]
        bill.owed, bill.reward = owed, R
        for row in range(rows):
            bill.w = onward(me.weights, row * width)
            bill.z = onward(me.ledger_traces, (slot * rows + row) * width)
            call(me.payment, bill)
        if bill.failed:
            mail.status = Status.RAISED


@kernel
def _wake(me: NeuronState, mail: Mail, rows: int) -> None:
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
        slot, R = _slot(me, age), f32(reward.total)
        _learn(me, slot, R, rows)
        if me.payment:
            payment = mail.payments[mail.payment_count]
            payment.hops, payment.cause = me.hop * (reward.label + 1), reward.credited
            _pay(me, mail, slot, R, rows)
    if time_to_fire(me, mail):
        _fire(me, mail, rows)


@Entry
def wake_neuron(me: NeuronState, mail: Mail) -> None:
    if me.rows == 1:  # as a constant, it lets the compiler drop the loops over rows
        _wake(me, mail, 1)
    else:
        _wake(me, mail, me.rows)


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
            flips=traits.unit is bernoulli,
            pays_squares=traits.payment is squared_norm and rows == 1,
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
            earlier_update=np.zeros_like(weights),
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

    @property
    def update(self) -> NDArray[np.float32]:
        """`G`, the update gathered since the last firing, shaped like the weights."""
        me = self.me
        G = me.earlier_update + np.float32(me.last_reward) * me.ledger_traces[me.last_slot]
        return np.asarray(G[:, : me.inputs + 1])

    def learned(self) -> dict[str, NDArray[Any]]:
        return {"weights": self.weights}
