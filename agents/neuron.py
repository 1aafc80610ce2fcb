"""A self-interested neuron: it fires, learns from the rewards it gets, and pays its suppliers.

The equations are in `rule.py`, with the symbols that are used here. This file is how they are run:
for a block of up to sixteen neurons at once. What each neuron has one of, such as its rate or its
last reward, is one vector across the block. What it has for each input is a row of its own, and
work on rows loops over the lanes that are due.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from weightmax.agents import rule
from weightmax.agents.clock import Clock, clock_fields, column, skip_missed_beats, time_to_fire
from weightmax.agents.contract import (
    NONE,
    Agent,
    Mail,
    Place,
    Status,
    amounts_of,
    copy_into,
    copy_of,
    send_spike,
    stop,
)
from weightmax.agents.credit import (
    choose_late_rewards,
    entry_of,
    firing_to_credit,
    firings_fields,
    learner_ports,
    passing_on,
)
from weightmax.agents.economy import Economy, charge, economy_fields
from weightmax.agents.leak import Leak, integrate
from weightmax.agents.ledger import (
    Inputs,
    allocate,
    as_trace,
    find_trace,
    inputs_of,
    keeps_values,
    record,
    trace_at,
    unshare,
)
from weightmax.agents.optimizer import (
    TOO_LARGE,
    Schedule,
    begin_step,
    direction,
    optimizer_fields,
)
from weightmax.agents.payments import squared_norm
from weightmax.agents.replaced import (
    Learners,
    OwnRule,
    call_payment_rule,
    call_trace_rule,
    call_update_rule,
    rule_fields,
    struct_for,
)
from weightmax.agents.rng import draw
from weightmax.agents.units import Choice, bernoulli, flip, signed
from weightmax.jit.arena import aligned_zeros
from weightmax.jit.compile import Entry, call, f32, kernel
from weightmax.jit.hints import halves, prefetch, rarely, set_bits, span, vectors
from weightmax.jit.simd import (
    HALF,
    LANES,
    bits,
    convert,
    gather,
    load,
    load_half,
    magnitude,
    padded,
    put,
    scratch,
    store,
    times,
    totals,
    where,
    zeros_like,
)
from weightmax.jit.structs import (
    Address,
    Float32,
    Floats,
    LaneDoubles,
    LaneFloats,
    LaneInts,
    LaneKeys,
    State,
    Struct,
    onward,
)


@dataclass(frozen=True)
class Traits:
    """How one neuron behaves, whatever its place.

    A number that is added here reaches the kernels through a field of the same name in `Neurons`.
    """

    unit: Entry | OwnRule
    payment: Entry | OwnRule | None
    schedule: Schedule
    trace: OwnRule | None = None
    update: OwnRule | None = None
    adam: bool = True
    trace_decay: float = 0.0
    weight_decay: float = 0.0
    temperature: float = 1.0
    noise: float = 1.0
    norm: float = 2.0
    entropy: float = 0.0
    """It adds this much of a firing's surprise, `-log Pr(output)`, to that firing's reward."""
    leak: float = 0.0
    reset: bool = False
    spike_price: float = 0.0
    spike_budget: float | None = None


class Neurons(Learners, Clock, Economy):
    """The state of a block. Weights and their moments are `[lane, row, input]`."""

    weight_decay: LaneFloats
    noise: LaneFloats
    inverse_temperature: LaneFloats
    key: LaneKeys
    most_inputs: int
    income: LaneDoubles
    spikes: LaneInts
    sends_actively: bool
    """Every output but 0 is sent, and so is a spike. Otherwise only those above 0 count."""
    tallying: bool
    """Under SGD, `mean` is to sum the gradients."""
    # By lane and input, if any weight has a rate of its own or a sign
    constrained: bool
    input_rates: Floats
    input_signs: Floats
    leaks: bool
    leaky: Leak
    # The commonest units and payment rule are inlined. Any other is called, lane by lane.
    flips: bool
    tails: Float32
    """What a unit that `flips` a coin outputs when it does not output 1."""
    unit: Address
    choice: Choice
    pays_squares: bool
    # One firing: a vector for each row
    drive: Floats
    score: Floats
    # The trace and the update of the lane that Python has `asked` about
    asked: int
    written: Floats


@Entry
def wake_neurons(me: Neurons, mail: Mail) -> None:
    me.trace_cleared |= mail.reset & mail.lanes
    if rarely(me.leaks):
        me.leaky.cleared |= mail.reset & mail.lanes
    if rarely(me.holds_back):
        choose_late_rewards(me, mail)
    for index in span(0, mail.reward_count):
        _take_rewards(me, mail, index)
    firing = time_to_fire(me, mail)
    if firing:
        x = mail.values, mail.stride
        if rarely(me.leaks):
            me.leaky.firing, x = firing, (me.leaky.sums, me.width)
            call(me.leaky.integrate, me.leaky, mail)
        _step_and_sum(me, mail, firing, x)
        output, probability = _choose(me, mail, firing)
        for row in span(0, me.rows):
            store(me.score, row * LANES, load(me.score, row * LANES) * me.inverse_temperature[:])
        number = record(me, mail, firing, x, me.score, probability)
        if rarely(me.own_traces):
            call_trace_rule(me, mail, firing, x, me.score, output)
        if rarely(me.keeps_firings):
            for lane in set_bits(firing):
                me.outputs[me.newest[lane]] = output[lane]
        me.trace_cleared &= ~firing
        send_spike(mail, firing, number, output, probability)
        spiked = firing & (bits(output != 0) if me.sends_actively else bits(output > 0))
        put(me.spikes, spiked, me.spikes[:] + 1)
        # The next step reads this entry even if no reward comes, so name one that is in cache.
        put(me.last_entry, firing, me.newest[:])
        if rarely(me.leaks):
            me.leaky.cleared |= spiked & me.leaky.resets
        if rarely(me.priced):
            put(me.last_reward, spiked, charge(me, firing, spiked))
            if me.update_rule:
                call_update_rule(me, mail, spiked)
                put(me.last_reward, spiked, 0.0)


@kernel
def _take_rewards(me: Neurons, mail: Mail, index: int) -> None:
    rewards, payment = mail.rewards[index], mail.payments[index]
    lanes, total, label = rewards.lanes & mail.lanes, rewards.total[:], rewards.label[:]
    firing = firing_to_credit(me, lanes, label, mail.now)
    put(rewards.credited, lanes, firing)
    lanes &= bits(firing != NONE)
    stop(mail, lanes & ~bits(magnitude(total) < TOO_LARGE), Status.DIVERGED)
    put(me.income, lanes, me.income[:] + total)
    entry, R = where(lanes, entry_of(me, firing), 0), convert(total, np.float32)
    if rarely(me.entropy[0] != 0):
        R += times(convert(rewards.messages[:], np.float32), gather(me.bonuses, entry))
    _add_to_update(me, lanes, R, entry)
    replaced = lanes if me.update_rule else 0
    if rarely(replaced != 0):
        call_update_rule(me, mail, replaced)
    if me.payment:
        if rarely(me.holds_back):
            lanes &= passing_on(me, mail, index)
        mail.payment_count = max(mail.payment_count, index + 1)
        payment.lanes |= lanes
        payment.receipts = me.receipts
        put(payment.hops, lanes, (label + 1) * int(me.counts_hops))
        put(payment.cause, lanes, firing)
        _pay(me, mail, index, lanes)
    if rarely(replaced != 0):
        put(me.last_reward, replaced, 0.0)


@kernel
def _add_to_update(me: Neurons, lanes: int, R: Any, entry: Any) -> None:
    """The newest reward is only noted, for `_step_row` to add. So add the one that it replaces."""
    again = lanes & bits(me.last_reward[:] != 0)
    for lane in set_bits(again):
        for row in span(0, me.rows):
            G = onward(me.earlier_update, (lane * me.rows + row) * me.width)
            earlier_R, z = me.last_reward[lane], find_trace(me, me.last_entry[lane], row)
            for i in vectors(me.width):
                store(G, i, load(G, i) + rule.update(earlier_R, trace_at(me, z, i)))
    me.paid_twice |= again
    put(me.last_reward, lanes, R)
    put(me.last_entry, lanes, entry)


@kernel
def _pay(me: Neurons, mail: Mail, index: int, lanes: int) -> None:
    """For each lane's last reward."""
    for lane in set_bits(lanes):
        R, entry, owed = me.last_reward[lane], me.last_entry[lane], amounts_of(mail, index, lane)
        mail.payments[index].receipts_row[lane] = me.copies[entry]
        for i in vectors(me.most_inputs):  # The post will want them next, and they may be old.
            prefetch(me.receipts, me.copies[entry] * me.width + i)
        if me.pays_squares:
            w, z = onward(me.weights, lane * me.width), find_trace(me, entry, 0)
            for i in vectors(me.most_inputs):
                store(owed, i, rule.payment(load(w, i), R, trace_at(me, z, i)))
        else:
            call_payment_rule(me, mail, lane, owed)


