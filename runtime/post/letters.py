"""Letters, which always travel singly. While under way or unread they lie in one pool."""

from weightmax.agents.contract import ALONE, CONSUMERS, Letters, payload
from weightmax.jit.compile import call, kernel
from weightmax.jit.hints import rarely, set_bits, span
from weightmax.runtime.post.calendar import Due, Event, schedule
from weightmax.runtime.post.channels import ChannelGroup
from weightmax.runtime.post.layout import Mailbox, Post
from weightmax.runtime.post.mailboxes import send_singly, wake
from weightmax.runtime.post.message_log import log_letters


@kernel
def _release(post: Post, letter: int) -> None:
    post.next_letter[letter], post.free_letter = post.free_letter, letter


@kernel
def _copy(source: Letters, index: int, target: Letters, place: int) -> None:
    original, copy = source.heads[index], target.heads[place]
    copy.link, copy.backward = original.link, original.backward
    copy.number, copy.width = original.number, original.width
    for i in span(0, original.width):
        payload(target, place)[i] = payload(source, index)[i]


@kernel
def send_letter(post: Post, sender: int, posted: Letters, index: int) -> None:
    link = posted.heads[index].link
    if link == CONSUMERS:
        groups, lanes = post.spike_groups, -1
        first, end = post.first_spike_group[sender], post.first_spike_group[sender + 1]
    else:
        groups, lanes = post.reward_groups, 1 << (link & 15)
        first = post.first_reward_group[sender] + (link >> 4)
        end = first + 1
    for which in span(first, end):
        _send(post, sender, groups[which], lanes & groups[which].open, posted, index)


@kernel
def _send(
    post: Post, sender: int, group: ChannelGroup, lanes: int, posted: Letters, index: int
) -> None:
    for lane in set_bits(send_singly(post, group, lanes)):
        if rarely(post.free_letter == 0):
            call(post.grow_pools, post)
        kept = post.free_letter
        post.free_letter = post.next_letter[kept]
        _copy(posted, index, post.letters, kept)
        post.letters.heads[kept].link = group.place[lane]
        post.letters.heads[kept].backward = posted.heads[index].link != CONSUMERS
        due = post.now + post.travel[lane]
        schedule(post.calendar, due, Due.LETTER, group.receiver[lane], kept)
    if rarely(post.log.on):
        log_letters(post, sender, group, lanes, posted, index)


@kernel
def deliver_letter(post: Post, event: Event) -> None:
    """Agents that share a block read no letters, but are woken by them like any other."""
    block, lane, letter = event.target >> 4, event.target & 15, event.number
    box = post.boxes[block]
    post.delivered += 1
    wake(post, block, 1 << lane)
    if box.silent or not box.letters_read:
        _release(post, letter)
        return
    post.next_letter[letter] = 0
    if box.first_letter == 0:
        box.first_letter = letter
    else:
        post.next_letter[box.last_letter] = letter
    box.last_letter = letter


@kernel
def collect_letters(post: Post, block: int, box: Mailbox, arrived: Letters) -> None:
    while box.first_letter != 0 and arrived.count < box.letters_read:
        letter = box.first_letter
        _copy(post.letters, letter, arrived, arrived.count)
        box.first_letter = post.next_letter[letter]
        _release(post, letter)
        arrived.count += 1
    if box.first_letter != 0:  # more than it can read at one wake: the rest wait a tick
        schedule(post.calendar, post.now + 1, Due.WAKE, block, ALONE)
