"""Rewards: sending an agent's payments, and keeping what arrives until its payee can read it.

Rewards that wait under one label are summed. While a lane has one such sum, it lies in the block's
mailbox, where sixteen are handled at once. With more labels, or rewards that travel singly, the
lane uses its queue (`waiting.py`) until that is empty again.
"""

from typing import Any

import numpy as np

from weightmax.agents.contract import NONE, Mail, Payment, amounts_of
from weightmax.jit.compile import i32, kernel, routine
from weightmax.jit.hints import lowest_bit, prefetch, rarely, set_bits, span, vectors
from weightmax.jit.simd import (
    LANES,
    bits,
    convert,
    load,
    load_lanes,
    put,
    scratch,
    splat,
    store,
    total,
    where,
)
from weightmax.jit.structs import Floats, Ints, Table, onward
from weightmax.runtime.post.calendar import Due, Event, release_page, schedule, take_page
from weightmax.runtime.post.layout import Batch, Mailbox, Post, RewardLine, Segment
from weightmax.runtime.post.mailboxes import new_batch, release_batch, send_singly, wake
from weightmax.runtime.post.message_log import log_expired, log_single_rewards, log_steady_rewards
from weightmax.runtime.post.waiting import drop_oldest, enqueue, index_of, oldest

_VECTORS = 4
"""Rewards are worked out for this many vectors, and only then gone through one by one. The
processor then guesses wrongly at the end of one loop and not of four. Their set fits an int64."""

# Sending


@kernel
def send_payment(post: Post, block: int, mail: Mail, index: int) -> None:
    box, payment = post.boxes[block], mail.payments[index]
    if rarely(post.log.on):
        log_steady_rewards(post, block, mail, index)
    for segment in span(box.first_pay, box.end_pay):
        _pay_segment(post, post.pays[segment], mail, index)
    if payment.lanes & box.pays_by_slot:
        _pay_by_slot(post, box, mail, index)
    for lane in set_bits(payment.lanes & box.pays_singly):
        _pay_singly(post, block, mail, index, lane)


@kernel
def _receipts(payment: Payment, mail: Mail, lane: int) -> Ints:
    return onward(payment.receipts, payment.receipts_row[lane] * mail.width)


@kernel
def _worth_sending(box: Mailbox, amount: Any, receipt: Any) -> Any:
    return bits(receipt > NONE) & (-1 if box.exact else bits(amount != 0))


@kernel
def _open_batch(post: Post, line: RewardLine) -> Batch:
    if rarely(line.opened_at != post.now):
        line.opened_at, line.batch = post.now, new_batch(post)
        post.batches[line.batch].value[:] = post.batches[line.batch].messages[:] = 0
        schedule(post.calendar, post.now + line.delay, Due.REWARDS, line.block, line.batch)
    return post.batches[line.batch]


@kernel
def _send_apart(post: Post, line: RewardLine, lane: int, label: int, amount: float) -> None:
    """A batch has room for one label in each lane, so a reward with another travels singly."""
    payee = line.block * LANES + lane
    schedule(post.calendar, post.now + line.delay, Due.REWARD, payee, label).value = amount


@kernel
def _pay_segment(post: Post, segment: Segment, mail: Mail, index: int) -> None:
    """Payers whose rewards have the same labels take turns together, to check the labels once."""
    payment, line = mail.payments[index], post.reward_lines[segment.target]
    payers, rows, hops = payment.lanes & segment.lanes, payment.receipts_row, payment.hops
    while payers:
        batch, first = _open_batch(post, line), lowest_bit(payers)
        other_rows = payers & bits(rows[:] != rows[first])
        others = other_rows if post.by_receipt else payers & bits(hops[:] != hops[first])
        alike = payers & (others & -others) - 1  # those below the lowest of the others, or all
        payers &= ~alike
        receipt = _segment_receipts(segment, payment, mail, first)
        label = receipt if post.by_receipt else splat(i32(hops[first]))
        # The inputs whose receipts name a spike. If that differs by lane, it is checked below.
        named = segment.inputs if alike & other_rows else bits(receipt > NONE)
        sums, messages = batch.value[:], batch.messages[:]
        joins = named & bits((messages == 0) | (batch.number[:] == label))
        put(batch.number, joins, label)
        for lane in set_bits(alike):
            amount = _segment_amounts(segment, mail, index, lane, joins, alike & other_rows != 0)
            sums += convert(amount, np.float64)
            messages += convert(amount != 0, np.int32)
        batch.value[:], batch.messages[:] = sums, messages
        for lane in set_bits(alike if rarely(joins != named) else 0):
            amount = _segment_amounts(segment, mail, index, lane, ~joins, True)
            for i in set_bits(bits(amount != 0)):
                _send_apart(post, line, i, label[i], amount[i])