@kernel
def _step_and_sum(me: Neurons, mail: Mail, lanes: int, x: Inputs) -> None:
    """A firing starts: step along G, and weigh the inputs."""
    sums = scratch(np.float32, HALF)
    steps = rates, epsilons = scratch(np.float32, 1), scratch(np.float32, 1)
    rates[:], epsilons[:] = begin_step(me, lanes, mail.now)
    # The same step is compiled three times, so that the usual loops have no branches.
    usual = lanes & ~me.paid_twice if me.adam and not me.constrained else 0
    traced = usual if me.keeps_traces else 0
    for row in span(0, me.rows):
        for lane in set_bits(traced):
            _step_row(me, x, lane, row, steps, sums, usual=True, keeps_traces=True)
        for lane in set_bits(usual & ~traced):
            _step_row(me, x, lane, row, steps, sums, usual=True, keeps_traces=False)
        for lane in set_bits(lanes & ~usual):
            _step_row(me, x, lane, row, steps, sums, usual=False, keeps_traces=me.keeps_traces)
        drive = where(lanes, totals(sums), 0.0) * me.inverse_temperature[:]
        stop(mail, lanes & ~bits(magnitude(drive) < TOO_LARGE), Status.DIVERGED)
        store(me.drive, row * LANES, drive)
    put(me.last_reward, lanes, 0.0)
    me.paid_twice &= ~lanes


