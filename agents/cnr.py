"""Zuters's Coupled-Weight Neural Reinforcement, as one bidder for each action and an arbiter.

A bidder sends the arbiter an **offer** for what it observes. The arbiter's spike is the winning
action. When the world pays for it, the arbiter sends every bidder a **verdict** that names the
offer it judged, so verdicts may come late or out of order.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.clock import Clock, ClockedAgent, clock_fields, first_wake, time_to_fire
from weightmax.agents.contract import (
    ALONE,
    CONSUMERS,
    NONE,
    Mail,
    Place,
    Ports,
    Reads,
    Status,
    payload,
    post_letter,
    send_spike,
)
from weightmax.agents.credit import (
    Firings,
    entry_of,
    firing_to_credit,
    firings_fields,
    note_firing,
    oldest_kept,
)
from weightmax.agents.optimizer import TOO_LARGE
from weightmax.agents.rng import draw, epsilon_greedy
from weightmax.jit.compile import Entry, f32, kernel
from weightmax.jit.structs import Bytes, Doubles, Key, Longs, Struct, Table, onward

OFFER = ("bid", "value", "observation")
BID, VALUE, OBSERVATION = range(OFFER_WIDTH := len(OFFER))
"""An offer. OBSERVATION is the number of the newest sensor spike that the bidder has read."""

VERDICT = ("centred reward", "target", "won", "pending offer")
REWARD, TARGET, WON, PENDING = range(VERDICT_WIDTH := len(VERDICT))
"""A verdict. PENDING is the bidder's own offer that won the step before, or NONE."""

ACTIVE_ABOVE = 0.5
_FADED = 1e-30
"""A trace is cut off here, long before it would become denormal and slow."""


@kernel
def _entry(me: Firings, firing: int) -> int:
    return entry_of(me, firing)[0]  # type: ignore[no-any-return]


@kernel
def _is_kept(me: Firings, firing: float) -> bool:
    return oldest_kept(me)[0] <= firing < me.firings[0]  # type: ignore[no-any-return]


class Rates(Struct):
    value_rate: float
    reward_share: float
    gate_rate: float
    threshold: float
    decay: float
    baseline_rate: float


class BidderState(Rates, Firings, Clock):
    inputs: int
    value: Doubles
    gate: Doubles
    used: Doubles
    seen: Doubles
    baseline: Doubles
    active: Bytes
    """A ring: the inputs that were on at each offer."""


@kernel
def _active_at(me: BidderState, offer: int) -> Bytes:
    return onward(me.active, _entry(me, offer) * me.inputs)


@kernel
def _offer(me: BidderState, mail: Mail) -> None:
    number = note_firing(me, ALONE, mail.now)[0]
    active, bid, total, count, observation = _active_at(me, number), 0.0, 0.0, 0, NONE
    for k in range(me.inputs):
        active[k] = mail.values[k] > ACTIVE_ABOVE
        observation = max(observation, mail.numbers[k])
        if active[k]:
            count += 1
            total += me.value[k]
            bid += me.value[k] if me.gate[k] > me.threshold else 0.0
    offer = post_letter(mail, CONSUMERS, number, OFFER_WIDTH)
    offer[BID], offer[OBSERVATION] = bid, observation
    offer[VALUE] = total / count if count else 0.5  # what an ordinary step pays, once centred


@kernel
def _faded(trace: float, decay: float) -> float:
    return trace * decay if trace > _FADED else 0.0


