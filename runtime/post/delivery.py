"""Delivering what is due to mailboxes, and handing an agent its mail.

The order of a tick, for both engines: `deliver` everything that is due; for each agent that this
woke, `collect` its mail, run its handler and `dispatch` the outbox; then `close_tick`. No delay is
0, so nothing that one handler does can reach another in the same tick.
"""

from collections.abc import Callable

from weightmax.agents.contract import NONE, Mail, Reward, Status
from weightmax.jit.compile import kernel, routine
from weightmax.jit.hints import rarely, span
from weightmax.jit.structs import onward
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.post.calendar import (
    Event,
    Kind,
    cross_off,
    next_tick,
    release_block,
    schedule,
    take_block,
)
from weightmax.runtime.post.layout import Mailbox, Post, set_alarm, sort_if_many
from weightmax.runtime.post.letters import file_letter, hand_over_letters
from weightmax.runtime.post.log import write


@kernel
def _wake(post: Post, node: int) -> None:
    box = post.boxes[node]
    if not (box.due or box.silent):
        box.due = True
        post.due[post.due_count] = node
        post.due_count += 1


@kernel
def _stir(post: Post, index: int) -> None:
    board = post.boards[index]
    if board.stirred_at != post.now:
        board.stirred_at = post.now
        for reader in span(board.first_reader, board.end_reader):
            post.boxes[post.readers[reader]].stirred = True
            _wake(post, post.readers[reader])


@kernel
def _deliver_fan(post: Post, event: Event) -> None:
    fan, slots, values, numbers = post.fans[event.target], post.fan_slots, post.values, post.numbers
    value, number = event.value, event.number
    for place in span(fan.first_slot, fan.end_slot):
        slot = slots[place]
        values[slot], numbers[slot] = value, number
    for place in span(fan.first_board, fan.end_board):
        _stir(post, post.fan_boards[place])
    post.delivered += event.count


@kernel
def _deliver_spike(post: Post, event: Event) -> None:
    channel = post.spike_channels[event.target]
    box = post.boxes[channel.receiver]
    slot = box.first_slot + channel.place
    post.delivered += 1
    if event.number > post.numbers[slot] and not channel.closed:
        post.values[slot], post.numbers[slot] = event.value, event.number
        if box.exact:
            post.sent_at[slot] = post.now - event.count
        if not channel.feedback:
            _stir(post, box.board)


@kernel
def _deliver_reward(post: Post, event: Event) -> None:
    node, label, count, amount = event.target, event.number, event.count, event.value
    box = post.boxes[node]
    post.delivered += count
    tray, places = post.trays[box.tray_start], onward(post.tray_places, box.tray_start)
    place = places[label & box.tray_mask]
    reward = tray[place & box.tray_mask]  # type: ignore[index]
    if box.tray_head <= place < box.tray_tail and reward.label == label:
        reward.total += amount
        reward.messages += count
        return
    if post.by_receipt:
        too_old = box.memory > 0 and label <= box.newest_spike - box.memory
    else:
        too_old = label >= post.hop_limit
    if rarely(too_old or box.silent or box.tray_tail - box.tray_head > box.tray_mask):
        post.expired += count
        if rarely(post.log.on):
            write(post.log, EventKind.CREDIT, post.now, NONE, node, post.now, label, amount, NONE)
        return
    places[label & box.tray_mask] = box.tray_tail
    reward = tray[box.tray_tail & box.tray_mask]  # type: ignore[index]
    box.tray_tail += 1
    reward.label, reward.total, reward.messages = label, amount, count
    reward.ready_at = post.now + box.gather
    if not box.patient:
        if box.gather == 0:
            _wake(post, node)
        else:
            schedule(post.calendar, reward.ready_at, Kind.GATHERED, node, 0, 0, 0.0)


@kernel
def _ring(post: Post, event: Event) -> None:
    box = post.boxes[event.target]
    if box.alarm_at == post.now:
        box.alarm = True
        _wake(post, event.target)
    elif event.number and box.alarm_at > post.now:
        set_alarm(post, event.target)


@kernel
def _deliver_other(post: Post, event: Event) -> None:
    if event.kind == Kind.SPIKE:
        _deliver_spike(post, event)
    elif event.kind == Kind.GATHERED:
        _wake(post, event.target)
    elif event.kind == Kind.LETTER:
        post.delivered += 1
        file_letter(post, event.target, event.number)
        _wake(post, event.target)
    else:
        post.delivered += event.count
        for node in span(post.first_neuron, post.end_neuron):
            post.boxes[node].reset = True
            _wake(post, node)


@kernel
def _empty_queue(post: Post, queue: int, deliver_one: Callable[[Post, Event], None]) -> None:
    calendar = post.calendar
    while True:
        start, end = take_block(calendar, post.now, queue)
        if end == 0:
            return
        for place in span(start, end):
            deliver_one(post, calendar.events[place])
        release_block(calendar, start)


@routine
def deliver(post: Post, tick: int) -> None:
    """Move on to `tick`, which must have events, and list the agents to wake in `post.due`."""
    post.now, post.due_count = tick, 0
    cross_off(post.calendar, tick)
    _empty_queue(post, 0, _ring)
    _empty_queue(post, 1, _deliver_fan)
    _empty_queue(post, 2, _deliver_reward)
    _empty_queue(post, 3, _deliver_other)
    sort_if_many(post, post.due, post.due_count)


@kernel
def deliver_until_due(post: Post, until: int) -> int:
    """Deliver until some agents are due, or none if time is up. Returns the tick last looked at."""
    post.due_count = 0
    while True:
        tick = next_tick(post.calendar, post.now)
        if tick > until:
            post.now = until
            return tick
        deliver(post, tick)
        if post.due_count:
            return tick


@kernel
def _copy_reward(source: Reward, target: Reward) -> None:
    target.label, target.total, target.messages = source.label, source.total, source.messages
    target.credited = source.label


@routine
def _collect_extras(post: Post, box: Mailbox, mail: Mail) -> None:
    mail.sent_at = onward(post.sent_at, box.first_slot)
    hand_over_letters(post, box, mail.arrived)


@kernel
def collect(post: Post, node: int, mail: Mail) -> None:
    """Fill `mail` from one mailbox, and clear its outbox."""
    box = post.boxes[node]
    mail.now, mail.alarm, mail.stirred, mail.reset = post.now, box.alarm, box.stirred, box.reset
    box.due = box.alarm = box.stirred = box.reset = False
    mail.values = onward(post.values, box.first_slot)
    mail.numbers = onward(post.numbers, box.first_slot)

    count = 0
    while box.tray_head < box.tray_tail and (mail.alarm or not box.patient):
        waiting = post.trays[box.tray_start + (box.tray_head & box.tray_mask)]
        if waiting.ready_at > post.now:
            break
        # By label, because the order of arrival within a tick depends on what travelled in bulk.
        place = count
        while place > 0 and mail.rewards[place - 1].label > waiting.label:
            _copy_reward(mail.rewards[place - 1], mail.rewards[place])
            place -= 1
        _copy_reward(waiting, mail.rewards[place])
        box.tray_head += 1
        count += 1
    mail.reward_count = count

    mail.arrived.count = 0
    if rarely(box.exact or box.first_letter != 0):
        _collect_extras(post, box, mail)

    mail.spike_number = mail.wake_at = NONE
    mail.payment_count = mail.posted.count = 0
    mail.probability, mail.announce_reset, mail.status = 1, False, Status.RUNNING
