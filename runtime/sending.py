"""Taking an agent's outbox into the post."""

from typing import Any

import numpy as np

from weightmax.agents.contract import CONSUMERS, NONE, Letters, Mail, Status, payload
from weightmax.agents.jit import call, kernel, routine
from weightmax.agents.lanes import (
    LANES,
    as_counts,
    as_doubles,
    bits,
    load,
    mask_of,
    splat,
    store,
    where,
)
from weightmax.agents.loops import rarely, set_bits, span, vectors
from weightmax.agents.structs import Floats, Ints, onward
from weightmax.runtime.calendar import Kind, schedule
from weightmax.runtime.channels import LOST, Channel, arrival
from weightmax.runtime.log import Logged, note_hops, write
from weightmax.runtime.post import SCATTERED, SHUT, Mailbox, Outlet, Post, sort_if_many


@kernel
def _launch(post: Post, channel: Channel, kind: int, number: int, value: float, cause: int) -> int:
    """Count and log one message on its own, and return its arrival."""
    due = arrival(channel, post.now)
    post.sent += 1
    post.lost += due == LOST
    if rarely(post.log.on):
        write(post.log, kind, post.now, channel.sender, channel.receiver, due, number, value, cause)
    return due


@routine
def _send_loose_spikes(post: Post, outlet: Outlet, number: int, value: float) -> None:
    for place in span(outlet.first_edge, outlet.first_fanned):
        edge = post.out_edges[place]
        if not post.spike_channels[edge].closed:
            due = _launch(post, post.spike_channels[edge], Logged.SPIKE, number, value, 0)
            if due != LOST:
                schedule(post.calendar, due, Kind.SPIKE, edge, number, due - post.now, value)


@kernel
def _send_spike(post: Post, node: int, number: int, value: float) -> None:
    outlet, now = post.outlets[node], post.now
    for fan in span(outlet.first_fan, outlet.end_fan):
        messages = post.fans[fan].messages
        post.sent += messages
        schedule(post.calendar, now + post.fans[fan].delay, Kind.FAN, fan, number, messages, value)
    if rarely(outlet.first_edge != outlet.first_fanned):
        _send_loose_spikes(post, outlet, number, value)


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
    width, hops = (box.inputs + LANES) & -LANES, mail.payments[row].hops
    amounts, receipts = onward(mail.amounts, row * width), onward(mail.receipts, row * width)
    gains, cause = onward(post.gains, box.first_slot), mail.payments[row].cause
    for start in vectors(box.inputs):
        for lane in set_bits(bits(_owed(box, amounts, gains, receipts, start)[1])):
            i = start + lane
            channel, value = post.reward_channels[box.first_input + i], amounts[i] * gains[i]
            due = _launch(post, channel, Logged.REWARD, receipts[i], value, cause)
            if rarely(post.log.on):
                note_hops(post.log, hops)
            if due != LOST:
                label = receipts[i] if post.by_receipt else hops
                schedule(post.calendar, due, Kind.REWARD, channel.receiver, label, 1, value)


@routine
def _pay_into_tills(post: Post, box: Mailbox, mail: Mail, row: int) -> None:
    width, hops = (box.inputs + LANES) & -LANES, mail.payments[row].hops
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
def copy_letter(source: Letters, index: int, target: Letters, place: int) -> None:
    original, copy = source.heads[index], target.heads[place]
    copy.link, copy.backward = original.link, original.backward
    copy.number, copy.width = original.number, original.width
    for i in span(0, original.width):
        payload(target, place)[i] = payload(source, index)[i]


@kernel
def _send_letter(post: Post, box: Mailbox, node: int, posted: Letters, index: int) -> None:
    letter, outlet = posted.heads[index], post.outlets[node]
    backward = letter.link != CONSUMERS
    for place in range(1 if backward else outlet.end_edge - outlet.first_edge):
        if backward:
            channel = post.reward_channels[box.first_input + letter.link]
        else:
            channel = post.spike_channels[post.out_edges[outlet.first_edge + place]]
        if channel.closed:
            continue
        first_value = payload(posted, index)[0] if letter.width else 0.0
        due = _launch(post, channel, Logged.LETTER, letter.number, first_value, letter.width)
        if due != LOST:
            if post.free_letter == 0:
                call(post.grow_letters, post)
            kept = post.free_letter
            post.free_letter = post.next_letter[kept]
            copy_letter(posted, index, post.letters, kept)
            post.letters.heads[kept].link = channel.place
            post.letters.heads[kept].backward = backward
            schedule(post.calendar, due, Kind.LETTER, channel.receiver, kept, 1, 0.0)


