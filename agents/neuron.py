"""A self-interested neuron: it fires, learns from the rewards it gets, and pays its suppliers.

In the paper's symbols: `w` weights, `x` inputs, `s` score, `z` eligibility trace, `R` reward,
`G` the update gathered since the last firing.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.clock import Clock, ClockedAgent, clock_fields, time_to_fire
from weightmax.agents.cohort import Alone, wake_alone
from weightmax.agents.contract import NONE, Mail, Place, Status
from weightmax.agents.credit import (
    Firings,
    firing_to_credit,
    firings_fields,
    learner_ports,
    note_firing,
    place_of,
)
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
from weightmax.agents.rng import draw
from weightmax.agents.units import Choice, bernoulli, flip, signed
from weightmax.jit.compile import Callback, Entry, call, f32, kernel
from weightmax.jit.hints import rarely, set_bits, span, vectors
from weightmax.jit.simd import load, padded, prefetch, splat, store, total
from weightmax.jit.structs import (
    Address,
    Float32,
    Floats,
    Int32,
    Ints,
    Key,
    Struct,
    Table,
    onward,
)


@dataclass(frozen=True)
class Traits:
    """How one neuron behaves, whatever its place."""

    unit: Entry | Callback
    payment: Entry | Callback | None
    schedule: Schedule
    adam: bool = True
    trace_decay: float = 0.0
    weight_decay: float = 0.0
    temperature: float = 1.0
    noise: float = 1.0
    norm: float = 2.0
    entropy: float = 0.0
    """It adds this much of a firing's surprise, `-log Pr(output)`, to that firing's reward."""


class NeuronState(Choice, Optimizer, Clock, Firings):
    unit: Address
    payment: Address
    # The commonest units and payment rule are inlined rather than called.
    flips: bool
    pays_squares: bool
    tails: Float32
    key: Key
    inputs: Int32
    width: Int32
    """Of a row: the inputs, the bias and padding."""
    hop: Int32
    inverse_temperature: Float32
    """1 / temperature."""
    trace_decay: Float32
    weight_decay: Float32
    entropy: Float32
    trace_cleared: bool
    bill: Table[Bill]
    # G is `last_reward` times the trace in `last_slot`, plus `earlier_update` if `paid_twice`.
    # Most firings are paid once, and so G is seldom written out.
    last_reward: Float32
    last_slot: Int32
    paid_twice: bool
    earlier_update: Floats
    # The ledger is a ring. Its newest trace is `z`, unless a reset has cleared that.
    ledger_traces: Floats
    ledger_reads: Ints
    ledger_bonuses: Floats


@kernel
def _step_and_sum(me: NeuronState, mail: Mail, rows: int) -> None:
    """A firing starts: step along G, and weigh the inputs."""
    x, w, width, shrink = mail.values, me.weights, me.width, f32(2) * me.weight_decay
    rate, epsilon = begin_step(me, mail.now)
    R, paid_z = me.last_reward, onward(me.ledger_traces, me.last_slot * rows * width)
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
        me.drive[row] = total(wx) * me.inverse_temperature
    me.last_reward, me.paid_twice = 0, False


@kernel
def _choose(me: NeuronState, mail: Mail, rows: int) -> None:
    for row in range(rows):
        if rarely(not abs(me.drive[row]) < f32(TOO_LARGE)):
            mail.status = Status.DIVERGED
    me.random_bits = draw(me.key, me.firings)
    if rarely(not me.flips):
        call(me.unit, me)
        if me.failed:
            mail.status = Status.RAISED
    else:
        flip(me, me.tails)


@kernel
def _remember_and_spike(me: NeuronState, mail: Mail, rows: int) -> None:
    x, width, size = mail.values, me.width, rows * me.width
    old_z = onward(me.ledger_traces, me.newest * size)
    mail.spike_number = note_firing(me, mail.now)
    z = onward(me.ledger_traces, me.newest * size)
    decay = f32(0) if me.trace_cleared else me.trace_decay
    me.trace_cleared = False
    for row in range(rows):
        s = me.score[row] * me.inverse_temperature
        for column in vectors(width):
            i = row * width + column
            store(z, i, flushed(decay * load(old_z, i)) + s * load(x, column))
            prefetch(z, size + i)
    if me.payment:
        reads = onward(me.ledger_reads, me.newest * width)
        for column in vectors(me.inputs):
            store(reads, column, load(mail.numbers, column))
            prefetch(reads, width + column)
    me.last_slot = me.newest  # any would do while `last_reward` is 0, and this one is in cache
    if rarely(me.entropy != 0):
        me.ledger_bonuses[me.newest] = -me.entropy * math.log(max(me.probability, 1e-30))

    mail.spike_values[0] = me.output
    mail.probability = me.probability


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
    if rarely(not me.pays_squares):
        bill = me.bill[0]
        bill.owed, bill.reward = owed, R
        for row in range(rows):
            bill.w = onward(me.weights, row * width)
            bill.z = onward(me.ledger_traces, (slot * rows + row) * width)
            call(me.payment, bill)
        if bill.failed:
            mail.status = Status.RAISED


@kernel
def _read_mail(me: NeuronState, mail: Mail, rows: int) -> None:
    if mail.reset:
        me.trace_cleared = True
    for index in span(0, mail.reward_count):
        reward = mail.rewards[index]
        reward.credited = firing_to_credit(me, reward.label, mail.now)
        if rarely(reward.credited == NONE):
            continue
        if rarely(not abs(reward.total) < TOO_LARGE):
            mail.status = Status.DIVERGED
        slot, R = place_of(me, reward.credited), f32(reward.total)
        if rarely(me.entropy != 0):
            R += f32(reward.messages) * me.ledger_bonuses[slot]
        _learn(me, slot, R, rows)
        if me.payment:
            payment = mail.payments[mail.payment_count]
            payment.hops, payment.cause = me.hop * (reward.label + 1), reward.credited
            _pay(me, mail, slot, R, rows)


class Neurons(Struct):
    """A `Cohort`, with its states typed."""

    count: int
    states: list[NeuronState]
    mails: list[Mail]


@kernel
def _wake(cohort: Neurons, one_row: bool) -> None:
    firing = 0
    for i in span(0, cohort.count):
        me, mail = cohort.states[i], cohort.mails[i]
        _read_mail(me, mail, 1 if one_row else me.rows)
        firing |= time_to_fire(me, mail) << i
    for i in set_bits(firing):
        me, mail = cohort.states[i], cohort.mails[i]
        _step_and_sum(me, mail, 1 if one_row else me.rows)
    for i in set_bits(firing):
        me, mail = cohort.states[i], cohort.mails[i]
        _choose(me, mail, 1 if one_row else me.rows)
    for i in set_bits(firing):
        me, mail = cohort.states[i], cohort.mails[i]
        _remember_and_spike(me, mail, 1 if one_row else me.rows)


@Entry
def wake_neurons(cohort: Neurons) -> None:
    _wake(cohort, True)


@Entry
def wake_neurons_of_many_rows(cohort: Neurons) -> None:
    _wake(cohort, False)


class Neuron(ClockedAgent):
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
            **firings_fields(place, place.ledger),
            drive=np.zeros(rows),
            score=np.zeros(rows),
            rows=rows,
            noise=traits.noise,
            unit=traits.unit.address,
            payment=payment,
            flips=traits.unit in (bernoulli, signed),
            tails=-(traits.unit is signed),
            pays_squares=traits.payment is squared_norm and rows == 1,
            key=place.key,
            inputs=place.inputs,
            width=width,
            hop=place.counts_hops,
            inverse_temperature=1 / traits.temperature,
            trace_decay=traits.trace_decay,
            weight_decay=traits.weight_decay,
            entropy=traits.entropy,
            bill=Bill.table(1, norm=traits.norm, inputs=place.inputs),
            earlier_update=np.zeros_like(weights),
            ledger_traces=np.zeros((place.ledger, rows, width), np.float32),
            ledger_reads=np.zeros((place.ledger if payment else 0, width), np.int32),
            ledger_bonuses=np.zeros(place.ledger if traits.entropy else 0),
        )
        entry = wake_neurons if rows == 1 else wake_neurons_of_many_rows
        super().__init__(entry, me, learner_ports(place))

    @property
    def cohort_handler(self) -> tuple[int, int]:
        return self.entry.address, self.me.address

    @functools.cached_property
    def handler(self) -> tuple[int, int]:
        self._alone = Alone(count=1, states=[self.me.address], handler=self.entry.address)
        self._alone.mails = [Mail()]
        return wake_alone.address, self._alone.address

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
