"""Writing the log's rows: one for each message, also for those that travel together."""

import numpy as np

from weightmax.agents.contract import NONE, Letters, Mail, Payment, amounts_of, payload
from weightmax.jit.compile import routine
from weightmax.jit.hints import set_bits, span
from weightmax.jit.simd import LANES
from weightmax.jit.structs import Floats, Ints, onward
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.post.channels import ChannelGroup
from weightmax.runtime.post.layout import Post
from weightmax.runtime.post.log import note_hops, note_letter, write
from weightmax.runtime.post.mailboxes import arrival


@routine
def log_credits(post: Post, block: int, mail: Mail) -> None:
    log, now = post.log, post.now
    for index in span(0, mail.reward_count):
        got = mail.rewards[index]
        for lane in set_bits(got.lanes):
            node = post.nodes[block * LANES + lane]
            label, credited = got.label[lane], got.credited[lane]
            write(log, EventKind.CREDIT, now, NONE, node, now, label, got.total[lane], credited)


@routine
def log_expired(post: Post, payee: int, label: int, amount: float) -> None:
    now = post.now
    write(post.log, EventKind.CREDIT, now, NONE, post.nodes[payee], now, label, amount, NONE)


@routine
def log_resets(post: Post) -> None:
    now, world = post.now, post.nodes[post.world_block * LANES]
    for node in span(post.sensors, world):
        write(post.log, EventKind.RESET, now, world, node, now + 1, 0, 0.0, 0)


@routine
def log_steady_spikes(
    post: Post, block: int, fired: int, sent: int, values: Floats, mail: Mail
) -> None:
    """With the firings themselves, also those that sent nothing."""
    log, now = post.log, post.now
    for lane in set_bits(fired):
        sender = block * LANES + lane
        node, number, value = post.nodes[sender], mail.spike_number[lane], values[lane]
        chance = np.float32(mail.probability[lane]).view(np.int32)
        write(log, EventKind.FIRING, now, node, NONE, now, number, value, chance)  # type: ignore[arg-type]
        if not sent >> lane & 1:
            continue
        for edge in span(post.first_steady_edge[sender], post.first_steady_edge[sender + 1]):
            receiver, due = post.steady_receivers[edge], now + post.steady_delays[edge]
            write(log, EventKind.SPIKE, now, node, receiver, due, number, value, 0)


@routine
def log_single_spikes(
    post: Post, sender: int, group: ChannelGroup, number: int, value: float
) -> None:
    node = post.nodes[sender]
    for lane in set_bits(group.open):
        receiver, due = post.nodes[group.receiver[lane]], arrival(post, group, lane)
        write(post.log, EventKind.SPIKE, post.now, node, receiver, due, number, value, 0)


@routine
def log_steady_rewards(post: Post, block: int, mail: Mail, index: int) -> None:
    box, payment, log, now = post.boxes[block], mail.payments[index], post.log, post.now
    for lane in set_bits(payment.lanes):
        node, first = post.nodes[block * LANES + lane], box.first_slot + lane * box.width
        amounts, cause = amounts_of(mail, index, lane), payment.cause[lane]
        receipts = onward(payment.receipts, payment.receipts_row[lane] * mail.width)
        for i in span(0, box.inputs):
            place, amount = post.pay_to[first + i], amounts[i] * post.gains[first + i]
            if place != NONE and receipts[i] > NONE and (amount != 0 or box.exact):
                line = post.reward_lines[place >> 4]
                payee, due = post.nodes[line.block * LANES + (place & 15)], now + line.delay
                write(log, EventKind.REWARD, now, node, payee, due, receipts[i], amount, cause)
                note_hops(log, payment.hops[lane])


@routine
def log_single_rewards(
    post: Post, payer: int, group: ChannelGroup, lanes: int, payment: Payment, receipts: Ints
) -> None:
    log, now, node, cause = post.log, post.now, post.nodes[payer], payment.cause[payer & 15]
    for i in set_bits(lanes):
        payee, due = post.nodes[group.receiver[i]], arrival(post, group, i)
        receipt = receipts[group.start + i]
        write(log, EventKind.REWARD, now, node, payee, due, receipt, post.amounts[i], cause)
        note_hops(log, payment.hops[payer & 15])


@routine
def log_letters(
    post: Post, sender: int, group: ChannelGroup, lanes: int, posted: Letters, index: int
) -> None:
    log, now, node = post.log, post.now, post.nodes[sender]
    letter, values = posted.heads[index], payload(posted, index)
    for lane in set_bits(lanes):
        receiver, due = post.nodes[group.receiver[lane]], arrival(post, group, lane)
        value = values[0] if letter.width else 0.0
        note_letter(log, values, letter.width)
        write(log, EventKind.LETTER, now, node, receiver, due, letter.number, value, letter.width)