@kernel
def _segment_receipts(segment: Segment, payment: Payment, mail: Mail, lane: int) -> Any:
    return load_lanes(_receipts(payment, mail, lane), segment.start, segment.inputs, NONE)


@kernel
def _segment_amounts(
    segment: Segment, mail: Mail, index: int, lane: int, inputs: int, only_named: bool
) -> Any:
    """What one lane owes for some `inputs`, with 0 for the rest."""
    inputs &= segment.masks[lane]
    amount = load_lanes(amounts_of(mail, index, lane), segment.start, inputs, 0) * segment.gain
    if only_named:
        return where(_segment_receipts(segment, mail.payments[index], mail, lane) > NONE, amount, 0)
    return amount


@routine
def _pay_by_slot(post: Post, box: Mailbox, mail: Mail, index: int) -> None:
    places, labels = scratch(np.int32, _VECTORS), scratch(np.int32, _VECTORS)
    owed, payment = scratch(np.float32, _VECTORS), mail.payments[index]
    sent = at = 0
    for lane in set_bits(payment.lanes & box.pays_by_slot):
        amounts, receipts = amounts_of(mail, index, lane), _receipts(payment, mail, lane)
        for start in vectors(box.inputs):
            slot, receipt = box.first_slot + lane * box.width + start, load(receipts, start)
            amount, place = load(amounts, start) * load(post.gains, slot), load(post.pay_to, slot)
            sent |= (_worth_sending(box, amount, receipt) & bits(place != NONE)) << at
            store(places, at, place)
            store(labels, at, receipt if post.by_receipt else splat(i32(payment.hops[lane])))
            store(owed, at, amount)
            at += LANES
            if at == _VECTORS * LANES:
                _add_to_batches(post, sent, places, labels, owed)
                sent = at = 0
    _add_to_batches(post, sent, places, labels, owed)


@kernel
def _add_to_batches(post: Post, sent: int, places: Ints, labels: Ints, owed: Floats) -> None:
    for i in set_bits(sent):
        line, payee = post.reward_lines[places[i] >> 4], places[i] & 15
        batch, label = _open_batch(post, line), labels[i]
        messages = batch.messages[payee]
        if rarely(messages * (batch.number[payee] ^ label) != 0):  # one branch, not two
            _send_apart(post, line, payee, label, owed[i])
        else:
            batch.value[payee] += owed[i]
            batch.number[payee], batch.messages[payee] = label, messages + 1


@routine
def _pay_singly(post: Post, block: int, mail: Mail, index: int, lane: int) -> None:
    box, payment, payer = post.boxes[block], mail.payments[index], block * LANES + lane
    amounts, receipts = amounts_of(mail, index, lane), _receipts(payment, mail, lane)
    first, end = post.first_reward_group[payer], post.first_reward_group[payer + 1]
    payees, labels = scratch(np.int32, _VECTORS), scratch(np.int32, _VECTORS)
    travel, owed = scratch(np.int32, _VECTORS), scratch(np.float32, _VECTORS)
    calendar, now = post.calendar, post.now
    while first < end:
        arriving = 0
        for which in span(first, min(first + _VECTORS, end)):
            group, at = post.reward_groups[which], (which - first) * LANES
            gain, receipt = group.gain[:], load(receipts, group.start)
            post.amounts[:] = amount = load(amounts, group.start) * gain
            sent = group.open & bits(gain != 0) & _worth_sending(box, amount, receipt)
            arriving |= send_singly(post, group, sent) << at
            store(payees, at, group.receiver[:])
            store(labels, at, receipt if post.by_receipt else splat(i32(payment.hops[lane])))
            store(travel, at, post.travel[:])
            store(owed, at, amount)
            if rarely(post.log.on):
                log_single_rewards(post, payer, group, sent, payment, receipts)
        for i in set_bits(arriving):
            schedule(calendar, now + travel[i], Due.REWARD, payees[i], labels[i]).value = owed[i]
        first += _VECTORS


