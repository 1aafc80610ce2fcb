"""Sending an agent's payments: into tills where its channels are steady, else one by one."""

from typing import Any

from weightmax.agents.contract import Mail
from weightmax.jit.compile import kernel, routine
from weightmax.jit.hints import rarely, set_bits, span, vectors
from weightmax.jit.simd import as_counts, as_doubles, bits, load, mask_of, splat, store, where
from weightmax.jit.structs import Floats, Ints, onward
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.post.calendar import Kind, schedule
from weightmax.runtime.post.channels import LOST
from weightmax.runtime.post.layout import (
    SCATTERED,
    SHUT,
    Mailbox,
    Post,
    launch,
    row_width,
    sort_if_many,
)
from weightmax.runtime.post.log import note_hops


@kernel
def _empty_till(post: Post, till: int) -> None:
    count, due = post.till_counts[till], post.now + post.tills[till].delay
    payee, label, amount = post.tills[till].payee, post.till_labels[till], post.till_sums[till]
    schedule(post.calendar, due, Kind.REWARD, payee, label, count, amount)
    post.sent += count
    post.till_counts[till], post.till_sums[till] = 0, 0.0


@kernel
def _open_till(post: Post, till: int, label: int) -> None:
    if post.till_labels[till] != label:
        if post.till_labels[till] == SHUT:
            post.open_tills[post.open_count] = till
            post.open_count += 1
        else:
            _empty_till(post, till)
        post.till_labels[till] = label


@kernel
def _owed(box: Mailbox, amounts: Floats, gains: Floats, receipts: Ints, start: int) -> Any:
    """One vector of a payment: the amounts, and which of them are sent."""
    gain = load(gains, start)
    amount = load(amounts, start) * gain
    sent = (gain != 0) & (-1 < load(receipts, start))  # noqa: SIM300
    return amount, sent if box.exact else sent & (amount != 0)


@routine
def _pay_one_by_one(post: Post, box: Mailbox, mail: Mail, row: int) -> None:
    width, hops = row_width(box), mail.payments[row].hops
    amounts, receipts = onward(mail.amounts, row * width), onward(mail.receipts, row * width)
    gains, cause = onward(post.gains, box.first_slot), mail.payments[row].cause
    for start in vectors(box.inputs):
        for lane in set_bits(bits(_owed(box, amounts, gains, receipts, start)[1])):
            i = start + lane
            channel, value = post.reward_channels[box.first_input + i], amounts[i] * gains[i]
            due = launch(post, channel, EventKind.REWARD, receipts[i], value, cause)
            if rarely(post.log.on):
                note_hops(post.log, hops)
            if due != LOST:
                label = receipts[i] if post.by_receipt else hops
                schedule(post.calendar, due, Kind.REWARD, channel.receiver, label, 1, value)


@routine
def _pay_into_tills(post: Post, box: Mailbox, mail: Mail, row: int) -> None:
    width, hops = row_width(box), mail.payments[row].hops
    amounts, receipts = onward(mail.amounts, row * width), onward(mail.receipts, row * width)
    gains = onward(post.gains, box.first_slot)
    sums, counts, labels = post.till_sums, post.till_counts, post.till_labels
    for index in span(box.first_stripe, box.end_stripe):
        start, till = post.stripes[index].first_input, post.stripes[index].first_till
        amount, sent = _owed(box, amounts, gains, receipts, start)
        sent = sent & mask_of(post.stripes[index].lanes)
        label = load(receipts, start) if post.by_receipt else splat(hops)
        if rarely(till == SCATTERED):
            for lane in set_bits(bits(sent)):
                i = start + lane
                till = post.till_of_edge[box.first_input + i]
                _open_till(post, till, receipts[i] if post.by_receipt else hops)
                sums[till] += amounts[i] * gains[i]
                counts[till] += 1
            continue
        for lane in set_bits(bits(sent & (load(labels, till) != label))):
            _open_till(post, till + lane, receipts[start + lane] if post.by_receipt else hops)
        store(sums, till, load(sums, till) + as_doubles(where(sent, amount, 0.0)))
        store(counts, till, load(counts, till) + as_counts(sent))


@kernel
def send_payments(post: Post, box: Mailbox, mail: Mail) -> None:
    for row in span(0, mail.payment_count):
        if box.pays_steadily:
            _pay_into_tills(post, box, mail, row)
        else:
            _pay_one_by_one(post, box, mail, row)


@kernel
def close_tills(post: Post) -> None:
    """Send what the tills have gathered during this tick."""
    sort_if_many(post, post.open_tills, post.open_count)
    for index in span(0, post.open_count):
        till = post.open_tills[index]
        _empty_till(post, till)
        post.till_labels[till] = SHUT
    post.open_count = 0