@kernel
def _step_row(
    me: Neurons,
    inputs: Inputs,
    lane: int,
    row: int,
    steps: tuple[Floats, Floats],
    sums: Floats,
    usual: bool,
    keeps_traces: bool,
) -> None:
    """Leaves `w·x` for the new weights in `sums`, as half a vector of partial sums.

    Adam's root and division take most of a run's time, so the row goes by halves and spends few on
    padding. Two sums take turns, which gives the order of a sum over whole vectors.
    """
    R, (kept, s) = me.last_reward[lane], find_trace(me, me.last_entry[lane], row)
    x, weight_decay = inputs_of(inputs, lane), me.weight_decay[lane]
    rate, epsilon, start = steps[0][lane], steps[1][lane], (lane * me.rows + row) * me.width
    weights, earlier = onward(me.weights, start), onward(me.earlier_update, start)
    mean, mean_square = onward(me.mean, start), onward(me.mean_square, start)
    wx = other_wx = zeros_like(load_half(x, 0))
    for i in halves(me.most_inputs + 1):
        w, z = load_half(weights, i), as_trace(keeps_traces, load_half(kept, i), s)
        G = rule.gradient(rule.update(R, z), w, weight_decay)
        if not usual and me.paid_twice >> lane & 1:
            G += load_half(earlier, i)
            store(earlier, i, zeros_like(G))
        if usual or me.adam:
            G = direction(mean, mean_square, i, G, epsilon)
        elif me.tallying:
            store(mean, i, load_half(mean, i) + G)
        if usual or not me.constrained:
            w += rate * G
        else:
            w += rate * load_half(me.input_rates, lane * me.width + i) * G
            w = where(w * load_half(me.input_signs, lane * me.width + i) < 0, 0.0, w)
        store(weights, i, w)
        wx, other_wx = other_wx, wx + w * load_half(x, i)
    store(sums, lane * HALF, wx + other_wx)


