"""Letters under way: one pool, chained by `Post.next_letter`, in which place 0 is no letter."""

import numpy as np

from weightmax.agents.contract import CONSUMERS, Letters, payload
from weightmax.jit.compile import call, kernel
from weightmax.jit.hints import rarely, span
from weightmax.jit.structs import doubled
from weightmax.runtime.formats.trace_file import EventKind
from weightmax.runtime.post.calendar import Kind, schedule
from weightmax.runtime.post.channels import LOST
from weightmax.runtime.post.layout import Mailbox, Post, launch
from weightmax.runtime.post.log import note_letter


def grow_pool(post: Post) -> None:
    count = len(post.next_letter)
    post.letters.heads = doubled(post.letters.heads)
    post.letters.payloads = doubled(post.letters.payloads)
    post.next_letter = np.concatenate([post.next_letter, np.arange(count + 1, 2 * count), [0]])
    post.free_letter = count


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
def send_letter(post: Post, box: Mailbox, node: int, posted: Letters, index: int) -> None:
    letter, outlet = posted.heads[index], post.outlets[node]
    backward = letter.link != CONSUMERS
    for place in range(1 if backward else outlet.end_edge - outlet.first_edge):
        if backward:
            channel = post.reward_channels[box.first_input + letter.link]
        else:
            channel = post.spike_channels[post.out_edges[outlet.first_edge + place]]
        if channel.closed:
            continue
        if rarely(post.log.on):
            note_letter(post.log, payload(posted, index), letter.width)
        first_value = payload(posted, index)[0] if letter.width else 0.0
        due = launch(post, channel, EventKind.LETTER, letter.number, first_value, letter.width)
        if due != LOST:
            if post.free_letter == 0:
                call(post.grow_letters, post)
            kept = post.free_letter
            post.free_letter = post.next_letter[kept]
            _copy(posted, index, post.letters, kept)
            post.letters.heads[kept].link = channel.place
            post.letters.heads[kept].backward = backward
            schedule(post.calendar, due, Kind.LETTER, channel.receiver, kept, 1, 0.0)


@kernel
def file_letter(post: Post, node: int, letter: int) -> None:
    """Put a letter that has arrived behind those that are waiting in a mailbox."""
    box = post.boxes[node]
    if box.silent:
        _release(post, letter)
        return
    post.next_letter[letter] = 0
    if box.first_letter == 0:
        box.first_letter = letter
    else:
        post.next_letter[box.last_letter] = letter
    box.last_letter = letter


@kernel
def hand_over_letters(post: Post, box: Mailbox, arrived: Letters) -> None:
    while box.first_letter != 0 and arrived.count < box.letters_read:
        letter = box.first_letter
        _copy(post.letters, letter, arrived, arrived.count)
        box.first_letter = post.next_letter[letter]
        _release(post, letter)
        arrived.count += 1
