"""Logging a wake, with the messages that travel in bulk spelled out one by one."""

import numpy as np

from weightmax.agents.contract import NONE, Mail
from weightmax.jit.compile import routine
from weightmax.jit.hints import span
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.post.layout import Mailbox, Post, row_width
from weightmax.runtime.post.log import note_hops, write


@routine
def log_outbox(post: Post, box: Mailbox, node: int, mail: Mail) -> None:
    """Log what `launch` does not see: credits, firings, and messages that travel in bulk."""
    log, now = post.log, post.now
    for index in span(0, mail.reward_count):
        got = mail.rewards[index]
        write(log, EventKind.CREDIT, now, NONE, node, now, got.label, got.total, got.credited)
    width = row_width(box)
    for row in range(mail.payment_count if box.pays_steadily else 0):
        cause = mail.payments[row].cause
        for i in span(0, box.inputs):
            gain, receipt = post.gains[box.first_slot + i], mail.receipts[row * width + i]
            amount = mail.amounts[row * width + i] * gain
            if gain != 0 and amount != 0 and receipt != NONE:
                channel = post.reward_channels[box.first_input + i]
                due = now + channel.delay
                write(
                    log, EventKind.REWARD, now, node, channel.receiver, due, receipt, amount, cause
                )
                note_hops(log, mail.payments[row].hops)
    number = mail.spike_number
    for voice in range(box.first_voice, box.first_voice + box.voices * (number != NONE)):
        value = mail.spike_values[voice - box.first_voice]
        chance = np.float32(mail.probability).view(np.int32)
        write(log, EventKind.FIRING, now, voice, NONE, now, number, value, chance)  # type: ignore[arg-type]
        for place in span(post.outlets[voice].first_fanned, post.outlets[voice].end_edge):
            channel = post.spike_channels[post.out_edges[place]]
            due = now + channel.delay
            write(log, EventKind.SPIKE, now, voice, channel.receiver, due, number, value, 0)
    for neuron in range(post.first_neuron, post.end_neuron if mail.announce_reset else 0):
        write(log, EventKind.RESET, now, node, neuron, now + 1, 0, 0.0, 0)