@kernel
def _choose(me: Neurons, mail: Mail, lanes: int) -> tuple[Any, Any]:
    """Sample the outputs, and return them with their probabilities."""
    random_bits = draw(me.key[:], me.firings[:])
    if me.flips:
        output, me.score[:], probability = flip(me.drive[:], random_bits, me.tails)
        return output, probability
    choice, outputs, probabilities = me.choice, scratch(np.float32, 1), scratch(np.float32, 1)
    outputs[:] = probabilities[:] = 0.0
    for lane in set_bits(lanes):
        choice.random_bits, choice.noise, choice.failed = random_bits[lane], me.noise[lane], False
        for row in span(0, me.rows):
            choice.drive[row] = me.drive[row * LANES + lane]
        choice.lane = lane
        call(me.unit, choice)
        stop(mail, choice.failed << lane, Status.RAISED)
        for row in span(0, me.rows):
            me.score[row * LANES + lane] = choice.score[row]
        outputs[lane], probabilities[lane] = choice.output, choice.probability
    return outputs[:], probabilities[:]


@Entry
def write_out(me: Neurons) -> None:
    """`z` and `G` are seldom stored whole, so they are worked out for whoever wants to look."""
    lane, size = me.asked, me.rows * me.width
    kept, R = f32(~me.trace_cleared >> lane & 1), me.last_reward[lane]
    for row in span(0, me.rows):
        z, paid_z = find_trace(me, me.newest[lane], row), find_trace(me, me.last_entry[lane], row)
        for i in vectors(me.width):
            at = row * me.width + i
            store(me.written, at, kept * trace_at(me, z, i))
            G = load(me.earlier_update, lane * size + at) + rule.update(R, trace_at(me, paid_z, i))
            store(me.written, size + at, G)