@kernel
def _learn(me: BidderState, offer: int, verdict: Doubles) -> None:
    r, won, active = verdict[REWARD], verdict[WON] > 0, _active_at(me, offer)
    value, gate, used, seen, baseline = me.value, me.gate, me.used, me.seen, me.baseline
    decay, baseline_rate, gate_rate = me.decay, me.baseline_rate, me.gate_rate
    for k in range(me.inputs):
        seen[k] = 1.0 if active[k] else _faded(seen[k], decay)
        baseline[k] += baseline_rate * seen[k] * (r - baseline[k])
        used[k] = 1.0 if active[k] and won else _faded(used[k], decay)
        gate[k] = min(max(gate[k] + gate_rate * (r - baseline[k]) * used[k], 0.0), 1.0)
    if won:
        _approach(value, active, me.inputs, r, me.reward_share * me.value_rate)
    if _is_kept(me, verdict[PENDING]):
        pending = _active_at(me, int(verdict[PENDING]))
        _approach(value, pending, me.inputs, verdict[TARGET], me.value_rate)


@kernel
def _approach(value: Doubles, active: Bytes, inputs: int, goal: float, rate: float) -> None:
    for k in range(inputs):
        if active[k]:
            value[k] += rate * (goal - value[k])


@Entry
def wake_bidder(me: BidderState, mail: Mail) -> None:
    for index in range(mail.arrived.count):
        letter = mail.arrived.heads[index]
        if letter.width == VERDICT_WIDTH and _is_kept(me, letter.number):
            _learn(me, letter.number, payload(mail.arrived, index))
    if time_to_fire(me, mail):
        _offer(me, mail)


class Offer(Struct):
    number: int
    observation: int
    value: float


class Decision(Struct):
    observation: int
    winner: int
    target: float
    paid: bool


class ArbiterState(Firings, Clock):
    key: Key
    bidders: int
    explore: float
    plain: float
    best: float
    offers: Table[Offer]
    bids: Doubles
    """The newest from each bidder."""
    decisions: Table[Decision]
    judged: Longs
    """A ring: at each decision, each bidder's offer, or NONE if that was out of date."""


@kernel
def _judged_at(me: ArbiterState, decision: int) -> Longs:
    return onward(me.judged, _entry(me, decision) * me.bidders)


@kernel
def _decide(me: ArbiterState, mail: Mail) -> None:
    number = note_firing(me, ALONE, mail.now)[0]
    decision, judged = me.decisions[_entry(me, number)], _judged_at(me, number)
    decision.observation, decision.paid = NONE, False
    for i in range(me.bidders):
        decision.observation = max(decision.observation, me.offers[i].observation)

    for i in range(me.bidders):
        judged[i] = me.offers[i].number
        if me.offers[i].observation < decision.observation:  # lost, late or silenced
            judged[i], me.bids[i] = NONE, 0.0

    winner, chance = epsilon_greedy(me.bids, me.bidders, me.explore, draw(me.key, number))
    decision.winner, decision.target = winner, me.offers[winner].value
    send_spike(mail, ALONE, number, winner, chance)


@kernel
def _step_before(me: ArbiterState, number: int) -> int:
    """The decision on the observation before: the one that was paid for, or else the last."""
    later, found = me.decisions[_entry(me, number)].observation, NONE
    for earlier in range(number - 1, oldest_kept(me)[0] - 1, -1):
        decision = me.decisions[_entry(me, earlier)]
        if decision.observation < later - 1:
            break
        if decision.observation < later:
            if decision.paid:
                return earlier
            found = max(found, earlier)
    return found


@kernel
def _announce(me: ArbiterState, mail: Mail, number: int, reward: float) -> None:
    decision, judged = me.decisions[_entry(me, number)], _judged_at(me, number)
    decision.paid = True
    last_winner, pending, before = NONE, NONE, _step_before(me, number)
    if before != NONE and judged[decision.winner] != NONE:
        last_winner = me.decisions[_entry(me, before)].winner
        pending = _judged_at(me, before)[last_winner]
    for i in range(me.bidders):
        if judged[i] != NONE:
            verdict = post_letter(mail, i, judged[i], VERDICT_WIDTH)
            verdict[REWARD] = 0.5 + 0.5 * (reward - me.plain) / (me.best - me.plain)
            verdict[TARGET], verdict[WON] = decision.target, i == decision.winner
            verdict[PENDING] = pending if i == last_winner else NONE


