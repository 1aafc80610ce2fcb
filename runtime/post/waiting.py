"""Each agent's queue of rewards that have arrived but have not been read, with a sum for a label.

A queue is a ring of links in `Post.waiting`, in the order in which it will be read. It begins and
ends at the payee's **own link**, whose place is its address, and which has no label and is never
ready. The other links come from one pool. The last to be freed is used first, so the few that are
in use stay in the processor's cache, however many might be needed at worst.

An index finds a label's link by the label's low bits, and gives the payee's own link if there is
none. For example, with a mask of 7, rewards for spikes 20 and 21 are found at places 4 and 5.
"""

import numpy as np

from weightmax.agents.contract import NEVER, NONE
from weightmax.jit.compile import kernel
from weightmax.jit.structs import Ints, onward
from weightmax.runtime.post.layout import Post, Waiting


def empty_queues(post: Post) -> None:
    sizes = post.queues["mask"] + 1
    own = np.arange(len(sizes), dtype=np.int32)
    links = np.append(own, len(own) + 1 + np.arange(sizes.sum(), dtype=np.int32))
    post.waiting = Waiting.table(len(links), label=NONE, ready_at=NEVER, next=links, previous=links)
    post.waiting_index, post.free_waiting = np.repeat(own, sizes), len(own)
    post.queues["count"] = 0


@kernel
def index_of(post: Post, payee: int, label: int) -> Ints:
    """The index, from this label's place on."""
    queue = post.queues[payee]
    return onward(post.waiting_index, queue.start + (label & queue.mask))


@kernel
def oldest(post: Post, payee: int) -> Waiting:
    return post.waiting[post.waiting[payee].next]


@kernel
def enqueue(post: Post, payee: int, label: int, total: float, messages: int, ready_at: int) -> None:
    """Behind those that will be ready no later."""
    links, place, box = post.waiting, post.free_waiting, post.boxes[payee >> 4]
    new, before = links[place], links[payee].previous
    while (before != payee) & (links[before].ready_at > ready_at):
        before = links[before].previous
    post.free_waiting = new.next
    new.label, new.total, new.messages, new.ready_at = label, total, messages, ready_at
    new.previous, new.next = before, links[before].next
    links[new.next].previous = links[before].next = index_of(post, payee, label)[0] = place
    post.queues[payee].count += 1
    box.queued |= 1 << (payee & 15)
    box.ready_at[payee & 15] = oldest(post, payee).ready_at


@kernel
def drop_oldest(post: Post, payee: int) -> None:
    place, link = post.waiting[payee].next, oldest(post, payee)
    index = index_of(post, payee, link.label)
    index[0] = payee if index[0] == place else index[0]
    post.waiting[payee].next, post.waiting[link.next].previous = link.next, payee
    link.next, post.free_waiting = post.free_waiting, place
    post.queues[payee].count -= 1
