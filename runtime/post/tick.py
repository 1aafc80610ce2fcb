"""One tick: `deliver_until_due`, then `collect`, the handler and `dispatch` for each due block."""

from collections.abc import Callable

from weightmax.agents.contract import NEVER, NONE, Mail, Status
from weightmax.jit.compile import kernel, routine
from weightmax.jit.hints import count_bits, rarely, set_bits, span
from weightmax.jit.simd import LANES, bits, least, put, total, where
from weightmax.jit.structs import onward
from weightmax.runtime.post.calendar import (
    Due,
    Event,
    cross_off,
    next_tick,
    release_page,
    schedule,
    take_page,
)
from weightmax.runtime.post.layout import Post
from weightmax.runtime.post.letters import collect_letters, deliver_letter, send_letter
from weightmax.runtime.post.mailboxes import wake
from weightmax.runtime.post.message_log import log_credits, log_resets
from weightmax.runtime.post.rewards import (
    collect_rewards,
    deliver_rewards,
    deliver_single_rewards,
    send_payment,
)
from weightmax.runtime.post.spikes import deliver_spike, deliver_spikes, read_inputs, send_spikes


@routine
def deliver_until_due(post: Post, until: int) -> int:
    """Deliver until some blocks are due, or none if time is up. Returns the tick last looked at."""
    post.due_count = 0
    if rarely(post.log.failed or post.calendar.failed):
        post.status, post.culprit = Status.RAISED, NONE
    while post.status == Status.RUNNING and post.due_count == 0:
        tick = next_tick(post.calendar, post.now)
        if tick > until:
            post.now = until
            return tick
        post.now = tick
        cross_off(post.calendar, tick)
        _deliver(post, Due.ALARM, _ring)
        _deliver(post, Due.SPIKES, deliver_spikes)
        _deliver(post, Due.REWARDS, deliver_rewards)
        deliver_single_rewards(post)
        _deliver(post, Due.SPIKE, deliver_spike)
        _deliver(post, Due.LETTER, deliver_letter)
        _deliver(post, Due.RESET, _deliver_reset)
        _deliver(post, Due.WAKE, _deliver_wake)
        # In order, because a large network outgrows the processor's caches.
        for word in span(0, post.mark_words):
            for bit in set_bits(post.marks[word]):
                post.due[post.due_count] = 64 * word + bit
                post.due_count += 1
            post.marks[word] = 0
    return post.now


@kernel
def _deliver(post: Post, kind: int, deliver_one: Callable[[Post, Event], None]) -> None:
    calendar = post.calendar
    while True:
        start, end = take_page(calendar, post.now, kind)
        if end == 0:
            return
        for place in span(start, end):
            deliver_one(post, calendar.events[place])
        release_page(calendar, start)


@kernel
def _ring(post: Post, event: Event) -> None:
    block, box = event.target, post.boxes[event.target]
    rung = bits(box.alarm_at[:] == post.now)
    put(box.alarm_at, rung, NEVER)
    box.alarm |= rung
    wake(post, block, rung)
    if box.next_alarm <= post.now:
        box.next_alarm = NEVER
        if rung != box.lanes:
            schedule_alarm(post, block)


@kernel
def schedule_alarm(post: Post, block: int) -> None:
    """Make sure of an event no later than the block's first alarm, or the calendar's last tick."""
    box, soonest = post.boxes[block], post.now + 1
    if box.next_alarm == soonest:
        return
    # Finding the least is slow, and in a block of clocks some lane is nearly always due next.
    first = soonest if bits(box.alarm_at[:] == soonest) else least(box.alarm_at[:])
    tick = min(first, post.now + post.calendar.mask)
    if first != NEVER and tick < box.next_alarm:
        box.next_alarm = tick
        schedule(post.calendar, tick, Due.ALARM, block, 0)


@kernel
def _deliver_reset(post: Post, event: Event) -> None:
    for block in span(post.sensor_blocks, post.world_block):
        box = post.boxes[block]
        box.reset = box.lanes
        wake(post, block, box.lanes)
        post.delivered += box.members


@kernel
def _deliver_wake(post: Post, event: Event) -> None:
    wake(post, event.target, event.number)


@routine
def collect(post: Post, block: int, lanes: int, mail: Mail) -> None:
    """Fill the inbox of `mail` for some of a block's due lanes, and clear its outbox."""
    box = post.boxes[block]
    mail.now, mail.lanes, mail.members, mail.width = post.now, lanes, box.members, box.width
    mail.alarm, mail.spiked, mail.reset = box.alarm & lanes, box.spiked & lanes, box.reset & lanes
    box.due &= ~lanes
    box.alarm &= ~lanes
    box.spiked &= ~lanes
    box.reset &= ~lanes
    reading = mail.alarm | mail.spiked & box.reads_at_spikes | lanes & box.reads_always
    if reading:
        read_inputs(post, box, reading, mail)
    collect_rewards(post, block, lanes, mail)
    mail.arrived.count = 0
    if rarely(box.first_letter != 0):
        collect_letters(post, block, box, mail.arrived)
    mail.fired = mail.alarm_set = mail.payment_count = mail.posted.count = 0
    mail.announce_reset, mail.status, mail.culprit = False, Status.RUNNING, 0


@routine
def dispatch(post: Post, block: int, mail: Mail) -> None:
    """Send all that a block's handler wrote."""
    box = post.boxes[block]
    if rarely(post.log.on):
        log_credits(post, block, mail)
    for index in span(0, mail.reward_count):
        rewards = mail.rewards[index]
        late = rewards.lanes & bits(rewards.credited[:] == NONE)
        if rarely(late != 0):
            post.expired += total(where(late, rewards.messages[:], 0))
    for index in span(0, mail.payment_count):
        send_payment(post, block, mail, index)
    if mail.fired:
        _dispatch_spikes(post, block, mail)
    if mail.alarm_set:
        wanted = mail.wake_at[:]
        put(box.alarm_at, mail.alarm_set, where(wanted > post.now, wanted, post.now + 1))
        schedule_alarm(post, block)
    for index in span(0, mail.posted.count):
        send_letter(post, block * LANES, mail.posted, index)
    if rarely(mail.announce_reset):
        schedule(post.calendar, post.now + 1, Due.RESET, 0, 0)
        if post.log.on:
            log_resets(post)
    if rarely(mail.status != Status.RUNNING) and post.status <= Status.PAUSED:
        post.status, post.culprit = mail.status, block * LANES + mail.culprit


@kernel
def _dispatch_spikes(post: Post, block: int, mail: Mail) -> None:
    put(post.boxes[block].newest_spike, mail.fired, mail.spike_number[:])
    first, end, lanes = block, block + 1, mail.fired
    if block == post.world_block:  # It speaks for the sensors.
        first, end, lanes = 0, post.sensor_blocks, -1
    else:
        post.firings += count_bits(lanes)
    for sender in span(first, end):
        values = onward(mail.spike_values, (sender - first) * LANES)
        send_spikes(post, sender, lanes & post.boxes[sender].lanes, values, mail)