@kernel
def set_alarm(post: Post, node: int) -> None:
    """An alarm beyond the calendar's reach gets there in several legs."""
    wanted, reach = post.boxes[node].alarm_at, post.now + post.calendar.mask
    schedule(post.calendar, min(wanted, reach), Kind.ALARM, node, wanted > reach, 0, 0.0)


@routine
def _log_outbox(post: Post, box: Mailbox, node: int, mail: Mail) -> None:
    """Log what `_launch` does not see: credits, firings, and messages that travel in bulk."""
    log, now = post.log, post.now
    for index in span(0, mail.reward_count):
        got = mail.rewards[index]
        write(log, Logged.CREDIT, now, NONE, node, now, got.label, got.total, got.credited)
    width = (box.inputs + LANES) & -LANES
    for row in range(mail.payment_count if box.pays_steadily else 0):
        cause = mail.payments[row].cause
        for i in span(0, box.inputs):
            gain, receipt = post.gains[box.first_slot + i], mail.receipts[row * width + i]
            amount = mail.amounts[row * width + i] * gain
            if gain != 0 and amount != 0 and receipt != NONE:
                channel = post.reward_channels[box.first_input + i]
                due = now + channel.delay
                write(log, Logged.REWARD, now, node, channel.receiver, due, receipt, amount, cause)
                note_hops(log, mail.payments[row].hops)
    number = mail.spike_number
    for voice in range(box.first_voice, box.first_voice + box.voices * (number != NONE)):
        value = mail.spike_values[voice - box.first_voice]
        chance = np.float32(mail.probability).view(np.int32)
        write(log, Logged.FIRING, now, voice, NONE, now, number, value, chance)  # type: ignore[arg-type]
        for place in span(post.outlets[voice].first_fanned, post.outlets[voice].end_edge):
            channel = post.spike_channels[post.out_edges[place]]
            due = now + channel.delay
            write(log, Logged.SPIKE, now, voice, channel.receiver, due, number, value, 0)
    for neuron in range(post.first_neuron, post.end_neuron if mail.announce_reset else 0):
        write(log, Logged.RESET, now, node, neuron, now + 1, 0, 0.0, 0)


@routine
def _dispatch_extras(post: Post, node: int, mail: Mail) -> None:
    box = post.boxes[node]
    for index in span(0, mail.posted.count):
        _send_letter(post, box, node, mail.posted, index)
    if box.first_letter != 0:  # more than it can read at one wake: the rest wait a tick
        schedule(post.calendar, post.now + 1, Kind.GATHERED, node, 0, 0, 0.0)
    if mail.announce_reset:
        neurons = post.end_neuron - post.first_neuron
        post.sent += neurons
        schedule(post.calendar, post.now + 1, Kind.RESET, node, 0, neurons, 0.0)
    if mail.status != Status.RUNNING and post.status <= Status.PAUSED:
        post.status, post.culprit = mail.status, node


@kernel
def dispatch(post: Post, node: int, mail: Mail) -> None:
    """Send all that an agent's handler wrote."""
    box = post.boxes[node]
    if rarely(post.log.on):
        _log_outbox(post, box, node, mail)
    for index in span(0, mail.reward_count):
        if rarely(mail.rewards[index].credited == NONE):
            post.expired += mail.rewards[index].messages
    for row in span(0, mail.payment_count):
        if box.pays_steadily:
            _pay_into_tills(post, box, mail, row)
        else:
            _pay_one_by_one(post, box, mail, row)
    if mail.spike_number != NONE:
        box.newest_spike = mail.spike_number
        post.firings += node < post.end_neuron
        for voice in span(0, box.voices):
            _send_spike(post, box.first_voice + voice, mail.spike_number, mail.spike_values[voice])
    if mail.wake_at != NONE:
        box.alarm_at = max(mail.wake_at, post.now + 1)
        set_alarm(post, node)
    if rarely(mail.posted.count | box.first_letter | mail.announce_reset | mail.status != 0):
        _dispatch_extras(post, node, mail)


@routine
def close_tick(post: Post) -> None:
    """Send what the tills have gathered."""
    sort_if_many(post, post.open_tills, post.open_count)
    for index in span(0, post.open_count):
        till = post.open_tills[index]
        _empty_till(post, till)
        post.till_labels[till] = SHUT
    post.open_count = 0
    if post.log.failed or post.calendar.failed:
        post.status, post.culprit = Status.RAISED, NONE