@Entry
def wake_arbiter(me: ArbiterState, mail: Mail) -> None:
    for index in range(mail.reward_count):
        reward = mail.rewards[index]
        reward.credited[:] = firing_to_credit(me, ALONE, reward.label[:], mail.now)
        if not abs(reward.total[0]) < TOO_LARGE:
            mail.status = Status.DIVERGED
        if reward.credited[0] != NONE:
            _announce(me, mail, reward.credited[0], reward.total[0] / reward.messages[0])
    for index in range(mail.arrived.count):
        letter, values = mail.arrived.heads[index], payload(mail.arrived, index)
        offer = me.offers[letter.link]
        if letter.width == OFFER_WIDTH and letter.number > offer.number:
            offer.number, offer.observation = letter.number, int(values[OBSERVATION])
            me.bids[letter.link], offer.value = values[BID], values[VALUE]
            mail.spiked = ALONE  # an offer is to the arbiter what a spike is to a neuron
    if time_to_fire(me, mail):
        _decide(me, mail)


def _kept(place: Place) -> int:
    """A verdict also reaches back to the step before the one that it names."""
    return 2 * place.ledger + (math.ceil(2 * place.step / place.period) if place.period else 2)


class Bidder(ClockedAgent):
    """The agent of one action. `constants` are the `cnr` settings."""

    me: BidderState

    def __init__(self, place: Place, constants: Mapping[str, Any]) -> None:
        inputs, kept = place.inputs, _kept(place)
        me = BidderState(
            **{name: constants[name] for name in Rates.__annotations__},
            **firings_fields(place, kept=kept),
            **clock_fields(place),
            inputs=inputs,
            value=np.full(inputs, constants["value_start"]),
            gate=np.full(inputs, constants["gate_start"]),
            used=np.zeros(inputs),
            seen=np.zeros(inputs),
            baseline=np.zeros(inputs),
            active=np.zeros((kept, inputs), np.uint8),
        )
        ports = Ports(
            first_wake=first_wake(place),
            reads=Reads.AT_SPIKES,
            letter_width=OFFER_WIDTH,
            letter_fields={"offer": OFFER},
            letters_per_wake=1,
        )
        super().__init__(wake_bidder, me, ports)

    @property
    def bids(self) -> NDArray[np.float64]:
        """What it would bid on each input alone."""
        return np.where(self.me.gate > self.me.threshold, self.me.value, 0.0)

    def learned(self) -> dict[str, NDArray[Any]]:
        return {"value": self.me.value, "gate": self.me.gate, "baseline": self.me.baseline}


class Arbiter(ClockedAgent):
    me: ArbiterState

    def __init__(self, place: Place, constants: Mapping[str, Any]) -> None:
        bidders, kept = place.inputs, _kept(place)
        me = ArbiterState(
            **firings_fields(place, kept=kept),
            **clock_fields(place),
            key=place.key,
            explore=constants["explore"],
            # Rewards travel as float32. Rounded alike, an ordinary step is centred exactly, and so
            # does not break the ties that make the first walks random.
            plain=f32(constants["plain"]),
            best=f32(constants["best"]),
            bidders=bidders,
            offers=Offer.table(bidders, number=NONE, observation=NONE),
            bids=np.zeros(bidders),
            decisions=Decision.table(kept),
            judged=np.zeros((kept, bidders), np.int64),
        )
        ports = Ports(
            first_wake=first_wake(place),
            open_rewards=place.open_rewards,
            reads=Reads.AT_ALARMS,
            numbers=False,
            letter_width=VERDICT_WIDTH,
            letter_fields={"verdict": VERDICT},
            # Queues come in powers of two, so up to twice `open_rewards` can be read at once.
            letters_per_wake=2 * place.open_rewards * bidders,
        )
        super().__init__(wake_arbiter, me, ports)
