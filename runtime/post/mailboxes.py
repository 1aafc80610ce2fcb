"""What every kind of message needs: waking a block, a batch from the pool, and a single launch."""

from weightmax.jit.compile import call, kernel
from weightmax.jit.hints import count_bits, rarely
from weightmax.jit.structs import doubled
from weightmax.runtime.formats.trace_file import DROPPED, LOST
from weightmax.runtime.post.calendar import longer_chain
from weightmax.runtime.post.channels import ChannelGroup, launch
from weightmax.runtime.post.layout import Post


@kernel
def wake(post: Post, block: int, lanes: int) -> None:
    box = post.boxes[block]
    lanes &= ~box.silent
    box.due |= lanes
    post.marks[block >> 6] |= (lanes != 0) << (block & 63)


@kernel
def new_batch(post: Post) -> int:
    """Its place in `post.batches`, which may have moved."""
    if rarely(post.free_batch == 0):
        call(post.grow_pools, post)
    batch = post.free_batch
    post.free_batch = post.next_batch[batch]
    return batch


@kernel
def release_batch(post: Post, batch: int) -> None:
    post.next_batch[batch], post.free_batch = post.free_batch, batch


def grow_pools(post: Post) -> None:
    """Double those that are used up."""
    if not post.free_batch:
        post.batches, count = doubled(post.batches), len(post.next_batch)
        post.next_batch, post.free_batch = longer_chain(post.next_batch), count
    if not post.free_letter:
        letters, count = post.letters, len(post.next_letter)
        letters.heads, letters.payloads = doubled(letters.heads), doubled(letters.payloads)
        post.next_letter, post.free_letter = longer_chain(post.next_letter), count


@kernel
def send_singly(post: Post, group: ChannelGroup, lanes: int) -> int:
    """Returns the lanes whose messages will arrive, `post.travel` ticks from now."""
    lost = launch(group, lanes, post.travel)
    if rarely(group.has_extra_delay != 0):
        post.extra_delay.lanes = lanes
        call(post.extra_delay.add, post, group)
        lanes = post.extra_delay.lanes
        lost &= lanes
    post.lost += count_bits(lost)
    return lanes & ~lost


@kernel
def arrival(post: Post, group: ChannelGroup, lane: int) -> int:
    """The tick at which a message that was just sent singly arrives, or LOST or DROPPED."""
    if post.travel[lane] == DROPPED:
        return DROPPED
    return LOST if group.just_lost >> lane & 1 else post.now + post.travel[lane]
