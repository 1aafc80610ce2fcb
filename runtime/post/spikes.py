"""Spikes: sending them, holding the newest, and reading an agent's inputs from what is held."""

from typing import Any

from weightmax.agents.contract import NONE, Mail
from weightmax.jit.compile import call, kernel, routine
from weightmax.jit.hints import rarely, set_bits, span, vectors
from weightmax.jit.simd import LANES, bits, load, put, store, total, where
from weightmax.jit.structs import Floats, Ints, onward
from weightmax.runtime.post.calendar import Due, Event, schedule
from weightmax.runtime.post.layout import FIRST_LINE, Mailbox, Post
from weightmax.runtime.post.mailboxes import new_batch, release_batch, send_singly, wake
from weightmax.runtime.post.message_log import log_single_spikes, log_steady_spikes


@kernel
def send_spikes(post: Post, block: int, lanes: int, values: Floats, mail: Mail) -> None:
    box, numbers, fired = post.boxes[block], mail.spike_number, lanes
    if rarely(box.active != 0):
        lanes &= ~box.active | bits(values[:] != 0)
    if rarely(post.log.on):
        log_steady_spikes(post, block, fired, lanes, values, mail)
    for index in span(box.first_line, box.end_line):
        line = post.spike_lines[index]
        if lanes & line.lanes:
            place = new_batch(post)
            post.batches[place].value[:], post.batches[place].number[:] = values[:], numbers[:]
            event = schedule(post.calendar, post.now + line.delay, Due.SPIKES, index, place)
            event.extra = lanes & line.lanes
    for lane in set_bits(lanes & box.spikes_singly):
        _send_single_spikes(post, block * LANES + lane, numbers[lane], values[lane])


@routine
def _send_single_spikes(post: Post, sender: int, number: int, value: float) -> None:
    for index in span(post.first_spike_group[sender], post.first_spike_group[sender + 1]):
        group = post.spike_groups[index]
        for lane in set_bits(send_singly(post, group, group.open)):
            travel, channel = post.travel[lane], index * LANES + lane
            event = schedule(post.calendar, post.now + travel, Due.SPIKE, channel, number)
            event.value, event.extra = value, travel
        if rarely(post.log.on):
            log_single_spikes(post, sender, group, number, value)


@kernel
def deliver_spikes(post: Post, event: Event) -> None:
    line, batch, lanes = post.spike_lines[event.target], post.batches[event.number], event.extra
    place = FIRST_LINE + event.target * LANES
    put(onward(post.held, place), lanes, batch.value[:])
    put(onward(post.held_numbers, place), lanes, batch.number[:])
    if rarely(post.fading.read != 0):
        arrived = onward(post.fading.arrived, place)
        put(arrived, lanes & bits(arrived[:] < post.now), post.now)
    release_batch(post, event.number)
    post.delivered += total(where(lanes, line.edges[:], 0))
    if lanes == line.lanes:
        for row in span(line.first_reader, line.first_partial):
            _notify(post, post.reader_blocks[row], post.reader_lanes[row])
        return
    count = line.end_reader - line.first_partial
    for start in vectors(count):
        first = line.first_partial + start
        reached = bits(load(post.reader_senders, first) & lanes != 0)
        for i in set_bits(reached & (1 << min(count - start, LANES)) - 1):
            _notify(post, post.reader_blocks[first + i], post.reader_lanes[first + i])


@kernel
def deliver_spike(post: Post, event: Event) -> None:
    group, lane = post.spike_groups[event.target >> 4], event.target & 15
    place = post.first_group_place + event.target
    post.delivered += 1
    if event.number > post.held_numbers[place] and group.open >> lane & 1:
        post.held[place], post.held_numbers[place] = event.value, event.number
        if rarely(post.fading.read != 0):
            post.fading.arrived[place] = max(post.fading.arrived[place], post.now)
        if group.waking >> lane & 1:
            _notify(post, group.receiver[lane] >> 4, 1 << (group.receiver[lane] & 15))
        if rarely(group.timed != 0):
            post.held_sent_at[place] = post.now - event.extra


@kernel
def _notify(post: Post, block: int, lanes: int) -> None:
    post.boxes[block].spiked |= lanes
    wake(post, block, lanes)


@kernel
def read_inputs(post: Post, box: Mailbox, lanes: int, mail: Mail) -> None:
    mail.stride = 0 if box.shares_inputs else box.width
    lanes = 1 if box.shares_inputs else lanes
    if box.first_read == box.end_read:
        for lane in set_bits(lanes):
            _read_by_slot(post, box, lane, mail)
    else:
        _read_segments(post, box, lanes, mail)
    if rarely(box.fades):
        post.fading.lanes = lanes
        call(post.fading.read, post, box, mail)
    if rarely(box.exact):
        _copy(onward(post.read_from, box.first_slot), box.inputs, post.held_sent_at, mail.sent_at)


@kernel
def _read_segments(post: Post, box: Mailbox, lanes: int, mail: Mail) -> None:
    for index in span(box.first_read, box.end_read):
        segment = post.reads[index]
        values, numbers = load(post.held, segment.target), load(post.held_numbers, segment.target)
        for lane in set_bits(lanes & segment.lanes):
            start, inputs = lane * box.width + segment.start, segment.masks[lane]
            put(onward(mail.values, start), inputs, values)
            if box.numbers:
                put(onward(mail.numbers, start), inputs, numbers)


@kernel
def _read_by_slot(post: Post, box: Mailbox, lane: int, mail: Mail) -> None:
    start, last = lane * box.width, box.width - LANES
    places = onward(post.read_from, box.first_slot + start)
    values, numbers = onward(mail.values, start), onward(mail.numbers, start)
    held, held_numbers = post.held, post.held_numbers
    store(values, last, 0.0)
    store(numbers, last, NONE)
    if box.numbers:
        for i in span(0, box.inputs + 1):
            place = places[i]
            values[i], numbers[i] = held[place], held_numbers[place]
    else:
        _copy(places, box.inputs + 1, held, values)


@kernel
def _copy(places: Ints, count: int, held: Any, row: Any) -> None:
    for i in span(0, count):
        row[i] = held[places[i]]