def _constraints(places: Sequence[Place], width: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each lane's row of `input_rates` and of `input_signs`, or no rows if none has any."""
    given = any(own.input_rates is not None or own.input_signs is not None for own in places)
    rates, signs = np.ones((len(places) if given else 0, width)), np.zeros((len(places), width))
    for lane, own in enumerate(places):
        for rows, row in [(rates, own.input_rates), (signs, own.input_signs)]:
            if row is not None:
                rows[lane, : own.inputs] = row
    return rates, signs[: len(rates)]


class Neuron(Agent):
    """One lane of a block. It has one to itself unless it is given to `share_block` first."""

    lane = 0

    def __init__(self, place: Place, traits: Traits) -> None:
        self.place, self.traits = place, traits  # keeps a user's rules alive
        self._payment = traits.payment if place.pays else None
        self.ports = learner_ports(place, self._payment is not None, not place.has_deadline)
        self.block_key = (
            (traits.unit, self._payment, traits.adam, traits.schedule.steps),
            (traits.entropy != 0, traits.trace_decay != 0, traits.leak != 0),
            (traits.spike_price != 0, traits.spike_budget is None, traits.trace, traits.update),
            (len(place.weights), padded(place.inputs + 1), place.credit, place.counts_hops),
            (place.period > 0, place.poisson, place.step, place.fade > 0),
        )

    @classmethod
    def share_block(cls, agents: Sequence[Self]) -> None:
        places, traits = column(agents, "place"), column(agents, "traits")
        place, unit, payment = places[0], traits[0].unit, agents[0]._payment
        trace, update = traits[0].trace, traits[0].update
        rows, width = len(place.weights), padded(place.inputs + 1)
        weights = np.zeros((len(agents), rows, width), np.float32)
        for lane, own in enumerate(places):
            weights[lane, :, : own.inputs + 1] = own.weights
        input_rates, input_signs = _constraints(places, width)
        numbers = [field.name for field in fields(Traits) if field.name in Neurons.lane_fields]
        me = Neurons(
            **optimizer_fields(weights, traits[0].adam, column(traits, "schedule"), place.step),
            **clock_fields(*places),
            **firings_fields(*places),
            **economy_fields(column(traits, "spike_price"), column(traits, "spike_budget")),
            **{name: column(traits, name) for name in numbers},
            sends_actively=place.fade > 0,
            leaks=traits[0].leak != 0,
            inverse_temperature=1 / np.array(column(traits, "temperature")),
            key=column(places, "key"),
            inputs=column(places, "inputs"),
            most_inputs=max(column(places, "inputs")),
            rows=rows,
            width=width,
            constrained=input_rates.size > 0,
            input_rates=input_rates,
            input_signs=input_signs,
            flips=unit in (bernoulli, signed),
            tails=-1 if unit is signed else 0,
            choice=struct_for(unit, weights, Choice, drive=[0] * rows, score=[0] * rows, rows=rows),
            pays_squares=payment is squared_norm and rows == 1 and update is None,
            **rule_fields(weights, trace, update, payment),
            drive=np.zeros(rows * LANES),
            score=np.zeros(rows * LANES),
            written=np.zeros((2, rows, width)),
            keeps_traces=traits[0].trace_decay != 0 or trace is not None,
            keeps_receipts=payment is not None,
        )
        me.unit = 0 if me.flips else unit.address
        me.last_entry = me.newest
        if me.leaks:
            me.leaky = Leak(
                leak=column(traits, "leak"),
                inputs=me.inputs,
                integrate=integrate.address,
                resets=sum(own.reset << lane for lane, own in enumerate(traits)),
                sums=np.zeros((len(agents), width)),
            )
        allocate(me, places)
        me.earlier_update = aligned_zeros(weights.shape, np.float32)
        for lane, agent in enumerate(agents):
            agent.block, agent.lane = me, lane

    @cached_property
    def block(self) -> Neurons:
        self.share_block([self])
        return self.block

    @property
    def handler(self) -> tuple[int, int]:
        return wake_neurons.address, self.block.address

    def missed_alarm(self, earliest: int) -> int:
        return skip_missed_beats(self.block, earliest, self.lane)

    @property
    def weights(self) -> NDArray[np.float32]:
        """`[row, input]`, the bias last."""
        return self._unpadded(self.block.weights, self.lane)

    @property
    def trace(self) -> NDArray[np.float32]:
        """The eligibility trace `z`, shaped like the weights."""
        return self._written_out(0)

    @property
    def update(self) -> NDArray[np.float32]:
        """`G`, the update gathered since the last firing, shaped like the weights."""
        return self._written_out(1)

    @property
    def firings(self) -> int:
        """How often it has chosen an output."""
        return int(self.block.firings[self.lane])

    @property
    def spikes(self) -> int:
        """How many of those outputs were above 0, or with active spikes, were not 0."""
        return int(self.block.spikes[self.lane])

    @property
    def income(self) -> float:
        """The sum of the rewards that it has credited to its firings."""
        return float(self.block.income[self.lane])

    @property
    def price(self) -> float:
        """What its next spike will cost it."""
        return float(self.block.price[self.lane])

    def tally(self) -> NDArray[np.float32]:
        """Under SGD, a live view of the sum of the gradients that it steps along from now on."""
        self.block.tallying = True
        return self._unpadded(self.block.mean, self.lane)

    def learned(self) -> dict[str, NDArray[Any]]:
        return {"weights": self.weights} | self.own_state()

    def own_state(self) -> State:
        """Live views of what its unit and rules remember: one number, or one for each weight."""
        me, traits, found = self.block, self.traits, {}
        rules = traits.unit, traits.trace, traits.update, self._payment
        structs = me.choice, me.trace_row, me.update_row, me.payment_row
        for own, struct in zip(rules, structs, strict=True):
            for name in getattr(own, "state_names", ()):
                numbers = struct.state[name][self.lane, ...]
                found[name] = numbers[:, : self.place.inputs + 1] if numbers.ndim else numbers
        return found

    def _written_out(self, which: int) -> NDArray[np.float32]:
        self.block.asked = self.lane
        write_out(self.block)
        return self._unpadded(self.block.written, which).copy()

    def _unpadded(self, rows: NDArray[Any], index: Any) -> NDArray[Any]:
        return rows[index, ..., : self.place.inputs + 1]

    def _arrays(self, shared: bool) -> State:
        """Firing `k` is entry `k % place.ledger` of the ledger's arrays.

        All are live views, except those of the copies if the entries may still have `shared` ones.
        """
        me, lane = self.block, self.lane
        ledger = slice(me.first_entry[lane], me.first_entry[lane] + me.kept[lane])
        copies = me.copies[ledger] if shared else ledger
        arrays = {name: getattr(me, name)[lane, ...] for name in _STORED_NUMBERS}
        arrays |= {name: self._unpadded(getattr(me, name), lane) for name in _STORED_ROWS}
        arrays |= {name: getattr(me, name)[ledger] for name in _STORED_BY_ENTRY}
        arrays |= {f"state.{name}": array for name, array in self.own_state().items()}
        if me.keeps_traces:
            arrays["traces"] = self._unpadded(me.traces, ledger)
        if keeps_values(me):
            arrays["values"] = self._unpadded(me.values, copies)
        if me.keeps_receipts:
            arrays["receipts"] = me.receipts[copies, : self.place.inputs]
        if me.leaks:
            arrays["input_sums"] = self._unpadded(me.leaky.sums, lane)
        if me.budgeted:
            arrays["price"] = me.price[lane, ...]
        return {name: array for name, array in arrays.items() if array.size}

    def _flags(self) -> dict[str, Struct]:
        """The stored sets of lanes, and what holds each."""
        me = self.block
        return dict.fromkeys(_STORED_FLAGS, me) | ({"cleared": me.leaky} if me.leaks else {})

    def state(self) -> State:
        me, lane = self.block, self.lane
        flags = {
            name: np.array(getattr(owner, name) >> lane & 1, bool)
            for name, owner in self._flags().items()
        }
        last_entry = np.array(me.last_entry[lane] - me.first_entry[lane])
        return copy_of(self._arrays(shared=True)) | flags | {"last_entry": last_entry}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        me, lane = self.block, self.lane
        extra = {name: np.zeros((), int) for name in (*self._flags(), "last_entry")}
        unshare(me, len(me.weights))
        copy_into(self._arrays(shared=False) | extra, state)
        for name, owner in self._flags().items():
            setattr(owner, name, getattr(owner, name) & ~(1 << lane) | bool(extra[name]) << lane)
        first, kept = me.first_entry[lane], me.kept[lane]
        me.newest[lane] = first + (me.firings[lane] - 1) % kept
        me.last_entry[lane] = first + extra["last_entry"] % kept


_STORED_NUMBERS = (
    "firings",
    "spikes",
    "income",
    "next_beat",
    "beta1_power",
    "beta2_power",
    "last_reward",
)
_STORED_ROWS = ("weights", "mean", "mean_square", "earlier_update")
_STORED_BY_ENTRY = ("scores", "bonuses", "outputs", "fired_at")
_STORED_FLAGS = ("waiting", "trace_cleared", "paid_twice")