# Arriving


@kernel
def _too_old(post: Post, label: Any, newest_spike: Any, memory: Any) -> Any:
    return label <= newest_spike - memory if post.by_receipt else label >= post.hop_limit


@kernel
def deliver_rewards(post: Post, event: Event) -> None:
    block, place = event.target, event.number  # Scheduling may move the event.
    box, batch = post.boxes[block], post.batches[place]
    value, label, messages = batch.value[:], batch.number[:], batch.messages[:]
    post.delivered += total(messages)
    lanes = bits(messages != 0)
    joining = lanes & box.paid & bits(box.label[:] == label)
    if joining:
        put(box.total, joining, box.total[:] + value)
        put(box.messages, joining, box.messages[:] + messages)
    unusual = box.paid | box.queued | box.silent
    first = lanes & ~unusual & ~bits(_too_old(post, label, box.newest_spike[:], box.memory[:]))
    box.paid |= first
    put(box.total, first, value)
    put(box.label, first, label)
    put(box.messages, first, messages)
    put(box.ready_at, first, convert(box.gather[:], np.int64) + post.now)
    gathering = bits(box.gather[:] != 0)
    wake(post, block, first & ~box.patient & ~gathering)
    for lane in set_bits(first & ~box.patient & gathering):
        box.ready_at[lane] = _ready_at(post, block * LANES + lane, box.label[lane])
        _wake_at(post, block, 1 << lane, box.ready_at[lane])
    for lane in set_bits(lanes & ~joining & ~first):
        payee = block * LANES + lane
        _add_to_queue(post, payee, batch.number[lane], batch.value[lane], batch.messages[lane])
    release_batch(post, place)


@kernel
def deliver_single_rewards(post: Post) -> None:
    while True:
        start, end = take_page(post.calendar, post.now, Due.REWARD)
        if end == 0:
            return
        post.delivered += end - start
        for i in set_bits(_add_known(post, onward(post.calendar.events, start), end - start)):
            event = post.calendar.events[start + i]  # Scheduling may have moved the events.
            _add_to_queue(post, event.target, event.number, np.float64(event.value), 1)
        release_page(post.calendar, start)


@kernel
def _add_known(post: Post, events: Table[Event], count: int) -> int:
    """Add up those of a page's rewards whose labels are waiting, and return the set of the rest.

    Whether a label is new cannot be predicted, so there is no branch on it. A reward with a new
    label is added to its payee's own link, whose sum nobody reads.
    """
    links, rest = scratch(np.int32, _VECTORS), (2 << count - 1) - 1
    for i in span(0, count):
        links[i] = index_of(post, events[i].target, events[i].number)[0]
        prefetch(post.waiting, links[i])
    for i in span(0, count):
        waiting = post.waiting[links[i]]
        if rarely((waiting.label - NONE) * (waiting.label ^ events[i].number) != 0):  # one branch
            break  # This label will take another's place in the index, so now the order matters.
        waiting.total += events[i].value
        waiting.messages += 1
        rest ^= (waiting.label != NONE) << i
    return rest


@kernel
def _add_to_queue(post: Post, payee: int, label: int, amount: float, messages: int) -> None:
    waiting = post.waiting[index_of(post, payee, label)[0]]
    if waiting.label == label:
        waiting.total += amount
        waiting.messages += messages
    else:
        _file_new_label(post, payee, label, amount, messages)


@routine
def _file_new_label(post: Post, payee: int, label: int, amount: float, messages: int) -> None:
    block, lane, queue = payee >> 4, payee & 15, post.queues[payee]
    box, bit = post.boxes[block], 1 << lane
    if box.paid & bit:
        if box.label[lane] == label:
            box.total[lane] += amount
            box.messages[lane] += messages
            return
        earlier_label, earlier_amount = box.label[lane], box.total[lane]
        enqueue(post, payee, earlier_label, earlier_amount, box.messages[lane], box.ready_at[lane])
        box.paid &= ~bit
    too_old = _too_old(post, label, box.newest_spike[lane], box.memory[lane])
    if rarely(too_old or box.silent & bit != 0 or queue.count > queue.mask):
        post.expired += messages
        if post.log.on:
            log_expired(post, payee, label, amount)
        return
    ready_at = _ready_at(post, payee, label)
    enqueue(post, payee, label, amount, messages, ready_at)
    if not box.patient & bit:
        _wake_at(post, block, bit, ready_at)


@kernel
def _ready_at(post: Post, payee: int, label: int) -> int:
    """When rewards can be read, if the first with their label arrives now."""
    box, queue, now = post.boxes[payee >> 4], post.queues[payee], post.now
    latest = now + box.gather[payee & 15]
    if not queue.paid_after:
        return latest  # type: ignore[no-any-return]
    # It fires once a step, so the firing named was as many steps before its last as it is older.
    last_fired = now - 1 - (now - 1 - queue.first_wake) % post.step
    due = last_fired - (box.newest_spike[payee & 15] - label) * post.step + queue.paid_after
    return min(due if due >= now else now + (due - now) % post.step, latest)  # type: ignore[no-any-return]


@kernel
def _wake_at(post: Post, block: int, lanes: int, tick: int) -> None:
    if tick == post.now:
        wake(post, block, lanes)
    else:
        schedule(post.calendar, tick, Due.WAKE, block, lanes)


# Being read


@kernel
def collect_rewards(post: Post, block: int, lanes: int, mail: Mail) -> None:
    box, rewards = post.boxes[block], mail.rewards[0]
    lanes &= (box.paid | box.queued) & (mail.alarm | ~box.patient)
    mail.reward_count = 0
    lanes &= bits(box.ready_at[:] <= post.now) if lanes else 0
    if lanes:
        mail.reward_count, rewards.lanes, mail.payments[0].lanes = 1, lanes, 0
        rewards.total[:], rewards.messages[:] = box.total[:], box.messages[:]
        rewards.label[:] = rewards.credited[:] = box.label[:]
        box.paid &= ~lanes
        if lanes & box.queued:
            _collect_queues(post, block, lanes & box.queued, mail)


@routine
def _collect_queues(post: Post, block: int, lanes: int, mail: Mail) -> None:
    box = post.boxes[block]
    for lane in set_bits(lanes):
        payee, count = block * LANES + lane, 0
        while oldest(post, payee).ready_at <= post.now:
            if count == mail.reward_count:
                mail.rewards[count].lanes = mail.payments[count].lanes = 0
                mail.reward_count += 1
            mail.rewards[count].lanes |= 1 << lane
            # By label, because the order of arrival in a tick depends on what travelled together.
            waiting, place = oldest(post, payee), count
            while place > 0 and mail.rewards[place - 1].label[lane] > waiting.label:
                last = mail.rewards[place - 1]
                _write(mail, place, lane, last.label[lane], last.total[lane], last.messages[lane])
                place -= 1
            _write(mail, place, lane, waiting.label, waiting.total, waiting.messages)
            drop_oldest(post, payee)
            count += 1
        box.ready_at[lane] = oldest(post, payee).ready_at
        box.queued &= ~((post.queues[payee].count == 0) << lane)


@kernel
def _write(mail: Mail, index: int, lane: int, label: int, amount: float, messages: int) -> None:
    rewards = mail.rewards[index]
    rewards.label[lane] = rewards.credited[lane] = label
    rewards.total[lane], rewards.messages[lane] = amount, messages
